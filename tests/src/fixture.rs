//! A context and a queue, with the steps that most tests take.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use opencl_sys::*;

use crate::{Answer, Owned, create, enqueue, input, ok, output, platform, query};

/// All of Trefoil's devices.
pub fn devices() -> Vec<cl_device_id> {
    let (mut devices, mut count) = (vec![null_mut(); 64], 0);
    ok!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 64, devices.as_mut_ptr(), &raw mut count));
    devices.truncate(count as usize);
    devices
}

pub struct Fixture {
    /// In order, for the first device.
    pub queue: Owned,
    pub context: Owned,
    device: usize,
}

/// A kernel's argument.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// A memory object or a sampler.
    Object(&'a Owned),
    Bytes(&'a [u8]),
    Local(usize),
}

impl<'a> Arg<'a> {
    pub fn value(value: &'a impl Pod) -> Self {
        Self::Bytes(bytemuck::bytes_of(value))
    }
}

impl Default for Fixture {
    fn default() -> Self {
        Self::over(&devices()[..1])
    }
}

impl Fixture {
    pub fn new() -> Self {
        Self::default()
    }

    /// `None`, with a note that the test is skipped, unless the device has the extension or OpenCL C feature.
    pub fn with(name: &str) -> Option<Self> {
        let fixture = Self::new();
        let lists = [CL_DEVICE_EXTENSIONS_WITH_VERSION, CL_DEVICE_OPENCL_C_FEATURES];
        let entries = lists.map(|list| fixture.device_info(list).0).concat();
        let name_of = |entry: &[u8]| {
            entry[size_of::<cl_version>()..].split(|byte| *byte == 0).next()
                == Some(name.as_bytes())
        };
        let has_it = entries.chunks(size_of::<cl_name_version>()).any(name_of);
        fixture.only_if(has_it, name)
    }

    /// `None`, with a note that the test is skipped, unless the device `has` what it needs.
    /// The test fails instead if `tests/expectations/api.toml` does not list `needed` for the device.
    pub fn only_if(self, has: bool, needed: &str) -> Option<Self> {
        if !has {
            crate::skips::skip(&self, needed);
        }
        has.then_some(self)
    }

    pub fn over(devices: &[cl_device_id]) -> Self {
        Self::with_properties(devices, null())
    }

    pub fn with_properties(
        devices: &[cl_device_id],
        properties: *const cl_context_properties,
    ) -> Self {
        let context = create!(clCreateContext(
            properties,
            devices.len() as u32,
            devices.as_ptr(),
            None,
            null_mut()
        ));
        let context = Owned::context(context.unwrap());
        let queue = Owned::queue(create!(clCreateCommandQueue(*context, devices[0], 0)).unwrap());
        Self { queue, context, device: devices[0] as usize }
    }

    pub fn device(&self) -> cl_device_id {
        self.device as _
    }

    pub fn device_info(&self, name: cl_device_info) -> Answer {
        query!(clGetDeviceInfo(self.device(), name))
    }

    pub fn keeps_float_denormals(&self) -> bool {
        self.device_info(CL_DEVICE_SINGLE_FP_CONFIG).get::<u64>() & CL_FP_DENORM != 0
    }

    pub fn new_queue(&self, flags: cl_command_queue_properties) -> Owned {
        Owned::queue(create!(clCreateCommandQueue(*self.context, self.device(), flags)).unwrap())
    }

    pub fn user_event(&self) -> Owned {
        Owned::event(create!(clCreateUserEvent(*self.context)).unwrap())
    }

    pub fn buffer<T: Pod>(&self, values: &[T]) -> Owned {
        self.buffer_with(0, values)
    }

    pub fn buffer_with<T: Pod>(&self, flags: cl_mem_flags, values: &[T]) -> Owned {
        let (flags, host) = (flags | CL_MEM_COPY_HOST_PTR, input(values).cast_mut());
        Owned::memory(
            create!(clCreateBuffer(*self.context, flags, size_of_val(values), host)).unwrap(),
        )
    }

    /// All of a buffer, once the queue's earlier commands have finished.
    pub fn read<T: Pod>(&self, buffer: &Owned) -> Vec<T> {
        let size: usize = query!(clGetMemObjectInfo(**buffer, CL_MEM_SIZE)).get();
        let mut values = vec![T::zeroed(); size / size_of::<T>()];
        let into = output(&mut values);
        enqueue!(clEnqueueReadBuffer(
            *self.queue,
            **buffer,
            CL_TRUE,
            0,
            size_of_val(&*values),
            into
        ))
        .unwrap();
        values
    }

    /// A program that has not been built.
    pub fn source(&self, source: impl AsRef<[u8]>) -> Owned {
        let source = CString::new(source.as_ref()).unwrap();
        let mut strings = [source.as_ptr()];
        let program =
            create!(clCreateProgramWithSource(*self.context, 1, strings.as_mut_ptr(), null()));
        Owned::program(program.unwrap())
    }

    /// The same for SPIR-V.
    pub fn module(&self, module: &[u8]) -> Result<Owned, cl_int> {
        create!(clCreateProgramWithIL(*self.context, input(module), module.len()))
            .map(Owned::program)
    }

    /// The same for a program binary.
    pub fn stored(&self, binary: &[u8]) -> Result<Owned, cl_int> {
        let (mut status, mut binaries) = (1, [binary.as_ptr()]);
        let made = create!(clCreateProgramWithBinary(
            *self.context,
            1,
            &self.device(),
            &binary.len(),
            binaries.as_mut_ptr(),
            &raw mut status
        ));
        assert_eq!(status, made.err().unwrap_or(CL_SUCCESS));
        made.map(Owned::program)
    }

    pub fn build_log(&self, program: &Owned) -> String {
        query!(clGetProgramBuildInfo(**program, self.device(), CL_PROGRAM_BUILD_LOG)).text()
    }

    /// Panics with the log if the build fails.
    pub fn program(&self, source: impl AsRef<[u8]>, options: &str) -> Owned {
        let program = self.source(source);
        assert_eq!(build(&program, options), CL_SUCCESS, "{}", self.build_log(&program));
        program
    }

    /// The kernel `test` of a source.
    pub fn kernel(&self, source: impl AsRef<[u8]>, options: &str) -> Owned {
        kernel_of(&self.program(source, options), "test")
    }

    /// Enqueues a kernel. With no `local` size, the platform chooses.
    pub fn launch(
        &self,
        kernel: &Owned,
        global: &[usize],
        local: &[usize],
    ) -> Result<Owned, cl_int> {
        self.launch_from(kernel, &[], global, local)
    }

    /// The same, with the global ids starting at `offset`.
    pub fn launch_from(
        &self,
        kernel: &Owned,
        offset: &[usize],
        global: &[usize],
        local: &[usize],
    ) -> Result<Owned, cl_int> {
        let [offset, local] =
            [offset, local].map(|sizes| if sizes.is_empty() { null() } else { sizes.as_ptr() });
        enqueue!(clEnqueueNDRangeKernel(
            *self.queue,
            **kernel,
            global.len() as u32,
            offset,
            global.as_ptr(),
            local
        ))
    }

    /// Sets a kernel's arguments, runs it and waits for it.
    pub fn run(&self, kernel: &Owned, arguments: &[Arg<'_>], global: &[usize], local: &[usize]) {
        set_arguments(kernel, arguments);
        assert_eq!(wait(&self.launch(kernel, global, local).unwrap()), CL_COMPLETE);
    }
}

/// Holds a queue's commands back until `enqueue` has made all, and then waits for them.
pub fn all_at_once(fixture: &Fixture, enqueue: impl FnOnce()) {
    let gate = fixture.user_event();
    enqueue!(clEnqueueBarrierWithWaitList(*fixture.queue) after [*gate]).unwrap();
    enqueue();
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    ok!(clFinish(*fixture.queue));
}

pub fn build(program: &Owned, options: &str) -> cl_int {
    let options = CString::new(options).unwrap();
    crate::call!(clBuildProgram(**program, 0, null(), options.as_ptr(), None, null_mut()))
}

/// Of a program for one device.
pub fn binary_of(program: &Owned) -> Vec<u8> {
    let mut binary = vec![0u8; query!(clGetProgramInfo(**program, CL_PROGRAM_BINARY_SIZES)).get()];
    ok!(clGetProgramInfo(
        **program,
        CL_PROGRAM_BINARIES,
        8,
        output(&mut [binary.as_mut_ptr()]),
        null_mut()
    ));
    binary
}

pub fn kernel_of(program: &Owned, name: &str) -> Owned {
    let name = CString::new(name).unwrap();
    Owned::kernel(create!(clCreateKernel(**program, name.as_ptr())).unwrap())
}

pub fn set_arguments(kernel: &Owned, arguments: &[Arg<'_>]) {
    for (index, argument) in (0..).zip(arguments) {
        let (size, value) = match *argument {
            Arg::Object(object) => (size_of::<cl_mem>(), input(std::slice::from_ref(&**object))),
            Arg::Bytes(bytes) => (bytes.len(), input(bytes)),
            Arg::Local(size) => (size, null()),
        };
        ok!(clSetKernelArg(**kernel, index, size, value));
    }
}

pub fn status(event: &Owned) -> cl_int {
    query!(clGetEventInfo(**event, CL_EVENT_COMMAND_EXECUTION_STATUS)).get()
}

/// Waits for an event, and gives its status.
pub fn wait(event: &Owned) -> cl_int {
    let code = crate::call!(clWaitForEvents(1, &**event));
    let status = status(event);
    assert_eq!(
        code,
        if status < 0 { CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST } else { CL_SUCCESS }
    );
    status
}

/// Has `callback` called with the event and its status.
pub fn on_status(
    event: &Owned,
    trigger: cl_int,
    callback: impl FnOnce(cl_event, cl_int) + Send + 'static,
) {
    type Callback = Box<dyn FnOnce(cl_event, cl_int) + Send>;
    unsafe extern "C" fn trampoline(
        event: cl_event,
        status: cl_int,
        callback: *mut std::ffi::c_void,
    ) {
        // SAFETY: this is the box from below, and a callback is called once.
        let callback = unsafe { Box::from_raw(callback.cast::<Callback>()) };
        callback(event, status);
    }
    let callback: Box<Callback> = Box::new(Box::new(callback));
    ok!(clSetEventCallback(**event, trigger, Some(trampoline), Box::into_raw(callback).cast()));
}
