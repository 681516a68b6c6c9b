//! Stale and unwritten bits are harmless until they decide something.

use super::{Launch, STORE_ROW, each, trap};

/// Fetches the first line of the input, stores 0 to its first word, then loads the line into r1.
/// Leaves Z set in that stale lane alone.
const STALE_LANE_0: &str =
    "shl r0, elem_num, 2 | ldi r1, 0x10000 | add r2, r0, r1 | mov t0s, r2 | ldtmu0
    ldi vw_setup, 0x1a01 | mov vpm, 0 | ldi vw_setup, 0x80814080 | mov vw_addr, r1 | mov -, vw_wait
    mov t0s, r2 | ldtmu0 | mov r1, r4 | mov.setf -, elem_num";

fn after_stale_load(body: &str) -> Launch {
    Launch::storing_r0(&format!("{STALE_LANE_0} | {body}"))
}

#[test]
fn a_stale_lane_that_is_discarded_does_no_harm() {
    let expected: [u32; 16] = each(|lane| if lane == 0 { 0 } else { 3 * lane + 1 });
    let masked = "mov r3, -1 | mov.ifz r3, 0";
    for body in [
        "mov r0, r1 | mov.ifz r0, 0",
        "mov r0, 0 | mov.ifnz r0, r1",
        &format!("{masked} | and r0, r1, r3"),
        &format!("{masked} | v8min r0, r1, r3"),
        &format!("{masked} | not r0, r3 | or r0, r0, r1 | and r0, r0, r3"),
        "min r3, elem_num, 1 | mul24 r0, r1, r3",
        // A clamped offset gives a poisoned load, and no trap.
        "max r0, r1, 0 | min r0, r0, 0 | add t0s, r0, r2 | ldtmu0 | mov r0, r4 | mov.ifz r0, 0",
        // The other lanes decide the branch.
        "mov r0, r1 | mov.ifz r0, 0 | mov.setf -, r1 | brr.anynz -, r:on | nop | nop | nop | :on",
    ] {
        assert_eq!(after_stale_load(body).output(), expected, "{body}");
    }
}

#[test]
fn a_stale_lane_that_decides_something_traps() {
    for body in [
        "mov r0, r1",
        "fmul r0, r1, 2.0",
        "mov r0, r1 >> 1 | mov.ifz r0, 0",
        "mov r5rep, r1 | mov r0, r5 | mov.ifz r0, 0",
        "mov r5rep, r1 | nop | mov r0, r2 >> r5",
        "mov ra1, r1 | nop | mov r0, ra1.8a",
        "mov ra1, 0 | mov ra1.16b, r1 | nop | mov r0, ra1",
        "mov recip, r1 | nop | nop | mov r0, r4",
        "mov r0, 0 | mov.setf -, r1 | mov.ifn r0, 1",
        "mov r0, 0 | sub.setf -, r1, 1 | mov.ifc r0, 1",
        "mov.setf -, r1 | brr.anyz -, r:on | nop | nop | nop | :on",
        "and r0, r1, 4 | ldi r1, 0x10040 | add t0s, r0, r1 | ldtmu0 | mov r0, r4",
        "mov vw_setup, r1",
        "mov unif_addr, r1",
        "mov unif_addr, r2 | nop | nop | mov r0, unif",
    ] {
        for mut launch in [after_stale_load(body), after_stale_load(body).lenient()] {
            let trap = trap(launch.run());
            assert_eq!(trap.rule, "stale-read", "{body}: {trap}");
            assert!(trap.message.contains("0x00010000"), "{trap}");
        }
    }
}

#[test]
fn a_line_first_fetched_after_the_wait_is_fresh() {
    let store = "ldi vw_setup, 0x1a01 | mov vpm, 9 | ldi vw_setup, 0x80904080 | ldi r1, 0x10000 | mov vw_addr, r1";
    let (wait, gather) = ("mov -, vw_wait", "mov t0s, r1 | ldtmu0 | mov r0, r4");
    let dma = "ldi vr_setup, 0x83011020 | mov vr_addr, r1 | mov -, vr_wait
        ldi vr_setup, 0x101a02 | nop | nop | nop | mov r0, vpm";
    for load in [gather, dma] {
        assert_eq!(Launch::storing_r0(&format!("{store} | {wait} | {load}")).output(), [9; 16]);
        assert_eq!(
            trap(Launch::storing_r0(&format!("{store} | {load} | {wait}")).run()).rule,
            "stale-read"
        );
    }
    assert_eq!(
        Launch::storing_r0(&format!("{STALE_LANE_0} | {store} | {wait} | {dma}")).output(),
        [9; 16]
    );
}

#[test]
fn a_store_between_a_request_and_its_load_makes_it_stale() {
    let body = format!(
        "nop | nop | ldi t0s, 0x20000 | ldi vw_setup, 0x1a00 | mov vpm, 1 | {STORE_ROW} | ldtmu0 | mov r0, r4"
    );
    assert_eq!(trap(Launch::storing_r0(&body).run()).rule, "stale-read");
}

#[test]
fn only_others_code_may_count_on_eviction() {
    let evict = "shl r0, elem_num, 6 | ldi r1, 0x10000 | add r0, r0, r1 | ldi r1, 1024 | ldi r3, 62
        :again | add r0, r0, r1 | mov t0s, r0 | ldtmu0 | sub.setf r3, r3, 1 | brr.anynz -, r:again | nop | nop | nop
        mov t0s, r2 | ldtmu0 | mov r0, r4";
    assert_eq!(after_stale_load(evict).lenient().output(), [0, 4]);
    assert_eq!(trap(after_stale_load(evict).run()).rule, "stale-read");
}

#[test]
fn a_value_may_be_built_by_lanes_or_by_bytes() {
    let by_lanes =
        "and.setf -, elem_num, 1 | mov.ifz r1, 2 | add r2, r1, 1 | mov.ifnz r2, 7 | mov r0, r2";
    assert_eq!(Launch::storing_r0(by_lanes).output(), [3, 7, 3, 7]);
    assert_eq!(
        Launch::storing_r0("mov ra0.16a, 1 | mov ra0.16b, 2 | nop | mov r0, ra0").output(),
        [0x2_0001]
    );
    assert_eq!(Launch::storing_r0("mov ra0.16b, 2 | nop | shr r0, ra0, -16").output(), [2]);
}

#[test]
fn what_was_never_written_may_not_be_stored() {
    for body in [
        "and.setf -, elem_num, 1 | mov.ifz r0, 2",
        "mov ra0.16a, 1 | nop | mov r0, ra0",
        "ldi vr_setup, 0x101a05 | nop | nop | nop | mov r0, vpm",
        "mov r0, vw_wait",
    ] {
        assert_eq!(trap(Launch::storing_r0(body).run()).rule, "undefined-value", "{body}");
        assert!(Launch::storing_r0(body).lenient().run().is_ok(), "{body}");
    }
}
