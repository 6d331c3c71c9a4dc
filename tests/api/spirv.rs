use trefoil_tests::*;

fn built(fixture: &Fixture, module: &[u8]) -> Owned {
    let program = fixture.module(module).unwrap();
    assert_eq!(build(&program, ""), CL_SUCCESS, "{}", fixture.build_log(&program));
    program
}

/// What the kernel `test` makes of 64 numbers, in groups of 16.
fn results(fixture: &Fixture, program: &Owned, more: &[Arg<'_>]) -> Vec<i32> {
    let buffer = fixture.buffer(&(0..64).map(|i| i * 37 - 900).collect::<Vec<i32>>());
    let arguments = [&[Arg::Object(&buffer)], more].concat();
    fixture.run(&kernel_of(program, "test"), &arguments, &[64], &[16]);
    fixture.read(&buffer)
}

/// `body` changes `x`.
fn is_as_from_source(fixture: &Fixture, parameters: &str, more: &[Arg<'_>], body: &str) {
    let source = format!(
        "typedef struct {{ char c; int4 v; short s[3]; }} Mixed;
        constant int table[4] = {{3, 1, 4, 1}};
        kernel void test(global int *out{parameters}) {{
            size_t i = get_global_id(0); int x = out[i]; {body} out[i] = x;
        }}"
    );
    let expected = results(fixture, &fixture.program(&source, "-cl-std=CL2.0"), more);
    for (producer, level) in Producer::ALL.into_iter().flat_map(|p| [(p, "-O0"), (p, "-O1")]) {
        let program = built(fixture, &producer.compile(&source, &["-cl-std=CL2.0", level]));
        assert_eq!(results(fixture, &program, more), expected, "{producer:?} {level}: {body}");
    }
}

#[test]
fn both_producers_give_the_results_of_the_source() {
    let Some(fixture) = Fixture::with("__opencl_c_work_group_collective_functions") else { return };
    for body in [
        "for (int n = 0; n < (x & 7); n++) switch (x % 3) { case 0: case 1: x += table[n & 3]; break; default: x ^= 5; }",
        "x = mul_hi(x, 1 << 30) + abs_diff(x, 3) + min((uint)x, 99u) + upsample((char)x, (uchar)3) + clz(x) + x / 7;",
        "float w, f = fract(x * 0.3f, &w); int e; f += frexp(w, &e); x = convert_int_rtp(sin(f) * 99) + e + isnan(f) + convert_char_sat(x * 0.5f);",
        "int4 v = (int4)(x, 1, 2, 3).wzyx; v[x & 3] = 9; int p[4]; vstore4(v, 0, p); x = vload2(1, p).y + dot(convert_float4(v), (float4)2);",
        "Mixed a = {1, x, {x, 2, 3}}, b = a; b.s[i % 3]++; x = b.c + b.v.z + b.s[0] + sizeof(Mixed);",
        "local int l[16]; l[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE); x = l[15 - get_local_id(0)] + get_group_id(0) + get_work_dim();",
        "local int n; n = 0; barrier(CLK_LOCAL_MEM_FENCE); atomic_max(&n, x); barrier(CLK_LOCAL_MEM_FENCE); x = atomic_cmpxchg(&n, 1, 2);",
        "x = work_group_scan_inclusive_add(x) + work_group_reduce_max((uint)x) + work_group_broadcast(x, 3) + sub_group_reduce_min(x) + get_sub_group_local_id();",
        "local int l[16]; event_t e = async_work_group_copy(l, out + get_group_id(0) * 16, 16, 0); wait_group_events(1, &e); x += l[3];",
    ] {
        is_as_from_source(&fixture, "", &[], body);
    }
    let mixed = [7i32, 0, 0, 0, 1, 2, 3, 4, 5, 6, 0, 0];
    let more = [Arg::value(&mixed), Arg::Local(64)];
    is_as_from_source(
        &fixture,
        ", Mixed m, local int *l",
        &more,
        "l[i % 16] = m.v.y; x += m.c + l[i % 16];",
    );
}

#[test]
fn a_virtual_call_reaches_its_function_and_a_stray_pointer_fails_the_launch() {
    let Some(fixture) = Fixture::with("__opencl_c_generic_address_space") else { return };
    let source = r#"
        #define DEVICE __attribute__((device))
        DEVICE unsigned long get_global_id(unsigned);
        struct Line {
            int side;
            DEVICE virtual int size(int scale) { return side * scale; }
            DEVICE virtual int twice(int scale) { return 2 * size(scale); }
        };
        struct Square : Line {
            DEVICE int size(int scale) override { return side * side * scale; }
        };
        DEVICE int next(int x) { return x + 1; }
        extern "C" __attribute__((global)) void test(int *out, long damage) {
            unsigned long i = get_global_id(0);
            Line line;
            Square square;
            line.side = square.side = 3;
            Line *shape = i % 3 ? &square : &line;
            out[i] = ((int (*)(int))((long)next + damage))(shape->twice(out[i]));
        }"#;
    let value = |i: i32| 2 * (if i % 3 != 0 { 9 } else { 3 }) * (i * 37 - 900) + 1;
    for level in ["-O0", "-O1"] {
        let program = built(&fixture, &hip_module(source, level));
        let found = results(&fixture, &program, &[Arg::value(&0i64)]);
        assert_eq!(found, Vec::from_iter((0..64).map(value)), "{level}");
        let (kernel, buffer) = (kernel_of(&program, "test"), fixture.buffer(&[0]));
        set_arguments(&kernel, &[Arg::Object(&buffer), Arg::value(&10_000i64)]);
        assert!(wait(&fixture.launch(&kernel, &[1], &[]).unwrap()) < 0, "{level}");
    }
}

#[test]
fn a_pointer_to_a_member_function_is_not_taken_for_a_virtual_one() {
    let Some(fixture) = Fixture::with("__opencl_c_generic_address_space") else { return };
    let source = r#"
        #define DEVICE __attribute__((device))
        DEVICE unsigned long get_global_id(unsigned);
        struct Number {
            int value;
            DEVICE int plus(int x) { return x + value; }
            DEVICE int times(int x) { return x * value; }
            DEVICE int minus(int x) { return x - 2 * value; }
            DEVICE int flip(int x) { return x ^ value; }
        };
        DEVICE __attribute__((noinline)) int call(Number &n, int (Number::*member)(int), int x) {
            return (n.*member)(x);
        }
        extern "C" __attribute__((global)) void test(int *out) {
            Number n;
            n.value = 3;
            int &x = out[get_global_id(0)];
            x = call(n, &Number::times, call(n, &Number::plus, x));
            x = call(n, &Number::flip, call(n, &Number::minus, x));
        }"#;
    let expected = Vec::from_iter((0..64).map(|i| ((i * 37 - 900 + 3) * 3 - 6) ^ 3));
    for level in ["-O0", "-O1"] {
        let program = built(&fixture, &hip_module(source, level));
        assert_eq!(results(&fixture, &program, &[]), expected, "{level}");
    }
}

#[test]
fn integer_images_keep_their_sign() {
    let Some(fixture) = Fixture::with("__opencl_c_images") else { return };
    let mut pixels: Vec<u8> = (0..=255).collect();
    for (channel_type, read) in
        [(CL_SIGNED_INT8, "read_imagei"), (CL_UNSIGNED_INT8, "read_imageui")]
    {
        let mut format =
            cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: channel_type };
        let (context, host) = (*fixture.context, output(&mut pixels));
        let image =
            create!(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &raw mut format, 8, 8, 0, host));
        let image = Owned::memory(image.unwrap());
        let body = format!(
            "const sampler_t s = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
            x = {read}(image, s, (int2)(i & 15, i >> 3)).y + get_image_height(image);"
        );
        is_as_from_source(&fixture, ", read_only image2d_t image", &[Arg::Object(&image)], &body);
    }
}

