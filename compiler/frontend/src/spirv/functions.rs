//! Functions and their control flow.

use rspirv::grammar::reflect::is_block_terminator;
use spirv::{Decoration, FunctionParameterAttribute, LinkageType, Op};
use trefoil_llvm::{Attribute, Block, Builder, Function, Place, Type, Value};

use super::instruction::{Instruction, literal};
use super::site::{Site, nothing};
use super::types::is_sized;
use super::{Id, Reader, Result, check_type, require};
use trefoil_passes::spir;

/// A function's instructions.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub head: Instruction<'a>,
    pub parameters: &'a [Instruction<'a>],
    body: &'a [Instruction<'a>],
}

impl<'a> Parts<'a> {
    fn new(instructions: &'a [Instruction<'a>]) -> Result<Self> {
        let [head, rest @ .., end] = instructions else {
            return Err("a function is cut short".into());
        };
        let is_whole = head.op == Op::Function && end.op == Op::FunctionEnd;
        require(is_whole, "a function lacks its start or its end")?;
        let count = rest.iter().take_while(|each| each.op == Op::FunctionParameter).count();
        Ok(Self { head: *head, parameters: &rest[..count], body: &rest[count..] })
    }
}

impl Reader<'_> {
    pub fn read_functions(&mut self, instructions: &[Instruction<'_>]) -> Result<()> {
        let instructions: Vec<_> =
            instructions.iter().copied().filter(|&each| self.has_effect(each)).collect();
        let functions = instructions.split_inclusive(|each| each.op == Op::FunctionEnd);
        let functions: Vec<_> = functions.map(Parts::new).collect::<Result<_>>()?;
        for &parts in &functions {
            let function = parts.head.blame(self.declare_function(parts))?;
            self.globals.insert(parts.head.id, function.value());
        }
        for (id, name) in &self.preamble.entry_points {
            let parts = functions.iter().find(|parts| parts.head.id == *id);
            let added =
                parts.ok_or("it is no function".into()).and_then(|&p| self.add_kernel(name, p));
            added.map_err(|cause| format!("kernel '{name}': {cause}"))?;
        }
        functions.into_iter().try_for_each(|parts| self.read_body(parts))
    }

    fn has_effect(&self, instruction: Instruction<'_>) -> bool {
        use Op::*;
        match instruction.op {
            ExtInst => self.preamble.standard_imports.contains(&instruction.word(0).unwrap_or(0)),
            Nop | Line | NoLine | LoopMerge | SelectionMerge => false,
            LifetimeStart | LifetimeStop | AssumeTrueKHR | LoopControlINTEL => false,
            AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL => false,
            _ => true,
        }
    }

    pub fn function(&self, id: Id) -> Result<Function> {
        self.value(id)?.as_function().ok_or_else(|| format!("%{id} is not a function"))
    }

    fn declare_function(&self, parts: Parts<'_>) -> Result<Function> {
        let (id, type_id) = (parts.head.id, parts.head.word(1)?);
        self.expect(type_id, Op::TypeFunction)?;
        // A kernel's name is for the function that calls this one.
        let is_taken =
            |name: &String| self.preamble.entry_points.iter().any(|each| each.1 == *name);
        let linkage = self.preamble.linkage(id)?.filter(|(name, _)| !is_taken(name));
        let is_import = matches!(linkage, Some((_, LinkageType::Import)));
        require(is_import == parts.body.is_empty(), "it must be either imported or defined")?;
        let name = match (&linkage, self.preamble.names.get(&id)) {
            (Some((name, _)), _) => name.clone(),
            (None, name) => format!("{}.{id}", name.map_or("function", String::as_str)),
        };
        let function = self.module.add_function(&name, self.ty(type_id)?);
        function.set_calling_convention(spir::FUNCTION_CONVENTION);
        match linkage {
            Some((_, LinkageType::LinkOnceODR)) => function.value().make_mergeable(),
            Some(_) => {}
            None => function.make_internal(),
        }
        self.describe_parameters(function, parts)?;
        Ok(function)
    }

    pub fn describe_parameters(&self, function: Function, parts: Parts<'_>) -> Result<()> {
        function.add_attribute(Place::Function, Attribute::flag("convergent"));
        function.add_attribute(Place::Function, Attribute::flag("nounwind"));
        let values = function.parameters();
        require(values.len() == parts.parameters.len(), "its type has other parameters")?;
        for ((index, parameter), value) in (0..).zip(parts.parameters).zip(values) {
            let ty = check_type(value, self.ty(parameter.result_type)?)?.ty();
            let add = |attribute| function.add_attribute(Place::Parameter(index), attribute);
            if self.preamble.has_attribute(parameter.id, FunctionParameterAttribute::ByVal) {
                let pointee = self.sized_type(self.pointee(parameter.result_type)?)?;
                add(Attribute::of_type("byval", pointee));
                add(Attribute::number("align", self.alignment(parameter.id, pointee)?.into()));
            }
            if ty.address_space().is_some() && self.is_restrict(parameter.id) {
                add(Attribute::flag("noalias"));
            }
        }
        Ok(())
    }

    pub fn is_restrict(&self, parameter: Id) -> bool {
        self.preamble.has_attribute(parameter, FunctionParameterAttribute::NoAlias)
            || self.preamble.has(parameter, Decoration::Restrict)
    }

    fn read_body(&mut self, parts: Parts<'_>) -> Result<()> {
        let Some(first) = parts.body.first() else { return Ok(()) };
        first.blame(require(first.op == Op::Label, "it is in no block"))?;
        let function = self.function(parts.head.id)?;
        // It is for variables and built-ins, which are made when they are first used.
        let b = Builder::at_end(function.append_block());
        let labels = parts.body.iter().filter(|each| each.op == Op::Label);
        self.blocks = labels.map(|label| (label.id, function.append_block())).collect();
        let parameters = parts.parameters.iter().map(|parameter| parameter.id);
        self.locals.replace(parameters.zip(function.parameters()).collect());
        b.jump(self.block(first.id)?);

        for block in parts.body.chunk_by(|_, next| next.op != Op::Label) {
            b.move_to(self.block(block[0].id)?);
            let end = block.iter().position(|each| is_block_terminator(each.op));
            block[0].blame(require(end == Some(block.len() - 1), "its block must end once"))?;
            for &instruction in &block[1..] {
                instruction.blame(Site { reader: self, b: &b, instruction }.read())?;
            }
        }
        let mut phis = parts.body.iter().filter(|each| each.op == Op::Phi);
        phis.try_for_each(|&phi| phi.blame(self.connect_phi(phi)))
    }

    fn block(&self, id: Id) -> Result<Block> {
        self.blocks.get(&id).copied().ok_or_else(|| format!("%{id} is no block of the function"))
    }

    /// SPIR-V has an entry for each predecessor, and LLVM one for each edge.
    fn connect_phi(&self, instruction: Instruction<'_>) -> Result<()> {
        let phi = self.value(instruction.id)?;
        for &[value, from] in instruction.operands.as_chunks().0 {
            let (value, from) = (check_type(self.value(value)?, phi.ty())?, self.block(from)?);
            for _ in from.successors().into_iter().filter(|&to| to == phi.block()) {
                phi.add_incoming(value, from);
            }
        }
        Ok(())
    }
}

