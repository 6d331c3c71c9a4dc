//! Widens loads and stores.

use trefoil_compiler::CpuIsa;
use trefoil_llvm::{Attribute, Place, Type, Value};

use super::Vectorizer;
use super::arithmetic::scalar_bits;
use super::lanes::{Mask, put_together};
use super::scattered::Addresses;
use super::shape::Shape;
use super::transpose::{self, PIECE_SIZE};
use crate::spir;

/// Beyond this many elements from lane to lane, reading the gaps costs more than it saves.
const MAX_INTERLEAVE: i64 = 4;

/// `count` adjacent elements for each lane.
#[derive(Clone, Copy)]
pub struct Access {
    original: Value,
    pub element: Type,
    pub size: u64,
    count: u32,
}

impl Access {
    fn alignment(self) -> u32 {
        self.original.alignment().min(self.size as u32)
    }

    pub fn finish(self, made: Value) -> Value {
        made.set_alignment(self.alignment()).alias_like(self.original)
    }

    /// A `uchar4` is best moved as one `uint`, and a `uchar16` as four.
    fn packed(self) -> Option<Self> {
        let total = self.size * u64::from(self.count);
        let size = if total > 8 { 4 } else { total };
        (self.count > 1 && self.size < 4 && total.is_power_of_two()).then(|| Self {
            element: Type::int(size as u32 * 8),
            size,
            count: (total / size) as u32,
            ..self
        })
    }

    /// The elements in a piece, if moving pieces and transposing them beats moving elements.
    fn piece_length(self, width: u32) -> Option<u32> {
        let length = (PIECE_SIZE / self.size) as u32;
        (self.count * 2 > length && self.count > 1 && length <= width).then_some(length)
    }
}

