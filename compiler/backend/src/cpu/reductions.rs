//! Privatized reductions: finds the buffers of which each thread may update a copy of its own.
//!
//! Cores that count into the same bins spend their time taking cache lines from one another.

use std::collections::HashSet;

use trefoil_abi::cpu::{Fold, Reduction};
use trefoil_abi::launch::LaunchHeader;
use trefoil_llvm::{AtomicOp, Builder, Function, IntPredicate, Module, Opcode, Ordering, Value};
use trefoil_passes::analysis::buffers::argument_of;
use trefoil_passes::property::{Property, Text};
use trefoil_passes::{Context, Pass, Result, kernel, spir};
use trefoil_vectorizer::ONE_THREAD;
use trefoil_vectorizer::transform::atomics;
use trefoil_vectorizer::work_item::{Parameter, WorkItem};

use super::{is_tunable, tidy, work_items};

pub const PASS: Pass = Pass::optional(
    "privatize-reductions",
    "Lets each thread update its own copy of a buffer that only takes atomic updates",
    run,
);

const REDUCTIONS: Property<Vec<Written>> = Property::new("trefoil-reductions");

/// As `argument,word size,fold,identity`.
struct Written(Reduction);

const FOLDS: [(Fold, &str); 4] =
    [(Fold::Add, "add"), (Fold::Xor, "xor"), (Fold::Or, "or"), (Fold::Max, "max")];

impl Text for Written {
    fn parse(text: &str) -> Option<Self> {
        let [argument, word_size, fold, identity] =
            Vec::from_iter(text.split(',')).try_into().ok()?;
        Some(Self(Reduction {
            argument: Text::parse(argument)?,
            word_size: Text::parse(word_size)?,
            fold: FOLDS.iter().find(|(_, name)| *name == fold)?.0,
            identity: Text::parse(identity)?,
        }))
    }

    fn print(&self) -> String {
        let Reduction { argument, word_size, fold, identity } = self.0;
        format!("{argument},{word_size},{},{identity}", FOLDS[fold as usize].1)
    }
}

/// Those that the pass has found in an entry.
pub fn of(entry: Function) -> Vec<Reduction> {
    REDUCTIONS.get(entry).into_iter().map(|written| written.0).collect()
}

/// Gives each operation of a reduction a second form, for a thread's own copy.
fn run(module: &Module, cx: &Context<'_>) -> Result {
    for item in work_items(module).filter(|&item| is_tunable(item, cx)) {
        let mut written = Vec::new();
        for (bit, (reduction, atomics)) in (0..u32::BITS).zip(find(item.function)) {
            atomics.into_iter().for_each(|atomic| unlock_if_own(item, atomic, bit));
            cx.remark(
                item.function,
                &format!("threads may copy the buffer at {}", reduction.argument),
            );
            written.push(Written(reduction));
        }
        if !written.is_empty() {
            REDUCTIONS.set(item.function, written);
            tidy(item.function, cx)?;
        }
    }
    Ok(())
}

/// Each reduction, with its atomic operations.
fn find(entry: Function) -> Vec<(Reduction, Vec<Value>)> {
    let instructions = entry.instructions();
    if !instructions.iter().any(|value| value.is(Opcode::AtomicRmw))
        || instructions.iter().any(|&value| listens(value) || is_stray_pointer(entry, value))
    {
        return Vec::new();
    }
    let signals: Vec<_> = instructions.iter().copied().filter(|&value| publishes(value)).collect();
    let reduction = |argument| {
        let atomics = updates(&instructions, argument)?;
        let reduction = describe(*atomics.first()?, argument)?;
        let is_alike = |&atomic: &Value| describe(atomic, argument) == Some(reduction);
        let suits =
            atomics.iter().all(is_alike) && signals.iter().all(|signal| atomics.contains(signal));
        suits.then_some((reduction, atomics))
    };
    kernel::BUFFERS.get(entry).into_iter().filter_map(reduction).collect()
}

fn is_shared(pointer: Value) -> bool {
    let space = pointer.ty().element().address_space();
    space.is_some_and(|space| space != spir::PRIVATE && space != spir::LOCAL)
}

/// A kernel that cannot hear from other groups, or from the host, cannot tell when an update arrives.
fn listens(access: Value) -> bool {
    access.address().is_some_and(is_shared)
        && access.is_used()
        && (access.is_atomic() || access.is_volatile())
}

