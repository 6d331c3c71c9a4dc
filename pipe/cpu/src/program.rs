//! Maps generated code.

use std::ffi::CString;
use std::sync::atomic::AtomicU32;

use memmap2::{MmapOptions, MmapRaw};
use trefoil_abi::cpu::{Code, Entry, Function, GangCode, MAX_GROUP_SIZE};
use trefoil_abi::launch::LaunchHeader;
use trefoil_pipe::{Error, Program, Result};
use trefoil_util::reclaim;

use crate::autotuner::Autotuner;
use crate::grid;

pub struct CpuProgram {
    mapping: MmapRaw,
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    code: Entry,
    /// The same entry with only its uninterchanged code.
    uninterchanged: Option<Entry>,
    /// The nanoseconds that a work-item last took, as the bits of an `f32`.
    pub item_time: AtomicU32,
    pub autotuner: Autotuner,
}

impl Kernel {
    fn new(code: Entry) -> Self {
        let uninterchanged = code.uninterchanged.clone().map(|gang_code| Entry {
            widths: vec![gang_code],
            scalar: None,
            is_autotuned: false,
            lane_dimension: 0,
            uninterchanged: None,
            ..code.clone()
        });
        Self {
            code,
            uninterchanged,
            item_time: f32::INFINITY.to_bits().into(),
            autotuner: Autotuner::default(),
        }
    }

    /// The code to run for a launch. `header` has the application's dimensions.
    pub fn code_for(&self, header: &LaunchHeader) -> &Entry {
        let uninterchanged = self.uninterchanged.as_ref();
        uninterchanged
            .filter(|_| grid::is_too_short_to_interchange(header, &self.code))
            .unwrap_or(&self.code)
    }
}

impl CpuProgram {
    pub fn load(code: &[u8]) -> Result<Self> {
        let Code { object, entries: kernels } =
            trefoil_abi::decode(code).map_err(Error::BadCode)?;
        let no_memory = |error| Error::OutOfHostMemory(format!("mapping a program: {error}"));
        let mut mapping =
            reclaim::with_room(|| MmapOptions::new().len(object.size.max(1)).map_anon())
                .map_err(no_memory)?;
        let bytes =
            object.relocate(mapping.as_ptr() as u64, host_function).map_err(Error::BadCode)?;
        mapping[..bytes.len()].copy_from_slice(&bytes);

        let mapping = MmapRaw::from(mapping);
        let executable = libc::PROT_READ | libc::PROT_EXEC;
        // SAFETY: the range is our own mapping, to which no reference is left.
        if unsafe { libc::mprotect(mapping.as_mut_ptr().cast(), mapping.len(), executable) } != 0 {
            let cause = std::io::Error::last_os_error();
            return Err(Error::BadCode(format!("the system refuses executable memory: {cause}")));
        }
        Ok(Self { mapping, kernels: kernels.into_iter().map(Kernel::new).collect() })
    }

    /// A width's function, which is valid for as long as this program lives.
    pub fn entry(&self, gang_code: &GangCode) -> Function {
        // SAFETY: the compiler put a function of this type at this offset.
        unsafe { std::mem::transmute(self.mapping.as_ptr().add(gang_code.offset)) }
    }
}

/// The address of an imported function. LLVM calls the C library for large copies, and for the
/// maths that SSE2 has no instruction for.
fn host_function(name: &str) -> Option<u64> {
    if name == trefoil_abi::cpu::HOSTCALL {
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
        MAX_GROUP_SIZE
    }

    fn preferred_threads_per_block(&self, _: usize) -> u32 {
        256
    }
}
