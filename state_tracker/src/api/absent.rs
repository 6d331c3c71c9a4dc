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

fn no_graphics(code: cl_int) -> Error {
    error!(code, "nothing is shared with OpenGL or EGL")
}

#[apply(create)]
fn clCreateFromGLBuffer(
    _context: Arc<Context>,
    _flags: cl_mem_flags,
    _name: cl_uint,
) -> Result<Arc<Memory>> {
    Err(no_graphics(CL_INVALID_CONTEXT))
}

#[apply(create)]
fn clCreateFromGLTexture(
    _context: Arc<Context>,
    _flags: cl_mem_flags,
    _target: cl_uint,
    _level: cl_int,
    _name: cl_uint,
) -> Result<Arc<Memory>> {
    Err(no_graphics(CL_INVALID_CONTEXT))
}

#[apply(create)]
fn clCreateEventFromGLsyncKHR(_context: Arc<Context>, _sync: UserData) -> Result<Arc<Event>> {
    Err(no_graphics(CL_INVALID_CONTEXT))
}

#[apply(status)]
fn clGetGLObjectInfo(_memory: Arc<Memory>, _kind: Out<cl_uint>, _name: Out<cl_uint>) -> Result<()> {
    Err(no_graphics(CL_INVALID_GL_OBJECT))
}

#[apply(query)]
fn clGetGLTextureInfo(_memory: Arc<Memory>, _name: cl_uint) -> Result<Info> {
    Err(no_graphics(CL_INVALID_GL_OBJECT))
}

#[apply(query)]
fn clGetGLContextInfoKHR(_properties: In<cl_context_properties>, _name: cl_uint) -> Result<Info> {
    Err(no_graphics(CL_INVALID_OPERATION))
}

/// Also stands for the release, and for both of EGL.
#[apply(enqueue)]
fn clEnqueueAcquireGLObjects(
    _queue: Arc<Queue>,
    _count: cl_uint,
    _objects: In<cl_mem>,
) -> Result<Command> {
    Err(no_graphics(CL_INVALID_CONTEXT))
}

#[apply(create)]
fn clCreateFromEGLImageKHR(
    _context: Arc<Context>,
    _display: UserData,
    _image: UserData,
    _flags: cl_mem_flags,
    _properties: In<isize>,
) -> Result<Arc<Memory>> {
    Err(no_graphics(CL_INVALID_OPERATION))
}

#[apply(create)]
fn clCreateEventFromEGLSyncKHR(
    _context: Arc<Context>,
    _sync: UserData,
    _display: UserData,
) -> Result<Arc<Event>> {
    Err(no_graphics(CL_INVALID_OPERATION))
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
