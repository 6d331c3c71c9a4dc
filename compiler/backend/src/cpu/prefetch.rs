//! Asks for the memory that a gang will use after a barrier, before it gets there.
//!
//! A tile that was transposed in local memory goes out to rows that no hardware prefetcher
//! foresees, and a core waits for only a few such stores at a time.

use std::collections::{HashMap, HashSet};

use trefoil_llvm::{Block, Builder, Function, Module, Opcode, Type, Value};
use trefoil_passes::{Context, Pass, Result, kernel, primitives, spir};
use trefoil_vectorizer::cost::budget;

use super::cost_model;
use super::properties::HAS_BARRIERS;

pub const PASS: Pass = Pass::optional(
    "prefetch",
    "Prefetches the global memory that a gang uses after a barrier",
    run,
);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let with_barriers = kernel::entries(module).into_iter().filter(|&gang| HAS_BARRIERS.get(gang));
    with_barriers.for_each(|gang| prefetch(gang, cx));
    Ok(())
}

fn prefetch(gang: Function, cx: &Context<'_>) {
    let is_barrier =
        |call: &Value| call.callee().is_some_and(|callee| callee.name() == primitives::BARRIER);
    let instructions = gang.reverse_post_order().into_iter().flat_map(Block::instructions);
    let late = instructions.skip_while(|instruction| !is_barrier(instruction));
    let mut seen = HashSet::new();
    let addresses = late.filter_map(vector_address).filter(|&address| seen.insert(address));
    let recipes: Vec<_> =
        addresses.filter_map(recipe).take(cost_model(cx).most_prefetches()).collect();

    let first = gang.entry().instructions().into_iter().find(|first| !first.is(Opcode::Alloca));
    let b = Builder::before(first.expect("a block has a terminator"));
    for recipe in recipes {
        let mut copies = HashMap::new();
        let mut copy = |step: Value| {
            let known = |operand| copies.get(&operand).copied().unwrap_or(operand);
            let operands: Vec<_> = step.operands().into_iter().map(known).collect();
            *copies.entry(step).or_insert(b.copy(step, &operands, step.ty()))
        };
        if let Some(address) = recipe.into_iter().map(&mut copy).last() {
            let [read, keep, data] = [0, 3, 1].map(Value::i32);
            b.intrinsic("llvm.prefetch", Type::void(), &[address, read, keep, data]);
            cx.remark(gang, "an access after a barrier is prefetched");
        }
    }
}

/// Of a vector load or store in global memory.
fn vector_address(access: Value) -> Option<Value> {
    let address = access.address().filter(|at| at.ty() == Type::pointer(spir::GLOBAL))?;
    let moved = if access.is(Opcode::Store) { access.operand(0) } else { access };
    (moved.ty().lanes() > 1).then_some(address)
}

/// The instructions that make an address from the parameters, if they are few and harmless.
fn recipe(address: Value) -> Option<Vec<Value>> {
    fn add(value: Value, depth: usize, steps: &mut Vec<Value>) -> Option<()> {
        use Opcode::*;
        if !value.is_instruction() || steps.contains(&value) {
            return Some(());
        }
        let is_harmless = match value.opcode()? {
            Load => kernel::loaded_offset(value).is_some(),
            opcode => {
                matches!(opcode, Add | Sub | Mul | Shl | Or | And | SExt | ZExt | Trunc | Gep)
            }
        };
        (is_harmless && depth + steps.len() < budget::STEPS).then_some(())?;
        value.operands().into_iter().try_for_each(|operand| add(operand, depth + 1, steps))?;
        steps.push(value);
        Some(())
    }
    let mut steps = Vec::new();
    add(address, 0, &mut steps).map(|()| steps)
}
