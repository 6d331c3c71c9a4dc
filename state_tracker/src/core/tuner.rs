//! Decides which specializations of a hot variant to make, and which of them to run.
//!
//! What coarsening gains depends on the caches, the registers and the data, so no model can tell.
//! Each new specialization takes turns with the best code so far on the application's own launches.
//! All give the same bits, so the outcome changes only the speed.

use trefoil_abi::launch::LaunchHeader;
use trefoil_abi::{Coarsening, Specialization};

/// A variant is hot once it has run this often and this long. Trials and the loading of their code
/// cost a few launches and about a millisecond, which a program that ends sooner would not get back.
const HOT_LAUNCHES: u32 = 16;
const HOT_NS: f64 = 20e6;

/// The launch whose time stands for that of all.
const SAMPLED_LAUNCH: u32 = HOT_LAUNCHES / 2;

/// The launches that each side of a trial is timed on.
const TURNS: usize = 4;

/// What a challenger must save: a share of the time, and more than the timer's noise.
const LEAD: f64 = 0.03;
const NOISE_NS: f64 = 1000.0;

/// In a shorter launch no gain could be told from that noise.
const SHORTEST_NS: f64 = 8.0 * NOISE_NS;

/// The work-items in a thread that are tried first.
const FIRST_COPIES: usize = 4;

/// The threads that keep a compute unit busy.
const THREADS_PER_UNIT: u64 = 1024;

/// How often tuning starts again because a scalar that had been steady has changed.
const MOST_RESTARTS: u32 = 2;

/// `C` is a specialization's code.
pub struct Tuner<C> {
    /// The scalars that all launches so far have agreed on, with their values.
    steady: Option<Vec<(u32, u32)>>,
    restarts: u32,
    /// Counts what has been asked for, so that an answer that comes too late is known as such.
    round: u32,
    champion: Option<C>,
    phase: Phase<C>,
}

enum Phase<C> {
    Watching {
        launches: u32,
        sample_ns: f64,
    },
    /// The next launch asks for this many work-items in a thread.
    Due {
        copies: usize,
    },
    Compiling,
    Trial {
        challenger: C,
        copies: usize,
        turns: usize,
        times: [Vec<Time>; 2],
    },
    Done,
}

impl<C> Phase<C> {
    const START: Self = Self::Watching { launches: 0, sample_ns: 0.0 };
}

#[derive(Clone, Copy)]
pub struct Time {
    pub nanoseconds: f64,
    pub work_items: f64,
}

/// Names a request or a timed launch.
#[derive(Clone, Copy)]
pub struct Ticket {
    round: u32,
    is_challenger: bool,
}

/// What to do about a launch.
pub struct Advice<C> {
    /// What to run in the variant's place, if it suits the launch.
    pub code: Option<C>,
    pub timed: Option<Ticket>,
    pub request: Option<(Ticket, Specialization)>,
}

impl<C> Default for Tuner<C> {
    fn default() -> Self {
        let phase = Phase::START;
        Self { steady: None, restarts: 0, round: 0, champion: None, phase }
    }
}

/// Whether a grid still fills a device of so many compute units when it is coarsened, with few of
/// its groups at an edge.
pub fn fills(grid: &LaunchHeader, coarsening: Coarsening, units: u32) -> bool {
    let threads = coarsening.apply(*grid).global_size.into_iter().fold(1, u64::saturating_mul);
    let mut counts = grid.group_count.into_iter().zip(coarsening.0.map(u64::from));
    threads >= THREADS_PER_UNIT * u64::from(units)
        && counts.all(|(count, factor)| count % factor == 0 || count > 8 * factor)
}

/// Whether a grid fills a device as it is. A smaller one can gain only by constants.
pub fn is_large(grid: &LaunchHeader, units: u32) -> bool {
    fills(grid, Coarsening::NONE, units)
}

/// The squarest coarsening of up to so many copies that a grid allows.
fn shape(grid: &LaunchHeader, copies: usize, units: u32) -> Coarsening {
    let double = |Coarsening([x, y]): Coarsening| {
        let [wider, higher] = [[2 * x, y], [x, 2 * y]].map(Coarsening);
        let order = if y > x { [wider, higher] } else { [higher, wider] };
        order.into_iter().find(|&each| fills(grid, each, units))
    };
    let shapes = std::iter::successors(Some(Coarsening::NONE), |&last| double(last));
    shapes.take(copies.ilog2() as usize + 1).last().unwrap_or_default()
}

