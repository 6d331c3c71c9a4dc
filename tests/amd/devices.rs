use trefoil_tests::*;

use crate::simulator::*;

#[test]
fn cards_come_first_and_tell_where_they_are() {
    ask(Driver::Trefoil, "gfx906,gfx1100", &[], |devices| {
        let types =
            devices.iter().map(|d| query!(clGetDeviceInfo(*d, CL_DEVICE_TYPE)).get::<u64>());
        assert!(types.eq([CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU]));
        for (&device, (chip, bus, wave)) in
            devices.iter().zip([("gfx906", 0xc1, 64), ("gfx1100", 0xc2, 32)])
        {
            let info = |name| query!(clGetDeviceInfo(device, name));
            let board = info(CL_DEVICE_BOARD_NAME_AMD).text();
            assert_eq!(info(CL_DEVICE_NAME).text(), format!("{board} ({chip})"));
            let topology = info(CL_DEVICE_TOPOLOGY_AMD).0;
            assert_eq!((&topology[..4], &topology[21..]), (&[1, 0, 0, 0][..], &[bus, 0, 0][..]));
            for name in [CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_UUID_KHR] {
                assert_eq!(info(name).list::<u32>(), [0, bus.into(), 0, 0]);
            }
            assert_eq!(info(CL_DEVICE_WAVEFRONT_WIDTH_AMD).get::<u32>(), wave);
        }
        let on_cpu = try_query!(clGetDeviceInfo(devices[2], CL_DEVICE_TOPOLOGY_AMD));
        assert_eq!(on_cpu, Err(CL_INVALID_VALUE));
        assert_eq!((statistic("CTX"), statistic("buffers")), (0, 0), "listing must be cheap");
        String::new()
    });
}

#[test]
fn two_cards_and_the_processor_share_a_buffer() {
    ask(Driver::Trefoil, "gfx900,gfx1100", &[], |devices| {
        assert_eq!(devices.len(), 3);
        let fixture = Fixture::over(devices);
        let queue = |device| create!(clCreateCommandQueue(*fixture.context, device, 0)).unwrap();
        let queues: Vec<_> = devices.iter().map(|&device| Owned::queue(queue(device))).collect();
        let source = "kernel void test(global uint *words, uint turn) {
            words[get_global_id(0)] = words[get_global_id(0)] * 31 + turn;
        }";
        let mut expected: Vec<u32> = (0..4096).collect();
        let (kernel, buffer) = (fixture.kernel(source, ""), fixture.buffer(&expected));

        // Each device follows each other one, on a part that shrinks.
        let mut last = enqueue!(clEnqueueMarkerWithWaitList(*fixture.queue)).unwrap();
        for (turn, device) in (0u32..).zip([0, 1, 2, 0, 2, 1, 0]) {
            let items = expected.len() - 512 * turn as usize;
            set_arguments(&kernel, &[Arg::Object(&buffer), Arg::value(&turn)]);
            last = enqueue!(
                clEnqueueNDRangeKernel(*queues[device], *kernel, 1, null(), &items, null())
                after [*last]
            )
            .unwrap();
            expected[..items].iter_mut().for_each(|word| *word = word.wrapping_mul(31) + turn);
        }
        assert_eq!(wait(&last), CL_COMPLETE);
        assert_eq!(fixture.read::<u32>(&buffer), expected);
        assert_eq!(statistic("dispatches"), 5);
        String::new()
    });
}

#[test]
fn buffers_are_shared_out_and_used_again() {
    // The driver's own kernels would be loaded at some time, into objects of their own.
    on_each_with(&["gfx900", INTEGRATED], &[("TREFOIL_AMD_DEBUG", "noblit")], |fixture| {
        let round = || {
            let sizes = (1..500).chain([100_000, 1 << 20]);
            let buffers: Vec<_> =
                sizes.map(|words| (words, fixture.buffer(&vec![words; words]))).collect();
            for (words, buffer) in &buffers {
                assert!(fixture.read::<usize>(buffer) == vec![*words; *words]);
            }
        };
        round();
        let created = statistic("GEM_CREATE");
        assert!(created < 25, "501 buffers took {created} objects");
        round();
        assert_eq!(statistic("GEM_CREATE"), created);
    });
}

