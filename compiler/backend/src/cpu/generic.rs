//! Finds the address spaces of generic pointers, and follows private ones into subroutines.
//!
//! From OpenCL C 2.0 on, a plain pointer parameter is generic, in the built-in functions too. Local
//! memory is then not seen to be one thread's alone. And private memory that subroutines share is
//! interleaved only if no generic pointer to it remains.

use std::collections::HashMap;

use trefoil_llvm::{Builder, Function, Module, Opcode, Value};
use trefoil_passes::{Context, Pass, Result, kernel, spir};

use super::subroutines;

pub const PASS: Pass = Pass::optional(
    "infer-address-spaces",
    "Gives generic pointers their own spaces back, and specializes subroutines for private arrays",
    run,
);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let mut pending = kernel::entries(module);
    let mut copies = HashMap::new();
    while let Some(function) = pending.pop() {
        let before = generic_accesses(function);
        function.infer_address_spaces(spir::GENERIC);
        if generic_accesses(function) < before {
            cx.remark(function, "generic pointers get their spaces");
        }
        for (call, callee) in subroutines::calls(function) {
            let arguments: Vec<_> = call.arguments().into_iter().map(without_cast).collect();
            let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
            let ty = call.ty().function(&types);
            let copy = *copies.entry((callee, ty)).or_insert_with(|| {
                let copy = module.add_function(&callee.name(), ty);
                specialize(copy, callee);
                pending.push(copy);
                copy
            });
            if ty != callee.ty() {
                cx.remark(callee, "it has a copy that takes private pointers");
            }
            call.replace_with(Builder::before(call).call(copy, &arguments));
        }
    }
    cx.optimizer.run(module, "globaldce")
}

fn generic_accesses(function: Function) -> usize {
    let addresses = function.instructions().into_iter().filter_map(Value::address);
    addresses.filter(|address| address.ty().address_space() == Some(spir::GENERIC)).count()
}

fn without_cast(argument: Value) -> Value {
    let is_private = argument.is(Opcode::AddrSpaceCast)
        && argument.operand(0).ty().address_space() == Some(spir::PRIVATE);
    if is_private { argument.operand(0) } else { argument }
}

/// Gives `copy`, which is empty, the code of `original`.
fn specialize(copy: Function, original: Function) {
    let donor = original.duplicate();
    copy.copy_function_attributes(donor);
    copy.make_internal();
    copy.take_body(donor);
    let b = Builder::at_start(copy.entry());
    for (old, new) in donor.parameters().into_iter().zip(copy.parameters()) {
        old.replace_uses_with(b.cast(Opcode::AddrSpaceCast, new, old.ty()));
    }
    donor.erase();
}
