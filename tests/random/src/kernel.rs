//! Random statements, and the kernel around them.

pub const VARIABLES: usize = 5;
pub const ARRAY_LENGTH: usize = 8;
/// Input indices are below this.
pub const INDICES: usize = 2048;
/// Enough for `INDICES` of the largest type that is read.
pub const INPUT_WORDS: usize = INDICES * 8;
/// The words of output that each work-item owns.
pub const OUTPUT_SLOTS: usize = 20;
/// The size of a `nested`.
pub const NESTED_WORDS: usize = 16;

const PRELUDE: &str = "
typedef struct { ulong wide; ushort narrow; uint2 pair; } record;
typedef struct __attribute__((packed)) { uchar tag; uint word; ushort narrow; ulong wide; } packed;
typedef struct { uchar tag; packed inner[2]; record plain; struct { ushort parts[3]; uchar last; } tail; } nested;
uint mix_packed(packed p) { return p.tag + p.word * 3u + p.narrow * 5u + (uint)(p.wide >> 13); }
packed pack(uint v) { packed p = { v, v * 3u, v >> 9, upsample(v, ~v) }; return p; }
uint mix2(uint2 v) { return v.x * 3u + v.y; }
uint mix4(uint4 v) { return mix2(v.lo) * 5u + mix2(v.hi); }
uint mix8(uint8 v) { return mix4(v.lo) * 7u + mix4(v.hi); }

";

const PARAMETERS: &str = "global const uint *in, global uint *out, global uint *counters, \
    uint u0, uint u1, uint u2, nested given";

/// Enough calls of a large function that the compiler keeps it as one.
const CALLS: usize = 24;

const IDS: &str = "
    const int x = get_global_id(0) - get_global_offset(0);
    const int items = get_global_size(0) * get_global_size(1) * get_global_size(2);
    const int item = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + x;
";

const GROUP: &str = "
    local uint shared[256], tally[4];
    const uint size = get_local_size(0) * get_local_size(1) * get_local_size(2);
    const int me = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
    if (me == 0) tally[0] = tally[1] = tally[2] = tally[3] = 0;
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

pub struct Generator {
    seed: u64,
    pub random: fastrand::Rng,
    pub knows_groups: bool,
    pub has_arrays: bool,
    pub has_structs: bool,
    /// Of the private array `large`, if there is one.
    pub large_length: Option<usize>,
    has_barriers: bool,
    /// Of the loops around the statement being made.
    pub counters: Vec<String>,
    /// Labels ahead that a `goto` can reach without passing a barrier.
    exits: Vec<String>,
    may_break: bool,
    names: u32,
    /// Statements left before the generator stops opening blocks.
    budget: u32,
}

/// One kernel for each seed, named by [`name`].
pub fn program(seeds: &[u64]) -> String {
    seeds.iter().fold(PRELUDE.into(), |text, &seed| text + &Generator::new(seed).kernel())
}

