//! Reads and translates an OpenCL C file, and reports what the compiler says of it.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use vc4_core::binary::Program;
use vc4_core::compile;
use vc4_core::diagnostic::Diagnostic;
use vc4_core::opencl::{self, Sources, Translation};

use crate::error::{self, CommandError, CommandResult};
use crate::flags::CompilerFlags;
use crate::{files, output};

/// An OpenCL C file with no errors.
pub struct TranslatedFile {
    pub translation: Translation,
    /// Every file that was read.
    pub paths: Vec<PathBuf>,
}

/// The start of a file: enough to compile it, or to see that it is too long.
pub fn read(path: &Path) -> CommandResult<Vec<u8>> {
    if path == "-" || !path.is_file() {
        return files::read(path);
    }
    opencl::read_file(path)
        .map_err(|error| CommandError::new(format!("cannot read `{}`: {error}", path.display())))
}

impl TranslatedFile {
    /// `text` is what is at `path`. Warnings are printed.
    pub fn translate(path: &Path, text: &[u8], flags: &CompilerFlags) -> CommandResult<Self> {
        let options =
            flags.opencl_options().map_err(|error| failure(&Sources::default(), &[error]))?;
        let mut paths = Vec::new();
        let translation = opencl::translate(path, &options, &mut |wanted| {
            let bytes = if wanted == path { text.to_vec() } else { opencl::read_file(wanted)? };
            paths.push(wanted.to_owned());
            Ok(bytes)
        });
        let mut source = Self { translation, paths };
        source.report()?;
        Ok(source)
    }

    /// Prints the warnings gathered so far, and fails if there are errors.
    pub fn report(&mut self) -> CommandResult {
        let has_errors = self.translation.has_errors();
        let diagnostics = std::mem::take(&mut self.translation.diagnostics);
        let report = failure(&self.translation.sources, &diagnostics);
        if has_errors {
            return Err(report);
        }
        if !diagnostics.is_empty() {
            output::tell(&format!("{}\n", report.text));
        }
        Ok(())
    }

    /// Compiles the kernels. Warnings are printed.
    pub fn compile(&mut self, options: &compile::Options) -> CommandResult<Program> {
        let (program, cpu_needs) = self.translation.compile(options);
        self.report()?;
        self.translation.diagnostics = cpu_needs;
        self.report()
            .map_err(|error| CommandError { status: error::UNSUPPORTED.into(), ..error })?;
        Ok(program)
    }
}

fn failure(sources: &Sources, diagnostics: &[Diagnostic]) -> CommandError {
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let rendered: Vec<String> =
        diagnostics.iter().map(|diagnostic| sources.render(diagnostic, colour)).collect();
    CommandError { text: rendered.join("\n\n"), status: ExitCode::FAILURE }
}
