//! `cl_khr_kernel_clock`.

use trefoil_tests::*;

#[test]
fn every_clock_advances_and_has_its_halves() {
    let fixture = Fixture::new();
    assert_eq!(fixture.device_info(CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR).get::<u64>(), 7);
    let source = "kernel void test(global ulong4 *out) {
        ulong first = READ(), later = first;
        for (int turn = 0; turn < 10000000 && later == first; turn++) later = READ();
        uint2 halves = HALVES();
        out[get_global_id(0)] = (ulong4)(first, later, upsample(halves.hi, halves.lo), READ());
    }";
    for (scope, version) in [("device", "1.2"), ("work_group", "2.0"), ("sub_group", "3.0")] {
        let options = format!(
            "-cl-std=CL{version} -D READ=clock_read_{scope} -D HALVES=clock_read_hilo_{scope}"
        );
        let out = fixture.buffer(&[[0u64; 4]; 40]);
        fixture.run(&fixture.kernel(source, &options), &[Arg::Object(&out)], &[40], &[]);
        for times in fixture.read::<[u64; 4]>(&out) {
            assert!(times.is_sorted() && times[0] < times[1], "{scope}: {times:?}");
        }
    }
}

#[test]
fn the_devices_clock_goes_on_from_launch_to_launch() {
    let fixture = Fixture::new();
    let source =
        "kernel void test(global ulong *out) { out[get_global_id(0)] = clock_read_device(); }";
    let (kernel, out) = (fixture.kernel(source, ""), fixture.buffer(&[0u64; 1024]));
    let [first, second] = [(); 2].map(|()| {
        fixture.run(&kernel, &[Arg::Object(&out)], &[1024], &[8]);
        fixture.read::<u64>(&out)
    });
    assert!(first.iter().max() < second.iter().min());
}

#[test]
fn a_module_reads_the_clock_whole_and_in_halves() {
    let fixture = Fixture::new();
    let module = assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpCapability ShaderClockKHR
        OpExtension "SPV_KHR_shader_clock"
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %test "test"
        %void = OpTypeVoid
        %int = OpTypeInt 32 0
        %long = OpTypeInt 64 0
        %int2 = OpTypeVector %int 2
        %to_long = OpTypePointer CrossWorkgroup %long
        %to_int2 = OpTypePointer CrossWorkgroup %int2
        %device = OpConstant %int 1
        %type = OpTypeFunction %void %to_long %to_int2
        %test = OpFunction %void None %type
        %first = OpFunctionParameter %to_long
        %second = OpFunctionParameter %to_int2
        %1 = OpLabel
        %2 = OpReadClockKHR %long %device
        %3 = OpReadClockKHR %int2 %device
        OpStore %first %2
        OpStore %second %3
        OpReturn
        OpFunctionEnd"#,
    );
    let program = fixture.module(&module).unwrap();
    assert_eq!(build(&program, ""), CL_SUCCESS, "{}", fixture.build_log(&program));
    let times = [(); 2].map(|()| fixture.buffer(&[0u64]));
    fixture.run(&kernel_of(&program, "test"), &times.each_ref().map(Arg::Object), &[1], &[]);
    let [first, second] = times.map(|time| fixture.read::<u64>(&time)[0]);
    assert!(0 < first && first <= second, "{first} {second}");
}
