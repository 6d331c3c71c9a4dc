//! Finds the code that suits a launch, and has it compiled if there is none yet.
//!
//! A whole program has code for any launch, which stands in until a better one has proved worth making.

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use trefoil_abi::cpu::{Code, Entry, MAX_GROUP_SIZE, Template};
use trefoil_abi::launch::{BufferArgument, ImageArgument};
use trefoil_abi::{ArgumentKind, Executable, Extent, KernelInfo, Shape, Specialization};
use trefoil_pipe::{Compiler, Error, Launch, Program, Result};
use trefoil_util::debug;
use trefoil_util::sync::Mutex;

use crate::background;
use crate::code::{self, MappedEntry};

/// With a longer stride, lanes share too little of a cache line for its value to matter.
const LONGEST_STRIDE: u32 = 4;

/// A kernel that has been compiled this often gets no more constants.
const MOST_WITH_CONSTANTS: usize = 4;

/// Once a stand-in has run this long in all, better code is ordered. It takes about as long to make.
const STAND_IN_TIME: Duration = Duration::from_millis(10);

/// After a launch of a stand-in that took this long, the next waits for better code.
const LONG_LAUNCH: Duration = Duration::from_millis(1);

/// The most work-items for a stand-in that is scalar, as that of a kernel with images is.
const SHORT_GRID: u64 = 1 << 14;

pub struct CpuProgram {
    kernels: Vec<Kernel>,
    source: Option<Arc<Source>>,
    threads: u32,
}

struct Source {
    template: Template,
    compiler: Arc<dyn Compiler>,
}

struct Kernel {
    info: Arc<KernelInfo>,
    /// The code that takes any launch. Only a whole program has it.
    general: Vec<Arc<MappedEntry>>,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    builds: Vec<Arc<Build>>,
    /// How long the general code has run in launches that it does not suit: in all, and at most.
    stand_in_time: Duration,
    longest_stand_in: Duration,
}

/// A kernel's code for one kind of launch. The first thread that asks for it compiles it.
#[derive(Default)]
struct Build {
    wanted: Specialization,
    is_ordered: AtomicBool,
    entries: OnceLock<Result<Vec<Arc<MappedEntry>>>>,
}

struct Found {
    code: Option<Choice>,
    /// What the launch should rather run, or must wait for if there is no code.
    build: Option<Arc<Build>>,
}

pub struct Choice {
    pub entry: Arc<MappedEntry>,
    pub is_stand_in: bool,
}

impl CpuProgram {
    pub fn load(
        executable: &Executable,
        compiler: Arc<dyn Compiler>,
        threads: u32,
    ) -> Result<Self> {
        let Code { kernels: codes, template } = decode(executable)?;
        let mut codes = codes.into_iter().map(code::map);
        let kernel = |info: &KernelInfo| {
            let general = codes.next().transpose()?.unwrap_or_default();
            Ok(Kernel { info: info.clone().into(), general, history: Mutex::default() })
        };
        let kernels = executable.kernels.iter().map(kernel).collect::<Result<_>>()?;
        let source = template.map(|template| Arc::new(Source { template, compiler }));
        Ok(Self { kernels, source, threads })
    }

    /// Waits for the code, if it is not there yet.
    pub fn code_for(&self, launch: &Launch<'_>) -> Result<Choice> {
        let (kernel, Found { code, build }) = (&self.kernels[launch.entry], self.find(launch));
        let no_code = || Error::BadCode(format!("{} has no code for the launch", kernel.info.name));
        let Some((build, source)) = build.filter(|_| code.is_none()).zip(self.source.as_ref())
        else {
            return code.ok_or_else(no_code);
        };
        match build.finish(source, &kernel.info, launch.entry) {
            Ok(entries) => kernel.choose(entries, launch, false).ok_or_else(no_code),
            Err(error) => kernel.choose(&kernel.general, launch, true).ok_or_else(|| {
                // The failure may pass, so the next launch tries again.
                kernel.history.lock().builds.retain(|other| !Arc::ptr_eq(other, &build));
                error.clone()
            }),
        }
    }

    /// Notes the time of a launch that ran a stand-in.
    pub fn note_stand_in(&self, launch: &Launch<'_>, time: Duration) {
        let mut history = self.kernels[launch.entry].history.lock();
        history.stand_in_time += time;
        history.longest_stand_in = history.longest_stand_in.max(time);
        drop(history);
        self.expect(launch);
    }

    fn find(&self, launch: &Launch<'_>) -> Found {
        let kernel = &self.kernels[launch.entry];
        let stand_in = || kernel.choose(&kernel.general, launch, true);
        let Some(source) = &self.source else { return Found { code: stand_in(), build: None } };
        let strides = &source.template.strides[launch.entry];
        let mut constants = kernel.constants(strides, launch);
        let is_aligned = |pitch: u32| pitch != 0 && pitch.is_multiple_of(Shape::ALIGNED_PITCH);
        let has_aligned_pitch = strides.iter().any(|&offset| is_aligned(launch.read(offset)));
        let shape = Shape { has_aligned_pitch, ..Shape::new(&launch.header(), self.threads) };
        let History { builds, stand_in_time, longest_stand_in } = &mut *kernel.history.lock();
        let is_settled = builds.len() >= MOST_WITH_CONSTANTS;
        let finished = builds
            .iter()
            .filter_map(|it| Some((&it.wanted, &it.entries.get()?.as_ref().ok()?[..])));
        let none = Specialization::default();
        for (made, entries) in finished.chain([(&none, &kernel.general[..])]) {
            let code = kernel.choose(entries, launch, false);
            if code.as_ref().is_some_and(|code| suits(&code.entry.code, made.shape, &shape))
                && (is_settled || made.constants == constants)
            {
                return Found { code, build: None };
            }
        }
        let items = launch.header().global_size.into_iter().fold(1, u64::saturating_mul);
        let is_short = |it: &Choice| it.entry.code.widths[0].width > 1 || items <= SHORT_GRID;
        let code = stand_in().filter(|it| *longest_stand_in < LONG_LAUNCH && is_short(it));
        if code.is_some() && *stand_in_time < STAND_IN_TIME {
            return Found { code, build: None };
        }
        let shape = Some(Shape { has_overlaps: kernel.has_overlaps(launch), ..shape });
        let begun = builds.iter().position(|it| {
            let made = &it.wanted.constants;
            it.wanted.shape == shape && (*made == constants || is_settled && made.is_empty())
        });
        let place = begun.unwrap_or_else(|| {
            constants.retain(|_| !is_settled);
            builds.push(Arc::new(Build {
                wanted: Specialization { constants, shape, ..none },
                ..Build::default()
            }));
            builds.len() - 1
        });
        Found { code, build: Some(builds[place].clone()) }
    }
}

