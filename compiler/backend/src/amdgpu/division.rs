//! LLVM 22 divides integers of up to 24 bits with a float's reciprocal. From 23 bits of magnitude
//! on, the quotient can be one too large, as for 0xbf2758 / 0xbf2759.

use trefoil_llvm::{Builder, Module, Opcode, Type, Value};
use trefoil_passes::{Context, Pass, Result};

pub const PASS: Pass = Pass::required(
    "scale-division",
    "Keeps the code generator from dividing integers as floats where that is not exact",
    run,
);

/// It takes 23 bits past 24.
const SHIFT: i64 = 2;

fn run(module: &Module, _: &Context<'_>) -> Result {
    for function in module.definitions() {
        for (opcodes, is_signed, inexact) in [
            ([Opcode::UDiv, Opcode::URem], false, 23..=24),
            ([Opcode::SDiv, Opcode::SRem], true, 24..=24),
        ] {
            let mut divisions = function.instructions();
            divisions.retain(|&it| opcodes.iter().any(|&opcode| it.is(opcode)) && !is_product(it));
            let divisions = Vec::from_iter(divisions.into_iter().flat_map(split));
            let widths = function.operand_bits(&divisions, is_signed);
            for (division, bits) in divisions.into_iter().zip(widths) {
                if inexact.contains(&bits) {
                    scale(division, is_signed);
                }
            }
        }
    }
    Ok(())
}

/// Whether the code generator multiplies instead.
fn is_product(division: Value) -> bool {
    division.operand(1).is_constant() && division.ty().element().int_bits() <= Some(32)
}

/// The code generator judges each element of a vector by itself. Gives the divisions that are left.
fn split(division: Value) -> Vec<Value> {
    if division.ty().is_scalar() {
        return vec![division];
    }
    let (b, mut whole, mut parts) = (Builder::before(division), division.ty().poison(), Vec::new());
    for lane in (0..division.ty().lanes() as i32).map(Value::i32) {
        let operands = [0, 1].map(|at| b.extract(division.operand(at), lane));
        let part = b.copy(division, &operands, division.ty().element());
        whole = b.insert(whole, part, lane);
        parts.push(part);
    }
    division.replace_with(whole);
    parts
}

/// Scaling both operands keeps the quotient, and scales the remainder.
fn scale(division: Value, is_signed: bool) {
    let (b, ty) = (Builder::before(division), division.ty());
    let wide = Type::int(ty.int_bits().unwrap_or_default().max(32));
    let (opcode, shift) = (division.opcode().expect("it is a division"), wide.constant(SHIFT));
    let extend = if is_signed { Builder::resize_signed } else { Builder::resize };
    let unshift = if is_signed { Opcode::AShr } else { Opcode::LShr };
    let [x, y] = [0, 1].map(|at| b.shl(extend(&b, division.operand(at), wide), shift));
    let mut result = b.binary(opcode, x, y);
    if matches!(opcode, Opcode::URem | Opcode::SRem) {
        result = b.binary(unshift, result, shift);
    }
    division.replace_with(b.resize(result, ty));
}
