//! The OpenCL C 1.2 front end: source files in, one IR function for each kernel out.
//!
//! `preprocess` makes tokens, `parse` a syntax tree and `check` a typed tree. `link` joins several
//! files, and `lower` makes the IR, with every call inlined.
//!
//! Files are read only through the caller's [`Loader`]. Whatever the input,
//! [`translate`] returns promptly, with kernels or with errors: see `limits`.

mod ast;
mod builtin;
mod check;
mod fold;
mod limits;
mod link;
mod literal;
mod lower;
mod operator;
mod options;
mod parameter;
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
pub use parameter::{Binding, Declared};
pub use preprocess::EXTENSIONS;
pub use source::Sources;
pub use types::AddressSpace;

use crate::diagnostic::{Diagnostic, Severity};
use crate::ir;
use crate::options::CpuUse;
use report::{Diagnostics, Preprocessed};
use tree::TranslationUnit;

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
    /// The qualifiers of each parameter.
    pub declared: Vec<Declared>,
    /// Its standard attributes, as they are written.
    pub attributes: Vec<String>,
    /// The size of its `local` variables.
    pub local_bytes: u32,
    /// The size of those private variables that are too large for registers.
    pub private_bytes: u32,
    /// What its `vc4_cpu` attribute says.
    pub cpu: Option<CpuUse>,
}

/// A source file, which is preprocessed and checked by itself.
pub struct Unit<'a> {
    pub path: &'a Path,
    pub options: &'a Options,
    pub loader: &'a mut Loader<'a>,
}

/// Which kernels a translation is to give.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// None, so a function may be declared and not defined.
    Nothing,
    All,
    /// The kernel of this name, with a binding for each parameter.
    One(&'a str, &'a [Binding]),
}

/// Translates the file at `path`, and those that it includes.
pub fn translate(path: &Path, options: &Options, loader: &mut Loader) -> Translation {
    translate_units(&mut [Unit { path, options, loader: &mut |path| loader(path) }], Wanted::All)
}

/// Translates files that may use one another's functions and constants.
pub fn translate_units(units: &mut [Unit], wanted: Wanted) -> Translation {
    let (mut translation, mut report) = (Translation::default(), Diagnostics::default());
    let first = units.first().map(|unit| unit.options.clone()).unwrap_or_default();
    let options = &units.iter().fold(first, |all, unit| all.linked_with(unit.options));
    let run = || {
        let (mut text, mut program) = (Preprocessed::default(), TranslationUnit::default());
        for Unit { path, options, loader } in units {
            let (first, sources) = (text.tokens.len(), &mut translation.sources);
            text = preprocess::preprocess(text, path, options, loader, sources, &mut report)?;
            let file = parse::parse(&text, first, &mut report)?;
            program = check::check(program, &file, &text, &mut report);
        }
        if !report.has_errors() {
            link::link(&mut program, &text, &mut report);
        }
        if !report.has_errors() {
            translation.kernels = lower::lower(&program, &text, options, wanted, &mut report);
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
