//! Clang compares queues and events as if they were pointers, which in `spir64` they are not.

use trefoil_llvm::{Builder, Function, Module, Opcode, Type, TypeKind};

use trefoil_passes::spir;

/// Makes each such comparison one of the handles' bits.
pub fn mend_comparisons(module: &Module) {
    for comparison in module.functions().into_iter().flat_map(Function::instructions) {
        if !comparison.is(Opcode::ICmp) || comparison.operand(0).ty().kind() != TypeKind::Opaque {
            continue;
        }
        for (index, handle) in (0..).zip(comparison.operands()) {
            let name = format!("__trefoil_handle.{:?}", handle.ty());
            let bits =
                module.declare(&name, Type::pointer(spir::CONSTANT).function(&[handle.ty()]));
            comparison.set_operand(index, Builder::before(comparison).call(bits, &[handle]));
        }
    }
}
