//! File descriptors of simulated objects. Each is a memfd, known by its inode, so `dup` just works.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{Arc, Mutex};

use trefoil_util::fork::PerProcess;

use super::tree::Node;
use crate::drm::{Buffer, Errno, File, Syncobj};

#[derive(Clone)]
pub enum Object {
    Node(Node, Arc<File>),
    DmaBuf(Arc<Buffer>),
    Syncobj(Arc<Syncobj>),
}

static MEMFD_DEVICE: PerProcess<u64> = PerProcess::new();
/// To a forked child, its parent's descriptors are plain memfds.
static OBJECTS: PerProcess<Mutex<BTreeMap<u64, Object>>> = PerProcess::new();

/// A system call, since the C library's `fstat` is ours.
fn status(fd: c_int) -> Option<libc::stat> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: on success the kernel has filled the structure.
    unsafe {
        (fd >= 0 && libc::syscall(libc::SYS_fstat, fd, status.as_mut_ptr()) == 0)
            .then(|| status.assume_init())
    }
}

fn memfd_inode(fd: c_int) -> Option<u64> {
    let device = *MEMFD_DEVICE.get()?;
    status(fd).filter(|status| status.st_dev == device).map(|status| status.st_ino)
}

/// `size` is what `lseek` finds, as on a dma-buf.
pub fn create(object: Object, size: u64) -> Result<OwnedFd, Errno> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(c"amdgpu-sim".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    // SAFETY: the descriptor is new.
    let file = unsafe { std::fs::File::from_raw_fd(fd) };
    file.set_len(size)?;
    let status = status(file.as_raw_fd()).ok_or(Errno(libc::EIO))?;
    MEMFD_DEVICE.get_or_init(|| status.st_dev);
    OBJECTS.get_or_default().lock().unwrap().insert(status.st_ino, object);
    Ok(file.into())
}

pub fn find(fd: c_int) -> Option<Object> {
    let inode = memfd_inode(fd)?;
    OBJECTS.get_or_default().lock().unwrap().get(&inode).cloned()
}

/// Runs `close`, and releases the object if that was its last descriptor.
pub fn close(fd: c_int, close: impl FnOnce() -> c_int) -> c_int {
    let inode = memfd_inode(fd);
    let result = close();
    if let Some(inode) = inode
        && let Ok(entries) = std::fs::read_dir("/proc/self/fd")
        && !entries
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .any(|fd| memfd_inode(fd) == Some(inode))
    {
        let object = OBJECTS.get_or_default().lock().unwrap().remove(&inode);
        drop(object);
    }
    result
}
