//! What a device offers follows from its screen's caps, by the compiler's table.

use std::sync::Arc;

use opencl_sys::{cl_version, make_version};
use trefoil_compiler::features::{Feature, Features};
use trefoil_compiler::spirv::NEWEST_MINOR_VERSION;

use super::Device;

pub(super) fn of(device: &Device) -> Features {
    let (caps, identity) = (device.caps(), device.screen.identity());
    let flags = [
        (caps.fp16, Features::FP16),
        (caps.fp64, Features::FP64),
        (caps.int64_atomics, Features::INT64_ATOMICS),
        (device.has_images(), Features::IMAGES),
        (device.has_sub_groups(), Features::SUB_GROUPS),
        (caps.independent_sub_groups, Features::INDEPENDENT_SUB_GROUPS),
        ([8, 16].iter().all(|it| caps.sub_group_sizes.contains(it)), Features::NARROW_SUB_GROUPS),
        (caps.opencl_c_2, Features::OPENCL_C_2),
        (caps.imports_dma_bufs, Features::DMA_BUFS),
        (caps.device_pointers, Features::DEVICE_POINTERS),
        (caps.queue_priorities, Features::QUEUE_PRIORITIES),
        (caps.pipes, Features::PIPES),
        (caps.device_enqueue, Features::DEVICE_ENQUEUE),
        (identity.pci_address.is_some(), Features::PCI_ADDRESS),
        (identity.amd_attributes.is_some(), Features::AMD),
        (identity.nvidia_attributes.is_some(), Features::NVIDIA),
    ];
    flags.into_iter().filter_map(|(has, flag)| has.then_some(flag)).collect()
}

/// The platform's extensions, which are those that all its devices have.
pub fn platform_extensions(devices: &[Arc<Device>]) -> Vec<Feature> {
    let common = devices.iter().map(|device| device.features).reduce(Features::intersection);
    common.map_or(vec![Feature { name: "cl_khr_icd", version: 200 }], Features::extensions)
}

pub fn intermediate_languages() -> Vec<Feature> {
    let feature = |minor| Feature { name: "SPIR-V", version: 100 + 10 * minor };
    (0..=NEWEST_MINOR_VERSION).map(feature).collect()
}

/// Packs a version such as 120 into a `cl_version`.
pub fn packed(version: u32) -> cl_version {
    make_version(version / 100, version / 10 % 10, version % 10)
}