fn decode(executable: &Executable) -> Result<Code> {
    trefoil_abi::decode(&executable.code).map_err(Error::BadCode)
}

/// Whether code that was `made` for one shape, or for none, is as good as a launch's own would be.
fn suits(entry: &Entry, made: Option<Shape>, shape: &Shape) -> bool {
    if entry.depends_on_pitch
        && made.is_some_and(|it| it.has_aligned_pitch) != shape.has_aligned_pitch
    {
        return false;
    }
    let rows = shape.rows(entry.observes_groups);
    let Some(made) = made else {
        let is_ample = entry.observes_groups || shape.share == Shape::PLENTY;
        return is_ample && Extent::ANY.covers(rows[entry.lane_dimension]);
    };
    let covers =
        |made: [Extent; 3], wanted: [Extent; 3]| (0..3).all(|dim| made[dim].covers(wanted[dim]));
    covers(made.rows(entry.observes_groups), rows)
        && (!entry.reads_groups || covers(made.group, shape.group))
        && (made.share == shape.share || entry.cooperates)
}

impl Kernel {
    /// The first of the entries whose assumptions hold.
    fn choose(
        &self,
        entries: &[Arc<MappedEntry>],
        launch: &Launch<'_>,
        is_stand_in: bool,
    ) -> Option<Choice> {
        let holds =
            |it: &&Arc<MappedEntry>| self.info.satisfies(&it.code.assumptions, launch.kernarg);
        Some(Choice { entry: entries.iter().find(holds)?.clone(), is_stand_in })
    }

    /// The words of the kernarg segment that are worth compiling for, with their values.
    fn constants(&self, strides: &[u32], launch: &Launch<'_>) -> Vec<(u32, u32)> {
        const FORMAT: [usize; 2] =
            [offset_of!(ImageArgument, channel_order), offset_of!(ImageArgument, channel_type)];
        let with_value = |offset| (offset, launch.read::<u32>(offset));
        let formats = self.info.arguments.iter().flat_map(|argument| {
            let words: &[usize] = match argument.kind {
                ArgumentKind::Image(_) => &FORMAT,
                ArgumentKind::Sampler => &[0],
                _ => &[],
            };
            words.iter().map(|&word| argument.offset + word as u32)
        });
        let strides = strides.iter().copied().map(with_value).filter(|it| it.1 <= LONGEST_STRIDE);
        let mut constants: Vec<_> = strides.collect();
        // Zeroes alone are the upper halves of long strides.
        if constants.iter().all(|it| it.1 == 0) {
            constants.clear();
        }
        constants.extend(formats.map(with_value));
        constants
    }

    fn has_overlaps(&self, launch: &Launch<'_>) -> bool {
        let buffers =
            || self.info.buffer_offsets().map(|at| BufferArgument::at(launch.kernarg, at));
        buffers().enumerate().any(|(count, one)| buffers().take(count).any(|it| it.overlaps(one)))
    }
}

impl Build {
    fn finish(
        &self,
        source: &Source,
        info: &KernelInfo,
        index: usize,
    ) -> &Result<Vec<Arc<MappedEntry>>> {
        self.entries.get_or_init(|| {
            debug!(Compiler, "{}: a launch needs code for {:?}", info.name, self.wanted);
            let Source { template, compiler } = source;
            let kernel = template.kernel(info, index);
            let executable = compiler.specialize(&kernel, template.options, self.wanted.clone())?;
            let code = decode(&executable)?.kernels.pop();
            code::map(code.ok_or_else(|| Error::BadCode("the compiler made no code".into()))?)
        })
    }
}

impl Program for CpuProgram {
    fn expect(&self, launch: &Launch<'_>) {
        if let Some(source) = &self.source
            && let Some(build) = self.find(launch).build
            && !build.is_ordered.swap(true, Relaxed)
        {
            let (source, index) = (source.clone(), launch.entry);
            let (build, info) = (Arc::downgrade(&build), self.kernels[index].info.clone());
            background::start(self.threads, move || {
                build.upgrade().inspect(|build| _ = build.finish(&source, &info, index));
            });
        }
    }

    fn wait_for_code(&self, launch: &Launch<'_>) -> Result<()> {
        self.code_for(launch).map(drop)
    }

    fn max_threads_per_block(&self, _: usize) -> u32 {
        MAX_GROUP_SIZE
    }

    fn preferred_threads_per_block(&self, _: usize) -> u32 {
        256
    }
}
