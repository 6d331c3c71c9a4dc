//! What all values have in common, and constants.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use crate::context::current;
use crate::shim::*;
use crate::{Function, Global, Layout, Type, counted_text, list, take_message};

/// An instruction, an argument, a constant or a metadata node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(crate) LLVMValueRef);

impl Value {
    pub(crate) fn optional(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn bool(value: bool) -> Self {
        Type::bool().constant(-i64::from(value))
    }

    pub fn i32(value: i32) -> Self {
        Type::int(32).constant(value.into())
    }

    pub fn i64(value: i64) -> Self {
        Type::int(64).constant(value)
    }

    /// A vector of constants.
    pub fn vector(elements: &[Self]) -> Self {
        Self(llvm!(LLVMConstVector(elements.as_ptr() as _, elements.len() as u32)))
    }

    /// A constant array of bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self(llvm!(LLVMConstStringInContext2(current(), bytes.as_ptr().cast(), bytes.len(), 1)))
    }

    /// A metadata node.
    pub fn node(operands: &[Self]) -> Self {
        Self(llvm!(LLVMMetadataAsValue(current(), metadata_node(operands))))
    }

    /// A metadata string.
    pub fn node_text(text: &str) -> Self {
        let node = llvm!(LLVMMDStringInContext2(current(), text.as_ptr().cast(), text.len()));
        Self(llvm!(LLVMMetadataAsValue(current(), node)))
    }

    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        counted_text(|length| llvm!(LLVMGetValueName2(self.0, length)))
    }

    pub fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn is_instruction(self) -> bool {
        !llvm!(LLVMIsAInstruction(self.0)).is_null()
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        llvm!(LLVMIsUndef(self.0)) != 0
    }

    /// Whether it is a constant whose bits are all zero.
    pub fn is_zero(self) -> bool {
        llvm!(LLVMIsNull(self.0)) != 0
    }

    /// A scalar integer constant of up to 64 bits, sign-extended.
    pub fn as_int(self) -> Option<i64> {
        Self::optional(llvm!(LLVMIsAConstantInt(self.0)))?;
        (self.ty().int_bits()? <= 64).then(|| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// A constant array of bytes.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        Self::optional(llvm!(LLVMIsAConstantDataArray(self.0)))?;
        (llvm!(LLVMIsConstantString(self.0)) != 0).then_some(())?;
        let mut length = 0;
        let start = llvm!(LLVMGetAsString(self.0, &mut length));
        Some(llvm!(std::slice::from_raw_parts(start.cast(), length)).to_vec())
    }

    /// The bytes in memory of a constant that is a number, or an array or a vector of plain numbers.
    pub fn as_plain_bytes(self, layout: Layout) -> Option<Vec<u8>> {
        let buffer = llvm!(TrefoilPlainBytes(self.0, layout.0));
        (!buffer.is_null()).then(|| crate::module::take_buffer(buffer))
    }

    /// What a constant address is made from, through casts and offsets, and the sum of those offsets.
    pub fn base_and_offset(self, layout: Layout) -> (Self, i64) {
        let mut offset = 0;
        (Self(llvm!(TrefoilConstantBase(self.0, layout.0, &mut offset))), offset)
    }

    /// A metadata string.
    pub fn as_node_text(self) -> Option<String> {
        Self::optional(llvm!(LLVMIsAMDString(self.0)))?;
        Some(counted_text(|length| {
            let mut count = 0;
            let start = llvm!(LLVMGetMDString(self.0, &mut count));
            *length = count as usize;
            start
        }))
    }

    pub fn as_function(self) -> Option<Function> {
        Self::optional(llvm!(LLVMIsAFunction(self.0))).map(Function)
    }

    pub fn as_global(self) -> Option<Global> {
        Self::optional(llvm!(LLVMIsAGlobalVariable(self.0))).map(Global)
    }

    /// The operands of an instruction, a constant or a metadata node. A call's last is its callee.
    pub fn operands(self) -> Vec<Self> {
        (0..llvm!(LLVMGetNumOperands(self.0)) as u32).map(|index| self.operand(index)).collect()
    }

    pub fn operand(self, index: u32) -> Self {
        Self(llvm!(LLVMGetOperand(self.0, index)))
    }

    pub fn set_operand(self, index: u32, value: Self) {
        llvm!(LLVMSetOperand(self.0, index, value.0));
    }

    /// One entry for each use.
    pub fn users(self) -> Vec<Self> {
        list(llvm!(LLVMGetFirstUse(self.0)), LLVMGetNextUse)
            .map(|used| Self(llvm!(LLVMGetUser(used))))
            .collect()
    }

    pub fn is_used(self) -> bool {
        !llvm!(LLVMGetFirstUse(self.0)).is_null()
    }

    pub fn replace_uses_with(self, other: Self) {
        llvm!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    /// Turns the constant expressions that use this constant into instructions.
    pub fn expand_constant_users(self) {
        llvm!(TrefoilExpandConstantUsers(self.0));
    }

    /// Lets other object files of the same image name this function or global.
    pub fn share_between_objects(self) {
        llvm!(LLVMSetLinkage(self.0, llvm_sys::LLVMLinkage::LLVMExternalLinkage));
        llvm!(LLVMSetVisibility(self.0, llvm_sys::LLVMVisibility::LLVMHiddenVisibility));
    }

    /// Lets several modules define this function or variable alike.
    pub fn make_mergeable(self) {
        llvm!(LLVMSetLinkage(self.0, llvm_sys::LLVMLinkage::LLVMWeakODRLinkage));
    }

    /// Of a global, an alloca or a memory access.
    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.0))
    }

    pub fn set_alignment(self, bytes: u32) -> Self {
        llvm!(LLVMSetAlignment(self.0, bytes));
        self
    }
}

pub(crate) fn metadata_node(operands: &[Value]) -> LLVMMetadataRef {
    let mut operands: Vec<_> =
        operands.iter().map(|value| llvm!(LLVMValueAsMetadata(value.0))).collect();
    llvm!(LLVMMDNodeInContext2(current(), operands.as_mut_ptr(), operands.len()))
}

pub(crate) fn metadata_kind(name: &str) -> u32 {
    llvm!(LLVMGetMDKindIDInContext(current(), name.as_ptr().cast(), name.len() as u32))
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintValueToString(self.0))))
    }
}
