//! Functions, their blocks and their attributes.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex, LLVMLinkage};

use crate::context::current;
use crate::shim::*;
use crate::value::{metadata_kind, metadata_node};
use crate::{Layout, NO_NAME, Opcode, Type, Value, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(crate) Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) LLVMBasicBlockRef);

/// Where on a function or a call an attribute sits.
#[derive(Clone, Copy)]
pub enum Place {
    Function,
    Result,
    Parameter(u32),
}

impl Place {
    fn index(self) -> u32 {
        match self {
            Self::Function => LLVMAttributeFunctionIndex,
            Self::Result => LLVMAttributeReturnIndex,
            Self::Parameter(index) => index + 1,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Attribute(LLVMAttributeRef);

fn attribute_kind(name: &str) -> u32 {
    llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

impl Attribute {
    /// One that LLVM knows by name, such as `noalias`.
    pub fn flag(name: &str) -> Self {
        Self::number(name, 0)
    }

    /// Such as `align`. `memory` with 0 is `memory(none)`.
    pub fn number(name: &str, value: u64) -> Self {
        Self(llvm!(LLVMCreateEnumAttribute(current(), attribute_kind(name), value)))
    }

    /// Such as `byval`.
    pub fn of_type(name: &str, ty: Type) -> Self {
        Self(llvm!(LLVMCreateTypeAttribute(current(), attribute_kind(name), ty.0)))
    }

    /// An integer of type `ty` lies in `range`.
    pub fn range(ty: Type, range: std::ops::Range<u64>) -> Self {
        let (kind, bits) =
            (attribute_kind("range"), ty.int_bits().expect("a range is of integers"));
        Self(llvm!(LLVMCreateConstantRangeAttribute(
            current(),
            kind,
            bits,
            &range.start,
            &range.end
        )))
    }

    pub fn text(key: &str, value: &str) -> Self {
        let (key_length, length) = (key.len() as u32, value.len() as u32);
        Self(llvm!(LLVMCreateStringAttribute(
            current(),
            key.as_ptr().cast(),
            key_length,
            value.as_ptr().cast(),
            length
        )))
    }

    pub fn as_type(self) -> Type {
        Type(llvm!(LLVMGetTypeAttributeValue(self.0)))
    }

    pub fn as_number(self) -> u64 {
        llvm!(LLVMGetEnumAttributeValue(self.0))
    }

    pub fn as_text(self) -> String {
        crate::counted_text(|length| {
            let mut count = 0;
            let start = llvm!(LLVMGetStringAttributeValue(self.0, &mut count));
            *length = count as usize;
            start
        })
    }
}

impl Value {
    /// Adds an attribute to a call.
    pub fn add_attribute(self, place: Place, attribute: Attribute) {
        llvm!(LLVMAddCallSiteAttribute(self.0, place.index(), attribute.0));
    }

    /// One of LLVM's own attributes, on a call.
    pub fn call_attribute(self, place: Place, name: &str) -> Option<Attribute> {
        let found =
            llvm!(LLVMGetCallSiteEnumAttribute(self.0, place.index(), attribute_kind(name)));
        (!found.is_null()).then_some(Attribute(found))
    }

    /// The alignment that a call promises for one of its arguments.
    pub fn argument_alignment(self, index: u32) -> u64 {
        self.call_attribute(Place::Parameter(index), "align").map_or(1, Attribute::as_number)
    }

    /// Takes one of LLVM's own attributes from a call.
    pub fn remove_attribute(self, place: Place, name: &str) {
        llvm!(LLVMRemoveCallSiteEnumAttribute(self.0, place.index(), attribute_kind(name)));
    }

    /// Of a call.
    pub fn set_calling_convention(self, convention: u32) {
        llvm!(LLVMSetInstructionCallConv(self.0, convention));
    }
}

impl Function {
    fn raw(self) -> LLVMValueRef {
        self.0.0
    }

    pub fn value(self) -> Value {
        self.0
    }

    pub fn name(self) -> String {
        self.0.name()
    }

    pub fn ty(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.raw())))
    }

    pub fn layout(self) -> Layout {
        Layout(llvm!(llvm_sys::target::LLVMGetModuleDataLayout(LLVMGetGlobalParent(self.raw()))))
    }

    pub fn is_declaration(self) -> bool {
        llvm!(LLVMIsDeclaration(self.raw())) != 0
    }

    pub fn is_valid(self) -> bool {
        use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyFunction};
        llvm!(LLVMVerifyFunction(self.raw(), LLVMVerifierFailureAction::LLVMPrintMessageAction))
            == 0
    }

    /// If it has too many loops, moves runs of them into functions of their own, and says so.
    pub fn outline_loops(self) -> bool {
        llvm!(TrefoilOutlineLoops(self.raw()))
    }

