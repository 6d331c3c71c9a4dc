//! `cl_khr_priority_hints`.

use trefoil_tests::*;

fn queue_with(fixture: &Fixture, priority: u32) -> Result<Owned, cl_int> {
    let list = [CL_QUEUE_PRIORITY_KHR, priority.into(), 0];
    create!(clCreateCommandQueueWithProperties(*fixture.context, fixture.device(), list.as_ptr()))
        .map(Owned::queue)
}

#[test]
fn a_queue_of_any_priority_runs_kernels() {
    let Some(mut fixture) = Fixture::with("cl_khr_priority_hints") else { return };
    let (kernel, count) =
        (fixture.kernel("kernel void test(global int *n) { ++*n; }", ""), fixture.buffer(&[0]));
    for priority in
        [CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_LOW_KHR]
    {
        fixture.queue = queue_with(&fixture, priority).unwrap();
        fixture.run(&kernel, &[Arg::Object(&count)], &[1], &[]);
    }
    assert_eq!(fixture.read::<i32>(&count), [3]);
    assert_eq!(queue_with(&fixture, 3).unwrap_err(), CL_INVALID_VALUE);
}

#[test]
fn a_launch_overtakes_the_groups_of_a_lower_priority() {
    const GROUPS: usize = 1 << 20;
    let fixture = Fixture::new();
    let is_nvidia = fixture.device_info(CL_DEVICE_VENDOR_ID).get::<u32>() == 0x10de;
    let Some(mut fixture) = fixture.only_if(is_nvidia, "a choice between running launches") else {
        return;
    };
    // Each group is slow until the flag is up, and counts itself if it found it so.
    let program = fixture.program(
        "kernel void crowd(volatile global uint *words) {
            if (!words[0]) for (ulong start = clock_read_device(); clock_read_device() - start < 500000;) {}
            else if (get_local_id(0) == 0) atomic_inc(words + 1);
        }
        kernel void raise(volatile global uint *words) { words[0] = 1; }",
        "",
    );
    let [crowd, raise] = ["crowd", "raise"].map(|name| kernel_of(&program, name));
    let (low, medium, high) =
        (CL_QUEUE_PRIORITY_LOW_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_HIGH_KHR);
    for pair in [[low, medium], [medium, high]] {
        let [lower, higher] = pair.map(|priority| queue_with(&fixture, priority).unwrap());
        // Loading a kernel waits for the card, so both run once before.
        let words = fixture.buffer(&[0u32; 2]);
        [&crowd, &raise]
            .into_iter()
            .for_each(|kernel| fixture.run(kernel, &[Arg::Object(&words)], &[1024], &[1024]));
        enqueue!(clEnqueueFillBuffer(*fixture.queue, *words, input(&[0u32]), 4, 0, 8)).unwrap();
        ok!(clFinish(*fixture.queue));
        fixture.queue = lower;
        let crowded = fixture.launch(&crowd, &[GROUPS * 1024], &[1024]).unwrap();
        ok!(clFlush(*fixture.queue));
        fixture.queue = higher;
        assert_eq!(
            [wait(&fixture.launch(&raise, &[1024], &[1024]).unwrap()), wait(&crowded)],
            [0; 2]
        );
        let overtaken = fixture.read::<u32>(&words)[1] as usize;
        assert!(overtaken > GROUPS / 10, "{pair:?}: {overtaken}");
    }
}
