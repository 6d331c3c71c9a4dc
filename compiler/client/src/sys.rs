//! The few calls that the standard library lacks.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The shared library or program that holds this code, as it was named when loaded.
pub fn own_path() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr fills `info` when it succeeds, with a name that lives as long as this code.
    let name = unsafe {
        if libc::dladdr(own_path as *const _, info.as_mut_ptr()) == 0 {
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

/// An empty file with no name.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and nothing else owns a descriptor that was just made.
    unsafe {
        match libc::memfd_create(c"trefoil-cc".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

pub fn user_id() -> u32 {
    // SAFETY: geteuid has no conditions.
    unsafe { libc::geteuid() }
}
