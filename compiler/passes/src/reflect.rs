//! Reads what the platform must know of each kernel from its `spir64` IR, and lays
//! out the kernarg segment.

use std::collections::HashSet;

use trefoil_abi::check::{Checks, Extent, OTHER_ALLOCATIONS};
use trefoil_abi::launch::{
    BufferArgument, ImageArgument, LaunchHeader, LocalArgument, SamplerArgument,
};
use trefoil_abi::{Access, Argument, ArgumentKind, ImageKind, KernelInfo, KernelUsage};
use trefoil_compiler::CodeOptions;
use trefoil_llvm::{Attribute, Function, Module, Place, TypeKind, Value};

use crate::{blocks, constructors, spir, symbols, trap};

const IMAGES: [(&str, ImageKind); 12] = [
    ("image1d_t", ImageKind::D1),
    ("image1d_array_t", ImageKind::D1Array),
    ("image1d_buffer_t", ImageKind::D1Buffer),
    ("image2d_t", ImageKind::D2),
    ("image2d_array_t", ImageKind::D2Array),
    ("image2d_depth_t", ImageKind::D2Depth),
    ("image2d_array_depth_t", ImageKind::D2ArrayDepth),
    ("image3d_t", ImageKind::D3),
    ("image2d_msaa_t", ImageKind::D2Msaa),
    ("image2d_array_msaa_t", ImageKind::D2ArrayMsaa),
    ("image2d_msaa_depth_t", ImageKind::D2MsaaDepth),
    ("image2d_array_msaa_depth_t", ImageKind::D2ArrayMsaaDepth),
];

const INTEL_SUB_GROUP_SIZE: &str = "intel_reqd_sub_group_size";

/// In the order of their indices.
pub fn kernel_functions(module: &Module) -> Vec<Function> {
    module.definitions().filter(|f| f.calling_convention() == spir::KERNEL_CONVENTION).collect()
}

/// The error is a build log.
pub fn kernels(module: &Module, options: CodeOptions) -> Result<Vec<KernelInfo>, String> {
    let functions = kernel_functions(module);
    let calling_host =
        callers(module.function("printf").into_iter().chain(trap::intrinsics(module)));
    let enqueueing =
        callers(module.functions().into_iter().filter(|&f| blocks::needs_enqueue_buffer(f)));
    let blocks_call_host = functions.iter().any(|&f| is_block(f) && calling_host.contains(&f));
    let calling_intel = callers(module.functions().into_iter().filter(|&f| is_intels(f)));
    let describe = |function: Function| {
        let name = symbols::unqualified(&function.name()).to_owned();
        let info =
            kernel(function, options).map_err(|cause| format!("kernel '{name}': {cause}"))?;
        let enqueues = enqueueing.contains(&function);
        let calls_host = info.checks.is_some()
            || calling_host.contains(&function)
            || enqueues && blocks_call_host;
        // Programs for Intel's platforms, OpenCV among them, take each row of a group for a sub-group.
        let row = info.required_local_size.filter(|size| size[1..] != [1, 1]).map(|size| size[0]);
        let assumed_sub_group_size = row.filter(|_| calling_intel.contains(&function));
        let usage = KernelUsage { calls_host, ..info.usage };
        Ok(KernelInfo { name, enqueues, assumed_sub_group_size, usage, ..info })
    };
    functions.iter().copied().map(describe).collect()
}

fn is_intels(function: Function) -> bool {
    function.is_declaration() && function.name().contains("intel_sub_group_")
}

/// Makes a requirement of each kernel's `intel_reqd_sub_group_size`. Other platforms ignore a size
/// that they lack, and so does this where no function could tell.
pub fn require_sub_group_sizes(module: &Module, offered: &[u32]) {
    let is_collective = |it: &Function| it.is_declaration() && it.name().contains("sub_group");
    let telling = callers(module.functions().into_iter().filter(is_collective));
    for kernel in kernel_functions(module) {
        let size = numbers(kernel, INTEL_SUB_GROUP_SIZE).and_then(|mut sizes| sizes.pop());
        if let Some(size) = size.filter(|size| offered.contains(size) || telling.contains(&kernel))
        {
            kernel.set_metadata(spir::REQUIRED_SUB_GROUP_SIZE, &[Value::i32(size as i32)]);
        }
    }
}

/// The functions from which a call of one of `callees` can be reached.
fn callers(callees: impl IntoIterator<Item = Function>) -> HashSet<Function> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(callees));
    while let Some(function) = pending.pop() {
        let callers = function.calls().into_iter().map(|call| call.block().function());
        pending.extend(callers.filter(|&caller| found.insert(caller)));
    }
    found
}

fn kernel(function: Function, options: CodeOptions) -> Result<KernelInfo, String> {
    let mut end = size_of::<LaunchHeader>() as u64;
    let mut arguments = Vec::new();
    for (index, parameter) in (0..).zip(function.parameters()) {
        let (mut argument, size, alignment) = argument(function, index, parameter)?;
        let offset = end.next_multiple_of(alignment);
        argument.offset = offset as u32;
        arguments.push(argument);
        end = offset + size;
    }
    let checks = options.intersects(CodeOptions::CHECKS).then(|| {
        let table = end.next_multiple_of(align_of::<Extent>() as u64);
        end = table + ((arguments.len() + OTHER_ALLOCATIONS) * size_of::<Extent>()) as u64;
        Box::new(Checks { table: table as u32, ..Checks::default() })
    });
    let number = |kind| numbers(function, kind)?.pop();
    Ok(KernelInfo {
        arguments,
        checks,
        kernarg_size: end.try_into().map_err(|_| "its arguments take 4 GiB or more")?,
        attributes: attributes(function),
        required_local_size: numbers(function, "reqd_work_group_size")
            .and_then(|size| size.try_into().ok()),
        required_sub_group_size: number(spir::REQUIRED_SUB_GROUP_SIZE),
        required_sub_groups: number(spir::REQUIRED_SUB_GROUPS),
        needs_uniform_groups: options.contains(CodeOptions::UNIFORM_GROUPS),
        exposes_argument_info: options.contains(CodeOptions::ARGUMENT_INFO),
        is_block: is_block(function),
        is_constructor: symbols::unqualified(&function.name()) == constructors::KERNEL,
        ..KernelInfo::default()
    })
}

