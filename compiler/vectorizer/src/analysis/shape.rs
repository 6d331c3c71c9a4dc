//! How a value differs from one lane to the next, and how each instruction changes that.

use trefoil_llvm::{Layout, Opcode, TypeKind, Value};

/// Metadata of a sign extension whose operand is small in each lane that uses the result.
pub const SMALL_INDEX: &str = "trefoil.small";

/// The largest stride that a [`SMALL_INDEX`] keeps. The first lane may be idle, but up to this
/// stride it is too near an active lane to have wrapped.
const MAX_SMALL_STRIDE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Uniform,
    /// Lane `i` holds `base + i * stride`. With `exact`, that is so for the signed
    /// values without wrapping, so the stride survives a sign extension.
    Strided {
        stride: i64,
        exact: bool,
    },
    /// The value usually has this stride, and a scalar test tells when. Clamped, wrapped and
    /// divided indices are like this.
    Speculated(i64),
    Varying,
}

/// How a [`Shape::Speculated`] instruction's stride follows from those of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The instruction is linear in its operands.
    Linear,
    /// A function of one strided operand, whose slope stays on one side of the speculated stride.
    /// That stride then holds if the first and the last lane agree with it.
    Ends { operand: u32, signed: bool },
    /// An `and` with a mask that is taken to be of the form 2ⁿ − 1.
    LowMask { operand: u32 },
    /// A bitwise operation whose other operand is taken to have only higher bits than those that vary.
    HighBits { operand: u32 },
    /// A product whose other factor is taken to be 1.
    UnitFactor { operand: u32 },
    /// A select in which all lanes are taken to choose alike.
    Select,
}

impl Shape {
    /// The stride, whether it is known or speculated.
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Strided { stride, .. } | Self::Speculated(stride) => Some(stride),
            Self::Varying => None,
        }
    }

    /// Whether a scalar is all that it takes to hold the value.
    pub fn is_sure(self) -> bool {
        matches!(self, Self::Uniform | Self::Strided { .. })
    }

    pub fn is_exact(self) -> bool {
        matches!(self, Self::Uniform | Self::Strided { exact: true, .. })
    }

    /// The strongest shape that holds for both.
    pub fn meet(self, other: Self) -> Self {
        match (self, self.stride()) {
            _ if self == other => self,
            (_, Some(stride)) if other.stride() == Some(stride) => {
                if self.is_sure() && other.is_sure() {
                    Self::Strided { stride, exact: false }
                } else {
                    Self::Speculated(stride)
                }
            }
            _ => Self::Varying,
        }
    }
}

/// The bits of an integer or pointer that can have a stride.
fn bits(value: Value) -> Option<u32> {
    match value.ty().kind() {
        TypeKind::Int(bits @ 8..=64) => Some(bits),
        TypeKind::Pointer(_) => Some(64),
        _ => None,
    }
}

/// The shape of a pure instruction, of which not all operands are uniform.
pub fn transfer(
    instruction: Value,
    operands: &[Shape],
    layout: Layout,
    width: u32,
) -> Option<(Shape, Rule)> {
    let bits = bits(instruction)?;
    if let Some((stride, keeps_exact)) = linear(instruction, operands, layout) {
        let wrapped = stride << (64 - bits) >> (64 - bits);
        let exact = keeps_exact
            && bits < 64
            && wrapped == stride
            && operands.iter().all(|shape| shape.is_exact());
        let shape = match wrapped {
            stride if !operands.iter().all(|shape| shape.is_sure()) => Shape::Speculated(stride),
            0 => Shape::Uniform,
            stride => Shape::Strided { stride, exact },
        };
        return Some((shape, Rule::Linear));
    }
    let (stride, rule) = speculate(instruction, operands, width)?;
    Some((Shape::Speculated(stride), rule))
}

