//! Runs a dispatch: one group at a time, and in a group one wave at a time.
//!
//! LLVM's disassembler names each instruction and its operands, so one table of semantics serves
//! every generation. An instruction is decoded once, into a closure.

mod access;
mod decode;
mod disassembler;
mod program;
mod scalar;
mod syntax;
mod units;
mod vector;
mod wave;

use std::ops::Range;

pub use program::Programs;

use crate::chip::{Chip, Generation};
use crate::drm::statistics;
use crate::gpu::clock::JobTimer;
use crate::gpu::memory::Memory;
use crate::{Checked, GARBAGE};
use access::texture::Descriptors;
use units::UnitCaches;
use wave::{State, Wave};

pub struct Axis {
    pub groups: Range<u32>,
    /// The threads of a group, and of the last group.
    pub full: u32,
    pub last: u32,
}

pub struct Scratch {
    /// Before GFX11 the shader gets the base from the driver, and this is 0.
    pub base: u64,
    pub waves: u32,
    pub wave_bytes: u32,
}

pub struct Launch {
    pub chip: &'static Chip,
    pub generation: Generation,
    pub entry: u64,
    pub wave_size: usize,
    pub axes: [Axis; 3],
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds_size: u32,
    /// Whether a group's waves are spread over the two compute units of a work-group processor.
    pub is_wgp_mode: bool,
    /// The first value of the MODE register.
    pub mode: u32,
    pub user_data: Vec<u32>,
    pub group_ids: [bool; 3],
    pub group_info: bool,
    pub thread_ids: usize,
    pub scratch: Option<Scratch>,
}

/// What the waves of a group share.
struct Group<'a, 'm> {
    launch: &'a Launch,
    memory: &'a mut Memory<'m>,
    lds: Vec<u8>,
    /// Only in WGP mode.
    caches: Option<UnitCaches>,
    results: Box<[vector::Results; 2]>,
    counts: Counts,
    descriptors: Descriptors,
}

/// What a dispatch has executed, over all of its waves.
#[derive(Default)]
struct Counts {
    scalar_instructions: u64,
    vector_instructions: u64,
    memory_transactions: u64,
}

impl Counts {
    fn report(&self, launch: &Launch) {
        // From GFX10 on, a vector instruction of 64 lanes is issued as two of 32.
        let passes = if launch.generation <= Generation::Gfx9 { 1 } else { launch.wave_size / 32 };
        let Counts { scalar_instructions: scalar, vector_instructions: vector, .. } = *self;
        statistics::add("instructions", (scalar + vector) as i64);
        statistics::add("issued_instructions", (scalar + vector * passes as u64) as i64);
        statistics::add("memory_transactions", self.memory_transactions as i64);
    }
}

/// Counts the time of a dispatch that is not run, as if its shader were a very short one.
pub fn skip(launch: &Launch, timer: &mut JobTimer) -> Checked {
    const INSTRUCTIONS: u64 = 32;
    let threads: u64 = launch.axes.iter().map(|axis| u64::from(axis.full)).product();
    let of_group = threads.div_ceil(launch.wave_size as u64) * INSTRUCTIONS;
    let groups = launch.axes.iter().map(|axis| axis.groups.len() as u64);
    timer.instructions(groups.fold(of_group, u64::saturating_mul), INSTRUCTIONS, of_group)
}

pub fn run(
    launch: &Launch,
    programs: &mut Programs,
    memory: &mut Memory,
    timer: &mut JobTimer,
) -> Checked {
    let mut program = programs.find(launch, memory);
    let lds = GARBAGE.to_le_bytes().repeat(launch.lds_size as usize / 4);
    memory.segments = Some(Vec::new());
    let mut group = Group {
        launch,
        memory,
        lds,
        caches: None,
        results: Box::default(),
        counts: Counts::default(),
        descriptors: Descriptors::default(),
    };
    let mut waves = Vec::new();
    let [x, y, z] = launch.axes.each_ref().map(|axis| axis.groups.clone());
    for id in z
        .flat_map(|z| y.clone().map(move |y| (y, z)))
        .flat_map(|(y, z)| x.clone().map(move |x| [x, y, z]))
    {
        let size: [u32; 3] = std::array::from_fn(|i| {
            let axis = &launch.axes[i];
            if id[i] + 1 == axis.groups.end { axis.last } else { axis.full }
        });
        let count = (size.iter().product::<u32>() as usize).div_ceil(launch.wave_size);
        waves.resize_with(count.max(waves.len()), || Wave::new(launch));
        let waves = &mut waves[..count];
        for (index, wave) in waves.iter_mut().enumerate() {
            wave.start(launch, id, size, index as u32)?;
        }
        group.caches = (launch.is_wgp_mode && count > 1).then(UnitCaches::default);
        let (mut of_group, mut barriers) = (0, 0);
        while waves.iter().any(|wave| wave.state != State::Ended) {
            let released = waves.iter().all(|wave| wave.state != State::Running);
            barriers += u64::from(released);
            for (index, wave) in waves.iter_mut().enumerate() {
                if wave.state == State::Running || (released && wave.state == State::AtBarrier) {
                    if let Some(caches) = &mut group.caches {
                        (caches.wave, caches.barriers) = (index, barriers);
                    }
                    let before = wave.executed;
                    wave.clock = timer.clock.ticks();
                    wave.state = program
                        .run(wave, &mut group)
                        .map_err(|violation| format!("group {id:?}: {violation}"))?;
                    of_group += wave.executed - before;
                    timer.instructions(wave.executed - before, wave.executed, of_group)?;
                }
            }
        }
    }
    group.memory.segments = None;
    group.counts.report(launch);
    group.descriptors.dump();
    Ok(())
}
