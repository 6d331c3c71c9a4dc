//! The device, which makes all other objects.

use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

use trefoil_abi::{AmdgpuTarget, Executable, Target};
use trefoil_pipe::{
    CommandList, Compiler, ComputeCaps, Context, DmaBuf, Error, HostMemory, Identity, Image,
    ImageDescription, LaunchList, Layout, Priority, Program, Resource, Result, Screen,
};
use trefoil_util::fork::PerProcess;
use trefoil_winsys_amdgpu::{self as winsys, Buffer, Heap};

use crate::caps;
use crate::card::Card;
use crate::context::AmdContext;
use crate::error::from_winsys;
use crate::image::{AmdImage, Texture};
use crate::list::AmdList;
use crate::program::AmdProgram;
use crate::resource::AmdResource;
use crate::switches::Switch;

pub struct AmdScreen {
    /// The card, which a forked child opens again. Through its parent's descriptor, the two would
    /// share one address space and one set of handles.
    card: PerProcess<Result<Arc<Card>>>,
    compiler: OnceLock<Arc<dyn Compiler>>,
    target: AmdgpuTarget,
    identity: Identity,
    caps: ComputeCaps,
}

impl AmdScreen {
    pub fn new(card: Arc<Card>) -> Self {
        let screen = Self {
            card: PerProcess::new(),
            compiler: OnceLock::new(),
            target: AmdgpuTarget::new(card.chip.processor),
            identity: caps::identity(&card),
            caps: caps::compute_caps(&card),
        };
        screen.card.get_or_init(|| Ok(card));
        screen
    }

    fn card(&self) -> Result<&Arc<Card>> {
        let reopen = || {
            let failed = |cause| Error::Failed(format!("opening the card after a fork: {cause}"));
            let mut devices = winsys::devices().into_iter();
            let same = devices.find(|it| Some(it.info().pci_address) == self.identity.pci_address);
            same.ok_or("it has no render node".into()).and_then(Card::new).map_err(failed)
        };
        self.card.get_or_init(reopen).as_ref().map_err(Error::clone)
    }
}

impl Screen for AmdScreen {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn compute_caps(&self) -> &ComputeCaps {
        &self.caps
    }

    fn compiler_target(&self) -> Target {
        Target::Amdgpu(self.target.clone())
    }

    fn set_compiler(&self, compiler: Arc<dyn Compiler>) {
        self.compiler.get_or_init(|| compiler);
    }

    fn check_available(&self) -> Result<()> {
        self.card().map(drop)
    }

    fn create_resource(&self, size: usize) -> Result<Arc<dyn Resource>> {
        let card = self.card()?;
        AmdResource::wrap(Buffer::new(&card.device, card.heap(), size))
    }

    fn create_device_allocation(&self, size: usize) -> Result<Arc<dyn Resource>> {
        let card = self.card()?;
        AmdResource::wrap(Buffer::resident(&card.device, card.heap(), size, false).map(|it| it.0))
    }

    fn create_mirror(&self, size: usize) -> Result<Option<(Arc<dyn Resource>, HostMemory)>> {
        let device = &self.card()?.device;
        if device.info().is_integrated() {
            return Ok(None);
        }
        let (buffer, pages) =
            Buffer::resident(device, Heap::Vram, size, true).map_err(from_winsys)?;
        Ok(Some((Arc::new(AmdResource::Linear(buffer)), pages)))
    }

    fn create_texture(
        &self,
        description: ImageDescription,
        layout: Layout,
    ) -> Result<Arc<dyn Resource>> {
        let card = self.card()?;
        if !Texture::is_needed(card, description, layout) {
            return self.create_resource(description.byte_size(layout));
        }
        Texture::new(card, description, layout).map(AmdResource::of_texture)
    }

    fn import_host_memory(&self, memory: HostMemory) -> Result<Arc<dyn Resource>> {
        AmdResource::wrap(Buffer::over(&self.card()?.device, &memory))
    }

    fn shared_addresses(&self) -> Option<Range<usize>> {
        self.card().ok()?.info().limited_mirror().map(|it| it.start as usize..it.end as usize)
    }

    fn alias_host_memory(&self, memory: &HostMemory) -> Option<Arc<dyn Resource>> {
        let device = &self.card().ok()?.device;
        // Scalar loads ignore the two lowest bits of an address.
        let suits = device.info().is_integrated() && memory.address().is_multiple_of(4);
        (suits && !Switch::NoZeroCopy.is_set()).then_some(())?;
        AmdResource::wrap(Buffer::alias(device, memory)).ok()
    }

    fn create_coherent_resource(&self, size: usize) -> Result<Arc<dyn Resource>> {
        AmdResource::wrap(Buffer::new(&self.card()?.device, Heap::Commands, size))
    }

    fn import_dma_buf(&self, memory: &DmaBuf) -> Result<Arc<dyn Resource>> {
        AmdResource::wrap(Buffer::import(&self.card()?.device, memory.as_fd()))
    }

    fn import_texture(
        &self,
        memory: &DmaBuf,
        description: ImageDescription,
        layout: Layout,
        is_written: bool,
    ) -> Result<Arc<dyn Resource>> {
        let plain = self.import_dma_buf(memory)?;
        let buffer = AmdResource::buffer(&plain);
        let texture = Texture::import(self.card()?, buffer, description, layout, is_written)?;
        Ok(texture.map_or(plain, AmdResource::of_texture))
    }

    fn create_image(
        &self,
        description: ImageDescription,
        resource: &Arc<dyn Resource>,
        layout: Layout,
    ) -> Result<Arc<dyn Image>> {
        Ok(Arc::new(AmdImage::new(self.card()?, description, resource, layout)?))
    }

    fn create_program(&self, executable: &Executable) -> Result<Arc<dyn Program>> {
        Ok(Arc::new(AmdProgram::load(self.card()?, executable)?))
    }

    fn create_command_list(&self, launches: LaunchList) -> Result<Arc<dyn CommandList>> {
        Ok(Arc::new(AmdList::record(self.card()?, launches)?))
    }

    fn create_context(&self, priority: Priority) -> Result<Box<dyn Context>> {
        let compiler = self.compiler.get().expect("the compiler comes before any context");
        Ok(Box::new(AmdContext::new(self.card()?, compiler, priority)?))
    }

    /// The host's clock, which the GPU's timestamps are converted to.
    fn timestamp(&self) -> u64 {
        trefoil_util::clock::now()
    }

    fn free_memory(&self) -> Option<u64> {
        let device = &self.card().ok()?.device;
        let heap = device.info().main_heap(&device.memory().ok()?);
        Some(heap.usable_heap_size.saturating_sub(heap.heap_usage))
    }
}
