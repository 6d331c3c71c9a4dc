//! Reads GLSL.
//!
//! naga knows neither its atomic functions nor its memory barriers. A prelude defines them as
//! functions that do nothing, and their calls are given their meaning when they are lowered.

use naga::front::glsl::Frontend;
use naga::{AtomicFunction, Barrier, ShaderStage};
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
    text.prelude = "#version 460\n".into();
    text.prelude.extend(BUILTINS.map(|(name, builtin)| builtin.definitions(name)));
    let macros = definitions(options).into_iter();
    text.prelude.extend(macros.map(|(name, value)| format!("#define {name} {value}\n")));

    let lines = text.program.split_inclusive('\n').map(hide_version);
    let whole = text.prelude.clone() + &lines.collect::<String>();
    let parsed = Frontend::default().parse(&ShaderStage::Compute.into(), &whole);
    // Later errors mostly follow from the first.
    let mut shader = parsed.map_err(|all| {
        let first = &all.errors[0];
        Fault { message: first.kind.to_string(), span: first.meta }
    })?;
    for (_, function, span) in shader.functions.iter_mut_span() {
        if span.to_range().is_some_and(|span| span.start < text.prelude.len()) {
            function.name.get_or_insert_default().insert(0, MARK);
        }
    }
    Ok(shader)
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
