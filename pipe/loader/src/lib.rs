//! Finds screens. This is the only place that names the drivers.

use std::sync::Arc;

use trefoil_pipe::Screen;
use trefoil_util::debug;
use trefoil_util::settings::Setting;

type Probe = fn() -> Vec<Arc<dyn Screen>>;

/// In the order in which devices are listed: programs tend to take the first.
const DRIVERS: &[(&str, Probe)] = &[
    ("radeonsi", trefoil_pipe_radeonsi::screens),
    ("nvidia", trefoil_pipe_nvidia::screens),
    ("cpu", trefoil_pipe_cpu::screens),
];

/// The screens of the drivers that the user chose, or of all.
pub fn screens() -> Vec<Arc<dyn Screen>> {
    let chosen = Setting::Drivers.list();
    for name in chosen.iter().flatten() {
        if !DRIVERS.iter().any(|(driver, _)| driver == name) {
            debug!(Devices, "there is no driver '{name}'");
        }
    }
    DRIVERS
        .iter()
        .filter(|(driver, _)| {
            chosen.as_ref().is_none_or(|names| names.iter().any(|name| name == driver))
        })
        .flat_map(|(_, probe)| probe())
        .collect()
}
