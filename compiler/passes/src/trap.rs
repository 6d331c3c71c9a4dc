//! Makes a trap end the launch, with ordinary code. The targets' own traps would end the process,
//! the CUDA context, or nothing.
//!
//! A work-item that traps sets [`HostcallState::trapped`], tells the host, and returns from the
//! kernel. The others poll that word and return too: at their start, after they have met others,
//! whose data may then be missing, and in each loop that need not end by itself.

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use trefoil_abi::launch::{HostcallPacket, HostcallState, LaunchHeader, TRAPS};
use trefoil_llvm::{
    Attribute, Block, Builder, Function, IntPredicate, Module, Opcode, Ordering, Place, Type, Value,
};

use crate::analysis::{reducible, waits};
use crate::arguments::load_invariant;
use crate::hostcall::{Sender, is_sender};
use crate::{Context, Optimizer, Pass, Result, inline, kernel};
use crate::{primitives, spir};

pub const LOWER: Pass =
    Pass::required("lower-traps", "Turns each trap into a report to the host", lower);

pub const ADD_EXITS: Pass = Pass::required(
    "add-trap-exits",
    "Makes all work-items return once one has trapped",
    add_all_exits,
);

pub const LOWER_POLLS: Pass =
    Pass::required("lower-polls", "Turns the polls for a trap into loads", lower_polls);

/// Takes a place in [`TRAPS`], and tells the host. No program can have this name.
const REPORT: &str = "trap.report";

/// Where a work-item gets data from others.
const MEETINGS: [&str; 4] = [
    primitives::BARRIER,
    primitives::SUB_GROUP_BARRIER,
    primitives::SUB_GROUP_SHUFFLE,
    primitives::SUB_GROUP_BALLOT,
];

/// The module's intrinsics that trap.
pub fn intrinsics(module: &Module) -> impl Iterator<Item = Function> {
    TRAPS.iter().filter_map(|trap| module.function(trap.intrinsic))
}

/// The first step, before the library is linked: each trap becomes a report.
fn lower(module: &Module, _: &Context<'_>) -> Result {
    let mut report = None;
    for (number, trap) in (0..).zip(TRAPS) {
        for call in module.calls(trap.intrinsic) {
            let report = *report.get_or_insert_with(|| make_report(module));
            Builder::before(call).call(report, &[Value::i64(number)]);
            call.erase();
        }
    }
    Ok(())
}

fn make_report(module: &Module) -> Function {
    let mut sender = Sender::new(module, REPORT, Type::void().function(&[Type::int(64)]));
    sender.put(sender.function.parameters()[0]);
    for dimension in 0..3 {
        sender.put(sender.call("_Z13get_global_idj", Type::int(64), &[Value::i32(dimension)]));
    }
    sender.finish(HostcallPacket::TRAP);
    sender.b.ret(None);
    sender.function
}

/// Whether a program has traps, once they are [lowered](LOWER).
pub fn is_used(module: &Module) -> bool {
    module.function(REPORT).is_some()
}

/// Whether a function may be inlined only after [`ADD_EXITS`].
pub fn delays_inlining(module: &Module, function: Function) -> bool {
    is_sender(function) && is_used(module)
}

/// The second step, once all else is inlined.
fn add_all_exits(module: &Module, cx: &Context<'_>) -> Result {
    if !is_used(module) {
        return Ok(());
    }
    kernel::entries(module)
        .into_iter()
        .try_for_each(|entry| add_exits(module, entry, &cx.optimizer))?;
    inline::all_calls_of(module, cx, module.definitions().filter(|&each| is_sender(each)).collect())
}

/// It leaves an entry without traps as it is.
fn add_exits(module: &Module, entry: Function, optimizer: &Optimizer) -> Result {
    if primitives::calls(module, entry, REPORT).is_empty() {
        return Ok(());
    }
    // A loop's bound is seen to be invariant only once it has been hoisted.
    let normalization = reducible::normalization(entry);
    optimizer.run_on(entry, &format!("loop-mssa(licm<allowspeculation>),{normalization}"))?;
    let (headers, reports) = (waits::uncounted(entry), primitives::calls(module, entry, REPORT));
    let exits = Exits { module, entry, exit: entry.append_block() };
    Builder::at_end(exits.exit).ret(None);
    for &report in &reports {
        exits.raise(&Builder::before(report));
        let (b, _unreachable) = cut_before(report.next().expect("a call ends no block"));
        b.jump(exits.exit);
    }

    let starts = headers.into_iter().filter_map(Block::body_start);
    let polls: HashSet<_> = starts.chain(after_meetings(entry)).collect();
    let in_order = entry.instructions().into_iter().filter(|place| polls.contains(place));
    in_order.for_each(|place| exits.poll_before(place));

    let doomed = exits.doomed_blocks(&reports);
    for block in entry.reverse_post_order() {
        if !doomed.contains(&block) && block.successors().iter().any(|to| doomed.contains(to)) {
            exits.raise_at_branch(block, &doomed);
        }
    }
    let first = entry.entry().instructions();
    let variables = first.iter().rposition(|variable| variable.is(Opcode::Alloca));
    exits.poll_before(first[variables.map_or(0, |last| last + 1)]);
    Ok(())
}

