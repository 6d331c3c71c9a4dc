//! Turns the records that `printf` wrote on a device into text.
//!
//! A record is its size in bytes, then items: the format, then each argument.
//! An item is its length, then that many bytes, padded to a multiple of four.
//! Sizes and lengths are `u32`. Strings are copied into the record, so it needs
//! no table. A size of zero ends the records.

mod float;
mod format;

pub use format::{Conversion, Piece, pieces};

/// The text of `records`, the used bytes after an [`abi::PrintfHeader`](crate::abi::PrintfHeader).
/// A kernel may have written anything there: what makes no sense is left out.
pub fn render(mut records: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some((size, _)) = split_length(records) {
        let Some(record) = records.get(4..size) else { break };
        render_record(record, &mut text);
        records = &records[size..];
    }
    text
}

fn split_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    Some((u32::from_le_bytes(*length) as usize, rest))
}

fn render_record(mut record: &[u8], text: &mut Vec<u8>) {
    let mut items = std::iter::from_fn(|| {
        let (length, rest) = split_length(record)?;
        record = rest.get(length.next_multiple_of(4)..)?;
        rest.get(..length)
    });
    for piece in pieces(items.next().unwrap_or_default()) {
        match piece {
            Piece::Text(literal) => text.extend(literal),
            Piece::Conversion(conversion) => {
                render_argument(&conversion, items.next().unwrap_or_default(), text)
            }
        }
    }
}

fn render_argument(conversion: &Conversion, item: &[u8], text: &mut Vec<u8>) {
    if conversion.specifier == b's' {
        let length = item.len().min(conversion.precision.unwrap_or(usize::MAX));
        return pad(conversion, "", &item[..length], false, text);
    }
    let size = item.len() / conversion.components;
    if !matches!(size, 1 | 2 | 4 | 8) {
        return;
    }
    for (index, component) in item.chunks_exact(size).take(conversion.components).enumerate() {
        if index > 0 {
            text.push(b',');
        }
        let mut bits = [0; 8];
        bits[..size].copy_from_slice(component);
        let bits = u64::from_le_bytes(bits);
        match conversion.specifier {
            b'c' => pad(conversion, "", &component[..1], false, text),
            b'p' => pad(conversion, "0x", format!("{bits:x}").as_bytes(), false, text),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => render_integer(conversion, bits, size, text),
            _ => float::render(conversion, float::widen(bits, size), text),
        }
    }
}

fn render_integer(conversion: &Conversion, bits: u64, size: usize, text: &mut Vec<u8>) {
    let unused = 64 - 8 * size.min(conversion.integer_size);
    let signed = (bits << unused).cast_signed() >> unused;
    let value = bits << unused >> unused;
    let prefixed = conversion.alternate && value != 0;
    let (prefix, mut digits) = match conversion.specifier {
        b'd' | b'i' => (conversion.sign(signed < 0), signed.unsigned_abs().to_string()),
        b'o' => ("", format!("{value:o}")),
        b'x' => (if prefixed { "0x" } else { "" }, format!("{value:x}")),
        b'X' => (if prefixed { "0X" } else { "" }, format!("{value:X}")),
        _ => ("", value.to_string()),
    };
    match conversion.precision {
        Some(0) if value == 0 => digits.clear(),
        Some(precision) => digits = format!("{digits:0>precision$}"),
        None => {}
    }
    if conversion.specifier == b'o' && conversion.alternate && !digits.starts_with('0') {
        digits.insert(0, '0');
    }
    pad(conversion, prefix, digits.as_bytes(), conversion.precision.is_none(), text);
}

/// Fills the field's width. Zeros, where they are allowed, go between `prefix` and `body`.
fn pad(conversion: &Conversion, prefix: &str, body: &[u8], allow_zeros: bool, text: &mut Vec<u8>) {
    let fill = conversion.width.saturating_sub(prefix.len() + body.len());
    let (before, zeros, after) = match (conversion.left, conversion.zeros && allow_zeros) {
        (true, _) => (0, 0, fill),
        (false, true) => (0, fill, 0),
        (false, false) => (fill, 0, 0),
    };
    text.extend(std::iter::repeat_n(b' ', before));
    text.extend(prefix.as_bytes());
    text.extend(std::iter::repeat_n(b'0', zeros));
    text.extend(body);
    text.extend(std::iter::repeat_n(b' ', after));
}

#[cfg(test)]
mod tests;
