//! Keeps outputs off inputs, and off each other.

use std::path::Path;

use crate::failure::{Failure, Outcome};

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

/// Each path comes with whether it is written. Those must be writable, and be given only once.
pub fn check_paths(paths: Vec<(&Path, bool)>) -> Outcome {
    let resolve = |path: &Path| {
        path.canonicalize().or_else(|missing| {
            let absolute = std::path::absolute(path)?;
            let (folder, name) = absolute.parent().zip(absolute.file_name()).ok_or(missing)?;
            Ok::<_, std::io::Error>(folder.canonicalize()?.join(name))
        })
    };
    let resolved: Vec<_> = paths.iter().map(|(path, _)| resolve(path)).collect();
    for ((path, _), real) in paths.iter().zip(&resolved).filter(|((_, is_written), _)| *is_written)
    {
        let cannot_write = |error: &std::io::Error| {
            Failure::new(format!("cannot write `{}`: {error}", path.display()))
        };
        let real = match real {
            Ok(real) if real.is_file() || real.is_dir() => {
                std::fs::File::options()
                    .write(true)
                    .open(real)
                    .map_err(|error| cannot_write(&error))?;
                real
            }
            // A device, such as `/dev/null`.
            Ok(real) if real.exists() => continue,
            other => other.as_ref().map_err(cannot_write)?,
        };
        if resolved.iter().flatten().filter(|other| *other == real).count() > 1 {
            return Err(Failure::new(format!(
                "`{}` is written, so it cannot be given twice",
                path.display()
            )));
        }
    }
    Ok(())
}
