//! `clGetDeviceInfo`. The screen's limits are reported as they are.

use std::collections::BTreeSet;
use std::ffi::CString;

use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_compiler::features::{DOUBLE_ATOMICS, Feature, HALF_ATOMICS, MAX_VARIABLE_SIZE};
use trefoil_compiler::{dotted, spirv};
use trefoil_pipe::{ComputeCaps, HostMemoryAccess, ImageCaps};
use trefoil_util::fork::PerProcess;
use trefoil_util::sync::Mutex;

use super::platform::version_text;
use super::prelude::*;

#[apply(query)]
fn clGetDeviceInfo(device: Arc<Device>, name: cl_device_info) -> Result<Info> {
    let topics = [
        super::overrides::device,
        identity,
        super::vendor_info::amd_attribute,
        super::vendor_info::nvidia_attribute,
        language,
        intermediate_language,
        execution,
        arithmetic,
        extended_arithmetic,
        memory,
        images,
        partitioning,
        super::external::device_info,
        super::usm::device_info,
        super::command_buffer::device_info,
    ];
    topics.iter().find_map(|topic| topic(&device, name)).ok_or_else(|| Info::unknown(name))
}

/// `value` if a device has something, and zero if not.
fn when<T: Default>(has: bool, value: T) -> T {
    if has { value } else { T::default() }
}

/// How many arguments that count as a pointer fit into a kernel's.
fn max_arguments(caps: &ComputeCaps) -> cl_uint {
    caps.max_arguments_size / 8
}

