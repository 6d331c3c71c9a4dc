//! The registers of a launch.

use std::sync::Arc;

use trefoil_hardware_amd::Scratch;
use trefoil_hardware_amd::pm4::{self, buffer, initiator, limits, rsrc2};
use trefoil_pipe::{Dispatch, Launch, ResourceUse, Result};
use trefoil_winsys_amdgpu::Buffer;

use crate::card::Card;
use crate::context::AmdContext;
use crate::error::from_winsys;
use crate::estimate::{Estimator, Probe};
use crate::footprint::Use;
use crate::program::{AmdProgram, Kernel, property};
use crate::resource::AmdResource;
use crate::scratch::ScratchLayout;
use crate::stream::Stream;

/// The most groups of one dispatch. With these, the hardware's count of groups stays within 64
/// bits.
pub const MAX_GROUPS: [u32; 3] = [u32::MAX, u16::MAX as u32, u16::MAX as u32];
const USER_SGPRS: usize = 16;

/// The bytes of its resources that a launch may reach.
pub fn uses<'a>(launch: &Launch<'a>) -> impl Iterator<Item = Use<'a>> + use<'a> {
    launch.resources.iter().map(|ResourceUse { resource, range, is_written }| {
        let buffer = AmdResource::buffer(resource);
        Use { buffer, range: range.start..range.end.min(buffer.size()), is_written: *is_written }
    })
}

impl AmdContext {
    pub fn record_launch(&mut self, launch: Launch<'_>) -> Result<()> {
        self.record_grid(launch, uses(&launch), None)
    }

    /// Records a launch with these uses of memory. Unless `costs` are given, they are its kernel's.
    pub fn record_grid<'a>(
        &mut self,
        launch: Launch<'_>,
        uses: impl Iterator<Item = Use<'a>>,
        costs: Option<&Arc<Estimator>>,
    ) -> Result<()> {
        let kernel = AmdProgram::kernel(&launch);
        let costs = costs.unwrap_or(&kernel.costs);
        let scratch = kernel.uses_scratch().then(|| self.scratch_for(kernel)).transpose()?;
        let code = AmdProgram::of(launch.program).code();
        let private = scratch.as_ref().map(|(buffer, _)| Use::written(buffer, 0..buffer.size()));
        let uses = Vec::from_iter(uses.map(|each| Use { ..each }).chain([code]).chain(private));
        let (shape, card) = (kernel.shape_of(&launch), self.card.clone());

        // Each slice is a command of its own, so a grid can span submissions.
        let mut dispatches = launch.dispatches(MAX_GROUPS).peekable();
        while let Some(whole) = dispatches.next() {
            let (groups, round) = (whole.group_count(), card.groups_per_round(whole.group_size));
            let mut done = 0;
            while done < groups {
                let estimate = self.make_time(costs, &shape, (groups - done).div_ceil(round))?;
                let slice = whole.slice(done, estimate.rounds_at_once().saturating_mul(round));
                done += slice.group_count();
                self.prepare_launch(&uses, launch.indirect)?;
                let kernarg = self.stage_kernarg(launch.kernarg, whole)?;
                let start =
                    [0, 1, 2].map(|dim| (slice.first_group[dim] - whole.first_group[dim]) as u32);
                let probe = Probe {
                    estimator: costs.clone(),
                    shape: shape.clone(),
                    estimate,
                    rounds: slice.group_count().div_ceil(round),
                    is_first: slice.first_group == [0; 3],
                    is_last: done == groups && dispatches.peek().is_none(),
                };
                self.batch.add_command(&uses, [probe], |stream| {
                    let mut registers = Registers { stream, card: &card };
                    registers.launch(&launch, kernarg, scratch.as_ref(), slice, start);
                })?;
            }
        }
        Ok(())
    }

    /// Gives the address of a copy of the kernarg segment for one dispatch.
    fn stage_kernarg(&mut self, kernarg: &[u8], dispatch: Dispatch) -> Result<u64> {
        let staging = self.batch.stage_arguments(kernarg.len())?;
        if dispatch.first_group == [0; 3] {
            staging.host.write(0, kernarg);
        } else {
            let mut patched = kernarg.to_vec();
            dispatch.patch(&mut patched);
            staging.host.write(0, &patched);
        }
        Ok(staging.address)
    }

    /// Gives a scratch buffer that is large enough for a kernel. All of a context's launches share it,
    /// and so wait for each other.
    fn scratch_for(&self, kernel: &Kernel) -> Result<(Arc<Buffer>, ScratchLayout)> {
        let layout =
            ScratchLayout::new(&self.card, kernel.descriptor.private_size, kernel.wave_size());
        Ok((self.scratch.at_least(layout.size).map_err(from_winsys)?, layout))
    }
}

/// Writes a dispatch's registers into a stream.
pub struct Registers<'a> {
    pub stream: &'a mut Stream,
    pub card: &'a Card,
}

