//! Puts together what the CPU driver loads: the linked code, and a description of each entry.

use std::collections::HashMap;
use std::ops::Range;

use trefoil_abi::cpu::{Code, Entry, GangCode, KernelCode, MAX_WIDTH, Symbol, Template};
use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_abi::{ArgumentKind, Executable, KernelInfo};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{Function, Module};
use trefoil_passes::{Context, Result, Settings, inline, kernel};

use super::properties::*;
use super::templates::{self, STRIDES};
use super::{BACKEND, KERNEL_PASSES, codegen, formats, reductions, symbol_files, target};
use crate::{Emit, in_parallel, linker};

/// Whether a module's kernels get no code until they are launched.
pub fn is_deferred(module: &Module, cx: &Context<'_>) -> bool {
    // Who has asked for dumps expects them of the build.
    cx.settings.defers
        && !crate::is_watched()
        && kernel::entries(module).iter().any(|&it| STRIDES.find(it).is_some())
}

pub fn generate(
    module: Module,
    cx: &Context<'_>,
    kernels: &mut [KernelInfo],
    emit: Emit,
) -> Result<Vec<u8>> {
    // It finds recursion, which must not wait for a launch.
    inline::callees_first(&module)?;
    let (entries, width) = (kernel::entries(&module), target(cx).native_width());
    for (&entry, KernelInfo { usage, .. }) in entries.iter().zip(&mut *kernels) {
        templates::estimate_memory(&module, entry, usage);
        usage.sub_group_size = width;
        // Most kernels get two registers of lanes or more.
        usage.simd_width = target(cx).width.unwrap_or(MAX_WIDTH.min(2 * width));
    }
    if emit != Emit::Binary {
        // A text is to be one module.
        cx.run(&module, KERNEL_PASSES)?;
        for (kernel, entry) in describe_all(&module, cx) {
            report(&entry, &mut kernels[kernel], cx);
        }
        return Ok(codegen::generate(module, cx, emit, 1)?.remove(0));
    }

    let (ir, options) = (module.to_bitcode(), cx.settings.options.bits());
    let strides: Option<Vec<_>> = entries.iter().map(|&entry| STRIDES.find(entry)).collect();
    let due = if is_deferred(&module, cx) { Vec::new() } else { entries };
    let size = |entry| templates::reachable(entry).into_iter().map(Function::size).sum::<usize>();
    let jobs: Vec<_> = due.into_iter().map(size).enumerate().collect();
    drop(module);
    let has_images = |info: &KernelInfo| {
        info.arguments.iter().any(|argument| matches!(argument.kind, ArgumentKind::Image(_)))
    };
    let awaits = Vec::from_iter(kernels.iter().map(|info| strides.is_some() && has_images(info)));
    let work = |&(index, _): &(usize, _), cx: &Context<'_>| {
        let module = templates::extract(&ir, index)?;
        if awaits[index] {
            formats::await_formats(&module, cx);
        }
        compile(module, jobs.len(), cx)
    };
    let codes = in_parallel(cx.settings, &jobs, |&(_, size)| size, work)?;
    // What a stand-in for all formats got says nothing of the code that will run.
    for ((code, info), _) in codes.iter().zip(kernels).zip(awaits).filter(|(_, awaits)| !awaits) {
        code.entries.iter().for_each(|entry| report(entry, info, cx));
    }
    let template = strides.map(|strides| Template { ir, options, strides });
    Ok(trefoil_abi::encode(&Code { kernels: codes, template }))
}

/// Compiles a kernel of a [`Template`] for the settings' launch.
pub fn specialize(kernel: &KernelInfo, cx: &Context<'_>) -> Result<Executable> {
    let variant = kernel.variants.first();
    let found = variant.and_then(|variant| Some((variant.entry, variant.template.as_ref()?)));
    let (index, template) = found.ok_or("the kernel has no template")?;
    let code = Code {
        kernels: vec![compile(templates::extract(&template.ir, index)?, 1, cx)?],
        template: None,
    };
    Ok(Executable { code: trefoil_abi::encode(&code), ..Executable::default() })
}

