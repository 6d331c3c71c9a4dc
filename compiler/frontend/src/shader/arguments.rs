//! A shader's bindings as a kernel's parameters.
//!
//! Each kernel takes all of them, so that no change to its body renumbers them.

use naga::{AddressSpace, GlobalVariable, Handle, ResourceBinding, ScalarKind, TypeInner};
use trefoil_llvm::{Attribute, Function, Place, Type};

use super::{Fault, Result, types};
use trefoil_passes::spir;

pub struct Binding {
    /// `None` for push constants.
    pub slot: Option<ResourceBinding>,
    pub space: AddressSpace,
    name: String,
    type_name: String,
    /// The bytes that are accessed without a check.
    fixed_size: u32,
    alignment: u32,
}

/// By group and binding, with push constants last. Entry points may each have their own
/// variable for a slot.
pub fn bindings(shader: &naga::Module) -> Result<Vec<Binding>> {
    let mut all = Vec::new();
    for (handle, variable) in shader.global_variables.iter() {
        let binding = Binding::new(shader, variable);
        all.extend(binding.map_err(|fault| fault.at(shader.global_variables.get_span(handle)))?);
    }
    all.sort_by_key(|binding| (binding.slot.is_none(), binding.slot));
    all.dedup_by_key(|binding| binding.slot);
    Ok(all)
}

impl Binding {
    /// `None` for a variable that the kernel keeps itself.
    pub fn new(shader: &naga::Module, variable: &GlobalVariable) -> Result<Option<Self>> {
        let ty = &shader.types[variable.ty];
        match (variable.space, &ty.inner) {
            (AddressSpace::Handle, _) => return Err(Fault::unsupported("textures and samplers")),
            (_, TypeInner::BindingArray { .. }) => {
                return Err(Fault::unsupported("arrays of bindings"));
            }
            (AddressSpace::Private | AddressSpace::WorkGroup, _) => return Ok(None),
            (AddressSpace::Uniform | AddressSpace::Storage { .. } | AddressSpace::Immediate, _) => {
            }
            _ => return Err(Fault::unsupported("variables of other stages")),
        }
        let mut names = [&variable.name, &ty.name].into_iter().flatten();
        Ok(Some(Self {
            slot: variable.binding,
            space: variable.space,
            name: names.find(|name| !name.is_empty()).cloned().unwrap_or_default(),
            type_name: type_name(shader, variable.ty),
            fixed_size: match types::tail(shader, &ty.inner) {
                Some((offset, _)) => offset,
                None => ty.inner.try_size(shader.to_ctx()).unwrap_or(u32::MAX),
            },
            alignment: types::alignment(shader, &ty.inner),
        }))
    }

    pub fn parameter_type(&self) -> Type {
        Type::pointer(match self.space {
            AddressSpace::Uniform => spir::CONSTANT,
            AddressSpace::Immediate => spir::PRIVATE,
            _ => spir::GLOBAL,
        })
    }
}

/// Gives a kernel the metadata that Clang would. Each binding comes with whether it is used.
pub fn describe(kernel: Function, bindings: &[(&Binding, bool)]) {
    let mut rows = Vec::new();
    for (index, &(binding, is_used)) in (0..).zip(bindings) {
        let is_buffer = binding.space != AddressSpace::Immediate;
        if !is_buffer {
            let bytes = Attribute::of_type("byval", Type::bytes(binding.fixed_size.into()));
            for attribute in [bytes, Attribute::number("align", binding.alignment.into())] {
                kernel.add_attribute(Place::Parameter(index), attribute);
            }
        } else if is_used {
            let size = Attribute::text(spir::LEAST_SIZE, &binding.fixed_size.to_string());
            kernel.add_attribute(Place::Parameter(index), size);
        }
        let ty = binding.type_name.clone() + if is_buffer { "*" } else { "" };
        let is_const = is_buffer && !binding.space.access().contains(naga::StorageAccess::STORE);
        let qualifier = if is_const { "const" } else { "" };
        rows.push([binding.name.clone(), ty.clone(), ty, qualifier.into(), "none".into()]);
    }
    spir::describe_arguments(kernel, &rows);
}

/// What OpenCL C would call the type, or that of an array's elements.
fn type_name(shader: &naga::Module, handle: Handle<naga::Type>) -> String {
    let ty = &shader.types[handle];
    if let TypeInner::Array { base, .. } = ty.inner {
        return type_name(shader, base);
    }
    let is_signed = ty.inner.scalar_kind() == Some(ScalarKind::Sint);
    (types::plain(&ty.inner).and_then(|plain| spir::type_name(plain, is_signed)))
        .or_else(|| ty.name.clone())
        .unwrap_or("void".into())
}
