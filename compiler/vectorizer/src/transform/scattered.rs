//! Gathers and scatters: accesses in which each lane has an address of its own.

use trefoil_llvm::{Builder, Opcode, Type, Value};

use super::Emitter;
use super::memory::Access;

/// Where each lane's elements start.
#[derive(Clone, Copy)]
pub enum Addresses {
    Strided { base: Value, stride: i64 },
    Scattered(Value),
}

impl Emitter<'_> {
    pub(super) fn advance(&self, addresses: Addresses, bytes: u64) -> Addresses {
        match addresses {
            _ if bytes == 0 => addresses,
            Addresses::Strided { base, stride } => {
                Addresses::Strided { base: self.b.offset_by(base, bytes), stride }
            }
            Addresses::Scattered(pointers) => {
                Addresses::Scattered(self.b.offset_by(pointers, bytes))
            }
        }
    }

    fn pointers(&self, addresses: Addresses) -> Value {
        match addresses {
            Addresses::Strided { base, stride } => self.spread(base, stride),
            Addresses::Scattered(pointers) => pointers,
        }
    }

    /// The lanes' pointers, made from signed 32-bit indices where possible, by which x86 gathers
    /// twice as many lanes at once. An unsigned index is such an index from a base that lies 2³¹
    /// elements further on.
    fn narrow_pointers(&self, addresses: Addresses) -> Value {
        let (b, pointers) = (&self.b, self.pointers(addresses));
        match self.split_pointers(pointers) {
            Some((base, Indices { vector, signed: false }, scale @ (1 | 2 | 4 | 8)))
                if vector.ty().element() == Type::int(32) =>
            {
                let signed = b.xor(vector, vector.ty().constant(i32::MIN.into()));
                let middle = b.offset(base, Value::i64(scale << 31));
                b.gep(Type::int(8 * scale as u32), middle, &[signed])
            }
            _ => pointers,
        }
    }

    /// An address for each lane, which for idle ones is the dummy. Each is computed only when it is
    /// asked for, since there are not the registers for all.
    pub(super) fn lane_addresses(&self, addresses: Addresses) -> Box<dyn Fn(u32) -> Value + '_> {
        let b = &self.b;
        if let (Addresses::Strided { base, stride }, true) = (addresses, self.mask.is_full()) {
            return Box::new(move |lane| {
                b.offset(base, Value::i64(stride.wrapping_mul(lane.into())))
            });
        }
        let pointers = self.pointers(addresses);
        if let Some((base, indices, scale)) =
            self.split_pointers(pointers).filter(|_| self.mask.is_full())
        {
            return Box::new(move |lane| {
                b.offset(base, b.mul(indices.lane(b, lane.into()), Value::i64(scale)))
            });
        }
        let dummy = b.cast(Opcode::AddrSpaceCast, self.dummy, pointers.ty().element());
        let pointers = self.mask.choose(b, pointers, self.splat(dummy));
        Box::new(move |lane| b.extract(pointers, Value::i64(lane.into())))
    }

    /// The same for a full mask, where each lane's access may depend on the last one's.
    ///
    /// Zen 4 takes a register that is filled straight from a vector to be unchanged. It forwards
    /// each lane's store to the next one's load and starts over, which takes ten times as long.
    /// So each address comes out of an addition that LLVM cannot fold away.
    pub(super) fn summed_addresses(&self, pointers: Value) -> impl Fn(u32) -> Value {
        let (b, long) = (&self.b, Type::int(64));
        let (base, indices, scale) = self.split_pointers(pointers).unwrap_or_else(|| {
            let first = b.extract(pointers, Value::i32(0));
            let bits = |pointers| b.cast(Opcode::PtrToInt, pointers, long.vector(self.width));
            let vector = b.sub(bits(pointers), bits(self.splat(first)));
            (first, Indices { vector, signed: true }, 1)
        });
        move |lane| b.opaque(b.offset(base, b.mul(indices.lane(b, lane.into()), Value::i64(scale))))
    }

    /// A scalar base, and indices with their scale, if that is how the pointers were made.
    fn split_pointers(&self, pointers: Value) -> Option<(Value, Indices, i64)> {
        let base = pointers
            .is(Opcode::Gep)
            .then(|| pointers.operand(0))
            .filter(|base| base.ty().is_scalar())?;
        let (constant, terms) = pointers.gep_offsets(self.layout);
        let &[(indices, scale)] = terms.as_slice() else { return None };
        let is_extension = indices.is(Opcode::SExt) || indices.is(Opcode::ZExt);
        let indices = Indices {
            vector: if is_extension { indices.operand(0) } else { indices },
            signed: !indices.is(Opcode::ZExt),
        };
        Some((self.b.offset(base, Value::i64(constant)), indices, scale))
    }

    /// Whether each lane's address is a constant away from the first's, which makes plain loads cheaper than a gather.
    fn is_regular(&self, addresses: Addresses) -> bool {
        matches!(addresses, Addresses::Strided { .. }) && self.mask.is_full()
    }

    /// Whether there is a gather or scatter instruction for the access.
    pub(super) fn scatters_at_once(&self, access: Access) -> bool {
        match access.original.is(Opcode::Load) {
            true => self.processor.can_gather(access.size),
            false => self.processor.can_scatter(access.size),
        }
    }

    pub(super) fn gather(&self, access: Access, addresses: Addresses) -> Value {
        let (b, ty) = (&self.b, access.element.vector(self.width));
        if self.scatters_at_once(access) && !self.is_regular(addresses) {
            return self.masked(
                "llvm.masked.gather",
                access,
                ty,
                &[self.narrow_pointers(addresses), self.mask.lanes, ty.poison()],
                0,
            );
        }
        let address = self.lane_addresses(addresses);
        (0..self.width).fold(ty.poison(), |vector, lane| {
            let element = access.finish(b.load(access.element, address(lane)));
            b.insert(vector, element, Value::i32(lane as i32))
        })
    }

    pub(super) fn scatter(&self, access: Access, addresses: Addresses, vector: Value) {
        if self.scatters_at_once(access) {
            self.masked(
                "llvm.masked.scatter",
                access,
                Type::void(),
                &[vector, self.narrow_pointers(addresses), self.mask.lanes],
                1,
            );
            return;
        }
        let address = self.lane_addresses(addresses);
        for lane in 0..self.width {
            let element = self.b.extract(vector, Value::i32(lane as i32));
            access.finish(self.b.store(element, address(lane)));
        }
    }
}

/// Array indices in the type that the program computed them in, which is cheaper to take apart.
struct Indices {
    vector: Value,
    signed: bool,
}

impl Indices {
    fn lane(&self, b: &Builder, lane: i64) -> Value {
        let index = b.extract(self.vector, Value::i64(lane));
        if self.signed {
            b.resize_signed(index, Type::int(64))
        } else {
            b.resize(index, Type::int(64))
        }
    }
}
