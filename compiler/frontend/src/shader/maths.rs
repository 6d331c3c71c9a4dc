//! The built-in functions on numbers. Most are OpenCL C's, which are at least as accurate.

use naga::{BinaryOperator, Expression, Handle, MathFunction, Scalar, ScalarKind};
use trefoil_llvm::Opcode::{FAdd, FMul, FSub};
use trefoil_llvm::{FloatPredicate, Type, Value};

use super::Result;
use super::kernel::Kernel;
use super::memory::Operand;
use super::statements::Frame;
use crate::mangling::{Mangled, signed};

impl Frame<'_> {
    pub fn maths(
        &self,
        id: Handle<Expression>,
        function: MathFunction,
        operands: &[Handle<Expression>],
    ) -> Result<Operand> {
        if let Some(result) = self.matrix_function(id, function, operands)? {
            return Ok(result);
        }
        let (kernel, scalar) = (self.kernel, self.scalar(operands[0])?);
        let operands: Vec<_> = operands.iter().map(|&id| self.plain(id)).collect::<Result<_>>()?;
        let x = operands[0];
        let parts = match function {
            MathFunction::Modf => kernel.split("modf", x, x.ty())?,
            MathFunction::Frexp => kernel.split("frexp", x, x.ty().with_element(Type::int(32)))?,
            _ => return kernel.maths(function, scalar, &operands).map(Operand::Plain),
        };
        kernel.compose(self.ty(id), &parts.map(Operand::Plain))
    }
}

/// The function of OpenCL C that takes the same operands.
fn twin(function: MathFunction) -> Option<&'static str> {
    use MathFunction::*;
    Some(match function {
        Acos => "acos",
        Acosh => "acosh",
        Asin => "asin",
        Asinh => "asinh",
        Atan => "atan",
        Atan2 => "atan2",
        Atanh => "atanh",
        Ceil => "ceil",
        Cos => "cos",
        Cosh => "cosh",
        CountLeadingZeros => "clz",
        CountOneBits => "popcount",
        CountTrailingZeros => "ctz",
        Cross => "cross",
        Degrees => "degrees",
        Exp => "exp",
        Exp2 => "exp2",
        Floor => "floor",
        Fma => "fma",
        InverseSqrt => "rsqrt",
        Log => "log",
        Log2 => "log2",
        Normalize => "normalize",
        Pow => "pow",
        Radians => "radians",
        Round => "rint",
        Sin => "sin",
        Sinh => "sinh",
        SmoothStep => "smoothstep",
        Sqrt => "sqrt",
        Step => "step",
        Tan => "tan",
        Tanh => "tanh",
        Trunc => "trunc",
        _ => return None,
    })
}

impl Kernel<'_> {
    fn maths(&self, function: MathFunction, scalar: Scalar, operands: &[Value]) -> Result<Value> {
        use MathFunction::*;
        if let Some(name) = twin(function) {
            return self.apply(name, scalar, operands);
        }
        let (b, x, ty) = (&self.b, operands[0], operands[0].ty());
        let [y, z] = [1, 2].map(|index| operands.get(index).copied().unwrap_or(x));
        let is_negative = |x: Value| b.fcmp(FloatPredicate::LLVMRealOLT, x, x.ty().zero());
        let length = |x| self.call("length", ty.element(), &[signed(x, true)?]);
        Ok(match (function, scalar.kind) {
            (Abs, ScalarKind::Float) => self.apply("fabs", scalar, &[x])?,
            (Abs, ScalarKind::Sint) => self.extreme("max", scalar, x, b.sub(ty.zero(), x))?,
            (Abs, _) => x,
            (Sign, ScalarKind::Float) => self.apply("sign", scalar, &[x])?,
            (Sign, _) => self.clamp(scalar, x, ty.constant(-1), ty.constant(1))?,
            (Min, _) => self.extreme("min", scalar, x, y)?,
            (Max, _) => self.extreme("max", scalar, x, y)?,
            (Clamp, _) => self.clamp(scalar, x, y, z)?,
            (Saturate, _) => self.clamp(scalar, x, ty.zero(), ty.real(1.0))?,
            (Fract, _) => self.float(FSub, x, self.apply("floor", scalar, &[x])?),
            (Ldexp, _) => {
                let exponent = b.resize_signed(self.spread(y, x), ty.with_element(Type::int(32)));
                self.call("ldexp", ty, &[signed(x, true)?, signed(exponent, true)?])?
            }
            (Mix, _) => {
                let rest = self.float(FSub, z.ty().real(1.0), z);
                self.float(FAdd, self.float(FMul, x, rest), self.float(FMul, y, z))
            }
            (Dot, _) => self.dot(scalar, x, y)?,
            (Length, _) => length(x)?,
            (Distance, _) => length(self.float(FSub, x, y))?,
            (FaceForward, _) => b.select(is_negative(self.dot(scalar, y, z)?), x, b.fneg(x)),
            (Reflect, _) => {
                let along = self.dot(scalar, y, x)?;
                self.float(FSub, x, self.float(FMul, self.float(FAdd, along, along), y))
            }
            (Refract, _) => {
                let (cosine, one) = (self.dot(scalar, y, x)?, z.ty().real(1.0));
                let square = |x| self.float(FMul, x, x);
                let sines = self.float(FMul, square(z), self.float(FSub, one, square(cosine)));
                let k = self.float(FSub, one, sines);
                let root = self.apply("sqrt", scalar, &[k])?;
                let bend = self.float(FMul, self.float(FAdd, self.float(FMul, z, cosine), root), y);
                b.select(is_negative(k), ty.zero(), self.float(FSub, self.float(FMul, z, x), bend))
            }
            _ => self.bit_function(function, scalar, operands)?,
        })
    }

    pub fn dot(&self, scalar: Scalar, x: Value, y: Value) -> Result<Value> {
        let terms = self.components(self.binary(BinaryOperator::Multiply, scalar, x, y)?);
        let add = |sum, &term| self.binary(BinaryOperator::Add, scalar, sum, term);
        terms[1..].iter().try_fold(terms[0], add)
    }

    /// Calls a function that gives its second result through a pointer.
    fn split(&self, name: &str, x: Value, second: Type) -> Result<[Value; 2]> {
        let slot = self.b.variable(second);
        let arguments = [signed(x, true)?, Mangled::number(second, true)?.behind(slot, "")];
        Ok([self.call(name, x.ty(), &arguments)?, self.b.read(slot)])
    }
}
