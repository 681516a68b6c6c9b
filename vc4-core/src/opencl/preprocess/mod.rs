//! The C99 preprocessor: files and options in, one list of tokens out.
//!
//! This file reads files and obeys directives, `macros` defines and expands macros, and `condition`
//! evaluates `#if`. Every token read or copied is a step, so one limit bounds time and memory.

mod condition;
mod lex;
mod macros;
mod predefined;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::options::Options;
use super::report::{Report, Text};
use super::source::{self, Sources};
use super::token::{Kind, Symbol, Symbols, Token};
use super::{Loader, limits};
use crate::diagnostic::{Diagnostic, Span};

/// Returns `None` after an error that makes the rest meaningless, such as a missing header.
pub fn preprocess(
    path: &Path,
    options: &Options,
    loader: &mut Loader,
    sources: &mut Sources,
    report: &mut Report,
) -> Option<Text> {
    let mut preprocessor = Preprocessor {
        options,
        loader,
        sources,
        report,
        symbols: Symbols::default(),
        files: Vec::new(),
        file_by_path: HashMap::new(),
        open: Vec::new(),
        conditionals: Vec::new(),
        macros: macros::Table::default(),
        output: Vec::new(),
        steps: 0,
    };
    match preprocessor.run(path) {
        Ok(()) => Some(Text { tokens: preprocessor.output, symbols: preprocessor.symbols }),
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
    report: &'a mut Report,
    symbols: Symbols,
    files: Vec<File>,
    /// `None` for a path that was tried and does not exist.
    file_by_path: HashMap<PathBuf, Option<usize>>,
    /// The files being read, innermost last.
    open: Vec<OpenFile>,
    conditionals: Vec<Conditional>,
    macros: macros::Table,
    output: Vec<Token>,
    steps: usize,
}

struct File {
    path: PathBuf,
    tokens: Rc<[Token]>,
    /// It has `#pragma once`, or is wrapped in `#ifndef guard`: neither need be read again.
    once: bool,
    guard: Option<Symbol>,
}

struct OpenFile {
    file: usize,
    tokens: Rc<[Token]>,
    next: usize,
    /// How many conditionals were open before it.
    outer_conditionals: usize,
    /// What `#line` has added to `__LINE__`, and made of `__FILE__`.
    line_shift: i64,
    renamed: Option<Symbol>,
}

struct Conditional {
    span: Span,
    /// The `NAME` of an `#ifndef NAME` that begins its file and has no other branch.
    guard: Option<Symbol>,
    is_active: bool,
    /// No later branch may be taken.
    is_decided: bool,
    has_else: bool,
}

impl Preprocessor<'_, '_> {
    fn run(&mut self, path: &Path) -> Result<()> {
        let bytes = (self.loader)(path).map_err(|cause| {
            Diagnostic::error(format!("cannot read `{}`: {cause}", path.display()))
        })?;
        let main = self.add_source(path, &bytes)?;
        self.enter(main);
        let command_line =
            self.add_source(Path::new("<options>"), self.options.directives().as_bytes())?;
        self.enter(command_line);
        let predefined = self
            .add_source(Path::new("<predefined>"), predefined::source(self.options).as_bytes())?;
        self.enter(predefined);

        let mut length = 0;
        while let Some(token) = self.next_expanded()? {
            // Later stages work on each byte of a string, and read a long name at each use.
            length += 1 + self.text(token).len() / if token.kind == Kind::String { 1 } else { 32 };
            if token.symbol == Symbol::PRAGMA {
                self.pragma_operator(token)?;
            } else if length < limits::TOKENS {
                self.output.push(token);
            } else {
                return Err(too_many_tokens(token.span));
            }
        }
        let end = self.output.last().map_or(source::span(0, 0), |last| last.span);
        self.output.push(Token::new(Kind::End, Symbol::EMPTY, end));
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
                format!("macros and includes expand past the limit of {limit} tokens"),
            ));
        }
        Ok(())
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

    fn add_source(&mut self, path: &Path, bytes: &[u8]) -> Result<usize> {
        let name = path.display().to_string();
        let base = self.sources.end();
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(limits::SOURCE_BYTES)]);
        if base as usize + text.len() >= limits::SOURCE_BYTES {
            let limit = limits::SOURCE_BYTES >> 20;
            return Err(Diagnostic::error(format!(
                "`{name}` takes the source past the limit of {limit} MiB"
            )));
        }
        // A final NUL is how a C string ends, and some tools save it.
        let text = text.trim_end_matches('\0');
        if text.contains('\0') {
            let error =
                Diagnostic::error(format!("`{name}` holds NUL bytes: it is UTF-16, or not text"));
            return Err(error.help("save the file as UTF-8"));
        }
        let text =
            text.trim_start_matches(lex::BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n");
        let tokens = lex::lex(&text, base, &mut self.symbols, limits::TOKENS);
        self.sources.add(name, text);
        let tokens = tokens.map_err(|fault| match fault {
            lex::Error::UnclosedComment(span) => error(span, "this comment is never closed"),
            lex::Error::TooManyTokens(span) => too_many_tokens(span),
        })?;
        self.files.push(File {
            path: path.into(),
            tokens: tokens.into(),
            once: false,
            guard: None,
        });
        self.file_by_path.insert(path.into(), Some(self.files.len() - 1));
        Ok(self.files.len() - 1)
    }

    fn enter(&mut self, file: usize) {
        let (tokens, outer_conditionals) =
            (self.files[file].tokens.clone(), self.conditionals.len());
        self.open.push(OpenFile {
            file,
            tokens,
            next: 0,
            outer_conditionals,
            line_shift: 0,
            renamed: None,
        });
    }

    fn is_active(&self) -> bool {
        self.conditionals.last().is_none_or(|conditional| conditional.is_active)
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
                self.spend(1 + length, token.span)?;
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

    fn directive(
        &mut self,
        name: Token,
        operands: &[Token],
        begins_file: bool,
        ends_file: bool,
    ) -> Result<()> {
        match self.text(name) {
            "if" | "ifdef" | "ifndef" => {
                let is_guard = begins_file && self.text(name) == "ifndef";
                let guard = operands.first().filter(|_| is_guard).map(|name| name.symbol);
                let is_skipped = !self.is_active();
                let is_active = !is_skipped && self.test(name, operands)?;
                let is_decided = is_active || is_skipped;
                self.conditionals.push(Conditional {
                    span: name.span,
                    guard,
                    is_active,
                    is_decided,
                    has_else: false,
                });
                Ok(())
            }
            "elif" | "else" | "endif" => self.continue_conditional(name, operands, ends_file),
            _ if !self.is_active() => Ok(()),
            "define" => self.define(name, operands).or_else(|fault| self.report(fault)),
            "undef" => match macros::name_operand(name, operands) {
                Ok(name) => {
                    self.macros.undefine(name.symbol);
                    Ok(())
                }
                Err(fault) => self.report(fault),
            },
            "include" => self.include(name, operands),
            "pragma" => self.pragma(operands),
            "line" => {
                let operands = self.expand_all(operands, name.span)?;
                self.renumber(name, &operands)
            }
            _ if name.kind == Kind::Number => self.renumber(name, &[&[name], operands].concat()),
            "error" => self.report(error(name.span, format!("#error {}", self.spell(operands)))),
            "warning" => {
                let warning = Diagnostic::warning(format!("#warning {}", self.spell(operands)));
                self.report.add(warning.label(name.span, ""));
                Ok(())
            }
            other => self.report(error(name.span, format!("unknown directive `#{other}`"))),
        }
    }

    fn test(&mut self, directive: Token, operands: &[Token]) -> Result<bool> {
        match self.text(directive) {
            "if" | "elif" => self.condition(directive, operands),
            other => {
                let name = macros::name_operand(directive, operands)?;
                Ok(self.macros.is_defined(name.symbol) == (other == "ifdef"))
            }
        }
    }

    fn continue_conditional(
        &mut self,
        name: Token,
        operands: &[Token],
        ends_file: bool,
    ) -> Result<()> {
        let (file, outer) =
            self.open.last().map_or((0, 0), |open| (open.file, open.outer_conditionals));
        let is_in_file = self.conditionals.len() > outer;
        let Some(mut conditional) = self.conditionals.pop_if(|_| is_in_file) else {
            return self.report(error(name.span, format!("`#{}` without `#if`", self.text(name))));
        };
        if self.text(name) == "endif" {
            if ends_file {
                self.files[file].guard = conditional.guard;
            }
            return Ok(());
        }
        if conditional.has_else {
            self.report(error(name.span, format!("`#{}` after `#else`", self.text(name))))?;
        }
        conditional.guard = None;
        conditional.has_else = self.text(name) == "else";
        conditional.is_active =
            !conditional.is_decided && (conditional.has_else || self.test(name, operands)?);
        conditional.is_decided |= conditional.is_active;
        self.conditionals.push(conditional);
        Ok(())
    }

    fn include(&mut self, directive: Token, operands: &[Token]) -> Result<()> {
        let span = operands.first().unwrap_or(&directive).span;
        let operands = match operands.first() {
            Some(first) if first.kind == Kind::Word => self.expand_all(operands, span)?,
            _ => operands.to_vec(),
        };
        let spelled = self.spell(&operands);
        let between = |open, close| Some(spelled.strip_prefix(open)?.split_once(close)?.0);
        let Some(name) = between('"', '"').or(between('<', '>')) else {
            return Err(error(span, "`#include` needs a \"file\" or a <file>"));
        };
        if self.open.len() >= limits::INCLUDE_DEPTH {
            return Err(error(
                span,
                format!("includes nest past the limit of {}", limits::INCLUDE_DEPTH),
            ));
        }

        // Beside the including file, then `-I`, then beside the files that included that one.
        let beside = self.open.iter().rev().filter_map(|open| self.files[open.file].path.parent());
        let mut folders: Vec<&Path> = beside.collect();
        let position = usize::from(spelled.starts_with('"')).min(folders.len());
        folders
            .splice(position..position, self.options.include_folders.iter().map(PathBuf::as_path));
        folders.dedup();
        let name = name.replace('\\', "/");
        let paths: Vec<PathBuf> =
            folders.iter().map(|folder| folder.join(&name).components().collect()).collect();
        for path in &paths {
            self.spend(path.as_os_str().len(), span)?;
            if let Some(file) = self.load(path, span)? {
                let File { once, guard, .. } = self.files[file];
                if !once && !guard.is_some_and(|guard| self.macros.is_defined(guard)) {
                    self.enter(file);
                }
                return Ok(());
            }
        }
        let tried: Vec<String> =
            paths.iter().take(8).map(|path| format!("`{}`", path.display())).collect();
        let missing = error(span, format!("cannot find the included file `{name}`"));
        Err(missing.help(format!("name its folder with `-I`; it is not {}", tried.join(" or "))))
    }

    fn load(&mut self, path: &Path, span: Span) -> Result<Option<usize>> {
        if let Some(&known) = self.file_by_path.get(path) {
            return Ok(known);
        }
        match (self.loader)(path) {
            Ok(bytes) => {
                // `a/../x.h` is `x.h`, and `#pragma once` must hold for both.
                let is_same = |file: &File| {
                    file.once && lexically_normal(&file.path) == lexically_normal(path)
                };
                self.spend(self.files.len(), span)?;
                match self.files.iter().position(is_same) {
                    Some(file) => Ok(Some(file)),
                    None => self.add_source(path, &bytes).map(Some),
                }
            }
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                self.file_by_path.insert(path.into(), None);
                Ok(None)
            }
            Err(cause) => Err(error(span, format!("cannot read `{}`: {cause}", path.display()))),
        }
    }

    /// Pragmas other than these are ignored, as C allows. The extensions that we have are always on.
    fn pragma(&mut self, operands: &[Token]) -> Result<()> {
        let Some((&name, rest)) = operands.split_first() else { return Ok(()) };
        match self.text(name) {
            "once" => {
                if let Some(open) = self.open.last() {
                    self.files[open.file].once = true;
                }
            }
            "OPENCL" => {
                if let [kind, extension, _, action] = *rest
                    && self.text(kind) == "EXTENSION"
                    && self.text(action) != "disable"
                    && !predefined::EXTENSIONS.contains(&self.text(extension))
                {
                    let message =
                        format!("the extension `{}` is not supported", self.text(extension));
                    self.report.add(Diagnostic::warning(message).label(extension.span, ""));
                }
            }
            "unroll" | "nounroll" => {
                let count = self.expand_all(rest, name.span)?;
                self.output.push(Token { kind: Kind::Unroll, ..name });
                self.output.extend(count);
                if self.output.len() > limits::TOKENS {
                    return Err(too_many_tokens(name.span));
                }
                self.output.push(Token::new(Kind::PragmaEnd, Symbol::EMPTY, name.span));
            }
            _ => {}
        }
        Ok(())
    }

    /// `_Pragma("...")`
    fn pragma_operator(&mut self, keyword: Token) -> Result<()> {
        let operands = [self.next_expanded()?, self.next_expanded()?, self.next_expanded()?];
        let text = match operands {
            [Some(open), Some(text), Some(close)]
                if (open.symbol, text.kind, close.symbol)
                    == (Symbol::OPEN, Kind::String, Symbol::CLOSE) =>
            {
                self.text(text)
            }
            _ => return Err(error(keyword.span, "`_Pragma` needs a string in parentheses")),
        };
        let text = text[1..text.len() - 1].to_owned();
        let tokens = self.lex_made_text(&text, keyword)?;
        self.pragma(&tokens)
    }

    /// `#line` changes `__LINE__` and `__FILE__`. Errors still show the real place, with its text.
    fn renumber(&mut self, directive: Token, operands: &[Token]) -> Result<()> {
        let Some(line) = operands.first().and_then(|&line| self.text(line).parse::<u32>().ok())
        else {
            return self.report(error(directive.span, "`#line` needs a line number"));
        };
        let next_line = self.line_of(directive.span) + 1;
        if let Some(open) = self.open.last_mut() {
            open.line_shift += i64::from(line) - next_line;
            let name = operands.get(1).filter(|name| name.kind == Kind::String);
            open.renamed = name.map(|name| name.symbol).or(open.renamed);
        }
        Ok(())
    }

    fn line_of(&self, span: Span) -> i64 {
        self.sources.line(span) as i64 + self.open.last().map_or(0, |open| open.line_shift)
    }
}

fn too_many_tokens(span: Span) -> Diagnostic {
    error(span, format!("the program is longer than the limit of {} tokens", limits::TOKENS))
}

fn lexically_normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            std::path::Component::CurDir => {}
            std::path::Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}