#[test]
fn a_pipe_carries_packets_between_modules() {
    let Some(fixture) = Fixture::with("__opencl_c_pipes") else { return };
    let writer = "kernel void test(global int *out, write_only pipe int p) {
        int id = get_local_id(0), x = out[get_global_id(0)];
        reserve_id_t r = work_group_reserve_write_pipe(p, 16);
        out[get_global_id(0)] = write_pipe(p, r, id, &x) + get_pipe_max_packets(p) * is_valid_reserve_id(r);
        work_group_commit_write_pipe(p, r);
        x += 1;
        write_pipe(p, &x);
    }";
    let reader = "kernel void test(global int *out, read_only pipe int p) {
        int x, y;
        reserve_id_t r = reserve_read_pipe(p, 1);
        read_pipe(p, r, 0, &x);
        commit_read_pipe(p, r);
        read_pipe(p, &y);
        out[get_global_id(0)] = x + y + (get_pipe_num_packets(p) > 126);
    }";
    let pipe = Owned::memory(create!(clCreatePipe(*fixture.context, 0, 4, 200, null())).unwrap());
    let run = |source| {
        let module = Producer::Translator.compile(source, &["-cl-std=CL2.0", "-O0"]);
        results(&fixture, &built(&fixture, &module), &[Arg::Object(&pipe)])
    };
    assert_eq!(run(writer), [200; 64]);
    assert_eq!(
        run(reader).iter().sum::<i32>(),
        (0..64).map(|i| 2 * (i * 37 - 900) + 1).sum::<i32>()
    );
}

