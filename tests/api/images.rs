pub use trefoil_tests::images::{description, format};
use trefoil_tests::*;

const BYTE: cl_image_format = format(CL_R, CL_UNSIGNED_INT8);
pub const IMAGES: &str = "__opencl_c_images";

pub fn image(
    fixture: &Fixture,
    flags: cl_mem_flags,
    format: cl_image_format,
    description: cl_image_desc,
    host: *mut c_void,
) -> Result<Owned, cl_int> {
    create!(clCreateImage(*fixture.context, flags, &format, &description, host)).map(Owned::memory)
}

pub fn read(
    fixture: &Fixture,
    image: &Owned,
    origin: [usize; 3],
    region: [usize; 3],
) -> Result<Vec<u8>, cl_int> {
    let pixel: usize = query!(clGetImageInfo(**image, CL_IMAGE_ELEMENT_SIZE)).get();
    let mut bytes = vec![0u8; pixel * region.iter().product::<usize>()];
    enqueue!(clEnqueueReadImage(
        *fixture.queue,
        **image,
        CL_TRUE,
        origin.as_ptr(),
        region.as_ptr(),
        0,
        0,
        output(&mut bytes)
    ))?;
    Ok(bytes)
}

fn counting() -> Vec<u8> {
    (0..=255).collect()
}

#[test]
fn creation_checks_format_size_and_pitches() {
    let Some(fixture) = Fixture::with(IMAGES) else { return };
    let plain = description(CL_MEM_OBJECT_IMAGE2D, [4, 4, 0]);
    let cases = [
        (format(CL_RGB, CL_FLOAT), plain, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        (format(CL_sRGB, CL_UNORM_INT8), plain, CL_IMAGE_FORMAT_NOT_SUPPORTED),
        (BYTE, cl_image_desc { image_height: 0, ..plain }, CL_INVALID_IMAGE_SIZE),
        (BYTE, cl_image_desc { image_width: usize::MAX, ..plain }, CL_INVALID_IMAGE_SIZE),
        (BYTE, cl_image_desc { image_row_pitch: 8, ..plain }, CL_INVALID_IMAGE_DESCRIPTOR),
        (
            BYTE,
            cl_image_desc { image_type: CL_MEM_OBJECT_BUFFER, ..plain },
            CL_INVALID_IMAGE_DESCRIPTOR,
        ),
        (
            BYTE,
            cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE1D_BUFFER, ..plain },
            CL_INVALID_IMAGE_DESCRIPTOR,
        ),
    ];
    for (format, description, code) in cases {
        assert_eq!(
            image(&fixture, 0, format, description, null_mut()).unwrap_err(),
            code,
            "{format:?} {description:?}"
        );
    }
    assert_eq!(
        create!(clCreateImage2D(*fixture.context, 0, &mut { BYTE }, 4, 4, 8, null_mut())),
        Err(CL_INVALID_IMAGE_SIZE)
    );
    assert_eq!(
        create!(clCreateImage3D(*fixture.context, 0, &mut { BYTE }, 4, 4, 1, 0, 0, null_mut())),
        Err(CL_INVALID_IMAGE_SIZE)
    );
}

#[test]
fn host_memory_with_pitches_is_copied_or_used() {
    let Some(fixture) = Fixture::with(IMAGES) else { return };
    let mut host = counting();
    let cases = [
        (CL_MEM_OBJECT_IMAGE1D, [1, 0, 0], [2, 1, 1], &[1, 2][..]),
        (CL_MEM_OBJECT_IMAGE1D_ARRAY, [1, 1, 0], [1, 2, 1], &[41, 81]),
        (CL_MEM_OBJECT_IMAGE2D, [1, 1, 0], [1, 2, 1], &[11, 21]),
        (CL_MEM_OBJECT_IMAGE2D_ARRAY, [2, 1, 1], [1, 1, 2], &[52, 92]),
        (CL_MEM_OBJECT_IMAGE3D, [0, 1, 2], [2, 2, 1], &[90, 91, 100, 101]),
    ];
    for flags in [CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR] {
        for (image_type, origin, region, expected) in cases {
            let description = cl_image_desc {
                image_row_pitch: 10,
                image_slice_pitch: 40,
                ..description(image_type, [3; 3])
            };
            let image = image(&fixture, flags, BYTE, description, output(&mut host)).unwrap();
            assert_eq!(
                read(&fixture, &image, origin, region).unwrap(),
                expected,
                "{image_type:#x}"
            );
            assert_eq!(read(&fixture, &image, [0, 0, 3], [1; 3]), Err(CL_INVALID_VALUE));
        }
    }
}

