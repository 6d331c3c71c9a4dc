//! The calling program's memory.

use bytemuck::Pod;

use super::{Result, require};
use crate::{bit, field};

/// The kernel's copy of an ioctl's argument. Having one proves that the program vouched for the
/// pointers in it.
pub struct Argument {
    words: [u64; 48],
    address: u64,
    output_size: usize,
}

impl Argument {
    /// As in Linux, the request gives the size, and fields beyond it are zero.
    ///
    /// # Safety
    /// The argument, and the pointers in it, are valid as the request demands.
    pub unsafe fn copy_in(request: u32, address: u64) -> Result<Self> {
        let mut argument = Argument { words: [0; 48], address, output_size: 0 };
        let size = (field(request, 16, 14) as usize).min(size_of_val(&argument.words));
        if bit(request, 30) {
            let bytes = argument.read::<u8>(address, size)?;
            bytemuck::cast_slice_mut(&mut argument.words)[..size].copy_from_slice(&bytes);
        }
        if bit(request, 31) {
            argument.output_size = size;
        }
        Ok(argument)
    }

    pub fn copy_out(&self) -> Result {
        self.write::<u8>(self.address, &bytemuck::cast_slice(&self.words)[..self.output_size])
    }

    fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.words)
    }

    /// The value at a byte offset.
    pub fn get<T: Pod>(&mut self, offset: usize) -> T {
        bytemuck::pod_read_unaligned(&self.bytes()[offset..][..size_of::<T>()])
    }

    pub fn set<T: Pod>(&mut self, offset: usize, value: T) -> Result {
        self.bytes()[offset..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Ok(())
    }

    pub fn read<T: Pod>(&self, address: u64, count: usize) -> Result<Vec<T>> {
        require(address != 0 || count == 0, libc::EFAULT)?;
        // SAFETY: the program vouched for the address.
        Ok((0..count).map(|i| unsafe { (address as *const T).add(i).read_unaligned() }).collect())
    }

    pub fn write<T: Pod>(&self, address: u64, values: &[T]) -> Result {
        require(address != 0 || values.is_empty(), libc::EFAULT)?;
        for (i, &value) in values.iter().enumerate() {
            // SAFETY: the program vouched for the address.
            unsafe { (address as *mut T).add(i).write_unaligned(value) };
        }
        Ok(())
    }
}

/// Checks that pages can be pinned, as `get_user_pages` would.
pub fn check_pages(mut start: u64, size: u64, writable: bool, anonymous: bool) -> Result {
    let end = start.saturating_add(size);
    for line in String::from_utf8_lossy(&std::fs::read("/proc/self/maps")?).lines() {
        let columns: Vec<_> = line.split([' ', '-']).take(2).collect();
        let [low, high] = [0, 1].map(|i| u64::from_str_radix(columns[i], 16).unwrap_or(0));
        if (low..high).contains(&start) {
            let columns: Vec<_> = line.split(' ').collect();
            let (permissions, inode) = (columns[1], columns[4]);
            require(!anonymous || (inode == "0" && end <= high), libc::EPERM)?;
            require(permissions.starts_with(if writable { "rw" } else { "r" }), libc::EFAULT)?;
            start = high;
            if start >= end {
                break;
            }
        }
    }
    require(start >= end, libc::EFAULT)
}
