//! Places private arrays in the chunk's part of the arena.
//!
//! Where all accesses to an array can be seen, its elements are interleaved by lane, as in
//! a GPU's scratch memory: the same element of all lanes is then one vector. Any other
//! array is repeated for each lane.

use std::collections::{HashMap, HashSet};

use trefoil_compiler::abi::MAX_ALIGNMENT;
use trefoil_llvm::{Builder, Layout, Opcode, Type, Value};

use super::item::{Item, Parameter};

/// Arrays that one pointer may point into, with all that is derived from them.
#[derive(Default)]
struct Family {
    arrays: Vec<Value>,
    accesses: Vec<Value>,
    comparisons: Vec<Value>,
    is_opaque: bool,
}

/// Returns the bytes that a chunk needs.
pub fn lay_out(item: Item, width: u32) -> u64 {
    let layout = item.function.layout();
    let (mut size, mut seen) = (0u64, HashSet::new());
    for array in item
        .function
        .instructions()
        .into_iter()
        .filter(|array| array.is(Opcode::Alloca))
        .collect::<Vec<_>>()
    {
        if seen.contains(&array) {
            continue;
        }
        let family = Family::of(array, layout, &mut seen);
        let mut offsets = HashMap::new();
        let (mut lane_size, mut alignment) = (0u64, 4);
        for &array in &family.arrays {
            alignment = alignment.max(array.alignment().into());
            lane_size = lane_size.next_multiple_of(array.alignment().max(4).into());
            offsets.insert(array, lane_size);
            let count = array.operand(0).as_int().unwrap_or(1) as u64;
            lane_size += layout.size(array.allocated_type()) * count;
        }
        let lane_size = lane_size.next_multiple_of(alignment);
        let (start, total) =
            (size.next_multiple_of(alignment.max(64)), lane_size * u64::from(width));
        size = start + total;

        let b = Builder::at_start(item.function.entry());
        let (start, lane) = (
            b.offset_by(item.parameter(Parameter::Private), start),
            item.parameter(Parameter::Lane),
        );
        if width > 1 && !family.is_opaque && i32::try_from(total).is_ok() {
            let offsets = offsets
                .iter()
                .map(|(&array, &offset)| (array, Value::i32(offset as i32)))
                .collect();
            Interleaver { layout, start, lane, width, granule: family.granule(layout), offsets }
                .rewrite(&family);
            // Nothing reads through the old pointers any more.
            family.arrays.iter().for_each(|array| array.replace_uses_with(array.ty().poison()));
        } else {
            let own =
                b.offset(start, b.mul(b.resize(lane, Type::int(64)), Value::i64(lane_size as i64)));
            family
                .arrays
                .iter()
                .for_each(|array| array.replace_uses_with(b.offset_by(own, offsets[array])));
        }
        family.arrays.into_iter().for_each(Value::erase);
    }
    size.next_multiple_of(MAX_ALIGNMENT as u64)
}

fn accessed_type(access: Value) -> Type {
    if access.is(Opcode::Load) { access.ty() } else { access.operand(0).ty() }
}

impl Family {
    fn of(array: Value, layout: Layout, seen: &mut HashSet<Value>) -> Self {
        use Opcode::*;
        let mut family = Self::default();
        let mut pending = vec![array];
        while let Some(pointer) = pending.pop() {
            match pointer.opcode() {
                _ if pointer.is_undefined() => continue,
                Some(Alloca | Gep | AddrSpaceCast | Phi | Select) if !seen.insert(pointer) => {
                    continue;
                }
                Some(Alloca) => family.arrays.push(pointer),
                Some(Gep | AddrSpaceCast) => pending.push(pointer.operand(0)),
                Some(Phi) => pending.extend(pointer.operands()),
                Some(Select) => pending.extend(&pointer.operands()[1..]),
                _ => {
                    family.is_opaque = true;
                    continue;
                }
            }
            for user in pointer.users() {
                match user.opcode() {
                    Some(Gep | AddrSpaceCast | Phi | Select) if user.ty().is_scalar() => {
                        pending.push(user)
                    }
                    Some(Load | Store) if user.is(Load) || user.operand(0) != pointer => {
                        let element = accessed_type(user).element();
                        let is_plain = element.is_scalar()
                            && element
                                .int_bits()
                                .is_none_or(|bits| matches!(bits, 8 | 16 | 32 | 64));
                        family.is_opaque |=
                            !is_plain || u64::from(user.alignment()) < layout.size(element);
                        family.accesses.push(user);
                    }
                    Some(ICmp) => {
                        pending.extend(user.operands());
                        family.comparisons.extend(seen.insert(user).then_some(user));
                    }
                    _ => family.is_opaque = true,
                }
            }
        }
        family
    }

    /// How many bytes of one lane stay together.
    fn granule(&self, layout: Layout) -> u32 {
        let sizes =
            self.accesses.iter().map(|&access| layout.size(accessed_type(access).element()) as u32);
        sizes.reduce(|a, b| if a == b { a } else { 4 }).unwrap_or(4)
    }
}

struct Interleaver {
    layout: Layout,
    start: Value,
    lane: Value,
    width: u32,
    granule: u32,
    /// What each pointer is, in bytes from the start of the lane's own view of the family.
    offsets: HashMap<Value, Value>,
}

