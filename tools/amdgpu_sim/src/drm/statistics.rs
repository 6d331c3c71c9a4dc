//! Counts of ioctls, dispatches and living buffers.

use std::collections::BTreeMap;
use std::sync::Mutex;

use trefoil_util::fork::PerProcess;

use crate::settings::{self, SETTINGS};

static COUNTS: PerProcess<Mutex<BTreeMap<&str, u64>>> = PerProcess::new();

pub fn add(name: &'static str, change: i64) {
    let mut counts = COUNTS.get_or_default().lock().unwrap();
    let count = counts.entry(name).or_default();
    *count = count.wrapping_add_signed(change);
}

pub fn raise(name: &'static str, value: u64) {
    let mut counts = COUNTS.get_or_default().lock().unwrap();
    let count = counts.entry(name).or_default();
    *count = value.max(*count);
}

pub fn get(name: &str) -> u64 {
    COUNTS.get_or_default().lock().unwrap().get(name).copied().unwrap_or(0)
}

pub extern "C" fn write() {
    let counts = COUNTS.get_or_default().lock().unwrap().clone();
    if !counts.is_empty()
        && let Some(path) = &SETTINGS.statistics
    {
        let lines: Vec<_> =
            counts.iter().map(|(name, count)| format!("{name} {count}\n")).collect();
        settings::append(path, &lines.concat());
    }
}
