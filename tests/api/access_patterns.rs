//! Ways of walking through memory that the CPU device has code of its own for.

use trefoil_tests::*;

use crate::control_flow::{on_cpu, results};

fn numbers(count: usize) -> Vec<u32> {
    (0..count as u32).map(|index| index.wrapping_mul(2654435761) >> 20).collect()
}

#[test]
fn each_work_item_may_walk_a_row_of_its_own() {
    let fixture = Fixture::new();
    for (ty, size) in [("uchar", 1), ("ushort", 2), ("uint", 4)] {
        let source = format!(
            "kernel void test(global uint *out, global const {ty} *in, int n) {{
                int row = get_global_id(0);
                uint hash = 0;
                if (row % 7 != 3)
                    for (int k = 0; k < n; k++) hash = hash * 3 + in[row * n + k];
                out[row] = hash;
            }}"
        );
        let kernel = fixture.kernel(source, "");
        for n in [1, 3, 4, 19] {
            let (values, out) = (numbers(75 * n), fixture.buffer(&[0u32; 75]));
            let bytes: Vec<_> =
                values.iter().flat_map(|v| v.to_le_bytes().into_iter().take(size)).collect();
            let (input, length) = (fixture.buffer(&bytes), n as u32);
            let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&length)];
            fixture.run(&kernel, &arguments, &[75], &[]);
            let step = |hash: u32, value: &u32| {
                hash.wrapping_mul(3).wrapping_add(value & u32::MAX >> (32 - 8 * size))
            };
            let rows = values.chunks(n).enumerate();
            let expected = rows
                .map(|(row, values)| if row % 7 == 3 { 0 } else { values.iter().fold(0, step) });
            assert!(fixture.read::<u32>(&out).into_iter().eq(expected), "{n} of {ty}");
        }
    }
}

#[test]
fn a_field_between_changed_ones_stays() {
    let source = "typedef struct { uint a, b, kept, c, d; } record;
        kernel void test(global record *all) {
            global record *r = all + get_global_id(0);
            if (r->a & 1) *r = (record){r->b, r->a, r->kept, r->d, r->c};
        }";
    let (fixture, mut expected) = (Fixture::new(), numbers(5 * 100));
    let all = fixture.buffer(&expected);
    fixture.run(&fixture.kernel(source, ""), &[Arg::Object(&all)], &[100], &[]);
    for record in expected.chunks_mut(5).filter(|record| record[0] & 1 == 1) {
        record.swap(0, 1);
        record.swap(3, 4);
    }
    assert_eq!(fixture.read::<u32>(&all), expected);
}

#[test]
fn dimension_0_may_be_the_row() {
    let fixture = Fixture::new();
    let ids =
        "get_group_id(0) + 8 * get_group_id(1) + 64 * get_local_id(0) + 512 * get_local_id(1)";
    for (value, columns) in [("0", 20), (ids, 20), (ids, 1)] {
        let source = format!(
            "kernel void test(global uint *out) {{
                int row = get_global_id(0) - 5, column = get_global_id(1) - 9;
                out[row * (int)get_global_size(1) + column] += (row << 24 | column << 16) + {value};
            }}"
        );
        let (kernel, out) = (fixture.kernel(source, ""), fixture.buffer(&[0u32; 6 * 40]));
        set_arguments(&kernel, &[Arg::Object(&out)]);
        fixture.launch_from(&kernel, &[5, 9], &[6, 40], &[6, columns as usize]).unwrap();
        let expected = (0..6 * 40).map(|at| {
            let (row, column) = (at / 40, at % 40);
            let ids = 8 * (column / columns) + 64 * row + 512 * (column % columns);
            (row << 24 | column << 16) + if value != "0" { ids } else { 0 }
        });
        assert_eq!(fixture.read::<u32>(&out), expected.collect::<Vec<_>>());
    }
}

