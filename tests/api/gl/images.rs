//! Textures and renderbuffers.

use trefoil_tests::gl::*;
use trefoil_tests::*;

use crate::images::read;

/// Makes a 2D texture of one level, and leaves it bound.
pub fn flat(format: u32, [width, height]: [i32; 2]) -> u32 {
    let name = texture(GL_TEXTURE_2D);
    gl!(glTexStorage2D(GL_TEXTURE_2D, 1, format, width, height));
    name
}

/// Bytes that are a normal number below 1 in every format, and never the lowest signed one.
fn pattern(size: usize, seed: usize) -> Vec<u8> {
    (0..size).map(|index| (8 + (index * 7 + index / 48 + seed) % 47) as u8).collect()
}

fn write(cl: &Fixture, image: &Owned, region: [usize; 3], bytes: &[u8]) {
    let (origin, region) = ([0; 3].as_ptr(), region.as_ptr());
    enqueue!(clEnqueueWriteImage(
        *cl.queue,
        **image,
        CL_TRUE,
        origin,
        region,
        0,
        0,
        input(bytes).cast_mut()
    ))
    .unwrap();
}

/// Checks that OpenCL finds `first` in the image, and gives the other bytes that it writes there.
fn exchange(cl: &Fixture, image: &Owned, region: [usize; 3], first: &[u8]) -> Vec<u8> {
    let second = pattern(first.len(), 20);
    acquired(cl, image, || {
        assert_eq!(read(cl, image, [0; 3], region).unwrap(), first);
        write(cl, image, region, &second);
    });
    second
}

#[test]
fn every_target_is_read_and_written_at_its_level() {
    let sharing = Sharing::new(Api::Desktop);
    let face = GL_TEXTURE_CUBE_MAP_POSITIVE_X + 3;
    let cases = [
        (GL_TEXTURE_1D, 1, [5, 1, 1], CL_MEM_OBJECT_IMAGE1D),
        (GL_TEXTURE_1D_ARRAY, 1, [5, 6, 1], CL_MEM_OBJECT_IMAGE1D_ARRAY),
        (GL_TEXTURE_2D, 0, [10, 6, 1], CL_MEM_OBJECT_IMAGE2D),
        (GL_TEXTURE_2D, 1, [5, 3, 1], CL_MEM_OBJECT_IMAGE2D),
        (GL_TEXTURE_RECTANGLE, 0, [10, 6, 1], CL_MEM_OBJECT_IMAGE2D),
        (face, 1, [5, 5, 1], CL_MEM_OBJECT_IMAGE2D),
        (GL_TEXTURE_2D_ARRAY, 1, [5, 3, 4], CL_MEM_OBJECT_IMAGE2D_ARRAY),
        (GL_TEXTURE_3D, 1, [5, 3, 2], CL_MEM_OBJECT_IMAGE3D),
    ];
    for (target, level, size @ [width, height, depth], image_type) in cases {
        let binding = if target == face { GL_TEXTURE_CUBE_MAP } else { target };
        let (name, first) = (texture(binding), pattern(4 * width * height * depth, 0));
        let (levels, layout, ty, bytes) = (level + 1, GL_RGBA, GL_UNSIGNED_BYTE, input(&first));
        let [width, height, depth] = size.map(|it| it as i32);
        if target == GL_TEXTURE_1D {
            gl!(glTexStorage1D(target, levels, GL_RGBA8, 10));
            gl!(glTexSubImage1D(target, level, 0, width, layout, ty, bytes));
        } else if depth == 1 {
            gl!(glTexStorage2D(binding, levels, GL_RGBA8, 10, if target == face { 10 } else { 6 }));
            gl!(glTexSubImage2D(target, level, 0, 0, width, height, layout, ty, bytes));
        } else {
            gl!(glTexStorage3D(target, levels, GL_RGBA8, 10, 6, 4));
            gl!(glTexSubImage3D(target, level, 0, 0, 0, width, height, depth, layout, ty, bytes));
        }
        let image = sharing.share_texture(target, level, name).unwrap();
        assert_eq!(query!(clGetMemObjectInfo(*image, CL_MEM_TYPE)).get::<u32>(), image_type);
        assert_eq!(query!(clGetGLTextureInfo(*image, CL_GL_TEXTURE_TARGET)).get::<u32>(), target);
        assert_eq!(query!(clGetGLTextureInfo(*image, CL_GL_MIPMAP_LEVEL)).get::<i32>(), level);
        let second = exchange(&sharing.cl, &image, size, &first);
        let mut found = vec![0u8; second.len()];
        gl!(glBindTexture(binding, name));
        gl!(glGetTexImage(target, level, layout, ty, output(&mut found)));
        assert_eq!(found, second, "{target:#x}");
    }
}

