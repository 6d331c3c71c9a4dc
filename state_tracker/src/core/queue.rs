//! A command queue: it gives commands their order, and its scheduler runs them.

use std::sync::{Arc, Weak};

use opencl_sys::*;
use smallvec::SmallVec;
use trefoil_pipe::Priority;

use super::event::Dependency;
use super::hostcall::Hostcalls;
use super::scheduler::Scheduler;
use super::sync::Mutex;
use super::users::push_pruning;
use super::{Command, Context, Device, Event};
use crate::error::{Error, Result};
use crate::object::Header;

#[repr(C)]
pub struct Queue {
    pub header: Header,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    /// The device's index in [`Context::domains`].
    pub domain: usize,
    pub flags: cl_command_queue_properties,
    /// The properties, as the application gave them.
    pub properties: Vec<cl_queue_properties>,
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) hostcalls: Arc<Hostcalls>,
    order: Mutex<Order>,
    /// The first failure of the device that no call has returned yet.
    fault: Mutex<Option<Error>>,
}

/// The commands that new ones must follow. An event that cannot be upgraded has ended.
#[derive(Default)]
struct Order {
    /// What every new command waits for. In an in-order queue, it is the last command.
    barrier: Weak<Event>,
    /// The commands that the barrier does not cover. Once these and the barrier have ended, all
    /// commands have.
    loose: Vec<Weak<Event>>,
}

impl Order {
    fn last_events(&self) -> impl Iterator<Item = Arc<Event>> {
        std::iter::once(&self.barrier).chain(&self.loose).filter_map(Weak::upgrade)
    }
}

/// Events that were looked at under a lock. Each may be the last reference to its
/// objects, whose destructor callbacks must not run until the lock is given up.
type Held = SmallVec<[Arc<Event>; 2]>;

impl Queue {
    pub fn new(
        context: Arc<Context>,
        device: Arc<Device>,
        flags: cl_command_queue_properties,
        properties: Vec<cl_queue_properties>,
    ) -> Result<Arc<Self>> {
        context.check_has(&device)?;
        let domain = device.root().index_in(&context.domains).unwrap_or_default();
        let hint = properties.chunks(2).find(|pair| pair[0] == CL_QUEUE_PRIORITY_KHR);
        let priority = match hint.map(|pair| pair[1] as cl_queue_priority_khr) {
            Some(CL_QUEUE_PRIORITY_HIGH_KHR) => Priority::High,
            Some(CL_QUEUE_PRIORITY_LOW_KHR) => Priority::Low,
            _ => Priority::Medium,
        };
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            scheduler: Scheduler::new(
                &device,
                flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
                priority,
            )?,
            context,
            device,
            domain,
            flags,
            properties,
            hostcalls: Arc::default(),
            order: Mutex::default(),
            fault: Mutex::default(),
        }))
    }

    pub fn is_profiled(&self) -> bool {
        self.flags & CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// Checks whether this is an on-device queue, as `device` asks. Such a queue takes no commands
    /// from the host.
    pub fn check_is_on(&self, device: bool) -> Result<()> {
        ensure!(
            (self.flags & CL_QUEUE_ON_DEVICE != 0) == device,
            CL_INVALID_COMMAND_QUEUE,
            "the queue is not on the {}",
            if device { "device" } else { "host" }
        );
        Ok(())
    }

    /// Adds a command, and waits for it if it is blocking.
    pub fn enqueue(
        self: &Arc<Self>,
        command: Command,
        wait_list: &[Arc<Event>],
    ) -> Result<Arc<Event>> {
        self.check_is_on(false)?;
        let haste = command.haste();
        let users: SmallVec<[_; 2]> =
            command.work.iter().flat_map(|work| work.users()).cloned().collect();
        let event = Event::command(self, command.command_type, command.work);
        for earlier in wait_list {
            event.depend_on(earlier, Dependency::WaitList);
        }
        drop(self.take_place(&event, wait_list.is_empty()));
        self.scheduler.admit(&event, haste);
        users.iter().for_each(|users| users.add(&event));
        if command.blocking {
            let status = event.wait();
            if status < 0 {
                let fault = self.fault.lock().take_if(|fault| fault.code == status);
                return Err(fault.unwrap_or(error!(status, "the command or one before it failed")));
            }
        }
        Ok(event)
    }

    fn take_place(&self, event: &Arc<Event>, has_no_wait_list: bool) -> Held {
        let in_order = self.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let is_barrier = event.command_type == CL_COMMAND_BARRIER;
        let follows_all =
            has_no_wait_list && (is_barrier || event.command_type == CL_COMMAND_MARKER);

        let mut order = self.order.lock();
        let earlier: Held = if follows_all {
            order.last_events().collect()
        } else {
            order.barrier.upgrade().into_iter().collect()
        };
        earlier.iter().for_each(|earlier| event.depend_on(earlier, Dependency::Order));
        if follows_all {
            order.loose.clear();
        }
        if in_order || is_barrier {
            order.barrier = Arc::downgrade(event);
        } else {
            push_pruning(&mut order.loose, event);
        }
        earlier
    }

    pub fn flush(&self) {
        self.scheduler.flush();
    }

    /// Asks for progress without doing any work on this thread.
    pub fn hurry(&self) {
        self.scheduler.hurry();
    }

    /// Gives the newest events. Once they have ended, all commands that were enqueued so far have.
    pub(super) fn last_events(&self) -> Held {
        self.order.lock().last_events().collect()
    }

    pub fn finish(&self) -> Result<()> {
        // Waiting for the newest first lets a GPU get all commands in one flush.
        for event in self.last_events().iter().rev() {
            event.wait();
        }
        // The specification lets clFinish return no other error for a device's failure.
        self.fault
            .lock()
            .take()
            .map_or(Ok(()), |fault| Err(Error { code: CL_OUT_OF_RESOURCES, ..fault }))
    }

    pub(super) fn note_fault(&self, error: &Error) {
        self.fault.lock().get_or_insert_with(|| error.clone());
    }
}
