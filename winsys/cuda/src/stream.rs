//! Streams of work, and events in them.

use std::ptr::null;
use std::sync::Arc;

use trefoil_util::memory::{Layout, Transfer};

use crate::api::{Handle, Memcpy3d, NOT_READY, Side, call_in};
use crate::{Context, Graph, Launch, Result, Step};

pub struct Stream {
    context: Arc<Context>,
    pub(crate) handle: Handle,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Self::with_priority(context, 0)
    }

    /// The lowest priority and the highest, which is the smaller number.
    pub fn priorities(context: &Context) -> Result<[i32; 2]> {
        let (mut lowest, mut highest) = (0, 0);
        call_in!(context, cuCtxGetStreamPriorityRange(&mut lowest, &mut highest))?;
        Ok([lowest, highest])
    }

    pub fn with_priority(context: &Arc<Context>, priority: i32) -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = Handle::default();
        call_in!(context, cuStreamCreateWithPriority(&mut handle, NON_BLOCKING, priority))?;
        Ok(Self { context: context.clone(), handle })
    }

    /// # Safety
    /// Host memory on either side must stay valid until the copy has finished.
    pub unsafe fn copy(&self, to: u64, from: u64, transfer: Transfer) -> Result<()> {
        let side = |address: u64, Layout { offset, row_pitch, slice_pitch }| {
            let fits = (1..=i32::MAX as usize).contains(&row_pitch)
                && (transfer.extent[2] == 1 || slice_pitch % row_pitch == 0);
            fits.then(|| {
                Side::unified(
                    address + offset as u64,
                    row_pitch,
                    (slice_pitch / row_pitch).max(transfer.extent[1]),
                )
            })
        };
        match (side(to, transfer.to), side(from, transfer.from)) {
            (Some(to), Some(from)) if transfer.extent[1..] != [1, 1] => {
                call_in!(
                    self.context,
                    cuMemcpy3DAsync_v2(
                        &Memcpy3d { from, to, extent: transfer.extent },
                        self.handle
                    )
                )
            }
            _ => transfer.rows().try_for_each(|(to_row, from_row)| {
                call_in!(
                    self.context,
                    cuMemcpyAsync(
                        to + to_row as u64,
                        from + from_row as u64,
                        transfer.extent[0],
                        self.handle
                    )
                )
            }),
        }
    }

    pub fn set_bytes(&self, address: u64, value: u8, count: usize) -> Result<()> {
        call_in!(self.context, cuMemsetD8Async(address, value, count, self.handle))
    }

    pub fn set_words(&self, address: u64, value: u32, count: usize) -> Result<()> {
        call_in!(self.context, cuMemsetD32Async(address, value, count, self.handle))
    }

    pub fn take(&self, step: &Step) -> Result<()> {
        let launch = match step {
            Step::Launch(launch) => launch,
            Step::Record(event) => return self.record(event),
        };
        let Launch { grid: [gx, gy, gz], block: [x, y, z], shared_size: shared, .. } = *launch;
        let (f, parameters, extra) = (launch.function.handle, [launch.parameter.as_ptr()], null());
        call_in!(
            self.context,
            cuLaunchKernel(f, gx, gy, gz, x, y, z, shared, self.handle, &parameters, extra)
        )
    }

    pub fn launch_graph(&self, graph: &Graph) -> Result<()> {
        call_in!(self.context, cuGraphLaunch(graph.executable, self.handle))
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        call_in!(self.context, cuEventRecord(event.handle, self.handle))
    }

    /// Makes later work wait for what came before the event when it was last recorded.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        call_in!(self.context, cuStreamWaitEvent(self.handle, event.handle, 0))
    }

    pub fn wait(&self) -> Result<()> {
        call_in!(self.context, cuStreamSynchronize(self.handle))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = call_in!(self.context, cuStreamDestroy_v2(self.handle));
    }
}

pub struct Event {
    context: Arc<Context>,
    pub(crate) handle: Handle,
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Event {
    /// One that notes no time is cheaper.
    pub fn new(context: &Arc<Context>, notes_time: bool) -> Result<Self> {
        const DISABLE_TIMING: u32 = 2;
        let mut handle = Handle::default();
        call_in!(context, cuEventCreate(&mut handle, if notes_time { 0 } else { DISABLE_TIMING }))?;
        Ok(Self { context: context.clone(), handle })
    }

    pub fn wait(&self) -> Result<()> {
        call_in!(self.context, cuEventSynchronize(self.handle))
    }

    /// Whether [`wait`](Self::wait) would block.
    pub fn is_pending(&self) -> bool {
        // SAFETY: the event is live.
        self.context.enter(|api| Ok(unsafe { (api.cuEventQuery)(self.handle) })) == Ok(NOT_READY)
    }

    pub fn milliseconds_since(&self, earlier: &Self) -> Result<f32> {
        let mut time = 0.0;
        call_in!(self.context, cuEventElapsedTime(&mut time, earlier.handle, self.handle))
            .map(|()| time)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = call_in!(self.context, cuEventDestroy_v2(self.handle));
    }
}