    pub fn is_outlined(self) -> bool {
        llvm!(TrefoilIsOutlined(self.raw()))
    }

    /// Does most of the work of `mem2reg`, faster if there are very many blocks.
    pub fn promote_variables(self) {
        llvm!(TrefoilPromoteVariables(self.raw()));
    }

    /// Makes accesses use the pointers that pointers of the `generic` space were cast from.
    pub fn infer_address_spaces(self, generic: u32) {
        llvm!(TrefoilInferAddressSpaces(self.raw(), generic));
    }

    /// For each of these instructions on integers, how many bits are known to hold all its operands.
    pub fn operand_bits(self, users: &[Value], is_signed: bool) -> Vec<u32> {
        let mut bits = vec![0; users.len()];
        if !users.is_empty() {
            let (users, count) = (users.as_ptr().cast(), users.len());
            llvm!(TrefoilOperandBits(self.raw(), users, count, is_signed, bits.as_mut_ptr()));
        }
        bits
    }

    /// Says that only the processor's mode decides what becomes of denormals.
    pub fn may_flush_denormals(self) {
        llvm!(TrefoilMayFlushDenormals(self.raw()));
    }

    /// Asks for code in which denormal floats are zeros of their sign.
    pub fn flush_denormal_floats(self) {
        llvm!(TrefoilFlushDenormalFloats(self.raw()));
    }

    pub fn is_intrinsic(self) -> bool {
        self.intrinsic_id() != 0
    }

    pub(crate) fn intrinsic_id(self) -> u32 {
        llvm!(LLVMGetIntrinsicID(self.raw()))
    }

    /// An intrinsic's name without its types, such as `llvm.smax`.
    pub fn intrinsic_name(self) -> Option<String> {
        let id = self.intrinsic_id();
        (id != 0).then(|| crate::counted_text(|length| llvm!(TrefoilIntrinsicBaseName(id, length))))
    }

    /// Whether this is an intrinsic that has a lane-by-lane form for vectors.
    pub fn widens(self) -> bool {
        llvm!(TrefoilIntrinsicWidens(self.intrinsic_id()))
    }

    /// Whether an operand is a scalar in that form too.
    pub fn operand_stays_scalar(self, operand: u32) -> bool {
        llvm!(TrefoilIntrinsicOperandStaysScalar(self.intrinsic_id(), operand))
    }

