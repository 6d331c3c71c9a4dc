//! Modules and their global variables.

use std::fmt;
use std::ptr::null_mut;

use llvm_sys::LLVMLinkage;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use crate::context::{current, take_errors};
use crate::shim::*;
use crate::{Function, Layout, NO_NAME, Type, Value, c_string, list, take_message};

pub struct Module(pub(crate) LLVMModuleRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global(pub(crate) Value);

fn buffer(bytes: &[u8]) -> LLVMMemoryBufferRef {
    llvm!(LLVMCreateMemoryBufferWithMemoryRange(bytes.as_ptr().cast(), bytes.len(), NO_NAME, 0))
}

pub(crate) fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    let (start, size) = llvm!((LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)));
    let bytes = llvm!(std::slice::from_raw_parts(start.cast(), size)).to_vec();
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

impl Module {
    pub fn new(name: &str) -> Self {
        Self(llvm!(LLVMModuleCreateWithNameInContext(c_string(name).as_ptr(), current())))
    }

    /// # Safety
    /// `raw` is a module of the current context that nothing else owns.
    pub unsafe fn from_raw(raw: LLVMModuleRef) -> Self {
        Self(raw)
    }

    pub fn from_bitcode(bitcode: &[u8]) -> Result<Self, String> {
        let (buffer, mut raw) = (buffer(bitcode), null_mut());
        llvm!(LLVMParseBitcodeInContext2(current(), buffer, &mut raw));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        take_errors().map(|()| Self(raw))
    }

    /// Reads a function's body only when the linker needs it.
    pub fn from_bitcode_lazily(bitcode: &'static [u8]) -> Result<Self, String> {
        Self::read_lazily(buffer(bitcode))
    }

    /// Reads one external function of a module, and all that it uses.
    pub fn extract(bitcode: &[u8], function: &str) -> Result<Self, String> {
        Self::extract_all(bitcode, |each| each.name() == function)
    }

    /// The same for all that are wanted. The test sees no bodies.
    pub fn extract_all(
        bitcode: &[u8],
        is_wanted: impl Fn(Function) -> bool,
    ) -> Result<Self, String> {
        let (part, whole) = (Self::new("part"), Self::read_lazily(buffer(bitcode))?);
        for function in whole.functions().into_iter().filter(|&each| is_wanted(each)) {
            part.declare(&function.name(), function.ty());
        }
        // That is the end of `whole`, which borrows the bitcode.
        part.link_needed(whole).map(|()| part)
    }

    /// The module takes the buffer.
    fn read_lazily(buffer: LLVMMemoryBufferRef) -> Result<Self, String> {
        let mut raw = null_mut();
        llvm!(LLVMGetBitcodeModuleInContext2(current(), buffer, &mut raw));
        take_errors().map(|()| Self(raw))
    }

