use trefoil_tests::*;

#[test]
fn the_platform_names_itself() {
    let text = |name| query!(clGetPlatformInfo(platform(), name)).text();
    assert!(text(CL_PLATFORM_VERSION).starts_with("OpenCL 3.1 "));
    assert_eq!(text(CL_PLATFORM_ICD_SUFFIX_KHR), "MESA");
    assert!(text(CL_PLATFORM_EXTENSIONS).split(' ').any(|name| name == "cl_khr_icd"));
    // Applications work around old faults of any device whose version holds this word.
    assert!(!Fixture::new().device_info(CL_DEVICE_VERSION).text().contains("Mesa"));
}

#[test]
fn every_device_query_of_opencl_3_is_answered_with_its_type_s_size() {
    let fixture = Fixture::new();
    let unassigned = [0x105f, 0x106a, 0x106b, 0x106c, 0x106d, 0x106e];
    for name in (CL_DEVICE_TYPE..=CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED)
        .filter(|name| !unassigned.contains(name))
    {
        assert!(try_query!(clGetDeviceInfo(fixture.device(), name)).is_ok(), "{name:#x}");
    }
    let sizes = [
        (CL_DEVICE_TYPE, 8),
        (CL_DEVICE_MAX_WORK_ITEM_SIZES, 24),
        (CL_DEVICE_MAX_WORK_GROUP_SIZE, 8),
        (CL_DEVICE_IMAGE2D_MAX_WIDTH, 8),
        (CL_DEVICE_IMAGE_SUPPORT, 4),
        (CL_DEVICE_MAX_PARAMETER_SIZE, 8),
        (CL_DEVICE_MEM_BASE_ADDR_ALIGN, 4),
        (CL_DEVICE_SINGLE_FP_CONFIG, 8),
        (CL_DEVICE_LOCAL_MEM_TYPE, 4),
        (CL_DEVICE_PROFILING_TIMER_RESOLUTION, 8),
        (CL_DEVICE_EXECUTION_CAPABILITIES, 8),
        (CL_DEVICE_PARTITION_AFFINITY_DOMAIN, 8),
        (CL_DEVICE_SVM_CAPABILITIES, 8),
        (CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, 8),
        (CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, 8),
        (CL_DEVICE_PIPE_MAX_PACKET_SIZE, 4),
    ];
    for (name, size) in sizes {
        assert_eq!(fixture.device_info(name).0.len(), size, "{name:#x}");
    }
}

#[test]
fn a_query_refuses_an_unknown_name_and_too_little_room() {
    let device = devices()[0];
    assert_eq!(try_query!(clGetDeviceInfo(device, 0)), Err(CL_INVALID_VALUE));
    let mut room = [0xffu8; 8];
    fails!(
        CL_INVALID_VALUE,
        clGetDeviceInfo(device, CL_DEVICE_TYPE, 7, output(&mut room), null_mut())
    );
    assert_eq!(room, [0xff; 8]);
}

#[test]
fn devices_are_found_by_type() {
    let find = |types| {
        let mut count = 99;
        (call!(clGetDeviceIDs(platform(), types, 0, null_mut(), &raw mut count)), count)
    };
    assert_eq!(find(CL_DEVICE_TYPE_DEFAULT), (CL_SUCCESS, 1));
    assert_eq!(find(CL_DEVICE_TYPE_CUSTOM), (CL_DEVICE_NOT_FOUND, 0));
    assert_eq!(find(1 << 20).0, CL_INVALID_DEVICE_TYPE);
    fails!(
        CL_INVALID_VALUE,
        clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, [null_mut()].as_mut_ptr(), null_mut())
    );
}

#[test]
fn the_timers_run_forward() {
    let (device, mut times) = (devices()[0], [0u64; 3]);
    ok!(clGetDeviceAndHostTimer(device, &raw mut times[0], &raw mut times[1]));
    ok!(clGetHostTimer(device, &raw mut times[2]));
    assert!(times[0] > 0 && times[1] > 0 && times[2] >= times[1]);
    fails!(CL_INVALID_VALUE, clGetHostTimer(device, null_mut()));
}

