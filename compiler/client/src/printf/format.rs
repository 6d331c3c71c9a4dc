//! The format language of OpenCL C's `printf`.

/// Bounds a width or a precision, and so the text that a few bytes can ask for.
const MAX_FIELD: usize = 4095;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    /// Takes one argument.
    Conversion(Conversion),
}

#[derive(Debug, PartialEq)]
pub struct Conversion {
    /// The closing letter, such as `d`.
    pub specifier: u8,
    pub(super) left: bool,
    pub(super) zeros: bool,
    pub(super) alternate: bool,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    pub(super) components: usize,
    pub(super) integer_size: usize,
    positive_sign: &'static str,
}

impl Conversion {
    pub(super) fn sign(&self, negative: bool) -> &'static str {
        if negative { "-" } else { self.positive_sign }
    }
}

/// Cuts a format up. A malformed conversion is plain text.
pub fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (piece, rest) = match format {
            [] => return None,
            [b'%', b'%', rest @ ..] => (Piece::Text(b"%"), rest),
            [b'%', rest @ ..] => conversion(rest).unwrap_or((Piece::Text(b"%"), rest)),
            _ => {
                let mut rest = format;
                (Piece::Text(take_while(&mut rest, |byte| byte != b'%')), rest)
            }
        };
        format = rest;
        Some(piece)
    })
}

fn conversion(mut rest: &[u8]) -> Option<(Piece<'_>, &[u8])> {
    let flags = take_while(&mut rest, |byte| b"-+ #0".contains(&byte));
    let width = take_number(&mut rest);
    let precision = take_number_after(b'.', &mut rest);
    let components = take_number_after(b'v', &mut rest).unwrap_or(1);
    let integer_size = match take_while(&mut rest, |byte| b"hltz".contains(&byte)) {
        b"hh" => 1,
        b"h" => 2,
        b"hl" => 4,
        b"" if components == 1 => 4,
        _ => 8,
    };
    let (&specifier, rest) = rest.split_first()?;
    if !b"diouxXfFeEgGaAcsp".contains(&specifier) || !matches!(components, 1..=4 | 8 | 16) {
        return None;
    }
    let conversion = Conversion {
        specifier,
        left: flags.contains(&b'-'),
        zeros: flags.contains(&b'0'),
        alternate: flags.contains(&b'#'),
        width,
        precision,
        components,
        integer_size,
        positive_sign: match (flags.contains(&b'+'), flags.contains(&b' ')) {
            (true, _) => "+",
            (false, true) => " ",
            (false, false) => "",
        },
    };
    Some((Piece::Conversion(conversion), rest))
}

fn take_while<'a>(rest: &mut &'a [u8], accept: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| accept(byte)).count());
    taken
}

fn take_number(rest: &mut &[u8]) -> usize {
    take_while(rest, |byte| byte.is_ascii_digit())
        .iter()
        .fold(0, |number, digit| (number * 10 + usize::from(digit - b'0')).min(MAX_FIELD))
}

fn take_number_after(marker: u8, rest: &mut &[u8]) -> Option<usize> {
    *rest = rest.strip_prefix(&[marker])?;
    Some(take_number(rest))
}
