//! Finds the loops in which a work-item may wait for another.
//!
//! Any loop that polls shared memory counts as one, whatever its shape, unless it can be shown to
//! end by itself. So a mistake costs some speed, or lets a wait's time-out pass.

use std::collections::HashSet;

use trefoil_llvm::{AtomicOp, Block, Function, IntPredicate, Opcode, Value};

use super::flow::{BlockId, Flow, LoopId, Node};
use crate::property::Property;

/// Of a function that stays out of line: whether anything in it [may poll](may_poll).
pub const POLLS: Property<bool> = Property::new("trefoil-polls");

/// A counted loop with up to this many [useful instructions](Loop::useful_instructions) may be a
/// wait with a time-out. A longer one is work that looks now and then whether to give up, unless it
/// [tries a lock](Loop::tries_lock).
const LONGEST_TIMED_WAIT: usize = 24;

/// What the analysis must know of a target's IR.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub private_space: u32,
    /// Whether an instruction is one that all work-items of a sub-group must reach together.
    pub is_convergent: fn(Value) -> bool,
}

pub struct Wait {
    pub header: Block,
    /// Whether the lanes of a sub-group meet in every round, so that none can hold up the others.
    pub converges: bool,
    pub polls: Vec<Value>,
}

/// Whether an instruction could take part in a wait, or order memory around one.
pub fn synchronizes(instruction: Value, private_space: u32) -> bool {
    let is_shared = |address: Value| address.ty().address_space() != Some(private_space);
    instruction.is(Opcode::Fence)
        || instruction.callee().is_some_and(|callee| POLLS.get(callee))
        || instruction.address().is_some_and(is_shared)
            && (instruction.is_atomic() || instruction.is_volatile())
}

/// Whether an instruction may see what another work-item wrote meanwhile, or let a plain load see it.
pub fn may_poll(instruction: Value, dialect: Dialect) -> bool {
    synchronizes(instruction, dialect.private_space)
        && (instruction.is_used() || instruction.address().is_none())
}

/// Whether a function may have waits. This cheap test needs no normal form, and if it fails,
/// [`find`] finds nothing.
pub fn are_possible(function: Function, dialect: Dialect) -> bool {
    function.instructions().into_iter().any(|each| synchronizes(each, dialect.private_space))
}

/// Finds a function's waiting loops. The function must be
/// [normalized](super::reducible::normalization).
pub fn find(function: Function, dialect: Dialect) -> Vec<Wait> {
    if !are_possible(function, dialect) {
        return Vec::new();
    }
    let flow = Flow::new(function);
    let loops: Vec<_> = flow.loops().map(|header| Loop::new(&flow, header, dialect)).collect();
    let (retries, others): (Vec<_>, Vec<_>) = loops.iter().partition(|each| each.retries());
    let in_retries: HashSet<_> = retries.iter().flat_map(|each| &each.blocks).copied().collect();
    let waits = others.into_iter().filter(|each| each.polls_steer(&in_retries) && !each.counts());
    let describe = |wait: &Loop<'_>| Wait {
        header: flow.blocks[wait.header],
        polls: wait.polls.clone(),
        converges: wait.always_passes(|block| {
            flow.blocks[block].instructions().into_iter().any(dialect.is_convergent)
        }),
    };
    waits.map(describe).collect()
}

/// Whether [`find`] might find a wait in a function once that is inlined. It assumes less, as the
/// function may keep any value in its caller's memory. The function must be normalized too.
pub fn may_hide_wait(function: Function, dialect: Dialect) -> bool {
    let flow = Flow::new(function);
    flow.loops().map(|header| Loop::new(&flow, header, dialect)).any(|cycle| {
        cycle.instructions.iter().any(|&each| may_poll(each, dialect))
            && !cycle.retries()
            && !cycle.counts()
    })
}

/// The headers of the loops that do not count up or down to a bound, and so may never end.
/// The function must be [normalized](super::reducible::normalization).
pub fn uncounted(function: Function) -> Vec<Block> {
    let flow = Flow::new(function);
    let is_counted = |&header: &LoopId| {
        let cycle = Loop::without_polls(&flow, header);
        cycle.exit_tests().into_iter().any(|(test, _)| {
            let is_bounded = |side| {
                cycle.is_induction(test.operand(side)) && cycle.is_invariant(test.operand(1 - side))
            };
            test.int_predicate().and_then(is_greater).is_some()
                && [0, 1].into_iter().any(is_bounded)
        })
    };
    flow.loops().filter(|header| !is_counted(header)).map(|header| flow.blocks[header]).collect()
}

