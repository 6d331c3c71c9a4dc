//! Finds the code that suits a launch, and has it compiled if there is none yet.

use std::mem::offset_of;
use std::sync::{Arc, OnceLock};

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
    builds: Mutex<Vec<Arc<Build>>>,
}

/// A kernel's code for one kind of launch. The first thread that asks for it compiles it.
struct Build {
    wanted: Specialization,
    entries: OnceLock<Result<Vec<Arc<MappedEntry>>>>,
}

enum Found {
    Code(Arc<MappedEntry>),
    Begun(Arc<Build>),
    New(Arc<Build>),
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
            Ok(Kernel { info: info.clone().into(), general, builds: Mutex::default() })
        };
        let kernels = executable.kernels.iter().map(kernel).collect::<Result<_>>()?;
        let source = template.map(|template| Arc::new(Source { template, compiler }));
        Ok(Self { kernels, source, threads })
    }

    /// Waits for the code, if it is not there yet.
    pub fn code_for(&self, launch: &Launch<'_>) -> Result<Arc<MappedEntry>> {
        let kernel = &self.kernels[launch.entry];
        let take = |entries: &[_]| kernel.first_that_holds(entries, launch).cloned();
        let no_code = || Error::BadCode(format!("{} has no code for the launch", kernel.info.name));
        let Some(source) = &self.source else { return take(&kernel.general).ok_or_else(no_code) };
        let build = match self.find(source, launch) {
            Found::Code(entry) => return Ok(entry),
            Found::Begun(build) | Found::New(build) => build,
        };
        match build.finish(source, &kernel.info, launch.entry) {
            Ok(entries) => take(entries).ok_or_else(no_code),
            Err(error) => take(&kernel.general).ok_or_else(|| {
                // The failure may pass, so the next launch tries again.
                kernel.builds.lock().retain(|other| !Arc::ptr_eq(other, &build));
                error.clone()
            }),
        }
    }

    fn find(&self, source: &Source, launch: &Launch<'_>) -> Found {
        let (kernel, shape) =
            (&self.kernels[launch.entry], Shape::new(&launch.header(), self.threads));
        let mut constants = kernel.constants(&source.template.strides[launch.entry], launch);
        let mut builds = kernel.builds.lock();
        let is_settled = builds.len() >= MOST_WITH_CONSTANTS;
        let finished = builds
            .iter()
            .filter_map(|it| Some((&it.wanted, &it.entries.get()?.as_ref().ok()?[..])));
        let none = Specialization::default();
        for (made, entries) in finished.chain([(&none, &kernel.general[..])]) {
            let entry = kernel.first_that_holds(entries, launch);
            if let Some(entry) = entry.filter(|entry| suits(&entry.code, made.shape, &shape))
                && (is_settled || made.constants == constants)
            {
                return Found::Code(entry.clone());
            }
        }
        let shape = Some(Shape { has_overlaps: kernel.has_overlaps(launch), ..shape });
        let begun = builds.iter().find(|it| {
            let made = &it.wanted.constants;
            it.wanted.shape == shape && (*made == constants || is_settled && made.is_empty())
        });
        if let Some(build) = begun {
            return Found::Begun(build.clone());
        }
        constants.retain(|_| !is_settled);
        let wanted = Specialization { constants, shape, ..none };
        let build = Arc::new(Build { wanted, entries: OnceLock::new() });
        builds.push(build.clone());
        Found::New(build)
    }
}

fn decode(executable: &Executable) -> Result<Code> {
    trefoil_abi::decode(&executable.code).map_err(Error::BadCode)
}

/// Whether code that was `made` for one shape, or for none, is as good as a launch's own would be.
fn suits(entry: &Entry, made: Option<Shape>, shape: &Shape) -> bool {
    let rows = shape.rows(entry.observes_groups);
    let Some(made) = made else {
        let is_ample = entry.observes_groups || shape.share == Shape::PLENTY;
        return is_ample && Extent::ANY.covers(rows[entry.lane_dimension])
            || entry.is_brief && shape.share < Shape::PLENTY;
    };
    let covers =
        |made: [Extent; 3], wanted: [Extent; 3]| (0..3).all(|dim| made[dim].covers(wanted[dim]));
    covers(made.rows(entry.observes_groups), rows)
        && (!entry.reads_groups || covers(made.group, shape.group))
        && (made.share == shape.share || entry.cooperates)
}

impl Kernel {
    fn first_that_holds<'a>(
        &self,
        entries: &'a [Arc<MappedEntry>],
        launch: &Launch<'_>,
    ) -> Option<&'a Arc<MappedEntry>> {
        entries.iter().find(|entry| self.info.satisfies(&entry.code.assumptions, launch.kernarg))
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
            && let Found::New(build) = self.find(source, launch)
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
