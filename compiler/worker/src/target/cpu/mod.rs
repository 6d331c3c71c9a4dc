//! The CPU target.
//!
//! A kernel is first optimised as the function of one work-item. For each width, a copy
//! of that is vectorized into the function of a chunk, cut at its barriers, and put into
//! loops over the chunks of a group.

mod aliasing;
mod alignment;
mod barriers;
mod batches;
mod copies;
mod division;
mod exponents;
mod group;
mod indices;
mod item;
mod machine_code;
mod majority;
mod masks;
mod prefetch;
mod private;
mod shuffles;
mod subroutines;
mod tallies;
mod vectorize;

use trefoil_compiler::native::{self, CpuCode, CpuKernel, CpuVariant};
use trefoil_compiler::{CodeOptions, CpuIsa, CpuTarget, KernelInfo, KernelUsage, Target, abi};
use trefoil_llvm::{Attribute, Function, Module, Opcode, Place, Value};
use trefoil_util::debug;

use self::item::{Item, Traits};
use self::machine_code::{HOISTING, HUGE_FUNCTION};
use self::subroutines::Subroutines;
use self::vectorize::axis::{self, Axis};
use self::vectorize::{Callees, Plan, Plans};
use super::{Emit, Optimizer, image};
use crate::passes::waits::{self, Dialect};
use crate::passes::{inline, parts, progress, reducible, trap};
use crate::{primitives, spir};

/// Nothing here threads jumps or unswitches loops on a condition that may differ by lane.
const BEFORE_UNROLLING: &str = "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>),\
    simplifycfg,loop(indvars,loop-deletion)";
const AFTER_UNROLLING: &str = "sroa<modify-cfg>,gvn,sccp,correlated-propagation,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg";

/// Loads and stores of vectors stay whole, so that they can be widened as one.
const SPLIT_VECTORS: &str =
    "expand-reductions,scalarizer<variable-insert-extract>,early-cse,instsimplify,adce";

const CHUNK_PASSES: &str = "early-cse,simplifycfg,jump-threading,instsimplify,adce,simplifycfg";

/// The scope of a fence that only holds the compiler, and of an atomic operation without a bus lock.
const ONE_THREAD: &str = "singlethread";

const HINTS: [&str; 4] =
    ["llvm.assume", "llvm.lifetime.start", "llvm.lifetime.end", "llvm.prefetch"];

const DIALECT: Dialect = Dialect { private_space: spir::PRIVATE, is_convergent };

/// A barrier, or a sub-group call that all lanes make. A sub-group's barrier is a fence by now.
fn is_convergent(instruction: Value) -> bool {
    match instruction.callee().map(Function::name).as_deref() {
        Some(primitives::BARRIER) => true,
        Some(primitives::SUB_GROUP_BALLOT | primitives::SUB_GROUP_SHUFFLE) => {
            instruction.arguments().last() == Some(&Value::bool(true))
        }
        _ => instruction.is(Opcode::Fence) && instruction.sync_scope() == ONE_THREAD,
    }
}

struct Compilation<'a> {
    module: &'a Module,
    target: &'a CpuTarget,
    optimizer: &'a Optimizer,
    flushes_denormals: bool,
    subroutines: Subroutines,
    callees: Callees<'a>,
}

pub fn compile(
    module: Module,
    kernels: &mut [KernelInfo],
    target: &CpuTarget,
    options: CodeOptions,
    emit: Emit,
) -> Result<Vec<u8>, String> {
    let optimizer = machine_code::optimizer(target.isa)?;
    item::define_global_id(&module);
    let entries = super::add_entries(&module, kernels, &Target::Cpu(target.clone()), options)?;
    // x86 lays types out as spir64 does, and takes all its address spaces to be the same one.
    optimizer.machine.adopt(&module);
    alignment::relax(&module);
    widen_device_scope(&module);
    barriers::fence(&module);
    division::make_safe(&module);
    let has_steps = target.isa == CpuIsa::Avx512 && target.native_width() > 1;
    let steps = if has_steps { exponents::set_aside(&module) } else { Vec::new() };
    let kept =
        inline::all(&module, &[&entries[..], &steps].concat(), &optimizer, subroutines::choose)?;

    let mut compilation = Compilation {
        module: &module,
        target,
        optimizer: &optimizer,
        flushes_denormals: options.contains(CodeOptions::DENORMS_ARE_ZERO),
        subroutines: Subroutines::default(),
        callees: Callees::new(&module, target.isa),
    };
    kept.into_iter().try_for_each(|function| compilation.subroutine(function))?;
    let compile = |(info, entry)| compilation.kernel(entry, info);
    let mut compiled: Vec<_> =
        kernels.iter_mut().zip(entries).map(compile).collect::<Result<_, _>>()?;
    for function in compilation.callees.take_functions() {
        optimizer.promote_and_run_on(function, CHUNK_PASSES)?;
    }
    if !steps.is_empty() {
        module.functions().into_iter().for_each(|any| exponents::put_back(&module, any, |_| true));
        steps.into_iter().for_each(Function::erase);
    }
    trap::lower_polls(&module);
    optimizer.run(&module, "globaldce")?;
    module.functions().into_iter().for_each(|function| compilation.describe_denormals(function));

    let mut files = machine_code::generate(module, target, emit)?;
    if emit != Emit::Binary {
        return Ok(files.remove(0));
    }
    let image::Linked { image, symbols } = image::link(&files)?;
    for (index, kernel) in compiled.iter_mut().enumerate() {
        let variants =
            kernel.unturned.iter_mut().chain(&mut kernel.variants).chain(&mut kernel.scalar);
        for (number, variant) in variants.enumerate() {
            variant.entry = symbols[&variant_name(&native::entry_name(index), number)];
        }
    }
    Ok(native::encode(&CpuCode { image, kernels: compiled }))
}

