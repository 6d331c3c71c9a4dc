//! Other people's programs, each run on one platform after another.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::ceilings::Ceilings;
use crate::runner::Result;

/// Rates with their names: more is faster.
type Figures = Vec<(String, f64)>;

type Program = fn(&Platform) -> Result<Figures>;

/// Platforms take turns, and the best figure counts.
const ROUNDS: usize = 5;

const HASH_MODES: [&str; 3] = ["0", "1400", "1700"];

struct Platform {
    icd: PathBuf,
    /// For all that a program or a platform keeps between runs.
    home: tempfile::TempDir,
}

/// `vendors` has an .icd file for each platform.
pub fn compare(
    vendors: &Path,
    mut ceilings: Option<Ceilings>,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<()> {
    let platform = |entry: std::io::Result<fs::DirEntry>| {
        Ok(Platform { icd: entry?.path(), home: tempfile::tempdir()? })
    };
    let mut platforms = fs::read_dir(vendors)?.map(platform).collect::<Result<Vec<_>>>()?;
    platforms.sort_by_key(|platform| (platform.name() != "trefoil", platform.name()));
    print!("\n{:32}{:>12}", "", platforms[0].name());
    platforms[1..].iter().for_each(|platform| print!("{:>20}", platform.name()));
    println!();

    let programs: [(&str, Program); 4] =
        [("clpeak", clpeak), ("clblast", clblast), ("hashcat", hashcat), ("cold", hashcat_cold)];
    for (_, program) in programs.into_iter().filter(|(name, _)| is_chosen(name)) {
        let mut best = platforms.iter().map(program).collect::<Result<Vec<_>>>()?;
        let mut ceiling = None;
        for _ in 1..ROUNDS {
            ceiling = ceilings.as_mut().map(|now| now.flops().max(ceiling.unwrap_or(0.0)));
            for (platform, best) in platforms.iter().zip(&mut best) {
                for (best, (_, rate)) in best.iter_mut().zip(program(platform)?) {
                    best.1 = rate.max(best.1);
                }
            }
        }
        for (row, (name, ours)) in best[0].iter().enumerate() {
            print!("{name:32}{ours:>12.1}");
            best[1..]
                .iter()
                .for_each(|peer| print!("{:>12.1}{:>7.2}×", peer[row].1, ours / peer[row].1));
            if let Some(flops) = ceiling.filter(|_| name.ends_with("GFLOPS")) {
                print!("{:6.0}% of the FMA ceiling", 1e11 * ours / flops);
            }
            println!();
        }
    }
    Ok(())
}

impl Platform {
    fn name(&self) -> String {
        self.icd.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Returns what the program printed.
    fn run(&self, home: &Path, program: impl AsRef<Path>, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).env("OCL_ICD_VENDORS", &self.icd).current_dir(home);
        command.envs(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"].map(|name| (name, home)));
        let output = command.stdin(Stdio::null()).output()?;
        let [printed, errors] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        if !output.status.success() {
            return Err(format!("{command:?}: {}\n{printed}{errors}", output.status).into());
        }
        Ok(printed.into_owned())
    }
}

fn clpeak(platform: &Platform) -> Result<Figures> {
    let printed = platform.run(platform.home.path(), "clpeak", &["--compute-sp"])?;
    let figure = |ty| {
        let mut lines = printed.lines().filter_map(|line| line.split_once(':'));
        let (_, rate) = lines.find(|(name, _)| name.trim() == ty).ok_or("clpeak gave no figure")?;
        Ok((format!("clpeak {ty}, GFLOPS"), rate.trim().parse()?))
    };
    ["float", "float2", "float4", "float8", "float16"].into_iter().map(figure).collect()
}

fn clblast(platform: &Platform) -> Result<Figures> {
    let home = platform.home.path();
    fs::write(home.join("gemm.c"), include_str!("../../../tests/applications/gemm.c"))?;
    platform.run(home, "cc", &["-O3", "gemm.c", "-o", "gemm", "-lclblast", "-lOpenCL", "-lm"])?;
    let printed = platform.run(home, home.join("gemm"), &["sgemm"])?;
    let line = printed.lines().find(|line| line.starts_with("sgemm 1024"));
    let rate = line.and_then(|line| line.rsplit(' ').nth(1)).ok_or("sgemm gave no figure")?;
    Ok(vec![("CLBlast sgemm, GFLOPS".into(), rate.parse()?)])
}

/// It refuses PoCL unless forced.
const HASHCAT: [&str; 4] = ["--quiet", "--force", "--opencl-device-types=1", "--potfile-disable"];

fn hashcat(platform: &Platform) -> Result<Figures> {
    let figure = |mode| {
        let arguments = [&HASHCAT[..], &["--benchmark", "--machine-readable", "-m", mode]].concat();
        let printed = platform.run(platform.home.path(), "hashcat", &arguments)?;
        let line = printed.lines().find(|line| line.starts_with(&format!("1:{mode}:")));
        let rate = line.and_then(|line| line.rsplit(':').next()).ok_or("hashcat gave no figure")?;
        Ok((format!("hashcat {mode}, MH/s"), rate.parse::<f64>()? / 1e6))
    };
    HASH_MODES.into_iter().map(figure).collect()
}

/// With no cache, finding a word in a list of one is nearly all building.
fn hashcat_cold(platform: &Platform) -> Result<Figures> {
    const MD5_OF_HASHCAT: &str = "8743b52063cd84097a65d1633f5c74f5";
    let home = tempfile::tempdir()?;
    fs::write(home.path().join("words"), "hashcat\n")?;
    let start = Instant::now();
    platform.run(
        home.path(),
        "hashcat",
        &[&HASHCAT[..], &["-m0", MD5_OF_HASHCAT, "words"]].concat(),
    )?;
    Ok(vec![("hashcat 0, cold starts an hour".into(), 3600.0 / start.elapsed().as_secs_f64())])
}
