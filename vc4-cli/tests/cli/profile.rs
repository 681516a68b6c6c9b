//! `vc4 run --profile`.

use super::Folder;

#[test]
fn the_time_is_charged_to_the_line_that_spends_it() {
    let folder = Folder::new();
    let source = "kernel void k(global const int *next, global int *out, int n) {
        int at = get_global_id(0);
        for (int k = 0; k < n; k++)
            at = next[at];
        out[get_global_id(0)] = at;
    }";
    folder.write("a.cl", source);
    folder.write("next", [0; 256]);
    for target in ["drm", "firmware"] {
        let launch = "--kernel k --global 64 --emulate --profile in:next out:out:256 i32:200";
        let run = folder.vc4(&format!("run a.cl --target {target} {launch}"));
        assert_eq!(run.status, 0, "{}", run.stderr);
        let line = run.stdout.lines().find(|line| line.contains("  a.cl:4: ")).expect(&run.stdout);
        let share: f64 = line.split('%').next().unwrap().trim().parse().unwrap();
        assert!(
            run.stdout.contains("Limited by") && run.stdout.contains("Passes:"),
            "{}",
            run.stdout
        );
        assert!(share > 50.0 && line.contains("tmu"), "{}", run.stdout);
    }
}

#[test]
fn the_variable_prints_the_same_profile_to_standard_error() {
    let folder = tempfile::tempdir().unwrap();
    let source = "kernel void k(global int *data) {
        data[get_global_id(0)] = data[63 - get_global_id(0)];
    }";
    std::fs::write(folder.path().join("a.cl"), source).unwrap();
    let run = |setting| {
        let mut vc4 = std::process::Command::new(env!("CARGO_BIN_EXE_vc4"));
        vc4.args("run a.cl --kernel k --global 32 --emulate --profile out:out:256".split(' '));
        let output = vc4.current_dir(&folder).env("VC4_PROFILE", setting).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [asked, printed] = run("1");
    assert!(
        asked == printed && asked.contains("a.cl:2: a pass copies `data` first"),
        "{asked}{printed}"
    );
    assert_eq!(run("0")[1], "");
}