/// `body` defines `%y` from `%x`.
fn module(decorations: &str, constants: &str, body: &str) -> Vec<u8> {
    assemble(&format!(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpCapability Linkage
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %test "test" %id
        OpDecorate %id BuiltIn GlobalLinearId
        {decorations}
        %void = OpTypeVoid
        %bool = OpTypeBool
        %int = OpTypeInt 32 0
        %long = OpTypeInt 64 0
        %input = OpTypePointer Input %long
        %pointer = OpTypePointer CrossWorkgroup %int
        %type = OpTypeFunction %void %pointer
        %id = OpVariable %input Input
        {constants}
        %test = OpFunction %void None %type
        %out = OpFunctionParameter %pointer
        %start = OpLabel
        %i = OpLoad %long %id
        %place = OpPtrAccessChain %pointer %out %i
        %x = OpLoad %int %place
        {body}
        OpStore %place %y
        OpReturn
        OpFunctionEnd"#
    ))
}

/// Compares a body that defines `%y` from `%x` with OpenCL C that changes `x`.
fn extension_is_as_source(needs: &str, constants: &str, body: &str, source: &str) {
    let fixture = Fixture::new();
    let source = format!(
        "kernel void test(global int *out) {{
            uint i = get_global_id(0), lane = get_sub_group_local_id(), n = get_max_sub_group_size();
            int x = out[i]; work_group_barrier(CLK_GLOBAL_MEM_FENCE);
            {source}
            work_group_barrier(CLK_GLOBAL_MEM_FENCE); out[i] = x;
        }}"
    );
    let numbers = [0, 1, 2, 3, 5, 512].map(|n| format!("%n{n} = OpConstant %int {n}\n")).concat();
    let barrier = "OpControlBarrier %n2 %n2 %n512";
    let module = module(needs, &(numbers + constants), &format!("{barrier}\n{body}\n{barrier}"));
    let programs = [built(&fixture, &module), fixture.program(source, "-cl-std=CL3.0")];
    let [found, expected] = programs.map(|program| {
        // Each sub-group is whole, and a block of two rows fits.
        let buffer = fixture.buffer(&Vec::from_iter((0..128).map(|i| i * 74 - 901)));
        fixture.run(&kernel_of(&program, "test"), &[Arg::Object(&buffer)], &[128], &[128]);
        fixture.read::<i32>(&buffer)
    });
    assert_eq!(found, expected, "{body}");
}

