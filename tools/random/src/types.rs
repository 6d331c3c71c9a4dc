//! The scalar and vector types of OpenCL C.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub kind: Kind,
    /// The size of one element, in bytes.
    pub width: usize,
    pub lanes: usize,
}

impl Type {
    pub const UCHAR: Self = Self { kind: Kind::Unsigned, width: 1, lanes: 1 };
    pub const UINT: Self = Self { width: 4, ..Self::UCHAR };
    pub const ULONG: Self = Self { width: 8, ..Self::UCHAR };
    pub const HALF: Self = Self { kind: Kind::Float, width: 2, lanes: 1 };
    pub const FLOAT: Self = Self { width: 4, ..Self::HALF };

    pub fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn element(self) -> Self {
        self.with_lanes(1)
    }

    pub fn unsigned(self) -> Self {
        Self { kind: Kind::Unsigned, ..self }
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub fn size(self) -> usize {
        self.width * self.lanes.next_power_of_two()
    }

    /// The bits of infinity, which are those of the exponent. Only a float has them.
    pub fn infinity(self) -> u64 {
        match self.width {
            2 => 0x7c00,
            4 => 0x7f80_0000,
            _ => 0x7ff << 52,
        }
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.width * 8 - 1)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let names = match self.kind {
            Kind::Signed => ["char", "short", "int", "long"],
            Kind::Unsigned => ["uchar", "ushort", "uint", "ulong"],
            Kind::Float => ["", "half", "float", "double"],
        };
        formatter.write_str(names[self.width.ilog2() as usize])?;
        if self.lanes > 1 { write!(formatter, "{}", self.lanes) } else { Ok(()) }
    }
}
