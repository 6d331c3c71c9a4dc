//! Events, and the graph of commands that wait for them.
//!
//! An event points at those that wait for it. It points the other way only at events that are on
//! the device, which point back at none. Only a scheduler's loop takes a step along the graph.
//! So no chain, however long, recurses.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use opencl_sys::*;
use smallvec::SmallVec;
use trefoil_pipe::Fence;

use super::sync::{AtomicBool, AtomicI32, AtomicUsize, Condvar, Mutex};
use super::{Context, Haste, Queue, Work};
use crate::error::Result;
use crate::object::Header;

/// A callback is given the status that it waited for, or the error that came in its place.
pub type Callback = Box<dyn FnOnce(cl_int) + Send>;

#[repr(C)]
pub struct Event {
    pub header: Header,
    pub context: Arc<Context>,
    /// The command's queue, or `None` for a user event.
    pub queue: Option<Arc<Queue>>,
    pub command_type: cl_command_type,
    /// Whether a thread that does not wait may record the command.
    pub(super) is_brief: bool,
    /// The execution status. It changes only while `state` is locked.
    status: AtomicI32,
    /// Whether the command has gone to its queue's pipe context, or has ended.
    recorded: AtomicBool,
    /// The number of events that the command still waits for, plus one until it is enqueued.
    blockers: AtomicUsize,
    /// Whether an event in the wait list has failed.
    doomed: AtomicBool,
    state: Mutex<State>,
    /// Wakes the threads that wait for a user event. Other events are waited for through their
    /// scheduler.
    user_status_set: Condvar,
}

#[derive(Default)]
struct State {
    work: Option<Box<dyn Work>>,
    failed: bool,
    /// The commands of the same queue that depend on this one. Their pipe context keeps order, so
    /// they need only wait until this one is recorded.
    followers: Edges,
    /// The commands of other queues that depend on this one. They wait until it has ended, or
    /// until it has a fence that their device can wait for.
    dependents: Edges,
    /// The command's fence, from its flush until it ends, if other queues may go by that.
    fence: Option<Arc<dyn Fence>>,
    /// What the device must wait for before the command.
    fences: Fences,
    callbacks: Vec<(cl_int, Callback)>,
    times: Times,
}

/// Events of other queues, each with its fence.
type Fences = Vec<(Arc<Event>, Arc<dyn Fence>)>;

/// What a command that is ready needs in order to be recorded.
pub struct Start {
    pub work: Option<Box<dyn Work>>,
    /// Whether no event in its wait list has failed.
    pub may_run: bool,
    pub fences: Fences,
}

type Edges = SmallVec<[Edge; 1]>;

struct Edge {
    waiter: Arc<Event>,
    dependency: Dependency,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependency {
    /// A dependency that comes from the queue's order. It passes no failure on.
    Order,
    WaitList,
}

/// A command's profiling times, on the device's clock.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

/// Callbacks that are due, to be called once no lock is held.
#[must_use]
pub struct Notice {
    /// The event is held so that its handle stays valid for the callbacks.
    _event: Arc<Event>,
    callbacks: Vec<(cl_int, Callback)>,
}

impl Notice {
    pub fn deliver(self) {
        self.callbacks.into_iter().for_each(|(status, callback)| callback(status));
    }
}

impl Event {
    pub fn user(context: Arc<Context>) -> Arc<Self> {
        Self::linked(context, CL_COMMAND_USER)
    }

    /// Makes an event of no queue, which lasts until [`Self::end_from_outside`].
    pub fn linked(context: Arc<Context>, command_type: cl_command_type) -> Arc<Self> {
        Self::new(context, None, command_type, CL_SUBMITTED, State::default())
    }

    /// Makes the event of a command, which does not start before [`Self::unblock`].
    pub fn command(
        queue: &Arc<Queue>,
        command_type: cl_command_type,
        work: Option<Box<dyn Work>>,
    ) -> Arc<Self> {
        let queued = if queue.is_profiled() { queue.device.screen.timestamp() } else { 0 };
        let state = State { work, times: Times { queued, ..Times::default() }, ..State::default() };
        Self::new(queue.context.clone(), Some(queue.clone()), command_type, CL_QUEUED, state)
    }