#[test]
fn groups_multiply_and_combine_bits() {
    let needs = r#"OpCapability GroupUniformArithmeticKHR
        OpExtension "SPV_KHR_uniform_group_instructions""#;
    let (sub_group, work_group) = ("j = i - lane", "j = 0");
    for (instruction, start, range, step) in [
        ("IMulKHR %int %n2 Reduce", "1", format!("{work_group}; j < 128"), "*"),
        ("IMulKHR %int %n3 ExclusiveScan", "1", format!("{sub_group}; j < i"), "*"),
        ("BitwiseXorKHR %int %n2 InclusiveScan", "0", format!("{work_group}; j <= i"), "^"),
        ("BitwiseAndKHR %int %n2 ExclusiveScan", "-1", format!("{work_group}; j < i"), "&"),
        ("BitwiseOrKHR %int %n3 Reduce", "0", format!("{sub_group}; j < i - lane + n"), "|"),
    ] {
        let source = format!("x = {start}; for (uint {range}; j++) x {step}= (uint)out[j];");
        extension_is_as_source(needs, "", &format!("%y = OpGroup{instruction} %x"), &source);
    }
    let body = "%is = OpSLessThan %bool %x %n0
        %all = OpGroupLogicalAndKHR %bool %n2 ExclusiveScan %is
        %y = OpSelect %int %all %n1 %n0";
    extension_is_as_source(needs, "", body, "x = i == 0 || out[i - 1] < 0;");
}

#[test]
fn intel_s_sub_group_instructions_shuffle_and_move_blocks() {
    let needs = r#"OpCapability SubgroupShuffleINTEL
        OpCapability SubgroupBufferBlockIOINTEL
        OpExtension "SPV_INTEL_subgroups""#;
    let both = "%other = OpNot %int %x\n%v = OpCompositeConstruct %pair %other %x";
    let second = "%y = OpCompositeExtract %int %w 1";
    for (body, source) in [
        ("%y = OpSubgroupShuffleINTEL %int %x %n2", "x = out[i - lane + 2];"),
        (&format!("%w = OpSubgroupShuffleXorINTEL %pair %v %n3\n{second}"), "x = out[i ^ 3];"),
        (
            "%y = OpSubgroupShuffleDownINTEL %int %x %other %n3",
            "x = lane + 3 < n ? out[i + 3] : ~out[i + 3 - n];",
        ),
        (
            "%y = OpSubgroupShuffleUpINTEL %int %other %x %n3",
            "x = lane >= 3 ? out[i - 3] : ~out[i + n - 3];",
        ),
        (&format!("%w = OpSubgroupBlockReadINTEL %pair %out\n{second}"), "x = out[n + lane];"),
        (
            "%first = OpSubgroupBlockReadINTEL %pair %out
            %swapped = OpVectorShuffle %pair %first %first 1 0
            OpControlBarrier %n2 %n2 %n512
            %short = OpUConvert %int %i
            %lowest = OpGroupUMin %int %n3 Reduce %short
            %leads = OpIEqual %bool %lowest %n0
            OpBranchConditional %leads %then %end
            %then = OpLabel
            OpSubgroupBlockWriteINTEL %out %swapped
            OpBranch %end
            %end = OpLabel
            OpControlBarrier %n2 %n2 %n512
            %y = OpLoad %int %place",
            "x = i < 2 * n ? out[i ^ n] : x;",
        ),
    ] {
        let body = format!("{both}\n{body}");
        extension_is_as_source(needs, "%pair = OpTypeVector %int 2", &body, source);
    }
}

