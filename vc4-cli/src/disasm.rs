//! `vc4 disasm`.

use std::path::PathBuf;

use vc4_core::isa::disassemble;

use crate::error::{CommandError, CommandResult};
use crate::{files, output, paths};

/// List raw little-endian 64-bit words in vc4asm's syntax. `vc4 asm` gives the same words back.
#[derive(clap::Args)]
pub struct Arguments {
    /// The words, or `-` for standard input.
    file: PathBuf,
    /// Where to write the listing, or `-` for standard output.
    #[arg(short, long, default_value = "-")]
    output: PathBuf,
}

pub fn run(Arguments { file, output }: &Arguments) -> CommandResult {
    paths::keep_apart(file, output)?;
    let bytes = files::read(file)?;
    let (words, []) = bytes.as_chunks() else {
        let (file, length) = (file.display(), bytes.len());
        return Err(CommandError::new(format!(
            "`{file}` has {length} bytes, which is not a whole number of 8-byte words"
        )));
    };
    let words: Vec<_> = words.iter().copied().map(u64::from_le_bytes).collect();
    output::write(output, disassemble(&words).as_bytes())
}
