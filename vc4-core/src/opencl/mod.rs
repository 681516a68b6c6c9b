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

use crate::binary::Program;
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::limits::check_file_size;
use crate::{compile, ir, opt};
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
    hides_warnings: bool,
}

pub struct Kernel {
    /// In graph form.
    pub function: ir::Function,
    /// For each parameter, the type of its value or of one element.
    pub(crate) elements: Vec<types::Type>,
    /// What its `vc4_cpu` attribute says.
    pub cpu: Option<compile::CpuUse>,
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

    /// Compiles the kernels. Those that fail are left out, and their errors join `diagnostics`.
    ///
    /// Also gives a warning or an error for each kernel that will usually need the CPU. `-w` hides
    /// such warnings. `-Werror` leaves them be, since portable programs pass it.
    pub fn compile(&mut self, options: &compile::Options) -> (Program, Vec<Diagnostic>) {
        let (mut program, mut cpu_needs) = (Program::default(), Vec::new());
        if let Err(error) = check_file_size(self.kernels.iter().map(|kernel| &kernel.function)) {
            self.diagnostics.push(error);
            return (program, cpu_needs);
        }
        self.for_each_kernel(|kernel, sources| {
            let options =
                compile::Options { cpu: kernel.cpu.unwrap_or(options.cpu), ..options.clone() };
            let compiled =
                compile::compile(kernel.function.clone(), &options, &|span| sources.locate(span))?;
            cpu_needs.extend(compiled.cpu_need.map(|need| {
                in_kernel(need, kernel)
                    .or_else("accept it with `__attribute__((vc4_cpu(allow)))` on the kernel")
            }));
            program.kernels.push(compiled.kernel);
            Ok(())
        });
        cpu_needs.retain(|need| !self.hides_warnings || need.severity == Severity::Error);
        (program, cpu_needs)
    }

    /// The text of the IR that both targets start from. Errors join `diagnostics`.
    pub fn optimised_ir(&mut self, options: &compile::Options) -> String {
        let mut texts = Vec::new();
        self.for_each_kernel(|kernel, _| {
            texts.push(opt::prepare(kernel.function.clone(), options)?.to_string());
            Ok(())
        });
        texts.join("\n")
    }

    fn for_each_kernel(
        &mut self,
        mut work: impl FnMut(&Kernel, &Sources) -> Result<(), Diagnostic> + Send,
    ) {
        let outcome = on_deep_stack(|| {
            for kernel in &self.kernels {
                let error = work(kernel, &self.sources).err();
                self.diagnostics.extend(error.map(|error| in_kernel(error, kernel)));
            }
        });
        self.diagnostics.extend(outcome.err());
    }
}

/// Points a diagnostic that has no place of its own at the kernel.
fn in_kernel(mut diagnostic: Diagnostic, kernel: &Kernel) -> Diagnostic {
    if diagnostic.span() == Span::NONE {
        diagnostic.labels.insert(0, (kernel.function.span, "in this kernel".into()));
    }
    diagnostic
}

/// Runs `work` on a stack that holds the deepest nesting allowed, whatever the caller's stack is.
fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Diagnostic> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(limits::STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|cause| {
            Diagnostic::error(format!("cannot start the compiler's thread: {cause}"))
        })?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
