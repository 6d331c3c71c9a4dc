//! Vector types whose elements are treated alike. The CPU device computes them in memory's order.

use std::fmt::Debug;

use bytemuck::Pod;
use trefoil_tests::*;

/// Whole gangs of any width, and some work-items more.
const ITEMS: usize = 139;

/// An element of the result, from the work-item's `x` and `y`, the element's index and the id.
type Reference = fn(&[u64], &[u64], usize, u64) -> u64;

/// `T` is the vector's type and `E` an element's. Each statement writes `*out`, which starts as `y`.
const STATEMENTS: [(&str, Reference); 17] = [
    ("*out = *x", |x, _, at, _| x[at]),
    ("*out = *x * *y + (E)7", |x, y, at, _| x[at].wrapping_mul(y[at]).wrapping_add(7)),
    ("T t = *y; for (int i = 0; i < id % 4; i++) t = t * t - *x; *out = t", |x, y, at, id| {
        (0..id % 4).fold(y[at], |t, _| t.wrapping_mul(t).wrapping_sub(x[at]))
    }),
    ("*out ^= *x >> (E)3", |x, y, at, _| y[at] ^ x[at] >> 3),
    ("*out = sub_sat(*x, *y)", |x, y, at, _| x[at].saturating_sub(y[at])),
    (
        "*out = *x < *y ? *x : *y / (E)3",
        |x, y, at, _| if x[at] < y[at] { x[at] } else { y[at] / 3 },
    ),
    ("*out = abs_diff(*x, *y) ^ clamp(*x, (E)9, (E)200)", |x, y, at, _| {
        x[at].abs_diff(y[at]) ^ x[at].clamp(9, 200)
    }),
    ("*out = (T)(min(x->lo, y->lo), max(x->hi, y->hi))", |x, y, at, _| {
        if at < x.len() / 2 { x[at].min(y[at]) } else { x[at].max(y[at]) }
    }),
    ("*out = hadd(*x, (T)(y->hi, y->lo))", |x, y, at, _| x[at].midpoint(y[at ^ (x.len() / 2)])),
    ("*out = *x % (*y | (E)1)", |x, y, at, _| x[at] % (y[at] | 1)),
    ("*out = (T)(x->hi, x->lo) | *y", |x, y, at, _| x[at ^ (x.len() / 2)] | y[at]),
    ("T t = *x ^ *y; *out = (T)(t.hi, t.lo) & t", |x, y, at, _| {
        [at, at ^ (x.len() / 2)].into_iter().fold(!0, |all, at| all & (x[at] ^ y[at]))
    }),
    ("*out = mul_hi(*x, (T)3 << (E)(8 * sizeof(E) - 2))", |x, _, at, _| {
        (u128::from(x[at]) * 3 / 4) as u64
    }),
    ("*out = (T)(x->lo, y->hi)", |x, y, at, _| if at < x.len() / 2 { x[at] } else { y[at] }),
    ("*out = (*x & y->s1) ^ (E)id", |x, y, at, id| x[at] & y[1] ^ id),
    ("T old = *out; *out = *x; *out += old * *y", |x, y, at, _| {
        x[at].wrapping_add(y[at].wrapping_mul(y[at]))
    }),
    ("*out = *x | *y; if (x->s0 & 1) *out &= *y ^ *x", |x, y, at, _| match x[0] & 1 {
        0 => x[at] | y[at],
        _ => x[at] ^ y[at],
    }),
];

fn check<E: Pod + Debug + Into<u64>>(fixture: &Fixture, element: &str, length: usize) {
    let kernel = |(number, (statement, _))| {
        format!(
            "kernel void test{number}(global T *out, global const T *x, global const T *y) {{
                size_t id = get_global_id(0);
                out += id, x += id, y += id;
                {statement};
            }}"
        )
    };
    let source: String = STATEMENTS.into_iter().enumerate().map(kernel).collect();
    let program = fixture.program(source, &format!("-DE={element} -DT={element}{length}"));

    let mut random = fastrand::Rng::with_seed(1);
    let [x, y] = [(); 2].map(|()| {
        let mut elements = vec![E::zeroed(); ITEMS * length];
        random.fill(bytemuck::cast_slice_mut(&mut elements));
        elements
    });
    let widen = |elements: &[E]| elements.iter().map(|&own| own.into()).collect::<Vec<u64>>();
    for (number, (statement, reference)) in STATEMENTS.into_iter().enumerate() {
        let buffers = [&y, &x, &y].map(|elements| fixture.buffer(elements));
        let kernel = kernel_of(&program, &format!("test{number}"));
        fixture.run(&kernel, &buffers.each_ref().map(Arg::Object), &[ITEMS], &[]);
        for (id, out) in fixture.read::<E>(&buffers[0]).chunks(length).enumerate() {
            let [x, y] = [&x, &y].map(|all| widen(&all[id * length..][..length]));
            let mask = u64::MAX >> (64 - 8 * size_of::<E>());
            let expected = (0..length).map(|at| reference(&x, &y, at, id as u64) & mask);
            assert_eq!(widen(out), Vec::from_iter(expected), "{statement} on {element}{length}");
        }
    }
}

