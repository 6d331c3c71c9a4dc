//! Where this code was loaded from.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The shared library or program that holds this code, as it was named when loaded.
pub fn path() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr fills `info` when it succeeds, with a name that lives as long as this code.
    let name = unsafe {
        if libc::dladdr(path as *const _, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    // A program that was found on the PATH has only its bare name here.
    if !name.to_bytes().contains(&b'/') {
        return std::env::current_exe().ok();
    }
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
