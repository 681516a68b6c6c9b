//! The `vc4` command, run as a user runs it.

mod assembly;
mod cpu;
mod emulate;
mod folder;
mod machine;
mod opencl;
#[cfg(target_os = "linux")]
mod outputs;
mod passes;
mod printf;
mod profile;

use folder::{Folder, Run};
