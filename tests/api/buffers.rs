use trefoil_tests::*;

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| index as u8).collect()
}

pub fn sub_buffer(
    buffer: &Owned,
    flags: cl_mem_flags,
    origin: usize,
    size: usize,
) -> Result<Owned, cl_int> {
    let region = [cl_buffer_region { origin, size }];
    create!(clCreateSubBuffer(**buffer, flags, CL_BUFFER_CREATE_TYPE_REGION, input(&region)))
        .map(Owned::memory)
}

fn map(
    fixture: &Fixture,
    buffer: &Owned,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
) -> Result<*mut c_void, cl_int> {
    create!(clEnqueueMapBuffer(
        *fixture.queue,
        **buffer,
        CL_TRUE,
        flags,
        offset,
        size,
        0,
        null(),
        null_mut()
    ))
}

#[test]
fn creation_checks_flags_size_and_pointer() {
    let fixture = Fixture::new();
    let (pointer, limit) =
        (output(&mut [0u8; 4]), fixture.device_info(CL_DEVICE_MAX_MEM_ALLOC_SIZE).get::<usize>());
    let cases = [
        (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, null_mut(), CL_INVALID_VALUE),
        (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS, 4, null_mut(), CL_INVALID_VALUE),
        (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, 4, pointer, CL_INVALID_VALUE),
        (1 << 40, 4, null_mut(), CL_INVALID_VALUE),
        (0, 0, null_mut(), CL_INVALID_BUFFER_SIZE),
        (0, limit + 1, null_mut(), CL_INVALID_BUFFER_SIZE),
        (CL_MEM_COPY_HOST_PTR, 4, null_mut(), CL_INVALID_HOST_PTR),
        (CL_MEM_ALLOC_HOST_PTR, 4, pointer, CL_INVALID_HOST_PTR),
    ];
    for (flags, size, pointer, code) in cases {
        assert_eq!(
            create!(clCreateBuffer(*fixture.context, flags, size, pointer)),
            Err(code),
            "{flags:#x}, {size}"
        );
    }
    let unknown = create!(clCreateBufferWithProperties(
        *fixture.context,
        [1, 1, 0].as_ptr(),
        0,
        4,
        null_mut()
    ));
    assert_eq!(unknown, Err(CL_INVALID_PROPERTY));
}

#[test]
fn write_copy_and_fill_touch_only_their_bytes() {
    let fixture = Fixture::new();
    let (queue, buffer) = (*fixture.queue, fixture.buffer(&counting(12)));
    let written = [50u8, 51];
    enqueue!(clEnqueueWriteBuffer(queue, *buffer, CL_FALSE, 1, 2, input(&written))).unwrap();
    enqueue!(clEnqueueCopyBuffer(queue, *buffer, *buffer, 0, 3, 3)).unwrap();
    enqueue!(clEnqueueFillBuffer(queue, *buffer, input(&[70u8, 71]), 2, 6, 4)).unwrap();
    enqueue!(clEnqueueCopyBuffer(queue, *buffer, *buffer, 12, 12, 0)).unwrap();
    assert_eq!(fixture.read::<u8>(&buffer), [0, 50, 51, 0, 50, 51, 70, 71, 70, 71, 10, 11]);
}

#[test]
fn ranges_out_of_bounds_or_overlapping_are_refused() {
    let fixture = Fixture::new();
    let (queue, buffer, mut room) = (*fixture.queue, fixture.buffer(&[0u8; 256]), [0u8; 256]);
    for (offset, size) in [(1, 256), (257, 0), (usize::MAX, 2), (2, usize::MAX)] {
        let read =
            enqueue!(clEnqueueReadBuffer(queue, *buffer, CL_TRUE, offset, size, output(&mut room)));
        assert_eq!(read.unwrap_err(), CL_INVALID_VALUE, "{size} at {offset}");
    }
    for (len, offset, size) in [(3, 0, 3), (256, 0, 256), (4, 2, 4), (4, 0, 6)] {
        let fill = enqueue!(clEnqueueFillBuffer(queue, *buffer, input(&room), len, offset, size));
        assert_eq!(fill.unwrap_err(), CL_INVALID_VALUE, "{len}, {size} at {offset}");
    }
    let half = sub_buffer(&buffer, 0, 128, 128).unwrap();
    assert_eq!(
        enqueue!(clEnqueueCopyBuffer(queue, *buffer, *half, 120, 0, 9)).unwrap_err(),
        CL_MEM_COPY_OVERLAP
    );
}

