//! Turns the records that `printf` sent from a device into text.
//!
//! A record is its size in bytes, then items: the format, then each argument.
//! An item is its length, then that many bytes, padded to a multiple of four.
//! Sizes and lengths are `u32`. Strings are copied into the record, so it needs
//! no table. A size of zero ends the records.

mod float;
mod format;

use std::io::{Result, Write};

pub use format::{Conversion, Count, Piece, pieces};

/// C has no larger width or precision. A conversion that asks for one prints nothing.
const MAX_COUNT: usize = i32::MAX as usize;

/// Adds the record that has these items.
pub fn append_record(records: &mut Vec<u8>, items: &[u8]) {
    if let Ok(size) = u32::try_from(size_of::<u32>() + items.len()) {
        records.extend(size.to_le_bytes());
        records.extend(items);
    }
}

/// Writes the text of `records`, and needs little memory however wide a field is.
/// A kernel may have sent anything: what makes no sense is left out.
pub fn render(mut records: &[u8], out: &mut impl Write) -> Result<()> {
    while let Some((size, _)) = split_length(records) {
        let Some(record) = records.get(4..size) else { break };
        render_record(record, out)?;
        records = &records[size..];
    }
    Ok(())
}

fn split_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    Some((u32::from_le_bytes(*length) as usize, rest))
}

fn render_record(mut record: &[u8], out: &mut impl Write) -> Result<()> {
    let mut split_item = || {
        let (length, rest) = split_length(record)?;
        record = rest.get(length.next_multiple_of(4)..)?;
        rest.get(..length)
    };
    let mut next_item = || split_item().unwrap_or_default();
    for piece in pieces(next_item()) {
        match piece {
            Piece::Text(literal) => out.write_all(literal)?,
            Piece::Conversion(conversion) => {
                let (field, item) = (Field::new(&conversion, &mut next_item), next_item());
                if field.width.max(field.precision.unwrap_or(0)) <= MAX_COUNT {
                    render_argument(&field, item, out)?;
                }
            }
        }
    }
    Ok(())
}

fn render_argument(field: &Field<'_>, item: &[u8], out: &mut impl Write) -> Result<()> {
    let Conversion { specifier, components, .. } = *field.conversion;
    if specifier == b's' {
        let body = &item[..item.len().min(field.precision.unwrap_or(usize::MAX))];
        return field.write(Text { body, ..Text::default() }, false, out);
    }
    let size = item.len() / components;
    if !matches!(size, 1 | 2 | 4 | 8) {
        return Ok(());
    }
    for (index, component) in item.chunks_exact(size).take(components).enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        let mut bits = [0; 8];
        bits[..size].copy_from_slice(component);
        let bits = u64::from_le_bytes(bits);
        let mut plain =
            |prefix, body: &[u8]| field.write(Text { prefix, body, ..Text::default() }, false, out);
        match specifier {
            b'c' => plain("", &component[..1]),
            b'p' => plain("0x", format!("{bits:x}").as_bytes()),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => render_integer(field, bits, size, out),
            _ => float::render(field, float::widen(bits, size), out),
        }?;
    }
    Ok(())
}

fn render_integer(field: &Field<'_>, bits: u64, size: usize, out: &mut impl Write) -> Result<()> {
    let conversion = field.conversion;
    let unused = 64 - 8 * size.min(conversion.integer_size);
    let signed = (bits << unused).cast_signed() >> unused;
    let value = bits << unused >> unused;
    let prefixed = conversion.alternate && value != 0;
    let (prefix, digits) = match conversion.specifier {
        b'd' | b'i' => (conversion.sign(signed < 0), signed.unsigned_abs().to_string()),
        b'o' => ("", format!("{value:o}")),
        b'x' => (if prefixed { "0x" } else { "" }, format!("{value:x}")),
        b'X' => (if prefixed { "0X" } else { "" }, format!("{value:X}")),
        _ => ("", value.to_string()),
    };
    let body = if value == 0 { &[] } else { digits.as_bytes() };
    let is_marked_octal = conversion.specifier == b'o' && conversion.alternate;
    let leading_zeros =
        field.precision.unwrap_or(1).saturating_sub(body.len()).max(is_marked_octal.into());
    let text = Text { prefix, leading_zeros, body, ..Text::default() };
    field.write(text, field.precision.is_none(), out)
}

/// A conversion whose width and precision are known.
struct Field<'a> {
    conversion: &'a Conversion,
    left: bool,
    width: usize,
    precision: Option<usize>,
}

/// A converted value, in the order of its parts. Zeros are only counted, as there may be billions.
#[derive(Default)]
struct Text<'a> {
    prefix: &'a str,
    leading_zeros: usize,
    body: &'a [u8],
    trailing_zeros: usize,
    suffix: &'a str,
}

impl<'a> Field<'a> {
    /// As in C, a negative width aligns to the left, and a negative precision is none.
    fn new<'b>(conversion: &'a Conversion, mut next_item: impl FnMut() -> &'b [u8]) -> Self {
        let mut resolve = |count| match count {
            Count::Number(number) => number.try_into().unwrap_or(isize::MAX),
            Count::Argument => {
                next_item().first_chunk().map_or(0, |&int| i32::from_le_bytes(int) as isize)
            }
        };
        let width = resolve(conversion.width);
        let precision = conversion.precision.and_then(|count| resolve(count).try_into().ok());
        let left = conversion.left || width < 0;
        Self { conversion, left, width: width.unsigned_abs(), precision }
    }

    /// Fills the width. Zeros, where they are allowed, go after the prefix.
    fn write(&self, text: Text<'_>, allows_zeros: bool, out: &mut impl Write) -> Result<()> {
        let Text { prefix, leading_zeros, body, trailing_zeros, suffix } = text;
        let length = prefix.len() + leading_zeros + body.len() + trailing_zeros + suffix.len();
        let fill = self.width.saturating_sub(length);
        let (before, zeros, after) = match (self.left, self.conversion.zeros && allows_zeros) {
            (true, _) => (0, 0, fill),
            (false, true) => (0, fill, 0),
            (false, false) => (fill, 0, 0),
        };
        repeat(b' ', before, out)?;
        out.write_all(prefix.as_bytes())?;
        repeat(b'0', zeros + leading_zeros, out)?;
        out.write_all(body)?;
        repeat(b'0', trailing_zeros, out)?;
        out.write_all(suffix.as_bytes())?;
        repeat(b' ', after, out)
    }
}

fn repeat(byte: u8, count: usize, out: &mut impl Write) -> Result<()> {
    const RUN: usize = 256;
    (0..count)
        .step_by(RUN)
        .try_for_each(|done| out.write_all(&[byte; RUN][..RUN.min(count - done)]))
}

#[cfg(test)]
mod tests;
