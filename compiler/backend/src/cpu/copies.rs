//! Spells out `memcpy`, `memmove` and `memset` as loads and stores, which can be widened.

use trefoil_llvm::{Layout, Module, Type, TypeKind, Value};
use trefoil_passes::{Context, Pass, Result};
use trefoil_vectorizer::cost::budget;

use crate::copies::{self, BlockCopy, Steps, common_size};

pub const PASS: Pass = Pass::required(
    "expand-copies",
    "Spells out memcpy, memmove and memset as loads and stores",
    run,
);

/// So many words fill a segment of an interleaved access.
const BATCH: usize = 4;

fn run(module: &Module, _: &Context<'_>) -> Result {
    for copy in super::optimize::work_item_code(module).into_iter().flat_map(copies::find) {
        let size = element_size(copy, module.layout());
        copy.expand(Steps { size, most: budget::STEPS, batch: BATCH });
    }
    Ok(())
}

/// A private array is laid out best if all accesses to it have one size.
fn element_size(copy: BlockCopy, layout: Layout) -> u32 {
    let element = copy.pointers().find_map(|(pointer, _)| private_element(pointer));
    let natural = element.map_or(4, |ty| layout.size(ty).min(8));
    let length = copy.length().as_int().map_or(1, |length| length as u64);
    common_size(copy.pointers().map(|(_, alignment)| alignment).chain([natural, length]))
}

fn private_element(pointer: Value) -> Option<Type> {
    let array = pointer.variable()?;
    let elements = std::iter::successors(Some(array.allocated_type()), |ty| match ty.kind() {
        TypeKind::Array(element, _) | TypeKind::Vector(element, _) => Some(element),
        _ => None,
    });
    elements.last().filter(|ty| ty.is_scalar())
}
