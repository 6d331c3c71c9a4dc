//! Device-side enqueue.

use trefoil_tests::*;

const ON_DEVICE: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

pub fn device_queue(fixture: &Fixture, flags: u64) -> Owned {
    let properties = [CL_QUEUE_PROPERTIES.into(), ON_DEVICE | flags, 0];
    let (context, device) = (*fixture.context, fixture.device());
    Owned::queue(
        create!(clCreateCommandQueueWithProperties(context, device, properties.as_ptr())).unwrap(),
    )
}

/// The launch's status, and what it has made of eight zeroes.
fn outcome(fixture: &Fixture, kernel: &Owned, more: &[Arg<'_>]) -> (cl_int, Vec<i32>) {
    let buffer = fixture.buffer(&[0i32; 8]);
    set_arguments(kernel, &[&[Arg::Object(&buffer)], more].concat());
    (wait(&fixture.launch(kernel, &[1], &[]).unwrap()), fixture.read(&buffer))
}

const ORDERED: &str = "
    void count_down(global int *out, int depth) {
        out[0] = out[0] * 10 + depth;
        if (depth > 1)
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1),
                           ^{ count_down(out, depth - 1); });
    }
    kernel void test(global int *out) {
        queue_t queue = get_default_queue();
        clk_event_t gate = create_user_event(), counted, marked;
        enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &gate, &counted, ^{ count_down(out, 3); });
        enqueue_marker(queue, 1, &counted, &marked);
        enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(4, 4, 4), 1, &marked, 0, ^(local void *scratch) {
            local int *ids = scratch;
            ids[get_local_id(0)] = get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = out[0] + ids[3 - get_local_id(0)];
        }, 16u);
        set_user_event_status(gate, CL_COMPLETE);
        release_event(gate), release_event(counted), release_event(marked);
    }";

#[test]
fn an_event_ends_with_all_descendants_of_its_command() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let _queue = device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT);
    let expected = (CL_COMPLETE, vec![321, 0, 0, 0, 328, 327, 326, 325]);
    let program = fixture.program(ORDERED, "-cl-std=CL3.0");
    assert_eq!(query!(clGetProgramInfo(*program, CL_PROGRAM_KERNEL_NAMES)).text(), "test");
    assert_eq!(outcome(&fixture, &kernel_of(&program, "test"), &[]), expected);

    let module = Producer::Translator.compile(ORDERED, &["-cl-std=CL2.0", "-O0"]);
    let program = create!(clCreateProgramWithIL(*fixture.context, input(&module), module.len()));
    let program = Owned::program(program.unwrap());
    assert_eq!(build(&program, ""), CL_SUCCESS, "{}", fixture.build_log(&program));
    assert_eq!(outcome(&fixture, &kernel_of(&program, "test"), &[]), expected);
}

#[test]
fn null_handles_compare_and_refuse() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let source = "kernel void test(global int *out, queue_t queue) {
        clk_event_t none = CLK_NULL_EVENT;
        out[0] = get_default_queue() == CLK_NULL_QUEUE;
        out[1] = queue == get_default_queue();
        out[2] = is_valid_event(none) + is_valid_reserve_id(CLK_NULL_RESERVE_ID);
        out[3] = enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ out[5] = 1; }) == CLK_SUCCESS;
        out[4] = enqueue_kernel(queue, 0, ndrange_1D(1), 1, &none, 0, ^{ out[6] = 1; }) == CLK_SUCCESS;
        enqueue_kernel(queue, 0, ndrange_1D(1), ^{ out[7] = 1; });
    }";
    let (kernel, queue) = (fixture.kernel(source, "-cl-std=CL2.0"), device_queue(&fixture, 0));
    assert_eq!(outcome(&fixture, &kernel, &[Arg::Object(&queue)]).1, [1, 0, 0, 0, 0, 0, 0, 1]);
    ok!(clSetDefaultDeviceCommandQueue(*fixture.context, fixture.device(), *queue));
    assert_eq!(outcome(&fixture, &kernel, &[Arg::Object(&queue)]).1, [0, 1, 0, 1, 0, 1, 0, 1]);

    let on_host = input(std::slice::from_ref(&*fixture.queue));
    assert_eq!(call!(clSetKernelArg(*kernel, 1, 8, on_host)), CL_INVALID_DEVICE_QUEUE);
    assert_eq!(enqueue!(clEnqueueMarkerWithWaitList(*queue)).err(), Some(CL_INVALID_COMMAND_QUEUE));
}

#[test]
fn a_child_that_fails_or_cannot_start_fails_its_parent() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let _queue = device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT);
    for (ending, status) in
        [("set_user_event_status(gate, -77);", -77), ("", CL_INVALID_EVENT_WAIT_LIST)]
    {
        let source = format!(
            "kernel void test(global int *out) {{
                clk_event_t gate = create_user_event();
                enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), 1, &gate, 0, ^{{ *out = 1; }});
                {ending}
            }}"
        );
        let kernel = fixture.kernel(source, "-cl-std=CL2.0");
        assert_eq!(outcome(&fixture, &kernel, &[]), (status, vec![0; 8]));
    }
}

#[test]
fn a_block_keeps_an_image() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let _queue = device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "kernel void test(global int *out, read_only image2d_t image) {
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *out = get_image_width(image); });
    }";
    let mut format =
        cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
    let image =
        create!(clCreateImage2D(*fixture.context, 0, &raw mut format, 13, 2, 0, null_mut()));
    let (kernel, image) = (fixture.kernel(source, "-cl-std=CL2.0"), Owned::memory(image.unwrap()));
    assert_eq!(outcome(&fixture, &kernel, &[Arg::Object(&image)]).1[0], 13);
}

