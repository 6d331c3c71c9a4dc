//! The AMD target.

use object::{Object, ObjectSection};
use trefoil_compiler::native::{self, AmdgpuCode, AmdgpuKernel, AmdhsaDescriptor};
use trefoil_compiler::{AmdgpuTarget, CodeOptions, KernelInfo, Target};
use trefoil_llvm::{
    Attribute, Builder, FileKind, Function, Machine, Module, Opcode, Ordering, Place, Type, Value,
};

use super::gpu::{self, Gpu};
use super::{Emit, Optimizer, image};
use crate::library::rocm;
use crate::passes::retarget::Mapping;
use crate::passes::waits::{self, Dialect};
use crate::passes::{progress, reducible};
use crate::spir;

const KERNEL_CONVENTION: u32 = 91;

/// In a group of this size a work-item can have all 256 vector registers. ROCm allows no more.
const SMALL_GROUP_SIZE: u32 = 256;

/// Instructions of a block.
const SCHEDULED_TOGETHER: usize = 1000;

const DIALECT: Dialect =
    Dialect { private_space: AmdgpuTarget::MAPPING.spaces[spir::PRIVATE as usize], is_convergent };

fn is_convergent(instruction: Value) -> bool {
    let intrinsic = instruction.callee().filter(|callee| callee.is_intrinsic());
    intrinsic.is_some_and(|callee| callee.attribute(Place::Function, "convergent").is_some())
}

pub fn compile(
    module: Module,
    kernels: &mut [KernelInfo],
    target: &AmdgpuTarget,
    options: CodeOptions,
    emit: Emit,
) -> Result<Vec<u8>, String> {
    // Mesa leaves page faults without retry, and keeps a group on one compute unit.
    let features = if target.wave_size() == 64 { "-xnack" } else { "+wavefrontsize32,+cumode" };
    let optimizer =
        Optimizer { machine: Machine::new("amdgcn-amd-amdhsa", &target.processor, features)? };
    let entries = gpu::lower(target, &module, kernels, options, &optimizer)?;
    entries.iter().zip(&*kernels).for_each(|(&entry, info)| make_kernel(entry, info));
    if let Some(libraries) = &target.rocm {
        rocm::link(&module, &optimizer.machine, &libraries.files(target, options))?;
    }
    gpu::optimize(&module, &entries, &optimizer)?;
    // LLVM's optimiser would undo it, so this comes last.
    for entry in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        if waits::are_possible(entry, DIALECT) {
            optimizer.run_on(entry, &reducible::normalization(entry))?;
            progress::ensure(entry, &waits::find(entry, DIALECT), DIALECT, &optimizer)?;
        }
    }
    gpu::lower_hostcalls(&module);
    // It finds the registers and implicit arguments that a kernel does not need.
    optimizer.run(&module, "amdgpu-attributor")?;
    module.functions().into_iter().for_each(bound_scheduling);

    let mut group_sizes: Vec<_> = kernels.iter().map(gpu::max_group_size).collect();
    let mut remarks = Vec::new();
    let mut generate = |module, emit, group_sizes: &[u32]| {
        optimizer.finish(module, emit, FileKind::Object, |object| {
            remarks = describe_registers(&object, group_sizes.len()).unwrap_or_default();
            package(object, group_sizes)
        })
    };
    let mut bytes = generate(module.clone(), Emit::Binary, &group_sizes)?;
    let mut is_final = true;
    for (index, descriptor) in descriptors(&bytes)?.iter().enumerate() {
        if kernels[index].required_local_size.is_none() && lacks_registers(target, descriptor) {
            let entry = module.function(&native::entry_name(index)).expect("entries are kept");
            limit_group_size(entry, SMALL_GROUP_SIZE);
            (group_sizes[index], is_final) = (SMALL_GROUP_SIZE, false);
        }
    }
    if !is_final {
        bytes = generate(module.clone(), Emit::Binary, &group_sizes)?;
    }
    for (info, descriptor) in kernels.iter_mut().zip(descriptors(&bytes)?) {
        info.usage.local_size = descriptor.local_size.into();
        info.usage.private_size = descriptor.private_size.into();
    }
    if emit != Emit::Binary {
        bytes = generate(module, emit, &group_sizes)?;
    }
    kernels.iter_mut().zip(remarks).for_each(|(info, remark)| info.remark = remark);
    Ok(bytes)
}

/// From the object's metadata note. A descriptor has the counts only rounded, or not at all.
fn describe_registers(object: &[u8], kernels: usize) -> Option<Vec<String>> {
    /// Three words, and the name `AMDGPU`.
    const NOTE_HEADER_SIZE: usize = 20;
    let file = object::File::parse(object).ok()?;
    let mut note = file.section_by_name(".note")?.data().ok()?.get(NOTE_HEADER_SIZE..)?;
    let metadata = rmpv::decode::read_value(&mut note).ok()?;
    let describe = |index| {
        let (all, name) = (metadata["amdhsa.kernels"].as_array()?, native::entry_name(index));
        let kernel = all.iter().find(|kernel| kernel[".name"].as_str() == Some(&name))?;
        let (vector, scalar) = (&kernel[".vgpr_count"], &kernel[".sgpr_count"]);
        Some(format!("{vector} vector and {scalar} scalar registers"))
    };
    (0..kernels).map(describe).collect()
}

