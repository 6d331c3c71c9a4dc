//! The launch ABI: the kernarg segment, which is all that a kernel is given, on every target.
//!
//! The segment is a [`LaunchHeader`], then each argument at its [`Argument::offset`](crate::Argument).
//! The built-in library gets the structures through [`c`](crate::c).

use crate::c::shared;

/// The ABI's version, which any change to this file's layouts must raise. Code made for another
/// version is compiled again.
pub const VERSION: u32 = 10;

/// The alignment of the largest OpenCL type, `long16`. Buffers, local memory
/// arguments and the start of dynamic local memory all have it.
pub const MAX_ALIGNMENT: usize = 128;

shared! {
    /// What the work-item functions and `printf` read.
    pub struct LaunchHeader {
        pub global_offset: [u64; 3],
        /// The size of the grid, with 1 in unused dimensions. It need not be a multiple of
        /// `local_size`.
        pub global_size: [u64; 3],
        /// `global_size` divided by `local_size`, rounded up.
        pub group_count: [u64; 3],
        /// An offset to the hardware's group ids. It is zero, unless the grid has short groups or
        /// more than the hardware counts.
        pub first_group: [u64; 3],
        /// The size that was enqueued. The last group of a dimension may be smaller.
        pub local_size: [u32; 3],
        pub work_dim: u32,
        /// The address of a [`HostcallState`], or zero for a kernel that neither prints nor traps.
        pub hostcall_state: u64,
        /// The address of an [`EnqueueHeader`], or zero for a kernel that does not enqueue.
        pub enqueue_buffer: u64,
        /// The launch's number, counted from 1. It tells apart the launches that share a
        /// [`HostcallState`].
        pub id: u64,
        /// The address of the program's [variables](crate::Variables), or zero if it has none.
        pub variables: u64,
    }

    /// A `global` or `constant` pointer. All fields are zero for a null pointer.
    pub struct BufferArgument {
        pub address: u64,
        /// Bytes from `address` to the buffer's end.
        pub length: u64,
        /// The allocation base: the lowest address that it may be used to reach. Only a pointer into
        /// SVM lies above that.
        pub base: u64,
    }

    /// A `local` pointer.
    pub struct LocalArgument {
        /// The offset into the group's dynamic local memory. It is a multiple of [`MAX_ALIGNMENT`].
        pub offset: u32,
    }

    /// An image. A target either has a descriptor for it, or reads it as linear memory.
    pub struct ImageArgument {
        pub descriptor: [u32; 8],
        pub address: u64,
        /// Bytes between the slices of a 3D image or the layers of any array.
        pub slice_pitch: u64,
        pub row_pitch: u32,
        pub width: u32,
        /// 1 for 1D images and their arrays.
        pub height: u32,
        /// Slices or layers; 1 for images that have neither.
        pub depth: u32,
        /// The `CLK_*` value that `get_image_channel_order` returns.
        pub channel_order: u32,
        /// The `CLK_*` value that `get_image_channel_data_type` returns.
        pub channel_type: u32,
        /// Zero unless it is a multisample image. Each sample of each layer then counts in `depth`.
        pub samples: u32,
        pub unused: u32,
    }

    /// A sampler, as the `CLK_*` bits that initialise a `sampler_t` in OpenCL C.
    pub struct SamplerArgument {
        pub bits: u32,
    }

    /// The start of a pipe's memory; packets follow. A pipe argument is a [`BufferArgument`].
    /// The host sets the two sizes and zeroes the rest.
    pub struct PipeHeader {
        pub packet_size: u32,
        pub max_packets: u32,
        /// The number of packets that readers have ever reserved. `written` counts the same for
        /// writers.
        pub read: u64,
        pub written: u64,
        pub unused: [u64; 13],
    }

    /// What kernels keep in the device's memory to send messages to the host while they run.
    /// Only they write it, since a GPU's atomic operations do not exclude the host's.
    pub struct HostcallState {
        /// The [id](LaunchHeader::id) of the last launch that has trapped.
        pub trapped: u64,
        /// On the CPU the address of a [`HostcallHandler`]. On a GPU that of a ring in the host's
        /// memory: [`HOSTCALL_PACKETS`] packets that only kernels write, and then a `u32` that only
        /// the host writes, which is the first ticket that there is no room for.
        pub host: u64,
        /// The next ticket. Each packet takes one, and with it a place in the ring. Tickets wrap.
        pub tickets: u32,
        /// A copy of the ring's last word, which may lag.
        pub limit: u32,
        pub unused: u64,
    }

    /// A piece of a message. Those of one message come in order, with others between them.
    pub struct HostcallPacket {
        /// The packet's ticket plus 1. In a ring it is written last, which publishes the packet.
        pub sequence: u32,
        /// The low half of the launch's id.
        pub launch: u32,
        /// The message's number, which no other unfinished message has.
        pub message: u32,
        /// The bytes of `data` that count, and in a message's last packet one of the flags.
        pub control: u32,
        pub data: [u64; 6],
    }

    /// The start of the buffer that kernels enqueue into; records follow.
    pub struct EnqueueHeader {
        /// Bytes of records that the kernel has claimed, with those that did not fit.
        pub used: u64,
        /// Bytes after this header.
        pub capacity: u64,
        /// A `queue_t`. Kernels only tell queues from one another and from zero, which is none.
        pub default_queue: u64,
        /// The kernarg segment of the host's launch. Images and pipes point into it, as blocks may keep them.
        pub arguments: u64,
        /// The address of a table of [`DeviceEvent`]s. A `clk_event_t` is a place in it, counted from 1.
        pub events: u64,
        pub max_local_size: u64,
        pub event_count: u32,
        /// Where the search for a free event starts.
        pub next_event: u32,
        pub max_group_size: u32,
        /// The records that were written.
        pub records: u32,
    }

    /// An enqueued command. The wait list and the sizes of local memory follow as `u64`s, and then
    /// the block's literal, padded to a multiple of 8 bytes.
    pub struct EnqueueRecord {
        pub kernel_index: u32,
        /// The command's event, or zero for none.
        pub event: u32,
        pub wait_count: u32,
        pub local_count: u32,
        pub block_size: u32,
        pub work_dim: u32,
        pub global_offset: [u64; 3],
        pub global_size: [u64; 3],
        /// The local size. A zero leaves the choice to the host.
        pub local_size: [u64; 3],
    }

    pub struct DeviceEvent {
        /// The reference count, which is zero while the event is free.
        pub references: i32,
        pub status: i32,
        /// Where the times go once the command is complete, or zero.
        pub capture: u64,
        /// Nanoseconds from the start to the kernel's end, and to the end of its last child.
        pub times: [u64; 2],
    }
}

