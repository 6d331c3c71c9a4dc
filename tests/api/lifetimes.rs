//! When objects end, and what the platform leaves in its host process.

use std::sync::{Mutex, mpsc};

use trefoil_tests::*;

use crate::queues::fill;

type Report = (mpsc::Sender<&'static str>, &'static str);

unsafe extern "C" fn report(_: *mut c_void, report: *mut c_void) {
    // SAFETY: the pointer is from `reporting`, and a destructor callback is called once.
    let (sender, name) = *unsafe { Box::from_raw(report.cast::<Report>()) };
    sender.send(name).unwrap();
}

fn reporting(sender: &mpsc::Sender<&'static str>, name: &'static str) -> *mut c_void {
    Box::into_raw(Box::<Report>::new((sender.clone(), name))).cast()
}

#[test]
fn released_objects_last_until_their_commands_end() {
    let fixture = Fixture::new();
    let (buffer, gate) = (fixture.buffer(&[0u32]), fixture.user_event());
    let (sender, ends) = mpsc::channel();
    ok!(clSetContextDestructorCallback(
        *fixture.context,
        Some(report),
        reporting(&sender, "context")
    ));
    ok!(clSetMemObjectDestructorCallback(*buffer, Some(report), reporting(&sender, "first")));
    ok!(clSetMemObjectDestructorCallback(*buffer, Some(report), reporting(&sender, "second")));
    fill(&fixture.queue, &buffer, 9, &gate);
    let mut value = [0u32];
    let read =
        enqueue!(clEnqueueReadBuffer(*fixture.queue, *buffer, CL_FALSE, 0, 4, output(&mut value)))
            .unwrap();
    drop((buffer, fixture, sender));
    assert!(ends.try_recv().is_err());

    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!((wait(&read), value), (CL_COMPLETE, [9]));
    assert!(ends.try_iter().eq(["second", "first"]));
    drop((gate, read));
    assert!(ends.iter().eq(["context"]));
}

#[test]
fn reference_counts_are_the_application_s_own() {
    let Fixture { queue, context, .. } = Fixture::new();
    let handle = *context;
    let count = || query!(clGetContextInfo(handle, CL_CONTEXT_REFERENCE_COUNT)).get::<u32>();
    assert_eq!(count(), 1);
    drop(context);
    fails!(CL_INVALID_CONTEXT, clReleaseContext(handle));
    ok!(clRetainContext(query!(clGetCommandQueueInfo(*queue, CL_QUEUE_CONTEXT)).handle()));
    assert_eq!(count(), 1);
    ok!(clReleaseContext(handle));
}

#[test]
fn a_million_launches_leave_memory_flat() {
    in_own_process(|| {
        let fixture = Fixture::new();
        let (kernel, count) =
            (fixture.kernel("kernel void test(global int *n) { ++*n; }", ""), fixture.buffer(&[0]));
        set_arguments(&kernel, &[Arg::Object(&count)]);
        let peak_after = |launches| {
            (0..launches).for_each(|_| drop(fixture.launch(&kernel, &[1], &[]).unwrap()));
            ok!(clFinish(*fixture.queue));
            process_status("VmHWM")
        };
        let (before, after) = (peak_after(1000), peak_after(999_000));
        assert!(after - before < 64 << 10, "the peak grew from {before} to {after} KiB");
        assert_eq!(fixture.read::<i32>(&count), [1_000_000]);
    });
}

/// The `status` files of the queues' threads.
fn queue_threads() -> Vec<String> {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("status")).ok());
    statuses.filter(|status| status.contains("trefoil-queue")).collect()
}

fn pause() {
    std::thread::sleep(std::time::Duration::from_millis(20));
}

#[test]
fn a_queue_s_thread_blocks_signals_sleeps_when_idle_and_ends_with_its_queue() {
    in_own_process(|| {
        let fixture = Fixture::new();
        enqueue!(clEnqueueMarkerWithWaitList(*fixture.queue)).unwrap();
        // A thread that kept waking would never show the same count of switches twice.
        let switches = || {
            queue_threads()
                .concat()
                .split_once("\nvoluntary_ctxt_switches")
                .map(|(_, count)| count.to_owned())
        };
        let is_still = |_| {
            let before = switches();
            pause();
            before.is_some() && before == switches()
        };
        assert!((0..500).any(is_still));
        let status = queue_threads().concat();
        let blocked = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigBlk:\t")?, 16).ok());
        assert_ne!(blocked.unwrap() & 1 << (libc::SIGINT - 1), 0);
        drop(fixture);
        assert!((0..500).inspect(|_| pause()).any(|_| queue_threads().is_empty()));
    });
}

#[test]
fn the_process_exits_with_work_in_flight_and_calls_from_an_exit_handler() {
    static LEFT: Mutex<Option<(Fixture, Owned)>> = Mutex::new(None);
    extern "C" fn at_exit() {
        let (fixture, buffer) = LEFT.lock().unwrap().take().unwrap();
        println!("the handler read {:?}", fixture.read::<u32>(&buffer));
    }
    let printed = in_own_process(|| {
        let (register, exit) = (libc::atexit, libc::exit);
        let (fixture, busy) = (Fixture::new(), Fixture::new());
        // A GPU's own driver shuts down in an exit handler too, and later handlers run first.
        call!(register(at_exit));
        let (buffer, gate, large) =
            (fixture.buffer(&[0u32]), fixture.user_event(), busy.buffer(&[0u8; 1 << 16]));
        fill(&fixture.queue, &buffer, 6, &gate);
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        for _ in 0..5000 {
            enqueue!(clEnqueueFillBuffer(*busy.queue, *large, input(&[1u8]), 1, 0, 1 << 16))
                .unwrap();
        }
        *LEFT.lock().unwrap() = Some((fixture, buffer));
        call!(exit(0))
    });
    assert!(printed.unwrap().contains("the handler read [6]"));
}
