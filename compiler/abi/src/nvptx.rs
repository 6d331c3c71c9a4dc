//! Code for an NVIDIA GPU.

use serde::{Deserialize, Serialize};

/// The registers that a thread can have in the largest group.
pub const LARGE_GROUP_REGISTERS: u32 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NvptxCode {
    /// The PTX without its entries. With any of them after it, it is a module, so the driver
    /// assembles only those that are launched.
    pub shared: String,
    /// The kernels, by the index of their entry.
    pub kernels: Vec<NvptxKernel>,
}

/// A PTX kernel. Its one parameter is the kernarg segment, and then a 64-bit handle or zero for
/// each texture. Only a kernel's general entry accepts a zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NvptxKernel {
    pub ptx: String,
    pub textures: Vec<TextureSlot>,
    /// Bytes of dynamic shared memory that come before those of its `local` arguments.
    pub reserved_local_size: u32,
}

impl NvptxKernel {
    pub fn texture_offset(kernarg_size: u32, index: usize) -> usize {
        (kernarg_size as usize).next_multiple_of(size_of::<u64>()) + index * size_of::<u64>()
    }

    pub fn parameter_size(&self, kernarg_size: u32) -> usize {
        Self::texture_offset(kernarg_size, self.textures.len())
    }
}

/// A read-only 2D image and a sampler that a kernel uses together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextureSlot {
    /// The offset of the image's argument in the kernarg segment.
    pub image: u32,
    pub sampler: SamplerSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SamplerSource {
    /// A constant sampler, with these bits.
    Constant(u32),
    /// A sampler argument, at this offset in the kernarg segment.
    Argument(u32),
}
