//! What an instruction does to memory.

use trefoil_abi::check::{Operation, Site};
use trefoil_llvm::{Builder, Function, Layout, Opcode, Ordering, Type, TypeKind, Value};

use super::lines;

/// Of a call that stands for an access which the front end has put under a test of its own.
const GUARD: &str = "trefoil.guard";

/// Of an access that an asynchronous copy makes.
const ASYNCHRONOUS: &str = "trefoil.asynchronous";

pub struct Access {
    pub pointer: Value,
    pub size: Value,
    pub site: Site,
}

/// Notes that an access is left out unless `is_valid` holds. Without checks the mark is dead code.
pub fn mark_guard(b: &Builder, is_valid: Value, pointer: Value, size: u32, writes: bool) -> Value {
    // If the condition turns out to be a constant, the whole mark is folded away.
    let mask = b.resize_signed(is_valid, Type::int(64));
    let mark = b.intrinsic("llvm.ptrmask", pointer.ty(), &[pointer, mask]);
    mark.set_metadata(GUARD, Value::node(&[Value::i64(size.into()), Value::bool(writes)]))
}

pub fn is_mark(instruction: Value) -> bool {
    instruction.metadata(GUARD).is_some()
}

/// For a [mark](mark_guard), its condition and its access.
pub fn guarded(mark: Value) -> Option<(Value, Access)> {
    let facts = mark.metadata(GUARD)?.operands();
    let operation = if facts[1].is_zero() { Operation::Read } else { Operation::Write };
    let site = Site { size: facts[0].as_int()? as u64, ..site(mark, operation) };
    let is_valid = Builder::before(mark).resize(mark.operand(1), Type::bool());
    Some((is_valid, Access { pointer: mark.operand(0), size: facts[0], site }))
}

pub fn mark_asynchronous(instruction: Value) {
    instruction.set_metadata(ASYNCHRONOUS, Value::node(&[]));
}

pub fn site(instruction: Value, operation: Operation) -> Site {
    Site {
        line: lines::of(instruction),
        operation,
        size: 0,
        alignment: 1,
        granule: u32::MAX,
        parts: Vec::new(),
        is_atomic: false,
        is_volatile: false,
        is_asynchronous: instruction.metadata(ASYNCHRONOUS).is_some(),
    }
}

pub fn of(instruction: Value, layout: Layout) -> Vec<Access> {
    let Some(pointer) = instruction.address() else { return of_call(instruction) };
    let (operation, ty) = match instruction.opcode() {
        Some(Opcode::Load) if is_merged(instruction) => (Operation::Merge, instruction.ty()),
        Some(Opcode::Load) => (Operation::Read, instruction.ty()),
        Some(Opcode::Store) => (Operation::Write, instruction.operand(0).ty()),
        _ => (Operation::Update, instruction.operand(1).ty()),
    };
    let size = layout.store_size(ty);
    let site = Site {
        size,
        alignment: instruction.alignment(),
        granule: 1 << (size | u64::from(instruction.alignment())).trailing_zeros(),
        is_atomic: instruction.is_atomic(),
        is_volatile: instruction.is_volatile(),
        ..site(instruction, operation)
    };
    vec![Access { pointer, size: Value::i64(size as i64), site }]
}

fn of_call(call: Value) -> Vec<Access> {
    let operations: &[_] = match call.callee().and_then(Function::intrinsic_name).as_deref() {
        Some("llvm.memcpy" | "llvm.memmove") => &[Operation::Write, Operation::Read],
        Some("llvm.memset") => &[Operation::Write],
        _ => &[],
    };
    let access = |(index, &operation)| {
        let size = Builder::before(call).resize(call.operand(2), Type::int(64));
        let alignment = call.argument_alignment(index) as u32;
        let bytes = size.as_int().map(|size| size as u64);
        let granule = 1 << (bytes.unwrap_or(1) | u64::from(alignment)).trailing_zeros();
        let site = Site { size: bytes.unwrap_or(0), alignment, granule, ..site(call, operation) };
        Access { pointer: call.operand(index), size, site }
    };
    (0..).zip(operations).map(access).collect()
}

/// Whether a vector is loaded only to be stored back, as Clang does for `v[i].x = 1`. For
/// `v[i].wzyx = 1` it drops what it has loaded.
pub fn is_merged(load: Value) -> bool {
    let is_stored_back = |user: Value| user.is(Opcode::Store) && user.address() == load.address();
    let merged = std::iter::successors(Some(load), |value| match value.users()[..] {
        [next] if is_merge(next) => Some(next),
        _ => None,
    });
    match merged.skip(1).last() {
        Some(result) => result.users().into_iter().all(is_stored_back),
        None => !load.is_used() && load.ty().lanes() > 1,
    }
}

pub fn is_merge(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::InsertElement | Opcode::Shuffle))
}

/// Whether it is a built-in function at which a group meets and orders its memory.
pub fn is_barrier(function: Function) -> bool {
    let name = function.name();
    is_wait(function)
        || name.starts_with("_Z7barrier")
        || name.starts_with("_Z18work_group_barrier")
}

pub fn is_wait(function: Function) -> bool {
    function.name().starts_with("_Z17wait_group_events")
}

/// Whether work-items may order their accesses by other means than a group's barriers.
pub fn synchronizes_otherwise(entry: Function) -> bool {
    let (mut has_fence, mut has_atomic) = (false, false);
    for instruction in entry.instructions() {
        let name = instruction.callee().map(Function::name).unwrap_or_default();
        if name.contains("sub_group_barrier") {
            return true;
        }
        let is_atomic = instruction.address().is_some() && instruction.is_atomic();
        has_atomic |= is_atomic;
        has_fence |= name.contains("_fence")
            || is_atomic && instruction.ordering() != Ordering::LLVMAtomicOrderingMonotonic;
    }
    has_fence && has_atomic
}

/// A word that is the same for equal values, and seldom for others.
pub fn hash(b: &Builder, value: Value) -> Value {
    let (ty, long) = (value.ty(), Type::int(64));
    match ty.kind() {
        TypeKind::Int(_) => b.resize(b.freeze(value), long),
        TypeKind::Float(bits) => hash(b, b.bitcast(value, Type::int(bits))),
        TypeKind::Pointer(_) => b.cast(Opcode::PtrToInt, value, long),
        TypeKind::Vector(_, lanes) => {
            hash_all(b, (0..lanes as i32).map(|lane| b.extract(value, Value::i32(lane))))
        }
        _ => Value::i64(0),
    }
}

pub fn hash_all(b: &Builder, parts: impl IntoIterator<Item = Value>) -> Value {
    let mix = |sum, part| b.add(b.mul(sum, Value::i64(0x0100_0000_01b3)), hash(b, part));
    parts.into_iter().fold(Value::i64(0), mix)
}
