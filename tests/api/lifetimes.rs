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

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

#[test]
fn a_million_launches_leave_memory_threads_and_descriptors_flat() {
    in_own_process(|| {
        let fixture = Fixture::new();
        let (kernel, count) =
            (fixture.kernel("kernel void test(global int *n) { ++*n; }", ""), fixture.buffer(&[0]));
        set_arguments(&kernel, &[Arg::Object(&count)]);
        let usage_after = |launches| {
            (0..launches).for_each(|_| drop(fixture.launch(&kernel, &[1], &[]).unwrap()));
            ok!(clFinish(*fixture.queue));
            (process_status("VmHWM"), process_status("Threads"), descriptors())
        };
        let (before, after) = (usage_after(1000), usage_after(999_000));
        println!("KiB at the peak, threads and descriptors: {before:?}, then {after:?}");
        assert!(after.0 < before.0 + (64 << 10) && after.2 == before.2);
        // A spare thread lasts for a second after its work.
        assert!((0..500).inspect(|_| pause()).any(|_| process_status("Threads") <= before.1));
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
fn two_thousand_queues_that_have_run_keep_one_thread() {
    in_own_process_with(&[("TREFOIL_DRIVERS", "cpu")], || {
        let fixture = Fixture::new();
        let queues = Vec::from_iter((0..2000).map(|_| fixture.new_queue(0)));
        let marker = |queue: &Owned| enqueue!(clEnqueueMarkerWithWaitList(**queue)).unwrap();
        let events = Vec::from_iter(queues.iter().map(marker));
        // Nothing waits, so only the shared threads can end them.
        let have_ended = || events.iter().all(|event| status(event) == CL_COMPLETE);
        assert!((0..500).inspect(|_| pause()).any(|_| have_ended() && queue_threads().len() == 1));
    });
}

#[test]
fn the_queues_thread_blocks_signals_sleeps_when_idle_and_ends_with_the_last_queue() {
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

/// What `main` leaves to an exit handler: commands that were not even flushed, and a mapping.
struct Unfinished {
    fixture: Fixture,
    profiled: Owned,
    mapped: (Owned, usize),
    read: Owned,
    result: Box<[u32; 1]>,
}

impl Unfinished {
    const ROUNDS: u32 = 200;

    fn new() -> Self {
        let (fixture, mut result) = (Fixture::new(), Box::new([0]));
        let (queue, other, count) = (*fixture.queue, fixture.buffer(&[0]), fixture.buffer(&[0]));
        let profiled = fixture.new_queue(CL_QUEUE_PROFILING_ENABLE);
        let (flags, wait_list, event) = (CL_MAP_WRITE, null(), null_mut());
        let start =
            create!(clEnqueueMapBuffer(queue, *other, CL_TRUE, flags, 0, 4, 0, wait_list, event));
        let kernel = fixture.kernel("kernel void test(global int *n) { ++*n; }", "");
        set_arguments(&kernel, &[Arg::Object(&count)]);
        (0..Self::ROUNDS).for_each(|_| drop(fixture.launch(&kernel, &[1], &[]).unwrap()));
        let last = enqueue!(clEnqueueMarkerWithWaitList(queue)).unwrap();
        let into = output(&mut *result);
        let read =
            enqueue!(clEnqueueReadBuffer(*profiled, *count, CL_FALSE, 0, 4, into) after [*last]);
        let mapped = (other, start.unwrap() as usize);
        Self { fixture, profiled, mapped, read: read.unwrap(), result }
    }

    /// Dropping the objects checks that they can be released.
    fn finish(self) {
        let (buffer, start) = &self.mapped;
        ok!(clFlush(*self.profiled));
        assert_eq!((wait(&self.read), *self.result), (CL_COMPLETE, [Self::ROUNDS]));
        enqueue!(clEnqueueUnmapMemObject(*self.fixture.queue, **buffer, *start as _)).unwrap();
        for queue in [&self.fixture.queue, &self.profiled] {
            let marker = enqueue!(clEnqueueMarkerWithWaitList(**queue)).unwrap();
            assert_eq!(wait(&marker), CL_COMPLETE);
            ok!(clFinish(**queue));
        }
    }
}

#[test]
fn exit_handlers_from_before_and_after_the_first_call_finish_and_release() {
    static LEFT: Mutex<Vec<Unfinished>> = Mutex::new(Vec::new());
    extern "C" fn at_exit() {
        LEFT.lock().unwrap().pop().unwrap().finish();
        println!("a handler has finished");
    }
    let printed = in_own_process(|| {
        let (register, exit) = (libc::atexit, libc::exit);
        call!(register(at_exit));
        devices();
        call!(register(at_exit));
        let first = Unfinished::new();
        call!(register(at_exit));
        let (second, third) = (Unfinished::new(), Unfinished::new());
        // The earliest handler runs last, and gets the work that was enqueued last.
        *LEFT.lock().unwrap() = vec![third, second, first];
        call!(exit(0))
    });
    assert_eq!(printed.unwrap().matches("a handler has finished").count(), 3);
}

#[test]
fn ten_thousand_lives_of_all_objects_leave_memory_threads_and_descriptors_flat() {
    if skips_under_qemu_user("counts its own memory as the program's") {
        return;
    }
    in_own_process_with(&[("TREFOIL_DRIVERS", "cpu")], || {
        let usage_after = |cycles: std::ops::Range<u32>| {
            for cycle in cycles {
                // Most of these builds are hits in the cache.
                let (fixture, value) = (Fixture::new(), cycle / 250);
                let source = "kernel void test(global uint *n) { n[get_global_id(0)] = VALUE; }";
                let kernel = fixture.kernel(source, &format!("-DVALUE={value}"));
                let buffer = fixture.buffer(&[u32::MAX; 1024]);
                fixture.run(&kernel, &[Arg::Object(&buffer)], &[1024], &[]);
                assert_eq!(fixture.read::<u32>(&buffer), [value; 1024]);
            }
            assert!((0..500).inspect(|_| pause()).any(|_| queue_threads().is_empty()));
            (process_status("VmRSS"), process_status("Threads"), descriptors())
        };
        let (before, after) = (usage_after(0..1000), usage_after(1000..10_000));
        println!("KiB, threads and descriptors: {before:?}, then {after:?}");
        // The pool starts its threads when a launch first takes long, as on a busy machine.
        let cores = std::thread::available_parallelism().unwrap().get() as u64;
        assert!(after.0 < before.0 + 2048 && after.1 <= before.1 + cores && after.2 == before.2);
    });
}

#[test]
fn sixteen_threads_share_programs_and_events_and_release_them_in_use() {
    let fixture = Fixture::new();
    let source = "kernel void test(global int *n, int step) { atomic_add(n, step); }";
    let (program, gate) = (fixture.source(source), fixture.user_event());
    let (count, start) = (fixture.buffer(&[0]), std::sync::Barrier::new(16));
    let work = |step: i32| {
        start.wait();
        // Only one build can be under way, and none once there is a kernel.
        assert!([CL_SUCCESS, CL_INVALID_OPERATION].contains(&build(&program, "")));
        start.wait();
        let launch = |_| {
            let (queue, kernel) = (fixture.new_queue(0), kernel_of(&program, "test"));
            set_arguments(&kernel, &[Arg::Object(&count), Arg::value(&step)]);
            enqueue!(clEnqueueTask(*queue, *kernel) after [*gate]).unwrap()
        };
        let mut events: Vec<_> = (0..2).map(launch).collect();
        if start.wait().is_leader() {
            ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        }
        events.extend((0..2).map(launch));
        assert!(events.iter().all(|event| wait(event) == CL_COMPLETE));
    };
    std::thread::scope(|scope| (1..=16).for_each(|step| drop(scope.spawn(move || work(step)))));
    assert_eq!(fixture.read::<i32>(&count), [4 * (1..=16).sum::<i32>()]);
}