/// LLVM's schedulers take time by the square of what lies between two boundaries.
fn bound_scheduling(function: Function) {
    for block in function.blocks() {
        let body = block.instructions().into_iter().filter(|each| !each.is(Opcode::Phi));
        for first in body.step_by(SCHEDULED_TOGETHER).skip(1) {
            let nothing_passes = [Value::i32(0)];
            Builder::before(first).intrinsic(
                "llvm.amdgcn.sched.barrier",
                Type::void(),
                &nothing_passes,
            );
        }
    }
}

/// The kernel is given the launch block itself.
fn make_kernel(entry: Function, info: &KernelInfo) {
    let block = Type::bytes(info.block_size.into());
    entry.set_calling_convention(KERNEL_CONVENTION);
    entry.add_attribute(Place::Parameter(0), Attribute::of_type("byref", block));
    entry.add_attribute(Place::Function, Attribute::text("amdgpu-implicitarg-num-bytes", "0"));
    limit_group_size(entry, gpu::max_group_size(info));
}

fn package(object: Vec<u8>, group_sizes: &[u32]) -> Result<Vec<u8>, String> {
    let image::Linked { image, symbols, .. } = image::link(&[object])?;
    let kernel = |(index, &max_group_size)| AmdgpuKernel {
        descriptor_offset: symbols[&format!("{}.kd", native::entry_name(index))],
        max_group_size,
    };
    let kernels = group_sizes.iter().enumerate().map(kernel).collect();
    Ok(native::encode(&AmdgpuCode { image, kernels }))
}

fn descriptors(code: &[u8]) -> Result<Vec<AmdhsaDescriptor>, String> {
    let AmdgpuCode { image, kernels } = native::decode(code)?;
    Ok(kernels.iter().map(|kernel| kernel.descriptor(&image).expect("it was linked")).collect())
}

/// Whether a kernel has taken all vector registers that the largest group leaves it, and memory too.
fn lacks_registers(target: &AmdgpuTarget, descriptor: &AmdhsaDescriptor) -> bool {
    let has_large_file = matches!(target.processor.as_str(), "gfx1100" | "gfx1101");
    let registers = ((descriptor.rsrc1 & 0x3f) + 1) * if target.wave_size() == 64 { 4 } else { 8 };
    descriptor.private_size > 0 && registers >= if has_large_file { 96 } else { 64 }
}

fn limit_group_size(entry: Function, most: u32) {
    let sizes = format!("1,{most}");
    entry.add_attribute(Place::Function, Attribute::text("amdgpu-flat-work-group-size", &sizes));
    // The attributor may have derived it from larger sizes.
    entry.remove_attribute(Place::Function, "amdgpu-waves-per-eu");
}

impl Gpu for AmdgpuTarget {
    const MAPPING: Mapping = Mapping {
        spaces: [5, 1, 4, 3, 0],
        narrow_spaces: &[spir::PRIVATE, spir::LOCAL],
        scopes: ["agent", "workgroup", "wavefront"],
    };
    const LOCAL_ID: &str = "llvm.amdgcn.workitem.id.";
    const GROUP_ID: &str = "llvm.amdgcn.workgroup.id.";
    const IS_LOCAL: &str = "llvm.amdgcn.is.shared";
    const IS_PRIVATE: &str = "llvm.amdgcn.is.private";

    fn target(&self) -> Target {
        Target::Amdgpu(self.clone())
    }

    fn sub_group_size(&self) -> u32 {
        self.wave_size()
    }

    fn barrier(&self, b: &Builder, _: bool) {
        fenced(b, "workgroup", "llvm.amdgcn.s.barrier");
    }

    fn sub_group_barrier(&self, b: &Builder) {
        fenced(b, "wavefront", "llvm.amdgcn.wave.barrier");
    }

    fn shuffle(&self, b: &Builder, value: Value, lane: Value, _: bool) -> Value {
        b.intrinsic("llvm.amdgcn.ds.bpermute", value.ty(), &[b.shl(lane, Value::i32(2)), value])
    }

    fn ballot(&self, b: &Builder, predicate: Value, _: bool) -> Value {
        b.intrinsic("llvm.amdgcn.ballot", Type::int(self.wave_size()), &[predicate])
    }
}

/// Calls an intrinsic that only waits, so that it orders memory within `scope` too.
fn fenced(b: &Builder, scope: &str, intrinsic: &str) {
    b.fence(Ordering::LLVMAtomicOrderingRelease, scope);
    b.intrinsic(intrinsic, Type::void(), &[]);
    b.fence(Ordering::LLVMAtomicOrderingAcquire, scope);
}
