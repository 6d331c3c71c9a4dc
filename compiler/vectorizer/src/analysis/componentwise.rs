//! Finds kernels that treat all components of their vectors alike, from load to store.

use trefoil_llvm::{Opcode, Type, Value};
use trefoil_passes::spir;

use super::{Analysis, Shape, inputs};
use crate::cost::budget;
use crate::transform::{is_slow_division, scalar_bits};

impl Analysis {
    /// The bytes in the smallest vector that is loaded or stored, if there is one and the kernel
    /// is componentwise. No result then depends on the order of a gang's components. Long
    /// arithmetic is left out: it outweighs any transposition, and is scheduled better in parts.
    pub fn componentwise_size(&self) -> Option<u64> {
        let all = self.flow.blocks.iter().flat_map(|block| block.instructions());
        let relevant = Vec::from_iter(all.filter(|&it| self.has_varying_vectors(it)));
        let sizes = relevant.iter().filter_map(|&it| accessed_type(it));
        let smallest = sizes.map(|ty| self.layout.store_size(ty)).min()?;
        // Shifts within a word take a `uchar4` apart more cheaply than a long vector is widened and packed.
        let is_in_words =
            |it: &Value| scalar_bits(it.ty().element()) >= 32 && !it.is(Opcode::Store);
        let unpacks_words = smallest <= 4 && relevant.iter().any(is_in_words);
        let suits = relevant.len() <= budget::STEPS && !unpacks_words;
        (suits && relevant.iter().all(|&it| self.is_componentwise(it))).then_some(smallest)
    }

    /// Whether an instruction differs by lane, and has a vector as its result or an operand.
    pub fn has_varying_vectors(&self, instruction: Value) -> bool {
        let mut values = inputs(instruction).into_iter().chain([instruction]);
        self.shape(instruction) != Shape::Uniform && values.any(|it| it.ty().lanes() > 1)
    }

    fn is_componentwise(&self, instruction: Value) -> bool {
        if let Some((ty, address)) = accessed_type(instruction).zip(instruction.address()) {
            return is_plain(ty)
                && ty.element() != Type::bool()
                && !instruction.is_volatile()
                && !instruction.is_atomic()
                && address.ty().address_space() != Some(spir::PRIVATE)
                && self.probable_stride(address) == Some(self.layout.store_size(ty) as i64);
        }
        let is_alike = |operand: Value| match operand.ty().lanes() {
            1 => self.shape(operand) == Shape::Uniform,
            lanes => lanes == instruction.ty().lanes(),
        };
        Self::keeps_components(instruction)
            && is_plain(instruction.ty())
            && inputs(instruction).into_iter().all(is_alike)
    }

    /// Whether an instruction's operation makes each component of a vector from its operands' own.
    pub fn keeps_components(instruction: Value) -> bool {
        use Opcode::*;
        match instruction.opcode() {
            Some(Call) => instruction.callee().is_some_and(|callee| callee.widens()),
            Some(UDiv | SDiv | URem | SRem) => !is_slow_division(instruction),
            Some(Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor) => true,
            Some(FNeg | FAdd | FSub | FMul | FDiv | ICmp | FCmp | Select | Freeze) => true,
            Some(Trunc | ZExt | SExt | BitCast | FpTrunc | FpExt) => true,
            Some(UiToFp | SiToFp | FpToUi | FpToSi) => true,
            _ => false,
        }
    }
}

fn accessed_type(access: Value) -> Option<Type> {
    match access.opcode()? {
        Opcode::Load => Some(access.ty()),
        Opcode::Store => Some(access.operand(0).ty()),
        _ => None,
    }
}

fn is_plain(ty: Type) -> bool {
    ty.lanes() > 1 && ty.lanes().is_power_of_two() && ty.element().address_space().is_none()
}