#[test]
fn fills_copies_and_maps_touch_only_their_pixels() {
    let Some(fixture) = Fixture::with(IMAGES) else { return };
    let (queue, buffer) = (*fixture.queue, fixture.buffer(&counting()));
    let flat = image(&fixture, 0, BYTE, description(CL_MEM_OBJECT_IMAGE2D, [3, 2, 0]), null_mut())
        .unwrap();
    let layers =
        image(&fixture, 0, BYTE, description(CL_MEM_OBJECT_IMAGE1D_ARRAY, [3, 0, 2]), null_mut())
            .unwrap();
    let triples = [[0, 0, 0], [1, 0, 0], [2, 0, 0], [1, 2, 1], [3, 2, 1]];
    let [zero, second, third, column, whole] = triples.each_ref().map(|triple| triple.as_ptr());
    enqueue!(clEnqueueCopyBufferToImage(queue, *buffer, *layers, 10, zero, whole)).unwrap();
    enqueue!(clEnqueueFillImage(queue, *flat, input(&[999u32; 4]), zero, whole)).unwrap();
    enqueue!(clEnqueueCopyImage(queue, *layers, *flat, zero, second, column)).unwrap();
    assert_eq!(
        enqueue!(clEnqueueCopyImage(queue, *flat, *flat, zero, zero, column)).unwrap_err(),
        CL_MEM_COPY_OVERLAP
    );

    let mut pitch = 0;
    let mapped = create!(clEnqueueMapImage(
        queue,
        *flat,
        CL_TRUE,
        CL_MAP_WRITE,
        third,
        column,
        &raw mut pitch,
        null_mut(),
        0,
        null(),
        null_mut()
    ));
    // SAFETY: two rows are mapped.
    unsafe { mapped.unwrap().cast::<u8>().add(pitch).write(77) };
    enqueue!(clEnqueueUnmapMemObject(queue, *flat, mapped.unwrap())).unwrap();
    enqueue!(clEnqueueCopyImageToBuffer(queue, *flat, *buffer, zero, whole, 1)).unwrap();
    assert_eq!(fixture.read::<u8>(&buffer)[..8], [0, 255, 10, 255, 255, 13, 77, 7]);
}

#[test]
fn an_image_over_a_buffer_shares_its_bytes() {
    let Some(fixture) = Fixture::with(IMAGES) else { return };
    let buffer = fixture.buffer(&counting());
    let over = |size| cl_image_desc {
        image_row_pitch: 64,
        buffer: *buffer,
        ..description(CL_MEM_OBJECT_IMAGE2D, size)
    };
    assert_eq!(
        image(&fixture, 0, BYTE, over([8, 5, 0]), null_mut()).unwrap_err(),
        CL_INVALID_IMAGE_SIZE
    );
    let image = image(&fixture, 0, BYTE, over([8, 4, 0]), null_mut()).unwrap();
    enqueue!(clEnqueueFillBuffer(*fixture.queue, *buffer, input(&[9u8]), 1, 65, 1)).unwrap();
    assert_eq!(read(&fixture, &image, [1, 0, 0], [1, 3, 1]).unwrap(), [1, 9, 129]);
}

