//! The C library's functions that the simulator takes over.
//!
//! Variadic ones are defined with their optional argument, which Linux's calling conventions allow.

pub mod descriptors;
mod tree;

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{mode_t, off_t, size_t, ssize_t};

use crate::drm::{self, Errno};
use descriptors::Object;
use tree::Redirection;

/// The C library's own function of that name and type.
macro_rules! next {
    ($name:ident($($type:ty),*) -> $result:ty) => {{
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        if ADDRESS.load(Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0");
            ADDRESS.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), Relaxed);
        }
        std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> $result>(
            ADDRESS.load(Relaxed),
        )
    }};
}

/// Defines C functions. In the body, `$next` is the function that this one hides.
macro_rules! interpose {
    ($($name:ident)|+, $next:ident $parameters:tt -> $result:ty $body:block) => {
        $(interpose!(@one $name $next $parameters $result $body);)+
    };
    (@one $name:ident $next:ident ($($parameter:ident: $type:ty),*) $result:ty $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
            // SAFETY: the caller keeps the contract of the C function of this name.
            unsafe {
                let $next = next!($name($($type),*) -> $result);
                $body
            }
        }
    };
}

type Path = *const c_char;

/// Calls `function` with the path, or with its stand-in if the simulator provides it.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn redirect<T>(path: Path, function: impl FnOnce(Path, Option<tree::Node>) -> T) -> T {
    // SAFETY: the caller's promise.
    match (!path.is_null()).then(|| tree::redirect(unsafe { CStr::from_ptr(path) })).flatten() {
        Some(Redirection { path, node }) => function(path.as_ptr(), node),
        None => function(path, None),
    }
}

fn set_errno(Errno(code): Errno) -> c_int {
    // SAFETY: the location is this thread's.
    unsafe { *libc::__errno_location() = code };
    -1
}

fn open_node(node: tree::Node) -> c_int {
    if !node.is_render() {
        return set_errno(Errno(libc::EACCES));
    }
    let file = drm::File::open(node.card());
    descriptors::create(Object::Node(node, file), 0).map_or_else(set_errno, IntoRawFd::into_raw_fd)
}

fn node_of(fd: c_int) -> Option<tree::Node> {
    match descriptors::find(fd)? {
        Object::Node(node, _) => Some(node),
        _ => None,
    }
}

/// # Safety
/// If `result` is 0, `status` is valid.
unsafe fn describe(result: c_int, node: Option<tree::Node>, status: *mut libc::stat) -> c_int {
    if let (0, Some(node)) = (result, node) {
        // SAFETY: the caller's promise.
        let status = unsafe { &mut *status };
        status.st_mode = libc::S_IFCHR | 0o666;
        status.st_rdev = libc::makedev(tree::DRM_MAJOR, node.minor);
    }
    result
}

interpose!(open | open64 | __open_2 | __open64_2, next(path: Path, flags: c_int, mode: mode_t) -> c_int {
    redirect(path, |path, node| node.map_or_else(|| next(path, flags, mode), open_node))
});

interpose!(openat | openat64, next(at: c_int, path: Path, flags: c_int, mode: mode_t) -> c_int {
    redirect(path, |path, node| node.map_or_else(|| next(at, path, flags, mode), open_node))
});

interpose!(fopen | fopen64, next(path: Path, mode: *const c_char) -> *mut libc::FILE {
    redirect(path, |path, _| next(path, mode))
});

interpose!(opendir, next(path: Path) -> *mut libc::DIR {
    redirect(path, |path, _| next(path))
});

interpose!(access, next(path: Path, mode: c_int) -> c_int {
    redirect(path, |path, _| next(path, mode))
});

interpose!(faccessat, next(at: c_int, path: Path, mode: c_int, flags: c_int) -> c_int {
    redirect(path, |path, _| next(at, path, mode, flags))
});

interpose!(readlink, next(path: Path, buffer: *mut c_char, size: size_t) -> ssize_t {
    redirect(path, |path, _| next(path, buffer, size))
});

interpose!(readlinkat, next(at: c_int, path: Path, buffer: *mut c_char, size: size_t) -> ssize_t {
    redirect(path, |path, _| next(at, path, buffer, size))
});