/// The stride, and whether the operation cannot wrap.
fn linear(instruction: Value, operands: &[Shape], layout: Layout) -> Option<(i64, bool)> {
    use Opcode::*;
    let strides: Vec<i64> = operands.iter().map(|shape| shape.stride()).collect::<Option<_>>()?;
    let constant = || instruction.operand(1).as_int();
    let opcode = instruction.opcode()?;
    Some(match opcode {
        Add => (strides[0].wrapping_add(strides[1]), instruction.no_signed_wrap()),
        Sub => (strides[0].wrapping_sub(strides[1]), instruction.no_signed_wrap()),
        Or if instruction.is_disjoint() => (strides[0].wrapping_add(strides[1]), true),
        Xor if constant() == Some(-1) => (strides[0].wrapping_neg(), true),
        Mul if constant().is_some() => {
            (strides[0].wrapping_mul(constant()?), instruction.no_signed_wrap())
        }
        Shl if constant().is_some() => {
            (strides[0].checked_shl(constant()? as u32)?, instruction.no_signed_wrap())
        }
        Trunc | Freeze | AddrSpaceCast | PtrToInt | PtrToAddr => (strides[0], false),
        IntToPtr if bits(instruction.operand(0)) == Some(64) => (strides[0], false),
        SExt if operands[0].is_exact() => (strides[0], true),
        SExt if instruction.metadata(SMALL_INDEX).is_some()
            && strides[0].unsigned_abs() <= MAX_SMALL_STRIDE =>
        {
            (strides[0], false)
        }
        ZExt if operands[0].is_exact() && instruction.is_non_negative() => (strides[0], true),
        Select if operands[0] == Shape::Uniform && strides[1] == strides[2] => (strides[1], true),
        Gep => {
            let indices = instruction.operands();
            let mut stride = strides[0];
            for (index, scale) in instruction.gep_offsets(layout).1 {
                let step = strides[indices.iter().position(|&operand| operand == index)?];
                if step != 0 && bits(index) != Some(64) {
                    return None;
                }
                stride = stride.wrapping_add(step.wrapping_mul(scale));
            }
            (stride, false)
        }
        Mul | Shl | LShr | AShr | And | Or | Xor | SExt | ZExt
            if strides.iter().all(|&stride| stride == 0) =>
        {
            (0, false)
        }
        _ => return None,
    })
}

fn speculate(instruction: Value, operands: &[Shape], width: u32) -> Option<(i64, Rule)> {
    use Opcode::*;
    let opcode = instruction.opcode()?;
    if opcode == Select {
        let arms = operands[1..].iter().filter_map(|shape| shape.stride());
        return Some((arms.max_by_key(|stride| stride.unsigned_abs())?, Rule::Select));
    }

    // The rest have one operand that is not uniform.
    let mut varying = (0..).zip(operands).filter(|(_, shape)| **shape != Shape::Uniform);
    let (operand, shape) = varying.next().filter(|_| varying.next().is_none())?;
    let stride = shape.stride()?;
    let span = stride.unsigned_abs().checked_mul(u64::from(width - 1))?;
    let fits_in = |bits: u32| span.checked_shr(bits).is_none_or(|rest| rest == 0);
    if !fits_in(bits(instruction.operand(operand))? - 1) {
        return None;
    }
    let other = || instruction.operand(1 - operand);
    let ends = |signed| Rule::Ends { operand, signed };
    let divided = |divisor: Option<i64>| match divisor {
        Some(divisor @ 1..) if stride % divisor == 0 => Some(stride / divisor),
        Some(divisor) if divisor.unsigned_abs() <= span => None,
        _ => Some(0),
    };

    match opcode {
        SExt | ZExt => Some((stride, ends(opcode == SExt))),
        LShr | AShr if operand == 0 => {
            let divisor = other().as_int().and_then(|shift| 1i64.checked_shl(shift as u32));
            Some((divided(divisor)?, ends(opcode == AShr)))
        }
        // A signed quotient has a step of double length around zero, so only "no step" is safe.
        UDiv | SDiv if operand == 0 => {
            Some((divided(other().as_int()).filter(|&step| step == 0)?, ends(opcode == SDiv)))
        }
        URem | SRem if operand == 0 => Some((stride, ends(opcode == SRem))),
        And => match other().as_int() {
            Some(mask) => {
                let low = mask.trailing_zeros();
                let ones = (mask as u64).checked_shr(low)?.trailing_ones();
                if stride.trailing_zeros() >= low
                    && ones == mask.count_ones()
                    && fits_in(low + ones)
                {
                    Some((stride, ends(false)))
                } else {
                    fits_in(low).then_some((0, Rule::HighBits { operand }))
                }
            }
            None if is_negation(other()) => Some((0, Rule::HighBits { operand })),
            None => Some((stride, Rule::LowMask { operand })),
        },
        Or | Xor if other().as_int().is_none_or(|bits| fits_in(bits.trailing_zeros())) => {
            Some((stride, Rule::HighBits { operand }))
        }
        Mul => Some((stride, Rule::UnitFactor { operand })),
        Call => match instruction.callee()?.intrinsic_name()?.as_str() {
            "llvm.smin" | "llvm.smax" => Some((stride, ends(true))),
            "llvm.umin" | "llvm.umax" => Some((stride, ends(false))),
            _ => None,
        },
        _ => None,
    }
}

/// `-n`, `~n` and `-1 << n` are how a mask of high bits is made.
fn is_negation(value: Value) -> bool {
    match value.opcode() {
        Some(Opcode::Sub) => value.operand(0).is_zero(),
        Some(Opcode::Xor) => value.operand(1).as_int() == Some(-1),
        Some(Opcode::Shl) => value.operand(0).as_int() == Some(-1),
        _ => false,
    }
}
