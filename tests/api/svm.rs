use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use trefoil_tests::*;

pub fn with_svm(capability: cl_device_svm_capabilities) -> Option<Fixture> {
    let fixture = Fixture::new();
    let has_it = fixture.device_info(CL_DEVICE_SVM_CAPABILITIES).get::<u64>() & capability != 0;
    let needed = match capability {
        CL_DEVICE_SVM_FINE_GRAIN_BUFFER => "fine-grained SVM",
        CL_DEVICE_SVM_FINE_GRAIN_SYSTEM => "system SVM",
        CL_DEVICE_SVM_ATOMICS => "SVM atomics",
        _ => "SVM",
    };
    fixture.only_if(has_it, needed)
}

#[test]
fn allocation_checks_its_arguments_and_aligns() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let context = *fixture.context;
    for (flags, size, alignment) in [
        (0, 0, 0),
        (0, usize::MAX, 0),
        (0, 8, 3),
        (CL_MEM_SVM_ATOMICS, 8, 0),
        (CL_MEM_USE_HOST_PTR, 8, 0),
    ] {
        assert!(
            call!(clSVMAlloc(context, flags, size, alignment)).is_null(),
            "{flags:#x}, {size}, {alignment}"
        );
    }
    for (asked, given) in [(0, 128), (4096, 4096)] {
        let pointer = call!(clSVMAlloc(context, CL_MEM_READ_WRITE, 8, asked));
        assert!(!pointer.is_null() && (pointer as usize).is_multiple_of(given));
        call!(clSVMFree(context, pointer));
    }
}

#[test]
fn a_kernel_follows_a_pointer_into_another_allocation() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let (context, queue) = (*fixture.context, *fixture.queue);
    let pointers = [(); 2].map(|()| call!(clSVMAlloc(context, 0, 256, 0)));
    let [link, values] = pointers;
    enqueue!(clEnqueueSVMMemFill(queue, values, input(&[20]), 4, 256)).unwrap();
    enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, link, input(&[values]), 8)).unwrap();
    assert_eq!(
        enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, link, link, 8)).unwrap_err(),
        CL_MEM_COPY_OVERLAP
    );
    assert_eq!(
        enqueue!(clEnqueueSVMMemFill(queue, link, input(&[0]), 4, 260)).unwrap_err(),
        CL_INVALID_VALUE
    );

    let kernel = fixture
        .kernel("kernel void test(global ulong *link) { ((global int *)*link)[33] += 1; }", "");
    ok!(clSetKernelArgSVMPointer(*kernel, 0, link));
    ok!(clSetKernelExecInfo(*kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, input(&[values])));
    fixture.launch(&kernel, &[1], &[]).unwrap();
    enqueue!(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, values, 256)).unwrap();
    // SAFETY: the allocation is mapped.
    assert_eq!(unsafe { values.cast::<i32>().add(33).read() }, 21);
    enqueue!(clEnqueueSVMUnmap(queue, values)).unwrap();

    let buffer =
        create!(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 8, values.wrapping_byte_add(128)));
    let buffer = Owned::memory(buffer.unwrap());
    assert_eq!(query!(clGetMemObjectInfo(*buffer, CL_MEM_USES_SVM_POINTER)).get::<u32>(), CL_TRUE);
    assert_eq!(fixture.read::<i32>(&buffer), [20, 21]);
    assert_eq!(
        wait(
            &enqueue!(clEnqueueSVMFree(queue, 2, pointers.as_ptr().cast(), None, null_mut()))
                .unwrap()
        ),
        CL_COMPLETE
    );
}

#[test]
fn an_enqueued_free_calls_the_application_s_function() {
    static FREED: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn free(
        _: cl_command_queue,
        _: cl_uint,
        pointers: *mut *mut c_void,
        context: *mut c_void,
    ) {
        // SAFETY: the list has one pointer.
        let pointer = unsafe { pointers.read() };
        call!(clSVMFree(context, pointer));
        FREED.store(pointer as usize, SeqCst);
    }
    let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let pointer = call!(clSVMAlloc(*fixture.context, 0, 8, 0));
    wait(
        &enqueue!(clEnqueueSVMFree(
            *fixture.queue,
            1,
            &pointer.cast_const(),
            Some(free),
            *fixture.context
        ))
        .unwrap(),
    );
    assert_eq!(FREED.load(SeqCst), pointer as usize);
}

