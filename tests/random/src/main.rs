//! Runs random kernels on the first OpenCL device and prints a digest of each one's
//! results. The kernels have no races and no undefined behaviour, so all devices, and
//! all widths of the CPU device, must print the same.

mod expression;
mod kernel;

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};

use clap::Parser;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use kernel::{INPUT_WORDS, OUTPUT_SLOTS};

#[derive(Parser)]
struct Arguments {
    first_seed: u64,
    count: u64,
    /// Print the kernels instead of running them.
    #[arg(long)]
    show: bool,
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

const LAUNCHES: usize = 6;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    let seeds = arguments.first_seed..arguments.first_seed + arguments.count;
    if arguments.show {
        seeds.for_each(|seed| println!("{}", kernel::generate(seed)));
        return Ok(());
    }
    let device =
        *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("there is no OpenCL device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    for seed in seeds {
        let digest =
            run(&context, &queue, seed).map_err(|error| format!("seed {seed}: {error}"))?;
        println!("{seed} {digest:016x}");
    }
    Ok(())
}

fn run(context: &Context, queue: &CommandQueue, seed: u64) -> Result<u64, Box<dyn Error>> {
    let program = Program::create_and_build_from_source(context, &kernel::generate(seed), "")?;
    let kernel = Kernel::create(&program, "random")?;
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
        let local = LOCAL_SIZES[random.usize(..LOCAL_SIZES.len())];
        let global = local.map(|size| size * random.usize(1..3));
        let offset = [OFFSETS[random.usize(..OFFSETS.len())], 0, 0];
        let items: usize = global.iter().product();
        let mut results = [vec![0; items * OUTPUT_SLOTS], vec![0; 64]];
        let [output, counters] = [buffer(&mut results[0])?, buffer(&mut results[1])?];
        let uniforms = [random.u32(1..3), 1 << random.u32(..8), random.u32(..200)];

        // SAFETY: the arguments are those that `kernel::generate` declares, and the reads block.
        unsafe {
            let mut launch = ExecuteKernel::new(&kernel);
            launch.set_arg(&input).set_arg(&output).set_arg(&counters);
            for uniform in &uniforms {
                launch.set_arg(uniform);
            }
            launch
                .set_global_work_offsets(&offset)
                .set_global_work_sizes(&global)
                .set_local_work_sizes(&local);
            launch.enqueue_nd_range(queue)?;
            for (buffer, words) in [output, counters].iter().zip(&mut results) {
                queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, words, &[])?;
            }
        }
        results.hash(&mut digest);
    }
    Ok(digest.finish())
}
