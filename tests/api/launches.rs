use trefoil_tests::*;

/// Counts each work-item's visits, and notes the last one's offset id and the enqueued local size.
const VISIT: &str = "
    kernel void test(global int *visits, global ulong *seen) {
        size_t index = 0;
        for (int d = 2; d >= 0; d--) index = index * get_global_size(d) + get_global_id(d) - get_global_offset(d);
        visits[index]++;
        if (index == 0)
            for (int d = 0; d < 3; d++) { seen[d] = get_global_id(d); seen[3 + d] = get_local_size(d); }
    }";

#[test]
fn every_work_item_runs_once_in_the_suggested_groups() {
    let fixture = Fixture::new();
    let kernel = fixture.kernel(VISIT, "");
    let suggest = call!(clGetExtensionFunctionAddressForPlatform(
        platform(),
        c"clGetKernelSuggestedLocalWorkSizeKHR".as_ptr()
    ));
    // SAFETY: this is the type of the function with that name.
    let suggest = unsafe {
        std::mem::transmute::<*mut c_void, clGetKernelSuggestedLocalWorkSizeKHR_t>(suggest)
    }
    .unwrap();
    for global in [&[1][..], &[10_007], &[65_536], &[33, 65], &[5, 7, 130]] {
        let (count, dimensions, offset) = (global.iter().product(), global.len(), [3, 1 << 33, 9]);
        let (visits, seen) = (fixture.buffer(&vec![0; count]), fixture.buffer(&[0usize; 6]));
        set_arguments(&kernel, &[Arg::Object(&visits), Arg::Object(&seen)]);
        let mut expected = [0, 0, 0, 1, 1, 1];
        expected[..dimensions].copy_from_slice(&offset[..dimensions]);
        ok!(suggest(
            *fixture.queue,
            *kernel,
            dimensions as u32,
            offset.as_ptr(),
            global.as_ptr(),
            expected[3..].as_mut_ptr()
        ));
        fixture.launch_from(&kernel, &offset[..dimensions], global, &[]).unwrap();
        assert!(fixture.read::<i32>(&visits) == vec![1; count], "{global:?}");
        assert_eq!(fixture.read::<usize>(&seen), expected);
    }
}

#[test]
fn the_last_group_may_be_short_in_opencl_c_3() {
    let fixture = Fixture::new();
    let allowed =
        fixture.device_info(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT).get::<u32>() == CL_TRUE;
    let (kernel, visits, seen) = (
        fixture.kernel(VISIT, "-cl-std=CL3.0"),
        fixture.buffer(&[0; 70]),
        fixture.buffer(&[0u64; 6]),
    );
    set_arguments(&kernel, &[Arg::Object(&visits), Arg::Object(&seen)]);
    assert_eq!(
        fixture.launch(&kernel, &[10, 7], &[4, 4]).err(),
        (!allowed).then_some(CL_INVALID_WORK_GROUP_SIZE)
    );
    assert_eq!(fixture.read::<i32>(&visits), [i32::from(allowed); 70]);
}

#[test]
fn grids_are_checked() {
    let fixture = Fixture::new();
    let kernel = fixture.kernel("kernel void test(void) {}", "");
    let side = fixture.device_info(CL_DEVICE_MAX_WORK_ITEM_SIZES).list::<usize>()[0];
    let cases: [(&[usize], &[usize], _); 7] = [
        (&[], &[], CL_INVALID_WORK_DIMENSION),
        (&[1; 4], &[], CL_INVALID_WORK_DIMENSION),
        (&[1 << 32; 2], &[], CL_INVALID_GLOBAL_WORK_SIZE),
        (&[10], &[3], CL_INVALID_WORK_GROUP_SIZE),
        (&[10], &[0], CL_INVALID_WORK_GROUP_SIZE),
        (&[side, 2], &[side, 2], CL_INVALID_WORK_GROUP_SIZE),
        (&[side + 1], &[side + 1], CL_INVALID_WORK_ITEM_SIZE),
    ];
    for (global, local, code) in cases {
        assert_eq!(
            fixture.launch(&kernel, global, local).unwrap_err(),
            code,
            "{global:?} in {local:?}"
        );
    }
    let past_the_end =
        enqueue!(clEnqueueNDRangeKernel(*fixture.queue, *kernel, 1, &usize::MAX, &2, null()));
    assert_eq!(past_the_end.unwrap_err(), CL_INVALID_GLOBAL_OFFSET);
    assert_eq!(wait(&fixture.launch(&kernel, &[8, 0], &[]).unwrap()), CL_COMPLETE);
}

#[test]
fn a_required_size_is_used_when_none_is_given() {
    let fixture = Fixture::new();
    let kernel =
        fixture.kernel(format!("__attribute__((reqd_work_group_size(3, 2, 1))) {VISIT}"), "");
    let (visits, seen) = (fixture.buffer(&[0; 36]), fixture.buffer(&[0u64; 6]));
    fixture.run(&kernel, &[Arg::Object(&visits), Arg::Object(&seen)], &[6, 6], &[]);
    assert_eq!(fixture.read::<u64>(&seen)[3..], [3, 2, 1]);
    assert_eq!(fixture.launch(&kernel, &[6, 6], &[2, 3]).unwrap_err(), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(
        enqueue!(clEnqueueTask(*fixture.queue, *kernel)).unwrap_err(),
        CL_INVALID_WORK_GROUP_SIZE
    );
}

#[test]
fn a_native_kernel_gets_a_copy_of_its_arguments_with_pointers_for_buffers() {
    unsafe extern "C" fn store(arguments: *mut c_void) {
        // SAFETY: the arguments are a value and a buffer that holds one.
        unsafe {
            let [value, buffer] = arguments.cast::<[usize; 2]>().read();
            (buffer as *mut usize).write(value);
        }
    }
    let fixture = Fixture::new();
    let is_native = fixture.device_info(CL_DEVICE_EXECUTION_CAPABILITIES).get::<u64>()
        & CL_EXEC_NATIVE_KERNEL
        != 0;
    let (buffer, gate) = (fixture.buffer(&[0usize]), fixture.user_event());
    let mut arguments = [42, *buffer as usize];
    let mut locations = [input(&arguments[1..])];
    let event = enqueue!(clEnqueueNativeKernel(*fixture.queue, Some(store), output(&mut arguments), 16, 1, &*buffer, locations.as_mut_ptr()) after [*gate]);
    assert_eq!(event.err(), (!is_native).then_some(CL_INVALID_OPERATION));
    arguments.fill(0);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(fixture.read::<usize>(&buffer), [if is_native { 42 } else { 0 }]);
}
