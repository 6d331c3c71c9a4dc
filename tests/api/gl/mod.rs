//! Sharing with OpenGL, through EGL.

mod errors;
mod images;

use trefoil_tests::gl::*;
use trefoil_tests::*;

const TRIPLE: &str = "kernel void test(global uint *words) { words[get_global_id(0)] *= 3; }";

fn triple(cl: &Fixture, shared: &Owned, count: usize) {
    let kernel = cl.kernel(TRIPLE, "");
    set_arguments(&kernel, &[Arg::Object(shared)]);
    acquired(cl, shared, || cl.launch(&kernel, &[count], &[]).unwrap());
}

#[test]
fn a_buffer_goes_back_and_forth_with_no_wait_of_the_programs() {
    for api in [Api::Desktop, Api::Es] {
        let sharing = Sharing::new(api);
        let name = buffer(&[1, 2, 3, 4]);
        let shared = sharing.share_buffer(CL_MEM_READ_WRITE, name).unwrap();
        assert_eq!(query!(clGetMemObjectInfo(*shared, CL_MEM_SIZE)).get::<usize>(), 16);
        triple(&sharing.cl, &shared, 3);
        assert_eq!(buffer_words(4), [3, 6, 9, 4]);
        gl!(glBufferSubData(GL_ARRAY_BUFFER, 4usize, 4usize, input(&[100u32])));
        triple(&sharing.cl, &shared, 4);
        assert_eq!(buffer_words(4), [9, 300, 27, 12]);

        let (mut kind, mut told) = (0, 0);
        ok!(clGetGLObjectInfo(*shared, &raw mut kind, &raw mut told));
        assert_eq!((kind, told), (CL_GL_OBJECT_BUFFER, name));
    }
}

#[test]
fn a_buffer_with_immutable_storage_is_shared() {
    let sharing = Sharing::new(Api::Desktop);
    let name = buffer(&[]);
    gl!(glBufferStorage(GL_ARRAY_BUFFER, 8usize, input(&[5u32, 7]), 0));
    triple(&sharing.cl, &sharing.share_buffer(0, name).unwrap(), 2);
    let mut words = [0u32; 2];
    gl!(glGetBufferSubData(GL_ARRAY_BUFFER, 0usize, 8usize, output(&mut words)));
    assert_eq!(words, [15, 21]);
}

#[test]
fn a_transfer_into_a_read_only_buffer_reaches_opengl() {
    let sharing = Sharing::new(Api::Desktop);
    let (cl, shared) =
        (&sharing.cl, sharing.share_buffer(CL_MEM_READ_ONLY, buffer(&[1, 2])).unwrap());
    assert_eq!(acquired(cl, &shared, || cl.read::<u32>(&shared)), [1, 2]);
    acquired(cl, &shared, || {
        enqueue!(clEnqueueFillBuffer(*cl.queue, *shared, input(&[9u32]), 4, 4, 4)).unwrap()
    });
    assert_eq!(buffer_words(2), [1, 9]);
}

#[test]
fn the_programs_state_stays_as_it_was() {
    let sharing = Sharing::new(Api::Desktop);
    let (shared, bound) = (buffer(&[1; 16]), buffer(&[0; 16]));
    let (image, other) = (images::flat(GL_RGBA8, [4, 4]), texture(GL_TEXTURE_2D));
    gl!(glBindBuffer(GL_PIXEL_PACK_BUFFER, bound));
    gl!(glPixelStorei(GL_PACK_ROW_LENGTH, 99));
    gl!(glEnable(0));
    triple(&sharing.cl, &sharing.share_buffer(0, shared).unwrap(), 16);
    acquired(&sharing.cl, &sharing.share_texture(GL_TEXTURE_2D, 0, image).unwrap(), || ());

    assert_eq!(gl!(eglGetCurrentContext() -> usize), sharing.context);
    assert_eq!(gl!(glGetError() -> u32), GL_INVALID_ENUM);
    let state = [
        GL_ARRAY_BUFFER_BINDING,
        GL_PIXEL_PACK_BUFFER_BINDING,
        GL_TEXTURE_BINDING_2D,
        GL_PACK_ROW_LENGTH,
    ]
    .map(|name| {
        let mut value = 0u32;
        gl!(glGetIntegerv(name, &raw mut value));
        value
    });
    assert_eq!(state, [bound, bound, other, 99]);
    assert_eq!(buffer_words(16), [0; 16]);
}

