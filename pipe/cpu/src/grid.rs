//! How a grid is cut into groups, and groups into gangs.

use trefoil_abi::cpu::{Entry, GangCode, MAX_GROUP_SIZE, Run};
use trefoil_abi::launch::LaunchHeader;

use crate::autotuner::{FEWEST_GROUPS, TRIAL_SHARE};

/// The length of a tile's rows, for a kernel whose next rows may load the same again. Any longer
/// ones would leave the cache.
const TILE_WIDTH: u64 = 256;

/// The width of a tile for a kernel that walks down columns. Lines a power of two apart share a set
/// of the cache, which keeps few of them for the next row.
const COLUMNS: u64 = 16;

/// With this many groups for each thread, they finish at about the same time.
const GROUPS_PER_THREAD: u64 = 8;

/// Interchanges a header's dimensions, from the application's to those of the kernel's code.
pub fn orient(mut header: LaunchHeader, kernel: &Entry) -> LaunchHeader {
    header.global_offset.swap(0, kernel.lane_dimension);
    header.global_size.swap(0, kernel.lane_dimension);
    header.group_count.swap(0, kernel.lane_dimension);
    header.local_size.swap(0, kernel.lane_dimension);
    header
}

/// Whether the scalar code must be faster, because rows are too short or too few to fill gangs.
pub fn lanes_would_idle(header: &LaunchHeader, kernel: &Entry, threads: u32) -> bool {
    let items = header.global_size.into_iter().fold(1, u64::saturating_mul);
    let row =
        if kernel.observes_groups { header.local_size[0].into() } else { header.global_size[0] };
    let few = u64::from(kernel.widths[0].width / 4);
    row <= few || items <= few * u64::from(threads)
}

/// Re-tiles the grid into the groups that suit a CPU best. The kernel must not observe its groups.
pub fn retile(header: &mut LaunchHeader, kernel: &Entry, threads: u32, has_trials: bool) {
    let size = header.global_size;
    let limit = u64::from(MAX_GROUP_SIZE);
    let widest = kernel.widths.last().map_or(1, |gang_code| gang_code.width.into());
    let x = size[0].min(match size[1] {
        1 => limit,
        rows if kernel.walks_columns && rows >= COLUMNS => widest.max(COLUMNS),
        _ if kernel.walks_rows => limit,
        _ => TILE_WIDTH,
    });
    // Either of the other dimensions may then be the next in memory.
    let y = size[1].min(limit / x).min(if kernel.lane_dimension == 2 { COLUMNS } else { limit });
    let rows = u64::from(kernel.rows);
    let y = if y < size[1] && y > rows { y / rows * rows } else { y };
    let mut local = [x, y, size[2].min(limit / x / y)];

    let groups = |local: [u64; 3]| [0, 1, 2].map(|dim| size[dim].div_ceil(local[dim]));
    let fewer_than =
        |local, wanted| groups(local).into_iter().fold(1, u64::saturating_mul) < wanted;
    // Rows are cut last, and to less than the widest width only if threads or trials would lack groups.
    let (plenty, fewest) = match u64::from(threads) {
        threads if has_trials => (TRIAL_SHARE * threads, threads.max(FEWEST_GROUPS)),
        threads => (GROUPS_PER_THREAD * threads, threads),
    };
    let narrowest = kernel.widths.first().filter(|it| it.is_full).map_or(1, |it| it.width.into());
    let steps = [
        (2, 1, plenty),
        (1, rows, plenty),
        (0, widest, plenty),
        (1, 1, fewest),
        (0, narrowest, fewest),
    ];
    for (dim, least, wanted) in steps {
        while local[dim] > least && fewer_than(local, wanted) {
            local[dim] = local[dim].next_power_of_two() / 2;
        }
    }
    header.group_count = groups(local);
    header.local_size = local.map(|size| size as u32);
}

/// The groups from `first` on that can run alike: at least one, and at most `count`.
pub fn next_run(header: &LaunchHeader, kernel: &Entry, first: [u64; 3], count: u64) -> Run {
    const BOUNDARY: u64 = 1 << 31;
    let enqueued = header.local_size.map(u64::from);
    let left = [0, 1, 2].map(|dim| header.global_size[dim] - first[dim] * enqueued[dim]);
    let first_id = header.global_offset[0].wrapping_add(first[0] * enqueued[0]);
    let before_boundary = BOUNDARY - first_id % BOUNDARY;
    let size = [0, 1, 2].map(|dim| left[dim].min(enqueued[dim]));
    Run {
        first_group: first,
        end_x: first[0] + (left[0].min(before_boundary) / enqueued[0]).clamp(1, count),
        pitch: header.local_size,
        size: size.map(|size| size as u32),
        first_item: 0,
        step: if size[0] > before_boundary { 1 } else { kernel.widths[0].width },
        non_temporal: 0,
        privatized: 0,
    }
}

