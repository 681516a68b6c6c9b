//! The preprocessor's output, token by token.

use super::loader;
use crate::opencl::report::Diagnostics;
use crate::opencl::{Options, Sources, preprocess};

fn tokens(files: &[(&str, &[u8])]) -> String {
    let (mut options, mut report) = (Options::default(), Diagnostics::default());
    options.include("inc");
    let text = preprocess::preprocess(
        Default::default(),
        files[0].0.as_ref(),
        &options,
        &mut loader(files),
        &mut Sources::default(),
        &mut report,
    );
    assert_eq!(report.diagnostics, []);
    let text = text.unwrap();
    text.tokens
        .iter()
        .map(|token| text.name(token.symbol))
        .collect::<Vec<_>>()
        .join(" ")
        .trim()
        .into()
}

#[test]
fn macros_expand_as_c99_says() {
    for (source, expected) in [
        ("#define A A + B\n#define B A\nA B", "A + A A + B"),
        ("#define F(x) [x]\nF F(F(1)) F\n(2) F()", "F [ [ 1 ] ] [ 2 ] [ ]"),
        ("#define F(x) x G\n#define G(y) F(y)\nF(1)(2)(3)", "1 2 G ( 3 )"),
        ("#define I(x) x\n#define R I(R)\nI(R) I(I)(1)", "R I ( 1 )"),
        ("#define F (x) x\nF(1)", "( x ) x ( 1 )"),
        ("#define F(a, b) b a\nF((1, 2), [3)", "[ 3 ( 1 , 2 )"),
        (
            "#define J(a, b, c) a ## b ## c\nJ(1,2,3) J(,x,) J(,,) J(<,,<) J(a b,c,d e)",
            "123 x << a bcd e",
        ),
        (
            "#define J(a, b) a ## b\n#define K(a, b) J(a, b)\n#define N 4\nJ(int, N) K(int, N)",
            "intN int4",
        ),
        (
            "#define S(x) #x\n#define T(x) S(x)\nS( a  +b \"\\n\" ) T(__LINE__) S()",
            r#""a +b \"\\n\"" "3" """#,
        ),
        ("#define V(a, ...) a(__VA_ARGS__)\nV(f) V(f, 1, 2)", "f ( ) f ( 1 , 2 )"),
        ("#define V(a, rest...) a(0, ## rest)\nV(f) V(f, 1, 2)", "f ( 0 ) f ( 0 , 1 , 2 )"),
        ("#define E\n#define H #\nE H define X 1\nX", "# define X 1 X"),
        ("#define A 1\n#undef A\nA __COUNTER__ __COUNTER__", "A 0 1"),
        ("#define F(x) x\nF(1\n#ifdef F\n+ 2\n#endif\n)", "1 + 2"),
        ("ab\\\ncd /\\\n* x *\\\n/ 1e+5 a--->b // y \\\nz", "abcd 1e+5 a -- -> b"),
        ("#line 40 \"x.cl\"\n__LINE__ __FILE__", "40 \"x.cl\""),
        (
            "#define N 4\n#pragma unroll N\nx _Pragma(\"nounroll\") y\n#pragma other",
            "unroll 4  x nounroll  y",
        ),
    ] {
        assert_eq!(tokens(&[("a.cl", source.as_bytes())]), expected, "{source}");
    }
}

#[test]
fn conditions_use_c_arithmetic() {
    for condition in [
        "1 + 2 * 3 == 7 && (1 << 40) / 2 > 0xffffffff",
        "-1 < 0 && -1 > 0u && -7 / 2 == -3 && -8 >> 1 == -4 && 0xffffffff > -1",
        "defined CL_VERSION_1_2 && !defined(NOTHING) && NOTHING == 0 && true",
        "(1 || 1 / 0) && (0 ? 1 % 0 : 'a' == 97) && (1 ? -1 : 0u) > 0 && ~0 == -1",
    ] {
        let source = format!(
            "#if 0\n#if 1/0\n#else\nit's\n#endif\n#elif {condition}\nyes\n#elif 1/0\n#else\nno\n#endif"
        );
        assert_eq!(tokens(&[("a.cl", source.as_bytes())]), "yes", "{condition}");
    }
}

#[test]
fn includes_are_found_beside_their_file_and_then_by_option() {
    let main = b"#define H <b.h>\n#include \"b.h\"\n#include H\n#include \"once.h\"\n#include \"x/../once.h\"\n\
        #include \"guard.h\"\n#include \"guard.h\"\n#undef G\n#include \"guard.h\"";
    let files: [(&str, &[u8]); 7] = [
        ("src/a.cl", main),
        ("src/b.h", b"beside"),
        ("inc/b.h", b"#include \"sub/c.h\""),
        ("inc/sub/c.h", b"nested"),
        ("src/once.h", b"#pragma once\nonce"),
        ("src/x/../once.h", b"#pragma once\nonce"),
        ("inc/guard.h", b"#ifndef G\n#define G\nguarded\n#endif"),
    ];
    assert_eq!(tokens(&files), "beside nested once guarded guarded");
}
