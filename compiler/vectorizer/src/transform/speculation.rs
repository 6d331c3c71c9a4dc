//! The scalar tests that tell whether a speculated stride holds.

use trefoil_llvm::{IntPredicate, Opcode, Value};
use trefoil_passes::Optimization;

use super::Emitter;
use super::lanes::Mask;
use crate::analysis::inputs;
use crate::analysis::{Rule, Shape};

pub const STRADDLED_ROWS: Optimization = Optimization {
    name: "straddled-rows",
    summary: "Reaches bytes lane by lane without a loop, if their index is cut into short rows",
};

impl Emitter<'_> {
    /// Whether an address so often lacks its stride that this case is worth code for each lane.
    pub(super) fn often_fails(&self, address: Value) -> bool {
        self.mask.is_full()
            && self.analysis.straddles_rows(address)
            && self.applies(&STRADDLED_ROWS)
    }

    /// The first lane's value, and whether the others follow at `stride`.
    pub(super) fn speculate(&self, instruction: Value, stride: i64) -> (Value, Value) {
        let b = &self.b;
        let rule = self.analysis.rule(instruction);
        if rule == Rule::Select {
            return self.speculate_select(instruction, stride);
        }
        let first = self.emit_base(instruction, Shape::Speculated(stride));
        let other = |operand: u32| self.base(instruction.operand(1 - operand));
        let one = || instruction.ty().constant(1);
        let tests = match rule {
            Rule::Linear | Rule::Select => Vec::new(),
            Rule::Ends { operand, signed } => {
                self.ends_agree(instruction, operand, signed, first, stride)
            }
            Rule::LowMask { operand } => {
                let mask = other(operand);
                let is_low =
                    b.icmp(IntPredicate::Eq, b.and(mask, b.add(mask, one())), mask.ty().zero());
                [self.ends_agree(instruction, operand, false, first, stride), vec![is_low]].concat()
            }
            Rule::HighBits { operand } => {
                let (start, end, in_order) = self.ends(instruction.operand(operand), false);
                let bits = other(operand);
                let below_lowest = b.and(b.not(bits), b.sub(bits, one()));
                vec![in_order, b.icmp(IntPredicate::Ule, b.xor(start, end), below_lowest)]
            }
            Rule::UnitFactor { operand } => vec![b.icmp(IntPredicate::Eq, other(operand), one())],
        };
        let operands = inputs(instruction).into_iter().map(|operand| self.holds(operand));
        (first, operands.chain(tests).fold(Value::bool(true), |all, test| self.both(all, test)))
    }

    /// The conjunction of two tests. The second may be poison where the first is false.
    fn both(&self, first: Value, second: Value) -> Value {
        match (first.as_int(), second.as_int()) {
            (Some(-1), _) => second,
            (_, Some(-1)) => first,
            _ => self.b.select(first, second, Value::bool(false)),
        }
    }

    /// The first and last lanes of a strided integer, and whether it does not wrap between them.
    pub(super) fn ends(&self, value: Value, signed: bool) -> (Value, Value, Value) {
        let stride = self.shape(value).stride().expect("the operand has a stride");
        let start = self.base(value);
        let end = self.b.add(start, start.ty().constant(stride * i64::from(self.width - 1)));
        let (low, high) = if stride < 0 { (end, start) } else { (start, end) };
        (
            start,
            end,
            self.b.icmp(if signed { IntPredicate::Sle } else { IntPredicate::Ule }, low, high),
        )
    }

    fn ends_agree(
        &self,
        instruction: Value,
        operand: u32,
        signed: bool,
        first: Value,
        stride: i64,
    ) -> Vec<Value> {
        let b = &self.b;
        let (_, end, in_order) = self.ends(instruction.operand(operand), signed);
        if matches!(instruction.opcode(), Some(Opcode::SExt | Opcode::ZExt)) {
            return vec![in_order];
        }
        let mut operands: Vec<_> =
            inputs(instruction).into_iter().map(|operand| self.base(operand)).collect();
        operands[operand as usize] = end;
        let last = b.copy(instruction, &operands, instruction.ty());
        last.drop_poison_flags();
        let rise = first.ty().constant(stride * i64::from(self.width - 1));
        vec![in_order, b.icmp(IntPredicate::Eq, b.sub(last, first), rise)]
    }

    fn speculate_select(&self, select: Value, stride: i64) -> (Value, Value) {
        let b = &self.b;
        let otherwise = (select.ty().zero(), Value::bool(false));
        self.arms(select, stride).into_iter().fold(otherwise, |rest, (arm, chosen)| {
            (b.select(chosen, self.base(arm), rest.0), b.select(chosen, self.holds(arm), rest.1))
        })
    }

    /// The arms of a select that have `stride`, each with a test of whether all lanes choose it.
    pub(super) fn arms(&self, select: Value, stride: i64) -> Vec<(Value, Value)> {
        let b = &self.b;
        let condition = self.vector(select.operand(0));
        // Idle lanes may choose as they like.
        let chosen_by_all = |choice: Value| {
            Mask::some(self.mask.choose(b, b.freeze(choice), choice.ty().constant(-1))).all(b)
        };
        [(select.operand(1), condition), (select.operand(2), b.not(condition))]
            .into_iter()
            .filter(|&(arm, _)| self.shape(arm).stride() == Some(stride))
            .map(|(arm, choice)| (arm, chosen_by_all(choice)))
            .collect()
    }
}
