//! naga takes a switch's default to be its last case, whatever falls into or out of it.
//! So it reads the default as a case like the others, with a value that no switch has.

use std::collections::{HashMap, HashSet};

use naga::{Block, Statement, SwitchValue};
use spirv::Op;

use super::vulkan::Instruction;

/// Returns the value that stands for the default.
pub fn disguise_defaults(instructions: &mut [Instruction]) -> u32 {
    let (mut successors, mut values, mut label) = (HashMap::new(), HashSet::new(), 0);
    for (op, words) in &*instructions {
        let targets = match (Op::from_u32(*op), &words[..]) {
            (Some(Op::Label), &[id]) => {
                label = id;
                continue;
            }
            (Some(Op::Branch), &[to]) => vec![to],
            (Some(Op::BranchConditional), &[_, then, otherwise, ..]) => vec![then, otherwise],
            (Some(Op::Switch), [_, rest @ ..]) => {
                values.extend(rest.iter().skip(1).step_by(2).copied());
                rest.iter().step_by(2).copied().collect()
            }
            _ => continue,
        };
        successors.insert(label, targets);
    }
    let mark = (0..u32::MAX).find(|value| !values.contains(value)).unwrap_or(u32::MAX);

    let mut merge = 0;
    for (op, words) in instructions {
        match (Op::from_u32(*op), &words[..]) {
            (Some(Op::Label), &[id]) => label = id,
            (Some(Op::SelectionMerge), &[id, ..]) => merge = id,
            (Some(Op::Switch), &[_, default, ref cases @ ..]) if default != merge => {
                let targets: Vec<_> = cases.iter().skip(1).step_by(2).copied().collect();
                let ends = [&targets[..], &[default, merge, label]].concat();
                let falls = |from, to| to != merge && reaches(&successors, from, to, &ends);
                let before = targets.iter().position(|&case| falls(default, case));
                let after =
                    || targets.iter().rposition(|&case| case != merge && falls(case, default));
                let place = before.or_else(|| Some(after()? + 1)).unwrap_or(targets.len());
                words[1] = merge;
                words.splice(2 + 2 * place..2 + 2 * place, [mark, default]);
            }
            _ => {}
        }
    }
    mark
}

/// Without passing through any of `ends`.
fn reaches(successors: &HashMap<u32, Vec<u32>>, from: u32, to: u32, ends: &[u32]) -> bool {
    let (mut seen, mut pending): (HashSet<_>, _) = (ends.iter().copied().collect(), vec![from]);
    while let Some(block) = pending.pop() {
        let next = successors.get(&block).map_or(&[][..], Vec::as_slice);
        if next.contains(&to) {
            return true;
        }
        pending.extend(next.iter().filter(|&&block| seen.insert(block)));
    }
    false
}

pub fn restore_defaults(block: &mut Block, mark: u32) {
    for statement in block.iter_mut() {
        let inner = match statement {
            Statement::Block(body) => vec![body],
            Statement::If { accept, reject, .. } => vec![accept, reject],
            Statement::Loop { body, continuing, .. } => vec![body, continuing],
            Statement::Switch { cases, .. } => {
                if let Some(at) =
                    cases.iter().position(|case| case.value == SwitchValue::I32(mark as i32))
                {
                    cases[at].value = SwitchValue::Default;
                    cases.pop();
                    cases.last_mut().into_iter().for_each(|last| last.fall_through = false);
                }
                cases.iter_mut().map(|case| &mut case.body).collect()
            }
            _ => Vec::new(),
        };
        inner.into_iter().for_each(|block| restore_defaults(block, mark));
    }
}
