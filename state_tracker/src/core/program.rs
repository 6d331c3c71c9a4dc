//! A program, and its build for each device.

use std::collections::TryReserveError;
use std::sync::Arc;

use opencl_sys::*;
use trefoil_abi::{Executable, KernelInfo};
use trefoil_compiler::spirv::Spirv;
use trefoil_compiler::{
    self as compiler, Binary, BinaryKind, Built, CodeOptions, Input, Source, Stage,
};
use trefoil_pipe as pipe;
use trefoil_util::heap;
use trefoil_util::sync::Mutex;

use super::context::distinct;
use super::specializer::Specializers;
use super::variables::Variables;
use super::{Context, Device, KernelCode};
use crate::error::{Error, Result, catch_panic};
use crate::object::Header;

#[repr(C)]
pub struct Program {
    pub header: Header,
    pub context: Arc<Context>,
    pub devices: Vec<Arc<Device>>,
    pub origin: Origin,
    state: Mutex<State>,
}

pub enum Origin {
    Source(Vec<u8>),
    /// A SPIR-V module, with its bytes as the application gave them.
    Spirv {
        bytes: Vec<u8>,
        module: Mutex<Spirv>,
    },
    /// A binary for each device.
    Binaries(Vec<Arc<Binary>>),
    Link,
}

/// The name and the text of an embedded header.
type Included<'a> = (&'a [u8], &'a [u8]);

struct State {
    /// The latest build for each device.
    builds: Vec<Build>,
    /// The number of its kernel objects. While there are any, it cannot be built again.
    kernels: usize,
}

#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub binary: Option<Arc<Binary>>,
    pub loaded: Option<Arc<Loaded>>,
}

/// An executable that a device can run.
pub struct Loaded {
    pub program: Arc<dyn pipe::Program>,
    pub kernels: Vec<KernelInfo>,
    pub variables: Arc<Variables>,
    /// By entry.
    pub(super) specializers: Vec<Option<Specializers>>,
    /// The kernels with other sizes of sub-group.
    others: Vec<Arc<Self>>,
}

impl Loaded {
    fn new(
        device: &Arc<Device>,
        executable: &Executable,
        options: CodeOptions,
        variables: &Arc<Variables>,
    ) -> pipe::Result<Arc<Self>> {
        let others = executable.others.iter().map(|it| Self::new(device, it, options, variables));
        Ok(Arc::new(Self {
            program: device.screen.create_program(executable)?,
            kernels: executable.kernels.clone(),
            variables: variables.clone(),
            specializers: Specializers::for_entries(device, executable, options),
            others: others.collect::<pipe::Result<_>>()?,
        }))
    }

    /// The kernels that the application can see.
    pub(super) fn codes(self: &Arc<Self>) -> impl Iterator<Item = KernelCode> {
        [self].into_iter().chain(&self.others).flat_map(|loaded| {
            let visible = (0..loaded.kernels.len()).filter(|&it| !loaded.kernels[it].is_hidden());
            visible.map(|index| KernelCode { loaded: loaded.clone(), index })
        })
    }
}

impl Build {
    fn new(status: cl_build_status, options: &[u8], binary: Option<Arc<Binary>>) -> Self {
        Self { status, options: options.to_vec(), log: String::new(), binary, loaded: None }
    }
}

impl Program {
    /// Makes a program for some devices. With [`Origin::Binaries`], no device may be listed twice.
    pub fn new(context: Arc<Context>, devices: &[Arc<Device>], origin: Origin) -> Arc<Self> {
        let devices = distinct(devices);
        let builds = (0..devices.len())
            .map(|index| Build::new(CL_BUILD_NONE, b"", origin.binary(index)))
            .collect();
        let state = Mutex::new(State { builds, kernels: 0 });
        Arc::new(Self { header: Header::new::<Self>(), context, devices, origin, state })
    }

    /// The latest build for each device.
    pub fn builds(&self) -> Vec<Build> {
        self.state.lock().builds.clone()
    }

    /// The binary for the device at an index. One that the application stores has code for all its
    /// kernels, so the code that was deferred is generated now. Later kernel objects run it too.
    pub fn whole_binary(&self, index: usize) -> Result<Option<Arc<Binary>>> {
        let Build { binary, loaded, .. } = self.state.lock().builds[index].clone();
        let is_deferred =
            |it: &&Arc<Binary>| it.executable.as_ref().is_some_and(|it| it.is_deferred);
        let Some((deferred, old)) = binary.as_ref().filter(is_deferred).zip(loaded) else {
            return Ok(binary);
        };
        let (device, failure) =
            (&self.devices[index], |it| compiler_error(CL_OUT_OF_RESOURCES, it));
        let whole = Arc::new(device.compiler().complete(deferred).map_err(failure)?.binary);
        let load = |it| Loaded::new(device, it, whole.options, &old.variables);
        let loaded = whole.executable.as_ref().map(load).transpose()?;
        let build = &mut self.state.lock().builds[index];
        if build.binary.as_ref().is_some_and(|current| Arc::ptr_eq(current, deferred)) {
            (build.binary, build.loaded) = (Some(whole.clone()), loaded);
        }
        Ok(Some(whole))
    }

