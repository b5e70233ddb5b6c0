//! Splits PTX text into tokens, and walks over them.

/// A complaint about the text, worded as the real assembler's log words it.
pub type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Literal {
    Bits(u64),
    Float(f64),
}

pub struct Tokens<'a> {
    tokens: Vec<(&'a str, u32)>,
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut rest, mut line, mut tokens) = (text, 1, Vec::new());
        while let Some(first) = rest.chars().next() {
            let until = |end: &str, skip: usize| rest[skip..].find(end).map_or(rest.len(), |at| skip + at + end.len());
            let (length, keep) = match first {
                '/' if rest.starts_with("//") => (until("\n", 2), false),
                '/' if rest.starts_with("/*") => (until("*/", 2), false),
                '"' => (until("\"", 1), true),
                _ if is_word(first as u32) => (word_length(rest.as_bytes()), true),
                _ => (first.len_utf8(), !first.is_whitespace()),
            };
            let (token, tail) = rest.split_at(length);
            if keep {
                tokens.push((token, line));
            }
            line += token.bytes().filter(|&byte| byte == b'\n').count() as u32;
            rest = tail;
        }
        Self { tokens, next: 0 }
    }

    /// The token `ahead` places on, or an empty string past the end.
    pub fn peek_at(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.next + ahead).map_or("", |token| token.0)
    }

    pub fn peek(&self) -> &'a str {
        self.peek_at(0)
    }

    pub fn line(&self) -> u32 {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |token| token.1)
    }

    pub fn take(&mut self) -> Parsed<&'a str> {
        let token = self.peek();
        if token.is_empty() {
            return self.unexpected();
        }
        self.next += 1;
        Ok(token)
    }

    pub fn accept(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.accept(token) { Ok(()) } else { self.unexpected() }
    }

    pub fn at_name(&self) -> bool {
        self.peek().starts_with(|c: char| is_word(c as u32) && c != '.' && !c.is_ascii_digit())
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        if self.at_name() { self.take() } else { self.unexpected() }
    }

    pub fn literal(&mut self) -> Parsed<Literal> {
        let negative = self.accept("-");
        let Some(literal) = literal(self.peek()) else { return self.unexpected() };
        self.next += 1;
        Ok(match literal {
            Literal::Bits(bits) if negative => Literal::Bits(bits.wrapping_neg()),
            Literal::Float(value) if negative => Literal::Float(-value),
            _ => literal,
        })
    }

    pub fn integer(&mut self) -> Parsed<u64> {
        match self.literal()? {
            Literal::Bits(bits) => Ok(bits),
            Literal::Float(_) => self.fail("Integer expected"),
        }
    }

    /// The `+ 8` or `- 8` after an address, if there is one.
    pub fn displacement(&mut self) -> Parsed<u64> {
        if self.accept("+") || self.peek() == "-" { self.integer() } else { Ok(0) }
    }

    pub fn skip_past(&mut self, end: &str) -> Parsed<()> {
        while self.take()? != end {}
        Ok(())
    }

    pub fn skip_line(&mut self) {
        let line = self.line();
        while self.next < self.tokens.len() && self.line() == line {
            self.next += 1;
        }
    }

    pub fn fail<T>(&self, message: &str) -> Parsed<T> {
        Err(format!("ptxas application ptx input, line {}; fatal   : {message}", self.line()))
    }

    pub fn unexpected<T>(&self) -> Parsed<T> {
        self.fail(&format!("Parsing error near '{}': syntax error", self.peek().escape_debug()))
    }
}

fn is_word(code: u32) -> bool {
    u8::try_from(code).is_ok_and(|byte| byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte))
}

fn word_length(text: &[u8]) -> usize {
    let is_decimal = |digits: &[u8]| digits.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
    let mut length = 1;
    loop {
        length += match &text[length..] {
            // Directives may be run together, as in `.reg.b32`.
            [b'.', ..] if text[0] == b'.' => return length,
            [b':', b':', ..] => 2,
            [b'e' | b'E', b'+' | b'-', ..] if is_decimal(&text[..length]) => 2,
            [byte, ..] if is_word(u32::from(*byte)) => 1,
            _ => return length,
        };
    }
}

fn literal(token: &str) -> Option<Literal> {
    if !token.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let token = token.trim_end_matches('U');
    let digits = |radix| u64::from_str_radix(&token[2..], radix).ok();
    match token.get(..2) {
        Some("0x" | "0X" | "0f" | "0F") => digits(16).map(Literal::Bits),
        Some("0d" | "0D") => digits(16).map(|bits| Literal::Float(f64::from_bits(bits))),
        Some("0b" | "0B") => digits(2).map(Literal::Bits),
        _ if token.contains(['.', 'e', 'E']) => token.parse().ok().map(Literal::Float),
        _ => u64::from_str_radix(token, if token.starts_with('0') { 8 } else { 10 }).ok().map(Literal::Bits),
    }
}
