//! A command buffer: commands that are checked once, and then run as one command many times.
//!
//! They run in the order of their recording, which satisfies every sync-point.

use std::sync::{Arc, Weak};

use opencl_sys::*;
use trefoil_pipe as pipe;
use trefoil_util::sync::Mutex;

use super::command_list::CommandList;
use super::launch::{self, Launch};
use super::specializer::Trial;
use super::{Command, Device, Grid, Haste, Kernel, Queue, Users, Work};
use crate::error::Result;
use crate::object::Header;

#[repr(C)]
pub struct CommandBuffer {
    pub header: Header,
    pub queue: Arc<Queue>,
    pub is_mutable: bool,
    /// Whether every launch must give its local size.
    pub counts_groups: bool,
    /// The properties, as the application gave them.
    pub properties: Vec<cl_properties>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    commands: Vec<Entry>,
    is_finalized: bool,
    /// What an enqueue runs. An update drops it, and enqueues that have not ended keep theirs.
    plan: Option<Arc<Plan>>,
}

pub enum Entry {
    Step(Option<Step>),
    Launch(Arc<MutableCommand>),
}

#[derive(Clone)]
pub enum Step {
    /// Work that keeps nothing from one run to the next.
    Transfer(Arc<Mutex<Box<dyn Work>>>),
    Launch(Arc<Launch>),
    /// Only a [`Plan`] has these.
    List(Arc<CommandList>),
    /// Work that each enqueue makes anew, as it depends on the queue or on what is mapped.
    Recipe(Arc<dyn Recipe>),
}

pub trait Recipe: Fn(&Queue) -> Result<Option<Box<dyn Work>>> + Send + Sync + 'static {}
impl<F: Fn(&Queue) -> Result<Option<Box<dyn Work>>> + Send + Sync + 'static> Recipe for F {}

impl Entry {
    pub fn transfer(work: Option<Box<dyn Work>>) -> Self {
        Self::Step(work.map(|work| Step::Transfer(Arc::new(Mutex::new(work)))))
    }

    /// The recipe is tried once, so that its errors come at the recording.
    pub fn recipe(queue: &Queue, recipe: impl Recipe) -> Result<Self> {
        Ok(Self::Step(recipe(queue)?.map(|_| Step::Recipe(Arc::new(recipe)))))
    }

    fn step(&self) -> Result<Option<Step>> {
        match self {
            Self::Step(step) => Ok(step.clone()),
            Self::Launch(command) => {
                let Dispatch { kernel, step, .. } = &*command.dispatch.lock();
                let is_set = kernel.check_arguments_are_set();
                is_set.map_err(|cause| error!(CL_INVALID_OPERATION, "{}", cause.message))?;
                Ok(step.clone())
            }
        }
    }
}

/// A recorded launch, which an update may replace.
#[repr(C)]
pub struct MutableCommand {
    pub header: Header,
    pub buffer: Weak<CommandBuffer>,
    /// The application's kernel.
    pub kernel: Arc<Kernel>,
    pub updatable: cl_mutable_dispatch_fields_khr,
    pub properties: Vec<cl_properties>,
    pub dispatch: Mutex<Dispatch>,
}

#[derive(Clone)]
pub struct Dispatch {
    /// A copy of the kernel, whose arguments never change.
    pub kernel: Arc<Kernel>,
    pub grid: Grid,
    pub local: Option<[usize; 3]>,
    /// It is `None` for an empty grid, and while an argument is unset.
    step: Option<Step>,
}

impl Dispatch {
    /// Checks a launch. The kernel may lack arguments.
    pub fn new(
        queue: &Queue,
        kernel: Arc<Kernel>,
        grid: Grid,
        local: Option<[usize; 3]>,
    ) -> Result<Self> {
        if kernel.check_arguments_are_set().is_err() {
            grid.local_size(local, kernel.code_for(&queue.device)?, queue.device.caps())?;
            return Ok(Self { kernel, grid, local, step: None });
        }
        let step = Launch::new(queue, &kernel, grid, local)?.map(|launch| {
            if launch.is_repeatable() {
                return Step::Launch(launch.into());
            }
            let kernel = kernel.clone();
            Step::Recipe(Arc::new(move |queue: &Queue| launch::new(queue, &kernel, grid, local)))
        });
        Ok(Self { kernel, grid, local, step })
    }
}

impl CommandBuffer {
    pub fn new(
        queue: Arc<Queue>,
        is_mutable: bool,
        counts_groups: bool,
        properties: Vec<cl_properties>,
    ) -> Arc<Self> {
        let (header, state) = (Header::new::<Self>(), Mutex::default());
        Arc::new(Self { header, queue, is_mutable, counts_groups, properties, state })
    }

    /// Adds a command, and gives its sync-point.
    pub fn add(&self, entry: Entry, wait_list: &[cl_sync_point_khr]) -> Result<cl_sync_point_khr> {
        let mut state = self.state.lock();
        state.check_is_finalized(false)?;
        let last = state.commands.len() as cl_sync_point_khr;
        if let Some(point) = wait_list.iter().find(|point| !(1..=last).contains(point)) {
            bail!(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "{point} is no sync-point of this buffer");
        }
        state.commands.push(entry);
        Ok(last + 1)
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.check_is_finalized(false).map(|()| state.is_finalized = true)
    }

