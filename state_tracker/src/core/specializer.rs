//! Makes the specializations that a [`Tuner`] asks for, on a thread that no launch waits for, and
//! launches them.

use std::sync::Arc;

use trefoil_abi::launch::LaunchHeader;
use trefoil_abi::{Coarsening, Executable, KernelInfo, Specialization, Variant};
use trefoil_compiler::CodeOptions;
use trefoil_pipe::{self as pipe, Timestamp};
use trefoil_util::debug;
use trefoil_util::fork::{Lazy, PerProcess};
use trefoil_util::settings::Setting;
use trefoil_util::sync::Mutex;

use super::tuner::{self, Ticket, Time, Tuner};
use super::{Device, exit};
use crate::error::{Result, catch_panic};

/// What every launch is specialized with before it starts, for tests.
static FORCED: Lazy<Option<Coarsening>> = Lazy::new(|| {
    Setting::GpuCoarsening.parse("powers of two, as 4 or 2x4, up to 16", |text| text.parse().ok())
});

/// Held while a specialization is made, so that they take one core between them.
static TURN: PerProcess<Mutex<()>> = PerProcess::new();

/// The specializations of one variant. Small grids have their own, or the short launches of a
/// kernel would keep its long ones from being tuned.
pub struct Specializers {
    small: Arc<Specializer>,
    large: Arc<Specializer>,
}

struct Specializer {
    device: Arc<Device>,
    options: CodeOptions,
    /// The kernel, with only that variant.
    kernel: Arc<KernelInfo>,
    tuner: Mutex<Tuner<Arc<Specialized>>>,
    /// What the next launch is to load, as the thread could not.
    compiled: Arc<Mutex<Option<Compiled>>>,
    /// Code that has lost is kept too, since a driver may wait for the device to unload it.
    made: Mutex<Vec<Arc<Specialized>>>,
}

type Compiled = (Ticket, Result<Executable>);

/// A program with one entry, which is its kernel's one variant.
struct Specialized {
    program: Arc<dyn pipe::Program>,
    kernel: KernelInfo,
}

/// A launch whose time the tuner wants.
pub struct Trial {
    specializer: Arc<Specializer>,
    ticket: Ticket,
    work_items: f64,
    ends: [Box<dyn Timestamp>; 2],
}

impl Specializers {
    /// Gives them for each entry that has a template.
    pub fn for_entries(
        device: &Arc<Device>,
        executable: &Executable,
        options: CodeOptions,
    ) -> Vec<Option<Self>> {
        let new = |(entry, (_, info)): (usize, (usize, &KernelInfo))| {
            let variant =
                info.variants.iter().find(|it| it.entry == entry && it.template.is_some());
            let kernel = Arc::new(KernelInfo { variants: vec![variant?.clone()], ..info.clone() });
            let [small, large] = [kernel.clone(), kernel].map(|kernel| {
                let ((tuner, compiled, made), device) = (Default::default(), device.clone());
                Arc::new(Specializer { device, options, kernel, tuner, compiled, made })
            });
            Some(Self { small, large })
        };
        executable.entries().enumerate().map(new).collect()
    }

    /// Whether a launch on a grid may gain more from a specialization than from being recorded once.
    pub fn may_replace(&self, grid: &LaunchHeader) -> bool {
        FORCED.is_some() || tuner::is_large(grid, self.large.device.caps().compute_units)
    }

    /// Records a launch of the variant, or of a specialization in its place.
    pub fn launch(
        &self,
        context: &mut dyn pipe::Context,
        launch: pipe::Launch<'_>,
    ) -> Result<Option<Trial>> {
        let grid = launch.header();
        let specializer = if self.may_replace(&grid) { &self.large } else { &self.small };
        specializer.launch(context, launch, &grid)
    }
}