interpose!(realpath | __realpath_chk, next(path: Path, buffer: *mut c_char, size: size_t) -> *mut c_char {
    redirect(path, |used, _| {
        let result = next(used, buffer, size);
        if used != path && !result.is_null() {
            let resolved = CStr::from_ptr(result).to_bytes_with_nul();
            let prefix = tree::root_length(resolved);
            result.copy_from(result.add(prefix), resolved.len() - prefix);
        }
        result
    })
});

interpose!(stat | stat64 | lstat | lstat64, next(path: Path, status: *mut libc::stat) -> c_int {
    redirect(path, |path, node| describe(next(path, status), node, status))
});

interpose!(fstat | fstat64, next(fd: c_int, status: *mut libc::stat) -> c_int {
    describe(next(fd, status), node_of(fd), status)
});

interpose!(fstatat | fstatat64, next(at: c_int, path: Path, status: *mut libc::stat, flags: c_int) -> c_int {
    redirect(path, |path, node| {
        describe(next(at, path, status, flags), node.or_else(|| node_of(at)), status)
    })
});

interpose!(statx, next(at: c_int, path: Path, flags: c_int, mask: c_uint, status: *mut libc::statx) -> c_int {
    redirect(path, |path, node| {
        let result = next(at, path, flags, mask, status);
        if let (0, Some(node)) = (result, node.or_else(|| node_of(at))) {
            (*status).stx_mode = (libc::S_IFCHR | 0o666) as u16;
            ((*status).stx_rdev_major, (*status).stx_rdev_minor) = (tree::DRM_MAJOR, node.minor);
        }
        result
    })
});

interpose!(close, next(fd: c_int) -> c_int {
    descriptors::close(fd, || next(fd))
});

interpose!(ioctl, next(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // Linux takes the request as 32 bits.
    match (descriptors::find(fd), (request >> 8) as u8) {
        (Some(Object::Node(_, file)), b'd') => {
            drm::ioctl(&file, request as u32, argument as u64).map_or_else(set_errno, |()| 0)
        }
        // DMA_BUF_IOCTL_SYNC: simulated memory is always coherent.
        (Some(Object::DmaBuf(_)), b'b') => 0,
        _ => next(fd, request, argument),
    }
});

interpose!(mmap | mmap64, next(at: *mut c_void, size: size_t, protection: c_int, flags: c_int, fd: c_int, offset: off_t) -> *mut c_void {
    let source = match descriptors::find(fd) {
        Some(Object::Node(_, file)) => file.buffer_at(offset as u64).map(|buffer| (buffer, 0)),
        Some(Object::DmaBuf(buffer)) => Ok((buffer, offset as u64)),
        _ => return next(at, size, protection, flags, fd, offset),
    };
    let mapped = source.and_then(|(buffer, offset)| {
        let pages = buffer.cpu_pages(offset, size as u64, flags)?;
        let place = next(at, size, libc::PROT_NONE, flags | libc::MAP_ANONYMOUS, -1, 0);
        // An old size of 0 makes a second mapping of the same pages.
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        if place == libc::MAP_FAILED
            || libc::mremap(pages.cast(), 0, size, flags, place) != place
            || libc::mprotect(place, size, protection) != 0
        {
            return Err(std::io::Error::last_os_error().into());
        }
        Ok(place)
    });
    mapped.unwrap_or_else(|error| {
        set_errno(error);
        libc::MAP_FAILED
    })
});

/// For tests, through `dlsym`: the value of a line of the statistics, such as "ioctls" or "CS".
#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_sim_statistic(name: *const c_char) -> u64 {
    // SAFETY: the caller passes a C string.
    drm::statistics::get(&unsafe { CStr::from_ptr(name) }.to_string_lossy())
}

/// For tests, through `dlsym`: replaces `AMDGPU_SIM_INJECT`, and counts calls from now.
#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_sim_inject(faults: *const c_char) {
    // SAFETY: the caller passes a C string.
    drm::inject::replace(&unsafe { CStr::from_ptr(faults) }.to_string_lossy());
}

/// Runs after the program's own exit handlers, which may still release buffers.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = drm::statistics::write;

/// The file that this library was loaded from.
pub fn library_path() -> std::path::PathBuf {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: the address is in this library, so `dladdr` fills in its name.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(library_path as *const c_void, &mut info);
        CStr::from_ptr(info.dli_fname)
    };
    std::ffi::OsStr::from_bytes(name.to_bytes()).into()
}
