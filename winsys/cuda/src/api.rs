//! The functions of `libcuda.so.1` that are used, as `cuda.h` declares them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;
use trefoil_util::fork::{Generation, Lazy};
use trefoil_util::reclaim;

use crate::{Error, Result};

/// A context, module, function, stream, event, graph or node.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(usize);

pub type Status = c_int;

const OUT_OF_MEMORY: Status = 2;
pub const NOT_READY: Status = 600;

/// `CUDA_MEMCPY3D` has one of these for the source and one for the destination.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Side {
    origin_and_level: [usize; 4],
    memory_type: c_uint,
    host: usize,
    address: u64,
    array: Handle,
    reserved: usize,
    pitch: usize,
    height: usize,
}

impl Side {
    /// The driver tells from the address whose memory it is.
    pub fn unified(address: u64, pitch: usize, height: usize) -> Self {
        Self { memory_type: 4, address, pitch, height, ..Self::default() }
    }

    pub fn device(address: u64, pitch: usize, height: usize) -> Self {
        Self { memory_type: 2, ..Self::unified(address, pitch, height) }
    }

    pub fn array(array: Handle) -> Self {
        Self { memory_type: 3, array, ..Self::default() }
    }
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
#[derive(Default)]
pub struct ArrayDescriptor {
    pub size: [usize; 3],
    pub format: c_uint,
    pub channel_count: c_uint,
    flags: c_uint,
}

#[repr(C)]
pub struct Memcpy3d {
    pub from: Side,
    pub to: Side,
    pub extent: [usize; 3],
}

/// `CUDA_RESOURCE_DESC`, with the `pitch2D` member of its union.
#[repr(C)]
#[derive(Default)]
pub struct ResourceDescriptor {
    pub kind: c_uint,
    pub address: u64,
    pub format: c_uint,
    pub channel_count: c_uint,
    pub size: [usize; 2],
    pub pitch: usize,
    pub rest: [u64; 12],
}

/// `CUDA_TEXTURE_DESC`. The rest is for mipmaps and the border's colour.
#[repr(C)]
#[derive(Default)]
pub struct TextureDescriptor {
    pub addressing: [c_uint; 3],
    pub filter: c_uint,
    pub flags: c_uint,
    pub rest: [c_uint; 21],
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelNodeParams<'a> {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_size: u32,
    pub parameters: &'a [*const u8; 1],
    pub extra: *mut c_void,
}

const _: () = assert!(size_of::<KernelNodeParams<'_>>() == 56);
const _: () = assert!(size_of::<Memcpy3d>() == 200);
const _: () = assert!(size_of::<ResourceDescriptor>() == 144);
const _: () = assert!(size_of::<TextureDescriptor>() == 104);

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "the library's own names")]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Api {
            fn find(library: &Library) -> std::result::Result<Self, libloading::Error> {
                // SAFETY: each symbol has the type that is declared for it.
                unsafe { Ok(Self { $($name: *library.get(concat!(stringify!($name), "\0").as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(&mut c_int);
    cuGetErrorString(Status, &mut *const c_char);
    cuDeviceGetCount(&mut c_int);
    cuDeviceGet(&mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetUuid_v2(&mut [u8; 16], c_int);
    cuDeviceGetAttribute(&mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(&mut usize, c_int);
    cuCtxCreate_v2(&mut Handle, c_uint, c_int);
    cuCtxDestroy_v2(Handle);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(&mut Handle);
    cuMemAlloc_v2(&mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostRegister_v2(*mut u8, usize, c_uint);
    cuMemHostGetDevicePointer_v2(&mut u64, *mut u8, c_uint);
    cuMemHostUnregister(*mut u8);
    cuPointerGetAttributes(c_uint, &c_int, &*mut c_uint, *const u8);
    cuModuleLoadDataEx(&mut Handle, *const c_char, c_uint, *const c_int, *mut usize);
    cuModuleUnload(Handle);
    cuModuleGetFunction(&mut Handle, Handle, *const c_char);
    cuFuncGetAttribute(&mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuTexObjectCreate(&mut u64, &ResourceDescriptor, &TextureDescriptor, *const c_void);
    cuTexObjectDestroy(u64);
    cuCtxGetStreamPriorityRange(&mut c_int, &mut c_int);
    cuStreamCreateWithPriority(&mut Handle, c_uint, c_int);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuMemcpyAsync(u64, u64, usize, Handle);
    cuMemcpy3DAsync_v2(&Memcpy3d, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuMemsetD32Async(u64, u32, usize, Handle);
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, &[*const u8; 1], *const c_void);
    cuArray3DGetDescriptor_v2(&mut ArrayDescriptor, Handle);
    cuGraphicsGLRegisterBuffer(&mut Handle, c_uint, c_uint);
    cuGraphicsGLRegisterImage(&mut Handle, c_uint, c_uint, c_uint);
    cuGraphicsUnregisterResource(Handle);
    cuGraphicsMapResources(c_uint, &Handle, Handle);
    cuGraphicsUnmapResources(c_uint, &Handle, Handle);
    cuGraphicsResourceGetMappedPointer_v2(&mut u64, &mut usize, Handle);
    cuGraphicsSubResourceGetMappedArray(&mut Handle, Handle, c_uint, c_uint);
    cuGraphCreate(&mut Handle, c_uint);
    cuGraphDestroy(Handle);
    cuGraphAddKernelNode(&mut Handle, Handle, *const Handle, usize, &KernelNodeParams<'_>);
    cuGraphAddEventRecordNode(&mut Handle, Handle, *const Handle, usize, Handle);
    cuGraphInstantiateWithFlags(&mut Handle, Handle, u64);
    cuGraphExecKernelNodeSetParams(Handle, Handle, &KernelNodeParams<'_>);
    cuGraphExecEventRecordNodeSetEvent(Handle, Handle, Handle);
    cuGraphExecDestroy(Handle);
    cuGraphLaunch(Handle, Handle);
    cuEventCreate(&mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(&mut f32, Handle, Handle);
}

/// The library, or why there is none.
pub fn get() -> Result<&'static Api> {
    static FIRST_USER: Lazy<Generation> = Lazy::new(Generation::current);
    static API: Lazy<Result<Api>> =
        Lazy::new(|| load().map_err(|error| Error::Failed(error.to_string())));
    fn load() -> std::result::Result<Api, libloading::Error> {
        // SAFETY: the library's initialisers ask nothing of the process that loads it.
        let library = unsafe { Library::new("libcuda.so.1") }?;
        // It starts threads, so it is never unloaded.
        Api::find(Box::leak(Box::new(library)))
    }
    // A child must make no call at all: the library may wait for threads that the child lacks.
    if !FIRST_USER.is_current() {
        return Err(Error::Failed(FORKED.into()));
    }
    API.as_ref().map_err(Error::clone)
}

const FORKED: &str = "CUDA cannot be used in a process that was forked after its parent had started \
    CUDA, as listing OpenCL's devices does; fork before that, or exec";

/// Repeats a call that lacked memory, with the caches empty. CUDA needs the host's memory too.
pub fn with_room(mut call: impl FnMut() -> Status) -> Status {
    let attempt = || Some(call()).filter(|&status| status != OUT_OF_MEMORY).ok_or(());
    reclaim::with_room(attempt).unwrap_or(OUT_OF_MEMORY)
}

impl Api {
    pub fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: where the call succeeds, it leaves a pointer to a static string.
        let text = unsafe {
            if (self.cuGetErrorString)(status, &mut text) == 0 {
                CStr::from_ptr(text)
            } else {
                c"unknown error"
            }
        };
        let cause = format!("{call}: {} ({status})", text.to_string_lossy());
        Err(match status {
            OUT_OF_MEMORY => Error::OutOfMemory(cause),
            // `cuInit` answers so if the parent had started CUDA by itself.
            3 => Error::Failed(format!("{cause}; {FORKED}")),
            4 => Error::ContextLost(format!("{cause}; the process is exiting, and CUDA has ended")),
            218 | 222 => Error::BadCode(cause),
            // The context never recovers from these: errors of the hardware, of kernels, of MPS
            // and of other devices, a time-out, and its own destruction.
            214 | 220 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911 => {
                Error::ContextLost(cause)
            }
            _ => Error::Failed(cause),
        })
    }
}

/// Calls a function whose pointer arguments are references or have been checked by the caller.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check(
            stringify!($name),
            // SAFETY: handles are live, since their owners keep their context alive, and each
            // pointer is valid for what the function does with it.
            $crate::api::with_room(|| unsafe { ($api.$name)($($argument),*) }),
        )
    };
}

/// [`call`], with a context current.
macro_rules! call_in {
    ($context:expr, $($call:tt)*) => {
        $context.enter(|api| $crate::api::call!(api, $($call)*))
    };
}

pub(crate) use {call, call_in};
