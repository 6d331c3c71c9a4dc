//! Widens loads and stores.

use trefoil_llvm::{Attribute, Place, Type, Value};

use super::Emitter;
use super::addresses::Addresses;
use super::arithmetic::scalar_bits;
use super::lanes::put_together;
use super::nontemporal;
use crate::ONE_THREAD;
use crate::analysis::{SPECULATE_STRIDES, Shape};
use trefoil_passes::spir;

/// A load or a store of `count` adjacent elements for each lane.
#[derive(Clone, Copy)]
pub struct Access {
    pub original: Value,
    pub element: Type,
    pub size: u64,
    pub count: u32,
    /// Whether it is a non-temporal store, which must be of whole, aligned lines.
    pub is_non_temporal: bool,
}

impl Access {
    pub fn alignment(self) -> u32 {
        self.original.alignment().min(self.size as u32)
    }

    /// Whether it is to private or local memory, which lie in a thread's arena.
    pub fn is_in_arena(self) -> bool {
        let space = self.original.address().and_then(|address| address.ty().address_space());
        matches!(space, Some(spir::PRIVATE | spir::LOCAL))
    }

    pub fn finish(self, made: Value) -> Value {
        made.set_alignment(self.alignment()).alias_like(self.original);
        if self.is_non_temporal {
            made.set_alignment(nontemporal::size(made) as u32)
                .set_metadata("nontemporal", Value::node(&[Value::i32(1)]));
        }
        made
    }

    /// The same access with wider elements. A `uchar4` is best moved as one `uint`, and a `uchar16`
    /// as four.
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
}

