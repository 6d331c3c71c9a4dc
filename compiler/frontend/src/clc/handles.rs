//! Clang compares queues and events as if they were pointers, which in `spir64` they are not.

use trefoil_llvm::{Builder, Function, Module, Opcode, TypeKind};

use trefoil_passes::handles;

/// Makes each such comparison one of the handles' bits.
pub fn mend_comparisons(module: &Module) {
    for comparison in module.functions().into_iter().flat_map(Function::instructions) {
        if !comparison.is(Opcode::ICmp) || comparison.operand(0).ty().kind() != TypeKind::Opaque {
            continue;
        }
        for (index, handle) in (0..).zip(comparison.operands()) {
            let pointer = handles::pointer(module, &Builder::before(comparison), handle);
            comparison.set_operand(index, pointer);
        }
    }
}
