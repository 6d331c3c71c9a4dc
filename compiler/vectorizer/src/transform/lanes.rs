//! How the values and the masks of a gang are held.

use std::cell::Cell;

use trefoil_llvm::{Builder, IntPredicate, Opcode, Type, TypeKind, Value};

use super::Emitter;
use crate::analysis::Shape;

/// One value of each work-item. Its [`Shape`] says which fields are there.
#[derive(Clone, Default)]
pub struct Lanes {
    /// The first lane's value, even if that lane is idle. With an exact stride it is kept in 64
    /// bits.
    pub base: Option<Value>,
    /// Whether a speculated stride holds.
    pub holds: Option<Value>,
    /// One vector of lanes for each scalar in the value: a `float4` has four.
    pub parts: Vec<Value>,
}

impl Lanes {
    pub fn scalar(base: Value) -> Self {
        Self { base: Some(base), ..Self::default() }
    }

    pub fn varying(parts: Vec<Value>) -> Self {
        Self { parts, ..Self::default() }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.base.into_iter().chain(self.holds).chain(self.parts.iter().copied())
    }

    pub fn map(&self, change: impl Fn(Value) -> Value) -> Self {
        Self {
            base: self.base.map(&change),
            holds: self.holds.map(&change),
            parts: self.parts.iter().copied().map(&change).collect(),
        }
    }
}

/// The lanes that are at work.
#[derive(Clone, Copy)]
pub struct Mask {
    pub lanes: Value,
    pub maybe_empty: bool,
    pub maybe_full: bool,
}

impl Mask {
    pub fn full(width: u32) -> Self {
        Self::some(Type::bool().vector(width).constant(-1))
    }

    pub fn some(lanes: Value) -> Self {
        Self { lanes, maybe_empty: false, maybe_full: true }
    }

    pub fn is_full(self) -> bool {
        self.lanes == self.lanes.ty().constant(-1)
    }

    /// A bit for each lane.
    pub fn bits(self, b: &Builder) -> Value {
        b.bitcast(self.lanes, Type::int(self.lanes.ty().lanes()))
    }

    pub fn any(self, b: &Builder) -> Value {
        let bits = self.bits(b);
        b.icmp(IntPredicate::Ne, bits, bits.ty().zero())
    }

    pub fn all(self, b: &Builder) -> Value {
        let bits = self.bits(b);
        b.icmp(IntPredicate::Eq, bits, bits.ty().constant(-1))
    }

    /// The lowest lane that is at work. There must be one.
    pub fn first(self, b: &Builder, ty: Type) -> Value {
        let bits = self.bits(b);
        b.resize(b.intrinsic("llvm.cttz", bits.ty(), &[bits, Value::bool(true)]), ty)
    }

    pub fn last(self, b: &Builder, ty: Type) -> Value {
        let bits = self.bits(b);
        let from_top = b.intrinsic("llvm.ctlz", bits.ty(), &[bits, Value::bool(true)]);
        b.sub(ty.constant(i64::from(self.lanes.ty().lanes()) - 1), b.resize(from_top, ty))
    }

    /// `active` in the lanes that are at work, and `idle` in the others.
    pub fn choose(self, b: &Builder, active: Value, idle: Value) -> Value {
        if self.is_full() { active } else { b.select(self.lanes, active, idle) }
    }

    /// The lanes in which `condition` holds too. It may be poison in idle ones.
    pub fn and(self, b: &Builder, condition: Value) -> Self {
        Self { lanes: self.choose(b, condition, condition.ty().zero()), maybe_empty: true, ..self }
    }
}

/// The members of a struct, array or vector.
fn members(ty: Type) -> Option<Vec<Type>> {
    match ty.kind() {
        TypeKind::Vector(element, count) => Some(vec![element; count as usize]),
        TypeKind::Array(element, count) => Some(vec![element; count as usize]),
        TypeKind::Struct => Some(ty.fields()),
        TypeKind::Void => Some(Vec::new()),
        _ => None,
    }
}

/// The scalars that a type is made of.
pub fn part_types(ty: Type) -> Vec<Type> {
    members(ty)
        .map_or_else(|| vec![ty], |members| members.into_iter().flat_map(part_types).collect())
}

/// Where the member at `path` starts among the parts of `ty`.
pub fn first_part(ty: Type, path: &[u32]) -> usize {
    let (Some((&index, rest)), Some(members)) = (path.split_first(), members(ty)) else { return 0 };
    let before = members[..index as usize].iter().map(|&member| part_types(member).len());
    before.sum::<usize>() + first_part(members[index as usize], rest)
}

