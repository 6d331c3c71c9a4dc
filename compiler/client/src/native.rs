//! The forms that [`Executable::code`](crate::Executable) takes: the code generators'
//! contracts with the drivers.

use bytemuck::{Pod, Zeroable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trefoil_util::heap;

use crate::encoding;

/// The alignment of an image, and of its writable part.
pub const PAGE_SIZE: usize = 4096;

/// Linked, position-independent code with its data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Image {
    /// Code and constants, then variables. Zeroes follow, up to `size`.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    pub size: usize,
    /// Where the variables start.
    pub writable_start: usize,
    /// The 64-bit words to which the loader adds an address.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: usize,
    /// The function of the host whose address is wanted, if not the image's own.
    pub import: Option<String>,
}

impl Image {
    /// The bytes as they must be at `address`.
    pub fn relocate(
        &self,
        address: u64,
        import: impl Fn(&str) -> Option<u64>,
    ) -> Result<Vec<u8>, String> {
        if self.bytes.len().max(self.writable_start) > self.size {
            return Err("its parts lie outside it".into());
        }
        let mut bytes = heap::copy(&self.bytes).map_err(|cause| cause.to_string())?;
        for relocation in &self.relocations {
            let base = match &relocation.import {
                Some(name) => {
                    import(name).ok_or_else(|| format!("it needs the function {name}"))?
                }
                None => address,
            };
            let word = bytes.get_mut(relocation.offset..).and_then(<[u8]>::first_chunk_mut);
            let word = word.ok_or("a relocation lies outside it")?;
            *word = u64::from_le_bytes(*word).wrapping_add(base).to_le_bytes();
        }
        Ok(bytes)
    }
}

pub fn encode(code: &impl Serialize) -> Vec<u8> {
    encoding::encode(&[], code).expect("the compiler has memory for its own code")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    encoding::decode(bytes).map_err(|error| error.to_string())
}

/// The most work-items in a group on a GPU, unless the kernel requires a size.
pub const GPU_MAX_GROUP_SIZE: u32 = 1024;

/// Code for an AMD GPU. The kernel argument segment is the launch block, with nothing after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AmdgpuCode {
    pub image: Image,
    pub kernels: Vec<AmdgpuKernel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AmdgpuKernel {
    pub descriptor_offset: usize,
    /// The largest group that it was compiled for.
    pub max_group_size: u32,
}

impl AmdgpuKernel {
    pub fn descriptor(&self, image: &Image) -> Option<AmdhsaDescriptor> {
        let bytes = image.bytes.get(self.descriptor_offset..)?;
        Some(bytemuck::pod_read_unaligned(bytes.get(..size_of::<AmdhsaDescriptor>())?))
    }
}

/// As "Kernel Descriptor" in LLVM's AMDGPUUsage has it.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct AmdhsaDescriptor {
    pub local_size: u32,
    pub private_size: u32,
    _arguments_size: [u32; 2],
    /// From the descriptor itself.
    pub entry_offset: i64,
    _reserved: [u32; 5],
    pub rsrc3: u32,
    pub rsrc1: u32,
    pub rsrc2: u32,
    pub properties: u32,
    _last: u32,
}

const _: () = assert!(size_of::<AmdhsaDescriptor>() == 64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NvptxCode {
    #[serde(with = "serde_bytes")]
    pub ptx: Vec<u8>,
    pub kernels: Vec<NvptxKernel>,
}

/// Its one parameter is the launch block, and then a 64-bit handle or zero for each texture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NvptxKernel {
    pub textures: Vec<TextureSlot>,
    /// Bytes of dynamic shared memory that come before those of its `local` arguments.
    pub reserved_local_size: u32,
}

impl NvptxKernel {
    pub fn texture_offset(block_size: u32, index: usize) -> usize {
        (block_size as usize).next_multiple_of(size_of::<u64>()) + index * size_of::<u64>()
    }

    pub fn parameter_size(&self, block_size: u32) -> usize {
        Self::texture_offset(block_size, self.textures.len())
    }
}

/// A read-only 2D image and a sampler that a kernel uses together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextureSlot {
    /// The offset of its argument in the launch block.
    pub image: u32,
    pub sampler: SamplerSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SamplerSource {
    /// With these bits.
    Constant(u32),
    /// At this offset in the launch block.
    Argument(u32),
}

