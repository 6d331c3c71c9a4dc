//! Types, laid out as OpenCL C has them.

use spirv::{Decoration, Op, StorageClass};
use trefoil_compiler::limits::NESTING;
use trefoil_llvm::{Type, TypeKind};

use super::images::ImageType;
use super::instruction::Instruction;
use super::{Id, Reader, Result, require};
use trefoil_passes::spir;

/// An opaque type without parameters, by its name in SPIR-V.
pub fn opaque(name: &str) -> Type {
    Type::opaque(&format!("spirv.{name}"), &[], &[])
}

/// Whether there can be values of it.
pub fn is_sized(ty: Type) -> bool {
    !matches!(ty.kind(), TypeKind::Void | TypeKind::Other)
}

/// The type of an element or a member.
pub fn part(ty: Type, index: u64) -> Result<Type> {
    let found = match ty.kind() {
        TypeKind::Vector(element, count) => (index < count.into()).then_some(element),
        TypeKind::Array(element, count) => (index < count).then_some(element),
        TypeKind::Struct => ty.fields().get(index as usize).copied(),
        _ => None,
    };
    found.ok_or_else(|| format!("{ty:?} has no part {index}"))
}

pub fn part_count(ty: Type) -> u64 {
    match ty.kind() {
        TypeKind::Vector(_, count) => count.into(),
        TypeKind::Array(_, count) => count,
        TypeKind::Struct => ty.fields().len() as u64,
        _ => 0,
    }
}

fn pointer(class: StorageClass) -> Result<Type> {
    Ok(Type::pointer(match class {
        // Each function has a private copy of the built-in variables that it reads.
        StorageClass::Function | StorageClass::Input => spir::PRIVATE,
        StorageClass::CrossWorkgroup | StorageClass::CodeSectionINTEL => spir::GLOBAL,
        StorageClass::UniformConstant => spir::CONSTANT,
        StorageClass::Workgroup => spir::LOCAL,
        StorageClass::Generic => spir::GENERIC,
        _ => return Err(format!("kernels have no {class:?} storage")),
    }))
}

impl Reader<'_> {
    pub fn sized_type(&self, id: Id) -> Result<Type> {
        Some(self.ty(id)?).filter(|&ty| is_sized(ty)).ok_or_else(|| format!("%{id} has no size"))
    }

    /// A type that a function may return.
    pub fn result_type(&self, id: Id) -> Result<Type> {
        self.sized_type(id).or_else(|_| self.expect(id, Op::TypeVoid).map(|_| Type::void()))
    }

    pub fn read_type(&mut self, instruction: Instruction<'_>) -> Result<()> {
        let word = |index| instruction.word(index);
        let sized = |words: &[Id]| -> Result<Vec<_>> {
            words.iter().map(|&id| self.sized_type(id)).collect()
        };
        let mut id = instruction.id;
        let ty = match instruction.op {
            Op::TypeVoid => Type::void(),
            Op::TypeBool => Type::bool(),
            Op::TypeInt if [8, 16, 32, 64].contains(&word(0)?) => Type::int(word(0)?),
            Op::TypeFloat if [16, 32, 64].contains(&word(0)?) => Type::float(word(0)?),
            Op::TypeInt | Op::TypeFloat => return Err(format!("none has {} bits", word(0)?)),
            Op::TypeVector => {
                let (element, count) = (self.ty(word(0)?)?, word(1)?);
                let is_valid = element.is_scalar() && [2, 3, 4, 8, 16].contains(&count);
                require(is_valid, "a vector has 2, 3, 4, 8 or 16 scalars")?;
                element.vector(count)
            }
            Op::TypeArray => self.sized_type(word(0)?)?.array(self.number(word(1)?)?),
            Op::TypeStruct => Type::structure(
                &sized(instruction.operands)?,
                self.preamble.has(id, Decoration::CPacked),
            ),
            Op::TypeOpaque => Type::structure(&[], false),
            Op::TypePointer => pointer(instruction.choice(0, StorageClass::from_u32)?)?,
            Op::TypeForwardPointer => {
                id = word(0)?;
                pointer(instruction.choice(1, StorageClass::from_u32)?)?
            }
            Op::TypeFunction => {
                self.result_type(word(0)?)?.function(&sized(instruction.words_from(1))?)
            }
            Op::TypeImage => ImageType::new(instruction)?.ty(),
            Op::TypeSampledImage => {
                Type::structure(&[self.sized_type(word(0)?)?, opaque("Sampler")], false)
            }
            Op::TypeSampler => opaque("Sampler"),
            Op::TypeEvent => opaque("Event"),
            Op::TypeDeviceEvent => opaque("DeviceEvent"),
            Op::TypeReserveId => opaque("ReserveId"),
            Op::TypeQueue => opaque("Queue"),
            Op::TypePipe => Type::opaque("spirv.Pipe", &[], &[word(0)?]),
            _ => return Err("OpenCL has no such type".into()),
        };
        self.check_nesting(ty)?;
        self.types.insert(id, ty);
        Ok(())
    }

    fn check_nesting(&mut self, ty: Type) -> Result<()> {
        let parts = match ty.kind() {
            TypeKind::Array(element, _) => vec![element],
            TypeKind::Struct => ty.fields(),
            _ => return Ok(()),
        };
        let depth = 1 + parts.iter().filter_map(|part| self.depths.get(part)).max().unwrap_or(&0);
        self.depths.insert(ty, depth);
        require(depth <= NESTING, &format!("it nests more than {NESTING} types"))
    }
}
