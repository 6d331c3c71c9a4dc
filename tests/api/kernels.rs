use trefoil_tests::*;

const ARGUMENTS: &str = "
    __attribute__((reqd_work_group_size(4, 2, 1)))
    kernel void test(global const int *restrict in, local float4 *scratch, uint count) {}
    kernel void other(void) {}";

#[test]
fn kernels_are_listed_and_found_by_name() {
    let fixture = Fixture::new();
    let program = fixture.program(ARGUMENTS, "");
    assert_eq!(query!(clGetProgramInfo(*program, CL_PROGRAM_KERNEL_NAMES)).text(), "test;other");
    assert_eq!(create!(clCreateKernel(*program, c"tes".as_ptr())), Err(CL_INVALID_KERNEL_NAME));
    let mut kernels = [null_mut(); 2];
    fails!(
        CL_INVALID_VALUE,
        clCreateKernelsInProgram(*program, 1, kernels.as_mut_ptr(), null_mut())
    );
    ok!(clCreateKernelsInProgram(*program, 2, kernels.as_mut_ptr(), null_mut()));
    let counts = kernels
        .map(Owned::kernel)
        .map(|kernel| query!(clGetKernelInfo(*kernel, CL_KERNEL_NUM_ARGS)).get::<u32>());
    assert_eq!(counts, [3, 0]);
    assert_eq!(build(&program, ""), CL_SUCCESS, "no failed call has left a kernel attached");
}

#[test]
fn argument_information_is_there_on_request() {
    let fixture = Fixture::new();
    let kernel = fixture.kernel(ARGUMENTS, "-cl-kernel-arg-info");
    let info = |index, name| query!(clGetKernelArgInfo(*kernel, index, name));
    assert_eq!(
        [info(1, CL_KERNEL_ARG_TYPE_NAME).text(), info(2, CL_KERNEL_ARG_NAME).text()],
        ["float4*", "count"]
    );
    assert_eq!(info(1, CL_KERNEL_ARG_ADDRESS_QUALIFIER).get::<u32>(), CL_KERNEL_ARG_ADDRESS_LOCAL);
    assert_eq!(
        info(0, CL_KERNEL_ARG_TYPE_QUALIFIER).get::<u64>(),
        u64::from(CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT)
    );
    assert_eq!(
        try_query!(clGetKernelArgInfo(*kernel, 3, CL_KERNEL_ARG_NAME)),
        Err(CL_INVALID_ARG_INDEX)
    );
}

#[test]
fn arguments_are_checked_against_their_declarations() {
    let fixture = Fixture::new();
    let (kernel, buffer) = (fixture.kernel(ARGUMENTS, ""), fixture.buffer(&[0]));
    let (buffer, queue) = ([*buffer], [*fixture.queue]);
    let cases = [
        (3, 4, input(&buffer), CL_INVALID_ARG_INDEX),
        (0, 4, input(&buffer), CL_INVALID_ARG_SIZE),
        (0, 8, input(&queue), CL_INVALID_MEM_OBJECT),
        (0, 8, null(), CL_SUCCESS),
        (1, 16, input(&buffer), CL_INVALID_ARG_VALUE),
        (1, 0, null(), CL_SUCCESS),
        (1, 1000, null(), CL_SUCCESS),
        (2, 8, input(&buffer), CL_INVALID_ARG_SIZE),
        (2, 4, null(), CL_INVALID_ARG_VALUE),
    ];
    for (index, size, value, code) in cases {
        assert_eq!(
            call!(clSetKernelArg(*kernel, index, size, value)),
            code,
            "argument {index} of {size} bytes"
        );
    }
    assert_eq!(fixture.launch(&kernel, &[4, 2], &[]).unwrap_err(), CL_INVALID_KERNEL_ARGS);
    let info = |name| query!(clGetKernelWorkGroupInfo(*kernel, null_mut(), name));
    assert_eq!(info(CL_KERNEL_LOCAL_MEM_SIZE).get::<u64>(), 1000);
    assert_eq!(info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).list::<usize>(), [4, 2, 1]);
}

#[test]
fn every_kind_of_argument_arrives() {
    let fixture = Fixture::new();
    let source = "
        typedef struct { char tag; long value; short tail[3]; } Record;
        kernel void test(global long *out, char small, Record record, int3 vector, local long *a, local long *b,
                         constant int *table, global int *none) {
            *a = 100; *b = 200;
            barrier(CLK_LOCAL_MEM_FENCE);
            long seen[] = { small, record.tag, record.value, record.tail[2], vector.z, *a + *b, table[1], none == 0 };
            for (int i = 0; i < 8; i++) out[i] = seen[i];
        }";
    let (out, table) = (fixture.buffer(&[0i64; 8]), fixture.buffer(&[5, 6]));
    let arguments = [
        Arg::Object(&out),
        Arg::value(&-3i8),
        Arg::value(&[7i64, 1 << 40, 9 << 32]),
        Arg::value(&[1, 2, 3, 0]),
        Arg::Local(8),
        Arg::Local(8),
        Arg::Object(&table),
        Arg::value(&0usize),
    ];
    fixture.run(&fixture.kernel(source, ""), &arguments, &[1], &[]);
    assert_eq!(fixture.read::<i64>(&out), [-3, 7, 1 << 40, 9, 3, 300, 6, 1]);
}

#[test]
fn a_launch_and_a_clone_keep_the_arguments_of_their_moment() {
    let fixture = Fixture::new();
    let kernel =
        fixture.kernel("kernel void test(global int *out, int index) { out[index] = index; }", "");
    let (out, gate) = (fixture.buffer(&[0; 4]), fixture.user_event());
    let set = |index: i32| set_arguments(&kernel, &[Arg::Object(&out), Arg::value(&index)]);
    set(1);
    enqueue!(clEnqueueTask(*fixture.queue, *kernel) after [*gate]).unwrap();
    set(2);
    let clone = Owned::kernel(create!(clCloneKernel(*kernel)).unwrap());
    set(3);
    fixture.launch(&clone, &[1], &[]).unwrap();
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(fixture.read::<i32>(&out), [0, 1, 2, 0]);
    drop(out);
    ok!(clFinish(*fixture.queue));
    assert_eq!(
        fixture.launch(&kernel, &[1], &[]).unwrap_err(),
        CL_INVALID_KERNEL_ARGS,
        "its buffer is gone"
    );
}

#[test]
fn sub_group_queries_agree_with_the_kernel() {
    let Some(fixture) = Fixture::with("__opencl_c_subgroups") else { return };
    let source = "kernel void test(global ulong *out) { out[0] = get_max_sub_group_size(); out[1] = get_num_sub_groups(); }";
    let (kernel, out) = (fixture.kernel(source, "-cl-std=CL3.0"), fixture.buffer(&[0usize; 2]));
    let ask = |name, given: &[usize]| {
        query!(clGetKernelSubGroupInfo(*kernel, null_mut(), name, size_of_val(given), input(given)))
    };
    fixture.run(&kernel, &[Arg::Object(&out)], &[25, 3], &[25, 3]);
    let names = [CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE];
    assert_eq!(fixture.read::<usize>(&out), names.map(|name| ask(name, &[25, 3]).get::<usize>()));
    let local = ask(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[3]).list();
    assert_eq!(ask(CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, &local).get::<usize>(), 3);
    assert_eq!(
        ask(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[usize::MAX]).list::<usize>(),
        [0; 3]
    );
}
