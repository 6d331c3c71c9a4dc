//! Places private arrays in the gang's part of the arena.
//!
//! Where all accesses to an array can be seen, its elements are interleaved by lane, as in
//! a GPU's scratch memory: the same element of all lanes is then one vector. Any other
//! array is repeated for each lane.

use std::collections::{HashMap, HashSet};

use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_llvm::{Builder, Function, Layout, Module, Opcode, Type, TypeKind, Value};
use trefoil_passes::{Context, Optimization, Pass, Result, spir};
use trefoil_vectorizer::work_item::Parameter;

use super::properties::{CALLS_SUBROUTINES, IS_SUBROUTINE, PRIVATE_SIZE, WIDTH};
use super::subroutines::Subroutines;
use super::{native_width, tidy, work_items};

pub const PASS: Pass =
    Pass::required("place-private-memory", "Places private arrays in the gang's arena", run)
        .with(&[INTERLEAVE_ARRAYS]);

const INTERLEAVE_ARRAYS: Optimization = Optimization {
    name: "interleave-arrays",
    summary: "Interleaves a private array by lane, so that an element of all lanes is one vector",
};

/// Arrays that one pointer may point into, with all that is derived from them.
#[derive(Default)]
struct Family {
    arrays: Vec<Value>,
    accesses: Vec<Value>,
    comparisons: Vec<Value>,
    is_opaque: bool,
}

/// A function, and how it finds its work-item's private memory.
#[derive(Clone, Copy)]
pub struct Frame {
    pub function: Function,
    pub private: Value,
    pub lane: Value,
}

/// The arrays that have a place so far.
#[derive(Clone, Copy, Default)]
struct Arena {
    /// Whether it is [flattened](flatten). Then `size` is the bytes of a lane, else of a gang.
    is_flat: bool,
    size: u64,
    alignment: u32,
}

impl Arena {
    fn add(&mut self, frame: Frame, width: u32, cx: &Context<'_>) {
        match self.is_flat {
            true => flatten(frame, width, &mut self.size),
            false => lay_out(frame, width, self, cx),
        }
    }

    /// The next gang's arrays follow, and must be aligned too.
    fn gang_size(self, width: u32) -> u64 {
        let size =
            if self.is_flat { self.size.next_multiple_of(4) * u64::from(width) } else { self.size };
        size.next_multiple_of(u64::from(self.alignment).max(MAX_ALIGNMENT as u64))
    }
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let has_calls = |&each: &Function| IS_SUBROUTINE.get(each) || CALLS_SUBROUTINES.get(each);
    let mut code = module.definitions().filter(has_calls).flat_map(Function::instructions);
    // The arrays of all subroutines come before those of a kernel that calls any.
    let any = module.definitions().find(|&function| IS_SUBROUTINE.get(function));
    let their_width = any.map_or(1, |function| native_width(function, cx));
    let is_flat = their_width > 1 && !code.any(needs_address);
    let mut theirs = Arena { is_flat, ..Arena::default() };
    let mut subroutines = Subroutines::default();
    let originals = module.definitions().filter(|&function| IS_SUBROUTINE.get(function));
    let frames: Vec<_> = originals.map(|function| subroutines.add(module, function)).collect();
    for frame in frames {
        theirs.add(frame, their_width, cx);
        subroutines.pass_frame(frame);
        tidy(frame.function, cx)?;
    }
    for item in work_items(module) {
        let (function, width) = (item.function, WIDTH.get(item.function));
        let [private, lane] = [Parameter::Private, Parameter::Lane].map(|at| item.parameter(at));
        let frame =
            Frame { function, private, lane: if width == 1 { Value::i32(0) } else { lane } };
        let mut arena = if CALLS_SUBROUTINES.get(function) { theirs } else { Arena::default() };
        arena.add(frame, width, cx);
        subroutines.pass_frame(frame);
        PRIVATE_SIZE.set(function, arena.gang_size(width));
        if width > 1 && arena.size > 0 {
            tidy(function, cx)?;
        }
    }
    Ok(())
}

/// Whether an instruction may take a private pointer for an address. [`flatten`] makes it an
/// offset, which only plain loads and stores understand.
fn needs_address(instruction: Value) -> bool {
    let is_private = |value: &Value| value.ty().element().address_space() == Some(spir::PRIVATE);
    match instruction.opcode() {
        Some(Opcode::AddrSpaceCast) => [instruction, instruction.operand(0)].iter().any(is_private),
        Some(Opcode::IntToPtr) => instruction.ty().address_space() == Some(spir::GENERIC),
        Some(Opcode::Call) => {
            instruction.callee().is_some_and(Function::is_declaration)
                && instruction.arguments().iter().any(is_private)
        }
        _ => instruction.is_atomic() && instruction.address().is_some_and(|at| is_private(&at)),
    }
}

/// Puts an array after the `size` bytes that a lane has so far, and returns its offset.
fn append(array: Value, size: &mut u64, layout: Layout) -> u64 {
    let offset = size.next_multiple_of(array.alignment().max(4).into());
    *size = offset
        + layout.size(array.allocated_type()) * array.operand(0).as_int().unwrap_or(1) as u64;
    offset
}

/// For functions that hand pointers to one another: all private memory is interleaved as
/// one array, and a private pointer is an offset in it. `size` is the bytes that a lane has.
fn flatten(Frame { function, private, lane }: Frame, width: u32, size: &mut u64) {
    let layout = function.layout();
    // No array is at the null pointer.
    *size = (*size).max(4);
    for array in function.variables() {
        let offset = Value::i64(append(array, size, layout) as i64);
        array.replace_with(Builder::before(array).cast(Opcode::IntToPtr, offset, array.ty()));
    }
    let is_private =
        |access: &Value| access.address().is_some_and(|address| address.ty() == private.ty());
    let family = Family {
        accesses: function.instructions().into_iter().filter(is_private).collect(),
        ..Family::default()
    };
    Interleaver {
        function,
        layout,
        start: private,
        lane,
        width,
        granule: 4,
        offsets: HashMap::new(),
    }
    .rewrite(&family);
}

