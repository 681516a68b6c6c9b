//! Input past a limit or outside the subset is refused by name, and no depth overflows rustc's stack.

use crate::expand::{Attribute, expand};
use crate::limits::{OPERATORS, TOKENS};

/// Less than rustc gives a macro.
const STACK_BYTES: usize = 7 << 20;

/// The errors in a kernel with this body, in a module with these items.
fn errors(items: &str, body: &str) -> String {
    let kernel = format!("#[qpu_kernel] fn k(x: u32, a: &[u32], out: &mut u32) {{ {body} }}");
    let module = format!("mod m {{ {items} {kernel} }}");
    let run = move || {
        let options = "checks = false, targets(firmware), opt_level = 0".parse().unwrap();
        let output = expand(Attribute::Module, options, module.parse().unwrap()).to_string();
        output.split_once("compile_error").map_or("", |(_, errors)| errors).to_owned()
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run).unwrap().join().unwrap()
}

/// `count` copies of `link`, in which `@` is the copy's number from 1, and `$` the one before.
fn chain(count: usize, link: &str) -> String {
    let numbered = |i: usize| link.replace('@', &(i + 1).to_string()).replace('$', &i.to_string());
    (0..count).map(numbered).collect()
}

#[test]
fn nesting_is_refused_before_it_overflows_the_stack() {
    for (before, open, middle, close) in [
        ("*out =", "(", "x", ")"),
        ("*out =", "{", "x", "}"),
        ("*out =", "!", "x", ""),
        ("*out =", "#[a] !", "x", ""),
        ("*out =", "", "x", " + x"),
        ("*out =", "", "x", ".min(x)"),
        ("*out =", "", "x", " as u32"),
        ("*out =", "{ x } as u32 + ", "x", ""),
        ("*out =", "match ", "x", " { _ => 1 }"),
        ("*out =", "if x == 1 { 1 } else ", "{ 2 }", ""),
        ("let _ =", "if ", "true", " { true } else { false }"),
        ("let _ =", "|a: u32, b: u32| ", "x", ""),
        ("let _ =", "|| ", "x", ""),
        ("let _ =", "- ", "1", ""),
        ("let _ =", "*out = ", "x", ""),
        ("", "return ", "", ""),
        ("let", " y @", " _ = x", ""),
        ("let _:", "& ", "u32", ""),
        ("let _:", "&'static mut ", "u32", ""),
        ("let _:", "*const ", "u32", ""),
        ("let _:", "fn() -> ", "u32", ""),
        ("let _:", "Option<", "u32", ">"),
        ("let _:", "Pair<u32, ", "u32", ">"),
        ("let _:", "[", "u32", "; 1]"),
    ] {
        let is_refused = |depth: usize| {
            let body = [before, &open.repeat(depth), middle, &close.repeat(depth), ";"].concat();
            let errors = errors("", &body);
            assert!(!errors.contains("internal"), "{open}{middle}{close}: {errors}");
            errors.contains("this nests over")
        };
        // The search ends at the deepest that the parser is given.
        let depths: Vec<usize> = (0..=OPERATORS + 1).collect();
        let deepest = depths.partition_point(|&depth| !is_refused(depth));
        assert!((30..=OPERATORS).contains(&deepest), "{open}{middle}{close}: {deepest}");
    }
}

#[test]
fn long_flat_code_is_not_nesting() {
    let items = [
        chain(700, "/// A line.\n"),
        format!("const BITS: [u32; 700] = [{}];", chain(700, "1 << (@ % 32) | 1,")),
        chain(100, "#[inline] fn f@(x: Option<u32>) -> bool { x < x }"),
    ];
    let arms = chain(250, "@ => { y = 1 }");
    let body = format!("let y; if false {{ match x {{ {arms} _ => {{}} }} }} *out = BITS[1];");
    assert_eq!(errors(&items.concat(), &body), "");
}

