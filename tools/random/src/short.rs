//! Short kernels without loops, over arrays of any type. They get the widest vector variants.

use crate::kernel::{Generator, MAX_ITEMS};
use crate::types::Type;

/// Input indices are below this.
const INDICES: usize = 4 * MAX_ITEMS + 256;

impl Generator {
    /// Gives the kernel's body, and sets the types and sizes of its buffers.
    pub fn short_body(&mut self) -> String {
        let mut output = self.any_type();
        // The fourth lane of a stored vector of three is undefined.
        if output.lanes == 3 {
            output.lanes = 1;
        }
        let input = if self.random.u32(..3) == 0 { self.any_type() } else { output };
        let second = if self.random.u32(..3) == 0 { self.scalar_type() } else { output.element() };
        self.layout.types = [input, second, output];
        self.layout.input_bytes = [input.size(), 16 * second.size()].map(|size| size * INDICES);
        self.layout.dimensions = Some(self.pick(&[1, 1, 1, 2, 2, 3]));

        let ids = self.ids();
        let guard = self.pick(&["", "", "if (i + u0 < n) ", "if (x >= u0) ", "if (order[i] & 1) "]);
        let stores = match self.random.u32(..16) {
            0 => self.union_copy(),
            1..5 if output.lanes == 1 => self.vector_store(),
            5 if output.lanes == 1 => self.half_store(),
            _ => self.strided_stores(),
        };
        format!("\n{ids}    {guard}{{\n{stores}    }}\n")
    }

    /// Declares `i`, which numbers the `n` work-items, and the coordinates `x` and `y`.
    fn ids(&mut self) -> String {
        let linear = match self.layout.dimensions {
            Some(1) => "x",
            Some(2) => self.pick(&["y * width + x", "y * width + x", "x * height + y"]),
            _ => self.pick(&["(z * height + y) * width + x", "(x * height + y) * depth + z"]),
        };
        format!(
            "    const {} x = get_global_id(0), y = get_global_id(1), z = get_global_id(2),\n        \
             width = get_global_size(0), height = get_global_size(1), depth = get_global_size(2),\n        \
             n = width * height * depth, i = {linear};\n",
            self.pick(&["int", "int", "uint", "size_t"])
        )
    }

    /// An index that no other work-item has, below `n`.
    fn own_index(&mut self) -> &'static str {
        self.pick(&["i", "i", "i", "i", "i", "i", "(n - 1 - i)", "order[i]"])
    }

    fn input_index(&mut self) -> String {
        let (stride, offset) = (self.random.u32(2..5), self.random.u32(..4));
        match self.random.u32(..16) {
            0..3 => format!("{stride} * i + {offset}"),
            3 => format!("i + {offset}"),
            4 | 5 => "order[i]".into(),
            6 => self.pick(&["i / 2", "i / 3", "i ^ 1", "i % u1", "n - 1 - i", "i + u2"]).into(),
            7 => self.pick(&["x", "y", "u2", "i + width", "x * height + y"]).into(),
            _ => "i".into(),
        }
    }

    /// Reads an input, or what this work-item owns of the output.
    pub fn array_element(&mut self, ty: Type) -> String {
        let [input, second, output] = self.layout.types;
        let index = self.input_index();
        let (value, from) = match self.random.u32(..16) {
            0..4 if !self.owned.is_empty() => {
                (self.owned[self.random.usize(..self.owned.len())].clone(), output)
            }
            4 => (self.pick(&["(uint)i", "u2"]).into(), Type::UINT),
            5 if second.width == 2 => {
                let lanes = if ty.lanes == 1 { String::new() } else { ty.lanes.to_string() };
                let load = format!("vload_half{lanes}({index}, (global const half *)second)");
                (load, Type::FLOAT.with_lanes(ty.lanes))
            }
            5..10 => {
                let from = second.with_lanes(ty.lanes);
                (self.loose_load("second", &index, from), from)
            }
            _ => (format!("in[{index}]"), input),
        };
        self.convert(value, from, ty)
    }

    fn short_value(&mut self, ty: Type) -> String {
        let depth = self.pick(&[0, 1, 1, 1, 2, 3]);
        self.value(ty, if ty.lanes > 4 { depth.min(1) } else { depth })
    }

    /// Stores to some of a work-item's elements, which are adjacent or each in a plane.
    fn strided_stores(&mut self) -> String {
        let ty = self.layout.types[2];
        let stride =
            if ty.lanes > 4 { self.pick(&[1, 2]) } else { self.pick(&[1, 1, 2, 2, 3, 4, 8]) };
        self.layout.output_bytes = stride * ty.size();
        let (index, is_planar) = (self.own_index(), self.random.u32(..8) == 0);
        let arrays = ["out[".to_owned(), format!("twin[{} + ", self.layout.twin_shift / ty.size())];
        let place = |array: usize, slot: usize| match is_planar {
            true => format!("{}{slot} * n + {index}]", arrays[array]),
            false => format!("{}{stride} * {index} + {slot}]", arrays[array]),
        };

        let uses_twin = self.random.u32(..3) == 0;
        if uses_twin {
            self.owned = (0..stride).flat_map(|slot| [0, 1, 1].map(|at| place(at, slot))).collect();
        }
        let mut slots: Vec<_> = (0..stride).collect();
        if self.random.bool() {
            self.random.shuffle(&mut slots);
            slots.truncate(self.random.usize(1..3));
        }
        if uses_twin {
            slots.push(slots[0]);
        }
        let mut text = String::new();
        for &slot in &slots {
            let mut place = place(usize::from(uses_twin && self.random.u32(..4) == 0), slot);
            let mut stored = ty;
            if ty.lanes > 1 && self.random.u32(..6) == 0 {
                place += self.pick(&[".lo", ".hi", ".even", ".odd"]);
                stored.lanes /= 2;
            }
            let value =
                if slots.len() > 3 { self.value(stored, 0) } else { self.short_value(stored) };
            text += &format!("        {place} = {value};\n");
        }
        text
    }

    /// Stores a vector through a pointer to its elements.
    fn vector_store(&mut self) -> String {
        let ty = self.layout.types[2].with_lanes(self.pick(&[2, 3, 4, 4, 8, 16]));
        self.layout.output_bytes = 2 * ty.size();
        let (index, value) = (self.own_index(), self.short_value(ty));
        let pointer = self.pick(&["out", "out + 1"]);
        format!("        {}\n", self.loose_store(pointer, index, &value, ty))
    }

    fn half_store(&mut self) -> String {
        let ty = Type::FLOAT.with_lanes(self.pick(&[1, 1, 2, 3, 4, 8]));
        self.layout.types[2] = Type::HALF;
        self.layout.output_bytes = 2 * ty.lanes;
        let lanes = if ty.lanes == 1 { String::new() } else { ty.lanes.to_string() };
        let (rounding, index, value) = (self.rounding(), self.own_index(), self.short_value(ty));
        format!("        vstore_half{lanes}{rounding}({value}, {index}, out);\n")
    }

    fn union_copy(&mut self) -> String {
        let union = self.new_union(true);
        self.layout.types = [Type::UCHAR; 3];
        self.layout.input_bytes[0] = union.size * INDICES;
        self.layout.output_bytes = union.size;
        format!(
            "{}    blob copy = ((global const blob *)in)[{}];\n    {}\n    ((global blob *)out)[{}] = copy;\n",
            union.declaration(),
            self.input_index(),
            self.union_update(union, "copy", "(uint)i"),
            self.own_index()
        )
    }
}
