//! A screen with memory of its own, which runs nothing until a fence is waited for.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use trefoil_abi::launch::{BufferArgument, LaunchHeader};
use trefoil_abi::{CpuIsa, CpuTarget, Executable, Target};
use trefoil_pipe::*;
use trefoil_util::sync::Mutex;

pub fn caps() -> ComputeCaps {
    ComputeCaps {
        compute_units: 4,
        clock_mhz: 1000,
        vector_size: 4,
        max_grid_size: [1 << 20; 3],
        max_block_size: [256, 256, 64],
        max_threads_per_block: 256,
        sub_group_sizes: Vec::new(),
        independent_sub_groups: false,
        max_global_size: 64 << 20,
        // OpenCL asks for at least 32 MiB.
        max_allocation_size: 1 << 20,
        max_constant_size: 1 << 10,
        max_local_size: 1 << 12,
        max_private_size: 1 << 12,
        max_arguments_size: 256,
        cache_size: 0,
        cache_line_size: 64,
        dedicated_local_memory: true,
        host_memory: HostMemoryAccess::None,
        device_pointers: false,
        error_correction: false,
        timer_resolution_ns: 1,
        fp16: false,
        fp64: false,
        fused_multiply_add: true,
        fp32_denormals: false,
        int64_atomics: false,
        images: None,
        opencl_c_2: false,
        pipes: false,
        device_enqueue: false,
        has_watchdog: true,
        queue_priorities: false,
        partitionable: false,
        imports_dma_bufs: false,
        exports_sync_files: false,
    }
}

pub struct MockScreen {
    this: Weak<Self>,
    identity: Identity,
    caps: ComputeCaps,
    clock: AtomicU64,
    pub allocations: AtomicUsize,
    pub flushes: AtomicUsize,
    pub bytes_uploaded: AtomicUsize,
    pub bytes_downloaded: AtomicUsize,
    pub is_lost: AtomicBool,
    /// Whoever holds it holds up all waits for fences.
    pub stall: Mutex<()>,
    pub last_pinned: Mutex<Option<HostMemory>>,
    pub last_launch: Mutex<LaunchRecord>,
}

/// What a context was given for a launch.
#[derive(Clone, Default)]
pub struct LaunchRecord {
    pub kernarg: Vec<u8>,
    pub resource_count: usize,
    pub images: Vec<(u32, Arc<dyn Image>)>,
    pub samplers: Vec<(u32, Arc<dyn Sampler>)>,
}

impl MockScreen {
    pub fn new(caps: ComputeCaps) -> Arc<Self> {
        let identity = Identity {
            kind: DeviceKind::Gpu,
            name: "Mock".into(),
            vendor: "Trefoil".into(),
            vendor_id: 1,
            pci_address: Some(PciAddress { domain: 1, bus: 2, device: 3, function: 4 }),
            nvidia_attributes: None,
            uuid: Some([7; 16]),
            amd_attributes: None,
        };
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            identity,
            caps,
            clock: AtomicU64::new(1),
            allocations: AtomicUsize::new(0),
            flushes: AtomicUsize::new(0),
            bytes_uploaded: AtomicUsize::new(0),
            bytes_downloaded: AtomicUsize::new(0),
            is_lost: AtomicBool::new(false),
            stall: Mutex::default(),
            last_pinned: Mutex::default(),
            last_launch: Mutex::default(),
        })
    }
}

impl Screen for MockScreen {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn compute_caps(&self) -> &ComputeCaps {
        &self.caps
    }

    fn compiler_target(&self) -> Target {
        Target::Cpu(CpuTarget::generic(CpuIsa::Sse2))
    }

    fn create_resource(&self, size: usize) -> Result<Arc<dyn Resource>> {
        assert!((1..=self.caps.max_allocation_size).contains(&(size as u64)));
        self.allocations.fetch_add(1, SeqCst);
        Ok(Arc::new(MockResource(HostMemory::allocate(size)?)))
    }

    fn import_host_memory(&self, memory: HostMemory) -> Result<Arc<dyn Resource>> {
        let is_pages = (memory.address() | memory.len()).is_multiple_of(crate::os::page_size());
        assert!(match self.caps.host_memory {
            HostMemoryAccess::None => false,
            HostMemoryAccess::Remote | HostMemoryAccess::Unified => is_pages,
            HostMemoryAccess::System => true,
        });
        Ok(Arc::new(MockResource(memory)))
    }

    fn pin(&self, pages: &HostMemory) -> Option<Arc<dyn Resource>> {
        *self.last_pinned.lock() = Some(pages.clone());
        Some(Arc::new(MockResource(pages.clone())))
    }

    fn is_pinned(&self, memory: &HostMemory) -> bool {
        self.last_pinned.lock().as_ref().is_some_and(|pages| pages.address() == memory.address())
    }

    fn create_program(&self, _: &Executable) -> Result<Arc<dyn Program>> {
        Ok(Arc::new(MockProgram))
    }

    fn create_context(&self, _: Priority) -> Result<Box<dyn Context>> {
        let screen = self.this.upgrade().unwrap();
        Ok(Box::new(MockContext(Arc::new(Stream { screen, jobs: Mutex::default() }))))
    }

    fn timestamp(&self) -> u64 {
        self.clock.fetch_add(1, SeqCst)
    }
}

struct MockResource(HostMemory);

impl Resource for MockResource {
    fn address(&self) -> u64 {
        self.0.address() as u64
    }

