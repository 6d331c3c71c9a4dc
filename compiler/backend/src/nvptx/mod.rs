//! The NVIDIA target. It ends at PTX, which the card's driver compiles further.

mod copies;
mod null;
mod prefetch;
mod promotion;
mod stores;
mod textures;

use trefoil_abi::nvptx::{LARGE_GROUP_REGISTERS, NvptxCode, NvptxKernel, PLACE_MARK};
use trefoil_abi::{GPU_MAX_GROUP_SIZE, NvptxTarget, Target};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{
    Attribute, Builder, Effort, FileKind, Function, Module, Opcode, Ordering, Place, Type, Value,
};
use trefoil_passes::analysis::flow::Flow;
use trefoil_passes::analysis::reducible::{self, REPAIR, is_reducible};
use trefoil_passes::analysis::waits::{self, Dialect};
use trefoil_passes::retarget::Mapping;
use trefoil_passes::{
    Context, LOWERING, Optimizer, Pass, Result, Settings, kernel, spir, subroutines, trap,
};

use crate::apart::{self, File, Generator, Report};
use crate::gpu::{self, Gpu};
use crate::{Backend, Emit};

pub const BACKEND: Backend = Backend {
    optimizer,
    passes: &[&LOWERING, &gpu::passes::<NvptxTarget>(), EARLY_PASSES],
    late_passes: &[
        &gpu::SIMPLIFY,
        &[FAST_DIVISION],
        &[gpu::variants::pass::<NvptxTarget>()],
        &gpu::optimize::<NvptxTarget>(),
        PASSES,
    ],
    generate: apart::generate::<NvptxTarget>,
    specialize: apart::specialize::<NvptxTarget>,
};

const EARLY_PASSES: &[Pass] = &[
    null::PASS,
    textures::PASS,
    Pass::required("make-kernels", "Makes each entry a PTX kernel", make_kernels),
];

const FAST_DIVISION: Pass = Pass::optional(
    "fast-division",
    "Divides floats within OpenCL's error, not exactly",
    relax_divisions,
);

const PASSES: &[Pass] = &[
    Pass::required(
        "mark-polls",
        "Makes the loads volatile that wait for other work-items",
        mark_polls,
    ),
    Pass::optional(
        "allow-registers",
        "Lets a kernel with many loads in flight have more registers",
        allow_registers,
    ),
    copies::PASS,
    copies::EXPAND_MOVES,
    prefetch::PASS,
    promotion::PASS,
    gpu::INLINE_HOSTCALL,
    trap::LOWER_POLLS,
    Pass::required("fix-irreducible", "Gives each loop one way in", fix_irreducible),
    Pass::required(
        "order-atomics",
        "Puts fences around ordered read-modify-write operations",
        |module, _| {
            module.definitions().flat_map(Function::instructions).for_each(order_update);
            Ok(())
        },
    ),
];

const BARRIER: &str = "llvm.nvvm.barrier.cta.sync";
const KERNEL_CONVENTION: u32 = 71;

/// The first version that lets a kernel's parameters pass 4 KiB.
const FEATURES: &str = "+ptx81";

/// The capabilities that this version of PTX knows. A card runs the PTX of any earlier one.
const CAPABILITIES: [u32; 8] = [70, 72, 75, 80, 86, 87, 89, 90];

fn optimizer(settings: &Settings) -> Result<Optimizer> {
    let Target::Nvptx(card) = &settings.target else { unreachable!("this is NVIDIA's back end") };
    let capability = CAPABILITIES.into_iter().rfind(|&known| known <= card.capability);
    let processor = format!("sm_{}", capability.ok_or("the card is older than sm_70")?);
    Optimizer::new(["nvptx64-nvidia-cuda", &processor, FEATURES], Effort::Less, settings)
}

impl Generator for NvptxTarget {
    type Details = NvptxKernel;

    fn generate(module: Module, cx: &Context<'_>, emit: Emit) -> Result<File<NvptxKernel>> {
        let frame_size = |function: Function| -> u64 {
            function
                .variables()
                .iter()
                .map(|each| module.layout().size(each.allocated_type()))
                .sum()
        };
        let called = module.definitions().filter(|&function| !kernel::is_entry(function));
        let called_size: u64 = called.map(frame_size).sum();
        let report = |entry| Report {
            kernel: kernel::KERNEL.get(entry),
            local_size: kernel::LOCAL_SIZE.get(entry),
            private_size: frame_size(entry) + called_size,
            remark: "registers are allotted when the driver assembles the PTX".into(),
            details: describe(entry),
        };
        let reports = kernel::entries(&module).into_iter().map(report).collect();
        let text = emit.write(module, cx, FileKind::Assembly)?;
        Ok((stores::mask_truncated(&String::from_utf8_lossy(&text)).into(), reports))
    }

    fn package(entries: Vec<(Vec<u8>, NvptxKernel)>) -> Result<Vec<u8>> {
        let complete = |(ptx, kernel)| {
            let ptx = String::from_utf8(ptx).map_err(|error| error.to_string())?;
            let (preamble, definition) = cut_entry(&ptx).ok_or("the PTX lacks an entry")?;
            Ok(NvptxKernel { preamble, definition, ..kernel })
        };
        let kernels = entries.into_iter().map(complete).collect::<Result<_>>()?;
        Ok(trefoil_abi::encode(&NvptxCode { kernels }))
    }
}