impl Emitter<'_> {
    pub(super) fn access(&self, original: Value, ty: Type) -> Option<Access> {
        let element = ty.element();
        let bits = scalar_bits(element);
        let is_plain = element.is_scalar()
            && matches!(bits, 8 | 16 | 32 | 64)
            && !(original.is_atomic() && self.needs_lock(original));
        is_plain.then_some(Access {
            original,
            element,
            size: (bits / 8).into(),
            count: ty.lanes(),
            is_non_temporal: false,
        })
    }

    /// Loads from a uniform address, element by element. A broadcast from memory is free, and one
    /// from a vector's element is not.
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
        let packed = access.packed();
        self.with_addresses(packed.unwrap_or(access), |addresses| match packed {
            Some(packed) => self.recut(&self.read(packed, addresses), access.element),
            None => self.read(access, addresses),
        })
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
            self.with_temporality(access, addresses, |access| {
                self.write(access, addresses, &parts)
            });
            Vec::new()
        })
    }

    /// Keeps a volatile or atomic access in its place with a fence, since masked accesses cannot be
    /// marked as either.
    fn keep_order(&self, access: Value) {
        if (access.is_volatile() || access.is_atomic())
            && access.address().is_some_and(|address| address.ty() != Type::pointer(spir::PRIVATE))
        {
            self.b.fence(
                trefoil_llvm::Ordering::LLVMAtomicOrderingSequentiallyConsistent,
                ONE_THREAD,
            );
        }
    }

    fn with_addresses(&self, access: Access, emit: impl Fn(Addresses) -> Vec<Value>) -> Vec<Value> {
        let address = access.original.address().expect("it is a load or a store");
        let strided = |stride| emit(Addresses::Strided { base: self.base(address), stride });
        match self.shape(address) {
            Shape::Uniform => strided(0),
            Shape::Strided { stride, .. } => strided(stride),
            Shape::Speculated(stride) => {
                self.applies(&SPECULATE_STRIDES);
                let (holds, failed) =
                    (self.holds(address), || self.without_stride(access, address, &emit));
                // A column's factor is seldom 1, so there the speculated stride is the rare way.
                if self.analysis.probable_stride(address).is_none()
                    && self.analysis.may_be_column(address)
                {
                    self.either(self.b.not(holds), failed, || strided(stride))
                } else {
                    self.either(holds, || strided(stride), failed)
                }
            }
            Shape::Varying => emit(Addresses::Scattered(self.vector(address))),
        }
    }

    /// An access for the case that its speculated stride does not hold.
    fn without_stride(
        &self,
        access: Access,
        address: Value,
        emit: impl Fn(Addresses) -> Vec<Value>,
    ) -> Vec<Value> {
        let (pointers, is_probable) =
            (self.vector(address), self.analysis.probable_stride(address).is_some());
        let scattered = || emit(Addresses::Scattered(pointers));
        // What seldom runs may be a loop, which spares the build some code for each lane.
        let needs_no_loop =
            || is_probable && self.scatters_at_once(access) || self.often_fails(address);
        let last_resort =
            || if needs_no_loop() { scattered() } else { self.replicate(access.original) };
        match self.pitch(address) {
            Some((pitch, is_column)) => {
                let column =
                    || emit(Addresses::Column { base: self.base(address), pitch, pointers });
                self.either(is_column, column, last_resort)
            }
            None if is_probable => last_resort(),
            None => scattered(),
        }
    }

    fn read(&self, access: Access, addresses: Addresses) -> Vec<Value> {
        let b = &self.b;
        let one_by_one = || {
            let single = Access { count: 1, ..access };
            (0..access.count)
                .flat_map(|index| {
                    self.read(single, self.advance(addresses, u64::from(index) * access.size))
                })
                .collect()
        };
        match (addresses, self.element_stride(access, addresses), self.segment_length(access)) {
            (Addresses::Strided { base, .. }, Some(0), _) if access.count == 1 => {
                vec![self.splat(access.finish(b.load(access.element, base)))]
            }
            (_, Some(stride), _) if stride.unsigned_abs() <= 1 && access.count > 1 => one_by_one(),
            (_, _, Some(length)) => self.load_segments(access, addresses, length),
            (Addresses::Strided { base, .. }, Some(stride), _)
                if self.interleaves(access, stride) =>
            {
                self.load_interleaved(access, base, stride)
            }
            _ if access.count > 1 => one_by_one(),
            (Addresses::Strided { .. }, ..) => vec![self.gather(access, addresses)],
            _ => {
                let gather = || self.gather(access, addresses);
                vec![self.look_up(access, gather).unwrap_or_else(gather)]
            }
        }
    }

    fn write(&self, access: Access, addresses: Addresses, parts: &[Value]) {
        let b = &self.b;
        let one_by_one = || {
            for (index, &part) in (0..).zip(parts) {
                self.write(
                    Access { count: 1, ..access },
                    self.advance(addresses, index * access.size),
                    &[part],
                );
            }
        };
        // A predicated store can leave gaps out, and fills a cache line at once.
        let prefers_interleaved = |stride, has_segments: bool| match self.processor.has_predicates()
        {
            true => !has_segments || !access.has_gaps(stride),
            false => !has_segments && !access.has_gaps(stride),
        };
        match (addresses, self.element_stride(access, addresses), self.segment_length(access)) {
            (Addresses::Strided { base, .. }, Some(0), _) if access.count == 1 => {
                // The last lane wins, as it would if the lanes took turns.
                let lane = self.mask.last(b, Type::int(32));
                access.finish(b.store(b.extract(parts[0], lane), base));
            }
            (_, Some(stride), _) if stride.unsigned_abs() <= 1 && access.count > 1 => one_by_one(),
            (Addresses::Strided { base, .. }, Some(stride), length)
                if prefers_interleaved(stride, length.is_some())
                    && self.interleaves(access, stride) =>
            {
                self.store_interleaved(access, base, stride, parts)
            }
            (_, _, Some(length)) => self.store_segments(access, addresses, length, parts),
            _ if access.count > 1 => one_by_one(),
            _ => self.scatter(access, addresses, parts[0]),
        }
    }

    fn element_stride(&self, access: Access, addresses: Addresses) -> Option<i64> {
        let Addresses::Strided { stride, .. } = addresses else { return None };
        (stride % access.size as i64 == 0).then(|| stride / access.size as i64)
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
}
