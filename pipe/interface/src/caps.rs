//! What a device is and what it can do. The state tracker reports these as they are.

use crate::PciAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub kind: DeviceKind,
    pub name: String,
    pub vendor: String,
    /// The vendor's PCI id.
    pub vendor_id: u32,
    pub pci_address: Option<PciAddress>,
    pub uuid: Option<[u8; 16]>,
    pub amd_attributes: Option<AmdAttributes>,
    pub nvidia_attributes: Option<NvidiaAttributes>,
}

/// The answers to `cl_nv_device_attribute_query` that the caps lack.
#[derive(Clone, Debug)]
pub struct NvidiaAttributes {
    /// The major and the minor number of the card's compute capability.
    pub compute_capability: [u32; 2],
    pub registers_per_block: u32,
    pub copy_engines: u32,
    pub is_integrated: bool,
}

/// The answers to `cl_amd_device_attribute_query` that the caps lack.
#[derive(Clone, Debug)]
pub struct AmdAttributes {
    /// The name that the card is sold under.
    pub board_name: String,
    /// The card's PCI id.
    pub device_id: u32,
    /// The major and the minor version of the card's instruction set.
    pub gfxip: [u32; 2],
    pub simds_per_unit: u32,
    pub simd_width: u32,
    pub preferred_block_size: u32,
    pub memory_channels: u32,
    pub local_memory_banks: u32,
    pub constant_cache_size: u32,
    pub hardware_queues: u32,
}

/// The limits and the features of a device. Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct ComputeCaps {
    pub compute_units: u32,
    pub clock_mhz: u32,
    /// The width of the registers that one work-item's vectors use; 4 where they are scalar.
    pub vector_size: u32,

    pub max_grid_size: [u64; 3],
    pub max_block_size: [u32; 3],
    pub max_threads_per_block: u32,
    /// The sizes of sub-group that kernels may get, the default first. It is empty for a device
    /// without sub-groups.
    pub sub_group_sizes: Vec<u32>,
    /// Whether a sub-group may wait for any other of its group.
    pub independent_sub_groups: bool,

    pub max_global_size: u64,
    pub max_allocation_size: u64,
    pub max_constant_size: u64,
    pub max_local_size: u64,
    /// The most private memory that one work-item can have.
    pub max_private_size: u64,
    /// The most that a kernel's arguments may take, with a pointer counted as 8 bytes.
    pub max_arguments_size: u32,
    pub cache_size: u64,
    pub cache_line_size: u32,
    /// Whether local memory is storage of its own, not a part of global memory.
    pub dedicated_local_memory: bool,
    pub host_memory: HostMemoryAccess,
    /// Whether applications may hold pointers into its memory: the addresses of buffers, and of
    /// [device allocations](crate::Screen::create_device_allocation).
    pub device_pointers: bool,
    pub error_correction: bool,
    pub timer_resolution_ns: u32,

    pub fp16: bool,
    pub fp64: bool,
    pub fused_multiply_add: bool,
    pub fp32_denormals: bool,
    pub int64_atomics: bool,
    pub images: Option<ImageCaps>,
    /// Whether it has the core of OpenCL C 2.0: the generic address space, program-scope variables,
    /// all memory orders and scopes, work-group collectives and non-uniform groups.
    pub opencl_c_2: bool,
    pub pipes: bool,
    /// Whether kernels may enqueue kernels. The state tracker runs those, and shares their commands
    /// and events with the device by plain host pointers, which kernels must be able to follow.
    pub device_enqueue: bool,
    /// Whether the system ends kernels that run for long, so that the host must not hold one up.
    pub has_watchdog: bool,
    /// Whether a context's [priority](crate::Priority) has an effect.
    pub queue_priorities: bool,
    /// Whether [`Screen::partition`](crate::Screen::partition) works.
    pub partitionable: bool,
    /// Whether [`Screen::import_dma_buf`](crate::Screen::import_dma_buf) works.
    pub imports_dma_bufs: bool,
    /// Whether [`Fence::sync_file`](crate::Fence::sync_file) gives files without waiting.
    pub exports_sync_files: bool,
}

/// How well kernels can reach the process's own memory, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostMemoryAccess {
    None,
    /// Kernels can reach imported pages, but over a bus that makes a copy the better choice.
    Remote,
    /// Imported pages are as fast as any other resource.
    Unified,
    /// Any pointer works as it is, with coherent atomics, and importing costs nothing.
    System,
}

/// The limits of a device's images. Sizes are in pixels.
#[derive(Clone, Copy, Debug)]
pub struct ImageCaps {
    pub max_2d_size: u32,
    pub max_3d_size: u32,
    pub max_array_size: u32,
    pub max_buffer_size: u32,
    /// An image over a buffer is fastest if its pitch and its address are multiples of this.
    pub alignment: u32,
    /// Whether it has the formats whose channels share their bytes, such as `CL_UNORM_SHORT_565`.
    /// Every device has `CL_UNORM_INT_2_101010_EXT`.
    pub packed_formats: bool,
}
