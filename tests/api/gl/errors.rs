//! What cannot be shared.

use trefoil_tests::gl::*;
use trefoil_tests::*;

use super::images::flat;

#[test]
fn contexts_need_a_live_context_of_one_display() {
    let sharing = Sharing::new(Api::Desktop);
    let (display, context, device) =
        (sharing.display as isize, sharing.context as isize, sharing.cl.device());
    let bad = CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
    let cases: [(&[isize], _); 5] = [
        (
            &[
                CL_GL_CONTEXT_KHR,
                context,
                CL_EGL_DISPLAY_KHR,
                display,
                CL_CONTEXT_INTEROP_USER_SYNC,
                1,
                0,
            ],
            CL_INVALID_PROPERTY,
        ),
        (&[CL_GL_CONTEXT_KHR, context, 0], bad),
        (&[CL_GL_CONTEXT_KHR, context, CL_EGL_DISPLAY_KHR, context, 0], bad),
        (&[CL_GL_CONTEXT_KHR, context, CL_WGL_HDC_KHR, 1, 0], CL_INVALID_OPERATION),
        (
            &[CL_GL_CONTEXT_KHR, context, CL_EGL_DISPLAY_KHR, display, CL_GLX_DISPLAY_KHR, 1, 0],
            CL_INVALID_OPERATION,
        ),
    ];
    for (list, code) in cases {
        assert_eq!(
            create!(clCreateContext(list.as_ptr(), 1, &device, None, null_mut())),
            Err(code)
        );
    }
    let plain = Fixture::new();
    assert_eq!(
        enqueue!(clEnqueueAcquireGLObjects(*plain.queue, 0, null())).unwrap_err(),
        CL_INVALID_CONTEXT
    );
}

#[test]
fn each_fault_of_an_object_has_its_error() {
    let sharing = Sharing::new(Api::Desktop);
    let share = |target, level, name| sharing.share_texture(target, level, name).unwrap_err();
    assert_eq!(sharing.share_buffer(0, 77).unwrap_err(), CL_INVALID_GL_OBJECT);
    assert_eq!(sharing.share_buffer(0, buffer(&[])).unwrap_err(), CL_INVALID_GL_OBJECT);
    assert_eq!(
        sharing.share_buffer(CL_MEM_HOST_NO_ACCESS, buffer(&[1])).unwrap_err(),
        CL_INVALID_VALUE
    );

    let good = flat(GL_RGBA8, [4, 4]);
    let image = sharing.share_texture(GL_TEXTURE_2D, 0, good).unwrap();
    fails!(
        CL_INVALID_VALUE,
        clGetGLTextureInfo(*image, CL_GL_MIPMAP_LEVEL, 0, null_mut(), null_mut())
    );
    assert_eq!(share(GL_TEXTURE_CUBE_MAP, 0, good), CL_INVALID_VALUE);
    assert_eq!(share(GL_TEXTURE_3D, 0, good), CL_INVALID_GL_OBJECT);
    assert_eq!([-1, 1].map(|level| share(GL_TEXTURE_2D, level, good)), [CL_INVALID_MIP_LEVEL; 2]);
    assert_eq!(share(GL_TEXTURE_2D, 0, flat(GL_RGB8, [4, 4])), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);

    let mutable = texture(GL_TEXTURE_2D);
    assert_eq!(share(GL_TEXTURE_2D, 0, mutable), CL_INVALID_GL_OBJECT);
    gl!(glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 4, 4, 0, GL_RGBA, GL_UNSIGNED_BYTE, 0usize));
    assert_eq!(share(GL_TEXTURE_2D, 0, mutable), CL_INVALID_GL_OBJECT, "its filter needs mipmaps");
    gl!(glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST));
    sharing.share_texture(GL_TEXTURE_2D, 0, mutable).unwrap();
    assert_eq!(
        [1, 3].map(|level| share(GL_TEXTURE_2D, level, mutable)),
        [CL_INVALID_GL_OBJECT, CL_INVALID_MIP_LEVEL]
    );

    let share = |samples, size| {
        sharing.share_renderbuffer(renderbuffer(GL_RGBA8, samples, size)).unwrap_err()
    };
    assert_eq!([share(0, [0, 0]), share(4, [2, 2])], [CL_INVALID_GL_OBJECT, CL_INVALID_OPERATION]);

    let (cl, plain) = (&sharing.cl, sharing.cl.buffer(&[0u32]));
    assert_eq!(
        enqueue!(clEnqueueAcquireGLObjects(*cl.queue, 1, &*plain)).unwrap_err(),
        CL_INVALID_GL_OBJECT
    );
    fails!(CL_INVALID_GL_OBJECT, clGetGLObjectInfo(*plain, null_mut(), null_mut()));
    let link = extension!(clCreateEventFromGLsyncKHR_t);
    assert_eq!(create!(link(*cl.context, null_mut())), Err(CL_INVALID_GL_OBJECT));
}

#[test]
fn the_acquire_of_a_deleted_or_resized_object_fails() {
    let sharing = Sharing::new(Api::Desktop);
    let (deleted, resized) = (flat(GL_RGBA8, [4, 4]), buffer(&[1]));
    let objects =
        [sharing.share_texture(GL_TEXTURE_2D, 0, deleted), sharing.share_buffer(0, resized)];
    gl!(glDeleteTextures(1, &raw const deleted));
    gl!(glBufferData(GL_ARRAY_BUFFER, 4096usize, 0usize, GL_DYNAMIC_DRAW));
    for object in objects.map(Result::unwrap) {
        let acquire = enqueue!(clEnqueueAcquireGLObjects(*sharing.cl.queue, 1, &*object));
        assert_eq!(wait(&acquire.unwrap()), CL_INVALID_GL_OBJECT);
    }
    assert_eq!(sharing.share_texture(GL_TEXTURE_2D, 0, deleted).unwrap_err(), CL_INVALID_GL_OBJECT);
}

#[test]
fn the_deleted_buffer_of_a_texture_is_not_made_again() {
    let (sharing, target) = (Sharing::new(Api::Desktop), GL_TEXTURE_BUFFER);
    let (store, name) = (buffer(&[1]), texture(target));
    gl!(glTexBuffer(target, GL_R32UI, store));
    let image = sharing.share_texture(target, 0, name).unwrap();
    gl!(glDeleteBuffers(1, &raw const store));
    let acquire = enqueue!(clEnqueueAcquireGLObjects(*sharing.cl.queue, 1, &*image));
    assert_eq!(wait(&acquire.unwrap()), CL_INVALID_GL_OBJECT);
    assert_eq!(sharing.share_texture(target, 0, name).unwrap_err(), CL_INVALID_GL_OBJECT);
    assert_eq!(gl!(glIsBuffer(store) -> u8), 0);
}

#[test]
fn a_level_of_a_cube_needs_all_faces_in_opengl_es() {
    let (sharing, first) = (Sharing::new(Api::Es), GL_TEXTURE_CUBE_MAP_POSITIVE_X);
    let name = texture(GL_TEXTURE_CUBE_MAP);
    gl!(glTexParameteri(GL_TEXTURE_CUBE_MAP, GL_TEXTURE_MIN_FILTER, GL_NEAREST));
    for (face, level) in (first..first + 6).map(|face| (face, 0)).chain([(first, 1)]) {
        let side = 2 >> level;
        gl!(glTexImage2D(face, level, GL_RGBA8, side, side, 0, GL_RGBA, GL_UNSIGNED_BYTE, 0usize));
    }
    assert_eq!(sharing.share_texture(first, 1, name).unwrap_err(), CL_INVALID_GL_OBJECT);
}
