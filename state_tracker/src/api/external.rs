//! `cl_khr_external_memory` with dma-bufs, and the queries of what can be shared.

use trefoil_pipe::DmaBuf;

use super::argument::{Descriptor, Properties, embedded};
use super::prelude::*;

const DMA_BUF: cl_external_memory_handle_type_khr = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR;

/// The properties of a buffer or an image.
#[derive(Default)]
pub struct MemoryProperties {
    pub words: Vec<cl_mem_properties>,
    pub external: Option<External>,
    /// Whether the application will ask for the device addresses.
    pub is_addressed: bool,
}

pub struct External(Descriptor, Import);

impl MemoryProperties {
    pub fn read(context: &Context, start: In<cl_mem_properties>) -> Result<Self> {
        let single = [DMA_BUF.into(), CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT];
        let given = Properties::read(start, &single, &[CL_MEM_DEVICE_HANDLE_LIST_KHR])?;
        let addressed = given.value(CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT);
        ensure!(
            addressed <= Some(CL_TRUE.into()),
            CL_INVALID_PROPERTY,
            "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is neither true nor false"
        );
        addressed.iter().try_for_each(|_| super::memory::check_any_has_addresses(context))?;
        let is_addressed = addressed == Some(CL_TRUE.into());
        let listed = given.list(CL_MEM_DEVICE_HANDLE_LIST_KHR);
        let Some(number) = given.value(DMA_BUF.into()) else {
            ensure!(listed.is_none(), CL_INVALID_PROPERTY, "there is a device list but no handle");
            return Ok(Self { words: given.words, external: None, is_addressed });
        };
        let devices =
            listed.map_or(Ok(context.devices.clone()), |list| devices_in(context, list))?;
        ensure!(!devices.is_empty(), CL_INVALID_PROPERTY, "the device list is empty");
        if let Some(device) = devices.iter().find(|device| !device.caps().imports_dma_bufs) {
            bail!(CL_INVALID_DEVICE, "{} cannot import a dma-buf", device.name());
        }
        let (descriptor, file) = Descriptor::new(number as i64, CL_INVALID_PROPERTY)?;
        let memory = DmaBuf::new(file).map_err(|cause| error!(CL_INVALID_PROPERTY, "{cause}"))?;
        Ok(Self {
            words: given.words,
            external: Some(External(descriptor, Import { memory, devices })),
            is_addressed,
        })
    }
}

impl External {
    pub fn into_memory(
        self,
        context: Arc<Context>,
        kind: MemoryKind,
        flags: Flags,
        size: usize,
        host: Out<c_void>,
        words: Vec<cl_mem_properties>,
    ) -> Result<Arc<Memory>> {
        let Self(descriptor, import) = self;
        ensure!(
            !flags.has_any(Flags::HOST_POINTER),
            CL_INVALID_VALUE,
            "imported memory takes no host pointer flags"
        );
        ensure!(host.is_null(), CL_INVALID_HOST_PTR, "imported memory takes no host pointer");
        ensure!(
            size <= import.memory.size(),
            if let MemoryKind::Buffer = kind {
                CL_INVALID_BUFFER_SIZE
            } else {
                CL_INVALID_IMAGE_SIZE
            },
            "the object needs {size} bytes, and the dma-buf has {}",
            import.memory.size()
        );
        Memory::importing(context, kind, flags, size, import, words).inspect(|_| descriptor.close())
    }
}

/// The devices of a property's list, which must be the context's.
pub fn devices_in(context: &Context, handles: &[cl_properties]) -> Result<Vec<Arc<Device>>> {
    let device = |&handle| {
        let device = embedded::<Device>(handle as _)?;
        context.check_has(&device).map(|()| device)
    };
    handles.iter().map(device).collect()
}

pub fn listed_objects(count: cl_uint, objects: In<cl_mem>) -> Result<Vec<Arc<Memory>>> {
    if count == 0 && objects.is_null() { Ok(Vec::new()) } else { objects.required_objects(count) }
}

#[apply(status)]
fn clEnqueueAcquireExternalMemObjectsKHR(
    queue: Arc<Queue>,
    count: cl_uint,
    objects: In<cl_mem>,
    event_count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let command = hand_over(&queue, listed_objects(count, objects)?, true)?;
    submit_unless_failed(&queue, event_count, wait_list, event, |all| queue.enqueue(command, &all))
}

#[apply(status)]
fn clEnqueueReleaseExternalMemObjectsKHR(
    queue: Arc<Queue>,
    count: cl_uint,
    objects: In<cl_mem>,
    event_count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let command = hand_over(&queue, listed_objects(count, objects)?, false)?;
    submit_unless_failed(&queue, event_count, wait_list, event, |all| queue.enqueue(command, &all))
}

/// These extensions' calls refuse a wait list with an event that has failed, although they do not block.
pub fn submit_unless_failed(
    queue: &Queue,
    count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
    enqueue: impl FnOnce(Vec<Arc<Event>>) -> Result<Arc<Event>>,
) -> Result<()> {
    queue.check_is_on(false)?;
    let wait_list = super::entry::events_of(queue, count, wait_list)?;
    ensure!(
        wait_list.iter().all(|earlier| earlier.status() >= CL_COMPLETE),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        "an event in the wait list has failed"
    );
    let enqueued = enqueue(wait_list)?;
    event.write_all(std::iter::once_with(|| enqueued.retain()));
    Ok(())
}

/// The one type that a query of a device is about, and whether the device has it.
fn shared_type(device: &Device, name: cl_device_info) -> Option<(cl_uint, bool)> {
    let caps = device.caps();
    Some(match name {
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => (DMA_BUF, caps.imports_dma_bufs),
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR => {
            (DMA_BUF, caps.imports_dma_bufs && device.has_images())
        }
        CL_DEVICE_SEMAPHORE_TYPES_KHR => (CL_SEMAPHORE_TYPE_BINARY_KHR, true),
        CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR => (CL_SEMAPHORE_HANDLE_SYNC_FD_KHR, true),
        CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => {
            (CL_SEMAPHORE_HANDLE_SYNC_FD_KHR, caps.exports_sync_files)
        }
        _ => return None,
    })
}

pub fn device_info(device: &Device, name: cl_device_info) -> Option<Info> {
    shared_type(device, name).map(|(kind, has)| Info::of(Vec::from_iter(has.then_some(kind))))
}

/// What all devices have.
pub fn platform_info(name: cl_platform_info) -> Option<Info> {
    let name = match name {
        CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => {
            CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR
        }
        CL_PLATFORM_SEMAPHORE_TYPES_KHR => CL_DEVICE_SEMAPHORE_TYPES_KHR,
        CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR => {
            CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR
        }
        CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => {
            CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR
        }
        _ => return None,
    };
    let answers = Platform::get().devices().iter().filter_map(|device| shared_type(device, name));
    let common = answers.min().and_then(|(kind, has)| has.then_some(kind));
    Some(Info::of(Vec::from_iter(common)))
}
