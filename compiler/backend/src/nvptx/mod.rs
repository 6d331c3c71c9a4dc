//! The NVIDIA target. It ends at PTX, which the card's driver compiles further.

mod null;
mod textures;

use trefoil_abi::nvptx::{NvptxCode, NvptxKernel};
use trefoil_abi::{KernelInfo, NvptxTarget, Target};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{
    Attribute, Builder, Effort, FileKind, Function, Module, Opcode, Ordering, Place, Type, Value,
};
use trefoil_passes::analysis::reducible::{REPAIR, is_reducible};
use trefoil_passes::retarget::Mapping;
use trefoil_passes::{Context, LOWERING, Optimizer, Pass, Result, Settings, kernel, spir, trap};

use crate::gpu::{self, Gpu};
use crate::{Backend, Emit};

pub const BACKEND: Backend = Backend {
    optimizer,
    passes: &[&LOWERING, &gpu::passes::<NvptxTarget>(), PASSES],
    late_passes: &[],
    generate,
};

const PASSES: &[Pass] = &[
    null::PASS,
    textures::PASS,
    Pass::required("make-kernels", "Makes each entry a PTX kernel", make_kernels),
    gpu::OPTIMIZE,
    gpu::INLINE_HOSTCALL,
    trap::LOWER_POLLS,
    Pass::required("fix-irreducible", "Gives each loop one way in", fix_irreducible),
    Pass::optional(
        "fast-division",
        "Divides floats within OpenCL's error, not exactly",
        relax_divisions,
    ),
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
        let arrays = entry.instructions().into_iter().filter(|each| each.is(Opcode::Alloca));
        let private_size = arrays.map(|each| module.layout().size(each.allocated_type())).sum();
        info.usage.private_size = info.usage.private_size.max(private_size);
        info.remark = "registers are allotted when the driver assembles the PTX".into();
    }
    let kernels = entries.into_iter().map(describe).collect();
    emit.write(module, cx, FileKind::Assembly, |ptx| {
        Ok(trefoil_abi::encode(&NvptxCode { ptx, kernels }))
    })
}

fn describe(entry: Function) -> NvptxKernel {
    NvptxKernel {
        reserved_local_size: null::RESERVED_SIZE.get(entry),
        textures: textures::slots(entry),
    }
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

    fn of<'a>(cx: &Context<'a>) -> &'a Self {
        let Target::Nvptx(card) = &cx.settings.target else {
            unreachable!("this is NVIDIA's pass")
        };
        card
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
