//! Which components of a vector an access really uses or sets. Clang loads and stores all of them.

use std::collections::HashMap;
use std::ops::Range;

use trefoil_llvm::{Function, Layout, Opcode, Type, TypeKind, Value};

use super::accesses::{is_merge, is_merged};
use crate::spir;

/// Functions whose result may ignore the same component of an argument.
const NOT_COMPONENTWISE: [&str; 4] = ["select", "shuffle", "cross", "group_"];

/// Functions whose scalar result depends on all components.
const REDUCTIONS: [&str; 3] = ["dot", "length", "distance"];

/// For each value, a bit for each component that is sure to count. A value is followed only
/// through its own block, since a branch may choose what counts. A scalar that leaves it does.
pub struct Demand(HashMap<Value, u64>);

impl Demand {
    pub fn new(entry: Function) -> Self {
        let mut demand = HashMap::new();
        for user in entry.instructions().into_iter().rev() {
            let is_beside = |other: Value| other.is_instruction() && other.block() == user.block();
            let leaves = |to: Value| !is_beside(to) || to.is(Opcode::Phi);
            let scalar_leaves = !is_vector(user) && user.users().into_iter().any(leaves);
            let bits = demand.get(&user).copied().unwrap_or(0) | u64::from(scalar_leaves);
            for (operand, bits) in demanded_by(user, bits) {
                if is_beside(operand) {
                    *demand.entry(operand).or_default() |= bits;
                }
            }
        }
        Self(demand)
    }

    /// The [parts](trefoil_abi::check::Site::parts) of a load or a store.
    pub fn parts(&self, access: Value, layout: Layout) -> Vec<Range<u64>> {
        let (vector, bits) = match access.opcode() {
            Some(Opcode::Load) => (access, self.0.get(&access).copied().unwrap_or(0)),
            Some(Opcode::Store) => (access.operand(0), inserted(access.operand(0))),
            _ => return Vec::new(),
        };
        if !is_vector(vector) {
            return Vec::new();
        }
        let part = |component| {
            let size = layout.size(vector.ty().element());
            u64::from(component) * size..u64::from(component + 1) * size
        };
        components(vector.ty(), bits).map(part).collect()
    }
}

fn is_vector(value: Value) -> bool {
    matches!(value.ty().kind(), TypeKind::Vector(element, ..=64) if element != Type::bool())
}

fn components(ty: Type, bits: u64) -> impl Iterator<Item = u32> {
    (0..ty.lanes().min(64)).filter(move |component| bits >> component & 1 != 0)
}

/// An index that is not constant has no bit.
fn bit(index: Value) -> Option<u64> {
    1u64.checked_shl(index.as_int()?.try_into().ok()?)
}

/// What an instruction needs of its operands, if `bits` are needed of its result.
fn demanded_by(user: Value, bits: u64) -> Vec<(Value, u64)> {
    use Opcode::*;
    let alike = |operands: Vec<Value>| {
        let operands = operands.into_iter().filter(|it| it.ty().lanes() == user.ty().lanes());
        operands.map(|operand| (operand, bits)).collect()
    };
    let is_among = |names: &[&str]| {
        let name = user.callee().map(Function::name);
        name.is_none_or(|name| names.iter().any(|part| name.contains(part)))
    };
    let all = |operands: Vec<Value>| operands.into_iter().map(|it| (it, u64::MAX)).collect();
    let space = user.address().and_then(|address| address.base().ty().address_space());
    match user.opcode() {
        // Programs pass vectors on through private and local memory with only some components set.
        Some(Store) if space == Some(spir::GLOBAL) => all(user.operands()),
        Some(Store) if space == Some(spir::PRIVATE) => all(vec![user.operand(1)]),
        _ if space.is_some() || user.ty() == Type::void() => {
            all(user.operands().into_iter().filter(|&it| !is_vector(it)).collect())
        }
        _ if bits == 0 => Vec::new(),
        Some(ExtractElement) => vec![(user.operand(0), bit(user.operand(1)).unwrap_or(0))],
        Some(InsertElement) => bit(user.operand(2)).map_or(Vec::new(), |bit| {
            vec![(user.operand(0), bits & !bit), (user.operand(1), u64::from(bits & bit != 0))]
        }),
        Some(Call) if !is_vector(user) && user.callee().is_some() && is_among(&REDUCTIONS) => {
            all(user.arguments())
        }
        Some(Shuffle) if is_vector(user.operand(0)) => {
            let (mask, width) = (user.shuffle_mask(), user.operand(0).ty().lanes());
            let sources = components(user.ty(), bits).filter_map(|at| mask[at as usize]);
            sources.map(|from| (user.operand(from / width), 1 << (from % width))).collect()
        }
        Some(Call) if !is_among(&NOT_COMPONENTWISE) => alike(user.arguments()),
        Some(Select) if !is_vector(user) => all(vec![user.operand(0)]),
        Some(Call | Shuffle | Select | Phi | And | Or) => Vec::new(),
        _ => alike(user.operands()),
    }
}

/// The components that are set, if `value` is a loaded vector that is about to be stored back.
fn inserted(mut value: Value) -> u64 {
    let mut bits = 0;
    while is_merge(value) && is_vector(value) {
        if value.is(Opcode::Shuffle) {
            let changed = (0..).zip(value.shuffle_mask()).filter(|&(at, from)| from != Some(at));
            bits = changed.fold(bits, |bits, (at, _)| bits | 1 << at);
        } else {
            bits |= bit(value.operand(2)).unwrap_or(u64::MAX);
        }
        value = value.operand(0);
    }
    if value.is(Opcode::Load) && is_merged(value) { bits } else { 0 }
}