impl<C: Clone> Tuner<C> {
    /// Takes note of a launch. Either all grids are [large](is_large), or none is.
    pub fn advise(
        &mut self,
        grid: &LaunchHeader,
        scalars: impl Iterator<Item = (u32, u32)> + Clone,
        units: u32,
    ) -> Advice<C> {
        self.watch(scalars);
        let mut advice = Advice { code: self.champion.clone(), timed: None, request: None };
        match &mut self.phase {
            Phase::Watching { launches, sample_ns } => {
                *launches = launches.saturating_add(1);
                if *launches == SAMPLED_LAUNCH {
                    advice.timed = Some(Ticket { round: self.round, is_challenger: false });
                } else if *launches >= HOT_LAUNCHES && f64::from(*launches) * *sample_ns >= HOT_NS {
                    advice.request = self.ask(shape(grid, FIRST_COPIES, units));
                }
            }
            &mut Phase::Due { copies } => {
                let coarsening = shape(grid, copies, units);
                // A grid that allows no more than was tried leaves only fewer to try.
                let fewer = || shape(grid, FIRST_COPIES / 2, units);
                advice.request =
                    self.ask(if coarsening.copies() < copies { fewer() } else { coarsening });
            }
            Phase::Trial { challenger, turns, .. } if *turns < 2 * TURNS => {
                // Neither side gets all the odd launches, which may differ from the even ones.
                let is_challenger = matches!(*turns % 4, 0 | 3);
                *turns += 1;
                advice.code = if is_challenger { Some(challenger.clone()) } else { advice.code };
                advice.timed = Some(Ticket { round: self.round, is_challenger });
            }
            Phase::Compiling | Phase::Trial { .. } | Phase::Done => {}
        }
        advice
    }

    fn watch(&mut self, scalars: impl Iterator<Item = (u32, u32)> + Clone) {
        let steady = self.steady.get_or_insert_with(|| scalars.clone().collect());
        let before = steady.len();
        steady.retain(|&constant| scalars.clone().any(|scalar| scalar == constant));
        let has_begun = !matches!(self.phase, Phase::Watching { .. });
        if steady.len() < before && has_begun {
            (self.restarts, self.round, self.champion) = (self.restarts + 1, self.round + 1, None);
            self.phase = Phase::START;
            if self.restarts == MOST_RESTARTS {
                steady.clear();
            }
        }
    }

    fn ask(&mut self, coarsening: Coarsening) -> Option<(Ticket, Specialization)> {
        let wanted = Specialization {
            constants: self.steady.clone().unwrap_or_default(),
            coarsening,
            shape: None,
        };
        let is_news = wanted != Specialization::default();
        self.phase = if is_news { Phase::Compiling } else { Phase::Done };
        self.round += 1;
        is_news.then_some((Ticket { round: self.round, is_challenger: true }, wanted))
    }

    pub fn champion(&self) -> Option<&C> {
        self.champion.as_ref()
    }

    /// Takes what was asked for and the work-items in each of its threads, or `None` if it could
    /// not be made.
    pub fn deliver(&mut self, ticket: Ticket, made: Option<(C, usize)>) {
        if ticket.round == self.round {
            self.phase = made.map_or(Phase::Done, |(challenger, copies)| Phase::Trial {
                challenger,
                copies,
                turns: 0,
                times: Default::default(),
            });
        }
    }

