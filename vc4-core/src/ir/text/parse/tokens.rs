//! Splits text into words, quoted strings, punctuation and line ends.

use std::str::FromStr;

use super::ParseError;

pub const LINE_END: &str = "\n";
const MAX_BYTES: usize = 16 << 20;
const PUNCTUATION: &str = ",:={}@";

pub type ParseResult<T> = Result<T, ParseError>;

/// The tokens that are still to be read. Past the last, there are empty ones.
pub struct Tokens<'a> {
    tokens: Vec<(&'a str, usize)>,
    position: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> ParseResult<Self> {
        let mut tokens = Vec::new();
        if text.len() > MAX_BYTES {
            let message = format!("the text is longer than the limit of {} MiB", MAX_BYTES >> 20);
            return Err(ParseError { line: 1, message });
        }
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        for (text, line) in lines.zip(1..) {
            let (mut rest, before) = (text.trim_start(), tokens.len());
            while !rest.is_empty() && !rest.starts_with("//") {
                let unclosed = || ParseError { line, message: "the string has no end".into() };
                let (token, after) = rest.split_at(token_length(rest).ok_or_else(unclosed)?);
                tokens.push((token, line));
                rest = after.trim_start();
            }
            if tokens.len() > before {
                tokens.push((LINE_END, line));
            }
        }
        Ok(Self { tokens, position: 0 })
    }

    pub fn line(&self) -> usize {
        self.tokens.get(self.position).or(self.tokens.last()).map_or(1, |(_, line)| *line)
    }

    pub fn error<T>(&self, message: impl Into<String>) -> ParseResult<T> {
        Err(ParseError { line: self.line(), message: message.into() })
    }

    pub fn peek(&self) -> &'a str {
        self.peek_past(0)
    }

    pub fn peek_past(&self, count: usize) -> &'a str {
        self.tokens.get(self.position + count).map_or("", |(token, _)| token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.optional(|next| (next == token).then_some(())).is_some()
    }

    /// Takes the next token if `read` makes something of it.
    pub fn optional<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        read(self.peek()).inspect(|_| self.position += 1)
    }

    pub fn take<T>(
        &mut self,
        wanted: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> ParseResult<T> {
        match self.optional(read) {
            Some(found) => Ok(found),
            None => self.error(format!("expected {wanted}, found {}", describe(self.peek()))),
        }
    }

    pub fn expect(&mut self, token: &str) -> ParseResult<()> {
        self.take(&describe(token), |next| (next == token).then_some(()))
    }

    pub fn word(&mut self, wanted: &str) -> ParseResult<&'a str> {
        self.take(wanted, |next| next.starts_with(is_in_word).then_some(next))
    }

    pub fn number<T: FromStr>(&mut self) -> ParseResult<T> {
        self.take("a number", |next| next.parse().ok())
    }

    /// A quoted string, or a bare word.
    pub fn string(&mut self) -> ParseResult<String> {
        let unquote = |token: &'a str| token.strip_prefix('"')?.strip_suffix('"');
        let Some(inside) = self.optional(unquote) else {
            return self.word("a string").map(Into::into);
        };
        let (mut text, mut characters) = (String::new(), inside.chars());
        while let Some(character) = characters.next() {
            text.push(match character {
                '\\' => match characters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    other => other.unwrap_or('\\'),
                },
                plain => plain,
            });
        }
        Ok(text)
    }
}

fn is_in_word(character: char) -> bool {
    !character.is_whitespace() && character != '"' && !PUNCTUATION.contains(character)
}

fn token_length(text: &str) -> Option<usize> {
    let Some(string) = text.strip_prefix('"') else {
        return Some(text.find(|character| !is_in_word(character)).unwrap_or(text.len()).max(1));
    };
    let mut escaped = false;
    let end = string.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })?;
    Some(end + 2)
}

fn describe(token: &str) -> String {
    match token {
        "" => "the end of the text".into(),
        LINE_END => "the end of the line".into(),
        _ if token.contains('\0') => {
            "a NUL: this is UTF-16 that should be UTF-8, or not text".into()
        }
        _ if token.contains(char::is_control) => format!("`{}`", token.escape_debug()),
        _ => format!("`{token}`"),
    }
}
