//! The order in which work-items see one another's writes, and their waits for one another.

use trefoil_llvm::{Builder, Function, Module, Opcode, Ordering, Value};
use trefoil_passes::analysis::waits::{self, Dialect};
use trefoil_passes::{Context, Pass, Result, kernel, primitives, progress, spir};
use trefoil_vectorizer::ONE_THREAD;

use super::properties::{MAY_WAIT, OBSERVES_GROUPS};
use super::{native_width, tidy};

pub const LOWER_FENCES: Pass = Pass::required(
    "lower-fences",
    "Moves the module to the processor, with its scopes of memory",
    lower_fences,
);

pub const FORWARD_PROGRESS: Pass =
    Pass::required(progress::NAME, progress::SUMMARY, ensure_progress);

const DIALECT: Dialect = Dialect { private_space: spir::PRIVATE, is_convergent };

fn lower_fences(module: &Module, cx: &Context<'_>) -> Result {
    // x86 lays types out as spir64 does, and takes all its address spaces to be the same one.
    cx.optimizer.machine.adopt(module);
    // x86 takes a fence of any named scope to concern only the compiler.
    let instructions = module.definitions().flat_map(Function::instructions);
    for atomic in instructions.filter(|value| value.is_atomic() && value.sync_scope() == "device") {
        atomic.set_sync_scope("");
    }
    // LLVM takes a call to leave `restrict` memory alone, but not a fence.
    for barrier in module.calls(primitives::BARRIER) {
        Builder::before(barrier).fence(Ordering::LLVMAtomicOrderingAcquireRelease, ONE_THREAD);
    }
    Ok(())
}

/// Whether an instruction orders memory within a group. That costs nothing, as long as one thread
/// runs the whole group.
pub fn orders_group(instruction: Value) -> bool {
    instruction.is_atomic()
        && instruction.sync_scope() == "workgroup"
        && (instruction.is(Opcode::CmpXchg)
            || instruction.ordering() != Ordering::LLVMAtomicOrderingMonotonic)
}

fn ensure_progress(module: &Module, cx: &Context<'_>) -> Result {
    for entry in kernel::entries(module) {
        let waits = waits::find(entry, DIALECT);
        if waits.is_empty() {
            continue;
        }
        MAY_WAIT.set(entry, true);
        OBSERVES_GROUPS.set(entry, true);
        if native_width(entry, cx) > 1 {
            progress::ensure(entry, &waits, DIALECT, cx)?;
            tidy(entry, cx)?;
        }
    }
    Ok(())
}

/// A barrier, or a sub-group call that all lanes make. A sub-group's barrier is a fence by now.
fn is_convergent(instruction: Value) -> bool {
    match instruction.callee().map(Function::name).as_deref() {
        Some(primitives::BARRIER) => true,
        Some(primitives::SUB_GROUP_BALLOT | primitives::SUB_GROUP_SHUFFLE) => {
            instruction.arguments().last() == Some(&Value::bool(true))
        }
        _ => instruction.is(Opcode::Fence) && instruction.sync_scope() == ONE_THREAD,
    }
}
