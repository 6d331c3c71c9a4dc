//! Irreducible loops: those that can be entered in the middle. Neither the vectorizer nor NVIDIA's
//! assembler takes them.

use std::collections::{HashMap, HashSet};

use trefoil_llvm::Function;

/// LLVM's passes that give each loop one way in. Switches are lowered first, since
/// `fix-irreducible` crashes on one in such a loop, or into one. Edges are split, since it spoils
/// the phis if a branch has two ways in.
pub const REPAIR: &str = "lower-switch,break-crit-edges,fix-irreducible";

/// The passes that leave a function reducible, with simplified loops in loop-closed SSA form.
pub fn normalization(function: Function) -> String {
    let simplify = "loop-simplify,lcssa";
    if is_reducible(function) { simplify.into() } else { format!("{REPAIR},{simplify}") }
}

/// Whether each loop has one way in: no back edge can be reached without passing its target.
pub fn is_reducible(function: Function) -> bool {
    let blocks = function.reverse_post_order();
    let ids: HashMap<_, usize> = blocks.iter().copied().zip(0..).collect();
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (from, block) in blocks.iter().enumerate() {
        block.successors().iter().for_each(|to| predecessors[ids[to]].push(from));
    }
    (0..blocks.len()).all(|header| {
        let mut pending: Vec<_> =
            predecessors[header].iter().copied().filter(|&from| from > header).collect();
        let mut seen = HashSet::from([header]);
        while let Some(block) = pending.pop() {
            if block < header {
                return false;
            }
            if seen.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
        true
    })
}