/// The last step. Until it, no pass takes a poll for a wait for another work-item.
fn lower_polls(module: &Module, _: &Context<'_>) -> Result {
    for poll in module.calls(primitives::POLL) {
        let load = Builder::before(poll).load(poll.ty(), poll.operand(0)).set_alignment(8);
        load.set_ordering(Ordering::LLVMAtomicOrderingMonotonic);
        load.set_volatile(true);
        poll.replace_with(load);
    }
    Ok(())
}

/// Moves an instruction and the rest of its block to a new one. The builder must end the old one.
fn cut_before(instruction: Value) -> (Builder, Block) {
    let (before, rest) = (instruction.block(), instruction.split_block());
    before.terminator().erase();
    (Builder::at_end(before), rest)
}

/// After each meeting, the first instruction that could do harm with its data.
fn after_meetings(entry: Function) -> Vec<Value> {
    let (mut places, mut has_met) = (Vec::new(), false);
    for instruction in entry.reverse_post_order().into_iter().flat_map(Block::instructions) {
        let callee = instruction.callee();
        if callee.is_some_and(|callee| MEETINGS.contains(&callee.name().as_str())) {
            has_met = true;
        } else if has_met && !instruction.is(Opcode::Fence) {
            let is_harmless = !instruction.reads_memory() && !instruction.has_side_effects();
            if !is_harmless || instruction.next().is_none() {
                has_met = false;
                places.push(instruction);
            }
        }
    }
    places
}

struct Exits<'a> {
    module: &'a Module,
    entry: Function,
    /// It returns.
    exit: Block,
}

impl Exits<'_> {
    /// The address of the word, and the value that it has once this launch has trapped.
    fn word(&self, b: &Builder) -> (Value, Value) {
        let block = self.entry.parameters()[0];
        let field = |ty, offset| load_invariant(b, ty, b.offset_by(block, offset as u64));
        let state = field(Type::pointer(spir::GLOBAL), offset_of!(LaunchHeader, hostcall_state));
        let id = field(Type::int(64), offset_of!(LaunchHeader, id));
        (b.offset_by(state, offset_of!(HostcallState, trapped) as u64), id)
    }

    fn raise(&self, b: &Builder) {
        let (address, id) = self.word(b);
        let store = b.store(id, address).set_alignment(8);
        store.set_ordering(Ordering::LLVMAtomicOrderingMonotonic);
        store.set_volatile(true);
    }

    fn has_trapped(&self, b: &Builder) -> Value {
        /// LLVM's `memory(inaccessiblemem: readwrite)`, past which it may move other accesses.
        const INACCESSIBLE_MEMORY: u64 = 3 << 2;
        let (address, id) = self.word(b);
        let poll = self.module.declare(primitives::POLL, id.ty().function(&[address.ty()]));
        poll.add_attribute(Place::Function, Attribute::number("memory", INACCESSIBLE_MEMORY));
        b.icmp(IntPredicate::Eq, b.call(poll, &[address]), id)
    }

    fn poll_before(&self, instruction: Value) {
        let (b, rest) = cut_before(instruction);
        b.branch(self.has_trapped(&b), self.exit, rest).weigh(1, 2000);
    }

    /// The blocks from which all ways lead to a trap, and none through a poll.
    fn doomed_blocks(&self, reports: &[Value]) -> HashSet<Block> {
        let blocks = self.entry.reverse_post_order();
        let trapping: HashSet<_> = reports.iter().map(|report| report.block()).collect();
        let mut predecessors: HashMap<_, Vec<_>> = HashMap::new();
        for &from in blocks.iter().filter(|block| !trapping.contains(block)) {
            from.successors()
                .into_iter()
                .for_each(|to| predecessors.entry(to).or_default().push(from));
        }
        let mut doomed: HashSet<_> = blocks.iter().copied().collect();
        let mut pending: Vec<_> =
            blocks.into_iter().filter(|block| block.successors().is_empty()).collect();
        while let Some(block) = pending.pop() {
            if doomed.remove(&block) {
                pending.extend(predecessors.remove(&block).unwrap_or_default());
            }
        }
        doomed
    }

    /// Lanes in lockstep run what follows a loop only when all have left it, and the others may be
    /// waiting for this very trap. So the word is set before the branch that commits to it.
    fn raise_at_branch(&self, block: Block, doomed: &HashSet<Block>) {
        let (branch, condition) = (block.terminator(), block.condition().expect("it has two ways"));
        let first_is_doomed = doomed.contains(&block.successors()[0]);
        let (b, rest) = cut_before(branch);
        let goes_like_first = if branch.is(Opcode::Switch) {
            let cases = branch.cases().into_iter();
            let others = cases.filter(|(_, to)| doomed.contains(to) != first_is_doomed);
            others.fold(Value::bool(true), |all, (value, _)| {
                b.and(all, b.icmp(IntPredicate::Ne, condition, value))
            })
        } else {
            condition
        };
        let commits = if first_is_doomed { goes_like_first } else { b.not(goes_like_first) };
        let raising = b.new_block();
        b.branch(commits, raising, rest).weigh(1, 2000);
        b.move_to(raising);
        self.raise(&b);
        // The poll always holds. LLVM cannot know that, and so cannot move this out of a loop.
        let zero = b.resize_signed(b.not(self.has_trapped(&b)), condition.ty());
        let same = b.xor(condition, zero);
        b.jump(rest);
        let incoming = [(condition, block), (same, raising)];
        branch.set_operand(0, Builder::before(branch).phi(condition.ty(), &incoming));
    }
}
