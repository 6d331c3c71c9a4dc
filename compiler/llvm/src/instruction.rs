//! Values that are instructions.

use std::ffi::c_char;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
pub use llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as AtomicOp,
    LLVMRealPredicate as FloatPredicate,
};
use llvm_sys::{LLVMIntPredicate, LLVMOpcode};

use crate::context::current;
use crate::shim::*;
use crate::value::metadata_kind;
use crate::{Block, Function, Layout, Type, TypeKind, Value, counted_text};

/// Declares a short-named twin of one of LLVM's enums, or of a part of it.
macro_rules! mirror {
    ($name:ident of $raw:ident { $($ours:ident = $theirs:ident,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($ours,)* }

        impl $name {
            pub(crate) fn raw(self) -> $raw {
                match self { $(Self::$ours => $raw::$theirs,)* }
            }

            fn from_raw(raw: $raw) -> Option<Self> {
                #[allow(unreachable_patterns, reason = "some twins are complete")]
                match raw { $($raw::$theirs => Some(Self::$ours),)* _ => None }
            }
        }
    };
}

mirror!(Opcode of LLVMOpcode {
    Ret = LLVMRet, Br = LLVMBr, Switch = LLVMSwitch, Unreachable = LLVMUnreachable,
    Add = LLVMAdd, Sub = LLVMSub, Mul = LLVMMul,
    UDiv = LLVMUDiv, SDiv = LLVMSDiv, URem = LLVMURem, SRem = LLVMSRem,
    Shl = LLVMShl, LShr = LLVMLShr, AShr = LLVMAShr, And = LLVMAnd, Or = LLVMOr, Xor = LLVMXor,
    FNeg = LLVMFNeg, FAdd = LLVMFAdd, FSub = LLVMFSub, FMul = LLVMFMul, FDiv = LLVMFDiv, FRem = LLVMFRem,
    Alloca = LLVMAlloca, Load = LLVMLoad, Store = LLVMStore, Gep = LLVMGetElementPtr,
    Fence = LLVMFence, CmpXchg = LLVMAtomicCmpXchg, AtomicRmw = LLVMAtomicRMW,
    Trunc = LLVMTrunc, ZExt = LLVMZExt, SExt = LLVMSExt,
    FpToUi = LLVMFPToUI, FpToSi = LLVMFPToSI, UiToFp = LLVMUIToFP, SiToFp = LLVMSIToFP,
    FpTrunc = LLVMFPTrunc, FpExt = LLVMFPExt, PtrToInt = LLVMPtrToInt, PtrToAddr = LLVMPtrToAddr,
    IntToPtr = LLVMIntToPtr, BitCast = LLVMBitCast, AddrSpaceCast = LLVMAddrSpaceCast,
    ICmp = LLVMICmp, FCmp = LLVMFCmp, Phi = LLVMPHI, Call = LLVMCall, Select = LLVMSelect, Freeze = LLVMFreeze,
    ExtractElement = LLVMExtractElement, InsertElement = LLVMInsertElement, Shuffle = LLVMShuffleVector,
    ExtractValue = LLVMExtractValue, InsertValue = LLVMInsertValue,
});

mirror!(IntPredicate of LLVMIntPredicate {
    Eq = LLVMIntEQ, Ne = LLVMIntNE,
    Ult = LLVMIntULT, Ule = LLVMIntULE, Ugt = LLVMIntUGT, Uge = LLVMIntUGE,
    Slt = LLVMIntSLT, Sle = LLVMIntSLE, Sgt = LLVMIntSGT, Sge = LLVMIntSGE,
});

pub struct Assembly {
    pub text: String,
    /// As LLVM writes them, such as `=v,0,~{memory}`.
    pub constraints: String,
}

impl Value {
    /// `None` for what is no instruction, or one that OpenCL never makes.
    pub fn opcode(self) -> Option<Opcode> {
        self.is_instruction().then(|| Opcode::from_raw(llvm!(TrefoilOpcode(self.0))))?
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn block(self) -> Block {
        Block(llvm!(LLVMGetInstructionParent(self.0)))
    }

    pub fn next(self) -> Option<Self> {
        Self::optional(llvm!(LLVMGetNextInstruction(self.0)))
    }

    pub fn erase(self) {
        llvm!(LLVMInstructionEraseFromParent(self.0));
    }

    /// Gives this instruction's uses to `other`, and erases it.
    pub fn replace_with(self, other: Self) {
        self.replace_uses_with(other);
        self.erase();
    }

    /// Moves this instruction and the rest of its block to a new block, which the old one branches to.
    pub fn split_block(self) -> Block {
        Block(llvm!(TrefoilSplitBlock(self.0)))
    }

    pub fn has_side_effects(self) -> bool {
        llvm!(TrefoilHasSideEffects(self.0))
    }

    pub fn reads_memory(self) -> bool {
        llvm!(TrefoilReadsMemory(self.0))
    }

    /// The path and the line that debug information gives an instruction or a function.
    pub fn source_line(self) -> Option<(String, u32)> {
        let line = llvm!(LLVMGetDebugLocLine(self.0));
        let path = |length: &mut usize| {
            let mut short = 0;
            let start = llvm!(LLVMGetDebugLocFilename(self.0, &raw mut short));
            *length = short as usize;
            start
        };
        (line != 0).then(|| (crate::counted_text(path), line))
    }

    pub fn metadata(self, kind: &str) -> Option<Self> {
        Self::optional(llvm!(LLVMGetMetadata(self.0, metadata_kind(kind))))
    }

    pub fn set_metadata(self, kind: &str, node: Self) -> Self {
        llvm!(LLVMSetMetadata(self.0, metadata_kind(kind), node.0));
        self
    }

    /// The names of the hints on a loop's latch, such as `llvm.loop.unroll.count`.
    pub fn loop_hints(self) -> Vec<String> {
        let hints =
            self.metadata("llvm.loop").into_iter().flat_map(|id| id.operands().split_off(1));
        hints.filter_map(|hint| hint.operands().first()?.as_node_text()).collect()
    }

    pub fn clear_loop_hints(self) {
        llvm!(LLVMSetMetadata(self.0, metadata_kind("llvm.loop"), std::ptr::null_mut()));
    }

    /// Says how often a conditional branch goes each way.
    pub fn weigh(self, then: i32, otherwise: i32) {
        let weights = [Self::node_text("branch_weights"), Self::i32(then), Self::i32(otherwise)];
        self.set_metadata("prof", Self::node(&weights));
    }

    /// Drops all metadata, and takes over what `original` says about aliasing.
    pub fn alias_like(self, original: Self) -> Self {
        llvm!(TrefoilKeepOnlyAliasMetadata(self.0, original.0));
        self
    }

    pub fn no_signed_wrap(self) -> bool {
        llvm!(LLVMGetNSW(self.0)) != 0
    }

    pub fn no_unsigned_wrap(self) -> bool {
        llvm!(LLVMGetNUW(self.0)) != 0
    }

    /// Promises that an addition or multiplication does not wrap. A constant stays as it is.
    pub fn without_signed_wrap(self) -> Self {
        if self.is_instruction() {
            llvm!(LLVMSetNSW(self.0, 1));
        }
        self
    }

    /// As [`Self::without_signed_wrap`], for unsigned numbers.
    pub fn without_unsigned_wrap(self) -> Self {
        if self.is_instruction() {
            llvm!(LLVMSetNUW(self.0, 1));
        }
        self
    }

    /// Promises that a `getelementptr` stays in its object. A constant stays as it is.
    pub fn in_bounds(self) -> Self {
        if self.is(Opcode::Gep) {
            llvm!(LLVMSetIsInBounds(self.0, 1));
        }
        self
    }

    /// Gives an operation these `LLVMFastMath` bits, if it can have them.
    pub fn set_fast_math(self, flags: u32) -> Self {
        if self.is_instruction() && llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0 {
            llvm!(LLVMSetFastMathFlags(self.0, flags));
        }
        self
    }

    /// Drops the fast-math flags that are not in `mask`.
    pub fn keep_fast_math(self, mask: u32) {
        let flags = self.fast_math();
        if flags & !mask != 0 {
            llvm!(TrefoilClearFastMath(self.0));
            self.set_fast_math(flags & mask);
        }
    }

    /// Zero for a value that can have none.
    pub fn fast_math(self) -> u32 {
        let has_flags = self.is_instruction() && llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0;
        if has_flags { llvm!(LLVMGetFastMathFlags(self.0)) } else { 0 }
    }

    /// For the branch that closes a loop.
    pub fn ask_to_unroll(self, count: u32) {
        llvm!(TrefoilAskToUnroll(self.0, count));
    }

    pub fn previous(self) -> Option<Self> {
        Self::optional(llvm!(LLVMGetPreviousInstruction(self.0)))
    }

    /// Changes each operand that is `old` to what `new` makes at a place that dominates the use.
    pub fn replace_operand(self, old: Self, mut new: impl FnMut(&crate::Builder) -> Option<Self>) {
        let sources = if self.is(Opcode::Phi) { self.incoming() } else { Vec::new() };
        // A phi must have one value for all edges from one block.
        let mut made = std::collections::HashMap::new();
        for (index, _) in (0..).zip(self.operands()).filter(|(_, operand)| *operand == old) {
            let place = sources.get(index as usize).map_or(self, |(_, from)| from.terminator());
            if let Some(value) =
                *made.entry(place).or_insert_with(|| new(&crate::Builder::before(place)))
            {
                self.set_operand(index, value);
            }
        }
    }

    /// Of an `or`.
    pub fn is_disjoint(self) -> bool {
        llvm!(LLVMGetIsDisjoint(self.0)) != 0
    }

    /// Of a `zext`.
    pub fn is_non_negative(self) -> bool {
        llvm!(LLVMGetNNeg(self.0)) != 0
    }

    /// Whether both are instructions that differ only in their operands and flags.
    pub fn is_same_operation_as(self, other: Self) -> bool {
        self.is_instruction()
            && other.is_instruction()
            && llvm!(TrefoilIsSameOperation(self.0, other.0))
    }

    pub fn drop_poison_flags(self) {
        llvm!(TrefoilDropPoisonFlags(self.0));
    }

    /// Gives a floating-point operation the fast-math flags of `original`, if both can have them.
    pub fn fast_math_like(self, original: Self) -> Self {
        self.set_fast_math(original.fast_math())
    }

    pub fn int_predicate(self) -> Option<IntPredicate> {
        self.is(Opcode::ICmp)
            .then(|| IntPredicate::from_raw(llvm!(LLVMGetICmpPredicate(self.0))))?
    }

    /// The function that a direct call calls; `None` for any other value.
    pub fn callee(self) -> Option<Function> {
        self.is(Opcode::Call).then(|| Self(llvm!(LLVMGetCalledValue(self.0))).as_function())?
    }

    /// What this runs, if it is a statement of inline assembly.
    pub fn assembly(self) -> Option<Assembly> {
        let called = self.is(Opcode::Call).then(|| llvm!(LLVMGetCalledValue(self.0)))?;
        let read = |get: unsafe extern "C" fn(LLVMValueRef, *mut usize) -> *const c_char| {
            let mut length = 0;
            let start = llvm!(get(called, &mut length));
            String::from_utf8_lossy(llvm!(std::slice::from_raw_parts(start.cast(), length))).into()
        };
        (!llvm!(LLVMIsAInlineAsm(called)).is_null()).then(|| Assembly {
            text: read(LLVMGetInlineAsmAsmString),
            constraints: read(LLVMGetInlineAsmConstraintString),
        })
    }

    /// Of a call.
    pub fn arguments(self) -> Vec<Self> {
        (0..llvm!(LLVMGetNumArgOperands(self.0))).map(|index| self.operand(index)).collect()
    }

    /// Puts the callee's body in this call's place. Returns whether that was possible.
    pub fn inline(self) -> bool {
        llvm!(TrefoilInlineCall(self.0))
    }

    /// Of a phi.
    pub fn incoming(self) -> Vec<(Self, Block)> {
        let block = |index| Block(llvm!(LLVMGetIncomingBlock(self.0, index)));
        (0..llvm!(LLVMCountIncoming(self.0)))
            .map(|index| (self.operand(index), block(index)))
            .collect()
    }

    pub fn add_incoming(self, mut value: Self, mut from: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    /// The cases of a switch.
    pub fn cases(self) -> Vec<(Self, Block)> {
        let case = |index| {
            (
                Self(llvm!(LLVMGetSwitchCaseValue(self.0, index))),
                Block(llvm!(LLVMGetSuccessor(self.0, index))),
            )
        };
        (1..llvm!(LLVMGetNumSuccessors(self.0))).map(case).collect()
    }

    /// Of an alloca.
    pub fn allocated_type(self) -> Type {
        Type(llvm!(LLVMGetAllocatedType(self.0)))
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let count = llvm!(LLVMGetNumIndices(self.0)) as usize;
        llvm!(std::slice::from_raw_parts(LLVMGetIndices(self.0), count)).to_vec()
    }

    /// Of a `shufflevector`; `None` stands for poison.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        let lane = |index| llvm!(LLVMGetMaskValue(self.0, index)).try_into().ok();
        (0..llvm!(LLVMGetNumMaskElements(self.0))).map(lane).collect()
    }

    /// Of a `getelementptr`.
    pub fn is_in_bounds(self) -> bool {
        llvm!(LLVMIsInBounds(self.0)) != 0
    }

    /// The type that a `getelementptr` steps through.
    pub fn gep_type(self) -> Type {
        Type(llvm!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// What a `getelementptr` adds to its pointer: a constant, and indices with their scales in bytes.
    pub fn gep_offsets(self, layout: Layout) -> (i64, Vec<(Self, i64)>) {
        let mut ty = self.gep_type().array(0);
        let (mut constant, mut terms) = (0i64, Vec::new());
        for &index in &self.operands()[1..] {
            match ty.kind() {
                TypeKind::Array(element, _) | TypeKind::Vector(element, _) => {
                    let scale = layout.size(element) as i64;
                    match index.as_int() {
                        Some(index) => constant = constant.wrapping_add(index.wrapping_mul(scale)),
                        None => terms.push((index, scale)),
                    }
                    ty = element;
                }
                _ => {
                    let field = index.as_int().expect("a field's index is constant") as u32;
                    constant = constant.wrapping_add(layout.field_offset(ty, field) as i64);
                    ty = ty.fields()[field as usize];
                }
            }
        }
        (constant, terms)
    }

    /// The pointer that this one is made from by instructions that offset or cast it.
    pub fn base(self) -> Self {
        let mut pointer = self;
        while matches!(pointer.opcode(), Some(Opcode::Gep | Opcode::AddrSpaceCast)) {
            pointer = pointer.operand(0);
        }
        pointer
    }

    /// The alloca that a pointer leads into, if that is its [base](Self::base).
    pub fn variable(self) -> Option<Self> {
        Some(self.base()).filter(|base| base.is(Opcode::Alloca))
    }

    /// The address that a load, store or atomic uses.
    pub fn address(self) -> Option<Self> {
        match self.opcode()? {
            Opcode::Load | Opcode::AtomicRmw | Opcode::CmpXchg => Some(self.operand(0)),
            Opcode::Store => Some(self.operand(1)),
            _ => None,
        }
    }

    pub fn is_volatile(self) -> bool {
        llvm!(LLVMGetVolatile(self.0)) != 0
    }

    pub fn set_volatile(self, volatile: bool) {
        llvm!(LLVMSetVolatile(self.0, volatile.into()));
    }

    pub fn is_atomic(self) -> bool {
        llvm!(LLVMIsAtomic(self.0)) != 0
    }

    pub fn atomic_op(self) -> AtomicOp {
        llvm!(TrefoilAtomicOp(self.0))
    }

    /// For an exchange, that of its success.
    pub fn ordering(self) -> Ordering {
        match self.is(Opcode::CmpXchg) {
            true => llvm!(LLVMGetCmpXchgSuccessOrdering(self.0)),
            false => llvm!(LLVMGetOrdering(self.0)),
        }
    }

    pub fn set_ordering(self, ordering: Ordering) {
        llvm!(LLVMSetOrdering(self.0, ordering));
    }

    /// Of an atomic; the widest scope has the empty name.
    pub fn sync_scope(self) -> String {
        counted_text(|length| llvm!(TrefoilSyncScopeName(self.0, length)))
    }

    pub fn set_sync_scope(self, name: &str) {
        llvm!(LLVMSetAtomicSyncScopeID(
            self.0,
            LLVMGetSyncScopeID(current(), name.as_ptr().cast(), name.len())
        ));
    }
}