fn identity(device: &Device, name: cl_device_info) -> Option<Info> {
    let (identity, version) = (device.screen.identity(), device.features.version());
    Some(match name {
        CL_DEVICE_TYPE => Info::of(device.device_type()),
        CL_DEVICE_NAME => Info::of(&identity.name),
        CL_DEVICE_VENDOR => Info::of(&identity.vendor),
        CL_DEVICE_VENDOR_ID => Info::of(identity.vendor_id),
        CL_DEVICE_PLATFORM => Info::of(Platform::get().handle() as usize),
        CL_DEVICE_PROFILE => Info::of("FULL_PROFILE"),
        CL_DEVICE_VERSION => Info::of(version_text(version)),
        CL_DEVICE_NUMERIC_VERSION => Info::of(features::packed(version)),
        CL_DRIVER_VERSION => Info::of(trefoil_compiler::driver_version()),
        // The form that the specification asks for, with the date of no version.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => Info::of("v0000-01-01-00"),
        CL_DEVICE_AVAILABLE => Info::of(device.check_available().is_ok()),
        CL_DEVICE_PCI_BUS_INFO_KHR => {
            let pci = identity.pci_address?;
            Info::of([pci.domain, pci.bus.into(), pci.device.into(), pci.function.into()])
        }
        CL_DEVICE_UUID_KHR => Info::of(device.uuid()),
        CL_DRIVER_UUID_KHR => Info::of(b"Trefoil OpenCL\0\0"),
        CL_DEVICE_LUID_VALID_KHR => Info::of(false),
        CL_DEVICE_LUID_KHR => Info::of([0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_NODE_MASK_KHR => Info::of(0u32),
        _ => return None,
    })
}

fn language(device: &Device, name: cl_device_info) -> Option<Info> {
    const ALL_ATOMICS: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_ACQ_REL
        | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
        | CL_DEVICE_ATOMIC_SCOPE_DEVICE
        | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;
    let (caps, features) = (device.caps(), device.features);
    let atomics = CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | when(caps.opencl_c_2, ALL_ATOMICS);
    Some(match name {
        CL_DEVICE_EXTENSIONS => Info::names(&features.extensions()),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => Info::of(features.extensions()),
        CL_DEVICE_OPENCL_C_VERSION => Info::of("OpenCL C 1.2 "),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => Info::of(make_version(1, 2, 0)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => Info::of(features.c_versions()),
        // A `cl_version` has no room for 2021.
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT if device.caps().opencl_c_2 => {
            Info::of(make_version(1, 0, 0))
        }
        CL_DEVICE_OPENCL_C_FEATURES => Info::of(features.c_features()),
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => Info::of(true),
        CL_DEVICE_BUILT_IN_KERNELS => Info::of(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => Info::of([0u8; 0]),
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => Info::of(caps.opencl_c_2),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            Info::of(when(
                caps.opencl_c_2,
                MAX_VARIABLE_SIZE.min(caps.max_allocation_size as usize),
            ))
        }
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => Info::of(atomics),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => Info::of(
            atomics
                | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
                | when(caps.opencl_c_2, CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM),
        ),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => Info::of(0u32),
        CL_DEVICE_PRINTF_BUFFER_SIZE => Info::of(limits::PRINTF_BUFFER_SIZE),
        CL_DEVICE_PIPE_SUPPORT => Info::of(caps.pipes),
        CL_DEVICE_MAX_PIPE_ARGS => Info::of(when(caps.pipes, 16u32)),
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => Info::of(when(caps.pipes, 1u32)),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => Info::of(when(caps.pipes, limits::PIPE_PACKET_SIZE)),
        _ => return None,
    })
}

fn intermediate_language(device: &Device, name: cl_device_info) -> Option<Info> {
    let language = || device.features.language();
    Some(match name {
        CL_DEVICE_IL_VERSION => {
            let word = |il: Feature| format!("{}_{}", il.name, dotted(il.version));
            let words: Vec<_> = features::intermediate_languages().into_iter().map(word).collect();
            Info::of(words.join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => Info::of(features::intermediate_languages()),
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => lasting_strings(spirv::INSTRUCTION_SETS),
        CL_DEVICE_SPIRV_EXTENSIONS => lasting_strings(language().spirv_extensions()),
        CL_DEVICE_SPIRV_CAPABILITIES => {
            Info::of(language().spirv_capabilities().collect::<Vec<_>>())
        }
        _ => return None,
    })
}

/// Pointers to C strings that stay valid while the library is loaded.
fn lasting_strings(texts: impl IntoIterator<Item = &'static str>) -> Info {
    static KEPT: PerProcess<Mutex<BTreeSet<CString>>> = PerProcess::new();
    let mut kept = KEPT.get_or_default().lock();
    let address = |text: &str| {
        let text = CString::new(text).ok()?;
        kept.insert(text.clone());
        Some(kept.get(&text)?.as_ptr() as usize)
    };
    Info::of(texts.into_iter().filter_map(address).collect::<Vec<_>>())
}

fn execution(device: &Device, name: cl_device_info) -> Option<Info> {
    let caps = device.caps();
    let enqueues = device.caps().device_enqueue;
    let sub_group_sizes = || caps.sub_group_sizes.iter().copied();
    Some(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => Info::of(caps.compute_units),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => Info::of(caps.clock_mhz),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => Info::of(
            CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR,
        ),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => Info::of(3u32),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::of(caps.max_block_size.map(|size| size as usize)),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => Info::of(caps.max_threads_per_block as usize),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            Info::of(sub_group_sizes().next().unwrap_or(caps.vector_size / 4).max(1) as usize)
        }
        CL_DEVICE_MAX_NUM_SUB_GROUPS => Info::of(
            sub_group_sizes().min().map_or(0, |size| caps.max_threads_per_block.div_ceil(size)),
        ),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => Info::of(caps.independent_sub_groups),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL if device.has_sub_groups() => {
            Info::of(Vec::from_iter(sub_group_sizes().map(|size| size as usize)))
        }
        CL_DEVICE_MAX_PARAMETER_SIZE => Info::of(caps.max_arguments_size as usize),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => Info::of(caps.timer_resolution_ns as usize),
        CL_DEVICE_EXECUTION_CAPABILITIES => {
            Info::of(CL_EXEC_KERNEL | when(device.uses_system_memory(), CL_EXEC_NATIVE_KERNEL))
        }
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => Info::of(super::queue::HOST_QUEUE_FLAGS),
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => {
            Info::of(when(enqueues, super::queue::HOST_QUEUE_FLAGS))
        }
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => Info::of(when(
            enqueues,
            CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT,
        )),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => {
            Info::of(when(enqueues, limits::DEVICE_QUEUE_SIZE))
        }
        CL_DEVICE_MAX_ON_DEVICE_QUEUES => Info::of(when(enqueues, limits::DEVICE_QUEUES)),
        CL_DEVICE_MAX_ON_DEVICE_EVENTS => Info::of(when(enqueues, limits::DEVICE_EVENTS)),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => Info::of(true),
        _ => return None,
    })
}

fn arithmetic(device: &Device, name: cl_device_info) -> Option<Info> {
    const BASIC: cl_device_fp_config = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
    let caps = device.caps();
    let native_width = |element_size: u32| (caps.vector_size / element_size).clamp(1, 16);
    Some(match name {
        CL_DEVICE_ADDRESS_BITS => Info::of(64u32),
        CL_DEVICE_ENDIAN_LITTLE => Info::of(true),
        CL_DEVICE_HALF_FP_CONFIG => Info::of(when(caps.fp16, BASIC)),
        CL_DEVICE_SINGLE_FP_CONFIG => Info::of(
            BASIC
                | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                | when(caps.fp32_denormals, CL_FP_DENORM)
                | when(caps.fused_multiply_add, CL_FP_FMA),
        ),
        CL_DEVICE_DOUBLE_FP_CONFIG => Info::of(when(
            caps.fp64,
            BASIC | CL_FP_DENORM | CL_FP_FMA | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF,
        )),
        // Every device runs work-items side by side, so scalar code is the best to be given.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT => Info::of(1u32),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF => Info::of(when(caps.fp16, 1u32)),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => Info::of(when(caps.fp64, 1u32)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => Info::of(native_width(1)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => Info::of(native_width(2)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => {
            Info::of(native_width(4))
        }
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG => Info::of(native_width(8)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => Info::of(when(caps.fp16, native_width(2))),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => Info::of(when(caps.fp64, native_width(8))),
        _ => return None,
    })
}

#[expect(non_upper_case_globals, reason = "OpenCL's names")]
fn extended_arithmetic(device: &Device, name: cl_device_info) -> Option<Info> {
    // The names of cl_ext_float_atomics, which opencl-sys lacks.
    const SINGLE_FP_ATOMICS: cl_device_info = 0x4231;
    const DOUBLE_FP_ATOMICS: cl_device_info = 0x4232;
    const HALF_FP_ATOMICS: cl_device_info = 0x4233;
    /// Load and store, add, and min and max; in global and in local memory.
    const ALL_FP_ATOMICS: cl_bitfield = 0b111 | 0b111 << 16;

    let fp_atomics = |has| device.caps().opencl_c_2.then(|| Info::of(when(has, ALL_FP_ATOMICS)));
    match name {
        SINGLE_FP_ATOMICS => fp_atomics(true),
        DOUBLE_FP_ATOMICS => fp_atomics(device.features.contains(DOUBLE_ATOMICS)),
        HALF_FP_ATOMICS => fp_atomics(device.features.contains(HALF_ATOMICS)),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => Some(Info::of(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT
                | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
        )),
        // None of the six kinds of product is faster than its plain code.
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
            Some(Info::of([CL_FALSE; 6]))
        }
        _ => None,
    }
}

fn memory(device: &Device, name: cl_device_info) -> Option<Info> {
    const FINE_SVM: cl_device_svm_capabilities =
        CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM | CL_DEVICE_SVM_ATOMICS;
    let caps = device.caps();
    Some(match name {
        CL_DEVICE_GLOBAL_MEM_SIZE => Info::of(caps.max_global_size),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => Info::of(caps.max_allocation_size),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => Info::of(caps.max_constant_size),
        CL_DEVICE_MAX_CONSTANT_ARGS => {
            Info::of(max_arguments(caps).min(limits::CONSTANT_ARGUMENTS))
        }
        CL_DEVICE_LOCAL_MEM_SIZE => Info::of(caps.max_local_size),
        CL_DEVICE_LOCAL_MEM_TYPE => {
            Info::of(if caps.dedicated_local_memory { CL_LOCAL } else { CL_GLOBAL })
        }
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => Info::of(when(caps.cache_size > 0, CL_READ_WRITE_CACHE)),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => Info::of(caps.cache_size),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => Info::of(caps.cache_line_size),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => Info::of(MAX_ALIGNMENT as cl_uint * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => Info::of(MAX_ALIGNMENT as cl_uint),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => Info::of(caps.error_correction),
        CL_DEVICE_HOST_UNIFIED_MEMORY => Info::of(caps.host_memory >= HostMemoryAccess::Unified),
        CL_DEVICE_SVM_CAPABILITIES => Info::of(
            when(device.has_svm(), CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)
                | when(device.uses_system_memory(), FINE_SVM),
        ),
        _ => return None,
    })
}

fn images(device: &Device, name: cl_device_info) -> Option<Info> {
    let caps = device.caps();
    let size = |limit: fn(ImageCaps) -> u32| Info::of(caps.images.map_or(0, limit) as usize);
    let count = |most: cl_uint| Info::of(when(device.has_images(), most.min(max_arguments(caps))));
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => Info::of(device.has_images()),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => {
            size(|images| images.max_2d_size)
        }
        CL_DEVICE_IMAGE3D_MAX_WIDTH
        | CL_DEVICE_IMAGE3D_MAX_HEIGHT
        | CL_DEVICE_IMAGE3D_MAX_DEPTH => size(|images| images.max_3d_size),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => size(|images| images.max_array_size),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => size(|images| images.max_buffer_size),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => count(128),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => count(64),
        CL_DEVICE_MAX_SAMPLERS => count(16),
        // Images with less work too.
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => {
            Info::of(caps.images.map_or(0, |images| images.alignment))
        }
        _ => return None,
    })
}

fn partitioning(device: &Device, name: cl_device_info) -> Option<Info> {
    let partition = device.partition.as_ref();
    Some(match name {
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => Info::of(device.max_sub_devices()),
        CL_DEVICE_PARTITION_PROPERTIES if device.max_sub_devices() == 0 => Info::of(0isize),
        CL_DEVICE_PARTITION_PROPERTIES => {
            Info::of([CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS])
        }
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => Info::of(0u64),
        CL_DEVICE_PARTITION_TYPE => {
            partition.map_or(Info::of(0isize), |partition| Info::of(&partition.properties))
        }
        CL_DEVICE_PARENT_DEVICE => Info::of(partition.map(|partition| &partition.parent)),
        CL_DEVICE_REFERENCE_COUNT => Info::of(partition.map_or(1, |_| device.reference_count())),
        _ => return None,
    })
}
