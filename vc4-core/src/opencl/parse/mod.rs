//! Tokens to a syntax tree, by recursive descent.
//!
//! The parser knows which names are types, and nothing else about them. After an error it skips to
//! the end of the statement or declaration, so a file's errors are reported together. The tree is
//! never deeper than `limits::NESTING`, which is what lets later stages recurse on it.

mod declaration;
mod expression;
mod statement;

use std::collections::HashSet;

use super::ast::{File, Name};
use super::limits;
use super::report::{Diagnostics, Preprocessed};
use super::scope::Scopes;
use super::token::{Symbol, Token, TokenKind, TokenRange};
use crate::diagnostic::Diagnostic;

/// Parses the unit that begins at token `first`. `None` if it nests past the limit.
pub fn parse(text: &Preprocessed, first: usize, report: &mut Diagnostics) -> Option<File> {
    let mut parser = Parser {
        text,
        report,
        next: first,
        names: Scopes::default(),
        doubtful: HashSet::new(),
        unsupported: HashSet::new(),
        depth: 0,
        deepest: 0,
        is_too_deep: false,
    };
    let mut declarations = Vec::new();
    while !parser.is_finished() {
        let start = parser.next;
        if !parser.eat(";") && !parser.eat_pragma() {
            match parser.nested(|parser| parser.declaration(true)) {
                Ok(declaration) => declarations.push(declaration),
                Err(Reported) => parser.recover(start),
            }
        }
    }
    (!parser.is_too_deep).then_some(File { declarations, doubtful: parser.doubtful })
}

/// A syntax error, which is already in the report.
struct Reported;

type Result<T> = std::result::Result<T, Reported>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum NameKind {
    Value,
    Type,
    /// `(T)(a, b)` is a vector literal only for these.
    VectorType,
}

struct Parser<'a> {
    text: &'a Preprocessed,
    report: &'a mut Diagnostics,
    next: usize,
    names: Scopes<NameKind>,
    doubtful: HashSet<Symbol>,
    /// Unsupported types that have been reported; once is enough.
    unsupported: HashSet<Symbol>,
    /// How deep in the tree the node being parsed lies, and the deepest that its part reaches.
    depth: usize,
    deepest: usize,
    is_too_deep: bool,
}

impl<'a> Parser<'a> {
    fn token(&self) -> Token {
        self.text.tokens[self.next]
    }

    fn token_ahead(&self, distance: usize) -> Token {
        self.text.tokens[(self.next + distance).min(self.text.tokens.len() - 1)]
    }

