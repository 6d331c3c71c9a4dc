//! Unrolls loops so that the loads of many rounds are in flight together.
//!
//! A thread waits for memory once in each round, however many loads the round has. So when a grid is
//! too small to hide that wait, the time falls with the number of rounds. LLVM's own unroller stops
//! at 4 rounds, moves no load past a branch, and leaves a loop alone whose stride is the grid's size.

use std::collections::HashSet;

use trefoil_llvm::{Block, Builder, IntPredicate, Module, Opcode, Type, Value};
use trefoil_passes::analysis::flow::{Flow, LoopId};
use trefoil_passes::analysis::reducible::is_reducible;
use trefoil_passes::property::Property;
use trefoil_passes::{Context, Optimization, Result, spir};

use super::Gpu;
use crate::cloning::ValueMap;

pub const DEEP: Optimization = Optimization {
    name: "unroll-deeply",
    summary: "Unrolls loops and starts the loads of all their rounds together",
};

pub const ARITHMETIC: Optimization = Optimization {
    name: "unroll-arithmetic",
    summary: "Unrolls short loops of a known length that only compute",
};

/// Whether a function has a loop that is unrolled by more than [`SMALL_FACTOR`].
pub const IS_DEEP: Property<bool> = Property::new("trefoil-unrolled-deeply");

/// A loop with this factor follows one with a larger, for short loops and for the remainder.
const SMALL_FACTOR: usize = 4;

/// The words that may be loaded ahead. Each needs a register until it has been used.
const WORDS_IN_FLIGHT: usize = 40;

/// The instructions of an unrolled loop.
const LONGEST_LOOP: usize = 512;

/// The same for a loop that only computes. Its counter and its branch then take about 1% of the time.
const LONGEST_ARITHMETIC: usize = 256;

/// The instructions that all the loops of a function may add.
const MOST_GROWTH: usize = 2048;

pub fn run<G: Gpu>(module: &Module, cx: &Context<'_>) -> Result {
    for function in module.definitions().filter(|&each| is_reducible(each)) {
        if !Flow::new(function).has_loops() {
            continue;
        }
        cx.optimizer.run_on(function, "loop-simplify,lcssa")?;
        let (flow, mut growth) = (Flow::new(function), 0);
        let loops: Vec<_> = flow.loops().filter_map(|header| Loop::find(&flow, header)).collect();
        let arithmetic: Vec<_> = loops.iter().filter_map(Loop::arithmetic).collect();
        for (each, factor) in loops.iter().filter_map(|each| Some((each, each.factor()?))) {
            growth += factor * each.size();
            if growth > MOST_GROWTH || !cx.applies(&DEEP, function) {
                break;
            }
            if factor > SMALL_FACTOR {
                each.precede_with_unrolled(factor, G::MASKS_LANES);
                IS_DEEP.set(function, true);
            }
            each.precede_with_unrolled(SMALL_FACTOR, G::MASKS_LANES);
            each.latch().terminator().ask_to_unroll(1);
        }
        for (latch, factor, size) in arithmetic {
            growth += factor * size;
            if growth <= MOST_GROWTH && cx.applies(&ARITHMETIC, function) {
                latch.ask_to_unroll(factor as u32);
            }
        }
    }
    // Rotation also keeps what is hoisted out of an unrolled loop behind its first test.
    let rotation = if G::MASKS_LANES { ",loop(loop-rotate)" } else { "" };
    cx.optimizer.run(module, &format!("function(loop-unroll<O3>{rotation})"))
}

pub fn is_global_load(value: Value) -> bool {
    value.is(Opcode::Load) && value.operand(0).ty() == Type::pointer(spir::GLOBAL)
}

/// An innermost loop that adds `step` to `counter`, and is left only when that reaches `end`.
struct Loop {
    /// In reverse post-order, so the header is first and the latch is last.
    blocks: Vec<Block>,
    counter: Value,
    step: Value,
    end: Value,
    /// How the counter is below the end, or `None` if the loop runs until the two are equal.
    below: Option<IntPredicate>,
    /// The loads that may start before earlier rounds have run, and all that they depend on.
    early: HashSet<Value>,
}