/// Compiles one of the `kernels` that are compiled at once.
fn compile(module: Module, kernels: usize, cx: &Context<'_>) -> Result<KernelCode> {
    cx.run(&module, KERNEL_PASSES)?;
    let symbols: Vec<_> = kernel::entries(&module).into_iter().map(Function::name).collect();
    let mut entries: Vec<_> = describe_all(&module, cx).into_iter().map(|it| it.1).collect();
    let names: HashMap<_, _> =
        module.definitions().map(|it| (it.name(), public_name(it))).collect();
    let has_debug_info = module.definitions().any(Function::has_debug_info);
    let is_stand_in = |entry| formats::AWAITS_FORMATS.get(entry) && WIDTH.get(entry) == 1;
    let objects = if kernel::entries(&module).into_iter().all(is_stand_in) {
        let hasty = Settings { is_plain: true, ..cx.settings.clone() };
        let cx = Context::new(&hasty, (BACKEND.optimizer)(&hasty)?);
        codegen::generate(module, &cx, Emit::Binary, kernels)?
    } else {
        codegen::generate(module, cx, Emit::Binary, kernels)?
    };
    let linked = linker::link(&objects)?;
    for entry in &mut entries {
        for code in entry.widths.iter_mut().chain(&mut entry.scalar) {
            code.offset = linked.symbols[&symbols[code.offset]];
        }
    }
    let described = objects.iter().zip(&linked.starts).filter(|_| has_debug_info);
    let lines = Vec::from_iter(described.flat_map(|(it, starts)| symbol_files::lines(it, starts)));
    let name = |(symbol, code): (_, Range<_>)| Symbol {
        name: names.get(&symbol).cloned().unwrap_or(symbol),
        lines: lines.iter().filter(|line| code.contains(&line.offset)).cloned().collect(),
        code,
    };
    let symbols: Vec<_> = linked.functions.into_iter().map(name).collect();
    let symbol_files = if has_debug_info {
        let files = objects.into_iter().zip(&linked.starts);
        files
            .map(|(object, starts)| symbol_files::of_object(object, starts))
            .collect::<Result<_>>()?
    } else {
        vec![symbol_files::of_names(
            &symbols,
            linked.object.size,
            super::architecture::of(cx.settings).elf,
        )?]
    };
    Ok(KernelCode { object: linked.object, entries, symbols, symbol_files })
}

/// What a backtrace or a profile calls a function, such as `scale.x16.full`.
fn public_name(function: Function) -> String {
    let name = kernel::source_name(function);
    let variant = if kernel::ASSUMPTIONS.get(function).is_empty() { "" } else { ".variant" };
    match (WIDTH.get(function), IS_FULL.get(function)) {
        (0, _) => name,
        (1, _) => format!("{name}.scalar{variant}"),
        (width, true) => format!("{name}.x{width}.full{variant}"),
        (width, false) => format!("{name}.x{width}{variant}"),
    }
}

/// Each entry, after the index of its kernel. Until the code is linked, a [`GangCode`]'s offset is
/// its function's place in [`kernel::entries`].
fn describe_all(module: &Module, cx: &Context<'_>) -> Vec<(usize, Entry)> {
    let numbered: Vec<_> = kernel::entries(module).into_iter().zip(0..).collect();
    let entries = numbered.chunk_by(|a, b| kernel::ENTRY.get(a.0) == kernel::ENTRY.get(b.0));
    entries.map(|same| (kernel::KERNEL.get(same[0].0), describe(same, cx))).collect()
}

/// Takes all functions of one entry, each with its number.
fn describe(functions: &[(Function, usize)], cx: &Context<'_>) -> Entry {
    let code = |(function, number): (Function, usize)| GangCode {
        offset: number,
        width: WIDTH.get(function),
        is_full: IS_FULL.get(function),
        private_size: PRIVATE_SIZE.get(function),
        state_size: STATE_SIZE.get(function),
    };
    let (scalar, mut widths): (Vec<_>, Vec<_>) =
        functions.iter().partition(|(each, _)| IS_SCALAR.get(*each) && functions.len() > 1);
    widths.sort_by_key(|(function, _)| (IS_FULL.get(*function), WIDTH.get(*function)));
    let general = widths[0].0;
    Entry {
        widths: widths.into_iter().map(code).collect(),
        assumptions: kernel::ASSUMPTIONS.get(general),
        scalar: scalar.into_iter().next().map(code),
        is_autotuned: IS_AUTOTUNED.get(general),
        reads_groups: READS_GROUPS.get(general),
        depends_on_pitch: DEPENDS_ON_PITCH.get(general),
        local_size: kernel::LOCAL_SIZE.get(general).next_multiple_of(MAX_ALIGNMENT as u64),
        has_barriers: HAS_BARRIERS.get(general),
        cooperates: COOPERATES.get(general),
        observes_groups: OBSERVES_GROUPS.get(general),
        linear_gangs: USES_SUB_GROUPS.get(general),
        may_wait: MAY_WAIT.get(general),
        lane_dimension: DIMENSION.get(general),
        rows: ROWS.get(general).max(1),
        walks_columns: WALKS_COLUMNS.get(general),
        walks_rows: WALKS_ROWS.get(general),
        flushes_denormals: cx.has_option(CodeOptions::DENORMS_ARE_ZERO),
        non_temporal_bytes: NON_TEMPORAL_BYTES.get(general),
        reductions: reductions::of(general),
        buffers: kernel::BUFFERS.get(general),
    }
}

/// A kernel's last entry is the one that most launches run, and so has the last word.
fn report(entry: &Entry, info: &mut KernelInfo, cx: &Context<'_>) {
    let widest = entry.widths[entry.widths.len() - 1].width;
    info.remark = match widest {
        1 if cx.settings.is_plain => "not vectorized, as this is plain code".into(),
        1 if target(cx).width.is_none() => {
            "not vectorized, as the launch would not fill the lanes".into()
        }
        1 => "not vectorized, as TREFOIL_CPU_WIDTH is 1".into(),
        width => format!("vectorized, up to {width} work-items side by side"),
    };
}