pub fn name(seed: u64) -> String {
    format!("random{seed}")
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let has_barriers = random.bool();
        Self {
            seed,
            knows_groups: has_barriers || random.bool(),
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
        let calls = self.has_arrays && self.random.u32(..16) == 0;
        let subroutine = if calls { self.subroutine() } else { String::new() };
        // The subroutine cannot see these.
        self.has_structs = self.random.u32(..4) == 0;
        self.large_length = (self.random.u32(..8) == 0).then(|| 64 << self.random.u32(..5));
        let mut text =
            format!("{subroutine}\nkernel void {}({PARAMETERS}) {{{IDS}", name(self.seed));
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
        if self.has_barriers {
            text += &self.repeat(|this| this.group_statement(2));
            text += "barrier(CLK_LOCAL_MEM_FENCE);\nv0 += tally[me % 4];\n";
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
        let digest =
            (0..VARIABLES).fold("0u".to_owned(), |sum, index| format!("({sum} * 31u + v{index})"));
        format!("{text}out[item] = {digest};\nend:;\n}}\n")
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

    fn repeat(&mut self, mut make: impl FnMut(&mut Self) -> String) -> String {
        let mut text = make(self) + "\n";
        while self.budget > 0 && self.random.u32(..3) != 0 {
            text += &(make(self) + "\n");
        }
        text
    }

    /// Counts a statement, and gives the depth that is left to it.
    fn spend(&mut self, depth: u32) -> u32 {
        let allowed = depth.min(self.budget);
        self.budget = self.budget.saturating_sub(1);
        allowed
    }

    fn block(&mut self, depth: u32) -> String {
        format!("{{\n{}}}", self.repeat(|this| this.statement(depth - 1)))
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// One that all work-items of a group reach together.
    fn group_statement(&mut self, depth: u32) -> String {
        let depth = self.spend(depth);
        let inner = |this: &mut Self| this.repeat(|this| this.group_statement(depth - 1));
        match self.random.u32(..if depth == 0 { 4 } else { 7 }) {
            0 if self.random.u32(..6) == 0 => {
                format!("if ({} % 3u == 1u) {}", self.uniform(), self.early_return())
            }
            0 | 1 => self.statement(2),
            2 | 3 => format!(
                "shared[me] = {};\nbarrier(CLK_LOCAL_MEM_FENCE);\n{} += shared[{} % size];\nbarrier(CLK_LOCAL_MEM_FENCE);",
                self.expression(1),
                self.variable(),
                self.index(256),
            ),
            4 => format!(
                "if ({} & 1u) {{\n{}}} else {{\n{}}}",
                self.uniform(),
                inner(self),
                inner(self)
            ),
            // The compiler cannot know that this one is the same for the whole group.
            5 => format!("if (in[(uint)me / size + u2] & 1u) {{\n{}}}", inner(self)),
            _ => {
                let (counter, limit) = (self.name("i"), self.uniform());
                format!(
                    "for (uint {counter} = 0; {counter} < {limit} % 4u; {counter}++) {{\n{}}}",
                    inner(self)
                )
            }
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let depth = self.spend(depth);
        match self.random.u32(..if depth == 0 { 9 } else { 19 }) {
            0 => self.store(),
            1 if self.has_arrays => format!("{} = {};", self.private_element(), self.expression(1)),
            2 if self.may_break => {
                format!("if {} {};", self.condition(1), self.pick(&["break", "continue"]))
            }
            3 if !self.exits.is_empty() => {
                let label = self.exits[self.random.usize(..self.exits.len())].clone();
                format!("if {} goto {label};", self.condition(1))
            }
            4 => self.atomic(),
            5 if self.is_past_barriers() && self.random.bool() => {
                format!("if {} {}", self.condition(1), self.early_return())
            }
            6 | 7 if self.has_structs => self.struct_statement(),
            8 if let Some(length) = self.large_length => {
                format!("large[{}] += {};", self.index(length), self.expression(1))
            }
            1..=8 => {
                let depth = self.random.u32(..5) / 2;
                format!(
                    "{} {} {};",
                    self.variable(),
                    self.pick(&["=", "+=", "^="]),
                    self.expression(depth)
                )
            }
            9 | 10 => format!("if {} {}", self.condition(1), self.block(depth)),
            11 | 12 => {
                format!("if {} {} else {}", self.condition(1), self.block(depth), self.block(depth))
            }
            13 => {
                let on = if self.random.bool() { self.uniform() } else { self.variable() };
                let cases = ["case 0: case 3:", "case 1:", "default:"].map(|case| {
                    format!("{case} {} {}\n", self.block(1), self.pick(&["break;", ""]))
                });
                format!("switch ({on} % 5u) {{\n{}}}", cases.concat())
            }
            14 => {
                let label = self.name("skip");
                self.exits.push(label.clone());
                let body = self.block(depth);
                self.exits.pop();
                format!("{body}\n{label}:;")
            }
            15 if self.random.u32(..3) == 0 => self.irreducible_loop(),
            _ => self.counted_loop(depth),
        }
    }

    fn is_past_barriers(&self) -> bool {
        self.exits.first().is_some_and(|exit| exit == "end")
    }

    fn early_return(&mut self) -> String {
        format!("{{ out[item] = {}; return; }}", self.expression(0))
    }

    fn struct_statement(&mut self) -> String {
        let [to, from] = [(); 2].map(|()| format!("nests[{}]", self.index(2)));
        let inner = format!("{to}.inner[{}]", self.index(2));
        match self.random.u32(..7) {
            0 => format!("{to} = {from};"),
            1 => format!("{to} = ((global const nested *)in)[{}];", self.index(INDICES / 2)),
            2 => format!("{inner} = ((global const packed *)in)[{}];", self.index(INDICES)),
            3 => format!("{inner} = pack({});", self.expression(1)),
            4 => format!("((global packed *)(out + 16 * items))[item] = {inner};"),
            _ => format!("{to}.{} = {};", self.member(), self.expression(1)),
        }
    }

    fn counted_loop(&mut self, depth: u32) -> String {
        let counter = self.name("i");
        let range = match self.random.u32(..3) {
            0 => format!("0; {counter} < {} % 5u; {counter}++", self.uniform()),
            1 => format!("x; {counter} < u2; {counter} += 61u"),
            _ => format!("{} % 6u; {counter} < 5u; {counter}++", self.variable()),
        };
        self.counters.push(counter.clone());
        let could_break = std::mem::replace(&mut self.may_break, true);
        let body = self.block(depth);
        self.may_break = could_break;
        self.counters.pop();
        format!("for (uint {counter} = {range}) {body}")
    }

    /// A loop with two ways in.
    fn irreducible_loop(&mut self) -> String {
        let [counter, top, middle] = ["i", "top", "middle"].map(|prefix| self.name(prefix));
        let (start, enters_late) = (self.variable(), self.condition(0));
        let [first, second] = [(); 2].map(|()| self.block(1));
        format!(
            "{{ uint {counter} = {start} % 4u;\nif {enters_late} goto {middle};\n{top}: {first}\n{middle}: {second}\nif (++{counter} < 4u) goto {top}; }}"
        )
    }

    /// The output has [`OUTPUT_SLOTS`] planes of one word for each work-item; some go together as vectors.
    fn store(&mut self) -> String {
        let value = self.expression(1);
        let plane = |number: u32, ty: &str| format!("((global {ty} *)(out + {number} * items))");
        match self.random.u32(..8) {
            0 => format!("vstore4((uint4)({value}, v1, v2, v3), item, out + 8 * items);"),
            1 => format!("vstore3((uint3)({value}, v4, v0), item, out + 12 * items);"),
            2 => format!(
                "{}[item * 2 + {}] = {value};",
                plane(6, "uint"),
                self.pick(&["0", "1", "(v0 & 1u)"])
            ),
            3 => format!("{}[item] = as_uchar4({value});", plane(5, "uchar4")),
            4 => format!("{}[item] = {value};", plane(4, "uchar")),
            5 => format!("{}[items - 1 - item] = {value};", plane(3, "uint")),
            _ => format!("{}[item] += {value};", plane(self.random.u32(1..3), "uint")),
        }
    }

    /// Each counter sees one kind of operation, so that their order does not matter.
    fn atomic(&mut self) -> String {
        let (value, kind) = (self.expression(0), self.random.usize(..4));
        let operation = ["add", "xor", "max", "or"][kind];
        if self.has_barriers && !self.is_past_barriers() && self.random.bool() {
            return format!("atomic_{operation}(&tally[{kind}], {value});");
        }
        format!("atomic_{operation}(&counters[{} + {}], {value});", kind * 16, self.index(16))
    }
}
