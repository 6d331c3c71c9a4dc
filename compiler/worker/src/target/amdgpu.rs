//! The AMD target.

use std::ops::RangeInclusive;

use trefoil_compiler::native::{self, AmdgpuCode};
use trefoil_compiler::{AmdgpuTarget, CodeOptions, KernelInfo, Target};
use trefoil_llvm::{
    Attribute, Builder, FileKind, Function, Machine, Module, Ordering, Place, Type, Value,
};

use super::gpu::{self, Gpu};
use super::{Emit, Optimizer, image};
use crate::library::rocm;
use crate::passes::retarget::Mapping;
use crate::spir;

const KERNEL_CONVENTION: u32 = 91;

/// The attributor finds the registers and implicit arguments that a kernel does not need.
const PASSES: &str = "default<O3>,amdgpu-attributor";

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
    gpu::lower(target, &module, kernels, options, &optimizer)?;
    if let Some(libraries) = &target.rocm {
        rocm::link(&module, &optimizer.machine, &libraries.files(target, options))?;
    }
    optimizer.run(&module, PASSES)?;

    optimizer.finish(module, emit, FileKind::Object, |object| {
        let image::Linked { image, symbols } = image::link(&[object])?;
        let descriptors: Vec<_> = (0..kernels.len())
            .map(|index| symbols[&format!("{}.kd", native::entry_name(index))])
            .collect();
        for (info, &descriptor) in kernels.iter_mut().zip(&descriptors) {
            let [local, private]: [u32; 2] =
                bytemuck::pod_read_unaligned(&image.bytes[descriptor..][..8]);
            (info.usage.local_size, info.usage.private_size) = (local.into(), private.into());
        }
        Ok(native::encode(&AmdgpuCode { image, descriptors }))
    })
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

    fn barrier(&self, b: &Builder) {
        fenced(b, "workgroup", "llvm.amdgcn.s.barrier");
    }

    fn sub_group_barrier(&self, b: &Builder) {
        fenced(b, "wavefront", "llvm.amdgcn.wave.barrier");
    }

    fn shuffle(&self, b: &Builder, value: Value, lane: Value) -> Value {
        b.intrinsic("llvm.amdgcn.ds.bpermute", value.ty(), &[b.shl(lane, Value::i32(2)), value])
    }

    fn ballot(&self, b: &Builder, predicate: Value) -> Value {
        b.intrinsic("llvm.amdgcn.ballot", Type::int(self.wave_size()), &[predicate])
    }

    fn make_kernel(&self, entry: Function, block: Type, group_sizes: RangeInclusive<u32>) {
        entry.set_calling_convention(KERNEL_CONVENTION);
        entry.add_attribute(Place::Parameter(0), Attribute::of_type("byref", block));
        let sizes = format!("{},{}", group_sizes.start(), group_sizes.end());
        for (key, value) in
            [("amdgpu-flat-work-group-size", sizes.as_str()), ("amdgpu-implicitarg-num-bytes", "0")]
        {
            entry.add_attribute(Place::Function, Attribute::text(key, value));
        }
    }
}

/// Calls an intrinsic that only waits, so that it orders memory within `scope` too.
fn fenced(b: &Builder, scope: &str, intrinsic: &str) {
    b.fence(Ordering::LLVMAtomicOrderingRelease, scope);
    b.intrinsic(intrinsic, Type::void(), &[]);
    b.fence(Ordering::LLVMAtomicOrderingAcquire, scope);
}
