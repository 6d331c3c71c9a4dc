//! The NVIDIA target. It ends at PTX, which the card's driver compiles further.

mod null;
mod textures;

use trefoil_abi::nvptx::{LARGE_GROUP_REGISTERS, NvptxCode, NvptxKernel};
use trefoil_abi::{KernelInfo, NvptxTarget, Target};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{
    Attribute, Builder, Effort, FileKind, Function, Module, Opcode, Ordering, Place, Type, Value,
};
use trefoil_passes::analysis::reducible::{self, REPAIR, is_reducible};
use trefoil_passes::analysis::waits::{self, Dialect};
use trefoil_passes::retarget::Mapping;
use trefoil_passes::{Context, LOWERING, Optimizer, Pass, Result, Settings, kernel, spir, trap};

use crate::gpu::{self, Gpu};
use crate::{Backend, Emit};

pub const BACKEND: Backend = Backend {
    optimizer,
    passes: &[
        &LOWERING,
        &gpu::passes::<NvptxTarget>(),
        EARLY_PASSES,
        &gpu::SIMPLIFY,
        &[FAST_DIVISION],
        &gpu::optimize::<NvptxTarget>(),
        PASSES,
    ],
    late_passes: &[],
    generate,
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
        "Lets a small kernel with deeply unrolled loops have more registers",
        allow_registers,
    ),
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

const KERNEL_CONVENTION: u32 = 71;
const WARP_SIZE: u32 = 32;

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

fn generate(
    module: Module,
    cx: &Context<'_>,
    kernels: &mut [KernelInfo],
    emit: Emit,
) -> Result<Vec<u8>> {
    let entries = kernel::entries(&module);
    for &entry in &entries {
        let info = gpu::info_of(entry, kernels, NvptxTarget::of(cx));
        info.usage.local_size = kernel::LOCAL_SIZE.get(entry);
        let arrays = entry.instructions().into_iter().filter(|each| each.is(Opcode::Alloca));
        let private_size = arrays.map(|each| module.layout().size(each.allocated_type())).sum();
        info.usage.private_size = info.usage.private_size.max(private_size);
        info.remark = "registers are allotted when the driver assembles the PTX".into();
    }
    let mut kernels: Vec<_> = entries.into_iter().map(describe).collect();
    emit.write(module, cx, FileKind::Assembly, |ptx| {
        let mut shared = String::from_utf8(ptx).map_err(|error| error.to_string())?;
        for (index, kernel) in kernels.iter_mut().enumerate() {
            kernel.ptx = cut_entry(&mut shared, index).ok_or("the PTX lacks an entry")?;
        }
        Ok(trefoil_abi::encode(&NvptxCode { shared, kernels }))
    })
}

/// Takes an entry's definition out of the text. Only its last brace starts a line.
fn cut_entry(ptx: &mut String, index: usize) -> Option<String> {
    const END: &str = "\n}\n";
    let start = ptx.rfind(&format!(".visible .entry {}(", trefoil_abi::entry_name(index)))?;
    let end = start + ptx[start..].find(END)? + END.len();
    Some(ptx.drain(start..end).collect())
}

fn describe(entry: Function) -> NvptxKernel {
    NvptxKernel {
        ptx: String::new(),
        reserved_local_size: null::RESERVED_SIZE.get(entry),
        textures: textures::slots(entry),
    }
}

/// Left alone, the assembler keeps such a kernel to 32 registers, and so puts most loads off.
fn allow_registers(module: &Module, cx: &Context<'_>) -> Result {
    /// A longer kernel may need more than it would be allowed here.
    const LARGEST_KERNEL: usize = 1200;
    for entry in kernel::entries(module) {
        if gpu::unroll::IS_DEEP.get(entry) && entry.size() <= LARGEST_KERNEL {
            let most = LARGE_GROUP_REGISTERS.to_string();
            entry.add_attribute(Place::Function, Attribute::text("nvvm.maxnreg", &most));
            cx.remark(entry, &format!("it may have {most} registers"));
        }
    }
    Ok(())
}

/// The assembler lets a warp's other threads run only in a loop that has a volatile or atomic access.
fn mark_polls(module: &Module, cx: &Context<'_>) -> Result {
    // PTX's own space for private memory. A generic pointer may lead anywhere.
    const DIALECT: Dialect = Dialect { private_space: 5, is_convergent: gpu::is_convergent };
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
    irreducible.try_for_each(|function| cx.optimizer.run_on(function, REPAIR))
}

/// LLVM 22 makes every `atomicrmw` a relaxed one.
fn order_update(atomic: Value) {
    if atomic.is(Opcode::AtomicRmw) && atomic.ordering() != Ordering::LLVMAtomicOrderingMonotonic {
        let source = |pointer: &Value| {
            (pointer.is(Opcode::Gep) || pointer.is(Opcode::AddrSpaceCast))
                .then(|| pointer.operand(0))
        };
        let is_local = std::iter::successors(atomic.address(), source)
            .any(|pointer| pointer.ty().address_space() == Some(spir::LOCAL));
        let scope = if is_local { "block".into() } else { atomic.sync_scope() };
        Builder::before(atomic).fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, &scope);
        Builder::after(atomic).fence(Ordering::LLVMAtomicOrderingAcquire, &scope);
    }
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
    const SLICES_GRIDS: bool = false;

    fn of<'a>(cx: &Context<'a>) -> &'a Self {
        let Target::Nvptx(card) = &cx.settings.target else {
            unreachable!("this is NVIDIA's pass")
        };
        card
    }

    fn describe_variant(variant: Function) {
        textures::assume_present(variant);
    }

    fn sub_group_size(&self) -> u32 {
        WARP_SIZE
    }

    fn barrier(&self, b: &Builder, may_trap: bool) {
        let form = if may_trap { "all" } else { "aligned.all" };
        b.intrinsic(&format!("llvm.nvvm.barrier.cta.sync.{form}"), Type::void(), &[Value::i32(0)]);
    }

    fn sub_group_barrier(&self, b: &Builder) {
        b.intrinsic("llvm.nvvm.bar.warp.sync", Type::void(), &[lanes(b, true)]);
    }

    fn shuffle(&self, b: &Builder, value: Value, lane: Value, is_whole: bool) -> Value {
        let last_lane = Value::i32(WARP_SIZE as i32 - 1);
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