/// Gives as much of a run as possible to the code for full gangs, and the rest to the general code.
pub fn share_among_widths(kernel: &Entry, run: Run) -> impl Iterator<Item = (&GangCode, Run)> {
    let (general, for_full) = kernel.widths.split_first().expect("a kernel has code");
    let row = run.size[0];
    let fits = |gang_code: &&GangCode| {
        let rest = row % gang_code.width;
        run.step != 1 && (rest == 0 || !kernel.cooperates && rest * 3 < row)
    };
    let (full, rest) = match for_full.iter().rfind(fits) {
        // A sub-group cannot be split, and its general code allows for ids that wrap.
        None if kernel.linear_gangs => (None, Some(Run { step: general.width, ..run })),
        None => (None, Some(run)),
        Some(gang_code) => {
            let rest = row % gang_code.width;
            let size = [run.size[0] - rest, run.size[1], run.size[2]];
            let tail = Run { first_item: size[0], ..run };
            (
                Some((gang_code, Run { size, step: gang_code.width, ..run })),
                (rest != 0).then_some(tail),
            )
        }
    };
    full.into_iter().chain(rest.map(|run| (general, run)))
}

/// The gangs of one group that are under way at once.
pub fn live_gangs(kernel: &Entry, run: &Run) -> u64 {
    let [x, y, z] = run.size;
    match (kernel.has_barriers, kernel.linear_gangs) {
        (false, _) => 1,
        (true, true) => (x * y * z).div_ceil(run.step).into(),
        (true, false) => (x.div_ceil(run.step) * y * z).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(cooperates: bool) -> Entry {
        let gang_code = |width| GangCode {
            offset: 0,
            width,
            is_full: width > 8,
            private_size: 0,
            state_size: 0,
        };
        Entry {
            widths: vec![gang_code(8), gang_code(32)],
            has_barriers: cooperates,
            cooperates,
            observes_groups: true,
            rows: 1,
            ..Entry::default()
        }
    }

    fn run_at(x: u64) -> Run {
        let header = LaunchHeader {
            global_offset: [(1 << 31) - 250, 0, 0],
            global_size: [850, 1, 1],
            local_size: [100, 1, 1],
            ..Default::default()
        };
        next_run(&header, &kernel(false), [x, 0, 0], 9 - x)
    }

    #[test]
    fn runs_end_at_the_boundary_and_at_a_short_group() {
        let runs = [0, 2, 3, 8].map(run_at).map(|run| (run.end_x, run.size[0], run.step));
        assert_eq!(runs, [(2, 100, 8), (3, 100, 1), (8, 100, 8), (9, 50, 8)]);
    }

    #[test]
    fn a_short_row_is_cut_finely_enough_for_a_trial() {
        for (has_trials, groups) in [(false, 2), (true, FEWEST_GROUPS)] {
            let mut header = LaunchHeader { global_size: [64, 1, 1], ..Default::default() };
            retile(&mut header, &kernel(false), 2, has_trials);
            assert_eq!(header.group_count, [groups, 1, 1]);
        }
    }

    #[test]
    fn tiles_follow_the_way_that_a_kernel_walks() {
        for (walks_columns, walks_rows, tile) in
            [(false, false, [256, 16, 1]), (true, false, [32, 128, 1]), (false, true, [1024, 4, 1])]
        {
            let mut header = LaunchHeader { global_size: [1024, 1024, 1], ..Default::default() };
            retile(&mut header, &Entry { walks_columns, walks_rows, ..kernel(false) }, 2, false);
            assert_eq!(header.local_size, tile);
        }
    }

    #[test]
    fn rows_are_split_only_where_work_items_do_not_cooperate() {
        let shares = |kernel| -> Vec<_> {
            let parts = share_among_widths(&kernel, run_at(0));
            parts.map(|(gang_code, run)| (gang_code.width, run.first_item..run.size[0])).collect()
        };
        assert_eq!(shares(kernel(false)), [(32, 0..96), (8, 96..100)]);
        assert_eq!(shares(kernel(true)), [(8, 0..100)]);
    }
}
