//! Writes a command's outputs, so that each file has either its old contents or all the new ones.
//!
//! The new contents go to a temporary file beside the old one, which is renamed over it once every
//! output has reached the disk. The path `-` is standard output.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempPath};

use crate::error::{CommandError, CommandResult};

/// Linux follows no more symbolic links than this.
const MAX_LINKS: usize = 40;
const TEMPORARY_PREFIX: &str = ".vc4-";

pub fn print(text: &str) -> CommandResult {
    write(Path::new("-"), text.as_bytes())
}

/// Writes a line to standard error. If that is closed, there is nobody left to tell.
pub fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn write(path: &Path, bytes: &[u8]) -> CommandResult {
    write_together(&[(path, bytes)])
}

/// Writes all of `outputs`. If any fails, no file changes.
pub fn write_together(outputs: &[(&Path, &[u8])]) -> CommandResult {
    // Streams go first, because they can block, and Ctrl-C must work meanwhile.
    let mut files = Vec::new();
    for &(path, bytes) in outputs {
        match Sink::of(path).map_err(cannot_write(path))? {
            Sink::File(real) => files.push((path, real, bytes)),
            Sink::Stream(stream) => stream.send(bytes).map_err(cannot_write(path))?,
        }
    }

    #[cfg(unix)]
    let _signals = HeldSignals::new();
    let staged = files.into_iter().map(|(path, real, bytes)| {
        let new = stage(&real, bytes).map_err(cannot_write(path))?;
        Ok(Replacement { path, real, new })
    });
    replace_all(staged.collect::<CommandResult<_>>()?)
}

/// Finds out early whether `path` can be written. Gives the file's real path, unless it is a stream.
pub fn check(path: &Path) -> CommandResult<Option<PathBuf>> {
    let Sink::File(real) = Sink::of(path).map_err(cannot_write(path))? else {
        return Ok(None);
    };
    #[cfg(unix)]
    let _signals = HeldSignals::new();
    successor(&real).map_err(cannot_write(path))?;
    Ok(Some(real))
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> CommandError {
    move |error| CommandError::new(format!("cannot write `{}`: {error}", path.display()))
}

enum Sink {
    /// A file that is replaced or made, by a path with no symbolic links.
    File(PathBuf),
    Stream(Stream),
}

/// What can only be written directly.
enum Stream {
    Stdout,
    Stderr,
    /// A pipe, a device, or a file that the caller has opened for us.
    Other(PathBuf),
}

impl Sink {
    /// Follows links one at a time, because the last may lead to a file that is yet to be made, and
    /// `/dev/stdout` means the open descriptor, not the file that the shell pointed it at.
    fn of(path: &Path) -> io::Result<Self> {
        if path == "-" {
            return Ok(Self::Stream(Stream::Stdout));
        }
        let descriptors = Path::new("/dev/fd").canonicalize().ok();
        let mut next = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let ends_in_name = !next.to_string_lossy().ends_with(std::path::is_separator);
            let parts = next.parent().zip(next.file_name()).filter(|_| ends_in_name);
            let (folder, name) = parts.ok_or(io::ErrorKind::IsADirectory)?;
            let folder = folder.canonicalize()?;
            let real = folder.join(name);
            if descriptors.as_ref() == Some(&folder) {
                return Ok(Self::Stream(match name.to_str() {
                    Some("1") => Stream::Stdout,
                    Some("2") => Stream::Stderr,
                    _ => Stream::Other(real),
                }));
            }
            match real.symlink_metadata() {
                Ok(found) if found.is_symlink() => next = folder.join(real.read_link()?),
                Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
                Ok(found) if !found.is_file() => return Ok(Self::Stream(Stream::Other(real))),
                _ => return Ok(Self::File(real)),
            }
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }
}

impl Stream {
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        let sent = match self {
            Self::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Stderr => io::stderr().write_all(bytes),
            Self::Other(path) => fs::write(path, bytes),
        };
        match sent {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            sent => sent,
        }
    }
}

/// An empty temporary file that can take the place of `real`, with its owner and permissions.
fn successor(real: &Path) -> io::Result<NamedTempFile> {
    // A rename would replace even a file that is read-only.
    let old = match File::options().write(true).open(real) {
        Ok(file) => Some(file.metadata()?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    if old.is_some() {
        // Nobody else may open it before it has the old file's permissions.
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let new = beside(real, |path| options.open(path)).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot make a file in its folder: {error}"))
    })?;
    if let Some(old) = old {
        // Only root can give a file away, and FAT, as on a Pi's boot partition, refuses all of this.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(&new, None, Some(old.gid()));
            let _ = fchown(&new, Some(old.uid()), None);
        }
        let _ = new.as_file().set_permissions(old.permissions());
    }
    Ok(new)
}

/// Has `make` make a file in the folder of `real`, under a name that is removed on drop.
fn beside<F>(real: &Path, make: impl Fn(&Path) -> io::Result<F>) -> io::Result<NamedTempFile<F>> {
    let folder = real.parent().expect("a real path is a name in a folder");
    Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, make)
}

fn stage(real: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let (mut file, path) = successor(real)?.into_parts();
    file.write_all(bytes)?;
    // Some file systems report a full disk only now, and a Pi can lose power at any time.
    file.sync_all()?;
    Ok(path)
}

/// New contents that are on the disk, and the file that they are for.
struct Replacement<'a> {
    /// As the user gave it.
    path: &'a Path,
    real: PathBuf,
    new: TempPath,
}

/// Renames each into place. If one is refused, as a mount point is, the earlier ones are put back.
fn replace_all(replacements: Vec<Replacement<'_>>) -> CommandResult {
    let mut done = Vec::new();
    for Replacement { path, real, new } in replacements {
        let old = beside(&real, |link| fs::hard_link(&real, link));
        if let Err(refusal) = new.persist(&real) {
            done.into_iter().for_each(|(real, old)| put_back(real, old));
            return Err(cannot_write(path)(refusal.error));
        }
        done.push((real, old));
    }
    Ok(())
}

/// Undoes a replacement as far as can be. Where there are no hard links, the new contents stay.
fn put_back(real: PathBuf, old: io::Result<NamedTempFile<()>>) {
    match old {
        Ok(old) => drop(old.persist(real)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => drop(fs::remove_file(real)),
        Err(_) => {}
    }
}

/// Puts off Ctrl-C and its like until it is dropped, so that they leave no temporary file behind
/// and cannot come between two renames. It binds one thread, which by then is the only one.
#[cfg(unix)]
struct HeldSignals(nix::sys::signal::SigSet);

#[cfg(unix)]
impl HeldSignals {
    fn new() -> Option<Self> {
        use nix::sys::signal::{SigSet, SigmaskHow};
        SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK).ok().map(Self)
    }
}

#[cfg(unix)]
impl Drop for HeldSignals {
    fn drop(&mut self) {
        let _ = self.0.thread_set_mask();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_rename_puts_the_earlier_files_back() {
        let folder = tempfile::tempdir().unwrap();
        let [old, fresh, blocked] =
            ["old", "fresh", "blocked"].map(|name| folder.path().join(name));
        fs::write(&old, "old").unwrap();
        let staged = [&old, &fresh, &blocked].map(|path| Replacement {
            path,
            real: path.clone(),
            new: stage(path, b"new").unwrap(),
        });
        fs::create_dir(&blocked).unwrap();

        assert!(replace_all(staged.into()).is_err_and(|failure| failure.text.contains("blocked")));
        assert_eq!(fs::read(&old).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