/// The internal format, the format and the type of its transfers, and OpenCL's order and type.
const FORMATS: [[u32; 5]; 12] = [
    [GL_R8, GL_RED, GL_UNSIGNED_BYTE, CL_R, CL_UNORM_INT8],
    [GL_RG8_SNORM, GL_RG, GL_BYTE, CL_RG, CL_SNORM_INT8],
    [GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, CL_RGBA, CL_UNORM_INT8],
    [GL_SRGB8_ALPHA8, GL_RGBA, GL_UNSIGNED_BYTE, CL_sRGBA, CL_UNORM_INT8],
    [GL_RGB10_A2, GL_RGBA, GL_UNSIGNED_INT_2_10_10_10_REV, CL_ABGR, CL_UNORM_INT_2_101010_EXT],
    [GL_RG16F, GL_RG, GL_HALF_FLOAT, CL_RG, CL_HALF_FLOAT],
    [GL_RGBA32F, GL_RGBA, GL_FLOAT, CL_RGBA, CL_FLOAT],
    [GL_RGBA8I, GL_RGBA_INTEGER, GL_BYTE, CL_RGBA, CL_SIGNED_INT8],
    [GL_R16UI, GL_RED_INTEGER, GL_UNSIGNED_SHORT, CL_R, CL_UNSIGNED_INT16],
    [GL_RG32I, GL_RG_INTEGER, GL_INT, CL_RG, CL_SIGNED_INT32],
    [GL_DEPTH_COMPONENT16, GL_DEPTH_COMPONENT, GL_UNSIGNED_SHORT, CL_DEPTH, CL_UNORM_INT16],
    [GL_DEPTH_COMPONENT32F, GL_DEPTH_COMPONENT, GL_FLOAT, CL_DEPTH, CL_FLOAT],
];

#[test]
fn formats_keep_their_bits_in_both_apis() {
    for api in [Api::Desktop, Api::Es] {
        let sharing = Sharing::new(api);
        let cl = &sharing.cl;
        for [internal, layout, ty, order, channel_type] in FORMATS {
            for (binding, target) in [
                (GL_TEXTURE_2D, GL_TEXTURE_2D),
                (GL_TEXTURE_CUBE_MAP, GL_TEXTURE_CUBE_MAP_POSITIVE_X + internal % 6),
            ] {
                println!("{api:?}: format {internal:#x}, target {target:#x}");
                let name = texture(binding);
                gl!(glTexStorage2D(binding, 2, internal, 6, 6));
                let [image, again] =
                    [(); 2].map(|()| sharing.share_texture(target, 1, name).unwrap());
                assert_eq!(
                    query!(clGetImageInfo(*image, CL_IMAGE_FORMAT)).list::<u32>(),
                    [order, channel_type]
                );
                let first = pattern(query!(clGetMemObjectInfo(*image, CL_MEM_SIZE)).get(), 0);
                gl!(glTexSubImage2D(target, 1, 0, 0, 3, 3, layout, ty, input(&first)));
                let second = exchange(cl, &image, [3, 3, 1], &first);
                exchange(cl, &again, [3, 3, 1], &second);
            }
        }
    }
}

#[test]
fn signed_normalized_pixels_keep_their_sign_in_opengl_es() {
    let (sharing, pixel) = (Sharing::new(Api::Es), [-127i8, -3]);
    let name = flat(GL_RG8_SNORM, [1, 1]);
    gl!(glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 1, 1, GL_RG, GL_BYTE, input(&pixel)));
    let image = sharing.share_texture(GL_TEXTURE_2D, 0, name).unwrap();
    exchange(&sharing.cl, &image, [1; 3], bytemuck::cast_slice(&pixel));
}