#[test]
fn integer_vectors_are_computed_element_by_element() {
    let fixture = Fixture::new();
    check::<u8>(&fixture, "uchar", 4);
    check::<u8>(&fixture, "uchar", 16);
    check::<u16>(&fixture, "ushort", 8);
    check::<u32>(&fixture, "uint", 2);
    check::<u64>(&fixture, "ulong", 4);
}

#[test]
fn a_vector_may_be_converted_and_scaled_by_an_argument() {
    let source = "kernel void test(global uchar4 *pixels, global half *halves, float4 gains) {
        size_t id = get_global_id(0);
        float4 colour = convert_float4(pixels[id].zyxw) * gains;
        pixels[id] = convert_uchar4_sat(colour + vload_half4(id, halves));
    }";
    let (fixture, gains) = (Fixture::new(), [0.5f32, 2., -1., 1.]);
    let before: Vec<_> = (0..4 * ITEMS).map(|at| (at * 37) as u8).collect();
    let halves: Vec<_> = (0..4 * ITEMS).map(|at| half::f16::from(at as u8 % 9).to_bits()).collect();
    let (pixels, halves) = (fixture.buffer(&before), fixture.buffer(&halves));
    let arguments = [Arg::Object(&pixels), Arg::Object(&halves), Arg::value(&gains)];
    fixture.run(&fixture.kernel(source, ""), &arguments, &[ITEMS], &[]);

    let expected = (0..4 * ITEMS).map(|at| {
        let channel = before[at / 4 * 4 + [2, 1, 0, 3][at % 4]];
        (f32::from(channel) * gains[at % 4] + f32::from(at as u8 % 9)) as u8
    });
    assert_eq!(fixture.read::<u8>(&pixels), Vec::from_iter(expected));
}

#[test]
fn a_zero_product_keeps_its_sign_as_a_half() {
    let Some(fixture) = Fixture::with("cl_khr_fp16") else { return };
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void test(global half *out, global const float *in) {
        out[0] = in[0] * in[1];
        out[1] = -(in[2] * in[3]);
        vstore_half2_rtn(vload2(2, in) * in[6], 1, out);
    }";
    let (out, input) = (fixture.buffer(&[1u16; 4]), [-3f32, 0., 5., 0., -2., 7., 0.]);
    let arguments = [&out, &fixture.buffer(&input)];
    fixture.run(&fixture.kernel(source, ""), &arguments.map(Arg::Object), &[1], &[]);
    assert_eq!(fixture.read::<u16>(&out), [0x8000, 0x8000, 0x8000, 0]);
}

#[test]
fn a_loop_beside_vectors_ends_for_each_work_item_by_itself() {
    let source = "kernel void test(global float4 *vectors, global uint *counts) {
        size_t id = get_global_id(0);
        uint root = 0, square = counts[id];
        while (root * root < square) root++;
        counts[id] = root;
        vectors[id] = fabs(vectors[id]);
    }";
    let fixture = Fixture::new();
    let squares = Vec::from_iter((0..128u32).map(|id| id * id));
    let buffers = [fixture.buffer(&[[-2f32; 4]; 128]), fixture.buffer(&squares)];
    fixture.run(&fixture.kernel(source, ""), &buffers.each_ref().map(Arg::Object), &[128], &[]);
    assert_eq!(fixture.read::<f32>(&buffers[0]), [2.; 512]);
    assert_eq!(fixture.read::<u32>(&buffers[1]), Vec::from_iter(0..128));
}
