use std::ffi::CStr;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use trefoil_tests::*;

const STORE: &str = "kernel void test(global int *out) { *out = VALUE; }";

fn result_of(fixture: &Fixture, program: &Owned) -> i32 {
    let out = fixture.buffer(&[0]);
    fixture.run(&kernel_of(program, "test"), &[Arg::Object(&out)], &[1], &[]);
    fixture.read(&out)[0]
}

fn build_info(fixture: &Fixture, program: &Owned, name: cl_program_build_info) -> Answer {
    query!(clGetProgramBuildInfo(**program, fixture.device(), name))
}

fn compile(fixture: &Fixture, source: &str) -> Owned {
    let (program, header) = (fixture.source(source), fixture.source("int twice(int);"));
    let mut names = [c"lib/twice.h".as_ptr()];
    ok!(clCompileProgram(
        *program,
        0,
        null(),
        null(),
        1,
        &*header,
        names.as_mut_ptr(),
        None,
        null_mut()
    ));
    program
}

fn link(fixture: &Fixture, inputs: &[cl_program], options: &CStr) -> (cl_int, Option<Owned>) {
    let (mut code, count) = (1, inputs.len() as u32);
    let linked = call!(clLinkProgram(
        *fixture.context,
        0,
        null(),
        options.as_ptr(),
        count,
        inputs.as_ptr(),
        None,
        null_mut(),
        &raw mut code
    ));
    (code, (!linked.is_null()).then(|| Owned::program(linked)))
}

#[test]
fn strings_are_joined_by_their_lengths_or_their_ends() {
    let fixture = Fixture::new();
    let mut strings = [c"ab-", c"cd", c"ef"].map(CStr::as_ptr);
    let program = create!(clCreateProgramWithSource(
        *fixture.context,
        3,
        strings.as_mut_ptr(),
        [2, 0, 3].as_ptr()
    ));
    let program = Owned::program(program.unwrap());
    assert_eq!(query!(clGetProgramInfo(*program, CL_PROGRAM_SOURCE)).text(), "abcdef");
    assert_eq!(
        create!(clCreateProgramWithSource(*fixture.context, 1, [null()].as_mut_ptr(), null())),
        Err(CL_INVALID_VALUE)
    );
}

#[test]
fn a_failed_build_has_a_log_and_can_be_tried_again() {
    let fixture = Fixture::new();
    let program = fixture.source(format!("\n\n{STORE}"));
    let build_status = || build_info(&fixture, &program, CL_PROGRAM_BUILD_STATUS).get::<i32>();
    assert_eq!(build_status(), CL_BUILD_NONE);
    assert_eq!(build(&program, "-no-such-option"), CL_INVALID_BUILD_OPTIONS);
    assert_eq!((build(&program, ""), build_status()), (CL_BUILD_PROGRAM_FAILURE, CL_BUILD_ERROR));
    let log = fixture.build_log(&program);
    assert!(log.contains(":3:") && log.contains("VALUE"), "{log}");
    assert_eq!(
        create!(clCreateKernel(*program, c"test".as_ptr())),
        Err(CL_INVALID_PROGRAM_EXECUTABLE)
    );

    assert_eq!((build(&program, " -DVALUE=4"), build_status()), (CL_SUCCESS, CL_BUILD_SUCCESS));
    assert_eq!(build_info(&fixture, &program, CL_PROGRAM_BUILD_OPTIONS).text(), " -DVALUE=4");
    assert_eq!(result_of(&fixture, &program), 4);
}

#[test]
fn a_program_is_built_again_only_once_its_kernels_are_gone() {
    let fixture = Fixture::new();
    let program = fixture.program(STORE, "-DVALUE=1");
    let (kernel, out, gate) =
        (kernel_of(&program, "test"), fixture.buffer(&[0]), fixture.user_event());
    assert_eq!(build(&program, "-DVALUE=2"), CL_INVALID_OPERATION);
    set_arguments(&kernel, &[Arg::Object(&out)]);
    enqueue!(clEnqueueTask(*fixture.queue, *kernel) after [*gate]).unwrap();
    drop(kernel);
    assert_eq!(build(&program, "-DVALUE=2"), CL_SUCCESS);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!((fixture.read::<i32>(&out)[0], result_of(&fixture, &program)), (1, 2));
}

