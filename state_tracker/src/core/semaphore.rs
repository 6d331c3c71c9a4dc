//! Binary semaphores.
//!
//! Signals and waits pair up in the order in which they are enqueued, and a wait is a marker
//! that depends on its signal. So a queue never holds a device up while it waits.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, mpsc};

use opencl_sys::*;
use trefoil_pipe::{self as pipe, Fence};
use trefoil_util::sync::Mutex;

use super::{Command, Context, Device, Event, Queue, Work};
use crate::error::Result;
use crate::object::Header;
use crate::os;

#[repr(C)]
pub struct Semaphore {
    pub header: Header,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    pub sharing: Sharing,
    /// The properties, as the application gave them.
    pub properties: Vec<cl_semaphore_properties_khr>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    None,
    Imports,
    Exports,
}

/// A semaphore has a signal that awaits a wait, or waits that await their signals, but never both.
#[derive(Default)]
struct State {
    signal: Option<Signal>,
    /// User events that hold back the waits that came before their signals.
    gates: VecDeque<Arc<Event>>,
}

/// A signal that nothing has waited for yet.
enum Signal {
    /// The command that signals. A semaphore that exports receives its fence, once it is on the
    /// device.
    Command(Arc<Event>, mpsc::Receiver<Arc<dyn Fence>>),
    /// An imported sync file, or `None` for one that has signalled already.
    SyncFile(Option<OwnedFd>),
}

impl Semaphore {
    pub fn new(
        context: Arc<Context>,
        device: Arc<Device>,
        sharing: Sharing,
        properties: Vec<cl_semaphore_properties_khr>,
    ) -> Arc<Self> {
        let (header, state) = (Header::new::<Self>(), Mutex::default());
        Arc::new(Self { header, context, device, sharing, properties, state })
    }

    pub fn is_signalled(&self) -> bool {
        match &self.state.lock().signal {
            Some(Signal::Command(event, _)) => {
                event.hurry();
                event.status() == CL_COMPLETE
            }
            Some(Signal::SyncFile(file)) => {
                file.as_ref().is_none_or(|f| os::poll(f.as_fd(), false))
            }
            None => false,
        }
    }

    pub fn import(&self, file: Option<OwnedFd>) -> Result<()> {
        self.add_signal(Signal::SyncFile(file))
    }

    /// Takes the signal, as a wait does. Blocks until its command is on the device.
    pub fn export(&self) -> Result<Option<OwnedFd>> {
        let signal = self.state.lock().signal.take();
        let Some(Signal::Command(event, fence)) = signal else {
            bail!(CL_INVALID_OPERATION, "the semaphore is not signalled, nor is a signal enqueued");
        };
        event.queue.iter().for_each(|queue| queue.flush());
        let fence =
            fence.recv().map_err(|_| error!(CL_OUT_OF_RESOURCES, "the signal has failed"))?;
        Ok(fence.sync_file()?)
    }

    fn add_signal(&self, signal: Signal) -> Result<()> {
        let mut state = self.state.lock();
        let Some(gate) = state.gates.pop_front() else {
            // An event's last reference may run the application's callbacks.
            let _replaced = state.signal.replace(signal);
            drop(state);
            return Ok(());
        };
        drop(state);
        signal.open(gate)
    }

    /// Takes the signal, or the next one to come.
    fn event_to_wait_for(&self) -> Result<Arc<Event>> {
        let (gate, mut state) = (Event::user(self.context.clone()), self.state.lock());
        match state.signal.take() {
            Some(Signal::Command(event, _)) => return Ok(event),
            Some(signal) => signal.open(gate.clone())?,
            None => state.gates.push_back(gate.clone()),
        }
        Ok(gate)
    }
}

impl Signal {
    /// Sets the user event `gate` when this signal comes.
    fn open(self, gate: Arc<Event>) -> Result<()> {
        // Nothing else has the gate, so it cannot have been set.
        let open = move |status| _ = gate.set_user_status(status);
        match self {
            Self::Command(event, _) => {
                event.add_callback(CL_COMPLETE, Box::new(open));
                event.hurry();
            }
            Self::SyncFile(Some(file)) if !os::poll(file.as_fd(), false) => {
                let watch = move || {
                    os::poll(file.as_fd(), true);
                    drop(file);
                    open(CL_COMPLETE);
                };
                trefoil_util::thread::spawn("trefoil-fence", watch).map_err(|cause| {
                    error!(CL_OUT_OF_HOST_MEMORY, "starting a thread to watch a sync file: {cause}")
                })?;
            }
            Self::SyncFile(_) => open(CL_COMPLETE),
        }
        Ok(())
    }
}

pub fn wait(
    queue: &Arc<Queue>,
    semaphores: &[Arc<Semaphore>],
    mut wait_list: Vec<Arc<Event>>,
) -> Result<Arc<Event>> {
    for semaphore in semaphores {
        wait_list.push(semaphore.event_to_wait_for()?);
    }
    queue.enqueue(Command::new(CL_COMMAND_SEMAPHORE_WAIT_KHR, None), &wait_list)
}

pub fn signal(
    queue: &Arc<Queue>,
    semaphores: &[Arc<Semaphore>],
    wait_list: Vec<Arc<Event>>,
) -> Result<Arc<Event>> {
    let (senders, receivers): (Vec<_>, Vec<_>) = semaphores.iter().map(|_| mpsc::channel()).unzip();
    let exports = semaphores.iter().any(|semaphore| semaphore.sharing == Sharing::Exports);
    let work = move |context: &mut dyn pipe::Context| {
        let fence = context.flush()?;
        // A signal that a wait has taken has no receiver.
        senders.iter().for_each(|sender| _ = sender.send(fence.clone()));
        Ok(())
    };
    let work = exports.then(|| Box::new(work) as Box<dyn Work>);
    let event = queue.enqueue(Command::new(CL_COMMAND_SEMAPHORE_SIGNAL_KHR, work), &wait_list)?;
    for (semaphore, fence) in semaphores.iter().zip(receivers) {
        semaphore.add_signal(Signal::Command(event.clone(), fence))?;
    }
    Ok(event)
}
