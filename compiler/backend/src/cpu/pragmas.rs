//! Drops the `#pragma unroll` of loops that walk through a buffer, unless it gives a count.
//!
//! On a GPU, the copies let many loads be in flight. A CPU overlaps a loop's rounds by itself, and a
//! gang's code for each copy is so long that together they overflow the instruction caches.

use trefoil_llvm::{Block, Function, Opcode, Value};
use trefoil_passes::analysis::flow::{Flow, LoopId};
use trefoil_passes::analysis::reducible::is_reducible;
use trefoil_passes::{Context, Optimization, spir};

use super::strides::spread;

pub const KEEP_LOOPS: Optimization = Optimization {
    name: "keep-loops",
    summary: "Ignores the unroll pragma of a loop that walks through a buffer and indexes no private array",
};

/// LLVM still unrolls such a loop if it is short.
pub fn drop_needless(function: Function, cx: &Context<'_>) {
    if !function.blocks().into_iter().any(asks_to_unroll) || !is_reducible(function) {
        return;
    }
    let flow = Flow::new(function);
    for header in flow.loops() {
        let latches = flow.predecessors[header].iter().filter(|&&from| from >= header);
        for latch in latches.map(|&from| flow.blocks[from]).filter(|&it| asks_to_unroll(it)) {
            if unrolling_gains_little(&flow, header) && cx.applies(&KEEP_LOOPS, function) {
                latch.terminator().clear_loop_hints();
            }
        }
    }
}

/// Whether a latch has the pragma, without a count.
fn asks_to_unroll(latch: Block) -> bool {
    let mut hints = latch.terminator().loop_hints().into_iter();
    hints.any(|hint| hint == "llvm.loop.unroll.enable" || hint == "llvm.loop.unroll.full")
}

/// Whether a loop's counters lead into a buffer, and to nothing that a constant would simplify.
fn unrolling_gains_little(flow: &Flow, header: LoopId) -> bool {
    let phis = flow.blocks[header].instructions().into_iter().filter(|it| it.is(Opcode::Phi));
    let is_index = |value: Value| {
        value.ty().int_bits().is_some_and(|bits| bits > 1) || value.ty().address_space().is_some()
    };
    let indices = spread(phis.filter(|&it| is_index(it)).collect(), |user| {
        is_index(user) && user.address().is_none()
    });
    let users = Vec::from_iter(indices.iter().flat_map(|index| index.users()));
    let space =
        |user: &Value| user.address().filter(|at| indices.contains(at))?.ty().address_space();
    let simplifies = |user: &Value| match user.opcode() {
        Some(Opcode::ExtractElement) => indices.contains(&user.operand(1)),
        Some(Opcode::InsertElement) => indices.contains(&user.operand(2)),
        Some(Opcode::Switch) => true,
        _ => !matches!(space(user), None | Some(spir::GLOBAL | spir::LOCAL)),
    };
    users.iter().any(|user| space(user) == Some(spir::GLOBAL)) && !users.iter().any(simplifies)
}
