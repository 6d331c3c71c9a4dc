//! Making programs, and asking about them.

use trefoil_compiler::BinaryKind;
use trefoil_compiler::spirv::Spirv;
use trefoil_util::heap;

use super::prelude::*;

#[apply(create)]
fn clCreateProgramWithSource(
    context: Arc<Context>,
    count: cl_uint,
    strings: Out<*const c_char>,
    lengths: In<usize>,
) -> Result<Arc<Program>> {
    ensure!(
        count > 0 && !strings.is_null(),
        CL_INVALID_VALUE,
        "the list of strings is empty or null"
    );
    let mut lengths = lengths.iter(count as usize);
    let mut source = Vec::new();
    for string in strings.inputs(count) {
        let string = string.required("a string")?;
        let text = match lengths.next() {
            None | Some(0) => string.text(),
            Some(len) => string.cast::<c_void>().bytes(len),
        };
        // Many applications count a string's zero, or more of its buffer, into the length.
        let text = text.split(|byte| *byte == 0).next().unwrap_or_default();
        source.try_reserve(text.len())?;
        source.extend_from_slice(text);
    }
    Ok(Program::new(context.clone(), &context.devices, Origin::Source(source)))
}

#[apply(create)]
fn clCreateProgramWithIL(
    context: Arc<Context>,
    il: In<c_void>,
    len: usize,
) -> Result<Arc<Program>> {
    let bytes = heap::copy(il.required("the module")?.bytes(len))?;
    let module = Spirv::new(&bytes).map_err(|cause| compiler_error(CL_INVALID_VALUE, cause))?;
    let origin = Origin::Spirv { bytes, module: module.into() };
    Ok(Program::new(context.clone(), &context.devices, origin))
}

#[apply(status)]
fn clSetProgramSpecializationConstant(
    program: Arc<Program>,
    id: cl_uint,
    size: usize,
    value: In<c_void>,
) -> Result<()> {
    let Origin::Spirv { module, .. } = &program.origin else {
        bail!(CL_INVALID_PROGRAM, "the program was not made of SPIR-V");
    };
    let Some(expected) = module.lock().specialization_size(id) else {
        bail!(CL_INVALID_SPEC_ID, "the module has no specialization constant {id}");
    };
    ensure!(size == expected, CL_INVALID_VALUE, "constant {id} has {expected} bytes, not {size}");
    let mut bits = [0; 8];
    bits[..size].copy_from_slice(value.required("the value")?.bytes(size));
    module.lock().specializations.insert(id, u64::from_le_bytes(bits));
    Ok(())
}

#[apply(create)]
fn clCreateProgramWithBinary(
    context: Arc<Context>,
    count: cl_uint,
    devices: In<cl_device_id>,
    lengths: In<usize>,
    binaries: Out<*const u8>,
    statuses: Out<cl_int>,
) -> Result<Arc<Program>> {
    let devices = devices_of(&context, devices.required_objects(count)?)?;
    let (lengths, binaries) = (lengths.required("lengths")?, binaries.required("binaries")?);
    let given = binaries.inputs(count).into_iter().zip(lengths.iter(count as usize));
    let load = |(device, (binary, len)): (&Arc<Device>, (In<u8>, usize))| {
        ensure!(
            len > 0 && !binary.is_null(),
            CL_INVALID_VALUE,
            "the binary for {} is empty or null",
            device.name()
        );
        let loaded = device.compiler().load(binary.cast::<c_void>().bytes(len));
        loaded.map(Arc::new).map_err(|cause| compiler_error(CL_INVALID_BINARY, cause))
    };
    let loaded: Vec<_> = devices.iter().zip(given).map(load).collect();
    statuses.write_all(loaded.iter().map(super::entry::code));
    let mut binaries = Vec::new();
    for (index, binary) in loaded.into_iter().enumerate() {
        let binary = binary?;
        if devices[index].index_in(&devices) == Some(index) {
            binaries.push(binary);
        }
    }
    Ok(Program::new(context, &devices, Origin::Binaries(binaries)))
}

