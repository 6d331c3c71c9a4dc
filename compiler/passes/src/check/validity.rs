//! When an access is valid: it lies in its object and in its arrays, is aligned, and is allowed.

use trefoil_abi::check::Operation;
use trefoil_llvm::{Builder, IntPredicate, Opcode, Type, TypeKind, Value};

use super::accesses::Access;
use super::provenance::Origin;

pub fn test(b: &Builder, access: &Access, origin: Origin) -> Value {
    let Origin { offset, readable_size, writable_size, .. } = origin;
    let zero = Value::i64(0);
    let size = match access.site.operation {
        Operation::Write => writable_size,
        // Each of the two is the size or zero.
        Operation::Update => b.and(readable_size, writable_size),
        Operation::Merge => origin.size(b),
        _ => readable_size,
    };
    let last = b.sub(access.size, Value::i64(1));
    let misalignment = low_bits(b, offset, i64::from(access.site.alignment) - 1);
    let is_unknown = origin.is_unknown(b);
    let is_aligned = b.or(b.icmp(IntPredicate::Eq, misalignment, zero), is_unknown);
    // The limit seldom changes in a loop, so one comparison is left there.
    let may_fit = b.and(b.icmp(IntPredicate::Ugt, size, last), is_aligned);
    let limit = b.select(may_fit, b.sub(size, last), zero);
    let mut passes = b.icmp(IntPredicate::Ult, offset, limit);
    for (index, length) in subscripts(access.pointer) {
        let index = b.resize_signed(index, Type::int(64));
        let is_inside = b.icmp(IntPredicate::Ult, index, Value::i64(length as i64));
        passes = b.and(passes, b.or(is_inside, is_unknown));
    }
    match access.site.size {
        0 => b.or(passes, b.icmp(IntPredicate::Eq, access.size, zero)),
        _ => passes,
    }
}

/// The bits of an offset under a mask. Whole elements are left out of the sum, so that most tests
/// of alignment are the same in every round of a loop and for every work-item.
fn low_bits(b: &Builder, mut offset: Value, mask: i64) -> Value {
    let is_whole = |term: Value| {
        let factor = if term.is(Opcode::Mul) { term.operand(1) } else { term };
        factor.as_int().is_some_and(|factor| factor & mask == 0)
    };
    while offset.is(Opcode::Add) && is_whole(offset.operand(1)) {
        offset = offset.operand(0);
    }
    b.and(offset, Value::i64(mask))
}

/// The indices that choose a pointer's element, each with the length of its array. Arithmetic on
/// the pointer ends the search, since it may come back from an array's end.
fn subscripts(mut pointer: Value) -> Vec<(Value, u64)> {
    let mut all = Vec::new();
    while let Some(opcode @ (Opcode::Gep | Opcode::AddrSpaceCast)) = pointer.opcode() {
        let operands = pointer.operands();
        if opcode == Opcode::Gep {
            let mut ty = pointer.gep_type();
            for &index in operands.iter().skip(2) {
                ty = match ty.kind() {
                    TypeKind::Array(element, length) => {
                        // An array of one element often stands for one of any length.
                        if length > 1 && type_of_variable(operands[0]) != Some(ty) {
                            all.push((index, length));
                        }
                        element
                    }
                    TypeKind::Vector(element, _) => element,
                    _ => ty.fields()[index.as_int().expect("a field's index is constant") as usize],
                };
            }
            if operands.get(1).is_some_and(|step| !step.is_zero()) {
                break;
            }
        }
        pointer = operands[0];
    }
    all
}

/// An array that is a whole variable has that variable's bounds already.
fn type_of_variable(pointer: Value) -> Option<Type> {
    let private = pointer.is(Opcode::Alloca).then(|| pointer.allocated_type());
    private.or_else(|| Some(pointer.as_global()?.ty()))
}
