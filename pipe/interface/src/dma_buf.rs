//! Memory that is shared with other drivers and processes.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use memmap2::MmapOptions;

use crate::{Error, HostMemory, Result};

// From Linux's `dma-buf.h`.
const SYNC: libc::Ioctl = libc::_IOW::<u64>(b'b' as u32, 0);
const SYNC_READ_WRITE: u64 = 3;
const SYNC_END: u64 = 4;

/// The number of the file system that dma-bufs are on, from Linux's `magic.h`.
const DMA_BUF_MAGIC: rustix::fs::FsWord = 0x444d_4142;

/// A Linux dma-buf.
pub struct DmaBuf {
    file: File,
    size: usize,
}

impl DmaBuf {
    pub fn new(file: OwnedFd) -> Result<Self> {
        if !is_shared_memory(file.as_fd()) {
            return Err(Error::Failed("the descriptor is neither a dma-buf nor a memfd".into()));
        }
        let mut file = File::from(file);
        let size = file.seek(SeekFrom::End(0)).map_err(|e| failure("asking its size", e))?;
        Ok(Self { file, size: size as usize })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Maps the dma-buf into this process. The host may touch the bytes only between
    /// [`Self::begin_host_access`] and [`Self::end_host_access`].
    pub fn map(&self) -> Result<HostMemory> {
        let mapping = trefoil_util::reclaim::with_room(|| {
            MmapOptions::new().len(self.size).map_raw(&self.file)
        });
        let action =
            "mapping it, which needs a writable descriptor and memory that the host reaches";
        Ok(HostMemory::from_mapping(mapping.map_err(|cause| failure(action, cause))?))
    }

    /// Waits for the work that other drivers have queued on it, and makes the host's caches agree.
    pub fn begin_host_access(&self) -> Result<()> {
        self.sync(SYNC_READ_WRITE)
    }

    pub fn end_host_access(&self) -> Result<()> {
        self.sync(SYNC_READ_WRITE | SYNC_END)
    }

    fn sync(&self, flags: u64) -> Result<()> {
        // SAFETY: the request only reads its argument, which has the size that its number holds.
        while unsafe { libc::ioctl(self.file.as_raw_fd(), SYNC, &raw const flags) } != 0 {
            let cause = io::Error::last_os_error();
            match cause.raw_os_error() {
                Some(libc::EINTR | libc::EAGAIN) => {}
                // Plain shared memory, such as a memfd, is always coherent.
                Some(libc::ENOTTY) => break,
                _ => return Err(failure("synchronising it", cause)),
            }
        }
        Ok(())
    }
}

impl AsFd for DmaBuf {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

fn is_shared_memory(file: BorrowedFd<'_>) -> bool {
    let is_dma_buf = rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == DMA_BUF_MAGIC);
    is_dma_buf || rustix::fs::fcntl_get_seals(file).is_ok()
}

fn failure(action: &str, cause: io::Error) -> Error {
    Error::Failed(format!("a dma-buf: {action}: {cause}"))
}
