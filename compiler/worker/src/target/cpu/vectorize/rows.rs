//! Merges the accesses that a work-item makes to adjacent elements, such as the fields of
//! its struct or the start of its row. One gather each becomes a load for each lane, and a transposition.

use trefoil_compiler::CpuIsa;
use trefoil_llvm::{Block, Layout, Opcode, Value};

use super::analysis::Analysis;
use crate::passes::flow::Node;
use crate::passes::reducible::normalization;
use crate::spir;
use crate::target::Optimizer;
use crate::target::cpu::item::Item;
use crate::target::cpu::machine_code;

/// Four words fill a piece of a transposition.
const UNROLL_COUNT: u32 = 4;

const LONGEST_BODY: usize = 48;
const DEEPEST_ADDRESS: u32 = 8;

pub fn merge(item: Item, width: u32, optimizer: &Optimizer) -> Result<(), String> {
    let (function, mut analysis) = (item.function, Analysis::of_item(item, width));
    let walks: Vec<_> = analysis.flow.loops().filter(|&at| walks_rows(&analysis, at)).collect();
    if !walks.is_empty() {
        for header in walks {
            analysis.flow.blocks[header].terminator().ask_to_unroll(UNROLL_COUNT);
        }
        let passes = "loop-unroll<O2;no-partial;no-runtime;no-peeling>,simplifycfg";
        optimizer.run_on(function, &format!("{passes},{}", normalization(function)))?;
        analysis = Analysis::of_item(item, width);
    }

    // Private arrays will be interleaved, which makes the same element of all lanes one vector.
    let is_wanted = |access: &Value| {
        analysis.goes_lane_by_lane(*access)
            && access.address().is_some_and(|at| at.ty().address_space() != Some(spir::PRIVATE))
    };
    let accesses = function.instructions().into_iter().filter(|access| {
        matches!(access.opcode(), Some(Opcode::Load | Opcode::Store)) && !access.is_volatile()
    });
    let (wanted, others): (Vec<_>, Vec<_>) = accesses.partition(is_wanted);
    if wanted.windows(2).any(|pair| pair[0].block() == pair[1].block()) {
        // The others are best as they are, and LLVM's pass leaves volatile ones alone.
        others.iter().for_each(|access| access.set_volatile(true));
        // For SSE2 it makes pieces of 16 bytes, and no masked accesses.
        machine_code::optimizer(CpuIsa::Sse2)?.run_on(function, "load-store-vectorizer")?;
        others.iter().for_each(|access| access.set_volatile(false));
    }
    Ok(())
}

/// Whether all lanes go round a short loop together, each reading on along a row of its own.
fn walks_rows(analysis: &Analysis, header: usize) -> bool {
    let body = analysis.flow.blocks[header];
    let (instructions, layout) = (body.instructions(), body.function().layout());
    let reads_on = |&load: &Value| {
        load.is(Opcode::Load)
            && load.ty().is_scalar()
            && analysis.goes_lane_by_lane(load)
            && step(load.operand(0), body, layout, DEEPEST_ADDRESS)
                == Some(layout.size(load.ty()) as i64)
    };
    body.successors().contains(&body)
        && !analysis.diverges(Node::Loop(header))
        && instructions.len() <= LONGEST_BODY
        && !instructions.iter().any(|instruction| instruction.has_side_effects())
        && instructions.iter().any(reads_on)
}

/// What a value grows by in each round of a loop of one block.
fn step(value: Value, body: Block, layout: Layout, depth: u32) -> Option<i64> {
    use Opcode::*;
    if !value.is_instruction() || value.block() != body {
        return Some(0);
    }
    let depth = depth.checked_sub(1)?;
    let of = |operand| step(value.operand(operand), body, layout, depth);
    match value.opcode()? {
        Phi => {
            let (next, _) = value.incoming().into_iter().find(|(_, from)| *from == body)?;
            match next.opcode().filter(|_| next.operands().first() == Some(&value))? {
                Add => next.operand(1).as_int(),
                Gep => Some(next.gep_offsets(layout))
                    .filter(|(_, terms)| terms.is_empty())
                    .map(|at| at.0),
                _ => None,
            }
        }
        Add => of(0)?.checked_add(of(1)?),
        Or if value.is_disjoint() => of(0)?.checked_add(of(1)?),
        SExt | ZExt | Trunc | AddrSpaceCast => of(0),
        Gep => value.gep_offsets(layout).1.into_iter().try_fold(of(0)?, |sum, (index, scale)| {
            sum.checked_add(step(index, body, layout, depth)?.checked_mul(scale)?)
        }),
        _ => None,
    }
}
