//! Maps generated code. Each program gets a private copy, and so its own variables.

use std::ffi::CString;
use std::sync::atomic::AtomicU32;

use memmap2::{MmapOptions, MmapRaw};
use trefoil_compiler::abi::LaunchHeader;
use trefoil_compiler::native::{
    self, CPU_MAX_GROUP_SIZE, CpuCode, CpuEntry, CpuKernel, CpuVariant,
};
use trefoil_pipe::{Error, Program, Result};
use trefoil_util::reclaim;

use crate::contest::Contest;
use crate::grid;

pub struct CpuProgram {
    mapping: MmapRaw,
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    code: CpuKernel,
    /// The same with only its unturned variant.
    unturned: Option<CpuKernel>,
    /// The nanoseconds that a work-item last took, as the bits of an `f32`.
    pub item_time: AtomicU32,
    pub contest: Contest,
}

impl Kernel {
    fn new(code: CpuKernel) -> Self {
        let unturned = code.unturned.clone().map(|variant| CpuKernel {
            variants: vec![variant],
            scalar: None,
            is_contested: false,
            lane_dimension: 0,
            unturned: None,
            ..code.clone()
        });
        Self {
            code,
            unturned,
            item_time: f32::INFINITY.to_bits().into(),
            contest: Contest::default(),
        }
    }

    /// For a launch with the application's header.
    pub fn code_for(&self, header: &LaunchHeader) -> &CpuKernel {
        let unturned = self.unturned.as_ref();
        unturned.filter(|_| grid::is_too_short_to_turn(header, &self.code)).unwrap_or(&self.code)
    }
}

impl CpuProgram {
    pub fn load(code: &[u8]) -> Result<Self> {
        let CpuCode { image, kernels } = native::decode(code).map_err(Error::BadCode)?;
        let no_memory = |error| Error::OutOfHostMemory(format!("mapping a program: {error}"));
        let mut mapping =
            reclaim::with_room(|| MmapOptions::new().len(image.size.max(1)).map_anon())
                .map_err(no_memory)?;
        let bytes =
            image.relocate(mapping.as_ptr() as u64, host_function).map_err(Error::BadCode)?;
        mapping[..bytes.len()].copy_from_slice(&bytes);

        let mapping = MmapRaw::from(mapping);
        let executable = libc::PROT_READ | libc::PROT_EXEC;
        // SAFETY: the range is the start of our own mapping, to which no reference is left.
        if unsafe { libc::mprotect(mapping.as_mut_ptr().cast(), image.writable_start, executable) }
            != 0
        {
            let cause = std::io::Error::last_os_error();
            return Err(Error::BadCode(format!("the system refuses executable memory: {cause}")));
        }
        Ok(Self { mapping, kernels: kernels.into_iter().map(Kernel::new).collect() })
    }

    /// Valid for as long as this program lives.
    pub fn entry(&self, variant: &CpuVariant) -> CpuEntry {
        // SAFETY: the compiler put a function of this type at this offset.
        unsafe { std::mem::transmute(self.mapping.as_ptr().add(variant.entry)) }
    }
}

/// LLVM calls the C library for large copies, and for the maths that SSE2 has no instruction for.
fn host_function(name: &str) -> Option<u64> {
    if name == native::CPU_HOSTCALL {
        return Some(crate::hostcall::hostcall as *const () as u64);
    }
    let name = CString::new(name).ok()?;
    [c"libm.so.6", c"libgcc_s.so.1"].iter().find_map(|library| {
        // SAFETY: both names end in NUL. These system libraries are never closed.
        let address = unsafe {
            let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY);
            if library.is_null() { library } else { libc::dlsym(library, name.as_ptr()) }
        };
        (!address.is_null()).then_some(address as u64)
    })
}

impl Program for CpuProgram {
    fn max_threads_per_block(&self, _: usize) -> u32 {
        CPU_MAX_GROUP_SIZE
    }

    fn preferred_threads_per_block(&self, _: usize) -> u32 {
        256
    }
}