impl BufferArgument {
    /// The argument for a pointer to the start of its allocation.
    pub fn whole(address: u64, length: u64) -> Self {
        Self { address, length, base: address }
    }

    /// Reads the argument at an offset in a kernarg segment.
    pub fn at(kernarg: &[u8], offset: u32) -> Self {
        bytemuck::pod_read_unaligned(&kernarg[offset as usize..][..size_of::<Self>()])
    }

    /// Whether a kernel could reach one byte through both.
    pub fn overlaps(self, other: Self) -> bool {
        self.base < other.address.saturating_add(other.length)
            && other.base < self.address.saturating_add(self.length)
    }
}

pub const HOSTCALL_PACKETS: u32 = 16384;

/// Takes a packet from a kernel on the CPU. Returns its message's number, a new one if that is zero.
pub type HostcallHandler = Box<dyn Fn(HostcallPacket) -> u32 + Send + Sync>;

impl HostcallPacket {
    pub const DATA_SIZE: usize = 48;
    /// The message is the items of a `printf` record.
    pub const PRINT: u32 = 1 << 8;
    /// The message is one packet, with a place in [`TRAPS`] and the work-item's global id.
    pub const TRAP: u32 = 1 << 9;

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.data)[..usize::from(self.control as u8).min(Self::DATA_SIZE)]
    }
}

pub struct Trap {
    pub intrinsic: &'static str,
    /// What the application is told.
    pub name: &'static str,
}

pub const TRAPS: [Trap; 3] = [
    Trap { intrinsic: "llvm.trap", name: "__builtin_trap()" },
    Trap { intrinsic: "llvm.debugtrap", name: "__builtin_debugtrap()" },
    Trap { intrinsic: "llvm.ubsantrap", name: "a sanitizer's trap" },
];

impl EnqueueRecord {
    /// The `kernel_index` of a command that runs nothing.
    pub const MARKER: u32 = u32::MAX;
}

const _: () = assert!(size_of::<LaunchHeader>() == 144);
const _: () = assert!(size_of::<HostcallPacket>() == 64);
const _: () = assert!(size_of::<ImageArgument>() == 80);
const _: () = assert!(size_of::<PipeHeader>() == MAX_ALIGNMENT);