#[test]
fn dimension_2_may_be_the_row() {
    let fixture = Fixture::new();
    let ids =
        "get_group_id(0) + 4 * get_group_id(2) + 256 * get_local_id(0) + 1024 * get_local_id(2)";
    for (value, columns) in [("0", 20), (ids, 20), (ids, 1)] {
        let source = format!(
            "kernel void test(global uint *out) {{
                int x = get_global_id(0) - 5, y = get_global_id(1) - 9, z = get_global_id(2) - 2;
                out[(x * (int)get_global_size(1) + y) * (int)get_global_size(2) + z] += {value} + 1;
            }}"
        );
        let (kernel, out) = (fixture.kernel(source, ""), fixture.buffer(&[0u32; 6 * 3 * 40]));
        set_arguments(&kernel, &[Arg::Object(&out)]);
        fixture.launch_from(&kernel, &[5, 9, 2], &[6, 3, 40], &[3, 1, columns as usize]).unwrap();
        let expected = (0..6 * 3 * 40).map(|at| {
            let (x, z) = (at / 120, at % 40);
            let ids = x / 3 + 4 * (z / columns) + 256 * (x % 3) + 1024 * (z % columns);
            1 + if value != "0" { ids } else { 0 }
        });
        assert_eq!(fixture.read::<u32>(&out), expected.collect::<Vec<_>>());
    }
}

#[test]
fn an_id_may_wrap_within_a_sub_group() {
    let Some(fixture) = Fixture::with("__opencl_c_subgroups") else { return };
    let source = "kernel void test(global long *out) {
        out[get_global_id(0) - get_global_offset(0)] =
            (long)(int)get_global_id(0) + sub_group_reduce_add(1) - get_max_sub_group_size();
    }";
    let (kernel, out) = (fixture.kernel(source, "-cl-std=CL3.0"), fixture.buffer(&[0i64; 192]));
    set_arguments(&kernel, &[Arg::Object(&out)]);
    let start = (1 << 31) - 67;
    fixture.launch_from(&kernel, &[start], &[192], &[64]).unwrap();
    assert!((start..start + 192).map(|id| i64::from(id as i32)).eq(fixture.read::<i64>(&out)));
}

#[test]
fn a_sum_in_memory_is_seen_through_another_argument() {
    let source = "kernel void test(global uint *sums, global const uint *in, int n) {
        int id = get_global_id(0);
        for (int k = 0; k < n; k++) sums[id] += in[id + k / 9];
    }";
    let fixture = Fixture::new();
    let (kernel, ones) = (fixture.kernel(source, ""), fixture.buffer(&[1u32; 40]));
    for (is_aliased, expected) in [(false, 6), (true, 32)] {
        let sums = fixture.buffer(&[1u32; 40]);
        let input = if is_aliased { &sums } else { &ones };
        fixture.run(&kernel, &[Arg::Object(&sums), Arg::Object(input), Arg::value(&5)], &[40], &[]);
        assert_eq!(fixture.read::<u32>(&sums), [expected; 40]);
    }
}

#[test]
fn a_sum_in_memory_may_lie_below_its_pointer() {
    let source = "kernel void test(global const uint *begin, global uint *end) {
        for (int k = 0; k < end - begin; k++) end[-1] += begin[k];
    }";
    let fixture = Fixture::new();
    let svm = fixture.device_info(CL_DEVICE_SVM_CAPABILITIES).get::<u64>();
    let has_it = svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
    let Some(fixture) = fixture.only_if(has_it, "system SVM") else { return };
    let (kernel, mut ones) = (fixture.kernel(source, ""), [1u32; 32]);
    let (all, input) = (ones.as_mut_ptr_range(), output(&mut ones));
    let begin = create!(clCreateBuffer(*fixture.context, CL_MEM_USE_HOST_PTR, 128, input));
    let begin = Owned::memory(begin.unwrap());
    set_arguments(&kernel, &[Arg::Object(&begin)]);
    ok!(clSetKernelArgSVMPointer(*kernel, 1, all.end.cast()));
    assert_eq!(wait(&fixture.launch(&kernel, &[1], &[]).unwrap()), CL_COMPLETE);
    assert_eq!(fixture.read::<u32>(&begin)[31], 64);
}

#[test]
fn a_few_long_work_items_each_run_once() {
    let source = "kernel void test(global uint *out, int length) {
        int start = get_global_id(0) * length;
        for (int at = start; at < start + length; at++) out[at] += at;
    }";
    let fixture = Fixture::new();
    let (kernel, out) = (fixture.kernel(source, ""), fixture.buffer(&[0u32; 100 * 300]));
    (0..3).for_each(|_| fixture.run(&kernel, &[Arg::Object(&out), Arg::value(&300)], &[100], &[]));
    assert!(fixture.read::<u32>(&out).into_iter().eq((0..90_000).step_by(3)));
}

