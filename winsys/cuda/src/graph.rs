//! Graphs: chains of steps that the card is given at once.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use crate::api::{Handle, KernelNodeParams, call_in};
use crate::{Context, Event, Function, Result};

/// What a stream and a graph can both do.
#[derive(Clone, PartialEq)]
pub enum Step {
    Launch(Launch),
    Record(Arc<Event>),
}

/// A grid of blocks.
#[derive(Clone, PartialEq)]
pub struct Launch {
    pub(crate) function: Function,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_size: u32,
    pub(crate) parameter: Vec<u8>,
}

impl Launch {
    /// `shared_size` is the bytes of dynamic shared memory in each block.
    ///
    /// # Safety
    /// `parameter` must be as long as the function declares it.
    pub unsafe fn new(
        function: Function,
        [grid, block]: [[u32; 3]; 2],
        shared_size: u32,
        parameter: Vec<u8>,
    ) -> Self {
        Self { function, grid, block, shared_size, parameter }
    }

    fn with_node<T>(&self, work: impl FnOnce(&KernelNodeParams<'_>) -> T) -> T {
        work(&KernelNodeParams {
            function: self.function.handle,
            grid: self.grid,
            block: self.block,
            shared_size: self.shared_size,
            parameters: &[self.parameter.as_ptr()],
            extra: null_mut(),
        })
    }
}

impl Step {
    /// What a graph's node cannot cheaply change: its kind, and a launch's function.
    pub fn shape(&self) -> Option<Handle> {
        match self {
            Self::Launch(launch) => Some(launch.function.handle),
            Self::Record(_) => None,
        }
    }
}

pub struct Graph {
    context: Arc<Context>,
    /// The template, which owns the names of the nodes.
    handle: Handle,
    pub(crate) executable: Handle,
    nodes: Vec<(Handle, Step)>,
}

impl Graph {
    pub fn new(context: &Arc<Context>, steps: &[Step]) -> Result<Self> {
        let (handle, executable) = Default::default();
        let mut this = Self { context: context.clone(), handle, executable, nodes: Vec::new() };
        call_in!(context, cuGraphCreate(&mut this.handle, 0))?;
        for step in steps {
            let (graph, mut node) = (this.handle, Handle::default());
            let (before, count) =
                this.nodes.last().map_or((null(), 0), |(last, _)| (&raw const *last, 1));
            match step {
                Step::Launch(launch) => launch.with_node(|kernel| {
                    call_in!(context, cuGraphAddKernelNode(&mut node, graph, before, count, kernel))
                }),
                Step::Record(event) => call_in!(
                    context,
                    cuGraphAddEventRecordNode(&mut node, graph, before, count, event.handle)
                ),
            }?;
            this.nodes.push((node, step.clone()));
        }
        call_in!(context, cuGraphInstantiateWithFlags(&mut this.executable, this.handle, 0))?;
        Ok(this)
    }

    /// Changes what later launches of the graph do. The steps must have the shapes of the first ones.
    pub fn update(&mut self, steps: &[Step]) -> Result<()> {
        let (context, graph) = (&self.context, self.executable);
        for ((node, old), new) in self.nodes.iter_mut().zip(steps).filter(|(at, new)| at.1 != **new)
        {
            match new {
                Step::Launch(launch) => launch.with_node(|kernel| {
                    call_in!(context, cuGraphExecKernelNodeSetParams(graph, *node, kernel))
                }),
                Step::Record(event) => {
                    call_in!(
                        context,
                        cuGraphExecEventRecordNodeSetEvent(graph, *node, event.handle)
                    )
                }
            }?;
            *old = new.clone();
        }
        Ok(())
    }
}

impl Drop for Graph {
    /// CUDA lets a launch that is under way finish.
    fn drop(&mut self) {
        let _ = call_in!(self.context, cuGraphExecDestroy(self.executable));
        let _ = call_in!(self.context, cuGraphDestroy(self.handle));
    }
}