impl Interleaver {
    fn rewrite(&mut self, family: &Family) {
        for &comparison in &family.comparisons {
            let [left, right] = [0, 1].map(|index| self.offset(comparison.operand(index)));
            // A loop that counts down may step before the first array.
            let b = Builder::before(comparison);
            let unsigned = |offset| b.xor(offset, Value::i32(i32::MIN));
            comparison.replace_with(b.copy(
                comparison,
                &[unsigned(left), unsigned(right)],
                comparison.ty(),
            ));
        }
        for &access in &family.accesses {
            let offset = self.offset(access.address().expect("it is a load or a store"));
            let (b, ty) = (Builder::before(access), accessed_type(access));
            let size = self.layout.size(ty.element()) as i32;
            let elements = (0..ty.lanes() as i32)
                .map(|index| (Value::i32(index), b.add(offset, Value::i32(index * size))));
            if access.is(Opcode::Load) {
                let loaded = elements.fold(ty.poison(), |vector, (index, offset)| {
                    let element = self.load(&b, ty.element(), offset);
                    if ty.is_scalar() { element } else { b.insert(vector, element, index) }
                });
                access.replace_uses_with(loaded);
            } else {
                let value = access.operand(0);
                for (index, offset) in elements {
                    self.store(
                        &b,
                        if ty.is_scalar() { value } else { b.extract(value, index) },
                        offset,
                    );
                }
            }
            access.erase();
        }
    }

    fn offset(&mut self, pointer: Value) -> Value {
        if let Some(&known) = self.offsets.get(&pointer) {
            return known;
        }
        let int = Type::int(32);
        let offset = match pointer.opcode() {
            Some(Opcode::Gep) => {
                let (base, (constant, terms)) =
                    (self.offset(pointer.operand(0)), pointer.gep_offsets(self.layout));
                let b = Builder::before(pointer);
                let add = |sum, (index, scale)| {
                    b.add(sum, b.mul(b.resize_signed(index, int), int.constant(scale)))
                };
                terms.into_iter().fold(b.add(base, int.constant(constant)), add)
            }
            Some(Opcode::Select) => {
                let [then, otherwise] = [1, 2].map(|index| self.offset(pointer.operand(index)));
                Builder::before(pointer).select(pointer.operand(0), then, otherwise)
            }
            Some(Opcode::Phi) => {
                let phi = Builder::before(pointer).phi(int, &[]);
                self.offsets.insert(pointer, phi);
                for (value, from) in pointer.incoming() {
                    phi.add_incoming(self.offset(value), from);
                }
                phi
            }
            Some(_) => self.offset(pointer.operand(0)),
            None => int.undef(),
        };
        *self.offsets.entry(pointer).or_insert(offset)
    }

    /// Of the granule at `offset`.
    fn address(&self, b: &Builder, offset: Value) -> Value {
        let own = b.mul(self.lane, Value::i32(self.granule as i32)).without_signed_wrap();
        let bytes = b.add(b.mul(offset, Value::i32(self.width as i32)), own).without_signed_wrap();
        b.offset(self.start, b.resize_signed(bytes, Type::int(64)))
    }

    /// The address of the 4-byte granule that holds a smaller element, and the element's first bit.
    fn within_word(&self, b: &Builder, offset: Value) -> (Value, Value) {
        (
            self.address(b, b.and(offset, Value::i32(!3))),
            b.shl(b.and(offset, Value::i32(3)), Value::i32(3)),
        )
    }

    fn load(&self, b: &Builder, ty: Type, offset: Value) -> Value {
        let (size, word) = (self.layout.size(ty) as u32, Type::int(32));
        let bits = Type::int(size * 8);
        let value = if size == self.granule {
            return b.load(ty, self.address(b, offset));
        } else if size > self.granule {
            let [low, high] = [0, 4]
                .map(|half| b.resize(self.load(b, word, b.add(offset, Value::i32(half))), bits));
            b.or(low, b.shl(high, Value::i64(32)))
        } else {
            let (address, shift) = self.within_word(b, offset);
            b.resize(b.lshr(b.load(word, address), shift), bits)
        };
        b.cast(
            if ty.address_space().is_some() { Opcode::IntToPtr } else { Opcode::BitCast },
            value,
            ty,
        )
    }

    fn store(&self, b: &Builder, value: Value, offset: Value) {
        let (size, word) = (self.layout.size(value.ty()) as u32, Type::int(32));
        if size == self.granule {
            b.store(value, self.address(b, offset));
            return;
        }
        let opcode =
            if value.ty().address_space().is_some() { Opcode::PtrToInt } else { Opcode::BitCast };
        let bits = b.cast(opcode, b.freeze(value), Type::int(size * 8));
        if size > self.granule {
            self.store(b, b.resize(bits, word), offset);
            self.store(
                b,
                b.resize(b.lshr(bits, Value::i64(32)), word),
                b.add(offset, Value::i32(4)),
            );
        } else {
            let (address, shift) = self.within_word(b, offset);
            let others = b.not(b.shl(word.constant((1 << (size * 8)) - 1), shift));
            b.store(
                b.or(
                    b.and(b.freeze(b.load(word, address)), others),
                    b.shl(b.resize(bits, word), shift),
                ),
                address,
            );
        }
    }
}