impl Loop {
    fn find(flow: &Flow, header: LoopId) -> Option<Self> {
        let is_in = |block| flow.loops_around(block).any(|around| around == header);
        let ids: Vec<_> = (header..flow.blocks.len()).filter(|&block| is_in(block)).collect();
        let (&latch, others) = ids.split_last()?;
        let goes_on =
            |&from: &usize| flow.successors[from].iter().all(|&to| to > from && is_in(to));
        others.iter().all(goes_on).then_some(())?;
        let blocks: Vec<_> = ids.iter().map(|&id| flow.blocks[id]).collect();
        let is_fixed = |value: Value| !value.is_instruction() || !blocks.contains(&value.block());

        let (latch, header) = (flow.blocks[latch], blocks[0]);
        let [then, otherwise] = latch.successors()[..] else { return None };
        let test = latch.condition().filter(|_| (then == header) != (otherwise == header))?;
        (!has_unroll_count(latch.terminator())).then_some(())?;
        let (predicate, side) = (test.int_predicate()?, u32::from(is_fixed(test.operand(0))));
        let (tested, end) = (test.operand(side), test.operand(1 - side));
        use IntPredicate::*;
        let is_less = matches!(predicate, Ult | Ule | Slt | Sle);
        let below = match predicate {
            Eq | Ne => ((predicate == Ne) == (then == header)).then_some(None)?,
            _ if (is_less == (side == 0)) != (then == header) => return None,
            Ult | Ule | Ugt | Uge => Some(Ult),
            Slt | Sle | Sgt | Sge => Some(Slt),
        };
        let (counter, step) = header.phis().into_iter().find_map(|phi| {
            let next = from_latch(phi, latch);
            (next.is(Opcode::Add) && (tested == phi || tested == next)).then_some(())?;
            let side = (0..2).find(|&side| next.operand(side) == phi)?;
            Some((phi, next.operand(1 - side)))
        })?;
        let may_rise = step.as_int().is_none_or(|step| step > 0);
        (is_fixed(end) && is_fixed(step) && may_rise).then_some(())?;
        let early = early_instructions(&blocks)?;
        Some(Self { blocks, counter, step, end, below, early })
    }

