//! The application is left as it was.

use std::arch::asm;
use std::ffi::CStr;

use trefoil_tests::*;

fn divides(fixture: &Fixture, type_name: &str, operands: [u32; 2]) -> u32 {
    let source = format!("kernel void test(global {type_name} *a) {{ a[0] /= a[1]; }}");
    let buffer = fixture.buffer(&operands);
    fixture.run(&fixture.kernel(source, ""), &[Arg::Object(&buffer)], &[1], &[]);
    fixture.read(&buffer)[0]
}

#[test]
fn a_division_that_would_trap_does_not() {
    let fixture = Fixture::new();
    for type_name in ["int", "uint"] {
        divides(&fixture, type_name, [1, 0]);
        divides(&fixture, type_name, [1 << 31, u32::MAX]);
    }
    assert_eq!(divides(&fixture, "int", [7, u32::MAX]), -7i32 as u32);
}

/// Sets this thread's floating-point mode, and gives the last one.
#[cfg(target_arch = "x86_64")]
fn swap_mode(mode: u32) -> u32 {
    let mut last = 0u32;
    // SAFETY: the mode is this test's thread's alone, and no float is computed here.
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut last, in(reg) &mode) };
    last & !0x3f
}

#[cfg(target_arch = "aarch64")]
fn swap_mode(mode: u32) -> u32 {
    let last;
    // SAFETY: the mode is this test's thread's alone, and no float is computed here.
    unsafe { asm!("mrs {:x}, fpcr", "msr fpcr, {:x}", out(reg) last, in(reg) u64::from(mode)) };
    last
}

#[test]
fn the_floating_point_mode_neither_reaches_a_kernel_nor_is_changed() {
    const FLUSH_AND_ROUND_DOWN: u32 =
        if cfg!(target_arch = "x86_64") { 0x1f80 | 0x8040 | 0x2000 } else { 1 << 24 | 2 << 22 };
    let usual = swap_mode(FLUSH_AND_ROUND_DOWN);
    let denormal = divides(&Fixture::new(), "float", [f32::MIN_POSITIVE, 4.0].map(f32::to_bits));
    let after = swap_mode(usual);
    let expected = u32::from(Fixture::new().keeps_float_denormals()) << 21;
    assert_eq!((denormal, after), (expected, FLUSH_AND_ROUND_DOWN));
}

/// Each signal's handler and whether this thread blocks it.
fn signals() -> Vec<(libc::sighandler_t, bool)> {
    // SAFETY: the calls only fill their last argument, for which zeroes are valid.
    let state = |signal| unsafe {
        let (mut action, mut blocked) = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut blocked);
        (action.sa_sigaction, libc::sigismember(&blocked, signal) == 1)
    };
    (1..=libc::SIGRTMAX()).map(state).collect()
}

/// The descriptors that a program would inherit from this one.
fn inherited_descriptors() -> Vec<i32> {
    let fcntl = libc::fcntl;
    (0..1024).filter(|&descriptor| call!(fcntl(descriptor, libc::F_GETFD)) == 0).collect()
}

fn set_locale(name: *const libc::c_char) -> CString {
    // SAFETY: the test has its process to itself, and the C library has these locales.
    unsafe { CStr::from_ptr(libc::setlocale(libc::LC_ALL, name)).into() }
}

