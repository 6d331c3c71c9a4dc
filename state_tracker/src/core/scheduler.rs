//! Runs one queue's ready commands on its pipe context.
//!
//! The work has three steps, and any thread may take any of them: *record* a ready
//! command, *flush* what is recorded, *retire* a flushed batch. A thread that waits
//! takes them itself, which saves two context switches, and a thread that enqueues a
//! brief command for a GPU records it at once. The *server*, a shared thread that the queue has
//! while it is busy, is there for work that nobody waits for: it acts at once when hurried, and
//! otherwise on work that has lain untouched for a [`TICK`].
//!
//! An out-of-order queue of the CPU has a context for each core. While its commands are long and
//! more are ready, each tick adds a thread that runs them. After a long one they join at once.
//!
//! No event is dropped and no callback runs while the state is locked.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use opencl_sys::*;
use trefoil_pipe::{self as pipe, Fence};

use super::command::{Haste, Recorded};
use super::event::Notice;
use super::sync::{self, AtomicUsize, Condvar, Instant, Mutex, MutexGuard, Threads};
use super::{Device, Event};
use crate::error::{Result, catch_panic};

const TICK: Duration = Duration::from_micros(250);
/// A batch of this many commands is flushed although more are ready.
const MAX_BATCH: usize = 1024;
/// With more batches than this on the device, the oldest is retired first.
const MAX_BATCHES: usize = 4;
/// Past this many unfinished commands, enqueueing slows down so that memory stays bounded.
const MAX_BACKLOG: usize = 8192;
/// This many commands that were recorded as they came keep the server off for a tick. So
/// it cuts no stream of launches short, and yet a trickle of them does not lie for long.
const EARLY_STEPS_PER_TICK: u64 = 8;
/// Threads that share commands of less than this only get in each other's way.
const LONG_COMMAND: Duration = Duration::from_micros(50);

pub struct Scheduler {
    this: Weak<Self>,
    threads: Threads,
    state: Mutex<State>,
    /// Wakes the application's threads that wait and have no step to take.
    changed: Condvar,
    /// Wakes the server.
    alarm: Condvar,
    backlog: AtomicUsize,
    /// Whether recording a command is what runs it.
    runs_on_host: bool,
    /// Whether it has several contexts, so that commands run side by side.
    is_parallel: bool,
    /// Whether a thread that does not wait may record and flush.
    records_at_once: bool,
    /// Whether the device can wait for the fences of its other queues.
    pub waits_on_device: bool,
}

#[derive(Default)]
struct State {
    /// The pipe contexts. A thread that records or flushes borrows one meanwhile.
    contexts: Vec<Box<dyn pipe::Context>>,
    borrowed: usize,
    ready: VecDeque<Arc<Event>>,
    unflushed: Vec<Recorded>,
    batches: VecDeque<Batch>,
    /// Whether a thread has taken a batch and not yet ended its events.
    retiring: bool,
    /// The number of steps taken so far.
    steps: u64,
    /// How many of those recorded a command as it was enqueued.
    early_steps: u64,
    /// The number of threads that wait on `changed`.
    sleepers: usize,
    has_server: bool,
    hurried: bool,
    /// Whether the server is to retire batches, and leave the rest to the application's.
    must_retire: bool,
    /// Whether the last command that ran beside others was long. The next then need not prove it.
    was_long: bool,
}

struct Batch {
    commands: Vec<Recorded>,
    fence: Result<Arc<dyn Fence>>,
}

impl Batch {
    fn is_over(&self) -> bool {
        !self.fence.as_ref().is_ok_and(|fence| fence.is_pending())
    }

    /// An event of another queue that has yet to end before this batch's may.
    fn awaited(&self) -> Option<Arc<Event>> {
        let mut all = self.commands.iter().rev().flat_map(|command| &command.awaited);
        all.find(|event| !event.has_ended()).cloned()
    }
}

type Locked<'a> = MutexGuard<'a, State>;

impl State {
    fn borrow(&mut self) -> Option<Box<dyn pipe::Context>> {
        self.contexts.pop().inspect(|_| self.borrowed += 1)
    }

    fn give_back(&mut self, context: Box<dyn pipe::Context>) {
        self.contexts.push(context);
        self.borrowed -= 1;
    }

    fn can_record(&self) -> bool {
        !self.contexts.is_empty() && !self.ready.is_empty()
    }

    fn can_flush(&self) -> bool {
        !self.contexts.is_empty() && !self.unflushed.is_empty()
    }

    fn can_retire(&self) -> bool {
        !self.retiring && !self.batches.is_empty()
    }

