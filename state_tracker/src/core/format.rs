//! Image formats: which exist, which are supported, and how a colour is stored in them.

use half::f16;
use opencl_sys::*;
use trefoil_abi::clk::{DEPTH_STENCIL as CL_DEPTH_STENCIL, UNORM_INT24 as CL_UNORM_INT24};
use trefoil_pipe::ImageCaps;

use crate::error::Result;

/// The types in which each channel has bytes of its own, and their sizes.
const PLAIN_TYPES: [(cl_channel_type, usize); 12] = [
    (CL_SNORM_INT8, 1),
    (CL_SNORM_INT16, 2),
    (CL_UNORM_INT8, 1),
    (CL_UNORM_INT16, 2),
    (CL_SIGNED_INT8, 1),
    (CL_SIGNED_INT16, 2),
    (CL_SIGNED_INT32, 4),
    (CL_UNSIGNED_INT8, 1),
    (CL_UNSIGNED_INT16, 2),
    (CL_UNSIGNED_INT32, 4),
    (CL_HALF_FLOAT, 2),
    (CL_FLOAT, 4),
];

/// A supported channel order: the components of an RGBA colour as they lie in
/// memory, and the types that go with it, or `None` for all plain ones.
type Order = (cl_channel_order, &'static [usize], Option<&'static [cl_channel_type]>);

const BYTES: &[cl_channel_type] = &[CL_SNORM_INT8, CL_UNORM_INT8, CL_SIGNED_INT8, CL_UNSIGNED_INT8];
const REALS: &[cl_channel_type] =
    &[CL_SNORM_INT8, CL_SNORM_INT16, CL_UNORM_INT8, CL_UNORM_INT16, CL_HALF_FLOAT, CL_FLOAT];

const ORDERS: [Order; 13] = [
    (CL_R, &[0], None),
    (CL_A, &[3], None),
    (CL_RG, &[0, 1], None),
    (CL_RA, &[0, 3], None),
    (CL_RGBA, &[0, 1, 2, 3], None),
    (CL_BGRA, &[2, 1, 0, 3], Some(BYTES)),
    (CL_ARGB, &[3, 0, 1, 2], Some(BYTES)),
    (CL_ABGR, &[3, 2, 1, 0], Some(BYTES)),
    (CL_INTENSITY, &[0], Some(REALS)),
    (CL_LUMINANCE, &[0], Some(REALS)),
    (CL_DEPTH, &[0], Some(&[CL_UNORM_INT16, CL_FLOAT])),
    (CL_sRGBA, &[0, 1, 2, 3], Some(&[CL_UNORM_INT8])),
    (CL_sBGRA, &[2, 1, 0, 3], Some(&[CL_UNORM_INT8])),
];

