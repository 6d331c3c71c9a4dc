//! Makes instructions. Operations on constants fold to constants.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use crate::context::current;
use crate::shim::*;
use crate::{
    AtomicOp, Block, FloatPredicate, Function, IntPredicate, NO_NAME, Opcode, Ordering, Type, Value,
};

pub struct Builder(pub(crate) LLVMBuilderRef);

macro_rules! binary_operators {
    ($($name:ident = $opcode:ident),*) => {$(
        pub fn $name(&self, left: Value, right: Value) -> Value {
            self.binary(Opcode::$opcode, left, right)
        }
    )*};
}

impl Builder {
    pub fn at_end(block: Block) -> Self {
        let builder = Self(llvm!(LLVMCreateBuilderInContext(current())));
        builder.move_to(block);
        builder
    }

    pub fn before(instruction: Value) -> Self {
        let builder = Self(llvm!(LLVMCreateBuilderInContext(current())));
        llvm!(LLVMPositionBuilderBefore(builder.0, instruction.0));
        builder
    }

    /// At the first place where an instruction's result can be used.
    pub fn after(instruction: Value) -> Self {
        let block = instruction.block();
        let next =
            if instruction.is(Opcode::Phi) { block.body_start() } else { instruction.next() };
        next.map_or_else(|| Self::at_end(block), Self::before)
    }

    /// At the start of a block, after its phis.
    pub fn at_start(block: Block) -> Self {
        block.body_start().map_or_else(|| Self::at_end(block), Self::before)
    }

    /// Goes on at the end of `block`.
    pub fn move_to(&self, block: Block) {
        llvm!(LLVMPositionBuilderAtEnd(self.0, block.0));
    }

    pub fn block(&self) -> Block {
        Block(llvm!(LLVMGetInsertBlock(self.0)))
    }

    /// An empty block at the end of the function.
    pub fn new_block(&self) -> Block {
        self.block().function().append_block()
    }

    /// A copy of `instruction` with other operands and, perhaps, another type.
    pub fn copy(&self, instruction: Value, operands: &[Value], ty: Type) -> Value {
        let copy = Value(llvm!(LLVMInstructionClone(instruction.0)));
        for (index, &operand) in (0..).zip(operands) {
            copy.set_operand(index, operand);
        }
        llvm!(TrefoilSetType(copy.0, ty.0));
        llvm!(LLVMInsertIntoBuilder(self.0, copy.0));
        copy
    }

