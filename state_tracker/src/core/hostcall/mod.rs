//! The messages that running kernels send to the host: `printf`'s records, traps, and what
//! the checks find.
//!
//! A kernel on the CPU calls the host. One on a GPU writes to its queue's [`Ring`].

mod inbox;
mod ring;

use std::sync::Arc;

use bytemuck::bytes_of;
use opencl_sys::*;
use trefoil_abi::launch::{HostcallHandler, HostcallState, LaunchHeader};
use trefoil_abi::{KernelInfo, check};
use trefoil_pipe::{self as pipe, DeviceKind, HostMemory, Resource};

use self::inbox::Inbox;
use self::ring::Ring;
use super::Device;
use super::check::{Watcher, report};
use super::kernarg::Kernarg;
use super::sync::Mutex;
use crate::error::Result;

/// The bytes of records at which a thread of the CPU device stops to print them.
const CPU_BACKLOG: usize = 64 << 10;

/// What a queue keeps for its launches. It holds nothing until one of them needs it.
#[derive(Default)]
pub struct Hostcalls {
    ring: Mutex<Option<Arc<Ring>>>,
}

/// Takes the messages of one launch, and of its children. Dropping it prints what is left.
pub struct Listener {
    inbox: Arc<Inbox>,
    id: u64,
    route: Route,
    watcher: Option<Arc<Watcher>>,
}

enum Route {
    /// The kernel calls a handler, whose address is in the state.
    Call {
        state: HostMemory,
        _handler: Box<HostcallHandler>,
    },
    Ring {
        ring: Arc<Ring>,
        has_finished: bool,
    },
}

impl Hostcalls {
    /// Makes the listener for a launch. Call it just before the launch is recorded on `context`.
    pub fn listen(
        &self,
        device: &Device,
        context: &mut dyn pipe::Context,
        watcher: Option<Watcher>,
    ) -> Result<Listener> {
        if device.screen.identity().kind == DeviceKind::Cpu {
            return Listener::by_call(watcher.map(Arc::new));
        }
        let mut kept = self.ring.lock();
        let ring = kept.take().filter(|ring| !ring.is_broken());
        let ring = kept.insert(ring.map_or_else(|| Ring::new(device, context), Ok)?).clone();
        let (inbox, id) = (ring.inbox.clone(), ring.begin_launch()?);
        Ok(Listener { inbox, id, route: Route::Ring { ring, has_finished: false }, watcher: None })
    }
}

impl Listener {
    fn by_call(watcher: Option<Arc<Watcher>>) -> Result<Self> {
        let inbox = Arc::new(Inbox::default());
        let (shared, watching) = (inbox.clone(), watcher.clone());
        let handler: Box<HostcallHandler> = Box::new(Box::new(move |packet| {
            if packet.control & (check::ACCESS | check::BARRIER) != 0 {
                watching.iter().for_each(|watcher| watcher.receive(&packet));
                return 0;
            }
            let (message, backlog) = shared.receive(&packet);
            if backlog >= CPU_BACKLOG {
                shared.print();
            }
            message
        }));
        let (state, host) =
            (HostMemory::allocate(size_of::<HostcallState>())?, &raw const *handler as u64);
        state.write(0, bytes_of(&HostcallState { host, ..HostcallState::default() }));
        Ok(Self { inbox, id: 1, route: Route::Call { state, _handler: handler }, watcher })
    }

    /// Makes a launch send its messages here.
    pub fn connect(&self, header: &mut LaunchHeader) {
        header.id = self.id;
        header.hostcall_state = match &self.route {
            Route::Call { state, .. } => state.address() as u64,
            Route::Ring { ring, .. } => ring.state_address(),
        };
    }

    /// What the launch must be able to reach.
    pub fn resources(&self) -> &[Arc<dyn Resource>] {
        match &self.route {
            Route::Call { .. } => &[],
            Route::Ring { ring, .. } => &ring.resources,
        }
    }

    /// Prints what `kernel` has sent, once it has run to its end. This fails if it ended in a trap,
    /// or if the checks have found a fault.
    pub fn finish(&mut self, kernel: &KernelInfo, kernarg: &Kernarg) -> Result<()> {
        if let Route::Ring { ring, has_finished } = &mut self.route {
            ring.drain();
            *has_finished = true;
        }
        let trap = self.inbox.take_trap(self.id as u32);
        let mut findings = self.inbox.take_faults(self.id as u32).findings(kernel, kernarg);
        // Work-items that a trap has ended miss their barriers.
        findings
            .extend(self.watcher.iter().filter(|_| trap.is_none()).flat_map(|it| it.findings()));
        report(kernel, &findings)?;
        let Some(trap) = trap else { return Ok(()) };
        bail!(CL_OUT_OF_RESOURCES, "kernel '{}' has stopped at {trap}", kernel.name)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Route::Ring { ring, has_finished } = &self.route {
            ring.end_launch(*has_finished);
        }
        self.inbox.print();
    }
}
