//! Chooses the widths at which a kernel is compiled.
//!
//! One register of lanes leaves a core waiting on each result. Several hide that
//! latency and share the scalar work, until their values no longer fit in registers.

use std::collections::HashMap;

use trefoil_abi::cpu::MAX_WIDTH;
use trefoil_abi::{Extent, PAGE_SIZE};
use trefoil_llvm::{Opcode, TypeKind, Value};
use trefoil_passes::analysis::flow::Node;
use trefoil_passes::{Context, Optimization};

use super::dimension::NARROWEST;
use super::pressure::{pressure, weight};
use super::{CostModel, budget, hottest, hottest_with};
use crate::analysis::{Analysis, Shape};
use crate::transform::scalar_bits;
use crate::work_item::WorkItem;

const FULL_GANGS: Optimization =
    Optimization { name: "full-gangs", summary: "Adds code without masks for full gangs" };

const WIDE_GANGS: Optimization = Optimization {
    name: "wide-gangs",
    summary: "Gives a gang several registers of lanes, as register pressure allows",
};

const HIDE_LATENCY: Optimization = Optimization {
    name: "hide-latency",
    summary: "Widens long floating-point formulas further, though they spill",
};

const NARROW_GANGS: Optimization = Optimization {
    name: "narrow-gangs",
    summary: "Halves the lanes of code that would spill 64-bit values",
};

const NARROW_COLUMNS: Optimization = Optimization {
    name: "narrow-columns",
    summary: "Keeps to one register of lanes if the launch's pitch puts them all in one set of the cache",
};

const ONE_WIDTH: Optimization = Optimization {
    name: "one-width",
    summary: "Builds a long kernel that gathers in divergent loops only once, with masks",
};

const AUTOTUNE: Optimization = Optimization {
    name: "autotune",
    summary: "Has the driver time scalar code against vector code that goes lane by lane",
};

pub const OPTIMIZATIONS: [Optimization; 7] =
    [FULL_GANGS, WIDE_GANGS, HIDE_LATENCY, NARROW_GANGS, NARROW_COLUMNS, ONE_WIDTH, AUTOTUNE];

/// Two-dimensional groups mostly have rows of this length.
const USUAL_ROW: u32 = 16;

/// What a kernel allows, whatever that costs.
pub struct Constraints {
    /// The lanes of one register, unless the user has asked for another number.
    pub native_width: u32,
    /// Whether there is no other choice.
    pub is_fixed: bool,
    /// Whether a gang must be a sub-group, which divides to find its ids unless it is full.
    pub uses_sub_groups: bool,
    pub cooperates: bool,
    /// Whether a gang runs several rows, which hide latency by themselves.
    pub is_coarsened: bool,
    /// Whether the application's local size holds, so that a gang has at most a row of it.
    pub observes_groups: bool,
    pub required_row: Option<u32>,
    /// What gangs are cut from, if the code is for a launch.
    pub row: Option<Extent>,
    /// See [`Shape::has_aligned_pitch`](trefoil_abi::Shape::has_aligned_pitch).
    pub has_aligned_pitch: bool,
}

pub struct Widths {
    /// Of the code that takes any gang, unless all are known to be full.
    pub general: Option<u32>,
    /// Of the code for full gangs, rising.
    pub full: Vec<u32>,
    /// Whether code for any launch is worth a scalar copy, for those with few work-items.
    pub may_stand_in: bool,
    /// Whether scalar code may be the faster even with full gangs.
    pub is_autotuned: bool,
    /// Whether they would be others if the launch's pitch were aligned, or were not.
    pub depend_on_pitch: bool,
}

