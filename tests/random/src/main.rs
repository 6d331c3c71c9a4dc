//! Runs random kernels on the first OpenCL device and prints a digest of each one's
//! results. The kernels have no races and no undefined behaviour, so all devices, and
//! all widths of the CPU device, must print the same.

mod expression;
mod kernel;

use std::cell::LazyCell;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use clap::Parser;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use kernel::{Generator, INPUT_WORDS, NESTED_WORDS, OUTPUT_SLOTS};

#[derive(Parser)]
struct Arguments {
    first_seed: u64,
    count: u64,
    /// Print the kernels instead of running them.
    #[arg(long)]
    show: bool,
    /// Run an edited copy of what --show printed, to narrow a difference down.
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
}

const LOCAL_SIZES: [[usize; 3]; 12] = [
    [64, 1, 1],
    [128, 2, 1],
    [16, 4, 1],
    [32, 2, 2],
    [8, 8, 1],
    [1, 1, 1],
    [37, 1, 1],
    [101, 1, 1],
    [7, 3, 2],
    [17, 5, 1],
    [1, 9, 1],
    [48, 1, 3],
];

/// The last two make ids wrap as `int` and as `uint`.
const OFFSETS: [usize; 6] = [0, 0, 0, 5, (1 << 31) - 43, (1 << 32) - 21];

/// Below 256, as the kernels' indices need.
const PRIMES: [usize; 6] = [2, 13, 31, 67, 127, 251];

const LAUNCHES: usize = 5;

/// Starting a build takes longer than compiling a kernel, on some platforms.
const KERNELS_PER_PROGRAM: usize = 10;

/// Odd seeds are OpenCL C 3.0, whose last group may be short.
fn is_opencl_c_3(seed: u64) -> bool {
    seed % 2 == 1
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    let seeds: Vec<_> = (arguments.first_seed..arguments.first_seed + arguments.count).collect();
    if arguments.show {
        println!("{}", kernel::program(&seeds));
        return Ok(());
    }
    let device =
        *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("there is no OpenCL device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let edited = arguments.source.map(std::fs::read_to_string).transpose()?;
    for seeds in seeds.chunks(2 * KERNELS_PER_PROGRAM) {
        let build = |version_3: bool| {
            let seeds: Vec<_> =
                seeds.iter().copied().filter(|&seed| is_opencl_c_3(seed) == version_3).collect();
            let options = if version_3 { "-w -cl-std=CL3.0" } else { "-w" };
            let source = edited.clone().unwrap_or_else(|| kernel::program(&seeds));
            Program::create_and_build_from_source(&context, &source, options)
                .map_err(|log| format!("seeds {seeds:?}: {log}"))
        };
        // Not every platform builds a program without kernels.
        let programs = [false, true].map(|version_3| LazyCell::new(move || build(version_3)));
        for &seed in seeds {
            let program =
                programs[usize::from(is_opencl_c_3(seed))].as_ref().map_err(String::clone)?;
            let digest = run(&context, &queue, program, seed)
                .map_err(|error| format!("seed {seed}: {error}"))?;
            println!("{seed} {digest:016x}");
        }
    }
    Ok(())
}

/// The global size, and the local size unless the platform is to choose it.
fn sizes(seed: u64, random: &mut fastrand::Rng) -> ([usize; 3], Option<[usize; 3]>) {
    let local = LOCAL_SIZES[random.usize(..LOCAL_SIZES.len())];
    let mut global = local.map(|size| size * random.usize(1..3));
    let prime = PRIMES[random.usize(..PRIMES.len())];
    match random.u32(..16) {
        0 => global[random.usize(..3)] = 0,
        1..5 if !Generator::new(seed).knows_groups => return ([prime, global[1], 1], None),
        1..9 if is_opencl_c_3(seed) => global = [prime, [1, 3, 5][random.usize(..3)], local[2]],
        _ => {}
    }
    (global, Some(local))
}

fn run(
    context: &Context,
    queue: &CommandQueue,
    program: &Program,
    seed: u64,
) -> Result<u64, Box<dyn Error>> {
    let kernel = Kernel::create(program, &kernel::name(seed))?;
    let buffer = |words: &mut [u32]| {
        // SAFETY: the pointer and the length are of one slice, which is copied.
        unsafe {
            Buffer::<u32>::create(
                context,
                CL_MEM_COPY_HOST_PTR,
                words.len(),
                words.as_mut_ptr().cast(),
            )
        }
    };
    let mut random = fastrand::Rng::with_seed(seed);
    let input = buffer(
        &mut (0..INPUT_WORDS).map(|_| random.u32(..) >> random.u32(..32)).collect::<Vec<_>>(),
    )?;

    let mut digest = DefaultHasher::new();
    for _ in 0..LAUNCHES {
        let (global, local) = sizes(seed, &mut random);
        let offset = [OFFSETS[random.usize(..OFFSETS.len())], 0, 0];
        let items: usize = global.iter().product();
        let mut results = [vec![0; items.max(1) * OUTPUT_SLOTS], vec![0; 64]];
        let [output, counters] = [buffer(&mut results[0])?, buffer(&mut results[1])?];
        let uniforms = [random.u32(1..3), 1 << random.u32(..8), random.u32(..200)];
        let given = [(); NESTED_WORDS].map(|()| random.u32(..));

        // SAFETY: the arguments are those that `kernel::program` declares, and the reads block.
        unsafe {
            let mut launch = ExecuteKernel::new(&kernel);
            launch.set_arg(&input).set_arg(&output).set_arg(&counters);
            for uniform in &uniforms {
                launch.set_arg(uniform);
            }
            launch.set_arg(&given).set_global_work_offsets(&offset).set_global_work_sizes(&global);
            if let Some(local) = &local {
                launch.set_local_work_sizes(local);
            }
            launch.enqueue_nd_range(queue)?;
            for (buffer, words) in [output, counters].iter().zip(&mut results) {
                queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, words, &[])?;
            }
        }
        results.hash(&mut digest);
    }
    Ok(digest.finish())
}
