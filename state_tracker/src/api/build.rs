//! Building, compiling and linking. Each finishes, and calls its callback, before it returns.

use super::context::{ObjectCallback, bind};
use super::entry::Flawed;
use super::prelude::*;
use super::program::devices_of;

/// The devices that are listed, or `all` if there is no list.
fn listed_devices(
    count: cl_uint,
    devices: In<cl_device_id>,
    all: &[Arc<Device>],
) -> Result<Vec<Arc<Device>>> {
    if count == 0 && devices.is_null() { Ok(all.to_vec()) } else { devices.required_objects(count) }
}

fn notify(program: &Program, callback: ObjectCallback, user_data: UserData) {
    if let Ok(call) = bind(program, callback, user_data) {
        call();
    }
}

#[apply(status)]
fn clBuildProgram(
    program: Arc<Program>,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    callback: ObjectCallback,
    user_data: UserData,
) -> Result<()> {
    let devices = listed_devices(count, devices, &program.devices)?;
    user_data.check_has_callback(callback)?;
    let outcome = program.build(&devices, options.text())?;
    notify(&program, callback, user_data);
    outcome
}

#[apply(status)]
fn clCompileProgram(
    program: Arc<Program>,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    header_count: cl_uint,
    headers: In<cl_program>,
    names: Out<*const c_char>,
    callback: ObjectCallback,
    user_data: UserData,
) -> Result<()> {
    let devices = listed_devices(count, devices, &program.devices)?;
    user_data.check_has_callback(callback)?;
    ensure!(
        headers.is_null() == (header_count == 0) && names.is_null() == (header_count == 0),
        CL_INVALID_VALUE,
        "the headers, their names and their count of {header_count} disagree"
    );
    let programs = headers.objects::<Program>(header_count)?;
    let mut headers = Vec::new();
    for (header, name) in programs.iter().zip(names.inputs(header_count)) {
        headers.push((name.required("a header's name")?.text(), header.source()?));
    }
    let outcome = program.compile(&devices, options.text(), &headers)?;
    notify(&program, callback, user_data);
    outcome
}

/// A link that fails still gives a program, which holds the log.
#[apply(create)]
fn clLinkProgram(
    context: Arc<Context>,
    count: cl_uint,
    devices: In<cl_device_id>,
    options: In<c_char>,
    input_count: cl_uint,
    inputs: In<cl_program>,
    callback: ObjectCallback,
    user_data: UserData,
) -> Result<Flawed> {
    let devices = devices_of(&context, listed_devices(count, devices, &context.devices)?)?;
    user_data.check_has_callback(callback)?;
    let inputs = inputs.required_objects::<Program>(input_count)?;
    inputs.iter().try_for_each(|input| context.check_owns(input))?;
    let program = Program::new(context.clone(), &devices, Origin::Link);
    let outcome = program.link(&inputs, options.text())?;
    let handle = program.clone().retain();
    notify(&program, callback, user_data);
    Ok(Flawed(handle, outcome))
}
