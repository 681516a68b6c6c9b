//! Gathers the diagnostics of the stages after the preprocessor, which know places as [`TokenRange`]s.

use super::token::{Symbol, Symbols, Token, TokenRange};
use super::{limits, source};
use crate::diagnostic::{Diagnostic, Severity, Span};

/// The preprocessor's output.
#[derive(Default)]
pub struct Preprocessed {
    /// Those of each unit, which end with a `TokenKind::End`.
    pub tokens: Vec<Token>,
    pub symbols: Symbols,
}

impl Preprocessed {
    pub fn name(&self, symbol: Symbol) -> &str {
        self.symbols.text(symbol)
    }

    /// The tokens, with nothing between them.
    pub fn spelling(&self, at: TokenRange) -> String {
        let tokens = &self.tokens[at.first as usize..=at.last as usize];
        tokens.iter().map(|token| self.name(token.symbol)).collect()
    }

    pub fn span(&self, at: TokenRange) -> Span {
        source::of_tokens(at)
    }

    /// Adds a label, and another in the macro that the code came from, if it came from one.
    pub fn label(
        &self,
        diagnostic: Diagnostic,
        at: TokenRange,
        text: impl Into<String>,
    ) -> Diagnostic {
        let first = self.tokens[at.first as usize];
        let span = source::join(first.span, self.tokens[at.last as usize].span);
        let diagnostic = diagnostic.label(span, text);
        if source::contains(first.span, first.written) || !source::contains(first.span, span) {
            return diagnostic;
        }
        diagnostic.label(first.written, "from this macro")
    }

    pub fn error(&self, at: TokenRange, message: impl Into<String>) -> Diagnostic {
        self.label(Diagnostic::error(message), at, "")
    }

    pub fn warning(&self, at: TokenRange, message: impl Into<String>) -> Diagnostic {
        self.label(Diagnostic::warning(message), at, "")
    }
}

/// Holds up to `limits::ERRORS` errors and as many warnings, without repeats.
#[derive(Default)]
pub struct Diagnostics {
    pub diagnostics: Vec<Diagnostic>,
    errors: usize,
}

impl Diagnostics {
    pub fn add(&mut self, diagnostic: Diagnostic) {
        let is_error = diagnostic.severity == Severity::Error;
        let count = if is_error { self.errors } else { self.diagnostics.len() - self.errors };
        let repeats = |earlier: &Diagnostic| {
            earlier.span() == diagnostic.span() && earlier.message == diagnostic.message
        };
        if count < limits::ERRORS && !self.diagnostics.iter().any(repeats) {
            self.errors += usize::from(is_error);
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether further errors would be dropped, so that there is no point in going on.
    pub fn is_full(&self) -> bool {
        self.errors >= limits::ERRORS
    }
}

pub fn wrong_count(callee: &str, wanted: usize, given: usize) -> String {
    let (plural, verb) =
        (if wanted == 1 { "" } else { "s" }, if given == 1 { "was" } else { "were" });
    format!("{callee} takes {wanted} argument{plural} but {given} {verb} given")
}
