//! A random kernel. A short one is a few stores; a long one has control flow, barriers and atomics.

use crate::types::Type;
use crate::unions::Union;

pub const VARIABLES: usize = 5;
pub const ARRAY_LENGTH: usize = 8;
/// Input indices are below this.
pub const INDICES: usize = 2048;
/// No grid has more work-items.
pub const MAX_ITEMS: usize = 2048;
/// The planes of words at the start of a long kernel's output.
pub const WORD_PLANES: usize = 20;
/// The size of a `nested`.
pub const NESTED_WORDS: usize = 16;

/// Only a CPU takes a cast to a vector at any element's address, so others get `vloadn`.
pub const PRELUDE: &str = "
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#ifdef MISALIGNED_CASTS
#define LOAD(type, lanes, pointer) (*(global const type##lanes *)(pointer))
#define STORE(type, lanes, pointer, value) (*(global type##lanes *)(pointer) = value)
#else
#define LOAD(type, lanes, pointer) vload##lanes(0, pointer)
#define STORE(type, lanes, pointer, value) vstore##lanes(value, 0, pointer)
#endif
typedef struct { ulong wide; ushort narrow; uint2 pair; } record;
typedef struct __attribute__((packed)) { uchar tag; uint word; ushort narrow; ulong wide; } packed;
typedef struct { uchar tag; packed inner[2]; record plain; struct { ushort parts[3]; uchar last; } tail; } nested;
uint mix_packed(packed p) { return p.tag + p.word * 3u + p.narrow * 5u + (uint)(p.wide >> 13); }
packed pack(uint v) { packed p = { v, v * 3u, v >> 9, upsample(v, ~v) }; return p; }
uint mix2(uint2 v) { return v.x * 3u + v.y; }
uint mix4(uint4 v) { return mix2(v.lo) * 5u + mix2(v.hi); }
uint mix8(uint8 v) { return mix4(v.lo) * 7u + mix4(v.hi); }

";

/// Enough calls of a large function that the compiler keeps it as one.
const CALLS: usize = 24;

const IDS: &str = "
    const int x = get_global_id(0) - get_global_offset(0);
    const int items = get_global_size(0) * get_global_size(1) * get_global_size(2);
    const int item = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + x;
";

const GROUP: &str = "
    local uint shared[256], local_counts[4];
    const uint size = get_local_size(0) * get_local_size(1) * get_local_size(2);
    const int me = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
    if (me == 0) local_counts[0] = local_counts[1] = local_counts[2] = local_counts[3] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
";

const ARRAYS: &str = "
    uint words[8], others[8] = { 1, 2, 3 };
    uchar bytes[8] = { 0 };
    record records[8] = { { 5, 6 } };
    for (int i = 0; i < 8; i++) words[i] = item * i;
";

const STRUCTS: &str = "
    nested nests[2] = { given, { 1, { { 2, 3 } } } };
    nests[1].inner[1] = pack(item);
";

/// What the host must know of a kernel's buffers and grid.
pub struct Layout {
    /// What `in`, `second` and `out` point to.
    pub types: [Type; 3],
    /// The sizes of `in` and `second`.
    pub input_bytes: [usize; 2],
    /// The bytes of `out` that each work-item owns.
    pub output_bytes: usize,
    /// Where `twin` aliases `out`, it starts this many bytes before it.
    pub twin_shift: usize,
    /// The buffers need this alignment, if it is more than that of their elements.
    pub least_alignment: usize,
    /// A short kernel is written for one number of dimensions, and for no offset.
    pub dimensions: Option<usize>,
}

pub struct Case {
    pub seed: u64,
    /// The kernel, named by [`name`]. It follows the [`PRELUDE`].
    pub source: String,
    pub layout: Layout,
    pub knows_groups: bool,
    pub needs_fp16: bool,
    /// In OpenCL C 3.0 the last group may be short.
    pub is_opencl_c_3: bool,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut generator = Generator::new(seed);
        let source = generator.kernel();
        let Generator { layout, knows_groups, needs_fp16, .. } = generator;
        Self { seed, source, layout, knows_groups, needs_fp16, is_opencl_c_3: seed % 2 == 1 }
    }
}

pub struct Generator {
    seed: u64,
    pub layout: Layout,
    pub is_short: bool,
    pub needs_fp16: bool,
    /// The elements of the output that a short kernel may read.
    pub owned: Vec<String>,
    /// Whether a long kernel computes with other types than `uint`.
    pub has_types: bool,
    /// The type of a long kernel's strided stores, and their stride.
    pub stored: (Type, usize),
    pub has_twin: bool,
    pub union: Option<Union>,
    pub random: fastrand::Rng,
    pub knows_groups: bool,
    pub has_arrays: bool,
    pub has_structs: bool,
    /// Of the private array `large`, if there is one.
    pub large_length: Option<usize>,
    pub has_barriers: bool,
    /// Of the loops around the statement being made.
    pub counters: Vec<String>,
    /// Labels ahead that a `goto` can reach without passing a barrier.
    pub exits: Vec<String>,
    pub may_break: bool,
    pub names: u32,
    /// Statements left before the generator stops opening blocks.
    pub budget: u32,
}

