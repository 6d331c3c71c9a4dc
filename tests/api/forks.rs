//! Forked children, and an application that waits for all of its children.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trefoil_tests::*;

use crate::queues::fill;

/// Runs `body` in a forked child, which has a minute, and fails if that does.
fn in_child(body: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: the child leaves by _exit, and the parent waits for it.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(60);
                libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into())
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!(status, 0);
}

/// Builds and runs a kernel with enough work for several threads.
fn compute(fixture: &Fixture, value: u32) {
    let source = "kernel void test(global uint *n) { n[get_global_id(0)] += VALUE; }";
    let kernel = fixture.kernel(source, &format!("-DVALUE={value}"));
    let buffer = fixture.buffer(&vec![1u32; 1 << 15]);
    fixture.run(&kernel, &[Arg::Object(&buffer)], &[1 << 15], &[]);
    assert!(fixture.read::<u32>(&buffer).iter().all(|&sum| sum == value + 1));
}

unsafe extern "C" fn hear(text: *const c_char, _: *const c_void, _: usize, heard: *mut c_void) {
    // SAFETY: the text is a C string, and `heard` is the string that `context_of` was given.
    unsafe { *heard.cast::<String>() = CStr::from_ptr(text).to_string_lossy().into() };
}

fn context_of(device: cl_device_id, heard: *mut String) -> Result<Owned, cl_int> {
    create!(clCreateContext(null(), 1, &device, Some(hear), heard.cast())).map(Owned::context)
}

/// What a child can expect of a device that its parent had listed.
fn use_inherited(device: cl_device_id, value: u32) {
    let ask = |name| query!(clGetDeviceInfo(device, name)).get::<u32>();
    let has_cuda = ask(CL_DEVICE_VENDOR_ID) == 0x10de;
    assert_eq!(ask(CL_DEVICE_AVAILABLE) == CL_FALSE, has_cuda);
    if has_cuda {
        let mut heard = String::new();
        assert_eq!(context_of(device, &raw mut heard).err(), Some(CL_DEVICE_NOT_AVAILABLE));
        assert!(heard.contains("forked"), "{heard}");
    } else {
        compute(&Fixture::over(&[device]), value);
    }
}

#[test]
fn a_child_forked_after_the_platforms_are_listed_works() {
    in_own_process(|| {
        // The loader counts the devices in this call, which starts CUDA.
        platform();
        in_child(|| devices().into_iter().for_each(|device| use_inherited(device, 1)));
    });
}

#[test]
fn children_and_grandchildren_make_their_own_contexts() {
    in_own_process(|| {
        let (fixture, devices) = (Fixture::new(), devices());
        let use_all = |value| devices.iter().for_each(|&device| use_inherited(device, value));
        compute(&fixture, 1);
        in_child(|| {
            use_all(2);
            in_child(|| use_all(3));
            use_all(4);
        });
        compute(&fixture, 5);
    });
}

#[test]
fn a_child_works_whatever_other_threads_were_doing() {
    in_own_process(|| {
        let (device, is_over) = (devices()[0] as usize, &AtomicBool::new(false));
        std::thread::scope(|scope| {
            // One thread keeps the compiler busy, and the others find their programs in the cache.
            for step in [1, 0, 0] {
                let values = (0..).map(move |round| 100 + round * step);
                let values = values.take_while(|_| !is_over.load(Relaxed));
                scope.spawn(|| values.for_each(|value| compute(&Fixture::new(), value)));
            }
            let fork = |round: u32| in_child(|| use_inherited(device as _, round % 4));
            let outcome = catch_unwind(|| (0..24).for_each(fork));
            is_over.store(true, Relaxed);
            outcome.unwrap();
        });
    });
}

#[test]
fn inherited_objects_give_errors_and_can_be_released() {
    in_own_process(|| {
        let (fixture, mut heard) = (Fixture::new(), String::new());
        let listening = context_of(fixture.device(), &raw mut heard).unwrap();
        let (buffer, gate) = (fixture.buffer(&[0u32]), fixture.user_event());
        let kernel = fixture.kernel("kernel void test(global int *n) { ++*n; }", "");
        fill(&fixture.queue, &buffer, 6, &gate);
        in_child(|| {
            fails!(CL_OUT_OF_RESOURCES, clFinish(*fixture.queue));
            fails!(CL_OUT_OF_RESOURCES, clWaitForEvents(1, &*gate));
            fails!(CL_OUT_OF_RESOURCES, clSetUserEventStatus(*gate, CL_COMPLETE));
            assert_eq!(create!(clCreateUserEvent(*listening)), Err(CL_OUT_OF_RESOURCES));
            assert!(heard.contains("forked"), "{heard}");
            ok!(clRetainEvent(*gate));
            (0..2).for_each(|_| ok!(clReleaseEvent(*gate)));
            ok!(clReleaseKernel(*kernel));
            ok!(clReleaseMemObject(*buffer));
            ok!(clReleaseCommandQueue(*fixture.queue));
            ok!(clReleaseContext(*fixture.context));
            use_inherited(fixture.device(), 1);
        });
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        fixture.run(&kernel, &[Arg::Object(&buffer)], &[1], &[]);
        assert_eq!(fixture.read::<u32>(&buffer), [7]);
    });
}

#[test]
fn a_subreaper_is_left_with_no_child() {
    in_own_process_with(&[("TREFOIL_CACHE_DISABLE", "true")], || {
        let (prctl, alarm, wait, waitid) = (libc::prctl, libc::alarm, libc::wait, libc::waitid);
        ok!(prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong));
        call!(alarm(60));
        let fixture = Fixture::new();
        fixture.program("kernel void test() {}", "");
        while call!(wait(null_mut())) > 0 {}

        // One that never waits gets no zombie.
        fixture.program("kernel void test() {}", "");
        let mut child = std::mem::MaybeUninit::uninit();
        let only_look = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        while call!(waitid(libc::P_ALL, 0, child.as_mut_ptr(), only_look)) == 0 {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
}