#[test]
fn rectangles_follow_both_sides_pitches() {
    let fixture = Fixture::new();
    let (queue, buffer) = (*fixture.queue, fixture.buffer(&counting(64)));
    let (zero, origin, extent) = ([0; 3], [1, 2, 1], [2, 2, 2]);
    let [zero, origin, extent] = [&zero, &origin, &extent].map(|triple| triple.as_ptr());
    let mut host = [0u8; 11];
    enqueue!(clEnqueueReadBufferRect(
        queue,
        *buffer,
        CL_TRUE,
        origin,
        zero,
        extent,
        4,
        16,
        3,
        0,
        output(&mut host)
    ))
    .unwrap();
    assert_eq!(host, [25, 26, 0, 29, 30, 0, 41, 42, 0, 45, 46]);

    let other = fixture.buffer(&[0u8; 16]);
    enqueue!(clEnqueueWriteBufferRect(
        queue,
        *other,
        CL_TRUE,
        zero,
        zero,
        extent,
        4,
        0,
        3,
        6,
        input(&host)
    ))
    .unwrap();
    let beside = [2, 0, 0];
    enqueue!(clEnqueueCopyBufferRect(
        queue,
        *other,
        *other,
        zero,
        beside.as_ptr(),
        extent,
        4,
        8,
        4,
        8
    ))
    .unwrap();
    assert_eq!(
        fixture.read::<u8>(&other),
        [25, 26, 25, 26, 29, 30, 29, 30, 41, 42, 41, 42, 45, 46, 45, 46]
    );

    for (row, slice) in [(1, 0), (4, 4), (4, 9), (usize::MAX / 2, 0)] {
        let copy = enqueue!(clEnqueueCopyBufferRect(
            queue, *buffer, *other, zero, zero, extent, row, slice, 0, 0
        ));
        assert_eq!(copy.unwrap_err(), CL_INVALID_VALUE, "pitches {row} and {slice}");
    }
}

#[test]
fn a_sub_buffer_is_a_window_that_inherits_flags() {
    let fixture = Fixture::new();
    let buffer = fixture.buffer_with(CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY, &counting(256));
    let window = sub_buffer(&buffer, 0, 128, 2).unwrap();
    assert_eq!(fixture.read::<u8>(&window), [128, 129]);
    assert_eq!(
        query!(clGetMemObjectInfo(*window, CL_MEM_FLAGS)),
        query!(clGetMemObjectInfo(*buffer, CL_MEM_FLAGS))
    );
    assert_eq!(query!(clGetMemObjectInfo(*window, CL_MEM_OFFSET)).get::<usize>(), 128);
    assert_eq!(query!(clGetMemObjectInfo(*window, CL_MEM_ASSOCIATED_MEMOBJECT)).handle(), *buffer);
    let write =
        enqueue!(clEnqueueWriteBuffer(*fixture.queue, *window, CL_TRUE, 0, 1, input(&[0u8])));
    assert_eq!(write.unwrap_err(), CL_INVALID_OPERATION);

    assert_eq!(sub_buffer(&buffer, CL_MEM_READ_WRITE, 0, 1).unwrap_err(), CL_INVALID_VALUE);
    assert_eq!(sub_buffer(&buffer, 0, 128, 129).unwrap_err(), CL_INVALID_VALUE);
    assert_eq!(sub_buffer(&buffer, 0, 0, 0).unwrap_err(), CL_INVALID_BUFFER_SIZE);
    assert_eq!(sub_buffer(&buffer, 0, 4, 4).unwrap_err(), CL_MISALIGNED_SUB_BUFFER_OFFSET);
    assert_eq!(sub_buffer(&window, 0, 0, 1).unwrap_err(), CL_INVALID_MEM_OBJECT);
}

