//! Short ways to call the C API, which keep its error codes in sight.

use std::ffi::c_void;

use bytemuck::Pod;
use opencl_sys::*;

/// Makes a call, and gives what it returns.
#[macro_export]
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: a test passes what the specification allows, or gives an error for.
        unsafe { $name($($argument),*) }
    };
}

/// Makes a call that must succeed.
#[macro_export]
macro_rules! ok {
    ($($call:tt)*) => {
        $crate::fails!($crate::CL_SUCCESS, $($call)*)
    };
}

/// Makes a call that must return the given code.
#[macro_export]
macro_rules! fails {
    ($code:expr, $($call:tt)*) => {{
        let code = $crate::call!($($call)*);
        assert_eq!(code, $code, "{}", stringify!($($call)*))
    }};
}

/// Makes a call without its last argument, `errcode_ret`. Gives the pointer or the code.
#[macro_export]
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 1;
        let pointer = $crate::call!($name($($argument,)* &raw mut code));
        assert_eq!(pointer.is_null(), code != $crate::CL_SUCCESS, "{} gave {code}", stringify!($name));
        if pointer.is_null() { Err(code) } else { Ok(pointer) }
    }};
}

/// Makes a `clEnqueue*` call without its last three arguments, which may follow as
/// `after [events]`. Gives the event or the code.
#[macro_export]
macro_rules! enqueue {
    ($name:ident($($argument:expr),* $(,)?) $(after [$($earlier:expr),*])?) => {{
        let wait_list: &[$crate::cl_event] = &[$($($earlier),*)?];
        let first = if wait_list.is_empty() { $crate::null() } else { wait_list.as_ptr() };
        let mut event = $crate::null_mut();
        match $crate::call!($name($($argument,)* wait_list.len() as u32, first, &raw mut event)) {
            $crate::CL_SUCCESS => Ok($crate::Owned::event(event)),
            code => Err(code),
        }
    }};
}

/// Makes a `clGet*Info` call without its last three arguments. Gives an [`Answer`] or the code.
#[macro_export]
macro_rules! try_query {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::Answer::ask(|size, value, size_ret| $crate::call!($name($($argument,)* size, value, size_ret)))
    };
}

/// As [`try_query`], for a call that must succeed.
#[macro_export]
macro_rules! query {
    ($($call:tt)*) => {
        $crate::try_query!($($call)*).expect(stringify!($($call)*))
    };
}

#[derive(Debug, PartialEq, Eq)]
pub struct Answer(pub Vec<u8>);

impl Answer {
    pub fn ask(query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Result<Self, cl_int> {
        let mut size = 0;
        match query(0, std::ptr::null_mut(), &raw mut size) {
            CL_SUCCESS => {}
            code => return Err(code),
        }
        let mut bytes = vec![0u8; size];
        assert_eq!(query(size, bytes.as_mut_ptr().cast(), std::ptr::null_mut()), CL_SUCCESS);
        Ok(Self(bytes))
    }

    /// Panics unless the answer has the size of a `T`.
    pub fn get<T: Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.0)
    }

    pub fn list<T: Pod>(&self) -> Vec<T> {
        self.0.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    pub fn handle(&self) -> *mut c_void {
        self.get::<usize>() as _
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.strip_suffix(b"\0").expect("a string ends in a zero")).into()
    }
}

/// A handle, which is released when this is dropped.
#[derive(Debug)]
pub struct Owned {
    handle: *mut c_void,
    release: unsafe extern "system" fn(*mut c_void) -> cl_int,
}

// SAFETY: OpenCL's objects may be used from any thread.
unsafe impl Send for Owned {}
// SAFETY: as for Send.
unsafe impl Sync for Owned {}

macro_rules! constructors {
    ($($name:ident: $release:ident),*) => {
        impl Owned {$(
            pub fn $name(handle: *mut c_void) -> Self {
                Self { handle, release: $release }
            }
        )*}
    };
}

constructors!(
    context: clReleaseContext,
    device: clReleaseDevice,
    event: clReleaseEvent,
    kernel: clReleaseKernel,
    memory: clReleaseMemObject,
    program: clReleaseProgram,
    queue: clReleaseCommandQueue,
    sampler: clReleaseSampler
);

impl std::ops::Deref for Owned {
    type Target = *mut c_void;

    fn deref(&self) -> &Self::Target {
        &self.handle
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let release = self.release;
        ok!(release(self.handle));
    }
}

/// The address of values for the API to read.
pub fn input<T>(values: &[T]) -> *const c_void {
    values.as_ptr().cast()
}

/// The address of values for the API to write.
pub fn output<T>(values: &mut [T]) -> *mut c_void {
    values.as_mut_ptr().cast()
}
