//! OpenCL C's `CLK_*` constants, in which the [launch ABI](crate::launch) describes samplers and images.

pub const NORMALIZED_COORDS: u32 = 0x1;

pub const ADDRESS_MASK: u32 = 0xe;
pub const ADDRESS_NONE: u32 = 0x0;
pub const ADDRESS_CLAMP_TO_EDGE: u32 = 0x2;
pub const ADDRESS_CLAMP: u32 = 0x4;
pub const ADDRESS_REPEAT: u32 = 0x6;
pub const ADDRESS_MIRRORED_REPEAT: u32 = 0x8;

pub const FILTER_NEAREST: u32 = 0x10;
pub const FILTER_LINEAR: u32 = 0x20;

pub const R: u32 = 0x10b0;
pub const A: u32 = 0x10b1;
pub const RG: u32 = 0x10b2;
pub const RA: u32 = 0x10b3;
pub const RGB: u32 = 0x10b4;
pub const RGBA: u32 = 0x10b5;
pub const BGRA: u32 = 0x10b6;
pub const ARGB: u32 = 0x10b7;
pub const INTENSITY: u32 = 0x10b8;
pub const LUMINANCE: u32 = 0x10b9;
pub const DEPTH: u32 = 0x10bd;
/// Only the depth is stored, as a float, whatever the type.
pub const DEPTH_STENCIL: u32 = 0x10be;
pub const SRGBA: u32 = 0x10c1;
pub const SBGRA: u32 = 0x10c2;
pub const ABGR: u32 = 0x10c3;

pub const SNORM_INT8: u32 = 0x10d0;
pub const SNORM_INT16: u32 = 0x10d1;
pub const UNORM_INT8: u32 = 0x10d2;
pub const UNORM_INT16: u32 = 0x10d3;
pub const UNORM_SHORT_565: u32 = 0x10d4;
pub const UNORM_SHORT_555: u32 = 0x10d5;
pub const UNORM_INT_101010: u32 = 0x10d6;
pub const SIGNED_INT8: u32 = 0x10d7;
pub const SIGNED_INT16: u32 = 0x10d8;
pub const SIGNED_INT32: u32 = 0x10d9;
pub const UNSIGNED_INT8: u32 = 0x10da;
pub const UNSIGNED_INT16: u32 = 0x10db;
pub const UNSIGNED_INT32: u32 = 0x10dc;
pub const HALF_FLOAT: u32 = 0x10dd;
pub const FLOAT: u32 = 0x10de;
pub const UNORM_INT24: u32 = 0x10df;
pub const UNORM_INT_101010_2: u32 = 0x10e0;
pub const UNORM_INT_2_101010: u32 = 0x10e5;