/// Such vectors stay in the order of memory, but for gangs that have idle lanes or whose index wraps.
#[test]
fn componentwise_arithmetic_keeps_each_component_in_its_place() {
    let (fixture, values) = (Fixture::new(), numbers(16 * 1000));
    let input = fixture.buffer(&values);
    for (count, condition) in
        [2, 4, 16].into_iter().flat_map(|n| [(n, "i < 997"), (n, "in[i] & 4")])
    {
        let source = format!(
            "kernel void test(global uint{count} *out, global const uint *in, uint wrap) {{
                uint i = get_global_id(0);
                global const uint{count} *v = (global const uint{count} *)in;
                if ({condition}) out[i] = v[(i + 5) % wrap] > v[1] ? v[i] * v[0] : v[i] >> 3;
            }}"
        );
        let out = fixture.buffer(&vec![0u32; count * 1000]);
        let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&700)];
        fixture.run(&fixture.kernel(source, ""), &arguments, &[1000], &[]);
        let expected = (0..count * 1000).map(|at| {
            let (i, v) = (at / count, |index| values[index * count + at % count]);
            let is_idle = if condition == "i < 997" { i >= 997 } else { values[i] & 4 == 0 };
            match v((i + 5) % 700) > v(1) {
                _ if is_idle => 0,
                true => v(i).wrapping_mul(v(0)),
                false => v(i) >> 3,
            }
        });
        assert!(fixture.read::<u32>(&out).into_iter().eq(expected), "{count}: {condition}");
    }
}

/// The loop is vectorized, and in its later rounds no lane writes, far beyond the array.
#[test]
fn one_work_item_s_loop_writes_only_the_local_elements_that_it_chooses() {
    let source = "kernel void test(global uint *out, global const uint *restrict in, int n) {
        local uint own[100];
        for (int i = 0; i < 100; i++) own[i] = out[i];
        for (int i = 0; i < n; i++) if (in[i] % 3) own[i] = in[i];
        for (int i = 0; i < 100; i++) out[i] = own[i];
    }";
    let (fixture, n) = (Fixture::new(), 1 << 19);
    let chosen = Vec::from_iter((0..n).map(|i| if i < 100 { i } else { 0u32 }));
    let [out, chosen] = [fixture.buffer(&[7u32; 100]), fixture.buffer(&chosen)];
    let arguments = [Arg::Object(&out), Arg::Object(&chosen), Arg::value(&n)];
    fixture.run(&fixture.kernel(source, ""), &arguments, &[1], &[1]);
    let expected = (0..100).map(|i| if i % 3 == 0 { 7 } else { i });
    assert_eq!(fixture.read::<u32>(&out), Vec::from_iter(expected));
}

/// On the CPU, such a kernel's groups are shared between its vector and its scalar code.
#[test]
fn every_work_item_of_a_gather_runs_once_in_every_launch() {
    let (fixture, table) = (Fixture::new(), numbers(4096));
    for id in ["get_global_id(0)", "get_group_id(0) * 250 + get_local_id(0)"] {
        let source = format!(
            "kernel void test(global uint *out, global const uint *table) {{
                uint at = {id};
                out[at] += table[table[at % 4096]];
            }}"
        );
        let (kernel, out) = (fixture.kernel(source, ""), fixture.buffer(&[0u32; 50_000]));
        let arguments = [&out, &fixture.buffer(&table)];
        (0..3).for_each(|_| fixture.run(&kernel, &arguments.map(Arg::Object), &[50_000], &[250]));
        let expected = (0..50_000).map(|at| 3 * table[table[at % 4096] as usize]);
        assert!(fixture.read::<u32>(&out).into_iter().eq(expected));
    }
}

