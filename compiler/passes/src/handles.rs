//! Turns images, samplers, pipes and events into the `constant` pointers that stand for them.

use trefoil_llvm::{Builder, Module, Opcode, Type, Value};

use crate::spir;
use crate::{Context, Pass, Result};

pub const PASS: Pass = Pass::required(
    "lower-handles",
    "Turns images, samplers, pipes and events into pointers",
    lower,
);

/// A handle of the opaque type `ty`, from the pointer that stands for it.
pub fn make(module: &Module, b: &Builder, pointer: Value, ty: Type) -> Value {
    // Each call has a function of its own, as the types differ.
    b.call(module.add_function("__trefoil_from_handle", ty.function(&[pointer.ty()])), &[pointer])
}

/// The pointer that stands for a handle.
pub fn pointer(module: &Module, b: &Builder, handle: Value) -> Value {
    let name = format!("__trefoil_handle.{:?}", handle.ty());
    let ty = Type::pointer(spir::CONSTANT).function(&[handle.ty()]);
    b.call(module.declare(&name, ty), &[handle])
}

fn lower(module: &Module, _: &Context<'_>) -> Result {
    module.remap_types(&[], spir::CONSTANT);
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        let name = function.name();
        let opcode = if name.contains("__trefoil_handle") || name.contains("__trefoil_from_handle")
        {
            Opcode::BitCast
        } else if name == "__translate_sampler_initializer" {
            Opcode::IntToPtr
        } else {
            continue;
        };
        for call in function.calls() {
            call.replace_with(Builder::before(call).cast(opcode, call.operand(0), call.ty()));
        }
    }
    Ok(())
}
