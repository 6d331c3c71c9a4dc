//! Keeps a gang's vectors in the order of memory, as one long vector each, if the kernel is
//! [componentwise](crate::analysis::Analysis::componentwise_size). That spares two transpositions.

use trefoil_llvm::{Opcode, Value};
use trefoil_passes::Optimization;

use super::Emitter;
use super::addresses::Addresses;
use super::transpose::concatenate;
use crate::analysis::{Shape, inputs};

pub const FLAT_VECTORS: Optimization = Optimization {
    name: "flat-vectors",
    summary: "Leaves vectors in the order of memory, if the kernel treats all their components alike",
};

impl Emitter<'_> {
    pub(super) fn widen_flat(&self, instruction: Value) -> Vec<Value> {
        if instruction.is(Opcode::Load) {
            return self.load_flat(instruction);
        } else if instruction.is(Opcode::Store) {
            return self.store_flat(instruction);
        }
        let (b, ty) = (&self.b, instruction.ty());
        let operands = Vec::from_iter(inputs(instruction).into_iter().map(|it| self.flat(it)));
        let ty = ty.element().vector(ty.lanes() * self.width);
        vec![match instruction.callee().and_then(|callee| callee.intrinsic_name()) {
            Some(name) => b.intrinsic(&name, ty, &operands).fast_math_like(instruction),
            None => b.copy(instruction, &operands, ty),
        }]
    }

    fn flat(&self, value: Value) -> Value {
        match (self.shape(value), value.ty().lanes()) {
            (_, 1) => self.base(value),
            (Shape::Uniform, count) => {
                self.b.permute(self.base(value), (0..count * self.width).map(|at| at % count))
            }
            _ => self.values[&value].parts[0],
        }
    }

    /// A varying vector's components, each for all lanes.
    pub(super) fn transposed(&self, value: Value) -> Vec<Value> {
        let (flat, count) = (self.flat(value), value.ty().lanes());
        let part = |part| self.b.permute(flat, (0..self.width).map(|lane| lane * count + part));
        (0..count).map(part).collect()
    }

    /// Whether the gang's elements are sure to lie one after another, with no idle lane among them.
    fn is_dense(&self, address: Value) -> Value {
        if self.mask.is_full() { self.holds(address) } else { Value::bool(false) }
    }

    fn load_flat(&self, load: Value) -> Vec<Value> {
        let (b, address, count) = (&self.b, load.operand(0), load.ty().lanes());
        let access = self.access(load, load.ty()).expect("its elements are plain");
        let ty = access.element.vector(count * self.width);
        let by_parts = || {
            let order = (0..ty.lanes()).map(|at| at % count * self.width + at / count);
            vec![b.permute(concatenate(b, &self.load(load)), order)]
        };
        let whole = || vec![access.finish(b.load(ty, self.base(address)))];
        self.either(self.is_dense(address), whole, by_parts)
    }

    fn store_flat(&self, store: Value) -> Vec<Value> {
        let (value, address) = (store.operand(0), store.operand(1));
        let access = self.access(store, value.ty()).expect("its elements are plain");
        let (flat, count) = (self.flat(value), access.count);
        let whole = || {
            let (base, stride) = (self.base(address), i64::from(count) * access.size as i64);
            let write = |access| self.write_rising(access, base, flat);
            self.with_temporality(access, Addresses::Strided { base, stride }, write);
            Vec::new()
        };
        self.either(self.is_dense(address), whole, || self.store(store))
    }
}