#[test]
fn a_fill_stores_what_a_kernel_stores_in_every_writable_format() {
    let Some(fixture) = Fixture::with(IMAGES) else { return };
    let (mut formats, mut count) = ([BYTE; 256], 0);
    ok!(clGetSupportedImageFormats(
        *fixture.context,
        CL_MEM_WRITE_ONLY,
        CL_MEM_OBJECT_IMAGE1D,
        256,
        formats.as_mut_ptr(),
        &raw mut count
    ));
    assert!(count >= 37);
    let source = "
        kernel void real(write_only image1d_t image, float4 colour) { write_imagef(image, 0, colour); }
        kernel void with_sign(write_only image1d_t image, int4 colour) { write_imagei(image, 0, colour); }
        kernel void without_sign(write_only image1d_t image, uint4 colour) { write_imageui(image, 0, colour); }";
    let program = fixture.program(source, "");
    for format in &formats[..count as usize] {
        let (name, colour) = match format.image_channel_data_type {
            CL_SIGNED_INT8..=CL_SIGNED_INT32 => {
                ("with_sign", [-200i32, 40_000, -7, 100].map(i32::cast_unsigned))
            }
            CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 => ("without_sign", [300, 70_000, 7, 100]),
            _ => ("real", [0.375, 1.5, -0.625, 0.125].map(f32::to_bits)),
        };
        let image =
            image(&fixture, 0, *format, description(CL_MEM_OBJECT_IMAGE1D, [2, 0, 0]), null_mut())
                .unwrap();
        enqueue!(clEnqueueFillImage(
            *fixture.queue,
            *image,
            input(&colour),
            [1, 0, 0].as_ptr(),
            [1; 3].as_ptr()
        ))
        .unwrap();
        fixture.run(
            &kernel_of(&program, name),
            &[Arg::Object(&image), Arg::value(&colour)],
            &[1],
            &[],
        );
        assert_eq!(
            read(&fixture, &image, [0; 3], [1; 3]),
            read(&fixture, &image, [1, 0, 0], [1; 3]),
            "{format:x?}"
        );
    }
}

#[test]
fn a_sampler_object_sets_addressing_and_filtering() {
    let Some(fixture) = Fixture::with(IMAGES) else { return };
    let source = "kernel void test(read_only image1d_t image, sampler_t sampler, float x, global float *out) { *out = read_imagef(image, sampler, x).x; }";
    let (kernel, out, mut pixels) =
        (fixture.kernel(source, ""), fixture.buffer(&[0f32]), [10f32, 20.0, 30.0, 40.0]);
    let mut make = |flags, image_type| {
        image(
            &fixture,
            flags,
            format(CL_R, CL_FLOAT),
            description(image_type, [4, 1, 0]),
            output(&mut pixels),
        )
        .unwrap()
    };
    let line = make(CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE1D);
    let cases = [
        (CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_LINEAR, 1f32, 15f32),
        (CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, 9.0, 0.0),
        (CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, 9.0, 40.0),
        (CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, 1.3, 20.0),
        (CL_TRUE, CL_ADDRESS_MIRRORED_REPEAT, CL_FILTER_NEAREST, 1.3, 30.0),
    ];
    for (normalized, addressing, filter, x, expected) in cases {
        let sampler = Owned::sampler(
            create!(clCreateSampler(*fixture.context, normalized, addressing, filter)).unwrap(),
        );
        fixture.run(
            &kernel,
            &[Arg::Object(&line), Arg::Object(&sampler), Arg::value(&x), Arg::Object(&out)],
            &[1],
            &[],
        );
        assert_eq!(fixture.read::<f32>(&out), [expected], "{addressing:#x}");
    }
    assert_eq!(
        create!(clCreateSampler(*fixture.context, CL_TRUE, 0, CL_FILTER_LINEAR)),
        Err(CL_INVALID_VALUE)
    );
    let (flat, unreadable) = (
        make(CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D),
        make(CL_MEM_COPY_HOST_PTR | CL_MEM_WRITE_ONLY, CL_MEM_OBJECT_IMAGE1D),
    );
    fails!(CL_INVALID_MEM_OBJECT, clSetKernelArg(*kernel, 0, 8, input(&[*flat])));
    fails!(CL_INVALID_ARG_VALUE, clSetKernelArg(*kernel, 0, 8, input(&[*unreadable])));
    fails!(CL_INVALID_SAMPLER, clSetKernelArg(*kernel, 1, 8, input(&[*line])));
}

