//! The compiled checker of `TREFOIL_CHECK`. [`trefoil_abi::check`] says what the host sees of it.
//!
//! Each entry is flattened, so that most pointers can be followed to the argument or variable that
//! they are made from. Then each access is put under a test of its offset.

mod accesses;
mod components;
mod copies;
mod faults;
mod instrument;
pub mod lines;
mod messages;
mod private;
mod provenance;
mod validity;

use trefoil_abi::check::Checks;
use trefoil_abi::{Argument, KernelInfo};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{Builder, Function, Module, Opcode, Value};
use trefoil_util::encoding;

pub use self::accesses::mark_guard;
pub use self::provenance::mark_variable;
use crate::hostcall::is_sender;
use crate::property::Property;
use crate::{Context, Pass, Result, inline, kernel, symbols};

pub const PREPARE: Pass = Pass::required(
    "prepare-checks",
    "Adds the functions by which the checks of TREFOIL_CHECK report",
    |module, cx| {
        if is_on(cx) {
            messages::define(module);
        }
        Ok(())
    },
);

pub const PASS: Pass =
    Pass::required("add-checks", "Adds the checks that TREFOIL_CHECK asks for", run);

/// Where each of an entry's arguments is in the kernarg segment.
const ARGUMENTS: Property<Vec<u32>> = Property::new("trefoil-arguments");
const TABLE: Property<u32> = Property::new("trefoil-extents");
/// An entry's [`Checks`], encoded.
const CHECKS: Property<Vec<u32>> = Property::new("trefoil-checks");

pub fn is_on(cx: &Context<'_>) -> bool {
    cx.settings.options.intersects(CodeOptions::CHECKS)
}

/// Tells the checks how an entry's kernarg segment is laid out.
pub(crate) fn note_layout(entry: Function, info: &KernelInfo) {
    if let Some(checks) = &info.checks {
        ARGUMENTS
            .set(entry, info.arguments.iter().map(|Argument { offset, .. }| *offset).collect());
        TABLE.set(entry, checks.table);
    }
}

/// Gives the kernels what the host needs to put their reports into words.
pub fn describe(module: &Module, kernels: &mut [KernelInfo]) {
    for entry in kernel::entries(module) {
        if let Some(numbers) = CHECKS.find(entry) {
            let bytes = Vec::from_iter(numbers.into_iter().map(|byte| byte as u8));
            let checks: Checks = encoding::decode(&bytes).expect("the pass has encoded it");
            kernels[kernel::KERNEL.get(entry)].checks = Some(checks.into());
        }
    }
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    if !is_on(cx) {
        return Ok(());
    }
    for function in module.definitions().filter(|&it| is_own(it)) {
        if cx.has_option(CodeOptions::CHECK_UNINITIALIZED) {
            private::pin(function);
        }
        if cx.settings.is_debugged() && function.has_debug_info() {
            function.variables().into_iter().for_each(keep_for_debugger);
        }
    }
    // This also refuses recursion, which flattening would never finish.
    inline::callees_first(module)?.into_iter().for_each(Function::promote_variables);
    kernel::entries(module).into_iter().for_each(|entry| flatten(module, entry, cx));
    // Inlining folds a constant index into its global, where the pointer could not be followed.
    for global in module.globals() {
        global.value().expand_constant_users();
    }
    for entry in kernel::entries(module) {
        let checks = instrument::run(module, entry, cx.settings);
        let bytes = encoding::encode(&[], &checks).map_err(|cause| cause.to_string())?;
        CHECKS.set(entry, bytes.into_iter().map(u32::from).collect());
    }
    Ok(())
}

/// Whether a function is the program's, and not a built-in one.
fn is_own(function: Function) -> bool {
    symbols::is_qualified(&function.name())
}

/// Keeps a variable in memory. A pointer's origin would be lost there, so the code reads a copy.
fn keep_for_debugger(variable: Value) {
    let (accesses, others): (Vec<_>, Vec<_>) =
        variable.users().into_iter().partition(|user| user.address() == Some(variable));
    let ty = variable.allocated_type();
    let copy = (ty.address_space().is_some() && others.into_iter().all(private::is_lifetime))
        .then(|| Builder::before(variable).variable(ty));
    for access in accesses {
        if access.is(Opcode::Store) {
            access.set_volatile(true);
            copy.inspect(|&copy| _ = Builder::before(access).store(access.operand(0), copy));
        } else if let Some(copy) = copy {
            access.set_operand(0, copy);
        }
    }
}

/// Inlines the program's functions, and then the built-in ones that take pointers.
fn flatten(module: &Module, entry: Function, cx: &Context<'_>) {
    inline_all(entry, is_own);
    if cx.has_option(CodeOptions::CHECK_BARRIERS) {
        copies::follow(module, entry);
    }
    inline_all(entry, |callee| takes_pointer(callee) && !accesses::is_barrier(callee));
    // A variable whose address was in another is free only once that one has gone.
    for _ in 0..2 {
        entry.promote_variables();
    }
}

fn takes_pointer(function: Function) -> bool {
    function.parameters().into_iter().any(|it| it.ty().address_space().is_some())
}

/// Inlines until no function that `is_due` is called.
fn inline_all(entry: Function, is_due: impl Fn(Function) -> bool) {
    let due = |call: Value| {
        let callee = call.callee().filter(|&it| !it.is_declaration() && !is_sender(it))?;
        is_due(callee).then_some((call, callee))
    };
    loop {
        let calls = Vec::from_iter(entry.instructions().into_iter().filter_map(due));
        if calls.is_empty() {
            break;
        }
        // From the end, as inlining moves the rest of a block.
        for (call, callee) in calls.into_iter().rev() {
            if !is_own(callee) {
                callee.instructions().into_iter().for_each(|it| lines::copy(it, call));
            }
            if copies::is_copy(callee) {
                callee.instructions().into_iter().for_each(accesses::mark_asynchronous);
            }
            assert!(call.inline(), "{} can be inlined", callee.name());
        }
    }
}

/// A function's first instruction after its variables.
fn start_of(function: Function) -> Value {
    let mut all = function.entry().instructions().into_iter();
    all.find(|it| !it.is(Opcode::Alloca)).expect("a block has an end")
}

/// Runs what `body` builds before an instruction, if a condition holds. Gives the branch.
fn before_if(instruction: Value, condition: Value, body: impl FnOnce(&Builder)) -> Value {
    let (before, rest) = (instruction.block(), instruction.split_block());
    before.terminator().erase();
    let b = Builder::at_end(before);
    b.when(condition, || body(&b));
    b.jump(rest);
    before.terminator()
}