#[test]
fn an_unsized_format_keeps_the_bits_that_the_driver_gave_it() {
    let (sharing, target) = (Sharing::new(Api::Desktop), GL_TEXTURE_2D);
    let cases = [
        (GL_RED, GL_UNSIGNED_SHORT, 2),
        (GL_RGBA, GL_UNSIGNED_SHORT, 8),
        (GL_RGBA, GL_UNSIGNED_INT_2_10_10_10_REV, 4),
    ];
    for (layout, ty, size) in cases {
        let (name, mut before, mut after) = (texture(target), pattern(size, 0), vec![0u8; size]);
        gl!(glTexParameteri(target, GL_TEXTURE_MIN_FILTER, GL_NEAREST));
        gl!(glTexImage2D(target, 0, layout, 1, 1, 0, layout, ty, input(&before)));
        gl!(glGetTexImage(target, 0, layout, ty, output(&mut before)));
        acquired(&sharing.cl, &sharing.share_texture(target, 0, name).unwrap(), || ());
        gl!(glGetTexImage(target, 0, layout, ty, output(&mut after)));
        assert_eq!(after, before, "{layout:#x}, {ty:#x}");
    }
}

#[test]
fn opengl_es_shares_a_level_that_its_filter_or_its_base_leaves_out() {
    let (sharing, target) = (Sharing::new(Api::Es), GL_TEXTURE_2D);
    let (internal, layout, ty) = (GL_DEPTH_COMPONENT16, GL_DEPTH_COMPONENT, GL_UNSIGNED_SHORT);
    let pixels = |level: i32| pattern(128 >> (2 * level), level as usize);
    for (base, level) in [(0, 1), (1, 0)] {
        let name = texture(target);
        gl!(glTexParameteri(target, GL_TEXTURE_MIN_FILTER, GL_NEAREST));
        gl!(glTexParameteri(target, GL_TEXTURE_BASE_LEVEL, base));
        for (level, side) in [(0, 8), (1, 4)] {
            let bytes = pixels(level);
            gl!(glTexImage2D(target, level, internal, side, side, 0, layout, ty, input(&bytes)));
        }
        let image = sharing.share_texture(target, level, name).unwrap();
        exchange(&sharing.cl, &image, [8 >> level, 8 >> level, 1], &pixels(level));
        let mut kept = -1;
        gl!(glGetTexParameteriv(target, GL_TEXTURE_BASE_LEVEL, &raw mut kept));
        assert_eq!(kept, base);
    }
}

#[test]
fn a_kernel_changes_a_renderbuffer_that_was_just_drawn() {
    let source = "kernel void test(read_write image2d_t image) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(image, at, read_imagef(image, at).wzyx + (float4)(at.x, at.y, 0, 0) / 255);
    }";
    for api in [Api::Desktop, Api::Es] {
        let sharing = Sharing::new(api);
        let name = renderbuffer(GL_RGBA8, 0, [3, 2]);
        let (cl, image) = (&sharing.cl, sharing.share_renderbuffer(name).unwrap());
        let kernel = cl.kernel(source, "-cl-std=CL3.0");
        set_arguments(&kernel, &[Arg::Object(&image)]);
        framebuffer();
        gl!(glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, name));
        gl!(glClearBufferfv(GL_COLOR, 0, [1.0f32, 0.2, 0.4, 0.0].as_ptr()));
        acquired(cl, &image, || cl.launch(&kernel, &[3, 2], &[]).unwrap());
        let mut found = [[0u8; 4]; 6];
        gl!(glReadPixels(0, 0, 3, 2, GL_RGBA, GL_UNSIGNED_BYTE, output(&mut found)));
        assert_eq!(found, [0, 1, 2, 3, 4, 5].map(|index| [index % 3, 102 + index / 3, 51, 255]));
    }
}

#[test]
fn a_buffer_texture_covers_its_range() {
    let sharing = Sharing::new(Api::Desktop);
    let (store, name) = (buffer(&Vec::from_iter(0..128)), texture(GL_TEXTURE_BUFFER));
    gl!(glTexBufferRange(GL_TEXTURE_BUFFER, GL_R32UI, store, 256usize, 8usize));
    let image = sharing.share_texture(GL_TEXTURE_BUFFER, 0, name).unwrap();
    let written = exchange(&sharing.cl, &image, [2, 1, 1], bytemuck::cast_slice(&[64u32, 65]));
    let words = buffer_words(128);
    assert_eq!(
        (words[63], bytemuck::cast_slice(&words[64..66]), words[66]),
        (63, &written[..], 66)
    );
}

