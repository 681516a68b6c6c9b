//! The C99 preprocessor: files and options in, one list of tokens out.
//!
//! `files` finds and reads files, `directive` obeys the lines that start with `#`, `macros` defines
//! and expands macros, and `condition` evaluates `#if`. All work counts as steps, so one limit bounds
//! time and memory.

mod condition;
mod directive;
mod files;
mod lex;
mod macros;
mod predefined;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::options::Options;
use super::report::{Diagnostics, Preprocessed};
use super::source::{self, Sources};
use super::token::{Symbol, Symbols, Token, TokenKind};
use super::{Loader, limits};
use crate::diagnostic::{Diagnostic, Span};
use directive::Conditional;
use files::{LexedFile, OpenFile};
pub use predefined::EXTENSIONS;

/// Adds a unit's tokens to those of the `earlier` ones.
///
/// Returns `None` after an error that makes the rest meaningless, such as a missing header.
pub fn preprocess(
    earlier: Preprocessed,
    path: &Path,
    options: &Options,
    loader: &mut Loader,
    sources: &mut Sources,
    report: &mut Diagnostics,
) -> Option<Preprocessed> {
    let mut preprocessor = Preprocessor {
        options,
        loader,
        sources,
        report,
        symbols: earlier.symbols,
        files: Vec::new(),
        file_by_path: HashMap::new(),
        file_by_normal_path: HashMap::new(),
        open: Vec::new(),
        conditionals: Vec::new(),
        macros: macros::MacroTable::default(),
        output: earlier.tokens,
        tokens_read: 0,
        steps: 0,
    };
    match preprocessor.run(path) {
        Ok(()) => Some(Preprocessed { tokens: preprocessor.output, symbols: preprocessor.symbols }),
        Err(fatal) => {
            report.add(fatal);
            None
        }
    }
}

/// An `Err` ends preprocessing. Lesser errors go through `Preprocessor::report`.
type Result<T> = std::result::Result<T, Diagnostic>;

fn error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).label(span, "")
}

struct Preprocessor<'a, 'l> {
    options: &'a Options,
    loader: &'a mut Loader<'l>,
    sources: &'a mut Sources,
    report: &'a mut Diagnostics,
    symbols: Symbols,
    files: Vec<LexedFile>,
    /// `None` for a path that was tried and does not exist.
    file_by_path: HashMap<PathBuf, Option<usize>>,
    /// The same without `..`, which a symbolic link may make another file.
    file_by_normal_path: HashMap<PathBuf, usize>,
    /// The files being read, innermost last.
    open: Vec<OpenFile>,
    conditionals: Vec<Conditional>,
    macros: macros::MacroTable,
    output: Vec<Token>,
    tokens_read: usize,
    steps: usize,
}

impl Preprocessor<'_, '_> {
    fn run(&mut self, path: &Path) -> Result<()> {
        let bytes = (self.loader)(path).map_err(|cause| {
            Diagnostic::error(format!("cannot read `{}`: {cause}", path.display()))
        })?;
        let (options, predefined) = (self.options.directives(), predefined::source(self.options));
        for (path, bytes) in [
            (path, &bytes[..]),
            (Path::new("<options>"), options.as_bytes()),
            (Path::new("<predefined>"), predefined.as_bytes()),
        ] {
            let file = self.add_source(path, &files::last_name(path), bytes)?;
            self.enter(file);
        }

        let mut length = self.output.len();
        while let Some(token) = self.next_expanded()? {
            // Later stages work on each byte of a string, and read a long name at each use.
            length +=
                1 + self.text(token).len() / if token.kind == TokenKind::String { 1 } else { 32 };
            if token.symbol == Symbol::PRAGMA {
                self.pragma_operator(token)?;
            } else if length < limits::TOKENS {
                self.output.push(token);
            } else {
                return Err(too_many_tokens(token.span));
            }
        }
        let end = self.output.last().map_or(source::span(0, 0), |last| last.span);
        self.output.push(Token::new(TokenKind::End, Symbol::EMPTY, end));
        self.sources.tokens = self.output.iter().map(|token| token.span).collect();
        Ok(())
    }

    fn report(&mut self, diagnostic: Diagnostic) -> Result<()> {
        if self.report.is_full() {
            return Err(diagnostic);
        }
        self.report.add(diagnostic);
        Ok(())
    }

    fn spend(&mut self, steps: usize, span: Span) -> Result<()> {
        self.steps += steps;
        if self.steps > limits::PREPROCESSOR_STEPS {
            let limit = limits::PREPROCESSOR_STEPS;
            return Err(error(
                span,
                format!("macros and includes expand past the limit of {limit} steps"),
            ));
        }
        Ok(())
    }

    /// Counts the bytes of a directive's operands, which may be read again and again.
    fn spend_on_text(&mut self, tokens: &[Token], span: Span) -> Result<()> {
        let bytes: usize = tokens.iter().map(|&token| self.text(token).len()).sum();
        self.spend(bytes / limits::BYTES_PER_STEP, span)
    }

    fn text(&self, token: Token) -> &str {
        self.symbols.text(token.symbol)
    }

    /// Tokens as text, with a space wherever there was any.
    fn spell(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for &token in tokens {
            if text.len() > limits::MADE_TEXT_BYTES {
                break;
            }
            if token.after_space && !text.is_empty() {
                text.push(' ');
            }
            text += self.text(token);
        }
        text
    }

    /// The next token of the source that no directive consumes or skips.
    fn next_from_files(&mut self) -> Result<Option<Token>> {
        while let Some(open) = self.open.last_mut() {
            let Some(&token) = open.tokens.get(open.next) else {
                if let Some(unclosed) = self.conditionals.get(open.outer_conditionals) {
                    return Err(error(unclosed.span, "this conditional has no `#endif`"));
                }
                self.open.pop();
                continue;
            };
            open.next += 1;
            if token.starts_line && token.symbol == Symbol::HASH {
                let (tokens, start) = (open.tokens.clone(), open.next);
                let length = tokens[start..].iter().take_while(|token| !token.starts_line).count();
                open.next += length;
                self.spend(limits::STEPS_PER_EXPANSION + length, token.span)?;
                self.spend_on_text(&tokens[start..start + length], token.span)?;
                if let Some((&name, operands)) = tokens[start..start + length].split_first() {
                    self.directive(name, operands, start == 1, start + length == tokens.len())?;
                }
                continue;
            }
            self.spend(1, token.span)?;
            if self.is_active() {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }
}

fn too_many_tokens(span: Span) -> Diagnostic {
    error(span, format!("the program is longer than the limit of {} tokens", limits::TOKENS))
}
