//! The texture units, against the CPU device's arithmetic.

use trefoil_tests::*;

/// Rows of 32 pixels suit the texture units in every format, and rows of 7 in none.
const WIDTHS: [usize; 2] = [32, 7];
const HEIGHT: usize = 4;
const POINTS: usize = 256;

/// The places are eighths of a pixel from its edges, which 8-bit weights hold exactly.
const SOURCE: &str = "
    #define READ(...) (integers == 1 ? convert_float4(read_imagei(__VA_ARGS__)) \\
        : integers == 2 ? convert_float4(read_imageui(__VA_ARGS__)) : read_imagef(__VA_ARGS__))
    kernel void test(global float4 *out, read_only image2d_t image, sampler_t sampler,
                     int normalized, int integers) {
        const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        int id = get_global_id(0);
        int2 size = get_image_dim(image), pixel = (int2)(id % 37 - 2, id % 7 - 1);
        float2 at = convert_float2(pixel) + (float2)(id % 4 * 2 + 1, id / 4 % 4 * 2 + 1) / 8;
        out[3 * id] = READ(image, sampler, normalized ? at / convert_float2(size) : at);
        out[3 * id + 1] = READ(image, border, pixel);
        out[3 * id + 2] = READ(image, clamp(pixel, 0, size - 1));
    }";

pub fn sample_as_the_cpu_does(card: cl_device_id) {
    let sides = [card, crate::cpu()].map(|device| {
        let fixture = Fixture::over(&[device]);
        (fixture.kernel(SOURCE, ""), fixture)
    });
    let samplers = [
        (CL_FALSE, CL_ADDRESS_CLAMP),
        (CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE),
        (CL_TRUE, CL_ADDRESS_CLAMP),
        (CL_TRUE, CL_ADDRESS_REPEAT),
        (CL_TRUE, CL_ADDRESS_MIRRORED_REPEAT),
    ];
    let mut count = 0;
    let mut formats = [cl_image_format { image_channel_order: 0, image_channel_data_type: 0 }; 256];
    let (context, kind) = (*sides[0].1.context, CL_MEM_OBJECT_IMAGE2D);
    let list = formats.as_mut_ptr();
    ok!(clGetSupportedImageFormats(context, CL_MEM_READ_ONLY, kind, 256, list, &raw mut count));
    let formats = formats[..count as usize].iter().filter(|f| f.image_channel_order != CL_DEPTH);
    for (format, width) in formats.flat_map(|&format| WIDTHS.map(|width| (format, width))) {
        let filters = [CL_FILTER_NEAREST, CL_FILTER_LINEAR];
        for &filter in &filters[..if integers(format) == 0 { 2 } else { 1 }] {
            for (normalized, addressing) in samplers {
                let sampler = [normalized, addressing, filter];
                let [found, wanted] = sides
                    .each_ref()
                    .map(|(kernel, fixture)| sample(fixture, kernel, format, width, sampler));
                let largest = wanted.iter().fold(0f32, |largest, value| largest.max(value.abs()));
                for (index, (found, wanted)) in found.into_iter().zip(wanted).enumerate() {
                    let is_filtered = filter == CL_FILTER_LINEAR && index % 12 < 4;
                    // The card filters 8-bit channels to about their own precision.
                    let error = if is_filtered { largest / 100. } else { wanted.abs() * 1e-5 };
                    assert!(
                        (found - wanted).abs() <= error,
                        "{found} for {wanted} at {index}: {format:x?}, {width} wide, {sampler:x?}"
                    );
                }
            }
        }
    }
}

/// As the kernel's argument.
fn integers(format: cl_image_format) -> i32 {
    match format.image_channel_data_type {
        CL_SIGNED_INT8..=CL_SIGNED_INT32 => 1,
        CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 => 2,
        _ => 0,
    }
}

fn sample(
    fixture: &Fixture,
    kernel: &Owned,
    mut format: cl_image_format,
    width: usize,
    [normalized, addressing, filter]: [u32; 3],
) -> Vec<f32> {
    // These bits are ordinary numbers in the floating-point formats too.
    let scatter = |index: u32| index.wrapping_mul(2654435761) & 0x83ff_83ff | 0x3c00_3c00;
    let pixels: Vec<_> = (0..(4 * width * HEIGHT) as u32).map(scatter).collect();
    let (flags, host) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, input(&pixels).cast_mut());
    let image =
        create!(clCreateImage2D(*fixture.context, flags, &mut format, width, HEIGHT, 0, host));
    let sampler = create!(clCreateSampler(*fixture.context, normalized, addressing, filter));
    let (image, sampler) = (Owned::memory(image.unwrap()), Owned::sampler(sampler.unwrap()));
    let (out, integers) = (fixture.buffer(&[0f32; 12 * POINTS]), integers(format));
    let objects = [&out, &image, &sampler].map(Arg::Object);
    let arguments = [&objects[..], &[Arg::value(&normalized), Arg::value(&integers)]].concat();
    fixture.run(kernel, &arguments, &[POINTS], &[]);
    fixture.read(&out)
}
