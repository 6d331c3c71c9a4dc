//! What a card is and can do, from what the kernel reports.

use trefoil_abi::GPU_MAX_GROUP_SIZE;
use trefoil_abi::{AmdgpuTarget, Target};
use trefoil_hardware_amd::image::Surface;
use trefoil_pipe::{AmdAttributes, ComputeCaps, DeviceKind, HostMemoryAccess, Identity, ImageCaps};
use trefoil_winsys_amdgpu::Engine;

use crate::card::Card;
use crate::program::PREFERRED_GROUP_SIZE;

/// libdrm's list of the names that cards are sold under.
const BOARD_NAMES: &str = "/usr/share/libdrm/amdgpu.ids";
const LOCAL_SIZE: u64 = 64 << 10;

pub fn identity(card: &Card) -> Identity {
    let (info, generation) = (card.info(), card.generation());
    let names = std::fs::read_to_string(BOARD_NAMES).unwrap_or_default();
    let name = board_name(&names, info.device_id, info.pci_rev).unwrap_or("AMD Radeon Graphics");
    let pci = card.device.info().pci_address;
    Identity {
        kind: DeviceKind::Gpu,
        name: format!("{name} ({})", card.chip.processor),
        vendor: "Advanced Micro Devices, Inc.".into(),
        vendor_id: 0x1002,
        pci_address: Some(pci),
        nvidia_attributes: None,
        // The UUID is that of Mesa's OpenGL and Vulkan drivers, since programs match devices by it.
        uuid: Some(bytemuck::cast([
            pci.domain,
            pci.bus.into(),
            pci.device.into(),
            pci.function.into(),
        ])),
        amd_attributes: Some(AmdAttributes {
            board_name: name.into(),
            device_id: info.device_id,
            gfxip: generation.version,
            simds_per_unit: generation.simds_per_unit,
            simd_width: generation.simd_width,
            memory_channels: info.vram_bit_width / generation.channel_width,
            local_memory_banks: generation.local_memory_banks,
            constant_cache_size: 16 << 10,
            preferred_block_size: PREFERRED_GROUP_SIZE,
            hardware_queues: match card.engine() {
                Engine::Graphics => 1,
                _ => card.device.info().compute_rings,
            },
        }),
    }
}

/// Looks a card up in libdrm's list, where each line has a device id, a revision and a name.
fn board_name(list: &str, device: u32, revision: u32) -> Option<&str> {
    let ids = format!("{device:04X},\t{revision:02X},\t");
    list.lines().find_map(|line| line.strip_prefix(&ids))
}

pub fn compute_caps(card: &Card) -> ComputeCaps {
    let (info, generation) = (card.info(), card.generation());
    let max_allocation_size = card.heap_size() / 4;
    let max_wave_scratch = generation.max_scratch_units * generation.scratch_unit;
    ComputeCaps {
        compute_units: info.cu_active_number,
        clock_mhz: (info.max_engine_clock / 1000) as u32,
        vector_size: 4,
        max_grid_size: [u64::MAX; 3],
        max_block_size: [GPU_MAX_GROUP_SIZE; 3],
        max_threads_per_block: GPU_MAX_GROUP_SIZE,
        sub_group_sizes: Target::Amdgpu(AmdgpuTarget::new(card.chip.processor)).sub_group_sizes(),
        independent_sub_groups: true,
        max_global_size: card.heap_size(),
        max_allocation_size,
        max_constant_size: max_allocation_size,
        max_local_size: LOCAL_SIZE,
        max_private_size: (max_wave_scratch / card.wave_size()).into(),
        max_arguments_size: 4096,
        cache_size: (u64::from(info.num_tcc_blocks) * card.chip.cache_block) << 10,
        cache_line_size: generation.cache_line_size,
        dedicated_local_memory: true,
        host_memory: match card.device.info().is_integrated() {
            true => HostMemoryAccess::Unified,
            false => HostMemoryAccess::Remote,
        },
        device_pointers: true,
        error_correction: false,
        timer_resolution_ns: card.nanoseconds(1).max(1) as u32,
        fp16: true,
        fp64: true,
        fused_multiply_add: true,
        fp32_denormals: generation.has_fast_fma,
        int64_atomics: true,
        images: Some(ImageCaps {
            max_2d_size: 16384,
            max_3d_size: 2048,
            max_array_size: 2048,
            max_buffer_size: 1 << 27,
            alignment: Surface::ALIGNMENT,
            packed_formats: true,
        }),
        opencl_c_2: true,
        pipes: true,
        device_enqueue: false,
        has_watchdog: true,
        queue_priorities: true,
        partitionable: false,
        imports_dma_bufs: true,
        exports_sync_files: true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_board_is_named_by_its_id_and_revision() {
        let list = "# ids\n1.0.0\n687F,\tC0,\tFirst\n687F,\tC1,\tSecond, with a comma\n";
        assert_eq!(board_name(list, 0x687f, 0xc1), Some("Second, with a comma"));
        assert_eq!(board_name(list, 0x687f, 0xc2), None);
    }
}
