//! Runs a kernel's groups.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use trefoil_compiler::abi::{LaunchHeader, MAX_ALIGNMENT};
use trefoil_compiler::native::{CPU_MARGIN, CpuRun, CpuVariant, PAGE_SIZE};
use trefoil_pipe::{Error, HostMemory, Launch, Result};

use crate::float_mode::FloatMode;
use crate::grid;
use crate::pool::{Pool, SOLO_TIME, Task};
use crate::program::CpuProgram;

/// One thread's local memory, private arrays and barrier state.
#[derive(Default)]
pub struct Arena(Option<HostMemory>);

impl Arena {
    /// A larger one is not kept from one task to the next.
    const KEPT_SIZE: usize = 64 << 20;

    fn reserve(&mut self, size: usize) -> Result<*mut u8> {
        let memory = match self.0.take() {
            Some(memory) if memory.len() >= size => memory,
            _ => HostMemory::allocate_pages(size.max(256 << 10))?,
        };
        Ok(self.0.insert(memory).as_ptr())
    }

    pub fn trim(&mut self) {
        self.0.take_if(|memory| memory.len() > Self::KEPT_SIZE);
    }
}

struct Groups {
    program: Arc<CpuProgram>,
    kernel: usize,
    header: LaunchHeader,
    block: HostMemory,
    local_size: u64,
}

pub fn run(launch: Launch<'_>, pool: &Pool, arena: &mut Arena) -> Result<()> {
    let program: Arc<dyn Any + Send + Sync> = launch.program.clone();
    let program: Arc<CpuProgram> = program.downcast().expect("the program is this driver's");
    let kernel = &program.kernels[launch.kernel];

    let mut header = launch.header();
    if !kernel.observes_groups {
        grid::regroup(&mut header, kernel, pool.threads());
    }
    let block = HostMemory::allocate(launch.block.len())?;
    block.write(0, launch.block);
    block.write(0, bytemuck::bytes_of(&header));

    let count = header.group_count.into_iter().try_fold(1, u64::checked_mul);
    let count = count.ok_or_else(|| Error::Failed("the grid has more than 2⁶⁴ groups".into()))?;
    let dynamic = u64::from(launch.dynamic_local_size).next_multiple_of(MAX_ALIGNMENT as u64);
    let groups = Groups {
        program: program.clone(),
        kernel: launch.kernel,
        header,
        block,
        local_size: kernel.local_size + dynamic,
    };

    let items: f32 = header.global_size.iter().map(|&size| size as f32).product();
    let item_time = &program.item_times[launch.kernel];
    let looks_long = f32::from_bits(item_time.load(Relaxed)) * items > SOLO_TIME.as_nanos() as f32;
    let time = pool.run(groups, count, looks_long, arena)?;
    item_time.store((time.as_nanos() as f32 / items).to_bits(), Relaxed);
    Ok(())
}

impl Task for Groups {
    fn run(&self, mut groups: Range<u64>, arena: &mut Arena) -> Result<()> {
        let kernel = &self.program.kernels[self.kernel];
        let [columns, rows, _] = self.header.group_count;
        let _mode = FloatMode::enter(kernel.flushes_denormals);
        while !groups.is_empty() {
            let (x, row) = (groups.start % columns, groups.start / columns);
            let run = grid::next_run(
                &self.header,
                kernel,
                [x, row % rows, row / rows],
                groups.end - groups.start,
            );
            groups.start += run.end_x - x;
            for (variant, run) in grid::share_among_variants(kernel, run) {
                self.call(variant, &run, grid::live_chunks(kernel, &run), arena)?;
            }
        }
        Ok(())
    }
}

impl Groups {
    fn call(
        &self,
        variant: &CpuVariant,
        run: &CpuRun,
        chunks: u64,
        arena: &mut Arena,
    ) -> Result<()> {
        // A chunk's size is a multiple of the alignment of each of its arrays.
        let alignment = 1 << (variant.private_size | PAGE_SIZE as u64).trailing_zeros();
        let private = (CPU_MARGIN + self.local_size + CPU_MARGIN).next_multiple_of(alignment);
        let state =
            chunks.saturating_mul(variant.private_size).saturating_add(private + CPU_MARGIN);
        let start = arena.reserve(state.saturating_add(chunks * variant.state_size) as usize)?;
        let [local, private, state] =
            [CPU_MARGIN, private, state].map(|offset| start.wrapping_add(offset as usize));
        let entry = self.program.entry(variant);
        // SAFETY: generated code, called as CpuEntry says, with an arena that is this thread's
        // alone. What the kernel does through its arguments is the application's affair.
        unsafe { entry(self.block.as_ptr(), local, private, state, run) };
        Ok(())
    }
}
