//! How a grid is cut into groups, and groups into chunks.

use trefoil_compiler::abi::LaunchHeader;
use trefoil_compiler::native::{CPU_MAX_GROUP_SIZE, CpuKernel, CpuVariant};

/// Rows this long keep the prefetchers fed; any longer, and a tile's rows leave the cache.
const TILE_WIDTH: u64 = 256;

/// With this many groups for each thread, they finish at about the same time.
const GROUPS_PER_THREAD: u64 = 8;

/// Gives a kernel that cannot tell the local size which suits a CPU best.
pub fn regroup(header: &mut LaunchHeader, kernel: &CpuKernel, threads: u32) {
    let size = header.global_size;
    let limit = u64::from(CPU_MAX_GROUP_SIZE);
    let x = size[0].min(if size[1] > 1 { TILE_WIDTH } else { limit });
    let y = size[1].min(limit / x);
    let mut local = [x, y, size[2].min(limit / x / y)];

    let groups = |local: [u64; 3]| [0, 1, 2].map(|dim| size[dim].div_ceil(local[dim]));
    let fewer_than =
        |local, wanted| groups(local).into_iter().fold(1, u64::saturating_mul) < wanted;
    let width = |variant: Option<&CpuVariant>| variant.map_or(1, |variant| variant.width.into());
    // Rows are cut last, and to less than the widest variant only if threads would be idle.
    let steps = [
        (2, 1, GROUPS_PER_THREAD),
        (1, 1, GROUPS_PER_THREAD),
        (0, width(kernel.variants.last()), GROUPS_PER_THREAD),
        (0, width(kernel.variants.first()), 1),
    ];
    for (dim, least, per_thread) in steps {
        while local[dim] > least && fewer_than(local, per_thread * u64::from(threads)) {
            local[dim] = local[dim].next_power_of_two() / 2;
        }
    }
    header.group_count = groups(local);
    header.local_size = local.map(|size| size as u32);
}

/// The widest variant that leaves few lanes empty.
pub fn choose_variant(kernel: &CpuKernel, row: u32) -> &CpuVariant {
    let fits = |variant: &&CpuVariant| row.next_multiple_of(variant.width) * 4 <= row * 5;
    kernel.variants.iter().rfind(fits).unwrap_or(&kernel.variants[0])
}

/// The chunks of one group that are under way at once.
pub fn live_chunks(kernel: &CpuKernel, [x, y, z]: [u32; 3], step: u32) -> u64 {
    match (kernel.has_barriers, kernel.linear_chunks) {
        (false, _) => 1,
        (true, true) => (x * y * z).div_ceil(step).into(),
        (true, false) => (x.div_ceil(step) * y * z).into(),
    }
}

/// How many groups from `first` on, at most `count`, can run with one step, and that step.
pub fn next_run(header: &LaunchHeader, first: u64, count: u64, width: u32) -> (u64, u32) {
    const BOUNDARY: u64 = 1 << 31;
    let row = u64::from(header.local_size[0]);
    let first_id = header.global_offset[0].wrapping_add(first * row);
    match (BOUNDARY - first_id % BOUNDARY) / row {
        0 => (1, 1),
        groups_before_boundary => (count.min(groups_before_boundary), width),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_group_across_the_boundary_runs_item_by_item() {
        let header = LaunchHeader {
            global_offset: [(1 << 31) - 250, 0, 0],
            local_size: [100, 1, 1],
            ..Default::default()
        };
        assert_eq!(next_run(&header, 0, 9, 16), (2, 16));
        assert_eq!(next_run(&header, 2, 7, 16), (1, 1));
        assert_eq!(next_run(&header, 3, 6, 16), (6, 16));
    }
}
