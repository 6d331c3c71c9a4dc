//! Which of a kernel's buffers each access goes to.

use std::collections::{BTreeMap, HashSet};

use trefoil_llvm::{Function, Opcode, Type, Value};

use crate::{kernel, spir};

/// The loads and stores through each buffer, by its offset in the kernarg segment.
pub type Accesses = BTreeMap<u32, Vec<Value>>;

/// Sorts an entry's accesses by buffer. It leaves out those whose pointer may come from several
/// buffers, or from memory.
pub fn accesses(entry: Function) -> Accesses {
    let mut accesses = Accesses::new();
    for access in entry.instructions() {
        let is_plain = matches!(access.opcode(), Some(Opcode::Load | Opcode::Store));
        if let Some(argument) = access.address().filter(|_| is_plain).and_then(argument_of) {
            accesses.entry(argument).or_default().push(access);
        }
    }
    // A pointer within a struct has no length beside it.
    let buffers = kernel::BUFFERS.get(entry);
    accesses.retain(|offset, _| buffers.contains(offset));
    accesses
}

/// The offset in the kernarg segment of the one argument that a pointer is made from.
pub fn argument_of(pointer: Value) -> Option<u32> {
    let (mut seen, mut pending, mut found) = (HashSet::new(), vec![pointer], None);
    while let Some(pointer) = pending.pop() {
        match pointer.opcode()? {
            _ if !seen.insert(pointer) => {}
            Opcode::Gep | Opcode::AddrSpaceCast => pending.push(pointer.operand(0)),
            Opcode::Phi => pending.extend(pointer.operands()),
            _ if pointer.ty() == Type::pointer(spir::GLOBAL) && found.is_none() => {
                found = Some(kernel::loaded_offset(pointer)?);
            }
            _ => return None,
        }
    }
    found
}