    /// As [`Self::from_bitcode_lazily`], for a file.
    pub fn from_file_lazily(path: &std::path::Path) -> Result<Self, String> {
        let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
        let start = bytes.as_ptr().cast();
        Self::read_lazily(llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
            start,
            bytes.len(),
            NO_NAME
        )))
    }

    /// Parses LLVM's assembly language.
    pub fn from_text(text: &str) -> Result<Self, String> {
        let terminated = c_string(text);
        let (buffer, mut raw, mut message) =
            (buffer(terminated.as_bytes()), null_mut(), null_mut());
        let failed = llvm!(llvm_sys::ir_reader::LLVMParseIRInContext2(
            current(),
            buffer,
            &mut raw,
            &mut message
        ));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        if failed == 0 { Ok(Self(raw)) } else { Err(take_message(message)) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        take_buffer(llvm!(llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.0)))
    }

    pub fn link(&self, other: Self) -> Result<(), String> {
        let other = std::mem::ManuallyDrop::new(other);
        llvm!(llvm_sys::linker::LLVMLinkModules2(self.0, other.0));
        take_errors()
    }

    /// Takes from `other` what this module declares, and what that uses.
    pub fn link_needed(&self, other: Self) -> Result<(), String> {
        let other = std::mem::ManuallyDrop::new(other);
        llvm!(TrefoilLinkNeeded(self.0, other.0));
        take_errors()
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        let failed = llvm!(LLVMVerifyModule(
            self.0,
            LLVMVerifierFailureAction::LLVMReturnStatusAction,
            &mut message
        ));
        let message = take_message(message);
        if failed == 0 { Ok(()) } else { Err(message) }
    }

    pub fn layout(&self) -> Layout {
        Layout(llvm!(llvm_sys::target::LLVMGetModuleDataLayout(self.0)))
    }

    pub fn set_target(&self, triple: &str, layout: &str) {
        llvm!(LLVMSetTarget(self.0, c_string(triple).as_ptr()));
        llvm!(LLVMSetDataLayout(self.0, c_string(layout).as_ptr()));
    }

    /// Has all its functions count on this alignment of the stack at each call, and keep it.
    pub fn set_stack_alignment(&self, bytes: u32) {
        const KEY: &str = "override-stack-alignment";
        let must_agree = llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorError;
        let value = llvm!(LLVMValueAsMetadata(Value::i32(bytes as i32).0));
        llvm!(LLVMAddModuleFlag(self.0, must_agree, KEY.as_ptr().cast(), KEY.len(), value));
    }

    /// Undoes [`Function::outline_loops`], but leaves the outlined regions' results in variables.
    pub fn inline_outlined(&self) {
        llvm!(TrefoilInlineOutlined(self.0));
    }

    pub fn strip_debug_info(&self) {
        llvm!(llvm_sys::debuginfo::LLVMStripModuleDebugInfo(self.0));
    }

    /// Moves address space `n` to `spaces[n]`, and turns each opaque type into a pointer
    /// to what was `handle_space`. All functions and globals are made anew.
    pub fn remap_types(&self, spaces: &[u32], handle_space: u32) {
        llvm!(TrefoilRemapTypes(self.0, spaces.as_ptr(), spaces.len(), handle_space));
    }

    pub fn functions(&self) -> Vec<Function> {
        list(llvm!(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction)
            .map(|raw| Function(Value(raw)))
            .collect()
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> impl Iterator<Item = Function> + use<> {
        self.functions().into_iter().filter(|function| !function.is_declaration())
    }

    pub fn function(&self, name: &str) -> Option<Function> {
        Value::optional(llvm!(LLVMGetNamedFunctionWithLength(
            self.0,
            name.as_ptr().cast(),
            name.len()
        )))
        .map(Function)
    }

    /// The direct calls of the function of this name, if there is one.
    pub fn calls(&self, name: &str) -> Vec<Value> {
        self.function(name).map(Function::calls).unwrap_or_default()
    }

    /// Adds a function. A name that is taken gets a suffix.
    pub fn add_function(&self, name: &str, ty: Type) -> Function {
        Function(Value(llvm!(LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0))))
    }

    /// The function of this name, added if need be.
    pub fn declare(&self, name: &str, ty: Type) -> Function {
        self.function(name).unwrap_or_else(|| self.add_function(name, ty))
    }

    pub fn globals(&self) -> Vec<Global> {
        list(llvm!(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal)
            .map(|raw| Global(Value(raw)))
            .collect()
    }

    pub fn add_global(&self, name: &str, ty: Type, address_space: u32) -> Global {
        Global(Value(llvm!(LLVMAddGlobalInAddressSpace(
            self.0,
            ty.0,
            c_string(name).as_ptr(),
            address_space
        ))))
    }
}

impl Clone for Module {
    fn clone(&self) -> Self {
        Self(llvm!(LLVMCloneModule(self.0)))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        llvm!(LLVMDisposeModule(self.0));
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintModuleToString(self.0))))
    }
}

impl Global {
    /// Its address.
    pub fn value(self) -> Value {
        self.0
    }

    /// The type of what it holds.
    pub fn ty(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.0.0)))
    }

    pub fn address_space(self) -> u32 {
        self.0.ty().address_space().expect("a global is a pointer")
    }

    pub fn initializer(self) -> Option<Value> {
        Value::optional(llvm!(LLVMGetInitializer(self.0.0)))
    }

    /// Leaves a declaration.
    pub fn delete_initializer(self) {
        llvm!(LLVMSetInitializer(self.0.0, null_mut()));
    }

    pub fn set_initializer(self, value: Value) {
        llvm!(LLVMSetInitializer(self.0.0, value.0));
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsGlobalConstant(self.0.0)) != 0
    }

    pub fn set_constant(self, constant: bool) {
        llvm!(LLVMSetGlobalConstant(self.0.0, constant.into()));
    }

    pub fn make_internal(self) {
        llvm!(LLVMSetLinkage(self.0.0, LLVMLinkage::LLVMInternalLinkage));
    }

    pub fn erase(self) {
        llvm!(LLVMDeleteGlobal(self.0.0));
    }
}
