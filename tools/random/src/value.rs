//! Random expressions of any scalar or vector type.
//!
//! Each is defined to the bit: signed numbers wrap as unsigned ones, floats see only correctly
//! rounded operations, and nothing depends on the bits of a NaN.

use crate::kernel::{Generator, INDICES};
use crate::types::{Kind, Type};

const ROUNDINGS: [&str; 6] = ["", "", "_rte", "_rtz", "_rtp", "_rtn"];

/// Gives zero for a NaN, whose bits differ between devices.
pub fn without_nan(value: &str, ty: Type) -> String {
    if ty.is_float() {
        format!("({{ {ty} f = {value}; f == f ? f : ({ty})0; }})")
    } else {
        value.into()
    }
}

impl Generator {
    pub fn scalar_type(&mut self) -> Type {
        let ty = if self.random.u32(..3) == 0 {
            Type { width: self.pick(&[2, 2, 4, 4, 4, 8]), ..Type::FLOAT }
        } else {
            let kind = self.pick(&[Kind::Signed, Kind::Unsigned]);
            Type { kind, width: self.pick(&[1, 1, 1, 2, 2, 4, 4, 8]), lanes: 1 }
        };
        self.needs_fp16 |= ty == Type::HALF;
        ty
    }

    pub fn any_type(&mut self) -> Type {
        let lanes = self.pick(&[1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 4, 8, 16]);
        self.scalar_type().with_lanes(lanes)
    }

