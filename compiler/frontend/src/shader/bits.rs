//! The built-in functions on bits, and those that pack vectors into words.

use naga::{MathFunction, Scalar, ScalarKind};
use trefoil_llvm::{IntPredicate, Opcode, Type, Value};

use super::arithmetic::bits_of;
use super::kernel::Kernel;
use super::{Fault, Result};
use crate::mangling::{Mangled, signed};

impl Kernel<'_> {
    pub fn bit_function(
        &self,
        function: MathFunction,
        scalar: Scalar,
        operands: &[Value],
    ) -> Result<Value> {
        use MathFunction::*;
        let (b, x, ty) = (&self.b, operands[0], operands[0].ty());
        let (is_signed, width) = (scalar.kind == ScalarKind::Sint, bits_of(x));
        let last_bit = || ty.constant(i64::from(width) - 1);
        let clamp_bytes = |low, high| self.clamp(scalar, x, Value::i32(low), Value::i32(high));
        Ok(match function {
            ReverseBits => b.intrinsic("llvm.bitreverse", ty, &[x]),
            FirstTrailingBit => {
                let is_zero = b.icmp(IntPredicate::Eq, x, ty.zero());
                b.select(is_zero, ty.constant(-1), self.apply("ctz", scalar, &[x])?)
            }
            FirstLeadingBit => {
                let x = if is_signed { b.xor(x, b.binary(Opcode::AShr, x, last_bit())) } else { x };
                b.sub(last_bit(), self.apply("clz", scalar, &[x])?)
            }
            ExtractBits => {
                let [offset, unused, is_empty] = self.field(width, operands[1], operands[2])?;
                let top = self.shift(Opcode::Shl, x, b.sub(unused, offset));
                let down = if is_signed { Opcode::AShr } else { Opcode::LShr };
                b.select(is_empty, ty.zero(), self.shift(down, top, unused))
            }
            InsertBits => {
                let [offset, unused, is_empty] = self.field(width, operands[2], operands[3])?;
                let ones = self.shift(Opcode::LShr, ty.constant(-1), unused);
                let [mask, new] = [ones, operands[1]].map(|x| self.shift(Opcode::Shl, x, offset));
                b.select(is_empty, x, b.xor(x, b.and(b.xor(x, new), mask)))
            }
            Pack4xI8 | Pack4xU8 => self.pack(x),
            Pack4xI8Clamp => self.pack(clamp_bytes(-128, 127)?),
            Pack4xU8Clamp => self.pack(clamp_bytes(0, 255)?),
            Pack4x8snorm => self.pack_normalized(x, -1.0, 127.0)?,
            Pack4x8unorm => self.pack_normalized(x, 0.0, 255.0)?,
            Pack2x16snorm => self.pack_normalized(x, -1.0, 32767.0)?,
            Pack2x16unorm => self.pack_normalized(x, 0.0, 65535.0)?,
            Pack2x16float => self.pack(self.each(x, |x| self.half_bits(x))?),
            Unpack4xI8 => self.unpack(x, 4, Opcode::AShr),
            Unpack4xU8 => self.unpack(x, 4, Opcode::LShr),
            Unpack4x8snorm => self.normalize_fields(self.unpack(x, 4, Opcode::AShr), 127.0)?,
            Unpack4x8unorm => self.normalize_fields(self.unpack(x, 4, Opcode::LShr), 255.0)?,
            Unpack2x16snorm => self.normalize_fields(self.unpack(x, 2, Opcode::AShr), 32767.0)?,
            Unpack2x16unorm => self.normalize_fields(self.unpack(x, 2, Opcode::LShr), 65535.0)?,
            Unpack2x16float => {
                self.each(self.unpack(x, 2, Opcode::LShr), |x| self.half_value(x))?
            }
            QuantizeToF16 => self.each(x, |x| self.half_value(self.half_bits(x)?))?,
            Dot4I8Packed | Dot4U8Packed => {
                let down = if function == Dot4I8Packed { Opcode::AShr } else { Opcode::LShr };
                self.dot(scalar, self.unpack(x, 4, down), self.unpack(operands[1], 4, down))?
            }
            _ => return Err(Fault::unsupported(&format!("calls of {function:?}"))),
        })
    }

    /// Cuts a field to fit a number. Gives its offset, the bits outside it, and whether it is empty.
    fn field(&self, width: u32, offset: Value, count: Value) -> Result<[Value; 3]> {
        let (b, width) = (&self.b, Value::i32(width as i32));
        let offset = self.extreme("min", Scalar::U32, offset, width)?;
        let count = self.extreme("min", Scalar::U32, count, b.sub(width, offset))?;
        Ok([offset, b.sub(width, count), b.icmp(IntPredicate::Eq, count, Value::i32(0))])
    }

    fn each(&self, x: Value, change: impl Fn(Value) -> Result<Value>) -> Result<Value> {
        let parts: Vec<_> = self.components(x).into_iter().map(change).collect::<Result<_>>()?;
        Ok(if let [only] = parts[..] { only } else { self.vector(&parts) })
    }

    /// The first component goes lowest.
    fn pack(&self, fields: Value) -> Value {
        let (b, width) = (&self.b, 32 / fields.ty().lanes() as i32);
        self.components(fields).into_iter().rev().fold(Value::i32(0), |word, field| {
            b.or(b.shl(word, Value::i32(width)), b.and(field, Value::i32((1 << width) - 1)))
        })
    }

    /// `down` extends the fields.
    fn unpack(&self, word: Value, count: i32, down: Opcode) -> Value {
        let field = |index: i32| {
            let top = self.b.shl(word, Value::i32(32 / count * (count - 1 - index)));
            self.b.binary(down, top, Value::i32(32 - 32 / count))
        };
        self.vector(&(0..count).map(field).collect::<Vec<_>>())
    }

    fn pack_normalized(&self, x: Value, least: f64, scale: f64) -> Result<Value> {
        let (b, ty) = (&self.b, x.ty());
        let x = self.clamp(Scalar::F32, x, ty.real(least), ty.real(1.0))?;
        let x =
            self.apply("floor", Scalar::F32, &[b.fadd(b.fmul(x, ty.real(scale)), ty.real(0.5))])?;
        Ok(self.pack(b.cast(Opcode::FpToSi, x, ty.with_element(Type::int(32)))))
    }

    fn normalize_fields(&self, fields: Value, scale: f64) -> Result<Value> {
        let x = self.convert(fields, Scalar::I32, Scalar::F32)?;
        self.extreme("max", Scalar::F32, self.b.fdiv(x, x.ty().real(scale)), x.ty().real(-1.0))
    }

    /// These two work on a device without `half` arithmetic too.
    fn half_bits(&self, x: Value) -> Result<Value> {
        let slot = self.b.variable(Type::int(16));
        let pointer = Mangled::number(Type::float(16), true)?.behind(slot, "");
        let arguments = [signed(x, true)?, signed(Value::i64(0), false)?, pointer];
        self.call("vstore_half", Type::void(), &arguments)?;
        Ok(self.b.resize(self.b.read(slot), Type::int(32)))
    }

    fn half_value(&self, bits: Value) -> Result<Value> {
        let slot = self.b.variable(Type::int(16));
        self.b.store(self.b.resize(bits, Type::int(16)), slot);
        let pointer = Mangled::number(Type::float(16), true)?.behind(slot, "K");
        self.call("vload_half", Type::float(32), &[signed(Value::i64(0), false)?, pointer])
    }
}
