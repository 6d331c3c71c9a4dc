//! Finds screens. This is the only place that names the drivers.

use std::sync::Arc;

use trefoil_pipe::Screen;
use trefoil_util::settings::Setting;

type Probe = fn() -> Vec<Arc<dyn Screen>>;

/// In the order in which devices are listed: programs tend to take the first.
/// After a driver's own name come those of Mesa's drivers for the same devices.
const DRIVERS: &[(&[&str], Probe)] = &[
    #[cfg(feature = "radeonsi")]
    (&["radeonsi"], trefoil_pipe_radeonsi::screens),
    #[cfg(feature = "nvidia")]
    (&["nvidia", "nouveau"], trefoil_pipe_nvidia::screens),
    #[cfg(feature = "cpu")]
    (&["cpu", "llvmpipe", "lp", "swrast"], trefoil_pipe_cpu::screens),
];

/// A driver's name, and the numbers of its devices unless all are wanted.
type Choice = (String, Vec<usize>);

/// Reads `radeonsi:0,2,cpu`, split at its commas.
fn parse(items: Vec<String>) -> Vec<Choice> {
    let mut choices: Vec<Choice> = Vec::new();
    for word in items.iter().flat_map(|item| item.split(':')) {
        match (word.parse(), choices.last_mut()) {
            (Ok(number), Some((_, numbers))) => numbers.push(number),
            _ => choices.push((word.into(), Vec::new())),
        }
    }
    choices
}

/// The screens that the user chose, or all.
pub fn screens() -> Vec<Arc<dyn Screen>> {
    let Some(choices) = Setting::Drivers.list().map(parse) else {
        return DRIVERS.iter().flat_map(|(_, probe)| probe()).collect();
    };
    for (name, _) in &choices {
        if !DRIVERS.iter().any(|(names, _)| names.contains(&name.as_str())) {
            Setting::Drivers.complain(&format!("there is no driver '{name}'"));
        }
    }
    let mut screens = Vec::new();
    for (names, probe) in DRIVERS {
        let own: Vec<_> =
            choices.iter().filter(|(name, _)| names.contains(&name.as_str())).collect();
        let is_chosen = |(number, _): &(usize, _)| {
            own.iter().any(|(_, numbers)| numbers.is_empty() || numbers.contains(number))
        };
        if !own.is_empty() {
            screens.extend(
                probe().into_iter().enumerate().filter(is_chosen).map(|(_, screen)| screen),
            );
        }
    }
    screens
}

#[test]
fn numbers_belong_to_the_driver_before_them() {
    let choices = parse(["a:1", "b:0", "2", "c"].map(String::from).into());
    assert_eq!(choices, [("a".into(), vec![1]), ("b".into(), vec![0, 2]), ("c".into(), vec![])]);
}
