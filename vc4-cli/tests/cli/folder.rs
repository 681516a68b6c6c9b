//! Runs the command in a folder of its own.

use std::process::Command;

use tempfile::TempDir;

/// A folder to run the command in.
pub struct Folder(pub TempDir);

/// What a run printed, and its exit status.
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    /// Runs `vc4` with arguments that are separated by spaces.
    pub fn vc4(&self, arguments: &str) -> Run {
        self.run(Command::new(env!("CARGO_BIN_EXE_vc4")).args(arguments.split(' ')))
    }

    pub fn run(&self, command: &mut Command) -> Run {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Run {
            status: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