#[test]
fn a_mapping_is_read_and_written_with_every_host_pointer_flag() {
    let fixture = Fixture::new();
    let mut host = [0u8; 4];
    for (flags, pointer) in [
        (0, null_mut()),
        (CL_MEM_ALLOC_HOST_PTR, null_mut()),
        (CL_MEM_USE_HOST_PTR, output(&mut host)),
    ] {
        let buffer =
            Owned::memory(create!(clCreateBuffer(*fixture.context, flags, 4, pointer)).unwrap());
        enqueue!(clEnqueueFillBuffer(*fixture.queue, *buffer, input(&[7u8]), 1, 0, 4)).unwrap();
        let mapped = map(&fixture, &buffer, CL_MAP_READ | CL_MAP_WRITE, 1, 2).unwrap();
        assert!(pointer.is_null() || mapped == pointer.wrapping_byte_add(1));
        assert_eq!(query!(clGetMemObjectInfo(*buffer, CL_MEM_MAP_COUNT)).get::<u32>(), 1);
        // SAFETY: two bytes are mapped.
        assert_eq!(unsafe { mapped.cast::<[u8; 2]>().replace([8, 9]) }, [7, 7]);
        assert_eq!(map(&fixture, &buffer, CL_MAP_WRITE, 2, 2), Err(CL_INVALID_OPERATION));
        enqueue!(clEnqueueUnmapMemObject(*fixture.queue, *buffer, mapped)).unwrap();
        assert_eq!(
            enqueue!(clEnqueueUnmapMemObject(*fixture.queue, *buffer, mapped)).unwrap_err(),
            CL_INVALID_VALUE
        );
        assert_eq!(
            map(&fixture, &buffer, CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION, 0, 1),
            Err(CL_INVALID_VALUE)
        );
        assert_eq!(fixture.read::<u8>(&buffer), [7, 8, 9, 7]);
    }
}

#[test]
fn a_cpu_works_on_the_application_s_memory_itself() {
    let fixture = Fixture::new();
    let is_cpu = fixture.device_info(CL_DEVICE_TYPE).get::<u64>() == CL_DEVICE_TYPE_CPU;
    let Some(fixture) = fixture.only_if(is_cpu, "the host's memory") else { return };
    let mut host = [0u64];
    let buffer = Owned::memory(
        create!(clCreateBuffer(*fixture.context, CL_MEM_USE_HOST_PTR, 8, output(&mut host)))
            .unwrap(),
    );
    let kernel = fixture.kernel("kernel void test(global ulong *a) { *a = (ulong)a; }", "");
    fixture.run(&kernel, &[Arg::Object(&buffer)], &[1], &[]);
    assert_eq!(host[0], host.as_ptr() as u64);
}

#[test]
fn migration_keeps_the_contents() {
    let fixture = Fixture::new();
    let buffer = fixture.buffer(&counting(100));
    for flags in [CL_MIGRATE_MEM_OBJECT_HOST, 0] {
        enqueue!(clEnqueueMigrateMemObjects(*fixture.queue, 1, &*buffer, flags)).unwrap();
    }
    assert_eq!(fixture.read::<u8>(&buffer), counting(100));
    assert_eq!(
        enqueue!(clEnqueueMigrateMemObjects(*fixture.queue, 1, &*buffer, 4)).unwrap_err(),
        CL_INVALID_VALUE
    );
}