pub fn take_apart(b: &Builder, value: Value) -> Vec<Value> {
    let Some(members) = members(value.ty()) else { return vec![value] };
    let member = |index: u32| match value.ty().kind() {
        TypeKind::Vector(..) => b.extract(value, Value::i32(index as i32)),
        _ => b.extract_field(value, index),
    };
    (0..members.len() as u32).flat_map(|index| take_apart(b, member(index))).collect()
}

pub fn put_together(b: &Builder, ty: Type, parts: &mut impl Iterator<Item = Value>) -> Value {
    let Some(members) = members(ty) else {
        return parts.next().expect("there is a part for each scalar");
    };
    (0..).zip(members).fold(ty.poison(), |whole, (index, member)| {
        let member = put_together(b, member, parts);
        match ty.kind() {
            TypeKind::Vector(..) => b.insert(whole, member, Value::i32(index)),
            _ => b.insert_field(whole, member, index as u32),
        }
    })
}

impl Emitter<'_> {
    pub(super) fn shape(&self, value: Value) -> Shape {
        self.analysis.shape(value)
    }

    /// The vector `0, stride, 2 * stride…`.
    pub(super) fn steps(&self, ty: Type, stride: i64) -> Value {
        let lanes: Vec<_> =
            (0..self.width).map(|lane| ty.constant(stride.wrapping_mul(lane.into()))).collect();
        Value::vector(&lanes)
    }

    pub(super) fn splat(&self, scalar: Value) -> Value {
        self.b.splat(scalar, self.width)
    }

    /// The type in which the base of a `ty` of this shape is kept.
    pub(super) fn base_type(ty: Type, shape: Shape) -> Type {
        if let Shape::Strided { exact: true, .. } = shape { Type::int(64) } else { ty }
    }

    pub(super) fn as_base(&self, scalar: Value, shape: Shape) -> Value {
        self.convert_base(scalar, Self::base_type(scalar.ty(), shape))
    }

    fn convert_base(&self, base: Value, to: Type) -> Value {
        if base.ty() == to { base } else { self.b.resize_signed(base, to) }
    }

    /// The first lane of a value that has a stride, in the type `to`.
    pub(super) fn base_as(&self, value: Value, to: Type) -> Value {
        let kept = self.values.get(&value).map_or(Some(value), |lanes| lanes.base);
        self.convert_base(kept.expect("the value has a stride"), to)
    }

    pub(super) fn base(&self, value: Value) -> Value {
        self.base_as(value, value.ty())
    }

    /// Whether the value has the stride that its shape says.
    pub(super) fn holds(&self, value: Value) -> Value {
        self.values.get(&value).and_then(|lanes| lanes.holds).unwrap_or_else(|| Value::bool(true))
    }

    pub(super) fn parts(&self, value: Value) -> Vec<Value> {
        match self.shape(value) {
            Shape::Uniform => take_apart(&self.b, self.base(value))
                .into_iter()
                .map(|part| self.splat(part))
                .collect(),
            Shape::Strided { stride, .. } => vec![self.spread(self.base(value), stride)],
            Shape::Varying if self.is_flat && value.ty().lanes() > 1 => self.transposed(value),
            Shape::Speculated(_) | Shape::Varying => self.values[&value].parts.clone(),
        }
    }

    /// The lanes of a scalar.
    pub(super) fn vector(&self, value: Value) -> Value {
        self.parts(value)[0]
    }

    pub(super) fn spread(&self, base: Value, stride: i64) -> Value {
        match base.ty().kind() {
            TypeKind::Pointer(_) => self.b.offset(base, self.steps(Type::int(64), stride)),
            _ => self.b.add(self.splat(base), self.steps(base.ty(), stride)),
        }
    }

    /// One lane of a value that is uniform or has a known stride.
    fn of_lane(&self, value: Value, lane: Value) -> Value {
        let (b, base) = (&self.b, self.base(value));
        let Shape::Strided { stride, .. } = self.shape(value) else { return base };
        let distance = b.mul(lane, Value::i64(stride));
        match base.ty().kind() {
            TypeKind::Pointer(_) => b.offset(base, distance),
            _ => b.add(base, b.resize(distance, base.ty())),
        }
    }

    /// `value`, held as a value of the weaker `shape` is.
    pub(super) fn lanes_as(&self, value: Value, shape: Shape) -> Lanes {
        let is_speculated = matches!(shape, Shape::Speculated(_));
        if is_speculated && self.shape(value).stride() != shape.stride() {
            let (base, holds) = (Some(value.ty().zero()), Some(Value::bool(false)));
            return Lanes { base, holds, parts: self.parts(value) };
        }
        Lanes {
            base: shape.stride().map(|_| self.base_as(value, Self::base_type(value.ty(), shape))),
            holds: is_speculated.then(|| self.holds(value)),
            parts: if shape.is_sure() { Vec::new() } else { self.parts(value) },
        }
    }

    /// Runs `body` on each working lane in turn, with that lane's `operands`, and collects the results.
    pub(super) fn for_each_lane(
        &self,
        operands: &[Value],
        result: Type,
        body: impl FnOnce(&[Value]) -> Value,
    ) -> Vec<Value> {
        let b = &self.b;
        // Lanes go through memory, where a vector of bools or of odd integers would be packed.
        let stored =
            |ty: Type| ty.int_bits().map_or(ty, |bits| Type::int(bits.next_power_of_two().max(8)));
        let arrays = Cell::new(0);
        let array = |ty: Type| {
            self.scratch(stored(ty).vector(self.width), arrays.replace(arrays.get() + 1))
        };
        let convert =
            |value: Value, to: Type| if value.ty() == to { value } else { b.resize(value, to) };
        let spill = |part: Value| {
            let array = array(part.ty().element());
            b.store(convert(part, array.allocated_type()), array).set_alignment(array.alignment());
            (array, part.ty().element())
        };
        let spilled = |&operand: &Value| {
            (!self.shape(operand).is_sure())
                .then(|| self.parts(operand).into_iter().map(spill).collect())
        };
        let inputs: Vec<Option<Vec<_>>> = operands.iter().map(spilled).collect();
        let outputs: Vec<_> = part_types(result).into_iter().map(|ty| (array(ty), ty)).collect();

        let bits = b.resize(self.mask.bits(b), Type::int(64));
        let (before, top, after) = (b.block(), b.new_block(), b.new_block());
        b.jump(top);
        b.move_to(top);
        let left = b.phi(bits.ty(), &[(bits, before)]);
        let lane = b.intrinsic("llvm.cttz", bits.ty(), &[left, Value::bool(true)]);
        let element = |(array, ty): (Value, Type)| b.gep(stored(ty), array, &[lane]);
        let fetch = |(&operand, arrays): (&Value, Option<Vec<(Value, Type)>>)| match arrays {
            None => self.of_lane(operand, lane),
            Some(arrays) => {
                let mut parts = arrays
                    .into_iter()
                    .map(|(array, ty)| convert(b.load(stored(ty), element((array, ty))), ty));
                put_together(b, operand.ty(), &mut parts)
            }
        };
        let value = body(&operands.iter().zip(inputs).map(fetch).collect::<Vec<_>>());
        if !outputs.is_empty() {
            for (part, &output) in take_apart(b, value).into_iter().zip(&outputs) {
                b.store(convert(part, stored(part.ty())), element(output));
            }
        }
        let rest = b.and(left, b.binary(Opcode::Sub, left, Value::i64(1)));
        left.add_incoming(rest, b.block());
        b.branch(b.icmp(IntPredicate::Ne, rest, Value::i64(0)), top, after);
        b.move_to(after);

        let reload = |(array, ty): (Value, Type)| {
            convert(b.read(array).set_alignment(array.alignment()), ty.vector(self.width))
        };
        outputs.into_iter().map(reload).collect()
    }

    /// Emits both ways of getting the same values, of which the first is the usual one.
    pub(super) fn either(
        &self,
        condition: Value,
        usual: impl FnOnce() -> Vec<Value>,
        rare: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        let b = &self.b;
        if let Some(known) = condition.as_int() {
            return if known != 0 { usual() } else { rare() };
        }
        let (first, second, after) = (b.new_block(), b.new_block(), b.new_block());
        b.branch(condition, first, second).weigh(30, 1);
        let finish = |values: Vec<Value>| {
            let end = b.block();
            b.jump(after);
            values.into_iter().map(move |value| (value, end))
        };
        b.move_to(first);
        let usual = finish(usual());
        b.move_to(second);
        let rare = finish(rare());
        b.move_to(after);
        usual.zip(rare).map(|(usual, rare)| b.phi(usual.0.ty(), &[usual, rare])).collect()
    }
}
