//! Tests against a mock GPU, for what the CPU device never asks of the state tracker.

mod devices;
mod launches;
mod migration;
mod mock;
mod panics;
mod scheduling;

use std::sync::Arc;

use opencl_sys::*;
use trefoil_pipe::{ComputeCaps, HostMemory, Transfer};

use self::mock::MockScreen;
use crate::core::transfer::{self, Operand};
use crate::core::*;

/// A context over mock screens, with an in-order queue for each.
struct Rig {
    screens: Vec<Arc<MockScreen>>,
    context: Arc<Context>,
    queues: Vec<Arc<Queue>>,
}

impl Rig {
    fn new(caps: impl IntoIterator<Item = ComputeCaps>) -> Self {
        let screens: Vec<_> = caps.into_iter().map(MockScreen::new).collect();
        let devices: Vec<_> = screens.iter().map(|screen| Device::new(screen.clone())).collect();
        let context = Context::new(&devices, Vec::new(), None, None).unwrap();
        let queue = |device| Queue::new(context.clone(), device, 0, Vec::new()).unwrap();
        Self { screens, queues: devices.into_iter().map(queue).collect(), context }
    }

    fn gpus(count: usize) -> Self {
        Self::new(vec![mock::caps(); count])
    }

    fn buffer(&self, flags: cl_mem_flags, bytes: &[u8]) -> Arc<Memory> {
        let host = HostMemory::allocate(bytes.len()).unwrap();
        host.write(0, bytes);
        let host = Some((host, Transfer::linear(0, 0, bytes.len())));
        let (context, flags) = (self.context.clone(), Flags::new(flags).unwrap());
        Memory::new(context, MemoryKind::Buffer, flags, bytes.len(), host, Vec::new()).unwrap()
    }

    fn operand(&self, queue: usize, memory: &Arc<Memory>, region: Region) -> Operand {
        Operand::new(&self.queues[queue], memory.clone(), region).unwrap()
    }

    fn enqueue(
        &self,
        queue: usize,
        work: Option<Box<dyn Work>>,
        after: &[Arc<Event>],
    ) -> Arc<Event> {
        self.queues[queue].enqueue(Command::new(CL_COMMAND_TASK, work), after).unwrap()
    }

    fn fill(
        &self,
        queue: usize,
        memory: &Arc<Memory>,
        region: Region,
        byte: u8,
        after: &[Arc<Event>],
    ) -> Arc<Event> {
        self.enqueue(queue, transfer::fill(self.operand(queue, memory, region), vec![byte]), after)
    }

    fn read(&self, queue: usize, memory: &Arc<Memory>, after: &[Arc<Event>]) -> Vec<u8> {
        let (host, whole) = (HostMemory::allocate(memory.size).unwrap(), memory.whole().unwrap());
        let work = transfer::read(self.operand(queue, memory, whole), host.clone(), whole).unwrap();
        assert_eq!(self.enqueue(queue, work, after).wait(), CL_COMPLETE);
        contents(&host)
    }
}

fn bytes(offset: usize, size: usize) -> Region {
    Region::linear(offset, size).unwrap()
}

fn contents(host: &HostMemory) -> Vec<u8> {
    let mut bytes = vec![0; host.len()];
    host.read(0, &mut bytes);
    bytes
}
