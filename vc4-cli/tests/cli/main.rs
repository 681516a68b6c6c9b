//! The `vc4` command, run as a user runs it.

mod assembly;
mod emulate;
mod machine;
mod opencl;
#[cfg(target_os = "linux")]
mod outputs;
mod passes;
mod profile;

use std::process::Command;

use tempfile::TempDir;

/// A folder to run the command in.
struct Folder(TempDir);

/// What a run printed, and its exit status.
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    /// Runs `vc4` with arguments that are separated by spaces.
    fn vc4(&self, arguments: &str) -> Run {
        self.run(Command::new(env!("CARGO_BIN_EXE_vc4")).args(arguments.split(' ')))
    }

    fn run(&self, command: &mut Command) -> Run {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Run {
            status: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
