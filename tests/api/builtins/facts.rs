//! Single values that the specification fixes.

use super::{assert_all, evaluate, has_half};

#[test]
fn maths_edges() {
    assert_all(
        "float f; double d; int i; int2 i2; float3 f3;",
        &[
            "cos(0.0f) == 1 && cos(0.0) == 1 && exp(0.0f) == 1 && log(1.0f) == 0",
            "exp2(-149.0f) == 0x1p-149f && exp2(127.0f) == 0x1p127f",
            "pow(2.0f, 10.0f) == 1024 && pow(-2.0, 3.0) == -8",
            "atanpi(INFINITY) == 0.5f && atan2pi(INFINITY, -INFINITY) == 0.75f",
            "fract(-0x1p-30f, &f) == 0x1.fffffep-1f && f == -1",
            "fract(-INFINITY, &f) == 0 && f == -INFINITY",
            "all(modf((float3)(1.5f, -2.25f, INFINITY), &f3) == (float3)(0.5f, -0.25f, 0))",
            "all(f3 == (float3)(1, -2, INFINITY))",
            "all(remquo((double2)(7, -1000), (double2)(2, 3), &i2) == -1) && i2.x == 4",
            "i2.y == -(333 % 128)",
            "remquo(0x1.fffffep+30f, 1.0f, &i) == 0 && i == 0",
            "frexp(0x1p-1074, &i) == 0.5 && i == -1073",
            "ldexp(1.5f, -149) == 0x1p-148f && ldexp(0x1p-149f, INT_MAX) == INFINITY",
            "ilogb(0.0f) == FP_ILOGB0 && ilogb(NAN) == FP_ILOGBNAN && logb(0x1p-140f) == -140",
            "nextafter(0.0f, -1.0f) == -0x1p-149f && nextafter(INFINITY, 0.0f) == FLT_MAX",
            "fabs(lgamma_r(-0.5f, &i) - 1.2655121f) < 1e-6f && i == -1",
            "lgamma_r(-2.0, &i) == INFINITY && i == 0 && isfinite(lgamma(-0x1p-70f))",
            "isnan(nan(5u)) && fmax(NAN, 1.0f) == 1 && maxmag(-3.0f, 2.0f) == -3",
            "native_exp(-INFINITY) == 0 && native_exp(100.0f) == INFINITY",
            "fabs(half_sin(1e30f)) <= 1 && erfc(9.5f) > 0",
            "native_log(0.0f) == -INFINITY && native_powr(0.0f, 2.0f) == 0",
        ],
    );
}

#[test]
fn a_denormal_float_has_a_logarithm() {
    let fixture = trefoil_tests::Fixture::new();
    let keeps_them = fixture.keeps_float_denormals();
    let Some(_) = fixture.only_if(keeps_them, "denormal floats") else { return };
    assert_all("", &["log2(0x1p-140f) == -140"]);

    // Some sub-groups have no denormal, and the others have one among normal numbers.
    let exponent = |id: i32| if id % 150 == 7 { -140 } else { id % 9 * 4 };
    let x: Vec<_> = (0..512).map(|id| f64::from(exponent(id)).exp2() as f32).collect();
    let expression = "dot(log2(sqrt((float4)(x, 16 * x, y, x * 0x1p40f))), (float4)(2, 2, 2, -2))";
    let sums = evaluate::<f32, f32>("", &[expression], &x, &[4.; 512]).remove(0);
    let is_right = |(id, sum): (i32, f32)| sum.round() as i32 == exponent(id) - 34;
    assert!((0..).zip(sums).all(is_right));
}

#[test]
fn vectors() {
    assert_all(
        "int4 v = (int4)(1, -2, 3, -4); short s[8] = {0}; ushort h[8] = {0};",
        &[
            "isless(1.0f, 2.0f) == 1 && all(isless((double2)1, (double2)2) == -1)",
            "select(1, 2, 3) == 2 && all(select((int4)1, (int4)2, v) == (int4)(1, 2, 1, 2))",
            "any(v) && !all(v) && all(clamp(v, -3, 2) == (int4)(1, -2, 2, -3))",
            "all(shuffle2(v, -v, (uint2)(9, 7)) == (int2)(-2, 4))",
            "all(convert_uchar4_sat(v * 100) == (uchar4)(100, 0, 255, 0))",
            "upsample((char)-1, (uchar)2) == -254",
            "(vstore3((short3)7, 1, s), s[2] == 0 && s[3] == 7 && s[5] == 7 && s[6] == 0)",
            "all(vload2(1, s) == (short2)(0, 7))",
            "(vstorea_half3_rtz((float3)1e9f, 1, (half *)h), h[3] == 0 && h[6] == 0x7bff && !h[7])",
            "all(vload_half2(3, (half *)h) == (float2)(65504, 0))",
            "all(cross((float3)(1, 0, 0), (float3)(0, 1, 0)) == (float3)(0, 0, 1))",
            "length((float2)(0x3p100f, 0x4p100f)) == 0x5p100f",
            "distance((float2)0x3p-149f, (float2)(0, 0x7p-149f)) == 0x5p-149f",
            "all(normalize((float2)(-INFINITY, 5)) == (float2)(-1, 0))",
            "fabs(normalize((float2)(0x1p65f, 0x1.23456p-60f)).y / 0x1.23456p-125f - 1) < 1e-6f",
            "all(normalize((double3)0) == 0) && smoothstep(0.0f, 2.0f, 1.0f) == 0.5f",
            "bitfield_extract_signed(0xf0, 4, 4) == -1 && bitfield_extract_unsigned(-1, 0, 32) == ~0u",
            "dot((uchar4)255, (char4)(-128, 1, 2, 3)) == -31110",
            "dot_acc_sat_4x8packed_ss_int(0x80000001, 0x7f000001, INT_MIN) == INT_MIN",
        ],
    );
}

