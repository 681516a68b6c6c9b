//! Finds included files, and turns a file's bytes into tokens, once.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Preprocessor, Result, error, lex, macros, too_many_tokens};
use crate::diagnostic::{Diagnostic, Span};
use crate::opencl::limits;
use crate::opencl::token::{Symbol, Token, TokenKind};

pub struct LexedFile {
    path: PathBuf,
    /// Its name as a string, for `__FILE__`.
    pub name: Symbol,
    tokens: Rc<[Token]>,
    /// It has `#pragma once`, or is wrapped in `#ifndef guard`: neither need be read again.
    pub once: bool,
    pub guard: Option<Symbol>,
}

pub struct OpenFile {
    pub file: usize,
    pub tokens: Rc<[Token]>,
    pub next: usize,
    /// How many conditionals were open before it.
    pub outer_conditionals: usize,
    /// What `#line` has added to `__LINE__`, and made of `__FILE__`.
    pub line_shift: i64,
    pub renamed: Option<Symbol>,
}

impl Preprocessor<'_, '_> {
    pub(super) fn include(&mut self, directive: Token, operands: &[Token]) -> Result<()> {
        let span = operands.first().unwrap_or(&directive).span;
        let operands = match operands.first() {
            Some(first) if first.kind == TokenKind::Word => self.expand_operands(operands, span)?,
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
        let (name, mut tried) = (name.replace('\\', "/"), Vec::new());
        for folder in self.folders(spelled.starts_with('"'), span)? {
            self.spend(limits::STEPS_PER_PATH + name.len(), span)?;
            let path: PathBuf = folder.join(&name).components().collect();
            if let Some(file) = self.load(&path, &name, span)? {
                let LexedFile { once, guard, .. } = self.files[file];
                if !once && !guard.is_some_and(|guard| self.macros.is_defined(guard)) {
                    self.enter(file);
                }
                return Ok(());
            }
            tried.push(format!("`{}`", path.display()));
        }
        let missing = error(span, format!("cannot find the included file `{name}`"));
        Err(missing.help(format!("name its folder with `-I`; it is not {}", tried.join(" or "))))
    }

    /// Where to search: beside the including file and then by `-I`, or for a `<file>` the other way
    /// round; and then beside the files that included that one.
    fn folders(&mut self, is_quoted: bool, span: Span) -> Result<Vec<PathBuf>> {
        let beside = self.open.iter().rev().filter_map(|open| self.files[open.file].path.parent());
        let mut folders: Vec<PathBuf> = beside.map(Path::to_owned).collect();
        let position = usize::from(is_quoted).min(folders.len());
        folders.splice(position..position, self.options.include_folders.iter().cloned());
        self.spend(limits::STEPS_PER_PATH * folders.len(), span)?;
        folders.dedup();
        Ok(folders)
    }

    /// The file at `path`, if there is one. `name` is how the `#include` spells it.
    fn load(&mut self, path: &Path, name: &str, span: Span) -> Result<Option<usize>> {
        if let Some(&known) = self.file_by_path.get(path) {
            return Ok(known);
        }
        // `a/../x.h` is `x.h`, and `#pragma once` must hold for both.
        if let Some(&file) = self.file_by_normal_path.get(&lexically_normal(path))
            && self.files[file].once
        {
            return Ok(Some(file));
        }
        match (self.loader)(path) {
            Ok(bytes) => {
                let name = if Path::new(name).is_absolute() { &last_name(path) } else { name };
                self.add_source(path, name, &bytes).map(Some)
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

    /// `short_name` is what binaries and `__FILE__` call the file, wherever its folder is.
    pub(super) fn add_source(
        &mut self,
        path: &Path,
        short_name: &str,
        bytes: &[u8],
    ) -> Result<usize> {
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
        let tokens = lex::lex(&text, base, &mut self.symbols, limits::TOKENS - self.tokens_read);
        self.sources.add(name, short_name, text);
        let tokens = tokens.map_err(|fault| match fault {
            lex::Error::UnclosedComment(span) => error(span, "this comment is never closed"),
            lex::Error::TooManyTokens(span) => too_many_tokens(span),
        })?;
        self.tokens_read += tokens.len();
        self.files.push(LexedFile {
            path: path.into(),
            name: self.symbols.intern(&macros::quoted(short_name)),
            tokens: tokens.into(),
            once: false,
            guard: None,
        });
        let file = self.files.len() - 1;
        self.file_by_path.insert(path.into(), Some(file));
        self.file_by_normal_path.insert(lexically_normal(path), file);
        Ok(file)
    }

    pub(super) fn enter(&mut self, file: usize) {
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
}

pub fn last_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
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
