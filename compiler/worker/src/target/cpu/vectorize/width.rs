//! Chooses the widths at which a kernel is compiled.
//!
//! One register of lanes leaves a core waiting on each result. Several hide that
//! latency and share the scalar work, until their values no longer fit in registers.

use std::collections::HashSet;

use trefoil_compiler::{CpuIsa, CpuTarget};
use trefoil_llvm::{Opcode, TypeKind, Value};

use super::analysis::{Analysis, inputs};
use super::arithmetic::{is_slow_division, scalar_bits};
use super::lanes::part_types;
use super::shape::Shape;
use super::streams;
use crate::passes::flow::Node;
use crate::target::cpu::item::{Item, Traits};

/// Past this many instructions, a second variant costs more build time than it is likely to save.
const SMALL_KERNEL: usize = 3000;

/// Up to this many, a scalar variant adds little to a build.
const TINY_KERNEL: usize = 600;

/// Instructions for each memory access, from which on masks do not matter.
const MOSTLY_ARITHMETIC: usize = 100;

/// Instructions for each division, or access that goes lane by lane, up to which those take most of the time.
const MOSTLY_GATHERS: usize = 24;

/// About the instructions that a core can keep waiting.
const WINDOW: usize = 100;

pub const MAX_WIDTH: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub width: u32,
    /// Whether the code may take every chunk to be full.
    pub full: bool,
    pub(super) copy_budget: usize,
}

pub struct Plans {
    /// The first takes any chunk, and the others follow by width.
    pub vector: Vec<Plan>,
    /// For a kernel that may be launched with too few work-items to fill a chunk.
    pub scalar: Option<Plan>,
    /// Whether the scalar code may be the faster even with full chunks.
    pub is_contested: bool,
    /// What each work-item may store past the caches.
    pub streamed_bytes: u32,
}

impl Plan {
    /// For any chunk.
    pub fn general(width: u32) -> Self {
        Self { width, full: width == 1, copy_budget: 0 }
    }
}

pub fn plan(item: Item, traits: Traits, target: &CpuTarget) -> Plans {
    let general = Plan::general;
    let native = target.native_width();
    if native == 1 || traits.may_wait || traits.calls_subroutines {
        return Plans {
            vector: vec![general(native)],
            scalar: None,
            is_contested: false,
            streamed_bytes: 0,
        };
    }

    let analysis = Analysis::of_item(item, native);
    let (hot, size) = (hottest(&analysis), item.function.instructions().len());
    let is_fixed = target.width.is_some() || traits.uses_sub_groups;
    let is_narrow = !is_fixed && overflows_with_doublewords(&analysis, &hot, target.isa);
    let first = if is_narrow { native / 2 } else { native };
    let widest =
        if is_fixed || is_narrow { first } else { best_width(&analysis, &hot, target.isa, size) };

    // At the same width, all that a second variant saves is the masks of memory accesses.
    let is_masked = |access: &&Value| {
        access.address().is_some_and(|address| analysis.shape(address) != Shape::Uniform)
    };
    let is_arithmetic = hot.iter().filter(is_masked).count() * MOSTLY_ARITHMETIC < hot.len();
    let mut vector = vec![general(first)];
    if size <= SMALL_KERNEL && (widest > first || !is_arithmetic || traits.uses_sub_groups) {
        vector.extend(full_plans(traits, first, widest, size));
    }
    let allows_scalar = !is_fixed && !traits.cooperates && size <= TINY_KERNEL;
    let is_contested = allows_scalar && may_lose_to_scalar(item, &analysis, &hot);
    // Only a loop lets a few work-items be much work.
    let has_scalar = is_contested || allows_scalar && analysis.flow.loops().next().is_some();
    let streamed_bytes =
        streams::find(item, &analysis).into_iter().map(streams::size).sum::<u64>() as u32;
    Plans { vector, scalar: has_scalar.then(|| general(1)), is_contested, streamed_bytes }
}

fn full_plans(traits: Traits, least: u32, widest: u32, size: usize) -> impl Iterator<Item = Plan> {
    let mut widths = vec![widest];
    match traits.required_row {
        Some(row) if traits.observes_groups => {
            widths[0] = widest.min(1 << row.trailing_zeros()).max(least)
        }
        // Two-dimensional groups mostly have rows of 16.
        None if traits.observes_groups && (least..widest).contains(&16) => widths.insert(0, 16),
        _ => {}
    }
    let copy_budget = SMALL_KERNEL.min(2 * size);
    widths.into_iter().map(move |width| Plan { width, full: true, copy_budget })
}

/// The instructions of the deepest loops, without those that are seldom run.
fn hottest(analysis: &Analysis) -> Vec<Value> {
    let flow = &analysis.flow;
    let mut rare = HashSet::new();
    for block in 0..flow.blocks.len() {
        if flow.is_rare(block) && !rare.contains(&block) {
            rare.extend(flow.subtree(flow.entered_node(block)));
        }
    }
    let usual = || (0..flow.blocks.len()).filter(|block| !rare.contains(block));
    let depth = |block: usize| flow.loops_around(block).count();
    let deepest = usual().map(depth).max().unwrap_or(0);
    let blocks = usual().filter(|&block| depth(block) == deepest);
    blocks.flat_map(|block| flow.blocks[block].instructions()).collect()
}

