//! Native code, and what the platform must know of its kernels.

use serde::{Deserialize, Serialize};

use crate::check::Checks;
use crate::{Segment, Variant};

/// A linked program for one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Executable {
    /// The native code, in the form that the target's driver loads. It has an *entry* for each
    /// kernel, at that kernel's index, and then one for each [`Variant`].
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The kernels, in the order of the source.
    pub kernels: Vec<KernelInfo>,
    pub variables: Variables,
    /// The kernels with other sizes of sub-group, in one executable for each. They share the variables.
    pub others: Vec<Executable>,
    /// Whether some of its kernels have no code until a launch needs it.
    pub is_deferred: bool,
}

/// The program-scope variables. Each loaded program has its own, which all its code shares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables {
    /// The variables' initial contents.
    pub segment: Segment,
    pub alignment: u64,
    /// The bytes that the program has declared in global memory.
    pub declared_size: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    pub arguments: Vec<Argument>,
    /// The size of the kernarg segment: the header and all arguments.
    pub kernarg_size: u32,
    /// The attributes of the declaration, as source text.
    pub attributes: String,
    pub required_local_size: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
    /// The size that the kernel is likely to count on without requiring it.
    pub assumed_sub_group_size: Option<u32>,
    /// The number of sub-groups that each work-group must have.
    pub required_sub_groups: Option<u32>,
    /// Whether the global size must be a multiple of the local size.
    pub needs_uniform_groups: bool,
    /// Whether the program was built with `-cl-kernel-arg-info`.
    pub exposes_argument_info: bool,
    /// Whether it runs a block, and so is launched by kernels and hidden from the application.
    pub is_block: bool,
    /// Whether it constructs the program's variables, and so is run at its load and hidden too.
    pub is_constructor: bool,
    /// Whether it needs an [enqueue buffer](crate::launch::EnqueueHeader).
    pub enqueues: bool,
    /// The kernel's variants. The one that assumes most comes first.
    pub variants: Vec<Variant>,
    /// Only code for `TREFOIL_CHECK` has these.
    pub checks: Option<Box<Checks>>,
    /// What the code generator found.
    pub usage: KernelUsage,
    /// How it uses registers or lanes, in words for `trefoil-cc`'s report.
    pub remark: String,
}

impl KernelInfo {
    pub fn is_hidden(&self) -> bool {
        self.is_block || self.is_constructor
    }

    /// Where its `global` and `constant` pointers are in the kernarg segment.
    pub fn buffer_offsets(&self) -> impl Iterator<Item = u32> {
        let is_buffer = |argument: &&Argument| {
            matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant)
        };
        self.arguments.iter().filter(is_buffer).map(|argument| argument.offset)
    }
}

/// What a kernel's native code needs and prefers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelUsage {
    /// Bytes of `local` variables, without those passed as arguments.
    pub local_size: u64,
    /// Bytes of private memory for each work-item.
    pub private_size: u64,
    /// Work-items that run in lockstep: a local size should be a multiple of it.
    pub simd_width: u32,
    pub sub_group_size: u32,
    /// Whether it prints or traps, and so needs a [`HostcallState`](crate::launch::HostcallState).
    pub calls_host: bool,
    /// The offsets of the buffer arguments that it is proved never to write through.
    pub unwritten_buffers: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub kind: ArgumentKind,
    /// Where it goes in the kernarg segment.
    pub offset: u32,
    /// The bytes of a buffer that a shader accesses without a check. Zero in OpenCL C.
    pub least_size: u32,
    pub name: String,
    /// The type's name without qualifiers, such as `float4*`.
    pub type_name: String,
    pub access: Option<Access>,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

/// What an argument is, and so which structure of [`crate::launch`] passes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// A scalar, vector or struct, passed as its bytes.
    Value {
        size: u32,
    },
    Global,
    Constant,
    Local,
    Image(ImageKind),
    Sampler,
    Pipe,
    /// A `queue_t`, passed as a `u64`.
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageKind {
    D1,
    D1Array,
    D1Buffer,
    D2,
    D2Array,
    D2Depth,
    D2ArrayDepth,
    D3,
    D2Msaa,
    D2ArrayMsaa,
    D2MsaaDepth,
    D2ArrayMsaaDepth,
}

/// The access qualifier of an image or a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
