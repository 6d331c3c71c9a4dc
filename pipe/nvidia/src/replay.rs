//! Replays the runs of launches that recur as CUDA graphs.
//!
//! A launch on a stream costs the host about 4 µs. In a graph it costs nothing if it is as it was the
//! last time, and under 2 µs if its arguments or its grid have changed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use trefoil_pipe::Program;
use trefoil_winsys_cuda::{self as cuda, Context, Graph, Handle, Step, Stream};

/// The steps of a run. Many periods divide it, so that a loop needs few graphs.
const LONGEST_RUN: usize = 36;

/// Making a graph takes about as long as this many replays save.
const SIGHTINGS_TO_PAY: u32 = 3;

/// With more runs than this, all are forgotten.
const MOST_RUNS: usize = 512;

/// The steps of a run, and the programs whose code they launch.
#[derive(Default)]
pub struct Steps {
    steps: Vec<Step>,
    programs: Vec<Weak<dyn Program>>,
}

/// The runs that a stream has been given.
#[derive(Default)]
pub struct Replay {
    runs: HashMap<Vec<Option<Handle>>, Run>,
}

#[derive(Default)]
struct Run {
    sightings: u32,
    graph: Option<Graph>,
    /// A graph keeps code loaded, so it goes once one of these has.
    programs: Vec<Weak<dyn Program>>,
}

impl Steps {
    /// The driver's own kernels have no program.
    pub fn launch(&mut self, program: Option<&Arc<dyn Program>>, launch: cuda::Launch) {
        let is_new = |program: &&Arc<dyn Program>| {
            !self
                .programs
                .iter()
                .any(|known| std::ptr::addr_eq(known.as_ptr(), Arc::as_ptr(program)))
        };
        self.programs.extend(program.filter(is_new).map(Arc::downgrade));
        self.steps.push(Step::Launch(launch));
    }

    pub fn record(&mut self, event: Arc<cuda::Event>) {
        self.steps.push(Step::Record(event));
    }

    /// A run does not end within a timed launch, whose time would then include the host's work.
    pub fn is_full(&self) -> bool {
        self.steps.len() >= LONGEST_RUN && matches!(self.steps[..], [.., Step::Launch(_), _])
    }

    pub fn has_launches(&self) -> bool {
        self.steps.iter().any(|step| step.shape().is_some())
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.programs.clear();
    }
}

impl Replay {
    pub fn submit(
        &mut self,
        run: &Steps,
        context: &Arc<Context>,
        stream: &Stream,
    ) -> cuda::Result<()> {
        match self.graph(run, context) {
            Some(graph) => stream.launch_graph(graph),
            None => run.steps.iter().try_for_each(|step| stream.take(step)),
        }
    }

    /// A graph of the steps, if one pays. Where CUDA cannot make it, the stream will do.
    fn graph(
        &mut self,
        Steps { steps, programs }: &Steps,
        context: &Arc<Context>,
    ) -> Option<&Graph> {
        steps.iter().find_map(Step::shape)?;
        let shape: Vec<_> = steps.iter().map(Step::shape).collect();
        // On an idle stream the first event would fire while the host still prepares the launch.
        let is_timed_alone = matches!(shape[..], [None, Some(_), None]);
        if !self.runs.contains_key(&shape) {
            let has_room = self.runs.len() < MOST_RUNS;
            self.runs
                .retain(|_, run| has_room && run.programs.iter().all(|p| p.strong_count() > 0));
        }
        let run = self.runs.entry(shape).or_default();
        run.sightings = run.sightings.saturating_add(1);
        if let Some(graph) = &mut run.graph {
            if graph.update(steps).is_err() {
                run.graph = None;
            }
        } else if run.sightings == if is_timed_alone { 1 } else { SIGHTINGS_TO_PAY } {
            run.graph = Graph::new(context, steps).ok();
            run.programs = programs.clone();
        }
        run.graph.as_ref()
    }
}
