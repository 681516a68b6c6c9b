//! The OpenCL C 1.2 front end: source files in, one IR function for each kernel out.
//!
//! `preprocess` makes tokens, `parse` a syntax tree, `check` a typed tree, and `lower` the IR, with
//! every call inlined. Files are read only through the caller's [`Loader`]. Whatever the input,
//! [`translate`] returns promptly, with kernels or with errors: see `limits`.

mod ast;
mod builtin;
mod check;
mod fold;
mod limits;
mod literal;
mod lower;
mod operator;
mod options;
mod parse;
mod preprocess;
mod report;
mod scope;
mod source;
#[cfg(test)]
mod tests;
mod token;
mod tree;
pub(crate) mod types;

use std::io::{self, Read};
use std::path::Path;

pub use options::Options;
pub use source::Sources;

use crate::diagnostic::{Diagnostic, Severity};
use crate::ir;
use crate::options::CpuUse;
use report::Diagnostics;

/// Gives the bytes of a file. `NotFound` makes `#include` try its next folder.
pub type Loader<'a> = dyn FnMut(&Path) -> io::Result<Vec<u8>> + Send + 'a;

/// A [`Loader`] for the file system. It stops reading once a file is too large to compile.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Merely opening a FIFO may wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limits::SOURCE_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// What became of one source file.
#[derive(Default)]
pub struct Translation {
    /// Empty if there are errors.
    pub kernels: Vec<Kernel>,
    /// Errors and warnings, in the order of the source.
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Sources,
    pub(crate) types: types::Types,
    pub(crate) symbols: token::Symbols,
    pub(crate) hides_warnings: bool,
}

pub struct Kernel {
    /// In graph form.
    pub function: ir::Function,
    /// For each parameter, the type of its value or of one element.
    pub(crate) elements: Vec<types::Type>,
    /// What its `vc4_cpu` attribute says.
    pub cpu: Option<CpuUse>,
}

/// Translates the file at `path`, and those that it includes.
pub fn translate(path: &Path, options: &Options, loader: &mut Loader) -> Translation {
    let (mut translation, mut report) = (Translation::default(), Diagnostics::default());
    let run = || {
        let text =
            preprocess::preprocess(path, options, loader, &mut translation.sources, &mut report)?;
        let file = parse::parse(&text, &mut report)?;
        let program = check::check(&file, &text, &mut report);
        if !report.has_errors() {
            translation.kernels = lower::lower(&program, &text, options, &mut report);
        }
        (translation.types, translation.symbols) = (program.types, text.symbols);
        Some(())
    };
    if let Err(error) = on_deep_stack(run) {
        report.add(error);
    }
    let is_full = report.is_full();
    translation.diagnostics = report.diagnostics;
    translation
        .diagnostics
        .sort_by_key(|diagnostic| translation.sources.in_bytes(diagnostic.span()));
    if is_full {
        translation
            .diagnostics
            .push(Diagnostic::error(format!("stopped after {} errors", limits::ERRORS)));
    }
    translation.hides_warnings = options.hide_warnings;
    if options.hide_warnings {
        translation.diagnostics.retain(|diagnostic| diagnostic.severity == Severity::Error);
    } else if options.deny_warnings {
        translation.diagnostics.iter_mut().for_each(|warning| warning.severity = Severity::Error);
    }
    if translation.has_errors() {
        translation.kernels.clear();
    }
    translation
}

impl Translation {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }
}

/// Runs `work` on a stack that holds the deepest nesting allowed, whatever the caller's stack is.
pub(crate) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Diagnostic> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(limits::STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|cause| {
            Diagnostic::error(format!("cannot start the compiler's thread: {cause}"))
        })?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
