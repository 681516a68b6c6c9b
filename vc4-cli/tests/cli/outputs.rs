//! Every file that a command writes has its old contents or all the new ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Folder, Run};

const RUN: &str = "run k.cl --kernel k --global 4 --emulate";
const END: &str = "thrend\nnop\nnop\n";

impl Folder {
    /// With a kernel that adds 1 to each byte of `a`, and copies the old bytes to `b`.
    fn with_kernel() -> Self {
        let folder = Self::new();
        let body = "int i = get_global_id(0); b[i] = a[i]++;";
        folder.write("k.cl", format!("kernel void k(global char *a, global char *b) {{ {body} }}"));
        folder.write("a", "abcd");
        folder.write("end.s", END);
        folder
    }

    /// Runs a line of shell, in which `$0` is the command.
    fn shell(&self, line: &str) -> Run {
        self.run(Command::new("sh").args(["-c", line, env!("CARGO_BIN_EXE_vc4")]))
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Makes `memory`, an image of `bytes` bytes whose program ends at once.
    fn image(&self, bytes: usize) -> Vec<u8> {
        assert_eq!(self.vc4("asm end.s -o memory").status, 0);
        let mut image = self.read("memory");
        image.resize(bytes, 0);
        self.write("memory", &image);
        image
    }
}

#[test]
fn a_full_disk_changes_nothing() {
    let folder = Folder::with_kernel();
    let image = folder.image(8192);
    folder.write("long.s", "nop\n".repeat(1000));
    folder.write("old", "old");
    let names = folder.names();
    for command in [
        format!("{RUN} inout:a out:old:8192"),
        format!("{RUN} --stats old inout:a out:new:8192"),
        "build k.cl --emit asm -o old".into(),
        "asm long.s -o old".into(),
        "disasm memory -o old".into(),
        "emulate memory --start 0:256 --stats old".into(),
    ] {
        // A limit on the size of files stands in for the end of the disk. It would cut a dumped job short too.
        let run =
            folder.shell(&format!("unset VC4_DUMP_JOBS; trap '' XFSZ; ulimit -f 2; $0 {command}"));
        assert!(run.status == 1 && run.stderr.contains("too large"), "{command}: {}", run.stderr);
        assert_eq!([folder.read("a"), folder.read("old")], [&b"abcd"[..], b"old"], "{command}");
        assert!(folder.read("memory") == image && folder.names() == names, "{command}");
    }
}

#[test]
fn a_device_that_fails_leaves_the_files_as_they_were() {
    let folder = Folder::with_kernel();
    let run = folder.vc4(&format!("{RUN} inout:a out:/dev/full:4"));
    assert!(run.status == 1 && run.stderr.contains("`/dev/full`"), "{}", run.stderr);
    assert_eq!(folder.read("a"), b"abcd");
}

#[test]
fn an_interrupt_leaves_whole_files_and_no_others() {
    const BYTES: usize = 32 << 20;
    let folder = Folder::with_kernel();
    folder.write("b", "old");
    let names = folder.names();
    let mut child = Command::new(env!("CARGO_BIN_EXE_vc4"))
        .args(format!("{RUN} inout:a out:b:{BYTES}").split(' '))
        .current_dir(&folder.0)
        .spawn()
        .unwrap();
    let is_writing = || folder.names().len() >= names.len() + 2 || folder.read("a") != b"abcd";
    while child.try_wait().unwrap().is_none() {
        if is_writing() {
            kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
            child.wait().unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert_eq!((folder.read("a"), folder.read("b").len()), (b"bcde".to_vec(), BYTES));
    assert_eq!(folder.names(), names);
}

#[test]
fn an_output_that_is_a_hard_link_to_an_input_spares_it() {
    let folder = Folder::with_kernel();
    let path = |name| folder.0.path().join(name);
    folder.write("copy.cl", "kernel void k(global const char *a, global char *b) { *b = *a; }");
    fs::hard_link(path("a"), path("b")).unwrap();
    fs::hard_link(path("end.s"), path("words")).unwrap();
    assert_eq!(folder.vc4("run copy.cl --kernel k --global 1 --emulate in:a out:b:1").status, 0);
    assert_eq!(folder.vc4("asm end.s -o words").status, 0);
    assert_eq!([folder.read("a"), folder.read("b")], [&b"abcd"[..], b"a"]);
    assert_eq!((folder.read("end.s"), folder.read("words").len()), (END.into(), 24));
}

#[test]
fn symbolic_links_and_permissions_stay() {
    let folder = Folder::with_kernel();
    let path = |name| folder.0.path().join(name);
    fs::set_permissions(path("a"), Permissions::from_mode(0o604)).unwrap();
    for (target, link) in [("a", "to-a"), ("b", "to-b"), ("loop", "loop")] {
        symlink(target, path(link)).unwrap();
    }
    for (arguments, cause) in [
        ("out:b:4 out:to-b:4", "given twice"),
        ("in:a out:to-a:4", "given twice"),
        ("inout:a out:loop:4", "loop"),
        ("inout:a out:b/:4", "directory"),
    ] {
        let run = folder.vc4(&format!("{RUN} {arguments}"));
        assert!(run.status == 1 && run.stderr.contains(cause), "{arguments}: {}", run.stderr);
    }

    assert_eq!(folder.shell(&format!("umask 027; $0 {RUN} inout:to-a out:to-b:4")).status, 0);
    assert_eq!([folder.read("a"), folder.read("b")], [b"bcde", b"abcd"]);
    assert!(path("to-a").is_symlink() && path("to-b").is_symlink());
    let mode = |name| path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("a"), mode("b")], [0o604, 0o640]);
}

#[test]
fn pipes_and_open_descriptors_are_written_directly() {
    let folder = Folder::with_kernel();
    assert_eq!(folder.vc4(&format!("{RUN} inout:a out:/dev/stdout:4")).stdout, "abcd");
    folder
        .shell(&format!("{{ printf '<'; $0 {RUN} inout:a out:/dev/stdout:4; printf '>'; }} >log"));
    assert_eq!(folder.read("log"), b"<bcde>");
    let run = folder.shell(&format!("$0 {RUN} inout:a out:/dev/fd/3:4 3>&1 | cat"));
    assert_eq!(run.stdout, "cdef");
}
