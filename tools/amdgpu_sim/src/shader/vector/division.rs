//! The instructions that help with division and with reducing angles.

use libm::ldexp;

use super::number::Float;

/// The power of two that `scale` applies and `fmas` takes back.
fn step<F: Float>() -> i32 {
    if size_of::<F>() == 4 { 64 } else { 128 }
}

/// Scales the denominator or the numerator, whichever `value` is, so that no step of the division
/// leaves the normal range. The flag says that the quotient is scaled too.
pub fn scale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let (large_gap, tiny_exponent) = if size_of::<F>() == 4 { (96, 23) } else { (768, 53) };
    let (d, n) = (denominator.wide(), numerator.wide());
    let is_denormal = |value: f64| F::narrow(value).exponent() == 0;
    let only = |operand: f64, power: i32| (if value.wide() == operand { power } else { 0 }, true);
    let step = step::<F>();
    let (power, flag) = match (is_denormal(1.0 / d), is_denormal(n / d)) {
        _ if d == 0.0 || n == 0.0 => return (F::narrow(f64::NAN), false),
        _ if numerator.exponent() - denominator.exponent() >= large_gap => only(d, step),
        _ if denominator.exponent() == 0 => (step, false),
        // The manuals scale this huge denominator up, which would overflow.
        (true, true) => only(d, -step),
        (true, false) => (-step, false),
        (false, true) => only(n, step),
        _ => (if numerator.exponent() <= tiny_exponent { step } else { 0 }, false),
    };
    (F::narrow(ldexp(value.wide(), power)), flag)
}

/// The last step of a division, rounded once. The manuals only ever scale up, which cannot undo
/// both of `scale`'s directions: the quotient so far, `c`, tells which it was.
pub fn fmas<F: Float>(a: F, b: F, c: F, scaled: bool) -> F {
    if !scaled {
        return a.fma(b, c);
    }
    let (a, b, c) = (a.wide(), b.wide(), c.wide());
    let (sum, power) = (a.mul_add(b, c), if c.abs() >= 1.0 { step::<F>() } else { -step::<F>() });
    let result = ldexp(sum, power);
    // A denormal double is rounded twice, which matters if the first rounding made a tie.
    let (lost_first, lost_second) = (a.mul_add(b, c - sum), sum - ldexp(result, -power));
    let tie = lost_second.abs() == ldexp(1.0, -1075 - power) && lost_second != 0.0;
    let wrong_way = tie && lost_first != 0.0 && (lost_first > 0.0) == (lost_second > 0.0);
    F::narrow(if wrong_way { result + f64::from_bits(1).copysign(lost_second) } else { result })
}

/// Gives a quotient its special cases.
pub fn fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let (q, d, n) = (quotient.wide(), denominator.wide(), numerator.wide());
    let underflow_gap = -(F::TOP_EXPONENT / 2 + F::FRACTION_BITS as i32);
    let magnitude = match () {
        _ if n.is_nan() => return numerator.quieted(),
        _ if d.is_nan() => return denominator.quieted(),
        _ if (d == 0.0 && n == 0.0) || (d.is_infinite() && n.is_infinite()) => {
            return F::narrow(-f64::NAN);
        }
        _ if d == 0.0 || n.is_infinite() => f64::INFINITY,
        _ if n == 0.0 || d.is_infinite() => 0.0,
        _ if numerator.exponent() - denominator.exponent() < underflow_gap => 0.0,
        _ if !q.is_finite() => f64::INFINITY,
        _ => q.abs(),
    };
    F::narrow(if denominator.is_negative() == numerator.is_negative() {
        magnitude
    } else {
        -magnitude
    })
}

/// The first 1201 bits of the fraction of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b0000,
];

/// The 53 bits of 2/π that are number `segment` among those that matter for `angle`.
pub fn trig_preop(angle: f64, segment: u32) -> f64 {
    let shift = (segment & 31) as i32 * 53 + (angle.exponent() - 1077).max(0);
    let word =
        |index| u128::from(TWO_OVER_PI.get(shift as usize / 64 + index).copied().unwrap_or(0));
    let bits = (word(0) << 64 | word(1)) << (shift % 64) >> (128 - 53);
    ldexp(bits as f64, -53 - shift + if angle.exponent() >= 1968 { 128 } else { 0 })
}
