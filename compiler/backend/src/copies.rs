//! Spells out `memcpy`, `memmove` and `memset` as loads and stores. A target chooses their size.

use trefoil_llvm::{Builder, Function, IntPredicate, Opcode, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Copy,
    Move,
    Set,
}

/// A call of one of those intrinsics.
#[derive(Clone, Copy)]
pub struct BlockCopy {
    pub call: Value,
    kind: Kind,
}

pub struct Steps {
    /// The bytes of each access, which must divide the length and the pointers' alignment.
    pub size: u32,
    /// With more steps than this, a copy is a loop.
    pub most: usize,
    /// So many loads come before their stores.
    pub batch: usize,
}

pub fn find(function: Function) -> Vec<BlockCopy> {
    let as_copy = |call: Value| {
        let kind = match call.callee()?.intrinsic_name()?.as_str() {
            "llvm.memcpy" | "llvm.memcpy.inline" => Kind::Copy,
            "llvm.memmove" => Kind::Move,
            "llvm.memset" | "llvm.memset.inline" => Kind::Set,
            _ => return None,
        };
        Some(BlockCopy { call, kind })
    };
    function.instructions().into_iter().filter_map(as_copy).collect()
}

impl BlockCopy {
    /// The destination and any source, each with the alignment that the call promises.
    pub fn pointers(self) -> impl Iterator<Item = (Value, u64)> {
        (0..if self.kind == Kind::Set { 1 } else { 2 })
            .map(move |index| (self.call.operand(index), self.call.argument_alignment(index)))
    }

    pub fn length(self) -> Value {
        self.call.operand(2)
    }

    pub fn may_overlap(self) -> bool {
        self.kind == Kind::Move
    }

    pub fn is_volatile(self) -> bool {
        !self.call.operand(3).is_zero()
    }

    /// Leaves the bytes from `length` on to a call of their own.
    pub fn truncate(self, length: Value) {
        let (b, mut operands) = (Builder::after(self.call), self.call.arguments());
        for (index, (pointer, _)) in self.pointers().enumerate() {
            operands[index] = b.offset(pointer, length);
        }
        operands[2] = b.sub(self.length(), length);
        b.call(self.call.callee().expect("it calls an intrinsic"), &operands);
        self.call.set_operand(2, length);
    }

    pub fn expand(self, Steps { size, most, batch }: Steps) {
        let (call, length) = (self.call, self.length());
        let (to, from, ty) = (call.operand(0), call.operand(1), Type::int(size * 8));
        let read = |b: &Builder, offset: Value| match self.kind {
            Kind::Set => b.mul(b.resize(from, ty), b.udiv(ty.constant(-1), ty.constant(255))),
            _ => b.load(ty, b.offset(from, offset)).set_alignment(size),
        };
        // Loads that no store parts can be merged.
        let move_all = |b: &Builder, offsets: &[Value]| {
            let values: Vec<_> = offsets.iter().map(|&offset| read(b, offset)).collect();
            for (value, &offset) in values.into_iter().zip(offsets) {
                b.store(value, b.offset(to, offset)).set_alignment(size);
            }
        };

        match length.as_int().filter(|&length| length <= most as i64 * i64::from(size)) {
            Some(length) => {
                let offsets: Vec<_> = (0..length).step_by(size as usize).map(Value::i64).collect();
                let batch = if self.may_overlap() { most } else { batch };
                offsets.chunks(batch).for_each(|batch| move_all(&Builder::before(call), batch));
            }
            None => {
                let (before, after) = (call.block(), call.split_block());
                before.terminator().erase();
                let b = Builder::at_end(before);
                let length = b.resize(length, Type::int(64));
                let (step, last) =
                    (Value::i64(size.into()), b.sub(length, Value::i64(size.into())));
                let descends =
                    if self.may_overlap() { lies_above(&b, to, from) } else { Value::bool(false) };
                b.when(b.icmp(IntPredicate::Ne, length, Value::i64(0)), || {
                    b.count(Value::i64(0), length, step, |offset| {
                        move_all(&b, &[b.select(descends, b.sub(last, offset), offset)])
                    });
                });
                b.jump(after);
            }
        }
        call.erase();
    }
}

/// Compared as pointers where that is possible, private arrays can still be interleaved.
fn lies_above(b: &Builder, one: Value, other: Value) -> Value {
    let address = |pointer| b.cast(Opcode::PtrToInt, pointer, Type::int(64));
    match one.ty() == other.ty() {
        true => b.icmp(IntPredicate::Ugt, one, other),
        false => b.icmp(IntPredicate::Ugt, address(one), address(other)),
    }
}

/// The largest power of two that divides all of `numbers`.
pub fn common_size(numbers: impl IntoIterator<Item = u64>) -> u32 {
    1 << numbers.into_iter().fold(0, |bits, number| bits | number).trailing_zeros()
}
