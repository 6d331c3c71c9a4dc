//! Events as fences and as timestamps.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use trefoil_pipe::{Fence, Result, Timestamp};
use trefoil_util::clock;
use trefoil_winsys_cuda::{self as cuda, Context, Event, Stream};

use crate::error::from_cuda;

/// What commands need until they have finished.
pub type Held = Vec<Arc<dyn Any + Send + Sync>>;

/// A place in a stream. While it is the stream's end, waiting for the stream will do, which is
/// quicker than recording an event and waiting for that.
pub struct StreamFence {
    stream: Arc<Stream>,
    event: OnceLock<cuda::Result<Arc<Loan>>>,
    pool: Arc<EventPool>,
    held: Mutex<Held>,
    /// How the commands ended. It is kept because CUDA may have shut down before a later wait.
    outcome: OnceLock<Result<()>>,
}

impl StreamFence {
    /// `end` is an event that the stream has been given last, if there is one.
    pub fn new(
        stream: Arc<Stream>,
        pool: Arc<EventPool>,
        held: Held,
        end: Option<Arc<Loan>>,
    ) -> Self {
        let event = end.map_or_else(OnceLock::new, |end| Ok(end).into());
        Self { stream, event, pool, held: Mutex::new(held), outcome: OnceLock::new() }
    }

    /// Gives an event at the fence's place, or none if the stream is known to be past it.
    /// This must be called before the stream is given more work.
    pub fn mark(&self) -> cuda::Result<Option<&Event>> {
        if self.outcome.get().is_some() {
            return Ok(None);
        }
        let record = || self.pool.lend().and_then(|it| self.stream.record(&it.event).map(|()| it));
        self.event.get_or_init(record).as_ref().map(|it| Some(&*it.event)).map_err(Clone::clone)
    }
}

impl Fence for StreamFence {
    fn is_pending(&self) -> bool {
        self.mark().is_ok_and(|event| event.is_some_and(Event::is_pending))
    }

    fn wait(&self) -> Result<()> {
        let wait = || match self.event.get() {
            Some(Ok(loan)) => loan.event.wait(),
            _ => self.stream.wait(),
        };
        let result = self.outcome.get_or_init(|| wait().map_err(from_cuda)).clone();
        self.held.lock().unwrap_or_else(PoisonError::into_inner).clear();
        result
    }
}

/// An event whose time on the host's clock is known. CUDA only tells the time between two.
pub struct Anchor {
    event: Event,
    nanoseconds: u64,
}

impl Anchor {
    /// How long an anchor is used. CUDA gives the time since it as an `f32` of milliseconds, which
    /// after 4 seconds is no finer than the card's timer.
    const LIFETIME_NS: u64 = 4_000_000_000;

    /// Records an event and notes the host's time for it. `stream` must be idle.
    pub fn new(context: &Arc<Context>, stream: &Stream) -> cuda::Result<Arc<Self>> {
        let event = Event::new(context, true)?;
        stream.record(&event)?;
        event.wait()?;
        Ok(Arc::new(Self { event, nanoseconds: clock::now() }))
    }

    pub fn is_old(&self) -> bool {
        clock::now() - self.nanoseconds > Self::LIFETIME_NS
    }
}

/// Events of one kind that are free again, the oldest first.
pub struct EventPool {
    context: Arc<Context>,
    notes_time: bool,
    free: Mutex<VecDeque<Arc<Event>>>,
}

impl EventPool {
    pub fn new(context: &Arc<Context>, notes_time: bool) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), notes_time, free: Mutex::default() })
    }

    pub fn lend(self: &Arc<Self>) -> cuda::Result<Arc<Loan>> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
        let event =
            free.map_or_else(|| Event::new(&self.context, self.notes_time).map(Arc::new), Ok)?;
        Ok(Arc::new(Loan { event, pool: self.clone() }))
    }
}

/// An event that goes back to its pool.
pub struct Loan {
    pub event: Arc<Event>,
    pool: Arc<EventPool>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.pool.free.lock().unwrap_or_else(PoisonError::into_inner).push_back(self.event.clone());
    }
}

#[derive(Clone)]
pub struct EventTimestamp {
    pub anchor: Arc<Anchor>,
    pub loan: Arc<Loan>,
}

impl Timestamp for EventTimestamp {
    fn nanoseconds(&self) -> u64 {
        // After a fault there is no time, and nobody who may ask for it.
        let milliseconds = self.loan.event.milliseconds_since(&self.anchor.event).unwrap_or(0.0);
        self.anchor.nanoseconds + (f64::from(milliseconds) * 1e6) as u64
    }
}

/// A reading of the host's clock, which stands in for an event once CUDA has shut down.
pub struct HostTimestamp(pub u64);

impl Timestamp for HostTimestamp {
    fn nanoseconds(&self) -> u64 {
        self.0
    }
}
