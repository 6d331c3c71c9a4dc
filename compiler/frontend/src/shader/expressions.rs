//! Expressions. Each is computed where naga emits it; those that it never emits, where they are used.

use naga::{Expression, Handle, Scalar, TypeInner};
use trefoil_llvm::{Type, Value};

use super::kernel::Kernel;
use super::memory::{Operand, Place};
use super::statements::Frame;
use super::{Fault, Result, types};
use trefoil_passes::spir;

type Id = Handle<Expression>;

impl Kernel<'_> {
    /// One of the module's own expressions, which naga has folded.
    pub fn constant(&self, id: Id) -> Result<Operand> {
        self.construct(&self.shader.global_expressions[id], &|part| self.constant(part))
    }

    /// The expressions that both constants and functions have.
    fn construct(
        &self,
        expression: &Expression,
        operand: &dyn Fn(Id) -> Result<Operand>,
    ) -> Result<Operand> {
        let types = &self.shader.types;
        match *expression {
            Expression::Literal(literal) => Ok(Operand::Plain(types::literal(literal))),
            Expression::Constant(constant) => self.constant(self.shader.constants[constant].init),
            Expression::ZeroValue(ty) => Ok(self.zero(&types[ty].inner)),
            Expression::Compose { ty, ref components } => {
                let parts = components.iter().map(|&part| operand(part));
                self.compose(&types[ty].inner, &parts.collect::<Result<Vec<_>>>()?)
            }
            Expression::Splat { size, value } => {
                Ok(Operand::Plain(self.b.splat(operand(value)?.plain()?, size.into())))
            }
            _ => Err(Fault::unsupported("expressions of this kind")),
        }
    }
}

impl Frame<'_> {
    pub fn operand(&self, id: Id) -> Result<Operand> {
        self.values.get(&id).map_or_else(|| self.evaluate(id), |&value| Ok(value))
    }

    pub fn plain(&self, id: Id) -> Result<Value> {
        self.operand(id)?.plain()
    }

    pub fn place(&self, id: Id) -> Result<Place> {
        self.operand(id)?.place()
    }

    pub fn ty(&self, id: Id) -> &TypeInner {
        self.info[id].ty.inner_with(&self.kernel.shader.types)
    }

    /// What a pointer points to. Anything else is its own.
    pub fn pointee(&self, id: Id) -> TypeInner {
        let base = self.ty(id).pointer_base_type();
        base.as_ref().map_or(self.ty(id), |base| base.inner_with(&self.kernel.shader.types)).clone()
    }

    /// Of a scalar, vector or matrix.
    pub fn scalar(&self, id: Id) -> Result<Scalar> {
        self.ty(id).scalar().ok_or_else(|| Fault::unsupported("such operands"))
    }

    pub fn evaluate(&self, id: Id) -> Result<Operand> {
        self.compute(id).map_err(|fault| fault.at(self.function.expressions.get_span(id)))
    }

    fn compute(&self, id: Id) -> Result<Operand> {
        let (kernel, b) = (self.kernel, &self.kernel.b);
        let value = match self.function.expressions[id] {
            Expression::FunctionArgument(index) => return Ok(self.arguments[index as usize]),
            Expression::LocalVariable(variable) => {
                return Ok(Operand::Place(self.variables[variable.index()]));
            }
            Expression::GlobalVariable(variable) => {
                // naga counts a variable as unused if only its address is taken.
                let nowhere = Place::new(Type::pointer(spir::PRIVATE).poison());
                let unused = Place { tail_length: Some(Value::i32(0)), ..nowhere };
                return Ok(Operand::Place(*kernel.variables.get(&variable).unwrap_or(&unused)));
            }
            Expression::Load { pointer } => {
                return kernel.load(self.place(pointer)?, &self.pointee(pointer));
            }
            Expression::Access { base, index } => return self.access(id, base, self.plain(index)?),
            Expression::AccessIndex { base, index } => {
                return self.access(id, base, Value::i32(index as i32));
            }
            Expression::Unary { op, expr } => {
                let scalar = self.scalar(expr)?;
                return self.by_columns(id, &[expr], |x| Ok(kernel.unary(op, scalar, x[0])));
            }
            Expression::Binary { op, left, right } => return self.binary(id, op, left, right),
            Expression::As { expr, target } => {
                let from = self.scalar(expr)?;
                return self.by_columns(id, &[expr], |x| kernel.convert(x[0], from, target));
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let operands: Vec<_> =
                    [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                return self.maths(id, fun, &operands);
            }
            Expression::Swizzle { size, vector, pattern } => {
                b.permute(self.plain(vector)?, pattern[..size as usize].iter().map(|c| c.index()))
            }
            Expression::Select { condition, accept, reject } => {
                b.select(self.plain(condition)?, self.plain(accept)?, self.plain(reject)?)
            }
            Expression::Relational { fun, argument } => kernel.relation(fun, self.plain(argument)?),
            Expression::Bitcast { expr, .. } => {
                let to = types::plain(self.ty(id)).ok_or_else(|| Fault::unsupported("such casts"));
                b.bitcast(self.plain(expr)?, to?)
            }
            Expression::ArrayLength(array) => (self.place(array)?.tail_length)
                .ok_or_else(|| Fault::unsupported("unsized arrays outside buffers"))?,
            ref other => return kernel.construct(other, &|part| self.operand(part)),
        };
        Ok(Operand::Plain(value))
    }

    fn access(&self, id: Id, base: Id, index: Value) -> Result<Operand> {
        let (kernel, b, ty) = (self.kernel, &self.kernel.b, self.pointee(base));
        let whole = match self.operand(base)? {
            Operand::Place(whole) => whole,
            Operand::Plain(vector) => {
                let is_inside = kernel.is_below(index, Value::i32(vector.ty().lanes() as i32));
                let component = b.extract(vector, b.select(is_inside, index, index.ty().zero()));
                return Ok(Operand::Plain(b.select(is_inside, component, component.ty().zero())));
            }
        };
        let part = match (&ty, index.as_int()) {
            (TypeInner::Struct { .. }, Some(member)) => kernel.part(whole, &ty, member as u32)?.0,
            _ => kernel.element(whole, &ty, index)?,
        };
        if self.ty(base).pointer_space().is_some() {
            Ok(Operand::Place(part))
        } else if part.is_valid == Value::bool(true) {
            kernel.read(part, self.ty(id))
        } else {
            kernel.load(part, self.ty(id))
        }
    }
}