#[test]
fn any_pointer_works_with_system_svm() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) else { return };
    let (kernel, mut values) = (
        fixture.kernel("kernel void test(global int *a) { a[get_global_id(0)] *= 2; }", ""),
        [1, 2, 3],
    );
    ok!(clSetKernelArgSVMPointer(*kernel, 0, output(&mut values)));
    fixture.run(&kernel, &[], &[3], &[]);
    assert_eq!(values, [2, 4, 6]);
}

#[test]
fn the_host_sees_a_count_that_a_running_kernel_has_released() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_ATOMICS) else { return };
    let source = "kernel void test(global atomic_uint *count, global atomic_uint *done) {
        atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_all_svm_devices);
        atomic_store_explicit(done, get_global_id(0) + 1, memory_order_release,
                              memory_scope_all_svm_devices);
    }";
    let kernel = fixture.kernel(source, "-cl-std=CL3.0");
    let flags = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    let words = [(); 2].map(|()| call!(clSVMAlloc(*fixture.context, flags, 4, 0)));
    // SAFETY: each is a live and aligned word, which the kernel too uses only atomically.
    let [count, done] = words.map(|word| unsafe { AtomicU32::from_ptr(word.cast()) });
    let buffer = create!(clCreateBuffer(*fixture.context, CL_MEM_USE_HOST_PTR, 4, words[0]));
    let buffer = Owned::memory(buffer.unwrap());
    set_arguments(&kernel, &[Arg::Object(&buffer)]);
    ok!(clSetKernelArgSVMPointer(*kernel, 1, words[1]));
    [count, done].iter().for_each(|word| word.store(0, SeqCst));

    let launch = fixture.launch(&kernel, &[1 << 18], &[]).unwrap();
    ok!(clFlush(*fixture.queue));
    while done.load(SeqCst) == 0 {}
    assert!(count.load(SeqCst) > 0);
    assert_eq!((wait(&launch), count.load(SeqCst)), (CL_SUCCESS, 1 << 18));
    drop(buffer);
    words.into_iter().for_each(|word| call!(clSVMFree(*fixture.context, word)));
}

/// Maps a word of SVM, and gives it to `body`.
fn with_mapped<T>(
    fixture: &Fixture,
    word: *mut c_void,
    flags: cl_map_flags,
    body: impl FnOnce(&AtomicU32) -> T,
) -> T {
    enqueue!(clEnqueueSVMMap(*fixture.queue, CL_TRUE, flags, word, 4)).unwrap();
    // SAFETY: the word is mapped.
    let result = body(unsafe { AtomicU32::from_ptr(word.cast()) });
    enqueue!(clEnqueueSVMUnmap(*fixture.queue, word)).unwrap();
    result
}

#[test]
fn mappings_buffers_and_kernels_that_follow_pointers_see_each_other_s_writes() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let (queue, words) = (*fixture.queue, call!(clSVMAlloc(*fixture.context, 0, 8, 0)));
    let kernel =
        fixture.kernel("kernel void test(global ulong *to) { ++*(global uint *)*to; }", "");
    ok!(clSetKernelArgSVMPointer(*kernel, 0, fixture.svm_with(&[words.addr()])));
    let increment = || fixture.run(&kernel, &[], &[1], &[]);
    let buffer = create!(clCreateBuffer(*fixture.context, CL_MEM_USE_HOST_PTR, 8, words));
    let buffer = Owned::memory(buffer.unwrap());

    with_mapped(&fixture, words, CL_MAP_WRITE_INVALIDATE_REGION, |word| word.store(10, SeqCst));
    for expected in [11, 12] {
        increment();
        assert_eq!(with_mapped(&fixture, words, CL_MAP_READ, |word| word.load(SeqCst)), expected);
    }
    // A launch leaves alone what is mapped meanwhile.
    with_mapped(&fixture, words.wrapping_byte_add(4), CL_MAP_WRITE, |word| {
        word.store(50, SeqCst);
        increment();
    });
    assert_eq!(fixture.read::<u32>(&buffer), [13, 50]);
    for expected in [14, 15] {
        increment();
        let mapped = create!(clEnqueueMapBuffer(
            queue,
            *buffer,
            CL_TRUE,
            CL_MAP_READ,
            0,
            4,
            0,
            null(),
            null_mut()
        ));
        // SAFETY: the word is mapped.
        assert_eq!((mapped, unsafe { words.cast::<u32>().read() }), (Ok(words), expected));
        enqueue!(clEnqueueUnmapMemObject(queue, *buffer, words)).unwrap();
    }
    increment();
    let copy = create!(clCreateBuffer(*fixture.context, CL_MEM_COPY_HOST_PTR, 8, words));
    assert_eq!(fixture.read::<u32>(&Owned::memory(copy.unwrap())), [16, 50]);
}

