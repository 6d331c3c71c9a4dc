//! Variables and buffers, and the checks that keep every access inside them.
//!
//! A read out of bounds gives zero, and a write does nothing. Only indices are checked here:
//! a launch is refused if a buffer is too short for the part of its type that has a fixed size.

use naga::TypeInner;
use trefoil_llvm::{IntPredicate, Type, Value};

use super::kernel::Kernel;
use super::{Fault, Result, types};
use trefoil_passes::{check, spir};

#[derive(Clone, Copy)]
pub struct Place {
    pub address: Value,
    /// Whether each index on the way here was in bounds.
    pub is_valid: Value,
    /// The elements of the array that ends the buffer.
    pub tail_length: Option<Value>,
    pub is_volatile: bool,
}

#[derive(Clone, Copy)]
pub enum Operand {
    /// A scalar or a vector.
    Plain(Value),
    /// A pointer; or a matrix, array or structure, in a valid place that nothing changes.
    Place(Place),
}

impl Place {
    pub fn new(address: Value) -> Self {
        Self { address, is_valid: Value::bool(true), tail_length: None, is_volatile: false }
    }

    pub fn space(self) -> u32 {
        self.address.ty().address_space().unwrap_or(spir::PRIVATE)
    }
}

impl Operand {
    pub fn plain(self) -> Result<Value> {
        let Self::Plain(value) = self else { return Err(Fault::unsupported("such operands")) };
        Ok(value)
    }

    pub fn place(self) -> Result<Place> {
        let Self::Place(place) = self else { return Err(Fault::unsupported("such operands")) };
        Ok(place)
    }
}

