//! `cl_ext_immutable_memory_objects`.

use trefoil_tests::*;

use crate::images::{description, format, image};

#[test]
fn an_immutable_buffer_needs_contents_and_no_right_to_write() {
    let fixture = Fixture::new();
    let create = |flags, host| {
        create!(clCreateBuffer(*fixture.context, CL_MEM_IMMUTABLE_EXT | flags, 4, host))
    };
    assert_eq!(create(0, null_mut()), Err(CL_INVALID_VALUE));
    for flag in [CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_MEM_HOST_WRITE_ONLY] {
        assert_eq!(create(CL_MEM_COPY_HOST_PTR | flag, output(&mut [0u32])), Err(CL_INVALID_VALUE));
    }
}

#[test]
fn nothing_writes_an_immutable_buffer_or_a_part_of_it() {
    let fixture = Fixture::new();
    let (whole, other) =
        (fixture.buffer_with(CL_MEM_IMMUTABLE_EXT, &[7u32]), fixture.buffer(&[0u32]));
    let region = [cl_buffer_region { origin: 0, size: 4 }];
    let part = |flags| {
        create!(clCreateSubBuffer(*whole, flags, CL_BUFFER_CREATE_TYPE_REGION, input(&region)))
    };
    assert_eq!(part(CL_MEM_READ_WRITE), Err(CL_INVALID_VALUE));
    let part = Owned::memory(part(0).unwrap());
    let kernel = fixture
        .kernel("kernel void test(global uint *to, global const uint *from) { *to += *from; }", "");
    for buffer in [&whole, &part] {
        let (queue, word) = (*fixture.queue, input(&[1u32]));
        let refusals = [
            enqueue!(clEnqueueWriteBuffer(queue, **buffer, CL_TRUE, 0, 4, word)).unwrap_err(),
            enqueue!(clEnqueueFillBuffer(queue, **buffer, word, 4, 0, 4)).unwrap_err(),
            enqueue!(clEnqueueCopyBuffer(queue, *other, **buffer, 0, 0, 4)).unwrap_err(),
            create!(clEnqueueMapBuffer(
                queue,
                **buffer,
                CL_TRUE,
                CL_MAP_WRITE,
                0,
                4,
                0,
                null(),
                null_mut()
            ))
            .unwrap_err(),
        ];
        assert_eq!(refusals, [CL_INVALID_OPERATION; 4]);
        fails!(CL_INVALID_ARG_VALUE, clSetKernelArg(*kernel, 0, 8, input(&[**buffer])));
        fixture.run(&kernel, &[Arg::Object(&other), Arg::Object(buffer)], &[1], &[]);
    }
    assert_eq!(fixture.read::<u32>(&other), [14]);
}

#[test]
fn an_immutable_image_refuses_a_map_for_writing_before_it_asks_for_pitches() {
    let (fixture, mut pixel) = (Fixture::new(), [7u32]);
    let (format, size) =
        (format(CL_R, CL_UNSIGNED_INT32), description(CL_MEM_OBJECT_IMAGE2D, [1, 1, 0]));
    let flags = CL_MEM_IMMUTABLE_EXT | CL_MEM_COPY_HOST_PTR;
    let image = image(&fixture, flags, format, size, output(&mut pixel)).unwrap();
    let (queue, origin, region) = (*fixture.queue, [0; 3], [1; 3]);
    let (origin, region, none) = (origin.as_ptr(), region.as_ptr(), null_mut());
    let map = |flags| {
        create!(clEnqueueMapImage(
            queue,
            *image,
            CL_TRUE,
            flags,
            origin,
            region,
            none,
            none,
            0,
            null(),
            null_mut()
        ))
    };
    assert_eq!(
        [CL_MAP_WRITE, CL_MAP_READ].map(map),
        [CL_INVALID_OPERATION, CL_INVALID_VALUE].map(Err)
    );
}
