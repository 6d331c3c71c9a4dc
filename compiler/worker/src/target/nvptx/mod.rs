//! The NVIDIA target. It ends at PTX, which the card's driver compiles further.

mod null;
mod textures;

use trefoil_compiler::native::{self, NvptxCode, NvptxKernel};
use trefoil_compiler::{CodeOptions, KernelInfo, NvptxTarget, Target};
use trefoil_llvm::{
    Attribute, Builder, FileKind, Function, Machine, Module, Opcode, Ordering, Place, Type, Value,
};

use super::gpu::{self, Gpu};
use super::{Emit, Optimizer};
use crate::passes::reducible::{REPAIR, is_reducible};
use crate::passes::retarget::Mapping;
use crate::spir;

const KERNEL_CONVENTION: u32 = 71;
const WARP_SIZE: u32 = 32;

/// The first version that lets a kernel's parameters pass 4 KiB.
const FEATURES: &str = "+ptx81";

/// The capabilities that this version of PTX knows. A card runs the PTX of any earlier one.
const CAPABILITIES: [u32; 8] = [70, 72, 75, 80, 86, 87, 89, 90];

pub fn compile(
    module: Module,
    kernels: &mut [KernelInfo],
    target: &NvptxTarget,
    options: CodeOptions,
    emit: Emit,
) -> Result<Vec<u8>, String> {
    let capability = CAPABILITIES.into_iter().rfind(|&known| known <= target.capability);
    let processor = format!("sm_{}", capability.ok_or("the card is older than sm_70")?);
    let optimizer =
        Optimizer { machine: Machine::new("nvptx64-nvidia-cuda", &processor, FEATURES)? };
    let entries = gpu::lower(target, &module, kernels, options, &optimizer)?;
    let finish = |(&entry, info)| make_kernel(&module, entry, info, &optimizer);
    let native = entries.iter().zip(&*kernels).map(finish).collect::<Result<_, _>>()?;
    gpu::optimize(&module, &entries, &optimizer)?;
    gpu::lower_hostcalls(&module);
    for (index, info) in kernels.iter_mut().enumerate() {
        let entry = module.function(&native::entry_name(index)).expect("entries are kept");
        // Around such a loop CUDA 13.0's assembler lets threads part, and yet share a counter.
        if !is_reducible(entry) {
            optimizer.run_on(entry, REPAIR)?;
        }
        let arrays = entry.instructions().into_iter().filter(|each| each.is(Opcode::Alloca));
        info.usage.private_size =
            arrays.map(|each| module.layout().size(each.allocated_type())).sum();
        info.remark = "registers are allotted when the driver assembles the PTX".into();
    }
    if !options.contains(CodeOptions::CORRECTLY_ROUNDED_DIVIDE_SQRT) {
        module.functions().into_iter().flat_map(Function::instructions).for_each(relax_division);
    }
    module.functions().into_iter().flat_map(Function::instructions).for_each(order_update);
    optimizer.finish(module, emit, FileKind::Assembly, |ptx| {
        Ok(native::encode(&NvptxCode { ptx, kernels: native }))
    })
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

fn make_kernel(
    module: &Module,
    entry: Function,
    info: &KernelInfo,
    optimizer: &Optimizer,
) -> Result<NvptxKernel, String> {
    let kernel = NvptxKernel {
        reserved_local_size: null::lower(module, entry),
        textures: textures::lower(module, entry, info, optimizer)?,
    };
    let parameter = Type::bytes(kernel.parameter_size(info.block_size) as u64);
    entry.set_calling_convention(KERNEL_CONVENTION);
    entry.add_attribute(Place::Parameter(0), Attribute::of_type("byval", parameter));
    entry.add_attribute(Place::Parameter(0), Attribute::text("nvvm.grid_constant", ""));
    if info.required_local_size.is_some() {
        // Without it the assembler may take more registers than such a group can have.
        let most = gpu::max_group_size(info).to_string();
        entry.add_attribute(Place::Function, Attribute::text("nvvm.maxntid", &most));
    }
    Ok(kernel)
}

/// OpenCL lets a float division be 2.5 ulp off, and the exact one takes three times as long.
fn relax_division(division: Value) {
    let (ty, float) = (division.ty(), Type::float(32));
    if !division.is(Opcode::FDiv) || ty.element() != float || division.metadata("fpmath").is_none()
    {
        return;
    }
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

    fn target(&self) -> Target {
        Target::Nvptx(self.clone())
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