#[apply(create)]
fn clCreateProgramWithBuiltInKernels(
    context: Arc<Context>,
    count: cl_uint,
    devices: In<cl_device_id>,
    names: In<c_char>,
) -> Result<Arc<Program>> {
    devices_of(&context, devices.required_objects(count)?)?;
    bail!(
        CL_INVALID_VALUE,
        "no device has the built-in kernels '{}'",
        String::from_utf8_lossy(names.text())
    )
}

/// Checks that the devices belong to the context.
pub fn devices_of(context: &Context, devices: Vec<Arc<Device>>) -> Result<Vec<Arc<Device>>> {
    devices.iter().try_for_each(|device| context.check_has(device))?;
    Ok(devices)
}

#[apply(status)]
fn clRetainProgram(program: Reference<Program>) -> Result<()> {
    program.retain();
    Ok(())
}

#[apply(status)]
fn clReleaseProgram(program: Reference<Program>) -> Result<()> {
    program.release()
}

/// Not a plain query: one of its answers goes through pointers that the application passes in.
#[apply(status)]
fn clGetProgramInfo(
    program: Arc<Program>,
    name: cl_program_info,
    size: usize,
    value: Out<c_void>,
    size_ret: Out<usize>,
) -> Result<()> {
    if name != CL_PROGRAM_BINARIES {
        return program_info(&program, name)?.answer(size, value, size_ret);
    }
    let count = program.devices.len();
    Info::announce(count * size_of::<*mut u8>(), size, value, size_ret)?;
    if !value.is_null() {
        for (target, binary) in
            value.cast::<*mut u8>().outputs(count).into_iter().zip(binaries(&program))
        {
            target.write_all(binary?);
        }
    }
    Ok(())
}

/// Empty for a device that has none.
fn binaries(program: &Program) -> impl Iterator<Item = Result<Vec<u8>>> {
    program.devices.iter().enumerate().map(|(index, device)| {
        let stored = program
            .whole_binary(index)?
            .map_or(Ok(Vec::new()), |binary| device.compiler().store(&binary));
        stored.map_err(|cause| compiler_error(CL_OUT_OF_RESOURCES, cause))
    })
}

fn program_info(program: &Program, name: cl_program_info) -> Result<Info> {
    Ok(match name {
        CL_PROGRAM_REFERENCE_COUNT => Info::of(program.reference_count()),
        CL_PROGRAM_CONTEXT => Info::of(&program.context),
        CL_PROGRAM_NUM_DEVICES => Info::of(program.devices.len() as cl_uint),
        CL_PROGRAM_DEVICES => Info::of(&program.devices),
        CL_PROGRAM_SOURCE => Info::large(&[program.source().unwrap_or_default(), b"\0"])?,
        CL_PROGRAM_IL => match &program.origin {
            Origin::Spirv { bytes, .. } => Info::large(&[bytes])?,
            _ => Info::of([0u8; 0]),
        },
        CL_PROGRAM_BINARY_SIZES => {
            let sizes = binaries(program).map(|binary| Ok(binary?.len()));
            Info::of(sizes.collect::<Result<Vec<_>>>()?)
        }
        CL_PROGRAM_NUM_KERNELS => Info::of(program.kernel_names()?.len()),
        CL_PROGRAM_KERNEL_NAMES => Info::of(program.kernel_names()?.join(";")),
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            program.kernel_names()?;
            Info::of(false)
        }
        _ => return Err(Info::unknown(name)),
    })
}

#[apply(query)]
fn clGetProgramBuildInfo(
    program: Arc<Program>,
    device: Arc<Device>,
    name: cl_program_build_info,
) -> Result<Info> {
    let build = program.build_for(&device)?;
    Ok(match name {
        CL_PROGRAM_BUILD_STATUS => Info::of(build.status),
        CL_PROGRAM_BUILD_OPTIONS => Info::text(&build.options),
        CL_PROGRAM_BUILD_LOG => Info::of(build.log),
        CL_PROGRAM_BINARY_TYPE => Info::of(match build.binary.map(|binary| binary.kind) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            Info::of(build.loaded.map_or(0, |loaded| loaded.variables.declared_size as usize))
        }
        _ => return Err(Info::unknown(name)),
    })
}
