//! An integer division that overflows or has zero for its divisor gives any value in
//! OpenCL. On x86 it raises a signal, which would end the application.

use trefoil_llvm::{Builder, Function, IntPredicate, Module, Opcode};

pub fn make_safe(module: &Module) {
    for division in module.functions().into_iter().flat_map(Function::instructions) {
        let signed = match division.opcode() {
            Some(Opcode::SDiv | Opcode::SRem) => true,
            Some(Opcode::UDiv | Opcode::URem) => false,
            _ => continue,
        };
        let (dividend, divisor, ty) = (division.operand(0), division.operand(1), division.ty());
        if divisor.as_int().is_some_and(|constant| constant > 0) {
            continue;
        }
        // Only the divisor decides, so one that all work-items share stays shared.
        let b = Builder::before(division);
        let divisor = if divisor.is_constant() { divisor } else { b.freeze(divisor) };
        let equals = |constant| b.icmp(IntPredicate::Eq, divisor, ty.constant(constant));
        let traps = if signed { b.or(equals(0), equals(-1)) } else { equals(0) };
        division.set_operand(1, b.select(traps, ty.constant(1), divisor));
        if division.is(Opcode::SDiv) {
            division.set_operand(0, b.select(equals(-1), b.sub(ty.zero(), dividend), dividend));
        }
    }
}