    pub fn parameters(self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstParam(self.raw())), LLVMGetNextParam).map(Value).collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        list(llvm!(LLVMGetFirstBasicBlock(self.raw())), LLVMGetNextBasicBlock).map(Block).collect()
    }

    /// The reachable blocks, each before its successors but for back edges.
    pub fn reverse_post_order(self) -> Vec<Block> {
        let mut seen = std::collections::HashSet::from([self.entry()]);
        let mut path = vec![(self.entry(), self.entry().successors())];
        let mut order = Vec::new();
        while let Some((block, successors)) = path.last_mut() {
            match successors.pop() {
                Some(next) if seen.insert(next) => path.push((next, next.successors())),
                Some(_) => {}
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    pub fn entry(self) -> Block {
        Block(llvm!(LLVMGetEntryBasicBlock(self.raw())))
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// Its allocas.
    pub fn variables(self) -> Vec<Value> {
        self.instructions().into_iter().filter(|each| each.is(Opcode::Alloca)).collect()
    }

    /// The number of its instructions.
    pub fn size(self) -> usize {
        self.blocks().into_iter().map(|block| block.walk().count()).sum()
    }

    pub fn append_block(self) -> Block {
        Block(llvm!(LLVMAppendBasicBlockInContext(current(), self.raw(), NO_NAME)))
    }

    /// The direct calls of this function.
    pub fn calls(self) -> Vec<Value> {
        self.0.users().into_iter().filter(|user| user.callee() == Some(self)).collect()
    }

    pub fn calling_convention(self) -> u32 {
        llvm!(LLVMGetFunctionCallConv(self.raw()))
    }

    pub fn set_calling_convention(self, convention: u32) {
        llvm!(LLVMSetFunctionCallConv(self.raw(), convention));
    }

    pub fn make_internal(self) {
        llvm!(LLVMSetLinkage(self.raw(), LLVMLinkage::LLVMInternalLinkage));
    }

    /// Looks among LLVM's own attributes if it knows the name, and else among the textual ones.
    pub fn attribute(self, place: Place, name: &str) -> Option<Attribute> {
        let (raw, index, length) = (self.raw(), place.index(), name.len() as u32);
        let found = match attribute_kind(name) {
            0 => llvm!(LLVMGetStringAttributeAtIndex(raw, index, name.as_ptr().cast(), length)),
            kind => llvm!(LLVMGetEnumAttributeAtIndex(raw, index, kind)),
        };
        (!found.is_null()).then_some(Attribute(found))
    }

    pub fn add_attribute(self, place: Place, attribute: Attribute) {
        llvm!(LLVMAddAttributeAtIndex(self.raw(), place.index(), attribute.0));
    }

    pub fn remove_attribute(self, place: Place, name: &str) {
        let (raw, index, length) = (self.raw(), place.index(), name.len() as u32);
        match attribute_kind(name) {
            0 => llvm!(LLVMRemoveStringAttributeAtIndex(raw, index, name.as_ptr().cast(), length)),
            kind => llvm!(LLVMRemoveEnumAttributeAtIndex(raw, index, kind)),
        }
    }

    pub fn metadata(self, kind: &str) -> Option<Value> {
        let node = llvm!(TrefoilGlobalMetadata(self.raw(), metadata_kind(kind)));
        (!node.is_null()).then(|| Value(llvm!(LLVMMetadataAsValue(current(), node))))
    }

    /// Takes no `Value::node`: as a value, a node of one constant decays to that constant.
    pub fn set_metadata(self, kind: &str, operands: &[Value]) {
        llvm!(LLVMGlobalSetMetadata(self.raw(), metadata_kind(kind), metadata_node(operands)));
    }

    /// A copy in the same module.
    pub fn duplicate(self) -> Self {
        Self(Value(llvm!(TrefoilCloneFunction(self.raw()))))
    }

    pub fn copy_attributes(self, from: Self) {
        llvm!(TrefoilCopyAttributes(self.raw(), from.raw()));
    }

    /// The same without those of the parameters and the result, for a function of another type.
    pub fn copy_function_attributes(self, from: Self) {
        llvm!(TrefoilCopyFunctionAttributes(self.raw(), from.raw()));
    }

    /// Erases this function, which nothing calls, and gives its name to `successor`.
    pub fn give_way_to(self, successor: Self) {
        let name = self.name();
        self.erase();
        successor.0.set_name(&name);
    }

    /// Takes all blocks of `other`, which still use its parameters.
    pub fn take_body(self, other: Self) {
        llvm!(TrefoilMoveBody(self.raw(), other.raw()));
    }

    /// Leaves a declaration.
    pub fn delete_body(self) {
        llvm!(TrefoilDeleteBody(self.raw()));
    }

    pub fn erase(self) {
        llvm!(LLVMDeleteFunction(self.raw()));
    }
}

impl Value {
    /// Of a value that [`Block::value`] gave.
    pub fn as_block(self) -> Block {
        Block(llvm!(LLVMValueAsBasicBlock(self.0)))
    }
}

impl Block {
    /// The block as the operand of a branch.
    pub fn value(self) -> Value {
        Value(llvm!(LLVMBasicBlockAsValue(self.0)))
    }

    pub fn function(self) -> Function {
        Function(Value(llvm!(LLVMGetBasicBlockParent(self.0))))
    }

    pub fn instructions(self) -> Vec<Value> {
        self.walk().collect()
    }

    fn walk(self) -> impl Iterator<Item = Value> {
        list(llvm!(LLVMGetFirstInstruction(self.0)), LLVMGetNextInstruction).map(Value)
    }

    pub fn phis(self) -> Vec<Value> {
        self.walk().take_while(|instruction| instruction.is(Opcode::Phi)).collect()
    }

    /// The first instruction that is no phi.
    pub fn body_start(self) -> Option<Value> {
        self.walk().find(|instruction| !instruction.is(Opcode::Phi))
    }

    pub fn terminator(self) -> Value {
        Value::optional(llvm!(LLVMGetBasicBlockTerminator(self.0))).expect("the block is complete")
    }

    /// For a conditional branch, the true side first; for a switch, the default.
    pub fn successors(self) -> Vec<Self> {
        let last = self.terminator().0;
        (0..llvm!(LLVMGetNumSuccessors(last)))
            .map(|index| Self(llvm!(LLVMGetSuccessor(last, index))))
            .collect()
    }

    /// The way out that `__builtin_expect` has marked as unlikely.
    pub fn rare_successor(self) -> Option<Self> {
        let weights = self.terminator().metadata("prof")?.operands();
        let weights: Vec<_> = weights.into_iter().filter_map(Value::as_int).collect();
        let [first, second] = weights[..] else { return None };
        let is_lopsided = first.min(second).saturating_mul(100) < first.max(second);
        is_lopsided.then(|| self.successors()[usize::from(second < first)])
    }

    /// What its branch or switch decides on.
    pub fn condition(self) -> Option<Value> {
        let last = self.terminator();
        (llvm!(LLVMGetNumSuccessors(last.0)) > 1).then(|| last.operand(0))
    }
}
