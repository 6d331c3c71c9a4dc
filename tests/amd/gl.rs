//! Sharing with the OpenGL of Mesa's radeonsi, on the same card.

use trefoil_tests::gl::*;
use trefoil_tests::*;

use crate::simulator::{Driver, GENERATIONS, ask, growth};

fn with_radeonsi(body: impl Fn(&Sharing)) {
    for chip in GENERATIONS {
        // The simulator cannot draw, as Mesa would to copy, and on GFX9 to undo compression.
        let switches = if chip == "gfx900" { "forcecomputeblit,nodcc" } else { "forcecomputeblit" };
        ask(Driver::TrefoilWithGl, chip, &[("AMD_DEBUG", switches)], |_| {
            body(&Sharing::on(DRM, Api::Desktop));
            String::new()
        });
    }
}

/// Runs a kernel on an object, and lets `look` see it before the release. Only memory that is
/// shared can have changed by then.
fn change(cl: &Fixture, object: &Owned, source: &str, size: &[usize], look: impl FnOnce()) {
    let kernel = cl.kernel(source, "-cl-std=CL3.0");
    acquired(cl, object, || {
        cl.run(&kernel, &[Arg::Object(object)], size, &[]);
        look();
    });
    let hand_over = growth(["dispatches", "sdma_bytes"], || acquired(cl, object, || ()));
    assert_eq!(hand_over, [0, 0]);
}

#[test]
fn a_kernel_works_on_a_buffer_of_radeonsis_itself() {
    with_radeonsi(|sharing| {
        let shared = sharing.share_buffer(CL_MEM_READ_WRITE, buffer(&[1, 2, 3, 4])).unwrap();
        let source = "kernel void test(global uint *words) { words[get_global_id(0)] *= 3; }";
        change(&sharing.cl, &shared, source, &[3], || assert_eq!(buffer_words(4), [3, 6, 9, 4]));
        gl!(glClearBufferSubData(
            GL_ARRAY_BUFFER,
            GL_R32UI,
            4usize,
            4usize,
            GL_RED_INTEGER,
            GL_UNSIGNED_BYTE,
            input(&[100u8])
        ));
        change(&sharing.cl, &shared, source, &[2], || assert_eq!(buffer_words(4), [9, 300, 9, 4]));
    });
}

#[test]
fn a_kernel_works_on_a_tiled_texture_of_radeonsis_itself() {
    const SIZE: [usize; 2] = [150, 70];
    with_radeonsi(|sharing| {
        let [width, height] = SIZE.map(|it| it as i32);
        let pixels = |colour: fn(u8, u8) -> [u8; 4]| {
            Vec::from_iter(
                (0..height).flat_map(|y| (0..width).map(move |x| colour(x as u8, y as u8))),
            )
        };
        let (target, name) = (GL_TEXTURE_2D, texture(GL_TEXTURE_2D));
        gl!(glTexStorage2D(target, 1, GL_RGBA8, width, height));
        let image = sharing.share_texture(target, 0, name).unwrap();
        let mut found = pixels(|x, y| [x, y, x ^ y, 0]);
        gl!(glTexSubImage2D(
            target,
            0,
            0,
            0,
            width,
            height,
            GL_RGBA,
            GL_UNSIGNED_BYTE,
            input(&found)
        ));
        let source = "kernel void test(read_write image2d_t image) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(image, at, (float4)(read_imagef(image, at).zyx, at.x / 255.0f));
        }";
        change(&sharing.cl, &image, source, &SIZE, || {
            gl!(glGetTexImage(target, 0, GL_RGBA, GL_UNSIGNED_BYTE, output(&mut found)));
            assert!(found == pixels(|x, y| [x ^ y, y, x, x]));
        });
    });
}

#[test]
fn a_renderbuffer_is_not_copied_and_an_array_is() {
    const SOURCE: &str = "#ifndef AT
        #define AT at
        #endif
        kernel void test(read_write image2d_t image) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(image, AT, read_imageui(image, AT) * 3);
    }";
    with_radeonsi(|sharing| {
        let (cl, array, mut words) = (&sharing.cl, GL_TEXTURE_2D_ARRAY, Vec::from_iter(0..1600u32));
        let (buffer, name) = (renderbuffer(GL_R32UI, 0, [40, 40]), texture(array));
        let (layout, ty) = (GL_RED_INTEGER, GL_UNSIGNED_INT);
        gl!(glTexStorage3D(array, 1, GL_R32UI, 40, 40, 1));
        gl!(glTexSubImage3D(array, 0, 0, 0, 0, 40, 40, 1, layout, ty, input(&words)));
        let layers = sharing.share_texture(array, 0, name).unwrap();
        let kernel =
            cl.kernel(SOURCE, "-cl-std=CL3.0 -D image2d_t=image2d_array_t -D AT=(int4)(at,0,0)");
        acquired(cl, &layers, || cl.run(&kernel, &[Arg::Object(&layers)], &[40, 40], &[]));

        gl!(glCopyImageSubData(
            name,
            array,
            0,
            0,
            0,
            0,
            buffer,
            GL_RENDERBUFFER,
            0,
            0,
            0,
            0,
            40,
            40,
            1
        ));
        change(cl, &sharing.share_renderbuffer(buffer).unwrap(), SOURCE, &[40, 40], || {
            gl!(glCopyImageSubData(
                buffer,
                GL_RENDERBUFFER,
                0,
                0,
                0,
                0,
                name,
                array,
                0,
                0,
                0,
                0,
                40,
                40,
                1
            ));
            gl!(glGetTexImage(array, 0, layout, ty, output(&mut words)));
            assert!(words.iter().copied().eq((0..1600).map(|word| 9 * word)));
        });
    });
}