pub fn name(seed: u64) -> String {
    format!("random{seed}")
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let is_short = random.bool();
        let has_barriers = !is_short && random.bool();
        Self {
            seed,
            layout: Layout {
                types: [Type::UINT; 3],
                // The largest type that is read at any index has 32 bytes.
                input_bytes: [INDICES * 32, 4],
                output_bytes: WORD_PLANES * 4,
                // Every device lets a sub-buffer start at a page.
                twin_shift: if random.u32(..3) == 0 { 4096 } else { 0 },
                least_alignment: if is_short { 1 } else { 8 },
                dimensions: None,
            },
            is_short,
            needs_fp16: false,
            owned: Vec::new(),
            has_types: false,
            stored: (Type::UINT, 1),
            has_twin: random.u32(..3) == 0,
            union: None,
            knows_groups: has_barriers || !is_short && random.bool(),
            has_arrays: random.u32(..3) == 0,
            has_structs: false,
            large_length: None,
            has_barriers,
            // Build time goes with size, and many small kernels find more than a few large ones.
            budget: if random.u32(..64) == 0 { 24 } else { random.u32(2..6) },
            random,
            counters: Vec::new(),
            exits: Vec::new(),
            may_break: false,
            names: 0,
        }
    }

    fn kernel(&mut self) -> String {
        let calls = !self.is_short && self.has_arrays && self.random.u32(..16) == 0;
        let subroutine = if calls { self.subroutine() } else { String::new() };
        let body = if self.is_short { self.short_body() } else { self.long_body(calls) };
        let [input, second, output] = self.layout.types;
        format!(
            "{subroutine}\nkernel void {}(global const {input} *in, global const {second} *second,\n        \
             global const int *order, global {output} *out, global {output} *twin,\n        \
             global uint *counters, uint u0, uint u1, uint u2, nested given) {{{body}}}\n",
            name(self.seed)
        )
    }

    fn long_body(&mut self, calls: bool) -> String {
        // The subroutine cannot see these.
        self.has_structs = self.random.u32(..4) == 0;
        self.large_length = (self.random.u32(..8) == 0).then(|| 64 << self.random.u32(..5));
        self.has_types = self.random.bool();
        if self.has_types {
            let lanes = self.pick(&[1, 1, 1, 2, 3, 4]);
            self.stored = (self.scalar_type().with_lanes(lanes), self.random.usize(1..5));
            self.layout.output_bytes += (self.stored.0.size() * self.stored.1).next_multiple_of(4);
        }
        let mut text = IDS.to_owned();
        text.extend((0..VARIABLES).map(|index| {
            format!("    uint v{index} = {};\n", self.pick(&["x", "u2", "in[item]", "item * 77u"]))
        }));
        text.extend(
            [(self.has_barriers, GROUP), (self.has_arrays, ARRAYS), (self.has_structs, STRUCTS)]
                .map(|(has, part)| if has { part } else { "" }),
        );
        if let Some(length) = self.large_length {
            text += &format!(
                "uint large[{length}];\nfor (int i = 0; i < {length}; i++) large[i] = item ^ i;\n"
            );
        }
        if self.random.u32(..4) == 0 {
            let is_packed = self.random.bool();
            let union = self.new_union(is_packed);
            self.union = Some(union);
            text += &union.declaration();
            text += "    blob blobs[2] = { ((global const blob *)in)[item], { { 1, 2 } } };\n";
        }
        if self.has_barriers {
            text += &self.repeat(|this| this.group_statement(2));
            text += "barrier(CLK_LOCAL_MEM_FENCE);\nv0 += local_counts[me % 4];\n";
        }
        self.exits.push("end".into());
        for _ in 0..if calls { CALLS } else { 0 } {
            let (condition, result, argument, arrays) = (
                self.condition(0),
                self.variable(),
                self.expression(0),
                self.pick(&["words, others", "others, words"]),
            );
            text += &format!(
                "if {condition} {result} += mixer{}(in, u0, u1, u2, x, {argument}, {arrays}, bytes, records);\n",
                self.seed
            );
        }
        text += &self.repeat(|this| this.statement(3));
        if self.has_structs {
            text +=
                "v1 += mix_packed(nests[v0 & 1].inner[v0 >> 1 & 1]) + nests[v2 & 1].tail.last;\n";
        }
        if let Some(length) = self.large_length {
            text += &format!("for (uint i = v0 % 5u; i < {length}; i += 5) v3 += large[i] ^ i;\n");
        }
        if let Some(union) = self.union {
            text += &format!("v4 += blobs[v0 & 1].uchars[v1 % {}u];\n", union.size);
        }
        let digest =
            (0..VARIABLES).fold("0u".to_owned(), |sum, index| format!("({sum} * 31u + v{index})"));
        format!("{text}out[item] = {digest};\nend:;\n")
    }

    /// A function that works on its caller's arrays and asks for no id.
    fn subroutine(&mut self) -> String {
        let mut body: String = (1..VARIABLES)
            .map(|index| format!("uint v{index} = v0 * {index}u + own[u2 % 2];\n"))
            .collect();
        for _ in 0..30 {
            let (condition, element, variable) =
                (self.condition(1), self.private_element(), self.variable());
            body += &format!(
                "if {condition} {element} = {}; else {variable} ^= {};\n",
                self.expression(1),
                self.expression(1)
            );
        }
        let body = ["get_global_id(0)", "get_global_id(1)", "get_local_id(0)", "get_group_id(0)"]
            .iter()
            .fold(body, |body, id| body.replace(id, "x"));
        format!(
            "uint mixer{}(global const uint *in, uint u0, uint u1, uint u2, int x, uint v0,\n\
         uint *words, uint *others, uchar *bytes, record *records) {{\n\
         uint own[2] = {{ v0, 3 }};\n{body}if (v1 & 1u) return v2;\nreturn v0 + v3 + v4;\n}}\n",
            self.seed
        )
    }
}