impl Site<'_> {
    fn read(&self) -> Result<()> {
        let value = match self.op() {
            op if is_block_terminator(op) => self.leave_block().map(|()| nothing())?,
            Op::Phi => self.b.phi(self.reader.sized_type(self.instruction.result_type)?, &[]),
            Op::FunctionCall => {
                let callee = self.reader.function(self.instruction.word(0)?)?;
                let arguments = self.operands_from(1)?;
                let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
                let fits = callee.ty().result().function(&types) == callee.ty();
                require(fits, "the function takes other arguments")?;
                self.b.call(callee, &arguments)
            }
            Op::FunctionPointerCallINTEL => self.call_through_pointer()?,
            _ => self.emit()?,
        };
        if is_sized(self.result()?) {
            let value = check_type(value, self.result()?)?;
            self.reader.locals.borrow_mut().insert(self.instruction.id, value);
        }
        Ok(())
    }

    fn leave_block(&self) -> Result<()> {
        let Self { reader, b, instruction } = *self;
        let block = |index| reader.block(instruction.word(index)?);
        match self.op() {
            Op::Branch => b.jump(block(0)?),
            Op::BranchConditional => {
                b.branch(self.operand_of(0, Type::bool())?, block(1)?, block(2)?);
            }
            Op::Switch => {
                let selector = self.index(0)?;
                let bits = selector.ty().int_bits().unwrap_or_default();
                let case = |words: &[u32]| -> Result<(Value, Block)> {
                    let (label, number) = words.split_last().ok_or("a case is empty")?;
                    let number = Value::i64(literal(number) as i64);
                    Ok((b.resize(number, selector.ty()), reader.block(*label)?))
                };
                let cases = instruction.words_from(2).chunks(bits.div_ceil(32) as usize + 1);
                b.switch(selector, block(1)?, &cases.map(case).collect::<Result<Vec<_>>>()?);
            }
            Op::Return => b.ret(None),
            Op::ReturnValue => b.ret(Some(self.operand(0)?)),
            Op::Unreachable => b.unreachable(),
            _ => return Err("kernels have no such instruction".into()),
        }
        Ok(())
    }
}
