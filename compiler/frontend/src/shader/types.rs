//! naga's types as LLVM's, and where their parts lie in memory.

use naga::proc::{Alignment, IndexableLength};
use naga::{ArraySize, Literal, Scalar, ScalarKind, TypeInner};
use trefoil_llvm::{Type, Value};

use super::{Fault, Result};

pub fn scalar(Scalar { kind, width }: Scalar) -> Type {
    match kind {
        ScalarKind::Bool => Type::bool(),
        ScalarKind::Float | ScalarKind::AbstractFloat => Type::float(8 * u32::from(width)),
        _ => Type::int(8 * u32::from(width)),
    }
}

/// The type of a scalar or vector. Anything else is kept in memory.
pub fn plain(ty: &TypeInner) -> Option<Type> {
    match *ty {
        TypeInner::Scalar(element) | TypeInner::Atomic(element) => Some(scalar(element)),
        TypeInner::Vector { size, scalar: element } => Some(scalar(element).vector(size.into())),
        _ => None,
    }
}

/// A boolean takes a byte.
pub fn stored(ty: Type) -> Type {
    if ty.element() == Type::bool() { ty.with_element(Type::int(8)) } else { ty }
}

pub fn literal(literal: Literal) -> Value {
    let ty = scalar(literal.scalar());
    match literal {
        Literal::F64(x) | Literal::AbstractFloat(x) => ty.real(x),
        Literal::F32(x) => ty.real(x.into()),
        Literal::F16(x) => ty.real(x.into()),
        Literal::I64(n) | Literal::AbstractInt(n) => ty.constant(n),
        Literal::U64(n) => ty.constant(n as i64),
        Literal::I32(n) => ty.constant(n.into()),
        Literal::U32(n) => ty.constant((n as i32).into()),
        Literal::I16(n) => ty.constant(n.into()),
        Literal::U16(n) => ty.constant((n as i16).into()),
        Literal::Bool(holds) => Value::bool(holds),
    }
}

pub fn alignment(shader: &naga::Module, ty: &TypeInner) -> u32 {
    let of = |handle| alignment(shader, &shader.types[handle].inner);
    match *ty {
        TypeInner::Vector { size, scalar } | TypeInner::Matrix { rows: size, scalar, .. } => {
            Alignment::from(size) * u32::from(scalar.width)
        }
        TypeInner::Array { base, .. } => of(base),
        TypeInner::Struct { ref members, .. } => {
            members.iter().map(|member| of(member.ty)).max().unwrap_or(1)
        }
        _ => ty.scalar_width().map_or(1, u32::from),
    }
}

/// The components of a vector, the columns of a matrix or the elements of an array.
pub struct Elements {
    pub ty: TypeInner,
    pub stride: u32,
    /// `None` if the buffer's length decides.
    pub count: Option<u32>,
}

pub fn elements(shader: &naga::Module, ty: &TypeInner) -> Result<Elements> {
    let (ty, stride, count) = match *ty {
        TypeInner::Vector { size, scalar } => {
            (TypeInner::Scalar(scalar), scalar.width.into(), Some(size.into()))
        }
        TypeInner::Matrix { columns, rows, scalar } => {
            (scalar.to_inner_vector(rows), alignment(shader, ty), Some(columns.into()))
        }
        TypeInner::Array { base, size, stride } => {
            let count = match size.resolve(shader.to_ctx()).map_err(|cause| cause.to_string())? {
                IndexableLength::Known(count) => Some(count),
                IndexableLength::Dynamic => None,
            };
            (shader.types[base].inner.clone(), stride, count)
        }
        _ => return Err(Fault::unsupported("values of this type")),
    };
    Ok(Elements { ty, stride, count })
}

/// The offset and the type of a member or an element.
pub fn part(shader: &naga::Module, ty: &TypeInner, index: u32) -> Result<(u32, TypeInner)> {
    if let TypeInner::Struct { members, .. } = ty {
        let member = &members[index as usize];
        return Ok((member.offset, shader.types[member.ty].inner.clone()));
    }
    elements(shader, ty).map(|elements| (index * elements.stride, elements.ty))
}

/// The offset and the stride of the array that takes the rest of a buffer, if there is one.
pub fn tail(shader: &naga::Module, ty: &TypeInner) -> Option<(u32, u32)> {
    match *ty {
        TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => Some((0, stride)),
        TypeInner::Struct { ref members, .. } => {
            let last = members.last()?;
            let (offset, stride) = tail(shader, &shader.types[last.ty].inner)?;
            Some((last.offset + offset, stride))
        }
        _ => None,
    }
}
