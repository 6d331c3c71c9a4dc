//! `cl_khr_gl_sharing` and `cl_khr_gl_event`.

use trefoil_winsys_gl::{Display, ShareGroup, Target};

use super::argument::pairs;
use super::context::check_properties;
use super::external::listed_objects;
use super::prelude::*;

/// The properties that name a context of OpenGL.
pub const PROPERTIES: [cl_context_properties; 5] = [
    CL_GL_CONTEXT_KHR,
    CL_EGL_DISPLAY_KHR,
    CL_GLX_DISPLAY_KHR,
    CL_WGL_HDC_KHR,
    CL_CGL_SHAREGROUP_KHR,
];

/// Joins the share group that a context's properties name, if they name one.
pub fn share_group(properties: &[cl_context_properties]) -> Result<Option<ShareGroup>> {
    let value =
        |wanted| pairs(properties).find(|&(name, _)| name == wanted).map_or(0, |it| it.1 as usize);
    let display = match PROPERTIES.map(value) {
        [0, _, _, _, 0] => return Ok(None),
        [_, 0, 0, 0, 0] => bail!(
            CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            "CL_GL_CONTEXT_KHR needs CL_EGL_DISPLAY_KHR or CL_GLX_DISPLAY_KHR"
        ),
        [_, egl, 0, 0, 0] => Display::Egl(egl),
        [_, 0, glx, 0, 0] => Display::Glx(glx),
        _ => bail!(CL_INVALID_OPERATION, "a context shares with one display, of EGL or of GLX"),
    };
    // SAFETY: the application promises that it is an open display.
    Ok(Some(unsafe { ShareGroup::new(display, value(CL_GL_CONTEXT_KHR)) }?))
}

#[apply(query)]
fn clGetGLContextInfoKHR(
    properties: In<cl_context_properties>,
    name: cl_gl_context_info,
) -> Result<Info> {
    let properties = properties.properties(CL_INVALID_VALUE)?;
    check_properties(&properties, CL_INVALID_VALUE)?;
    let Some(group) = share_group(&properties)? else {
        bail!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "the properties name no context of OpenGL");
    };
    let devices = Platform::get().devices();
    Ok(match name {
        CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => {
            Info::of(Vec::from_iter(gl::current_device(&group, devices)))
        }
        CL_DEVICES_FOR_GL_CONTEXT_KHR => Info::of(devices.to_vec()),
        _ => return Err(Info::unknown(name)),
    })
}

#[apply(create)]
fn clCreateFromGLBuffer(
    context: Arc<Context>,
    flags: cl_mem_flags,
    name: cl_uint,
) -> Result<Arc<Memory>> {
    gl::share(&context, flags, Target::Buffer, name, 0)
}

#[apply(create)]
fn clCreateFromGLRenderbuffer(
    context: Arc<Context>,
    flags: cl_mem_flags,
    name: cl_uint,
) -> Result<Arc<Memory>> {
    gl::share(&context, flags, Target::Renderbuffer, name, 0)
}

fn texture_target(number: cl_uint, suits: fn(&Target) -> bool) -> Result<Target> {
    let target = Target::of_texture(number).filter(suits);
    target
        .ok_or_else(|| error!(CL_INVALID_VALUE, "{number:#x} is not a target that the call takes"))
}

#[apply(create)]
fn clCreateFromGLTexture(
    context: Arc<Context>,
    flags: cl_mem_flags,
    target: cl_uint,
    level: cl_int,
    name: cl_uint,
) -> Result<Arc<Memory>> {
    gl::share(&context, flags, texture_target(target, |_| true)?, name, level)
}

#[apply(create)]
fn clCreateFromGLTexture2D(
    context: Arc<Context>,
    flags: cl_mem_flags,
    target: cl_uint,
    level: cl_int,
    name: cl_uint,
) -> Result<Arc<Memory>> {
    let target = texture_target(target, |it| {
        matches!(it, Target::D2 | Target::Rectangle | Target::CubeFace(_))
    })?;
    gl::share(&context, flags, target, name, level)
}

#[apply(create)]
fn clCreateFromGLTexture3D(
    context: Arc<Context>,
    flags: cl_mem_flags,
    target: cl_uint,
    level: cl_int,
    name: cl_uint,
) -> Result<Arc<Memory>> {
    gl::share(&context, flags, texture_target(target, |it| *it == Target::D3)?, name, level)
}

#[apply(status)]
fn clGetGLObjectInfo(
    memory: Arc<Memory>,
    kind: Out<cl_gl_object_type>,
    name: Out<cl_uint>,
) -> Result<()> {
    let object = memory.shared()?.object;
    kind.write(match object.target {
        Target::Buffer => CL_GL_OBJECT_BUFFER,
        Target::Renderbuffer => CL_GL_OBJECT_RENDERBUFFER,
        Target::TextureBuffer => CL_GL_OBJECT_TEXTURE_BUFFER,
        Target::D1 => CL_GL_OBJECT_TEXTURE1D,
        Target::D1Array => CL_GL_OBJECT_TEXTURE1D_ARRAY,
        Target::D2 | Target::Rectangle | Target::CubeFace(_) | Target::D2Multisample => {
            CL_GL_OBJECT_TEXTURE2D
        }
        Target::D2Array | Target::D2MultisampleArray => CL_GL_OBJECT_TEXTURE2D_ARRAY,
        Target::D3 => CL_GL_OBJECT_TEXTURE3D,
    });
    name.write(object.name);
    Ok(())
}

#[apply(status)]
fn clGetGLTextureInfo(
    memory: Arc<Memory>,
    name: cl_gl_texture_info,
    size: usize,
    value: Out<c_void>,
    size_ret: Out<usize>,
) -> Result<()> {
    let object = memory.shared()?.object;
    ensure!(
        !matches!(object.target, Target::Buffer | Target::Renderbuffer),
        CL_INVALID_GL_OBJECT,
        "the memory object was not made from a texture"
    );
    ensure!(
        !value.is_null() || !size_ret.is_null(),
        CL_INVALID_VALUE,
        "param_value and param_value_size_ret are both null"
    );
    let info = match name {
        CL_GL_TEXTURE_TARGET => Info::of(object.target.number()),
        CL_GL_MIPMAP_LEVEL => Info::of(object.level),
        CL_GL_NUM_SAMPLES => Info::of(object.samples.max(1) as cl_int),
        _ => return Err(Info::unknown(name)),
    };
    info.answer(size, value, size_ret)
}

#[apply(status)]
fn clEnqueueAcquireGLObjects(
    queue: Arc<Queue>,
    count: cl_uint,
    objects: In<cl_mem>,
    event_count: cl_uint,
    wait_list: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let wait_list = super::entry::any_events_of(&queue, event_count, wait_list)?;
    let enqueued =
        queue.enqueue(gl::acquire(&queue, listed_objects(count, objects)?)?, &wait_list)?;
    event.write_all(std::iter::once_with(|| enqueued.retain()));
    Ok(())
}

#[apply(enqueue)]
fn clEnqueueReleaseGLObjects(
    queue: Arc<Queue>,
    count: cl_uint,
    objects: In<cl_mem>,
) -> Result<Command> {
    gl::release(&queue, listed_objects(count, objects)?)
}

#[apply(create)]
fn clCreateEventFromGLsyncKHR(context: Arc<Context>, sync: UserData) -> Result<Arc<Event>> {
    gl::event_of_sync(&context, sync.get() as usize)
}
