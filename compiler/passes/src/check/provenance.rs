//! Computes, beside each pointer, the object that it is made from and its offset there.
//!
//! The offset is summed from the indices, and not taken from the address. So a pointer that has
//! strayed into another object is found out, and a private array can still become registers.

use std::collections::HashMap;
use std::mem::offset_of;

use trefoil_abi::check::{Extent, OTHER_ALLOCATIONS, Touch, Variable};
use trefoil_llvm::{Builder, Function, Global, IntPredicate, Module, Opcode, Type, Value};

use super::{ARGUMENTS, TABLE};
use crate::arguments::load_invariant;
use crate::{kernel, primitives, spir, symbols};

/// Of a load of the segment's address, for one program-scope variable: its name, size and offset.
const VARIABLE: &str = "trefoil.variable";

/// An address below this is a null pointer, or a field of one.
const NULL_PAGE: i64 = 4096;

/// All are 64-bit integers. The last four are as in an [`Extent`], and a variable's base is zero.
#[derive(Clone, Copy)]
pub struct Origin {
    pub object: Value,
    pub offset: Value,
    pub base: Value,
    pub readable_size: Value,
    pub writable_size: Value,
    pub is_watched: Value,
}

impl Origin {
    fn parts(self) -> [Value; 6] {
        [
            self.object,
            self.offset,
            self.base,
            self.readable_size,
            self.writable_size,
            self.is_watched,
        ]
    }

    fn of_parts(
        [object, offset, base, readable_size, writable_size, is_watched]: [Value; 6],
    ) -> Self {
        Self { object, offset, base, readable_size, writable_size, is_watched }
    }

    /// That of a pointer which may go anywhere.
    fn unknown() -> Self {
        Self::of_parts([Touch::UNKNOWN_OBJECT as i64, i64::MAX, 0, -1, -1, 0].map(Value::i64))
    }

    pub fn is_unknown(self, b: &Builder) -> Value {
        b.icmp(IntPredicate::Eq, self.object, Self::unknown().object)
    }

    pub fn size(self, b: &Builder) -> Value {
        b.or(self.readable_size, self.writable_size)
    }

    fn select(b: &Builder, condition: Value, then: Self, otherwise: Self) -> Self {
        let (then, otherwise) = (then.parts(), otherwise.parts());
        Self::of_parts(std::array::from_fn(|i| b.select(condition, then[i], otherwise[i])))
    }
}

/// Notes that `segment` is loaded to reach the variable at `offset`. A mark on the sum would be
/// folded away with an offset of zero.
pub fn mark_variable(module: &Module, segment: Value, global: Global, offset: u64) {
    let name = Value::node_text(&global.value().name());
    let [size, offset] =
        [module.layout().size(global.ty()), offset].map(|it| Value::i64(it as i64));
    segment.set_metadata(VARIABLE, Value::node(&[name, size, offset]));
}

pub struct Provenance<'a> {
    module: &'a Module,
    entry: Function,
    arguments: Vec<u32>,
    origins: HashMap<Value, Origin>,
    named: HashMap<String, Origin>,
    pub variables: Vec<Variable>,
    /// Whether a pointer of unknown origin may lead into local memory.
    pub has_lost_local: bool,
}

impl<'a> Provenance<'a> {
    pub fn new(module: &'a Module, entry: Function) -> Self {
        let (arguments, (origins, named, variables)) = (ARGUMENTS.get(entry), Default::default());
        Self { module, entry, arguments, origins, named, variables, has_lost_local: false }
    }

    /// `None` for a pointer that cannot be checked.
    pub fn find(&mut self, pointer: Value) -> Option<Origin> {
        Some(self.of(pointer)).filter(|origin| origin.object != Origin::unknown().object)
    }

    fn of(&mut self, pointer: Value) -> Origin {
        if let Some(&origin) = self.origins.get(&pointer) {
            return origin;
        }
        let origin = self.derive(pointer);
        self.origins.insert(pointer, origin);
        origin
    }

