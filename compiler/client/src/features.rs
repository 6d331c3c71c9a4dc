//! The one table of versions, extensions and OpenCL C features, for devices and the offline compiler.

use crate::Language;

/// The newest OpenCL that a device can have, and the platform's own.
pub const NEWEST_VERSION: u32 = 310;

/// `CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE`.
pub const MAX_VARIABLE_SIZE: usize = 16 << 20;

bitflags::bitflags! {
    /// What tells devices apart in this table.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        const FP16 = 1 << 0;
        const FP64 = 1 << 1;
        const INT64_ATOMICS = 1 << 2;
        const IMAGES = 1 << 3;
        const SUB_GROUPS = 1 << 4;
        /// All of OpenCL C 2.0 that has no flag of its own.
        const OPENCL_C_2 = 1 << 5;
        const PIPES = 1 << 6;
        const DEVICE_ENQUEUE = 1 << 7;
        const PCI_ADDRESS = 1 << 8;
        const AMD = 1 << 9;
        const NVIDIA = 1 << 10;
        const DMA_BUFS = 1 << 11;
        const QUEUE_PRIORITIES = 1 << 12;
        const DEVICE_POINTERS = 1 << 16;
        /// A sub-group may wait for any other of its group.
        const INDEPENDENT_SUB_GROUPS = 1 << 18;
        /// Sub-groups can have 8 or 16 lanes. Programs that see Intel's extension count on that.
        const NARROW_SUB_GROUPS = 1 << 19;
    }
}

const ALWAYS: Features = Features::empty();
pub const HALF_ATOMICS: Features = Features::OPENCL_C_2.union(Features::FP16);
pub const DOUBLE_ATOMICS: Features =
    Features::OPENCL_C_2.union(Features::FP64).union(Features::INT64_ATOMICS);
const ALL_OF_2_0: Features =
    Features::OPENCL_C_2.union(Features::PIPES).union(Features::DEVICE_ENQUEUE);
/// All else that OpenCL 3.1 adds, every device has.
const ALL_OF_3_1: Features = Features::SUB_GROUPS;

