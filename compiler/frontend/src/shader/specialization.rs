//! naga takes a work-group's size only from literals, and folds no specialization constants.
//! So these are made plain constants first.

use std::collections::HashMap;

use spirv::{BuiltIn, Decoration, ExecutionMode, Op};
use trefoil_compiler::spirv::Spirv;

use super::vulkan::Instruction;

/// The operands that follow the id of each constant: a number's bits, or the ids of components.
/// A boolean has 0 or 1.
type Constants = HashMap<u32, Vec<u32>>;

pub fn freeze(input: &Spirv) -> Vec<Instruction> {
    let (mut instructions, mut bool_type) = (Vec::new(), None);
    let (mut given, mut constants, mut size_id) = (HashMap::new(), Constants::new(), None);
    for (number, words) in input.instructions() {
        let (mut op, mut words) = (Op::from_u32(number), words.to_vec());
        match (op, &words[..]) {
            (Some(Op::Decorate), &[id, decoration, ref operands @ ..]) => {
                match (Decoration::from_u32(decoration), operands) {
                    (Some(Decoration::SpecId), [key]) => {
                        given.extend(input.specializations.get(key).map(|&bits| (id, bits)));
                        continue;
                    }
                    (Some(Decoration::BuiltIn), &[n]) if n == BuiltIn::WorkgroupSize as u32 => {
                        size_id = Some(id);
                    }
                    _ => {}
                }
            }
            (Some(Op::TypeBool), &[id]) => bool_type = Some(id),
            (Some(Op::SpecConstant), &[_, id, ..]) => {
                op = Some(Op::Constant);
                if let Some(&bits) = given.get(&id) {
                    let halves = [bits as u32, (bits >> 32) as u32];
                    words[2..].iter_mut().zip(halves).for_each(|(word, half)| *word = half);
                }
            }
            (Some(was @ (Op::SpecConstantTrue | Op::SpecConstantFalse)), [_, id]) => {
                let holds = given.get(id).map_or(was == Op::SpecConstantTrue, |&b| b != 0);
                op = Some(truth(holds));
            }
            (Some(Op::SpecConstantComposite), _) => op = Some(Op::ConstantComposite),
            (Some(Op::SpecConstantOp), &[ty, id, operation, ref operands @ ..]) => {
                if let Some(value) = fold(operation, operands, &constants) {
                    (op, words) = match Some(ty) == bool_type {
                        true => (Some(truth(value != 0)), vec![ty, id]),
                        false => (Some(Op::Constant), vec![ty, id, value]),
                    };
                }
            }
            _ => {}
        }
        if let [_, id, ref rest @ ..] = words[..] {
            constants.extend(match op {
                Some(Op::Constant | Op::ConstantComposite) => Some((id, rest.to_vec())),
                Some(Op::ConstantTrue) => Some((id, vec![1])),
                Some(Op::ConstantFalse) => Some((id, vec![0])),
                _ => None,
            });
        }
        instructions.push((op.map_or(number, |op| op as u32), words));
    }
    let size_ids = size_id.and_then(|id| constants.get(&id));
    for (op, words) in &mut instructions {
        if let Some(literal) = local_size(*op, words, size_ids, &constants) {
            (*op, *words) = (Op::ExecutionMode as u32, literal);
        }
    }
    instructions
}

fn scalar(constants: &Constants, id: u32) -> Option<u32> {
    <[u32; 1]>::try_from(&constants.get(&id)?[..]).ok().map(|[value]| value)
}

fn truth(holds: bool) -> Op {
    if holds { Op::ConstantTrue } else { Op::ConstantFalse }
}

/// Operations on 32-bit integers and booleans.
fn fold(operation: u32, operands: &[u32], constants: &Constants) -> Option<u32> {
    let op = Op::from_u32(operation)?;
    if let (Op::CompositeExtract, &[whole, index]) = (op, operands) {
        return scalar(constants, *constants.get(&whole)?.get(index as usize)?);
    }
    let values: Vec<_> = operands.iter().map(|&id| scalar(constants, id)).collect::<Option<_>>()?;
    match (op, &values[..]) {
        (Op::SNegate, &[x]) => Some(x.wrapping_neg()),
        (Op::Not, &[x]) => Some(!x),
        (Op::LogicalNot, &[x]) => Some(x ^ 1),
        (Op::Select, &[condition, x, y]) => Some(if condition != 0 { x } else { y }),
        (_, &[x, y]) => compare(op, x, y).map(u32::from).or_else(|| combine(op, x, y)),
        _ => None,
    }
}

fn compare(op: Op, x: u32, y: u32) -> Option<bool> {
    let signed = (x as i32).cmp(&(y as i32));
    Some(match op {
        Op::IEqual | Op::LogicalEqual => x == y,
        Op::INotEqual | Op::LogicalNotEqual => x != y,
        Op::ULessThan => x < y,
        Op::ULessThanEqual => x <= y,
        Op::UGreaterThan => x > y,
        Op::UGreaterThanEqual => x >= y,
        Op::SLessThan => signed.is_lt(),
        Op::SLessThanEqual => signed.is_le(),
        Op::SGreaterThan => signed.is_gt(),
        Op::SGreaterThanEqual => signed.is_ge(),
        _ => return None,
    })
}

fn combine(op: Op, x: u32, y: u32) -> Option<u32> {
    let (a, b) = (x as i32, y as i32);
    Some(match op {
        Op::IAdd => x.wrapping_add(y),
        Op::ISub => x.wrapping_sub(y),
        Op::IMul => x.wrapping_mul(y),
        Op::UDiv => x.checked_div(y)?,
        Op::UMod => x.checked_rem(y)?,
        Op::SDiv => a.checked_div(b)? as u32,
        Op::SRem => a.checked_rem(b)? as u32,
        Op::SMod => match a.checked_rem(b)? {
            rest if rest != 0 && rest ^ b < 0 => (rest + b) as u32,
            rest => rest as u32,
        },
        Op::ShiftLeftLogical => x.checked_shl(y)?,
        Op::ShiftRightLogical => x.checked_shr(y)?,
        Op::ShiftRightArithmetic => a.checked_shr(y)? as u32,
        Op::BitwiseAnd | Op::LogicalAnd => x & y,
        Op::BitwiseOr | Op::LogicalOr => x | y,
        Op::BitwiseXor => x ^ y,
        _ => return None,
    })
}

/// The operands of a `LocalSize` mode, for one that takes its sizes from constants.
/// A constant that is the `WorkgroupSize` built-in has the last word.
fn local_size(
    op: u32,
    words: &[u32],
    built_in: Option<&Vec<u32>>,
    constants: &Constants,
) -> Option<Vec<u32>> {
    let [entry, mode, own @ ..] = words else { return None };
    let ids = match (Op::from_u32(op)?, ExecutionMode::from_u32(*mode)?) {
        (Op::ExecutionMode, ExecutionMode::LocalSize) => built_in?,
        (Op::ExecutionModeId, ExecutionMode::LocalSizeId) => built_in.map_or(own, Vec::as_slice),
        _ => return None,
    };
    let sizes = ids.iter().map(|&id| scalar(constants, id));
    [Some(*entry), Some(ExecutionMode::LocalSize as u32)].into_iter().chain(sizes).collect()
}
