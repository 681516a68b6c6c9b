//! `vc4 asm`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use vc4_core::isa::check::{ProgramKind, Strictness, check};
use vc4_core::isa::{assemble, decode};

use crate::error::{CommandError, CommandResult};
use crate::{files, output, paths};

/// Assemble text in vc4asm's syntax into raw little-endian 64-bit words.
#[derive(clap::Args)]
pub struct Arguments {
    /// The assembly text, or `-` for standard input.
    file: PathBuf,
    /// Where to write the words, or `-` for standard output.
    #[arg(short, long, default_value = "-")]
    output: PathBuf,
    /// Also check the hardware's rules (and Linux's, for a shader) for this kind of program.
    #[arg(long, value_name = "KIND")]
    check: Option<CheckAs>,
    /// Check only the rules that no program known to work breaks.
    #[arg(long, requires = "check")]
    lenient: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CheckAs {
    User,
    Fragment,
    ThreadedFragment,
    Vertex,
}

pub fn run(arguments: &Arguments) -> CommandResult {
    let Arguments { file, output, .. } = arguments;
    paths::keep_apart(file, output)?;
    let bytes = files::read(file)?;
    let source = String::from_utf8_lossy(&bytes);
    let words = assemble(&source)
        .map_err(|error| CommandError::at(file, &source, error.span, &error.message))?;
    if let Some(program) = arguments.check {
        check_rules(
            &words,
            program,
            if arguments.lenient { Strictness::Unstarred } else { Strictness::All },
        )?;
    }
    if output.as_os_str() == "-" && stdout().is_terminal() {
        return Err(CommandError::new(
            "the words are binary: name a file with `-o`, or redirect the output",
        ));
    }
    output::write(output, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
}

fn check_rules(words: &[u64], program: CheckAs, strictness: Strictness) -> CommandResult {
    let kind = match program {
        CheckAs::User => ProgramKind::User,
        CheckAs::Fragment => ProgramKind::Fragment { threaded: false },
        CheckAs::ThreadedFragment => ProgramKind::Fragment { threaded: true },
        CheckAs::Vertex => ProgramKind::Vertex,
    };
    check(words, kind, strictness).map_err(|violation| {
        match words.get(violation.instruction).map(|&word| decode(word)) {
            Some(Ok(instruction)) => CommandError::new(format!(
                "{violation}\n  = note: the instruction is `{instruction}`"
            )),
            _ => CommandError::new(violation),
        }
    })
}
