//! The hardware's format for each of OpenCL's.

use trefoil_abi::clk;
use trefoil_hardware_amd::image::{DataFormat, Format, NumberFormat, Select};
use trefoil_pipe::ImageDescription;

pub fn of(ImageDescription { channel_order, channel_type, .. }: ImageDescription) -> Format {
    use {DataFormat::*, NumberFormat::*, Select::*};
    let (channels, swizzle) = match channel_order {
        clk::R | clk::DEPTH | clk::DEPTH_STENCIL => (1, [X, Zero, Zero, One]),
        clk::A => (1, [Zero, Zero, Zero, X]),
        clk::INTENSITY => (1, [X, X, X, X]),
        clk::LUMINANCE => (1, [X, X, X, One]),
        clk::RG => (2, [X, Y, Zero, One]),
        clk::RA => (2, [X, Zero, Zero, Y]),
        // Packed types have red in their highest bits.
        clk::RGB => (3, [Z, Y, X, One]),
        clk::RGBA if channel_type == clk::UNORM_INT_101010_2 => (4, [W, Z, Y, X]),
        clk::RGBA | clk::SRGBA => (4, [X, Y, Z, W]),
        clk::BGRA | clk::SBGRA => (4, [Z, Y, X, W]),
        clk::ARGB => (4, [Y, Z, W, X]),
        clk::ABGR if channel_type == clk::UNORM_INT_2_101010 => (4, [X, Y, Z, W]),
        clk::ABGR => (4, [W, Z, Y, X]),
        _ => unreachable!("the state tracker offers no other order"),
    };
    let of_bytes = [X8, X8_8, X8_8_8_8][channels / 2];
    let of_shorts = [X16, X16_16, X16_16_16_16][channels / 2];
    let of_words = [X32, X32_32, X32_32_32_32][channels / 2];
    let (data, number) = match channel_type {
        _ if matches!(channel_order, clk::SRGBA | clk::SBGRA) => (of_bytes, Srgb),
        clk::UNORM_INT8 => (of_bytes, Unorm),
        clk::SNORM_INT8 => (of_bytes, Snorm),
        clk::UNSIGNED_INT8 => (of_bytes, Uint),
        clk::SIGNED_INT8 => (of_bytes, Sint),
        clk::UNORM_INT16 => (of_shorts, Unorm),
        clk::SNORM_INT16 => (of_shorts, Snorm),
        clk::UNSIGNED_INT16 => (of_shorts, Uint),
        clk::SIGNED_INT16 => (of_shorts, Sint),
        clk::HALF_FLOAT => (of_shorts, Float),
        clk::UNSIGNED_INT32 => (of_words, Uint),
        clk::SIGNED_INT32 => (of_words, Sint),
        clk::FLOAT | clk::UNORM_INT24 => (of_words, Float),
        clk::UNORM_SHORT_565 => (X5_6_5, Unorm),
        clk::UNORM_SHORT_555 => (X1_5_5_5, Unorm),
        clk::UNORM_INT_101010 | clk::UNORM_INT_2_101010 => (X2_10_10_10, Unorm),
        clk::UNORM_INT_101010_2 => (X10_10_10_2, Unorm),
        _ => unreachable!("the state tracker offers no other type"),
    };
    Format { data, number, swizzle }
}
