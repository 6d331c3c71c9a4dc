//! Asks for the memory that a chunk will use after a barrier, before it gets there.
//!
//! A tile that was turned in local memory goes out to rows that no hardware prefetcher
//! foresees, and a core waits for only a few such stores at a time.

use std::collections::{HashMap, HashSet};

use trefoil_llvm::{Block, Builder, Opcode, Type, Value};

use super::item::Item;
use crate::{primitives, spir};

/// The most instructions to spend on one address.
const LONGEST_ADDRESS: usize = 32;

/// More would push one another out of the cache before their turn.
const MOST_PREFETCHES: usize = 4;

pub fn after_barriers(chunk: Item) {
    let is_barrier =
        |call: &Value| call.callee().is_some_and(|callee| callee.name() == primitives::BARRIER);
    let instructions =
        chunk.function.reverse_post_order().into_iter().flat_map(Block::instructions);
    let late = instructions.skip_while(|instruction| !is_barrier(instruction));
    let mut seen = HashSet::new();
    let addresses = late.filter_map(run_address).filter(|&address| seen.insert(address));
    let recipes: Vec<_> =
        addresses.filter_map(|address| recipe(chunk, address)).take(MOST_PREFETCHES).collect();

    let first =
        chunk.function.entry().instructions().into_iter().find(|first| !first.is(Opcode::Alloca));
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
        }
    }
}

/// Of a vector load or store in global memory.
fn run_address(access: Value) -> Option<Value> {
    let address = access.address().filter(|at| at.ty() == Type::pointer(spir::GLOBAL))?;
    let moved = if access.is(Opcode::Store) { access.operand(0) } else { access };
    (moved.ty().lanes() > 1).then_some(address)
}

/// The instructions that make an address from the parameters, if they are few and harmless.
fn recipe(chunk: Item, address: Value) -> Option<Vec<Value>> {
    fn add(chunk: Item, value: Value, depth: usize, steps: &mut Vec<Value>) -> Option<()> {
        use Opcode::*;
        if !value.is_instruction() || steps.contains(&value) {
            return Some(());
        }
        let is_harmless = match value.opcode()? {
            Load => chunk.place_in_block(value).is_some(),
            opcode => {
                matches!(opcode, Add | Sub | Mul | Shl | Or | And | SExt | ZExt | Trunc | Gep)
            }
        };
        (is_harmless && depth + steps.len() < LONGEST_ADDRESS).then_some(())?;
        value
            .operands()
            .into_iter()
            .try_for_each(|operand| add(chunk, operand, depth + 1, steps))?;
        steps.push(value);
        Some(())
    }
    let mut steps = Vec::new();
    add(chunk, address, 0, &mut steps).map(|()| steps)
}
