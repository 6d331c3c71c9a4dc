//! Moves a flattened `spir64` module to a GPU's address spaces, null pointers and memory scopes.
//!
//! Memory keeps `spir64`'s layout, which the front end and the host have counted on.
//! A pointer that the target has in another form is therefore stored, and turned into
//! an integer, as the generic pointer to the same place: 64 bits, and zero for null.

use trefoil_llvm::{Builder, Function, Layout, Module, Opcode, Type, TypeKind, Value};

use crate::spir;

pub struct Mapping {
    /// The target's numbers for private, global, constant, local and generic memory.
    pub spaces: [u32; 5],
    /// The spaces of `spir64` whose pointers are 32 bits wide and not zero when null.
    pub narrow_spaces: &'static [u32],
    /// The target's names for the scopes of a device, a work-group and a sub-group.
    pub scopes: [&'static str; 3],
}

/// All functions and globals are made anew.
pub fn run(module: &Module, mapping: &Mapping) {
    for global in
        module.globals().into_iter().filter(|global| global.address_space() == spir::LOCAL)
    {
        global.value().expand_constant_users();
        if mapping.holds_narrow_pointer(global.ty()) {
            let bytes = Type::bytes(module.layout().size(global.ty()));
            let successor = module.add_global("", bytes, spir::LOCAL);
            successor.make_internal();
            successor.set_initializer(bytes.undef());
            global
                .value()
                .replace_uses_with(successor.value().set_alignment(global.value().alignment()));
        }
    }
    for instruction in module.functions().into_iter().flat_map(Function::instructions) {
        if instruction.is_atomic() {
            mapping.rename_scope(instruction);
        }
        if instruction.is(Opcode::Load)
            && instruction.operand(0).ty() == Type::pointer(spir::CONSTANT)
        {
            instruction.set_metadata("invariant.load", Value::node(&[]));
        }
        mapping.keep_layout(instruction, module.layout());
    }
    module.remap_types(&mapping.spaces, spir::CONSTANT);
}

impl Mapping {
    fn rename_scope(&self, atomic: Value) {
        let scope = atomic.sync_scope();
        if let Some(index) =
            ["device", "workgroup", "subgroup"].iter().position(|name| *name == scope)
        {
            atomic.set_sync_scope(self.scopes[index]);
        }
    }

    fn is_narrow(&self, ty: Type) -> bool {
        ty.address_space().is_some_and(|space| self.narrow_spaces.contains(&space))
    }

    fn holds_narrow_pointer(&self, ty: Type) -> bool {
        match ty.kind() {
            TypeKind::Array(element, _) => self.holds_narrow_pointer(element),
            TypeKind::Struct => {
                ty.fields().into_iter().any(|field| self.holds_narrow_pointer(field))
            }
            _ => self.is_narrow(ty),
        }
    }

    fn keep_layout(&self, instruction: Value, layout: Layout) {
        let (b, ty, generic) =
            (Builder::before(instruction), instruction.ty(), Type::pointer(spir::GENERIC));
        let cast = |pointer, to| b.cast(Opcode::AddrSpaceCast, pointer, to);
        for (index, operand) in (0..).zip(instruction.operands()) {
            if self.is_narrow(operand.ty()) && operand.is_zero() {
                instruction.set_operand(index, cast(generic.zero(), operand.ty()));
            }
        }
        match instruction.opcode() {
            Some(Opcode::Store | Opcode::PtrToInt)
                if self.is_narrow(instruction.operand(0).ty()) =>
            {
                instruction.set_operand(0, cast(instruction.operand(0), generic));
            }
            Some(Opcode::Load | Opcode::IntToPtr) if self.is_narrow(ty) => {
                instruction.replace_with(cast(b.copy(instruction, &[], generic), ty));
            }
            Some(Opcode::Alloca) if self.holds_narrow_pointer(instruction.allocated_type()) => {
                let bytes = Type::bytes(layout.size(instruction.allocated_type()));
                instruction.replace_with(b.variable(bytes).set_alignment(instruction.alignment()));
            }
            Some(Opcode::Gep) if self.holds_narrow_pointer(instruction.gep_type()) => {
                let (constant, terms) = instruction.gep_offsets(layout);
                let add = |sum, (index, scale)| {
                    b.add(sum, b.mul(b.resize_signed(index, Type::int(64)), Value::i64(scale)))
                };
                instruction.replace_with(b.offset(
                    instruction.operand(0),
                    terms.into_iter().fold(Value::i64(constant), add),
                ));
            }
            _ => {}
        }
    }
}
