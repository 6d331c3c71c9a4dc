//! The one table of what a device offers, computed from its screen's caps.

use opencl_sys::{cl_version, make_version};
use trefoil_compiler::Language;

use super::Device;

/// The OpenCL version of the platform and of every device.
pub const API_VERSION: cl_version = make_version(3, 0, 0);

const V1: cl_version = make_version(1, 0, 0);
const V3: cl_version = make_version(3, 0, 0);

/// A name, its version, and the devices that have it.
type Row = (&'static str, cl_version, fn(&Device) -> bool);

fn always(_: &Device) -> bool {
    true
}

fn opencl_c_2(device: &Device) -> bool {
    device.caps().opencl_c_2
}

pub fn half_atomics(device: &Device) -> bool {
    opencl_c_2(device) && device.caps().fp16
}

pub fn double_atomics(device: &Device) -> bool {
    opencl_c_2(device) && device.caps().fp64 && device.caps().int64_atomics
}

/// `cl_khr_subgroups` is not among them, as it requires independent forward progress.
const EXTENSIONS: &[Row] = &[
    ("cl_amd_device_attribute_query", V1, |device| device.screen.identity().board.is_some()),
    ("cl_nv_device_attribute_query", V1, |device| {
        device.screen.identity().multiprocessor.is_some()
    }),
    ("cl_ext_float_atomics", V1, opencl_c_2),
    ("cl_khr_3d_image_writes", V1, Device::has_images),
    ("cl_khr_byte_addressable_store", V1, always),
    ("cl_khr_create_command_queue", V1, always),
    ("cl_khr_depth_images", V1, Device::has_images),
    ("cl_khr_device_uuid", V1, |device| device.screen.identity().uuid.is_some()),
    ("cl_khr_extended_bit_ops", V1, always),
    ("cl_khr_extended_versioning", V1, always),
    ("cl_khr_fp16", V1, |device| device.caps().fp16),
    ("cl_khr_fp64", V1, |device| device.caps().fp64),
    ("cl_khr_global_int32_base_atomics", V1, always),
    ("cl_khr_global_int32_extended_atomics", V1, always),
    ("cl_khr_icd", V1, always),
    ("cl_khr_image2d_from_buffer", V1, Device::has_images),
    ("cl_khr_int64_base_atomics", V1, |device| device.caps().int64_atomics),
    ("cl_khr_int64_extended_atomics", V1, |device| device.caps().int64_atomics),
    ("cl_khr_integer_dot_product", make_version(2, 0, 0), always),
    ("cl_khr_local_int32_base_atomics", V1, always),
    ("cl_khr_local_int32_extended_atomics", V1, always),
    ("cl_khr_pci_bus_info", V1, |device| device.screen.identity().pci_address.is_some()),
    ("cl_khr_subgroup_ballot", V1, Device::has_sub_groups),
    ("cl_khr_subgroup_clustered_reduce", V1, Device::has_sub_groups),
    ("cl_khr_subgroup_extended_types", V1, Device::has_sub_groups),
    ("cl_khr_subgroup_non_uniform_arithmetic", V1, Device::has_sub_groups),
    ("cl_khr_subgroup_non_uniform_vote", V1, Device::has_sub_groups),
    ("cl_khr_subgroup_rotate", V1, Device::has_sub_groups),
    ("cl_khr_subgroup_shuffle", V1, Device::has_sub_groups),
    ("cl_khr_subgroup_shuffle_relative", V1, Device::has_sub_groups),
    ("cl_khr_suggested_local_work_size", V1, always),
];

const C_FEATURES: &[Row] = &[
    ("__opencl_c_3d_image_writes", V3, Device::has_images),
    ("__opencl_c_atomic_order_acq_rel", V3, opencl_c_2),
    ("__opencl_c_atomic_order_seq_cst", V3, opencl_c_2),
    ("__opencl_c_atomic_scope_all_devices", V3, opencl_c_2),
    ("__opencl_c_atomic_scope_device", V3, opencl_c_2),
    ("__opencl_c_ext_fp16_global_atomic_add", V3, half_atomics),
    ("__opencl_c_ext_fp16_global_atomic_load_store", V3, half_atomics),
    ("__opencl_c_ext_fp16_global_atomic_min_max", V3, half_atomics),
    ("__opencl_c_ext_fp16_local_atomic_add", V3, half_atomics),
    ("__opencl_c_ext_fp16_local_atomic_load_store", V3, half_atomics),
    ("__opencl_c_ext_fp16_local_atomic_min_max", V3, half_atomics),
    ("__opencl_c_ext_fp32_global_atomic_add", V3, opencl_c_2),
    ("__opencl_c_ext_fp32_global_atomic_min_max", V3, opencl_c_2),
    ("__opencl_c_ext_fp32_local_atomic_add", V3, opencl_c_2),
    ("__opencl_c_ext_fp32_local_atomic_min_max", V3, opencl_c_2),
    ("__opencl_c_ext_fp64_global_atomic_add", V3, double_atomics),
    ("__opencl_c_ext_fp64_global_atomic_min_max", V3, double_atomics),
    ("__opencl_c_ext_fp64_local_atomic_add", V3, double_atomics),
    ("__opencl_c_ext_fp64_local_atomic_min_max", V3, double_atomics),
    ("__opencl_c_fp64", V3, |device| device.caps().fp64),
    ("__opencl_c_generic_address_space", V3, opencl_c_2),
    ("__opencl_c_images", V3, Device::has_images),
    ("__opencl_c_int64", V3, always),
    ("__opencl_c_integer_dot_product_input_4x8bit", V3, always),
    ("__opencl_c_integer_dot_product_input_4x8bit_packed", V3, always),
    ("__opencl_c_pipes", V3, |device| device.caps().pipes),
    ("__opencl_c_program_scope_global_variables", V3, opencl_c_2),
    ("__opencl_c_read_write_images", V3, Device::has_images),
    ("__opencl_c_subgroups", V3, Device::has_sub_groups),
    ("__opencl_c_work_group_collective_functions", V3, opencl_c_2),
];

/// OpenCL C 2.0 is not among them, as it requires device-side enqueue.
const C_VERSIONS: &[Row] = &[
    ("OpenCL C", make_version(1, 0, 0), always),
    ("OpenCL C", make_version(1, 1, 0), always),
    ("OpenCL C", make_version(1, 2, 0), always),
    ("OpenCL C", make_version(3, 0, 0), always),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature {
    pub name: &'static str,
    pub version: cl_version,
}

fn select(rows: &[Row], keep: impl Fn(fn(&Device) -> bool) -> bool) -> Vec<Feature> {
    let rows = rows.iter().filter(|(.., has)| keep(*has));
    rows.map(|&(name, version, _)| Feature { name, version }).collect()
}

pub fn extensions(device: &Device) -> Vec<Feature> {
    select(EXTENSIONS, |has| has(device))
}

/// Those that all devices have.
pub fn platform_extensions(devices: &[std::sync::Arc<Device>]) -> Vec<Feature> {
    if devices.is_empty() {
        return vec![Feature { name: "cl_khr_icd", version: V1 }];
    }
    select(EXTENSIONS, |has| devices.iter().all(|device| has(device)))
}

pub fn c_features(device: &Device) -> Vec<Feature> {
    select(C_FEATURES, |has| has(device))
}

pub fn c_versions(device: &Device) -> Vec<Feature> {
    select(C_VERSIONS, |has| has(device))
}

pub fn language(device: &Device) -> Language {
    let number = |version| {
        opencl_sys::version_major(version) * 100 + opencl_sys::version_minor(version) * 10
    };
    let names = |list: Vec<Feature>| list.iter().map(|item| item.name.to_owned()).collect();
    let mut versions: Vec<_> = c_versions(device).iter().map(|c| number(c.version)).collect();
    // Most programs that ask for 2.0 use only the parts of it that such a device has.
    versions.extend(opencl_c_2(device).then_some(200));
    versions.sort_unstable();
    Language {
        device_version: number(API_VERSION),
        versions,
        extensions: names(extensions(device)),
        features: names(c_features(device)),
    }
}
