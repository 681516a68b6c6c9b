//! The encoding and the text form lose nothing, and bad text gets a located error.

use vc4_core::isa::{assemble, decode, disassemble};

use crate::common::Random;

const SAMPLE: &str = "\
:L0
    add.setf r0, ra1.8b, 4; mul24.ifz rb2, r1, r1
    nop; mov r2, r0 << 3
    or r0, 0.5, 0.5
    mov r0, rb32
    .long 0xd00049e2809f0000  # nop; mov r2, r0 >> r5
    mov ra3.16as, unif; read vw_wait; ldtmu0
    nop; fmul r1.8csf, r4.16a, r0
    ldi ra1.ifz, rb1.ifnz, 0x12345678
    ldipes.setf -, [0,1,-2,-1,0,0,0,0,0,0,0,0,0,0,0,1]
    sacq -, 7
    brr.anynz ra4, r:L0
    bra -, ra4
";

#[test]
fn listing_comes_back_as_written() {
    assert_eq!(disassemble(&assemble(SAMPLE).unwrap()), SAMPLE);
}

#[test]
fn published_words_have_their_meaning() {
    assert_eq!(
        assemble("nop\nnop; nop; thrend").unwrap(),
        [0x1000_09e7_009e_7000, 0x3000_09e7_009e_7000]
    );
}

#[test]
fn other_spellings_give_the_same_words() {
    for (one, other) in [
        ("mov r0, 0x10", "ldi r0, 2 * (1 << 3)"),
        ("mov -, sacq(3)", "sacq -, 3"),
        ("mov t0s, r0", "or tmu0_s, r0, r0"),
        ("add r0, r0, 16", "sub r0, r0, -16"),
        ("shl r0, r0, 24", "shl r0, r0, -8"),
        ("mov r0, r1 << 1; mov r2, r3", "mov r2, r3; v8min r0, r1 >> 15, r1"),
        ("fmul r0, r0, 1./4", "nop; fmul r0, r0, 0.25"),
        ("mov r0, ra0.16af", "fmin r0, ra0.16a, ra0.16a"),
        (".set sum, ra3\ntop: brr sum, :top", ":top\nbrr ra3, -32"),
        ("\u{feff}nop # café\r\nnop\rnop", "nop\nnop\nnop"),
    ] {
        assert_eq!(assemble(one).unwrap(), assemble(other).unwrap(), "{one}");
    }
}

#[test]
fn any_word_survives_decoding_and_listing() {
    let mut random = Random(2);
    let words: Vec<u64> = (0..3000).map(|_| random.word()).collect();
    let decoded: Vec<_> =
        words.iter().filter_map(|&word| Some((word, decode(word).ok()?))).collect();
    assert!(decoded.len() > 1000);
    for (word, instruction) in decoded {
        assert_eq!(instruction.encode(), word);
    }
    assert_eq!(assemble(&disassemble(&words)).unwrap(), words);
}

#[test]
fn errors_point_at_their_cause() {
    for (source, expected) in [
        ("nop\r\n  frob r0", "2:3: `frob` is not an operation"),
        ("add r0, ra1, ra2", "1:14: no port is free"),
        ("add r0, r0, 100", "1:13: this is not a small immediate"),
        ("add r0, r0, 1; ldtmu0", "1:13: a small immediate or a rotation cannot share"),
        ("mov ra0, r0; mov ra1, r0", "1:18: both results would go to the same"),
        ("mov r0, r1; fmul.setf r2, r1, r1", "1:13: the mul ALU can set flags only"),
        ("fmul.setf r2, r1, r1; add.setf r0, r1, r1", "1:1: the mul ALU can set flags only"),
        ("brr -, r:nowhere", "1:8: there is no label `nowhere`"),
        (":a\n:a", "2:2: the label `a` is defined twice"),
        ("ldi r0, 0x100000000", "1:9: this does not fit"),
        ("ldi r0, 0xffffffffffffffff0", "1:9: this is not a number"),
        ("ldi r0, 1 / 0", "1:9: `/` has no result"),
        (&format!("ldi r0, {}", "(".repeat(10_000)), "1:73: the expression is nested"),
        (&"read unif;".repeat(10_000), "1:1: the line is longer than the limit"),
        (&"\n".repeat(17 << 20), "1:1: the text is longer than the limit"),
    ] {
        let error = assemble(source).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn damaged_text_is_assembled_or_gets_an_error_inside_it() {
    let mut random = Random(3);
    let lines: Vec<&str> = SAMPLE.lines().collect();
    let scraps = [
        ",", ";", ".", ":", "-", "(", "[", "]", ">>", "é", "\n", "r5", ".set ", ".long ", "9e999",
        "sacq", "",
    ];
    for _ in 0..10_000 {
        let mut source = random.pick(&lines).to_string();
        for _ in 0..2 {
            let start = source.floor_char_boundary(random.below(source.len() + 1));
            let end = source.floor_char_boundary(start + random.below(4));
            source.replace_range(start..end, random.pick(&scraps));
        }
        match assemble(&source) {
            Ok(words) => assert_eq!(assemble(&disassemble(&words)).unwrap(), words, "{source}"),
            Err(error) => assert!(source.get(error.span).is_some(), "{source}"),
        }
    }
}
