use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::parse;
use crate::ir::verify;

const GRAPH: &str = r#"kernel "sum" @1 {
    relaxed_math
    group_size 16, 1, 1
    param "n" value "uint" 4
    param "out" write "struct \"é\"\r\n" 8
    $0: i32 = mul $arg.0, $global_size.x
    $1: bool = within 0, $length.1, 4, $0, 7
    region0 "out" param 1 @2
    region1 "table" constant "00ff10"
    region2 "shared" local 64
    var0 f32x4
    check "index out of bounds" @9
    require $1 "too short" @3
    assume $1
block0:
    jump block2
block1: unroll.4
    v0: f32x4 = math.ldexp v2, -3:i32x4 @4
    set.var0 v0
    v1: bool = flt 0x7fc00001:f32, -inf
    branch v1, block1, block3 @5
block2:
    v2: f32x4 = collect 1.5, 1e-10, -0.0, undef:f32
    jump block1
block3:
    v3: ptr = address.region0
    v4: ptr = select true, v3, null
    v5: i32 = load.i8 v4
    v6: i32 = atomic.compare_exchange.region2 $0, v5, 0x80000000
    store v4, -1:i64
    check.0 false
    return
}
"#;

const LANES: &str = r#"kernel "count" {
    form lanes
    region0 "scratch" private 16
    v0: i32 = lane_index
    v1: i32, v2: f32 = loop unroll.never v3: i32 = v0, v4: f32 = 0.0 @7 {
        v5: bool = ult v3, $target.1.2
        v6: bool = any v5
        v7: f32 = if v6 unlikely {
            v8: f32 = fetch v3
            yield v8
        } else {
            yield v4
        }
        if v6 {
            store.u16.region0 0, v3, v5
        }
        yield v3, v7
    } while v6
    write.tile_colour v2, true
}
"#;

#[test]
fn every_form_prints_as_it_was_written() {
    for text in [GRAPH, LANES] {
        let function = parse(text).unwrap();
        verify(&function).unwrap();
        assert_eq!(function.to_string(), text);
        assert_eq!(parse(&format!("{function:#}")).unwrap().to_string(), text);
        for line_end in ["\r\n", "\r"] {
            let saved = format!("\u{feff}// é\n{}", text.trim_end()).replace('\n', line_end);
            assert_eq!(parse(&saved).unwrap().to_string(), text);
        }
    }
}

#[test]
fn errors_name_their_line() {
    for (code, expected) in [
        ("a = frob 1", "line 2: expected an operation, found `frob`"),
        ("a = not 1\n\na = not 2", "line 4: `a` is defined twice"),
        ("barrier\na: i32 = not b", "line 3: `b` is not defined"),
        ("a = not 0x100000000", "line 2: `0x100000000` is no constant of its type"),
        ("check \"open", "line 2: the string has no end"),
        ("\x1b[0m", "line 2: expected an operation, found `\\u{1b}[0m`"),
        (&" ".repeat(16 << 20), "line 1: the text is longer than the limit of 16 MiB"),
        (
            "region0 t private 4294967295",
            "line 2: expected a size of at most 1048576 bytes, found `4294967295`",
        ),
        (&"if true {\n".repeat(100_000), "line 203: bodies nest more than 200 deep"),
    ] {
        assert_eq!(parse(&format!("kernel k {{\n{code}\n}}")).unwrap_err().to_string(), expected);
    }
}

#[test]
fn damaged_text_is_refused_or_prints_stably() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut below = |end: usize| random.random_range(0..end);
    let mut accepted = 0;
    for round in 0..1500 {
        let mut pieces: Vec<&str> =
            [GRAPH, LANES][round % 2].split_inclusive([' ', '\n', '.', ':']).collect();
        let (at, from) = (below(pieces.len()), below(pieces.len()));
        pieces[at] = if round % 5 == 0 { "" } else { pieces[from] };
        let Ok(function) = parse(&pieces.concat()) else { continue };
        let text = function.to_string();
        if verify(&function).is_ok() {
            assert_eq!(parse(&text).unwrap().to_string(), text);
            accepted += 1;
        }
    }
    assert!(accepted > 100, "only {accepted} variants were valid");
}