impl Registers<'_> {
    /// Runs a slice of a launch, whose arguments are at `kernarg`.
    pub fn launch(
        &mut self,
        launch: &Launch<'_>,
        kernarg: u64,
        scratch: Option<&(Arc<Buffer>, ScratchLayout)>,
        slice: Dispatch,
        start: [u32; 3],
    ) {
        let kernel = AmdProgram::kernel(launch);
        let (scratch, tmpring_size) =
            scratch.map_or((0, 0), |(buffer, layout)| (buffer.address(), layout.register));
        self.stream.begin_dispatch();
        self.set_kernel(kernel, launch.dynamic_local_size);
        self.set_scratch(scratch, tmpring_size);
        self.set_user_data(kernel, kernarg, scratch);
        self.dispatch(kernel, slice, start);
    }

    fn set_kernel(&mut self, Kernel { entry, descriptor, .. }: &Kernel, dynamic_local_size: u32) {
        // Where a kernel uses its `local` arguments, the descriptor's size is padded to align them.
        let local_size = descriptor.local_size + dynamic_local_size;
        let local_units = local_size.div_ceil(rsrc2::LDS_UNIT) << rsrc2::LDS_SIZE_SHIFT;
        let stream = &mut *self.stream;
        stream.set(pm4::COMPUTE_PGM_LO, &pm4::split_aligned(*entry));
        stream.set(pm4::COMPUTE_PGM_RSRC1, &[descriptor.rsrc1, descriptor.rsrc2 | local_units]);
        if self.card.generation().has_rsrc3 {
            stream.set(pm4::COMPUTE_PGM_RSRC3, &[descriptor.rsrc3]);
        }
    }

    fn set_scratch(&mut self, address: u64, tmpring_size: u32) {
        let stream = &mut *self.stream;
        stream.set(pm4::COMPUTE_TMPRING_SIZE, &[tmpring_size]);
        if address != 0 && self.card.generation().scratch == Scratch::BaseRegister {
            stream.set(pm4::COMPUTE_DISPATCH_SCRATCH_BASE_LO, &pm4::split_aligned(address));
        }
    }

    /// Sets the first scalar registers of each wave. A kernel may ask for more than it reads.
    fn set_user_data(&mut self, kernel: &Kernel, kernarg: u64, scratch: u64) {
        let wishes: [(u32, &[u32]); 3] = [
            (property::PRIVATE_SEGMENT_BUFFER, &scratch_descriptor(self.card, kernel, scratch)),
            (property::KERNARG_SEGMENT_PTR, &pm4::split(kernarg)),
            (property::FLAT_SCRATCH_INIT, &pm4::split(scratch)),
        ];
        let values = wishes.iter().filter(|(wish, _)| kernel.has(*wish)).flat_map(|wish| wish.1);
        let mut words = [0; USER_SGPRS];
        words.iter_mut().zip(values).for_each(|(word, value)| *word = *value);
        let count = kernel.descriptor.rsrc2 >> rsrc2::USER_SGPR_SHIFT & rsrc2::USER_SGPR_MASK;
        self.stream.set(pm4::COMPUTE_USER_DATA_0, &words[..USER_SGPRS.min(count as usize)]);
    }

    /// The hardware counts the groups from `start` on, so a kernel need not know of slices.
    fn dispatch(
        &mut self,
        kernel: &Kernel,
        Dispatch { groups, group_size, .. }: Dispatch,
        start: [u32; 3],
    ) {
        let threads: u32 = group_size.iter().product();
        let limits = resource_limits(self.card, threads.div_ceil(kernel.wave_size()));
        let stream = &mut *self.stream;
        stream.set(pm4::COMPUTE_RESOURCE_LIMITS, &[limits]);
        stream.set(pm4::COMPUTE_NUM_THREAD_X, &group_size);
        if start != [0; 3] {
            stream.set(pm4::COMPUTE_START_X, &start);
        }
        stream.dispatch(
            [0, 1, 2].map(|dim| start[dim] + groups[dim]),
            initiator::COMPUTE_SHADER_EN
                | if start == [0; 3] { initiator::FORCE_START_AT_000 } else { 0 }
                | initiator::ORDER_MODE
                | if kernel.wave_size() == 32 { initiator::CS_W32_EN } else { 0 },
        );
    }
}

/// Describes scratch as a buffer without bounds, in which the words of a wave's work-items are
/// interleaved.
fn scratch_descriptor(card: &Card, kernel: &Kernel, address: u64) -> [u32; 4] {
    let (Scratch::Descriptor(format), 1..) = (card.generation().scratch, address) else {
        return [0; 4];
    };
    let [low, high] = pm4::split(address);
    let stride = (kernel.wave_size() / 8).ilog2() << buffer::INDEX_STRIDE_SHIFT;
    [
        low,
        high & buffer::BASE_ADDRESS_HI_MASK | buffer::SWIZZLE_ENABLE,
        !0,
        format | stride | buffer::ADD_TID_ENABLE,
    ]
}

/// Gives `COMPUTE_RESOURCE_LIMITS`, which says how groups of so many waves are spread over compute
/// units and their SIMDs.
fn resource_limits(card: &Card, waves: u32) -> u32 {
    let (generation, units) = (card.generation(), card.info().cu_active_number);
    let most_waves = generation.waves_per_unit.unwrap_or(0) * units.div_ceil(card.shader_arrays());
    let mut value = most_waves.min(limits::WAVES_PER_SH_MAX);
    if waves.is_multiple_of(4) {
        value |= limits::SIMD_DEST_CNTL;
    }
    if waves == 1 {
        value |= (generation.small_groups_per_unit - 1) << limits::CU_GROUP_COUNT_SHIFT;
        if !(units / card.active_engines).is_multiple_of(4) {
            value |= limits::FORCE_SIMD_DIST;
        }
    }
    value
}
