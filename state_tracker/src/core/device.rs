//! A device: a screen, and the compiler for it.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use trefoil_abi::{Executable, KernelInfo, Specialization};
use trefoil_compiler::features::Features;
use trefoil_compiler::{CodeOptions, Compiler};
use trefoil_pipe::{self as pipe, ComputeCaps, DeviceKind, HostMemoryAccess, Screen};
use trefoil_util::fork::{Lazy, PerProcess};
use trefoil_util::settings::Setting;
use trefoil_util::sync::Mutex;

use super::features;
use crate::error::Result;
use crate::object::Header;

/// Limits that the state tracker sets, for every device.
pub mod limits {
    /// The size of a GPU's ring. It is emptied while kernels run, so they may print any amount.
    pub const PRINTF_BUFFER_SIZE: usize = 1 << 20;
    pub const PIPE_PACKET_SIZE: u32 = 1 << 16;
    pub const DEVICE_QUEUE_SIZE: u32 = 64 << 20;
    pub const DEVICE_QUEUES: u32 = 1024;
    pub const DEVICE_EVENTS: u32 = 1 << 20;
    pub const CONSTANT_ARGUMENTS: u32 = 64;
}

#[repr(C)]
pub struct Device {
    pub header: Header,
    pub screen: Arc<dyn Screen>,
    pub partition: Option<Partition>,
    pub features: Features,
    compiler: PerProcess<Compiler>,
    checks: CodeOptions,
    /// The pipe context that moves memory objects' contents outside any queue.
    mover: PerProcess<Mutex<Option<Box<dyn pipe::Context>>>>,
    /// How many contexts have ever had this device's memory.
    contexts: AtomicU64,
}

/// How a sub-device was made.
pub struct Partition {
    pub parent: Arc<Device>,
    pub properties: Vec<cl_device_partition_property>,
}

impl Device {
    pub fn new(screen: Arc<dyn Screen>) -> Arc<Self> {
        let device = Self::with_partition(screen, None);
        device.screen.set_compiler(Arc::new(DriverCompiler(Arc::downgrade(&device))));
        device
    }

    fn with_partition(screen: Arc<dyn Screen>, partition: Option<Partition>) -> Arc<Self> {
        let device = Self {
            header: Header::new::<Self>(),
            features: Features::empty(),
            checks: CodeOptions::checks_for(&screen.compiler_target()),
            screen,
            partition,
            compiler: PerProcess::new(),
            mover: PerProcess::new(),
            contexts: AtomicU64::new(0),
        };
        Arc::new(Self { features: features::of(&device), ..device })
    }

    pub fn sub_device(
        self: &Arc<Self>,
        units: Range<u32>,
        properties: &[cl_device_partition_property],
    ) -> Result<Arc<Self>> {
        let Some(screen) = self.screen.partition(units.clone()) else {
            bail!(CL_DEVICE_PARTITION_FAILED, "compute units {units:?} cannot be set apart");
        };
        let partition = Partition { parent: self.clone(), properties: properties.to_vec() };
        Ok(Self::with_partition(screen, Some(partition)))
    }

    /// The device that owns this one's memory.
    pub fn root(self: &Arc<Self>) -> &Arc<Self> {
        self.partition.as_ref().map_or(self, |partition| partition.parent.root())
    }

