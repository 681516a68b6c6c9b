//! Each mistake gets one message, which names it.

use super::{rendered, translate};

#[track_caller]
fn assert_only_error(source: &str, message: &str) {
    let translation = translate(source);
    let text = rendered(&translation);
    assert!(translation.has_errors() && translation.diagnostics.len() == 1, "{source}\n{text}");
    assert!(text.contains(message) && text.contains("--> a.cl:"), "{source}\n{text}");
}

#[test]
fn several_errors_are_reported_together() {
    let source = "\
#define SCALE(v) ((v) * factor)
kernel void k(global const int *in, global float4 *out) {
    int count = 1
    in[0] = cuont;
    int lost = (1 + ;
    out[lost] = SCALE((int4)(count));
    out[0] = (int4)(1);
}";
    let expected = "\
error: expected `;`, found `in`
 --> a.cl:3:17
  |
3 |     int count = 1
  |                 ^ add `;` after this
error: cannot assign to something that is `const`
 --> a.cl:4:5
  |
4 |     in[0] = cuont;
  |     ^^^^^
error: unknown name `cuont`
 --> a.cl:4:13
  |
4 |     in[0] = cuont;
  |             ^^^^^
  |
  = help: did you mean `count`?
error: expected an expression, found `;`
 --> a.cl:5:21
  |
5 |     int lost = (1 + ;
  |                     ^
error: unknown name `factor`
 --> a.cl:6:17
  |
1 | #define SCALE(v) ((v) * factor)
  |                         ------ from this macro
...
6 |     out[lost] = SCALE((int4)(count));
  |                 ^^^^^^^^^^^^^^^^^^^^
error: cannot convert `int4` to `float4`
 --> a.cl:7:14
  |
7 |     out[0] = (int4)(1);
  |              ^^^^^^^^^
  |
  = help: vectors convert only through a function: `convert_float4`
";
    let text = rendered(&translate(source));
    assert!(text == expected, "{text}");
}

#[test]
fn mistakes_in_a_kernel() {
    for (body, message) in [
        ("double d = 1; double e = d;", "`double` is not supported"),
        ("long double d;", "`double` is not supported"),
        ("half h = 1;", "`half` arithmetic"),
        ("*g = *(global half *)g;", "`half` arithmetic"),
        ("*g = 1.0h;", "`half` arithmetic"),
        ("printf();", "must be a constant string"),
        ("constant char *f = \"%d\"; f++; printf(f, 1);", "must be a constant string"),
        ("printf(\"%d %d\", 1);", "more conversions than arguments"),
        ("int n; printf(\"%n\", &n);", "`%n` is no conversion"),
        ("printf(\"%*d\", 1, 2);", "`%*d` is no conversion"),
        ("printf(\"%99999d\", 1);", "`%99999d` is no conversion"),
        ("printf(\"100%\");", "`%` is no conversion"),
        ("printf(\"%s\", 1);", "`%s` takes a constant string"),
        ("printf(\"%f\", (float4)1);", "takes a scalar, not `float4`"),
        ("printf(\"%v2hld\", 1);", "takes a vector of 2, not `int`"),
        ("image2d_t i;", "images are not supported"),
        ("read_imagef(0, 0, 0);", "images are not supported"),
        ("flaot x = 1; *g = x;", "unknown type `flaot`"),
        ("*g = sqr(2);", "unknown function `sqr`"),
        ("*g = sqrt(1, 2);", "`sqrt` takes 1 argument but 2 were given"),
        ("*g = abs(1.5f);", "use `fabs`"),
        ("*g = clz(g);", "no form of `clz` takes (global int *)"),
        ("v = convert_float4(v.xy);", "no form of `convert_float4` takes (float2)"),
        ("*g = as_int(v);", "no form of `as_int`"),
        ("vstore4(1, 0, (global const int *)g);", "cannot write through"),
        ("int x; atomic_inc(&x);", "no form of `atomic_inc`"),
        ("atom_inc((global long *)g);", "64-bit atomics"),
        ("v = v + v.xyz;", "cannot combine `float4` and `float3`"),
        ("v = (int4)(1) * 0.5f;", "cannot combine `int4` and `float`"),
        ("v = (float4)(1, 2, 3);", "has 4 components, and this gives 3"),
        ("v.xx = 1;", "the same component twice"),
        ("*g = v.s4;", "no component `s4`"),
        ("*g = v.x % 2;", "needs integers"),
        ("if (v) {}", "`any` or `all`"),
        ("float *p = &v.x;", "no address"),
        ("int *p = g;", "address space"),
        ("int a[*g];", "must be a constant"),
        ("int a[2] = {1, 2, 3};", "too many values"),
        ("int a[2] = {[2] = 1};", "names no part"),
        ("int a, a;", "declared twice"),
        ("1 = 2;", "cannot assign"),
        ("local int l = 1;", "cannot have an initialiser"),
        ("static int n;", "must be `constant`"),
        ("constant int c = *g;", "must be a constant"),
        ("break;", "outside any loop"),
        ("goto nowhere;", "unknown label `nowhere`"),
        ("switch (*g) { case 1: case 1:; }", "already has this case"),
        ("switch (*g) { *g = ({ case 1: 2; }); }", "outside any `switch`"),
        ("return 1;", "returns `void`"),
        ("for (int i = 0, i < 2; i++) { *g = i; }", "expected `;`"),
        ("*g = 09;", "not a valid number"),
        ("*g = \u{201c}1;", "U+201C"),
        ("if (*g) {", "never closed"),
        ("/* ", "comment is never closed"),
    ] {
        assert_only_error(&format!("kernel void k(global int *g, float4 v) {{ {body} }}"), message);
    }
}

#[test]
fn mistakes_in_a_file() {
    for (source, message) in [
        ("int x = 1;", "must be `constant`"),
        ("kernel int k() { return 1; }", "must return `void`"),
        ("kernel void k(int *p) {}", "write `global`"),
        ("kernel void k(global int x) {}", "cannot itself be `global`"),
        ("kernel void k(bool b) {}", "cannot take `bool`"),
        ("struct s { global int *p; }; kernel void k(struct s s) {}", "holds a pointer"),
        ("kernel __attribute__((reqd_work_group_size(32, 32, 1))) void k() {}", "1 to 256 items"),
        ("int f(int n) { return n ? f(n - 1) : 0; } kernel void k() { f(1); }", "no recursion"),
        ("int f(int); kernel void k() { f(1); }", "never defined"),
        ("int f(int a) { return a; } kernel void k() { f(); }", "takes 1 argument but 0 were"),
        ("void f() {} void f() {}", "defined twice"),
        ("void f(int); void f(float);", "two different types"),
        ("void f() { local int l; }", "declared in a kernel"),
        ("void f(int (*g)(int));", "function pointers"),
        ("void f(int a, ...);", "variadic"),
        ("struct s { int a : 3; };", "bit-fields"),
        ("struct s { struct s inner; };", "size of `struct s` is not known"),
        ("struct s { int a; }; int f(struct s *p) { return p.a; }", "use `->`"),
        ("struct s { int a; }; int f(struct s *p) { return p->b; }", "no member `b`"),
        ("#pragma pack(1)", "`__attribute__((packed))`"),
        ("#error no  way", "#error no way"),
        ("#include \"gone.h\"", "cannot find the included file `gone.h`"),
        ("#if 1\n", "no `#endif`"),
        ("#endif", "without `#if`"),
        ("#if 1 / 0\n#endif", "divides by zero"),
        ("#inclde <x>", "unknown directive"),
        ("#define F(a) #b", "macro parameter"),
        ("#define F(a) a\nF(1, 2)", "takes 1 argument but 2"),
        ("#define F(a) a ## +\nF(1)", "does not give one token"),
    ] {
        assert_only_error(source, message);
    }
}

#[test]
fn an_initialiser_that_would_erase_another_is_refused() {
    for declaration in [
        "int a[2][2] = {{1, 2}, [0] = {3}}",
        "int a[2][2] = {[0][1] = 2, [1][0] = 1, [0] = {3}}",
        "char a[2][4] = {[0] = \"abc\", [0] = \"d\"}",
        "union { int i; char c[4]; } a = {.i = -1, .c[0] = 1}",
    ] {
        assert_only_error(&format!("constant {declaration};"), "replaces an earlier initialiser");
    }
}
