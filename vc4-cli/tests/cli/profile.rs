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
        let line = run.stdout.lines().find(|line| line.contains("a.cl:4:")).expect(&run.stdout);
        let share: f64 = line.split('%').next().unwrap().trim().parse().unwrap();
        assert!(share > 50.0 && line.contains("tmu"), "{}", run.stdout);
    }
}
