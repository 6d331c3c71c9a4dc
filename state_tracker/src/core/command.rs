//! What a queue is asked to do, and one command's way through a pipe context.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use trefoil_pipe::{self as pipe, Timestamp};
use trefoil_util::trace::{self, Kind, Span};

use super::event::{Notice, Start};
use super::{Context, Event, Users};
use crate::error::{Error, Result, catch_panic};

/// What the thread that enqueues a command does to get it going, where the driver lets it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Haste {
    None,
    Record,
    /// It records and flushes all that is ready, since something is likely to wait for the command.
    Submit,
    CallerWaits,
}

/// The body of a command. It is kept, with the objects that it holds, until the command has ended.
pub trait Work: Send {
    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()>;

    /// Waits for what is no part of the command's own time, such as its kernel's code.
    fn get_ready(&self) -> Result<()> {
        Ok(())
    }

    /// More than [`Haste::None`] only if recording it is quick and waits for no other command.
    fn haste(&self) -> Haste {
        Haste::None
    }

    /// Runs on the host once the device is done, before the event completes.
    fn complete(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether other commands must wait for [`complete`](Self::complete).
    fn completes_on_host(&self) -> bool {
        false
    }

    /// The name of the kernel that it launches.
    fn kernel(&self) -> Option<&str> {
        None
    }

    /// The bytes that it moves.
    fn bytes(&self) -> usize {
        0
    }

    /// The lists that its event joins, since it uses their memory.
    fn users(&self) -> &[Arc<Users>] {
        &[]
    }
}

impl<F: FnMut(&mut dyn pipe::Context) -> Result<()> + Send> Work for F {
    fn record(&mut self, context: &mut dyn pipe::Context) -> Result<()> {
        self(context)
    }
}

/// A command that has been checked and can be enqueued.
pub struct Command {
    pub command_type: cl_command_type,
    /// Its body, or `None` if the command only takes its place in the order of events.
    pub work: Option<Box<dyn Work>>,
    pub blocking: bool,
}

impl Command {
    pub fn new(command_type: cl_command_type, work: Option<Box<dyn Work>>) -> Self {
        Self { command_type, work, blocking: false }
    }

    /// A command that calls `body` on the host, once the queue's earlier commands have finished.
    pub fn on_host(
        command_type: cl_command_type,
        mut body: impl FnMut() -> Result<()> + Send + 'static,
    ) -> Self {
        let work = move |context: &mut dyn pipe::Context| {
            super::device::drain(context)?;
            body()
        };
        Self::new(command_type, Some(Box::new(work)))
    }

    pub fn haste(&self) -> Haste {
        match &self.work {
            _ if self.blocking => Haste::CallerWaits,
            _ if self.command_type == CL_COMMAND_MARKER => Haste::Submit,
            Some(work) => work.haste(),
            None => Haste::Record,
        }
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != CL_FALSE, ..self }
    }
}

/// A command that has gone to a pipe context, or has failed to.
pub struct Recorded {
    pub event: Arc<Event>,
    /// The events of other queues that the device waits for. They must end before this one does.
    pub awaited: Vec<Arc<Event>>,
    work: Option<Box<dyn Work>>,
    outcome: Result<Option<Profile>>,
}

struct Profile {
    submitted: u64,
    started: Box<dyn Timestamp>,
    ended: Box<dyn Timestamp>,
}

impl Recorded {
    /// Records an event's command on a context. The event shows `status` meanwhile.
    pub fn new(event: Arc<Event>, context: &mut dyn pipe::Context, status: cl_int) -> Self {
        let Start { mut work, may_run, fences } = event.start(status);
        let outcome = catch_panic(|| {
            fences.iter().try_for_each(|(_, fence)| context.wait_for(fence))?;
            check_wait_list(may_run)?;
            let is_traced = work.is_some() && trace::is_on();
            let profiled = event.queue.as_ref().filter(|queue| queue.is_profiled() || is_traced);
            let submitted = profiled.map(|queue| queue.device.screen.timestamp());
            work.iter().filter(|_| profiled.is_some()).try_for_each(|work| work.get_ready())?;
            let started = profiled.map(|_| context.timestamp()).transpose()?;
            if let Some(work) = &mut work {
                work.record(context)?;
            }
            let Some((submitted, started)) = submitted.zip(started) else { return Ok(None) };
            Ok(Some(Profile { submitted, started, ended: context.timestamp()? }))
        });
        let awaited = fences.into_iter().map(|(earlier, _)| earlier).collect();
        Self { event, awaited, work, outcome }
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.is_err()
    }

