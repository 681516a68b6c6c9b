//! Splits text into preprocessing tokens (C99 6.4), joining continued lines and dropping comments.
//!
//! Needs lines that end in LF. A byte-order mark is a space.

use crate::diagnostic::Span;
use crate::opencl::source;
use crate::opencl::token::{Symbols, Token, TokenKind};

pub const BYTE_ORDER_MARK: &str = "\u{feff}";
const NO_BREAK_SPACE: &str = "\u{a0}";
/// The end-of-file mark of old DOS editors.
const CONTROL_Z: u8 = 0x1a;

#[derive(Debug)]
pub enum Error {
    UnclosedComment(Span),
    TooManyTokens(Span),
}

/// `base` is where the text starts among the sources.
pub fn lex(text: &str, base: u32, symbols: &mut Symbols, most: usize) -> Result<Vec<Token>, Error> {
    let mut cursor = SplicingReader { bytes: text.as_bytes(), at: 0, end: 0 };
    cursor.skip_splices();
    let mut tokens = Vec::new();
    let (mut starts_line, mut after_space) = (true, false);
    while let Some(byte) = cursor.peek() {
        let start = cursor.at;
        let span = |end: usize| source::span(base + start as u32, base + end as u32);
        cursor.advance();
        // Read one token, or a space or a comment, which has no kind.
        let kind = match byte {
            b'\n' => {
                starts_line = true;
                None
            }
            b' ' | b'\t' | 0x0b | 0x0c | CONTROL_Z => None,
            b'/' if cursor.eat(b'/') => {
                cursor.eat_while(|byte| byte != b'\n');
                None
            }
            b'/' if cursor.eat(b'*') => {
                cursor.close_comment().ok_or(Error::UnclosedComment(span(start + 2)))?;
                None
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => {
                cursor
                    .eat_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$');
                Some(TokenKind::Word)
            }
            b'0'..=b'9' => Some(cursor.number()),
            b'.' if matches!(cursor.peek(), Some(b'0'..=b'9')) => Some(cursor.number()),
            b'"' | b'\'' => Some(cursor.quoted(byte)),
            0x80.. => {
                cursor.eat_while(|byte| byte & 0xc0 == 0x80);
                let character = &text[start..cursor.end];
                (character != BYTE_ORDER_MARK && character != NO_BREAK_SPACE)
                    .then_some(TokenKind::Stray)
            }
            _ => Some(cursor.punctuator(byte)),
        };
        let Some(kind) = kind else {
            after_space = true;
            continue;
        };
        if tokens.len() >= most {
            return Err(Error::TooManyTokens(span(cursor.end)));
        }
        // Record it, spelled without its line splices.
        let written = &text[start..cursor.end];
        let symbol = match written.as_bytes().contains(&b'\\') {
            true => symbols.intern(&without_splices(written)),
            false => symbols.intern(written),
        };
        tokens.push(Token {
            starts_line,
            after_space,
            ..Token::new(kind, symbol, span(cursor.end))
        });
        (starts_line, after_space) = (false, false);
    }
    Ok(tokens)
}

fn without_splices(text: &str) -> String {
    let mut cursor = SplicingReader { bytes: text.as_bytes(), at: 0, end: 0 };
    let mut bytes = Vec::new();
    while let Some(byte) = cursor.peek() {
        bytes.push(byte);
        cursor.advance();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Reads bytes as if every backslash-newline were absent.
#[derive(Clone, Copy)]
struct SplicingReader<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Just past the last byte read.
    end: usize,
}

impl SplicingReader<'_> {
    fn peek(&self) -> Option<u8> {
        if self.at < self.bytes.len() { Some(self.bytes[self.at]) } else { None }
    }

    fn advance(&mut self) {
        self.at += 1;
        self.end = self.at;
        self.skip_splices();
    }

    fn skip_splices(&mut self) {
        while self.at < self.bytes.len() && self.bytes[self.at] == b'\\' {
            let rest = &self.bytes[self.at + 1..];
            let blanks = rest.iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
            if rest.get(blanks) != Some(&b'\n') {
                return;
            }
            self.at += blanks + 2;
        }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.at < self.bytes.len() && self.bytes[self.at] == byte;
        if found {
            self.advance();
        }
        found
    }

    fn eat_while(&mut self, wanted: impl Fn(u8) -> bool) {
        while self.at < self.bytes.len() && wanted(self.bytes[self.at]) {
            self.advance();
        }
    }

    fn close_comment(&mut self) -> Option<()> {
        loop {
            let byte = self.peek()?;
            self.advance();
            if byte == b'*' && self.eat(b'/') {
                return Some(());
            }
        }
    }

    fn number(&mut self) -> TokenKind {
        while let Some(byte @ (b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.')) = self.peek()
        {
            self.advance();
            if matches!(byte, b'e' | b'E' | b'p' | b'P') && matches!(self.peek(), Some(b'+' | b'-'))
            {
                self.advance();
            }
        }
        TokenKind::Number
    }

    /// An unclosed literal runs to the end of its line, as an apostrophe under `#if 0` does.
    fn quoted(&mut self, quote: u8) -> TokenKind {
        let mut escaped = false;
        while let Some(byte) = self.peek().filter(|&byte| byte != b'\n') {
            self.advance();
            if byte == quote && !escaped {
                return if quote == b'"' { TokenKind::String } else { TokenKind::Character };
            }
            escaped = byte == b'\\' && !escaped;
        }
        TokenKind::Stray
    }

    fn punctuator(&mut self, first: u8) -> TokenKind {
        match first {
            b'<' | b'>' => {
                self.eat(first);
                self.eat(b'=')
            }
            b'+' | b'&' | b'|' => self.eat(first) || self.eat(b'='),
            b'-' => self.eat(b'-') || self.eat(b'=') || self.eat(b'>'),
            b'*' | b'/' | b'%' | b'^' | b'=' | b'!' => self.eat(b'='),
            b'#' => self.eat(b'#'),
            b'.' => {
                let mut ahead = *self;
                if ahead.eat(b'.') && ahead.eat(b'.') {
                    *self = ahead;
                }
                true
            }
            b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' | b':' | b'?' | b'~' => true,
            _ => return TokenKind::Stray,
        };
        TokenKind::Punctuator
    }
}
