//! Splits an option string into words.
//!
//! The specification only says that a folder may stand in double quotes. Programs
//! quote as a shell does, but also pass C unquoted: `-DTAB='\t'`, `-DS(x)=#x`. A
//! shell's rules would mangle that.

pub fn split(mut text: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let mut words = Vec::new();
    loop {
        text = text.trim_ascii_start();
        if text.is_empty() {
            return Ok(words);
        }
        words.push(take_word(&mut text)?);
    }
}

fn take_word(text: &mut &[u8]) -> Result<Vec<u8>, String> {
    let mut word = Vec::new();
    let mut in_double_quotes = false;
    loop {
        let is_macro_value = || word.contains(&b'=');
        let taken = match **text {
            [] if in_double_quotes => {
                let word = String::from_utf8_lossy(&word);
                return Err(format!("a double quote is not closed in '{word}'"));
            }
            [] => return Ok(word),
            [b'"', ..] => {
                in_double_quotes = !in_double_quotes;
                1
            }
            [b'\\', escaped @ (b'"' | b'\\'), ..] => {
                word.push(escaped);
                2
            }
            [c, ..] if in_double_quotes => {
                word.push(c);
                1
            }
            [c, ..] if c.is_ascii_whitespace() => return Ok(word),
            [b'\\', escaped @ (b' ' | b'\''), ..] => {
                word.push(escaped);
                2
            }
            [b'\'', b'\\', c, b'\'', ..] if is_macro_value() => {
                word.extend([b'\'', b'\\', c, b'\'']);
                4
            }
            [b'\'', c, b'\'', ..] if is_macro_value() => {
                word.extend([b'\'', c, b'\'']);
                3
            }
            // Anywhere else it is an apostrophe, as in a folder's name.
            [b'\'', ref rest @ ..] if matches!(*word, [] | [b'-', _] | [.., b'=']) => {
                let Some(length) = rest.iter().position(|&c| c == b'\'') else {
                    let rest = String::from_utf8_lossy(rest);
                    return Err(format!("a single quote is not closed before '{rest}'"));
                };
                word.extend(&rest[..length]);
                length + 2
            }
            [c, ..] => {
                word.push(c);
                1
            }
        };
        *text = &text[taken..];
    }
}
