//! Lets a sum that a kernel keeps in global memory stay in a register.
//!
//! Few programs say `restrict`, so `c[i] += a[k] * b[k]` would store and load in every round.
//! Such a kernel gets a second copy of its body, for when its buffers do not overlap.

use std::collections::{BTreeMap, HashSet};
use std::mem::offset_of;

use trefoil_compiler::KernelInfo;
use trefoil_compiler::abi::BufferArgument;
use trefoil_llvm::{Builder, IntPredicate, Module, Opcode, Type, Value};

use super::item::{Item, Parameter};
use crate::passes::entry::load_invariant;
use crate::passes::flow::Flow;
use crate::spir;
use crate::target::Optimizer;

/// In instructions. A larger kernel is not worth building twice.
const LARGEST_KERNEL: usize = 600;

const PROMOTION: &str = "loop-mssa(licm<allowspeculation>),gvn,dse,adce";

/// The loads and stores through one argument, by that argument's offset in the launch block.
type Buffers = BTreeMap<u64, Vec<Value>>;

/// Returns the item to go on with, and erases `item` if that is another.
pub fn specialize(
    module: &Module,
    item: Item,
    info: &KernelInfo,
    optimizer: &Optimizer,
) -> Result<Item, String> {
    if item.function.instructions().len() > LARGEST_KERNEL
        || !stores_to_one_place_in_a_loop(item, info)
    {
        return Ok(item);
    }
    let apart = Item { function: item.function.duplicate() };
    let buffers = buffers(apart, info);
    describe_as_apart(&buffers);
    optimizer.run_on(apart.function, PROMOTION)?;

    let both = Item::declare(module);
    both.function.copy_attributes(item.function);
    let b = Builder::at_end(both.function.append_block());
    let arms = [apart, item].map(|body| (body, b.new_block()));
    let are_apart = test(&b, both.parameter(Parameter::Block), &self::buffers(item, info));
    b.branch(are_apart, arms[0].1, arms[1].1);
    let calls = arms.map(|(body, block)| {
        b.move_to(block);
        let call = b.call(body.function, &both.function.parameters());
        b.ret(Some(Item::finished()));
        call
    });
    for (call, (body, _)) in calls.into_iter().zip(arms) {
        assert!(call.inline(), "an item's function can be inlined");
        body.function.erase();
    }
    Ok(both)
}

fn stores_to_one_place_in_a_loop(item: Item, info: &KernelInfo) -> bool {
    let flow = Flow::new(item.function);
    let stays = |store: Value| {
        let (address, around) =
            (store.operand(1), flow.loops_around(flow.id(store.block())).next());
        let is_inside = |header| {
            address.is_instruction()
                && flow.loops_around(flow.id(address.block())).any(|at| at == header)
        };
        around.is_some_and(|header| !is_inside(header))
    };
    let buffers = buffers(item, info);
    let stores = buffers.values().flatten().filter(|access| access.is(Opcode::Store));
    buffers.len() > 1 && stores.copied().filter(|store| !store.is_volatile()).any(stays)
}

fn buffers(item: Item, info: &KernelInfo) -> Buffers {
    let mut buffers = Buffers::new();
    for access in item.function.instructions() {
        let is_plain = matches!(access.opcode(), Some(Opcode::Load | Opcode::Store));
        if let Some(argument) =
            access.address().filter(|_| is_plain).and_then(|at| argument_of(item, at))
        {
            buffers.entry(argument).or_default().push(access);
        }
    }
    // A pointer within a struct has no length beside it.
    buffers.retain(|&at, _| info.buffer_offsets().any(|offset| u64::from(offset) == at));
    buffers
}

/// The offset in the launch block of the one argument that a pointer is made from.
pub fn argument_of(item: Item, pointer: Value) -> Option<u64> {
    let (mut seen, mut pending, mut found) = (HashSet::new(), vec![pointer], None);
    while let Some(pointer) = pending.pop() {
        match pointer.opcode()? {
            _ if !seen.insert(pointer) => {}
            Opcode::Gep | Opcode::AddrSpaceCast => pending.push(pointer.operand(0)),
            Opcode::Phi => pending.extend(pointer.operands()),
            _ if pointer.ty() == Type::pointer(spir::GLOBAL) && found.is_none() => {
                found = Some(item.place_in_block(pointer)?);
            }
            _ => return None,
        }
    }
    found
}

/// What is said of two buffers that are only read makes no difference, so those may overlap.
fn describe_as_apart(buffers: &Buffers) {
    let domain = Value::node(&[Value::node_text("buffers")]);
    let scope = |argument: &u64| Value::node(&[Value::node_text(&argument.to_string()), domain]);
    for (argument, accesses) in buffers {
        let others: Vec<_> = buffers.keys().filter(|&other| other != argument).map(scope).collect();
        for access in accesses {
            access.set_metadata("alias.scope", Value::node(&[scope(argument)]));
            access.set_metadata("noalias", Value::node(&others));
        }
    }
}

/// Whether no buffer that is written overlaps another.
fn test(b: &Builder, block: Value, buffers: &Buffers) -> Value {
    let describe = |(&argument, accesses): (&u64, &Vec<Value>)| {
        let field =
            |at: usize| load_invariant(b, Type::int(64), b.offset_by(block, argument + at as u64));
        let start = field(offset_of!(BufferArgument, floor));
        let end = b.add(
            field(offset_of!(BufferArgument, address)),
            field(offset_of!(BufferArgument, length)),
        );
        (start, end, accesses.iter().any(|access| access.is(Opcode::Store)))
    };
    let ranges: Vec<_> = buffers.iter().map(describe).collect();
    let pairs = ranges
        .iter()
        .enumerate()
        .flat_map(|(at, one)| ranges[..at].iter().map(move |other| (one, other)));
    pairs.filter(|(one, other)| one.2 || other.2).fold(Value::bool(true), |all, (one, other)| {
        let before = |end, start| b.icmp(IntPredicate::Ule, end, start);
        b.and(all, b.or(before(one.1, other.0), before(other.1, one.0)))
    })
}
