//! Widens one instruction.

use trefoil_llvm::{Builder, Function, Opcode, Type, TypeKind, Value};

use super::Emitter;
use super::lanes::{Lanes, first_part, part_types};
use crate::analysis::Shape;
use crate::analysis::inputs;
use trefoil_passes::primitives;

impl Emitter<'_> {
    pub(super) fn emit_instruction(&self, instruction: Value) -> Lanes {
        let shape = self.shape(instruction);
        match instruction.callee().map(Function::name).as_deref() {
            Some(primitives::SUB_GROUP_BALLOT) => return Lanes::scalar(self.ballot(instruction)),
            Some(primitives::SUB_GROUP_SHUFFLE) => return self.shuffle_lanes(instruction),
            _ => {}
        }
        match shape {
            Shape::Uniform | Shape::Strided { .. } => {
                Lanes::scalar(self.emit_base(instruction, shape))
            }
            Shape::Speculated(stride) => {
                let (base, holds) = self.speculate(instruction, stride);
                let widened = || self.widen(instruction);
                let parts = if is_slow_division(instruction) {
                    self.either(self.b.freeze(holds), || vec![self.spread(base, stride)], widened)
                } else {
                    widened()
                };
                Lanes { base: Some(base), holds: Some(holds), parts }
            }
            Shape::Varying if self.is_flat && self.analysis.has_varying_vectors(instruction) => {
                Lanes::varying(self.widen_flat(instruction))
            }
            Shape::Varying => Lanes::varying(self.widen(instruction)),
        }
    }

    /// The instruction as the first lane would run it.
    pub(super) fn emit_base(&self, instruction: Value, shape: Shape) -> Value {
        let (b, operands) = (&self.b, inputs(instruction));
        let ty = Self::base_type(instruction.ty(), shape);
        let is_plain = operands.iter().all(|&operand| self.shape(operand) == Shape::Uniform);
        if is_plain && instruction.is(Opcode::Load) {
            return self.load_uniform(instruction);
        }
        let extends_exactly = !is_plain
            && self.shape(operands[0]).is_exact()
            && (instruction.is(Opcode::SExt)
                || instruction.is(Opcode::ZExt) && instruction.is_non_negative());
        if extends_exactly {
            return self.base_as(operands[0], ty);
        }

        let base = |operand: Value| {
            if operand.ty() == instruction.ty() {
                self.base_as(operand, ty)
            } else {
                self.base(operand)
            }
        };
        let bases: Vec<_> = operands.into_iter().map(base).collect();
        if is_plain {
            return b.copy(instruction, &bases, ty);
        }
        // The first lane may be idle, and then what the flags promise need not hold for it.
        if instruction.is(Opcode::Or) && instruction.is_disjoint() {
            return b.add(bases[0], bases[1]);
        }
        let copy = b.copy(instruction, &bases, ty);
        copy.drop_poison_flags();
        copy
    }

    fn widen(&self, instruction: Value) -> Vec<Value> {
        use Opcode::*;
        let (b, operands) = (&self.b, inputs(instruction));
        let count = part_types(instruction.ty()).len();
        let lane_index = |operand: usize| operands[operand].as_int().map(|index| index as usize);
        let copy = |operands: &[Value], ty| b.copy(instruction, operands, ty);
        match instruction.opcode() {
            Some(Load) => self.load(instruction),
            Some(Store) => self.store(instruction),
            Some(AtomicRmw | CmpXchg) => self.atomic(instruction),
            Some(Call) => match instruction.callee().filter(|callee| !callee.is_declaration()) {
                Some(subroutine) => self.call_subroutine(instruction, subroutine),
                None => self.call(instruction),
            },
            Some(BitCast) if instruction.ty().lanes() != operands[0].ty().lanes() => {
                self.reinterpret(instruction)
            }
            Some(ExtractElement) => {
                match lane_index(1).and_then(|index| self.parts(operands[0]).get(index).copied()) {
                    Some(part) => vec![part],
                    None => self.replicate(instruction),
                }
            }
            Some(InsertElement) => match lane_index(2).filter(|&index| index < count) {
                Some(index) => self.with_parts_replaced(operands[0], index, operands[1]),
                None => self.replicate(instruction),
            },
            Some(ExtractValue) => self.parts(operands[0])
                [first_part(operands[0].ty(), &instruction.indices())..][..count]
                .to_vec(),
            Some(InsertValue) => self.with_parts_replaced(
                operands[0],
                first_part(operands[0].ty(), &instruction.indices()),
                operands[1],
            ),
            Some(Shuffle) => {
                let parts = [self.parts(operands[0]), self.parts(operands[1])].concat();
                let pick = |lane: Option<u32>| {
                    lane.map_or(parts[0].ty().poison(), |lane| parts[lane as usize])
                };
                instruction.shuffle_mask().into_iter().map(pick).collect()
            }
            Some(Gep) if count == 1 => {
                let operands: Vec<_> =
                    operands.iter().map(|&operand| self.scalar_or_vector(operand)).collect();
                vec![b.copy(instruction, &operands, instruction.ty().vector(self.width))]
            }
            Some(Select) if operands[0].ty().is_scalar() => {
                let condition = self.scalar_or_vector(operands[0]);
                let select = |(then, otherwise)| {
                    b.select(condition, then, otherwise).fast_math_like(instruction)
                };
                self.parts(operands[1])
                    .into_iter()
                    .zip(self.parts(operands[2]))
                    .map(select)
                    .collect()
            }
            Some(Trunc) => match factors_of_high_half(instruction) {
                Some(factors) => vec![self.multiply_high(factors)],
                None => self.part_by_part(instruction, copy),
            },
            _ if is_slow_division(instruction) && count == 1 => vec![self.divide(instruction)],
            _ if is_slow_division(instruction) => self.replicate(instruction),
            Some(Gep) | None => self.replicate(instruction),
            _ => self.part_by_part(instruction, copy),
        }
    }

    fn scalar_or_vector(&self, value: Value) -> Value {
        if self.shape(value) == Shape::Uniform { self.base(value) } else { self.vector(value) }
    }

    fn with_parts_replaced(&self, whole: Value, first: usize, member: Value) -> Vec<Value> {
        let (mut parts, member) = (self.parts(whole), self.parts(member));
        parts[first..][..member.len()].copy_from_slice(&member);
        parts
    }

    /// Widens an operation that treats each part of its operands alike.
    fn part_by_part(
        &self,
        instruction: Value,
        emit: impl Fn(&[Value], Type) -> Value,
    ) -> Vec<Value> {
        let operands: Vec<_> =
            inputs(instruction).into_iter().map(|operand| self.parts(operand)).collect();
        let part = |(index, ty): (usize, Type)| {
            let operands: Vec<_> =
                operands.iter().map(|parts| parts[index.min(parts.len() - 1)]).collect();
            emit(&operands, ty.vector(self.width))
        };
        part_types(instruction.ty()).into_iter().enumerate().map(part).collect()
    }

    /// Runs the instruction as it is, once for each lane.
    pub(super) fn replicate(&self, instruction: Value) -> Vec<Value> {
        let (b, operands, ty) = (&self.b, inputs(instruction), instruction.ty());
        self.for_each_lane(&operands, ty, |operands| b.copy(instruction, operands, ty))
    }

    /// A way to make a call with vectors for its arguments and its result, if there is one.
    fn vector_call(&self, call: Value) -> Option<impl Fn(&[Value], Type) -> Value> {
        let (b, arguments, callee) = (&self.b, call.arguments(), call.callee()?);
        let (form, name) =
            (self.processor.vector_form(callee), callee.intrinsic_name().unwrap_or_default());
        let stays_scalar = move |index: usize| callee.operand_stays_scalar(index as u32);
        let scalars_are_uniform = arguments.iter().enumerate().all(|(index, &argument)| {
            !stays_scalar(index) || self.shape(argument) == Shape::Uniform
        });
        let widens = form.is_some() || callee.widens() || name.ends_with(".with.overflow");
        (widens && scalars_are_uniform).then_some(move |vectors: &[Value], ty: Type| {
            if let Some(emit) = &form {
                return emit(b, vectors);
            }
            let argument = |(index, &vector): (usize, &Value)| {
                if stays_scalar(index) { self.base(arguments[index]) } else { vector }
            };
            b.intrinsic(&name, ty, &vectors.iter().enumerate().map(argument).collect::<Vec<_>>())
                .fast_math_like(call)
        })
    }

    fn call(&self, call: Value) -> Vec<Value> {
        let (b, arguments) = (&self.b, call.arguments());
        let Some(emit) = self.vector_call(call) else { return self.replicate(call) };
        if call.ty().kind() != TypeKind::Struct {
            return self.part_by_part(call, emit);
        }
        if !arguments[0].ty().is_scalar() {
            return self.replicate(call);
        }
        let fields: Vec<_> =
            call.ty().fields().into_iter().map(|field| field.vector(self.width)).collect();
        let vectors: Vec<_> = arguments.iter().map(|&argument| self.vector(argument)).collect();
        let result = emit(&vectors, Type::structure(&fields, false));
        (0..fields.len() as u32).map(|field| b.extract_field(result, field)).collect()
    }

    /// Widens a bit cast that changes the number of parts, such as `as_uchar4`.
    fn reinterpret(&self, cast: Value) -> Vec<Value> {
        let (from, to) = (cast.operand(0).ty().element(), cast.ty().element());
        let (wide, narrow) =
            (scalar_bits(from).max(scalar_bits(to)), scalar_bits(from).min(scalar_bits(to)));
        if !wide.is_multiple_of(narrow) {
            return self.replicate(cast);
        }
        self.recut(&self.parts(cast.operand(0)), to)
    }

    /// The same bits of each lane as parts of the type `to`, whose size divides theirs or is a multiple of it.
    pub(super) fn recut(&self, parts: &[Value], to: Type) -> Vec<Value> {
        let b = &self.b;
        let (from_bits, to_bits) = (scalar_bits(parts[0].ty().element()), scalar_bits(to));
        let (from_ints, to_ints) =
            (Type::int(from_bits).vector(self.width), Type::int(to_bits).vector(self.width));
        let parts: Vec<_> = parts.iter().map(|&part| b.bitcast(part, from_ints)).collect();
        let ints: Vec<_> = if from_bits >= to_bits {
            let piece = |part, index: u32| {
                b.resize(b.lshr(part, from_ints.constant((index * to_bits).into())), to_ints)
            };
            parts
                .iter()
                .flat_map(|&part| (0..from_bits / to_bits).map(move |index| piece(part, index)))
                .collect()
        } else {
            // A part that the program never set must not spoil its neighbours.
            let placed = |(index, &part): (u32, &Value)| {
                b.shl(
                    b.resize(b.freeze(part), to_ints),
                    to_ints.constant((index * from_bits).into()),
                )
            };
            let join = |pieces: &[Value]| {
                (0..).zip(pieces).map(placed).reduce(|low, high| b.or(low, high))
            };
            parts.chunks((to_bits / from_bits) as usize).filter_map(join).collect()
        };
        ints.into_iter().map(|ints| b.bitcast(ints, to.vector(self.width))).collect()
    }

    /// Divides integers as doubles. Processors have no vector division of integers, but a double
    /// holds any 32-bit quotient exactly.
    fn divide(&self, division: Value) -> Value {
        use Opcode::*;
        let (b, opcode, divisor) = (&self.b, division.opcode(), division.operand(1));
        if division.ty().int_bits() > Some(32) {
            return self.replicate(division)[0];
        }
        let signed = matches!(opcode, Some(SDiv | SRem));
        let (to_real, to_int) = if signed { (SiToFp, FpToSi) } else { (UiToFp, FpToUi) };
        let real = |value: Value| b.cast(to_real, value, value.ty().with_element(Type::float(64)));
        let (left, right) = (self.vector(division.operand(0)), self.vector(divisor));
        let numerator = real(left);
        let quotient = if self.shape(divisor) == Shape::Uniform {
            // The added half keeps a rounded reciprocal from falling short of a whole quotient.
            let half = b.intrinsic(
                "llvm.copysign",
                numerator.ty(),
                &[numerator.ty().real(0.5), numerator],
            );
            let reciprocal = b.fdiv(Type::float(64).real(1.0), real(self.base(divisor)));
            b.fmul(b.fadd(numerator, half), self.splat(reciprocal))
        } else {
            b.fdiv(numerator, real(right))
        };
        let quotient = b.cast(to_int, quotient, left.ty());
        if matches!(opcode, Some(UDiv | SDiv)) {
            quotient
        } else {
            b.sub(left, b.mul(quotient, right))
        }
    }

    /// Computes `mul_hi` of `long`s in vectors. LLVM makes it a 128-bit product, which it would
    /// compute lane by lane.
    fn multiply_high(&self, factors: [Value; 2]) -> Value {
        let (b, ty) = (&self.b, Type::int(64).vector(self.width));
        let low = |word| b.and(word, ty.constant(u32::MAX.into()));
        let high = |word| b.lshr(word, ty.constant(32));
        let [x, y] = factors.map(|factor| b.resize(self.vector(factor), ty));
        let middle = b.add(b.mul(high(x), low(y)), high(b.mul(low(x), low(y))));
        let carry = high(b.add(b.mul(low(x), high(y)), low(middle)));
        b.add(b.add(b.mul(high(x), high(y)), high(middle)), carry)
    }

    fn ballot(&self, call: Value) -> Value {
        let voters = self.mask.and(&self.b, self.vector(call.operand(0)));
        self.b.resize(voters.bits(&self.b), call.ty())
    }

    fn shuffle_lanes(&self, call: Value) -> Lanes {
        let (b, value, source) = (&self.b, call.operand(0), call.operand(1));
        if self.shape(value) == Shape::Uniform && self.shape(call) == Shape::Uniform {
            return Lanes::scalar(self.base(value));
        }
        let lanes = b.freeze(self.vector(value));
        let in_range =
            |index: Value| b.and(b.freeze(index), index.ty().constant(i64::from(self.width) - 1));
        if self.shape(call) == Shape::Uniform {
            return Lanes::scalar(b.extract(lanes, in_range(self.base(source))));
        }
        // LLVM knows this sequence as a permutation.
        let sources = in_range(self.vector(source));
        let place =
            |result, lane| b.insert(result, b.extract(lanes, b.extract(sources, lane)), lane);
        Lanes::varying(vec![
            (0..self.width as i32).map(Value::i32).fold(lanes.ty().poison(), place),
        ])
    }
}

