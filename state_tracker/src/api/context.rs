//! Contexts.

use std::ffi::CString;

use super::argument::{embedded, pairs};
use super::prelude::*;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

/// A callback that is given an object's handle.
pub type ObjectCallback = Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>;

#[apply(create)]
fn clCreateContext(
    properties: In<cl_context_properties>,
    count: cl_uint,
    devices: In<cl_device_id>,
    notify: Notify,
    user_data: UserData,
) -> Result<Arc<Context>> {
    create_context(properties, notify, user_data, || devices.required_objects(count))
}

#[apply(create)]
fn clCreateContextFromType(
    properties: In<cl_context_properties>,
    types: cl_device_type,
    notify: Notify,
    user_data: UserData,
) -> Result<Arc<Context>> {
    create_context(properties, notify, user_data, || {
        let mut devices = Platform::get().devices_of_type(types)?;
        // If none is available, they stay to give the cause.
        if devices.iter().any(|device| device.check_available().is_ok()) {
            devices.retain(|device| device.check_available().is_ok());
        }
        Ok(devices)
    })
}

fn create_context(
    properties: In<cl_context_properties>,
    notify: Notify,
    user_data: UserData,
    devices: impl FnOnce() -> Result<Vec<Arc<Device>>>,
) -> Result<Arc<Context>> {
    let properties = properties.properties(CL_INVALID_PROPERTY)?;
    check_properties(&properties, CL_INVALID_PROPERTY)?;
    let has_any = |names: &[_]| pairs(&properties).any(|(name, _)| names.contains(&name));
    ensure!(
        !(has_any(&[CL_CONTEXT_INTEROP_USER_SYNC]) && has_any(&super::gl::PROPERTIES)),
        CL_INVALID_PROPERTY,
        "a context that shares with OpenGL cannot have CL_CONTEXT_INTEROP_USER_SYNC"
    );
    user_data.check_has_callback(notify)?;
    let listener = notify.map(|notify| {
        Box::new(move |text: &str| {
            let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
            // SAFETY: the application gave this function for such calls.
            unsafe { notify(text.as_ptr(), std::ptr::null(), 0, user_data.get()) }
        }) as Box<dyn Fn(&str) + Send + Sync>
    });
    let devices = devices()?;
    // Without a context, only the callback can tell why there is none.
    let gl = super::gl::share_group(&properties)
        .inspect_err(|error| listener.iter().for_each(|it| it(&error.message)))?;
    Context::new(&devices, properties, gl, listener)
}

/// A name or a value that is not known is the error `code`.
pub fn check_properties(properties: &[cl_context_properties], code: cl_int) -> Result<()> {
    for property in pairs(properties) {
        match property {
            (CL_CONTEXT_PLATFORM, platform) => drop(embedded::<Platform>(platform as _)?),
            (CL_CONTEXT_INTEROP_USER_SYNC, 0 | 1) => {}
            (name, _) if super::gl::PROPERTIES.contains(&name) => {}
            (name, value) => bail!(code, "{name:#x} = {value:#x} is not a context property"),
        }
    }
    Ok(())
}

#[apply(status)]
fn clRetainContext(context: Reference<Context>) -> Result<()> {
    context.retain();
    Ok(())
}

#[apply(status)]
fn clReleaseContext(context: Reference<Context>) -> Result<()> {
    context.release()
}

#[apply(query)]
fn clGetContextInfo(context: Arc<Context>, name: cl_context_info) -> Result<Info> {
    Ok(match name {
        CL_CONTEXT_REFERENCE_COUNT => Info::of(context.reference_count()),
        CL_CONTEXT_NUM_DEVICES => Info::of(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => Info::of(&context.devices),
        CL_CONTEXT_PROPERTIES => Info::of(&context.properties),
        _ => return Err(Info::unknown(name)),
    })
}

#[apply(status)]
fn clSetContextDestructorCallback(
    context: Arc<Context>,
    callback: ObjectCallback,
    user_data: UserData,
) -> Result<()> {
    context.destructors.add(bind(&*context, callback, user_data)?);
    Ok(())
}

/// A call of the application's `callback` with an object's handle.
pub fn bind<T: Object>(
    object: &T,
    callback: ObjectCallback,
    user_data: UserData,
) -> Result<impl FnOnce() + Send + use<T>> {
    let Some(callback) = callback else { bail!(CL_INVALID_VALUE, "the callback is null") };
    let handle = UserData::new(object.handle());
    // SAFETY: the application gave this function for such a call.
    Ok(move || unsafe { callback(handle.get(), user_data.get()) })
}