#[test]
fn dimensions_out_of_range() {
    assert_all(
        "uint d = get_work_dim() + 2;",
        &[
            "get_global_size(d) == 1 && get_local_size(d) == 1 && get_num_groups(d) == 1",
            "get_global_id(d) + get_local_id(d) + get_group_id(d) + get_global_offset(d) == 0",
        ],
    );
}

#[test]
fn generic_pointers_know_their_space() {
    assert_all(
        "local int l; int p; void *in_global = holds, *in_local = &l, *in_private = &p;",
        &[
            "to_global(in_global) && !to_global(in_local) && !to_global(in_private)",
            "!to_local(in_global) && to_local(in_local) == &l && !to_local(in_private)",
            "!to_private(in_global) && !to_private(in_local) && to_private(in_private) == &p",
            "get_fence(in_local) == CLK_LOCAL_MEM_FENCE",
        ],
    );
}

#[test]
fn atomics_return_the_old_value() {
    assert_all(
        "local uint u; local long l; local atomic_int a; local atomic_float f;
         local atomic_flag flag; int seen = 0; u = 5; l = -1;
         atomic_init(&a, 1); atomic_init(&f, 1); atomic_flag_clear(&flag);",
        &[
            "atomic_min(&u, -1u) == 5 && atomic_dec(&u) == 5 && atomic_cmpxchg(&u, 4, 9) == 4 && u == 9",
            "atom_max(&l, 1L << 40) == -1 && l == 1L << 40",
            "!atomic_compare_exchange_strong(&a, &seen, 7) && seen == 1",
            "atomic_compare_exchange_strong(&a, &seen, 7) && atomic_load(&a) == 7",
            "atomic_fetch_xor_explicit(&a, 2, memory_order_acq_rel, memory_scope_work_group) == 7",
            "atomic_fetch_add(&f, 0.5f) == 1 && atomic_fetch_min(&f, -2.0f) == 1.5f",
            "atomic_exchange(&f, 0.0f) == -2",
            "!atomic_flag_test_and_set(&flag) && atomic_flag_test_and_set(&flag)",
        ],
    );
}

#[test]
fn an_atomic_addition_keeps_denormals() {
    let fixture = trefoil_tests::Fixture::new();
    let keeps_them = fixture.keeps_float_denormals();
    let Some(_) = fixture.only_if(keeps_them, "denormal floats") else { return };
    assert_all(
        "static global atomic_float sum; float least = as_float(holds[0]);",
        &[
            "atomic_fetch_add(&sum, least) == 0 && as_int(atomic_fetch_add(&sum, 0.0f)) == 1",
            "as_int(atomic_fetch_add(&sum, least + 1)) == 1 && atomic_load(&sum) == 1",
        ],
    );
}

#[test]
fn halves() {
    if has_half() {
        assert_all(
            "local atomic_half h; atomic_store(&h, 2.0h);",
            &[
                "(half)(1 + 0x1p-11 + 0x1p-40 * get_global_size(0)) == 1 + 0x1p-10h",
                "atomic_fetch_sub(&h, 0.5h) == 2 && atomic_load(&h) == 1.5h",
            ],
        );
    }
}

#[test]
fn only_a_null_local_pointer_is_null() {
    assert_all(
        "local int first[64], second[64];
        uint id = get_local_id(0);
        local int *volatile some = first, *volatile none = NULL;
        local int *either = id % 2 ? second : NULL;
        int *volatile generic_some = some, *volatile generic_none = none;
        first[id] = id, second[id] = ~id;",
        &[
            "some && (size_t)some && generic_some && some[id] == id && generic_some[id] == id",
            "!none && !generic_none && !(local int *)generic_none",
            "either != first",
            "id % 2 ? either && either[id] == ~id : !either",
        ],
    );
}
