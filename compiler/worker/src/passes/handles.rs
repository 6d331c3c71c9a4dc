//! Turns images, samplers, pipes and events into the `constant` pointers that stand for them.

use trefoil_llvm::{Builder, Module, Opcode};

use crate::spir;

pub fn lower(module: &Module) {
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
}
