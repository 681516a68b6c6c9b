//! The compiler's flags, which `vc4 build` and `vc4 run` share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use vc4_core::binary::Target;
use vc4_core::compile::{self, CpuUse, Level, Pass};
use vc4_core::diagnostic::Diagnostic;
use vc4_core::opencl;

#[derive(clap::Args)]
pub struct CompilerFlags {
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
    /// What to do about a kernel that needs the CPU on drm. `deny` makes it an error, with status 3.
    #[arg(long, default_value = "warn", overrides_with = "cpu")]
    #[arg(value_parser = PossibleValuesParser::new(["allow", "warn", "deny"]).map(cpu_use))]
    pub cpu: CpuUse,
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

impl CompilerFlags {
    pub fn compiler_options(&self, default_targets: &[Target]) -> compile::Options {
        compile::Options {
            targets: self.target.map_or(default_targets.to_vec(), |target| vec![target]),
            level: self.level,
            cpu: self.cpu,
            disabled: self.disable.clone(),
            verify_each: self.verify,
            ..Default::default()
        }
    }

    pub fn opencl_options(&self) -> Result<opencl::Options, Diagnostic> {
        let mut options = opencl::Options::default();
        for words in
            self.options.iter().map(String::as_str).chain(self.hide_warnings.then_some("-w"))
        {
            options.parse(words)?;
        }
        for definition in &self.define {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            options.define(name, value);
        }
        for folder in &self.include {
            options.include(folder);
        }
        Ok(options)
    }
}

fn target(name: String) -> Target {
    if name == "drm" { Target::Drm } else { Target::Firmware }
}

fn cpu_use(name: String) -> CpuUse {
    CpuUse::from_name(&name).unwrap_or(CpuUse::Warn)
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
