//! `vc4 asm` and `vc4 disasm`.

use crate::Folder;

#[test]
fn words_are_little_endian_and_list_back() {
    let folder = Folder::new();
    folder.write("a.s", b"nop # caf\xe9\r\nthrend\r\n");
    assert_eq!(folder.vc4("asm a.s -o a.bin").status, 0);
    assert_eq!(folder.read("a.bin")[..8], 0x1000_09e7_009e_7000_u64.to_le_bytes());
    assert_eq!(folder.vc4("disasm a.bin").stdout, "    nop\n    nop; thrend\n");
}

#[test]
fn mistake_is_shown_in_its_line_and_the_output_is_kept() {
    let folder = Folder::new();
    folder.write("a.s", "nop\nmov r0, r9\n");
    folder.write("a.bin", "earlier");
    let run = folder.vc4("asm a.s -o a.bin");
    let expected = "\
error: `r9` is not a register, and no `.set` defines it
 --> a.s:2:9
  |
2 | mov r0, r9
  |         ^^
";
    assert_eq!((run.status, run.stderr.as_str()), (1, expected));
    assert_eq!(folder.read("a.bin"), b"earlier");
}

#[test]
fn check_names_the_broken_rule() {
    let folder = Folder::new();
    folder.write("a.s", "mov r0, r1\nthrend\nnop\nnop");
    let run = folder.vc4("asm a.s -o a.bin --check user");
    assert!(
        run.status == 1 && run.stderr.contains("instruction 0 breaks rule 29 (undefined)"),
        "{}",
        run.stderr
    );
    assert_eq!(folder.vc4("asm a.s -o a.bin --check user --lenient").status, 0);
}

#[test]
fn bad_arguments_have_their_statuses() {
    let folder = Folder::new();
    folder.write("a.s", "nop");
    for (arguments, status, message) in [
        ("disasm a.s", 1, "3 bytes"),
        ("asm missing.s", 1, "cannot read `missing.s`"),
        ("asm a.s -o ./a.s", 1, "would overwrite"),
        ("asm", 2, "Usage"),
    ] {
        let run = folder.vc4(arguments);
        assert!(
            run.status == status && run.stderr.contains(message),
            "{arguments}: {}",
            run.stderr
        );
    }
}
