//! Runs random kernels on the first OpenCL device and prints a digest of each one's
//! results. The kernels have no races and their results are defined to the bit, so all
//! devices, and all widths of the CPU device, must print the same.

mod expression;
mod kernel;
mod launch;
mod memory;
mod short;
mod statement;
mod types;
mod unions;
mod value;

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use clap::Parser;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use kernel::{Case, PRELUDE};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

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
    /// Print the seconds that each build took, after the digest.
    #[arg(long)]
    times: bool,
    /// Give up on a seed after this long.
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u32,
    /// Run the seeds from this one on in this very process, as a debugger needs.
    #[arg(long, value_name = "SEED")]
    in_process: Option<u64>,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let seeds = arguments.first_seed..arguments.first_seed + arguments.count;
    if arguments.show {
        println!("{PRELUDE}{}", seeds.map(|seed| Case::new(seed).source).collect::<String>());
    } else if let Some(first) = arguments.in_process {
        run(first..seeds.end, &arguments)?;
    } else {
        return supervise(seeds, arguments.timeout);
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs the seeds in a child, so that one that crashes or hangs is named and the rest still run.
fn supervise(mut seeds: Range<u64>, timeout: u32) -> Result<ExitCode> {
    // Plain code would hide a crash of the compiler.
    const FALLBACK: &str = "TREFOIL_CC_FALLBACK";
    let fallback = std::env::var_os(FALLBACK).unwrap_or("never".into());
    let mut code = ExitCode::SUCCESS;
    while !seeds.is_empty() {
        let mut child = Command::new(std::env::current_exe()?)
            .args(std::env::args_os().skip(1))
            .arg(format!("--in-process={}", seeds.start))
            .env(FALLBACK, &fallback)
            .stdout(Stdio::piped())
            .spawn()?;
        for line in BufReader::new(child.stdout.take().expect("it is piped")).lines() {
            println!("{}", line?);
            seeds.next();
        }
        let status = child.wait()?;
        match (seeds.next(), status.signal()) {
            (None, _) if status.success() => break,
            (None, _) => eprintln!("after the last seed: {status}"),
            (Some(seed), Some(libc::SIGALRM)) => eprintln!("seed {seed} takes over {timeout} s"),
            (Some(seed), _) => eprintln!("seed {seed} failed: {status}"),
        }
        code = ExitCode::FAILURE;
    }
    Ok(code)
}

fn run(seeds: Range<u64>, arguments: &Arguments) -> Result<()> {
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL)?;
    let device = Device::new(*devices.first().ok_or("there is no OpenCL device")?);
    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let has_fp16 = device.extensions()?.contains("cl_khr_fp16");
    let casts =
        if device.dev_type()? & CL_DEVICE_TYPE_CPU != 0 { "-DMISALIGNED_CASTS" } else { "" };
    let edited = arguments.source.as_ref().map(std::fs::read_to_string).transpose()?;
    for seed in seeds {
        // SAFETY: it only sets a timer, whose signal ends this process.
        unsafe { libc::alarm(arguments.timeout) };
        let case = Case::new(seed);
        if case.needs_fp16 && !has_fp16 {
            println!("{seed} skipped");
            continue;
        }
        let version = if case.is_opencl_c_3 { "-cl-std=CL3.0" } else { "" };
        let options = format!("-w -cl-fp32-correctly-rounded-divide-sqrt {version} {casts}");
        let source = edited.clone().unwrap_or_else(|| format!("{PRELUDE}{}", case.source));
        let start = Instant::now();
        let program = Program::create_and_build_from_source(&context, &source, &options)?;
        let kernel = Kernel::create(&program, &kernel::name(seed))?;
        let seconds = start.elapsed().as_secs_f64();
        let digest = launch::run(&context, &queue, &kernel, &case)?;
        let time = if arguments.times { format!(" {seconds:.2}") } else { String::new() };
        println!("{seed} {digest:016x}{time}");
    }
    Ok(())
}