    /// Takes a launch's time. Once a trial is over, it gives the challenger's gain if that has won.
    pub fn report(&mut self, ticket: Ticket, time: Time) -> Option<f64> {
        let (challenger, copies, times) = match &mut self.phase {
            _ if ticket.round != self.round => return None,
            Phase::Trial { challenger, copies, times, .. } => (challenger, copies, times),
            Phase::Watching { sample_ns, .. } if time.nanoseconds >= SHORTEST_NS => {
                *sample_ns = time.nanoseconds;
                return None;
            }
            _ => return None,
        };
        times[usize::from(ticket.is_challenger)].push(time);
        times.iter().all(|side| side.len() == TURNS).then_some(())?;
        let best = |side: &Vec<Time>| {
            let scaled =
                side.iter().map(|each| each.nanoseconds * time.work_items / each.work_items);
            scaled.fold(f64::INFINITY, f64::min)
        };
        let [old, new] = times.each_ref().map(best);
        let (has_won, copies) = (old - new > (LEAD * old).max(NOISE_NS), *copies);
        if has_won {
            self.champion = Some(challenger.clone());
        }
        self.phase = match (copies, has_won) {
            _ if old.min(new) < SHORTEST_NS => Phase::Done,
            (FIRST_COPIES, true) => Phase::Due { copies: 2 * copies },
            (FIRST_COPIES.., true) | (1, _) => Phase::Done,
            _ => Phase::Due { copies: copies.min(FIRST_COPIES) / 2 },
        };
        has_won.then_some(old / new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNITS: u32 = 4;

    fn grid(groups: [u64; 2]) -> LaunchHeader {
        let (group_count, global_size) =
            ([groups[0], groups[1], 1], [groups[0] * 256, groups[1], 1]);
        LaunchHeader { group_count, global_size, local_size: [256, 1, 1], ..Default::default() }
    }

    /// Makes 1,000 launches. Gives what was asked for, and what ran last.
    fn tune(
        groups: [u64; 2],
        scalar: impl Fn(u32) -> u32,
        microseconds: impl Fn(Option<usize>) -> f64,
    ) -> (Vec<String>, Option<Specialization>) {
        let (mut tuner, mut asked, mut last) = (Tuner::default(), Vec::new(), None);
        for launch in 0..1000 {
            let advice =
                tuner.advise(&grid(groups), [(0, 7), (4, scalar(launch))].into_iter(), UNITS);
            last = advice.code;
            if let Some(ticket) = advice.timed {
                let copies = last.as_ref().map(|code: &Specialization| code.coarsening.copies());
                tuner.report(
                    ticket,
                    Time { nanoseconds: 1e3 * microseconds(copies), work_items: 1.0 },
                );
            }
            if let Some((ticket, wanted)) = advice.request {
                asked.push(wanted.coarsening.to_string());
                tuner.deliver(ticket, Some((wanted.clone(), wanted.coarsening.copies())));
            }
        }
        (asked, last)
    }

    #[test]
    fn the_fastest_coarsening_is_found() {
        for (best, path) in [(8, "4x1 8x1"), (4, "4x1 8x1 2x1 1x1"), (2, "4x1 8x1 2x1 1x1")] {
            let time = |copies: Option<usize>| {
                copies.map_or(200.0, |n| 100.0 + 10.0 * n.abs_diff(best) as f64)
            };
            let (asked, last) = tune([4096, 1], |_| 1, time);
            assert_eq!((asked.join(" ").as_str(), last.unwrap().coarsening.copies()), (path, best));
        }
    }

    #[test]
    fn a_variant_that_runs_only_briefly_in_all_is_left_alone() {
        assert!(tune([4096, 1], |_| 1, |_| 19.0).0.is_empty());
        assert_eq!(tune([4096, 1], |_| 1, |_| 21.0).0[0], "4x1");
    }

    #[test]
    fn a_variant_that_nothing_beats_stays() {
        let (asked, last) =
            tune([64, 64], |_| 1, |copies| if copies.is_some() { 99.0 } else { 100.0 });
        assert_eq!((asked.join(" ").as_str(), last), ("2x2 1x2 1x1", None));
    }

    #[test]
    fn a_grid_is_not_coarsened_until_it_leaves_the_device_idle() {
        let time = |copies: Option<usize>| 100.0 / copies.unwrap_or(1) as f64;
        assert_eq!(tune([32, 1], |_| 1, time).0, ["2x1", "1x1"]);
        assert_eq!(tune([64, 1], |_| 1, time).0, ["4x1", "2x1", "1x1"]);
        assert_eq!(tune([64, 3], |_| 1, time).0, ["4x1", "8x1"]);
    }

    #[test]
    fn a_small_grid_gets_constants_alone() {
        let (asked, last) = tune([2, 1], |_| 1, |copies| copies.map_or(100.0, |_| 80.0));
        assert_eq!((asked.join(" ").as_str(), last.unwrap().constants.len()), ("1x1", 2));
    }

    #[test]
    fn only_scalars_that_stay_the_same_become_constants() {
        let time = |copies: Option<usize>| 100.0 / copies.unwrap_or(1) as f64;
        let constants = |scalar: fn(u32) -> u32| tune([4096, 1], scalar, time).1.unwrap().constants;
        assert_eq!(constants(|_| 5), [(0, 7), (4, 5)]);
        assert_eq!(constants(|launch| launch), [(0, 7)]);
        assert_eq!(constants(|launch| launch / 500), [(0, 7)]);
    }
}
