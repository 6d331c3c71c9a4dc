//! Runs the same kernels on Trefoil and on its peers, through the ICD loader in one
//! process, compares their results, and prints how much faster Trefoil is.

mod cases;
mod ceilings;
mod chart;
mod counts;
mod overhead;
mod programs;
mod replay;
mod runner;
mod svm;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use clap::Parser;
use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::platform::get_platforms;

use cases::{Case, Work};
use ceilings::Ceilings;
use counts::Counts;
use runner::{Prepared, Result, Runner};

#[derive(Parser)]
struct Arguments {
    /// Run only the kernels with one of these in their names.
    filters: Vec<String>,
    /// A folder of .icd files to take peers from, in place of /etc/OpenCL/vendors.
    #[arg(long, value_name = "FOLDER")]
    peers: Vec<PathBuf>,
    /// Compare GPUs, on larger problems.
    #[arg(long)]
    gpu: bool,
    /// Draw the ratios to the faster peer into this SVG file.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// In place of peers, run Trefoil on the SPIR-V that two other compilers make of the kernels.
    #[arg(long, conflicts_with = "peers")]
    spirv: bool,
    /// In place of the kernels, run clpeak, CLBlast and hashcat. It takes several minutes.
    #[arg(long, conflicts_with_all = ["spirv", "gpu"])]
    programs: bool,
    /// In place of peers, run Trefoil on one core.
    #[arg(long, conflicts_with_all = ["peers", "spirv", "gpu", "programs"])]
    scaling: bool,
    /// In place of times, count the instructions on a simulated AMD card, at small sizes.
    #[arg(long, conflicts_with_all = ["spirv", "gpu", "programs", "scaling", "chart", "scale"])]
    count: bool,
    /// In place of peers and kernels, time Trefoil's replay of a command buffer.
    #[arg(long, conflicts_with_all = ["peers", "spirv", "programs", "scaling", "chart", "count"])]
    replay: bool,
    /// In place of peers and kernels, time a kernel on SVM beside the same on buffers.
    #[arg(long, conflicts_with_all = ["peers", "spirv", "programs", "scaling", "chart", "count", "replay"])]
    svm: bool,
    /// Multiply the kernels' work by this power of four [default: 1, or 16 with --gpu].
    #[arg(long, value_parser = power_of_four)]
    scale: Option<usize>,
    /// Time the small problems of --count, which a simulated card finishes in seconds.
    #[arg(long, conflicts_with = "scale")]
    small: bool,
}

fn power_of_four(text: &str) -> std::result::Result<usize, &'static str> {
    let is_right = |scale: &usize| scale.is_power_of_two() && scale.ilog2().is_multiple_of(2);
    text.parse().ok().filter(is_right).ok_or("it is not a power of four")
}

/// Platforms take turns, so that a busy spell of the machine hits all alike.
const ROUNDS: usize = 5;
const OVERHEAD_ROUNDS: usize = 3;
const TURN: Duration = Duration::from_millis(40);

/// Long enough for the last platform's threads to stop spinning.
const PAUSE: Duration = Duration::from_millis(10);

