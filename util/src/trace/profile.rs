//! `TREFOIL_DEBUG=profile`: the sums of all commands and builds, printed at exit.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Once;
use std::time::Duration;

use super::{Kind, Span};
use crate::fork::PerProcess;
use crate::sync::Mutex;

#[derive(Default)]
struct Sum {
    count: u64,
    time: Duration,
    bytes: usize,
}

/// By the kind, the device and the name.
type Sums = BTreeMap<(Kind, String, String), Sum>;

static SUMS: PerProcess<Mutex<Sums>> = PerProcess::new();

pub fn add(span: &Span<'_>) {
    extern "C" fn print() {
        SUMS.get().inspect(|sums| crate::debug::print(format_args!("{}", table(&sums.lock()))));
    }
    // A forked child inherits the handler, and has sums of its own.
    static REGISTERED: Once = Once::new();
    // SAFETY: the library is never unloaded.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(print) });

    let device = span.queue.map_or("", |queue| queue.device);
    let sums = &mut *SUMS.get_or_default().lock();
    let sum = sums.entry((span.kind, device.into(), span.name.into())).or_default();
    sum.count += 1;
    sum.time += Duration::from_nanos(span.times.end.saturating_sub(span.times.start));
    sum.bytes += span.bytes;
}

fn table(sums: &Sums) -> String {
    let mut rows = Vec::from_iter(sums);
    rows.sort_by_key(|((kind, device, _), sum)| (kind, device, Reverse(sum.time)));
    let all: Duration = sums.values().map(|sum| sum.time).sum();
    let mut text = format!("profile\n{:>9}{:>11}{:>11}{:>7}", "count", "total", "mean", "share");
    for part in rows.chunk_by(|(a, _), (b, _)| (a.0, &a.1) == (b.0, &b.1)) {
        let _ = match part[0].0 {
            (Kind::Kernel, device, _) => write!(text, "\nKernels on {device}"),
            (Kind::Command, device, _) => write!(text, "\nOther commands on {device}"),
            _ => write!(text, "\nBuilds"),
        };
        for ((_, _, name), Sum { count, time, bytes }) in part {
            let (mean, share) = (time.div_f64(*count as f64), 100.0 * time.div_duration_f64(all));
            let _ = write!(text, "\n{count:9}{time:>11.1?}{mean:>11.1?}{share:6.1}%  {name}");
            if *bytes > 0 {
                let (mebibytes, rate) =
                    (*bytes as f64 / 1048576.0, *bytes as f64 / time.as_nanos() as f64);
                let _ = write!(text, ", {mebibytes:.1} MiB at {rate:.1} GB/s");
            }
        }
    }
    text
}
