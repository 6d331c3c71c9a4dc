//! Functions and their statements.

use std::collections::HashMap;

use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, Barrier, Expression, Handle, Statement, SwitchCase, SwitchValue, TypeInner,
};
use trefoil_llvm::{Block, IntPredicate, Value};

use super::kernel::Kernel;
use super::memory::{Operand, Place};
use super::{Fault, Result};

/// One call of a function.
pub struct Frame<'a> {
    pub kernel: &'a Kernel<'a>,
    pub function: &'a naga::Function,
    pub info: &'a FunctionInfo,
    pub arguments: Vec<Operand>,
    pub variables: Vec<Place>,
    pub values: HashMap<Handle<Expression>, Operand>,
    result: Option<(Place, &'a TypeInner)>,
}

/// Where jumps go. Validation has seen to it that each has a place to.
#[derive(Clone, Copy)]
struct Exits {
    on_break: Block,
    on_continue: Block,
    on_return: Block,
}

impl Kernel<'_> {
    pub fn inline(
        &self,
        function: &naga::Function,
        info: &FunctionInfo,
        arguments: Vec<Operand>,
    ) -> Result<Option<Operand>> {
        let types = &self.shader.types;
        let result = function.result.as_ref().map(|result| &types[result.ty].inner);
        let result =
            result.map(|ty| self.variable(ty, None).map(|place| (place, ty))).transpose()?;
        let (variables, values) = Default::default();
        let mut frame =
            Frame { kernel: self, function, info, arguments, variables, values, result };
        for (handle, variable) in function.local_variables.iter() {
            let first = variable.init.map(|first| frame.operand(first)).transpose()?;
            let place = self.variable(&types[variable.ty].inner, first);
            let span = function.local_variables.get_span(handle);
            frame.variables.push(place.map_err(|fault| fault.at(span))?);
        }
        let end = self.b.new_block();
        frame.block(&function.body, Exits { on_break: end, on_continue: end, on_return: end })?;
        frame.go_on_at(end, end);
        result.map(|(place, ty)| self.read(place, ty)).transpose()
    }
}

