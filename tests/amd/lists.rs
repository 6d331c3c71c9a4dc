//! A command buffer's launches are encoded once, and keep their order and their bounds on time.

use std::collections::HashSet;

use trefoil_tests::workloads::ADD;
use trefoil_tests::*;

use crate::mesa::{LAUNCHES, cost_of_launches};
use crate::simulator::*;

/// Records a launch of 64 work-items for each list of arguments.
fn record<'a>(
    fixture: &Fixture,
    launches: impl IntoIterator<Item = (&'a Owned, Vec<Arg<'a>>)>,
) -> CommandBuffer {
    let commands = CommandBuffer::new(*fixture.queue, 0);
    for (kernel, arguments) in launches {
        set_arguments(kernel, &arguments);
        commands.launch(**kernel, 64).unwrap();
    }
    assert_eq!(commands.finalize(), CL_SUCCESS);
    commands
}

fn replay(fixture: &Fixture, commands: &CommandBuffer, times: usize) {
    all_at_once(fixture, || {
        (0..times).for_each(|_| drop(commands.enqueue(*fixture.queue).unwrap()))
    });
}

fn objects<'a>(buffers: &[&'a Owned]) -> Vec<Arg<'a>> {
    buffers.iter().map(|&buffer| Arg::Object(buffer)).collect()
}

#[test]
fn every_run_dispatches_with_the_same_arguments() {
    for (switches, distinct) in [("", 40), ("nolists", 120)] {
        let dump = tempfile::NamedTempFile::new().unwrap();
        let settings =
            [("AMDGPU_SIM_DUMP", dump.path().to_str().unwrap()), ("TREFOIL_AMD_DEBUG", switches)];
        let ended = ask(Driver::Trefoil, "gfx1030", &settings, |devices| {
            let fixture = Fixture::over(&devices[..1]);
            let (kernel, words) = (fixture.kernel(INCREMENT, ""), fixture.buffer(&[0u32; 64]));
            replay(&fixture, &record(&fixture, (0..40).map(|_| (&kernel, objects(&[&words])))), 3);
            assert_eq!(fixture.read::<u32>(&words), [120; 64]);
            String::new()
        });
        if ended.is_some() {
            let dispatches = std::fs::read_to_string(dump.path()).unwrap();
            assert_eq!(dispatches.lines().count(), 120);
            assert_eq!(HashSet::<_>::from_iter(dispatches.lines()).len(), distinct);
        }
    }
}

#[test]
fn recorded_launches_wait_only_for_what_they_depend_on() {
    on_each(&[&GENERATIONS[..], &[RAVEN]].concat(), |fixture| {
        let kernel = fixture.kernel(ADD, "");
        let [a, b, c, d] = [(); 4].map(|()| fixture.buffer(&[1u32; 64]));
        let pairs = [[&a, &d], [&b, &d], [&c, &a]];
        let commands = record(&fixture, pairs.map(|pair| (&kernel, objects(&pair))));
        // One wait is within each run, one between the two, and one ends the submission.
        assert_eq!(growth(["shader_waits", "CS"], || replay(&fixture, &commands, 2)), [4, 1]);
        assert_eq!([a, b, c].map(|each| fixture.read::<u32>(&each)[0]), [3, 3, 6]);
    });
}

#[test]
fn recorded_launches_run_alone_once_the_context_has_shared_memory() {
    on_each(&["gfx900"], |fixture| {
        let kernel = fixture.kernel(INCREMENT, "");
        let buffers = [(); 3].map(|()| fixture.buffer(&[0u32; 64]));
        let commands = record(&fixture, buffers.iter().map(|it| (&kernel, objects(&[it]))));
        let waits = || growth(["shader_waits"], || replay(&fixture, &commands, 1));
        assert_eq!(waits(), [1]);
        let shared = call!(clSVMAlloc(*fixture.context, 0, 64, 0));
        assert_eq!(waits(), [3]);
        call!(clSVMFree(*fixture.context, shared));
    });
}

#[test]
fn launches_with_private_memory_keep_their_place_among_recorded_ones() {
    let source = "kernel void test(global uint *words) {
        volatile uint array[500];
        uint id = get_global_id(0);
        array[id] = 2 * words[id];
        words[id] = array[id];
    }";
    on_each(&GENERATIONS, |fixture| {
        let [increment, double] = [INCREMENT, source].map(|source| fixture.kernel(source, ""));
        let words = fixture.buffer(&[0u32; 64]);
        let kernels = [&increment, &increment, &double, &increment];
        replay(&fixture, &record(&fixture, kernels.map(|it| (it, objects(&[&words])))), 2);
        assert_eq!(fixture.read::<u32>(&words), [15; 64]);
    });
}

/// Prints the cost too; `--nocapture` shows it.
#[test]
fn a_thousand_recorded_launches_take_few_ioctls() {
    for switches in ["", "nolists"] {
        let line = ask(Driver::Trefoil, "gfx900", &[("TREFOIL_AMD_DEBUG", switches)], |devices| {
            let fixture = Fixture::over(&devices[..1]);
            let (kernel, words) = (fixture.kernel(INCREMENT, ""), fixture.buffer(&[0u32; 64]));
            let commands = record(&fixture, (0..100).map(|_| (&kernel, objects(&[&words]))));
            let run = |_| drop(commands.enqueue(*fixture.queue).unwrap());
            let [ioctls, nanoseconds] =
                cost_of_launches(&fixture, &words, || (0..LAUNCHES / 100).for_each(run));
            assert!(ioctls <= 20, "{ioctls}");
            format!(
                "Replayed {switches}: {ioctls} ioctls, and {nanoseconds} ns of the host's a launch"
            )
        });
        line.into_iter().for_each(|line| println!("{line}"));
    }
}
