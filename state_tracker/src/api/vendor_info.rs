//! The vendors' device attribute queries, by which hwloc places a card and programs tune for it.

use super::prelude::*;

// Names that Khronos's header lacks.
const ASYNC_ENGINE_COUNT: cl_device_info = 0x4007;
const PCI_BUS_ID: cl_device_info = 0x4008;
const PCI_SLOT_ID: cl_device_info = 0x4009;
const PCI_DOMAIN_ID: cl_device_info = 0x400a;
const MAX_REAL_TIME_COMPUTE_QUEUES: cl_device_info = 0x404d;
const MAX_REAL_TIME_COMPUTE_UNITS: cl_device_info = 0x404e;
const TOPOLOGY_TYPE_PCIE: u8 = 1;
/// The kernel does not tell these. They are what AMD's own platform answers for every card.
const BANKS_PER_CHANNEL: cl_uint = 4;
const BANK_WIDTH: cl_uint = 256;

/// Answers a query of `cl_amd_device_attribute_query`.
pub fn amd_attribute(device: &Device, name: cl_device_info) -> Option<Info> {
    let (identity, caps) = (device.screen.identity(), device.caps());
    let card = identity.amd_attributes.as_ref()?;
    Some(match name {
        CL_DEVICE_TOPOLOGY_AMD => {
            let pci = identity.pci_address?;
            let mut topology = [0; 24];
            topology[0] = TOPOLOGY_TYPE_PCIE;
            topology[21..].copy_from_slice(&[pci.bus, pci.device, pci.function]);
            Info::of(topology)
        }
        CL_DEVICE_BOARD_NAME_AMD => Info::of(&card.board_name),
        CL_DEVICE_PCIE_ID_AMD => Info::of(card.device_id),
        CL_DEVICE_GFXIP_MAJOR_AMD => Info::of(card.gfxip[0]),
        CL_DEVICE_GFXIP_MINOR_AMD => Info::of(card.gfxip[1]),
        // In KiB: all that is free, and the most that one buffer can take of it.
        CL_DEVICE_GLOBAL_FREE_MEMORY_AMD => {
            let free = device.screen.free_memory()?;
            Info::of([free, free.min(caps.max_allocation_size)].map(|size| (size >> 10) as usize))
        }
        CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD => Info::of(card.memory_channels),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD => Info::of(BANKS_PER_CHANNEL),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD => Info::of(BANK_WIDTH),
        CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD => Info::of(card.simds_per_unit),
        CL_DEVICE_SIMD_WIDTH_AMD => Info::of(card.simd_width),
        CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD => Info::of(caps.vector_size / 4),
        CL_DEVICE_WAVEFRONT_WIDTH_AMD => Info::of(caps.sub_group_sizes.first()?),
        CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD => Info::of(caps.max_local_size as cl_uint),
        CL_DEVICE_LOCAL_MEM_BANKS_AMD => Info::of(card.local_memory_banks),
        CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD => Info::of(card.hardware_queues),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD => Info::of(card.preferred_block_size as usize),
        CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD => Info::of(caps.max_threads_per_block as usize),
        CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD => Info::of(card.constant_cache_size as usize),
        MAX_REAL_TIME_COMPUTE_QUEUES | MAX_REAL_TIME_COMPUTE_UNITS => Info::of(0u32),
        CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD => Info::of(false),
        // What turns the device's timestamps into nanoseconds since 1970.
        CL_DEVICE_PROFILING_TIMER_OFFSET_AMD => {
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            Info::of(now.wrapping_sub(device.screen.timestamp()))
        }
        _ => return None,
    })
}

/// Answers a query of `cl_nv_device_attribute_query`.
pub fn nvidia_attribute(device: &Device, name: cl_device_info) -> Option<Info> {
    let identity = device.screen.identity();
    let (card, pci) = (identity.nvidia_attributes.as_ref()?, identity.pci_address?);
    Some(match name {
        CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV => Info::of(card.compute_capability[0]),
        CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV => Info::of(card.compute_capability[1]),
        CL_DEVICE_REGISTERS_PER_BLOCK_NV => Info::of(card.registers_per_block),
        CL_DEVICE_WARP_SIZE_NV => Info::of(device.caps().sub_group_sizes.first()?),
        CL_DEVICE_GPU_OVERLAP_NV => Info::of(card.copy_engines > 0),
        CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV => Info::of(device.caps().has_watchdog),
        CL_DEVICE_INTEGRATED_MEMORY_NV => Info::of(card.is_integrated),
        ASYNC_ENGINE_COUNT => Info::of(card.copy_engines),
        PCI_BUS_ID => Info::of(cl_uint::from(pci.bus)),
        PCI_SLOT_ID => Info::of(cl_uint::from(pci.device) << 3 | cl_uint::from(pci.function)),
        PCI_DOMAIN_ID => Info::of(pci.domain),
        _ => return None,
    })
}
