//! What the GPU targets have in common: each work-item is a hardware thread, so only the primitives need lowering.

use trefoil_compiler::native::{self, GPU_MAX_GROUP_SIZE};
use trefoil_compiler::{CodeOptions, KernelInfo, KernelUsage, Target, abi};
use trefoil_llvm::{Attribute, Block, Builder, Function, Module, Place, Type, Value};

use super::Optimizer;
use crate::passes::retarget::{self, Mapping};
use crate::passes::{inline, local, parts, trap};
use crate::{primitives, spir};

const AXES: [&str; 3] = ["x", "y", "z"];

/// The variable of no size at which the memory of `local` arguments starts.
pub const DYNAMIC_LOCAL_NAME: &str = "dynamic_local";

/// The library's function that waits for room in the ring. It is inlined last, or its ballot would
/// be taken for a place where all lanes must meet, and each loop around it for a wait.
const HOSTCALL: &str = "__hostcall";

/// Pointers are in the target's address spaces.
pub trait Gpu {
    const MAPPING: Mapping;
    /// Intrinsics, up to the name of the axis.
    const LOCAL_ID: &str;
    const GROUP_ID: &str;
    /// Intrinsics that tell where a generic pointer points.
    const IS_LOCAL: &str;
    const IS_PRIVATE: &str;

    fn target(&self) -> Target;
    fn sub_group_size(&self) -> u32;
    /// `may_trap` tells that some lanes of a sub-group may be on their way out instead.
    fn barrier(&self, b: &Builder, may_trap: bool);
    fn sub_group_barrier(&self, b: &Builder);
    /// `is_whole` tells that all lanes of the sub-group make the call.
    fn shuffle(&self, b: &Builder, value: Value, lane: Value, is_whole: bool) -> Value;
    /// An integer with a bit for each lane.
    fn ballot(&self, b: &Builder, predicate: Value, is_whole: bool) -> Value;
}

/// Returns each kernel's function, which takes a pointer to the launch block.
pub fn lower<G: Gpu>(
    gpu: &G,
    module: &Module,
    kernels: &mut [KernelInfo],
    options: CodeOptions,
    optimizer: &Optimizer,
) -> Result<Vec<Function>, String> {
    let entries = super::add_entries(module, kernels, &gpu.target(), options)?;
    let keep = |all: &[Function]| all.iter().copied().filter(|f| f.name() == HOSTCALL).collect();
    inline::all(module, &entries, optimizer, keep)?;
    let dynamic_local = module.add_global(DYNAMIC_LOCAL_NAME, Type::bytes(0), spir::LOCAL).value();
    dynamic_local.set_alignment(abi::MAX_ALIGNMENT as u32);
    for (info, entry) in kernels.iter_mut().zip(entries) {
        use primitives::*;
        let (_, local_size) = local::lay_out(module, entry);
        info.usage = KernelUsage {
            local_size,
            simd_width: gpu.sub_group_size(),
            sub_group_size: gpu.sub_group_size(),
            ..info.usage
        };
        lower(module, entry, DYNAMIC_LOCAL, |_, _| Some(dynamic_local));
    }
    retarget::run(module, &G::MAPPING);
    optimizer.machine.adopt(module);

    let finish = |index| {
        let entry = module.function(&native::entry_name(index)).expect("retargeting keeps names");
        lower_primitives(gpu, module, entry);
        // The option is only a hint, and is not about halves, which NVPTX would flush too.
        let has_halves =
            || entry.instructions().iter().any(|value| value.ty().element() == Type::float(16));
        if options.contains(CodeOptions::DENORMS_ARE_ZERO) && !has_halves() {
            entry.add_attribute(
                Place::Function,
                Attribute::text("denormal-fp-math-f32", "preserve-sign,preserve-sign"),
            );
        }
        if entry.blocks().into_iter().any(has_countless_accesses) {
            // It turns off the passes that join accesses, which compare each with all the others.
            entry.add_attribute(Place::Function, Attribute::flag("noimplicitfloat"));
        }
        entry.remove_attribute(Place::Parameter(0), "noalias");
        entry
    };
    if let Some(hostcall) = module.function(HOSTCALL) {
        lower_primitives(gpu, module, hostcall);
        hostcall.add_attribute(Place::Function, Attribute::flag("noinline"));
        // LLVM would change or copy an internal function.
        hostcall.value().share_between_objects();
    }
    Ok((0..kernels.len()).map(finish).collect())
}

/// The last step before code generation: lowers what `printf` and traps have kept from the optimiser.
pub fn lower_hostcalls(module: &Module) {
    module.calls(HOSTCALL).into_iter().for_each(|call| assert!(call.inline(), "it is defined"));
    module.function(HOSTCALL).into_iter().for_each(Function::erase);
    trap::lower_polls(module);
}

pub fn optimize(
    module: &Module,
    entries: &[Function],
    optimizer: &Optimizer,
) -> Result<(), String> {
    parts::optimize(module, entries, optimizer, || optimizer.run(module, "default<O3>"))
}

fn has_countless_accesses(block: Block) -> bool {
    let addresses = block.instructions().into_iter().filter_map(Value::address);
    addresses.filter(|address| address.ty() == Type::pointer(spir::GLOBAL)).count() > 2000
}

/// There is no least size: with non-uniform groups, the last may be smaller than what is required.
pub fn max_group_size(info: &KernelInfo) -> u32 {
    let required =
        info.required_local_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
    required.unwrap_or(u32::MAX).min(GPU_MAX_GROUP_SIZE)
}

fn lower_primitives<G: Gpu>(gpu: &G, module: &Module, entry: Function) {
    let lower = |name, emit: &dyn Fn(&Builder, &[Value]) -> Option<Value>| {
        primitives::lower(module, entry, name, emit)
    };
    for (dimension, axis) in AXES.iter().enumerate() {
        let id =
            |b: &Builder, prefix: &str| b.intrinsic(&format!("{prefix}{axis}"), Type::int(32), &[]);
        lower(primitives::LOCAL_ID[dimension], &|b, _| Some(id(b, G::LOCAL_ID)));
        lower(primitives::GROUP_ID[dimension], &|b, _| {
            Some(b.resize(id(b, G::GROUP_ID), Type::int(64)))
        });
    }
    lower(primitives::IS_LOCAL, &|b, pointer| {
        Some(b.intrinsic(G::IS_LOCAL, Type::bool(), pointer))
    });
    lower(primitives::IS_PRIVATE, &|b, pointer| {
        Some(b.intrinsic(G::IS_PRIVATE, Type::bool(), pointer))
    });
    lower(primitives::SUB_GROUP_SIZE, &|_, _| Some(Value::i32(gpu.sub_group_size() as i32)));
    let is_true = |flag: Value| flag == Value::bool(true);
    lower(primitives::SUB_GROUP_SHUFFLE, &|b, arguments| {
        Some(gpu.shuffle(b, arguments[0], arguments[1], is_true(arguments[2])))
    });
    lower(primitives::SUB_GROUP_BALLOT, &|b, arguments| {
        Some(b.resize(gpu.ballot(b, arguments[0], is_true(arguments[1])), Type::int(64)))
    });
    let may_trap = !primitives::calls(module, entry, primitives::POLL).is_empty();
    lower(primitives::BARRIER, &|b, _| {
        gpu.barrier(b, may_trap);
        None
    });
    lower(primitives::SUB_GROUP_BARRIER, &|b, _| {
        gpu.sub_group_barrier(b);
        None
    });
}
