//! Code for the CPU, and how the driver calls it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Assumption, Coarsening, CodeObject, KernelInfo, Variant};

/// The most work-items in a group on the CPU. Generated code relies on it.
pub const MAX_GROUP_SIZE: u32 = 4096;

/// The most work-items in a gang.
pub const MAX_WIDTH: u32 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Code {
    /// For each kernel, the code that takes any launch. A deferred executable has none.
    pub kernels: Vec<KernelCode>,
    pub template: Option<Template>,
}

/// What each kernel of a program is compiled from, for a [shape](crate::Shape) of launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    #[serde(with = "serde_bytes")]
    pub ir: Vec<u8>,
    /// The program's code options, which only the compiler reads.
    pub options: u32,
    /// For each kernel, the offsets of the words of those integer arguments that multiply an id.
    pub strides: Vec<Vec<u32>>,
}

impl Template {
    /// The kernel at an index, as the compiler takes it to specialize.
    pub fn kernel(&self, info: &KernelInfo, entry: usize) -> KernelInfo {
        let (ir, scalars) = (self.ir.clone(), self.strides[entry].clone());
        let (template, coarsening) = (Some(crate::Template { ir, scalars }), Coarsening::NONE);
        let variant = Variant { entry, assumptions: Vec::new(), coarsening, template };
        KernelInfo { variants: vec![variant], ..info.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelCode {
    pub object: CodeObject,
    /// Each assumes more than the one before.
    pub entries: Vec<Entry>,
    pub symbols: Vec<Symbol>,
    pub symbol_files: Vec<SymbolFile>,
}

/// A function of the code object, as a profiler is to name it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub code: Range<usize>,
    /// Under `-g`, by rising offset.
    pub lines: Vec<Line>,
}

/// The source of the code from an offset in the code object on. Line 0 is for code that has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub offset: usize,
    pub file: String,
    pub number: u32,
}

/// An ELF file that describes code to a debugger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SymbolFile {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Where it has its sections' addresses, which count from the start of the code object.
    pub addresses: Vec<usize>,
}

impl SymbolFile {
    /// The file for a code object at `base`.
    pub fn relocate(mut self, base: u64) -> Vec<u8> {
        for at in self.addresses {
            if let Some(field) = self.bytes.get_mut(at..).and_then(|rest| rest.first_chunk_mut()) {
                *field = u64::from_le_bytes(*field).wrapping_add(base).to_le_bytes();
            }
        }
        self.bytes
    }
}

/// A kernel's code for the launches of which some assumptions hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub assumptions: Vec<Assumption>,
    /// The code for each width. The first takes any gang of the launches that the entry is for.
    /// The others, by rising width, take only full ones.
    pub widths: Vec<GangCode>,
    /// Code of width 1, beside that for the other widths. All give the same bits.
    pub scalar: Option<GangCode>,
    /// Whether the driver is to time the scalar code against the vector code.
    pub is_autotuned: bool,
    /// Bytes of `local` variables, rounded up to where dynamic local memory starts.
    pub local_size: u64,
    /// Whether the kernel has barriers. All gangs of a group are then under way at once, and each
    /// needs its own memory.
    pub has_barriers: bool,
    /// Whether work-items can reach one another, by barriers, local memory or sub-groups.
    pub cooperates: bool,
    /// Whether the kernel can tell one local size from another. If not, the driver may re-tile the
    /// grid.
    pub observes_groups: bool,
    /// Whether the code depends on the shape of the groups, though it may be re-tiled.
    pub reads_groups: bool,
    /// Whether its widths depend on [`Shape::has_aligned_pitch`](crate::Shape::has_aligned_pitch).
    pub depends_on_pitch: bool,
    /// Whether gangs are sub-groups, which the first width cuts from the linear local id. Otherwise
    /// each row is cut into gangs on its own.
    pub linear_gangs: bool,
    /// Whether a work-item may wait for another. Groups must then start in order, and as many at
    /// once as there are threads.
    pub may_wait: bool,
    /// The vectorization dimension. In a [`Run`] it has changed places with dimension 0.
    pub lane_dimension: usize,
    /// The rows that a gang runs in lockstep. Any that are left over at a group's end are slower.
    pub rows: u32,
    /// Whether each work-item of a row has a cache line of its own, which the next rows use again.
    pub walks_columns: bool,
    /// Whether it only streams along its rows, so that the longest suit it best.
    pub walks_rows: bool,
    pub flushes_denormals: bool,
    /// The bytes that each work-item writes with non-temporal stores, if a [`Run`] allows them.
    pub non_temporal_bytes: u32,
    pub reductions: Vec<Reduction>,
    /// The offsets of all [`BufferArgument`](crate::launch::BufferArgument)s in the kernarg segment.
    pub buffers: Vec<u32>,
}

/// A privatized reduction: a buffer that a kernel only updates, with one atomic operation whose result it ignores.
/// Unless another argument overlaps it, a thread may update a copy, and fold that in later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    /// The offset of the buffer's argument in the kernarg segment.
    pub argument: u32,
    /// The bytes in each word that is updated: 4 or 8.
    pub word_size: usize,
    pub fold: Fold,
    /// What each word of a copy starts as.
    pub identity: u64,
}

/// How a copy is folded into its buffer. It is an unsigned operation on words in which the bits of
/// the identity are flipped, so `and` is an `Or`, and each minimum and maximum is a `Max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fold {
    Add,
    Xor,
    Or,
    Max,
}

/// Code that runs a group as gangs of up to `width` work-items, one to a SIMD lane.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GangCode {
    /// The offset of a [`Function`] in the code object.
    pub offset: usize,
    pub width: u32,
    /// Whether it takes only full gangs.
    pub is_full: bool,
    /// Bytes of private arrays for each gang.
    pub private_size: u64,
    /// Bytes that each gang keeps across barriers.
    pub state_size: u64,
}

/// The work of one call of a [`Function`]: groups of one size that follow one another in x.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub first_group: [u64; 3],
    pub end_x: u64,
    /// The global ids from one group to the next. After re-tiling it is not the header's local size.
    pub pitch: [u32; 3],
    /// Where the local ids end.
    pub size: [u32; 3],
    /// Where each row's local ids start. Zero unless the work-items do not cooperate.
    pub first_item: u32,
    /// The work-items in a gang. It is the code's width, or 1 where a gang of a row
    /// would otherwise hold global ids from both sides of a multiple of 2³¹: the code
    /// counts on `int` ids not wrapping from one lane to the next.
    pub step: u32,
    /// Whether non-temporal stores are allowed, as 1 or 0. They need an `sfence` afterwards.
    pub non_temporal: u32,
    /// A bit for each of the entry's reductions whose buffer is this thread's own copy.
    pub privatized: u32,
}

/// Bytes before and after local and private memory that generated code may read and write back.
pub const MARGIN: u64 = 4096;

/// The alignment of the stack where a [`Function`] is called on x86. With the usual 16 bytes, most
/// spills of a wide vector would straddle two cache lines.
pub const STACK_ALIGNMENT: u32 = 64;

/// A [`GangCode`]'s function. Its [`Run`] must have at least one work-item, and the four blocks of
/// memory must have the ABI's largest alignment. The stack must have [`STACK_ALIGNMENT`].
pub type Function = unsafe extern "C" fn(
    block: *const u8,
    local: *mut u8,
    private: *mut u8,
    state: *mut u8,
    run: &Run,
);

/// The function that code for the CPU imports to reach a [`HostcallHandler`](crate::launch::HostcallHandler).
/// It takes the state, and then a packet's fields from `launch` on.
pub const HOSTCALL: &str = "__trefoil_hostcall";