#[test]
fn intel_s_block_reads_and_writes_take_images() {
    let Some(fixture) = Fixture::with("cl_intel_subgroups") else { return };
    let source = "#define BLOCK __attribute__((overloadable))
    BLOCK uint2 intel_sub_group_block_read2(read_only image2d_t, int2);
    BLOCK void intel_sub_group_block_write(write_only image2d_t, int2, uint);
    kernel void test(read_only image2d_t from, write_only image2d_t to) {
        int2 at = (int2)(4 * get_sub_group_id() * get_max_sub_group_size(), 0);
        intel_sub_group_block_write(to, at, intel_sub_group_block_read2(from, at).y);
    }";
    let program = built(&fixture, &Producer::Translator.compile(source, &["-cl-std=CL2.0", "-O1"]));
    let mut format =
        cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_UNSIGNED_INT32 };
    let (context, mut pixels) = (*fixture.context, Vec::from_iter(0..64u32));
    let host = output(&mut pixels);
    let [from, to] = [(); 2].map(|()| {
        let made = create!(clCreateImage2D(
            context,
            CL_MEM_COPY_HOST_PTR,
            &raw mut format,
            32,
            2,
            0,
            host
        ));
        Owned::memory(made.unwrap())
    });
    fixture.run(
        &kernel_of(&program, "test"),
        &[Arg::Object(&from), Arg::Object(&to)],
        &[32],
        &[32],
    );
    let (origin, extent) = ([0; 3], [32, 1, 1]);
    enqueue!(clEnqueueReadImage(
        *fixture.queue,
        *to,
        CL_TRUE,
        origin.as_ptr(),
        extent.as_ptr(),
        0,
        0,
        host
    ))
    .unwrap();
    assert!(pixels[..32].iter().copied().eq(32..64));
}

#[test]
fn hints_of_aliasing_and_optimisation_change_nothing() {
    let needs = r#"OpCapability MemoryAccessAliasingINTEL
        OpCapability FPFastMathModeINTEL
        OpCapability OptNoneINTEL
        OpCapability UnstructuredLoopControlsINTEL
        OpExtension "SPV_INTEL_memory_access_aliasing"
        OpExtension "SPV_INTEL_fp_fast_math_mode"
        OpExtension "SPV_INTEL_optnone"
        OpExtension "SPV_INTEL_unstructured_loop_controls"
        %domain = OpAliasDomainDeclINTEL
        %scope = OpAliasScopeDeclINTEL %domain
        %list = OpAliasScopeListDeclINTEL %scope"#;
    let body = "%copy = OpVariable %private Function
        OpCopyMemory %copy %place Aligned|NoAliasINTELMask 4 %list Aligned|AliasScopeINTELMask 4 %list
        %same = OpLoad %int %copy NoAliasINTELMask %list
        %y = OpIAdd %int %same %n5";
    extension_is_as_source(needs, "%private = OpTypePointer Function %int", body, "x += 5;");
}

#[test]
fn specialization_constants_hold_from_the_next_build() {
    let fixture = Fixture::new();
    let module = module(
        "OpDecorate %n SpecId 7\nOpDecorate %flag SpecId 8",
        "%n = OpSpecConstant %int 5\n%flag = OpSpecConstantFalse %bool\n%square = OpSpecConstantOp %int IMul %n %n",
        "%rest = OpSMod %int %x %square\n%y = OpSelect %int %flag %n %rest",
    );
    let program = built(&fixture, &module);
    assert_eq!(query!(clGetProgramInfo(*program, CL_PROGRAM_IL)).0, module);
    assert_eq!(results(&fixture, &program, &[])[1], (-863i32).rem_euclid(25));

    let set = |id, bytes: &[u8]| {
        call!(clSetProgramSpecializationConstant(*program, id, bytes.len(), input(bytes)))
    };
    assert_eq!([set(9, &[1]), set(7, &[1])], [CL_INVALID_SPEC_ID, CL_INVALID_VALUE]);
    assert_eq!([set(7, &(-3i32).to_ne_bytes()), set(8, &[1])], [CL_SUCCESS; 2]);
    assert_eq!(build(&program, ""), CL_SUCCESS);
    assert_eq!(results(&fixture, &program, &[]), [-3; 64]);
}