    /// Moves an instruction here.
    pub fn take(&self, instruction: Value) {
        llvm!(LLVMInstructionRemoveFromParent(instruction.0));
        llvm!(LLVMInsertIntoBuilder(self.0, instruction.0));
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildBinOp(self.0, opcode.raw(), left.0, right.0, NO_NAME)))
    }

    binary_operators!(
        add = Add,
        sub = Sub,
        mul = Mul,
        udiv = UDiv,
        urem = URem,
        shl = Shl,
        lshr = LShr
    );
    binary_operators!(
        and = And,
        or = Or,
        xor = Xor,
        fadd = FAdd,
        fsub = FSub,
        fmul = FMul,
        fdiv = FDiv
    );

    pub fn not(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildNot(self.0, value.0, NO_NAME)))
    }

    pub fn fneg(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFNeg(self.0, value.0, NO_NAME)))
    }

    pub fn icmp(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.0, predicate.raw(), left.0, right.0, NO_NAME)))
    }

    pub fn fcmp(&self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildFCmp(self.0, predicate, left.0, right.0, NO_NAME)))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.0, condition.0, then.0, otherwise.0, NO_NAME)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.0, value.0, NO_NAME)))
    }

    /// The same value in a register, with nothing known of how it was made.
    pub fn opaque(&self, value: Value) -> Value {
        self.opaque_in('r', value)
    }

    /// The same in the class of registers that this constraint of inline assembly names.
    pub fn opaque_in(&self, class: char, value: Value) -> Value {
        self.empty_assembly(value.ty(), &format!("={class},0"), &[value], "memory")
    }

    /// Emits nothing, but keeps the code generator from duplicating its block.
    pub fn pin_block(&self) {
        self.empty_assembly(Type::void(), "", &[], "convergent");
    }

    /// Without a result it has side effects, so that it stays.
    fn empty_assembly(
        &self,
        result: Type,
        constraints: &str,
        values: &[Value],
        flag: &str,
    ) -> Value {
        let ty = result.function(&Vec::from_iter(values.iter().map(|value| value.ty()))).0;
        let (dialect, stays) = (
            llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            (result == Type::void()).into(),
        );
        let (text, length) = (constraints.as_ptr().cast(), constraints.len());
        let nothing = llvm!(LLVMGetInlineAsm(ty, text, 0, text, length, stays, 0, dialect, 0));
        let (arguments, count) = (values.as_ptr().cast_mut().cast(), values.len() as u32);
        let call = Value(llvm!(LLVMBuildCall2(self.0, ty, nothing, arguments, count, NO_NAME)));
        for flag in [flag, "nounwind"] {
            call.add_attribute(crate::Place::Function, crate::Attribute::flag(flag));
        }
        call
    }

    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(llvm!(LLVMBuildCast(self.0, opcode.raw(), value.0, to.0, NO_NAME)))
    }

    pub fn bitcast(&self, value: Value, to: Type) -> Value {
        self.cast(Opcode::BitCast, value, to)
    }

    /// Truncates or zero-extends.
    pub fn resize(&self, value: Value, to: Type) -> Value {
        Value(llvm!(LLVMBuildIntCast2(self.0, value.0, to.0, 0, NO_NAME)))
    }

    /// Truncates or sign-extends.
    pub fn resize_signed(&self, value: Value, to: Type) -> Value {
        Value(llvm!(LLVMBuildIntCast2(self.0, value.0, to.0, 1, NO_NAME)))
    }

    /// A variable in the function's entry block.
    pub fn variable(&self, ty: Type) -> Value {
        let entry = Self::at_start(self.block().function().entry());
        Value(llvm!(LLVMBuildAlloca(entry.0, ty.0, NO_NAME)))
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(llvm!(LLVMBuildLoad2(self.0, ty.0, address.0, NO_NAME)))
    }

    /// Loads a [`variable`](Self::variable).
    pub fn read(&self, variable: Value) -> Value {
        self.load(variable.allocated_type(), variable)
    }

    pub fn store(&self, value: Value, address: Value) -> Value {
        Value(llvm!(LLVMBuildStore(self.0, value.0, address.0)))
    }

    pub fn gep(&self, ty: Type, address: Value, indices: &[Value]) -> Value {
        let count = indices.len() as u32;
        Value(llvm!(LLVMBuildGEP2(self.0, ty.0, address.0, indices.as_ptr() as _, count, NO_NAME)))
    }

    /// `address` plus `bytes`, which is signed.
    pub fn offset(&self, address: Value, bytes: Value) -> Value {
        self.gep(Type::int(8), address, &[bytes])
    }

    pub fn offset_by(&self, address: Value, bytes: u64) -> Value {
        self.offset(address, Value::i64(bytes as i64))
    }

    pub fn atomic(&self, op: AtomicOp, address: Value, value: Value, ordering: Ordering) -> Value {
        Value(llvm!(LLVMBuildAtomicRMW(self.0, op, address.0, value.0, ordering, 0)))
    }

    pub fn fence(&self, ordering: Ordering, scope: &str) {
        Value(llvm!(LLVMBuildFence(self.0, ordering, 0, NO_NAME))).set_sync_scope(scope);
    }

    pub fn extract(&self, vector: Value, lane: Value) -> Value {
        Value(llvm!(LLVMBuildExtractElement(self.0, vector.0, lane.0, NO_NAME)))
    }

    pub fn insert(&self, vector: Value, element: Value, lane: Value) -> Value {
        Value(llvm!(LLVMBuildInsertElement(self.0, vector.0, element.0, lane.0, NO_NAME)))
    }

    /// Picks lanes of `left` followed by `right`; `None` picks poison.
    pub fn shuffle(
        &self,
        left: Value,
        right: Value,
        lanes: impl IntoIterator<Item = Option<u32>>,
    ) -> Value {
        let lane =
            |lane: Option<u32>| lane.map_or(Type::int(32).poison(), |lane| Value::i32(lane as i32));
        let mask = Value::vector(&lanes.into_iter().map(lane).collect::<Vec<_>>());
        Value(llvm!(LLVMBuildShuffleVector(self.0, left.0, right.0, mask.0, NO_NAME)))
    }

    /// Picks lanes of one vector.
    pub fn permute(&self, vector: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        self.shuffle(vector, vector.ty().poison(), lanes.into_iter().map(Some))
    }

    pub fn splat(&self, scalar: Value, lanes: u32) -> Value {
        let first = self.insert(scalar.ty().vector(lanes).poison(), scalar, Value::i32(0));
        self.permute(first, (0..lanes).map(|_| 0))
    }

    pub fn extract_field(&self, aggregate: Value, field: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.0, aggregate.0, field, NO_NAME)))
    }

    pub fn insert_field(&self, aggregate: Value, value: Value, field: u32) -> Value {
        Value(llvm!(LLVMBuildInsertValue(self.0, aggregate.0, value.0, field, NO_NAME)))
    }

    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = Value(llvm!(LLVMBuildPhi(self.0, ty.0, NO_NAME)));
        for &(value, from) in incoming {
            phi.add_incoming(value, from);
        }
        phi
    }

    pub fn call(&self, callee: Function, arguments: &[Value]) -> Value {
        let (ty, count) = (callee.ty().0, arguments.len() as u32);
        let call = Value(llvm!(LLVMBuildCall2(
            self.0,
            ty,
            callee.value().0,
            arguments.as_ptr() as _,
            count,
            NO_NAME
        )));
        call.set_calling_convention(callee.calling_convention());
        call
    }

    /// Calls an intrinsic, named without its types, such as `llvm.smax`.
    pub fn intrinsic(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "LLVM has no intrinsic {name}");
        let module = llvm!(LLVMGetGlobalParent(self.block().function().value().0));
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().0).collect();
        let callee =
            llvm!(TrefoilDeclareIntrinsic(module, id, result.0, types.as_ptr(), types.len()));
        self.call(Function(Value(callee)), arguments)
    }

    pub fn jump(&self, to: Block) {
        llvm!(LLVMBuildBr(self.0, to.0));
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(llvm!(LLVMBuildCondBr(self.0, condition.0, then.0, otherwise.0)))
    }

    pub fn switch(&self, value: Value, default: Block, cases: &[(Value, Block)]) {
        let switch = llvm!(LLVMBuildSwitch(self.0, value.0, default.0, cases.len() as u32));
        for (value, block) in cases {
            llvm!(LLVMAddCase(switch, value.0, block.0));
        }
    }

    pub fn ret(&self, value: Option<Value>) {
        match value {
            Some(value) => llvm!(LLVMBuildRet(self.0, value.0)),
            None => llvm!(LLVMBuildRetVoid(self.0)),
        };
    }

    pub fn unreachable(&self) {
        llvm!(LLVMBuildUnreachable(self.0));
    }

    /// Runs `body` for `start`, `start + step` and so on, below `end` and at least once.
    /// The builder must be at the end of its block.
    pub fn count(&self, start: Value, end: Value, step: Value, body: impl FnOnce(Value)) {
        if let [Some(first @ 0..), Some(end), Some(step)] = [start, end, step].map(Value::as_int)
            && (0..=first.saturating_add(step)).contains(&end)
        {
            return body(start);
        }
        let (before, top) = (self.block(), self.new_block());
        self.jump(top);
        self.move_to(top);
        let index = self.phi(start.ty(), &[(start, before)]);
        body(index);
        let (next, after) = (self.add(index, step), self.new_block());
        index.add_incoming(next, self.block());
        self.branch(self.icmp(IntPredicate::Ult, next, end), top, after);
        self.move_to(after);
    }

    /// Runs `body` if `condition` holds. The builder must be at the end of its block.
    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        let (then, after) = (self.new_block(), self.new_block());
        self.branch(condition, then, after);
        self.move_to(then);
        body();
        self.jump(after);
        self.move_to(after);
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.0));
    }
}
