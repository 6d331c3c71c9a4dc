//! Command buffers, and updates of their launches.

use trefoil_tests::*;

const SOURCE: &str = "kernel void test(global uint *a, uint term) {
    a[get_global_id(0)] = 10 * a[get_global_id(0)] + term;
}";

fn set(kernel: &Owned, buffer: &Owned, term: u32) {
    set_arguments(kernel, &[Arg::Object(buffer), Arg::value(&term)]);
}

fn argument<T>(index: u32, value: &T) -> cl_mutable_dispatch_arg_khr {
    let arg_value = std::ptr::from_ref(value).cast();
    cl_mutable_dispatch_arg_khr { arg_index: index, arg_size: size_of::<T>(), arg_value }
}

fn config(
    command: cl_mutable_command_khr,
    arguments: &[cl_mutable_dispatch_arg_khr],
) -> cl_mutable_dispatch_config_khr {
    cl_mutable_dispatch_config_khr {
        command,
        num_args: arguments.len() as u32,
        num_svm_args: 0,
        num_exec_infos: 0,
        work_dim: 0,
        arg_list: if arguments.is_empty() { null() } else { arguments.as_ptr() },
        arg_svm_list: null(),
        exec_info_list: null(),
        global_work_offset: null(),
        global_work_size: null(),
        local_work_size: null(),
    }
}

fn update(commands: &CommandBuffer, configs: &[cl_mutable_dispatch_config_khr]) -> cl_int {
    let update = extension!(clUpdateMutableCommandsKHR_t);
    let types = vec![CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR; configs.len()];
    let mut configs = Vec::from_iter(configs.iter().map(|it| std::ptr::from_ref(it).cast()));
    call!(update(commands.0, types.len() as u32, types.as_ptr(), configs.as_mut_ptr()))
}

fn state(commands: &CommandBuffer) -> cl_command_buffer_state_khr {
    let ask = extension!(clGetCommandBufferInfoKHR_t);
    query!(ask(commands.0, CL_COMMAND_BUFFER_STATE_KHR)).get()
}

#[test]
fn commands_run_in_order_with_the_arguments_of_their_recording_on_any_queue() {
    let fixture = Fixture::new();
    let (kernel, commands) = (fixture.kernel(SOURCE, ""), CommandBuffer::new(*fixture.queue, 0));
    let (work, kept) = (fixture.buffer(&[0u32; 4]), fixture.buffer(&[0u32; 4]));
    let (fill, copy) = (extension!(clCommandFillBufferKHR_t), extension!(clCommandCopyBufferKHR_t));
    let (id, no_queue, mut filled) = (commands.0, null_mut(), 0);
    let seven = input(&[7u32]);
    ok!(fill(id, no_queue, null(), *work, seven, 4, 8, 8, 0, null(), &raw mut filled, null_mut()));
    for term in [1, 2] {
        set(&kernel, &work, term);
        commands.launch(*kernel, 4).unwrap();
    }
    ok!(copy(id, no_queue, null(), *work, *kept, 0, 0, 16, 1, &filled, null_mut(), null_mut()));
    drop(kernel);
    assert_eq!(commands.finalize(), CL_SUCCESS);

    assert_eq!(wait(&commands.enqueue(*fixture.queue).unwrap()), CL_COMPLETE);
    assert_eq!(fixture.read::<u32>(&kept), [12, 12, 712, 712]);
    let write = clEnqueueWriteBuffer;
    enqueue!(write(*fixture.queue, *work, CL_TRUE, 0, 4, input(&[3u32]))).unwrap();
    let other = fixture.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let event = commands.enqueue(*other).unwrap();
    drop((commands, work));
    assert_eq!(wait(&event), CL_COMPLETE);
    assert_eq!(fixture.read::<u32>(&kept), [312, 1212, 712, 712]);
}

