//! What the driver says about itself and the card.

use std::sync::atomic::Ordering::Relaxed;

use super::vm::{HIGH_ADDRESSES, LOW_ADDRESSES};
use super::{Argument, File, INVALID, Result, require};
use crate::chip::{Chip, GTT_SIZE, Generation};
use crate::{fail, field};

/// The rings of the graphics and the compute block. There is no SDMA or video block.
pub const RING_COUNTS: [u32; 2] = [1, 4];
pub const IB_ALIGNMENT: u32 = 32;

pub fn version(_: &File, argument: &mut Argument) -> Result {
    for (offset, text) in [(16, "amdgpu"), (32, "20150101"), (48, "AMD GPU")] {
        let [room, address]: [u64; 2] = argument.get(offset);
        if address != 0 {
            argument.write(address, &text.as_bytes()[..text.len().min(room as usize)])?;
        }
        argument.set(offset, text.len())?;
    }
    argument.set(0, [3, 49, 0])
}

pub fn capability(_: &File, argument: &mut Argument) -> Result {
    let value: u64 = match argument.get::<u64>(0) {
        // PRIME import and export.
        0x05 => 3,
        // Monotonic timestamps, modifiers, and both kinds of syncobj.
        0x06 | 0x10 | 0x13 | 0x14 => 1,
        0x01..=0x12 => 0,
        _ => return Err(INVALID),
    };
    argument.set(8, value)
}

fn words(values: &[u64]) -> Vec<u32> {
    bytemuck::cast_slice(values).to_vec()
}

pub fn query(file: &File, argument: &mut Argument) -> Result {
    let address: u64 = argument.get(0);
    let [size, query, subject, second]: [u32; 4] = argument.get(8);
    require(size > 0 && address != 0, libc::EINVAL)?;
    let (card, chip) = (file.card, file.card.chip);
    let [hidden, visible, gtt] = card.usage.each_ref().map(|usage| usage.load(Relaxed));
    let heap = |size: u64, used| [size, size, used, size / 4 * 3];
    let rings = RING_COUNTS.get(subject as usize);

    let answer = match query {
        0x00 => vec![1], // ACCEL_WORKING
        0x02 => match rings {
            // HW_IP_INFO
            Some(rings) => {
                let (ip, rings) = (chip.ip_version, (1 << rings) - 1);
                vec![ip >> 16, 0, 0, 0, IB_ALIGNMENT, IB_ALIGNMENT, rings, ip]
            }
            None => require(subject < 9, libc::EINVAL).map(|()| vec![0; 8])?,
        },
        0x03 => vec![rings.is_some().into()], // HW_IP_COUNT
        0x05 => words(&[file.card.clock.ticks()]), // TIMESTAMP
        0x0e => vec![468, 53],                // FW_VERSION
        0x0f | 0x18 | 0x1e => vec![0, 0],     // bytes moved, evictions, CPU page faults
        0x10 => words(&[hidden + visible]),   // VRAM_USAGE
        0x11 => words(&[gtt]),                // GTT_USAGE
        0x13 => vec![0; 8],                   // GDS_CONFIG
        0x14 => words(&[chip.vram_size, chip.visible_vram_size(), GTT_SIZE]), // VRAM_GTT
        0x15 => {
            // READ_MMR_REG, of GB_ADDR_CONFIG
            require([subject, second] == [0x263e, 1], libc::EFAULT)?;
            vec![chip.address_config]
        }
        0x16 => device(chip),      // DEV_INFO
        0x17 => words(&[visible]), // VIS_VRAM_USAGE
        0x19 => {
            // MEMORY
            let vram = heap(chip.vram_size, hidden + visible);
            words(&[vram, heap(chip.visible_vram_size(), visible), heap(GTT_SIZE, gtt)].concat())
        }
        0x1f => vec![card.resets.load(Relaxed)], // VRAM_LOST_COUNTER
        0x21 => vec![0; 48],                     // VIDEO_CAPS
        0x22.. => return Err(INVALID),
        _ => fail(format!("the AMDGPU_INFO query {query:#x} is not simulated")),
    };
    let bytes: &[u8] = bytemuck::cast_slice(&answer);
    argument.write(address, &bytes[..bytes.len().min(size as usize)])
}

/// `drm_amdgpu_info_device`
fn device(chip: &Chip) -> Vec<u32> {
    let (engines, arrays) = (chip.shader_engines, chip.arrays_per_engine);
    let mut units = [0; 16];
    for (engine, array) in (0..engines).flat_map(|e| (0..arrays).map(move |a| (e, a))) {
        units[(engine % 4 * 4 + engine / 4 * 2 + array) as usize] =
            field(!0, 0, chip.units_per_array);
    }
    let wave_size = if chip.generation == Generation::Gfx9 { 64 } else { 32 };
    [
        &[chip.device_id, 0, chip.external_revision, chip.pci_revision, chip.family][..],
        &[engines, arrays, chip.counter_khz],
        &words(&[chip.engine_mhz * 1000, chip.memory_mhz * 1000]),
        &[engines * arrays * chip.units_per_array, 0],
        &units,
        &[field(!0, 0, chip.render_backends), chip.render_backends, 8, 0],
        &words(&[chip.is_apu.into(), LOW_ADDRESSES.start, LOW_ADDRESSES.end]),
        // Address alignment, fragment size, page size, constant engine memory.
        &[4096, 2 << 20, 4096, 0],
        &[chip.vram_type, chip.vram_width, 0, 1],
        // Geometry buffers.
        &[0; 12],
        &[wave_size, 256, chip.units_per_array, chip.l2_blocks, 32, 1792, 32, 0],
        &units,
        &words(&[HIGH_ADDRESSES.start, HIGH_ADDRESSES.end, 0, 0]),
    ]
    .concat()
}