    fn latch(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    fn size(&self) -> usize {
        self.instructions().count()
    }

    fn factor(&self) -> Option<usize> {
        let layout = self.latch().function().layout();
        let loads = self.early.iter().filter(|each| is_global_load(**each));
        let words: u64 = loads.map(|load| layout.size(load.ty()).div_ceil(4)).sum();
        let most = WORDS_IN_FLIGHT.checked_div(words as usize)?.min(LONGEST_LOOP / self.size());
        // A round that waits for a load of its own gains too little for the registers that it takes.
        let waits =
            self.instructions().any(|each| is_global_load(each) && !self.early.contains(&each));
        (most >= SMALL_FACTOR).then(|| if waits { SMALL_FACTOR } else { 1 << most.ilog2() })
    }

    /// For a loop that reaches no memory: its closing branch, a factor that leaves no remainder, and
    /// the instructions that each copy adds.
    fn arithmetic(&self) -> Option<(Value, usize, usize)> {
        let start = self.counter.operands().into_iter().find_map(Value::as_int)?;
        let span = self.end.as_int()?.checked_sub(start)?;
        let rounds = usize::try_from(span / self.step.as_int()?).ok()?;
        let only_computes =
            !self.instructions().any(|it| it.reads_memory() || it.has_side_effects());
        let counting = self.blocks[0].phis().len() + 3;
        let size = self.size().saturating_sub(counting);
        let most = LONGEST_ARITHMETIC.checked_div(size)?.min(rounds / 2);
        let factor = (SMALL_FACTOR + 1..=most).rfind(|&factor| rounds.is_multiple_of(factor))?;
        only_computes.then(|| (self.latch().terminator(), factor, size))
    }

    /// Puts a loop before this one that runs `factor` rounds at a time, while there are that many.
    fn precede_with_unrolled(&self, factor: usize, has_one_exit: bool) {
        let (header, latch) = (self.blocks[0], self.latch());
        let phis = header.phis();
        let entry = |phi: Value| phi.incoming().iter().position(|edge| edge.1 != latch);
        let entry = |phi| entry(phi).expect("a loop has a preheader");
        let preheader = self.counter.incoming()[entry(self.counter)].1;
        let top = preheader.terminator().split_block();
        let rest = top.terminator().split_block();
        top.terminator().erase();

        let b = Builder::at_end(top);
        let mut rounds: Vec<_> = (0..factor).map(|_| ValueMap::default()).collect();
        for &phi in &phis {
            let index = entry(phi) as u32;
            rounds[0].set(phi, b.phi(phi.ty(), &[(phi.operand(index), preheader)]));
            phi.set_operand(index, rounds[0].get(phi));
        }
        let body = b.new_block();
        let has_rounds = self.has_rounds(&b, rounds[0].get(self.counter), factor);
        b.branch(has_rounds, body, rest);
        b.move_to(body);

        let carry = |rounds: &mut [ValueMap], round: usize, is_early: bool| {
            for &phi in phis.iter().filter(|phi| round > 0 && self.early.contains(phi) == is_early)
            {
                let value = rounds[round - 1].get(from_latch(phi, latch));
                rounds[round].set(phi, value);
            }
        };
        for round in 0..factor {
            carry(&mut rounds, round, true);
            let early = self.instructions().filter(|each| self.early.contains(each));
            for instruction in early.filter(|each| !each.is(Opcode::Phi)) {
                rounds[round].clone_instruction(&b, instruction);
            }
        }
        for round in 0..factor {
            carry(&mut rounds, round, false);
            let first = b.new_block();
            b.jump(first);
            rounds[round].clone_blocks(&self.blocks, first);
            b.move_to(rounds[round].block(latch));
            b.block().terminator().erase();
        }

        let last = &mut rounds[factor - 1];
        let end = b.block();
        for (phi, copy) in phis.iter().zip(top.phis()) {
            copy.add_incoming(last.get(from_latch(*phi, latch)), end);
        }
        let ways = latch.successors();
        let exit = ways[usize::from(ways[0] == header)];
        let results = exit.phis().into_iter().map(|phi| (phi, last.get(from_latch(phi, latch))));
        let results: Vec<_> = results.collect();
        if has_one_exit {
            // The loop is left only at its top, and a block after that tells whether rounds remain.
            let carry = |first: Value, next: Value| {
                Builder::at_start(top).phi(next.ty(), &[(first, preheader), (next, end)])
            };
            let test = last.get(latch.condition().expect("it is left there"));
            let goes_on =
                carry(Value::bool(true), if ways[0] == header { test } else { b.not(test) });
            b.jump(top);
            top.terminator().erase();
            b.move_to(top);
            let parting = b.new_block();
            b.branch(b.select(goes_on, has_rounds, Value::bool(false)), body, parting);
            Builder::at_end(parting).branch(goes_on, rest, exit);
            for (phi, value) in results {
                phi.add_incoming(carry(value.ty().poison(), value), parting);
            }
        } else {
            last.set_block(header, top);
            last.clone_instruction(&b, latch.terminator());
            results.into_iter().for_each(|(phi, value)| phi.add_incoming(value, end));
        }
        end.terminator().ask_to_unroll(1);
    }

    /// Whether the loop is sure to run `factor` more rounds, with no wrapping of its counter.
    fn has_rounds(&self, b: &Builder, counter: Value, factor: usize) -> Value {
        let ty = counter.ty();
        let span = b.mul(self.step, ty.constant(factor as i64 - 1));
        let longest_step = b.udiv(ty.constant(-1), ty.constant(factor as i64));
        let is_short = b.icmp(IntPredicate::Ule, self.step, longest_step);
        let has_room = b.and(is_short, b.icmp(IntPredicate::Ult, span, b.sub(self.end, counter)));
        self.below.map_or(has_room, |below| b.and(has_room, b.icmp(below, counter, self.end)))
    }
}

/// Whether the program has said how often to unroll a loop.
pub fn has_unroll_count(latch: Value) -> bool {
    let mut names = latch.loop_hints().into_iter();
    names.any(|name| name == "llvm.loop.unroll.count" || name == "llvm.loop.unroll.disable")
}

fn from_latch(phi: Value, latch: Block) -> Value {
    let edge = phi.incoming().into_iter().find(|edge| edge.1 == latch);
    edge.expect("the latch leads there").0
}

/// Finds [`Loop::early`]. It fails for a loop that must stay as it is: one that calls out, meets
/// other work-items or orders memory.
fn early_instructions(blocks: &[Block]) -> Option<HashSet<Value>> {
    let code: Vec<_> = blocks.iter().flat_map(|block| block.instructions()).collect();
    let is_plain = |each: &Value| match each.address() {
        Some(_) => !each.is_volatile() && !each.is_atomic(),
        None => !each.has_side_effects() && !super::is_convergent(*each),
    };
    code.iter().all(is_plain).then_some(())?;
    let only_reads = !code.iter().any(|each| each.has_side_effects());
    let may_move = |each: &Value| {
        let is_fixed =
            !each.reads_memory() || only_reads || each.metadata("invariant.load").is_some();
        let is_join = each.is(Opcode::Phi) && each.block() != blocks[0];
        is_fixed && !is_join && !each.has_side_effects()
    };

    // Every round runs a block that no edge passes over.
    let (mut movable, mut furthest) = (HashSet::new(), 0);
    for (index, block) in blocks.iter().enumerate() {
        if index == furthest {
            movable.extend(block.instructions().into_iter().filter(may_move));
        }
        let places = block.successors().into_iter();
        furthest =
            places.filter_map(|to| blocks.iter().position(|&b| b == to)).fold(furthest, usize::max);
    }
    let inputs = |each: Value| {
        let is_inside = |input: &Value| input.is_instruction() && blocks.contains(&input.block());
        each.operands().into_iter().filter(is_inside)
    };
    let mut fixed: Vec<_> = code.iter().copied().filter(|each| !movable.contains(each)).collect();
    while let Some(value) = fixed.pop() {
        fixed.extend(value.users().into_iter().filter(|user| movable.remove(user)));
    }

    let mut early = HashSet::new();
    let mut pending: Vec<_> = movable.into_iter().filter(|&each| is_global_load(each)).collect();
    while let Some(value) = pending.pop() {
        if early.insert(value) {
            pending.extend(inputs(value));
        }
    }
    Some(early)
}