#[test]
fn kernels_read_the_depth_of_a_depth_stencil_texture() {
    let source = "kernel void test(global float *out, read_only image2d_depth_t image) {
        out[0] = read_imagef(image, (int2)(2, 1));
        out[1] = get_image_channel_order(image);
        out[2] = get_image_channel_data_type(image);
    }";
    for api in [Api::Desktop, Api::Es] {
        let sharing = Sharing::new(api);
        let (cl, out) = (&sharing.cl, sharing.cl.buffer(&[0f32; 3]));
        for (format, ty, size) in
            [(GL_DEPTH24_STENCIL8, CL_UNORM_INT24, 4), (GL_DEPTH32F_STENCIL8, CL_FLOAT, 8)]
        {
            let name = flat(format, [3, 2]);
            framebuffer();
            gl!(glFramebufferTexture2D(
                GL_FRAMEBUFFER,
                GL_DEPTH_STENCIL_ATTACHMENT,
                GL_TEXTURE_2D,
                name,
                0
            ));
            gl!(glClearBufferfi(GL_DEPTH_STENCIL, 0, 0.3f32, 0xa5));
            let image = sharing.share_texture(GL_TEXTURE_2D, 0, name).unwrap();
            assert_eq!(query!(clGetImageInfo(*image, CL_IMAGE_ELEMENT_SIZE)).get::<usize>(), size);
            acquired(cl, &image, || {
                cl.run(&cl.kernel(source, ""), &[Arg::Object(&out), Arg::Object(&image)], &[1], &[])
            });
            let found = cl.read::<f32>(&out);
            assert!((found[0] - 0.3).abs() < 2e-7, "{found:?}");
            assert_eq!(found[1..], [CL_DEPTH_STENCIL as f32, ty as f32]);
            assert_eq!(read(cl, &image, [0; 3], [1; 3]), Err(CL_INVALID_OPERATION));
        }
    }
}

/// Draws a tenth of `value + sample` into the red and the depth of each sample.
fn draw_samples(value: i32) {
    let vertex = "void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }";
    let fragment = format!(
        "out vec4 c; void main() {{ c = vec4(gl_FragDepth = float({value} + gl_SampleID) / 10); }}"
    );
    let (program, mut vertices) = (gl!(glCreateProgram() -> u32), 0u32);
    for (stage, body) in [(GL_VERTEX_SHADER, vertex), (GL_FRAGMENT_SHADER, &fragment)] {
        let (shader, text) = (
            gl!(glCreateShader(stage) -> u32),
            CString::new(format!("#version 400\n{body}")).unwrap(),
        );
        gl!(glShaderSource(shader, 1, [text.as_ptr()].as_ptr(), 0usize));
        gl!(glCompileShader(shader));
        gl!(glAttachShader(program, shader));
    }
    gl!(glLinkProgram(program));
    gl!(glUseProgram(program));
    gl!(glGenVertexArrays(1, &raw mut vertices));
    gl!(glBindVertexArray(vertices));
    gl!(glEnable(GL_DEPTH_TEST));
    gl!(glDepthFunc(GL_ALWAYS));
    gl!(glViewport(0, 0, 3, 2));
    gl!(glDrawArrays(GL_TRIANGLES, 0, 3));
}