#[test]
fn zero_is_the_null_queue() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let _queue = device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "kernel void test(global int *out) {
        queue_t queue = get_default_queue(), none = 0;
        out[0] = queue == 0, out[1] = 0 != queue, out[2] = none == NULL;
        enqueue_kernel(queue, 0, ndrange_1D(1), ^{ out[3] = get_default_queue() != 0; });
        queue = 0;
        out[4] = queue == CLK_NULL_QUEUE;
    }";
    let kernel = fixture.kernel(source, "-cl-std=CL2.0");
    assert_eq!(outcome(&fixture, &kernel, &[]).1, [0, 1, 1, 1, 1, 0, 0, 0]);
}

#[test]
fn a_refusal_names_its_cause_if_the_program_is_debugged() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let _queue = device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "kernel void test(global int *out) {
        queue_t queue = get_default_queue();
        clk_event_t none = CLK_NULL_EVENT, event;
        ndrange_t one = ndrange_1D(1);
        out[0] = enqueue_kernel(CLK_NULL_QUEUE, 0, one, ^{}) == CODE(CLK_INVALID_QUEUE);
        out[1] = enqueue_kernel(queue, 0, ndrange_1D(1 << 30, 1 << 30), ^{}) == CODE(CLK_INVALID_NDRANGE);
        out[2] = enqueue_kernel(queue, 0, ndrange_1D(3, 2), ^{}) == CODE(CLK_INVALID_NDRANGE);
        out[3] = enqueue_kernel(queue, 0, one, 1, &none, 0, ^{}) == CODE(CLK_INVALID_EVENT_WAIT_LIST);
        out[4] = enqueue_marker(queue, 0, 0, &event) == CODE(CLK_INVALID_EVENT_WAIT_LIST);
        out[5] = enqueue_kernel(queue, 0, one, ^(local void *p) {}, 0u) == CODE(CLK_INVALID_ARG_SIZE);
        out[6] = enqueue_kernel(queue, 0, one, ^(local void *p) {}, ~0u) == CODE(CLK_OUT_OF_RESOURCES);
        while (is_valid_event(create_user_event())) {}
        out[7] = enqueue_kernel(queue, 0, one, 0, 0, &event, ^{}) == CODE(CLK_EVENT_ALLOCATION_FAILURE);
    }";
    for options in ["-g -D CODE(cause)=cause", "-D CODE(cause)=CLK_ENQUEUE_FAILURE"] {
        let options = format!("-cl-std=CL2.0 -cl-uniform-work-group-size {options}");
        let kernel = fixture.kernel(source, &options);
        assert_eq!(outcome(&fixture, &kernel, &[]), (CL_COMPLETE, vec![1; 8]), "{options}");
    }
}

#[test]
fn a_command_is_refused_for_the_sum_of_its_local_memory_or_an_uncounted_wait_list() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let most = fixture.device_info(CL_DEVICE_LOCAL_MEM_SIZE).get::<u64>();
    let source = format!(
        "kernel void test(global int *out) {{
            queue_t queue = get_default_queue();
            clk_event_t none;
            out[0] = enqueue_kernel(queue, 0, ndrange_1D(1), ^(local void *a, local void *b) {{}}, {most}u, 1u);
            out[1] = enqueue_kernel(queue, 0, ndrange_1D(1), 0, &none, 0, ^{{}});
            enqueue_kernel(queue, 0, ndrange_1D(1), ^{{ out[2] = 1; }});
        }}"
    );
    let _queue = device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT);
    let (status, out) = outcome(&fixture, &fixture.kernel(source, "-cl-std=CL2.0 -g"), &[]);
    assert_eq!((status, &out[..3]), (0, &[CL_OUT_OF_RESOURCES, CL_INVALID_EVENT_WAIT_LIST, 1][..]));
}

#[test]
fn objects_link_whose_blocks_lie_in_static_functions_of_one_name() {
    let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
    let object = |index: usize, head: &str, tail: &str| {
        let program = fixture.source(format!(
            "static void f(global int *out) {{
                enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{{ out[{index}] = {index}; }});
            }}
            {head}(global int *out) {{ f(out); {tail} }}"
        ));
        let options = c"-cl-std=CL2.0".as_ptr();
        ok!(clCompileProgram(*program, 0, null(), options, 0, null(), null(), None, null_mut()));
        program
    };
    let objects = [
        object(1, "void other", ""),
        object(2, "void other(global int *); kernel void test", "other(out);"),
    ];
    let handles = objects.each_ref().map(|object| **object);
    let linked = create!(clLinkProgram(
        *fixture.context,
        0,
        null(),
        null(),
        2,
        handles.as_ptr(),
        None,
        null_mut()
    ));
    let (linked, _queue) =
        (Owned::program(linked.unwrap()), device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT));
    assert_eq!(outcome(&fixture, &kernel_of(&linked, "test"), &[]).1[..3], [0, 1, 2]);
}

#[test]
fn a_chain_of_a_million_children_leaves_memory_flat() {
    in_own_process(|| {
        let Some(fixture) = Fixture::with("__opencl_c_device_enqueue") else { return };
        let _queue = device_queue(&fixture, CL_QUEUE_ON_DEVICE_DEFAULT);
        let source = "void go_on(global int *out, int count) {
            if (++*out < count)
                enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ go_on(out, count); });
        }
        kernel void test(global int *out, int count) { go_on(out, count); }";
        let kernel = fixture.kernel(source, "-cl-std=CL2.0");
        let [before, after] = [1000, 1_000_000].map(|count: i32| {
            let (status, out) = outcome(&fixture, &kernel, &[Arg::value(&count)]);
            assert_eq!((status, out[0]), (CL_COMPLETE, count));
            process_status("VmHWM")
        });
        assert!(after < before + (8 << 10), "the peak grew from {before} to {after} KiB");
    });
}
