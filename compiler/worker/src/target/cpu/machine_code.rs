//! From finished functions to machine code. Most of a build's time goes here, so a
//! large module is shared among threads.

use std::thread;

use trefoil_compiler::{CpuIsa, CpuTarget};
use trefoil_llvm::{Attribute, FileKind, Function, Machine, Module, Place};
use trefoil_util::debug::Flag;

use super::{batches, majority, masks, shuffles};
use crate::STACK_SIZE;
use crate::target::{Emit, Optimizer};

/// With more instructions than this, moving code out of loops takes quadratic time and gains little.
pub const HUGE_FUNCTION: usize = 20_000;

pub const HOISTING: &str = "loop-mssa(licm<allowspeculation>),early-cse<memssa>,adce,simplifycfg";

const FINAL_PASSES: &str =
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,reassociate,simplifycfg,sink";

/// Marks a function whose loops were seen to before it was put together.
const HOISTED: &str = "trefoil-hoisted";

/// The fewest instructions that are worth a thread, with its own copy of the module.
const SMALLEST_SHARE: usize = 500;

const ATTRIBUTES: [(&str, &str); 4] = [
    ("prefer-vector-width", "512"),
    ("min-legal-vector-width", "512"),
    // Refining an estimate is no faster than dividing, and fails where denormals are flushed.
    ("reciprocal-estimates", "!divf,!vec-divf"),
    // A large frame must not step over the stack's guard page.
    ("probe-stack", "inline-asm"),
];

pub fn optimizer(isa: CpuIsa) -> Result<Optimizer, String> {
    let (processor, features) = match isa {
        CpuIsa::Sse2 => ("x86-64", ""),
        CpuIsa::Avx2 => ("x86-64-v3", "+fast-gather"),
        CpuIsa::Avx512 => ("x86-64-v4", "+fast-gather"),
    };
    Ok(Optimizer { machine: Machine::new("x86_64-unknown-linux-gnu", processor, features)? })
}

pub fn mark_hoisted(function: Function) {
    function.add_attribute(Place::Function, Attribute::text(HOISTED, ""));
}

fn definitions(module: &Module) -> impl Iterator<Item = Function> {
    module.functions().into_iter().filter(|function| !function.is_declaration())
}

/// Object files, or the one text that `emit` asks for.
pub fn generate(module: Module, target: &CpuTarget, emit: Emit) -> Result<Vec<Vec<u8>>, String> {
    for function in definitions(&module) {
        function.add_attribute(Place::Function, Attribute::flag("nounwind"));
        for (key, value) in ATTRIBUTES {
            function.add_attribute(Place::Function, Attribute::text(key, value));
        }
    }
    let is_watched = emit != Emit::Binary
        || [Flag::Ir, Flag::Passes, Flag::Asm].into_iter().any(Flag::is_enabled);
    let owners = if is_watched { Vec::new() } else { share_out(&module) };
    let Some(last @ 1..) = owners.iter().copied().max() else {
        return Ok(vec![generate_alone(module, target, emit)?]);
    };

    definitions(&module).for_each(|function| function.value().share_between_objects());
    for (number, global) in module.globals().into_iter().enumerate() {
        global.value().set_name(&format!("variable.{number}"));
        global.value().share_between_objects();
    }
    let (bitcode, owners) = (&module.to_bitcode(), &owners);
    let generate_share = move |share: usize| {
        let module = Module::from_bitcode(bitcode)?;
        definitions(&module)
            .zip(owners)
            .filter(|(_, owner)| **owner != share)
            .for_each(|(function, _)| function.delete_body());
        module
            .globals()
            .into_iter()
            .filter(|_| share != 0)
            .for_each(|global| global.delete_initializer());
        generate_alone(module, target, emit)
    };
    thread::scope(|scope| {
        let start = |share| {
            thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, move || trefoil_llvm::with_context(|| generate_share(share)))
        };
        let threads: Vec<_> = (0..=last).map(start).collect();
        let end = |thread: std::io::Result<thread::ScopedJoinHandle<'_, _>>| {
            thread
                .map_err(|error| format!("starting a thread: {error}"))?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(end).collect()
    })
}

/// The thread of each function that is defined: the largest first, each to the thread that has least.
fn share_out(module: &Module) -> Vec<usize> {
    let mut sizes: Vec<_> =
        definitions(module).map(|function| function.instructions().len()).zip(0..).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let total: usize = sizes.iter().map(|(size, _)| size).sum();
    let threads =
        thread::available_parallelism().map_or(1, usize::from).min(total / SMALLEST_SHARE).max(1);
    let (mut loads, mut owners) = (vec![0; threads], vec![0; sizes.len()]);
    for (size, function) in sizes {
        owners[function] = (0..threads).min_by_key(|&thread| loads[thread]).unwrap_or(0);
        loads[owners[function]] += size;
    }
    owners
}

fn generate_alone(module: Module, target: &CpuTarget, emit: Emit) -> Result<Vec<u8>, String> {
    let optimizer = optimizer(target.isa)?;
    for function in definitions(&module) {
        let passes = match function.instructions().len() {
            HUGE_FUNCTION.. => "early-cse,simplifycfg".into(),
            _ if function.attribute(Place::Function, HOISTED).is_some() => FINAL_PASSES.into(),
            _ => format!("{FINAL_PASSES},{HOISTING}"),
        };
        optimizer.promote_and_run_on(function, &passes)?;
        function.blocks().into_iter().for_each(|block| batches::reorder(block, target.isa));
        if target.isa != CpuIsa::Avx512 {
            function.blocks().into_iter().for_each(majority::share_differences);
            masks::legalize(function, target.isa.vector_bytes() / 4);
        } else {
            shuffles::hide_sources(function);
        }
        optimizer.run_on(function, "adce")?;
    }
    optimizer.finish(module, emit, FileKind::Object, Ok)
}