#[test]
fn idle_work_items_may_point_into_the_pages_around_a_buffer() {
    const PAGE: usize = 4096;
    let mut pages = memmap2::MmapMut::map_anon(5 * PAGE).unwrap();
    let values: Vec<_> = numbers(PAGE).into_iter().map(|number| number as u8 | 1).collect();
    pages[PAGE..][..PAGE].copy_from_slice(&values);
    let start = pages.as_mut_ptr();
    let page = |index: usize| start.wrapping_add(index * PAGE).cast();
    for guard in [0, 2, 4] {
        // SAFETY: the page is this test's, which does not touch it again.
        assert_eq!(unsafe { libc::mprotect(page(guard), PAGE, libc::PROT_NONE) }, 0);
    }
    let fixture = Fixture::new();
    let [from, out] = [1, 3].map(|index| {
        let flags = opencl_sys::CL_MEM_USE_HOST_PTR;
        Owned::memory(create!(clCreateBuffer(*fixture.context, flags, PAGE, page(index))).unwrap())
    });

    for (ty, size) in [("uchar", 1), ("uchar2", 2), ("ushort", 2), ("uint", 4), ("uint2", 8)] {
        for stride in [1isize, 2, 3, -1, -3] {
            let (count, first) = (PAGE / size, if stride < 0 { PAGE / size + 8 } else { 0 });
            let source = format!(
                "kernel void test(global {ty} *out, global const {ty} *in) {{
                    int at = {first} + {stride} * ((int)get_global_id(0) - 3);
                    if (at >= 0 && at < {count} && at % 200 != 60) out[at] = in[at];
                }}"
            );
            enqueue!(clEnqueueFillBuffer(*fixture.queue, *out, input(&[0u8]), 1, 0, PAGE)).unwrap();
            let arguments = [&out, &from].map(Arg::Object);
            fixture.run(&fixture.kernel(source, ""), &arguments, &[PAGE + 64], &[]);
            let expected = values.iter().enumerate().map(|(byte, &value)| {
                let at = byte / size;
                let is_moved = at.abs_diff(first) % stride.unsigned_abs() == 0 && at % 200 != 60;
                value * u8::from(is_moved)
            });
            assert!(fixture.read::<u8>(&out).into_iter().eq(expected), "{ty} by {stride}");
        }
    }
}

#[test]
fn an_index_may_be_reflected_at_the_borders_in_a_loop() {
    let source = "kernel void test(global uint *out, global const uint *in, int n) {
        int at = get_global_id(0) - 150;
        while (at < 0 || at >= n) at = at < 0 ? -1 - at : 2 * n - 1 - at;
        out[get_global_id(0)] = in[at];
    }";
    let fixture = Fixture::new();
    let kernel = fixture.kernel(source, "");
    for n in [3, 64, 201] {
        let (values, out) = (numbers(n), fixture.buffer(&[0u32; 512]));
        let (input, length) = (fixture.buffer(&values), n as u32);
        let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&length)];
        fixture.run(&kernel, &arguments, &[512], &[]);
        let mirrored = values.iter().chain(values.iter().rev()).cycle().skip(150 * (2 * n - 1));
        assert!(fixture.read::<u32>(&out).iter().eq(mirrored.take(512)), "{n}");
    }
}

#[test]
fn a_variable_may_end_before_the_last_gap() {
    let Some(fixture) = Fixture::with("__opencl_c_program_scope_global_variables") else { return };
    let values: Vec<_> = (1..=31).map(|value| value.to_string()).collect();
    let source = format!(
        "global uchar bytes[] = {{{}}};
        kernel void test(global uint *out, uint is_wanted) {{
            size_t id = get_local_id(0);
            uchar old = bytes[2 * id];
            bytes[2 * id] = 0;
            if (is_wanted) out[id] = old;
        }}",
        values.join(", ")
    );
    let (kernel, out) = (fixture.kernel(source, "-cl-std=CL3.0"), fixture.buffer(&[0u32; 16]));
    fixture.run(&kernel, &[Arg::Object(&out), Arg::value(&1)], &[16], &[16]);
    assert!(fixture.read::<u32>(&out).into_iter().eq((1..32).step_by(2)));
}

#[test]
fn a_launch_may_write_more_than_the_caches_hold() {
    const WORDS: usize = (17 << 20) + 20;
    let Some(fixture) = crate::control_flow::on_cpu() else { return };
    for (ty, words, steps) in [("uint", 1, "0"), ("uint4", 4, "(uint4)(0, 1, 2, 3)")] {
        let source = format!(
            "kernel void test(global {ty} *out, uint shift) {{
                uint id = get_global_id(0);
                if (id != 1000) out[id + shift] = id * {words} + {steps};
            }}"
        );
        let kernel = fixture.kernel(source, "");
        for shift in [0u32, 1] {
            let out = fixture.buffer(&vec![u32::MAX; WORDS + words]);
            fixture.run(&kernel, &[Arg::Object(&out), Arg::value(&shift)], &[WORDS / words], &[]);
            let expected = |at: usize| {
                let word = at.checked_sub(shift as usize * words);
                word.filter(|&word| word < WORDS && word / words != 1000)
                    .map_or(!0, |word| word as u32)
            };
            let expected = (0..WORDS + words).map(expected);
            assert!(fixture.read::<u32>(&out).into_iter().eq(expected), "{ty} from {shift}");
        }
    }
}

