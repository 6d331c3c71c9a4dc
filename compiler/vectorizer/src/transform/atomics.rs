//! Widens atomic read-modify-write operations.

use trefoil_llvm::{AtomicOp, Builder, IntPredicate, Opcode, Ordering, Type, Value};

use super::Emitter;
use super::memory::Access;
use crate::ONE_THREAD;
use crate::analysis::Shape;
use trefoil_passes::{Optimization, spir};

pub const COMBINE_ATOMICS: Optimization = Optimization {
    name: "combine-atomics",
    summary: "Combines the lanes that update one address before they take a bus lock",
};

pub const UNLOCKED_ATOMICS: Optimization = Optimization {
    name: "unlocked-atomics",
    summary: "Takes no bus lock for memory that only one thread has",
};

/// An integer operation in which the order of the lanes does not matter.
struct Combination {
    /// The suffix of `llvm.vector.reduce`.
    reduction: &'static str,
    identity: fn(bits: u32) -> i64,
}

fn combination(op: AtomicOp) -> Option<Combination> {
    use AtomicOp::*;
    let (reduction, identity): (_, fn(u32) -> i64) = match op {
        LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => ("add", |_| 0),
        LLVMAtomicRMWBinOpAnd => ("and", |_| -1),
        LLVMAtomicRMWBinOpOr => ("or", |_| 0),
        LLVMAtomicRMWBinOpXor => ("xor", |_| 0),
        LLVMAtomicRMWBinOpMax => ("smax", |bits| i64::MIN >> (64 - bits)),
        LLVMAtomicRMWBinOpMin => ("smin", |bits| i64::MAX >> (64 - bits)),
        LLVMAtomicRMWBinOpUMax => ("umax", |_| 0),
        LLVMAtomicRMWBinOpUMin => ("umin", |_| -1),
        _ => return None,
    };
    Some(Combination { reduction, identity })
}

