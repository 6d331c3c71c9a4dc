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

pub struct EventFence {
    pub event: Event,
    held: Mutex<Held>,
    /// How the commands ended. It is kept because CUDA may have shut down before a later wait.
    outcome: OnceLock<Result<()>>,
}

impl EventFence {
    pub fn new(event: Event, held: Held) -> Self {
        Self { event, held: Mutex::new(held), outcome: OnceLock::new() }
    }

    pub fn is_signalled(&self) -> bool {
        let is_signalled = self.outcome.get().is_some() || !self.event.is_pending();
        if is_signalled {
            self.release();
        }
        is_signalled
    }

    fn release(&self) {
        self.held.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

impl Fence for EventFence {
    fn wait(&self) -> Result<()> {
        let result = self.outcome.get_or_init(|| self.event.wait().map_err(from_cuda)).clone();
        self.release();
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

/// Events that note the time and are free again, the oldest first.
#[derive(Default)]
pub struct EventPool(Mutex<VecDeque<Arc<Event>>>);

impl EventPool {
    pub fn take(&self, context: &Arc<Context>) -> cuda::Result<Arc<Event>> {
        let free = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
        free.map_or_else(|| Event::new(context, true).map(Arc::new), Ok)
    }
}

pub struct EventTimestamp {
    pub anchor: Arc<Anchor>,
    pub event: Arc<Event>,
    pub pool: Arc<EventPool>,
}

impl Drop for EventTimestamp {
    fn drop(&mut self) {
        self.pool.0.lock().unwrap_or_else(PoisonError::into_inner).push_back(self.event.clone());
    }
}

impl Timestamp for EventTimestamp {
    fn nanoseconds(&self) -> u64 {
        // After a fault there is no time, and nobody who may ask for it.
        let milliseconds = self.event.milliseconds_since(&self.anchor.event).unwrap_or(0.0);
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
