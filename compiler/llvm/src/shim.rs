//! The functions of `shim/`.

use std::ffi::{c_char, c_uint, c_void};

use llvm_sys::prelude::*;
use llvm_sys::target::LLVMTargetDataRef;
use llvm_sys::target_machine::LLVMTargetMachineRef;
use llvm_sys::{LLVMAtomicRMWBinOp, LLVMOpcode, LLVMTypeKind};

unsafe extern "C" {
    pub fn TrefoilEmit(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        is_assembly: bool,
    ) -> LLVMMemoryBufferRef;
    pub fn TrefoilOpcode(instruction: LLVMValueRef) -> LLVMOpcode;
    pub fn TrefoilTypeKind(ty: LLVMTypeRef) -> LLVMTypeKind;
    pub fn TrefoilAtomicOp(atomic: LLVMValueRef) -> LLVMAtomicRMWBinOp;
    pub fn TrefoilMayFlushDenormals(function: LLVMValueRef);
    pub fn TrefoilFlushDenormalFloats(function: LLVMValueRef);
    pub fn TrefoilCreateAliasAnalysis() -> *mut c_void;
    pub fn TrefoilMayOverlap(analyses: *mut c_void, one: LLVMValueRef, other: LLVMValueRef)
    -> bool;
    pub fn TrefoilDisposeAliasAnalysis(analyses: *mut c_void);
    pub fn TrefoilOutlineLoops(function: LLVMValueRef) -> bool;
    pub fn TrefoilIsOutlined(function: LLVMValueRef) -> bool;
    pub fn TrefoilInlineOutlined(module: LLVMModuleRef);
    pub fn TrefoilPromoteVariables(function: LLVMValueRef);
    pub fn TrefoilInferAddressSpaces(function: LLVMValueRef, generic: c_uint);
    pub fn TrefoilKeepOnlyLines(module: LLVMModuleRef);
    pub fn TrefoilWatchSpills(
        context: LLVMContextRef,
        note: extern "C" fn(function: LLVMValueRef, stores: c_uint, loads: c_uint),
    );
    pub fn TrefoilReadLines(
        bytes: *const u8,
        size: usize,
        state: *mut c_void,
        note: extern "C" fn(*mut c_void, usize, usize, *const c_char, c_uint),
    );
    pub fn TrefoilMendDebugInfo(function: LLVMValueRef);
    pub fn TrefoilAnchorVariables(function: LLVMValueRef);
    pub fn TrefoilShowParameters(
        function: LLVMValueRef,
        name: *const c_char,
        parameters: *const LLVMValueRef,
        count: usize,
    );
    pub fn TrefoilInlineCall(call: LLVMValueRef) -> bool;
    pub fn TrefoilOperandBits(
        function: LLVMValueRef,
        users: *const LLVMValueRef,
        count: usize,
        is_signed: bool,
        bits: *mut c_uint,
    );
    pub fn TrefoilLinkNeeded(module: LLVMModuleRef, other: LLVMModuleRef);
    pub fn TrefoilProducer(bitcode: *const u8, size: usize) -> *mut c_char;
    pub fn TrefoilDemangle(symbol: *const c_char) -> *mut c_char;
    pub fn TrefoilCloneFunction(function: LLVMValueRef) -> LLVMValueRef;
    pub fn TrefoilCopyAttributes(to: LLVMValueRef, from: LLVMValueRef);
    pub fn TrefoilCopyFunctionAttributes(to: LLVMValueRef, from: LLVMValueRef);
    pub fn TrefoilPlainBytes(
        constant: LLVMValueRef,
        layout: LLVMTargetDataRef,
    ) -> LLVMMemoryBufferRef;
    pub fn TrefoilConstantBase(
        constant: LLVMValueRef,
        layout: LLVMTargetDataRef,
        offset: &mut i64,
    ) -> LLVMValueRef;
    pub fn TrefoilOnCrash(callback: extern "C" fn());
    pub fn TrefoilDeleteBody(function: LLVMValueRef);
    pub fn TrefoilMoveBody(to: LLVMValueRef, from: LLVMValueRef);
    pub fn TrefoilSplitBlock(first: LLVMValueRef) -> LLVMBasicBlockRef;
    pub fn TrefoilIsSameOperation(one: LLVMValueRef, other: LLVMValueRef) -> bool;
    pub fn TrefoilSetType(value: LLVMValueRef, ty: LLVMTypeRef);
    pub fn TrefoilDropPoisonFlags(instruction: LLVMValueRef);
    pub fn TrefoilKeepOnlyAliasMetadata(to: LLVMValueRef, from: LLVMValueRef);
    pub fn TrefoilAskToUnroll(latch: LLVMValueRef, count: c_uint);
    pub fn TrefoilClearFastMath(latch: LLVMValueRef);
    pub fn TrefoilHasSideEffects(instruction: LLVMValueRef) -> bool;
    pub fn TrefoilReadsMemory(instruction: LLVMValueRef) -> bool;
    pub fn TrefoilExpandConstantUsers(constant: LLVMValueRef);
    pub fn TrefoilDeclareIntrinsic(
        module: LLVMModuleRef,
        id: c_uint,
        result: LLVMTypeRef,
        parameters: *const LLVMTypeRef,
        count: usize,
    ) -> LLVMValueRef;
    pub fn TrefoilIntrinsicWidens(id: c_uint) -> bool;
    pub fn TrefoilIntrinsicOperandStaysScalar(id: c_uint, operand: c_uint) -> bool;
    pub fn TrefoilSyncScopeName(instruction: LLVMValueRef, length: *mut usize) -> *const c_char;
    pub fn TrefoilIntrinsicBaseName(id: c_uint, length: *mut usize) -> *const c_char;
    pub fn TrefoilGlobalMetadata(global: LLVMValueRef, kind: c_uint) -> LLVMMetadataRef;
    pub fn TrefoilRemapTypes(
        module: LLVMModuleRef,
        spaces: *const c_uint,
        count: usize,
        handle_space: c_uint,
    );
}