#[test]
fn growth_is_refused() {
    let doubling = chain(60, "fn f@(v: T) { f$(v); f$(v) }");
    let calls =
        |ty: &str, first: &str| format!("type T = {ty}; fn f0(v: T) {{ {first} }} {doubling}");
    let constant = |value: &str| format!("const C: u32 = {{ {value} }};");
    let table = "const A: [u8; 600_000] = [1; 600_000];";
    for (items, body, message) in [
        ("", &*"x;".repeat(TOKENS / 2), "over 100000 tokens"),
        ("", &format!("*out = x{};", " + x".repeat(500)), "nested more than 400 deep"),
        ("struct S(S);", "let s: S;", "nested more than 400 deep"),
        (&(chain(500, "fn f$() { f@() }") + "fn f500() {}"), "f0()", "nests more than 400 deep"),
        (&calls("u32", ""), "f60(x)", "over 200000 operations"),
        (&calls("[u32; 1000]", ""), "f60([x; 1000])", "over 200000 operations"),
        ("", "let v = [(); 4_000_000_000]; if v == v {}", "over 200000 operations"),
        ("", &format!("let v = x; {}", "let v = (v, v);".repeat(60)), "over 1000 parts"),
        ("", &format!("let v = x; {}", "let v = (v,);".repeat(60)), "32 levels"),
        (
            &format!(
                "type First<A, B> = A; type T0 = u32; {}",
                chain(60, "type T@ = First<T$, T$>;")
            ),
            "let v: T60;",
            "over 100000 expressions and types",
        ),
        (&constant("loop {}"), "*out = C;", "over 2000000 steps"),
        (
            &constant("let mut a = [0; 500_000]; loop { let b = a; a[0] = 1; }"),
            "*out = C;",
            "over 2000000 steps",
        ),
        (&constant("let a = [0; 500_000]; while a == a {} 1"), "*out = C;", "over 2000000 steps"),
        ("", &format!("let i = 0..x; {}", "let i = i.rev();".repeat(70)), "over 64 parts"),
        ("", "let v = [x; 1_000_000_000];", "too large for an item"),
        ("", &"let v = [x; 4096]; *out += v[a[0] as usize];".repeat(5), "over 64 KiB"),
        (
            &format!("{table} {}", table.replace('A', "B")),
            "*out = u32::from(A[x as usize] + B[x as usize]);",
            "over 1 MiB",
        ),
    ] {
        let errors = errors(items, body);
        assert!(errors.contains(message), "{items:.99} {body:.99}: {errors:.300}");
    }
}

#[test]
fn a_table_counts_once_and_empty_elements_not_at_all() {
    let items = "const A: [u32; 30_000] = [1; 30_000];
        const B: [(); 99_999] = [(); 99_999]; const C: [[(); 99_999]; 99_999] = [B; 99_999];";
    let body = "*out += A[x as usize]; let _ = &C[x as usize];".repeat(10);
    assert_eq!(errors(items, &body), "");
}

#[test]
fn what_would_take_another_meaning_is_refused() {
    let cloned =
        "#[derive(Copy)] struct S(u32); impl Clone for S { fn clone(&self) -> S { S(1) } }";
    let ordered = "#[derive(Clone, Copy, PartialEq)] enum E { A, B } impl PartialOrd for E {}";
    let inherent = |method: &str| {
        format!(
            "#[derive(Clone, Copy, Ord)] struct S(u32); impl S {{ fn {method} -> S {{ S(1) }} }}"
        )
    };
    for (items, body, message) in [
        ("", "let mut r = 0..x; *out = (&mut r).take(2).sum();", "borrowed iterator"),
        (
            "fn f(i: &mut impl Iterator<Item = u32>) -> u32 { i.sum() }",
            "f(&mut a.iter().copied());",
            "borrowed iterator",
        ),
        (&inherent("add(self, _: S)"), "S(x) + S(x);", "no such operator"),
        (&inherent("max(self, _: S)"), "core::cmp::max(S(x), S(x));", "has no `max`"),
        (&inherent("max(&self, _: S)"), "S(x).max(S(x));", "more than one `max`"),
        (
            "trait U {} impl U for &mut u32 { fn clone(self) -> u32 { 5 } }",
            "x.clone();",
            "more than one `clone`",
        ),
        ("trait U {}", "<u32 as U>::max(x, x);", "has no `max`"),
        ("fn f() {}", "use crate::other::*; f();", "cannot see what `other` holds"),
        ("fn f() {}", "fn f() {} self::f();", "cannot see `f`"),
        (cloned, "[S(0); 3].fill(S(x));", "derive(Clone)"),
        (ordered, "(E::A..E::B).contains(&E::A);", "derive(PartialOrd)"),
        (ordered, "[E::A, E::B].into_iter().max();", "derive(Ord)"),
        ("const C: usize = 1 << 31 << 1;", "C;", "`usize` has 32 bits"),
        ("const C: f32 = f32::from_bits(0x7f80_0001);", "C;", "cannot evaluate"),
        ("macro_rules! matches { ($($t:tt)*) => { true } }", "matches!(x, 0);", "write out"),
        (
            "struct S; impl PartialEq for S { fn eq(&self, _: &S) -> bool { true } ne!(); }",
            "S != S;",
            "replaces a default",
        ),
        ("", "other::matches!(x, 0);", "write out"),
        (
            "fn f<T>(mut v: [T; 2]) { let mut i = 0; v[{ i += 1; 0 }] += v[i]; }",
            "f([x, x]);",
            "must not change the other",
        ),
        ("#[other::rewrite] fn f() {}", "f();", "cannot see what this attribute"),
        ("struct S; #[rewrite] impl S { fn f() {} }", "S::f();", "cannot see what this attribute"),
        ("", "(*out, ..) = (x, x, x);", "write `_` for each part"),
        ("", "if let b\"ab\" = &[1u8, 2][..] {}", "match a slice with a string"),
    ] {
        let errors = errors(items, body);
        assert!(errors.contains(message), "{items} {body}: {errors:.300}");
    }
}