/// Gives each [`Family`] its own layout. A private pointer that leaves the function is an address.
fn lay_out(
    Frame { function, private, lane }: Frame,
    width: u32,
    arena: &mut Arena,
    cx: &Context<'_>,
) {
    let (layout, mut seen) = (function.layout(), HashSet::new());
    arena.alignment =
        function.variables().into_iter().map(Value::alignment).fold(arena.alignment, u32::max);
    for array in function.variables() {
        if seen.contains(&array) {
            continue;
        }
        let family = Family::of(array, &mut seen);
        let mut offsets = HashMap::new();
        let (mut lane_size, mut alignment) = (0u64, 4);
        for &array in &family.arrays {
            alignment = alignment.max(array.alignment().into());
            offsets.insert(array, append(array, &mut lane_size, layout));
        }
        let lane_size = lane_size.next_multiple_of(alignment);
        let (start, total) =
            (arena.size.next_multiple_of(alignment.max(64)), lane_size * u64::from(width));
        arena.size = start + total;

        let b = Builder::at_start(function.entry());
        let start = b.offset_by(private, start);
        let can_interleave = width > 1 && !family.is_opaque && i32::try_from(total).is_ok();
        if can_interleave && cx.applies(&INTERLEAVE_ARRAYS, function) {
            let offsets = offsets
                .iter()
                .map(|(&array, &offset)| (array, Value::i32(offset as i32)))
                .collect();
            Interleaver {
                function,
                layout,
                start,
                lane,
                width,
                granule: family.granule(layout),
                offsets,
            }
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
}

fn accessed_type(access: Value) -> Type {
    if access.is(Opcode::Load) { access.ty() } else { access.operand(0).ty() }
}

impl Family {
    fn of(array: Value, seen: &mut HashSet<Value>) -> Self {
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
                        family.is_opaque |= !is_plain;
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
        let size = |&access: &Value| {
            (layout.size(accessed_type(access).element()) as u32).min(access.alignment())
        };
        self.accesses.iter().map(size).reduce(|a, b| if a == b { a } else { 4 }).unwrap_or(4)
    }
}

struct Interleaver {
    function: Function,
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
                    let element = self.load(&b, ty.element(), offset, access.alignment());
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
                        access.alignment(),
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
            Some(Opcode::AddrSpaceCast) => self.offset(pointer.operand(0)),
            Some(_) => Builder::after(pointer).cast(Opcode::PtrToInt, pointer, int),
            None => Builder::at_start(self.function.entry()).cast(Opcode::PtrToInt, pointer, int),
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

    /// The largest equal pieces of an element that lie within one granule each.
    fn piece_size(&self, ty: Type, alignment: u32) -> u32 {
        1 << (self.layout.store_size(ty) as u32 | self.granule | alignment).trailing_zeros()
    }

    fn load(&self, b: &Builder, ty: Type, offset: Value, alignment: u32) -> Value {
        let (size, piece) = (self.layout.store_size(ty) as u32, self.piece_size(ty, alignment));
        let bits = Type::int(size * 8);
        if size == self.granule && piece == size {
            return b.load(ty, self.address(b, offset));
        }
        let value = if piece < size {
            let placed = |at: u32| {
                let value =
                    self.load(b, Type::int(piece * 8), b.add(offset, Value::i32(at as i32)), piece);
                b.shl(b.resize(value, bits), bits.constant((at * 8).into()))
            };
            (0..size)
                .step_by(piece as usize)
                .map(placed)
                .fold(bits.zero(), |low, high| b.or(low, high))
        } else {
            let (address, shift) = self.within_word(b, offset);
            b.resize(b.lshr(b.load(Type::int(32), address), shift), bits)
        };
        match ty.kind() {
            TypeKind::Pointer(_) => b.cast(Opcode::IntToPtr, value, ty),
            TypeKind::Int(_) => b.resize(value, ty),
            _ => b.bitcast(value, ty),
        }
    }

    fn store(&self, b: &Builder, value: Value, offset: Value, alignment: u32) {
        let (size, piece) =
            (self.layout.store_size(value.ty()) as u32, self.piece_size(value.ty(), alignment));
        if size == self.granule && piece == size {
            b.store(value, self.address(b, offset));
            return;
        }
        let (value, word, bits) = (b.freeze(value), Type::int(32), Type::int(size * 8));
        let bits = match value.ty().kind() {
            TypeKind::Pointer(_) => b.cast(Opcode::PtrToInt, value, bits),
            TypeKind::Int(_) => b.resize(value, bits),
            _ => b.bitcast(value, bits),
        };
        if piece < size {
            for at in (0..size).step_by(piece as usize) {
                let value = b.resize(
                    b.lshr(bits, bits.ty().constant((at * 8).into())),
                    Type::int(piece * 8),
                );
                self.store(b, value, b.add(offset, Value::i32(at as i32)), piece);
            }
        } else {
            let (address, shift) = self.within_word(b, offset);
            let others = b.not(b.shl(word.constant((1 << (size * 8)) - 1), shift));
            let kept = b.and(b.freeze(b.load(word, address)), others);
            b.store(b.or(kept, b.shl(b.resize(bits, word), shift)), address);
        }
    }
}