    /// This device, then each that it is a part of.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |device| Some(&device.partition.as_ref()?.parent))
    }

    pub fn index_in(&self, devices: &[Arc<Self>]) -> Option<usize> {
        devices.iter().position(|device| std::ptr::eq(&**device, self))
    }

    pub fn name(&self) -> &str {
        &self.screen.identity().name
    }

    pub fn caps(&self) -> &ComputeCaps {
        self.screen.compute_caps()
    }

    pub fn device_type(&self) -> cl_device_type {
        static CLAIMED: Lazy<Option<cl_device_type>> = Lazy::new(|| {
            Setting::DeviceType.parse("cpu, gpu, accelerator or custom", |name| match name {
                "cpu" => Some(CL_DEVICE_TYPE_CPU),
                "gpu" => Some(CL_DEVICE_TYPE_GPU),
                "accelerator" => Some(CL_DEVICE_TYPE_ACCELERATOR),
                "custom" => Some(CL_DEVICE_TYPE_CUSTOM),
                _ => None,
            })
        });
        CLAIMED.unwrap_or(match self.screen.identity().kind {
            DeviceKind::Cpu => CL_DEVICE_TYPE_CPU,
            DeviceKind::Gpu => CL_DEVICE_TYPE_GPU,
        })
    }

    pub fn check_available(&self) -> Result<()> {
        let unavailable =
            |cause| error!(CL_DEVICE_NOT_AVAILABLE, "{} is not available: {cause}", self.name());
        self.screen.check_available().map_err(unavailable)
    }

    pub(super) fn count_context(&self) {
        self.contexts.fetch_add(1, SeqCst);
    }

    /// Whether a second context was ever made. Until then, all memory that the driver reuses was
    /// the same context's.
    pub(super) fn has_had_several_contexts(&self) -> bool {
        self.contexts.load(SeqCst) > 1
    }

    /// Whether any pointer of the process works in a kernel.
    pub fn uses_system_memory(&self) -> bool {
        self.caps().host_memory == HostMemoryAccess::System
    }

    pub fn has_svm(&self) -> bool {
        self.caps().host_memory != HostMemoryAccess::None
    }

    pub fn check_has_svm(&self) -> Result<()> {
        ensure!(
            self.has_svm(),
            CL_INVALID_OPERATION,
            "{} has no shared virtual memory",
            self.name()
        );
        Ok(())
    }

    /// Whether it has unified shared memory, and tells the addresses of buffers.
    pub fn has_pointers(&self) -> bool {
        self.caps().device_pointers
    }

    pub fn check_has_pointers(&self) -> Result<()> {
        ensure!(
            self.has_pointers(),
            CL_INVALID_OPERATION,
            "{} has no unified shared memory",
            self.name()
        );
        Ok(())
    }

    pub fn has_images(&self) -> bool {
        self.caps().images.is_some()
    }

    pub fn has_sub_groups(&self) -> bool {
        !self.caps().sub_group_sizes.is_empty()
    }

    /// The device's UUID. If it has none of its own, this is a hash of what tells it from the
    /// machine's other devices.
    pub fn uuid(&self) -> [u8; 16] {
        let pipe::Identity { uuid, name, pci_address, .. } = self.screen.identity();
        uuid.unwrap_or_else(|| {
            let hash = blake3::hash(format!("{name} {pci_address:?}").as_bytes());
            std::array::from_fn(|index| hash.as_bytes()[index])
        })
    }

    /// The most sub-devices that it can be split into, or zero if it cannot be partitioned.
    pub fn max_sub_devices(&self) -> u32 {
        let caps = self.caps();
        if caps.partitionable && caps.compute_units > 1 { caps.compute_units } else { 0 }
    }

    pub fn compiler(&self) -> &Compiler {
        self.compiler.inherit_or_init(|| {
            Compiler::new(self.screen.compiler_target(), self.features.language()).deferring()
        })
    }

    /// Whether its kernels are checked for reads of what nothing wrote.
    pub fn finds_uninitialized(&self) -> bool {
        self.checks.contains(CodeOptions::CHECK_UNINITIALIZED)
    }

    /// Runs transfers that belong to no queue, and waits for them.
    pub fn transfer_now(
        &self,
        record: impl FnOnce(&mut dyn pipe::Context) -> pipe::Result<()>,
    ) -> Result<()> {
        let mut mover = self.mover.get_or_default().lock();
        // It is put back only on success: a context that has failed may be lost for good.
        let mut context =
            mover.take().map_or_else(|| self.screen.create_context(pipe::Priority::Medium), Ok)?;
        let recorded = record(&mut *context);
        drain(&mut *context)?;
        recorded?;
        *mover = Some(context);
        Ok(())
    }
}

/// A device's compiler, for its driver.
struct DriverCompiler(Weak<Device>);

impl DriverCompiler {
    fn device(&self) -> pipe::Result<Arc<Device>> {
        self.0.upgrade().ok_or(pipe::Error::Failed("the device has gone".into()))
    }
}

impl pipe::Compiler for DriverCompiler {
    fn build(&self, source: &str) -> pipe::Result<Executable> {
        let built = self.device()?.compiler().build_internal(source);
        built.map_err(|cause| pipe::Error::Failed(format!("building its own kernels: {cause}")))
    }

    fn warm_up(&self) {
        self.0.upgrade().into_iter().for_each(|device| device.compiler().warm_up());
    }

    fn specialize(
        &self,
        kernel: &KernelInfo,
        options: u32,
        wanted: Specialization,
    ) -> pipe::Result<Executable> {
        let options = CodeOptions::from_bits_truncate(options);
        let built = self.device()?.compiler().specialize(kernel, options, wanted);
        built.map_err(|cause| pipe::Error::Failed(format!("compiling {}: {cause}", kernel.name)))
    }
}

/// Waits for all that a context has recorded.
pub fn drain(context: &mut dyn pipe::Context) -> Result<()> {
    if !context.is_idle() {
        context.flush()?.wait()?;
    }
    Ok(())
}
