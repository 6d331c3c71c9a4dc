//! Scalar tests that decide a comparison for a whole gang.
//!
//! `id < n` holds in all lanes if it does in the first and the last. Most gangs are then
//! sent to the code for a full mask, or past all code, without any mask being computed.

use trefoil_llvm::{IntPredicate, Opcode, Value};

use super::Emitter;
use crate::analysis::Shape;
use crate::cost::budget;
use trefoil_passes::analysis::flow::Edge;

/// What the scalar tests tell of a gang's lanes. They are conservative: each may be false although
/// its claim is true.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub surely_all: Value,
    pub surely_none: Value,
}

impl Bounds {
    fn negated(self) -> Self {
        Self { surely_all: self.surely_none, surely_none: self.surely_all }
    }
}

impl Emitter<'_> {
    /// The bounds on which lanes take an edge, of those that ran the block that it leaves.
    pub(super) fn edge_bounds(&self, (from, to): Edge) -> Option<Bounds> {
        let blocks = &self.analysis.flow.blocks;
        let condition =
            blocks[from].condition().filter(|_| blocks[from].terminator().is(Opcode::Br))?;
        // Elsewhere a failed speculation would cost a gang its code for a full mask.
        let speculates = blocks[from].rare_successor().is_some();
        let bounds = self.bounds(condition, speculates, budget::DEPTH)?;
        let bounds = Bounds {
            surely_all: self.b.freeze(bounds.surely_all),
            surely_none: self.b.freeze(bounds.surely_none),
        };
        Some(if blocks[from].successors()[0] == blocks[to] { bounds } else { bounds.negated() })
    }

    fn bounds(&self, condition: Value, speculates: bool, depth: u32) -> Option<Bounds> {
        let b = &self.b;
        if self.shape(condition) == Shape::Uniform {
            let value = b.freeze(self.base(condition));
            return Some(Bounds { surely_all: value, surely_none: b.not(value) });
        }
        let operand =
            |index| self.bounds(condition.operand(index), speculates, depth.checked_sub(1)?);
        let both = |left: Bounds, right: Bounds| Bounds {
            surely_all: b.and(left.surely_all, right.surely_all),
            surely_none: b.or(left.surely_none, right.surely_none),
        };
        let either = |left: Bounds, right: Bounds| both(left.negated(), right.negated()).negated();
        let is = |index, value| condition.operand(index) == Value::bool(value);
        match condition.opcode()? {
            Opcode::And => Some(both(operand(0)?, operand(1)?)),
            Opcode::Or => Some(either(operand(0)?, operand(1)?)),
            Opcode::Select if is(2, false) => Some(both(operand(0)?, operand(1)?)),
            Opcode::Select if is(1, true) => Some(either(operand(0)?, operand(2)?)),
            Opcode::Xor if is(1, true) => Some(operand(0)?.negated()),
            Opcode::ICmp => self.comparison_bounds(condition, speculates),
            _ => None,
        }
    }

    fn comparison_bounds(&self, comparison: Value, speculates: bool) -> Option<Bounds> {
        use IntPredicate::*;
        let (b, predicate) = (&self.b, comparison.int_predicate()?);
        let (strided, stride) = match self.analysis.input_shapes(comparison)[..] {
            [Shape::Strided { stride, .. }, Shape::Uniform] => (0, stride),
            [Shape::Uniform, Shape::Strided { stride, .. }] => (1, stride),
            [Shape::Speculated(stride), Shape::Uniform] if speculates => (0, stride),
            [Shape::Uniform, Shape::Speculated(stride)] if speculates => (1, stride),
            _ => return None,
        };
        let (value, limit) =
            (comparison.operand(strided), b.freeze(self.base(comparison.operand(1 - strided))));
        let span = stride.unsigned_abs().checked_mul(self.width.into())?;
        if span >> (value.ty().int_bits()? - 1) != 0 {
            return None;
        }

        let (first, last, in_order) = self.ends(value, matches!(predicate, Slt | Sle | Sgt | Sge));
        let [first, last, in_order] = [first, last, in_order].map(|scalar| b.freeze(scalar));
        let holds = b.freeze(self.holds(value));
        if matches!(predicate, Eq | Ne) {
            let (low, high) = if stride < 0 { (last, first) } else { (first, last) };
            let missed = Bounds {
                surely_all: Value::bool(false),
                surely_none: b.and(holds, b.icmp(Ugt, b.sub(limit, low), b.sub(high, low))),
            };
            return Some(if predicate == Eq { missed } else { missed.negated() });
        }
        let [first, last] = [first, last].map(|end| {
            if strided == 0 { b.icmp(predicate, end, limit) } else { b.icmp(predicate, limit, end) }
        });
        let in_order = b.and(holds, in_order);
        Some(Bounds {
            surely_all: b.and(in_order, b.and(first, last)),
            surely_none: b.and(in_order, b.not(b.or(first, last))),
        })
    }
}
