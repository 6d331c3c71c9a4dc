//! Alias versioning: a variant for launches in which the buffers that are written overlap no others.
//!
//! Few programs say `restrict`, so `c[i] += a[k] * b[k]` would store and load in every round.

use trefoil_abi::Assumption;
use trefoil_llvm::{Function, Opcode, Ordering, Value};

use crate::analysis::buffers::{self, Accesses};
use crate::fast_math;

/// Tells LLVM that an entry's buffers are apart, and returns what that assumes.
pub fn describe(entry: Function) -> Vec<Assumption> {
    let accesses = buffers::accesses(entry);
    let domain = Value::node(&[Value::node_text("buffers")]);
    let scope = |argument: &u32| Value::node(&[Value::node_text(&argument.to_string()), domain]);
    let approximates = entry.instructions().into_iter().any(fast_math::may_approximate);
    // What is said of two buffers that are only read makes no difference, so those may overlap.
    for (argument, own) in &accesses {
        let others: Vec<_> =
            accesses.keys().filter(|&other| other != argument).map(scope).collect();
        // A constant that reached a load only here would be computed with exactly only here.
        let hides_loads = approximates && own.iter().copied().any(stores_constant);
        for access in own.iter().filter(|access| !(hides_loads && access.is(Opcode::Load))) {
            add_scopes(*access, "alias.scope", &[scope(argument)]);
            add_scopes(*access, "noalias", &others);
        }
    }
    written(&accesses).map(Assumption::Unaliased).collect()
}

/// Those of `restrict` stay, since they tell of local and private memory too.
fn add_scopes(access: Value, kind: &str, scopes: &[Value]) {
    let old = access.metadata(kind).map_or(Vec::new(), Value::operands);
    access.set_metadata(kind, Value::node(&[&old, scopes].concat()));
}

/// Zero does not count: it starts nearly every sum, and approximations of it are exact.
pub fn stores_constant(access: Value) -> bool {
    access.is(Opcode::Store) && access.operand(0).is_constant() && !access.operand(0).is_zero()
}

/// Marks the loads from the buffers that an entry never writes, so that a GPU may use its read-only
/// caches. Returns what that assumes. `group_scope` is the target's name for a work-group's scope.
pub fn mark_invariant(entry: Function, group_scope: &str) -> Vec<Assumption> {
    let written = buffers::all_written(entry).filter(|_| !may_wait(entry, group_scope));
    let Some(written) = written else { return Vec::new() };
    let accesses = buffers::accesses(entry).into_iter();
    let loads = accesses.filter(|(buffer, _)| !written.contains(buffer)).flat_map(|(_, own)| own);
    for load in loads.filter(|load| !load.is_volatile() && !load.is_atomic()) {
        load.set_metadata("invariant.load", Value::node(&[]));
    }
    written.into_iter().map(Assumption::Unaliased).collect()
}

/// Whether an entry may wait for what the host or another kernel writes.
fn may_wait(entry: Function, group_scope: &str) -> bool {
    entry.instructions().into_iter().any(|instruction| {
        let orders = matches!(instruction.opcode(), Some(Opcode::Fence | Opcode::CmpXchg))
            || instruction.is_atomic()
                && instruction.ordering() != Ordering::LLVMAtomicOrderingMonotonic;
        orders && instruction.sync_scope() != group_scope
    })
}

/// Whether the entry has anything that [`describe`] could tell apart.
pub fn could_matter(entry: Function) -> bool {
    let accesses = buffers::accesses(entry);
    accesses.len() > 1 && written(&accesses).next().is_some()
}

fn written(accesses: &Accesses) -> impl Iterator<Item = u32> {
    let is_written = |own: &[Value]| own.iter().any(|access| access.is(Opcode::Store));
    accesses.iter().filter(move |(_, own)| is_written(own)).map(|(&argument, _)| argument)
}