#[test]
fn a_thread_with_no_context_follows_a_sync_object() {
    let sharing = Sharing::new(Api::Desktop);
    let (cl, name) = (&sharing.cl, buffer(&[2; 4]));
    let sync = gl!(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0) -> *mut c_void);
    let link = extension!(clCreateEventFromGLsyncKHR_t);
    let fence = Owned::event(create!(link(*cl.context, sync.cast())).unwrap());
    gl!(glDeleteSync(sync));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(wait(&fence), CL_COMPLETE);
            let shared = sharing.share_buffer(0, name).unwrap();
            enqueue!(clEnqueueAcquireGLObjects(*cl.queue, 1, &*shared) after [*fence]).unwrap();
            cl.run(&cl.kernel(TRIPLE, ""), &[Arg::Object(&shared)], &[4], &[]);
            // With no context to keep in step, the release does not block.
            let gate = cl.user_event();
            let released =
                enqueue!(clEnqueueReleaseGLObjects(*cl.queue, 1, &*shared) after [*gate]);
            ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
            assert_eq!(wait(&released.unwrap()), CL_COMPLETE);
            assert_eq!(gl!(eglGetCurrentContext() -> usize), 0);
        });
    });
    gl!(glBindBuffer(GL_ARRAY_BUFFER, name));
    assert_eq!(buffer_words(4), [6; 4]);

    let kind = query!(clGetEventInfo(*fence, CL_EVENT_COMMAND_TYPE)).get::<u32>();
    assert_eq!(kind, CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR);
    fails!(CL_INVALID_EVENT, clSetUserEventStatus(*fence, CL_COMPLETE));
    let marker = enqueue!(clEnqueueMarkerWithWaitList(*cl.queue) after [*fence]);
    assert_eq!(marker.unwrap_err(), CL_INVALID_EVENT);
}

#[test]
fn a_context_tells_its_devices() {
    let sharing = Sharing::new(Api::Es);
    let list = properties(sharing.display, sharing.context);
    let ask = extension!(clGetGLContextInfoKHR_t);
    let [current, all] = [CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, CL_DEVICES_FOR_GL_CONTEXT_KHR]
        .map(|name| query!(ask(list.as_ptr(), name)).list::<usize>());
    assert!(all.iter().map(|&device| device as cl_device_id).eq(devices()));
    assert!(current.len() == 1 && all.contains(&current[0]));
}

#[test]
fn objects_may_be_released_after_the_display_is_closed() {
    in_own_process(|| {
        let sharing = Sharing::new(Api::Desktop);
        let name = buffer(&[1]);
        let shared = sharing.share_buffer(0, name).unwrap();
        gl!(eglMakeCurrent(sharing.display, 0usize, 0usize, 0usize));
        gl!(eglTerminate(sharing.display));
        assert_eq!(
            sharing.share_buffer(0, name).unwrap_err(),
            CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR
        );
        drop(shared);
    });
}

#[test]
fn a_program_that_does_not_share_gets_no_library_of_opengl() {
    in_own_process(|| {
        let cl = Fixture::new();
        cl.run(&cl.kernel(TRIPLE, ""), &[Arg::Object(&cl.buffer(&[1u32]))], &[1], &[]);
        let list = properties(1, 1);
        let context = create!(clCreateContext(list.as_ptr(), 1, &cl.device(), None, null_mut()));
        assert_eq!(context, Err(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR));
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(
            !["libEGL", "libGL", "libOpenGL", "libX11"].iter().any(|name| maps.contains(name)),
            "{maps}"
        );
    });
}
