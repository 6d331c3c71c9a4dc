//! `SPV_INTEL_function_pointers`, without pointers to code: kernels are inlined whole.
//!
//! A function's address is a number. A call through one chooses among the module's functions whose
//! address is taken and whose type fits, and traps if it is none of them.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use spirv::Op;
use trefoil_llvm::{Attribute, Builder, Function, IntPredicate, Opcode, Place, Type, Value};
use trefoil_passes::spir;

use super::instruction::Instruction;
use super::site::Site;
use super::{Id, Reader, Result, require};

/// In a pointer to a member function, C++ takes an odd number for the place of a virtual one.
const ALIGNMENT: i64 = 4;

#[derive(Default)]
pub struct FunctionPointers {
    /// Each constant that is a function's address, with that function.
    constants: Vec<(Id, Id)>,
    /// The number of the id 0. It differs between modules, which may be linked.
    base: Option<u32>,
    /// A function for each call through a pointer.
    dispatchers: RefCell<Vec<Function>>,
}

impl Reader<'_> {
    /// The value of a declaration that takes a function's address, or casts one.
    pub fn function_pointer(
        &mut self,
        b: &Builder,
        instruction: Instruction<'_>,
    ) -> Result<Option<Value>> {
        let FunctionPointers { constants, base, .. } = &mut self.function_pointers;
        let function = match (instruction.op, instruction.operands) {
            (Op::ConstantFunctionPointerINTEL, &[function]) => function,
            (Op::SpecConstantOp, &[op, operand]) if is_pointer_cast(op) => {
                let Some(known) = constants.iter().find(|it| it.0 == operand) else {
                    return Ok(None);
                };
                known.1
            }
            _ => return Ok(None),
        };
        constants.push((instruction.id, function));
        base.get_or_insert_with(|| {
            let mut hasher = DefaultHasher::new();
            self.input.instructions().for_each(|each| each.hash(&mut hasher));
            // A private pointer may have only 32 bits.
            hasher.finish() as u32 >> 4
        });
        let (address, ty) = (self.address_of(function), self.ty(instruction.result_type)?);
        match (ty.address_space(), ty.int_bits()) {
            (Some(_), _) => Ok(Some(b.cast(Opcode::IntToPtr, address, ty))),
            (_, Some(_)) => Ok(Some(b.resize(address, ty))),
            _ => Err("its type is no pointer".into()),
        }
    }

    fn address_of(&self, function: Id) -> Value {
        let number = i64::from(self.function_pointers.base.unwrap_or(0)) + i64::from(function);
        Value::i64(number * ALIGNMENT)
    }

    /// Gives bodies to the functions that stand for calls through pointers, once all others have theirs.
    pub fn define_dispatchers(&self) -> Result<()> {
        let mut ids: Vec<_> = self.function_pointers.constants.iter().map(|it| it.1).collect();
        ids.sort_unstable();
        ids.dedup();
        let target = |id| Ok((self.address_of(id), self.function(id)?));
        let targets: Vec<_> = ids.into_iter().map(target).collect::<Result<_>>()?;
        // A function that leads to the call cannot be meant, as nothing may be recursive.
        let callers: Vec<_> = self
            .function_pointers
            .dispatchers
            .borrow()
            .iter()
            .map(|&it| (it, callers_of(it)))
            .collect();
        for (dispatcher, callers) in callers {
            define(dispatcher, targets.iter().copied().filter(|it| !callers.contains(&it.1)));
        }
        Ok(())
    }
}

impl Site<'_> {
    /// Calls a function of its own, which takes the address and then the arguments.
    pub fn call_through_pointer(&self) -> Result<Value> {
        let mut operands = self.operands_from(0)?;
        require(self.operand(0)?.ty().address_space().is_some(), "it calls no pointer")?;
        operands[0] = self.b.cast(Opcode::PtrToInt, operands[0], Type::int(64));
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let result = self.reader.result_type(self.instruction.result_type)?;
        let name = format!("a call through a pointer.{}", self.instruction.id);
        let dispatcher = self.reader.module.add_function(&name, result.function(&types));
        dispatcher.set_calling_convention(spir::FUNCTION_CONVENTION);
        dispatcher.add_attribute(Place::Function, Attribute::flag("convergent"));
        self.reader.function_pointers.dispatchers.borrow_mut().push(dispatcher);
        Ok(self.b.call(dispatcher, &operands))
    }
}

fn is_pointer_cast(op: u32) -> bool {
    use Op::*;
    matches!(
        Op::from_u32(op),
        Some(Bitcast | PtrCastToGeneric | GenericCastToPtr | ConvertPtrToU | ConvertUToPtr)
    )
}

/// The functions that lead to one.
fn callers_of(function: Function) -> HashSet<Function> {
    let (mut found, mut pending) = (HashSet::new(), vec![function]);
    while let Some(callee) = pending.pop() {
        let callers = callee.calls().into_iter().map(|call| call.block().function());
        pending.extend(callers.filter(|&caller| found.insert(caller)));
    }
    found
}

fn define(dispatcher: Function, targets: impl Iterator<Item = (Value, Function)>) {
    let (parameters, result) = (dispatcher.parameters(), dispatcher.ty().result());
    let (address, arguments) = (parameters[0], &parameters[1..]);
    let ty = result.function(&Vec::from_iter(arguments.iter().map(|each| each.ty())));
    let b = Builder::at_end(dispatcher.append_block());
    for (known, target) in targets.filter(|it| it.1.ty() == ty) {
        let (call, next) = (b.new_block(), b.new_block());
        b.branch(b.icmp(IntPredicate::Eq, address, known), call, next);
        b.move_to(call);
        b.ret(Some(b.call(target, arguments)).filter(|_| result != Type::void()));
        b.move_to(next);
    }
    b.intrinsic("llvm.trap", Type::void(), &[]);
    b.unreachable();
    dispatcher.make_internal();
}