    pub fn check_is_finalized(&self) -> Result<()> {
        self.state.lock().check_is_finalized(true)
    }

    pub fn status(&self) -> cl_command_buffer_state_khr {
        let mut state = self.state.lock();
        match state.plan(&self.queue.device) {
            Ok(_) => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
            Err(_) if state.is_finalized => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
            Err(_) => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
        }
    }

    /// Replaces launches, so that an enqueue sees all of them or none.
    pub fn update(&self, mut updates: Vec<(Arc<MutableCommand>, Dispatch)>) {
        let mut state = self.state.lock();
        for (command, dispatch) in &mut updates {
            std::mem::swap(&mut *command.dispatch.lock(), dispatch);
        }
        let old = state.plan.take();
        // A memory object that ends with the old launches may call the application.
        drop(state);
        drop((old, updates));
    }

    /// The command that runs the buffer on a queue of its device.
    pub fn command(&self, queue: &Arc<Queue>) -> Result<Command> {
        let plan = self.state.lock().plan(&self.queue.device)?;
        let make =
            |step: &Step| if let Step::Recipe(recipe) = step { Some(recipe(queue)) } else { None };
        let made = plan.steps.iter().filter_map(make).collect::<Result<Vec<_>>>()?;
        let works = || made.iter().flatten();
        let is_brief = plan.is_brief && works().all(|work| work.haste() != Haste::None);
        let users =
            plan.users.iter().chain(works().flat_map(|work| work.users())).cloned().collect();
        let run = Run { plan, queue: queue.clone(), made, is_brief, users, trials: Vec::new() };
        Ok(Command::new(CL_COMMAND_COMMAND_BUFFER_KHR, Some(Box::new(run))))
    }
}

impl State {
    fn check_is_finalized(&self, wanted: bool) -> Result<()> {
        ensure!(
            self.is_finalized == wanted,
            CL_INVALID_OPERATION,
            "the command buffer has {} been finalized",
            if wanted { "not" } else { "already" }
        );
        Ok(())
    }

    fn plan(&mut self, device: &Device) -> Result<Arc<Plan>> {
        self.check_is_finalized(true)?;
        let plan =
            self.plan.take().map_or_else(|| Plan::new(device, &self.commands).map(Arc::new), Ok)?;
        Ok(self.plan.insert(plan).clone())
    }
}

struct Plan {
    steps: Vec<Step>,
    /// Whether all but the recipes are quick to record.
    is_brief: bool,
    users: Vec<Arc<Users>>,
}

impl Plan {
    fn new(device: &Device, commands: &[Entry]) -> Result<Self> {
        let mut plan = Self { steps: Vec::new(), is_brief: true, users: Vec::new() };
        let mut fixed = Vec::new();
        for entry in commands {
            let Some(step) = entry.step()? else { continue };
            match &step {
                Step::Transfer(work) => plan.note(work.lock().as_ref()),
                Step::Launch(launch) => plan.note(launch.as_ref()),
                Step::List(_) | Step::Recipe(_) => {}
            }
            match step {
                Step::Launch(launch) if launch.is_fixed() => fixed.push(launch),
                step => {
                    plan.push_list(device, &std::mem::take(&mut fixed))?;
                    plan.steps.push(step);
                }
            }
        }
        plan.push_list(device, &fixed)?;
        plan.users.sort_by_key(Arc::as_ptr);
        plan.users.dedup_by_key(|users| Arc::as_ptr(users));
        Ok(plan)
    }

    fn note(&mut self, work: &dyn Work) {
        self.is_brief &= work.haste() != Haste::None;
        self.users.extend_from_slice(work.users());
    }

    fn push_list(&mut self, device: &Device, launches: &[Arc<Launch>]) -> Result<()> {
        if !launches.is_empty() {
            self.steps.push(Step::List(Arc::new(CommandList::new(device, launches)?)));
        }
        Ok(())
    }
}

/// One enqueue of a buffer.
struct Run {
    plan: Arc<Plan>,
    queue: Arc<Queue>,
    /// What the plan's recipes have made for it.
    made: Vec<Option<Box<dyn Work>>>,
    is_brief: bool,
    users: Vec<Arc<Users>>,
    trials: Vec<Trial>,
}

impl Work for Run {
    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()> {
        let mut made = self.made.iter_mut();
        for step in &self.plan.steps {
            match step {
                Step::Transfer(work) => work.lock().record(context)?,
                Step::Launch(launch) => self.trials.extend(launch.repeat(&self.queue, context)?),
                Step::List(list) => list.run(&self.queue, context)?,
                Step::Recipe(_) => {
                    made.next().into_iter().flatten().try_for_each(|work| work.record(context))?
                }
            }
        }
        Ok(())
    }

    fn haste(&self) -> Haste {
        if self.is_brief { Haste::Record } else { Haste::None }
    }

    fn users(&self) -> &[Arc<Users>] {
        &self.users
    }

    fn completes_on_host(&self) -> bool {
        self.made.iter().flatten().any(|work| work.completes_on_host())
    }

    /// A kernel that has trapped must not keep the output of later ones back.
    fn complete(&mut self) -> Result<()> {
        self.trials.drain(..).for_each(Trial::report);
        self.made.iter_mut().flatten().map(|work| work.complete()).fold(Ok(()), Result::and)
    }
}