#[test]
fn an_update_is_whole_or_nothing_and_leaves_earlier_enqueues_alone() {
    let fixture = Fixture::new();
    let flags = CL_COMMAND_BUFFER_MUTABLE_KHR | CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR;
    let (kernel, commands) =
        (fixture.kernel(SOURCE, ""), CommandBuffer::new(*fixture.queue, flags));
    let (launch, buffer) = (commands.launch(*kernel, 4).unwrap(), fixture.buffer(&[0u32; 4]));
    assert_eq!(commands.finalize(), CL_SUCCESS);
    assert_eq!(state(&commands), CL_COMMAND_BUFFER_STATE_FINALIZED_KHR);
    assert_eq!(commands.enqueue(*fixture.queue).err(), Some(CL_INVALID_OPERATION));

    let (memory, term) = ([argument(0, &*buffer)], |term: &'static u32| [argument(1, term)]);
    assert_eq!(
        update(&commands, &[config(launch, &memory), config(launch, &term(&1))]),
        CL_SUCCESS
    );
    assert_eq!(state(&commands), CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR);
    all_at_once(&fixture, || {
        commands.enqueue(*fixture.queue).unwrap();
        let (two, nine, too_long) = (term(&2), term(&9), [argument(1, &0u64)]);
        let middle = cl_mutable_dispatch_config_khr {
            global_work_offset: &1,
            global_work_size: &2,
            ..config(launch, &two)
        };
        assert_eq!(update(&commands, &[middle]), CL_SUCCESS);
        let refused = [config(launch, &nine), config(launch, &too_long)];
        assert_eq!(update(&commands, &refused), CL_INVALID_ARG_SIZE);
        commands.enqueue(*fixture.queue).unwrap();
    });
    assert_eq!(fixture.read::<u32>(&buffer), [1, 12, 12, 1]);
}

/// A driver may keep a long list in another form, and only once it has run a few times.
#[test]
fn a_long_buffer_sees_writes_and_updates_between_its_runs_on_two_queues() {
    let fixture = Fixture::new();
    let kernel = fixture.kernel(SOURCE, "");
    let commands = CommandBuffer::new(*fixture.queue, CL_COMMAND_BUFFER_MUTABLE_KHR);
    let buffers = [0, 1].map(|_| fixture.buffer(&[0u32]));
    let mut terms = Vec::from_iter(0..50u32);
    let launches = Vec::from_iter(terms.iter().map(|&term| {
        set(&kernel, &buffers[term as usize % 2], term);
        commands.launch(*kernel, 1).unwrap()
    }));
    assert_eq!(commands.finalize(), CL_SUCCESS);

    let (other, mut expected) = (fixture.new_queue(0), [0u32; 2]);
    for round in 0..12u32 {
        let queue = if round % 3 == 2 { *other } else { *fixture.queue };
        enqueue!(clEnqueueWriteBuffer(queue, *buffers[0], CL_TRUE, 0, 4, input(&[round]))).unwrap();
        expected[0] = round;
        if round > 7 {
            let at = 40 + round as usize % 10;
            terms[at] = 1000 + round;
            let term = [argument(1, &terms[at])];
            assert_eq!(update(&commands, &[config(launches[at], &term)]), CL_SUCCESS);
        }
        assert_eq!(wait(&commands.enqueue(queue).unwrap()), CL_COMPLETE);
        for (at, term) in terms.iter().enumerate() {
            expected[at % 2] = expected[at % 2].wrapping_mul(10).wrapping_add(*term);
        }
        assert_eq!(buffers.each_ref().map(|it| fixture.read::<u32>(it)[0]), expected, "{round}");
    }
}

#[test]
fn a_launch_reaches_svm_that_was_allocated_after_its_recording() {
    let fixture = Fixture::new();
    let source = "kernel void test(global ulong *address) { *(global uint *)*address += 5; }";
    let (kernel, commands) = (fixture.kernel(source, ""), CommandBuffer::new(*fixture.queue, 0));
    let (address, queue) = (fixture.buffer(&[0u64]), *fixture.queue);
    set_arguments(&kernel, &[Arg::Object(&address)]);
    commands.launch(*kernel, 1).unwrap();
    assert_eq!(commands.finalize(), CL_SUCCESS);

    let (svm, mut sum) = (call!(clSVMAlloc(*fixture.context, 0, 4, 0)), [0u32]);
    enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, svm, input(&[30u32]), 4)).unwrap();
    enqueue!(clEnqueueWriteBuffer(queue, *address, CL_TRUE, 0, 8, input(&[svm as u64]))).unwrap();
    commands.enqueue(queue).unwrap();
    enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, output(&mut sum), svm, 4)).unwrap();
    assert_eq!(sum, [35]);
    call!(clSVMFree(*fixture.context, svm));
}

#[test]
fn each_run_prints_and_a_trap_fails_it() {
    let printed = in_own_process(|| {
        let fixture = Fixture::new();
        let source = r#"kernel void test(global uint *a, uint term) {
            if (term == 1 && *a == 2)
                __builtin_trap();
            printf("[%u]", *a += term);
        }"#;
        let (kernel, commands) =
            (fixture.kernel(source, ""), CommandBuffer::new(*fixture.queue, 0));
        let buffer = fixture.buffer(&[0u32]);
        set(&kernel, &buffer, 1);
        commands.launch(*kernel, 1).unwrap();
        set(&kernel, &buffer, 0);
        commands.launch(*kernel, 1).unwrap();
        assert_eq!(commands.finalize(), CL_SUCCESS);
        let ends = [(); 3].map(|()| wait(&commands.enqueue(*fixture.queue).unwrap()));
        assert_eq!(ends, [CL_COMPLETE, CL_COMPLETE, CL_OUT_OF_RESOURCES]);
    });
    printed.inspect(|printed| assert!(printed.contains("[1][1][2][2][2]"), "{printed}"));
}

#[test]
fn misuse_gets_the_specified_error() {
    let (fixture, foreign) = (Fixture::new(), Fixture::new());
    let (kernel, commands) = (fixture.kernel(SOURCE, ""), CommandBuffer::new(*fixture.queue, 0));
    assert_eq!(commands.launch(*kernel, 4).err(), Some(CL_INVALID_KERNEL_ARGS));
    let buffer = fixture.buffer(&[0u32; 4]);
    set(&kernel, &buffer, 1);
    let launch = commands.launch(*kernel, 4).unwrap();
    let barrier = |queue, point: u32| {
        let record = extension!(clCommandBarrierWithWaitListKHR_t);
        call!(record(commands.0, queue, null(), 1, &point, null_mut(), null_mut()))
    };
    assert_eq!(barrier(null_mut(), 2), CL_INVALID_SYNC_POINT_WAIT_LIST_KHR);
    assert_eq!(barrier(*fixture.queue, 1), CL_INVALID_COMMAND_QUEUE);
    assert_eq!(commands.enqueue(*fixture.queue).err(), Some(CL_INVALID_OPERATION));

    assert_eq!([(); 2].map(|()| commands.finalize()), [CL_SUCCESS, CL_INVALID_OPERATION]);
    assert_eq!(barrier(null_mut(), 1), CL_INVALID_OPERATION);
    assert_eq!(commands.enqueue(*foreign.queue).err(), Some(CL_INVALID_CONTEXT));
    assert_eq!(update(&commands, &[config(launch, &[])]), CL_INVALID_OPERATION);
    let other = CommandBuffer::new(*fixture.queue, CL_COMMAND_BUFFER_MUTABLE_KHR);
    assert_eq!(other.finalize(), CL_SUCCESS);
    assert_eq!(update(&other, &[config(launch, &[])]), CL_INVALID_MUTABLE_COMMAND_KHR);
}