#[test]
fn an_index_may_be_a_key_less_a_large_base() {
    let fixture = Fixture::new();
    let table = fixture.buffer(&Vec::from_iter((0..64).map(|at| 3 * at)));
    for base in [1_000_000_100u32, 2_147_483_000, 4_000_000_100] {
        let source = format!(
            "kernel void test(global uint *out, global const uint *table, global const uint *keys) {{
                out[get_global_id(0)] = table[(long)keys[get_global_id(0)] - {base}];
            }}"
        );
        let (out, keys) =
            (fixture.buffer(&[0u32; 64]), fixture.buffer(&Vec::from_iter(base..base + 64)));
        let arguments = [&out, &table, &keys].map(Arg::Object);
        fixture.run(&fixture.kernel(&source, ""), &arguments, &[64], &[]);
        assert_eq!(fixture.read::<u32>(&out), fixture.read::<u32>(&table), "{base}");
    }
}

#[test]
fn an_aligned_address_may_be_the_sum_of_unaligned_parts() {
    let fixture = Fixture::new();
    let source = "#define AT(T, address) *(global const T *)(address)
        kernel void test(global uint *out, global const uchar *bytes, global const int *parts) {
            int one = parts[0], two = parts[1];
            uint words[] = {
                AT(uint, bytes + (uint)(two + 6)), AT(uint, bytes + (size_t)(uint)two + 2),
                AT(uint, bytes + one + (uint)(11 * one)), AT(uint, (ulong)bytes + two + 14),
                AT(ushort, bytes + (size_t)(uint)one + 19),
            };
            for (int i = 0; i < 5; i++)
                out[i] = words[i];
        }";
    let (out, bytes) = (fixture.buffer(&[0u32; 5]), fixture.buffer(&Vec::from_iter(0..8u32)));
    let parts = fixture.buffer(&[1, 2]);
    fixture.run(&fixture.kernel(source, ""), &[&out, &bytes, &parts].map(Arg::Object), &[1], &[]);
    assert_eq!(fixture.read::<u32>(&out), [2, 1, 3, 4, 5]);
}

#[test]
fn small_tables_are_read_at_any_place_in_a_page() {
    let fixture = Fixture::new();
    let source = "constant char digits[] = \"0123456789abcdef\";
    kernel void test(global uint4 *out, global const uint *words, uint start) {
        local ushort copy[200];
        uint i = get_global_id(0), x = i * 2654435761u;
        for (uint at = get_local_id(0); at < 200; at += get_local_size(0)) copy[at] = 7 * at;
        barrier(CLK_LOCAL_MEM_FENCE);
        global const uchar *bytes = (global const uchar *)words + start;
        uchar low = x >> 9;
        out[i] = (uint4)((words + start)[x >> 24], bytes[low], digits[x >> 5 & 15], 0);
        if (low < 200) out[i].w = copy[low];
    }";
    let words = Vec::from_iter((0..2048u32).map(|at| at.wrapping_mul(0x0101_7f35)));
    let (kernel, table) = (fixture.kernel(source, ""), fixture.buffer(&words));
    for start in (0..1200u32).step_by(149) {
        let out = fixture.buffer(&[[0u32; 4]; 256]);
        let arguments = [Arg::Object(&out), Arg::Object(&table), Arg::value(&start)];
        fixture.run(&kernel, &arguments, &[256], &[64]);
        let expected = |i: u32| {
            let x = i.wrapping_mul(2654435761);
            let (word, low) = (|at: u32| words[at as usize], x >> 9 & 255);
            let byte = word((start + low) / 4) >> (8 * ((start + low) % 4)) & 255;
            let digit = b"0123456789abcdef"[x as usize >> 5 & 15].into();
            [word(start + (x >> 24)), byte, digit, if low < 200 { 7 * low } else { 0 }]
        };
        assert_eq!(fixture.read::<[u32; 4]>(&out), Vec::from_iter((0..256).map(expected)));
    }
}

