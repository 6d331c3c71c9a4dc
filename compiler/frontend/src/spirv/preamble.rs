//! What a module says before its types: its needs, its kernels, and names and decorations.

use std::collections::HashMap;

use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel,
    FunctionParameterAttribute, LinkageType, Op,
};
use trefoil_compiler::Language;

use super::instruction::{Instruction, choice, string};
use super::{Id, Result, require};

#[derive(Default)]
pub struct Preamble<'a> {
    /// Each kernel's function and name.
    pub entry_points: Vec<(Id, String)>,
    pub execution_modes: Vec<Instruction<'a>>,
    pub names: HashMap<Id, String>,
    /// Those of OpenCL.std. No other set's instructions do anything.
    pub standard_imports: Vec<Id>,
    /// Whether a multiplication and an addition may be fused.
    pub contracts: bool,
    /// Each is the decoration's number, then its operands.
    decorations: HashMap<Id, Vec<&'a [u32]>>,
}

impl<'a> Preamble<'a> {
    pub fn new(instructions: &[Instruction<'a>], language: &Language) -> Result<Self> {
        let mut preamble = Self { contracts: true, ..Self::default() };
        for &instruction in instructions {
            instruction.blame(preamble.add(instruction, language))?;
        }
        let has_model = instructions.iter().any(|instruction| instruction.op == Op::MemoryModel);
        require(has_model, "the module has no OpMemoryModel")?;
        Ok(preamble)
    }

    fn add(&mut self, instruction: Instruction<'a>, language: &Language) -> Result<()> {
        let text = |index| string(instruction.words_from(index)).map(|(text, _)| text);
        let offered = |is_offered: bool, name: String| {
            if is_offered { Ok(()) } else { Err(format!("the device lacks {name}")) }
        };
        match instruction.op {
            Op::Capability => {
                let wanted = instruction.choice(0, Capability::from_u32)?;
                let has_it = language.spirv_capabilities().any(|known| known == wanted as u32);
                offered(has_it, format!("{wanted:?}"))?;
            }
            Op::Extension => {
                let name = text(0)?;
                offered(language.spirv_extensions().any(|known| known == name), name)?;
            }
            Op::ExtInstImport => match text(0)? {
                name if name == "OpenCL.std" => self.standard_imports.push(instruction.id),
                name if name.starts_with("NonSemantic.") || name == "OpenCL.DebugInfo.100" => {}
                name => offered(false, name)?,
            },
            Op::MemoryModel => {
                let model = instruction.choice(0, AddressingModel::from_u32)?;
                offered(model == AddressingModel::Physical64, format!("{model:?} addressing"))?;
            }
            Op::EntryPoint => {
                let model = instruction.choice(0, ExecutionModel::from_u32)?;
                offered(model == ExecutionModel::Kernel, format!("the {model:?} execution model"))?;
                self.entry_points.push((instruction.word(1)?, text(2)?));
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.contracts &= instruction.word(1)? != ExecutionMode::ContractionOff as u32;
                self.execution_modes.push(instruction);
            }
            Op::Name => drop(self.names.insert(instruction.word(0)?, text(1)?)),
            Op::Decorate | Op::DecorateId => {
                let known = self.decorations.entry(instruction.word(0)?).or_default();
                known.push(instruction.words_from(1));
            }
            Op::GroupDecorate => {
                let group = self.decorations.get(&instruction.word(0)?).cloned();
                for &target in instruction.words_from(1) {
                    self.decorations.entry(target).or_default().extend(group.iter().flatten());
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The operands of each such decoration of `id`.
    fn decorations(&self, id: Id, kind: Decoration) -> impl Iterator<Item = &'a [u32]> {
        let all = self.decorations.get(&id).into_iter().flatten();
        all.filter_map(move |words| words.strip_prefix(&[kind as u32]))
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decorations(id, kind).next().is_some()
    }

    /// A decoration's first operand.
    pub fn word(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations(id, kind).find_map(|operands| operands.first().copied())
    }

    pub fn has_attribute(&self, id: Id, attribute: FunctionParameterAttribute) -> bool {
        self.decorations(id, Decoration::FuncParamAttr).any(|words| words == [attribute as u32])
    }

    pub fn linkage(&self, id: Id) -> Result<Option<(String, LinkageType)>> {
        let Some(words) = self.decorations(id, Decoration::LinkageAttributes).next() else {
            return Ok(None);
        };
        let (name, rest) = string(words)?;
        let kind = *rest.first().ok_or("its linkage has no type")?;
        Ok(Some((name, choice(kind, LinkageType::from_u32)?)))
    }
}