/// Whether it may tell the host, or another kernel, that earlier updates have arrived.
fn publishes(instruction: Value) -> bool {
    let orders = instruction.is(Opcode::Fence)
        || instruction.address().is_some_and(is_shared)
            && instruction.is_atomic()
            && (instruction.is(Opcode::CmpXchg)
                || instruction.ordering() != Ordering::LLVMAtomicOrderingMonotonic);
    orders && ![ONE_THREAD, "workgroup"].contains(&instruction.sync_scope().as_str())
}

/// A pointer that the driver cannot see might lead into a buffer that has been copied.
fn is_stray_pointer(entry: Function, value: Value) -> bool {
    use Opcode::*;
    if !is_shared(value) || matches!(value.opcode(), Some(Gep | Phi | Select | AddrSpaceCast)) {
        return false;
    }
    let load = if value.is(IntToPtr) { value.operand(0) } else { value };
    kernel::loaded_offset(load).is_none_or(|place| {
        place >= size_of::<LaunchHeader>() as u32
            && !kernel::BUFFERS.get(entry).contains(&place)
            && !kernel::HANDLES.get(entry).contains(&place)
    })
}

/// The atomic operations through an argument, if it has no other use.
fn updates(instructions: &[Value], argument: u32) -> Option<Vec<Value>> {
    let loads = instructions.iter().filter(|&&load| kernel::loaded_offset(load) == Some(argument));
    let (mut pending, mut seen, mut atomics) =
        (loads.copied().collect::<Vec<_>>(), HashSet::new(), Vec::new());
    while let Some(pointer) = pending.pop() {
        for user in pointer.users().into_iter().filter(|&user| seen.insert(user)) {
            match user.opcode()? {
                Opcode::Gep | Opcode::AddrSpaceCast | Opcode::Phi => pending.push(user),
                Opcode::ICmp if user.operand(1).is_zero() => {}
                Opcode::AtomicRmw if argument_of(user.operand(0)) == Some(argument) => {
                    atomics.push(user)
                }
                _ => return None,
            }
        }
    }
    Some(atomics)
}

fn describe(atomic: Value, argument: u32) -> Option<Reduction> {
    use AtomicOp::*;
    let bits = atomic.ty().int_bits().filter(|bits| matches!(bits, 32 | 64))?;
    let ones = u64::MAX >> (64 - bits);
    let (fold, identity) = match atomic.atomic_op() {
        LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => (Fold::Add, 0),
        LLVMAtomicRMWBinOpXor => (Fold::Xor, 0),
        LLVMAtomicRMWBinOpOr => (Fold::Or, 0),
        LLVMAtomicRMWBinOpAnd => (Fold::Or, ones),
        LLVMAtomicRMWBinOpUMax => (Fold::Max, 0),
        LLVMAtomicRMWBinOpUMin => (Fold::Max, ones),
        LLVMAtomicRMWBinOpMax => (Fold::Max, ones ^ (ones >> 1)),
        LLVMAtomicRMWBinOpMin => (Fold::Max, ones >> 1),
        _ => return None,
    };
    Some(Reduction { argument, word_size: bits as usize / 8, fold, identity })
}

/// For code that is not vectorized. x86 would take the lock in any scope.
pub fn drop_locks(function: Function) {
    let is_own = |atomic: &Value| {
        atomic.is(Opcode::AtomicRmw)
            && (atomic.sync_scope() == ONE_THREAD
                || atomic.operand(0).ty().address_space() == Some(spir::LOCAL))
    };
    for atomic in function.instructions().into_iter().filter(is_own) {
        let old = atomics::without_lock(&Builder::before(atomic), atomic, &atomic.operands());
        old.into_iter().for_each(|old| atomic.replace_with(old));
    }
}

fn unlock_if_own(item: WorkItem, atomic: Value, bit: u32) {
    let (before, locked) = (atomic.block(), atomic.split_block());
    let after = atomic.next().expect("an atomic operation ends no block").split_block();
    before.terminator().erase();
    let b = Builder::at_end(before);
    let is_own = b.and(item.parameter(Parameter::Privatized), Value::i32(1 << bit));
    let own = b.new_block();
    b.branch(b.icmp(IntPredicate::Ne, is_own, Value::i32(0)), own, locked);
    b.move_to(own);
    b.copy(atomic, &atomic.operands(), atomic.ty()).set_sync_scope(ONE_THREAD);
    b.jump(after);
}