/// Parts a module's one entry from the rest. Only its last brace starts a line.
fn cut_entry(ptx: &str) -> Option<(String, String)> {
    const END: &str = "\n}\n";
    let (before, entry) = ptx.split_at(ptx.find(".visible .entry ")?);
    let (entry, after) = entry.split_at(entry.find(END)? + END.len());
    // Comments name the entry, and so would make each preamble unlike the others.
    let is_code = |line: &&str| {
        let line = line.trim_start();
        !line.is_empty() && (!line.starts_with("//") || line.starts_with(PLACE_MARK))
    };
    let rest = [before, after].into_iter().flat_map(|text| text.split_inclusive('\n'));
    Some((rest.filter(is_code).collect(), entry.into()))
}

fn describe(entry: Function) -> NvptxKernel {
    NvptxKernel {
        preamble: String::new(),
        definition: String::new(),
        max_group_size: gpu::max_group_size(entry),
        reserved_local_size: null::RESERVED_SIZE.get(entry),
        textures: textures::slots(entry),
        max_registers: kernel::MAX_REGISTERS.find(entry),
    }
}

/// Left alone, the assembler keeps such a kernel to 32 registers, and so puts most loads off.
fn allow_registers(module: &Module, cx: &Context<'_>) -> Result {
    /// A longer kernel may need more than it would be allowed here.
    const LARGEST_KERNEL: usize = 1200;
    for entry in kernel::entries(module) {
        let is_unrolled = gpu::unroll::IS_DEEP.get(entry) && entry.size() <= LARGEST_KERNEL;
        // The limit would bind its subroutines too.
        let is_whole = || subroutines::callees(entry).all(Function::is_declaration);
        if (is_unrolled || gpu::batches::HAS_BATCHES.get(entry)) && is_whole() {
            let allowed = kernel::MAX_REGISTERS.find(entry).unwrap_or(u32::MAX);
            let most = LARGE_GROUP_REGISTERS.min(allowed).to_string();
            entry.add_attribute(Place::Function, Attribute::text("nvvm.maxnreg", &most));
            cx.remark(entry, &format!("it may have {most} registers"));
        }
    }
    Ok(())
}

/// The assembler lets a warp's other threads run only in a loop that has a volatile or atomic access.
fn mark_polls(module: &Module, cx: &Context<'_>) -> Result {
    // PTX's own space for private memory. A generic pointer may lead anywhere.
    const DIALECT: Dialect = Dialect { private_space: 5, is_convergent: gpu::is_meeting };
    for entry in kernel::entries(module) {
        // Without a fence, no plain load polls.
        if entry.instructions().iter().any(|each| each.is(Opcode::Fence)) {
            cx.optimizer.run_on(entry, &reducible::normalization(entry))?;
            let polls = waits::find(entry, DIALECT).into_iter().flat_map(|wait| wait.polls);
            for load in polls.filter(|poll| poll.is(Opcode::Load) && !poll.is_atomic()) {
                load.set_volatile(true);
            }
        }
    }
    Ok(())
}

/// Around a loop with several ways in, CUDA 13.0's assembler lets threads part, and yet share a counter.
fn fix_irreducible(module: &Module, cx: &Context<'_>) -> Result {
    let mut irreducible = module.definitions().filter(|&function| !is_reducible(function));
    irreducible.try_for_each(|function| cx.optimizer.run_on(function, REPAIR))?;
    module.definitions().for_each(pin_headers);
    Ok(())
}

/// The code generator copies a short block into those before it. If that is a loop's header and
/// branches within the loop, the loop then has several ways in.
fn pin_headers(function: Function) {
    const SHORT: usize = 8;
    let flow = Flow::new(function);
    for header in flow.loops() {
        let is_inside = |&&to: &&usize| flow.loops_around(to).any(|around| around == header);
        let block = flow.blocks[header];
        let is_short = block.instructions().len() - block.phis().len() <= SHORT;
        if is_short && flow.successors[header].iter().filter(is_inside).count() > 1 {
            Builder::before(block.terminator()).pin_block();
        }
    }
}

/// LLVM 22 makes every `atomicrmw` a relaxed one of the device's scope. So fences order it, and LLVM 23
/// is asked for the same.
fn order_update(atomic: Value) {
    if !atomic.is(Opcode::AtomicRmw) {
        return;
    }
    if atomic.ordering() != Ordering::LLVMAtomicOrderingMonotonic {
        let pointers = [atomic.operand(0), atomic.operand(0).base()];
        let is_local = pointers.iter().any(|each| each.ty().address_space() == Some(spir::LOCAL));
        let scope = if is_local { "block".into() } else { atomic.sync_scope() };
        Builder::before(atomic).fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, &scope);
        Builder::after(atomic).fence(Ordering::LLVMAtomicOrderingAcquire, &scope);
    }
    atomic.set_ordering(Ordering::LLVMAtomicOrderingMonotonic);
    atomic.set_sync_scope("device");
}

