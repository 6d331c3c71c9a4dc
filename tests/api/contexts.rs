use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use trefoil_tests::*;

fn context_with(properties: &[isize]) -> Result<Owned, cl_int> {
    create!(clCreateContext(properties.as_ptr(), 1, devices().as_ptr(), None, null_mut()))
        .map(Owned::context)
}

#[test]
fn properties_are_checked_and_kept() {
    let given = [CL_CONTEXT_PLATFORM, platform() as isize, CL_CONTEXT_INTEROP_USER_SYNC, 0, 0];
    let context = context_with(&given).unwrap();
    assert_eq!(query!(clGetContextInfo(*context, CL_CONTEXT_PROPERTIES)).list::<isize>(), given);
    assert_eq!(
        query!(clGetContextInfo(*Fixture::new().context, CL_CONTEXT_PROPERTIES)).0,
        [0u8; 0]
    );
    assert_eq!(context_with(&[0x7777, 1, 0]).unwrap_err(), CL_INVALID_PROPERTY);
    assert_eq!(context_with(&[&given[..2], &given].concat()).unwrap_err(), CL_INVALID_PROPERTY);
}

#[test]
fn a_device_that_is_given_twice_counts_once() {
    let fixture = Fixture::over(&[devices()[0]; 2]);
    assert_eq!(query!(clGetContextInfo(*fixture.context, CL_CONTEXT_NUM_DEVICES)).get::<u32>(), 1);
}

#[test]
fn the_callback_hears_the_cause_of_an_error() {
    static HEARD: Mutex<String> = Mutex::new(String::new());
    unsafe extern "C" fn listen(text: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
        // SAFETY: the platform passes a string.
        *HEARD.lock().unwrap() = unsafe { CStr::from_ptr(text) }.to_string_lossy().into();
    }
    let context = Owned::context(
        create!(clCreateContext(null(), 1, devices().as_ptr(), Some(listen), null_mut())).unwrap(),
    );
    assert_eq!(
        create!(clCreateBuffer(*context, 0, usize::MAX, null_mut())),
        Err(CL_INVALID_BUFFER_SIZE)
    );
    let heard = HEARD.lock().unwrap();
    assert!(
        heard.starts_with("clCreateBuffer") && heard.ends_with(&usize::MAX.to_string()),
        "{heard}"
    );
}

#[test]
fn a_handle_of_the_wrong_type_gives_the_right_type_s_error() {
    let fixture = Fixture::new();
    let (wrong, queue) = (*fixture.context, *fixture.queue);
    fails!(CL_INVALID_CONTEXT, clRetainContext(queue));
    fails!(CL_INVALID_DEVICE, clRetainDevice(wrong));
    fails!(CL_INVALID_COMMAND_QUEUE, clFinish(wrong));
    fails!(CL_INVALID_MEM_OBJECT, clReleaseMemObject(wrong));
    fails!(CL_INVALID_SAMPLER, clReleaseSampler(wrong));
    fails!(CL_INVALID_PROGRAM, clReleaseProgram(wrong));
    fails!(CL_INVALID_KERNEL, clReleaseKernel(wrong));
    fails!(CL_INVALID_EVENT, clWaitForEvents(1, &wrong));
    assert_eq!(enqueue!(clEnqueueTask(queue, null_mut())).unwrap_err(), CL_INVALID_KERNEL);
    assert_eq!(
        enqueue!(clEnqueueMarkerWithWaitList(queue) after [wrong]).unwrap_err(),
        CL_INVALID_EVENT_WAIT_LIST
    );
}

#[test]
fn objects_of_another_context_are_refused() {
    let (fixture, other) = (Fixture::new(), Fixture::new());
    let (buffer, event) = (other.buffer(&[0u8]), other.user_event());
    let read =
        enqueue!(clEnqueueReadBuffer(*fixture.queue, *buffer, CL_TRUE, 0, 1, output(&mut [0u8])));
    assert_eq!(read.unwrap_err(), CL_INVALID_CONTEXT);
    assert_eq!(
        enqueue!(clEnqueueMarkerWithWaitList(*fixture.queue) after [*event]).unwrap_err(),
        CL_INVALID_CONTEXT
    );
}

#[test]
fn what_is_not_offered_is_an_error() {
    let fixture = Fixture::new();
    assert_eq!(create!(clCreateFromGLBuffer(*fixture.context, 0, 1)), Err(CL_INVALID_CONTEXT));
    fails!(
        CL_INVALID_OPERATION,
        clSetProgramReleaseCallback(*fixture.source(""), None, null_mut())
    );
    let built_in = create!(clCreateProgramWithBuiltInKernels(
        *fixture.context,
        1,
        &fixture.device(),
        c"none".as_ptr()
    ));
    assert_eq!(built_in, Err(CL_INVALID_VALUE));
}

/// Has each device in turn work on one buffer, ordered by events alone.
pub fn take_turns(devices: &[cl_device_id]) {
    let fixture = Fixture::over(devices);
    let kernel = fixture.kernel(
        "kernel void test(global uint *a) { a[get_global_id(0)] = a[get_global_id(0)] * 3 + 1; }",
        "",
    );
    let mut expected: Vec<u32> = (0..1000).collect();
    let buffer = fixture.buffer(&expected);
    set_arguments(&kernel, &[Arg::Object(&buffer)]);
    let mut last = enqueue!(clEnqueueMarkerWithWaitList(*fixture.queue)).unwrap();
    for device in devices.iter().cycle().take(3 * devices.len()) {
        let queue =
            Owned::queue(create!(clCreateCommandQueue(*fixture.context, *device, 0)).unwrap());
        last = enqueue!(clEnqueueNDRangeKernel(*queue, *kernel, 1, null(), &1000, null()) after [*last]).unwrap();
        expected.iter_mut().for_each(|value| *value = value.wrapping_mul(3).wrapping_add(1));
    }
    assert_eq!(wait(&last), CL_COMPLETE);
    assert_eq!(fixture.read::<u32>(&buffer), expected);
}

#[test]
fn all_devices_take_turns_on_a_buffer() {
    take_turns(&devices());
}
