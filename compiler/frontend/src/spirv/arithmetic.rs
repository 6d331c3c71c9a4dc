//! Arithmetic, comparisons and conversions.

use spirv::{Decoration, FPRoundingMode, Op};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{FloatPredicate, IntPredicate, Opcode, Type, Value};

use super::instruction::choice;
use super::library::signed;
use super::site::{Emitted, Site, element_bits, is_float, is_integer};
use super::{Result, require};
use trefoil_passes::spir;

pub fn rounding_suffix(mode: u32) -> Result<&'static str> {
    Ok(match choice(mode, FPRoundingMode::from_u32)? {
        FPRoundingMode::RTE => "_rte",
        FPRoundingMode::RTZ => "_rtz",
        FPRoundingMode::RTP => "_rtp",
        FPRoundingMode::RTN => "_rtn",
    })
}

impl Site<'_> {
    pub fn arithmetic(&self) -> Emitted {
        let b = self.b;
        let integers = |opcode| self.integers().map(|(x, y)| b.binary(opcode, x, y));
        let floats = |opcode| self.floats().map(|(x, y)| self.float_operation(opcode, x, y));
        let shift = |opcode| -> Result<Value> {
            let x = self.integer(0)?;
            Ok(b.binary(opcode, x, self.resize(self.operand(1)?, x.ty())?))
        };
        let unsigned = |index| signed(self.int(index)?, false);
        Ok(Some(match self.op() {
            Op::IAdd => self.note_wrapping(integers(Opcode::Add)?),
            Op::ISub => self.note_wrapping(integers(Opcode::Sub)?),
            Op::IMul => self.note_wrapping(integers(Opcode::Mul)?),
            Op::SNegate => self.note_wrapping(self.integer(0).map(|x| b.sub(x.ty().zero(), x))?),
            Op::UDiv => integers(Opcode::UDiv)?,
            Op::SDiv => integers(Opcode::SDiv)?,
            Op::UMod => integers(Opcode::URem)?,
            Op::SRem => integers(Opcode::SRem)?,
            Op::SMod => {
                let (rest, divisor) = (integers(Opcode::SRem)?, self.operand(1)?);
                let differs = b.icmp(IntPredicate::Slt, b.xor(rest, divisor), rest.ty().zero());
                b.select(b.and(differs, self.is_not_zero(rest)), b.add(rest, divisor), rest)
            }
            Op::BitwiseAnd | Op::LogicalAnd => integers(Opcode::And)?,
            Op::BitwiseOr | Op::LogicalOr => integers(Opcode::Or)?,
            Op::BitwiseXor => integers(Opcode::Xor)?,
            Op::Not | Op::LogicalNot => b.not(self.integer(0)?),
            Op::ShiftLeftLogical => self.note_wrapping(shift(Opcode::Shl)?),
            Op::ShiftRightLogical => shift(Opcode::LShr)?,
            Op::ShiftRightArithmetic => shift(Opcode::AShr)?,
            Op::BitCount => {
                let x = self.integer(0)?;
                self.resize(b.intrinsic("llvm.ctpop", x.ty(), &[x]), self.result()?)?
            }
            Op::BitReverse => {
                self.integer(0).map(|x| b.intrinsic("llvm.bitreverse", x.ty(), &[x]))?
            }
            Op::BitFieldInsert => {
                let (base, new) = self.integers()?;
                let arguments =
                    [signed(base, true)?, signed(new, true)?, unsigned(2)?, unsigned(3)?];
                self.call("bitfield_insert", base.ty(), &arguments)?
            }
            Op::BitFieldSExtract | Op::BitFieldUExtract => {
                let sign = if self.op() == Op::BitFieldSExtract { "signed" } else { "unsigned" };
                let arguments = [signed(self.integer(0)?, true)?, unsigned(1)?, unsigned(2)?];
                self.call(&format!("bitfield_extract_{sign}"), self.result()?, &arguments)?
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.two_words()?
            }
            Op::SDot | Op::SDotAccSat => self.integer_dot([true, true])?,
            Op::UDot | Op::UDotAccSat => self.integer_dot([false, false])?,
            Op::SUDot | Op::SUDotAccSat => self.integer_dot([true, false])?,

            Op::FAdd => floats(Opcode::FAdd)?,
            Op::FSub => floats(Opcode::FSub)?,
            Op::FMul => floats(Opcode::FMul)?,
            Op::FDiv => floats(Opcode::FDiv)?,
            Op::FNegate => b.fneg(self.float(0)?),
            Op::FRem => self.remainder()?,
            Op::FMod => {
                let (rest, y) = (self.remainder()?, self.operand(1)?);
                let bits = |x| b.bitcast(x, y.ty().with_element(Type::int(element_bits(y.ty()))));
                let differs = b.xor(bits(rest), bits(y));
                let differs = b.icmp(IntPredicate::Slt, differs, differs.ty().zero());
                let is_zero = b.fcmp(FloatPredicate::LLVMRealOEQ, rest, y.ty().zero());
                b.select(differs, b.select(is_zero, b.fneg(rest), b.fadd(rest, y)), rest)
            }
            Op::VectorTimesScalar => {
                let (x, lanes) = (self.float(0)?, self.vector(0)?.ty().lanes());
                let y = b.splat(self.operand_of(1, x.ty().element())?, lanes);
                self.float_operation(Opcode::FMul, x, y)
            }
            Op::Dot if self.vector(0)?.ty().lanes() <= 4 => {
                self.float_function("dot", self.floats()?)?
            }
            Op::Dot => self.reduce(Opcode::FAdd, floats(Opcode::FMul)?),
            _ => return Ok(None),
        }))
    }

    fn integers(&self) -> Result<(Value, Value)> {
        let x = self.integer(0)?;
        Ok((x, self.operand_of(1, x.ty())?))
    }

    fn floats(&self) -> Result<(Value, Value)> {
        let x = self.float(0)?;
        Ok((x, self.operand_of(1, x.ty())?))
    }

    fn note_wrapping(&self, mut value: Value) -> Value {
        if self.is_decorated(Decoration::NoSignedWrap) {
            value = value.without_signed_wrap();
        }
        if self.is_decorated(Decoration::NoUnsignedWrap) {
            value = value.without_unsigned_wrap();
        }
        value
    }

    fn float_operation(&self, opcode: Opcode, x: Value, y: Value) -> Value {
        let (value, mut options) = (self.b.binary(opcode, x, y), self.reader.options);
        if self.reader.preamble.contracts && !self.is_decorated(Decoration::NoContraction) {
            options |= CodeOptions::MAD_ENABLE;
        }
        spir::relax(value, options)
    }

    fn remainder(&self) -> Result<Value> {
        let (x, y) = self.floats()?;
        if self.makes_constant() {
            return Ok(self.b.binary(Opcode::FRem, x, y));
        }
        self.float_function("fmod", (x, y))
    }

    fn float_function(&self, name: &str, (x, y): (Value, Value)) -> Result<Value> {
        let result = if name == "dot" { x.ty().element() } else { x.ty() };
        self.call(name, result, &[signed(x, true)?, signed(y, true)?])
    }

    fn reduce(&self, opcode: Opcode, vector: Value) -> Value {
        let components = self.components(vector);
        components[1..].iter().fold(components[0], |sum, &next| self.b.binary(opcode, sum, next))
    }

    /// An operation whose result is a low and a high word.
    fn two_words(&self) -> Result<Value> {
        let (b, (x, y)) = (self.b, self.integers()?);
        let below = |x, y| b.resize(b.icmp(IntPredicate::Ult, x, y), x.ty());
        let words = match self.op() {
            Op::IAddCarry => [b.add(x, y), below(b.add(x, y), x)],
            Op::ISubBorrow => [b.sub(x, y), below(x, y)],
            op => {
                let sign = op == Op::SMulExtended;
                [b.mul(x, y), self.call("mul_hi", x.ty(), &[signed(x, sign)?, signed(y, sign)?])?]
            }
        };
        self.construct(self.result()?, &words)
    }

    fn integer_dot(&self, signs: [bool; 2]) -> Result<Value> {
        let (b, ty, (x, y)) = (self.b, self.result()?, self.integers()?);
        require(ty.int_bits().is_some(), "its result is not an integer")?;
        let extend = |mut value: Value, is_signed| {
            if value.ty() == Type::int(32) {
                value = b.bitcast(value, Type::int(8).vector(4));
            }
            let wide = value.ty().with_element(ty);
            if is_signed { b.resize_signed(value, wide) } else { b.resize(value, wide) }
        };
        let sum = self.reduce(Opcode::Add, b.mul(extend(x, signs[0]), extend(y, signs[1])));
        Ok(match self.op() {
            Op::SDot | Op::UDot | Op::SUDot => sum,
            Op::UDotAccSat => b.intrinsic("llvm.uadd.sat", ty, &[sum, self.operand_of(2, ty)?]),
            _ => b.intrinsic("llvm.sadd.sat", ty, &[sum, self.operand_of(2, ty)?]),
        })
    }

    pub fn comparison(&self) -> Emitted {
        use FloatPredicate::*;
        let integers = |predicate| self.integers().map(|(x, y)| self.b.icmp(predicate, x, y));
        let floats = |predicate| self.floats().map(|(x, y)| self.b.fcmp(predicate, x, y));
        let test = |name| {
            let x = self.float(0)?;
            let bits = if x.ty().lanes() > 1 { element_bits(x.ty()) } else { 32 };
            let result = x.ty().with_element(Type::int(bits));
            self.call(name, result, &[signed(x, true)?]).map(|answer| self.is_not_zero(answer))
        };
        let value = match self.op() {
            Op::IEqual | Op::LogicalEqual => integers(IntPredicate::Eq),
            Op::INotEqual | Op::LogicalNotEqual => integers(IntPredicate::Ne),
            Op::UGreaterThan => integers(IntPredicate::Ugt),
            Op::SGreaterThan => integers(IntPredicate::Sgt),
            Op::UGreaterThanEqual => integers(IntPredicate::Uge),
            Op::SGreaterThanEqual => integers(IntPredicate::Sge),
            Op::ULessThan => integers(IntPredicate::Ult),
            Op::SLessThan => integers(IntPredicate::Slt),
            Op::ULessThanEqual => integers(IntPredicate::Ule),
            Op::SLessThanEqual => integers(IntPredicate::Sle),
            Op::FOrdEqual => floats(LLVMRealOEQ),
            Op::FUnordEqual => floats(LLVMRealUEQ),
            Op::FOrdNotEqual | Op::LessOrGreater => floats(LLVMRealONE),
            Op::FUnordNotEqual => floats(LLVMRealUNE),
            Op::FOrdLessThan => floats(LLVMRealOLT),
            Op::FUnordLessThan => floats(LLVMRealULT),
            Op::FOrdGreaterThan => floats(LLVMRealOGT),
            Op::FUnordGreaterThan => floats(LLVMRealUGT),
            Op::FOrdLessThanEqual => floats(LLVMRealOLE),
            Op::FUnordLessThanEqual => floats(LLVMRealULE),
            Op::FOrdGreaterThanEqual => floats(LLVMRealOGE),
            Op::FUnordGreaterThanEqual => floats(LLVMRealUGE),
            Op::Ordered => floats(LLVMRealORD),
            Op::Unordered => floats(LLVMRealUNO),
            Op::IsNan => test("isnan"),
            Op::IsInf => test("isinf"),
            Op::IsFinite => test("isfinite"),
            Op::IsNormal => test("isnormal"),
            Op::SignBitSet => test("signbit"),
            Op::Any => self.integer(0).map(|x| self.reduce(Opcode::Or, x)),
            Op::All => self.integer(0).map(|x| self.reduce(Opcode::And, x)),
            _ => return Ok(None),
        };
        value.map(Some)
    }

    pub fn conversion(&self) -> Emitted {
        // Whether the operand and the result are signed. `None` stands for floating point.
        let (from, to) = match self.op() {
            Op::Bitcast => return self.bitcast().map(Some),
            Op::ConvertFToU => (None, Some(false)),
            Op::ConvertFToS => (None, Some(true)),
            Op::ConvertUToF => (Some(false), None),
            Op::ConvertSToF => (Some(true), None),
            Op::UConvert => (Some(false), Some(false)),
            Op::SConvert => (Some(true), Some(true)),
            Op::SatConvertSToU => (Some(true), Some(false)),
            Op::SatConvertUToS => (Some(false), Some(true)),
            Op::FConvert => (None, None),
            _ => return Ok(None),
        };
        let (b, x, ty) = (self.b, self.operand(0)?, self.result()?);
        let suits =
            |sign: Option<bool>, ty| if sign.is_some() { is_integer(ty) } else { is_float(ty) };
        let fits = suits(from, x.ty()) && suits(to, ty) && x.ty().lanes() == ty.lanes();
        require(fits, "it does not convert between these types")?;

        let changes_sign = from.zip(to).is_some_and(|(from, to)| from != to);
        let saturates =
            to.is_some() && (changes_sign || self.is_decorated(Decoration::SaturatedConversion));
        let rounding = self.reader.preamble.word(self.instruction.id, Decoration::FPRoundingMode);
        let (from_bits, to_bits) = (element_bits(x.ty()), element_bits(ty));
        // Not every code generator can narrow a double to a half.
        let is_double_to_half = (from, to, from_bits, to_bits) == (None, None, 64, 16);
        if saturates || rounding.is_some() || is_double_to_half && !self.makes_constant() {
            let name = format!(
                "convert_{}{}{}",
                spir::type_name(ty, to != Some(false)).unwrap_or_default(),
                if saturates { "_sat" } else { "" },
                rounding.map(rounding_suffix).transpose()?.unwrap_or_default()
            );
            return self.call(&name, ty, &[signed(x, from != Some(false))?]).map(Some);
        }
        Ok(Some(match (from, to) {
            (Some(true), Some(_)) => b.resize_signed(x, ty),
            (Some(false), Some(_)) => b.resize(x, ty),
            (Some(true), None) => b.cast(Opcode::SiToFp, x, ty),
            (Some(false), None) => b.cast(Opcode::UiToFp, x, ty),
            (None, Some(true)) => b.cast(Opcode::FpToSi, x, ty),
            (None, Some(false)) => b.cast(Opcode::FpToUi, x, ty),
            (None, None) if to_bits < from_bits => b.cast(Opcode::FpTrunc, x, ty),
            (None, None) => b.cast(Opcode::FpExt, x, ty),
        }))
    }

    fn bitcast(&self) -> Result<Value> {
        let (b, mut x, ty, word) = (self.b, self.operand(0)?, self.result()?, Type::int(64));
        if x.ty() == ty {
            return Ok(x);
        }
        if x.ty().address_space().is_some() {
            x = b.cast(Opcode::PtrToInt, x, word);
        }
        let numeric = if ty.address_space().is_some() { word } else { ty };
        let bits = |ty: Type| element_bits(ty) * ty.lanes();
        require(bits(x.ty()) == bits(numeric) && bits(numeric) > 0, "its types differ in size")?;
        Ok(b.cast(Opcode::IntToPtr, b.bitcast(x, numeric), ty))
    }
}