    fn new(
        context: Arc<Context>,
        queue: Option<Arc<Queue>>,
        command_type: cl_command_type,
        status: cl_int,
        state: State,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: Header::new::<Self>(),
            context,
            queue,
            command_type,
            is_brief: state.work.as_ref().is_none_or(|work| work.haste() != Haste::None),
            status: AtomicI32::new(status),
            recorded: AtomicBool::new(false),
            blockers: AtomicUsize::new(1),
            doomed: AtomicBool::new(false),
            state: Mutex::new(state),
            user_status_set: Condvar::new(),
        })
    }

    pub fn status(&self) -> cl_int {
        self.status.load(Acquire)
    }

    pub fn has_ended(&self) -> bool {
        self.status() <= CL_COMPLETE
    }

    pub fn is_recorded(&self) -> bool {
        self.recorded.load(Acquire)
    }

    pub fn is_in_queue_of(&self, other: &Self) -> bool {
        self.queue.as_ref().map(Arc::as_ptr) == other.queue.as_ref().map(Arc::as_ptr)
    }

    /// Asks the event's queue to get on, without waiting.
    pub fn hurry(&self) {
        if let Some(queue) = self.queue.as_ref().filter(|_| !self.has_ended()) {
            queue.hurry();
        }
    }

    pub fn times(&self) -> Times {
        self.state.lock().times
    }

    /// Blocks until the event has ended, and returns its status.
    pub fn wait(&self) -> cl_int {
        if let Some(queue) = &self.queue {
            queue.scheduler.run_until_ended(self);
        } else {
            self.user_status_set.wait_while(&mut self.state.lock(), |_| !self.has_ended());
        }
        self.status()
    }

    /// Calls `callback` once the status is `trigger` or past it, which may be now.
    pub fn add_callback(&self, trigger: cl_int, callback: Callback) {
        self.context.has_callbacks.store(true, Relaxed);
        let mut state = self.state.lock();
        let status = self.status();
        if status > trigger {
            state.callbacks.push((trigger, callback));
        } else {
            drop(state);
            callback(if status < 0 { status } else { trigger });
        }
    }

    pub fn set_user_status(self: Arc<Self>, status: cl_int) -> Result<()> {
        ensure!(
            self.command_type == CL_COMMAND_USER,
            CL_INVALID_EVENT,
            "the event is not a user event"
        );
        ensure!(status <= CL_COMPLETE, CL_INVALID_VALUE, "{status} is not a final status");
        let was_set = self.recorded.swap(true, AcqRel);
        ensure!(!was_set, CL_INVALID_OPERATION, "the user event's status is already set");
        self.end_from_outside(status);
        Ok(())
    }

    pub fn end_from_outside(self: &Arc<Self>, status: cl_int) {
        let notice = self.end(status, None);
        self.user_status_set.notify_all();
        notice.into_iter().for_each(Notice::deliver);
    }

    /// Makes this command, which is not enqueued yet, wait for `earlier`.
    pub(super) fn depend_on(self: &Arc<Self>, earlier: &Arc<Self>, dependency: Dependency) {
        let same_queue = self.is_in_queue_of(earlier);
        let takes_fence = self.can_wait_on_device_for(earlier);
        if takes_fence && !earlier.has_ended() && earlier.state.lock().fence.is_none() {
            earlier.queue.iter().for_each(|queue| queue.scheduler.submit());
        }
        let mut state = earlier.state.lock();
        if earlier.has_ended() || (same_queue && earlier.is_recorded()) {
            self.inherit(state.failed, dependency);
            return;
        }
        if let Some(fence) = state.fence.clone().filter(|_| takes_fence) {
            drop(state);
            self.state.lock().fences.push((earlier.clone(), fence));
            return;
        }
        self.blockers.fetch_add(1, Relaxed);
        let edges = if same_queue { &mut state.followers } else { &mut state.dependents };
        edges.push(Edge { waiter: self.clone(), dependency });
        drop(state);
        if !same_queue {
            earlier.hurry();
        }
    }

    fn can_wait_on_device_for(&self, earlier: &Self) -> bool {
        self.queue.as_ref().zip(earlier.queue.as_ref()).is_some_and(|(own, other)| {
            own.scheduler.waits_on_device
                && Arc::ptr_eq(&own.device, &other.device)
                && !Arc::ptr_eq(own, other)
        })
    }

    fn inherit(&self, failed: bool, dependency: Dependency) {
        if failed && dependency == Dependency::WaitList {
            self.doomed.store(true, Relaxed);
        }
    }

    /// Counts one blocker off, and says whether the command is now ready.
    pub(super) fn unblock(&self) -> bool {
        self.blockers.fetch_sub(1, AcqRel) == 1
    }

    /// Takes the work of a command that is ready.
    pub(super) fn start(self: &Arc<Self>, status: cl_int) -> Start {
        let may_run = !self.doomed.load(Relaxed);
        let mut state = self.state.lock();
        let (work, fences) = (state.work.take(), std::mem::take(&mut state.fences));
        let notice = may_run.then(|| self.advance(&mut state, status)).flatten();
        drop(state);
        notice.into_iter().for_each(Notice::deliver);
        Start { work, may_run, fences }
    }

    /// Lets the queue's later commands be recorded, while this one is still on the device.
    pub(super) fn mark_recorded(&self, failed: bool) {
        let mut state = self.state.lock();
        state.failed = failed;
        self.recorded.store(true, Release);
        let followers = std::mem::take(&mut state.followers);
        drop(state);
        resolve(followers, failed);
    }

    /// Lets the commands of the device's other queues be recorded, behind a wait for `fence`.
    pub(super) fn mark_flushed(self: &Arc<Self>, fence: &Arc<dyn Fence>) {
        let mut state = self.state.lock();
        state.fence = Some(fence.clone());
        let (released, others): (Edges, Edges) = std::mem::take(&mut state.dependents)
            .into_iter()
            .partition(|edge| edge.waiter.can_wait_on_device_for(self));
        state.dependents = others;
        drop(state);
        for edge in &released {
            edge.waiter.state.lock().fences.push((self.clone(), fence.clone()));
        }
        resolve(released, false);
    }

    /// Ends the event. `times` are those at which the command was submitted, started and ended.
    pub(super) fn end(self: &Arc<Self>, status: cl_int, times: Option<[u64; 3]>) -> Option<Notice> {
        let failed = status < 0;
        let mut state = self.state.lock();
        (state.failed, state.fence) = (failed, None);
        if let Some([submitted, started, ended]) = times {
            // A device's clock may be read in coarser steps by the host than by the device.
            let times = &mut state.times;
            times.submitted = submitted.max(times.queued);
            times.started = started.max(times.submitted);
            times.ended = ended.max(times.started);
        }
        self.recorded.store(true, Release);
        let notice = self.advance(&mut state, status);
        let waiters = [std::mem::take(&mut state.followers), std::mem::take(&mut state.dependents)];
        drop(state);
        waiters.into_iter().for_each(|edges| resolve(edges, failed));
        notice
    }

    fn advance(self: &Arc<Self>, state: &mut State, status: cl_int) -> Option<Notice> {
        self.status.store(status, Release);
        let mut callbacks: Vec<_> =
            state.callbacks.extract_if(.., |(trigger, _)| *trigger >= status).collect();
        if callbacks.is_empty() {
            return None;
        }
        callbacks.sort_by_key(|(trigger, _)| -*trigger);
        if status < 0 {
            callbacks.iter_mut().for_each(|(given, _)| *given = status);
        }
        Some(Notice { _event: self.clone(), callbacks })
    }
}

impl Drop for Event {
    /// A user event that is released unset can never be set, so what waits for it fails.
    fn drop(&mut self) {
        resolve(std::mem::take(&mut self.state.get_mut().dependents), true);
    }
}

fn resolve(edges: Edges, failed: bool) {
    for Edge { waiter, dependency } in edges {
        waiter.inherit(failed, dependency);
        if let Some(queue) = waiter.queue.as_ref().filter(|_| waiter.unblock()) {
            queue.scheduler.push_unblocked(waiter.clone());
        }
    }
}