const TOLERANCE: f32 = 1e-3;

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut counts = arguments.count.then(Counts::new).transpose()?;
    let is_gpu = arguments.gpu || arguments.count;
    let vendors = tempfile::tempdir()?;
    gather_platforms(vendors.path(), &arguments.peers)?;
    let mut runners = find_runners(is_gpu)?;
    if arguments.replay {
        return replay::compare(&runners[0]);
    }
    if arguments.svm {
        return svm::compare(&runners[0]);
    }
    if arguments.spirv {
        runners.truncate(1);
        for producer in trefoil_tests::Producer::ALL {
            runners.push(runners[0].through(producer)?);
        }
    }

    if arguments.scaling {
        runners.truncate(1);
        runners.push(runners[0].on_one_core()?);
    }

    let mut ceilings = if is_gpu { None } else { Ceilings::new() };
    if let Some(ceilings) = &mut ceilings {
        println!(
            "The cores' ceilings: {:.0} GFLOPS in single precision, {:.1} GB/s",
            ceilings.flops() / 1e9,
            ceilings.bytes() / 1e9
        );
    }

    let is_chosen = |name: &str| {
        arguments.filters.is_empty() || arguments.filters.iter().any(|part| name.contains(part))
    };
    if arguments.programs {
        return programs::compare(vendors.path(), ceilings, is_chosen);
    }

    print!("\n{:20}", "");
    runners.iter().enumerate().for_each(|(index, runner)| {
        print!("{:>width$.18}", runner.name, width = if index == 0 { 12 } else { 20 })
    });
    println!();
    let mut programs = HashMap::new();
    let (mut rows, mut ratios, mut wrong) = (Vec::new(), Vec::new(), Vec::new());
    let scale = arguments.scale.unwrap_or(if arguments.gpu { 16 } else { 1 });
    let is_small = arguments.count || arguments.small;
    let side = if is_small { counts::SIDE } else { cases::SIDE * scale.isqrt() };
    for case in cases::all(side).iter().filter(|case| is_chosen(case.kernel)) {
        if !programs.contains_key(case.source) {
            programs.insert(
                case.source,
                runners
                    .iter()
                    .map(|runner| runner.build(case.source))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        let prepared = runners
            .iter()
            .zip(&programs[case.source])
            .map(|(runner, program)| runner.prepare(case, program));
        let prepared = prepared.collect::<Result<Vec<_>>>()?;
        let results = prepared
            .iter()
            .map(|each| each.launch().and_then(|_| each.result()))
            .collect::<Result<Vec<_>>>()?;
        let differing =
            runners.iter().zip(&results).filter(|(_, result)| !agree(case, &results[0], result));
        wrong.extend(differing.map(|(runner, _)| format!("{} on {}", case.kernel, runner.name)));

        if let Some(counts) = &mut counts {
            counts.add(case, &prepared)?;
            continue;
        }
        let work = case.work();
        let (times, least) = best_times(&prepared, || Some(ceilings.as_mut()?.least_time(work?)))?;
        let name = if let Some(Work::Bytes(_)) = work { "memory" } else { "FMA" };
        let note = least.map(|least| {
            format!("{:6.0}% of the {name} ceiling", 100.0 * least.div_duration_f64(times[0]))
        });
        print_row(case.kernel, &times, &note.unwrap_or_default());
        ratios.extend(
            times[1..].iter().min().map(|peer| (case.kernel, peer.div_duration_f64(times[0]))),
        );
        rows.push(times);
    }
    print_means(&rows);
    counts.iter().for_each(Counts::print_summary);
    if let Some(ceilings) = ceilings.as_mut().filter(|_| arguments.scaling) {
        println!("{:32}{:>19.2}×", "the FMA ceiling", ceilings.gain_over_one_core(ROUNDS));
    }
    if let Some(path) = &arguments.chart {
        fs::write(path, chart::draw(&ratios))?;
    }

    let times_peers = !arguments.spirv && !arguments.scaling && !arguments.count;
    if times_peers && (arguments.filters.is_empty() || rows.is_empty()) {
        let mut times = vec![[Duration::MAX; overhead::NAMES.len()]; runners.len()];
        for _ in 0..OVERHEAD_ROUNDS {
            for (runner, best) in runners.iter().zip(&mut times) {
                best.iter_mut()
                    .zip(overhead::measure(runner)?)
                    .for_each(|(best, time)| *best = time.min(*best));
            }
        }
        for (index, name) in overhead::NAMES.iter().enumerate() {
            print_row(name, &times.iter().map(|times| times[index]).collect::<Vec<_>>(), "");
        }
    }
    if wrong.is_empty() {
        Ok(())
    } else {
        Err(format!("results differ from Trefoil's: {}", wrong.join(", ")).into())
    }
}

/// Shows the loader the Trefoil beside this program, and the peers.
fn gather_platforms(vendors: &Path, peers: &[PathBuf]) -> Result<()> {
    // Rusticl's launcher makes the dynamic loader the process's executable.
    let started_as = env::args_os().next().and_then(|name| fs::canonicalize(name).ok());
    let library =
        started_as.map_or_else(env::current_exe, Ok)?.with_file_name("libTrefoilOpenCL.so");
    fs::write(vendors.join("trefoil.icd"), library.as_os_str().as_encoded_bytes())?;
    let system = Path::new("/etc/OpenCL/vendors");
    let folders = peers
        .iter()
        .map(PathBuf::as_path)
        .chain((peers.is_empty() && system.exists()).then_some(system));
    for (number, folder) in folders.enumerate() {
        for entry in
            fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?
        {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            if path.extension().is_some_and(|extension| extension == "icd") && name != "trefoil.icd"
            {
                fs::copy(path, vendors.join(format!("{number}-{}", name.display())))?;
            }
        }
    }
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var("OCL_ICD_VENDORS", vendors) };
    Ok(())
}

