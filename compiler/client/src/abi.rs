//! The launch ABI: the one block of bytes that a kernel gets, on every target.
//!
//! A block is a [`LaunchHeader`], then each argument at its [`Argument::offset`](crate::Argument).
//! `compiler/builtins` has the same structures in OpenCL C.

use bytemuck::{Pod, Zeroable};

/// Raised by any change to this file's layouts. Code made for another version is compiled again.
pub const VERSION: u32 = 1;

/// The alignment of the largest OpenCL type, `long16`. Buffers, local memory
/// arguments and the start of dynamic local memory all have it.
pub const MAX_ALIGNMENT: usize = 128;

/// What the work-item functions and `printf` read.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct LaunchHeader {
    pub global_offset: [u64; 3],
    /// Unused dimensions are 1. It need not be a multiple of `local_size`.
    pub global_size: [u64; 3],
    /// `global_size` divided by `local_size`, rounded up.
    pub group_count: [u64; 3],
    /// Added to the hardware's group ids. Zero, unless a driver runs the grid in parts.
    pub first_group: [u64; 3],
    /// The size that was enqueued. The last group of a dimension may be smaller.
    pub local_size: [u32; 3],
    pub work_dim: u32,
    /// The address of a [`PrintfHeader`], or zero for a kernel that does not print.
    pub printf_buffer: u64,
}

/// A `global` or `constant` pointer. Both fields are zero for a null pointer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct BufferArgument {
    pub address: u64,
    /// Bytes from `address` to the buffer's end.
    pub length: u64,
}

/// A `local` pointer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct LocalArgument {
    /// From the start of the group's dynamic local memory; a multiple of [`MAX_ALIGNMENT`].
    pub offset: u32,
}

/// An image, which is linear memory on every target.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct ImageArgument {
    pub address: u64,
    /// Bytes between the slices of a 3D image or the layers of any array.
    pub slice_pitch: u64,
    pub row_pitch: u32,
    pub width: u32,
    /// 1 for 1D images and their arrays.
    pub height: u32,
    /// Slices or layers; 1 for images that have neither.
    pub depth: u32,
    /// The `CLK_*` value that `get_image_channel_order` returns.
    pub channel_order: u32,
    /// The `CLK_*` value that `get_image_channel_data_type` returns.
    pub channel_type: u32,
}

/// A sampler, as the `CLK_*` bits that initialise a `sampler_t` in OpenCL C.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct SamplerArgument {
    pub bits: u32,
}

/// The start of a pipe's memory; packets follow. A pipe argument is a [`BufferArgument`].
/// The host sets the two sizes and zeroes the rest.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct PipeHeader {
    pub packet_size: u32,
    pub max_packets: u32,
    /// The built-in functions' counters.
    pub state: [u32; 30],
}

/// The start of the `printf` buffer; records follow.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PrintfHeader {
    /// Bytes of records that kernels have claimed. The host sets it to zero.
    pub used: u32,
    /// Bytes after this header.
    pub capacity: u32,
}

const _: () = assert!(size_of::<LaunchHeader>() == 120);
const _: () = assert!(size_of::<ImageArgument>() == 40);
const _: () = assert!(size_of::<PipeHeader>() == MAX_ALIGNMENT);
