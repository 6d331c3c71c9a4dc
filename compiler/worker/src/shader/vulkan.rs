//! Reads Vulkan's SPIR-V.
//!
//! naga takes a work-group's size only from literals, and folds no specialization constants.
//! So these are made plain constants first.

use std::cell::Cell;
use std::collections::HashMap;

use naga::Span;
use naga::front::spv::{Frontend, Options};
use spirv::{BuiltIn, Decoration, ExecutionMode, MemoryModel, Op};
use trefoil_compiler::spirv::Spirv;

use super::{Fault, Result, causes};
use crate::spirv::string;

const HEADER: [u32; 5] = [spirv::MAGIC_NUMBER, 0x1_0600, 0, u32::MAX, 0];

/// Whether a module is for Vulkan or OpenGL, and not for OpenCL.
pub fn is_shader(module: &Spirv) -> bool {
    module.instructions().any(|(op, words)| {
        let model = words.get(1).copied().and_then(MemoryModel::from_u32);
        op == Op::MemoryModel as u32 && model.is_some_and(|model| model != MemoryModel::OpenCL)
    })
}

pub struct Prepared {
    /// Opcodes and operands.
    instructions: Vec<(u32, Vec<u32>)>,
    /// Whether a multiplication and an addition may be fused.
    pub contracts: bool,
}

/// The operands that follow the id of each constant: a number's bits, or the ids of components.
type Constants = HashMap<u32, Vec<u32>>;

impl Prepared {
    pub fn new(input: &Spirv) -> Self {
        let (mut instructions, mut contracts) = (Vec::new(), true);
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
                        (Some(Decoration::NoContraction), _) => contracts = false,
                        _ => {}
                    }
                }
                (Some(Op::SpecConstant), &[_, id, ..]) => {
                    op = Some(Op::Constant);
                    if let Some(&bits) = given.get(&id) {
                        let halves = [bits as u32, (bits >> 32) as u32];
                        words[2..].iter_mut().zip(halves).for_each(|(word, half)| *word = half);
                    }
                }
                (Some(was @ (Op::SpecConstantTrue | Op::SpecConstantFalse)), [_, id]) => {
                    let holds = given.get(id).map_or(was == Op::SpecConstantTrue, |&b| b != 0);
                    op = Some(if holds { Op::ConstantTrue } else { Op::ConstantFalse });
                }
                (Some(Op::SpecConstantComposite), _) => op = Some(Op::ConstantComposite),
                (Some(Op::SpecConstantOp), &[ty, id, operation, ref operands @ ..]) => {
                    if let Some(value) = fold(operation, operands, &constants) {
                        (op, words) = (Some(Op::Constant), vec![ty, id, value]);
                    }
                }
                _ => {}
            }
            if let (Some(Op::Constant | Op::ConstantComposite), [_, id, rest @ ..]) = (op, &*words)
            {
                constants.insert(*id, rest.to_vec());
            }
            instructions.push((op.map_or(number, |op| op as u32), words));
        }
        let size_ids = size_id.and_then(|id| constants.get(&id));
        for (op, words) in &mut instructions {
            if let Some(literal) = local_size(*op, words, size_ids, &constants) {
                (*op, *words) = (Op::ExecutionMode as u32, literal);
            }
        }
        Self { instructions, contracts }
    }

    pub fn read(&self) -> Result<naga::Module> {
        let body =
            self.instructions.iter().filter(|(op, _)| !is_line(*op)).flat_map(|(op, words)| {
                [op | (words.len() as u32 + 1) << 16].into_iter().chain(words.iter().copied())
            });
        let bytes_read = Cell::new(0);
        let words = HEADER.into_iter().chain(body).inspect(|_| bytes_read.update(|n| n + 4));
        Frontend::new(words, &Options::default()).parse().map_err(|error| Fault {
            message: causes(&error),
            span: Span::new(bytes_read.get() - 4, bytes_read.get()),
        })
    }

    /// Names the instruction, and its line if the module has debug information.
    pub fn describe(&self, Fault { message, span }: &Fault) -> String {
        let (mut files, mut line, mut end) = (HashMap::new(), String::new(), size_of_val(&HEADER));
        for (number, words) in &self.instructions {
            let op = Op::from_u32(*number);
            match (op, &words[..]) {
                (Some(Op::String), [id, text @ ..]) => {
                    files.extend(string(text).map(|(name, _)| (id, name)));
                }
                (Some(Op::Line), [file, row, _]) => {
                    line = format!("{}:{row}: ", files.get(file).map_or("", String::as_str));
                }
                (Some(Op::NoLine | Op::FunctionEnd), _) => line.clear(),
                _ => {}
            }
            end += if is_line(*number) { 0 } else { 4 + size_of_val(&words[..]) };
            if let Some(op) = op.filter(|_| span.to_range().is_some_and(|span| span.end <= end)) {
                return format!("{line}error: SPIR-V: Op{op:?}: {message}\n");
            }
        }
        format!("error: SPIR-V: {message}\n")
    }
}

/// naga is not given these, as it takes them in only some of their places.
fn is_line(op: u32) -> bool {
    matches!(Op::from_u32(op), Some(Op::Line | Op::NoLine))
}

fn scalar(constants: &Constants, id: u32) -> Option<u32> {
    <[u32; 1]>::try_from(&constants.get(&id)?[..]).ok().map(|[value]| value)
}

/// The arithmetic on 32-bit integers that sizes are computed with.
fn fold(operation: u32, operands: &[u32], constants: &Constants) -> Option<u32> {
    let (op, &[left, right]) = (Op::from_u32(operation)?, operands) else { return None };
    if op == Op::CompositeExtract {
        return scalar(constants, *constants.get(&left)?.get(right as usize)?);
    }
    let (x, y) = (scalar(constants, left)?, scalar(constants, right)?);
    match op {
        Op::IAdd => Some(x.wrapping_add(y)),
        Op::ISub => Some(x.wrapping_sub(y)),
        Op::IMul => Some(x.wrapping_mul(y)),
        Op::UDiv => x.checked_div(y),
        Op::UMod => x.checked_rem(y),
        Op::SDiv => (x as i32).checked_div(y as i32).map(|quotient| quotient as u32),
        Op::ShiftLeftLogical => x.checked_shl(y),
        Op::ShiftRightLogical => x.checked_shr(y),
        _ => None,
    }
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
