use trefoil_tests::*;

use crate::simulator::*;

const CHIPS: [&str; 5] = ["gfx900", RAVEN, "gfx1100", "gfx1201", INTEGRATED];

#[test]
fn large_odd_transfers_land_where_they_should() {
    on_each(&CHIPS, |fixture| {
        const SIZE: usize = 40 << 20;
        let (queue, mut random) = (*fixture.queue, fastrand::Rng::with_seed(1));
        let mut expected = vec![0u8; SIZE];
        random.fill(&mut expected);
        let (buffer, written) = (fixture.buffer(&expected), expected.clone());

        let size = SIZE - 8;
        enqueue!(clEnqueueWriteBuffer(queue, *buffer, CL_FALSE, 3, size, input(&written))).unwrap();
        expected[3..][..size].copy_from_slice(&written[..size]);
        let (from, to, size) = (1, SIZE / 2 + 2, SIZE / 4 + 7);
        enqueue!(clEnqueueCopyBuffer(queue, *buffer, *buffer, from, to, size)).unwrap();
        expected.copy_within(from..from + size, to);
        for (pattern, count) in [(1, 5_000_001), (2, 70_001), (4, 1_100_000), (128, 40_000)] {
            let (pattern, start) = (&written[pattern..][..pattern], pattern * 50_001);
            let (bytes, size) = (input(pattern), pattern.len() * count);
            enqueue!(clEnqueueFillBuffer(queue, *buffer, bytes, pattern.len(), start, size))
                .unwrap();
            expected[start..][..size].copy_from_slice(&pattern.repeat(count));
        }
        assert!(fixture.read::<u8>(&buffer) == expected);
    });
}

#[test]
fn staging_memory_stays_small() {
    on_each(&["gfx900"], |fixture| {
        const SIZE: usize = 256 << 20;
        let buffer = fixture.buffer(&vec![7u8; SIZE]);
        assert!(fixture.read::<u8>(&buffer) == vec![7; SIZE]);
        assert!(statistic("buffer_bytes") < (SIZE + SIZE / 4) as u64);
    });
}

/// The host's half of a transfer runs when it is recorded, or when its batch has ended.
#[test]
fn transfers_through_the_hosts_memory_keep_their_order() {
    on_each_with(&CHIPS, &[("TREFOIL_SVM_ON_HOST", "1")], |fixture| {
        let (queue, kernel) = (*fixture.queue, fixture.kernel(INCREMENT, ""));
        let [first, second] = [[5u32; 64], [0; 64]].map(|words| fixture.buffer(&words));
        let shared = call!(clSVMAlloc(*fixture.context, 0, 256, 0));
        let mut plain = [0u32; 64];

        // No command can start before all are enqueued.
        let gate = fixture.user_event();
        enqueue!(clEnqueueBarrierWithWaitList(queue) after [*gate]).unwrap();
        set_arguments(&kernel, &[Arg::Object(&first)]);
        enqueue_on(&fixture.queue, &kernel, 64);
        enqueue!(clEnqueueReadBuffer(queue, *first, CL_FALSE, 0, 256, output(&mut plain))).unwrap();
        enqueue!(clEnqueueWriteBuffer(queue, *second, CL_FALSE, 0, 256, input(&plain))).unwrap();
        enqueue!(clEnqueueReadBuffer(queue, *second, CL_FALSE, 0, 256, shared)).unwrap();
        ok!(clSetKernelArgSVMPointer(*kernel, 0, shared));
        enqueue_on(&fixture.queue, &kernel, 64);
        enqueue!(clEnqueueWriteBuffer(queue, *first, CL_FALSE, 0, 256, shared)).unwrap();
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));

        assert_eq!(fixture.read::<u32>(&first), [7; 64]);
        call!(clSVMFree(*fixture.context, shared));
    });
}