/// A name, its version, and what a device needs to have it.
type Row = (&'static str, u32, Features);

const EXTENSIONS: &[Row] = &[
    ("cl_amd_device_attribute_query", 100, Features::AMD),
    ("cl_amd_media_ops", 100, Features::AMD),
    ("cl_amd_media_ops2", 100, Features::AMD),
    ("cl_ext_buffer_device_address", 102, Features::DEVICE_POINTERS),
    ("cl_ext_cxx_for_opencl", 100, Features::OPENCL_C_2),
    ("cl_ext_float_atomics", 100, Features::OPENCL_C_2),
    ("cl_ext_image_unorm_int_2_101010", 100, Features::IMAGES),
    ("cl_ext_immutable_memory_objects", 100, ALWAYS),
    ("cl_intel_required_subgroup_size", 100, Features::SUB_GROUPS),
    ("cl_intel_subgroups", 100, Features::NARROW_SUB_GROUPS),
    ("cl_intel_unified_shared_memory", 120, Features::DEVICE_POINTERS),
    ("cl_khr_3d_image_writes", 100, Features::IMAGES),
    ("cl_khr_byte_addressable_store", 100, ALWAYS),
    ("cl_khr_command_buffer", 98, ALWAYS),
    ("cl_khr_command_buffer_mutable_dispatch", 95, ALWAYS),
    ("cl_khr_create_command_queue", 100, ALWAYS),
    ("cl_khr_depth_images", 100, Features::IMAGES),
    ("cl_khr_device_uuid", 100, ALWAYS),
    ("cl_khr_expect_assume", 100, ALWAYS),
    ("cl_khr_extended_bit_ops", 100, ALWAYS),
    ("cl_khr_extended_versioning", 100, ALWAYS),
    ("cl_khr_external_memory", 101, Features::DMA_BUFS),
    ("cl_khr_external_memory_dma_buf", 100, Features::DMA_BUFS),
    ("cl_khr_external_semaphore", 101, ALWAYS),
    ("cl_khr_external_semaphore_sync_fd", 100, ALWAYS),
    ("cl_khr_fp16", 100, Features::FP16),
    ("cl_khr_fp64", 100, Features::FP64),
    ("cl_khr_gl_depth_images", 100, Features::IMAGES),
    ("cl_khr_gl_event", 100, ALWAYS),
    ("cl_khr_gl_msaa_sharing", 100, Features::IMAGES),
    ("cl_khr_gl_sharing", 100, ALWAYS),
    ("cl_khr_global_int32_base_atomics", 100, ALWAYS),
    ("cl_khr_global_int32_extended_atomics", 100, ALWAYS),
    ("cl_khr_icd", 200, ALWAYS),
    ("cl_khr_il_program", 100, ALWAYS),
    ("cl_khr_image2d_from_buffer", 100, Features::IMAGES),
    ("cl_khr_int64_base_atomics", 100, Features::INT64_ATOMICS),
    ("cl_khr_int64_extended_atomics", 100, Features::INT64_ATOMICS),
    ("cl_khr_integer_dot_product", 200, ALWAYS),
    ("cl_khr_kernel_clock", 100, ALWAYS),
    ("cl_khr_local_int32_base_atomics", 100, ALWAYS),
    ("cl_khr_local_int32_extended_atomics", 100, ALWAYS),
    ("cl_khr_pci_bus_info", 100, Features::PCI_ADDRESS),
    ("cl_khr_priority_hints", 100, Features::QUEUE_PRIORITIES),
    ("cl_khr_semaphore", 100, ALWAYS),
    ("cl_khr_spirv_linkonce_odr", 100, ALWAYS),
    ("cl_khr_spirv_no_integer_wrap_decoration", 100, ALWAYS),
    ("cl_khr_spirv_queries", 100, ALWAYS),
    ("cl_khr_subgroup_ballot", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroup_clustered_reduce", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroup_extended_types", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroup_non_uniform_arithmetic", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroup_non_uniform_vote", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroup_rotate", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroup_shuffle", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroup_shuffle_relative", 100, Features::SUB_GROUPS),
    ("cl_khr_subgroups", 100, Features::INDEPENDENT_SUB_GROUPS),
    ("cl_khr_suggested_local_work_size", 100, ALWAYS),
    ("cl_nv_device_attribute_query", 100, Features::NVIDIA),
    ("cl_nv_pragma_unroll", 100, Features::NVIDIA),
];

const C_FEATURES: &[Row] = &[
    ("__opencl_c_3d_image_writes", 300, Features::IMAGES),
    ("__opencl_c_atomic_order_acq_rel", 300, Features::OPENCL_C_2),
    ("__opencl_c_atomic_order_seq_cst", 300, Features::OPENCL_C_2),
    ("__opencl_c_atomic_scope_all_devices", 300, Features::OPENCL_C_2),
    ("__opencl_c_atomic_scope_device", 300, Features::OPENCL_C_2),
    ("__opencl_c_device_enqueue", 300, Features::DEVICE_ENQUEUE),
    ("__opencl_c_ext_fp16_global_atomic_add", 300, HALF_ATOMICS),
    ("__opencl_c_ext_fp16_global_atomic_load_store", 300, HALF_ATOMICS),
    ("__opencl_c_ext_fp16_global_atomic_min_max", 300, HALF_ATOMICS),
    ("__opencl_c_ext_fp16_local_atomic_add", 300, HALF_ATOMICS),
    ("__opencl_c_ext_fp16_local_atomic_load_store", 300, HALF_ATOMICS),
    ("__opencl_c_ext_fp16_local_atomic_min_max", 300, HALF_ATOMICS),
    ("__opencl_c_ext_fp32_global_atomic_add", 300, Features::OPENCL_C_2),
    ("__opencl_c_ext_fp32_global_atomic_min_max", 300, Features::OPENCL_C_2),
    ("__opencl_c_ext_fp32_local_atomic_add", 300, Features::OPENCL_C_2),
    ("__opencl_c_ext_fp32_local_atomic_min_max", 300, Features::OPENCL_C_2),
    ("__opencl_c_ext_fp64_global_atomic_add", 300, DOUBLE_ATOMICS),
    ("__opencl_c_ext_fp64_global_atomic_min_max", 300, DOUBLE_ATOMICS),
    ("__opencl_c_ext_fp64_local_atomic_add", 300, DOUBLE_ATOMICS),
    ("__opencl_c_ext_fp64_local_atomic_min_max", 300, DOUBLE_ATOMICS),
    ("__opencl_c_ext_image_unorm_int_2_101010", 300, Features::IMAGES),
    ("__opencl_c_fp64", 300, Features::FP64),
    ("__opencl_c_generic_address_space", 300, Features::OPENCL_C_2),
    ("__opencl_c_images", 300, Features::IMAGES),
    ("__opencl_c_int64", 300, ALWAYS),
    ("__opencl_c_integer_dot_product_input_4x8bit", 300, ALWAYS),
    ("__opencl_c_integer_dot_product_input_4x8bit_packed", 300, ALWAYS),
    ("__opencl_c_kernel_clock_scope_device", 300, ALWAYS),
    ("__opencl_c_kernel_clock_scope_sub_group", 300, ALWAYS),
    ("__opencl_c_kernel_clock_scope_work_group", 300, ALWAYS),
    ("__opencl_c_pipes", 300, Features::PIPES),
    ("__opencl_c_program_scope_global_variables", 300, Features::OPENCL_C_2),
    ("__opencl_c_read_write_images", 300, Features::IMAGES),
    ("__opencl_c_subgroups", 300, Features::SUB_GROUPS),
    ("__opencl_c_work_group_collective_functions", 300, Features::OPENCL_C_2),
];

const C_VERSIONS: &[Row] = &[
    ("OpenCL C", 100, ALWAYS),
    ("OpenCL C", 110, ALWAYS),
    ("OpenCL C", 120, ALWAYS),
    ("OpenCL C", 200, ALL_OF_2_0),
    ("OpenCL C", 300, ALWAYS),
    ("OpenCL C", 310, ALL_OF_3_1),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature {
    pub name: &'static str,
    /// Such as 120 for 1.2.
    pub version: u32,
}

impl Features {
    fn select(self, rows: &[Row]) -> Vec<Feature> {
        let rows = rows.iter().filter(|(.., needs)| self.contains(*needs));
        rows.map(|&(name, version, _)| Feature { name, version }).collect()
    }

    pub fn version(self) -> u32 {
        if self.contains(ALL_OF_3_1) { NEWEST_VERSION } else { 300 }
    }

    pub fn extensions(self) -> Vec<Feature> {
        self.select(EXTENSIONS)
    }

    pub fn c_features(self) -> Vec<Feature> {
        self.select(C_FEATURES)
    }

    pub fn c_versions(self) -> Vec<Feature> {
        self.select(C_VERSIONS)
    }

    pub fn language(self) -> Language {
        let names = |list: Vec<Feature>| list.iter().map(|item| item.name.to_owned()).collect();
        // Most programs that ask for 2.0 use only the parts of it that such a device has.
        let lenient = if self.contains(Self::OPENCL_C_2) { self | ALL_OF_2_0 } else { self };
        Language {
            device_version: self.version(),
            versions: lenient.c_versions().iter().map(|c| c.version).collect(),
            extensions: names(self.extensions()),
            features: names(self.c_features()),
        }
    }
}