struct Loop<'a> {
    flow: &'a Flow,
    header: LoopId,
    /// The loop's blocks, with those of its inner loops.
    blocks: HashSet<BlockId>,
    instructions: Vec<Value>,
    /// The reads that may see what another work-item wrote meanwhile, and the calls that have any.
    polls: Vec<Value>,
}

impl<'a> Loop<'a> {
    fn without_polls(flow: &'a Flow, header: LoopId) -> Self {
        let blocks = flow.subtree(Node::Block(header));
        let instructions: Vec<_> =
            blocks.iter().flat_map(|&block| flow.blocks[block].instructions()).collect();
        Self { flow, header, blocks: HashSet::from_iter(blocks), instructions, polls: vec![] }
    }

    fn new(flow: &'a Flow, header: LoopId, dialect: Dialect) -> Self {
        let mut this = Self::without_polls(flow, header);
        // A fence lets a plain load see others' stores too. But a barrier's fence is no sign of a
        // wait.
        let has_fence = this.instructions.iter().any(|each| each.is(Opcode::Fence))
            && !this.instructions.iter().copied().any(dialect.is_convergent);
        let polls = |access: &Value| {
            if let Some(callee) = access.callee() {
                return POLLS.get(callee) || has_fence && !callee.is_declaration();
            }
            let is_shared = |at: &Value| at.ty().address_space() != Some(dialect.private_space);
            access.is_used()
                && access.address().filter(is_shared).is_some_and(|address| {
                    synchronizes(*access, dialect.private_space)
                        || has_fence && this.is_invariant(address)
                })
        };
        this.polls = this.instructions.iter().copied().filter(polls).collect();
        this
    }

    fn is_invariant(&self, value: Value) -> bool {
        !value.is_instruction() || !self.blocks.contains(&self.flow.id(value.block()))
    }

