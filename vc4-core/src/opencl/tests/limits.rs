//! Input past a limit is refused by name, and input just within one does not overflow the stack.

use super::{rendered, translate, translate_files};
use crate::opencl::limits::{KERNELS, NESTING, SOURCE_BYTES, TOKENS};

fn in_kernel(body: &str) -> String {
    format!("int f(int x) {{ return x; }}\nkernel void k(global int *a, int x) {{ {body} }}")
}

/// Every way to nest, `depth` times.
fn nests(depth: usize) -> Vec<String> {
    let around = |open: &str, middle: &str, close: &str| {
        [&open.repeat(depth), middle, &close.repeat(depth)].concat()
    };
    let value = |open, middle, close| in_kernel(&format!("*a = {};", around(open, middle, close)));
    vec![
        value("(", "x", ")"),
        value("- ", "x", ""),
        value("(int)", "x", ""),
        value("sizeof ", "x", ""),
        value("x = ", "x", ""),
        value("*a ? 1 : ", "x", ""),
        value("", "x", " + x"),
        value("", "x", " && x"),
        value("", "x", ", x"),
        value("f(", "x", ")"),
        value("abs(", "x", ")"),
        in_kernel(&format!("int4 v = x; *a = v{}.x;", ".wzyx".repeat(depth))),
        in_kernel(&format!("int b = {};", around("{", "x", "}"))),
        in_kernel(&format!("int {};", around("(", "b", ")"))),
        in_kernel(&around("{", "", "}")),
        in_kernel(&around("if (x) ; else ", ";", "")),
        in_kernel(&around("for (; x;) ", "x--;", "")),
        in_kernel(&around("switch (x) default: ", ";", "")),
        format!("#if {}\n#endif", around("(", "1", ")")),
        format!("#if {}\n#endif", around("0 ? 0 : ", "1", "")),
    ]
}

#[test]
fn nesting_within_the_limit_compiles() {
    for source in nests(NESTING - 10) {
        assert_eq!(rendered(&translate(&source)), "", "{source:.150}");
    }
}

#[test]
fn nesting_past_the_limit_is_refused() {
    for source in nests(NESTING + 10) {
        assert!(rendered(&translate(&source)).contains("past the limit"), "{source:.150}");
    }
}

#[test]
fn growth_is_refused() {
    let chain = |count: usize, link: &dyn Fn(usize, usize) -> String| {
        (1..=count).map(|i| link(i, i - 1)).collect::<String>()
    };
    let doubled = |text: &str| {
        format!("#define M0 {text}\n{}M60", chain(60, &|i, j| format!("#define M{i} M{j} M{j}\n")))
    };
    let calls = |count, body: &str| {
        let functions = chain(count, &|i, j| {
            format!("int f{i}(int x) {{ return {}; }}\n", body.replace('@', &format!("f{j}")))
        });
        format!(
            "int f0(int x) {{ return x; }}\n{functions} kernel void k(global int *a) {{ *a = f{count}(*a); }}"
        )
    };
    for (source, message) in [
        (" ".repeat(SOURCE_BYTES), "limit of 4 MiB"),
        ("#include \"a.cl\"".into(), "includes nest past"),
        (doubled(""), "expand past"),
        (format!("#define D(x) x x\n{}1{}", "D(".repeat(60), ")".repeat(60)), "expand past"),
        (format!("#define I(x) x\n{}1{}", "I(".repeat(5000), ")".repeat(5000)), "past the limit"),
        (
            format!(
                "#define J(x) x ## x\n#define K(x) J(x)\n{}a{}",
                "K(".repeat(60),
                ")".repeat(60)
            ),
            "more text",
        ),
        (calls(60, "@(x) + @(x)"), "operations"),
        (calls(100, "@(x)"), "calls nest past"),
        (calls(10, &format!("{}@(x)", "- ".repeat(1500))), "nests past"),
        (format!("typedef int {}p;", "*".repeat(100)), "type nests past"),
        (
            format!(
                "struct s0 {{ int a; }};{}",
                chain(70, &|i, j| format!("struct s{i} {{ struct s{j} a; }};"))
            ),
            "type nests",
        ),
        (in_kernel("int b[1 << 20][1 << 20];"), "larger than the limit"),
        (in_kernel("int b[] = {[2000000000] = 1};"), "names no part"),
        ("x ".repeat(TOKENS + 1), "longer than the limit of 400000 tokens"),
        (doubled(&"__COUNTER__ ".repeat(99)), "expand past"),
        (format!("#define L {}\n{}", "0".repeat(1 << 20), "#line L\n".repeat(20)), "expand past"),
        (chain(KERNELS + 1, &|i, _| format!("kernel void k{i}() {{}}")), "more kernels than"),
        (in_kernel("int b[8192], c[8193];"), "65540 bytes of private memory, past the limit"),
        (in_kernel("local int b[4096], c; c = *b;"), "16388 bytes of local memory, past the limit"),
        (in_kernel(&"1 = 2;".repeat(100)), "stopped after 20 errors"),
    ] {
        let text = rendered(&translate(&source));
        assert!(text.contains(message), "{source:.150}\n{text}");
    }
}

#[test]
fn memory_up_to_the_limits_is_accepted() {
    let source = in_kernel("int b[16384], small[64]; local int c[4096]; *a = b[x] + c[x];");
    assert_eq!(rendered(&translate(&source)), "");
}

#[test]
fn includes_that_double_at_each_level_are_refused() {
    let file = |i| (format!("{i}.h"), format!("#include \"{}.h\"\n", i + 1).repeat(2));
    let files: Vec<_> = (0..60).map(file).chain([("60.h".into(), String::new())]).collect();
    let files: Vec<_> = files.iter().map(|(name, text)| (&name[..], text.as_bytes())).collect();
    assert!(rendered(&translate_files(&files, "")).contains("expand past"));
}

#[cfg(unix)]
#[test]
fn only_regular_files_are_read() {
    let error = crate::opencl::read_file("/dev/zero".as_ref()).unwrap_err();
    assert_eq!(error.to_string(), "it is not a regular file");
}
