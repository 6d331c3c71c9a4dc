//! The CPU target.
//!
//! A kernel is first optimised as the function of one work-item. For each width, a copy
//! of that is vectorized into the function of a chunk, cut at its barriers, and put into
//! loops over the chunks of a group.

mod barriers;
mod copies;
mod division;
mod group;
mod item;
mod masks;
mod private;
mod vectorize;

use trefoil_compiler::native::{self, CpuCode, CpuKernel, CpuVariant};
use trefoil_compiler::{CodeOptions, CpuIsa, CpuTarget, KernelInfo, KernelUsage, Target, abi};
use trefoil_llvm::{FileKind, Function, Machine, Module};
use trefoil_util::debug;

use self::item::{Item, Traits};
use self::vectorize::Plan;
use super::{Emit, Optimizer, image};

/// Nothing here threads jumps or unswitches loops on a condition that may differ by lane.
const SCALAR_PASSES: &str = "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>),\
    simplifycfg,loop(indvars,loop-deletion),loop-unroll<O3;no-partial;no-runtime;no-peeling>,\
    sroa<modify-cfg>,gvn,sccp,correlated-propagation,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg";

/// Loads and stores of vectors stay whole, so that they can be widened as one.
const SPLIT_VECTORS: &str =
    "expand-reductions,scalarizer<variable-insert-extract>,early-cse,instsimplify,adce";

const CHUNK_PASSES: &str =
    "mem2reg,early-cse,simplifycfg,jump-threading,instsimplify,adce,simplifycfg";

const GROUP_PASSES: &str = "mem2reg,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,sink,\
    loop-mssa(licm<allowspeculation>),early-cse<memssa>,adce,simplifycfg";

struct Compilation<'a> {
    module: &'a Module,
    target: &'a CpuTarget,
    optimizer: &'a Optimizer,
}

pub fn compile(
    module: Module,
    kernels: &mut [KernelInfo],
    target: &CpuTarget,
    options: CodeOptions,
    emit: Emit,
) -> Result<Vec<u8>, String> {
    let (processor, features) = match target.isa {
        CpuIsa::Sse2 => ("x86-64", ""),
        CpuIsa::Avx2 => ("x86-64-v3", "+fast-gather"),
        CpuIsa::Avx512 => ("x86-64-v4", "+fast-gather"),
    };
    let optimizer =
        Optimizer { machine: Machine::new("x86_64-unknown-linux-gnu", processor, features)? };

    item::define_global_id(&module);
    let entries = super::flatten(
        &module,
        kernels,
        &Target::Cpu(target.clone()),
        options,
        &optimizer,
        || {
            // x86 lays types out as spir64 does, and takes all its address spaces to be the same one.
            optimizer.machine.adopt(&module);
            barriers::fence(&module);
            division::make_safe(&module);
        },
    )?;
    optimizer.run(&module, "globalopt")?;

    let compilation = Compilation { module: &module, target, optimizer: &optimizer };
    let mut compiled = Vec::new();
    for (info, entry) in kernels.iter_mut().zip(entries) {
        compiled.push(compilation.kernel(entry, info, options)?);
    }
    optimizer.run(&module, "globaldce")?;

    optimizer.finish(module, emit, FileKind::Object, |object| {
        let image::Linked { image, symbols } = image::link(&object)?;
        for (index, kernel) in compiled.iter_mut().enumerate() {
            for (number, variant) in kernel.variants.iter_mut().enumerate() {
                variant.entry = symbols[&variant_name(&native::entry_name(index), number)];
            }
        }
        Ok(native::encode(&CpuCode { image, kernels: compiled }))
    })
}

fn variant_name(entry: &str, number: usize) -> String {
    format!("{entry}.{number}")
}

impl Compilation<'_> {
    fn kernel(
        &self,
        entry: Function,
        info: &mut KernelInfo,
        options: CodeOptions,
    ) -> Result<CpuKernel, String> {
        let (module, name) = (self.module, entry.name());
        let native_width = vectorize::native_width(self.target);
        let (item, mut traits) = Item::from_entry(module, entry, info, native_width);
        self.optimizer.run_on(item.function, SCALAR_PASSES)?;
        let local_size = item.finish(module, &mut traits);
        copies::expand(item.function);
        if native_width > 1 {
            self.optimizer
                .run_on(item.function, &format!("{SPLIT_VECTORS},{}", vectorize::PREPARATION))?;
        }

        let plans = vectorize::plan(item, traits, self.target);
        debug!(
            Compiler,
            "{}: widths {:?}",
            info.name,
            plans.iter().map(|plan| plan.width).collect::<Vec<_>>()
        );
        let variant =
            |(number, &plan)| self.variant(item, traits, plan, info, &variant_name(&name, number));
        let variants: Vec<_> = plans.iter().enumerate().map(variant).collect::<Result<_, _>>()?;
        item.function.erase();

        info.usage = KernelUsage {
            local_size,
            private_size: variants[0].private_size / u64::from(native_width),
            simd_width: plans.last().map_or(native_width, |plan| plan.width),
            sub_group_size: native_width,
            prints: info.usage.prints,
            cooperates: traits.cooperates,
        };
        Ok(CpuKernel {
            variants,
            local_size: local_size.next_multiple_of(abi::MAX_ALIGNMENT as u64),
            has_barriers: traits.has_barriers,
            cooperates: traits.cooperates,
            observes_groups: traits.observes_groups,
            linear_chunks: traits.uses_sub_groups,
            flushes_denormals: options.contains(CodeOptions::DENORMS_ARE_ZERO),
        })
    }

    fn variant(
        &self,
        item: Item,
        traits: Traits,
        plan: Plan,
        info: &KernelInfo,
        name: &str,
    ) -> Result<CpuVariant, String> {
        let (module, optimizer) = (self.module, self.optimizer);
        let mut chunk = Item { function: item.function.duplicate() };
        let private_size = private::lay_out(chunk, plan.width);
        if plan.width > 1 {
            if private_size > 0 {
                optimizer.run_on(
                    chunk.function,
                    &format!("early-cse,adce,{}", vectorize::PREPARATION),
                )?;
            }
            let scalar = chunk;
            chunk = vectorize::vectorize(module, scalar, self.target.isa, plan);
            scalar.function.erase();
            optimizer.run_on(chunk.function, CHUNK_PASSES)?;
        }
        if traits.has_barriers {
            optimizer.run_on(chunk.function, "lcssa")?;
        }
        let regions = barriers::cut(module, chunk);

        let group = group::build(
            module,
            name,
            info,
            group::Chunk { item: chunk, traits, plan, regions, private_size },
        );
        optimizer.run_on(group, GROUP_PASSES)?;
        if self.target.isa != CpuIsa::Avx512 {
            masks::widen_between_blocks(group);
        }
        Ok(CpuVariant { entry: 0, width: plan.width, private_size, state_size: regions.state_size })
    }
}
