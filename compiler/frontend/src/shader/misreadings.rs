//! What naga would misread without a word, and no rewriting mends.

use std::collections::{HashMap, HashSet};

use spirv::{Decoration, Op, StorageClass};

use super::vulkan::Instruction;

/// The index of the first such instruction, and what it asks for.
pub fn find(instructions: &[Instruction]) -> Option<(usize, &'static str)> {
    let types = Types::new(instructions);
    let mut turned = HashSet::new();
    instructions.iter().enumerate().find_map(|(index, (op, words))| {
        let what = match (Op::from_u32(*op)?, &words[..]) {
            (Op::MemberDecorate, &[ty, member, decoration, ref operands @ ..]) => {
                let inner = *types.operands(ty, Op::TypeStruct)?.get(member as usize)?;
                let matrix = types.matrix(inner)?;
                match (Decoration::from_u32(decoration)?, operands) {
                    (Decoration::MatrixStride, &[stride]) if Some(stride) != matrix.stride() => {
                        "matrices with gaps between their columns"
                    }
                    // It turns one only as it loads it from a block's own member, or an array there.
                    (Decoration::RowMajor, _) if !types.is_uniform_block(ty) => {
                        "row-major matrices outside a uniform block's own members"
                    }
                    (Decoration::RowMajor, _) if matrix.rows != matrix.columns => {
                        "row-major matrices that are not square"
                    }
                    (Decoration::RowMajor, _) => {
                        turned.insert(ty);
                        turned.extend(types.operands(inner, Op::TypeArray).map(|_| inner));
                        return None;
                    }
                    _ => return None,
                }
            }
            (Op::Load, [ty, ..]) if turned.contains(ty) => "copies of several row-major matrices",
            (
                op @ (Op::AtomicSMin | Op::AtomicSMax | Op::AtomicUMin | Op::AtomicUMax),
                [ty, ..],
            ) => {
                let is_signed = *types.operands(*ty, Op::TypeInt)?.get(1)? != 0;
                (is_signed != matches!(op, Op::AtomicSMin | Op::AtomicSMax))
                    .then_some("atomic minima and maxima of integers of the other sign")?
            }
            _ => return None,
        };
        Some((index, what))
    })
}

struct Matrix {
    columns: u32,
    rows: u32,
    bits: u32,
}

impl Matrix {
    /// The one that naga assumes.
    fn stride(&self) -> Option<u32> {
        self.rows.checked_next_power_of_two()?.checked_mul(self.bits / 8)
    }
}

#[derive(Default)]
struct Types<'a> {
    /// The opcode of each, and what follows its id.
    declarations: HashMap<u32, (Op, &'a [u32])>,
    /// The matrix that a type is, or is an array of.
    matrices: HashMap<u32, u32>,
    blocks: HashSet<u32>,
    storage: HashSet<u32>,
}

impl<'a> Types<'a> {
    fn new(instructions: &'a [Instruction]) -> Self {
        use Op::*;
        let mut types = Self::default();
        for (op, words) in instructions {
            let (Some(op), &[id, ref rest @ ..]) = (Op::from_u32(*op), &words[..]) else {
                continue;
            };
            match (op, rest) {
                (Decorate, &[block]) if block == Decoration::Block as u32 => {
                    types.blocks.insert(id);
                }
                (TypePointer, &[class, ty]) if class == StorageClass::StorageBuffer as u32 => {
                    types.storage.insert(ty);
                }
                (TypeMatrix, _) => _ = types.matrices.insert(id, id),
                (TypeArray | TypeRuntimeArray, [element, ..]) => {
                    types.matrices.extend(types.matrices.get(element).map(|&matrix| (id, matrix)));
                }
                _ => {}
            }
            if matches!(op, TypeInt | TypeFloat | TypeVector | TypeMatrix | TypeArray | TypeStruct)
            {
                types.declarations.insert(id, (op, rest));
            }
        }
        types
    }

    fn operands(&self, ty: u32, wanted: Op) -> Option<&'a [u32]> {
        self.declarations.get(&ty).filter(|(op, _)| *op == wanted).map(|(_, operands)| *operands)
    }

    fn matrix(&self, ty: u32) -> Option<Matrix> {
        let &[column, columns] =
            self.operands(*self.matrices.get(&ty)?, Op::TypeMatrix)?.first_chunk()?;
        let &[scalar, rows] = self.operands(column, Op::TypeVector)?.first_chunk()?;
        Some(Matrix { columns, rows, bits: *self.operands(scalar, Op::TypeFloat)?.first()? })
    }

    fn is_uniform_block(&self, ty: u32) -> bool {
        self.blocks.contains(&ty) && !self.storage.contains(&ty)
    }
}
