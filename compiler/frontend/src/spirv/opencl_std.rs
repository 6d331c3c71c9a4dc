//! The OpenCL.std instructions. Nearly all have the name of their OpenCL C function.

use spirv::{Op, OpenclStd100Op};
use trefoil_llvm::{Type, Value};

use super::Result;
use super::arithmetic::rounding_suffix;
use super::library::{Argument, Mangled, signed};
use super::site::{Emitted, Site, nothing};
use trefoil_passes::spir;

/// The set and the instruction's number come before its operands.
const FIRST: usize = 2;

impl Site<'_> {
    pub fn extended(&self) -> Emitted {
        use OpenclStd100Op::*;
        if self.op() != Op::ExtInst {
            return Ok(None);
        }
        let op = self.instruction.choice(1, OpenclStd100Op::from_u32)?;
        let value = match op {
            prefetch => Ok(nothing()),
            printf => self.printf(),
            vloadn => self.vector_load("vload"),
            vload_half | vload_halfn => self.vector_load("vload_half"),
            vloada_halfn => self.vector_load("vloada_half"),
            vstoren => self.vector_store("vstore", false),
            vstore_half | vstore_halfn => self.vector_store("vstore_half", false),
            vstore_half_r | vstore_halfn_r => self.vector_store("vstore_half", true),
            vstorea_halfn => self.vector_store("vstorea_half", false),
            vstorea_halfn_r => self.vector_store("vstorea_half", true),
            fclamp => self.standard("clamp", |_| true),
            fmax_common => self.standard("max", |_| true),
            fmin_common => self.standard("min", |_| true),
            s_upsample => self.standard("upsample", |index| index == FIRST),
            nan | shuffle | shuffle2 => self.standard(&format!("{op:?}"), |_| false),
            _ => match format!("{op:?}").split_at(2) {
                (prefix @ ("s_" | "u_"), name) => self.standard(name, |_| prefix == "s_"),
                _ => self.standard(&format!("{op:?}"), |_| true),
            },
        };
        value.map(Some).map_err(|cause| format!("{op:?}: {cause}"))
    }

    fn standard(&self, name: &str, is_signed: impl Fn(usize) -> bool) -> Result<Value> {
        let argument = |index| match self.pointer(index) {
            Ok(_) => self.pointer_to_numbers(index, ""),
            Err(_) => signed(self.operand(index)?, is_signed(index)),
        };
        let arguments = (FIRST..self.instruction.operands.len()).map(argument);
        self.call(name, self.result()?, &arguments.collect::<Result<Vec<_>>>()?)
    }

    pub fn pointer_to_numbers(&self, index: usize, qualifiers: &str) -> Result<Argument> {
        Ok(Mangled::number(self.pointee(index)?, true)?.behind(self.pointer(index)?, qualifiers))
    }

    /// Producers point to what they like; the data says what is loaded or stored.
    fn elements(&self, name: &str, data: Type, index: usize, qualifiers: &str) -> Result<Argument> {
        let element = if name.contains("half") { Type::float(16) } else { data.element() };
        Ok(Mangled::number(element, true)?.behind(self.pointer(index)?, qualifiers))
    }

    fn vector_load(&self, name: &str) -> Result<Value> {
        let ty = self.result()?;
        let arguments =
            [signed(self.size(FIRST)?, false)?, self.elements(name, ty, FIRST + 1, "K")?];
        self.call(&sized_name(name, ty), ty, &arguments)
    }

    fn vector_store(&self, name: &str, rounds: bool) -> Result<Value> {
        let data = self.operand(FIRST)?;
        let rounding =
            if rounds { rounding_suffix(self.instruction.word(FIRST + 3)?)? } else { "" };
        let arguments = [
            signed(data, true)?,
            signed(self.size(FIRST + 1)?, false)?,
            self.elements(name, data.ty(), FIRST + 2, "")?,
        ];
        self.call(&(sized_name(name, data.ty()) + rounding), Type::void(), &arguments)
    }

    fn printf(&self) -> Result<Value> {
        let format = Type::pointer(spir::CONSTANT);
        self.operand_of(FIRST, format)?;
        let ty = Type::int(32).variadic_function(&[format]);
        let printf = self.reader.module.declare("printf", ty);
        super::require(printf.ty() == ty, "the module has a function of this name")?;
        Ok(self.b.call(printf, &self.operands_from(FIRST)?))
    }
}

/// A scalar is aligned in any case.
fn sized_name(name: &str, ty: Type) -> String {
    if ty.lanes() == 1 { name.replace("a_half", "_half") } else { format!("{name}{}", ty.lanes()) }
}
