//! The format language of OpenCL C's `printf`.

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    /// Takes one argument, after those for its width and precision.
    Conversion(Conversion),
}

/// A width or a precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    Number(usize),
    /// It is written as `*`.
    Argument,
}

#[derive(Debug, PartialEq)]
pub struct Conversion {
    /// The closing letter, such as `d`.
    pub specifier: u8,
    pub(super) left: bool,
    pub(super) zeros: bool,
    pub(super) alternate: bool,
    pub width: Count,
    pub precision: Option<Count>,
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
    let width = take_count(&mut rest);
    let precision = take(b'.', &mut rest).then(|| take_count(&mut rest));
    let components = if take(b'v', &mut rest) { take_number(&mut rest) } else { 1 };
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
        .fold(0, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
}

fn take(marker: u8, rest: &mut &[u8]) -> bool {
    rest.strip_prefix(&[marker]).map(|after| *rest = after).is_some()
}

fn take_count(rest: &mut &[u8]) -> Count {
    if take(b'*', rest) { Count::Argument } else { Count::Number(take_number(rest)) }
}