/// An argument without its offset, and its size and alignment in the kernarg segment.
fn argument(
    function: Function,
    index: u32,
    parameter: Value,
) -> Result<(Argument, u64, u64), String> {
    let text = |kind| {
        let operands = function.metadata(kind)?.operands();
        operands.get(index as usize)?.as_node_text()
    };
    let [name, type_name, base_type, qualifiers, access] =
        spir::ARGUMENT_METADATA.map(|kind| text(kind).unwrap_or_default());
    let has = |qualifier| qualifiers.split(' ').any(|word| word == qualifier);
    let attribute = |name| function.attribute(Place::Parameter(index), name);
    let unsupported =
        || format!("argument '{name}' is a {type_name}, which the device cannot take");

    let layout = function.layout();
    let value = |ty, alignment: Option<u64>| {
        let size = layout.size(ty);
        let alignment = alignment.unwrap_or(layout.alignment(ty).into());
        (ArgumentKind::Value { size: size as u32 }, size, alignment)
    };
    let (kind, size, alignment) = match (attribute("byval"), parameter.ty().kind()) {
        (Some(by_value), _) => {
            value(by_value.as_type(), attribute("align").map(Attribute::as_number))
        }
        (_, TypeKind::Pointer(1)) => passed_as::<BufferArgument>(ArgumentKind::Global),
        _ if index == 0 && is_literal(parameter) => {
            passed_as::<BufferArgument>(ArgumentKind::Global)
        }
        (_, TypeKind::Pointer(2)) => passed_as::<BufferArgument>(ArgumentKind::Constant),
        (_, TypeKind::Pointer(3)) => passed_as::<LocalArgument>(ArgumentKind::Local),
        (_, TypeKind::Pointer(_)) => return Err(unsupported()),
        (_, TypeKind::Opaque) if has("pipe") => passed_as::<BufferArgument>(ArgumentKind::Pipe),
        (_, TypeKind::Opaque) if base_type == "sampler_t" => {
            passed_as::<SamplerArgument>(ArgumentKind::Sampler)
        }
        (_, TypeKind::Opaque) if base_type == "queue_t" => passed_as::<u64>(ArgumentKind::Queue),
        (_, TypeKind::Opaque) => {
            let image = IMAGES.iter().find(|(name, _)| *name == base_type);
            passed_as::<ImageArgument>(ArgumentKind::Image(image.ok_or_else(unsupported)?.1))
        }
        _ => value(parameter.ty(), None),
    };
    let argument = Argument {
        kind,
        offset: 0,
        least_size: attribute(spir::LEAST_SIZE)
            .and_then(|size| size.as_text().parse().ok())
            .unwrap_or(0),
        access: match access.as_str() {
            "read_only" => Some(Access::ReadOnly),
            "write_only" => Some(Access::WriteOnly),
            "read_write" => Some(Access::ReadWrite),
            _ => None,
        },
        is_const: has("const"),
        is_restrict: has("restrict"),
        is_volatile: has("volatile"),
        name,
        type_name,
    };
    Ok((argument, size, alignment))
}

/// Only a block's kernel takes a generic pointer: to what the block has captured.
fn is_literal(parameter: Value) -> bool {
    parameter.ty().address_space() == Some(spir::GENERIC)
}

fn passed_as<T>(kind: ArgumentKind) -> (ArgumentKind, u64, u64) {
    (kind, size_of::<T>() as u64, align_of::<T>() as u64)
}

fn numbers(function: Function, kind: &str) -> Option<Vec<u32>> {
    let operands = function.metadata(kind)?.operands();
    operands.into_iter().map(|operand| Some(operand.as_int()? as u32)).collect()
}

/// As `CL_KERNEL_ATTRIBUTES` has them: separated by spaces, with none inside.
fn attributes(function: Function) -> String {
    let sizes = ["reqd_work_group_size", "work_group_size_hint", INTEL_SUB_GROUP_SIZE];
    let sizes = sizes.into_iter().filter_map(|name| {
        let numbers: Vec<_> = numbers(function, name)?.iter().map(u32::to_string).collect();
        Some(format!("{name}({})", numbers.join(",")))
    });
    let hint = hinted_type(function).map(|name| format!("vec_type_hint({name})"));
    sizes.chain(hint).collect::<Vec<_>>().join(" ")
}

fn hinted_type(function: Function) -> Option<String> {
    let [value, is_signed] = function.metadata("vec_type_hint")?.operands()[..] else {
        return None;
    };
    spir::type_name(value.ty(), !is_signed.is_zero())
}

/// Whether it is a kernel that runs a block.
pub fn is_block(function: Function) -> bool {
    function.calling_convention() == crate::spir::KERNEL_CONVENTION
        && function.parameters().first().is_some_and(|&first| is_literal(first))
}