impl CostModel<'_> {
    pub fn widths(&self, item: WorkItem, allowed: &Constraints, cx: &Context<'_>) -> Widths {
        let (native, size) = (allowed.native_width, item.function.size());
        let analysis = Analysis::of_work_item(item, native, cx);
        let hot = hottest(&analysis.flow);
        let applies = |optimization| cx.applies(optimization, item.function);
        let is_fixed = allowed.is_fixed || allowed.uses_sub_groups;

        let is_narrow =
            !is_fixed && self.overflows_with_doublewords(&analysis, &hot) && applies(&NARROW_GANGS);
        let general = if is_narrow { native / 2 } else { native };
        // Gathers take their masks for nothing, and in a divergent loop few gangs stay full.
        let is_scattered = !is_fixed
            && size > budget::OCCASIONAL_COPY
            && has_divergent_loops(&analysis)
            && self.is_mostly_lane_by_lane(&analysis, &hot)
            && applies(&ONE_WIDTH);
        let may_be_full = cx.allows(&FULL_GANGS) && !is_scattered;
        let can_copy = size <= budget::COMMON_COPY && may_be_full;
        let registers = match can_copy && !is_fixed && !is_narrow {
            true => self.registers_of_lanes(&analysis, &hot, item, allowed, cx),
            false => 1,
        };
        let depend_on_pitch = registers > 1
            && allowed.row.is_none_or(|row| row.most() > general)
            && all_loops_walk_columns(&analysis, &hot)
            && cx.allows(&NARROW_COLUMNS);
        let is_crowded = depend_on_pitch && allowed.has_aligned_pitch && applies(&NARROW_COLUMNS);
        let widest = if is_crowded { general } else { (general * registers).min(MAX_WIDTH) };
        // A launch of whole gangs needs only one width.
        let only = allowed.row.filter(|_| may_be_full).and_then(|row| {
            let is_short = row.most() == row.multiple() && row.most() >= NARROWEST && !is_fixed;
            (row.multiple() >= general || is_short).then(|| widest.min(row.multiple()))
        });
        let pays =
            widest > general || self.masks_matter(&analysis, &hot) || allowed.uses_sub_groups;
        let is_long = allowed.row.is_none_or(|row| row.most() >= general);
        let full = match only {
            Some(width) if applies(&FULL_GANGS) => vec![width],
            _ if can_copy && pays && is_long && applies(&FULL_GANGS) => {
                full_widths(allowed, general, widest)
            }
            _ => Vec::new(),
        };

        let is_alike =
            item.function.instructions().into_iter().all(|each| self.is_alike_at_any_width(each));
        let largest = if only.is_some() { budget::COMMON_COPY } else { budget::OCCASIONAL_COPY };
        let allows_scalar = !is_fixed && !allowed.cooperates && size <= largest;
        Widths {
            general: only.is_none().then_some(general),
            full,
            depend_on_pitch,
            // Only a loop lets a few work-items be much work.
            may_stand_in: allows_scalar && allowed.row.is_none() && analysis.flow.has_loops(),
            is_autotuned: allows_scalar
                && is_alike
                && self.may_lose_to_scalar(&analysis, &hot)
                && applies(&AUTOTUNE),
        }
    }

    /// More than there are registers, since a few spills cost less than waiting does.
    fn bearable_pressure(&self) -> u32 {
        self.processor.vector_registers() * 3 / 2
    }

    /// A 64-bit value takes two registers. Where most do and they spill, half the lanes do more.
    fn overflows_with_doublewords(&self, analysis: &Analysis, hot: &[Value]) -> bool {
        let weights = hot.iter().map(|&value| weight(analysis, value)).filter(|&weight| weight > 0);
        let (wide, narrow): (Vec<_>, Vec<_>) = weights.partition(|&weight| weight == 2);
        wide.len() > 4 * narrow.len() && pressure(analysis, hot) > self.bearable_pressure()
    }

    fn may_lose_to_scalar(&self, analysis: &Analysis, hot: &[Value]) -> bool {
        let flow = &analysis.flow;
        // Of the lanes that try to swap one word, only one succeeds in each round.
        let retries = |block| {
            flow.loops_around(block).next().is_some()
                && flow.blocks[block].instructions().iter().any(|value| value.is(Opcode::CmpXchg))
        };
        // A loop that only works out an index, as over an array's dimensions, has few rounds.
        let is_own = |address| analysis.shape(address) != Shape::Uniform;
        let accessing = hottest_with(flow, |value| value.address().is_some_and(is_own));
        let is_slow = |code| self.is_mostly_lane_by_lane(analysis, code);
        is_slow(hot) || is_slow(&accessing) || (0..flow.blocks.len()).any(retries)
    }

    /// Results must not depend on whether scalar code or vector code runs.
    pub(super) fn is_alike_at_any_width(&self, instruction: Value) -> bool {
        let is_signed = instruction.is(Opcode::FpToSi);
        !is_signed && !instruction.is(Opcode::FpToUi)
            || self.processor.converts_alike(scalar_bits(instruction.ty().element()), is_signed)
    }

    /// A power of two.
    fn registers_of_lanes(
        &self,
        analysis: &Analysis,
        hot: &[Value],
        item: WorkItem,
        allowed: &Constraints,
        cx: &Context<'_>,
    ) -> u32 {
        let (flow, size) = (&analysis.flow, item.function.size());
        let stride = |access: &Value| access.address().map(|at| analysis.probable_stride(at));
        let scatters = hot.iter().any(|access| {
            matches!(access.opcode(), Some(Opcode::AtomicRmw | Opcode::CmpXchg))
                || stride(access).is_some_and(|stride| {
                    stride.is_none_or(|it| it.unsigned_abs() >= self.costs().cache_line_size)
                })
        });
        let bearable = if allowed.is_coarsened {
            self.processor.vector_registers()
        } else {
            self.bearable_pressure()
        };
        let mut registers = bearable / pressure(analysis, hot).max(1);
        // With no loop, the core overlaps one short gang with the next by itself. In a divergent
        // loop more lanes wait for the slowest, and lane-by-lane accesses only grow.
        let gains_little = !flow.has_loops() || scatters || has_divergent_loops(analysis);
        if gains_little && (flow.has_loops() || !self.is_mostly_locked(analysis, hot)) {
            // But bytes take four times the lanes to fill a register.
            let has_bytes = hot.iter().any(|access| matches!(stride(access), Some(Some(1 | -1))));
            registers = registers.min(if has_bytes { 4 } else { 2 });
        }
        // Lanes that lie whole pages apart compete for one set of the cache.
        let is_in_pages = |stride: i64| stride != 0 && stride % PAGE_SIZE as i64 == 0;
        if hot.iter().any(|access| stride(access).flatten().is_some_and(is_in_pages)) {
            registers = 1;
        }
        let round =
            |registers: u32| 1 << registers.min((budget::KERNEL / size) as u32).max(1).ilog2();
        let mut registers = round(registers);
        if !flow.has_loops() && !scatters {
            let affordable = (budget::COMMON_COPY / size) as u32;
            let wanted = round(self.registers_to_hide_latency(analysis, hot).min(affordable));
            if wanted > registers && cx.applies(&HIDE_LATENCY, item.function) {
                registers = wanted;
            }
        }
        if registers > 1 && cx.applies(&WIDE_GANGS, item.function) { registers } else { 1 }
    }

    /// In a floating-point formula that is longer than its window, a core waits on each step. It
    /// matters little there that the results of earlier ones are spilled.
    fn registers_to_hide_latency(&self, analysis: &Analysis, hot: &[Value]) -> u32 {
        /// A step takes this many cycles.
        const LATENCY: u32 = 4;
        // Taking an element from a vector is no step, as each has a register of its own.
        let is_step = |value: &&Value| {
            matches!(value.ty().kind(), TypeKind::Float(_))
                && weight(analysis, **value) > 0
                && !value.is(Opcode::ExtractElement)
        };
        let window = self.costs().window;
        if hot.len() <= window || hot.iter().filter(is_step).count() * 2 <= hot.len() {
            return 1;
        }
        let nearby = hot.chunks(window / LATENCY as usize).map(|steps| pressure(analysis, steps));
        (self.bearable_pressure() / nearby.fold(1, u32::max)).min(LATENCY)
    }
}

fn has_divergent_loops(analysis: &Analysis) -> bool {
    analysis.flow.loops().any(|header| analysis.diverges(Node::Loop(header)))
}

/// Whether the hot code is in loops, each of which has lanes that may lie a pitch apart.
fn all_loops_walk_columns(analysis: &Analysis, hot: &[Value]) -> bool {
    let (flow, mut loops) = (&analysis.flow, HashMap::new());
    for value in hot {
        let Some(header) = flow.loops_around(flow.id(value.block())).next() else { return false };
        *loops.entry(header).or_default() |=
            value.address().is_some_and(|at| analysis.may_be_column(at));
    }
    loops.into_values().all(|has_column: bool| has_column)
}

fn full_widths(allowed: &Constraints, least: u32, widest: u32) -> Vec<u32> {
    match allowed.required_row {
        _ if !allowed.observes_groups => vec![widest],
        Some(row) => vec![widest.min(1 << row.trailing_zeros()).max(least)],
        None if (least..widest).contains(&USUAL_ROW) => vec![USUAL_ROW, widest],
        None => vec![widest],
    }
}
