//! The floating-point conversions. The C library's would follow the application's locale.

use super::{Conversion, pad};

/// The value of a half, float or double of `size` bytes.
pub fn widen(bits: u64, size: usize) -> f64 {
    match size {
        8 => f64::from_bits(bits),
        4 => f32::from_bits(bits as u32).into(),
        _ => half::f16::from_bits(bits as u16).into(),
    }
}

pub fn render(conversion: &Conversion, value: f64, text: &mut Vec<u8>) {
    let mut prefix = conversion.sign(value.is_sign_negative() && !value.is_nan()).to_owned();
    let magnitude = value.abs();
    let precision = conversion.precision.unwrap_or(6);
    let mut body = if value.is_finite() {
        let (mut digits, exponent) = match conversion.specifier.to_ascii_lowercase() {
            b'f' => fixed(magnitude, precision),
            b'e' => scientific(magnitude, precision),
            b'g' => general(magnitude, precision.max(1), conversion.alternate),
            _ => {
                prefix += "0x";
                hexadecimal(magnitude, conversion.precision)
            }
        };
        if conversion.alternate && !digits.contains('.') {
            digits.push('.');
        }
        digits + &exponent
    } else {
        String::from(if value.is_nan() { "nan" } else { "inf" })
    };
    if conversion.specifier.is_ascii_uppercase() {
        prefix.make_ascii_uppercase();
        body.make_ascii_uppercase();
    }
    pad(conversion, &prefix, body.as_bytes(), value.is_finite(), text);
}

/// The digits, and the exponent that follows them.
type Parts = (String, String);

fn fixed(value: f64, precision: usize) -> Parts {
    (format!("{value:.precision$}"), String::new())
}

fn decimal_digits(value: f64, precision: usize) -> (String, isize) {
    let text = format!("{value:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.to_owned(), exponent.parse().unwrap_or_default())
}

fn scientific(value: f64, precision: usize) -> Parts {
    let (digits, exponent) = decimal_digits(value, precision);
    (digits, format!("e{exponent:+03}"))
}

fn general(value: f64, significant: usize, keep_zeros: bool) -> Parts {
    let (_, power) = decimal_digits(value, significant - 1);
    let (mut digits, exponent) = match (significant - 1).checked_add_signed(-power) {
        Some(precision) if power >= -4 => fixed(value, precision),
        _ => scientific(value, significant - 1),
    };
    if !keep_zeros && digits.contains('.') {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
    (digits, exponent)
}

fn hexadecimal(value: f64, precision: Option<usize>) -> Parts {
    const FRACTION: u64 = (1 << 52) - 1;
    let biased = (value.to_bits() >> 52).cast_signed();
    let exponent = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let mut significand = value.to_bits() & FRACTION | u64::from(biased != 0) << 52;
    if let Some(precision @ ..13) = precision {
        let dropped = 52 - 4 * precision;
        let odd = significand >> dropped & 1;
        significand = (significand + (1 << (dropped - 1)) - 1 + odd) >> dropped << dropped;
    }
    let fraction = format!("{:013x}", significand & FRACTION);
    let places = precision.unwrap_or_default();
    let digits = format!("{}.{:0<places$}", significand >> 52, fraction.trim_end_matches('0'));
    (digits.trim_end_matches('.').to_owned(), format!("p{exponent:+}"))
}