    pub fn rounding(&mut self) -> &'static str {
        self.pick(&ROUNDINGS)
    }

    /// Swizzles and converts `value`, which is of type `from`.
    pub fn convert(&mut self, value: String, from: Type, to: Type) -> String {
        let value =
            if from.lanes == to.lanes { value } else { self.swizzle(&value, from, to.lanes) };
        if from.element() == to.element() {
            return value;
        }
        let saturates = !to.is_float() && (from.is_float() || self.random.u32(..3) == 0);
        let rounding = if from.is_float() || to.is_float() { self.rounding() } else { "" };
        format!("convert_{to}{}{rounding}({value})", if saturates { "_sat" } else { "" })
    }

    fn swizzle(&mut self, value: &str, from: Type, lanes: usize) -> String {
        if from.lanes == 1 {
            return format!("(({})({value}))", from.with_lanes(lanes));
        }
        if from.lanes == 2 * lanes && self.random.bool() {
            return format!("({value}).{}", self.pick(&["lo", "hi", "even", "odd"]));
        }
        let digits: String =
            (0..lanes).map(|_| format!("{:x}", self.random.usize(..from.lanes))).collect();
        format!("({value}).s{digits}")
    }

    /// A `uint` that depends on every bit of a random value of a random type.
    pub fn folded_value(&mut self) -> String {
        let ty = self.any_type();
        let value = without_nan(&self.value(ty, 1), ty);
        let sum = (0..ty.lanes).fold("0ul".to_owned(), |sum, lane| {
            let part = if ty.lanes == 1 { "w".into() } else { format!("w.s{lane:x}") };
            format!("({sum} * 3ul + {part})")
        });
        format!("({{ {0} w = as_{0}({value}); mix2(as_uint2({sum})); }})", ty.unsigned())
    }

    /// Loads a `ty` from a pointer to its elements, at any element's address.
    pub fn loose_load(&mut self, pointer: &str, index: &str, ty: Type) -> String {
        let (element, lanes) = (ty.element(), ty.lanes);
        match self.random.u32(..3) {
            _ if lanes == 1 => format!("{pointer}[{index}]"),
            0 => format!("vload{lanes}({index}, {pointer} + {})", self.random.u32(..2)),
            1 => format!("LOAD({element}, {lanes}, {pointer} + {lanes} * ({index}) + 1)"),
            _ => format!("LOAD({element}, {lanes}, {pointer} + ({index}))"),
        }
    }

    /// Stores a `ty` as the vector at `index` from a pointer to its elements.
    pub fn loose_store(&mut self, pointer: &str, index: &str, value: &str, ty: Type) -> String {
        let (element, lanes) = (ty.element(), ty.lanes);
        match lanes {
            1 => format!("({pointer})[{index}] = {value};"),
            // A store through a pointer to three lanes may write a fourth.
            _ if lanes == 3 || self.random.bool() => {
                format!("vstore{lanes}({value}, {index}, {pointer});")
            }
            _ => format!("STORE({element}, {lanes}, {pointer} + {lanes} * ({index}), ({value}));"),
        }
    }

    fn leaf(&mut self, ty: Type) -> String {
        if self.is_short {
            return self.array_element(ty);
        }
        if self.random.u32(..3) == 0 {
            let variable = self.variable();
            return self.convert(variable, Type::UINT, ty);
        }
        let index = self.index(INDICES / 8);
        match self.random.u32(..3) {
            0 => self.loose_load(&format!("((global const {} *)in)", ty.element()), &index, ty),
            _ => format!("((global const {ty} *)in)[{index}]"),
        }
    }

    pub fn value(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let value = match self.random.u32(..16) {
            0 | 1 => {
                let from = self.scalar_type().with_lanes(ty.lanes);
                let value = self.value(from, depth);
                self.convert(value, from, ty)
            }
            2 => {
                let from = ty.with_lanes(self.pick(&[2, 3, 4, 8]));
                let value = self.value(from, depth);
                self.swizzle(&value, from, ty.lanes)
            }
            3 if ty.lanes > 1 => {
                let halves = [ty.lanes / 2, ty.lanes.div_ceil(2)];
                halves.map(|lanes| self.value(ty.with_lanes(lanes), depth)).join(", ")
            }
            4 if ty.lanes != 3 => {
                let width = 1 << self.random.u32(..=ty.size().min(8).ilog2());
                let width = width.max(ty.size() / 16);
                let from = Type { kind: Kind::Unsigned, width, lanes: ty.size() / width };
                format!("as_{ty}({})", self.value(from, depth))
            }
            5 => {
                let [a, b, c] = [depth, 0, 0].map(|depth| self.value(ty, depth));
                format!("{a} {} {b} ? {c} : {}", self.pick(&["<", ">=", "!="]), self.constant(ty))
            }
            6 if ty.lanes.is_multiple_of(2) && ty.lanes <= 4 => {
                format!("shuffle({}, {})", self.value(ty, depth), self.leaf(ty.unsigned()))
            }
            _ => {
                let a = self.value(ty, depth);
                let b = if self.random.u32(..4) == 0 { self.constant(ty) } else { self.leaf(ty) };
                if ty.is_float() {
                    self.float_operation(&a, &b, ty)
                } else {
                    self.integer_operation(&a, &b, ty)
                }
            }
        };
        // The cast undoes the promotion of a narrow scalar.
        format!("(({ty})({value}))")
    }

    fn constant(&mut self, ty: Type) -> String {
        let number = if ty.is_float() {
            self.pick(&["0.0f", "0.5f", "-1.0f", "2.0f", "3.0f", "0.1f", "255.0f"])
        } else {
            self.pick(&["0", "1", "2", "3", "7", "8", "100", "-1"])
        };
        format!("(({ty})(({}){number}))", ty.element())
    }

    fn float_operation(&mut self, a: &str, b: &str, ty: Type) -> String {
        // A half's division and square root need not be correctly rounded.
        let is_half = ty.element() == Type::HALF;
        match self.random.u32(..10) {
            0 => format!("fma({a}, {b}, {})", self.leaf(ty)),
            1 => format!("{}({a})", self.pick(&["-", "fabs", "floor", "ceil", "trunc", "rint"])),
            2 if !is_half => format!("{a} / {b}"),
            3 if !is_half => format!("sqrt({a})"),
            4 => format!("{a} * {b} + {}", self.leaf(ty)),
            _ => format!("{a} {} {b}", self.pick(&["+", "-", "*"])),
        }
    }

    fn integer_operation(&mut self, a: &str, b: &str, ty: Type) -> String {
        match self.random.u32(..12) {
            0 | 1 => {
                let functions = ["min", "max", "add_sat", "sub_sat", "rhadd", "mul_hi", "rotate"];
                format!("{}({a}, {b})", self.pick(&functions))
            }
            2 => format!("{}({a})", self.pick(&["~", "popcount", "clz"])),
            3 => format!("{a} {} ({b} & ({ty})63 | ({ty})1)", self.pick(&["/", "%"])),
            4..8 => format!("{a} {} {b}", self.pick(&["^", "^", "&", "|", ">>"])),
            _ => {
                let operator = self.pick(&["+", "+", "-", "*", "<<"]);
                if ty.lanes > 1 {
                    format!("as_{ty}(as_{0}({a}) {operator} as_{0}({b}))", ty.unsigned())
                } else {
                    let wrapping = if ty.width == 8 { Type::ULONG } else { Type::UINT };
                    format!("({wrapping}){a} {operator} ({wrapping}){b}")
                }
            }
        }
    }
}
