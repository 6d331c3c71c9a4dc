//! The floating-point conversions. The C library's would follow the application's locale.

use std::io::{Result, Write};

use super::{Field, Text};

/// No double has more decimal places than this, and Rust's formatting takes only so many.
const MOST_PLACES: usize = 1074;

/// The value of a half, float or double of `size` bytes.
pub fn widen(bits: u64, size: usize) -> f64 {
    match size {
        8 => f64::from_bits(bits),
        4 => f32::from_bits(bits as u32).into(),
        _ => half::f16::from_bits(bits as u16).into(),
    }
}

pub fn render(field: &Field<'_>, value: f64, out: &mut impl Write) -> Result<()> {
    let conversion = field.conversion;
    let mut prefix = conversion.sign(value.is_sign_negative() && !value.is_nan()).to_owned();
    let magnitude = value.abs();
    let wanted = field.precision.unwrap_or(6);
    let precision = wanted.min(MOST_PLACES);
    let (mut digits, mut exponent) = if value.is_finite() {
        let (mut digits, exponent) = match conversion.specifier.to_ascii_lowercase() {
            b'f' => fixed(magnitude, precision),
            b'e' => scientific(magnitude, precision),
            b'g' => general(magnitude, precision.max(1), conversion.alternate),
            _ => {
                prefix += "0x";
                hexadecimal(magnitude, field.precision.map(|_| precision))
            }
        };
        if conversion.alternate && !digits.contains('.') {
            digits.push('.');
        }
        (digits, exponent)
    } else {
        (String::from(if value.is_nan() { "nan" } else { "inf" }), String::new())
    };
    if conversion.specifier.is_ascii_uppercase() {
        for part in [&mut prefix, &mut digits, &mut exponent] {
            part.make_ascii_uppercase();
        }
    }
    let drops_zeros = conversion.specifier.eq_ignore_ascii_case(&b'g') && !conversion.alternate;
    let text = Text {
        prefix: &prefix,
        body: digits.as_bytes(),
        trailing_zeros: if value.is_finite() && !drops_zeros { wanted - precision } else { 0 },
        suffix: &exponent,
        ..Text::default()
    };
    field.write(text, value.is_finite(), out)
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
