//! `vc4 emulate`.

use crate::Folder;

/// A folder whose `memory` has the program at 0, one uniform (100) at 0x100, and zeros up to 0x200.
fn with_program(text: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.s", format!("{text}\nthrend\nnop\nnop"));
    assert_eq!(folder.vc4("asm a.s -o memory").status, 0);
    let mut memory = folder.read("memory");
    memory.resize(0x200, 0);
    memory[0x100] = 100;
    folder.write("memory", memory);
    folder
}

#[test]
fn stores_reach_the_image_and_are_counted() {
    let folder = with_program(
        "ldi vw_setup, 0x1a00\nadd vpm, elem_num, unif\nldi vw_setup, 0x80904000\nldi vw_addr, 0x1c0\nread vw_wait",
    );
    let run = folder.vc4("emulate memory --start 0:0xc0000100 --stats stats.json");
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    assert_eq!(
        folder.read("memory")[0x1c0..],
        Vec::from_iter((100..116).flat_map(u32::to_le_bytes))
    );
    let stats: serde_json::Value = serde_json::from_slice(&folder.read("stats.json")).unwrap();
    assert_eq!(
        [&stats["instructions"], &stats["static_instructions"], &stats["dma_stores"]],
        [8, 8, 1]
    );
}

#[test]
fn starred_rule_stops_only_a_strict_run() {
    let folder = with_program("add r0, ra32, rb32");
    let run = folder.vc4("emulate memory --start 0:256");
    assert!(run.status == 1 && run.stderr.contains("one-uniform"), "{}", run.stderr);
    assert_eq!(folder.vc4("emulate memory --start 0:256 --start 0:256 --lenient").status, 0);
}

#[test]
fn endless_program_and_bad_start_are_errors() {
    let folder = with_program(":again\nbrr -, r:again\nnop\nnop\nnop");
    let run = folder.vc4("emulate memory --start 0:256 --time-limit 1");
    assert!(run.status == 1 && run.stderr.contains("still running"), "{}", run.stderr);
    assert_eq!(folder.vc4("emulate memory --start 0").status, 2);
}