/// The formats whose channels share a short or a word: the order, the type, and the bits of the
/// channels in the order's sequence, of which the first has the highest.
const PACKED: [(cl_channel_order, cl_channel_type, &[u32]); 5] = [
    (CL_RGB, CL_UNORM_SHORT_565, &[5, 6, 5]),
    (CL_RGB, CL_UNORM_SHORT_555, &[5, 5, 5]),
    (CL_RGB, CL_UNORM_INT_101010, &[10, 10, 10]),
    (CL_RGBA, CL_UNORM_INT_101010_2, &[10, 10, 10, 2]),
    (CL_ABGR, CL_UNORM_INT_2_101010_EXT, &[2, 10, 10, 10]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Channels {
    /// The components in memory's order, and the bytes of each.
    Plain(&'static [usize], usize),
    Packed(&'static [u32]),
}

/// A format that some device may support.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub order: cl_channel_order,
    pub channel_type: cl_channel_type,
    channels: Channels,
}

impl Format {
    pub fn all() -> impl Iterator<Item = Self> {
        let plain = ORDERS.into_iter().flat_map(|(order, channels, types)| {
            (PLAIN_TYPES.into_iter())
                .filter(move |(channel_type, _)| {
                    types.is_none_or(|types| types.contains(channel_type))
                })
                .map(move |(channel_type, channel_size)| Self {
                    order,
                    channel_type,
                    channels: Channels::Plain(channels, channel_size),
                })
        });
        let packed = |(order, channel_type, bits)| Self {
            order,
            channel_type,
            channels: Channels::Packed(bits),
        };
        plain.chain(PACKED.map(packed))
    }

    /// The formats that only OpenGL's textures have. No command but a launch takes such an image, so
    /// its pixels hold only what kernels see: the depth, as a float.
    pub fn depth_stencil() -> [Self; 2] {
        [CL_UNORM_INT24, CL_FLOAT].map(|channel_type| Self {
            order: CL_DEPTH_STENCIL,
            channel_type,
            channels: Channels::Plain(&[0], 4),
        })
    }

    pub fn new(order: cl_channel_order, channel_type: cl_channel_type) -> Result<Self> {
        let is_it = |format: &Self| (format.order, format.channel_type) == (order, channel_type);
        Self::all().find(is_it).ok_or_else(|| {
            let name = format!("order {order:#x} with type {channel_type:#x}");
            if exists_unsupported(order, channel_type) {
                error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "{name} is not supported")
            } else {
                error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{name} is not an image format")
            }
        })
    }

    pub fn pixel_size(self) -> usize {
        match self.channels {
            Channels::Plain(components, size) => components.len() * size,
            Channels::Packed(bits) => bits.iter().sum::<u32>().div_ceil(8) as usize,
        }
    }

    /// The size of a pixel as the specification has it.
    pub fn element_size(self) -> usize {
        if self.has_stencil() && self.channel_type == CL_FLOAT { 8 } else { self.pixel_size() }
    }

    pub fn is_depth(self) -> bool {
        self.order == CL_DEPTH || self.has_stencil()
    }

    pub fn has_stencil(self) -> bool {
        self.order == CL_DEPTH_STENCIL
    }

    pub fn is_packed(self) -> bool {
        matches!(self.channels, Channels::Packed(_))
    }

    pub fn suits(self, caps: ImageCaps) -> bool {
        caps.packed_formats || !self.is_packed() || self.channel_type == CL_UNORM_INT_2_101010_EXT
    }

    pub fn kernels_can_write(self) -> bool {
        !self.is_srgb() && !self.has_stencil()
    }

    fn is_srgb(self) -> bool {
        [CL_sRGBA, CL_sBGRA].contains(&self.order)
    }

    /// Whether an image of this format can be made from one of the other.
    pub fn can_alias(self, other: Self) -> bool {
        let pairs = [[CL_RGBA, CL_sRGBA], [CL_BGRA, CL_sBGRA], [CL_R, CL_DEPTH]];
        let are_paired =
            pairs.iter().any(|pair| pair.contains(&self.order) && pair.contains(&other.order));
        self.channel_type == other.channel_type && (self.order == other.order || are_paired)
    }

    /// How many 32-bit values a fill colour has.
    pub fn colour_components(self) -> usize {
        if self.order == CL_DEPTH { 1 } else { 4 }
    }

    /// The pixel for a colour, whose components are floats or integers as the type asks.
    pub fn pack(self, colour: &[u32]) -> Vec<u8> {
        match self.channels {
            Channels::Plain(components, size) => {
                let channel = |&component: &usize| self.channel(colour, component, 8 * size as u32);
                components
                    .iter()
                    .map(channel)
                    .flat_map(|it| it.to_le_bytes().into_iter().take(size))
                    .collect()
            }
            Channels::Packed(widths) => {
                let append = |high: u32, (index, &width)| {
                    let component = if self.order == CL_ABGR { 3 - index } else { index };
                    high << width | self.channel(colour, component, width)
                };
                let pixel = widths.iter().enumerate().fold(0, append);
                pixel.to_le_bytes()[..self.pixel_size()].into()
            }
        }
    }

    /// A component of a colour, as a channel of `width` bits.
    fn channel(self, colour: &[u32], component: usize, width: u32) -> u32 {
        let (bits, mut real) = (colour[component], f32::from_bits(colour[component]));
        if self.is_srgb() && component < 3 {
            real = linear_to_srgb(real);
        }
        let unsigned_max = u32::MAX >> (32 - width);
        let signed_max = (unsigned_max >> 1) as i32;
        let signed = |value: i32| value.clamp(!signed_max, signed_max) as u32;
        // The casts from float saturate, and make zero of NaN.
        match self.channel_type {
            CL_SNORM_INT8 | CL_SNORM_INT16 => {
                signed((real * signed_max as f32).round_ties_even() as i32)
            }
            CL_SIGNED_INT8 | CL_SIGNED_INT16 | CL_SIGNED_INT32 => signed(bits as i32),
            CL_HALF_FLOAT => f16::from_f32(real).to_bits().into(),
            CL_UNSIGNED_INT8 | CL_UNSIGNED_INT16 | CL_UNSIGNED_INT32 | CL_FLOAT => {
                bits.min(unsigned_max)
            }
            _ => ((real * unsigned_max as f32).round_ties_even() as u32).min(unsigned_max),
        }
    }
}

fn linear_to_srgb(value: f32) -> f32 {
    let value = f64::from(value);
    (if value < 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }) as f32
}

/// Whether the specification allows a pair that is neither among [`ORDERS`] nor [`PACKED`].
#[expect(non_upper_case_globals, reason = "OpenCL's names")]
fn exists_unsupported(order: cl_channel_order, channel_type: cl_channel_type) -> bool {
    match order {
        CL_Rx | CL_RGx => PLAIN_TYPES.iter().any(|(plain, _)| *plain == channel_type),
        CL_RGBx => {
            matches!(channel_type, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010)
        }
        CL_DEPTH_STENCIL => matches!(channel_type, CL_UNORM_INT24 | CL_FLOAT),
        CL_sRGB | CL_sRGBx => channel_type == CL_UNORM_INT8,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pack(order: cl_channel_order, channel_type: cl_channel_type, colour: [f32; 4]) -> Vec<u8> {
        Format::new(order, channel_type).unwrap().pack(&colour.map(f32::to_bits))
    }

    #[test]
    fn colours_are_rounded_clamped_and_swizzled() {
        assert_eq!(pack(CL_BGRA, CL_UNORM_INT8, [0.5, 2.0, -1.0, f32::NAN]), [0, 255, 128, 0]);
        assert_eq!(pack(CL_RG, CL_SNORM_INT8, [-2.0, 1.0, 0.0, 0.0]), [0x80, 0x7f]);
        assert_eq!(pack(CL_sRGBA, CL_UNORM_INT8, [0.5, 0.0, 1.0, 0.5]), [188, 0, 255, 128]);
        assert_eq!(pack(CL_R, CL_HALF_FLOAT, [1.0; 4]), [0x00, 0x3c]);
        assert_eq!(pack(CL_RGB, CL_UNORM_SHORT_565, [1.0, 0.0, 0.1, 1.0]), 0xf803u16.to_le_bytes());
        assert_eq!(
            pack(CL_RGBA, CL_UNORM_INT_101010_2, [0.0, 1.0, 0.0, 0.4]),
            0x3f_f001u32.to_le_bytes()
        );
        let integers = [300, -300i32 as u32, 0, 0];
        assert_eq!(Format::new(CL_RG, CL_SIGNED_INT8).unwrap().pack(&integers), [0x7f, 0x80]);
        assert_eq!(Format::new(CL_R, CL_UNSIGNED_INT8).unwrap().pack(&integers), [255]);
    }
}
