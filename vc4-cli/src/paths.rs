//! Keeps outputs off inputs, and off each other.

use std::path::Path;

use crate::error::{CommandError, CommandResult};
use crate::output;

/// Refuses an output that is the input under any name.
pub fn keep_apart(input: &Path, output: &Path) -> CommandResult {
    match (input.canonicalize(), output.canonicalize()) {
        (Ok(one), Ok(other)) if one == other && one.is_file() => Err(CommandError::new(format!(
            "the output would overwrite the input, `{}`",
            input.display()
        ))),
        _ => Ok(()),
    }
}

/// Checks before a run that each of `written` can be written, and is given only once.
pub fn check(read: &[&Path], written: &[&Path]) -> CommandResult {
    let mut taken: Vec<_> = read.iter().filter_map(|path| path.canonicalize().ok()).collect();
    for path in written {
        let Some(real) = output::check(path)? else { continue };
        if taken.contains(&real) {
            let path = path.display();
            return Err(CommandError::new(format!(
                "`{path}` is written, so it cannot be given twice"
            )));
        }
        taken.push(real);
    }
    Ok(())
}