#[test]
fn some_work_items_may_read_a_column_of_local_memory() {
    // The indices of the others lie before the tile and after it.
    let source = "kernel void test(global uint *out) {
        local uint tile[10][60];
        int id = get_local_id(0), row = id - 41;
        for (int i = id; i < 600; i += 100) tile[i / 60][i % 60] = i;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row >= 0 && row < 10)
            out[get_global_id(0)] = tile[row][3] << 20 | tile[9 - row][row] << 10 | tile[id * id % 10][id * 7 % 60];
    }";
    let expected = (0..200).map(|id| match id % 100 {
        id @ 41..51 => {
            let (row, at) = (id - 41, |row: u32, column: u32| row * 60 + column);
            at(row, 3) << 20 | at(9 - row, row) << 10 | at(id * id % 10, id * 7 % 60)
        }
        _ => 0,
    });
    assert_eq!(results(&Fixture::new(), source), Vec::from_iter(expected));
}

/// Each group counts its work-items' squares, modulo 7, with `count`. `read` gives the count of a `bin`.
fn check_local_histogram(fixture: &Fixture, ty: &str, count: &str, read: &str) {
    let source = format!(
        "kernel void test(global uint *out) {{
            local {ty} bins[32];
            uint id = get_local_id(0), bin = id * id % 7;
            ((local uint *)bins)[id] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            {count};
            barrier(CLK_LOCAL_MEM_FENCE);
            if (id % 3) bin = id, out[get_global_id(0)] = {read};
        }}"
    );
    let out = fixture.buffer(&[0u32; 64]);
    fixture.run(&fixture.kernel(source, "-cl-std=CL3.0"), &[Arg::Object(&out)], &[64], &[32]);
    let in_bin = |bin| (0..32).filter(|id| id * id % 7 == bin && bin % 3 != 0).count() as u32;
    assert_eq!(fixture.read::<u32>(&out), Vec::from_iter((0..64).map(|id| in_bin(id % 32))));
}

#[test]
fn a_local_histogram_may_be_made_of_atomic_objects() {
    let order = "memory_order_relaxed, memory_scope_work_group";
    let count = format!("atomic_fetch_add_explicit(bins + bin, 1, {order})");
    let read = format!("atomic_load_explicit(bins + bin, {order})");
    check_local_histogram(&Fixture::new(), "atomic_uint", &count, &read);
}

#[test]
fn a_local_histogram_may_retry_a_tagged_store() {
    let Some(fixture) = on_cpu() else { return };
    let count = "uint tagged;
        do bins[bin] = tagged = id << 27 | (bins[bin] & 0xffff) + 1;
        while (bins[bin] != tagged)";
    check_local_histogram(&fixture, "volatile uint", count, "bins[bin] & 0xffff");
}

#[test]
fn one_work_item_may_multiply_many_vectors_by_a_small_matrix() {
    let source = "kernel void test(global uint *out, global const uint *matrix, global const uint *in) {
        for (int vector = 0; vector < 50; vector++)
            for (int row = 0; row < 20; row++) {
                uint sum = 0;
                for (int i = 0; i < 20; i++) sum = sum * 3 + matrix[20 * row + i] * in[20 * vector + i];
                out[20 * vector + row] = sum;
            }
    }";
    let (fixture, values) = (Fixture::new(), numbers(1000));
    let buffers = [(); 3].map(|()| fixture.buffer(&values));
    fixture.run(&fixture.kernel(source, ""), &buffers.each_ref().map(Arg::Object), &[1], &[1]);
    let expected = (0..1000).map(|at| {
        let terms = (0..20).map(|i| values[at % 20 * 20 + i] * values[at / 20 * 20 + i]);
        terms.fold(0u32, |sum, term| sum.wrapping_mul(3).wrapping_add(term))
    });
    assert_eq!(fixture.read::<u32>(&buffers[0]), Vec::from_iter(expected));
}