#[test]
fn rusticl_numbers_the_cards_of_radeonsi() {
    let simulator = crate::simulator::library();
    let variables = [
        ("RUSTICL_ENABLE", "radeonsi:0,2"),
        ("AMDGPU_SIM_CHIPS", "gfx900,gfx906,gfx1100"),
        ("LD_PRELOAD", simulator.to_str().unwrap()),
    ];
    installed_as("libRusticlOpenCL.so.1", &variables, || {
        let names =
            devices().into_iter().map(|each| query!(clGetDeviceInfo(each, CL_DEVICE_NAME)).text());
        let names: Vec<_> = names.collect();
        assert!(
            matches!(&names[..], [a, b] if a.contains("gfx900") && b.contains("gfx1100")),
            "{names:?}"
        );
    });
}

/// The figures are those that AMD sells the cards with. An APU's memory is the kernel's GTT.
#[test]
fn recorded_cards_have_their_chip_compute_units_and_memory() {
    let cards = [
        ("gfx803", 36, 8),
        ("gfx803-rx550", 8, 4),
        ("gfx810", 3, 3),
        ("gfx900", 64, 8),
        ("gfx902", 10, 3),
        ("gfx906", 60, 16),
        ("gfx909", 3, 2),
        ("gfx90c", 7, 4),
        ("gfx1010", 40, 8),
        ("gfx1030", 60, 16),
        ("gfx1033", 8, 7),
        ("gfx1035", 12, 8),
        ("gfx1036", 2, 30),
        ("gfx1100", 96, 24),
        ("gfx1102", 32, 8),
        ("gfx1103", 12, 15),
        ("gfx1150", 16, 15),
        ("gfx1201", 64, 16),
    ];
    ask(Driver::Trefoil, &cards.map(|card| card.0).join(","), &[], |devices| {
        assert_eq!(devices.len(), cards.len() + 1);
        for (&device, (chip, units, gibibytes)) in devices.iter().zip(cards) {
            let info = |name| query!(clGetDeviceInfo(device, name));
            let processor = chip.split('-').next().unwrap();
            assert!(info(CL_DEVICE_NAME).text().ends_with(&format!("({processor})")), "{chip}");
            assert_eq!(info(CL_DEVICE_MAX_COMPUTE_UNITS).get::<u32>(), units, "{chip}");
            assert_eq!(info(CL_DEVICE_GLOBAL_MEM_SIZE).get::<u64>() >> 30, gibibytes, "{chip}");
        }
        String::new()
    });
}

#[test]
fn a_binary_with_a_chips_own_code_loads_only_where_that_compiles() {
    const SOURCE: &str =
        "kernel void test(global uint *a) { *a = __builtin_amdgcn_permlane16(0, *a, 0, 0, 0, 0); }";
    ask(Driver::Trefoil, "gfx1030,gfx1100,gfx900", &[], |devices| {
        let [maker, newer, older, cpu] =
            [0, 1, 2, 3].map(|index| Fixture::over(&devices[index..=index]));
        let binary = binary_of(&maker.program(SOURCE, ""));
        assert_eq!(build(&newer.stored(&binary).unwrap(), ""), CL_SUCCESS);
        assert_eq!(build(&older.stored(&binary).unwrap(), ""), CL_INVALID_BINARY);
        assert_eq!(cpu.stored(&binary).err(), Some(CL_INVALID_BINARY));
        String::new()
    });
}

#[test]
fn a_queues_priority_goes_to_the_kernel_driver_which_may_refuse_it() {
    on_each(&["gfx1030"], |fixture| {
        let priorities =
            [CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_LOW_KHR];
        let asked = priorities.map(|priority| {
            let (context, list) = (*fixture.context, [CL_QUEUE_PRIORITY_KHR, priority.into(), 0]);
            let make = || {
                create!(clCreateCommandQueueWithProperties(
                    context,
                    fixture.device(),
                    list.as_ptr()
                ))
            };
            growth(["high_priorities", "low_priorities"], || drop(Owned::queue(make().unwrap())))
        });
        assert_eq!(asked, [[1, 0], [0, 0], [0, 1]]);
    });
}