    /// Whether every way round the loop leads through a block that `is_stop` chooses.
    fn always_passes(&self, is_stop: impl Fn(BlockId) -> bool) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![self.header]);
        while let Some(block) = pending.pop() {
            if self.blocks.contains(&block) && seen.insert(block) && !is_stop(block) {
                if self.flow.successors[block].contains(&self.header) {
                    return false;
                }
                pending.extend(&self.flow.successors[block]);
            }
        }
        true
    }

    /// The tests that every round makes, each with the outcome that ends the loop.
    fn exit_tests(&self) -> Vec<(Value, bool)> {
        let mut tests = Vec::new();
        for &id in &self.blocks {
            let block = self.flow.blocks[id];
            let Some(condition) = block.condition().filter(|_| block.terminator().is(Opcode::Br))
            else {
                continue;
            };
            let leaves = |to: &Block| !self.blocks.contains(&self.flow.id(*to));
            if let Some(exit) = block.successors().iter().position(leaves)
                && self.always_passes(|other| other == id)
            {
                add_sufficient_tests(condition, exit == 0, &mut tests);
            }
        }
        tests
    }

    /// Whether a poll's result reaches a branch, other than those that only retry an update.
    fn polls_steer(&self, in_retries: &HashSet<BlockId>) -> bool {
        // A callee may leave what it saw anywhere.
        if self.polls.iter().any(|poll| poll.is(Opcode::Call)) {
            return true;
        }
        let (mut seen, mut pending) = (HashSet::new(), self.polls.clone());
        while let Some(value) = pending.pop() {
            for user in value.users().into_iter().filter(|&user| !self.is_invariant(user)) {
                let steers = match user.opcode() {
                    Some(Opcode::Br | Opcode::Switch) => {
                        let block = self.flow.id(user.block());
                        let leaves = |to| !self.blocks.contains(to);
                        !in_retries.contains(&block)
                            || self.flow.successors[block].iter().any(leaves)
                    }
                    // A value that is stored in a variable may be loaded again.
                    Some(Opcode::Store) => {
                        user.operand(0) == value && user.operand(1).variable().is_some()
                    }
                    _ => false,
                };
                if steers {
                    return true;
                }
                pending.extend(seen.insert(user).then_some(user));
            }
        }
        false
    }

    /// Whether the loop repeats only if another work-item's update of a word got in the way of its
    /// own. One of the work-items then always makes progress.
    fn retries(&self) -> bool {
        self.flow.loops().all(|inner| inner == self.header || !self.blocks.contains(&inner))
            && (self.retries_swap() || self.retries_store())
    }

    /// Whether the loop ends once it reads back what it has just stored, as in histograms that do
    /// without atomics.
    fn retries_store(&self) -> bool {
        let reads_back = |load: Value, value: Value| {
            let mut earlier = std::iter::successors(load.previous(), |each| each.previous());
            earlier.find(|each| each.has_side_effects()).is_some_and(|store| {
                store.is(Opcode::Store) && store.operands() == [value, load.operand(0)]
            })
        };
        self.exit_tests().into_iter().any(|(test, outcome)| {
            test.int_predicate() == Some(equality(outcome))
                && [0, 1].into_iter().any(|side| {
                    let load = test.operand(side);
                    load.is(Opcode::Load)
                        && self.polls.contains(&load)
                        && reads_back(load, test.operand(1 - side))
                })
        })
    }

    fn retries_swap(&self) -> bool {
        let succeeds = |swap: Value, (test, outcome): (Value, bool)| {
            let is_flag = test.is(Opcode::ExtractValue) && test.operand(0) == swap;
            let compares = || {
                let sides = [0, 1].map(|side| origin(test.operand(side)));
                sides.contains(&swap) && sides.contains(&origin(swap.operand(1)))
            };
            is_flag && outcome || test.int_predicate() == Some(equality(outcome)) && compares()
        };
        let mut swaps = self.polls.iter().copied().filter(|poll| poll.is(Opcode::CmpXchg));
        swaps.any(|swap| {
            self.was_seen_at(swap.operand(1), swap.operand(0))
                && self.exit_tests().into_iter().any(|test| succeeds(swap, test))
        })
    }

    /// Whether `value` is just what this round or the last one read at `address`.
    fn was_seen_at(&self, value: Value, address: Value) -> bool {
        let is_read = |read: Value| {
            !self.is_invariant(read) && read.address().map(origin) == Some(origin(address))
        };
        let value = origin(value);
        is_read(value) || self.next_value(value).is_some_and(|next| is_read(origin(next)))
    }

    /// For a phi of the header, what the back edge brings.
    fn next_value(&self, phi: Value) -> Option<Value> {
        (phi.is(Opcode::Phi) && phi.block() == self.flow.blocks[self.header]).then_some(())?;
        let is_latch = |from: Block| self.blocks.contains(&self.flow.id(from));
        phi.incoming().into_iter().find_map(|(value, from)| is_latch(from).then_some(value))
    }

    /// The number of instructions that the loop's branches, results and accesses depend on. That
    /// leaves out a back-off, which only passes time by counting in a `volatile` variable.
    fn useful_instructions(&self) -> usize {
        let passes_time = |each: Value| {
            !self.is_invariant(each)
                && each.address().and_then(Value::variable).is_some()
                && each.is_volatile()
        };
        let has_effect = |&each: &Value| {
            each.address().is_some() && !passes_time(each)
                || each.callee().is_some_and(|callee| !callee.is_declaration())
                || each.users().into_iter().any(|user| self.is_invariant(user))
        };
        let tests = self.blocks.iter().filter_map(|&id| self.flow.blocks[id].condition());
        let mut pending: Vec<_> = self.instructions.iter().copied().filter(has_effect).collect();
        pending.extend(tests.filter(|&test| {
            !self.is_invariant(test) && !test.operands().into_iter().any(passes_time)
        }));
        let mut useful = HashSet::new();
        while let Some(value) = pending.pop() {
            if !self.is_invariant(value) && useful.insert(value) {
                pending.extend(value.operands());
            }
        }
        useful.len()
    }

    /// Whether every round tries to take the same lock.
    fn tries_lock(&self) -> bool {
        use AtomicOp::{LLVMAtomicRMWBinOpOr as Or, LLVMAtomicRMWBinOpXchg as Xchg};
        self.polls.iter().any(|poll| {
            let takes = poll.is(Opcode::CmpXchg)
                || poll.is(Opcode::AtomicRmw) && matches!(poll.atomic_op(), Xchg | Or);
            takes
                && self.is_invariant(poll.operand(0))
                && self.always_passes(|block| block == self.flow.id(poll.block()))
        })
    }

    /// Whether a counter ends the loop. The counter may be in a register or in memory.
    fn counts(&self) -> bool {
        let is_short_wait = self.useful_instructions() <= LONGEST_TIMED_WAIT
            && self
                .polls
                .iter()
                .all(|poll| !poll.is(Opcode::Call) && self.is_invariant(poll.operand(0)));
        let may_time_out = is_short_wait || self.tries_lock();
        self.exit_tests().into_iter().any(|(test, outcome)| {
            let Some(predicate) = test.int_predicate() else { return false };
            [0, 1].into_iter().any(|side| {
                let (counter, bound) = (test.operand(side), test.operand(1 - side));
                (self.is_invariant(bound) || self.is_reloaded(bound))
                    && (!may_time_out && self.is_induction(counter)
                        || draws_ticket(counter)
                            && is_greater(predicate) == Some(outcome == (side == 0)))
            })
        })
    }

    /// Whether a value is read again in each round only because some write may alias it, as the
    /// bound of `i < parameters->count` is.
    fn is_reloaded(&self, value: Value) -> bool {
        let load = unextended(value);
        if !load.is(Opcode::Load) || self.polls.contains(&load) {
            return false;
        }
        let address = load.operand(0);
        let may_change = |each: &Value| {
            each.has_side_effects()
                && each.operands().into_iter().any(|operand| operand.base() == address.base())
        };
        self.is_invariant(address)
            && address.variable().is_none()
            && !self.instructions.iter().any(may_change)
    }

    /// Whether a value changes by the same step in every round.
    fn is_induction(&self, value: Value) -> bool {
        let value = unextended(value);
        let steps = |phi: Value, next: Value| {
            use Opcode::*;
            let operands = next.operands();
            matches!(next.opcode(), Some(Add | Sub | Shl | LShr | AShr | Gep))
                && operands.contains(&phi)
                && operands.iter().all(|&other| other == phi || self.is_invariant(other))
        };
        match self.next_value(value) {
            Some(next) => steps(value, next),
            None if self.is_invariant(value) => false,
            None => value.operands().into_iter().any(|phi| {
                steps(phi, value) && self.next_value(phi).is_some_and(|next| steps(phi, next))
            }),
        }
    }
}