    fn has_step(&self) -> bool {
        self.can_record() || self.can_flush() || self.can_retire()
    }

    fn is_busy(&self) -> bool {
        self.borrowed > 0 || self.retiring || self.has_step()
    }

    /// A count that stands still while work lies untouched.
    fn progress(&self) -> u64 {
        self.steps - self.early_steps + self.early_steps / EARLY_STEPS_PER_TICK
    }

    fn nothing_in_flight(&self) -> bool {
        self.unflushed.is_empty() && self.batches.is_empty() && !self.retiring
    }
}

impl Scheduler {
    pub fn new(
        device: &Device,
        is_out_of_order: bool,
        priority: pipe::Priority,
    ) -> Result<Arc<Self>> {
        let runs_on_host = device.screen.identity().kind == trefoil_pipe::DeviceKind::Cpu;
        let width = if runs_on_host && is_out_of_order { device.caps().compute_units } else { 1 };
        let contexts = (0..width.max(1)).map(|_| device.screen.create_context(priority));
        let contexts = contexts.collect::<pipe::Result<Vec<_>>>()?;
        let threads = Threads::new().map_err(|cause| {
            error!(CL_OUT_OF_HOST_MEMORY, "starting a thread for queues: {cause}")
        })?;
        Ok(Arc::new_cyclic(|this| Self {
            this: this.clone(),
            threads,
            changed: Condvar::new(),
            alarm: Condvar::new(),
            backlog: AtomicUsize::new(0),
            runs_on_host,
            is_parallel: width > 1,
            records_at_once: !runs_on_host && !contexts[0].may_block(),
            waits_on_device: contexts[0].waits_on_device(),
            state: Mutex::new(State { contexts, ..State::default() }),
        }))
    }

    /// Takes a new command, whose dependencies are all in place.
    pub fn admit(&self, event: &Arc<Event>, haste: Haste) {
        let backlog = self.backlog.fetch_add(1, Relaxed);
        let is_ready = event.unblock();
        if !is_ready && haste != Haste::Submit && backlog <= MAX_BACKLOG {
            return;
        }
        let state = &mut self.state.lock();
        state.ready.extend(is_ready.then(|| event.clone()));
        match haste {
            Haste::CallerWaits => return,
            Haste::Submit => self.submit_locked(state, |event| event.is_brief),
            Haste::Record if is_ready && state.ready.len() == 1 => self.record_early(state),
            Haste::Record | Haste::None => {}
        }
        self.changed.notify_all();
        self.unpark(state);
        if backlog > MAX_BACKLOG {
            self.throttle(state);
        }
    }

    /// Records the one ready command, and starts it if the device has nothing else to do.
    fn record_early(&self, state: &mut Locked<'_>) {
        if !self.records_at_once || !state.can_record() {
            return;
        }
        let (was_idle, batches) = (state.nothing_in_flight(), state.batches.len());
        self.record(state);
        state.early_steps += 1;
        if was_idle {
            self.flush_recorded(state);
        } else if state.batches.len() > batches {
            self.retire_finished(state);
        }
        self.hand_over(state);
    }

    /// Retires the batches that the device has finished, short of the newest. Another thread that did
    /// so would fight this one for every object's reference count.
    fn retire_finished(&self, state: &mut Locked<'_>) {
        let is_ready = |batch: &Batch| {
            // The caller may hold a lock that a callback wants.
            let has_callbacks = batch.commands[0].event.context.has_callbacks.load(Relaxed);
            !has_callbacks && batch.is_over() && batch.awaited().is_none()
        };
        while state.can_retire() && state.batches.len() > 1 && is_ready(&state.batches[0]) {
            self.retire(state);
        }
    }

    /// Wakes the server for what has piled up while a thread that does not wait took steps.
    fn hand_over(&self, state: &mut State) {
        if state.can_record() {
            self.hurry_locked(state);
        } else if state.batches.len() > MAX_BATCHES {
            // It will at its next tick.
            state.must_retire = true;
        }
    }

    /// Gives the device time to catch up, unless its commands are waiting for the application.
    fn throttle(&self, state: &mut Locked<'_>) {
        if state.is_busy() {
            self.hurry_locked(state);
            MutexGuard::unlocked(state, || sync::sleep(TICK));
        }
    }

    /// Takes a command whose last blocker has gone.
    pub fn push_unblocked(&self, event: Arc<Event>) {
        let mut state = self.state.lock();
        state.ready.push_back(event);
        // Whoever has a context will see the command on giving it back.
        if state.borrowed == 0 {
            self.changed.notify_all();
            self.hurry_locked(&mut state);
        } else if self.is_parallel {
            self.unpark(&mut state);
        }
    }