impl Kernel<'_> {
    /// Private memory that holds nothing yet.
    pub fn temporary(&self, ty: &TypeInner) -> Place {
        let bytes = || Type::bytes(ty.size(self.shader.to_ctx()).into());
        let address = self.b.variable(types::plain(ty).map_or_else(bytes, types::stored));
        Place::new(address.set_alignment(types::alignment(self.shader, ty)))
    }

    /// Without a first value, it is zero.
    pub fn variable(&self, ty: &TypeInner, first: Option<Operand>) -> Result<Place> {
        let place = self.temporary(ty);
        self.write(place, ty, first)?;
        Ok(place)
    }

    /// A member, or an element that is known to exist.
    pub fn part(&self, whole: Place, ty: &TypeInner, index: u32) -> Result<(Place, TypeInner)> {
        let (offset, ty) = types::part(self.shader, ty, index)?;
        let address = self.b.offset_by(whole.address, offset.into()).in_bounds();
        Ok((Place { address, ..whole }, ty))
    }

    pub fn element(&self, whole: Place, ty: &TypeInner, index: Value) -> Result<Place> {
        let (b, elements) = (&self.b, types::elements(self.shader, ty)?);
        let count = elements.count.map(|count| Value::i32(count as i32)).or(whole.tail_length);
        let count = count.ok_or_else(|| Fault::unsupported("unsized arrays outside buffers"))?;
        let is_inside = self.is_below(index, count);
        let is_sure = whole.is_valid == Value::bool(true);
        let is_valid = if is_sure { is_inside } else { b.and(whole.is_valid, is_inside) };
        let step = Type::bytes(elements.stride.into());
        let address = b.gep(step, whole.address, &[b.resize(index, Type::int(64))]).in_bounds();
        Ok(Place { address, is_valid, ..whole })
    }

    /// A negative index counts as a large one.
    pub fn is_below(&self, index: Value, count: Value) -> Value {
        let ty = Type::int(index.ty().int_bits().unwrap_or(32).max(32));
        self.b.icmp(IntPredicate::Ult, self.b.resize(index, ty), self.b.resize(count, ty))
    }

    /// Has the checks report an access of `size` bytes, if the place is not valid.
    pub fn check(&self, place: Place, size: u32, writes: bool) {
        if self.is_checked() && place.is_valid != Value::bool(true) {
            self.on_line(check::mark_guard(&self.b, place.is_valid, place.address, size, writes));
        }
    }

    /// Runs `access` only if the place is valid.
    pub fn guard(&self, place: Place, access: impl FnOnce() -> Result<()>) -> Result<()> {
        if place.is_valid == Value::bool(true) {
            return access();
        }
        let mut outcome = Ok(());
        self.b.when(place.is_valid, || outcome = access());
        outcome
    }

    /// What `access` gives if the place is valid, and else zero.
    pub fn guard_value(
        &self,
        place: Place,
        ty: Type,
        access: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        let result = self.b.variable(ty);
        self.b.store(ty.zero(), result);
        self.guard(place, || access().map(|value| _ = self.b.store(value, result)))?;
        Ok(self.b.read(result))
    }

    pub fn load(&self, from: Place, ty: &TypeInner) -> Result<Operand> {
        self.check(from, ty.size(self.shader.to_ctx()), false);
        if let Some(plain) = types::plain(ty) {
            return self
                .guard_value(from, plain, || self.read(from, ty)?.plain())
                .map(Operand::Plain);
        }
        let is_sure = from.is_valid == Value::bool(true);
        let copy = if is_sure { self.temporary(ty) } else { self.variable(ty, None)? };
        self.guard(from, || self.write(copy, ty, Some(Operand::Place(from))))?;
        Ok(Operand::Place(copy))
    }

    pub fn store(&self, to: Place, ty: &TypeInner, value: Operand) -> Result<()> {
        self.check(to, ty.size(self.shader.to_ctx()), true);
        self.guard(to, || self.write(to, ty, Some(value)))
    }

    /// Neither checks nor copies.
    pub fn read(&self, from: Place, ty: &TypeInner) -> Result<Operand> {
        let Some(plain) = types::plain(ty) else { return Ok(Operand::Place(from)) };
        if let TypeInner::Atomic(scalar) = *ty {
            return self.atomic_call("load", from, scalar, None).map(Operand::Plain);
        }
        let value = self.b.load(types::stored(plain), from.address);
        self.describe_access(value, from, ty);
        if from.space() == spir::CONSTANT {
            value.set_metadata("invariant.load", Value::node(&[]));
        }
        let is_boolean = value.ty() != plain;
        Ok(Operand::Plain(if is_boolean { self.b.resize(value, plain) } else { value }))
    }

    /// Writes zero for `None`. It goes part by part, since padding must keep its bytes.
    fn write(&self, to: Place, ty: &TypeInner, value: Option<Operand>) -> Result<()> {
        if let Some(plain) = types::plain(ty) {
            let value = value.map_or(Ok(plain.zero()), Operand::plain)?;
            if let TypeInner::Atomic(scalar) = *ty {
                return self.atomic_call("store", to, scalar, Some(value)).map(drop);
            }
            self.describe_access(self.b.store(self.as_stored(value), to.address), to, ty);
            return Ok(());
        }
        let from = value.map(Operand::place).transpose()?;
        let copy = |part: &dyn Fn(Place) -> Result<(Place, TypeInner)>| {
            let (to, ty) = part(to)?;
            let value = from.map(|from| self.read(part(from)?.0, &ty)).transpose()?;
            self.write(to, &ty, value)
        };
        if !matches!(ty, TypeInner::Array { .. }) {
            let count = ty.components().ok_or_else(|| Fault::unsupported("values of this type"))?;
            return (0..count).try_for_each(|index| copy(&|whole| self.part(whole, ty, index)));
        }
        let (elements, mut outcome) = (types::elements(self.shader, ty)?, Ok(()));
        let count = elements.count.ok_or_else(|| Fault::unsupported("copies of unsized arrays"))?;
        self.b.count(Value::i32(0), Value::i32(count as i32), Value::i32(1), |index| {
            outcome = copy(&|whole| Ok((self.element(whole, ty, index)?, elements.ty.clone())));
        });
        outcome
    }

    fn describe_access(&self, access: Value, place: Place, ty: &TypeInner) {
        self.on_line(access);
        access.set_alignment(types::alignment(self.shader, ty)).set_volatile(place.is_volatile);
    }

    fn as_stored(&self, value: Value) -> Value {
        let ty = types::stored(value.ty());
        if ty == value.ty() { value } else { self.b.resize(value, ty) }
    }

    pub fn vector(&self, components: &[Value]) -> Value {
        let empty = components[0].ty().vector(components.len() as u32).poison();
        (0..).zip(components).fold(empty, |all, (i, &each)| self.b.insert(all, each, Value::i32(i)))
    }

    /// A scalar is its own one component.
    pub fn components(&self, value: Value) -> Vec<Value> {
        match value.ty().lanes() as i32 {
            1 => vec![value],
            lanes => (0..lanes).map(|lane| self.b.extract(value, Value::i32(lane))).collect(),
        }
    }

    pub fn compose(&self, ty: &TypeInner, parts: &[Operand]) -> Result<Operand> {
        if types::plain(ty).is_some() {
            let parts = parts.iter().map(|part| part.plain().map(|part| self.components(part)));
            return Ok(Operand::Plain(self.vector(&parts.collect::<Result<Vec<_>>>()?.concat())));
        }
        let contents = (0..).zip(parts).map(|(index, &part)| {
            let (offset, ty) = types::part(self.shader, ty, index).ok()?;
            Some((offset, self.contents(part, &ty)?))
        });
        let Some(contents) = contents.collect::<Option<Vec<_>>>() else {
            let whole = self.temporary(ty);
            for (index, &value) in (0..).zip(parts) {
                let (place, ty) = self.part(whole, ty, index)?;
                self.write(place, &ty, Some(value))?;
            }
            return Ok(Operand::Place(whole));
        };
        let (mut fields, mut end) = (Vec::new(), 0);
        let padding = |from: u64, to: u32| Type::bytes(u64::from(to).saturating_sub(from)).zero();
        for (offset, field) in contents {
            fields.extend([padding(end, offset), field]);
            end = u64::from(offset) + self.module.layout().size(field.ty());
        }
        fields.push(padding(end, ty.size(self.shader.to_ctx())));
        let field_types: Vec<_> = fields.iter().map(|field| field.ty()).collect();
        Ok(self.table(ty, Type::structure(&field_types, true).aggregate(&fields)))
    }

    pub fn zero(&self, ty: &TypeInner) -> Operand {
        match types::plain(ty) {
            Some(plain) => Operand::Plain(plain.zero()),
            None => self.table(ty, Type::bytes(ty.size(self.shader.to_ctx()).into()).zero()),
        }
    }

    /// A constant as it lies in memory. As an array, a vector of three has no padding.
    fn contents(&self, operand: Operand, ty: &TypeInner) -> Option<Value> {
        match operand {
            Operand::Plain(value) => value.is_constant().then(|| {
                let components = self.components(self.as_stored(value));
                components[0].ty().array(components.len() as u64).aggregate(&components)
            }),
            Operand::Place(place) => {
                // A table's first part has its address too.
                let contents = place.address.as_global()?.initializer()?;
                let size = self.module.layout().size(contents.ty());
                (size == u64::from(ty.size(self.shader.to_ctx()))).then_some(contents)
            }
        }
    }

    fn table(&self, ty: &TypeInner, contents: Value) -> Operand {
        let address = *self.tables.borrow_mut().entry(contents).or_insert_with(|| {
            let global = self.module.add_global("table", contents.ty(), spir::CONSTANT);
            global.set_initializer(contents);
            global.set_constant(true);
            global.make_internal();
            global.value()
        });
        address.set_alignment(address.alignment().max(types::alignment(self.shader, ty)));
        Operand::Place(Place::new(address))
    }
}
