//! What `vc4 build` and `vc4 run` share: their flags, and compiling an OpenCL C file by them.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use vc4_core::binary::Target;
use vc4_core::compile::{self, Level, Pass};
use vc4_core::diagnostic::{Diagnostic, Severity};
use vc4_core::opencl::{self, Refusal, Sources, Translation};

use crate::failure::{self, Failure, Outcome};
use crate::files;

#[derive(clap::Args)]
pub struct Flags {
    /// The way of reaching the GPU [default: both for `build`, drm for `run`].
    #[arg(long, value_parser = PossibleValuesParser::new(["drm", "firmware"]).map(target))]
    pub target: Option<Target>,
    /// OpenCL's build options. Those that start with `-cl-`, and `-Werror`, also work as flags.
    #[arg(long, allow_hyphen_values = true)]
    options: Vec<String>,
    /// Define a macro.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Search this folder for included files.
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// Hide warnings.
    #[arg(short = 'w')]
    hide_warnings: bool,
    /// How much to optimise.
    #[arg(short = 'O', default_value = "2", overrides_with = "level")]
    #[arg(value_parser = PossibleValuesParser::new(["0", "1", "2"]).map(level))]
    level: Level,
    /// Turn off a pass; `vc4 opt --list` names them.
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass)]
    disable: Vec<Pass>,
    /// Verify the IR after every pass, to find a fault in the compiler.
    #[arg(long)]
    verify: bool,
}

fn target(name: String) -> Target {
    if name == "drm" { Target::Drm } else { Target::Firmware }
}

fn level(digit: String) -> Level {
    match digit.as_str() {
        "0" => Level::O0,
        "1" => Level::O1,
        _ => Level::O2,
    }
}

fn pass(name: &str) -> Result<Pass, String> {
    let names: Vec<&str> = Pass::ALL.iter().map(|pass| pass.name()).collect();
    Pass::from_name(name).ok_or_else(|| format!("the passes are {}", names.join(", ")))
}

/// The command line, with OpenCL's long options of one dash in a form that clap can read.
pub fn command_line() -> Vec<OsString> {
    let mut words: Vec<OsString> = Vec::new();
    for word in std::env::args_os() {
        let is_option =
            word.to_str().is_some_and(|word| word.starts_with("-cl-") || word == "-Werror");
        if is_option && words.last().is_some_and(|last| last != "--options") {
            words.push("--options".into());
        }
        words.push(word);
    }
    words
}

/// An OpenCL C file with no errors.
pub struct Source {
    pub translation: Translation,
    /// Every file that was read.
    pub paths: Vec<PathBuf>,
}

impl Flags {
    pub fn compiler_options(&self, default_targets: &[Target]) -> compile::Options {
        compile::Options {
            targets: self.target.map_or(default_targets.to_vec(), |target| vec![target]),
            level: self.level,
            disabled: self.disable.clone(),
            verify_each: self.verify,
            ..Default::default()
        }
    }

    /// `text` is what is at `path`. Warnings are printed.
    pub fn translate(&self, path: &Path, text: &[u8]) -> Outcome<Source> {
        let mut options = opencl::Options::default();
        for words in
            self.options.iter().map(String::as_str).chain(self.hide_warnings.then_some("-w"))
        {
            options.parse(words).map_err(|error| failure(&Sources::default(), &[error]))?;
        }
        for definition in &self.define {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            options.define(name, value);
        }
        for folder in &self.include {
            options.include(folder);
        }
        let mut paths = Vec::new();
        let translation = opencl::translate(path, &options, &mut |wanted| {
            let bytes = if wanted == path { text.to_vec() } else { opencl::read_file(wanted)? };
            paths.push(wanted.to_owned());
            Ok(bytes)
        });
        let mut source = Source { translation, paths };
        source.report()?;
        Ok(source)
    }
}

/// The start of a file: enough to compile it, or to see that it is too long.
pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    if path == "-" || !path.is_file() {
        return files::read(path);
    }
    opencl::read_file(path)
        .map_err(|error| Failure::new(format!("cannot read `{}`: {error}", path.display())))
}

impl Source {
    /// Prints the warnings gathered so far, and fails if there are errors.
    pub fn report(&mut self) -> Outcome {
        let has_errors = self.translation.has_errors();
        let diagnostics = std::mem::take(&mut self.translation.diagnostics);
        let report = failure(&self.translation.sources, &diagnostics);
        if has_errors {
            return Err(report);
        }
        if !diagnostics.is_empty() {
            crate::files::write_stderr(&format!("{}\n", report.text));
        }
        Ok(())
    }

    pub fn refuse(&self, refusals: &[Refusal]) -> Failure {
        let errors: Vec<Diagnostic> =
            refusals.iter().map(|refusal| refusal.diagnostic(Severity::Error)).collect();
        Failure {
            status: failure::UNSUPPORTED.into(),
            ..failure(&self.translation.sources, &errors)
        }
    }
}

fn failure(sources: &Sources, diagnostics: &[Diagnostic]) -> Failure {
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let rendered: Vec<String> =
        diagnostics.iter().map(|diagnostic| sources.render(diagnostic, colour)).collect();
    Failure { text: rendered.join("\n\n"), status: ExitCode::FAILURE }
}
