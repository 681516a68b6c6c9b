//! Reading and writing whole files, and keeping outputs off inputs. The path `-` is standard input or output.

use std::io::{self, Read, Write};
use std::path::Path;

use crate::failure::{Failure, Outcome};

/// All that a VideoCore IV can address.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// For a pipe or a device, whose size shows only by reading it.
const MAX_STREAM_BYTES: u64 = 1 << 28;

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    let too_long = |limit: u64| io::Error::other(format!("it is larger than {} MiB", limit >> 20));
    let stream = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        let length = reader.take(MAX_STREAM_BYTES + 1).read_to_end(&mut bytes)?;
        if length as u64 > MAX_STREAM_BYTES { Err(too_long(MAX_STREAM_BYTES)) } else { Ok(bytes) }
    };
    let result = match path.metadata() {
        _ if path == "-" => stream(&mut io::stdin()),
        Ok(file) if file.len() > MAX_FILE_BYTES => Err(too_long(MAX_FILE_BYTES)),
        Ok(file) if file.is_file() => std::fs::read(path),
        _ => std::fs::File::open(path).and_then(|mut file| stream(&mut file)),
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