#[test]
fn a_pipe_carries_packets_from_one_kernel_to_another() {
    let Some(fixture) = Fixture::with("__opencl_c_pipes") else { return };
    assert_eq!(create!(clCreatePipe(*fixture.context, 0, 0, 8, null())), Err(CL_INVALID_PIPE_SIZE));
    assert_eq!(
        create!(clCreatePipe(*fixture.context, CL_MEM_READ_ONLY, 4, 8, null())),
        Err(CL_INVALID_VALUE)
    );
    let pipe = Owned::memory(create!(clCreatePipe(*fixture.context, 0, 4, 100, null())).unwrap());
    assert_eq!(query!(clGetPipeInfo(*pipe, CL_PIPE_MAX_PACKETS)).get::<u32>(), 100);
    let source = "
        kernel void put(write_only pipe int p) { int id = get_global_id(0); write_pipe(p, &id); }
        kernel void take(read_only pipe int p, global int *out) { read_pipe(p, out + get_global_id(0)); }";
    let (program, out) = (fixture.program(source, "-cl-std=CL3.0"), fixture.buffer(&[-1; 100]));
    fixture.run(&kernel_of(&program, "put"), &[Arg::Object(&pipe)], &[100], &[]);
    fixture.run(
        &kernel_of(&program, "take"),
        &[Arg::Object(&pipe), Arg::Object(&out)],
        &[100],
        &[],
    );
    let mut packets = fixture.read::<i32>(&out);
    packets.sort_unstable();
    assert!(packets.into_iter().eq(0..100));
}

#[test]
fn a_long_transfer_arrives_whole() {
    let fixture = Fixture::new();
    let words: Vec<u32> = (0..(5 << 20) + 3).collect();
    let buffer = fixture.buffer(&words);
    assert!(fixture.read::<u32>(&buffer) == words);
}

#[test]
fn a_large_box_arrives_whole_and_alone() {
    let (fixture, size) = (Fixture::new(), 3 << 20);
    let bytes = Vec::from_iter((0..size).map(|at| (at % 251 + 1) as u8));
    let (queue, from, corner) = (*fixture.queue, fixture.buffer(&bytes), [0; 3]);
    for (extent, slice) in [([999, 2900, 1], 0), ([999, 9, 290], 10240)] {
        let (to, origin) = (fixture.buffer(&vec![0u8; size]), [5, 1, 0]);
        let [origin, corner, region] = [&origin, &corner, &extent].map(|triple| triple.as_ptr());
        enqueue!(clEnqueueCopyBufferRect(
            queue, *from, *to, corner, origin, region, 1000, 0, 1024, slice
        ))
        .unwrap();
        let mut expected = vec![0; size];
        for row in 0..extent[1] * extent[2] {
            let start = 5 + (1 + row % extent[1]) * 1024 + row / extent[1] * slice;
            expected[start..][..999].copy_from_slice(&bytes[row * 1000..][..999]);
        }
        assert!(fixture.read::<u8>(&to) == expected, "{extent:?}");
    }
}

/// The specification leaves this undefined, but its own suite does it, and so do applications.
#[test]
fn a_kernel_sees_what_the_one_before_wrote_to_a_read_only_buffer() {
    let fixture = Fixture::new();
    let source = "kernel void test(global int *to, global const int *from) { *to = *from + 1; }";
    let kernel = fixture.kernel(source, "");
    let buffers = [(); 3].map(|()| fixture.buffer_with(CL_MEM_READ_ONLY, &[5]));
    all_at_once(&fixture, || {
        for pair in buffers.windows(2) {
            set_arguments(&kernel, &[Arg::Object(&pair[1]), Arg::Object(&pair[0])]);
            fixture.launch(&kernel, &[1], &[]).unwrap();
        }
    });
    assert_eq!(fixture.read::<i32>(&buffers[2]), [7]);
}

#[test]
fn an_unmap_takes_what_an_unfinished_read_brings_into_the_mapping() {
    let fixture = Fixture::new();
    let (queue, to, from) = (*fixture.queue, fixture.buffer(&[7; 16]), fixture.buffer(&[9; 16]));
    let (list, event) = (null(), null_mut());
    let mapped =
        create!(clEnqueueMapBuffer(queue, *to, CL_TRUE, CL_MAP_WRITE, 0, 64, 0, list, event));
    all_at_once(&fixture, || {
        enqueue!(clEnqueueReadBuffer(queue, *from, CL_FALSE, 0, 64, mapped.unwrap())).unwrap();
        enqueue!(clEnqueueUnmapMemObject(queue, *to, mapped.unwrap())).unwrap();
    });
    assert_eq!(fixture.read::<i32>(&to), [9; 16]);
}
