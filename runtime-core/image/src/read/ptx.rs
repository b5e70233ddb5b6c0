//! PTX text.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::{Flaw, Result};
use crate::{
    Version,
    target::cuda::{Reach, SmArch},
};

/// Words, strings and single punctuation marks, without comments. The text ends at a NUL, as it does for the driver.
#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
}

const fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'$' | b'%')
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The offset just past the last token.
    pub fn offset(&self) -> usize {
        self.at
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            let rest = &self.text[self.at..];
            let (length, is_token) = match rest {
                [] | [0, ..] => return None,
                [b' ' | b'\t' | b'\n' | b'\r' | 0x0b | 0x0c, ..] => (1, false),
                [b'/', b'/', ..] => (memchr(b'\n', rest).unwrap_or(rest.len()), false),
                [b'/', b'*', inside @ ..] => (memmem::find(inside, b"*/").map_or(rest.len(), |end| end + 4), false),
                [b'"', inside @ ..] => (memchr(b'"', inside).map_or(rest.len(), |end| end + 2), true),
                _ => (rest.iter().position(|&byte| !is_word(byte)).unwrap_or(rest.len()).max(1), true),
            };
            self.at += length;
            if is_token {
                return Some(&rest[..length]);
            }
        }
    }
}

pub struct Header {
    pub version: Version,
    pub arch: SmArch,
    /// Where the architecture's name stands in the text.
    arch_span: Range<usize>,
    version_span: Range<usize>,
}

/// None if the bytes are not PTX, which must open with `.version` and `.target`.
pub fn header(text: &[u8]) -> Result<Option<Header>> {
    let mut tokens = Tokens::new(text);
    if tokens.next() != Some(b".version") {
        return Ok(None);
    }
    let mut directives = || {
        let stated = str::from_utf8(tokens.next()?).ok()?;
        let (version, version_span) = (Version::parse(stated)?, tokens.at - stated.len()..tokens.at);
        tokens.next().filter(|&word| word == b".target")?;
        loop {
            let word = str::from_utf8(tokens.next()?).ok()?;
            if let Some(number) = word.strip_prefix("sm_").or(word.strip_prefix("compute_")) {
                return Some(Header {
                    version,
                    arch: SmArch::from_number(number)?,
                    arch_span: tokens.at - word.len()..tokens.at,
                    version_span,
                });
            }
            // Options such as `debug` may come before the architecture.
            tokens.next().filter(|&word| word == b",")?;
        }
    };
    directives().map(Some).ok_or_else(no_header)
}

fn no_header() -> Flaw {
    Flaw::damaged("the PTX does not open with valid .version and .target directives")
}

/// Checks that the text does not stop in mid-statement, and returns its length without any closing NULs.
pub fn check_whole(bytes: &[u8]) -> Result<usize> {
    let text = &bytes[..memchr(0, bytes).unwrap_or(bytes.len())];
    header(text)?.ok_or_else(no_header)?;
    let (mut depth, mut in_statement) = (0_i64, false);
    for token in Tokens::new(text) {
        match token {
            b"{" | b"(" => depth += 1,
            b")" => depth -= 1,
            b"}" => (depth, in_statement) = (depth - 1, false),
            b";" => in_statement = false,
            b".entry" | b".func" | b".visible" | b".extern" | b".weak" | b".global" | b".const" | b".shared" => {
                in_statement = true;
            }
            _ => {}
        }
    }
    if depth > 0 || in_statement {
        return Err(Flaw::damaged("the PTX is truncated: it ends inside a function or a declaration"));
    }
    Ok(text.len())
}

/// The same text, line for line, declared to be for `sm`.
pub fn retarget(text: &[u8], sm: u32) -> Result<Vec<u8>> {
    let Range { start, end } = header(text)?.ok_or_else(no_header)?.arch_span;
    Ok([&text[..start], SmArch { sm, reach: Reach::Plain }.to_string().as_bytes(), &text[end..]].concat())
}

/// The number in the text's `.target`, which is 90 for `sm_90a` too.
pub fn target(text: &[u8]) -> Option<u32> {
    Some(header(text).ok()??.arch.sm)
}

/// The same text, line for line, declared to be of at least that version and for at least `sm`.
pub fn raise(text: &[u8], version: Version, sm: u32) -> Option<Vec<u8>> {
    let stated = header(text).ok()??;
    let mut text = if stated.arch.sm < sm { retarget(text, sm).ok()? } else { text.to_vec() };
    text.splice(stated.version_span, version.max(stated.version).to_string().into_bytes());
    Some(text)
}

pub fn kernel_names(text: &[u8]) -> Vec<String> {
    let mut tokens = Tokens::new(text);
    let next_name = || tokens.find(|&token| token == b".entry").and_then(|_| tokens.next());
    std::iter::from_fn(next_name).map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}