#[test]
fn a_column_may_have_any_pitch() {
    let (fixture, values) = (Fixture::new(), numbers(1 << 16));
    let input = fixture.buffer(&values);
    type Index = fn(i32, i32) -> i32;
    // The narrow indices wrap within a gang.
    let cases: [(&str, Index); 8] = [
        ("in[30000 + id * pitch]", |id, pitch| 30_000 + id * pitch),
        ("in[30000 + (id < 99 ? id * pitch + 99 : 99 * pitch + id)]",
            |id, pitch| 30_000 + id.min(99) * pitch + id.max(99)),
        ("in[30000 + (id > 50 + pitch ? id * pitch : pitch)]",
            |id, pitch| 30_000 + if id > 50 + pitch { id * pitch } else { pitch }),
        ("in[30000 + (id & 32 ? id * pitch : id < 140 ? id * (pitch - 3) : 2 * id)]",
            |id, pitch| 30_000 + id * if id & 32 != 0 { pitch } else if id < 140 { pitch - 3 } else { 2 }),
        ("(in + 32768)[id < 70 ? (long)id : (short)(id * pitch * 77)]",
            |id, pitch| 32_768 + if id < 70 { id } else { i32::from((id * pitch * 77) as i16) }),
        ("in[(ushort)(id * pitch * 77)]", |id, pitch| (id * pitch * 77) & 0xffff),
        ("(in + 128)[(char)(id * pitch)]", |id, pitch| 128 + i32::from((id * pitch) as i8)),
        ("({ uint at = 30000u + id * (uint)pitch, last = 0;
            for (int i = 0; i <= (pitch & 3); i++, at += i) last = ((volatile global uint *)in)[at]; last; })",
            |id, pitch| 30_000 + id * pitch + (0..=pitch & 3).sum::<i32>()),
    ];
    for (element, index) in cases {
        let source = format!(
            "kernel void test(global uint *out, global const uint *in, int pitch) {{
                int id = get_global_id(0);
                out[id] = {element};
            }}"
        );
        let (kernel, out) = (fixture.kernel(source, ""), fixture.buffer(&[0u32; 256]));
        for pitch in [0, 1, 7, -5, -99, 110] {
            let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&pitch)];
            fixture.run(&kernel, &arguments, &[256], &[]);
            let expected = (0..256).map(|id| values[index(id, pitch) as usize]);
            assert_eq!(fixture.read::<u32>(&out), Vec::from_iter(expected), "{element}, {pitch}");
        }
    }
}

#[test]
fn an_index_may_be_cut_into_short_rows() {
    let source = "kernel void test(global uchar *out, global const uchar *in, int pitch) {
        int id = get_global_id(0), at = (id / 66 - 1) * pitch + id % 66;
        out[id / 50 * 51 + id % 50] = in[max(at, 0)];
    }";
    let (fixture, bytes) =
        (Fixture::new(), Vec::from_iter(numbers(8192).into_iter().map(|it| it as u8)));
    let (input, out) = (fixture.buffer(&bytes), fixture.buffer(&[0u8; 1100]));
    let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&100)];
    fixture.run(&fixture.kernel(source, ""), &arguments, &[1024], &[]);
    let mut expected = vec![0; 1100];
    for id in 0..1024usize {
        expected[id / 50 * 51 + id % 50] = bytes[(id / 66 * 100 + id % 66).saturating_sub(100)];
    }
    assert_eq!(fixture.read::<u8>(&out), expected);
}

#[test]
fn the_terms_of_a_local_index_may_be_large() {
    for less in ["less", "-(1L << 29)"] {
        let source = format!(
            "kernel void test(global int *out, global const int *in, long less) {{
                local int table[64];
                size_t id = get_local_id(0);
                table[id] = id;
                barrier(CLK_LOCAL_MEM_FENCE);
                out[id] = table[{less} + in[id] + out[id]];
            }}"
        );
        let fixture = Fixture::new();
        let out = fixture.buffer(&Vec::from_iter((0..64).map(|id| id % 5)));
        let input = fixture.buffer(&Vec::from_iter((0..64).map(|id| (1 << 29) + id / 2)));
        let arguments = [Arg::Object(&out), Arg::Object(&input), Arg::value(&(-1i64 << 29))];
        fixture.run(&fixture.kernel(source, ""), &arguments, &[64], &[64]);
        assert_eq!(fixture.read::<i32>(&out), Vec::from_iter((0..64).map(|id| id % 5 + id / 2)));
    }
}
