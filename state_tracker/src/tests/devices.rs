//! What the API makes of a screen's caps.

use std::ptr::null_mut;

use trefoil_pipe::{HostMemoryAccess, ImageCaps};

use super::*;
use crate::api::DISPATCH;
use crate::object::Object;

/// Calls an entry point through the dispatch table.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        // SAFETY: the tests pass live handles, and pointers to enough room.
        unsafe { DISPATCH.$name.unwrap()($($argument),*) }
    };
}

/// The error code of a call that makes an object, which is leaked.
macro_rules! creation_code {
    ($name:ident($($argument:expr),*)) => {{
        let mut code = 1;
        let _handle = call!($name($($argument,)* &raw mut code));
        code
    }};
}

fn info(rig: &Rig, name: cl_device_info) -> Vec<u8> {
    let (mut bytes, mut size) = (vec![0u8; 4096], 0);
    let device = rig.context.devices[0].handle();
    assert_eq!(
        call!(clGetDeviceInfo(device, name, 4096, bytes.as_mut_ptr().cast(), &raw mut size)),
        CL_SUCCESS
    );
    bytes.truncate(size);
    bytes
}

#[test]
fn limits_under_the_opencl_minimum_are_reported_and_kept() {
    let rig = Rig::gpus(1);
    assert_eq!(info(&rig, CL_DEVICE_MAX_MEM_ALLOC_SIZE), (1u64 << 20).to_ne_bytes());
    assert_eq!(info(&rig, CL_DEVICE_LOCAL_MEM_SIZE), (1u64 << 12).to_ne_bytes());
    assert_eq!(info(&rig, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE), (1u64 << 10).to_ne_bytes());
    assert_eq!(info(&rig, CL_DEVICE_MAX_PARAMETER_SIZE), 256usize.to_ne_bytes());
    let context = rig.context.handle();
    assert_eq!(creation_code!(clCreateBuffer(context, 0, 1 << 20, null_mut())), CL_SUCCESS);
    assert_eq!(
        creation_code!(clCreateBuffer(context, 0, (1 << 20) + 1, null_mut())),
        CL_INVALID_BUFFER_SIZE
    );
}

#[test]
fn a_buffer_that_only_a_larger_device_can_hold_fails_on_the_smaller() {
    let rig =
        Rig::new([mock::caps(), ComputeCaps { max_allocation_size: 2 << 20, ..mock::caps() }]);
    let buffer = rig.buffer(CL_MEM_COPY_HOST_PTR, &vec![0; 2 << 20]);
    let code =
        |queue: &Arc<Queue>| Operand::whole(queue, buffer.clone()).err().map(|error| error.code);
    assert_eq!(
        rig.queues.iter().map(code).collect::<Vec<_>>(),
        [Some(CL_MEM_OBJECT_ALLOCATION_FAILURE), None]
    );
}

#[test]
fn identity_gives_the_pci_address_and_the_uuid() {
    let rig = Rig::gpus(1);
    assert_eq!(info(&rig, CL_DEVICE_PCI_BUS_INFO_KHR), bytemuck::bytes_of(&[1u32, 2, 3, 4]));
    assert_eq!(info(&rig, CL_DEVICE_UUID_KHR), [7; 16]);
    let extensions = String::from_utf8(info(&rig, CL_DEVICE_EXTENSIONS)).unwrap();
    assert!(
        extensions.contains("cl_khr_pci_bus_info") && extensions.contains("cl_khr_device_uuid")
    );
}

#[test]
fn the_language_follows_the_caps() {
    let language = |caps| Device::new(MockScreen::new(caps)).features.language();
    let poor = language(mock::caps());
    assert!(poor.features.contains(&"__opencl_c_int64".into()));
    assert_eq!((poor.device_version, poor.versions), (300, vec![100, 110, 120, 300]));
    assert!(!poor.extensions.contains(&"cl_khr_fp64".into()));

    let images = Some(ImageCaps {
        max_2d_size: 1,
        max_3d_size: 1,
        max_array_size: 1,
        max_buffer_size: 1,
        alignment: 1,
        packed_formats: false,
    });
    let rich = language(ComputeCaps { fp64: true, opencl_c_2: true, images, ..mock::caps() });
    assert!(rich.extensions.contains(&"cl_khr_fp64".into()) && rich.versions.contains(&200));
    for feature in ["__opencl_c_fp64", "__opencl_c_images", "__opencl_c_generic_address_space"] {
        let has = [&poor.features, &rich.features].map(|list| list.contains(&feature.into()));
        assert_eq!(has, [false, true], "{feature}");
    }
}

#[test]
fn only_its_own_cap_gives_a_device_enqueue() {
    for device_enqueue in [false, true] {
        let host_memory = HostMemoryAccess::System;
        let rig = Rig::new([ComputeCaps {
            device_enqueue,
            host_memory,
            opencl_c_2: true,
            ..mock::caps()
        }]);
        let language = rig.context.devices[0].features.language();
        assert_eq!(language.features.contains(&"__opencl_c_device_enqueue".into()), device_enqueue);
        assert_eq!(info(&rig, CL_DEVICE_MAX_ON_DEVICE_QUEUES) != [0; 4], device_enqueue);
    }
}

#[test]
fn absent_features_answer_as_the_specification_says() {
    let rig = Rig::gpus(1);
    let (context, queue) = (rig.context.handle(), rig.queues[0].handle());
    assert_eq!(info(&rig, CL_DEVICE_SVM_CAPABILITIES), [0; 8]);
    assert_eq!(info(&rig, CL_DEVICE_IMAGE2D_MAX_WIDTH), [0; 8]);
    assert_eq!(info(&rig, CL_DEVICE_MAX_NUM_SUB_GROUPS), [0; 4]);
    assert!(call!(clSVMAlloc(context, 0, 64, 0)).is_null());
    let null = std::ptr::null::<u8>();
    assert_eq!(
        call!(clEnqueueSVMUnmap(queue, context, 0, null.cast(), null_mut())),
        CL_INVALID_OPERATION
    );
    assert_eq!(creation_code!(clCreatePipe(context, 0, 4, 4, null.cast())), CL_INVALID_OPERATION);
    assert_eq!(
        creation_code!(clCreateSamplerWithProperties(context, null.cast())),
        CL_INVALID_OPERATION
    );
    assert_eq!(
        creation_code!(clCreateImage(context, 0, null.cast(), null.cast(), null_mut())),
        CL_INVALID_OPERATION
    );
    let mut count = 1;
    let code = call!(clGetSupportedImageFormats(
        context,
        0,
        CL_MEM_OBJECT_IMAGE2D,
        0,
        null_mut(),
        &raw mut count
    ));
    assert_eq!((code, count), (CL_SUCCESS, 0));
}

#[test]
fn a_remote_device_has_only_coarse_grained_svm() {
    let rig = Rig::new([ComputeCaps { host_memory: HostMemoryAccess::Remote, ..mock::caps() }]);
    assert_eq!(
        info(&rig, CL_DEVICE_SVM_CAPABILITIES),
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER.to_ne_bytes()
    );
    assert!(!call!(clSVMAlloc(rig.context.handle(), 0, 100, 0)).is_null());
    assert!(
        call!(clSVMAlloc(rig.context.handle(), CL_MEM_SVM_FINE_GRAIN_BUFFER, 100, 0)).is_null()
    );
}
