//! A context's streams. One is current, and has waited for all that the other was given.
//!
//! CUDA records an event on the engine that its stream used last. On one stream, a launch after a
//! transfer would thus seem to start while the engines still hand over, which takes 5 µs.

use std::ops::Deref;
use std::sync::Arc;

use trefoil_winsys_cuda::{self as cuda, Context, Stream};

use crate::fence::EventPool;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Compute,
    Copy,
}

pub struct Streams {
    context: Arc<Context>,
    priority: i32,
    current: Arc<Stream>,
    /// What the current stream is for, though it takes any command.
    engine: Engine,
    other: Option<Arc<Stream>>,
}

impl Streams {
    pub fn new(context: &Arc<Context>, priority: i32) -> cuda::Result<Self> {
        let current = Arc::new(Stream::with_priority(context, priority)?);
        let (context, engine) = (context.clone(), Engine::Compute);
        Ok(Self { context, priority, current, engine, other: None })
    }

    /// Makes an engine's stream the current one. If that fails, nothing has changed.
    pub fn switch_to(&mut self, engine: Engine, events: &Arc<EventPool>) -> cuda::Result<()> {
        if engine != self.engine {
            let new = || Stream::with_priority(&self.context, self.priority).map(Arc::new);
            let (next, end) = (self.other.clone().map_or_else(new, Ok)?, events.lend()?);
            self.current.record(&end.event)?;
            next.wait_for(&end.event)?;
            self.other = Some(std::mem::replace(&mut self.current, next));
            self.engine = engine;
        }
        Ok(())
    }
}

impl Deref for Streams {
    type Target = Arc<Stream>;

    fn deref(&self) -> &Arc<Stream> {
        &self.current
    }
}
