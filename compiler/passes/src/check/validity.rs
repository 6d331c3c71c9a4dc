//! When an access is valid: it lies in its object and in its arrays, is aligned, and is allowed.

use trefoil_abi::check::Operation;
use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_llvm::{Builder, Function, IntPredicate, Opcode, Type, TypeKind, Value};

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
    let is_unknown = origin.is_unknown(b);
    let is_aligned = b.or(is_aligned(b, origin, access.site.alignment), is_unknown);
    // The limit seldom changes in a loop, so one comparison is left there.
    let may_fit = b.and(b.icmp(IntPredicate::Ugt, size, last), is_aligned);
    let limit = b.select(may_fit, b.sub(size, last), zero);
    let mut passes = b.icmp(IntPredicate::Ult, offset, limit);
    // Code without lines may have been optimised, which makes subscripts of pointer arithmetic.
    let is_source = !access.site.line.is_empty();
    for (index, length) in subscripts(access.pointer).into_iter().filter(|_| is_source) {
        let index = b.resize_signed(index, Type::int(64));
        let is_inside = b.icmp(IntPredicate::Ult, index, Value::i64(length as i64));
        passes = b.and(passes, b.or(is_inside, is_unknown));
    }
    match access.site.size {
        0 => b.or(passes, b.icmp(IntPredicate::Eq, access.size, zero)),
        _ => passes,
    }
}

/// Either the offset or the address may be aligned, since the host's memory need not be.
fn is_aligned(b: &Builder, Origin { mut offset, base, .. }: Origin, alignment: u32) -> Value {
    let mask = i64::from(alignment) - 1;
    let is_whole = |term: Value| {
        let factor = if term.is(Opcode::Mul) { term.operand(1) } else { term };
        factor.as_int().is_some_and(|factor| factor & mask == 0)
    };
    // Without its whole elements, the sum is mostly the same in each round and for each work-item.
    while offset.is(Opcode::Add) && is_whole(offset.operand(1)) {
        offset = offset.operand(0);
    }
    let fits = |value| b.icmp(IntPredicate::Eq, b.and(value, Value::i64(mask)), Value::i64(0));
    b.or(fits(offset), fits(b.add(base, offset)))
}

/// Gives the greatest alignment to each variable whose address the kernel looks at. If it aligns a
/// pointer by itself, the offset is then aligned too.
pub fn align_variables(entry: Function) {
    for cast in entry.instructions().into_iter().filter(|it| it.is(Opcode::PtrToInt)) {
        let variable = cast.operand(0).base();
        if type_of_variable(variable).is_some() {
            variable.set_alignment(variable.alignment().max(MAX_ALIGNMENT as u32));
        }
    }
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
