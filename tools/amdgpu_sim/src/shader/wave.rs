//! A wave's registers.

use super::Launch;
use crate::chip::Generation;
use crate::{Checked, GARBAGE, field, join};

/// One vector register: a word for each lane.
pub type Row = [u32; 64];

/// Rows beyond the VGPRs: each lane's number, and room for four operands of two rows.
pub const LANE_IDS: usize = 256;
pub const OPERAND_ROWS: usize = 258;
const ROWS: usize = OPERAND_ROWS + 8;

/// Special registers are kept beyond the SGPRs.
pub const VCC: u8 = 106;
pub const FLAT_SCRATCH: u8 = 108;
pub const M0: u8 = 110;
pub const EXEC: u8 = 112;
pub const SCC: u8 = 114;
pub const MODE: u8 = 115;
/// Takes what is written to `null`.
pub const DISCARD: u8 = 128;
/// The first of the trap handler's 16 registers, in which GFX12 gives a group its ids.
pub const TTMP: u8 = 160;

/// Where Linux puts LDS and scratch among flat addresses. Each is 4 GiB.
pub const SHARED_APERTURE: u64 = 0x2000 << 48;
pub const PRIVATE_APERTURE: u64 = 0x1000 << 48;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

#[repr(C, align(64))]
pub struct Wave {
    pub rows: [Row; ROWS],
    scalars: [u32; 257],
    pub size: usize,
    /// Which operands M0 is added to: the three sources and the destination.
    pub indexed_operands: u32,
    /// Where its slot is in the scratch buffer, before GFX11.
    pub scratch_offset: u64,
    pub pc: u64,
    pub state: State,
    /// The instructions that it has run.
    pub executed: u64,
    /// The GPU's timestamp counter at the start of the wave's turn.
    pub clock: u64,
}

impl Wave {
    pub fn new(launch: &Launch) -> Self {
        let mut rows = [[GARBAGE; 64]; ROWS];
        rows[LANE_IDS] = std::array::from_fn(|lane| lane as u32);
        let size = launch.wave_size;
        Wave {
            rows,
            scalars: [0; 257],
            size,
            indexed_operands: 0,
            scratch_offset: 0,
            pc: 0,
            state: State::Ended,
            executed: 0,
            clock: 0,
        }
    }

    /// Becomes wave number `index` of a group.
    pub fn start(
        &mut self,
        launch: &Launch,
        group: [u32; 3],
        size: [u32; 3],
        index: u32,
    ) -> Checked {
        (self.pc, self.state, self.indexed_operands) = (launch.entry, State::Running, 0);
        self.executed = 0;
        self.scalars.fill(GARBAGE);
        self.set_scc(false);
        self.set_mode(launch.mode)?;
        let (first, threads) = (index * self.size as u32, size.iter().product::<u32>());
        let lanes = (threads - first).min(self.size as u32);
        self.set_pair(EXEC, !0 >> (64 - lanes));

        // Waves take the last scratch slots, so that too small a buffer is found.
        let scratch = launch
            .scratch
            .as_ref()
            .map(|s| s.base + u64::from(s.waves - 1 - index) * u64::from(s.wave_bytes));
        self.scratch_offset = scratch.unwrap_or(0);
        let since_gfx11 = launch.generation >= Generation::Gfx11;
        if let (true, Some(address)) = (since_gfx11, scratch) {
            self.set_pair(FLAT_SCRATCH, address);
        }
        let first_wave = u32::from(index == 0) << 31;
        let (position, ids_in_sgprs) = match launch.generation {
            Generation::Gfx8 | Generation::Gfx9 => (first_wave | index << 6, launch.group_ids),
            Generation::Gfx10 | Generation::Gfx11 => (first_wave | index << 20, launch.group_ids),
            Generation::Gfx12 => {
                self.set_group_in_ttmps(launch, group, index);
                (0, [false; 3])
            }
        };
        let info = position | threads.div_ceil(self.size as u32);
        let values = (launch.user_data.iter().copied())
            .chain(group.into_iter().zip(ids_in_sgprs).filter_map(|(id, on)| on.then_some(id)))
            .chain(launch.group_info.then_some(info))
            .chain(scratch.filter(|_| !since_gfx11).map(|offset| offset as u32));
        self.scalars.iter_mut().zip(values).for_each(|(register, value)| *register = value);

        let mut ids = [first % size[0], first / size[0] % size[1], first / size[0] / size[1]];
        for lane in 0..lanes as usize {
            let enabled = &ids[..launch.thread_ids];
            if since_gfx11 {
                self.rows[0][lane] = enabled.iter().rfold(0, |packed, id| packed << 10 | id);
            } else {
                self.rows.iter_mut().zip(enabled).for_each(|(row, &id)| row[lane] = id);
            }
            for (id, size) in ids.iter_mut().zip(size) {
                *id += 1;
                if *id < size {
                    break;
                }
                *id = 0;
            }
        }
        Ok(())
    }

    fn set_group_in_ttmps(&mut self, launch: &Launch, [x, y, z]: [u32; 3], wave_index: u32) {
        let [_, has_y, has_z] = launch.group_ids;
        if has_y || has_z {
            self.set(TTMP + 7, y & 0xffff | if has_z { z << 16 } else { 0 });
        }
        self.set(TTMP + 8, u32::from(has_y || has_z) << 30 | wave_index << 25);
        self.set(TTMP + 9, x);
    }

    #[inline]
    pub fn get(&self, register: u8) -> u32 {
        self.scalars[usize::from(register)]
    }

    #[inline]
    pub fn set(&mut self, register: u8, value: u32) {
        self.scalars[usize::from(register)] = value;
    }

    #[inline]
    pub fn pair(&self, first: u8) -> u64 {
        join(self.get(first), self.scalars[usize::from(first) + 1])
    }

    #[inline]
    pub fn set_pair(&mut self, first: u8, value: u64) {
        self.set(first, value as u32);
        self.scalars[usize::from(first) + 1] = (value >> 32) as u32;
    }

    /// A bit for each lane.
    #[inline]
    pub fn mask(&self, first: u8) -> u64 {
        if self.size == 32 { self.get(first).into() } else { self.pair(first) }
    }

    #[inline]
    pub fn set_mask(&mut self, first: u8, mask: u64) {
        if self.size == 32 { self.set(first, mask as u32) } else { self.set_pair(first, mask) }
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.exec() == !0 >> (64 - self.size)
    }

    #[inline]
    pub fn scc(&self) -> bool {
        self.get(SCC) != 0
    }

    #[inline]
    pub fn set_scc(&mut self, value: bool) {
        self.set(SCC, value.into());
    }

    pub fn set_mode(&mut self, mode: u32) -> Checked {
        self.set(MODE, mode);
        match field(mode, 0, 4) {
            0 => Ok(()),
            _ => Err("only rounding to nearest is simulated".into()),
        }
    }
}

/// The lanes whose bits are set.
#[inline]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
