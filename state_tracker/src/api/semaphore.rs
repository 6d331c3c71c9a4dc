//! `cl_khr_semaphore`, and `cl_khr_external_semaphore` with sync files.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::FileTypeExt;

use super::argument::{Descriptor, Properties};
use super::external::{devices_in, submit_unless_failed};
use super::prelude::*;
use crate::core::semaphore::Sharing;

const TYPE: cl_properties = CL_SEMAPHORE_TYPE_KHR as _;
const DEVICES: cl_properties = CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR as _;
const EXPORT_TYPES: cl_properties = CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR;
const SYNC_FILE: cl_properties = CL_SEMAPHORE_HANDLE_SYNC_FD_KHR as _;

/// The descriptor that stands for a sync file that has signalled.
const SIGNALLED: c_int = -1;

#[apply(create)]
fn clCreateSemaphoreWithPropertiesKHR(
    context: Arc<Context>,
    properties: In<cl_semaphore_properties_khr>,
) -> Result<Arc<Semaphore>> {
    let given = Properties::read(properties, &[TYPE, SYNC_FILE], &[DEVICES, EXPORT_TYPES])?;
    let Some(kind) = given.value(TYPE) else {
        bail!(CL_INVALID_VALUE, "the properties lack CL_SEMAPHORE_TYPE_KHR");
    };
    ensure!(
        kind == u64::from(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_INVALID_PROPERTY,
        "{kind:#x} is not a type of semaphore"
    );
    let (devices, code) = match given.list(DEVICES) {
        Some(list) => (devices_in(&context, list)?, CL_INVALID_DEVICE),
        None => (context.devices.clone(), CL_INVALID_PROPERTY),
    };
    let Ok([device]) = <[_; 1]>::try_from(devices) else {
        bail!(code, "CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR must name one device");
    };
    let file = given.value(SYNC_FILE);
    let sharing = match (file, given.list(EXPORT_TYPES)) {
        (Some(_), Some(_)) => {
            bail!(CL_INVALID_OPERATION, "an imported semaphore cannot be exported")
        }
        (Some(_), None) => Sharing::Imports,
        (None, None | Some([])) => Sharing::None,
        (None, Some([SYNC_FILE])) if device.caps().exports_sync_files => Sharing::Exports,
        (None, Some([other])) => {
            bail!(CL_INVALID_PROPERTY, "{} cannot export handles of type {other:#x}", device.name())
        }
        (None, Some(_)) => bail!(CL_INVALID_VALUE, "a semaphore exports one type of handle"),
    };
    let semaphore = Semaphore::new(context, device, sharing, given.words);
    // The value is an int, which the application may have widened with its sign or without.
    file.map(|file| import(&semaphore, file as c_int, CL_INVALID_PROPERTY)).transpose()?;
    Ok(semaphore)
}

fn import(semaphore: &Semaphore, number: c_int, code: cl_int) -> Result<()> {
    if number == SIGNALLED {
        return semaphore.import(None);
    }
    let (descriptor, file) = Descriptor::new(number.into(), code)?;
    // Polling one of these succeeds at once, so its wait would never hold anything back.
    let file = File::from(file);
    let kind = file.metadata().map(|status| status.file_type());
    let is_stored = kind.is_ok_and(|kind| kind.is_file() || kind.is_dir() || kind.is_char_device());
    ensure!(!is_stored, code, "descriptor {number} is not a sync file");
    semaphore.import(Some(file.into())).map(|()| descriptor.close())
}

#[apply(status)]
fn clReImportSemaphoreSyncFdKHR(
    semaphore: Arc<Semaphore>,
    properties: In<cl_semaphore_reimport_properties_khr>,
    file: c_int,
) -> Result<()> {
    ensure!(
        semaphore.sharing == Sharing::Imports,
        CL_INVALID_SEMAPHORE_KHR,
        "the semaphore was not made from a sync file"
    );
    ensure!(properties.read().unwrap_or(0) == 0, CL_INVALID_VALUE, "this call has no properties");
    import(&semaphore, file, CL_INVALID_VALUE)
}

#[apply(status)]
fn clGetSemaphoreHandleForTypeKHR(
    semaphore: Arc<Semaphore>,
    device: Arc<Device>,
    handle_type: cl_external_semaphore_handle_type_khr,
    size: usize,
    handle: Out<c_void>,
    size_ret: Out<usize>,
) -> Result<()> {
    ensure!(
        Arc::ptr_eq(&device, &semaphore.device),
        CL_INVALID_DEVICE,
        "{} is not the semaphore's device",
        device.name()
    );
    ensure!(
        semaphore.sharing == Sharing::Exports && handle_type == CL_SEMAPHORE_HANDLE_SYNC_FD_KHR,
        CL_INVALID_VALUE,
        "the semaphore was not made to export handles of type {handle_type:#x}"
    );
    Info::announce(size_of::<c_int>(), size, handle, size_ret)?;
    if !handle.is_null() {
        handle.cast().write(semaphore.export()?.map_or(SIGNALLED, IntoRawFd::into_raw_fd));
    }
    Ok(())
}

fn semaphores_for(
    queue: &Queue,
    count: cl_uint,
    handles: In<cl_semaphore_khr>,
) -> Result<Vec<Arc<Semaphore>>> {
    let semaphores = handles.required_objects::<Semaphore>(count)?;
    for semaphore in &semaphores {
        ensure!(
            Arc::ptr_eq(&semaphore.device, &queue.device),
            CL_INVALID_COMMAND_QUEUE,
            "{} is not the semaphore's device",
            queue.device.name()
        );
        queue.context.check_owns(semaphore)?;
    }
    Ok(semaphores)
}

#[apply(status)]
fn clEnqueueWaitSemaphoresKHR(
    queue: Arc<Queue>,
    count: cl_uint,
    semaphores: In<cl_semaphore_khr>,
    _payloads: In<cl_semaphore_payload_khr>,
    event_count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let semaphores = semaphores_for(&queue, count, semaphores)?;
    let enqueue = |events| semaphore::wait(&queue, &semaphores, events);
    submit_unless_failed(&queue, event_count, wait_list, event, enqueue)
}

#[apply(status)]
fn clEnqueueSignalSemaphoresKHR(
    queue: Arc<Queue>,
    count: cl_uint,
    semaphores: In<cl_semaphore_khr>,
    _payloads: In<cl_semaphore_payload_khr>,
    event_count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let semaphores = semaphores_for(&queue, count, semaphores)?;
    let enqueue = |events| semaphore::signal(&queue, &semaphores, events);
    submit_unless_failed(&queue, event_count, wait_list, event, enqueue)
}

#[apply(status)]
fn clRetainSemaphoreKHR(semaphore: Reference<Semaphore>) -> Result<()> {
    semaphore.retain();
    Ok(())
}

#[apply(status)]
fn clReleaseSemaphoreKHR(semaphore: Reference<Semaphore>) -> Result<()> {
    semaphore.release()
}

#[apply(query)]
fn clGetSemaphoreInfoKHR(semaphore: Arc<Semaphore>, name: cl_semaphore_info_khr) -> Result<Info> {
    let exports = semaphore.sharing == Sharing::Exports;
    Ok(match name {
        CL_SEMAPHORE_CONTEXT_KHR => Info::of(&semaphore.context),
        CL_SEMAPHORE_REFERENCE_COUNT_KHR => Info::of(semaphore.reference_count()),
        CL_SEMAPHORE_PROPERTIES_KHR => Info::of(&semaphore.properties),
        CL_SEMAPHORE_TYPE_KHR => Info::of(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_SEMAPHORE_PAYLOAD_KHR => Info::of(u64::from(semaphore.is_signalled())),
        CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR => Info::of(&semaphore.device),
        CL_SEMAPHORE_EXPORTABLE_KHR => Info::of(exports),
        _ if cl_properties::from(name) == EXPORT_TYPES => {
            Info::of(Vec::from_iter(exports.then_some(CL_SEMAPHORE_HANDLE_SYNC_FD_KHR)))
        }
        _ => return Err(Info::unknown(name)),
    })
}
