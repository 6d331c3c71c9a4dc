//! Each lane's address, in the forms that gathers and scalar accesses take most cheaply.

use trefoil_llvm::{Builder, Opcode, Type, Value};
use trefoil_passes::spir;

use super::Emitter;

/// Where each lane's elements start.
#[derive(Clone, Copy)]
pub enum Addresses {
    Strided {
        base: Value,
        stride: i64,
    },
    /// All lanes are at work, and lie `pitch` bytes apart.
    Column {
        base: Value,
        pitch: Value,
        pointers: Value,
    },
    Scattered(Value),
}

impl Emitter<'_> {
    pub(super) fn advance(&self, addresses: Addresses, bytes: u64) -> Addresses {
        match addresses {
            _ if bytes == 0 => addresses,
            Addresses::Strided { base, stride } => {
                Addresses::Strided { base: self.b.offset_by(base, bytes), stride }
            }
            Addresses::Column { base, pitch, pointers } => {
                let [base, pointers] = [base, pointers].map(|it| self.b.offset_by(it, bytes));
                Addresses::Column { base, pitch, pointers }
            }
            Addresses::Scattered(pointers) => {
                Addresses::Scattered(self.b.offset_by(pointers, bytes))
            }
        }
    }

    fn pointers(&self, addresses: Addresses) -> Value {
        match addresses {
            Addresses::Strided { base, stride } => self.spread(base, stride),
            Addresses::Column { pointers, .. } | Addresses::Scattered(pointers) => pointers,
        }
    }

    /// The lanes' pointers, made from signed 32-bit indices where possible, by which x86 gathers
    /// twice as many lanes at once. An unsigned index is such an index from a base that lies 2³¹
    /// elements further on.
    pub(super) fn narrow_pointers(&self, addresses: Addresses) -> Value {
        let (b, pointers) = (&self.b, self.pointers(addresses));
        match self.split_pointers(pointers) {
            Some((base, Indices { vector, signed }, scale @ (1 | 2 | 4 | 8)))
                if vector.ty().element() == Type::int(32) =>
            {
                let bias = if signed { 0 } else { i64::from(i32::MIN) };
                let middle = b.offset(base, Value::i64(-bias * scale));
                let indices = b.xor(vector, vector.ty().constant(bias));
                b.gep(Type::int(8 * scale as u32), middle, &[indices])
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
        if let Addresses::Column { base, pitch, .. } = addresses {
            return Box::new(move |lane| b.offset(base, b.mul(pitch, Value::i64(lane.into()))));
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

    /// A scalar base, and indices with their scale, if the pointers were made by offsetting one.
    fn split_pointers(&self, pointers: Value) -> Option<(Value, Indices, i64)> {
        let b = &self.b;
        let (base, mut terms) = self.terms_from(pointers, |base| base.ty().is_scalar())?;
        let varying = Vec::from_iter(terms.extract_if(.., |(index, _)| !index.ty().is_scalar()));
        if let [(indices, scale)] = varying[..] {
            let base = b.offset(base, self.sum_of_terms(&terms, Type::int(64)));
            return Some((base, Indices::of(indices), scale));
        }
        // From the start of local memory, the sum of several takes only 32 bits. Its terms may take more.
        let (start, terms) = self.terms_from(pointers, |base| !base.is_instruction())?;
        (start.ty() == Type::pointer(spir::LOCAL)).then(|| {
            (start, Indices::of(self.sum_of_terms(&terms, Type::int(32).vector(self.width))), 1)
        })
    }

    /// Follows offsets back to a base that passes a test. Gives it, and each index with its scale.
    fn terms_from(
        &self,
        mut base: Value,
        test: impl Fn(Value) -> bool,
    ) -> Option<(Value, Vec<(Value, i64)>)> {
        let mut terms = Vec::new();
        while !test(base) {
            let (constant, indices) =
                base.is(Opcode::Gep).then(|| base.gep_offsets(self.layout))?;
            terms.extend(indices.into_iter().chain([(Value::i64(constant), 1)]));
            base = base.operand(0);
        }
        Some((base, terms))
    }

    fn sum_of_terms(&self, terms: &[(Value, i64)], ty: Type) -> Value {
        let b = &self.b;
        terms.iter().fold(ty.zero(), |sum, &(index, scale)| {
            let index = if index.ty().lanes() < ty.lanes() { self.splat(index) } else { index };
            b.add(sum, b.mul(b.resize_signed(index, ty), ty.constant(scale)))
        })
    }
}

/// Array indices in the type that the program computed them in, which is cheaper to take apart.
struct Indices {
    vector: Value,
    signed: bool,
}

impl Indices {
    fn of(indices: Value) -> Self {
        let is_extension = indices.is(Opcode::SExt) || indices.is(Opcode::ZExt);
        let vector = if is_extension { indices.operand(0) } else { indices };
        Self { vector, signed: !indices.is(Opcode::ZExt) }
    }

    fn lane(&self, b: &Builder, lane: i64) -> Value {
        let index = b.extract(self.vector, Value::i64(lane));
        if self.signed {
            b.resize_signed(index, Type::int(64))
        } else {
            b.resize(index, Type::int(64))
        }
    }
}
