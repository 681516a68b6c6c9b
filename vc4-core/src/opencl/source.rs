//! The text of every file read, what a [`Span`] means in it, and diagnostics drawn on it.
//!
//! The files are numbered as one run of bytes, and a span holds its start and its length; one that is
//! too long is cut short, which only shortens an underline. Spans in the IR count tokens instead, so
//! that a binary does not depend on the bytes in comments.

use std::collections::HashMap;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::token::TokenRange;
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::interface::Location;

const COUNTS_TOKENS: u32 = 1 << 31;
const LENGTH_BITS: u32 = 9;
const MAX_LENGTH: u32 = (1 << LENGTH_BITS) - 1;
/// How much of a line is shown on each side of a label, so that a huge line costs no time.
const CONTEXT_BYTES: usize = 400;
const MAX_MESSAGE_BYTES: usize = 1000;

const _: () = assert!(super::limits::SOURCE_BYTES <= (COUNTS_TOKENS >> LENGTH_BITS) as usize);

pub fn span(start: u32, end: u32) -> Span {
    Span(start << LENGTH_BITS | (end - start).min(MAX_LENGTH))
}

pub fn of_tokens(at: TokenRange) -> Span {
    Span(COUNTS_TOKENS | span(at.first, at.last).0)
}

fn start(span: Span) -> u32 {
    span.0 >> LENGTH_BITS
}

fn end(span: Span) -> u32 {
    start(span) + (span.0 & MAX_LENGTH)
}

/// From the start of `first` to the end of `last`, if that is later.
pub fn join(first: Span, last: Span) -> Span {
    span(start(first), end(first).max(end(last)))
}

pub fn contains(outer: Span, inner: Span) -> bool {
    start(outer) <= start(inner) && end(inner) <= end(outer)
}

/// The files that a compilation read.
#[derive(Default)]
pub struct Sources {
    files: Vec<SourceFile>,
    by_short_name: HashMap<String, usize>,
    /// The bytes of each preprocessed token.
    pub(super) tokens: Vec<Span>,
}

struct SourceFile {
    /// Its path, for diagnostics.
    name: String,
    /// What a [`Location`] calls it. It is unique, and says nothing of where the build ran.
    short_name: String,
    text: String,
    start: u32,
    /// Offsets in `text`.
    line_starts: Vec<usize>,
}

impl Sources {
    /// Where the next file will start.
    pub(super) fn end(&self) -> u32 {
        self.files.last().map_or(0, |last| last.start + last.text.len() as u32 + 1)
    }

    pub(super) fn add(&mut self, name: String, short_name: &str, text: String) {
        let mut short_name = short_name.to_owned();
        if self.by_short_name.contains_key(&short_name) {
            short_name += &format!(" (file {})", self.files.len());
        }
        self.by_short_name.insert(short_name.clone(), self.files.len());
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        let line_starts = line_starts.collect();
        self.files.push(SourceFile { name, short_name, text, start: self.end(), line_starts });
    }

    /// The same place, counted in bytes.
    pub(super) fn in_bytes(&self, span: Span) -> Span {
        let index = Span(span.0 & !COUNTS_TOKENS);
        match self.tokens.get(start(index) as usize..=end(index) as usize) {
            Some([first, .., last] | [first @ last]) if index != span => join(*first, *last),
            _ => span,
        }
    }

    /// The span's file, and its offset there.
    fn find(&self, span: Span) -> Option<(&SourceFile, usize)> {
        let span = self.in_bytes(span);
        let after = self.files.partition_point(|file| file.start <= start(span));
        let file = &self.files[after.checked_sub(1)?];
        let offset = (start(span) - file.start) as usize;
        (offset <= file.text.len()).then(|| (file, file.text.floor_char_boundary(offset)))
    }

    pub(super) fn line(&self, span: Span) -> usize {
        self.find(span).map_or(0, |(file, offset)| file.line(offset))
    }

    /// Where a span starts.
    pub fn locate(&self, span: Span) -> Option<Location> {
        let (file, offset) = self.find(span)?;
        let line = file.line(offset);
        let before = &file.text[file.line_starts[line - 1]..offset];
        let characters =
            if before.len() > CONTEXT_BYTES { before.len() } else { before.chars().count() };
        Some(Location {
            file: file.short_name.clone(),
            line: line as u32,
            column: characters as u32 + 1,
        })
    }

    /// The text of a location's line.
    pub fn line_text(&self, location: &Location) -> Option<&str> {
        let file = &self.files[*self.by_short_name.get(&location.file)?];
        let start = *file.line_starts.get((location.line as usize).checked_sub(1)?)?;
        file.text[start..].lines().next()
    }

    /// A diagnostic in rustc's style, with no final newline.
    pub fn render(&self, diagnostic: &Diagnostic, colour: bool) -> String {
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let title = level.primary_title(shortened(&diagnostic.message));
        let mut group = annotate_snippets::Group::with_title(title);
        let labels: Vec<_> = (diagnostic.labels.iter().enumerate())
            .filter_map(|(i, (span, text))| {
                let span = self.in_bytes(*span);
                let (file, offset) = self.find(span)?;
                let end = file.text.floor_char_boundary(offset + (span.0 & MAX_LENGTH) as usize);
                let kind = if i == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                Some((file, offset..end, kind, shortened(text)))
            })
            .collect();
        let mut rest = &labels[..];
        while let [(file, first, ..), ..] = rest {
            let is_near = |(other, range, ..): &&(&SourceFile, std::ops::Range<usize>, _, _)| {
                other.start == file.start && range.start.abs_diff(first.start) < 10 * CONTEXT_BYTES
            };
            let near;
            (near, rest) = rest.split_at(rest.iter().take_while(is_near).count());
            let from = near.iter().fold(first.start, |from, label| from.min(label.1.start));
            let to = near.iter().fold(first.end, |to, label| to.max(label.1.end));
            let shown = file.lines_around(from, to);
            let annotations = near.iter().map(|(_, range, kind, text)| {
                let range = range.start - shown.start..range.end - shown.start;
                kind.span(range).label(Some(*text).filter(|text| !text.is_empty()))
            });
            let snippet = Snippet::source(&file.text[shown.clone()]).line_start(file.line(from));
            group = group.element(snippet.path(file.name.as_str()).annotations(annotations));
        }
        let help = diagnostic.help.as_deref().map(|help| Level::HELP.message(shortened(help)));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group.elements(help)])
    }
}

impl SourceFile {
    /// Counted from 1.
    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    fn lines_around(&self, from: usize, to: usize) -> std::ops::Range<usize> {
        let start =
            self.line_starts[self.line(from) - 1].max(from.saturating_sub(10 * CONTEXT_BYTES));
        let end = self.line_starts.get(self.line(to)).map_or(self.text.len(), |next| next - 1);
        self.text.floor_char_boundary(start)
            ..self.text.floor_char_boundary(end.min(to + CONTEXT_BYTES))
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)]
}
