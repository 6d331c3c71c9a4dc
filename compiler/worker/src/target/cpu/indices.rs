//! An index into `local` memory is small, so it cannot wrap between two lanes that use it.

use trefoil_llvm::{Builder, Function, Opcode, Type, Value};

use crate::spir;

/// Marks a sign extension whose operand is small in each lane that uses the result.
pub const SMALL: &str = "trefoil.small";

/// The first lane may be idle. Up to this stride, it is too near a working one to have wrapped.
pub const MAX_STRIDE: u64 = 1 << 20;

/// Gives each such index an extension of its own, with the mark.
pub fn mark_small(function: Function) {
    let is_local = |gep: &Value| {
        gep.is(Opcode::Gep) && gep.ty() == Type::pointer(spir::LOCAL) && gep.is_in_bounds()
    };
    for gep in function.instructions().into_iter().filter(is_local) {
        for (position, index) in (0..).zip(gep.operands()).skip(1) {
            if (index.is(Opcode::ZExt) || index.is(Opcode::SExt))
                && index.operand(0).ty() == Type::int(32)
            {
                let own = Builder::before(gep).cast(Opcode::SExt, index.operand(0), index.ty());
                if own.is_instruction() {
                    gep.set_operand(position, own.set_metadata(SMALL, Value::node(&[])));
                }
            }
        }
    }
}
