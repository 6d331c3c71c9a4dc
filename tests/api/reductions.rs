//! Buffers that kernels count into. On the CPU device each thread may have a copy of one.

use trefoil_tests::*;

const ITEMS: usize = 4000;
const BINS: usize = 50;

type Place = fn(usize) -> usize;

/// Places by a work-item's data, by its local id, and one for all.
const PLACES: [(&str, Place); 3] =
    [("id * id % 50", |id| id * id % BINS), ("get_local_id(0)", |id| id % BINS), ("7", |_| 7)];

macro_rules! check_operations {
    ($fixture:expr, $name:literal, $word:ty) => {
        let operations: [(&str, fn($word, $word) -> $word); 7] = [
            ("add", <$word>::wrapping_add),
            ("sub", <$word>::wrapping_sub),
            ("min", Ord::min),
            ("max", Ord::max),
            ("and", |old, new| old & new),
            ("or", |old, new| old | new),
            ("xor", |old, new| old ^ new),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut words = |count| (0..count).map(|_| random.u64(..) as $word).collect::<Vec<_>>();
        let (before, values) = (words(3 * BINS), words(ITEMS));
        for (operation, apply) in operations {
            let update = |(row, (place, _))| {
                format!("if (id % 13 == 0) atom_{operation}(&bins[{row} * 50 + {place}], in[id]);")
            };
            let source = format!(
                "#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
                kernel void test(global {0} *bins, global const {0} *in) {{
                    uint id = get_global_id(0);
                    {1}
                }}",
                $name,
                PLACES.into_iter().enumerate().map(update).collect::<String>()
            );
            let (bins, input) = ($fixture.buffer(&before), $fixture.buffer(&values));
            let arguments = [Arg::Object(&bins), Arg::Object(&input)];
            $fixture.run(&$fixture.kernel(source, ""), &arguments, &[ITEMS], &[BINS]);

            let mut expected = before.clone();
            for (row, (_, place)) in expected.chunks_mut(BINS).zip(PLACES) {
                for id in (0..ITEMS).step_by(13) {
                    row[place(id)] = apply(row[place(id)], values[id]);
                }
            }
            assert_eq!($fixture.read::<$word>(&bins), expected, "{operation} of {}", $name);
        }
    };
}

#[test]
fn each_operation_keeps_what_the_buffer_held() {
    let fixture = Fixture::new();
    check_operations!(fixture, "int", i32);
    check_operations!(fixture, "uint", u32);
    check_operations!(fixture, "long", i64);
    check_operations!(fixture, "ulong", u64);
}

/// Runs `body` three times, with the buffers `a` and `b`, which start as 100 and 200.
fn count(body: &str) -> [u32; 2] {
    let fixture = Fixture::new();
    let source = format!("kernel void test(global uint *a, global uint *b) {{ {body} }}");
    let (kernel, buffers) =
        (fixture.kernel(source, ""), [100, 200].map(|at| fixture.buffer(&[at])));
    for _ in 0..3 {
        fixture.run(&kernel, &buffers.each_ref().map(Arg::Object), &[ITEMS], &[]);
    }
    buffers.map(|buffer| fixture.read(&buffer)[0])
}

#[test]
fn a_kernel_may_count_into_two_buffers() {
    assert_eq!(count("atomic_inc(a); atomic_max(b, get_global_id(0));"), [12100, 3999]);
    assert_eq!(count("atomic_inc(get_global_id(0) % 4 ? a : b);"), [9100, 3200]);
}

#[test]
fn a_buffer_may_take_two_operations() {
    assert_eq!(count("atomic_max(a, 50); atomic_inc(a); atomic_or(b, 1);"), [12100, 201]);
}

/// `word` leads to the first of the bins, by way of the argument `other`.
fn counts_and_looks(fixture: &Fixture, word: &str, bins: &Owned, other: &Owned) -> Owned {
    let source = format!(
        "kernel void test(global uint *bins, global uint *other) {{
            atomic_inc(bins);
            barrier(CLK_GLOBAL_MEM_FENCE);
            if (get_local_id(0) == 0) *{word} *= 2;
        }}"
    );
    let kernel = fixture.kernel(source, "");
    set_arguments(&kernel, &[Arg::Object(bins), Arg::Object(other)]);
    kernel
}

#[test]
fn a_count_is_seen_through_another_argument() {
    let fixture = Fixture::new();
    let bins = fixture.buffer(&[1u32]);
    fixture.launch(&counts_and_looks(&fixture, "other", &bins, &bins), &[64], &[64]).unwrap();
    assert_eq!(fixture.read::<u32>(&bins), [130]);
}

#[test]
fn a_count_is_seen_through_a_pointer_in_memory() {
    let Some(fixture) = crate::svm::with_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) else { return };
    let (context, queue) = (*fixture.context, *fixture.queue);
    let word = call!(clSVMAlloc(context, 0, 4, 0));
    enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, word, input(&[1u32]), 4)).unwrap();
    let bins =
        Owned::memory(create!(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4, word)).unwrap());
    let link = fixture.buffer(&[word as u64]);
    let kernel = counts_and_looks(&fixture, "(global uint *)*(global ulong *)other", &bins, &link);
    ok!(clSetKernelExecInfo(*kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, input(&[word])));
    fixture.launch(&kernel, &[64], &[64]).unwrap();
    assert_eq!(fixture.read::<u32>(&bins), [130]);
    drop(bins);
    call!(clSVMFree(context, word));
}

#[test]
fn a_group_may_count_in_local_memory_first() {
    let fixture = Fixture::new();
    let values: Vec<_> = (0..1024u32).map(|at| at.wrapping_mul(2654435761) >> 8).collect();
    for bin in ["&rows[0][0] + value % 64", "&rows[value / 8 % 8][value % 8]"] {
        let source = format!(
            "kernel void test(global uint *bins, global const uint *in) {{
                local uint rows[8][8];
                local uint *own = &rows[0][0] + get_local_id(0);
                uint value = in[get_global_id(0)];
                *own = 5;
                barrier(CLK_LOCAL_MEM_FENCE);
                atomic_add({bin}, value);
                barrier(CLK_LOCAL_MEM_FENCE);
                uint old = atomic_sub(own, 2);
                atomic_add(&bins[get_local_id(0)], old + *own);
            }}"
        );
        let (bins, input) = (fixture.buffer(&[0u32; 64]), fixture.buffer(&values));
        let arguments = [Arg::Object(&bins), Arg::Object(&input)];
        fixture.run(&fixture.kernel(source, ""), &arguments, &[values.len()], &[64]);
        let mut expected = [16 * (5 + 3); 64];
        values.iter().for_each(|value| expected[*value as usize % 64] += 2 * value);
        assert_eq!(fixture.read::<u32>(&bins), expected, "{bin}");
    }
}