/// The factors, if `trunc` takes the upper 64 bits of a product of two unsigned 64-bit numbers.
fn factors_of_high_half(trunc: Value) -> Option<[Value; 2]> {
    let (shift, wide) = (trunc.operand(0), Type::int(128));
    let takes_high_half = trunc.ty() == Type::int(64)
        && shift.is(Opcode::LShr)
        && shift.operand(1) == wide.constant(64);
    let product = takes_high_half.then(|| shift.operand(0)).filter(|at| at.is(Opcode::Mul))?;
    let fits = |factor: &Value| match factor.opcode() {
        Some(Opcode::ZExt) => scalar_bits(factor.operand(0).ty()) <= 64,
        _ => {
            factor.is_constant() && Builder::before(trunc).lshr(*factor, shift.operand(1)).is_zero()
        }
    };
    Some([product.operand(0), product.operand(1)]).filter(|factors| factors.iter().all(fits))
}

/// Whether an instruction is an integer division that stays one. That by a constant becomes a
/// multiplication.
pub fn is_slow_division(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Some(UDiv | SDiv | URem | SRem))
        && !instruction.operand(1).is_constant()
}

pub fn scalar_bits(ty: Type) -> u32 {
    match ty.kind() {
        TypeKind::Int(bits) | TypeKind::Float(bits) => bits,
        _ => 64,
    }
}