    /// Has the server start on whatever can be done.
    pub fn hurry(&self) {
        self.hurry_locked(&mut self.state.lock());
    }

    /// Starts the ready commands, and has their events end as soon as they can. It waits for none.
    pub fn flush(&self) {
        let state = &mut self.state.lock();
        self.submit_locked(state, |_| true);
        self.hurry_locked(state);
    }

    /// Starts the ready commands, on this thread as far as they are brief.
    pub fn submit(&self) {
        let state = &mut self.state.lock();
        self.submit_locked(state, |event| event.is_brief);
        self.unpark(state);
    }

    fn submit_locked(&self, state: &mut Locked<'_>, may_record: impl Fn(&Event) -> bool) {
        if self.records_at_once {
            while state.can_record() && may_record(&state.ready[0]) {
                self.record(state);
            }
            self.flush_recorded(state);
            self.hand_over(state);
        }
    }

    /// Works on the queue until one of its events has ended.
    pub fn run_until_ended(&self, event: &Event) {
        if event.has_ended() {
            return;
        }
        let state = &mut self.state.lock();
        while !event.has_ended() {
            let runs_elsewhere = self.is_parallel && event.status() == CL_RUNNING;
            if !event.is_recorded() && !runs_elsewhere && state.can_record() {
                self.record_within_limits(state);
            } else if state.can_flush() {
                self.flush_recorded(state);
                // A GPU gets the rest too, under a fence of its own, so that it is busy while the
                // application goes on.
                while !self.runs_on_host && state.can_record() {
                    self.record_within_limits(state);
                }
                self.flush_recorded(state);
            } else {
                self.retire_or_sleep(state);
            }
        }
        if self.records_at_once && !state.can_record() && !state.can_flush() {
            // The server would only get in the way of the commands that come next.
            self.unpark(state);
        } else {
            self.hurry_locked(state);
        }
    }

    /// Ends an event that has been flushed, and leaves the commands that have not been alone.
    fn retire_until_ended(&self, event: &Event) {
        let state = &mut self.state.lock();
        while !event.has_ended() {
            self.retire_or_sleep(state);
        }
        self.unpark(state);
    }

    fn retire_or_sleep(&self, state: &mut Locked<'_>) {
        if state.can_retire() {
            self.retire(state);
        } else {
            state.sleepers += 1;
            self.changed.wait(state);
            state.sleepers -= 1;
        }
    }

    /// The number of steps taken so far, if none is under way or waits to be taken.
    pub fn steps_if_still(&self) -> Option<u64> {
        let state = self.state.lock();
        (!state.is_busy()).then_some(state.steps)
    }

    fn hurry_locked(&self, state: &mut State) {
        if state.has_step() {
            state.hurried = true;
            self.alarm.notify_all();
            self.unpark(state);
        }
    }

    /// Has the server look within a tick or two. While there is one, this costs nothing.
    fn unpark(&self, state: &mut State) {
        if state.has_step() && !std::mem::replace(&mut state.has_server, true) {
            let this = self.this.upgrade().expect("its queue or its server holds it");
            self.threads.run(move || this.serve());
        }
    }

    /// The server's job, which ends after a tick in which nothing happens.
    fn serve(&self) {
        let state = &mut self.state.lock();
        let (mut progress_seen, mut work_seen) = (0, false);
        loop {
            let next_look = Instant::now() + TICK;
            let steps = state.progress() - progress_seen;
            let is_stale = work_seen && steps == 0;
            let is_hurried = std::mem::take(&mut state.hurried);
            if self.is_parallel {
                let steps_if_long = state.borrowed as f64 * TICK.div_duration_f64(LONG_COMMAND);
                let are_long = state.was_long || work_seen && steps as f64 <= steps_if_long;
                if state.can_record() && (are_long || is_hurried && state.borrowed == 0) {
                    state.has_server = false;
                    return self.run_beside_others(state);
                }
            } else if is_hurried || is_stale {
                self.catch_up(state);
            }
            if is_hurried || is_stale && !self.records_at_once {
                self.retire_while(state, |_| true);
            } else if is_stale || state.must_retire {
                // If it waited for the device, the application's next wait would have to go through it.
                self.retire_while(state, |state| state.batches[0].is_over());
            }
            work_seen = state.has_step();
            let is_busy = work_seen || state.progress() != progress_seen;
            progress_seen = state.progress();
            if state.hurried {
                continue;
            } else if !is_busy {
                return state.has_server = false;
            }
            self.alarm.wait_until(state, next_look);
        }
    }