    /// Whether all is done once the device is, so that other queues need only wait for its fence.
    pub fn ends_with_fence(&self) -> bool {
        !self.has_failed() && self.work.as_ref().is_none_or(|work| !work.completes_on_host())
    }

    /// Ends the event, once the device is done with the command or has failed.
    pub fn end(self, device: &Result<()>) -> Option<Notice> {
        let Self { event, awaited, mut work, outcome } = self;
        let times = catch_panic(|| {
            check_wait_list(awaited.iter().all(|earlier| earlier.status() == CL_COMPLETE))?;
            let profile = outcome?;
            device.clone()?;
            work.iter_mut().try_for_each(|work| work.complete())?;
            Ok(profile.map(|at| [at.submitted, at.started.nanoseconds(), at.ended.nanoseconds()]))
        });
        if let (true, Some(work), Ok(Some([_, started, ended]))) = (trace::is_on(), &work, &times) {
            record_span(&event, work.as_ref(), *started..*ended);
        }
        // Whoever sees the event end may count on its objects being free.
        drop(work);
        match times {
            Ok(times) => event.end(CL_COMPLETE, times),
            Err(error) => {
                report(&event, &error);
                event.end(error.code, None)
            }
        }
    }
}

fn record_span(event: &Event, work: &dyn Work, times: Range<u64>) {
    let (kind, name) = match work.kernel() {
        Some(name) => (Kind::Kernel, name),
        None => (Kind::Command, name_of(event.command_type)),
    };
    let queue = event.queue.as_ref().map(|queue| trace::Queue {
        address: Arc::as_ptr(queue).addr(),
        device: queue.device.name(),
    });
    trace::record(&Span { kind, name, times, bytes: work.bytes(), queue });
}

fn name_of(command_type: cl_command_type) -> &'static str {
    match command_type {
        CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT | CL_COMMAND_READ_IMAGE => "read",
        CL_COMMAND_WRITE_BUFFER | CL_COMMAND_WRITE_BUFFER_RECT | CL_COMMAND_WRITE_IMAGE => "write",
        CL_COMMAND_COPY_BUFFER
        | CL_COMMAND_COPY_BUFFER_RECT
        | CL_COMMAND_COPY_IMAGE
        | CL_COMMAND_COPY_BUFFER_TO_IMAGE
        | CL_COMMAND_COPY_IMAGE_TO_BUFFER
        | CL_COMMAND_SVM_MEMCPY
        | CL_COMMAND_MEMCPY_INTEL => "copy",
        CL_COMMAND_FILL_BUFFER
        | CL_COMMAND_FILL_IMAGE
        | CL_COMMAND_SVM_MEMFILL
        | CL_COMMAND_MEMFILL_INTEL => "fill",
        CL_COMMAND_MAP_BUFFER | CL_COMMAND_MAP_IMAGE | CL_COMMAND_SVM_MAP => "map",
        CL_COMMAND_UNMAP_MEM_OBJECT | CL_COMMAND_SVM_UNMAP => "unmap",
        CL_COMMAND_COMMAND_BUFFER_KHR => "command buffer",
        _ => "other",
    }
}

fn check_wait_list(is_sound: bool) -> Result<()> {
    ensure!(
        is_sound,
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        "an event in the wait list has failed"
    );
    Ok(())
}

/// Makes a failure known where it began, but not along the commands that inherit it.
fn report(event: &Event, error: &Error) {
    let inherited = error.code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if let Some(queue) = event.queue.as_ref().filter(|_| !inherited) {
        queue.note_fault(error);
        let subject =
            format!("a command of type {:#x} on {}", event.command_type, queue.device.name());
        Context::report(Some(&event.context), &subject, error);
    }
}