/// The most work-items in a group on the CPU. Generated code relies on it.
pub const CPU_MAX_GROUP_SIZE: u32 = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuCode {
    pub image: Image,
    pub kernels: Vec<CpuKernel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuKernel {
    /// The first takes any chunk. The others, by rising width, take only full ones.
    pub variants: Vec<CpuVariant>,
    /// One of width 1, for rows that are too short for the others.
    pub scalar: Option<CpuVariant>,
    /// Whether that one may be the fastest for any launch. If so, it gives the very same results.
    pub is_contested: bool,
    /// Bytes of `local` variables, rounded up to where dynamic local memory starts.
    pub local_size: u64,
    /// If so, all chunks of a group are under way at once, and each needs its own memory.
    pub has_barriers: bool,
    /// Whether work-items can reach one another, by barriers, local memory or sub-groups.
    pub cooperates: bool,
    /// If not, the kernel cannot tell one local size from another.
    pub observes_groups: bool,
    /// Whether chunks are sub-groups, which the first variant cuts from the linear local id.
    /// Else each row is cut on its own.
    pub linear_chunks: bool,
    /// Whether a work-item may wait for another. Groups must then start in order, and as many at
    /// once as there are threads.
    pub may_wait: bool,
    /// In the variants' [`CpuRun`]s it has changed places with dimension 0.
    pub lane_dimension: usize,
    /// If that is not 0, a variant whose lanes do run along 0. It takes any chunk.
    pub unturned: Option<CpuVariant>,
    /// Whether each work-item of a row has a cache line of its own, which the next rows use again.
    pub walks_columns: bool,
    pub flushes_denormals: bool,
    /// The bytes that each work-item stores past the caches, if a [`CpuRun`] asks for that.
    pub streamed_bytes: u32,
    pub tallies: Vec<Tally>,
    /// The offsets of all [`BufferArgument`](crate::abi::BufferArgument)s in the launch block.
    pub buffers: Vec<u32>,
}

/// A buffer that a kernel only updates, with one atomic operation whose result it ignores.
/// Unless another argument overlaps it, a thread may update a copy, and fold that in later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Its offset in the launch block.
    pub argument: u32,
    /// 4 or 8.
    pub word_size: usize,
    pub fold: Fold,
    /// What each word of a copy starts as.
    pub identity: u64,
}

impl Tally {
    /// As the argument's `floor`, it tells the code that no other thread has this buffer.
    pub const OWN: u64 = u64::MAX;
}

/// An unsigned operation on words in which the bits of the identity are flipped.
/// So `and` is an `Or`, and each minimum and maximum is a `Max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fold {
    Add,
    Xor,
    Or,
    Max,
}

/// Code that runs a group as chunks of up to `width` work-items, one to a SIMD lane.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuVariant {
    /// The offset of a [`CpuEntry`] in the image.
    pub entry: usize,
    pub width: u32,
    /// Bytes of private arrays for each chunk.
    pub private_size: u64,
    /// Bytes that each chunk keeps across barriers.
    pub state_size: u64,
}

/// Groups of one size that follow one another in x.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuRun {
    pub first_group: [u64; 3],
    pub end_x: u64,
    /// Where the local ids end.
    pub size: [u32; 3],
    /// Where each row's local ids start. Zero unless the work-items do not cooperate.
    pub first_item: u32,
    /// The work-items in a chunk. It is the variant's width, or 1 where a chunk of a row
    /// would otherwise hold global ids from both sides of a multiple of 2³¹: the code
    /// counts on `int` ids not wrapping from one lane to the next.
    pub step: u32,
    /// 1 to allow non-temporal stores, which need an `sfence` afterwards. Else 0.
    pub streams: u32,
}

/// Bytes before and after local and private memory that generated code may read and write back.
pub const CPU_MARGIN: u64 = 4096;

/// Runs at least one work-item. The four blocks of memory have the ABI's largest alignment.
pub type CpuEntry = unsafe extern "C" fn(
    block: *const u8,
    local: *mut u8,
    private: *mut u8,
    state: *mut u8,
    run: &CpuRun,
);

/// The function that code for the CPU imports to reach a [`HostcallHandler`](crate::abi::HostcallHandler).
/// It takes the state, and then a packet's fields from `launch` on.
pub const CPU_HOSTCALL: &str = "__trefoil_hostcall";

/// The symbol of a kernel, by its index in [`Executable::kernels`](crate::Executable).
pub fn entry_name(kernel: usize) -> String {
    format!("__kernel_{kernel}")
}
