//! Turns the registers at a dispatch into a launch.

use super::registers::{self as reg, Registers};
use crate::chip::{Chip, Generation};
use crate::settings::{self, SETTINGS};
use crate::shader::{Axis, Launch, Scratch};
use crate::{Checked, GARBAGE, bit, field, join};

pub fn dump(registers: &Registers, [x, y, z]: [u32; 3], initiator: u32) {
    let Some(path) = &SETTINGS.dump else { return };
    let packet = [
        ("COMPUTE_DISPATCH_INITIATOR", initiator),
        ("COMPUTE_DIM_X", x),
        ("COMPUTE_DIM_Y", y),
        ("COMPUTE_DIM_Z", z),
    ];
    let all = packet.into_iter().chain(registers.iter());
    let words: Vec<_> = all.map(|(name, value)| format!("{name}={value:#x}")).collect();
    settings::append(path, &(words.join(" ") + "\n"));
}

fn require(condition: bool, violation: &str) -> Checked {
    if condition { Ok(()) } else { Err(violation.into()) }
}

pub fn launch(
    chip: &'static Chip,
    registers: &Registers,
    size: [u32; 3],
    initiator: u32,
) -> Checked<Launch> {
    let generation = chip.generation;
    let is_gcn = generation <= Generation::Gfx9;
    // GFX12's PING_PONG_EN only turns the order of the groups round.
    let ping_pong = u32::from(generation == Generation::Gfx12) << 12;
    let known_bits = if is_gcn { 0x0067 } else { 0xa067 | ping_pong };
    require(initiator & !known_bits == 0, "COMPUTE_DISPATCH_INITIATOR has unknown bits")?;
    require(bit(initiator, 0), "COMPUTE_SHADER_EN is not set")?;
    let wave_size = if bit(initiator, 15) { 32 } else { 64 };
    let (rsrc1, rsrc2) = (registers.get(reg::PGM_RSRC1)?, registers.get(reg::PGM_RSRC2)?);
    registers.get(reg::RESOURCE_LIMITS)?;
    require(registers.get(reg::STATIC_THREAD_MGMT_SE0)? != 0, "no compute unit is enabled")?;
    if !is_gcn {
        registers.get(reg::PGM_RSRC3)?;
    }
    // Mesa sets PRIV on GFX11.0, where the saving of waves needs it. It changes only traps and halts.
    require(
        !bit(rsrc1, 20) || chip.ip_version >> 8 == 0x0b00,
        "privileged waves are not simulated",
    )?;
    require(field(rsrc2, 24, 7) == 0, "exceptions are not simulated")?;

    let axes = axes(generation, registers, size, initiator)?;
    let threads: u64 = axes.iter().map(|axis| u64::from(axis.full)).product();
    require((1..=1024).contains(&threads), "a group must have 1 to 1024 threads")?;
    let waves = (threads as u32).div_ceil(wave_size);

    let vgprs = (field(rsrc1, 0, 6) + 1) * if wave_size == 32 { 8 } else { 4 };
    require(vgprs <= 256, "COMPUTE_PGM_RSRC1 asks for more than 256 VGPRs")?;
    let is_wgp_mode = !is_gcn && bit(rsrc1, 29);
    let simds = if is_gcn || is_wgp_mode { 4 } else { 2 };
    // From GFX10.3 on, a SIMD gives its registers out in 64ths.
    let file = chip.simd_vgprs * chip.wave_size() / wave_size;
    let granule = if chip.ip_version >= 0x0a_03_00 { file / 64 } else { 1 };
    let fits = waves.div_ceil(simds) * vgprs.next_multiple_of(granule) <= file;
    require(fits, "the group's VGPRs do not fit in a compute unit")?;
    let lds_size = field(rsrc2, 15, 9) * 512;
    require(lds_size <= 65536, "COMPUTE_PGM_RSRC2 asks for more than 64 KiB of LDS")?;
    let user_count = field(rsrc2, 1, 5);
    require(user_count <= 16, "COMPUTE_PGM_RSRC2 asks for more than 16 user SGPRs")?;
    let user_data = |index| registers.find(reg::USER_DATA_0 + 4 * index).unwrap_or(GARBAGE);
    // GFX12 has no DX10_CLAMP or IEEE_MODE.
    let options = field(rsrc1, 21, 1) << 8 | field(rsrc1, 23, 1) << 9;
    let mode = field(rsrc1, 12, 8) | if generation < Generation::Gfx12 { options } else { 0 };

    Ok(Launch {
        chip,
        generation,
        entry: shifted_address(registers, reg::PGM_LO, reg::PGM_HI)?,
        wave_size: wave_size as usize,
        axes,
        vgprs,
        sgprs: if is_gcn { (field(rsrc1, 6, 4) + 1) * 8 } else { 106 },
        lds_size,
        is_wgp_mode,
        mode,
        user_data: (0..user_count).map(user_data).collect(),
        group_ids: [7, 8, 9].map(|index| bit(rsrc2, index)),
        group_info: bit(rsrc2, 10),
        thread_ids: field(rsrc2, 11, 2).min(2) as usize + 1,
        scratch: bit(rsrc2, 0).then(|| scratch(chip, registers, waves)).transpose()?,
    })
}

/// Such registers hold bits 8 to 47.
fn shifted_address(registers: &Registers, low: u32, high: u32) -> Checked<u64> {
    Ok(join(registers.get(low)?, registers.get(high)? & 0xff) << 8)
}

fn axes(
    generation: Generation,
    registers: &Registers,
    size: [u32; 3],
    initiator: u32,
) -> Checked<[Axis; 3]> {
    let (has_partial, starts_at_zero, counts_threads) =
        (bit(initiator, 1), bit(initiator, 2), bit(initiator, 5));
    let start = if starts_at_zero { [0; 3] } else { registers.get_xyz(reg::START_X)? };
    let threads = registers.get_xyz(reg::NUM_THREAD_X)?;
    let axes: [Axis; 3] = std::array::from_fn(|i| {
        // On GFX12 the top bits ask for tiles of threads, which only changes their order.
        let full =
            field(threads[i], 0, if generation == Generation::Gfx12 && i < 2 { 13 } else { 16 });
        let (end, last) = match counts_threads && full > 0 {
            true => (size[i].div_ceil(full), size[i].wrapping_sub(1) % full + 1),
            false => (size[i], if has_partial { field(threads[i], 16, 16) } else { full }),
        };
        Axis { groups: start[i]..end, full, last }
    });
    let sound = axes.iter().all(|axis| axis.full == 0 || (1..=axis.full).contains(&axis.last));
    require(sound, "NUM_THREAD_PARTIAL must be from 1 to NUM_THREAD_FULL")?;
    Ok(axes)
}

fn scratch(chip: &Chip, registers: &Registers, group_waves: u32) -> Checked<Scratch> {
    let ring = registers.get(reg::TMPRING_SIZE)?;
    let waves = field(ring, 0, 12);
    require(waves >= group_waves, "COMPUTE_TMPRING_SIZE has too few waves for one group")?;
    Ok(match chip.generation {
        generation @ (Generation::Gfx11 | Generation::Gfx12) => Scratch {
            base: shifted_address(registers, reg::SCRATCH_BASE_LO, reg::SCRATCH_BASE_HI)?,
            waves: waves * chip.shader_engines(),
            wave_bytes: field(ring, 12, if generation == Generation::Gfx11 { 15 } else { 18 })
                * 256,
        },
        _ => Scratch { base: 0, waves, wave_bytes: field(ring, 12, 13) * 1024 },
    })
}