impl Frame<'_> {
    fn block(&mut self, block: &naga::Block, exits: Exits) -> Result<()> {
        block.span_iter().try_for_each(|(statement, &span)| {
            self.kernel.begin_statement(span);
            self.statement(statement, exits).map_err(|fault| fault.at(span))
        })
    }

    /// Ends the current block with a jump, and writes on in `next`.
    fn go_on_at(&self, target: Block, next: Block) {
        self.kernel.b.jump(target);
        self.kernel.b.move_to(next);
    }

    fn statement(&mut self, statement: &Statement, exits: Exits) -> Result<()> {
        let (kernel, b) = (self.kernel, &self.kernel.b);
        match *statement {
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    self.values.insert(handle, self.evaluate(handle)?);
                }
            }
            Statement::Block(ref block) => self.block(block, exits)?,
            Statement::If { condition, ref accept, ref reject } => {
                let [then, otherwise, after] = [(); 3].map(|()| b.new_block());
                b.branch(self.plain(condition)?, then, otherwise);
                b.move_to(then);
                self.block(accept, exits)?;
                self.go_on_at(after, otherwise);
                self.block(reject, exits)?;
                self.go_on_at(after, after);
            }
            Statement::Switch { selector, ref cases } => self.switch(selector, cases, exits)?,
            Statement::Loop { ref body, ref continuing, break_if } => {
                let [top, on_continue, on_break] = [(); 3].map(|()| b.new_block());
                self.go_on_at(top, top);
                self.block(body, Exits { on_break, on_continue, ..exits })?;
                self.go_on_at(on_continue, on_continue);
                self.block(continuing, exits)?;
                let is_done = break_if.map_or(Ok(Value::bool(false)), |test| self.plain(test))?;
                b.branch(is_done, on_break, top);
                b.move_to(on_break);
            }
            Statement::Break => self.go_on_at(exits.on_break, b.new_block()),
            Statement::Continue => self.go_on_at(exits.on_continue, b.new_block()),
            Statement::Return { value } => {
                if let Some((value, (place, ty))) = value.zip(self.result) {
                    kernel.store(place, ty, self.operand(value)?)?;
                }
                self.go_on_at(exits.on_return, b.new_block());
            }
            Statement::ControlBarrier(memory) => kernel.barrier(memory)?,
            Statement::MemoryBarrier(memory) => kernel.fence(memory)?,
            Statement::Store { pointer, value } => {
                kernel.store(self.place(pointer)?, &self.pointee(pointer), self.operand(value)?)?;
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let old = self.atomic(self.place(pointer)?, fun, value)?;
                if let Some(result) = result {
                    self.values.insert(result, self.atomic_result(result, fun, old)?);
                }
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                kernel.barrier(Barrier::WORK_GROUP)?;
                self.values
                    .insert(result, kernel.load(self.place(pointer)?, &self.pointee(pointer))?);
                kernel.barrier(Barrier::WORK_GROUP)?;
            }
            Statement::Call { function, ref arguments, result } => {
                let value = self.call(function, arguments)?;
                self.values.extend(result.zip(value));
            }
            Statement::SubgroupBallot { .. }
            | Statement::SubgroupBallotFindBit { .. }
            | Statement::SubgroupGather { .. }
            | Statement::SubgroupCollectiveOperation { .. } => {
                return Err(Fault::unsupported("sub-group operations"));
            }
            _ => return Err(Fault::unsupported("statements of this kind")),
        }
        Ok(())
    }

    fn switch(
        &mut self,
        selector: Handle<Expression>,
        cases: &[SwitchCase],
        exits: Exits,
    ) -> Result<()> {
        let (b, selector) = (&self.kernel.b, self.plain(selector)?);
        let starts: Vec<_> = (0..=cases.len()).map(|_| b.new_block()).collect();
        let after = starts[cases.len()];
        let (mut default, mut labels) = (after, Vec::new());
        for (case, &start) in cases.iter().zip(&starts) {
            match case.value {
                SwitchValue::I32(n) => labels.push((selector.ty().constant(n.into()), start)),
                SwitchValue::U32(n) => labels.push((selector.ty().constant(n.into()), start)),
                SwitchValue::Default => default = start,
            }
        }
        b.switch(selector, default, &labels);
        b.move_to(starts[0]);
        for (case, &next) in cases.iter().zip(&starts[1..]) {
            self.block(&case.body, Exits { on_break: after, ..exits })?;
            self.go_on_at(if case.fall_through { next } else { after }, next);
        }
        Ok(())
    }

    /// Gives the old value.
    fn atomic(
        &self,
        place: Place,
        function: AtomicFunction,
        value: Handle<Expression>,
    ) -> Result<Value> {
        let operand = self.plain(value)?;
        match function {
            AtomicFunction::Exchange { compare: Some(expected) } => {
                self.kernel.compare_swap(place, self.plain(expected)?, operand)
            }
            _ => self.kernel.atomic(function, place, self.scalar(value)?, operand),
        }
    }

    fn atomic_result(
        &self,
        result: Handle<Expression>,
        function: AtomicFunction,
        old: Value,
    ) -> Result<Operand> {
        let AtomicFunction::Exchange { compare: Some(expected) } = function else {
            return Ok(Operand::Plain(old));
        };
        let exchanged = self.kernel.b.icmp(IntPredicate::Eq, old, self.plain(expected)?);
        self.kernel.compose(self.ty(result), &[old, exchanged].map(Operand::Plain))
    }

    fn call(
        &self,
        handle: Handle<naga::Function>,
        arguments: &[Handle<Expression>],
    ) -> Result<Option<Operand>> {
        let callee = &self.kernel.shader.functions[handle];
        let values = arguments.iter().map(|&argument| self.operand(argument));
        self.kernel.inline(callee, &self.kernel.info[handle], values.collect::<Result<_>>()?)
    }
}
