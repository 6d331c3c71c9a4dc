//! Reads GLSL.
//!
//! naga knows neither its atomic functions nor its memory barriers. A prelude defines them as
//! functions that do nothing, and their calls are given their meaning when they are lowered.

use naga::front::glsl::{Error, ErrorKind, Frontend};
use naga::{AddressSpace, AtomicFunction, Barrier, MemoryDecorations, ShaderStage};
use trefoil_compiler::Options;

use super::text::{Text, definitions};
use super::{Fault, Result};

/// naga renames none of a program's functions, and no other reader leaves a `$` in a name.
const MARK: char = '$';

#[derive(Clone, Copy)]
pub enum Builtin {
    Atomic(AtomicFunction),
    CompareSwap,
    Fence(Barrier),
}

const BUILTINS: [(&str, Builtin); 12] = [
    ("atomicAdd", Builtin::Atomic(AtomicFunction::Add)),
    ("atomicAnd", Builtin::Atomic(AtomicFunction::And)),
    ("atomicOr", Builtin::Atomic(AtomicFunction::InclusiveOr)),
    ("atomicXor", Builtin::Atomic(AtomicFunction::ExclusiveOr)),
    ("atomicMin", Builtin::Atomic(AtomicFunction::Min)),
    ("atomicMax", Builtin::Atomic(AtomicFunction::Max)),
    ("atomicExchange", Builtin::Atomic(AtomicFunction::Exchange { compare: None })),
    ("atomicCompSwap", Builtin::CompareSwap),
    ("memoryBarrier", Builtin::Fence(Barrier::STORAGE)),
    ("memoryBarrierBuffer", Builtin::Fence(Barrier::STORAGE)),
    ("memoryBarrierShared", Builtin::Fence(Barrier::WORK_GROUP)),
    ("groupMemoryBarrier", Builtin::Fence(Barrier::STORAGE)),
];

impl Builtin {
    /// What a function of the prelude stands for.
    pub fn of(function: &naga::Function) -> Option<Self> {
        let name = function.name.as_ref()?.strip_prefix(MARK)?;
        BUILTINS.iter().find(|(known, _)| *known == name).map(|&(_, builtin)| builtin)
    }

    fn definitions(self, name: &str) -> String {
        let overloads = |parameters: &str| {
            let text = format!("T {name}({parameters}) {{ return memory; }}\n");
            ["int", "uint"].map(|ty| text.replace("T ", &format!("{ty} "))).concat()
        };
        match self {
            Self::Atomic(_) => overloads("T memory, T value"),
            Self::CompareSwap => overloads("T memory, T expected, T value"),
            Self::Fence(_) => format!("void {name}() {{}}\n"),
        }
    }
}

pub fn read(text: &mut Text, options: &Options) -> Result<naga::Module> {
    let mut prelude = "#version 460\n#define coherent\n#define volatile\n".to_owned();
    prelude.extend(BUILTINS.map(|(name, builtin)| builtin.definitions(name)));
    let macros = definitions(options).into_iter();
    prelude.extend(macros.map(|(name, value)| format!("#define {name} {value}\n")));

    // To naga the group's size is no constant. A first reading, with any size, finds the right one.
    let mut read_with = |[x, y, z]: [u32; 3]| {
        text.prelude = format!("{prelude}#define gl_WorkGroupSize uvec3({x}u, {y}u, {z}u)\n");
        parse(text)
    };
    let size = read_with([64; 3])?.entry_points[0].workgroup_size;
    let mut shader = read_with(size)?;
    // naga lacks these two qualifiers, so every buffer gets what one asks for.
    if ["coherent", "volatile"].iter().any(|word| text.program.contains(word)) {
        for (_, variable) in shader.global_variables.iter_mut() {
            if let AddressSpace::Storage { .. } = variable.space {
                variable.memory_decorations = MemoryDecorations::VOLATILE;
            }
        }
    }
    for (_, function, span) in shader.functions.iter_mut_span() {
        if span.to_range().is_some_and(|span| span.start < text.prelude.len()) {
            function.name.get_or_insert_default().insert(0, MARK);
        }
    }
    Ok(shader)
}

fn parse(text: &Text) -> Result<naga::Module> {
    let lines: Vec<_> = text.program.split_inclusive('\n').map(hide_version).collect();
    let start = |count: usize| text.prelude.clone() + &lines[..count].concat();
    // Later errors mostly follow from the first.
    let parse = |count| {
        let parsed = Frontend::default().parse(&ShaderStage::Compute.into(), &start(count));
        parsed.map_err(|mut all| all.errors.swap_remove(0))
    };
    parse(lines.len()).map_err(|Error { kind, mut meta }| {
        let message = kind.to_string();
        // The preprocessor gives a stray character no place.
        if !meta.is_defined() && matches!(kind, ErrorKind::PreprocessorError(_)) {
            let counts: Vec<_> = (1..=lines.len()).collect();
            let is_sound =
                |&count: &usize| parse(count).err().is_none_or(|e| e.kind.to_string() != message);
            let offset = start(counts.partition_point(is_sound)).len();
            meta = (offset..offset + 1).into();
        }
        Fault { message, span: meta }
    })
}

/// Every version is read as 4.60, which has all that the earlier ones offer a compute shader.
fn hide_version(line: &str) -> String {
    let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
    let end = match directive {
        Some(directive) if directive.starts_with("version") => {
            line.find(['/', '\r', '\n']).unwrap_or(line.len())
        }
        _ => 0,
    };
    " ".repeat(end) + &line[end..]
}
