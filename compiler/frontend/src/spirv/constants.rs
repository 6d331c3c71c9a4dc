//! Constants and the variables of a module.

use spirv::{BuiltIn, Decoration, LinkageType, Op};
use trefoil_llvm::{Builder, Type, TypeKind, Value};

use super::instruction::{Instruction, choice, literal};
use super::library::signed;
use super::site::Site;
use super::types::{opaque, part, part_count};
use super::{Id, Reader, Result, check_type, require};
use trefoil_passes::spir;

impl Reader<'_> {
    pub fn read_declarations(&mut self, instructions: &[Instruction<'_>]) -> Result<()> {
        // Operations on constants fold, so this function stays empty unless one cannot.
        let scratch = self.module.add_function("", Type::void().function(&[]));
        let b = Builder::at_end(scratch.append_block());
        for &instruction in instructions {
            instruction.blame(self.read_declaration(&b, instruction))?;
        }
        scratch.erase();
        Ok(())
    }

    fn read_declaration(&mut self, b: &Builder, instruction: Instruction<'_>) -> Result<()> {
        let Instruction { op, id, result_type, operands } = instruction;
        if op.is_type() || op == Op::TypeForwardPointer {
            return self.read_type(instruction);
        }
        if result_type == 0 || op == Op::ExtInst || self.needs_code(instruction) {
            return Ok(());
        }
        if let Some(address) = self.function_pointer(b, instruction)? {
            self.globals.insert(id, address);
            return Ok(());
        }
        let ty = self.sized_type(result_type)?;
        let specialized = (self.preamble.word(id, Decoration::SpecId))
            .and_then(|spec_id| self.input.specializations.get(&spec_id).copied());
        let value = match op {
            Op::ConstantTrue | Op::SpecConstantTrue => Value::bool(specialized != Some(0)),
            Op::ConstantFalse | Op::SpecConstantFalse => Value::bool(specialized.unwrap_or(0) != 0),
            Op::Constant | Op::SpecConstant => {
                let (TypeKind::Int(bits) | TypeKind::Float(bits)) = ty.kind() else {
                    return Err("its type is not a number".into());
                };
                require(operands.len() as u32 == bits.div_ceil(32), "its value has another size")?;
                let number = specialized.unwrap_or(literal(operands)) << (64 - bits);
                b.bitcast(Type::int(bits).constant(number as i64 >> (64 - bits)), ty)
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let is_whole = !ty.is_scalar() && operands.len() as u64 == part_count(ty);
                require(is_whole && ty.kind() != TypeKind::Opaque, "its type has other parts")?;
                let each = |(index, &id)| check_type(self.value(id)?, part(ty, index)?);
                ty.aggregate(&(0..).zip(operands).map(each).collect::<Result<Vec<_>>>()?)
            }
            Op::ConstantNull => ty.zero(),
            Op::Undef => ty.undef(),
            Op::Variable => self.read_variable(instruction)?,
            Op::SpecConstantOp => {
                let op = instruction.choice(0, Op::from_u32)?;
                let inner = Instruction { op, operands: instruction.words_from(1), ..instruction };
                let value = Site { reader: self, b, instruction: inner }.emit()?;
                require(value.is_constant(), "its value cannot be had while building")?;
                value
            }
            _ => return Err("it belongs in a function".into()),
        };
        self.globals.insert(id, check_type(value, ty)?);
        Ok(())
    }

    fn read_variable(&self, instruction: Instruction<'_>) -> Result<Value> {
        let (id, pointer) = (instruction.id, instruction.result_type);
        let ty = self.sized_type(self.pointee(pointer)?)?;
        let space = self.ty(pointer)?.address_space().unwrap_or_default();
        let linkage = self.preamble.linkage(id)?.filter(|_| space != spir::LOCAL);
        let global =
            self.module.add_global(linkage.as_ref().map_or("", |(name, _)| name), ty, space);
        global.value().set_alignment(self.alignment(id, ty)?);
        global.set_constant(space == spir::CONSTANT || self.preamble.has(id, Decoration::Constant));
        match linkage {
            Some((_, LinkageType::Import)) => return Ok(global.value()),
            Some((_, LinkageType::LinkOnceODR)) => global.value().make_mergeable(),
            Some(_) => {}
            None => global.make_internal(),
        }
        global.set_initializer(match instruction.operands.get(1) {
            _ if space == spir::LOCAL => ty.undef(),
            Some(&initializer) => check_type(self.value(initializer)?, ty)?,
            None => ty.zero(),
        });
        Ok(global.value())
    }

    /// Of a variable, or of what a parameter points to, which is a `ty`.
    pub fn alignment(&self, id: Id, ty: Type) -> Result<u32> {
        let asked = match self.preamble.word(id, Decoration::AlignmentId) {
            Some(constant) => self.number(constant)? as u32,
            None => self.preamble.word(id, Decoration::Alignment).unwrap_or(1),
        };
        require(asked.is_power_of_two(), "its alignment is not a power of two")?;
        Ok(asked.max(self.module.layout().alignment(ty)))
    }

    /// Whether a declaration's value takes calls to make.
    fn needs_code(&self, instruction: Instruction<'_>) -> bool {
        match instruction.op {
            Op::ConstantSampler => true,
            Op::ConstantNull => self.ty(instruction.result_type) == Ok(opaque("ReserveId")),
            Op::Variable => self.preamble.has(instruction.id, Decoration::BuiltIn),
            _ => false,
        }
    }

    /// Makes such a value at the start of the current function.
    pub fn make_in_function(&self, instruction: Instruction<'_>) -> Result<Value> {
        let block = self.blocks.values().next().filter(|_| self.needs_code(instruction));
        let block = block.ok_or_else(|| format!("%{} is not an earlier value", instruction.id))?;
        let b = Builder::at_start(block.function().entry());
        let site = Site { reader: self, b: &b, instruction };
        let value = instruction.blame(match instruction.op {
            Op::ConstantSampler => site.constant_sampler(),
            Op::ConstantNull => site.call_plain("__null_reserve_id", site.result()?, &[]),
            _ => site.built_in_variable(),
        })?;
        self.locals.borrow_mut().insert(instruction.id, value);
        Ok(value)
    }
}