/// Adds the tests of which any one, with the outcome beside it, gives `condition` its `outcome`.
fn add_sufficient_tests(condition: Value, outcome: bool, tests: &mut Vec<(Value, bool)>) {
    let operands = if condition.is_instruction() { condition.operands() } else { Vec::new() };
    let parts = match (condition.opcode(), &operands[..]) {
        (Some(Opcode::Or), _) if outcome => operands,
        (Some(Opcode::And), _) if !outcome => operands,
        (Some(Opcode::Freeze), _) => operands,
        (Some(Opcode::Select), &[first, then, second]) if outcome && then == Value::bool(true) => {
            vec![first, second]
        }
        (Some(Opcode::Select), &[first, second, otherwise]) if !outcome && otherwise.is_zero() => {
            vec![first, second]
        }
        (Some(Opcode::Xor), &[negated, ones]) if ones == Value::bool(true) => {
            return add_sufficient_tests(negated, !outcome, tests);
        }
        _ => return tests.push((condition, outcome)),
    };
    parts.into_iter().for_each(|part| add_sufficient_tests(part, outcome, tests));
}

/// The predicate that has this outcome for equal operands.
fn equality(outcome: bool) -> IntPredicate {
    if outcome { IntPredicate::Eq } else { IntPredicate::Ne }
}

/// The value, or the access, that has the same bits.
fn origin(value: Value) -> Value {
    use Opcode::*;
    match value.opcode() {
        Some(BitCast | AddrSpaceCast | Freeze) => origin(value.operand(0)),
        Some(ExtractValue) if value.operand(0).is(CmpXchg) && value.indices() == [0] => {
            value.operand(0)
        }
        _ => value,
    }
}

fn unextended(value: Value) -> Value {
    let is_extension = value.is(Opcode::ZExt) || value.is(Opcode::SExt);
    if is_extension { value.operand(0) } else { value }
}

/// Whether a value is the next number from a shared counter, as in a work queue.
fn draws_ticket(value: Value) -> bool {
    let atomic = unextended(value);
    atomic.is(Opcode::AtomicRmw)
        && atomic.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpAdd
        && atomic.operand(1).as_int().is_some_and(|step| step > 0)
}

/// Whether a predicate tests for "greater", or `None` for a test of equality.
fn is_greater(predicate: IntPredicate) -> Option<bool> {
    use IntPredicate::*;
    (!matches!(predicate, Eq | Ne)).then_some(matches!(predicate, Ugt | Uge | Sgt | Sge))
}