#[test]
fn the_callback_sees_the_finished_build() {
    static SEEN: AtomicI32 = AtomicI32::new(1);
    unsafe extern "C" fn note(program: cl_program, device: *mut c_void) {
        SEEN.store(
            query!(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_STATUS)).get(),
            SeqCst,
        );
    }
    let fixture = Fixture::new();
    let program = fixture.source(STORE);
    fails!(CL_INVALID_VALUE, clBuildProgram(*program, 0, null(), null(), None, fixture.device()));
    fails!(
        CL_BUILD_PROGRAM_FAILURE,
        clBuildProgram(*program, 0, null(), null(), Some(note), fixture.device())
    );
    assert_eq!(SEEN.load(SeqCst), CL_BUILD_ERROR);
}

#[test]
fn a_binary_loads_again_unless_it_is_damaged() {
    let fixture = Fixture::new();
    assert_eq!(binary_of(&fixture.source(STORE)), [0u8; 0]);
    let mut binary = binary_of(&fixture.program(STORE, "-DVALUE=7"));
    let loaded = Fixture::new().stored(&binary).unwrap();
    assert_eq!(binary_of(&loaded), binary);
    let loaded = fixture.stored(&binary).unwrap();
    assert_eq!((build(&loaded, ""), result_of(&fixture, &loaded)), (CL_SUCCESS, 7));
    *binary.last_mut().unwrap() ^= 1;
    assert_eq!(fixture.stored(&binary).unwrap_err(), CL_INVALID_BINARY);
    assert_eq!(fixture.stored(&[]).unwrap_err(), CL_INVALID_VALUE);
}

#[test]
fn objects_and_libraries_link_and_the_result_builds_under_other_options() {
    let fixture = Fixture::new();
    let caller = compile(
        &fixture,
        "#include \"lib/twice.h\"\nkernel void test(global int *out) { *out = twice(21); }",
    );
    let callee = fixture
        .stored(&binary_of(&compile(&fixture, "int twice(int x) { return 2 * x; }")))
        .unwrap();
    let library = link(&fixture, &[*callee], c"-create-library").1.unwrap();
    let linked = link(&fixture, &[*caller, *library], c"").1.unwrap();
    let types = [&caller, &library, &linked]
        .map(|program| build_info(&fixture, program, CL_PROGRAM_BINARY_TYPE).get::<u32>());
    assert_eq!(
        types,
        [
            CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            CL_PROGRAM_BINARY_TYPE_LIBRARY,
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE
        ]
    );
    assert_eq!(result_of(&fixture, &linked), 42);
    assert_eq!(build(&linked, ""), CL_INVALID_OPERATION);

    let loaded = fixture.stored(&binary_of(&linked)).unwrap();
    assert_eq!(
        (build(&loaded, "-cl-fast-relaxed-math"), result_of(&fixture, &loaded)),
        (CL_SUCCESS, 42)
    );
}

#[test]
fn a_failed_link_gives_a_program_with_the_log() {
    let fixture = Fixture::new();
    let caller = compile(
        &fixture,
        "int missing(void); kernel void test(global int *out) { *out = missing(); }",
    );
    let (code, linked) = link(&fixture, &[*caller], c"");
    assert_eq!(code, CL_LINK_PROGRAM_FAILURE);
    assert!(fixture.build_log(&linked.unwrap()).contains("missing"));
    assert!(matches!(
        link(&fixture, &[*caller], c"-no-such-option"),
        (CL_INVALID_LINKER_OPTIONS, None)
    ));
    assert!(matches!(
        link(&fixture, &[*caller, *fixture.source("")], c""),
        (CL_INVALID_OPERATION, None)
    ));
}