impl Site<'_> {
    /// A private variable that holds the built-in's value. What is not read is optimised away.
    fn built_in_variable(&self) -> Result<Value> {
        use BuiltIn::*;
        let Self { reader, b, instruction } = *self;
        let (int, size) = (Type::int(32), Type::int(64));
        let word = reader.preamble.word(instruction.id, Decoration::BuiltIn).unwrap_or(u32::MAX);
        let (name, returns) = match choice(word, BuiltIn::from_u32)? {
            GlobalInvocationId => ("get_global_id", size.vector(3)),
            GlobalSize => ("get_global_size", size.vector(3)),
            GlobalOffset => ("get_global_offset", size.vector(3)),
            LocalInvocationId => ("get_local_id", size.vector(3)),
            WorkgroupId => ("get_group_id", size.vector(3)),
            WorkgroupSize => ("get_local_size", size.vector(3)),
            EnqueuedWorkgroupSize => ("get_enqueued_local_size", size.vector(3)),
            NumWorkgroups => ("get_num_groups", size.vector(3)),
            GlobalLinearId => ("get_global_linear_id", size),
            LocalInvocationIndex => ("get_local_linear_id", size),
            WorkDim => ("get_work_dim", int),
            SubgroupSize => ("get_sub_group_size", int),
            SubgroupMaxSize => ("get_max_sub_group_size", int),
            NumSubgroups => ("get_num_sub_groups", int),
            NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", int),
            SubgroupId => ("get_sub_group_id", int),
            SubgroupLocalInvocationId => ("get_sub_group_local_id", int),
            SubgroupEqMask => ("get_sub_group_eq_mask", int.vector(4)),
            SubgroupGeMask => ("get_sub_group_ge_mask", int.vector(4)),
            SubgroupGtMask => ("get_sub_group_gt_mask", int.vector(4)),
            SubgroupLeMask => ("get_sub_group_le_mask", int.vector(4)),
            SubgroupLtMask => ("get_sub_group_lt_mask", int.vector(4)),
            other => return Err(format!("kernels have no built-in {other:?}")),
        };
        let mut value = returns.poison();
        if returns.lanes() == 3 {
            for axis in (0..3).map(Value::i32) {
                value = b.insert(value, self.call(name, size, &[signed(axis, false)?])?, axis);
            }
        } else {
            value = self.call(name, returns, &[])?;
        }
        let ty = reader.ty(reader.pointee(instruction.result_type)?)?;
        let variable = b.variable(ty);
        b.store(self.resize(value, ty)?, variable);
        Ok(variable)
    }
}
