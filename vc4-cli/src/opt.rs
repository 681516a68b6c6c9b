//! `vc4 opt`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use vc4_core::compile::Pass;
use vc4_core::inspect;
use vc4_core::ir::{self, verify};

use crate::error::{CommandError, CommandResult};
use crate::{files, output};

/// Print a file of IR after some passes.
#[derive(clap::Args)]
pub struct Arguments {
    /// The IR, or `-` for standard input.
    #[arg(required_unless_present = "list")]
    file: Option<PathBuf>,
    /// The passes to run, in order.
    #[arg(long = "pass", value_name = "NAME", num_args = 1..)]
    passes: Vec<String>,
    /// Print each pass's name and purpose.
    #[arg(long)]
    list: bool,
}

pub fn run(Arguments { file, passes, list }: &Arguments) -> CommandResult {
    let text = match file {
        Some(file) if !list => optimised(file, passes)?,
        _ => listing(),
    };
    output::print(&text)
}

fn optimised(file: &Path, passes: &[String]) -> CommandResult<String> {
    let in_file = |message: &dyn std::fmt::Display| {
        CommandError::new(format!("{}: {message}", file.display()))
    };
    let bytes = files::read(file)?;
    let function = ir::parse(&String::from_utf8_lossy(&bytes)).map_err(|error| in_file(&error))?;
    verify(&function).map_err(|error| in_file(&error))?;
    inspect::print_after(function, passes).map_err(|error| {
        let help = error.help.map_or(String::new(), |help| format!("\nhelp: {help}"));
        CommandError::new(error.message + &help)
    })
}

fn listing() -> String {
    inspect::names().fold(String::new(), |mut text, (name, purpose)| {
        let note = if Pass::from_name(name).is_some() { "" } else { " (cannot be disabled)" };
        let _ = writeln!(text, "{name:<17} {purpose}{note}");
        text
    })
}
