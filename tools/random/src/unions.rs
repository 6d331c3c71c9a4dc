//! Random unions, of odd sizes too.

use crate::kernel::{Generator, INDICES};
use crate::types::Type;

/// The union that a kernel calls `blob`. Each member is an array that is named after its elements.
#[derive(Clone, Copy)]
pub struct Union {
    /// The size without padding, in bytes.
    pub size: usize,
    /// A packed union has no padding, so it may be stored in the output.
    pub is_packed: bool,
}

impl Union {
    fn members(self) -> Vec<Type> {
        let integers = [1, 2, 4, 8].map(|width| Type { width, ..Type::UCHAR });
        integers.into_iter().chain([Type::FLOAT]).filter(|ty| ty.width <= self.size).collect()
    }

    pub fn declaration(self) -> String {
        let members: String = (self.members().iter())
            .map(|ty| format!("{ty} {ty}s[{}]; ", self.size / ty.width))
            .collect();
        let attribute = if self.is_packed { "__attribute__((packed)) " } else { "" };
        format!("    typedef union {attribute}{{ {members}}} blob;\n")
    }
}

impl Generator {
    pub fn new_union(&mut self, is_packed: bool) -> Union {
        Union { size: self.pick(&[3, 4, 5, 6, 7, 9, 12, 13, 16, 23]), is_packed }
    }

    /// An element of a member, and its type. `index` is a `uint` that may pick the element.
    fn union_element(&mut self, union: Union, index: &str) -> (String, Type) {
        let ty = self.pick(&union.members());
        let length = union.size / ty.width;
        let index = if self.random.bool() {
            format!("{index} % {length}u")
        } else {
            self.random.usize(..length).to_string()
        };
        (format!("{ty}s[{index}]"), ty)
    }

    /// Writes one member of the union `name` with a value made from another, and the `uint` `index`.
    pub fn union_update(&mut self, union: Union, name: &str, index: &str) -> String {
        let [(to, to_type), (from, from_type)] = [(); 2].map(|()| self.union_element(union, index));
        let value = self.convert(format!("{name}.{from}"), from_type, Type::UINT);
        format!(
            "{name}.{to} = {};",
            self.convert(format!("{value} + {index}"), Type::UINT, to_type)
        )
    }

    /// A statement on a long kernel's `blobs`.
    pub fn union_statement(&mut self, union: Union) -> String {
        let [to, from] = [(); 2].map(|()| format!("blobs[{}]", self.index(2)));
        let variable = self.variable();
        match self.random.u32(..5) {
            0 => format!("{to} = {from};"),
            1 => format!("{to} = ((global const blob *)in)[{}];", self.index(INDICES)),
            2 => {
                let (element, ty) = self.union_element(union, &variable);
                let value = self.convert(format!("{from}.{element}"), ty, Type::UINT);
                format!("{variable} += {value};")
            }
            _ => self.union_update(union, &to, &variable),
        }
    }
}