#[test]
fn signals_locale_folder_and_descriptors_stay_as_they_were() {
    in_own_process_with(&[("TREFOIL_CACHE_DISABLE", "true")], || {
        set_locale(c"C.UTF-8".as_ptr());
        let state = || {
            (signals(), set_locale(null()), std::env::current_dir().ok(), inherited_descriptors())
        };
        let (before, fixture) = (state(), Fixture::new());
        assert_eq!(build(&fixture.source("nonsense"), ""), CL_BUILD_PROGRAM_FAILURE);
        let kernel = fixture.kernel(r#"kernel void test() { printf("%.1f ", 0.5f); }"#, "");
        fixture.run(&kernel, &[], &[256], &[1]);
        assert_eq!(state(), before);
    });
}

#[test]
fn a_library_that_was_loaded_by_a_relative_path_finds_its_compiler_from_another_folder() {
    const LIBRARY: &str = "./libTrefoilOpenCL.so";
    in_own_process_with(&[("OCL_ICD_VENDORS", LIBRARY)], || {
        std::env::set_current_dir(built_file(LIBRARY).parent().unwrap()).unwrap();
        platform();
        std::env::set_current_dir("/").unwrap();
        assert_eq!(divides(&Fixture::new(), "int", [12, 4]), 3);
    });
}

#[test]
fn unloading_the_library_with_work_in_flight_is_safe() {
    in_own_process(|| {
        let fixture = Fixture::new();
        let (buffer, gate) = (fixture.buffer(&[0u32]), fixture.user_event());
        crate::queues::fill(&fixture.queue, &buffer, 6, &gate);
        // SAFETY: a platform starts with the address of its table of functions, which lies in
        // the library. Closing that twice takes the loader's reference too, as some loaders do.
        unsafe {
            let mut library: libc::Dl_info = std::mem::zeroed();
            assert_ne!(libc::dladdr(*platform().cast(), &mut library), 0);
            let handle = libc::dlopen(library.dli_fname, libc::RTLD_NOW | libc::RTLD_NOLOAD);
            assert_eq!([libc::dlclose(handle), libc::dlclose(handle)], [0, 0]);
        }
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        assert_eq!(fixture.read::<u32>(&buffer), [6]);
    });
}

/// Runs a test that calls [`limit_memory`], in a process of its own.
fn with_memory_limits(variables: &[(&str, &str)], body: impl FnOnce()) {
    if !skips_under_qemu_user("ignores limits on address space") {
        in_own_process_with(variables, body);
    }
}

/// Lets the process map only `room` more bytes, or any number.
fn limit_memory(room: Option<usize>) {
    let most = room.map(|room| (process_status("VmSize") << 10) + room as u64);
    let limit = libc::rlimit {
        rlim_cur: most.unwrap_or(libc::RLIM_INFINITY),
        rlim_max: libc::RLIM_INFINITY,
    };
    let setrlimit = libc::setrlimit;
    ok!(setrlimit(libc::RLIMIT_AS, &limit));
}

#[test]
fn running_out_of_memory_is_an_error_and_passes() {
    with_memory_limits(&[("TREFOIL_DRIVERS", "cpu")], || {
        let (fixture, size) = (Fixture::new(), 200 << 20);
        let (context, out) = (*fixture.context, fixture.buffer(&[1u32]));
        let source =
            "kernel void test(global int *out) { int a[50 << 20]; a[*out] = 5; *out = a[1]; }";
        let (kernel, text) = (fixture.kernel(source, ""), vec![b' '; size]);
        set_arguments(&kernel, &[Arg::Object(&out)]);

        limit_memory(Some(4 << 20));
        let copied = input(&text).cast_mut();
        let buffer = create!(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, copied));
        assert_eq!(buffer, Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        let codes = [
            create!(clCreateProgramWithSource(context, 1, &mut text.as_ptr().cast(), &size)).err(),
            Some(wait(&fixture.launch(&kernel, &[1], &[]).unwrap())),
        ];
        assert_eq!(codes, [Some(CL_OUT_OF_HOST_MEMORY); 2]);
        assert!(call!(clSVMAlloc(context, 0, size, 0)).is_null());
        fails!(CL_OUT_OF_RESOURCES, clFinish(*fixture.queue));

        limit_memory(None);
        assert_eq!(divides(&fixture, "int", [12, 4]), 3);
    });
}

/// Leaves the pages of a buffer in the driver's cache.
fn use_and_release(fixture: &Fixture, size: usize) {
    let buffer = create!(clCreateBuffer(*fixture.context, 0, size, null_mut())).unwrap();
    enqueue!(clEnqueueFillBuffer(*fixture.queue, buffer, input(&[1u32]), 4, 0, 4)).unwrap();
    ok!(clFinish(*fixture.queue));
    ok!(clReleaseMemObject(buffer));
}

#[test]
fn a_released_buffer_leaves_room_for_the_next_allocation() {
    // A simulated card's memory would count against the limit too.
    let on_host = ("TREFOIL_SVM_ON_HOST", "1");
    with_memory_limits(&[("GLIBC_TUNABLES", "glibc.malloc.arena_max=1"), on_host], || {
        let fixture = Fixture::new();
        let has_svm = fixture.device_info(CL_DEVICE_SVM_CAPABILITIES).get::<u64>() != 0;
        let Some(fixture) = fixture.only_if(has_svm, "SVM") else { return };
        use_and_release(&fixture, 4 << 20);
        let before = process_status("VmSize");
        use_and_release(&fixture, 120 << 20);
        let kept = (process_status("VmSize").saturating_sub(before) << 10) as usize;
        limit_memory(Some((260 << 20) - kept));
        let memory = call!(clSVMAlloc(*fixture.context, 0, 180 << 20, 0));
        assert!(!memory.is_null());
        call!(clSVMFree(*fixture.context, memory));
    });
}

#[test]
fn kept_pages_give_way_before_anything_runs_out_of_memory() {
    let variables = [("TREFOIL_DRIVERS", "cpu"), ("GLIBC_TUNABLES", "glibc.malloc.arena_max=1")];
    with_memory_limits(&variables, || {
        let (fixture, size) = (Fixture::new(), 40 << 20);
        let (context, out, text) = (*fixture.context, fixture.buffer(&[1u32]), vec![b' '; size]);
        let source =
            "kernel void test(global int *out) { int a[1 << 19]; a[*out] = 1; *out = a[1]; }";
        let kernel = fixture.kernel(source, "");
        let variable = "global int a[10 << 20]; kernel void test(int n) { a[n] = n; }";
        let variable = binary_of(&fixture.program(variable, "-cl-std=CL2.0"));
        let use_arena = || fixture.run(&kernel, &[Arg::Object(&out)], &[1], &[]);
        let steps: [&dyn Fn(); 5] = [
            &|| use_and_release(&fixture, size),
            &use_arena,
            &|| drop(fixture.new_queue(0)),
            &|| assert_eq!(build(&fixture.stored(&variable).unwrap(), ""), CL_SUCCESS),
            &|| {
                let mut text = text.as_ptr().cast();
                let program = create!(clCreateProgramWithSource(context, 1, &mut text, &size));
                drop(Owned::program(program.unwrap()));
            },
        ];
        let with_little_room = |step: &dyn Fn()| {
            limit_memory(Some(4 << 20));
            step();
            limit_memory(None);
        };
        for step in steps {
            use_and_release(&fixture, 100 << 20);
            with_little_room(step);
        }
        use_arena();
        with_little_room(&|| use_and_release(&fixture, 5 << 20));
    });
}

#[test]
fn a_large_program_runs_out_of_memory_at_each_of_its_copies() {
    const SIZE: usize = 2 << 20;
    // Each copy is then a mapping of its own, and small blocks find room without one.
    let heap = "glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=0x80000";
    with_memory_limits(&[("TREFOIL_DRIVERS", "cpu"), ("GLIBC_TUNABLES", heap)], || {
        let fixture = Fixture::new();
        let (context, device) = (*fixture.context, fixture.device());
        let table = "é".repeat(SIZE / 2);
        let source = format!(r#"kernel void test(global int *a) {{ *a = "{table}"[*a]; }}"#);
        let [built, unbuilt] = [fixture.program(&source, ""), fixture.source(&source)];
        let sizes = query!(clGetProgramInfo(*built, CL_PROGRAM_BINARY_SIZES));
        let (size, mut text) = (sizes.get::<usize>(), vec![0u8; source.len() + 1]);
        let mut binary = vec![0u8; size];
        let (text, mut targets) = (output(&mut text), [binary.as_mut_ptr()]);
        let (targets, binary) = (output(&mut targets), binary.as_ptr());

        let ask = |name, size, into| call!(clGetProgramInfo(*built, name, size, into, null_mut()));
        let load = || {
            let (mut binary, statuses) = (binary, null_mut());
            create!(clCreateProgramWithBinary(context, 1, &device, &size, &mut binary, statuses))
                .map_or_else(|code| code, |program| build(&Owned::program(program), ""))
        };
        let steps: [&dyn Fn(usize) -> cl_int; 5] = [
            &|_| ask(CL_PROGRAM_SOURCE, source.len() + 1, text),
            &|_| ask(CL_PROGRAM_BINARIES, 8, targets),
            &|_| load(),
            &|_| build(&unbuilt, ""),
            &|copies| build(&unbuilt, &format!("-DUNCACHED={copies}")),
        ];
        for step in steps {
            let succeeds_with = |copies: usize| {
                // A worker that started under the limit would inherit it.
                assert_eq!(build(&fixture.source("nonsense"), ""), CL_BUILD_PROGRAM_FAILURE);
                limit_memory(Some(copies * SIZE + SIZE / 2));
                let code = step(copies);
                limit_memory(None);
                let expected = [CL_SUCCESS, CL_OUT_OF_HOST_MEMORY, CL_BUILD_PROGRAM_FAILURE];
                assert!(expected.contains(&code) && (copies > 0 || code == expected[1]), "{code}");
                code == CL_SUCCESS
            };
            assert!((0..16).any(succeeds_with));
        }
    });
}