#[test]
fn remainders_have_their_signs_in_constants_and_in_code() {
    let fixture = Fixture::new();
    let numbers =
        "%float = OpTypeFloat 32\n%a = OpSpecConstant %float -900\n%b = OpSpecConstant %float 7";
    for (op, expected) in [("FRem", -4), ("FMod", 3)] {
        let constant = format!("{numbers}\n%r = OpSpecConstantOp %float {op} %a %b");
        let code = format!("%f = OpConvertSToF %float %x\n%r = Op{op} %float %f %b");
        for (constants, body) in [(&*constant, ""), (numbers, &*code)] {
            let module = module("", constants, &format!("{body}\n%y = OpConvertFToS %int %r"));
            assert_eq!(results(&fixture, &built(&fixture, &module), &[])[0], expected, "{op}");
        }
    }
}

#[test]
fn a_long_private_array_gets_its_initial_values() {
    let fixture = Fixture::new();
    let elements: String = (0..4096).map(|i| [" %five", " %five", " %last"][i % 3]).collect();
    let constants = format!(
        "%five = OpConstant %int 5\n%last = OpConstant %int 4095\n%length = OpConstant %int 4096
        %array = OpTypeArray %int %length\n%values = OpConstantComposite %array {elements}
        %whole = OpTypePointer Function %array\n%element = OpTypePointer Function %int"
    );
    let body = "%own = OpVariable %whole Function %values\n%at = OpBitwiseAnd %int %x %last
        %from = OpAccessChain %element %own %at\n%y = OpLoad %int %from";
    let expected = (0..64).map(|i| [5, 5, 4095][((i * 37 - 900) & 4095) as usize % 3]);
    let program = built(&fixture, &module("", &constants, body));
    assert_eq!(results(&fixture, &program, &[]), expected.collect::<Vec<_>>());
}

#[test]
fn a_kernel_can_require_its_sub_groups() {
    let Some(fixture) = Fixture::with("__opencl_c_subgroups") else { return };
    let with_mode = |mode: &str| {
        let mode = format!("OpCapability SubgroupDispatch\nOpExecutionMode %test {mode}");
        module(&mode, "", "%y = OpNot %int %x")
    };
    let kernel = kernel_of(&built(&fixture, &with_mode("SubgroupsPerWorkgroup 2")), "test");
    let ask = |name| {
        let (device, local) = (fixture.device(), input(&[1usize]));
        query!(clGetKernelSubGroupInfo(*kernel, device, name, 8, local)).get::<usize>()
    };
    assert_eq!(ask(CL_KERNEL_COMPILE_NUM_SUB_GROUPS), 2);
    let size = ask(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE);
    let buffer = fixture.buffer(&vec![0i32; 4 * size]);
    for local in [&[2 * size][..], &[]] {
        fixture.run(&kernel, &[Arg::Object(&buffer)], &[4 * size], local);
    }
    let refused = fixture.launch(&kernel, &[4 * size], &[size]);
    assert_eq!(refused.err(), Some(CL_INVALID_WORK_GROUP_SIZE));

    let program = built(&fixture, &with_mode(&format!("SubgroupSize {size}")));
    assert_eq!(results(&fixture, &program, &[])[0], 899);
    let program = fixture.module(&with_mode("SubgroupSize 3")).unwrap();
    assert_eq!(build(&program, ""), CL_BUILD_PROGRAM_FAILURE);
    assert!(fixture.build_log(&program).contains("requires sub-groups of 3"));
}

fn linked(fixture: &Fixture, module: &[u8], source: &str) -> Owned {
    let parts = [fixture.module(module).unwrap(), fixture.source(source)];
    let parts = parts.each_ref().map(|part| **part);
    for part in parts {
        ok!(clCompileProgram(part, 0, null(), null(), 0, null(), null_mut(), None, null_mut()));
    }
    let context = *fixture.context;
    let linked =
        create!(clLinkProgram(context, 0, null(), null(), 2, parts.as_ptr(), None, null_mut()));
    Owned::program(linked.unwrap())
}

