//! Alias versioning: a variant for launches in which the buffers that are written overlap no others.
//!
//! Few programs say `restrict`, so `c[i] += a[k] * b[k]` would store and load in every round.

use trefoil_abi::Assumption;
use trefoil_llvm::{Function, Opcode, Value};

use crate::analysis::buffers::{self, Accesses};

/// Tells LLVM that an entry's buffers are apart, and returns what that assumes.
pub fn describe(entry: Function) -> Vec<Assumption> {
    let accesses = buffers::accesses(entry);
    let domain = Value::node(&[Value::node_text("buffers")]);
    let scope = |argument: &u32| Value::node(&[Value::node_text(&argument.to_string()), domain]);
    // What is said of two buffers that are only read makes no difference, so those may overlap.
    for (argument, own) in &accesses {
        let others: Vec<_> =
            accesses.keys().filter(|&other| other != argument).map(scope).collect();
        for access in own {
            access.set_metadata("alias.scope", Value::node(&[scope(argument)]));
            access.set_metadata("noalias", Value::node(&others));
        }
    }
    written(&accesses).map(Assumption::Unaliased).collect()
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
