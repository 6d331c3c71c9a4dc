//! Operators and conversions on scalars and vectors. Each has a result for all operands, the
//! one that WGSL defines, so no index can be undefined.

use naga::proc::min_max_float_representable_by;
use naga::{BinaryOperator, RelationalFunction, Scalar, ScalarKind, UnaryOperator};
use trefoil_llvm::{FloatPredicate, IntPredicate, Opcode, TypeKind, Value};

use super::kernel::Kernel;
use super::{Result, types};
use crate::mangling::signed;
use trefoil_passes::spir;

pub fn bits_of(value: Value) -> u32 {
    match value.ty().element().kind() {
        TypeKind::Int(bits) | TypeKind::Float(bits) => bits,
        _ => 0,
    }
}

impl Kernel<'_> {
    /// Calls a built-in function whose result is like its first operand.
    pub fn apply(&self, name: &str, scalar: Scalar, operands: &[Value]) -> Result<Value> {
        let arguments = operands.iter().map(|&each| signed(each, scalar.kind == ScalarKind::Sint));
        self.call(name, operands[0].ty(), &arguments.collect::<std::result::Result<Vec<_>, _>>()?)
    }

    /// Makes a scalar as long as `model`.
    pub fn spread(&self, value: Value, model: Value) -> Value {
        let lanes = model.ty().lanes();
        if value.ty().lanes() < lanes { self.b.splat(value, lanes) } else { value }
    }

    /// Takes a scalar for either operand.
    pub fn float(&self, opcode: Opcode, x: Value, y: Value) -> Value {
        spir::relax(self.b.binary(opcode, self.spread(x, y), self.spread(y, x)), self.options)
    }

    pub fn unary(&self, op: UnaryOperator, scalar: Scalar, x: Value) -> Value {
        match op {
            UnaryOperator::Negate if scalar.kind == ScalarKind::Float => self.b.fneg(x),
            UnaryOperator::Negate => self.b.sub(x.ty().zero(), x),
            UnaryOperator::LogicalNot | UnaryOperator::BitwiseNot => self.b.not(x),
        }
    }

    pub fn binary(&self, op: BinaryOperator, scalar: Scalar, x: Value, y: Value) -> Result<Value> {
        use {BinaryOperator::*, FloatPredicate::*, IntPredicate::*};
        let (b, x, y) = (&self.b, self.spread(x, y), self.spread(y, x));
        let (is_float, is_signed) =
            (scalar.kind == ScalarKind::Float, scalar.kind == ScalarKind::Sint);
        let compare = |float, signed, unsigned| match scalar.kind {
            ScalarKind::Float => b.fcmp(float, x, y),
            ScalarKind::Sint => b.icmp(signed, x, y),
            _ => b.icmp(unsigned, x, y),
        };
        let arithmetic = |float, integer| {
            if is_float { self.float(float, x, y) } else { b.binary(integer, x, y) }
        };
        Ok(match op {
            Add => arithmetic(Opcode::FAdd, Opcode::Add),
            Subtract => arithmetic(Opcode::FSub, Opcode::Sub),
            Multiply => arithmetic(Opcode::FMul, Opcode::Mul),
            Divide if is_float => self.float(Opcode::FDiv, x, y),
            Modulo if is_float => self.apply("fmod", scalar, &[x, y])?,
            Divide => self.divide(if is_signed { Opcode::SDiv } else { Opcode::UDiv }, x, y),
            Modulo => self.divide(if is_signed { Opcode::SRem } else { Opcode::URem }, x, y),
            Equal => compare(LLVMRealOEQ, Eq, Eq),
            NotEqual => compare(LLVMRealUNE, Ne, Ne),
            Less => compare(LLVMRealOLT, Slt, Ult),
            LessEqual => compare(LLVMRealOLE, Sle, Ule),
            Greater => compare(LLVMRealOGT, Sgt, Ugt),
            GreaterEqual => compare(LLVMRealOGE, Sge, Uge),
            And | LogicalAnd => b.and(x, y),
            InclusiveOr | LogicalOr => b.or(x, y),
            ExclusiveOr => b.xor(x, y),
            ShiftLeft => self.shift(Opcode::Shl, x, y),
            ShiftRight => self.shift(if is_signed { Opcode::AShr } else { Opcode::LShr }, x, y),
        })
    }

    /// Where there is no quotient, the divisor is 1.
    fn divide(&self, opcode: Opcode, x: Value, y: Value) -> Value {
        let (b, ty) = (&self.b, x.ty());
        let is = |value, number| b.icmp(IntPredicate::Eq, value, ty.constant(number));
        let mut fails = is(y, 0);
        if let Opcode::SDiv | Opcode::SRem = opcode {
            fails = b.or(fails, b.and(is(y, -1), is(x, -1 << (bits_of(x) - 1))));
        }
        b.binary(opcode, x, b.select(fails, ty.constant(1), y))
    }

    /// By the distance modulo the width.
    pub fn shift(&self, opcode: Opcode, x: Value, distance: Value) -> Value {
        let distance = self.b.resize(self.spread(distance, x), x.ty());
        self.b.binary(opcode, x, self.b.and(distance, x.ty().constant(i64::from(bits_of(x)) - 1)))
    }

    pub fn convert(&self, x: Value, from: Scalar, to: Scalar) -> Result<Value> {
        use ScalarKind::*;
        let (b, ty) = (&self.b, x.ty().with_element(types::scalar(to)));
        Ok(match (from.kind, to.kind) {
            (Float, Bool) => b.fcmp(FloatPredicate::LLVMRealUNE, x, x.ty().zero()),
            (_, Bool) => b.icmp(IntPredicate::Ne, x, x.ty().zero()),
            (Float, Float) if to.width < from.width => b.cast(Opcode::FpTrunc, x, ty),
            (Float, Float) => b.cast(Opcode::FpExt, x, ty),
            (Float, _) => {
                let (least, most) = min_max_float_representable_by(from, to);
                let x = self.clamp(from, x, types::literal(least), types::literal(most))?;
                b.cast(if to.kind == Sint { Opcode::FpToSi } else { Opcode::FpToUi }, x, ty)
            }
            (Sint, Float) => b.cast(Opcode::SiToFp, x, ty),
            (_, Float) => b.cast(Opcode::UiToFp, x, ty),
            (Sint, _) => b.resize_signed(x, ty),
            _ => b.resize(x, ty),
        })
    }

    /// `name` is `min` or `max`. Of a number and a NaN, it gives the number.
    pub fn extreme(&self, name: &str, scalar: Scalar, x: Value, y: Value) -> Result<Value> {
        let prefix = if scalar.kind == ScalarKind::Float { "f" } else { "" };
        self.apply(&format!("{prefix}{name}"), scalar, &[x, self.spread(y, x)])
    }

    pub fn clamp(&self, scalar: Scalar, x: Value, low: Value, high: Value) -> Result<Value> {
        self.extreme("min", scalar, self.extreme("max", scalar, x, low)?, high)
    }

    pub fn relation(&self, function: RelationalFunction, x: Value) -> Value {
        let b = &self.b;
        let all = |opcode, start| {
            let components = self.components(x).into_iter();
            components.fold(Value::bool(start), |all, each| b.binary(opcode, all, each))
        };
        let is = |number| b.fcmp(FloatPredicate::LLVMRealOEQ, x, x.ty().real(number));
        match function {
            RelationalFunction::All => all(Opcode::And, true),
            RelationalFunction::Any => all(Opcode::Or, false),
            RelationalFunction::IsNan => b.fcmp(FloatPredicate::LLVMRealUNO, x, x),
            RelationalFunction::IsInf => b.or(is(f64::INFINITY), is(f64::NEG_INFINITY)),
        }
    }
}