impl Specializer {
    fn launch(
        self: &Arc<Self>,
        context: &mut dyn pipe::Context,
        launch: pipe::Launch<'_>,
        grid: &LaunchHeader,
    ) -> Result<Option<Trial>> {
        let template = self.kernel.variants[0].template.iter();
        let scalars = template.flat_map(|it| &it.scalars).map(|&at| (at, launch.read(at)));
        if let Some(coarsening) = *FORCED {
            let wanted = Specialization { constants: scalars.collect(), coarsening, shape: None };
            let code = self.load(compile(&self.device, &self.kernel, self.options, wanted)?)?;
            context.launch(code.take_over(launch).unwrap_or(launch))?;
            return Ok(None);
        }
        if exit::has_begun() {
            context.launch(launch)?;
            return Ok(None);
        }
        let compiled = self.compiled.lock().take();
        compiled.into_iter().for_each(|compiled| self.deliver(compiled));
        let units = self.device.caps().compute_units;
        let advice = self.tuner.lock().advise(grid, scalars, units);
        advice.request.into_iter().for_each(|(ticket, wanted)| self.order(ticket, wanted));
        let suits = |by| by == Coarsening::NONE || tuner::fills(grid, by, units);
        let code = advice.code.filter(|code| suits(code.variant().coarsening));
        let launch = code.as_ref().and_then(|code| code.take_over(launch)).unwrap_or(launch);
        let Some(ticket) = advice.timed else {
            context.launch(launch)?;
            return Ok(None);
        };
        let started = context.timestamp()?;
        context.launch(launch)?;
        let work_items = grid.global_size.map(|size| size as f64).iter().product();
        let ends = [started, context.timestamp()?];
        Ok(Some(Trial { specializer: self.clone(), ticket, work_items, ends }))
    }

    /// If anything goes wrong, the variant simply stays.
    fn order(self: &Arc<Self>, ticket: Ticket, wanted: Specialization) {
        let (device, kernel, options) = (self.device.clone(), self.kernel.clone(), self.options);
        let (this, mailbox) = (Arc::downgrade(self), self.compiled.clone());
        let work = move || {
            let _turn = TURN.get_or_default().lock();
            if this.strong_count() == 0 {
                return;
            }
            let compiled = catch_panic(|| compile(&device, &kernel, options, wanted));
            // The thread holds no code of the device's, which it might have to unload during the exit.
            let mut result = Some((ticket, compiled));
            exit::hold_off(|| {
                this.upgrade()
                    .zip(result.take())
                    .into_iter()
                    .for_each(|(this, it)| this.deliver(it));
            });
            *mailbox.lock() = result;
        };
        if trefoil_util::thread::spawn("trefoil-tuner", work).is_err() {
            self.tuner.lock().deliver(ticket, None);
        }
    }

    fn deliver(&self, (ticket, executable): Compiled) {
        let code = catch_panic(|| self.load(executable?));
        let code = code.inspect_err(|error| self.remark(&error.message)).ok();
        self.made.lock().extend(code.clone());
        let copies = code.as_ref().map(|code| code.variant().coarsening.copies());
        self.tuner.lock().deliver(ticket, code.zip(copies));
    }

    fn load(&self, mut executable: Executable) -> Result<Arc<Specialized>> {
        let program = self.device.screen.create_program(&executable)?;
        Ok(Arc::new(Specialized { program, kernel: executable.kernels.remove(0) }))
    }

    fn remark(&self, text: &str) {
        debug!(Compiler, "{}: tuner: {text}", self.kernel.name);
    }
}

fn compile(
    device: &Device,
    kernel: &KernelInfo,
    options: CodeOptions,
    wanted: Specialization,
) -> Result<Executable> {
    let compiled = device.compiler().specialize(kernel, options, wanted);
    compiled.map_err(|cause| super::program::compiler_error(opencl_sys::CL_OUT_OF_RESOURCES, cause))
}

impl Specialized {
    fn variant(&self) -> &Variant {
        &self.kernel.variants[0]
    }

    /// The same launch with this code, if that can run it.
    fn take_over<'a>(&'a self, launch: pipe::Launch<'a>) -> Option<pipe::Launch<'a>> {
        let coarsening = self.kernel.variants_for(launch.kernarg).next()?.coarsening;
        // Coarsened code reads no `local` argument, and may need that room for its variables.
        (coarsening == Coarsening::NONE || launch.dynamic_local_size == 0).then_some(())?;
        Some(pipe::Launch { program: &self.program, entry: 0, coarsening, ..launch })
            .filter(pipe::Launch::suits_entry)
    }
}

impl Trial {
    /// Call it once the launch has finished.
    pub fn report(self) {
        let Self { specializer, ticket, work_items, ends } = self;
        let nanoseconds = ends[1].nanoseconds().saturating_sub(ends[0].nanoseconds()) as f64;
        let tuner = &mut specializer.tuner.lock();
        if let Some((gain, code)) =
            tuner.report(ticket, Time { nanoseconds, work_items }).zip(tuner.champion())
        {
            let coarsening = code.variant().coarsening;
            specializer.remark(&format!(
                "{coarsening} work-items in a thread are {gain:.2} times as fast"
            ));
        }
    }
}
