//! Reads Vulkan's SPIR-V.
//!
//! naga takes a work-group's size only from literals, and folds no specialization constants.
//! So these are made plain constants first, and what else it would misread is rewritten or refused.

use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use naga::Span;
use naga::front::spv::{Frontend, Options};
use spirv::{BuiltIn, Decoration, ExecutionMode, GlslStd450Op, MemoryModel, Op, StorageClass};
use trefoil_compiler::spirv::Spirv;

use super::{Fault, Result, causes, switches};
use crate::spirv::string;

const HEADER: [u32; 5] = [spirv::MAGIC_NUMBER, 0x1_0600, 0, u32::MAX, 0];

/// Whether a module is for Vulkan or OpenGL, and not for OpenCL.
pub fn is_shader(module: &Spirv) -> bool {
    module.instructions().any(|(op, words)| {
        let model = words.get(1).copied().and_then(MemoryModel::from_u32);
        op == Op::MemoryModel as u32 && model.is_some_and(|model| model != MemoryModel::OpenCL)
    })
}

/// An opcode and its operands.
pub type Instruction = (u32, Vec<u32>);

/// Where a fault lies.
#[derive(Default)]
pub struct Location {
    op: Option<Op>,
    /// A file and a line, if the module has debug information.
    pub line: Option<(String, u32)>,
    /// Of what the instruction declares or decorates.
    pub name: Option<String>,
}

pub struct Prepared {
    instructions: Vec<Instruction>,
    default_mark: u32,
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
        let default_mark = switches::disguise_defaults(&mut instructions);
        Self { instructions: cast_bit_counts(instructions), default_mark, contracts }
    }

    pub fn read(&self) -> Result<naga::Module> {
        let body =
            self.instructions.iter().filter(|(op, _)| !is_line(*op)).flat_map(|(op, words)| {
                [op | (words.len() as u32 + 1) << 16].into_iter().chain(words.iter().copied())
            });
        let bytes_read = Cell::new(0u32);
        let words = HEADER.into_iter().chain(body).inspect(|_| bytes_read.update(|n| n + 4));
        // naga panics at some valid instructions, such as an atomic on a vector's component.
        let parse =
            || Frontend::new(words, &Options::default()).parse().map_err(|error| causes(&error));
        let parsed = catch_unwind(AssertUnwindSafe(parse));
        let parsed = parsed.unwrap_or_else(|_| Err(Fault::unsupported("such operands").message));
        let span = Span::new(bytes_read.get().saturating_sub(4), bytes_read.get());
        let mut shader = parsed.map_err(|message| Fault { message, span })?;
        let entries = shader.entry_points.iter_mut().map(|entry| &mut entry.function);
        for function in shader.functions.iter_mut().map(|(_, function)| function).chain(entries) {
            switches::restore_defaults(&mut function.body, self.default_mark);
        }
        self.check_row_major().map(|()| shader)
    }

    /// naga turns such a matrix only when it is loaded from a block's own member.
    fn check_row_major(&self) -> Result<()> {
        let has = |op: Op, is_wanted: &dyn Fn(&[u32]) -> bool| {
            self.instructions.iter().any(|(number, words)| *number == op as u32 && is_wanted(words))
        };
        let is_uniform_block = |ty: u32| {
            has(Op::Decorate, &|words| words == [ty, Decoration::Block as u32])
                && !has(Op::TypePointer, &|words| {
                    words.ends_with(&[StorageClass::StorageBuffer as u32, ty])
                })
        };
        let is_misread = |words: &[u32]| matches!(*words, [ty, _, decoration] if decoration == Decoration::RowMajor as u32 && !is_uniform_block(ty));
        let found = self
            .spans()
            .find(|(_, (op, words))| *op == Op::MemberDecorate as u32 && is_misread(words));
        found.map_or(Ok(()), |(span, _)| {
            Err(Fault::unsupported("row-major matrices outside a uniform block's own members")
                .at(span))
        })
    }

    /// Each instruction, with the bytes that naga read it from.
    fn spans(&self) -> impl Iterator<Item = (Span, &Instruction)> {
        self.instructions.iter().scan(size_of_val(&HEADER), |end, instruction @ (op, words)| {
            let start = *end;
            *end += if is_line(*op) { 0 } else { 4 + size_of_val(&words[..]) };
            Some(((start..*end).into(), instruction))
        })
    }

    pub fn locate(&self, span: Span) -> Option<Location> {
        let (end, mut texts, mut line) = (span.to_range()?.end, HashMap::new(), None);
        for (span, (number, words)) in self.spans() {
            let op = Op::from_u32(*number);
            match (op, &words[..]) {
                (Some(Op::String | Op::Name), [id, text @ ..]) => {
                    texts.extend(
                        string(text)
                            .ok()
                            .filter(|(text, _)| !text.is_empty())
                            .map(|(text, _)| (id, text)),
                    );
                }
                (Some(Op::Line), [file, row, _]) => line = Some((file, *row)),
                (Some(Op::NoLine | Op::FunctionEnd), _) => line = None,
                _ => {}
            }
            if span.to_range().is_some_and(|span| end <= span.end) {
                let line =
                    line.map(|(file, row)| (texts.get(file).cloned().unwrap_or_default(), row));
                let subject = words.get(usize::from(op == Some(Op::Variable)));
                return Some(Location { op, line, name: subject.and_then(|id| texts.remove(id)) });
            }
        }
        None
    }

    /// Names the instruction, and its line if the module has debug information.
    pub fn describe(&self, Fault { message, span }: &Fault) -> String {
        let Location { op, line, .. } = self.locate(*span).unwrap_or_default();
        let line = line.map(|(file, row)| format!("{file}:{row}: ")).unwrap_or_default();
        let op = op.map(|op| format!("Op{op:?}: ")).unwrap_or_default();
        format!("{line}error: SPIR-V: {op}{message}\n")
    }
}

/// To naga, a count or a place of bits has the sign of its operand. Each is cast to its own.
fn cast_bit_counts(instructions: Vec<Instruction>) -> Vec<Instruction> {
    const FIND_BIT: [GlslStd450Op; 3] =
        [GlslStd450Op::FindILsb, GlslStd450Op::FindSMsb, GlslStd450Op::FindUMsb];
    let (mut all, mut spare_id) = (Vec::new(), u32::MAX);
    for (op, mut words) in instructions {
        let counts = match (Op::from_u32(op), &words[..]) {
            (Some(Op::BitCount), [_, _, _]) => true,
            (Some(Op::ExtInst), &[_, _, _, function, _]) => {
                FIND_BIT.iter().any(|&op| op as u32 == function)
            }
            _ => false,
        };
        let cast = counts.then(|| {
            spare_id -= 1;
            (
                Op::Bitcast as u32,
                vec![words[0], std::mem::replace(&mut words[1], spare_id), spare_id],
            )
        });
        all.push((op, words));
        all.extend(cast);
    }
    all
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
