//! Functions in which work-items take part together. Each work-item checks its
//! result against a plain loop.

use super::assert_all_in;

/// `value` gives each work-item a number, and `FOLD` combines those of a range for which `taken` holds.
const PRELUDE: &str = "
    #define value(i) ((int)((uint)(i) * 2654435761u) >> 20)
    #define FOLD(start, end, taken, identity, step) ({ long r = identity; \\
        for (uint i = start; i < (end); i++) if (taken) { long v = value(i); r = step; } r; })
    uint id = get_local_linear_id(), lane = get_sub_group_local_id(), first = id - lane;
    uint count = get_local_size(0) * get_local_size(1), end = first + get_sub_group_size();
    int x = value(id);
";

/// With short last sub-groups, a smaller last group, rows of whole sub-groups, and more
/// sub-groups than scratch slots.
fn assert_in_many_shapes(facts: &[&str]) {
    let shapes: [(&[usize], &[usize]); 5] = [
        (&[2], &[1]),
        (&[100], &[37]),
        (&[13, 10], &[5, 7]),
        (&[70, 5], &[64, 3]),
        (&[1024], &[1024]),
    ];
    assert_all_in(&shapes, PRELUDE, facts);
}

#[test]
fn work_group_collectives() {
    assert_in_many_shapes(&[
        "work_group_reduce_add(x) == FOLD(0, count, true, 0, r + v)",
        "work_group_reduce_min((double)x) == FOLD(0, count, true, INT_MAX, min(r, v))",
        "work_group_scan_inclusive_max((long)x) == FOLD(0, id + 1, true, INT_MIN, max(r, v))",
        "work_group_scan_exclusive_add((float)x) == FOLD(0, id, true, 0, r + v)",
        "work_group_scan_exclusive_min(x) == FOLD(0, id, true, INT_MAX, min(r, v))",
        "work_group_broadcast(x, get_local_size(0) - 1, get_local_size(1) - 1) == value(count - 1)",
        "work_group_any(id == count - 1) & !work_group_all(id > 0)",
    ]);
}

#[test]
fn collectives_may_follow_one_another_closely() {
    let prelude = "
        long count = get_local_size(0), id = get_local_id(0), wrong = 0;
        for (int round = 0; round < 3 + count % 2; round++) {
            wrong |= work_group_reduce_add(round) - round * count;
            wrong |= work_group_scan_exclusive_add(1L << 40) - (id << 40);
            wrong |= work_group_reduce_max(id - round) - (count - 1 - round);
            wrong |= work_group_broadcast(id + round, 0) - round;
        }";
    assert_all_in(&[(&[1], &[1]), (&[256], &[128]), (&[77], &[77])], prelude, &["!wrong"]);
}

#[test]
fn whole_sub_groups() {
    assert_in_many_shapes(&[
        "first == get_sub_group_id() * get_max_sub_group_size() && end <= count",
        "(end == count) == (get_sub_group_id() == get_num_sub_groups() - 1)",
        "sub_group_reduce_add(x) == FOLD(first, end, true, 0, r + v)",
        "sub_group_scan_inclusive_min((short)x) == FOLD(first, id + 1, true, INT_MAX, min(r, v))",
        "sub_group_scan_exclusive_max((long)x) == FOLD(first, id, true, LONG_MIN, max(r, v))",
        "all(sub_group_broadcast((double2)x, end - first - 1) == value(end - 1))",
        "sub_group_shuffle(x, end - 1 - id) == value(first + end - 1 - id)",
        "(sub_group_shuffle_up(x, 1) == value(id - 1)) | (lane == 0)",
        "(sub_group_clustered_rotate(x, -1, 2) == value(id ^ 1)) | ((id ^ 1) >= end)",
        "sub_group_any(id == end - 1) & !sub_group_all(lane > 0)",
        "sub_group_ballot_exclusive_scan(sub_group_ballot(x & 1)) == FOLD(first, id, true, 0, r + (v & 1))",
        "sub_group_ballot_bit_count(get_sub_group_ge_mask()) == get_max_sub_group_size() - lane",
    ]);
}