impl Vectorizer<'_> {
    fn access(&self, original: Value, ty: Type) -> Option<Access> {
        let element = ty.element();
        let bits = scalar_bits(element);
        let is_plain =
            element.is_scalar() && matches!(bits, 8 | 16 | 32 | 64) && !original.is_atomic();
        is_plain.then_some(Access { original, element, size: (bits / 8).into(), count: ty.lanes() })
    }

    /// A broadcast from memory is free, and one from a vector's element is not.
    pub(super) fn load_uniform(&self, load: Value) -> Value {
        let (b, address) = (&self.b, self.base(load.operand(0)));
        match self.access(load, load.ty()).filter(|access| access.count > 1 && !load.is_volatile())
        {
            None => b.copy(load, &[address], load.ty()),
            Some(access) => {
                let element = |index: u64| {
                    access.finish(b.load(access.element, b.offset_by(address, index * access.size)))
                };
                put_together(b, load.ty(), &mut (0..access.count.into()).map(element))
            }
        }
    }

    pub(super) fn load(&self, load: Value) -> Vec<Value> {
        let Some(access) = self.access(load, load.ty()) else { return self.replicate(load) };
        self.keep_order(load);
        let parts = self.with_addresses(access, |addresses| {
            self.read(access.packed().unwrap_or(access), addresses)
        });
        if access.packed().is_some() { self.recut(&parts, access.element) } else { parts }
    }

    pub(super) fn store(&self, store: Value) -> Vec<Value> {
        let value = store.operand(0);
        let Some(access) = self.access(store, value.ty()) else { return self.replicate(store) };
        let (access, parts) = match access.packed() {
            Some(packed) => (packed, self.recut(&self.parts(value), packed.element)),
            None => (access, self.parts(value)),
        };
        self.keep_order(store);
        self.with_addresses(access, |addresses| {
            self.write(access, addresses, &parts);
            Vec::new()
        })
    }

    /// Masked accesses cannot be volatile, but none is moved across a fence.
    fn keep_order(&self, access: Value) {
        if access.is_volatile()
            && access.address().is_some_and(|address| address.ty() != Type::pointer(spir::PRIVATE))
        {
            self.b.fence(
                trefoil_llvm::Ordering::LLVMAtomicOrderingSequentiallyConsistent,
                "singlethread",
            );
        }
    }

    fn with_addresses(&self, access: Access, emit: impl Fn(Addresses) -> Vec<Value>) -> Vec<Value> {
        let address = access.original.address().expect("it is a load or a store");
        let strided = |stride| emit(Addresses::Strided { base: self.base(address), stride });
        let scattered = || emit(Addresses::Scattered(self.vector(address)));
        match self.shape(address) {
            Shape::Uniform => strided(0),
            Shape::Strided { stride, .. } => strided(stride),
            Shape::Likely(stride) => {
                self.either(self.holds(address), || strided(stride), scattered)
            }
            Shape::Varying => scattered(),
        }
    }

    fn read(&self, access: Access, addresses: Addresses) -> Vec<Value> {
        let (b, width) = (&self.b, self.width);
        let one_by_one = || {
            let single = Access { count: 1, ..access };
            (0..access.count)
                .flat_map(|index| {
                    self.read(single, self.advance(addresses, u64::from(index) * access.size))
                })
                .collect()
        };
        match (addresses, self.element_stride(access, addresses), access.piece_length(width)) {
            (Addresses::Strided { base, .. }, Some(0), _) if access.count == 1 => {
                vec![self.splat(access.finish(b.load(access.element, base)))]
            }
            (Addresses::Strided { base, .. }, Some(-1), _) if access.count == 1 => {
                let start = b.offset(base, Value::i64(-i64::from(width - 1) * access.size as i64));
                vec![self.reverse(self.read_run(access, start, self.reverse(self.mask.lanes)))]
            }
            (_, Some(stride), _) if stride.unsigned_abs() <= 1 && access.count > 1 => one_by_one(),
            (_, _, Some(length)) => self.read_pieces(access, addresses, length),
            (Addresses::Strided { base, .. }, Some(stride @ 1..=MAX_INTERLEAVE), _)
                if stride == access.count.into()
                    || stride > access.count.into() && self.can_mask(access) =>
            {
                let stride = stride as u32;
                let run = self.read_run(access, base, self.interleaved_mask(stride, access.count));
                (0..access.count)
                    .map(|part| b.permute(run, (0..width).map(|lane| lane * stride + part)))
                    .collect()
            }
            _ if access.count > 1 => one_by_one(),
            _ => vec![self.gather(access, addresses)],
        }
    }

    fn write(&self, access: Access, addresses: Addresses, parts: &[Value]) {
        let (b, width) = (&self.b, self.width);
        let one_by_one = || {
            for (index, &part) in (0..).zip(parts) {
                self.write(
                    Access { count: 1, ..access },
                    self.advance(addresses, index * access.size),
                    &[part],
                );
            }
        };
        match (addresses, self.element_stride(access, addresses), access.piece_length(width)) {
            (Addresses::Strided { base, .. }, Some(0), _) if access.count == 1 => {
                // The last lane wins, as it would if the lanes took turns.
                let bits = self.mask.bits(b);
                let from_top = b.intrinsic("llvm.ctlz", bits.ty(), &[bits, Value::bool(true)]);
                let lane = b.sub(Value::i32(width as i32 - 1), b.resize(from_top, Type::int(32)));
                access.finish(b.store(b.extract(parts[0], lane), base));
            }
            (Addresses::Strided { base, .. }, Some(-1), _) if access.count == 1 => {
                let start = b.offset(base, Value::i64(-i64::from(width - 1) * access.size as i64));
                self.write_run(
                    access,
                    start,
                    self.reverse(parts[0]),
                    self.reverse(self.mask.lanes),
                );
            }
            (_, Some(stride), _) if stride.unsigned_abs() <= 1 && access.count > 1 => one_by_one(),
            (_, _, Some(length)) => self.write_pieces(access, addresses, length, parts),
            (Addresses::Strided { base, .. }, Some(stride @ 1..=MAX_INTERLEAVE), _)
                if stride == access.count.into()
                    || stride > access.count.into() && self.isa == CpuIsa::Avx512 =>
            {
                let stride = stride as u32;
                let mut padded = parts.to_vec();
                padded.resize(stride.next_power_of_two() as usize, parts[0].ty().poison());
                let run = b.permute(
                    transpose::concatenate(b, &padded),
                    (0..width * stride).map(|at| at % stride * width + at / stride),
                );
                self.write_run(access, base, run, self.interleaved_mask(stride, access.count));
            }
            _ if access.count > 1 => one_by_one(),
            _ => self.scatter(access, addresses, parts[0]),
        }
    }

    fn element_stride(&self, access: Access, addresses: Addresses) -> Option<i64> {
        let Addresses::Strided { stride, .. } = addresses else { return None };
        (stride % access.size as i64 == 0).then(|| stride / access.size as i64)
    }

    fn reverse(&self, vector: Value) -> Value {
        self.b.permute(vector, (0..self.width).rev())
    }

    /// Which elements of a run belong to working lanes, when each has `count` in every `stride`.
    fn interleaved_mask(&self, stride: u32, count: u32) -> Value {
        let lanes = self.mask.lanes;
        let source = |at: u32| Some(if at % stride < count { at / stride } else { self.width });
        if stride == 1 {
            lanes
        } else {
            self.b.shuffle(lanes, lanes.ty().zero(), (0..self.width * stride).map(source))
        }
    }

    /// Whether the instruction set can mask this access; LLVM would make a branch for each element.
    fn can_mask(&self, access: Access) -> bool {
        match self.isa {
            CpuIsa::Avx512 => true,
            CpuIsa::Avx2 => access.size >= 4,
            CpuIsa::Sse2 => false,
        }
    }

    /// The arena is this thread's alone and has margins, so a blend can stand in for a masked access.
    fn may_touch_idle_lanes(&self, access: Access) -> bool {
        let space = access.original.address().and_then(|address| address.ty().address_space());
        self.isa != CpuIsa::Avx512 && matches!(space, Some(spir::PRIVATE | spir::LOCAL))
    }

    /// Whether all of `wanted` is set, if that is worth asking at run time.
    fn is_all_wanted(&self, wanted: Value, worth_asking: bool) -> Value {
        let wanted = Mask::some(wanted);
        if wanted.lanes.is_constant() || !worth_asking || self.is_huge || !self.mask.maybe_full {
            Value::bool(wanted.is_full())
        } else {
            Mask::some(self.mask.lanes).all(&self.b)
        }
    }

    pub(super) fn masked(
        &self,
        name: &str,
        access: Access,
        result: Type,
        arguments: &[Value],
        pointer: u32,
    ) -> Value {
        let call = self.b.intrinsic(name, result, arguments).alias_like(access.original);
        call.add_attribute(
            Place::Parameter(pointer),
            Attribute::number("align", access.alignment().into()),
        );
        call
    }

    fn read_run(&self, access: Access, start: Value, wanted: Value) -> Value {
        let ty = wanted.ty().with_element(access.element);
        if self.may_touch_idle_lanes(access) {
            return self.b.load(ty, start).set_alignment(access.alignment());
        }
        let has_gaps = ty.lanes() != self.width * access.count;
        let plain = || vec![access.finish(self.b.load(ty, start))];
        let masked =
            || vec![self.masked("llvm.masked.load", access, ty, &[start, wanted, ty.poison()], 0)];
        self.either(self.is_all_wanted(wanted, !has_gaps && !self.can_mask(access)), plain, masked)
            [0]
    }

    fn write_run(&self, access: Access, start: Value, run: Value, wanted: Value) {
        if self.may_touch_idle_lanes(access) && !Mask::some(wanted).is_full() {
            let old = self.read_run(access, start, wanted);
            self.b.store(self.b.select(wanted, run, old), start).set_alignment(access.alignment());
            return;
        }
        let plain = || {
            access.finish(self.b.store(run, start));
            Vec::new()
        };
        let masked = || {
            self.masked("llvm.masked.store", access, Type::void(), &[run, start, wanted], 1);
            Vec::new()
        };
        // AVX2's masked stores are several times slower than plain ones.
        self.either(self.is_all_wanted(wanted, self.isa != CpuIsa::Avx512), plain, masked);
    }

    fn read_pieces(&self, access: Access, addresses: Addresses, length: u32) -> Vec<Value> {
        let (b, addresses) = (&self.b, self.lane_addresses(addresses));
        let read_piece = |first: u32| {
            let count = length.min(access.count - first);
            let load = |&address: &Value| {
                let address = b.offset_by(address, u64::from(first) * access.size);
                transpose::slice(
                    b,
                    access.finish(b.load(access.element.vector(count), address)),
                    0,
                    length,
                )
            };
            let row = |row: usize| {
                transpose::concatenate(
                    b,
                    &addresses[row..].iter().step_by(length as usize).map(load).collect::<Vec<_>>(),
                )
            };
            transpose::squares(b, (0..length as usize).map(row).collect())
                .into_iter()
                .take(count as usize)
        };
        (0..access.count).step_by(length as usize).flat_map(read_piece).collect()
    }

    fn write_pieces(&self, access: Access, addresses: Addresses, length: u32, parts: &[Value]) {
        let (b, addresses) = (&self.b, self.lane_addresses(addresses));
        for (offset, parts) in (0..).step_by(PIECE_SIZE as usize).zip(parts.chunks(length as usize))
        {
            let mut columns = parts.to_vec();
            columns.resize(length as usize, parts[0].ty().poison());
            let rows = transpose::squares(b, columns);
            for (lane, &address) in (0..).zip(&addresses) {
                let piece = transpose::slice(
                    b,
                    rows[(lane % length) as usize],
                    lane / length * length,
                    parts.len() as u32,
                );
                access.finish(b.store(piece, b.offset_by(address, offset)));
            }
        }
    }
}