#[test]
fn a_mapping_is_host_memory_to_other_commands() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let (queue, pointer, buffer) =
        (*fixture.queue, fixture.svm_with(&[1u32]), fixture.buffer(&[2u32]));
    with_mapped(&fixture, pointer, CL_MAP_READ | CL_MAP_WRITE, |word| {
        word.fetch_add(10, SeqCst);
        enqueue!(clEnqueueWriteBuffer(queue, *buffer, CL_TRUE, 0, 4, pointer)).unwrap();
        enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, pointer, input(&[30u32]), 4)).unwrap();
        assert_eq!((word.load(SeqCst), fixture.read::<u32>(&buffer)[0]), (30, 11));
    });
    enqueue!(clEnqueueWriteBuffer(queue, *buffer, CL_TRUE, 0, 4, pointer)).unwrap();
    assert_eq!(fixture.read::<u32>(&buffer), [30]);
}

#[test]
fn svm_that_is_kept_on_the_host_needs_no_mapping() {
    in_own_process_with(&[("TREFOIL_SVM_ON_HOST", "1")], || {
        let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
        let kernel = fixture.kernel("kernel void test(global uint *a) { *a *= 3; }", "");
        let pointer = call!(clSVMAlloc(*fixture.context, 0, 4, 0));
        // SAFETY: the word is in the host's memory.
        let word = unsafe { AtomicU32::from_ptr(pointer.cast()) };
        word.store(7, SeqCst);
        ok!(clSetKernelArgSVMPointer(*kernel, 0, pointer));
        assert_eq!(wait(&fixture.launch(&kernel, &[1], &[]).unwrap()), CL_COMPLETE);
        assert_eq!(word.load(SeqCst), 21);
    });
}

#[test]
fn a_mapping_takes_and_gives_rectangles() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let (queue, buffer) = (*fixture.queue, fixture.buffer(&[1u32, 2, 3, 4]));
    let (pointer, mut mapped) = (fixture.svm_with(&[0u32; 4]), [0u32; 4]);
    let [first, second, column] = [[0, 0, 0], [4, 0, 0], [4, 2, 1]];
    let [first, second, column] = [first.as_ptr(), second.as_ptr(), column.as_ptr()];
    let (read, write) = (clEnqueueReadBufferRect, clEnqueueWriteBufferRect);
    enqueue!(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, pointer, 16)).unwrap();
    enqueue!(read(queue, *buffer, CL_TRUE, first, second, column, 8, 0, 8, 0, pointer)).unwrap();
    enqueue!(write(queue, *buffer, CL_TRUE, second, second, column, 8, 0, 8, 0, pointer)).unwrap();
    enqueue!(clEnqueueSVMUnmap(queue, pointer)).unwrap();
    enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, output(&mut mapped), pointer, 16)).unwrap();
    assert_eq!((mapped, fixture.read::<u32>(&buffer)), ([0, 1, 0, 3], vec![1, 1, 3, 3]));
}

#[test]
fn commands_on_partly_mapped_memory_and_before_a_pending_map_lose_nothing() {
    let Some(fixture) = with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let (queue, other) = (*fixture.queue, fixture.new_queue(0));
    let svm = call!(clSVMAlloc(*fixture.context, 0, 256, 0));
    let fill = |word: u32| {
        let filled = enqueue!(clEnqueueSVMMemFill(queue, svm, input(&[word]), 4, 256));
        assert_eq!(wait(&filled.unwrap()), CL_COMPLETE);
    };
    let contents = || {
        let mut words = [0u32; 64];
        enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, output(&mut words), svm, 256)).unwrap();
        words
    };
    for (word, flags) in [(7, CL_MAP_READ), (8, CL_MAP_WRITE)] {
        fill(word);
        enqueue!(clEnqueueSVMMap(queue, CL_TRUE, flags, svm, 64)).unwrap();
        assert_eq!(contents(), [word; 64]);
        enqueue!(clEnqueueSVMUnmap(queue, svm)).unwrap();
    }

    let gate = fixture.user_event();
    enqueue!(clEnqueueSVMMap(*other, CL_FALSE, CL_MAP_WRITE, svm, 64) after [*gate]).unwrap();
    fill(13);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(wait(&enqueue!(clEnqueueSVMUnmap(*other, svm)).unwrap()), CL_COMPLETE);
    assert_eq!(contents(), [13; 64]);
    call!(clSVMFree(*fixture.context, svm));
}
