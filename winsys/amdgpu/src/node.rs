//! An open render node, and its ioctls.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use bytemuck::Pod;

use crate::uapi::{Query, Request};

pub struct Node(pub File);

impl Node {
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Returns the argument as the kernel left it.
    ///
    /// # Safety
    /// Each address in `request` must be valid for what the kernel does with it.
    pub unsafe fn call<R: Request>(&self, request: R) -> io::Result<R> {
        uninterrupted(|| {
            // A failed call may have overwritten its argument, so each try gets a new one.
            let mut argument = request;
            // SAFETY: the code holds the argument's size, and the caller answers for its addresses.
            match unsafe { libc::ioctl(self.0.as_raw_fd(), R::CODE, &raw mut argument) } {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(argument),
            }
        })
    }

    /// An older kernel leaves zero in the fields that it does not know.
    pub fn query<T: Pod>(&self, query: u32, parameter: u32) -> io::Result<T> {
        let mut answer = T::zeroed();
        let request = Query {
            return_pointer: &raw mut answer as u64,
            return_size: size_of::<T>() as u32,
            query,
            read_mmr_reg: [parameter, 0, 0, 0],
        };
        // SAFETY: the kernel writes at most `return_size` bytes, and any bytes are a `T`.
        unsafe { self.call(request) }?;
        Ok(answer)
    }
}

/// The `out` of an argument that is a union.
pub fn answer<T: Pod>(argument: impl Request) -> T {
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&argument)[..size_of::<T>()])
}

/// The application's signals interrupt ioctls, and the kernel asks for some to be repeated.
pub fn uninterrupted<T>(mut ioctl: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match ioctl() {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::EAGAIN)) => {}
            result => return result,
        }
    }
}
