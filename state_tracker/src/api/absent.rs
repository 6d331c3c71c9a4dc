//! Entry points of what Trefoil does not offer, with the errors that the specification gives for that.
//!
//! The loader exports them whatever a platform advertises, and calls through the table unchecked.

use super::context::ObjectCallback;
use super::prelude::*;
use crate::error::Error;

#[apply(status)]
fn clSetProgramReleaseCallback(
    _program: Arc<Program>,
    _callback: ObjectCallback,
    _user_data: UserData,
) -> Result<()> {
    bail!(CL_INVALID_OPERATION, "no device has destructors for program-scope variables")
}

#[apply(status)]
fn clSetCommandQueueProperty(
    _queue: Arc<Queue>,
    _flags: cl_command_queue_properties,
    _enable: cl_bool,
    _old: Out<cl_command_queue_properties>,
) -> Result<()> {
    bail!(CL_INVALID_OPERATION, "a queue's properties cannot be changed")
}

fn no_egl_objects() -> Error {
    error!(CL_INVALID_OPERATION, "EGL's own images and sync objects cannot be shared")
}

/// Also stands for the release.
#[apply(enqueue)]
fn clEnqueueAcquireEGLObjectsKHR(
    _queue: Arc<Queue>,
    _count: cl_uint,
    _objects: In<cl_mem>,
) -> Result<Command> {
    Err(no_egl_objects())
}

#[apply(create)]
fn clCreateFromEGLImageKHR(
    _context: Arc<Context>,
    _display: UserData,
    _image: UserData,
    _flags: cl_mem_flags,
    _properties: In<isize>,
) -> Result<Arc<Memory>> {
    Err(no_egl_objects())
}

#[apply(create)]
fn clCreateEventFromEGLSyncKHR(
    _context: Arc<Context>,
    _sync: UserData,
    _display: UserData,
) -> Result<Arc<Event>> {
    Err(no_egl_objects())
}

/// Of `cl_ext_device_fission`, which OpenCL 1.2 replaced.
#[apply(status)]
fn clCreateSubDevicesEXT(
    _device: Arc<Device>,
    _properties: In<cl_ulong>,
    _capacity: cl_uint,
    _devices: Out<cl_device_id>,
    _count: Out<cl_uint>,
) -> Result<()> {
    bail!(CL_INVALID_VALUE, "devices are partitioned by clCreateSubDevices")
}
