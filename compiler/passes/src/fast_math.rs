//! Settles the choices that relaxed maths leaves, so that all copies of a function give the same bits.
//!
//! LLVM and NVIDIA's assembler fuse and reorder by what surrounds an operation, and that differs
//! between a kernel's variants.

use trefoil_abi::Target;
use trefoil_llvm::{Builder, Function, Opcode, TypeKind, Value};

/// LLVM's flags.
const REASSOCIATE: u32 = 1 << 0;
const FINITE: u32 = 1 << 1 | 1 << 2;
const RECIPROCAL: u32 = 1 << 4;
const CONTRACT: u32 = 1 << 5;

const APPROXIMATE: u32 = 1 << 6;

/// Whether an operation may give other bits at run time than a compiler computes for constants.
pub fn may_approximate(operation: Value) -> bool {
    let intrinsic = operation.callee().and_then(Function::intrinsic_name);
    let is_exact = |name: &String| ["llvm.fma", "llvm.fmuladd", "llvm.fabs"].contains(&&name[..]);
    matches!(operation.ty().element().kind(), TypeKind::Float(_))
        && (operation.is(Opcode::FDiv) || intrinsic.is_some_and(|name| !is_exact(&name)))
}

/// Takes away the freedom to change a result later. It first fuses what may be fused, where that
/// is fast, and splits the other multiply-adds.
pub fn settle(function: Function, target: &Target) {
    // x86 needs several instructions for a minimum that may meet a NaN.
    let kept = if matches!(target, Target::Cpu(_)) { FINITE } else { APPROXIMATE };
    for operation in function.instructions() {
        let TypeKind::Float(bits) = operation.ty().element().kind() else { continue };
        let settled = if target.has_fast_fma(bits) { fuse(operation) } else { split(operation) };
        if let Some(settled) = settled {
            operation.replace_with(settled.fast_math_like(operation));
        }
    }
    function.instructions().into_iter().for_each(|operation| operation.keep_fast_math(kept));
}

/// Whether a value is this operation, and may be a part of a fused one.
pub fn may_contract(value: Value, opcode: Opcode) -> bool {
    value.is(opcode) && value.fast_math() & (CONTRACT | REASSOCIATE) != 0
}

/// If a value divides by a square root, and may multiply by its reciprocal instead, the radicand.
pub fn loosely_divides_by_root(value: Value) -> Option<Value> {
    let root = (value.is(Opcode::FDiv) && value.fast_math() & RECIPROCAL != 0)
        .then(|| value.operand(1))?;
    (root.callee()?.intrinsic_name()? == "llvm.sqrt").then(|| root.operand(0))
}

fn is_multiply_add(value: Value) -> bool {
    value.callee().and_then(Function::intrinsic_name).as_deref() == Some("llvm.fmuladd")
}

/// LLVM would fold a multiply-add of constants as a fused one.
fn split(sum: Value) -> Option<Value> {
    is_multiply_add(sum).then(|| {
        let b = Builder::before(sum);
        let product = b.binary(Opcode::FMul, sum.operand(0), sum.operand(1));
        b.binary(Opcode::FAdd, product, sum.operand(2))
    })
}

fn fuse(sum: Value) -> Option<Value> {
    let b = Builder::before(sum);
    let fma = |operands: &[Value]| b.intrinsic("llvm.fma", sum.ty(), operands);
    if is_multiply_add(sum) {
        return Some(fma(&sum.arguments()));
    }
    let subtracts = may_contract(sum, Opcode::FSub);
    (subtracts || may_contract(sum, Opcode::FAdd)).then_some(())?;
    let products = [0, 1].into_iter().filter(|&side| may_contract(sum.operand(side), Opcode::FMul));
    // The product with fewer other uses is more likely to go.
    let side = products.min_by_key(|&side| sum.operand(side).users().len())?;
    let (product, addend) = (sum.operand(side), sum.operand(1 - side));
    let signed = |value, side| if subtracts && side == 1 { b.fneg(value) } else { value };
    Some(fma(&[signed(product.operand(0), side), product.operand(1), signed(addend, 1 - side)]))
}
