//! Why a subcommand failed, in rustc's style, and the exit status that says so.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::output;

pub type CommandResult<T = ()> = Result<T, CommandError>;

/// The exit status for a valid kernel that needs the CPU where that is denied, or that a binary
/// has no code for.
pub const UNSUPPORTED: u8 = 3;

pub struct CommandError {
    /// The whole report, `error:` included.
    pub text: String,
    pub status: ExitCode,
}

impl From<vc4_runtime::Error> for CommandError {
    fn from(error: vc4_runtime::Error) -> Self {
        match error.kind() {
            vc4_runtime::ErrorKind::Unsupported => {
                Self { status: UNSUPPORTED.into(), ..Self::new(error) }
            }
            _ => Self::new(error),
        }
    }
}

impl CommandError {
    pub fn new(message: impl Display) -> Self {
        Self { text: format!("error: {message}"), status: ExitCode::FAILURE }
    }

    /// An error that points at some bytes of a source file.
    pub fn at(path: &Path, source: &str, span: Range<usize>, message: &str) -> Self {
        let snippet = Snippet::source(source)
            .path(path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(span));
        let text =
            Renderer::plain().render(&[Level::ERROR.primary_title(message).element(snippet)]);
        Self { text, status: ExitCode::FAILURE }
    }

    pub fn report(self) -> ExitCode {
        output::tell(&self.text);
        self.status
    }
}
