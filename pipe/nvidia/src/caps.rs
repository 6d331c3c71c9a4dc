//! What a card is and can do.

use trefoil_abi::NvptxTarget;
use trefoil_pipe::{
    ComputeCaps, DeviceKind, HostMemoryAccess, Identity, ImageCaps, NvidiaAttributes, PciAddress,
};
use trefoil_winsys_cuda::Attribute::*;
use trefoil_winsys_cuda::{Device, Error, Result};

pub fn target(device: Device) -> Result<NvptxTarget> {
    match device.attribute(CapabilityMajor)? * 10 + device.attribute(CapabilityMinor)? {
        // Earlier cards lack the memory model, and kernel parameters of over 4 KiB.
        capability @ ..70 => Err(Error::Failed(format!(
            "{} is sm_{capability}, and sm_70 is needed",
            device.name()?
        ))),
        capability => Ok(NvptxTarget { capability }),
    }
}

pub fn max_groups(device: Device) -> Result<[u32; 3]> {
    Ok([device.attribute(MaxGridX)?, device.attribute(MaxGridY)?, device.attribute(MaxGridZ)?])
}

pub fn identity(device: Device) -> Result<Identity> {
    Ok(Identity {
        kind: DeviceKind::Gpu,
        name: device.name()?,
        vendor: "NVIDIA Corporation".into(),
        vendor_id: 0x10de,
        pci_address: Some(PciAddress {
            domain: device.attribute(PciDomain)?,
            bus: device.attribute(PciBus)? as u8,
            device: device.attribute(PciDevice)? as u8,
            function: 0,
        }),
        uuid: Some(device.uuid()?),
        nvidia_attributes: Some(NvidiaAttributes {
            compute_capability: [
                device.attribute(CapabilityMajor)?,
                device.attribute(CapabilityMinor)?,
            ],
            registers_per_block: device.attribute(MaxRegistersPerBlock)?,
            copy_engines: device.attribute(CopyEngines)?,
            is_integrated: device.attribute(IsIntegrated)? != 0,
        }),
        amd_attributes: None,
    })
}

pub fn compute_caps(device: Device) -> Result<ComputeCaps> {
    let memory = device.memory_size()?;
    Ok(ComputeCaps {
        compute_units: device.attribute(Multiprocessors)?,
        clock_mhz: device.attribute(ClockKhz)? / 1000,
        vector_size: 4,
        max_grid_size: [u64::MAX; 3],
        max_block_size: [
            device.attribute(MaxBlockX)?,
            device.attribute(MaxBlockY)?,
            device.attribute(MaxBlockZ)?,
        ],
        max_threads_per_block: device.attribute(MaxThreadsPerBlock)?,
        sub_group_sizes: vec![device.attribute(WarpSize)?],
        independent_sub_groups: true,
        max_global_size: memory,
        max_allocation_size: memory / 4,
        max_constant_size: 16 << 20,
        max_local_size: device.attribute(MaxSharedMemory)?.into(),
        max_private_size: 511 << 10,
        max_arguments_size: 4096,
        cache_size: device.attribute(L2Size)?.into(),
        cache_line_size: 128,
        dedicated_local_memory: true,
        host_memory: if device.attribute(SharesHostAddresses)? != 0 {
            HostMemoryAccess::Remote
        } else {
            HostMemoryAccess::None
        },
        device_pointers: true,
        error_correction: device.attribute(HasEcc)? != 0,
        timer_resolution_ns: 1000,
        fp16: true,
        fp64: true,
        fused_multiply_add: true,
        fp32_denormals: true,
        int64_atomics: true,
        images: Some(ImageCaps {
            max_2d_size: 32768,
            max_3d_size: 2048,
            max_array_size: 2048,
            max_buffer_size: 1 << 27,
            alignment: 1,
            packed_formats: false,
        }),
        opencl_c_2: true,
        pipes: true,
        device_enqueue: false,
        has_watchdog: device.attribute(HasTimeLimit)? != 0,
        queue_priorities: true,
        partitionable: false,
        imports_dma_bufs: false,
        exports_sync_files: false,
    })
}