    fn host_memory(&self) -> Option<HostMemory> {
        None
    }
}

fn memory_of(resource: &Arc<dyn Resource>) -> HostMemory {
    (&**resource as &dyn Any).downcast_ref::<MockResource>().unwrap().0.clone()
}

/// Its kernel adds one to each byte of its first argument, a buffer.
struct MockProgram;

impl Program for MockProgram {
    fn max_threads_per_block(&self, _: usize) -> u32 {
        128
    }

    fn preferred_threads_per_block(&self, _: usize) -> u32 {
        64
    }
}

struct Stream {
    screen: Arc<MockScreen>,
    jobs: Mutex<Jobs>,
}

#[derive(Default)]
struct Jobs {
    done: usize,
    pending: VecDeque<Box<dyn FnOnce() + Send>>,
}

struct MockContext(Arc<Stream>);

impl MockContext {
    fn defer(&self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        self.0.jobs.lock().pending.push_back(Box::new(job));
        Ok(())
    }

    fn defer_copy(&self, to: HostMemory, from: HostMemory, transfer: Transfer) -> Result<()> {
        self.defer(move || to.copy_from(&from, transfer))
    }
}

impl Context for MockContext {
    fn write(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &HostMemory,
        transfer: Transfer,
    ) -> Result<()> {
        self.0.screen.bytes_uploaded.fetch_add(transfer.extent.iter().product(), SeqCst);
        self.defer_copy(memory_of(to), from.clone(), transfer)
    }

    fn read(
        &mut self,
        to: &HostMemory,
        from: &Arc<dyn Resource>,
        transfer: Transfer,
    ) -> Result<()> {
        self.0.screen.bytes_downloaded.fetch_add(transfer.extent.iter().product(), SeqCst);
        self.defer_copy(to.clone(), memory_of(from), transfer)
    }

    fn copy(
        &mut self,
        to: &Arc<dyn Resource>,
        from: &Arc<dyn Resource>,
        transfer: Transfer,
    ) -> Result<()> {
        self.defer_copy(memory_of(to), memory_of(from), transfer)
    }

    fn fill(
        &mut self,
        to: &Arc<dyn Resource>,
        layout: Layout,
        extent: Extent,
        pattern: &[u8],
    ) -> Result<()> {
        let (to, pattern) = (memory_of(to), pattern.to_vec());
        self.defer(move || to.fill(layout, extent, &pattern))
    }

    fn launch(&mut self, launch: Launch<'_>) -> Result<()> {
        *self.0.screen.last_launch.lock() = LaunchRecord {
            kernarg: launch.kernarg.to_vec(),
            resource_count: launch.resources.len() + launch.indirect.map_or(0, |it| it.len()),
            images: launch.images.iter().map(|each| (each.offset, each.object.clone())).collect(),
            samplers: launch
                .samplers
                .iter()
                .map(|each| (each.offset, each.object.clone()))
                .collect(),
        };
        let argument = &launch.kernarg[size_of::<LaunchHeader>()..][..size_of::<BufferArgument>()];
        let BufferArgument { address, length, .. } = bytemuck::pod_read_unaligned(argument);
        let holds = |memory: &HostMemory| {
            (memory.address()..memory.address() + memory.len()).contains(&(address as usize))
        };
        let memory = launch
            .resources
            .iter()
            .map(|it| memory_of(&it.resource))
            .find(holds)
            .expect("the argument is a resource");
        let memory = memory.slice(address as usize - memory.address(), length as usize);
        self.defer(move || {
            memory.write(
                0,
                &super::contents(&memory)
                    .iter()
                    .map(|byte| byte.wrapping_add(1))
                    .collect::<Vec<_>>(),
            )
        })
    }

    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        let time = Arc::new(AtomicU64::new(0));
        let (slot, screen) = (time.clone(), self.0.screen.clone());
        self.defer(move || slot.store(screen.timestamp(), SeqCst))?;
        Ok(Box::new(MockTimestamp(time)))
    }

    fn flush(&mut self) -> Result<Arc<dyn Fence>> {
        self.0.screen.flushes.fetch_add(1, SeqCst);
        let jobs = self.0.jobs.lock();
        Ok(Arc::new(MockFence { stream: self.0.clone(), end: jobs.done + jobs.pending.len() }))
    }

    fn wait_for(&mut self, fence: &Arc<dyn Fence>) -> Result<()> {
        let fence = fence.clone();
        self.defer(move || _ = fence.wait())
    }

    fn waits_on_device(&self) -> bool {
        true
    }

    fn is_idle(&self) -> bool {
        self.0.jobs.lock().pending.is_empty()
    }
}

struct MockTimestamp(Arc<AtomicU64>);

impl Timestamp for MockTimestamp {
    fn nanoseconds(&self) -> u64 {
        self.0.load(SeqCst)
    }
}

struct MockFence {
    stream: Arc<Stream>,
    end: usize,
}

impl Fence for MockFence {
    fn wait(&self) -> Result<()> {
        drop(self.stream.screen.stall.lock());
        if self.stream.screen.is_lost.load(SeqCst) {
            return Err(Error::DeviceLost("the test says so".into()));
        }
        let mut jobs = self.stream.jobs.lock();
        while jobs.done < self.end {
            jobs.pending.pop_front().unwrap()();
            jobs.done += 1;
        }
        Ok(())
    }
}
