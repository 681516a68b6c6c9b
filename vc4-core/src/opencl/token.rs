//! Tokens, and the table that holds their spellings.

use std::collections::HashMap;
use std::sync::Arc;

use crate::diagnostic::Span;

/// An interned spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

macro_rules! known_symbols {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($name),* }
        impl Symbol { $(pub const $name: Symbol = Symbol(Known::$name as u32);)* }
        const KNOWN: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    EMPTY "" OPEN "(" CLOSE ")" COMMA "," HASH "#" PASTE "##" ELLIPSIS "..." ZERO "0" ONE "1"
    DEFINED "defined" VA_ARGS "__VA_ARGS__" LINE "__LINE__" FILE "__FILE__" COUNTER "__COUNTER__"
    PRAGMA "_Pragma"
}

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Symbols {
    by_text: HashMap<Arc<str>, Symbol>,
    texts: Vec<Arc<str>>,
}

impl Default for Symbols {
    fn default() -> Self {
        let mut symbols = Symbols { by_text: HashMap::with_capacity(1024), texts: Vec::new() };
        for text in KNOWN {
            symbols.intern(text);
        }
        symbols
    }
}

impl Symbols {
    pub fn intern(&mut self, text: &str) -> Symbol {
        if let Some(&symbol) = self.by_text.get(text) {
            return symbol;
        }
        let (symbol, text) = (Symbol(self.texts.len() as u32), Arc::<str>::from(text));
        self.texts.push(text.clone());
        self.by_text.insert(text, symbol);
        symbol
    }

    pub fn text(&self, symbol: Symbol) -> &str {
        &self.texts[symbol.index()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or keyword.
    Word,
    Number,
    Character,
    String,
    Punctuator,
    /// A character that C has no use for, or an unclosed quote. An error only if it reaches the parser.
    Stray,
    /// `#pragma unroll` or `nounroll`. The tokens of its count follow, up to a `PragmaEnd`.
    Unroll,
    PragmaEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub symbol: Symbol,
    /// Where the author sees it: for a token from a macro's body, the macro's use.
    pub span: Span,
    /// Where it is written.
    pub written: Span,
    pub starts_line: bool,
    pub after_space: bool,
    /// It named a macro within that macro's own expansion, so it never expands (C99 6.10.3.4).
    pub painted: bool,
}

impl Token {
    pub fn new(kind: TokenKind, symbol: Symbol, span: Span) -> Self {
        Token {
            kind,
            symbol,
            span,
            written: span,
            starts_line: false,
            after_space: false,
            painted: false,
        }
    }
}

/// The first and last of a run of preprocessed tokens: the position of every tree node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenRange {
    pub first: u32,
    pub last: u32,
}