    /// Finds the build for a device. A sub-device with no build of its own uses its parent's.
    pub fn build_for(&self, device: &Device) -> Result<Build> {
        let builds = &self.state.lock().builds;
        let own = &builds[self.index_of(device)?];
        let mut lineage =
            device.lineage().filter_map(|device| Some(&builds[device.index_in(&self.devices)?]));
        let used = lineage.find(|build| build.status != CL_BUILD_NONE || build.binary.is_some());
        Ok(used.unwrap_or(own).clone())
    }

    fn index_of(&self, device: &Device) -> Result<usize> {
        let index = device.index_in(&self.devices);
        index.ok_or_else(|| {
            error!(CL_INVALID_DEVICE, "{} is not a device of the program", device.name())
        })
    }

    /// The names of the kernels on the first device that has an executable.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let loaded =
            self.builds().into_iter().find_map(|build| build.loaded).ok_or_else(no_executable)?;
        Ok(loaded.codes().map(|code| code.info().name.clone()).collect())
    }

    /// Counts a kernel object, and gives it each device's executable.
    pub(super) fn attach_kernel(&self) -> Vec<Option<Arc<Loaded>>> {
        let mut state = self.state.lock();
        state.kernels += 1;
        state.builds.iter().map(|build| build.loaded.clone()).collect()
    }

    pub(super) fn detach_kernel(&self) {
        self.state.lock().kernels -= 1;
    }

    /// Builds the program. The outer error means that no build began, and the inner one that it
    /// failed.
    pub fn build(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<Result<()>> {
        match &self.origin {
            Origin::Source(_) | Origin::Spirv { .. } => {
                self.run(Stage::Build, devices, options, |_, device| {
                    device.compiler().build(self.input(&[])?, options)
                })
            }
            Origin::Binaries(binaries) => {
                self.run(Stage::Build, devices, options, |index, device| {
                    device.compiler().build_binary(&binaries[index], options)
                })
            }
            Origin::Link => bail!(CL_INVALID_OPERATION, "the program was made by clLinkProgram"),
        }
    }

    /// Compiles the program to an object. The errors are those of [`Self::build`].
    pub fn compile(
        &self,
        devices: &[Arc<Device>],
        options: &[u8],
        headers: &[Included<'_>],
    ) -> Result<Result<()>> {
        if !matches!(self.origin, Origin::Spirv { .. }) {
            self.source()?;
        }
        self.run(Stage::Compile, devices, options, |_, device| {
            device.compiler().compile(self.input(headers)?, options)
        })
    }

    /// Links `inputs` into this new program. The errors are those of [`Self::build`].
    pub fn link(&self, inputs: &[Arc<Self>], options: &[u8]) -> Result<Result<()>> {
        let parts: Vec<_> =
            self.devices.iter().map(|device| link_inputs(inputs, device)).collect::<Result<_>>()?;
        let devices = self.devices.iter().zip(&parts).filter(|(_, parts)| !parts.is_empty());
        let devices: Vec<_> = devices.map(|(device, _)| device.clone()).collect();
        ensure!(
            !devices.is_empty(),
            CL_INVALID_OPERATION,
            "the inputs are not compiled objects or libraries"
        );
        self.run(Stage::Link, &devices, options, |index, device| {
            let parts: Vec<&Binary> = parts[index].iter().map(Arc::as_ref).collect();
            device.compiler().link(&parts, options)
        })
    }

    fn input(&self, headers: &[Included<'_>]) -> std::result::Result<Input, TryReserveError> {
        if let Origin::Spirv { module, .. } = &self.origin {
            return module.lock().try_clone().map(Input::Spirv);
        }
        let text = heap::copy(self.source().unwrap_or_default())?;
        let mut source = Source { text, headers: Vec::new() };
        for &(name, text) in headers {
            source.headers.push(compiler::Header { name: name.into(), text: heap::copy(text)? });
        }
        Ok(Input::Source(source))
    }

    pub fn source(&self) -> Result<&[u8]> {
        match &self.origin {
            Origin::Source(text) => Ok(text),
            _ => bail!(CL_INVALID_OPERATION, "the program has no source"),
        }
    }

    fn run(
        &self,
        stage: Stage,
        devices: &[Arc<Device>],
        options: &[u8],
        step: impl Fn(usize, &Device) -> std::result::Result<Built, compiler::Error>,
    ) -> Result<Result<()>> {
        let indices: Vec<_> =
            distinct(devices).iter().map(|device| self.index_of(device)).collect::<Result<_>>()?;
        self.begin(&indices, options)?;
        let mut outcome = Ok(());
        for index in indices {
            let device = &self.devices[index];
            let made = catch_panic(|| {
                load(device, step(index, device).map_err(|cause| failure(stage, cause))?, stage)
            });
            let build = match made {
                Ok((built, loaded)) => {
                    let binary = Some(Arc::new(built.binary));
                    Build {
                        log: built.log,
                        loaded,
                        ..Build::new(CL_BUILD_SUCCESS, options, binary)
                    }
                }
                Err(error) => {
                    let log = error.message.clone();
                    outcome = outcome.and(Err(error));
                    Build { log, ..Build::new(CL_BUILD_ERROR, options, self.origin.binary(index)) }
                }
            };
            self.state.lock().builds[index] = build;
        }
        match outcome {
            Err(error) if error.code == error_codes(stage).0 => Err(error),
            outcome => Ok(outcome),
        }
    }

    fn begin(&self, indices: &[usize], options: &[u8]) -> Result<()> {
        let mut state = self.state.lock();
        ensure!(state.kernels == 0, CL_INVALID_OPERATION, "the program still has kernel objects");
        ensure!(
            indices.iter().all(|&index| state.builds[index].status != CL_BUILD_IN_PROGRESS),
            CL_INVALID_OPERATION,
            "the program is being built"
        );
        for &index in indices {
            state.builds[index] =
                Build::new(CL_BUILD_IN_PROGRESS, options, self.origin.binary(index));
        }
        Ok(())
    }
}

#[cfg(test)]
impl Program {
    /// A program for mock screens, which no compiler has a target for.
    pub fn from_executable(context: &Arc<Context>, executable: Executable) -> Arc<Self> {
        let made = Self::new(context.clone(), &context.devices, Origin::Link);
        for (build, device) in made.state.lock().builds.iter_mut().zip(&made.devices) {
            build.loaded =
                Loaded::new(device, &executable, CodeOptions::empty(), &Arc::default()).ok();
        }
        made
    }
}

impl Origin {
    fn binary(&self, index: usize) -> Option<Arc<Binary>> {
        match self {
            Self::Binaries(binaries) => Some(binaries[index].clone()),
            _ => None,
        }
    }
}

pub(super) fn no_executable() -> Error {
    error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built for any device")
}

/// Each input's object or library for a device; or nothing, if none of them has one.
fn link_inputs(inputs: &[Arc<Program>], device: &Device) -> Result<Vec<Arc<Binary>>> {
    let mut parts = Vec::new();
    for build in inputs.iter().filter_map(|input| input.build_for(device).ok()) {
        ensure!(
            build.status != CL_BUILD_IN_PROGRESS,
            CL_INVALID_OPERATION,
            "an input is being built"
        );
        parts.extend(build.binary.filter(|binary| binary.kind != BinaryKind::Executable));
    }
    ensure!(
        parts.is_empty() || parts.len() == inputs.len(),
        CL_INVALID_OPERATION,
        "only some of the inputs are compiled objects or libraries for {}",
        device.name()
    );
    Ok(parts)
}

fn load(device: &Arc<Device>, built: Built, stage: Stage) -> Result<(Built, Option<Arc<Loaded>>)> {
    let Some(executable) = &built.binary.executable else { return Ok((built, None)) };
    let failure = |cause: String| error!(error_codes(stage).1, "{}error: {cause}\n", built.log);
    let variables =
        Variables::new(device, &executable.variables).map_err(|e| failure(e.message))?;
    let loaded = Loaded::new(device, executable, built.binary.options, &Arc::new(variables));
    let loaded = loaded.map_err(|e| failure(e.to_string()))?;
    super::constructors::run(device, &loaded).map_err(|e| failure(e.message))?;
    Ok((built, Some(loaded)))
}

/// The codes for invalid options and for a wrong program.
fn error_codes(stage: Stage) -> (cl_int, cl_int) {
    match stage {
        Stage::Build => (CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE),
        Stage::Compile => (CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE),
        Stage::Link => (CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE),
    }
}

fn failure(stage: Stage, cause: compiler::Error) -> Error {
    let (invalid_options, failed) = error_codes(stage);
    let code = match cause {
        compiler::Error::InvalidOptions(_) => invalid_options,
        compiler::Error::InvalidBinary(_) if stage == Stage::Build => CL_INVALID_BINARY,
        // Applications print the log on this code, and the log says what is wrong.
        _ => failed,
    };
    compiler_error(code, cause)
}

/// Converts an error of the compiler. `code` is what the call returns for a fault in the program.
pub fn compiler_error(code: cl_int, cause: compiler::Error) -> Error {
    let lacks_memory = cause == compiler::Error::OutOfMemory;
    error!(if lacks_memory { CL_OUT_OF_HOST_MEMORY } else { code }, "{cause}")
}