    fn peek(&self) -> &'a str {
        self.text.name(self.text.tokens[self.next].symbol)
    }

    fn peek_ahead(&self, distance: usize) -> &'a str {
        self.text.name(self.token_ahead(distance).symbol)
    }

    fn is_finished(&self) -> bool {
        self.token().kind == TokenKind::End || self.is_too_deep || self.report.is_full()
    }

    fn here(&self) -> TokenRange {
        TokenRange { first: self.next as u32, last: self.next as u32 }
    }

    /// From `start` to the last token taken.
    fn since(&self, start: TokenRange) -> TokenRange {
        TokenRange {
            first: start.first,
            last: (self.next as u32).saturating_sub(1).max(start.first),
        }
    }

    fn advance(&mut self) -> TokenRange {
        let here = self.here();
        if self.token().kind != TokenKind::End {
            self.next += 1;
        }
        here
    }

    fn eat(&mut self, wanted: &str) -> bool {
        let found = self.peek() == wanted;
        if found {
            self.advance();
        }
        found
    }

    /// Skips a `#pragma unroll` that no loop can follow.
    fn eat_pragma(&mut self) -> bool {
        let found = self.token().kind == TokenKind::Unroll;
        while found
            && !matches!(
                self.text.tokens[self.advance().first as usize].kind,
                TokenKind::PragmaEnd | TokenKind::End
            )
        {}
        found
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    /// A `;` that is missing at the end of a line is reported there, and parsing goes on.
    fn expect_semicolon(&mut self) -> Result<()> {
        if self.eat(";") {
            return Ok(());
        }
        let token = self.token();
        if self.next == 0
            || !(token.starts_line || token.kind == TokenKind::End || self.peek() == "}")
        {
            return Err(self.expected("`;`"));
        }
        let last = TokenRange { first: self.next as u32 - 1, last: self.next as u32 - 1 };
        let error = Diagnostic::error(format!("expected `;`, found {}", self.found()));
        self.report.add(self.text.label(error, last, "add `;` after this"));
        Ok(())
    }

    fn found(&self) -> String {
        match self.token().kind {
            TokenKind::End => "the end of the file".into(),
            TokenKind::Unroll => "`#pragma unroll`".into(),
            TokenKind::PragmaEnd => "the end of the `#pragma`".into(),
            _ => format!("`{}`", self.peek()),
        }
    }

    fn expected(&mut self, wanted: &str) -> Reported {
        let message = match (self.token().kind, self.peek().chars().next()) {
            (TokenKind::Stray, Some(quote @ ('"' | '\''))) => {
                format!("this {quote} is never closed")
            }
            (TokenKind::Stray, Some(char::REPLACEMENT_CHARACTER)) => {
                "a byte that is not UTF-8 stands outside a comment".into()
            }
            (TokenKind::Stray, Some(stray)) => {
                format!("stray {stray:?} (U+{:04X}) in the program", u32::from(stray))
            }
            _ => format!("expected {wanted}, found {}", self.found()),
        };
        self.fail(self.here(), message)
    }

    fn fail(&mut self, at: TokenRange, message: impl Into<String>) -> Reported {
        self.report.add(self.text.error(at, message));
        Reported
    }

    fn optional_name(&mut self) -> Option<Name> {
        let token = self.token();
        let is_name = token.kind == TokenKind::Word && !declaration::is_keyword(self.peek());
        is_name.then(|| Name { symbol: token.symbol, at: self.advance() })
    }

    fn name(&mut self) -> Result<Name> {
        self.optional_name().ok_or_else(|| self.expected("a name"))
    }

    /// Items with commas between them, and the `)` after them.
    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `)`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Parses a child of the current node.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let elsewhere = std::mem::replace(&mut self.deepest, self.depth);
        self.depth += 1;
        let child = self.deepen().and_then(|()| parse(self));
        self.depth -= 1;
        self.deepest = self.deepest.max(elsewhere);
        child
    }

    /// Accounts for a new parent above what the current node holds so far, as in `a + b + c`.
    fn deepen(&mut self) -> Result<()> {
        self.deepest += 1;
        if self.deepest <= limits::NESTING {
            return Ok(());
        }
        if !std::mem::replace(&mut self.is_too_deep, true) {
            let message =
                format!("this nests or chains past the limit of {} levels", limits::NESTING);
            self.fail(self.here(), message);
        }
        Err(Reported)
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.names.enter();
        let result = parse(self);
        self.names.leave(scope);
        result
    }

    /// Skips the rest of a statement or declaration that began at `start` and did not parse.
    fn recover(&mut self, start: usize) {
        let fault = std::mem::replace(&mut self.next, start);
        // The `;`s in a `for`'s parentheses do not end it.
        let mut semicolons = if self.peek() == "for" { 2 } else { 0 };
        let mut braces = 0;
        while !self.is_finished() {
            let (token, is_past_fault) = (self.token(), self.next >= fault);
            let ends = match self.peek() {
                "}" if braces == 0 && self.next > start && self.depth > 0 => return,
                "}" => {
                    braces -= i32::from(braces > 0);
                    let ends_type = self.depth == 0 && matches!(self.peek_ahead(2), ";" | ",");
                    braces == 0
                        && !ends_type
                        && !matches!(self.peek_ahead(1), "else" | ";" | "," | ")")
                }
                "{" => {
                    braces += 1;
                    false
                }
                ";" if braces == 0 => {
                    semicolons -= 1;
                    semicolons < 0 && self.peek_ahead(1) != "else"
                }
                _ => false,
            };
            if token.kind == TokenKind::Word && (braces == 0 || self.depth == 0) {
                self.doubtful.insert(token.symbol);
            }
            self.advance();
            if ends && is_past_fault {
                return;
            }
        }
    }
}
