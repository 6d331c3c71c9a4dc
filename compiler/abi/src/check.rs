//! What a kernel that is compiled for `TREFOIL_CHECK` and the host agree on.
//!
//! Each pointer leads into an *object*. They are numbered: the kernel's arguments, then
//! [`OTHER_ALLOCATIONS`] that it may find pointers to, then its variables. All but the variables
//! have an [`Extent`] in a table at the end of the kernarg segment.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

pub const OTHER_ALLOCATIONS: usize = 32;

/// In a packet's `control`: a work-item has ended after bad accesses. The data is the [`Touch`] of
/// a read and of a write, or [`Touch::NONE`], and the global id.
pub const FAULT: u32 = 1 << 10;
/// An access is made. The data is the work-item's number, the [`Touch`], the bytes, the
/// barriers that it has passed, a hash of what it stores, and the object's address. The barriers for
/// global memory are counted in the upper half.
pub const ACCESS: u32 = 1 << 11;
/// In place of a hash: what is stored may differ from all else.
pub const UNKNOWN_VALUE: u64 = 0x9e37_79b9_7f4a_7c15;
/// A barrier, an asynchronous copy or a wait is reached. The data is the work-item's number, the site, its
/// progress, and the size of its group. The progress counts those that it has passed in its upper
/// half, and has a hash of the arguments or events in the lower.
pub const BARRIER: u32 = 1 << 12;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Extent {
    /// The object's address. It is zero for local memory.
    pub base: u64,
    /// Its size, or zero if kernels may only write it.
    pub readable_size: u64,
    /// Its size, or zero if kernels may only read it.
    pub writable_size: u64,
    /// The offset that the argument points to.
    pub start: u64,
    /// Not zero if the host wants an [`ACCESS`] for each.
    pub is_watched: u64,
}

impl Extent {
    /// That of memory which kernels may read and write.
    pub fn new(base: u64, size: u64) -> Self {
        Self { base, readable_size: size, writable_size: size, start: 0, is_watched: 0 }
    }

    pub fn size(&self) -> u64 {
        self.readable_size | self.writable_size
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    /// Where the extents are in the kernarg segment.
    pub table: u32,
    pub finds_races: bool,
    pub finds_uninitialized: bool,
    /// Whether the host hears of every access to local memory.
    pub tells_all_local: bool,
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    /// The objects that the kernel may write, if they are known.
    pub written: Option<Vec<u32>>,
}

/// An access or a barrier in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// As `file:line: text`, or empty.
    pub line: String,
    pub operation: Operation,
    /// Zero if it is not a constant.
    pub size: u64,
    /// What the offset must be a multiple of.
    pub alignment: u32,
    /// A power of two that divides the size and the address, or the most if the host never watches it.
    pub granule: u32,
    /// The bytes of the components that it uses or sets, if it is known to be some of a vector's.
    pub parts: Vec<Range<u64>>,
    pub is_atomic: bool,
    pub is_volatile: bool,
    /// Whether it belongs to an asynchronous copy, which any work-item of the group might make.
    pub is_asynchronous: bool,
}

impl Site {
    /// The parts of an access of `size` bytes. A read needs something written in each.
    pub fn parts(&self, size: u64) -> impl Iterator<Item = Range<u64>> {
        self.parts.iter().cloned().chain(self.parts.is_empty().then_some(0..size))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    Read,
    Write,
    /// An atomic operation that reads and writes.
    Update,
    /// The read of a vector of which some components are then written.
    Merge,
    Barrier,
    /// The start of an asynchronous copy, which all of a group must reach.
    Copy,
    /// A wait for such copies, which all of a group must reach too.
    Wait,
    /// A wait, as the site of the fault that no copy gave its event.
    InvalidWait,
    /// A copy, as the site of the fault that nothing waits for it.
    UnwaitedCopy,
    /// A read of private memory, as the site of the fault that nothing wrote it.
    UninitializedRead,
}

impl Operation {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Update)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// Such as `the local variable 'tile'`.
    pub description: String,
    pub size: u64,
    pub is_local: bool,
    pub is_constant: bool,
}

impl Variable {
    pub fn extent(&self) -> Extent {
        let writable_size = if self.is_constant { 0 } else { self.size };
        Extent { writable_size, ..Extent::new(0, self.size) }
    }
}

/// An access to an object. In one word, those of earlier sites and lower offsets are less.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub site: usize,
    pub object: usize,
    /// It saturates at [`Self::MAX_OFFSET`], either way.
    pub offset: i64,
}

impl Touch {
    pub const NONE: u64 = u64::MAX;
    pub const SITE_SHIFT: u32 = 50;
    pub const OBJECT_SHIFT: u32 = 38;
    /// It is added to an offset in a word.
    pub const MAX_OFFSET: i64 = (1 << (Self::OBJECT_SHIFT - 1)) - 1;
    /// The last numbers, which stand for any that do not fit.
    pub const UNKNOWN_SITE: usize = (1 << (64 - Self::SITE_SHIFT)) - 1;
    pub const UNKNOWN_OBJECT: usize = (1 << (Self::SITE_SHIFT - Self::OBJECT_SHIFT)) - 1;

    pub fn unpack(word: u64) -> Self {
        Self {
            site: (word >> Self::SITE_SHIFT) as usize,
            object: (word >> Self::OBJECT_SHIFT) as usize & Self::UNKNOWN_OBJECT,
            offset: (word & ((1 << Self::OBJECT_SHIFT) - 1)) as i64 - Self::MAX_OFFSET,
        }
    }
}