#[test]
fn kernels_read_each_sample_of_the_four_multisample_types() {
    let source = "#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable
        kernel void test(global int *out, read_only TYPE image) {
            for (int sample = 0; sample < get_image_num_samples(image); sample++)
                out[sample] = rint(10 * ((float4)read_imagef(image, AT, sample)).x);
            out[4] = get_image_dim(image).x * 10 + get_image_height(image);
            out[5] = LAYERS;
        }";
    let sharing = Sharing::new(Api::Desktop);
    let (cl, out) = (&sharing.cl, sharing.cl.buffer(&[0i32; 6]));
    let kinds = [
        (GL_RGBA16F, GL_COLOR_ATTACHMENT0, ""),
        (GL_DEPTH_COMPONENT32F, GL_DEPTH_ATTACHMENT, "_depth"),
    ];
    for (layers, (format, point, depth)) in
        [1, 2].into_iter().flat_map(|layers| kinds.map(|kind| (layers, kind)))
    {
        framebuffer();
        let target =
            if layers == 1 { GL_TEXTURE_2D_MULTISAMPLE } else { GL_TEXTURE_2D_MULTISAMPLE_ARRAY };
        let name = texture(target);
        let options = if layers == 1 {
            gl!(glTexImage2DMultisample(target, 4, format, 3, 2, 1));
            gl!(glFramebufferTexture2D(GL_FRAMEBUFFER, point, target, name, 0));
            draw_samples(5);
            format!("-D TYPE=image2d_msaa{depth}_t -D AT=(int2)(2,1) -D LAYERS=1")
        } else {
            gl!(glTexImage3DMultisample(target, 4, format, 3, 2, 2, 1));
            for layer in 0..2 {
                gl!(glFramebufferTextureLayer(GL_FRAMEBUFFER, point, name, 0, layer));
                draw_samples(5 * layer);
            }
            format!(
                "-D TYPE=image2d_array_msaa{depth}_t -D AT=(int4)(2,1,1,0) -D LAYERS=get_image_array_size(image)"
            )
        };
        let image = sharing.share_texture(target, 0, name).unwrap();
        assert_eq!(query!(clGetImageInfo(*image, CL_IMAGE_NUM_SAMPLES)).get::<u32>(), 4);
        assert_eq!(query!(clGetGLTextureInfo(*image, CL_GL_NUM_SAMPLES)).get::<i32>(), 4);
        acquired(cl, &image, || {
            cl.run(
                &cl.kernel(source, &options),
                &[Arg::Object(&out), Arg::Object(&image)],
                &[1],
                &[],
            )
        });
        assert_eq!(cl.read::<i32>(&out), [5, 6, 7, 8, 32, layers], "{options}");
        assert_eq!(read(cl, &image, [0; 3], [1; 3]), Err(CL_INVALID_OPERATION));
    }
}

#[test]
fn a_module_reads_the_last_sample_whatever_the_textures_swizzle() {
    let module = assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability ImageBasic
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %test "test"
        %void = OpTypeVoid
        %int = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %int2 = OpTypeVector %int 2
        %float4 = OpTypeVector %float 4
        %image = OpTypeImage %void 2D 0 0 1 0 Unknown ReadOnly
        %pointer = OpTypePointer CrossWorkgroup %float4
        %one = OpConstant %int 1
        %origin = OpConstantNull %int2
        %type = OpTypeFunction %void %pointer %image
        %test = OpFunction %void None %type
        %out = OpFunctionParameter %pointer
        %in = OpFunctionParameter %image
        %1 = OpLabel
        %2 = OpImageQuerySamples %int %in
        %3 = OpISub %int %2 %one
        %4 = OpImageRead %float4 %in %origin Sample %3
        OpStore %out %4
        OpReturn
        OpFunctionEnd"#,
    );
    let (sharing, target) = (Sharing::new(Api::Desktop), GL_TEXTURE_2D_MULTISAMPLE);
    let (cl, name, out) = (&sharing.cl, texture(target), sharing.cl.buffer(&[0f32; 4]));
    gl!(glTexImage2DMultisample(target, 4, GL_RGBA16F, 3, 2, 1));
    gl!(glTexParameteri(target, GL_TEXTURE_SWIZZLE_R, 0));
    framebuffer();
    gl!(glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, target, name, 0));
    draw_samples(2);
    let (image, program) =
        (sharing.share_texture(target, 0, name).unwrap(), cl.module(&module).unwrap());
    assert_eq!(build(&program, ""), CL_SUCCESS, "{}", cl.build_log(&program));
    let arguments = [Arg::Object(&out), Arg::Object(&image)];
    acquired(cl, &image, || cl.run(&kernel_of(&program, "test"), &arguments, &[1], &[]));
    assert_eq!(cl.read::<f32>(&out), [0.5; 4]);
    let mut swizzle = 1u32;
    gl!(glGetTexParameteriv(target, GL_TEXTURE_SWIZZLE_R, &raw mut swizzle));
    assert_eq!(swizzle, 0);
}