/// More than there are registers, since a few spills cost less than waiting does.
fn bearable_pressure(isa: CpuIsa) -> u32 {
    if isa == CpuIsa::Avx512 { 48 } else { 24 }
}

/// A 64-bit value takes two registers. Where most do and they spill, half the lanes do more.
fn overflows_with_doublewords(analysis: &Analysis, hot: &[Value], isa: CpuIsa) -> bool {
    let weights = hot.iter().map(|&value| weight(analysis, value)).filter(|&weight| weight > 0);
    let (wide, narrow): (Vec<_>, Vec<_>) = weights.partition(|&weight| weight == 2);
    wide.len() > 4 * narrow.len() && pressure(analysis, hot) > bearable_pressure(isa)
}

fn may_lose_to_scalar(item: Item, analysis: &Analysis, hot: &[Value]) -> bool {
    let is_slow = |&&value: &&Value| {
        analysis.goes_lane_by_lane(value)
            || is_slow_division(value) && analysis.shape(value) == Shape::Varying
    };
    // Of the lanes that try to swap one word, only one succeeds in each round.
    let retries = |block| {
        analysis.flow.loops_around(block).next().is_some()
            && analysis.flow.blocks[block]
                .instructions()
                .iter()
                .any(|value| value.is(Opcode::CmpXchg))
    };
    (hot.iter().filter(is_slow).count() * MOSTLY_GATHERS >= hot.len()
        || (0..analysis.flow.blocks.len()).any(retries))
        && item.function.instructions().into_iter().all(is_alike_at_any_width)
}

/// Results must not depend on which code won a race.
fn is_alike_at_any_width(instruction: Value) -> bool {
    match instruction.opcode() {
        // Out of range, only this conversion is one instruction in both.
        Some(Opcode::FpToSi) => scalar_bits(instruction.ty().element()) == 32,
        Some(Opcode::FpToUi) => false,
        _ => instruction.fast_math() == 0,
    }
}

fn best_width(analysis: &Analysis, hot: &[Value], isa: CpuIsa, size: usize) -> u32 {
    let flow = &analysis.flow;
    let has_loop = flow.loops().next().is_some();
    let mut factor = bearable_pressure(isa) / pressure(analysis, hot).max(1);
    let is_scattered = |instruction: &Value| match instruction.opcode() {
        Some(Opcode::AtomicRmw | Opcode::CmpXchg) => true,
        _ => {
            instruction.address().is_some_and(|address| analysis.probable_stride(address).is_none())
        }
    };
    // The lanes of a chunk share one bus lock for it, which costs more than all else.
    let is_combined = |atomic: &Value| {
        atomic.is(Opcode::AtomicRmw) && analysis.shape(atomic.operand(0)) == Shape::Uniform
    };
    let mostly_counts = !has_loop && size <= TINY_KERNEL && hot.iter().any(is_combined);
    let scatters = hot.iter().any(is_scattered);
    // With no loop, the core overlaps one short chunk with the next by itself. In a divergent
    // loop more lanes wait for the slowest, and lane-by-lane accesses only grow.
    let gains_little =
        !has_loop || scatters || flow.loops().any(|header| analysis.diverges(Node::Loop(header)));
    if gains_little && !mostly_counts {
        // But bytes take four times the lanes to fill a register.
        let is_byte = |access: &Value| {
            matches!(access.address().and_then(|at| analysis.probable_stride(at)), Some(1 | -1))
        };
        factor = factor.min(if hot.iter().any(is_byte) { 4 } else { 2 });
    }
    if !has_loop && !scatters {
        factor = factor.max(formula_factor(analysis, hot, isa).min((SMALL_KERNEL / size) as u32));
    }
    factor = factor.min((4 * SMALL_KERNEL / size) as u32).max(1);
    ((isa.vector_bytes() / 4) << factor.ilog2()).min(MAX_WIDTH)
}

/// In a long run of floating-point steps a core waits on each. It matters little there that
/// the results of earlier ones are spilled.
fn formula_factor(analysis: &Analysis, hot: &[Value], isa: CpuIsa) -> u32 {
    let is_float = |value: &&Value| {
        matches!(value.ty().kind(), TypeKind::Float(_)) && weight(analysis, **value) > 0
    };
    if hot.len() <= WINDOW || hot.iter().filter(is_float).count() * 2 <= hot.len() {
        return 1;
    }
    let nearby = hot.chunks(WINDOW / 4).map(|stretch| pressure(analysis, stretch));
    (bearable_pressure(isa) / nearby.fold(1, u32::max)).min(4)
}

/// The registers that a value takes, where a lane is 32 bits.
fn weight(analysis: &Analysis, value: Value) -> u32 {
    match analysis.shape(value) {
        // A byte stays in its word until it is needed.
        _ if value.is(Opcode::ExtractElement) && scalar_bits(value.ty()) < 32 => 0,
        Shape::Varying if value.ty().lanes() > 1 => {
            (value.ty().lanes() * scalar_bits(value.ty().element())).div_ceil(32)
        }
        Shape::Varying if value.ty().address_space().is_none() => {
            part_types(value.ty()).into_iter().map(|part| scalar_bits(part).div_ceil(32)).sum()
        }
        _ => 0,
    }
}

/// About how many 32-bit values of each lane are alive at once in a run of instructions.
fn pressure(analysis: &Analysis, instructions: &[Value]) -> u32 {
    let weight = |value| weight(analysis, value);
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