fn make_kernels(module: &Module, _: &Context<'_>) -> Result {
    for entry in kernel::entries(module) {
        let size = describe(entry).parameter_size(kernel::kernarg_size(entry));
        entry.set_calling_convention(KERNEL_CONVENTION);
        entry.add_attribute(
            Place::Parameter(0),
            Attribute::of_type("byval", Type::bytes(size as u64)),
        );
        entry.add_attribute(Place::Parameter(0), Attribute::text("nvvm.grid_constant", ""));
        if !kernel::REQUIRED_SIZE.get(entry).is_empty() {
            // Without it the assembler may take more registers than such a group can have.
            let most = gpu::max_group_size(entry).to_string();
            entry.add_attribute(Place::Function, Attribute::text("nvvm.maxntid", &most));
            // That overrides the limit that the driver gives the assembler.
            if let Some(allowed) = kernel::MAX_REGISTERS.find(entry) {
                let groups = GPU_MAX_GROUP_SIZE / gpu::max_group_size(entry);
                let most = allowed.min(LARGE_GROUP_REGISTERS * groups).min(255).to_string();
                entry.add_attribute(Place::Function, Attribute::text("nvvm.maxnreg", &most));
            }
        }
    }
    Ok(())
}

fn relax_divisions(module: &Module, cx: &Context<'_>) -> Result {
    if !cx.has_option(CodeOptions::CORRECTLY_ROUNDED_DIVIDE_SQRT) {
        module
            .definitions()
            .flat_map(Function::instructions)
            .for_each(|value| relax_division(value, cx));
    }
    Ok(())
}

/// OpenCL lets a float division be 2.5 ulp off, and the exact one takes three times as long.
fn relax_division(division: Value, cx: &Context<'_>) {
    let (ty, float) = (division.ty(), Type::float(32));
    if !division.is(Opcode::FDiv) || ty.element() != float || division.metadata("fpmath").is_none()
    {
        return;
    }
    cx.remark(division.block().function(), "a division is approximate");
    let (b, operands) = (Builder::before(division), division.operands());
    let divide = |operands: &[Value]| b.intrinsic("llvm.nvvm.div.full", float, operands);
    let divide_lane = |quotients, lane| {
        let operands: Vec<_> = operands.iter().map(|&vector| b.extract(vector, lane)).collect();
        b.insert(quotients, divide(&operands), lane)
    };
    division.replace_with(match ty.is_scalar() {
        true => divide(&operands),
        false => (0..ty.lanes() as i32).map(Value::i32).fold(ty.poison(), divide_lane),
    });
}

/// The lanes that an instruction waits for. Those that have exited or never existed do not count.
fn lanes(b: &Builder, is_whole: bool) -> Value {
    if is_whole { Value::i32(-1) } else { b.intrinsic("llvm.nvvm.activemask", Type::int(32), &[]) }
}

impl Gpu for NvptxTarget {
    /// The card's constant memory serves one address at a time, so `constant` is global
    /// memory that is read through the read-only cache. LLVM works that out from generic pointers.
    const MAPPING: Mapping = Mapping {
        spaces: [0, 1, 0, 3, 0],
        narrow_spaces: &[],
        scopes: ["device", "block", "block"],
    };
    const LOCAL_ID: &str = "llvm.nvvm.read.ptx.sreg.tid.";
    const GROUP_ID: &str = "llvm.nvvm.read.ptx.sreg.ctaid.";
    const IS_LOCAL: &str = "llvm.nvvm.isspacep.shared";
    const IS_PRIVATE: &str = "llvm.nvvm.isspacep.local";
    const MASKS_LANES: bool = false;

    fn of<'a>(cx: &Context<'a>) -> &'a Self {
        let Target::Nvptx(card) = &cx.settings.target else {
            unreachable!("this is NVIDIA's pass")
        };
        card
    }

    fn describe_variant(variant: Function) {
        textures::assume_direct(variant);
    }

    fn sub_group_size(&self) -> u32 {
        Self::WARP_SIZE
    }

    fn barrier(&self, b: &Builder, may_trap: bool) {
        let form = if may_trap { "all" } else { "aligned.all" };
        b.intrinsic(&format!("{BARRIER}.{form}"), Type::void(), &[Value::i32(0)]);
    }

    fn sub_group_barrier(&self, b: &Builder) {
        b.intrinsic("llvm.nvvm.bar.warp.sync", Type::void(), &[lanes(b, true)]);
    }

    fn shuffle(&self, b: &Builder, value: Value, lane: Value, is_whole: bool) -> Value {
        let last_lane = Value::i32(Self::WARP_SIZE as i32 - 1);
        b.intrinsic(
            "llvm.nvvm.shfl.sync.idx.i32",
            value.ty(),
            &[lanes(b, is_whole), value, lane, last_lane],
        )
    }

    fn ballot(&self, b: &Builder, predicate: Value, is_whole: bool) -> Value {
        b.intrinsic("llvm.nvvm.vote.ballot.sync", Type::int(32), &[lanes(b, is_whole), predicate])
    }
}
