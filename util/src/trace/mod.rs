//! Where a program's time goes: [a table at exit](profile), and [a timeline](timeline).

mod profile;
mod timeline;

use std::ops::Range;

use crate::clock;
use crate::debug::Flag;
use crate::fork::Lazy;
use crate::settings::Setting;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Kernel,
    /// Any other command of a queue.
    Command,
    Build,
    Call,
}

/// Something that took time.
pub struct Span<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// Nanoseconds of the [host's clock](clock::now).
    pub times: Range<u64>,
    pub bytes: usize,
    /// Without one, it ran on the calling thread.
    pub queue: Option<Queue<'a>>,
}

#[derive(Clone, Copy)]
pub struct Queue<'a> {
    /// What tells it from the other queues.
    pub address: usize,
    pub device: &'a str,
}

static IS_ON: Lazy<bool> =
    Lazy::new(|| Flag::Profile.is_enabled() || Setting::Trace.value().is_some());

pub fn is_on() -> bool {
    *IS_ON
}

pub fn record(span: &Span<'_>) {
    if span.kind != Kind::Call && Flag::Profile.is_enabled() {
        profile::add(span);
    }
    timeline::add(span);
}

/// Records the time until it is dropped.
pub struct Timer<'a> {
    kind: Kind,
    name: &'a str,
    start: u64,
}

impl<'a> Timer<'a> {
    pub fn start(kind: Kind, name: &'a str) -> Option<Self> {
        is_on().then(|| Self { kind, name, start: clock::now() })
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let Self { kind, name, start } = *self;
        record(&Span { kind, name, times: start..clock::now(), bytes: 0, queue: None });
    }
}
