//! Feeds a parser with damaged copies of good input. A case's input follows from its number.

mod binaries;
mod corpus;
mod messages;
mod mutate;
mod options;
mod printf;
mod process;
mod spirv;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use fastrand::Rng;

trait Fuzzer {
    fn input(&self, random: &mut Rng) -> Vec<u8>;

    /// Whether the input was taken. Panics on a finding.
    fn check(&self, input: &[u8], random: &mut Rng) -> bool;
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Subject {
    Spirv,
    Binaries,
    Options,
    Printf,
    Messages,
}

#[derive(Parser)]
struct Arguments {
    subject: Subject,
    /// The number of the first case.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Stop after this many cases.
    #[arg(long, default_value_t = u64::MAX)]
    cases: u64,
    /// Stop after this much processor time, the compiler's included.
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    /// Print each case's number before it runs, to find one that ends the process.
    #[arg(long)]
    verbose: bool,
    /// Write the first case's input to standard output instead.
    #[arg(long)]
    show: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    process::confine();
    let fuzzer: Box<dyn Fuzzer> = match arguments.subject {
        Subject::Spirv => Box::new(spirv::Modules::new()),
        Subject::Binaries => Box::new(binaries::Binaries::new()),
        Subject::Options => Box::new(options::OptionStrings::default()),
        Subject::Printf => Box::new(printf::Records),
        Subject::Messages => Box::new(messages::Messages::new()),
    };
    if arguments.show {
        let input = fuzzer.input(&mut Rng::with_seed(arguments.first));
        std::io::stdout().write_all(&input).expect("standard output is open");
        return ExitCode::SUCCESS;
    }

    let [mut taken, mut refused, mut findings] = [0u64; 3];
    let mut clock = process::Clock::default();
    for case in arguments.first..arguments.first.saturating_add(arguments.cases) {
        if clock.seconds() >= arguments.seconds {
            break;
        }
        if arguments.verbose {
            eprintln!("case {case}");
        }
        let random = &mut Rng::with_seed(case);
        let input = fuzzer.input(random);
        match catch_unwind(AssertUnwindSafe(|| fuzzer.check(&input, random))) {
            Ok(true) => taken += 1,
            Ok(false) => refused += 1,
            Err(_) => {
                eprintln!("that was case {case}");
                findings += 1;
            }
        }
    }
    println!("{taken} taken, {refused} refused, {findings} findings in {} s", clock.seconds());
    ExitCode::from(u8::from(findings > 0))
}
