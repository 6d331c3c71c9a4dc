//! Entries: the functions that drivers launch. The first parameter of each is the kernarg segment.
//!
//! Each kernel has a general entry, whose index is the kernel's own. Those of its variants follow
//! the last kernel's.

use trefoil_abi::{Assumption, Coarsening, entry_name};
use trefoil_llvm::{Function, Layout, Module, Opcode, Place, Value};

use crate::property::Property;
use crate::symbols;

pub const ENTRY: Property<usize> = Property::new("trefoil-entry");
/// The index of the kernel that an entry runs, and its name.
pub const KERNEL: Property<usize> = Property::new("trefoil-kernel");
pub const NAME: Property<String> = Property::new("trefoil-name");
/// Empty for the general entry.
pub const ASSUMPTIONS: Property<Vec<Assumption>> = Property::new("trefoil-assumptions");
pub const COARSENING: Property<Coarsening> = Property::new("trefoil-coarsening");
/// The [scalars](trefoil_abi::Template::scalars) of a variant that can be specialized. Others lack it.
pub const SCALARS: Property<Vec<u32>> = Property::new("trefoil-scalars");
/// Where the `global` and `constant` pointers are in the kernarg segment.
pub const BUFFERS: Property<Vec<u32>> = Property::new("trefoil-buffers");
/// The same for the images and pipes.
pub const HANDLES: Property<Vec<u32>> = Property::new("trefoil-handles");
/// Three sizes, or none.
pub const REQUIRED_SIZE: Property<Vec<u32>> = Property::new("trefoil-required-size");
/// The registers that the program allows a work-item. A kernel has it too, and hands it on.
pub const MAX_REGISTERS: Property<u32> = Property::new("trefoil-max-registers");
/// The bytes of its `local` variables, once they have been placed.
pub const LOCAL_SIZE: Property<u64> = Property::new("trefoil-local-size");

/// By rising index.
pub fn entries(module: &Module) -> Vec<Function> {
    let mut entries: Vec<_> = module.definitions().filter(|&each| is_entry(each)).collect();
    entries.sort_by_cached_key(|&entry| ENTRY.get(entry));
    entries
}

pub fn is_entry(function: Function) -> bool {
    ENTRY.find(function).is_some()
}

/// Makes `copy`, a duplicate of an entry, the variant that may assume this much more.
pub fn add_variant(module: &Module, copy: Function, more: impl IntoIterator<Item = Assumption>) {
    let index = entries(module).last().map_or(0, |&last| ENTRY.get(last) + 1);
    renumber(copy, index);
    assume(copy, more);
}

/// Lets a variant assume this much more.
pub fn assume(variant: Function, more: impl IntoIterator<Item = Assumption>) {
    ASSUMPTIONS.set(variant, ASSUMPTIONS.get(variant).into_iter().chain(more).collect());
}

pub fn renumber(entry: Function, index: usize) {
    ENTRY.set(entry, index);
    entry.value().set_name(&entry_name(index));
}

/// A function's name as its author wrote it, for messages.
pub fn source_name(function: Function) -> String {
    NAME.find(function)
        .unwrap_or_else(|| trefoil_llvm::demangle(symbols::unqualified(&function.name())))
}

pub fn kernarg(entry: Function) -> Value {
    entry.parameters()[0]
}

pub fn kernarg_size(entry: Function) -> u32 {
    let size = entry.attribute(Place::Parameter(0), "dereferenceable");
    size.expect("an entry's kernarg segment has a size").as_number() as u32
}

/// The fixed place in the kernarg segment that a pointer leads to.
pub fn offset_in_kernarg(entry: Function, pointer: Value) -> Option<u32> {
    offset_from(kernarg(entry), pointer, entry.layout())
}

/// The bytes by which a pointer lies above `start`, if they are a constant.
pub fn offset_from(start: Value, mut pointer: Value, layout: Layout) -> Option<u32> {
    let mut place = 0;
    while pointer != start {
        let (offset, terms) = pointer.is(Opcode::Gep).then(|| pointer.gep_offsets(layout))?;
        (pointer, place) = (terms.is_empty().then(|| pointer.operand(0))?, place + offset);
    }
    place.try_into().ok()
}

/// For a load from a fixed place in the kernarg segment, that place.
pub fn loaded_offset(load: Value) -> Option<u32> {
    let address = load.is(Opcode::Load).then(|| load.operand(0))?;
    offset_in_kernarg(load.block().function(), address)
}
