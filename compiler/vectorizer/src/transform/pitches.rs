//! Finds the distance between lanes that walk down a column, as in `a[id * n + k]`.
//!
//! It is no stride, as only the launch tells it. But with it, each lane's address is a scalar sum.

use trefoil_llvm::{IntPredicate, Opcode, Type, Value};
use trefoil_passes::Optimization;

use super::{Emitter, scalar_bits};
use crate::analysis::Shape;
use crate::cost::budget;

pub const COLUMN_PITCHES: Optimization = Optimization {
    name: "column-pitches",
    summary: "Reaches lanes that lie a uniform pitch apart with plain accesses, in place of a gather",
};

impl Emitter<'_> {
    /// The bytes from each lane's address to the next one's, and whether no index wraps on the way.
    pub(super) fn pitch(&self, address: Value) -> Option<(Value, Value)> {
        (self.mask.is_full() && self.analysis.may_be_column(address)).then_some(())?;
        let mut no_wrap = Value::bool(true);
        let pitch = self.distance(address, &mut no_wrap, budget::DEPTH)?;
        self.applies(&COLUMN_PITCHES).then_some((pitch, no_wrap))
    }

    /// What a value grows by from lane to lane, in the wrapping arithmetic of its type. Each
    /// extension on the way adds its test to `no_wrap`.
    fn distance(&self, value: Value, no_wrap: &mut Value, depth: u32) -> Option<Value> {
        use Opcode::*;
        let (b, shape, ty) = (&self.b, self.shape(value), Type::int(scalar_bits(value.ty())));
        if shape.is_sure() {
            return shape.stride().map(|stride| ty.constant(stride));
        }
        let depth = depth.checked_sub(1).filter(|_| shape != Shape::Varying)?;
        let mut of = |operand| self.distance(operand, no_wrap, depth);
        let is_uniform = |operand| self.shape(operand) == Shape::Uniform;
        match (value.opcode()?, &value.operands()[..]) {
            (opcode @ (Add | Sub), &[left, right]) => Some(b.binary(opcode, of(left)?, of(right)?)),
            (Or, &[left, right]) if value.is_disjoint() => Some(b.add(of(left)?, of(right)?)),
            (Shl, &[own, shift]) if shift.is_constant() => Some(b.shl(of(own)?, shift)),
            (Mul, &[own, factor] | &[factor, own]) if is_uniform(factor) => {
                Some(b.mul(of(own)?, self.base(factor)))
            }
            (Trunc, &[own]) => Some(b.resize(of(own)?, ty)),
            (opcode @ (SExt | ZExt), &[own])
                if own.ty().int_bits() <= Some(32) && ty == Type::int(64) =>
            {
                let (step, first) = (b.resize_signed(of(own)?, ty), self.base(value));
                let is_signed = opcode == SExt || value.is_non_negative();
                // Between only two lanes, the step itself might not fit.
                if is_signed && self.width > 2 && self.cannot_wrap(own, depth) {
                    return Some(step);
                }
                let last = b.add(first, b.mul(step, Value::i64(i64::from(self.width) - 1)));
                let wrapped = b.cast(opcode, b.resize(last, own.ty()), ty);
                *no_wrap = b.and(*no_wrap, b.icmp(IntPredicate::Eq, wrapped, last));
                Some(step)
            }
            (Gep, &[start, ..]) => {
                let terms =
                    value.gep_offsets(self.layout).1.into_iter().filter(|it| !is_uniform(it.0));
                terms.into_iter().try_fold(of(start)?, |sum, (index, scale)| {
                    (index.ty() == ty).then_some(())?;
                    Some(b.add(sum, b.mul(of(index)?, Value::i64(scale))))
                })
            }
            // A symmetric matrix is read along a row on one side of its diagonal, and down a column on the other.
            (Select, _) if self.analysis.may_be_column(value) => {
                let (mut pitch, mut is_regular) = (ty.zero(), Value::bool(false));
                for (arm, chosen) in self.arms(value, shape.stride()?) {
                    let mut no_wrap = Value::bool(true);
                    pitch = b.select(chosen, self.distance(arm, &mut no_wrap, depth)?, pitch);
                    is_regular = b.select(chosen, no_wrap, is_regular);
                }
                *no_wrap = b.and(*no_wrap, is_regular);
                Some(pitch)
            }
            (Phi, &[first, next] | &[next, first]) if self.moves_uniformly(value, next) => {
                of(first)
            }
            _ => None,
        }
    }

    fn cannot_wrap(&self, value: Value, depth: u32) -> bool {
        use Opcode::*;
        let operands = match value.opcode() {
            _ if self.shape(value).is_exact() => return true,
            Some(Add | Sub | Mul | Shl) if value.no_signed_wrap() => value.operands(),
            Some(Or) if value.is_disjoint() => value.operands(),
            Some(Select) => value.operands().split_off(1),
            _ => return false,
        };
        depth > 0 && operands.into_iter().all(|it| self.cannot_wrap(it, depth - 1))
    }

    /// Whether `next` is a loop's `phi`, with the same added in all lanes.
    fn moves_uniformly(&self, phi: Value, next: Value) -> bool {
        let is_own = |operand: &Value| self.shape(*operand) != Shape::Uniform;
        (next.is(Opcode::Add) || next.is(Opcode::Gep))
            && next.operands().into_iter().filter(is_own).eq([phi])
            && (next.is(Opcode::Add) || next.operand(0) == phi)
            && !self.analysis.is_join(self.analysis.flow.id(phi.block()))
    }
}