fn partition(device: cl_device_id, properties: &[isize]) -> Result<Vec<Owned>, cl_int> {
    let (mut parts, mut count) = (vec![null_mut(); 4096], 0);
    match call!(clCreateSubDevices(
        device,
        properties.as_ptr(),
        4096,
        parts.as_mut_ptr(),
        &raw mut count
    )) {
        CL_SUCCESS => Ok(parts.into_iter().take(count as usize).map(Owned::device).collect()),
        code => Err(code),
    }
}

#[test]
fn sub_devices_share_a_buffer_and_know_their_origin() {
    let fixture = Fixture::new();
    let (device, units) =
        (fixture.device(), fixture.device_info(CL_DEVICE_MAX_COMPUTE_UNITS).get::<u32>() as isize);
    if fixture.device_info(CL_DEVICE_PARTITION_MAX_SUB_DEVICES).get::<u32>() == 0 {
        assert_eq!(
            partition(device, &[CL_DEVICE_PARTITION_EQUALLY, 1, 0]).unwrap_err(),
            CL_INVALID_VALUE
        );
        fixture.only_if(false, if units > 1 { "sub-devices" } else { "a second compute unit" });
        return;
    }
    assert_eq!(
        partition(device, &[CL_DEVICE_PARTITION_EQUALLY, 1, 0]).unwrap().len(),
        units as usize
    );
    assert_eq!(
        partition(device, &[CL_DEVICE_PARTITION_EQUALLY, 0, 0]).unwrap_err(),
        CL_INVALID_VALUE
    );
    let whole = [CL_DEVICE_PARTITION_EQUALLY, units, 0];
    assert_eq!(partition(device, &whole).unwrap_err(), CL_DEVICE_PARTITION_FAILED);
    let more = [CL_DEVICE_PARTITION_EQUALLY, units + 1, 0];
    assert_eq!(partition(device, &more).unwrap_err(), CL_INVALID_DEVICE_PARTITION_COUNT);
    let too_many = [CL_DEVICE_PARTITION_BY_COUNTS, units, 1, 0, 0];
    assert_eq!(partition(device, &too_many).unwrap_err(), CL_INVALID_DEVICE_PARTITION_COUNT);

    let by_counts = [CL_DEVICE_PARTITION_BY_COUNTS, 1, units - 1, 0, 0];
    let parts = partition(device, &by_counts).unwrap();
    assert_eq!(
        query!(clGetDeviceInfo(*parts[1], CL_DEVICE_MAX_COMPUTE_UNITS)).get::<u32>(),
        units as u32 - 1
    );
    assert_eq!(query!(clGetDeviceInfo(*parts[0], CL_DEVICE_PARENT_DEVICE)).handle(), device);
    assert_eq!(
        query!(clGetDeviceInfo(*parts[0], CL_DEVICE_PARTITION_TYPE)).list::<isize>(),
        by_counts
    );
    crate::contexts::take_turns(&[*parts[0], *parts[1]]);

    let family = Fixture::over(&[*parts[0], device]);
    let (program, out) =
        (family.source("kernel void test(global int *a) { *a = 5; }"), family.buffer(&[0]));
    ok!(clBuildProgram(*program, 1, &device, null(), None, null_mut()));
    let status = query!(clGetProgramBuildInfo(*program, *parts[0], CL_PROGRAM_BUILD_STATUS));
    assert_eq!(status.get::<i32>(), CL_BUILD_SUCCESS, "a parent's build serves its sub-devices");
    family.run(&kernel_of(&program, "test"), &[Arg::Object(&out)], &[1], &[]);
    assert_eq!(family.read::<i32>(&out), [5]);
}

#[test]
#[should_panic(expected = "api.toml does not list")]
fn a_skip_that_the_expectations_do_not_list_fails() {
    Fixture::with("cl_no_such_extension");
}
