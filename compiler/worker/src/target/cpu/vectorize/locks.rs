//! Finds spin locks. Lanes leave a loop together, so one that has taken a lock would wait
//! for ever for the others, which wait for the lock.

use trefoil_llvm::{AtomicOp, Function, Opcode, Value};

use super::flow::{Flow, LoopId, Node};
use crate::spir;

/// Whether a loop goes on until another work-item changes memory.
pub fn waits_for_lock(function: Function) -> bool {
    let flow = Flow::new(function);
    flow.loops().any(|header| spins(&flow, header))
}

/// A loop that retries with new operands, or that counts, ends by itself.
fn spins(flow: &Flow, header: LoopId) -> bool {
    let is_shared = |address: Value| address.ty().address_space() != Some(spir::PRIVATE);
    let blocks = flow.subtree(Node::Block(header)).into_iter();
    let polls: Vec<_> = blocks
        .filter(|&block| flow.loops_around(block).next() == Some(header))
        .flat_map(|block| flow.blocks[block].instructions())
        .filter(|access| access.address().is_some_and(is_shared) && access.is_used())
        .filter(|access| access.is_atomic() || access.is_volatile())
        .collect();
    let is_invariant = |operand: Value| {
        !operand.is_instruction()
            || flow.loops_around(flow.id(operand.block())).all(|around| around != header)
    };
    let repeats = |poll: &Value| !counts(*poll) && poll.operands().into_iter().all(is_invariant);
    // One that only reads may be a long search that looks whether to give up, but then it has variables.
    let may_wait = |poll: &Value| exchanges(*poll) || flow.blocks[header].phis().is_empty();
    polls.iter().all(repeats) && polls.iter().any(may_wait)
}

fn exchanges(access: Value) -> bool {
    access.is(Opcode::CmpXchg)
        || access.is(Opcode::AtomicRmw) && access.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpXchg
}

fn counts(access: Value) -> bool {
    use AtomicOp::*;
    access.is(Opcode::AtomicRmw)
        && matches!(access.atomic_op(), LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub)
        && !access.operand(1).is_zero()
}
