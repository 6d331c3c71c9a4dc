//! From a linked `spir64` module to native code, one module a target.

mod amdgpu;
mod cpu;
mod gpu;
mod image;
mod nvptx;
mod optimizer;

use std::collections::HashSet;

use trefoil_compiler::{CodeOptions, KernelInfo, Target};
use trefoil_llvm::{Function, Module};

pub use self::optimizer::Optimizer;
use crate::{library, passes, spir};

/// The form of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// The IR that the code generator would get.
    Llvm,
    Assembly,
    /// What the target's driver loads.
    Binary,
}

pub struct Code {
    pub bytes: Vec<u8>,
    pub variables_size: u64,
}

/// Sets LLVM up. Call it once, before any other thread runs.
pub fn initialize() {
    trefoil_llvm::set_options(&[
        // A 64-bit counter that differs by lane takes twice the registers.
        "-indvars-widen-indvars=false",
        // Kernels count on loops being unrolled until their private arrays are registers.
        "-unroll-threshold-aggressive=1200",
        "-unroll-threshold-default=300",
        "-unroll-max-iteration-count-to-analyze=128",
        // Loops of unknown length are mostly short on a GPU, and would spend it in the remainder.
        "-unroll-max-count=4",
        // It needs ROCm's dispatch packet, and takes the memory that `local` arguments may want.
        "-disable-promote-alloca-to-lds",
    ]);
}

/// Compiles an unoptimised module, and fills in each kernel's usage. The error is a build log.
pub fn compile(
    module: Module,
    kernels: &mut [KernelInfo],
    target: &Target,
    options: CodeOptions,
    emit: Emit,
) -> Result<Code, String> {
    let variables =
        module.globals().into_iter().filter(|global| global.address_space() == spir::GLOBAL);
    let variables_size = variables.map(|global| module.layout().size(global.ty())).sum();

    module.strip_debug_info();
    let calling_host =
        callers(module.function("printf").into_iter().chain(passes::trap::intrinsics(&module)));
    let needy = module.functions().into_iter().filter(|&f| passes::blocks::needs_enqueue_buffer(f));
    let enqueueing = callers(needy);
    let is_among = |info: &KernelInfo, functions: &HashSet<Function>| {
        module.function(&info.name).is_some_and(|kernel| functions.contains(&kernel))
    };
    let blocks_call_host =
        kernels.iter().any(|info| info.is_block && is_among(info, &calling_host));
    for info in kernels.iter_mut() {
        info.enqueues = is_among(info, &enqueueing);
        info.usage.calls_host = is_among(info, &calling_host) || info.enqueues && blocks_call_host;
        if info.enqueues && !matches!(target, Target::Cpu(_)) {
            return Err(format!(
                "kernel '{}': the device lacks __opencl_c_device_enqueue",
                info.name
            ));
        }
    }
    passes::blocks::lower(&module, kernels);
    passes::symbols::qualify(&module);
    passes::printf::lower(&module)?;
    passes::trap::lower(&module);
    let bytes = match target {
        Target::Cpu(cpu) => cpu::compile(module, kernels, cpu, options, emit)?,
        Target::Amdgpu(chip) => amdgpu::compile(module, kernels, chip, options, emit)?,
        Target::Nvptx(card) => nvptx::compile(module, kernels, card, options, emit)?,
    };
    kernels.iter().try_for_each(check_sub_group_size)?;
    Ok(Code { bytes, variables_size })
}

/// A device has one size of sub-group.
fn check_sub_group_size(info: &KernelInfo) -> Result<(), String> {
    let (name, size) = (&info.name, info.usage.sub_group_size);
    match info.required_sub_group_size {
        Some(required) if required != size => Err(format!(
            "kernel '{name}' requires sub-groups of {required}, and the device's are of {size}"
        )),
        _ => Ok(()),
    }
}

/// The functions from which a call of one of `callees` can be reached.
fn callers(callees: impl IntoIterator<Item = Function>) -> HashSet<Function> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(callees));
    while let Some(function) = pending.pop() {
        let callers = function.calls().into_iter().map(|call| call.block().function());
        pending.extend(callers.filter(|&caller| found.insert(caller)));
    }
    found
}

/// Links the built-ins, and adds a function for each kernel that takes the launch block.
fn add_entries(
    module: &Module,
    kernels: &[KernelInfo],
    target: &Target,
    options: CodeOptions,
) -> Result<Vec<Function>, String> {
    library::link(module, target, &options)?;
    passes::handles::lower(module);
    Ok(kernels
        .iter()
        .enumerate()
        .map(|(index, info)| passes::entry::add(module, index, info))
        .collect())
}
