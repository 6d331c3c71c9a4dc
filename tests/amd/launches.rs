use std::process::Command;

use trefoil_tests::*;

use crate::simulator::*;

#[test]
fn random_kernels_compute_what_they_do_on_the_processor() {
    platform();
    let digests = |driver, chip| {
        let mut command = Command::new(built_file("trefoil-random"));
        // LLVM 22 gets the switch of seed 13 wrong, but for the guard in emit.cpp.
        command.args(["13", "3"]).env("TREFOIL_DRIVERS", driver).env("AMDGPU_SIM_CHIPS", chip);
        let ended = command.env("LD_PRELOAD", library()).output().unwrap();
        assert!(ended.status.success(), "{chip}: {}", String::from_utf8_lossy(&ended.stderr));
        String::from_utf8(ended.stdout).unwrap()
    };
    let expected = digests("cpu", GENERATIONS[0]);
    for chip in GENERATIONS {
        assert_eq!(digests("radeonsi", chip), expected, "{chip}");
    }
}

#[test]
fn a_grid_beyond_the_hardwares_runs_in_parts() {
    on_each(&GENERATIONS, |fixture| {
        let source = "kernel void test(global uint *out) {
            out[get_global_linear_id()] = get_group_id(1) * 4 + get_local_size(0);
        }";
        let (kernel, rows) = (fixture.kernel(source, "-cl-std=CL3.0"), 65_540);
        let out = empty_buffer(&fixture, 3 * rows * 4);
        fixture.run(&kernel, &[Arg::Object(&out)], &[3, rows], &[2, 1]);
        let expected = (0..rows as u32).flat_map(|row| [2, 2, 1].map(|size| row * 4 + size));
        assert!(expected.eq(fixture.read::<u32>(&out)));
        assert_eq!(statistic("dispatches"), 4);
    });
}

#[test]
fn private_memory_grows_within_one_submission() {
    on_each(&GENERATIONS, |fixture| {
        let source = "kernel void test(global uint *words) {
            uint array[SIZE], id = get_global_id(0), *generic_pointer = id > 9999 ? (uint *)words : array;
            for (uint i = 0; i < SIZE; i += SIZE / 10) array[i] = i + id;
            words[id] += generic_pointer[id % 10 * (SIZE / 10)];
        }";
        let (words, sizes) = (fixture.buffer(&[0u32; 1024]), [100, 30_000, 1000]);
        let kernels =
            sizes.map(|size| fixture.kernel(source, &format!("-cl-std=CL3.0 -DSIZE={size}")));
        for kernel in &kernels {
            set_arguments(kernel, &[Arg::Object(&words)]);
            fixture.launch(kernel, &[1024], &[1024]).unwrap();
        }
        let expected =
            (0..1024).map(|id| sizes.map(|size| id % 10 * (size / 10) + id).iter().sum());
        assert_eq!(fixture.read::<u32>(&words), expected.collect::<Vec<u32>>());
        assert!(statistic("buffer_bytes") < 2 << 30);

        let too_large = fixture.source(source);
        assert_eq!(build(&too_large, "-cl-std=CL3.0 -DSIZE=1000000"), CL_BUILD_PROGRAM_FAILURE);
        assert!(fixture.build_log(&too_large).contains("exceeds limit"));
    });
}

#[test]
fn local_arguments_follow_local_variables_up_to_the_limit() {
    on_each(&GENERATIONS, |fixture| {
        let source = "kernel void test(global uint *out, local uint *rest, uint last) {
            local uint few[3];
            uint id = get_local_id(0);
            few[id] = id + 1, rest[id] = 10 * id, rest[last - id] = 100 * id;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[id] = few[2 - id] + rest[2 - id] + rest[last - 2 + id];
        }";
        let (out, size) = (empty_buffer(&fixture, 12), (64 << 10) - 128);
        let last = size as u32 / 4 - 1;
        let arguments = [Arg::Object(&out), Arg::Local(size), Arg::value(&last)];
        let kernel = fixture.kernel(source, "");
        fixture.run(&kernel, &arguments, &[3], &[3]);
        let used = query!(clGetKernelWorkGroupInfo(*kernel, null_mut(), CL_KERNEL_LOCAL_MEM_SIZE));
        assert_eq!(used.get::<u64>(), 64 << 10);
        assert_eq!(fixture.read::<u32>(&out), [223, 112, 1]);
    });
}

#[test]
fn a_kernel_gets_smaller_groups_rather_than_spill() {
    on_each(&GENERATIONS, |fixture| {
        let source = "ATTRIBUTE kernel void test(global uint *words, uint rounds) {
            uint state[120], id = get_global_id(0), sum = 0;
            #pragma unroll
            for (uint i = 0; i < 120; i++) state[i] = words[id] + i;
            while (rounds--)
                #pragma unroll
                for (uint i = 0; i < 120; i++) state[i] += rotate(state[(i + 7) % 120], 5u);
            #pragma unroll
            for (uint i = 0; i < 120; i++) sum ^= state[i];
            words[id] = sum;
        }";
        let attributes = ["", "__attribute__((reqd_work_group_size(1024,1,1)))"];
        let [free, bound] = attributes.map(|attribute| {
            let kernel = fixture.kernel(source, &format!("-DATTRIBUTE={attribute}"));
            let info = |name| query!(clGetKernelWorkGroupInfo(*kernel, fixture.device(), name));
            let group_size: usize = info(CL_KERNEL_WORK_GROUP_SIZE).get();
            let words = fixture.buffer(&Vec::from_iter(0..1024u32));
            fixture.run(&kernel, &[Arg::Object(&words), Arg::value(&3u32)], &[1024], &[group_size]);
            let spills = info(CL_KERNEL_PRIVATE_MEM_SIZE).get::<u64>() > 0;
            ((group_size, spills), fixture.read::<u32>(&words))
        });
        assert_eq!((free.0, bound.0), ((256, false), (1024, true)));
        assert_eq!(free.1, bound.1);
    });
}