#[test]
fn a_module_links_with_opencl_c() {
    let fixture = Fixture::new();
    let module = module(
        r#"OpDecorate %twice LinkageAttributes "twice" Import"#,
        "%unary = OpTypeFunction %int %int\n%twice = OpFunction %int None %unary\n%a = OpFunctionParameter %int\nOpFunctionEnd",
        "%y = OpFunctionCall %int %twice %x",
    );
    let program = linked(&fixture, &module, "int twice(int x) { return 2 * x; }");
    assert_eq!(results(&fixture, &program, &[])[0], -1800);
}

#[test]
fn opencl_c_calls_the_kernel_of_a_module() {
    let fixture = Fixture::new();
    let callee = "kernel void negate(global int *out) { out[get_global_id(0)] *= -1; }";
    let caller =
        "kernel void negate(global int *); kernel void test(global int *out) { negate(out); }";
    for producer in Producer::ALL {
        let program = linked(&fixture, &producer.compile(callee, &["-O0"]), caller);
        assert_eq!(results(&fixture, &program, &[])[1], 863, "{producer:?}");
    }
}

#[test]
fn a_malformed_module_is_an_error_with_a_reason() {
    let fixture = Fixture::new();
    let sound = module("", "", "%y = OpNot %int %x");
    let future = [&sound[..4], &[0, 9, 1, 0], &sound[8..]].concat();
    for bytes in
        [&b"kernel void k() {}  "[..], &[], &sound[..sound.len() - 1], &sound[..24], &future]
    {
        assert_eq!(fixture.module(bytes).err(), Some(CL_INVALID_VALUE));
    }
    let mistyped = "%four = OpConstant %int 4\n%array = OpTypeArray %long %four
        %whole = OpTypePointer CrossWorkgroup %array\n%table = OpVariable %whole CrossWorkgroup
        %inside = OpSpecConstantOp %pointer AccessChain %table %four";
    let vast = "%length = OpConstant %long 99999999999\n%array = OpTypeArray %int %length
        %whole = OpTypePointer CrossWorkgroup %array";
    let loads_it = "%p = OpBitcast %whole %out\n%all = OpLoad %array %p\n%y = OpNot %int %x";
    for (module, reason) in [
        (module("", vast, loads_it), "more than 64 KiB"),
        (module("", mistyped, "%y = OpLoad %int %inside"), "lead to another type"),
        (module("", "", "%y = OpIAdd %int %x %i"), "OpIAdd: a value is of type i64"),
        (module("", "", "%y = OpNot %int %nowhere"), "is not defined"),
        (module("", "", "%y = OpCompositeExtract %int %x 2"), "has no part 2"),
        (module("", "", "%y = OpDPdx %int %x"), "OpDPdx"),
        (module("OpCapability Shader", "", "%y = OpNot %int %x"), "lacks Shader"),
        (module(r#"OpEntryPoint Kernel %test """#, "", "%y = OpNot %int %x"), "has no name"),
        (sound[..sound.len() - 4].to_vec(), "lacks its start or its end"),
    ] {
        let program = fixture.module(&module).unwrap();
        assert_eq!(build(&program, ""), CL_BUILD_PROGRAM_FAILURE);
        assert!(fixture.build_log(&program).contains(reason), "{}", fixture.build_log(&program));
    }
}

#[test]
fn the_device_says_what_it_takes() {
    let fixture = Fixture::new();
    assert!(fixture.device_info(CL_DEVICE_IL_VERSION).text().contains("SPIR-V_1.4"));
    let capabilities = fixture.device_info(CL_DEVICE_SPIRV_CAPABILITIES).0;
    let has = |capability: u32| capabilities.as_chunks().0.contains(&capability.to_ne_bytes());
    let (shader, kernel) = (1, 6);
    assert!(has(kernel) && !has(shader));
}