    fn derive(&mut self, pointer: Value) -> Origin {
        let layout = self.module.layout();
        match pointer.opcode() {
            None => self.of_constant(pointer),
            Some(Opcode::Alloca) => {
                let count = pointer.operand(0).as_int();
                let Some(count) = count else { return Origin::unknown() };
                let size = layout.size(pointer.allocated_type()) * count as u64;
                // Inlining appends to a name.
                let name = pointer.name();
                self.variable(name.split('.').next().unwrap_or_default(), spir::PRIVATE, size)
            }
            Some(Opcode::Gep) => self.of_element(pointer),
            Some(Opcode::AddrSpaceCast | Opcode::BitCast | Opcode::Freeze) => {
                self.of(pointer.operand(0))
            }
            Some(Opcode::Select) => {
                let [then, otherwise] = [1, 2].map(|index| self.of(pointer.operand(index)));
                Origin::select(&Builder::before(pointer), pointer.operand(0), then, otherwise)
            }
            Some(Opcode::Phi) => {
                let phis = [(); 6].map(|()| Builder::before(pointer).phi(Type::int(64), &[]));
                self.origins.insert(pointer, Origin::of_parts(phis));
                // This may split the blocks that they come from.
                pointer.operands().into_iter().for_each(|value| _ = self.of(value));
                for (value, from) in pointer.incoming() {
                    let parts = phis.into_iter().zip(self.of(value).parts());
                    parts.for_each(|(phi, part)| phi.add_incoming(part, from));
                }
                Origin::of_parts(phis)
            }
            _ => self.of_root(pointer),
        }
    }

    /// For a pointer that is derived from no other.
    fn of_root(&mut self, pointer: Value) -> Origin {
        if let Some(facts) = pointer.metadata(VARIABLE).map(Value::operands) {
            let name = facts[0].as_node_text().unwrap_or_default();
            let [size, offset] = [1, 2].map(|index| facts[index].as_int().unwrap_or(0));
            Origin { offset: Value::i64(-offset), ..self.global(&name, spir::GLOBAL, size as u64) }
        } else if let Some(index) = self.loaded_argument(pointer) {
            self.argument(pointer, index)
        } else if pointer.is(Opcode::Call) {
            // The library's own pointers.
            Origin::unknown()
        } else {
            self.look_up(pointer)
        }
    }

    fn of_constant(&mut self, pointer: Value) -> Origin {
        // Clang casts the generic null pointer to other spaces.
        if pointer.is_constant() && pointer.base_and_offset(self.module.layout()).0.is_zero() {
            return self.null();
        }
        let Some(global) = pointer.as_global() else { return Origin::unknown() };
        let size = self.module.layout().size(global.ty());
        self.global(&pointer.name(), global.address_space(), size)
    }

    fn of_element(&mut self, gep: Value) -> Origin {
        if gep.operand(0).callee().is_some_and(|it| it.name() == primitives::DYNAMIC_LOCAL) {
            let index = self.loaded_argument(gep.operand(1).operand(0));
            return self.argument(gep, index.expect("only an entry takes it apart"));
        }
        let Some(origin) = self.find(gep.operand(0)) else { return Origin::unknown() };
        let (b, (constant, terms)) = (Builder::before(gep), gep.gep_offsets(self.module.layout()));
        let add = |sum, (index, scale)| {
            b.add(sum, b.mul(b.resize_signed(index, Type::int(64)), Value::i64(scale)))
        };
        let start = b.add(origin.offset, Value::i64(constant));
        Origin { offset: terms.into_iter().fold(start, add), ..origin }
    }

    fn null(&mut self) -> Origin {
        if !self.named.contains_key("") {
            let origin = self.add("a null pointer".into(), spir::CONSTANT, 0);
            self.named.insert(String::new(), origin);
        }
        self.named[""]
    }

    fn global(&mut self, symbol: &str, space: u32, size: u64) -> Origin {
        if let Some(&origin) = self.named.get(symbol).filter(|_| !symbol.is_empty()) {
            return origin;
        }
        // Clang puts a function's name before those of its variables.
        let mut words = symbols::unqualified(symbol).rsplit('.');
        let name = words.find(|word| word.parse::<u32>().is_err()).unwrap_or_default();
        let origin = self.variable(&trefoil_llvm::demangle(name), space, size);
        self.named.extend((!symbol.is_empty()).then(|| (symbol.into(), origin)));
        origin
    }

    fn variable(&mut self, name: &str, space: u32, size: u64) -> Origin {
        let kind = ["private", "global", "constant", "local"].get(space as usize);
        let description = match (kind.unwrap_or(&"global"), name) {
            (kind, "") => format!("a {kind} variable"),
            (kind, name) => format!("the {kind} variable '{name}'"),
        };
        self.add(description, space, size)
    }

