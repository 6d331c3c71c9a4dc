//! Code for an AMD GPU.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::CodeObject;

/// Nothing follows the arguments in the kernarg segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AmdgpuCode {
    pub object: CodeObject,
    /// By entry.
    pub kernels: Vec<AmdgpuKernel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AmdgpuKernel {
    pub descriptor_offset: usize,
    /// The largest group that it was compiled for.
    pub max_group_size: u32,
}

impl AmdgpuKernel {
    pub fn descriptor(&self, object: &CodeObject) -> Option<AmdhsaDescriptor> {
        let bytes = object.bytes.get(self.descriptor_offset..)?;
        Some(bytemuck::pod_read_unaligned(bytes.get(..size_of::<AmdhsaDescriptor>())?))
    }
}

/// As "Kernel Descriptor" in LLVM's AMDGPUUsage has it.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct AmdhsaDescriptor {
    pub local_size: u32,
    pub private_size: u32,
    _arguments_size: [u32; 2],
    /// From the descriptor itself.
    pub entry_offset: i64,
    _reserved: [u32; 5],
    pub rsrc3: u32,
    pub rsrc1: u32,
    pub rsrc2: u32,
    pub properties: u32,
    _last: u32,
}

const _: () = assert!(size_of::<AmdhsaDescriptor>() == 64);
