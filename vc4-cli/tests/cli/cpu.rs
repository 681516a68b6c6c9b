//! What the command says of kernels that need the CPU on `drm`.

use super::Folder;

const PERMUTE: &str = "kernel void k(global const int *to, global int *out) {
    int i = get_global_id(0);
    out[to[i]] = i;
}";
/// Its rows overlap only if the pitch is less than the width.
const ROWS: &str = "kernel void k(global int *out, int pitch) {
    out[get_global_id(1) * pitch + get_global_id(0)] = 1;
}";

fn build(source: &str, flags: &str) -> (i32, String) {
    let folder = Folder::new();
    folder.write("a.cl", source);
    let run = folder.vc4(format!("build a.cl -o a.bin --target drm {flags}").trim_end());
    assert_eq!(folder.0.path().join("a.bin").exists(), run.status == 0);
    (run.status, run.stderr)
}

fn with_body(body: &str) -> String {
    let ids = "int x = get_global_id(0), l = get_local_id(0); local int tile[64];";
    format!("kernel void k(global int *a, global int *b, int n, int m) {{ {ids}\n{body}\n}}")
}

#[test]
fn the_warning_names_the_line_the_cause_and_the_cure() {
    for (body, line, cause) in [
        ("b[x] = 1;\nb[a[x]] = x;", 3, "depends on data"),
        ("b[x] =\natomic_xchg(a, x);", 3, "the old value is used"),
        (
            "for (int k = 0; k < n; k++)\nb[x * n + k] = b[x * n + a[k]] + 1;",
            3,
            "earlier iteration",
        ),
        ("b[x] = 1;\na[x + get_global_id(1)] = n;", 3, "overlap"),
        ("b[x] = 1;\nif (b[x + n]) a[0] = 1;", 3, "overlap"),
        (
            "b[get_global_id(1) * m + x] = 1;\nfor (int k = 0; k < n; k++) a[2 * x + k] = k;",
            3,
            "overlap",
        ),
    ] {
        let (status, text) = build(&with_body(body), "");
        assert!(status == 0 && text.starts_with("warning: `k` will"), "{body}: {text}");
        for part in [&format!("a.cl:{line}:"), cause, "help:", "vc4_cpu(allow)"] {
            assert!(text.contains(part), "{body}: {text}");
        }
    }
}

#[test]
fn a_kernel_that_needs_the_cpu_only_for_odd_launches_gives_no_warning() {
    assert_eq!(build(ROWS, "--cpu deny"), (0, String::new()));
    for body in [
        "b[x * n] = a[x];",
        "for (int k = 0; k < n; k++) b[x * m + k] = k;",
        "if (x >= n && x < m) b[get_global_id(1) * m + x] = 1;",
        "if (x < n) ((global uchar *)b)[get_global_id(1) * m + 3 * x] = 1;",
        "tile[l] = a[x]; barrier(CLK_LOCAL_MEM_FENCE); b[x] = tile[a[x] & 63];",
        "tile[get_local_id(1) * 8 + l] = a[x]; barrier(CLK_LOCAL_MEM_FENCE);
         b[get_global_id(1) * n + x] = tile[a[x] & 63];",
    ] {
        for level in ["-O0", "-O2"] {
            assert_eq!(build(&with_body(body), level), (0, String::new()), "{body} {level}");
        }
    }
}

#[test]
fn an_attribute_overrides_the_flag() {
    let marked = |setting| format!("__attribute__((vc4_cpu({setting}))) {PERMUTE}");
    for (source, flags, status, start) in [
        (PERMUTE.into(), "--cpu allow", 0, ""),
        (PERMUTE.into(), "-w", 0, ""),
        (PERMUTE.into(), "-Werror", 0, "warning:"),
        (PERMUTE.into(), "--cpu deny -w", 3, "error:"),
        (marked("allow"), "--cpu deny", 0, ""),
        (marked("deny"), "--cpu allow", 3, "error:"),
        (marked("maybe"), "", 1, "error:"),
    ] {
        let (found, text) = build(&source, flags);
        assert_eq!((found, text.split(' ').next()), (status, Some(start)), "{flags}: {text}");
    }
}

#[test]
fn no_launch_falls_to_the_cpu_where_that_is_denied() {
    let folder = Folder::new();
    folder.write("a.cl", ROWS);
    assert_eq!(folder.vc4("build a.cl -o open.bin").status, 0);
    assert_eq!(folder.vc4("build a.cl -o denied.bin --cpu deny").status, 0);
    for (program, overlapping) in
        [("open.bin", 0), ("denied.bin", 3), ("open.bin --cpu deny", 3), ("a.cl --cpu deny", 3)]
    {
        for (pitch, status) in [(8, 0), (3, overlapping)] {
            let launch = format!("--kernel k --global 8,4 --emulate out:y:128 i32:{pitch}");
            let run = folder.vc4(&format!("run {program} {launch}"));
            assert_eq!(run.status, status, "{program}, pitch {pitch}: {}", run.stderr);
            assert_eq!(run.stderr.contains("needs the CPU"), status == 3, "{}", run.stderr);
        }
    }
}

#[test]
fn times_and_listings_show_the_share_of_the_cpu() {
    let folder = Folder::new();
    folder.write("a.cl", with_body("b[x] = atomic_inc(a);"));
    let launch = "--kernel k --global 5 --emulate --profile --stats s out:a:4 out:b:20 i32:0 i32:0";
    for (target, uses_cpu) in [("drm", true), ("firmware", false)] {
        let run = folder.vc4(&format!("run a.cl --target {target} {launch}"));
        assert_eq!(run.stderr.contains("warning"), uses_cpu, "{}", run.stderr);
        assert_eq!(run.stdout.contains("leaving out the CPU's time for 5 items"), uses_cpu);
        let stats: serde_json::Value = serde_json::from_slice(&folder.read("s")).unwrap();
        assert_eq!(stats.get("note").is_some(), uses_cpu);
    }
    let listing = folder.vc4("build a.cl -o - --emit asm").stdout;
    for part in ["# k on drm, variant 1 of 1: runs on the CPU", "because a shader cannot get"] {
        assert!(listing.contains(part), "{listing}");
    }
}
