//! Reading and writing whole files, with errors that name them. The path `-` is standard input or output.

use std::io::{self, Read, Write};
use std::path::Path;

use crate::failure::{Failure, Outcome};

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    let result = if path == "-" {
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        std::fs::read(path)
    };
    result.map_err(|error| Failure::new(format!("cannot read `{}`: {error}", path.display())))
}

pub fn write(path: &Path, bytes: &[u8]) -> Outcome {
    let mut stdout = io::stdout();
    match if path == "-" {
        stdout.write_all(bytes).and_then(|()| stdout.flush())
    } else {
        std::fs::write(path, bytes)
    } {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result
            .map_err(|error| Failure::new(format!("cannot write `{}`: {error}", path.display()))),
    }
}

/// Refuses an output that is the input under any name.
pub fn keep_apart(input: &Path, output: &Path) -> Outcome {
    match (input.canonicalize(), output.canonicalize()) {
        (Ok(one), Ok(other)) if one == other && one.is_file() => Err(Failure::new(format!(
            "the output would overwrite the input, `{}`",
            input.display()
        ))),
        _ => Ok(()),
    }
}