    /// Runs ready commands, until one is short and another thread can do the rest.
    fn run_beside_others(&self, state: &mut Locked<'_>) {
        while state.can_record() {
            let start = Instant::now();
            self.record(state);
            state.was_long = start.elapsed() >= LONG_COMMAND;
            if state.borrowed > 0 && !state.was_long {
                break;
            }
        }
        self.unpark(state);
    }

    /// Makes one batch of all that is ready. A thread that comes to wait takes over.
    fn catch_up(&self, state: &mut Locked<'_>) {
        while state.sleepers == 0 && state.can_record() {
            self.record_within_limits(state);
        }
        if state.sleepers == 0 {
            self.flush_recorded(state);
        }
    }

    fn retire_while(&self, state: &mut Locked<'_>, goes_on: impl Fn(&State) -> bool) {
        state.must_retire = false;
        while state.sleepers == 0 && state.can_retire() && goes_on(state) {
            self.retire(state);
            if state.hurried {
                break;
            }
        }
    }

    fn record_within_limits(&self, state: &mut Locked<'_>) {
        if state.batches.len() > MAX_BATCHES && state.can_retire() {
            self.retire(state);
        } else {
            self.record(state);
        }
    }

    fn record(&self, state: &mut Locked<'_>) {
        let Some(mut context) = state.borrow() else { return };
        let event = state.ready.pop_front();
        if self.is_parallel {
            self.unpark(state);
        }
        let may_end_now = state.nothing_in_flight();
        let status = if self.runs_on_host { CL_RUNNING } else { CL_SUBMITTED };
        let mut notice = None;
        let in_flight = MutexGuard::unlocked(state, || {
            let command = Recorded::new(event?, &mut *context, status);
            if may_end_now && command.awaited.is_empty() && context.is_idle() {
                notice = self.end(command, &Ok(()));
                return None;
            }
            command.event.mark_recorded(command.has_failed());
            Some(command)
        });
        state.give_back(context);
        state.unflushed.extend(in_flight);
        self.finish_step(state, notice);
        if state.unflushed.len() >= MAX_BATCH {
            self.flush_recorded(state);
        }
    }

    fn flush_recorded(&self, state: &mut Locked<'_>) {
        if state.unflushed.is_empty() {
            return;
        }
        let Some(mut context) = state.borrow() else { return };
        let commands = std::mem::take(&mut state.unflushed);
        let fence = MutexGuard::unlocked(state, || {
            let fence = catch_panic(|| Ok(context.flush()?))?;
            // Nothing can come to depend on an event that only its command holds.
            let is_known = |each: &&Recorded| Arc::strong_count(&each.event) > 1;
            let known = commands.iter().filter(|_| self.waits_on_device).filter(is_known);
            let shared = known.filter(|each| each.ends_with_fence());
            shared.for_each(|command| command.event.mark_flushed(&fence));
            Ok(fence)
        });
        state.give_back(context);
        state.batches.push_back(Batch { commands, fence });
        self.finish_step(state, None);
    }

    /// Retires the oldest batch, or first ends an event of another queue that it has waited for.
    fn retire(&self, state: &mut Locked<'_>) {
        if let Some(earlier) = state.batches.front().and_then(Batch::awaited) {
            self.unpark(state);
            MutexGuard::unlocked(state, move || {
                earlier.queue.iter().for_each(|queue| queue.scheduler.retire_until_ended(&earlier));
            });
            return;
        }
        let Some(Batch { commands, fence }) = state.batches.pop_front() else { return };
        state.retiring = true;
        self.unpark(state);
        let notices: Vec<_> = MutexGuard::unlocked(state, || {
            let outcome = catch_panic(|| Ok(fence?.wait()?));
            commands.into_iter().filter_map(|command| self.end(command, &outcome)).collect()
        });
        state.retiring = false;
        self.finish_step(state, notices);
    }

    fn end(&self, command: Recorded, device: &Result<()>) -> Option<Notice> {
        self.backlog.fetch_sub(1, Relaxed);
        command.end(device)
    }

    /// Ends a step. Callbacks run last, when this thread holds nothing that the queue needs to go
    /// on.
    fn finish_step(&self, state: &mut Locked<'_>, notices: impl IntoIterator<Item = Notice>) {
        state.steps += 1;
        self.changed.notify_all();
        let mut notices = notices.into_iter().peekable();
        if notices.peek().is_some() {
            self.unpark(state);
            MutexGuard::unlocked(state, || notices.for_each(Notice::deliver));
        }
    }
}
