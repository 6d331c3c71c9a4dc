//! Runs a kernel's groups.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use trefoil_compiler::abi::{LaunchHeader, MAX_ALIGNMENT};
use trefoil_compiler::native::{CPU_MARGIN, CpuKernel, CpuRun, CpuVariant, PAGE_SIZE};
use trefoil_pipe::{Error, HostMemory, Launch, Result};

use crate::contest::{Code, Contest};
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
    /// As the application gave it, and as the code runs it.
    given: LaunchHeader,
    header: LaunchHeader,
    block: HostMemory,
    local_size: u64,
    choice: Choice,
    /// The groups before this one have been run.
    first: u64,
}

/// Which of a kernel's codes a launch runs.
#[derive(Clone, Copy)]
enum Choice {
    Settled(Code),
    /// The one that leads, after heats in which each runs this many groups.
    AfterHeats(u64),
}

/// A shorter launch is over before a heat could be timed.
const SHORTEST_CONTEST_NS: f32 = 100_000.0;

/// The share of a thread's work that each code runs in a heat. It bounds what the slower can cost.
const HEAT_SHARE: u64 = 64;

/// With fewer groups, the slower code would run half of the launch.
const FEWEST_FOR_A_HEAT: u64 = 4;

pub fn run(launch: Launch<'_>, pool: &Pool, arena: &mut Arena) -> Result<()> {
    let program: Arc<dyn Any + Send + Sync> = launch.program.clone();
    let program: Arc<CpuProgram> = program.downcast().expect("the program is this driver's");
    let (given, history) = (launch.header(), &program.kernels[launch.kernel]);
    let kernel = history.code_for(&given);

    let mut header = grid::orient(given, kernel);
    let items: f32 = header.global_size.iter().map(|&size| size as f32).product();
    let expected = f32::from_bits(history.item_time.load(Relaxed)) * items;
    let lanes_would_idle = grid::lanes_would_idle(&header, kernel, pool.threads());
    let is_contested = kernel.is_contested && !lanes_would_idle;
    let holds_heats =
        is_contested && expected > SHORTEST_CONTEST_NS && history.contest.start_launch();
    let heat_share = HEAT_SHARE * u64::from(pool.threads());
    if !kernel.observes_groups {
        let least_groups = if holds_heats { heat_share } else { 1 };
        grid::regroup(&mut header, kernel, pool.threads(), least_groups);
    }
    let count = header.group_count.into_iter().try_fold(1, u64::checked_mul);
    let count = count.ok_or_else(|| Error::Failed("the grid has more than 2⁶⁴ groups".into()))?;
    let heat_size = (count / heat_share).max(1);
    let choice = if holds_heats && 2 * heat_size <= pool.first_piece(count) {
        Choice::AfterHeats(heat_size)
    } else {
        Choice::Settled(if lanes_would_idle { Code::Scalar } else { history.contest.leader() })
    };

    let block = HostMemory::allocate(launch.block.len())?;
    block.write(0, launch.block);
    block.write(0, bytemuck::bytes_of(&grid::orient(header, kernel)));
    let dynamic = u64::from(launch.dynamic_local_size).next_multiple_of(MAX_ALIGNMENT as u64);
    let mut groups = Groups {
        program: program.clone(),
        kernel: launch.kernel,
        given,
        header,
        block,
        local_size: kernel.local_size + dynamic,
        choice,
        first: 0,
    };
    // No thread would get two groups at once, so this one holds the launch's only heat.
    if holds_heats
        && count >= FEWEST_FOR_A_HEAT
        && matches!(choice, Choice::Settled(_))
        && let Some(code) = history.contest.claim_heat()
    {
        groups.hold_heat(code, 0, 1, arena)?;
        (groups.first, groups.choice) = (2, Choice::Settled(history.contest.leader()));
    }
    let count = count - groups.first;
    let time = pool.run(groups, count, expected > SOLO_TIME.as_nanos() as f32, arena)?;
    history.item_time.store((time.as_nanos() as f32 / items).to_bits(), Relaxed);
    Ok(())
}

impl Task for Groups {
    fn run(&self, units: Range<u64>, arena: &mut Arena) -> Result<()> {
        let mut groups = self.first + units.start..self.first + units.end;
        let size = match self.choice {
            Choice::Settled(code) => return self.run_as(code, groups, arena),
            Choice::AfterHeats(size) => size,
        };
        while 2 * size <= groups.end - groups.start
            && let Some(first) = self.contest().claim_heat()
        {
            self.hold_heat(first, groups.start, size, arena)?;
            groups.start += 2 * size;
        }
        self.run_as(self.contest().leader(), groups, arena)
    }
}

impl Groups {
    fn code(&self) -> &CpuKernel {
        self.program.kernels[self.kernel].code_for(&self.given)
    }

    fn contest(&self) -> &Contest {
        &self.program.kernels[self.kernel].contest
    }

    /// Runs `size` groups as `first`, and as many after them as its rival.
    fn hold_heat(&self, first: Code, start: u64, size: u64, arena: &mut Arena) -> Result<()> {
        let mut time = |code, start| {
            let since = Instant::now();
            self.run_as(code, start..start + size, arena).map(|()| since.elapsed())
        };
        let (own, rival) = (time(first, start)?, time(first.rival(), start + size)?);
        self.contest().record_heat(first, own, rival);
        Ok(())
    }

    fn run_as(&self, code: Code, mut groups: Range<u64>, arena: &mut Arena) -> Result<()> {
        let kernel = self.code();
        let _mode = FloatMode::enter(kernel.flushes_denormals);
        let [columns, rows, _] = self.header.group_count;
        while !groups.is_empty() {
            let (x, row) = (groups.start % columns, groups.start / columns);
            let first = [x, row % rows, row / rows];
            let run = grid::next_run(&self.header, kernel, first, groups.end - groups.start);
            groups.start += run.end_x - x;
            if let Some(variant) = kernel.scalar.as_ref().filter(|_| code == Code::Scalar) {
                self.call(variant, &CpuRun { step: 1, ..run }, 1, arena)?;
                continue;
            }
            for (variant, run) in grid::share_among_variants(kernel, run) {
                self.call(variant, &run, grid::live_chunks(kernel, &run), arena)?;
            }
        }
        Ok(())
    }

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
