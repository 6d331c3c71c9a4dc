//! Finds the generic pointers that are private ones, across calls of subroutines.
//!
//! From OpenCL C 2.0 on, a plain pointer parameter is generic. Private memory that subroutines
//! share is interleaved only if no generic pointer to it remains.

use std::collections::HashMap;

use trefoil_llvm::{Builder, Function, Module, Opcode, Value};
use trefoil_passes::{Context, Pass, Result, kernel, spir};

use super::subroutines;

pub const PASS: Pass = Pass::optional(
    "infer-private-pointers",
    "Specializes subroutines for the private arrays that they get through generic pointers",
    run,
);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let mut pending = kernel::entries(module);
    pending.retain(|&entry| !subroutines::calls(entry).is_empty());
    if pending.is_empty() {
        return Ok(());
    }
    let mut copies = HashMap::new();
    while let Some(function) = pending.pop() {
        function.infer_address_spaces(spir::GENERIC);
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