/// x86 takes a fence of any named scope to concern only the compiler.
fn widen_device_scope(module: &Module) {
    let instructions = module.functions().into_iter().flat_map(Function::instructions);
    for atomic in instructions.filter(|value| value.is_atomic() && value.sync_scope() == "device") {
        atomic.set_sync_scope("");
    }
}

fn variant_name(entry: &str, number: usize) -> String {
    format!("{entry}.{number}")
}

impl Compilation<'_> {
    /// LLVM must not take a denormal for more than zero where the processor will not.
    fn describe_denormals(&self, function: Function) {
        if self.flushes_denormals {
            function.add_attribute(Place::Function, Attribute::text("denormal-fp-math", "dynamic"));
        }
    }

    /// Leaves a function ready to be vectorized.
    fn optimize(&self, function: Function) -> Result<(), String> {
        self.describe_denormals(function);
        exponents::put_back(self.module, function, |call| call.operand(0).is_constant());
        division::expose_powers_of_two(function);
        // Long code leaves no room for more lanes, so only arrays that may become registers are worth it.
        let has_arrays =
            function.entry().instructions().iter().any(|array| array.is(Opcode::Alloca));
        let level = if has_arrays { "O3" } else { "O2" };
        let unrolling = format!("loop-unroll<{level};no-partial;no-runtime;no-peeling>");
        let passes = [BEFORE_UNROLLING, &unrolling, AFTER_UNROLLING].join(",");
        parts::run_on(self.module, function, self.optimizer, &passes)?;
        // What holds for one work-item need not for a chunk.
        for call in function.instructions() {
            let name = call.callee().and_then(Function::intrinsic_name);
            if name.is_some_and(|name| HINTS.contains(&name.as_str())) {
                call.erase();
            }
        }
        copies::expand(function);
        let preparation = reducible::normalization(function);
        match self.target.native_width() {
            1 => self.optimizer.run_on(function, &preparation),
            _ => self.optimizer.run_on(function, &format!("{SPLIT_VECTORS},{preparation}")),
        }
    }

    fn tidy(&self, function: Function) -> Result<(), String> {
        self.optimizer
            .run_on(function, &format!("early-cse,adce,{}", reducible::normalization(function)))
    }

    /// Its callees must have come first.
    fn subroutine(&mut self, function: Function) -> Result<(), String> {
        self.optimize(function)?;
        let frame = self.subroutines.add(self.module, function);
        private::flatten(frame, self.target.native_width(), &mut self.subroutines.private_size);
        self.subroutines.pass_frame(frame);
        self.tidy(frame.function)
    }

    fn kernel(&self, entry: Function, info: &mut KernelInfo) -> Result<CpuKernel, String> {
        let (module, name) = (self.module, entry.name());
        let native_width = self.target.native_width();
        let (item, mut traits) = Item::from_entry(module, entry, info, native_width);
        self.optimize(item.function)?;
        let local_size = item.finish(module, &mut traits);
        traits.calls_subroutines = self.subroutines.are_called_by(item.function);
        let waits = waits::find(item.function, DIALECT);
        traits.may_wait = !waits.is_empty();
        traits.observes_groups |= traits.may_wait;
        if traits.may_wait && native_width > 1 {
            progress::ensure(item.function, &waits, DIALECT, self.optimizer)?;
            self.tidy(item.function)?;
        }

        let has_choices = native_width > 1 && !traits.calls_subroutines && !traits.may_wait;
        let tallies = if has_choices { tallies::specialize(item, info) } else { Vec::new() };
        let may_turn = has_choices && !traits.uses_sub_groups;
        let axis = if may_turn { axis::choose(item, native_width) } else { Axis::default() };
        let unturned = (axis.dimension != 0).then(|| {
            self.variant(item, traits, Plan::general(native_width), info, &variant_name(&name, 0))
        });
        let unturned = unturned.transpose()?;
        if unturned.is_some() {
            item.turn(axis.dimension);
        }
        traits.lane_dimension = axis.dimension;
        traits.required_row = info.required_local_size.map(|size| size[axis.dimension]);
        let item = if has_choices { self.streamline_accesses(item, info)? } else { item };

        let Plans { vector: plans, scalar, is_contested, streamed_bytes } =
            vectorize::plan(item, traits, self.target);
        let all = || plans.iter().chain(&scalar);
        let widths: Vec<_> = all().map(|plan| plan.width).collect();
        debug!(Compiler, "{}: widths {widths:?}", info.name);
        let variant =
            |(number, &plan)| self.variant(item, traits, plan, info, &variant_name(&name, number));
        let mut variants: Vec<_> =
            (unturned.iter().count()..).zip(all()).map(variant).collect::<Result<_, _>>()?;
        let scalar = scalar.and_then(|_| variants.pop());
        item.function.erase();

        info.usage = KernelUsage {
            local_size,
            private_size: variants[0].private_size / u64::from(variants[0].width),
            simd_width: plans.last().map_or(native_width, |plan| plan.width),
            simd_dimension: axis.dimension,
            sub_group_size: native_width,
            calls_host: info.usage.calls_host,
        };
        info.remark = match info.usage.simd_width {
            1 => "not vectorized, as TREFOIL_CPU_WIDTH is 1".into(),
            width => format!("vectorized, up to {width} work-items side by side"),
        };
        Ok(CpuKernel {
            variants,
            scalar,
            is_contested,
            local_size: local_size.next_multiple_of(abi::MAX_ALIGNMENT as u64),
            has_barriers: traits.has_barriers,
            cooperates: traits.cooperates,
            observes_groups: traits.observes_groups,
            linear_chunks: traits.uses_sub_groups,
            lane_dimension: axis.dimension,
            unturned,
            walks_columns: axis.walks_columns,
            may_wait: traits.may_wait,
            flushes_denormals: self.flushes_denormals,
            streamed_bytes,
            tallies,
            buffers: info.buffer_offsets().collect(),
        })
    }

    fn streamline_accesses(&self, item: Item, info: &KernelInfo) -> Result<Item, String> {
        let item = aliasing::specialize(self.module, item, info, self.optimizer)?;
        self.tidy(item.function)?;
        vectorize::rows::merge(item, self.target.native_width(), self.optimizer).map(|()| item)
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
        if traits.uses_sub_groups && !plan.full {
            chunk.take_linear_id();
            self.tidy(chunk.function)?;
        }
        let private_size = if traits.calls_subroutines {
            let mut size = self.subroutines.private_size;
            private::flatten(chunk.frame(), plan.width, &mut size);
            self.subroutines.pass_frame(chunk.frame());
            size.next_multiple_of(4) * u64::from(plan.width)
        } else {
            private::lay_out(chunk.frame(), plan.width)
        };
        let private_size = private_size.next_multiple_of(abi::MAX_ALIGNMENT as u64);
        if plan.width > 1 {
            if private_size > 0 {
                self.tidy(chunk.function)?;
            }
            indices::mark_small(chunk.function);
            let scalar = chunk;
            chunk = vectorize::vectorize(scalar, plan, &self.callees);
            scalar.function.erase();
            optimizer.promote_and_run_on(chunk.function, CHUNK_PASSES)?;
        } else if self.target.native_width() > 1 {
            exponents::put_back(module, chunk.function, |_| true);
            tallies::drop_locks(chunk.function);
            // A work-item's own loops and vectors may fill the registers instead.
            parts::run_on(
                module,
                chunk.function,
                optimizer,
                "loop-simplify,lcssa,loop-vectorize,instcombine<no-verify-fixpoint>,slp-vectorizer",
            )?;
        }
        if traits.has_barriers {
            prefetch::after_barriers(chunk);
            optimizer.run_on(chunk.function, "lcssa")?;
        }
        let regions = barriers::cut(module, chunk);
        // A region's loop over chunks is too short to pay for the registers that hoisting out of it takes.
        if traits.has_barriers && chunk.function.instructions().len() < HUGE_FUNCTION {
            optimizer.run_on(chunk.function, HOISTING)?;
        }

        let group = group::build(
            module,
            name,
            info,
            group::Chunk { item: chunk, traits, plan, regions, private_size },
        );
        if traits.has_barriers {
            machine_code::mark_hoisted(group);
        }
        Ok(CpuVariant { entry: 0, width: plan.width, private_size, state_size: regions.state_size })
    }
}