    fn add(&mut self, description: String, space: u32, size: u64) -> Origin {
        let (is_local, is_constant) = (space == spir::LOCAL, space == spir::CONSTANT);
        let variable = Variable { description, size, is_local, is_constant };
        let writable_size = variable.extent().writable_size;
        let is_shared = matches!(space, spir::GLOBAL | spir::LOCAL);
        let alike = self.variables.iter().position(|other| !is_shared && *other == variable);
        let index = alike.unwrap_or_else(|| {
            self.variables.push(variable);
            self.variables.len() - 1
        });
        let object = (self.arguments.len() + OTHER_ALLOCATIONS + index).min(Touch::UNKNOWN_OBJECT);
        let parts = [object as u64, 0, 0, size, writable_size, is_shared.into()];
        Origin::of_parts(parts.map(|part| Value::i64(part as i64)))
    }

    fn loaded_argument(&self, load: Value) -> Option<usize> {
        let offset = kernel::loaded_offset(load)?;
        self.arguments.iter().position(|&argument| argument == offset)
    }

    fn argument(&self, pointer: Value, index: usize) -> Origin {
        let origin = self.extent(&Builder::after(pointer), Value::i64(index as i64));
        Origin { object: Value::i64(index.min(Touch::UNKNOWN_OBJECT) as i64), ..origin }
    }

    /// Reads an object's extent.
    fn extent(&self, b: &Builder, object: Value) -> Origin {
        let table = b.offset_by(kernel::kernarg(self.entry), TABLE.get(self.entry).into());
        let extent = b.offset(table, b.mul(object, Value::i64(size_of::<Extent>() as i64)));
        let load =
            |bits, offset| load_invariant(b, Type::int(bits), b.offset_by(extent, offset as u64));
        // A GPU's specializations make constants of words, and most tests then take 32 bits.
        let field = |offset| match object.is_constant() {
            true => {
                let [low, high] = [0, 4].map(|at| b.resize(load(32, offset + at), Type::int(64)));
                b.or(low, b.shl(high, Value::i64(32)))
            }
            false => load(64, offset),
        };
        Origin {
            object,
            offset: field(offset_of!(Extent, start)),
            base: field(offset_of!(Extent, base)),
            readable_size: field(offset_of!(Extent, readable_size)),
            writable_size: field(offset_of!(Extent, writable_size)),
            is_watched: field(offset_of!(Extent, is_watched)),
        }
    }

    /// A pointer from memory or from an integer belongs to the one object that holds it, unless
    /// another holds it too or ends at it.
    fn look_up(&mut self, pointer: Value) -> Origin {
        let space = pointer.ty().address_space();
        self.has_lost_local |= matches!(space, Some(spir::LOCAL | spir::GENERIC));
        if matches!(space, Some(spir::PRIVATE | spir::LOCAL)) {
            return Origin::unknown();
        }
        let (null, zero, one) = (self.null(), Value::i64(0), Value::i64(1));
        let (before, rest) =
            (pointer.block(), pointer.next().expect("it ends no block").split_block());
        before.terminator().erase();
        let b = Builder::at_end(before);
        let address = b.cast(Opcode::PtrToInt, pointer, Type::int(64));
        let [found, matches, last_base, last_size] = [(); 4].map(|()| b.variable(Type::int(64)));
        [found, matches, last_base, last_size].into_iter().for_each(|it| _ = b.store(zero, it));
        let count = (self.arguments.len() + OTHER_ALLOCATIONS).min(Touch::UNKNOWN_OBJECT);
        b.count(zero, Value::i64(count as i64), one, |object| {
            let origin = self.extent(&b, object);
            let (base, size) = (origin.base, origin.size(&b));
            let holds = b.icmp(IntPredicate::Ule, b.sub(address, base), size);
            let change = b.or(b.xor(base, b.read(last_base)), b.xor(size, b.read(last_size)));
            let is_new = [base, change].map(|value| b.icmp(IntPredicate::Ne, value, zero));
            b.when(b.and(holds, b.and(is_new[0], is_new[1])), || {
                b.store(object, found);
                b.store(base, last_base);
                b.store(size, last_size);
                b.store(b.add(b.read(matches), one), matches);
            });
        });
        let origin = self.extent(&b, b.read(found));
        let origin = Origin { offset: b.sub(address, origin.base), ..origin };
        // Memory that is not in the table may start where an object ends.
        let is_inside = b.icmp(IntPredicate::Ult, origin.offset, origin.size(&b));
        let is_found = b.and(is_inside, b.icmp(IntPredicate::Eq, b.read(matches), one));
        let origin = Origin::select(&b, is_found, origin, Origin::unknown());
        let is_null = b.icmp(IntPredicate::Ult, address, Value::i64(NULL_PAGE));
        let origin = Origin::select(&b, is_null, Origin { offset: address, ..null }, origin);
        b.jump(rest);
        origin
    }
}
