//! Internal formats, and how their pixels lie in the host's memory.

use self::Channels::*;
use self::Number::*;
use crate::api::*;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    R,
    Rg,
    Rgba,
    Bgra,
    Srgba,
    /// Red has the lowest bits of a word.
    Rgb10A2,
    Depth,
    /// The host gets only the depth, as a float.
    DepthStencil,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unorm,
    Snorm,
    Int,
    Uint,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub(crate) internal: u32,
    pub channels: Channels,
    pub number: Number,
    /// Those of the first channel.
    pub bits: u32,
}

/// The sized formats of one, two and four channels, such as `GL_R8`, `GL_RG8` and `GL_RGBA8`.
const FAMILIES: [(Number, u32, [u32; 3]); 12] = [
    (Unorm, 8, [0x8229, 0x822b, 0x8058]),
    (Unorm, 16, [0x822a, 0x822c, 0x805b]),
    (Snorm, 8, [0x8f94, 0x8f95, 0x8f97]),
    (Snorm, 16, [0x8f98, 0x8f99, 0x8f9b]),
    (Float, 16, [0x822d, 0x822f, 0x881a]),
    (Float, 32, [0x822e, 0x8230, 0x8814]),
    (Int, 8, [0x8231, 0x8237, 0x8d8e]),
    (Int, 16, [0x8233, 0x8239, 0x8d88]),
    (Int, 32, [0x8235, 0x823b, 0x8d82]),
    (Uint, 8, [0x8232, 0x8238, 0x8d7c]),
    (Uint, 16, [0x8234, 0x823a, 0x8d76]),
    (Uint, 32, [0x8236, 0x823c, 0x8d70]),
];

const OTHERS: [(u32, Channels, Number, u32); 10] = [
    (0x1903, R, Unorm, 8),             // GL_RED
    (0x8227, Rg, Unorm, 8),            // GL_RG
    (0x1908, Rgba, Unorm, 8),          // GL_RGBA
    (0x80e1, Bgra, Unorm, 8),          // GL_BGRA
    (0x8c43, Srgba, Unorm, 8),         // GL_SRGB8_ALPHA8
    (0x8059, Rgb10A2, Unorm, 10),      // GL_RGB10_A2
    (0x81a5, Depth, Unorm, 16),        // GL_DEPTH_COMPONENT16
    (0x8cac, Depth, Float, 32),        // GL_DEPTH_COMPONENT32F
    (0x88f0, DepthStencil, Unorm, 24), // GL_DEPTH24_STENCIL8
    (0x8cad, DepthStencil, Float, 32), // GL_DEPTH32F_STENCIL8
];

impl Format {
    pub(crate) fn new(internal: u32) -> Result<Self> {
        let sized = FAMILIES.into_iter().flat_map(|(number, bits, names)| {
            names.into_iter().zip([R, Rg, Rgba]).map(move |(name, it)| (name, it, number, bits))
        });
        match sized.chain(OTHERS).find(|row| row.0 == internal) {
            Some((_, channels, number, bits)) => Ok(Self { internal, channels, number, bits }),
            None => {
                Err(Error::Format(format!("the internal format {internal:#x} cannot be shared")))
            }
        }
    }

    /// A driver may give an unsized format the precision of the pixels that it was first given.
    pub(crate) fn as_allocated(self, red_bits: u32, red_type: u32) -> Result<Self> {
        if ![RED, RG, RGBA, BGRA].contains(&self.internal) {
            return Ok(self);
        }
        match (self.channels, red_bits) {
            (_, ..=8) => Ok(self),
            (Rgba, 10) => Ok(Self { channels: Rgb10A2, bits: 10, ..self }),
            (R | Rg | Rgba, 16) if red_type != FLOAT => Ok(Self { bits: 16, ..self }),
            _ => Err(Error::Format(format!(
                "the unsized internal format {:#x} cannot be shared with {red_bits} bits a channel",
                self.internal
            ))),
        }
    }

    pub fn is_depth(self) -> bool {
        matches!(self.channels, Depth | DepthStencil)
    }

    /// The format whose pixels the host gets.
    pub(crate) fn on_host(self) -> Self {
        if self.channels == DepthStencil { Self { number: Float, bits: 32, ..self } } else { self }
    }

    /// The bits of each channel on the host, from the lowest address.
    pub(crate) fn widths(self) -> Vec<u32> {
        match self.channels {
            R | Depth | DepthStencil => vec![self.on_host().bits],
            Rg => vec![self.bits; 2],
            Rgba | Bgra | Srgba => vec![self.bits; 4],
            Rgb10A2 => vec![10, 10, 10, 2],
        }
    }

    pub(crate) fn pixel_size(self) -> usize {
        self.widths().iter().sum::<u32>() as usize / 8
    }

    /// The format and the type of a pixel transfer.
    pub(crate) fn transfer(self) -> [u32; 2] {
        let Self { channels, number, bits, .. } = self.on_host();
        let format = match (channels, matches!(number, Int | Uint)) {
            (R, false) => RED,
            (R, true) => RED_INTEGER,
            (Rg, false) => RG,
            (Rg, true) => RG_INTEGER,
            (Rgba | Srgba | Rgb10A2, false) => RGBA,
            (Rgba | Srgba | Rgb10A2, true) => RGBA_INTEGER,
            (Bgra, _) => BGRA,
            (Depth | DepthStencil, _) => DEPTH_COMPONENT,
        };
        let ty = match (number, bits) {
            (_, 10) => UNSIGNED_INT_2_10_10_10_REV,
            (Float, 16) => HALF_FLOAT,
            (Float, _) => FLOAT,
            (Snorm | Int, 8) => BYTE,
            (Snorm | Int, 16) => SHORT,
            (Snorm | Int, _) => INT,
            (Unorm | Uint, 8) => UNSIGNED_BYTE,
            (Unorm | Uint, 16) => UNSIGNED_SHORT,
            (Unorm | Uint, _) => UNSIGNED_INT,
        };
        [format, ty]
    }
}