/// AMD's GPUs have an instruction for each of these patterns.
#[test]
fn shuffles_with_constant_patterns() {
    let sources = [
        "lane ^ 1",
        "lane & ~3 | 2",
        "lane ^ 4",
        "lane ^ 7",
        "lane ^ 8",
        "lane ^ 15",
        "lane ^ 16",
        "lane ^ 21",
        "lane & ~15 | (lane + 3) & 15",
        "lane & ~7 | (lane - 1) & 7",
        "lane & ~15 | 5",
        "lane + 1",
        "lane - 1",
        "3",
    ];
    let facts = sources.map(|source| {
        let lane = format!("({source}) & (get_max_sub_group_size() - 1)");
        format!(
            "(sub_group_shuffle(x, {lane}) == value(first + ({lane}))) | (first + ({lane}) >= end)"
        )
    });
    assert_in_many_shapes(&facts.each_ref().map(String::as_str));
}

#[test]
fn a_wide_sub_group_spans_rows() {
    trefoil_tests::in_own_process_with(&[("TREFOIL_CPU_WIDTH", "32")], || {
        let facts = ["sub_group_reduce_add(1) == get_max_sub_group_size()"];
        assert_all_in(&[(&[16, 4], &[16, 4])], "", &facts);
    });
}

#[test]
fn the_widest_sub_groups_reduce_a_group() {
    trefoil_tests::in_own_process_with(&[("TREFOIL_CPU_WIDTH", "64")], || {
        assert_in_many_shapes(&[
            "work_group_reduce_add((long)x) == FOLD(0, count, true, 0, r + v)",
            "work_group_reduce_max(x) == FOLD(0, count, true, INT_MIN, max(r, v))",
        ]);
    });
}

#[test]
fn whole_sub_groups_meet_again_after_they_part() {
    let prelude = "
        local atomic_int turns[64];
        uint lane = get_sub_group_local_id(), size = get_sub_group_size(), count = 0;
        atomic_init(&turns[get_local_id(0)], 0);
        while (atomic_fetch_add(&turns[get_local_id(0)], 1) < 9 * lane) count++;";
    let facts = [
        "sub_group_reduce_add(count) == 9 * size * (size - 1) / 2",
        "sub_group_broadcast(count, size - 1) == 9 * (size - 1)",
    ];
    assert_all_in(&[(&[64], &[64]), (&[45], &[45])], prelude, &facts);
}

#[test]
fn parts_of_sub_groups() {
    let facts = [
        "sub_group_non_uniform_reduce_add(x) == FOLD(first, end, i % 3, 0, r + v)",
        "sub_group_non_uniform_scan_inclusive_xor(x) == FOLD(first, id + 1, i % 3, 0, r ^ v)",
        "sub_group_non_uniform_scan_exclusive_max(x) == FOLD(first, id, i % 3, INT_MIN, max(r, v))",
        "sub_group_clustered_reduce_add(x, 4) == FOLD(id & -4, min(end, (id | 3) + 1), i % 3, 0, r + v)",
        "sub_group_non_uniform_scan_exclusive_logical_and(x < 0) == FOLD(first, id, i % 3, 1, r && v < 0)",
        "sub_group_broadcast_first(id) == first + (first % 3 == 0)",
        "sub_group_elect() == (id == first + (first % 3 == 0))",
        "sub_group_non_uniform_all_equal(id % 3 != 0)",
    ];
    let guarded = facts.map(|fact| format!("id % 3 == 0 || {fact}"));
    assert_in_many_shapes(&guarded.each_ref().map(String::as_str));
}

#[test]
fn async_copies() {
    let prelude = "
        static global int4 data[100];
        local int4 tile[50];
        uint id = get_local_id(0);
        for (uint i = id; i < 100; i += get_local_size(0)) data[i] = i;
        barrier(CLK_GLOBAL_MEM_FENCE);
        event_t event = async_work_group_strided_copy(tile, data + 1, 50, 2, 0);
        wait_group_events(1, &event);
        event = async_work_group_copy(data, tile, 49, 0);
        wait_group_events(1, &event);";
    let facts = ["all(tile[49 - id] == 99 - 2 * (int)id)", "data[48].w == 97 && data[49].x == 49"];
    assert_all_in(&[(&[1], &[1]), (&[23], &[23])], prelude, &facts);
    let as_triples = prelude
        .replace("(tile, data + 1,", "((local int3 *)tile, (global int3 *)data + 1,")
        .replace("(data, tile,", "((global int3 *)data, (local int3 *)tile,");
    assert_all_in(&[(&[23], &[23])], &as_triples, &facts);
}
