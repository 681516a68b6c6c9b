//! Each file of `tests/ir` is a test of `vc4 opt`, directed by comments that `docs/optimiser.md` describes.

#[path = "cli/folder.rs"]
#[expect(dead_code, reason = "these tests read no file back")]
mod folder;

use std::path::Path;
use std::process::ExitCode;

use folder::Folder;
use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/ir").read_dir().unwrap();
    let mut paths: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let of_files = paths.into_iter().map(|path| {
        let name = path.file_stem().unwrap().display().to_string();
        Trial::test(name, move || Ok(check(&std::fs::read_to_string(path)?)?))
    });
    let own = Trial::test("a_check_that_does_not_hold_fails", a_check_that_does_not_hold_fails);
    libtest_mimic::run(&Arguments::from_args(), of_files.chain([own]).collect()).exit_code()
}

fn a_check_that_does_not_hold_fails() -> Result<(), Failed> {
    let kernel = "kernel k {\n barrier\n v = local_id.x\n}\n// pass: fold\n";
    for wrong in ["", "// count: 2 barrier", "// check: local_id", "// error: barrier"] {
        assert!(check(&format!("{kernel}{wrong}")).is_err(), "{wrong}");
    }
    Ok(check(&format!("{kernel}// count: 1 barrier"))?)
}

fn check(source: &str) -> Result<(), String> {
    let directives =
        |name: &'static str| source.lines().filter_map(move |line| line.trim().strip_prefix(name));
    let folder = Folder::new();
    folder.write("test.ir", source);
    let run =
        folder.vc4(&format!("opt test.ir --pass {}", directives("// pass: ").next().unwrap()));
    let fail = |what: &str| Err(format!("{what}\n{}{}", run.stdout, run.stderr));
    match directives("// error: ").next() {
        Some(error) if run.status == 1 && run.stderr.contains(error) => return Ok(()),
        Some(error) => return fail(&format!("no error `{error}`")),
        None if run.status != 0 => return fail("failed"),
        None if directives("// check: ").chain(directives("// count: ")).count() == 0 => {
            return fail("no checks");
        }
        None => {}
    }
    let mut lines = run.stdout.lines();
    for pattern in directives("// check: ") {
        if !lines.any(|line| matches(line, pattern)) {
            return fail(&format!("no further line with `{pattern}`"));
        }
    }
    for (count, pattern) in directives("// count: ").map(|text| text.split_once(' ').unwrap()) {
        let found = run.stdout.lines().filter(|line| matches(line, pattern)).count();
        if found.to_string() != count {
            return fail(&format!("{found} lines with `{pattern}`, not {count}"));
        }
    }
    Ok(())
}

/// `*` stands for any text.
fn matches(line: &str, pattern: &str) -> bool {
    pattern.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