#[test]
fn a_launch_keeps_its_images_and_samplers_alive_and_apart() {
    let Some(fixture) = Fixture::with(IMAGES) else { return };
    let source = "
        kernel void test(global uint *out, sampler_t edge, read_only image2d_t low,
                         read_only image2d_t high, sampler_t border) {
            int2 inside = (int2)(3, 1), outside = (int2)(-1, 1);
            out[0] = read_imageui(low, edge, outside).x;
            out[1] = read_imageui(high, edge, outside).x;
            out[2] = read_imageui(low, border, outside).x;
            out[3] = read_imageui(high, border, inside).x;
        }";
    let (kernel, out) = (fixture.kernel(source, ""), fixture.buffer(&[9u32; 4]));
    // Rows of 32 bytes suit NVIDIA's texture units.
    let (mut pixels, shape) = (counting(), description(CL_MEM_OBJECT_IMAGE2D, [32, 4, 0]));
    let [low, high] = [0, 128].map(|start| {
        image(&fixture, CL_MEM_COPY_HOST_PTR, BYTE, shape, output(&mut pixels[start..])).unwrap()
    });
    let [edge, border] = [CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP].map(|addressing| {
        let sampler =
            create!(clCreateSampler(*fixture.context, CL_FALSE, addressing, CL_FILTER_NEAREST));
        Owned::sampler(sampler.unwrap())
    });
    set_arguments(&kernel, &[&out, &edge, &low, &high, &border].map(Arg::Object));
    let launched = fixture.launch(&kernel, &[1], &[]).unwrap();
    drop((kernel, low, high, edge, border));
    assert_eq!(wait(&launched), CL_COMPLETE);
    assert_eq!(fixture.read::<u32>(&out), [32, 160, 0, 163]);
}

#[test]
fn ten_bit_channels_have_red_in_the_lowest_bits() {
    let Some(fixture) = Fixture::with("cl_ext_image_unorm_int_2_101010") else { return };
    let (packed, size) =
        (format(CL_ABGR, CL_UNORM_INT_2_101010_EXT), description(CL_MEM_OBJECT_IMAGE2D, [3, 1, 0]));
    let pixel = |[r, g, b, a]: [u32; 4]| a << 30 | b << 20 | g << 10 | r;
    let mut first = [pixel([1023, 341, 0, 3]); 3];
    let image = image(&fixture, CL_MEM_COPY_HOST_PTR, packed, size, output(&mut first)).unwrap();
    let source = "kernel void test(read_write image2d_t image) {
        float4 c = read_imagef(image, (int2)0);
        if (get_image_channel_data_type(image) == CLK_UNORM_INT_2_101010_EXT && c.x == 1 && c.w == 1)
            write_imagef(image, (int2)(1, 0), (float4)(c.z, 2, c.yy));
    }";
    fixture.run(&fixture.kernel(source, "-cl-std=CL3.0"), &[Arg::Object(&image)], &[1], &[]);
    let (colour, third, one) = ([0.0f32, 0.0, 1.0, 0.7], [2, 0, 0], [1; 3]);
    enqueue!(clEnqueueFillImage(
        *fixture.queue,
        *image,
        input(&colour),
        third.as_ptr(),
        one.as_ptr()
    ))
    .unwrap();
    let expected = [first[0], pixel([0, 1023, 341, 1]), pixel([0, 0, 1023, 2])];
    assert_eq!(
        read(&fixture, &image, [0; 3], [3, 1, 1]).unwrap(),
        bytemuck::cast_slice::<_, u8>(&expected)
    );
}