/// Trefoil's comes first.
fn find_runners(gpu: bool) -> Result<Vec<Runner>> {
    let mut runners = Vec::new();
    for platform in get_platforms()? {
        let devices = platform
            .get_devices(if gpu { CL_DEVICE_TYPE_GPU } else { CL_DEVICE_TYPE_CPU })
            .unwrap_or_default();
        if let Some(device) = devices.first().map(|&id| Device::new(id)) {
            println!(
                "{}: {}, {} compute units, driver {}",
                platform.name()?,
                device.name()?,
                device.max_compute_units()?,
                device.driver_version()?
            );
            runners.push(Runner::new(platform.name()?, &device)?);
        }
    }
    runners.sort_by_key(|runner| (runner.name != "Trefoil", runner.name.clone()));
    runners
        .first()
        .filter(|runner| runner.name == "Trefoil")
        .ok_or("Trefoil has no such device")?;
    Ok(runners)
}

fn agree(case: &Case, ours: &[u32], theirs: &[u32]) -> bool {
    let is_close = |(&a, &b): (&f32, &f32)| a == b || (a - b).abs() / a.abs().max(1.0) <= TOLERANCE;
    let floats = |words| bytemuck::cast_slice::<u32, f32>(words).iter();
    if case.gives_floats { floats(ours).zip(floats(theirs)).all(is_close) } else { ours == theirs }
}

/// The ceiling takes its turns too, and its time comes second.
fn best_times(
    prepared: &[Prepared<'_>],
    mut ceiling: impl FnMut() -> Option<Duration>,
) -> Result<(Vec<Duration>, Option<Duration>)> {
    let (mut best, mut least) = (vec![Duration::MAX; prepared.len()], Vec::new());
    for _ in 0..ROUNDS {
        std::thread::sleep(PAUSE);
        least.extend(ceiling());
        for (each, best) in prepared.iter().zip(&mut best) {
            std::thread::sleep(PAUSE);
            let start = Instant::now();
            while start.elapsed() < TURN {
                *best = each.launch()?.min(*best);
            }
        }
    }
    Ok((best, least.into_iter().min()))
}

/// Each peer's time is followed by how many times faster Trefoil is.
fn print_row(name: &str, times: &[Duration], note: &str) {
    print!("{name:20}{:>12.2?}", times[0]);
    times[1..]
        .iter()
        .for_each(|time| print!("{time:>12.2?}{:>7.2}×", time.div_duration_f64(times[0])));
    println!("{note}");
}

fn print_means(rows: &[Vec<Duration>]) {
    let Some(peers) = rows.first().map(|row| 1..row.len()).filter(|peers| !peers.is_empty()) else {
        return;
    };
    let mean = |peer_time: &dyn Fn(&[Duration]) -> Duration| {
        (rows.iter().map(|row| peer_time(row).div_duration_f64(row[0]).ln()).sum::<f64>()
            / rows.len() as f64)
            .exp()
    };
    print!("{:32}", "geometric mean");
    peers.for_each(|peer| print!("{:>19.2}×", mean(&|row| row[peer])));
    println!(
        "\nagainst the faster peer in each: {:.2}×\n",
        mean(&|row| row[1..].iter().copied().min().unwrap_or_default())
    );
}
