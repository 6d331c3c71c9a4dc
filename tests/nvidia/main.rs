//! What only an NVIDIA card can show. Without one, these tests are reported as ignored,
//! or fail if `TREFOIL_DRIVERS` names the driver.

#![allow(deprecated, reason = "most applications still use the old calls")]

mod textures;

use libtest_mimic::{Arguments, Trial};
use trefoil_tests::*;

const NVIDIA: u32 = 0x10de;

type Test = fn(cl_device_id);

fn device_where(name: cl_device_info, holds: impl Fn(&Answer) -> bool) -> Option<cl_device_id> {
    devices().into_iter().find(|&device| holds(&query!(clGetDeviceInfo(device, name))))
}

fn card() -> Option<cl_device_id> {
    device_where(CL_DEVICE_VENDOR_ID, |id| id.get::<u32>() == NVIDIA)
}

fn cpu() -> cl_device_id {
    device_where(CL_DEVICE_TYPE, |kind| kind.get::<u64>() == CL_DEVICE_TYPE_CPU).unwrap()
}

fn main() {
    let expects_card = std::env::var("TREFOIL_DRIVERS").is_ok_and(|names| names.contains("nvidia"));
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("TREFOIL_DRIVERS", "nvidia,cpu") };
    // The last one leaves the card's context unusable.
    let tests: [(&str, Test); 6] = [
        ("a_context_shares_buffers_and_events_with_the_cpu", shares_with_the_cpu),
        ("a_grid_may_pass_the_limits_in_y_and_z", passes_grid_limits),
        ("the_application_keeps_its_cuda_context", keeps_cuda_context),
        ("a_spirv_kernel_uses_sub_groups_and_half", runs_spirv),
        ("the_texture_units_sample_as_the_cpu_does", textures::sample_as_the_cpu_does),
        ("a_kernel_that_faults_gives_errors", reports_fault),
    ];
    let trial = |(name, test): (&str, Test)| {
        let run = move || card().map(test).ok_or("there is no NVIDIA card".into());
        Trial::test(name, run).with_ignored_flag(!expects_card && card().is_none())
    };
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, tests.map(trial).into()).exit();
}

fn shares_with_the_cpu(card: cl_device_id) {
    let cpu = cpu();
    let fixture = Fixture::over(&[card, cpu]);
    let cpu_queue = Owned::queue(create!(clCreateCommandQueue(*fixture.context, cpu, 0)).unwrap());
    let kernel = fixture.kernel(
        "kernel void test(global uint *a) { a[get_global_id(0)] = a[get_global_id(0)] * 3 + 1; }",
        "",
    );
    let (size, buffer) = (1 << 21, fixture.buffer(&vec![0u32; 1 << 21]));
    set_arguments(&kernel, &[Arg::Object(&buffer)]);

    let gate = fixture.user_event();
    let mut last = *gate;
    for queue in [&cpu_queue, &fixture.queue].repeat(3) {
        let before = last;
        ok!(clEnqueueNDRangeKernel(
            **queue,
            *kernel,
            1,
            null(),
            &size,
            null(),
            1,
            &before,
            &raw mut last
        ));
    }
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert!(fixture.read::<u32>(&buffer) == vec![364; size]);
}

fn passes_grid_limits(card: cl_device_id) {
    let fixture = Fixture::over(&[card]);
    let kernel = fixture.kernel("kernel void test(global uint *a) { a[get_global_id(1) + get_global_id(2)] += get_group_id(1) + get_group_id(2); }", "");
    let buffer = fixture.buffer(&vec![0u32; 200_000]);
    for global in [[1, 200_000, 1], [1, 1, 200_000]] {
        fixture.run(&kernel, &[Arg::Object(&buffer)], &global, &[1, 1, 1]);
    }
    assert!(fixture.read::<u32>(&buffer).into_iter().eq((0..400_000).step_by(2)));
}

fn keeps_cuda_context(card: cl_device_id) {
    let (mut own, mut current) = (0usize, 0usize);
    // SAFETY: the functions have the types that cuda.h gives them.
    unsafe {
        let cuda = libloading::Library::new("libcuda.so.1").unwrap();
        let create =
            cuda.get::<extern "C" fn(&mut usize, u32, i32) -> i32>(b"cuCtxCreate_v2").unwrap();
        assert_eq!(create(&mut own, 0, 0), 0);
        passes_grid_limits(card);
        assert_eq!(
            cuda.get::<extern "C" fn(&mut usize) -> i32>(b"cuCtxGetCurrent").unwrap()(&mut current),
            0
        );
        cuda.get::<extern "C" fn(usize) -> i32>(b"cuCtxDestroy_v2").unwrap()(own);
    }
    assert_eq!(current, own);
}

fn runs_spirv(card: cl_device_id) {
    let source = "
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void test(global float *out) {
            out[get_global_id(0)] = sub_group_reduce_add((half)get_global_id(0) * 0.5h);
        }";
    let (fixture, module) =
        (Fixture::over(&[card]), Producer::Backend.compile(source, &["-cl-std=CL3.0"]));
    let program = create!(clCreateProgramWithIL(*fixture.context, input(&module), module.len()));
    let program = Owned::program(program.unwrap());
    assert_eq!(build(&program, ""), CL_SUCCESS, "{}", fixture.build_log(&program));
    let buffer = fixture.buffer(&[0f32; 64]);
    fixture.run(&kernel_of(&program, "test"), &[Arg::Object(&buffer)], &[64], &[64]);
    assert_eq!(fixture.read::<f32>(&buffer), [[248.0; 32], [760.0; 32]].concat());
}

fn reports_fault(card: cl_device_id) {
    let fixture = Fixture::over(&[card]);
    let kernel =
        fixture.kernel("kernel void test(ulong address) { *(global int *)address = 1; }", "");
    set_arguments(&kernel, &[Arg::value(&8u64)]);
    for _ in 0..2 {
        let status =
            fixture.launch(&kernel, &[1], &[]).map_or_else(|error| error, |event| wait(&event));
        assert!(status < 0, "the status is {status}");
    }
}
