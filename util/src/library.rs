//! Where this code was loaded from.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use crate::fork::Lazy;

/// The shared library or program that holds this code, as it was named when loaded.
/// A relative name counts from the folder that is current at the first call.
pub fn path() -> Option<&'static Path> {
    static PATH: Lazy<Option<PathBuf>> = Lazy::new(find);
    PATH.as_deref()
}

fn find() -> Option<PathBuf> {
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
    path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
}