impl Emitter<'_> {
    pub(super) fn atomic(&self, atomic: Value) -> Vec<Value> {
        let result = if atomic.is_used() { atomic.ty() } else { Type::void() };
        let is_raced = atomic.is(Opcode::CmpXchg)
            && self.needs_lock(atomic)
            && self.analysis.probable_stride(atomic.operand(0)) == Some(0)
            && self.applies(&COMBINE_ATOMICS);
        let each = |operands: &[Value]| match is_raced {
            true => self.look_then_swap(atomic, operands),
            false => self.one_atomic(atomic, operands),
        };
        self.combine_lanes(atomic)
            .or_else(|| self.update_side_by_side(atomic))
            .or_else(|| self.update_in_a_row(atomic))
            .unwrap_or_else(|| self.for_each_lane(&atomic.operands(), result, each))
    }

    /// Updates adjacent words, one for each lane, as one vector.
    fn update_side_by_side(&self, atomic: Value) -> Option<Vec<Value>> {
        let (address, ty) = (atomic.operand(0), atomic.operand(1).ty());
        let Shape::Strided { stride, .. } = self.shape(address) else { return None };
        let access = Access {
            original: atomic,
            element: ty,
            size: self.layout.size(ty),
            count: 1,
            is_non_temporal: false,
        };
        let suits = atomic.is(Opcode::AtomicRmw) && stride == access.size as i64;
        // Without a masked store, the operation would be repeated for each lane.
        (suits && !self.needs_lock(atomic) && (self.mask.is_full() || self.can_mask(access)))
            .then_some(())?;
        let old = self.load_interleaved(access, self.base(address), 1);
        let new = update(&self.b, atomic.atomic_op(), old[0], self.vector(atomic.operand(1)))?;
        self.store_interleaved(access, self.base(address), 1, &[new]);
        Some(old)
    }

    /// Emits the lanes' updates one after another. Without a bus lock, a loop over the lanes would
    /// cost more than they do.
    fn update_in_a_row(&self, atomic: Value) -> Option<Vec<Value>> {
        let suits = atomic.is(Opcode::AtomicRmw) && !atomic.is_used() && self.mask.is_full();
        (suits && !self.needs_lock(atomic)).then_some(())?;
        let (b, values) = (&self.b, self.vector(atomic.operand(1)));
        let address = self.summed_addresses(self.vector(atomic.operand(0)));
        for lane in 0..self.width {
            let value = b.extract(values, Value::i32(lane as i32));
            self.one_atomic(atomic, &[address(lane), value]);
        }
        Some(Vec::new())
    }

    /// Combines the lanes that update one address into one atomic operation.
    fn combine_lanes(&self, atomic: Value) -> Option<Vec<Value>> {
        let (b, address, ty) = (&self.b, atomic.operand(0), atomic.ty());
        let bits = ty.int_bits().filter(|_| self.shape(address) == Shape::Uniform)?;
        let Combination { reduction, identity } = combination(atomic.atomic_op())?;
        if atomic.is_used() && reduction != "add" || !self.applies(&COMBINE_ATOMICS) {
            return None;
        }
        let values = self.vector(atomic.operand(1));
        let values = self.mask.choose(b, values, values.ty().constant(identity(bits)));
        let total = b.intrinsic(&format!("llvm.vector.reduce.{reduction}"), ty, &[values]);
        let old = self.splat(self.one_atomic(atomic, &[self.base(address), total]));

        // Each lane sees what those before it would have left.
        let shifted = |vector: Value, by: u32| {
            b.shuffle(
                vector,
                vector.ty().zero(),
                (0..self.width).map(|lane| Some(lane.checked_sub(by).unwrap_or(self.width))),
            )
        };
        let before = (0..self.width.ilog2())
            .fold(shifted(values, 1), |sums, step| b.add(sums, shifted(sums, 1 << step)));
        Some(vec![if atomic.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpSub {
            b.sub(old, before)
        } else {
            b.add(old, before)
        }])
    }

    /// Reads the word before a compare-and-swap. Of the lanes that try to swap one word most fail,
    /// and they can learn that without a bus lock.
    pub(super) fn look_then_swap(&self, swap: Value, operands: &[Value]) -> Value {
        let b = &self.b;
        let seen = b.load(operands[1].ty(), operands[0]).set_alignment(swap.alignment());
        seen.set_ordering(Ordering::LLVMAtomicOrderingSequentiallyConsistent);
        let failed = || vec![b.insert_field(swap.ty().zero(), seen, 0)];
        let may_succeed = b.icmp(IntPredicate::Eq, seen, operands[1]);
        self.either(may_succeed, || vec![self.one_atomic(swap, operands)], failed)[0]
    }

    /// Whether an operation needs a bus lock. One thread runs a whole group, so local memory needs
    /// none.
    pub(super) fn needs_lock(&self, atomic: Value) -> bool {
        let is_own = atomic.address().is_some_and(|at| at.ty() == Type::pointer(spir::LOCAL))
            || atomic.sync_scope() == ONE_THREAD;
        !(is_own && self.applies(&UNLOCKED_ATOMICS))
    }

    pub(super) fn one_atomic(&self, atomic: Value, operands: &[Value]) -> Value {
        let unlocked = (!self.needs_lock(atomic)).then(|| without_lock(&self.b, atomic, operands));
        unlocked.flatten().unwrap_or_else(|| self.b.copy(atomic, operands, atomic.ty()))
    }
}

/// Emits an atomic operation as a plain load and a store.
pub fn without_lock(b: &Builder, atomic: Value, operands: &[Value]) -> Option<Value> {
    let (address, value) = (operands[0], operands[1]);
    let old = b.load(value.ty(), address);
    if atomic.is(Opcode::CmpXchg) {
        let matched = b.icmp(IntPredicate::Eq, old, value);
        b.store(b.select(matched, operands[2], old), address);
        return Some(b.insert_field(b.insert_field(atomic.ty().poison(), old, 0), matched, 1));
    }
    b.store(update(b, atomic.atomic_op(), old, value)?, address);
    Some(old)
}

/// What an operation leaves in memory, for scalars or vectors.
fn update(b: &Builder, op: AtomicOp, old: Value, value: Value) -> Option<Value> {
    use AtomicOp::*;
    Some(match op {
        LLVMAtomicRMWBinOpXchg => value,
        LLVMAtomicRMWBinOpAdd => b.add(old, value),
        LLVMAtomicRMWBinOpSub => b.sub(old, value),
        LLVMAtomicRMWBinOpAnd => b.and(old, value),
        LLVMAtomicRMWBinOpOr => b.or(old, value),
        LLVMAtomicRMWBinOpXor => b.xor(old, value),
        LLVMAtomicRMWBinOpFAdd => b.fadd(old, value),
        op => b.intrinsic(&format!("llvm.{}", combination(op)?.reduction), old.ty(), &[old, value]),
    })
}
