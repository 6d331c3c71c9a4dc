//! Where SVM and unified shared memory lie, and what they cost a launch.

use trefoil_tests::*;

use crate::simulator::*;

const FOLLOW: &str = "kernel void test(global ulong *link) { ++*(global uint *)*link; }";

#[test]
fn svm_and_device_allocations_of_a_discrete_card_take_its_own_memory() {
    for (chip, on_host, svm) in [("gfx803", "0", 8), ("gfx1100", "0", 8), ("gfx1030", "1", 0)] {
        on_each_with(&[chip], &[("TREFOIL_SVM_ON_HOST", on_host)], |fixture| {
            let free = || fixture.device_info(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD).list::<u64>()[0];
            let mebibytes = |allocate: &dyn Fn() -> *mut c_void| {
                let (before, pointer) = (free(), allocate());
                let taken = (before - free()) >> 10;
                // The page tables can then use their largest fragments.
                assert!(taken == 0 || pointer.addr().is_multiple_of(2 << 20));
                taken
            };
            let usm = Usm::ALL.map(|kind| mebibytes(&|| fixture.usm(kind, 8 << 20)));
            assert_eq!(usm, [0, 8, 0]);
            assert_eq!(mebibytes(&|| call!(clSVMAlloc(*fixture.context, 0, 8 << 20, 0))), svm);
        });
    }
}

#[test]
fn a_launch_lists_and_moves_no_more_for_many_allocations() {
    on_each(&["gfx1030"], |fixture| {
        let (kernel, word) = (fixture.kernel(FOLLOW, ""), fixture.svm_with(&[0u32]));
        ok!(clSetKernelArgSVMPointer(*kernel, 0, fixture.svm_with(&[word.addr()])));
        allow_indirect_access(&kernel);
        let cost = || growth(["CS", "listed_buffers"], || fixture.run(&kernel, &[], &[1], &[]));
        // The first launch is measured, which takes a buffer.
        let few = [cost(), cost()];
        for _ in 0..100 {
            fixture.svm_with(&[1u32]);
            fixture.usm_with(Usm::Device, &[1u32]);
        }
        let many = cost();
        assert!(many[0] == 1 && many[1] <= few[0][1], "{few:?}, {many:?}");
        assert_eq!(fixture.read_usm::<u32>(word, 1), [3]);
    });
}

#[test]
fn freed_memory_goes_back_to_the_kernel() {
    on_each(&["gfx900", INTEGRATED], |fixture| {
        let (context, free) = (*fixture.context, extension!(clMemFreeINTEL_t));
        let living = growth(["buffers"], || {
            Usm::ALL.into_iter().for_each(|kind| ok!(free(context, fixture.usm(kind, 100))));
            call!(clSVMFree(context, call!(clSVMAlloc(context, 0, 100, 0))));
        });
        assert_eq!(living, [0]);
    });
}

#[test]
fn two_cards_and_the_processor_share_pointers() {
    ask(Driver::Trefoil, "gfx803,gfx1100", &[], |devices| {
        let fixture = Fixture::over(devices);
        let (context, kernel) = (*fixture.context, fixture.kernel(FOLLOW, ""));
        let queue =
            |&device| Owned::queue(create!(clCreateCommandQueue(context, device, 0)).unwrap());
        let queues = Vec::from_iter(devices.iter().map(queue));
        let allocate = |&device| Usm::Device.allocate([context, device], &[], 4, 0).unwrap();
        let own = Vec::from_iter(devices.iter().map(allocate));
        let (svm, shared) = (fixture.svm_with(&[0u32]), fixture.usm_with(Usm::Shared, &[0u32]));
        let (buffer, addresses) = fixture.addressed_buffer(&[0u32]);
        let link = fixture.usm(Usm::Host, 8);
        set_usm_argument(&kernel, 0, link);
        allow_indirect_access(&kernel);
        copy_pointers(&queues[2], own[0], input(&[100u32]), 4).unwrap();

        for (index, queue) in queues.iter().enumerate() {
            let name = CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT;
            ok!(clSetKernelExecInfo(*kernel, name, 8, input(&addresses[index..])));
            for target in [own[index].addr(), svm.addr(), shared.addr(), addresses[index] as usize]
            {
                copy_pointers(queue, link, input(&[target]), 8).unwrap();
                enqueue_on(queue, &kernel, 1);
            }
            copy_pointers(queue, own[(index + 1) % 3], own[index], 4).unwrap();
        }
        assert_eq!([own[0], svm, shared].map(|it| fixture.read_usm::<u32>(it, 1)[0]), [103, 3, 3]);
        assert_eq!(fixture.read::<u32>(&buffer), [3]);
        let fill = extension!(clEnqueueMemFillINTEL_t);
        assert_eq!(enqueue!(fill(*queues[0], own[1], link, 4, 4)).unwrap_err(), CL_INVALID_VALUE);
        String::new()
    });
}

#[test]
fn a_device_address_leaves_the_buffer_before_it_on_another_card() {
    ask(Driver::Trefoil, "gfx1030,gfx1100", &[], |devices| {
        let fixture = Fixture::over(&devices[..2]);
        let other = create!(clCreateCommandQueue(*fixture.context, devices[1], 0));
        let (other, kernel) = (Owned::queue(other.unwrap()), fixture.kernel(INCREMENT, ""));
        let [(first, low), (_second, high)] =
            [(); 2].map(|()| fixture.addressed_buffer(&[0u32; 64]));
        assert_eq!(low[0] + 256, high[0]);
        let set = extension!(clSetKernelArgDevicePointerEXT_t);
        ok!(set(*kernel, 0, high[0]));
        fixture.run(&kernel, &[], &[1], &[]);
        wait(&enqueue!(clEnqueueFillBuffer(*other, *first, input(&[1u32]), 4, 0, 256)).unwrap());
        assert_eq!(growth(["CS"], || fixture.run(&kernel, &[], &[1], &[])), [1]);
        String::new()
    });
}

#[test]
fn sdma_and_kernels_that_follow_pointers_wait_for_each_other() {
    let variables = [("AMDGPU_SIM_LATENCY", "100000"), ("TREFOIL_AMD_DEBUG", "forcesdma")];
    on_each_with(&["gfx1100"], &variables, |fixture| {
        let (queue, kernel) = (*fixture.queue, fixture.kernel(FOLLOW, ""));
        let (word, mut result) = (fixture.svm_with(&[0u32]), [0u32]);
        ok!(clSetKernelArgSVMPointer(*kernel, 0, fixture.svm_with(&[word.addr()])));
        all_at_once(&fixture, || {
            enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, word, input(&[7u32]), 4)).unwrap();
            enqueue_on(&fixture.queue, &kernel, 1);
            enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, output(&mut result), word, 4)).unwrap();
        });
        assert_eq!(result, [8]);
    });
}
