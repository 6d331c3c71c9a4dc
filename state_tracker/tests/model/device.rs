//! A device that only takes turns. A GPU's commands are done once a fence was waited for.

use std::sync::Arc;

use trefoil_pipe::*;

pub struct Device {
    pub screen: Screen,
}

#[derive(Clone, Copy)]
pub struct Screen {
    pub kind: DeviceKind,
    pub compute_units: u32,
}

impl Device {
    pub fn new(kind: DeviceKind) -> Arc<Self> {
        Arc::new(Self { screen: Screen { kind, compute_units: 3 } })
    }

    pub fn caps(&self) -> &Screen {
        &self.screen
    }

    pub fn root(&self) -> &Self {
        self
    }

    pub fn index_in(&self, _: &[Arc<Self>]) -> Option<usize> {
        None
    }

    pub fn name(&self) -> &str {
        "the model"
    }
}

pub fn drain(context: &mut dyn Context) -> Result<()> {
    context.flush()?.wait()
}

impl Screen {
    pub fn identity(&self) -> &Self {
        self
    }

    pub fn timestamp(&self) -> u64 {
        0
    }

    pub fn create_context(&self, _: Priority) -> Result<Box<dyn Context>> {
        Ok(Box::new(*self))
    }
}

impl Fence for Screen {
    fn wait(&self) -> Result<()> {
        shuttle::thread::yield_now();
        Ok(())
    }
}

impl Context for Screen {
    fn flush(&mut self) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(*self))
    }

    fn waits_on_device(&self) -> bool {
        self.kind == DeviceKind::Gpu
    }

    fn is_idle(&self) -> bool {
        self.kind == DeviceKind::Cpu
    }

    fn write(&mut self, _: &Arc<dyn Resource>, _: &HostMemory, _: Transfer) -> Result<()> {
        unreachable!("the model has no memory")
    }

    fn read(&mut self, _: &HostMemory, _: &Arc<dyn Resource>, _: Transfer) -> Result<()> {
        unreachable!("the model has no memory")
    }

    fn copy(&mut self, _: &Arc<dyn Resource>, _: &Arc<dyn Resource>, _: Transfer) -> Result<()> {
        unreachable!("the model has no memory")
    }

    fn fill(&mut self, _: &Arc<dyn Resource>, _: Layout, _: Extent, _: &[u8]) -> Result<()> {
        unreachable!("the model has no memory")
    }

    fn launch(&mut self, _: Launch<'_>) -> Result<()> {
        unreachable!("the model has no kernels")
    }

    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        unreachable!("the model does not profile")
    }
}
