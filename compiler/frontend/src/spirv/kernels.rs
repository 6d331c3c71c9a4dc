//! Entry points, with the metadata that Clang gives a kernel.

use spirv::{AccessQualifier, Decoration, ExecutionMode, FunctionParameterAttribute, Op};
use trefoil_llvm::{Builder, Function, Type, Value};

use super::functions::Parts;
use super::images::ImageType;
use super::instruction::Instruction;
use super::{Id, Reader, Result, require};
use trefoil_passes::spir;

/// A kernel that does nothing but call `function`.
pub fn wrap(reader: &Reader<'_>, name: &str, function: Function) -> Result<Function> {
    require(function.ty().result() == Type::void(), "a kernel returns nothing")?;
    let kernel = reader.module.add_function(name, function.ty());
    kernel.set_calling_convention(spir::KERNEL_CONVENTION);
    let b = Builder::at_end(kernel.append_block());
    b.call(function, &kernel.parameters());
    b.ret(None);
    Ok(kernel)
}

impl Reader<'_> {
    pub fn add_kernel(&self, name: &str, parts: Parts<'_>) -> Result<()> {
        require(!name.is_empty(), "it has no name")?;
        let kernel = wrap(self, name, self.function(parts.head.id)?)?;
        require(kernel.name() == name, "its name is taken")?;
        self.describe_parameters(kernel, parts)?;
        let rows = parts.parameters.iter().map(|&parameter| self.describe_argument(parameter));
        let rows: Vec<_> = rows.collect::<Result<_>>()?;
        spir::describe_arguments(kernel, &rows);
        let modes = self.preamble.execution_modes.iter();
        let mut modes = modes.filter(|mode| mode.word(0) == Ok(parts.head.id));
        modes.try_for_each(|&mode| self.apply_mode(kernel, mode))
    }

    fn describe_argument(&self, parameter: Instruction<'_>) -> Result<[String; 5]> {
        let (id, mut ty) = (parameter.id, self.definition(parameter.result_type)?);
        if self.preamble.has_attribute(id, FunctionParameterAttribute::ByVal) {
            ty = self.definition(self.pointee(ty.id)?)?;
        }
        let access = match ty.op {
            Op::TypeImage => Some(ImageType::new(ty)?.access),
            Op::TypePipe => Some(ty.choice(0, AccessQualifier::from_u32)?),
            _ => None,
        };
        let access = match access {
            Some(AccessQualifier::ReadOnly) => "read_only",
            Some(AccessQualifier::WriteOnly) => "write_only",
            Some(AccessQualifier::ReadWrite) => "read_write",
            None => "none",
        };
        let qualifiers = [
            ("const", self.preamble.has_attribute(id, FunctionParameterAttribute::NoWrite)),
            ("restrict", self.is_restrict(id)),
            ("volatile", self.preamble.has(id, Decoration::Volatile)),
            ("pipe", ty.op == Op::TypePipe),
        ];
        let qualifiers: Vec<_> = qualifiers.iter().filter(|(_, has)| *has).map(|q| q.0).collect();
        let name = self.preamble.names.get(&id).cloned().unwrap_or_default();
        let type_name = match ty.op {
            Op::TypePointer => self.type_name(ty.word(1)?)? + "*",
            _ => self.type_name(ty.id)?,
        };
        Ok([name, type_name.clone(), type_name, qualifiers.join(" "), access.into()])
    }

    fn type_name(&self, id: Id) -> Result<String> {
        let definition = self.definition(id)?;
        Ok(match definition.op {
            Op::TypeImage => format!("{}_t", ImageType::new(definition)?.name),
            Op::TypeSampler => "sampler_t".into(),
            Op::TypeQueue => "queue_t".into(),
            _ => (spir::type_name(self.ty(id)?, true))
                .or_else(|| Some(self.preamble.names.get(&id)?.replacen('.', " ", 1)))
                .unwrap_or("void".into()),
        })
    }

    fn apply_mode(&self, kernel: Function, mode: Instruction<'_>) -> Result<()> {
        use ExecutionMode::*;
        let sizes = |count: usize| {
            let size = |index| match mode.op {
                Op::ExecutionModeId => self.number(mode.word(index)?).map(|size| size as u32),
                _ => mode.word(index),
            };
            (2..2 + count)
                .map(|index| Ok(Value::i32(size(index)? as i32)))
                .collect::<Result<Vec<_>>>()
        };
        let (kind, operands) = match mode.choice(1, ExecutionMode::from_u32)? {
            LocalSize | LocalSizeId => ("reqd_work_group_size", sizes(3)?),
            LocalSizeHint | LocalSizeHintId => ("work_group_size_hint", sizes(3)?),
            SubgroupSize => (spir::REQUIRED_SUB_GROUP_SIZE, sizes(1)?),
            SubgroupsPerWorkgroup | SubgroupsPerWorkgroupId => {
                (spir::REQUIRED_SUB_GROUPS, sizes(1)?)
            }
            VecTypeHint => {
                let (count, element) = (mode.word(2)? >> 16, mode.word(2)? & 0xffff);
                let element = match element {
                    0..4 => Type::int(8 << element),
                    4..7 => Type::float(16 << (element - 4)),
                    _ => return Err("it hints at an unknown type".into()),
                };
                let ty = if count > 1 { element.vector(count) } else { element };
                ("vec_type_hint", vec![ty.undef(), Value::i32(1)])
            }
            ContractionOff => return Ok(()),
            other => return Err(format!("the device lacks the execution mode {other:?}")),
        };
        kernel.set_metadata(kind, &operands);
        Ok(())
    }
}
