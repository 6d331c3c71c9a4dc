//! Chooses the widths at which a kernel is compiled.
//!
//! One register of lanes leaves a core waiting on each result. Several hide that
//! latency and share the scalar work, until their values no longer fit in registers.

use std::collections::HashSet;

use trefoil_compiler::{CpuIsa, CpuTarget};
use trefoil_llvm::{Opcode, Value};

use super::analysis::{Analysis, inputs};
use super::arithmetic::scalar_bits;
use super::flow::Node;
use super::lanes::part_types;
use super::shape::Shape;
use crate::target::cpu::item::{Item, Traits};

/// Past this many instructions, a second variant costs more build time than it is likely to save.
const SMALL_KERNEL: usize = 3000;

const MAX_WIDTH: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub width: u32,
    /// Whether the code may take every chunk to be full.
    pub full: bool,
    pub(super) copy_budget: usize,
}

/// The variants to make. The first takes any chunk, and the others follow by width.
pub fn plan(item: Item, traits: Traits, target: &CpuTarget) -> Vec<Plan> {
    let native = target.native_width();
    let size = item.function.instructions().len();
    let mut plans = vec![Plan { width: native, full: native == 1, copy_budget: 0 }];
    if native == 1 || traits.takes_turns || traits.calls_subroutines || size > SMALL_KERNEL {
        return plans;
    }

    let is_fixed = target.width.is_some() || traits.uses_sub_groups;
    let widest = if is_fixed {
        native
    } else {
        best_width(&Analysis::of_item(item, native), target.isa, size)
    };
    let mut widths = vec![widest];
    match traits.required_row {
        Some(row) if traits.observes_groups => {
            widths[0] = widest.min(1 << row.trailing_zeros()).max(native)
        }
        // Two-dimensional groups mostly have rows of 16.
        None if traits.observes_groups && widest > 16 => widths.insert(0, 16),
        _ => {}
    }
    plans.extend(widths.into_iter().map(|width| Plan {
        width,
        full: true,
        copy_budget: SMALL_KERNEL,
    }));
    plans
}

fn best_width(analysis: &Analysis, isa: CpuIsa, size: usize) -> u32 {
    let flow = &analysis.flow;
    let depth = |block: usize| flow.loops_around(block).count();
    let deepest = (0..flow.blocks.len()).map(depth).max().unwrap_or(0);
    let hot: Vec<_> = (0..flow.blocks.len())
        .filter(|&block| depth(block) == deepest)
        .flat_map(|block| flow.blocks[block].instructions())
        .collect();

    let registers = if isa == CpuIsa::Avx512 { 32 } else { 16 };
    // A few spills cost less than waiting does.
    let mut factor = registers * 3 / 2 / pressure(analysis, &hot).max(1);
    let is_scattered = |instruction: &Value| match instruction.opcode() {
        Some(Opcode::AtomicRmw | Opcode::CmpXchg) => true,
        _ => instruction.address().is_some_and(|address| is_doubtful(analysis, address, 8)),
    };
    // With no loop, the core overlaps one chunk with the next by itself. In a divergent
    // loop more lanes wait for the slowest, and lane-by-lane accesses only grow.
    if deepest == 0
        || flow.loops().any(|header| analysis.diverges(Node::Loop(header)))
        || hot.iter().any(is_scattered)
    {
        factor = factor.min(2);
    }
    factor = factor.min((4 * SMALL_KERNEL / size) as u32).max(1);
    ((isa.vector_bytes() / 4) << factor.ilog2()).min(MAX_WIDTH)
}

/// Whether an address has no stride, or has one only if some factor turns out to be 1.
fn is_doubtful(analysis: &Analysis, value: Value, depth: u32) -> bool {
    match analysis.shape(value) {
        Shape::Likely(_) if depth > 0 => {
            value.is(Opcode::Mul)
                && !value.operand(1).is_constant()
                && analysis.shape(value) != Shape::Likely(0)
                || !value.is(Opcode::Select)
                    && inputs(value)
                        .into_iter()
                        .any(|operand| is_doubtful(analysis, operand, depth - 1))
        }
        shape => shape == Shape::Varying,
    }
}

/// About how many 32-bit values of each lane are alive at once in a run of instructions.
fn pressure(analysis: &Analysis, instructions: &[Value]) -> u32 {
    let weight = |value: Value| match analysis.shape(value) {
        Shape::Varying if value.ty().address_space().is_none() => {
            part_types(value.ty()).into_iter().map(|part| scalar_bits(part).div_ceil(32)).sum()
        }
        _ => 0,
    };
    let carried =
        instructions.iter().filter(|phi| phi.is(Opcode::Phi)).flat_map(|phi| phi.operands());
    let inside: HashSet<_> = instructions.iter().copied().collect();
    let mut alive: HashSet<Value> = carried.filter(|value| inside.contains(value)).collect();
    let mut now: u32 = alive.iter().map(|&value| weight(value)).sum();
    let mut most = now;
    for &instruction in instructions.iter().rev() {
        if alive.remove(&instruction) {
            now -= weight(instruction);
        }
        if !instruction.is(Opcode::Phi) {
            // What a loop only reads can be an operand in memory.
            let operands =
                inputs(instruction).into_iter().filter(|operand| inside.contains(operand));
            now += operands.filter(|&operand| alive.insert(operand)).map(weight).sum::<u32>();
        }
        most = most.max(now);
    }
    most
}
