//! The memory and the processor time of the fuzzer and its workers.

use std::time::{Duration, Instant};
use std::{env, fs, process};

/// Address space for data. Most of a worker's is stacks that it never touches.
const MAX_DATA: u64 = 8 << 30;

/// Call it before any thread starts.
pub fn confine() {
    // SAFETY: there is no other thread, and the calls only change this process.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_DATA,
            &libc::rlimit { rlim_cur: MAX_DATA, rlim_max: MAX_DATA },
        );
        // Workers become our children, and as we never wait for them, their times stay on record.
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        env::set_var("TREFOIL_CC_MEMORY_LIMIT", "1G");
        // Plain code would hide a crash of the compiler.
        env::set_var("TREFOIL_CC_FALLBACK", "never");
        env::set_var("TREFOIL_CACHE_MAX_SIZE", "16M");
    }
}

#[derive(Default)]
pub struct Clock {
    last_reading: Option<(Instant, u64)>,
}

impl Clock {
    /// As of at most a second ago.
    pub fn seconds(&mut self) -> u64 {
        self.last_reading.take_if(|(when, _)| when.elapsed() > Duration::from_secs(1));
        self.last_reading.get_or_insert_with(|| (Instant::now(), ticks() / 100)).1
    }
}

/// Hundredths of a second, over this process and its children.
fn ticks() -> u64 {
    let own = u64::from(process::id());
    let ticks_if_ours = |entry: fs::DirEntry| {
        let id: u64 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let [parent, user, system] = [1, 11, 12].map(|index| fields[index].parse().unwrap_or(0));
        (id == own || parent == own).then_some(user + system)
    };
    fs::read_dir("/proc").expect("/proc is mounted").flatten().filter_map(ticks_if_ours).sum()
}
