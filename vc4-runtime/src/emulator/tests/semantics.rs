//! What user programs compute, where the guide is silent, wrong or easy to misread.

use super::{INPUT, Launch, STORE_ROW, each};

fn r0(body: &str) -> [u32; 16] {
    Launch::storing_r0(body).output()
}

fn lenient_r0(body: &str) -> [u32; 16] {
    Launch::storing_r0(body).lenient().output()
}

#[test]
fn both_alus_read_before_either_writes() {
    assert_eq!(r0("mov r1, 2 | add r1, r1, r1; mul24 r0, r1, r1 | add r0, r0, r1"), [8; 16]);
    assert_eq!(r0("mov r1, 3 | add r0, r1, r1; mul24 r1, r1, r1 | add r0, r0, r1"), [15; 16]);
    assert_eq!(
        r0("mov r0, 1 | mov r1, 2 | mov r0, r1; mov r1, r0 | shl r0, r0, 4 | or r0, r0, r1"),
        [0x21; 16]
    );
}

#[test]
fn conditions_see_the_flags_from_before_the_instruction() {
    let body =
        "mov r0, 0 | and.setf -, elem_num, 1 | mov r1, 5 | sub.setf -, r1, r1; mov.ifnz r0, r1";
    assert_eq!(r0(body), each(|lane| 5 * (lane % 2)));
}

#[test]
fn a_conditional_instruction_sets_flags_only_in_its_lanes() {
    let body = "mov r0, 0 | and.setf -, elem_num, 1 | and.ifz.setf -, elem_num, 2 | mov.ifz r0, 1";
    assert_eq!(r0(body), each(|lane| u32::from(lane % 4 == 0)));
}

#[test]
fn only_accumulators_rotate_across_quads() {
    assert_eq!(r0("mov r1, elem_num | nop | mov r0, r1 >> 3"), each(|lane| (lane + 13) % 16));
    assert_eq!(
        r0("mov r1, elem_num | mov r5rep, 5 | nop | mov r0, r1 >> r5"),
        each(|lane| (lane + 11) % 16)
    );
    assert_eq!(
        lenient_r0("mov ra1, elem_num | nop | mov r0, ra1 >> 1"),
        each(|lane| lane & 12 | (lane + 3) & 3)
    );
}

#[test]
fn r5_spreads_whole_words() {
    assert_eq!(r0("not r5quad, elem_num | mov r0, r5"), each(|lane| !(lane & 12)));
    assert_eq!(r0("not r5rep, elem_num | mov r0, r5"), [!0; 16]);
}

#[test]
fn a_branch_runs_its_delay_slots_and_links_only_if_taken() {
    let body = "mov r0, 0 | mov.setf ra2, 1 | brr.allz ra2, r:skip | nop | nop | nop
        brr ra4, r:skip | add r0, r0, 1 | add r0, r0, 1 | nop | add r0, r0, 8
        :skip | add r0, r0, ra2 | shl r1, ra4, 8 | add r0, r0, r1";
    assert_eq!(r0(body), [3 + ((10 * 8) << 8); 16]);
    let modelled = Launch::storing_r0(body).run().unwrap();
    assert_eq!((modelled.delay_slots, modelled.delay_slots_filled), (6, 2));
    assert_eq!((modelled.instructions, modelled.profile[10].issued), (21, 0));
}

#[test]
fn a_branch_in_the_last_delay_slot_takes_effect_later() {
    let body = "mov r0, 0 | brr -, r:first | nop | nop | brr -, r:second
        :first | add r0, r0, 1 | add r0, r0, 1 | add r0, r0, 1 | add r0, r0, 8 | :second";
    assert_eq!(lenient_r0(body), [3; 16]);
}

#[test]
fn gathers_return_in_order_and_ignore_alias_and_low_bits() {
    let body =
        "shl r0, elem_num, 6 | ldi r1, 0xc0010003 | add t0s, r0, r1 | mov t0s, r1 | mov t1s, r1
        ldtmu0 | mov r0, r4; ldtmu1 | add r0, r0, r4; ldtmu0 | add r0, r0, r4";
    assert_eq!(r0(body), each(|lane| 48 * lane + 3));
}

#[test]
fn the_uniform_stream_can_be_pointed_anywhere() {
    let body = format!("ldi unif_addr, {} | nop | nop | mov -, unif | mov r0, unif", INPUT + 60);
    assert_eq!(r0(&body), [3 * 16 + 1; 16]);
}

#[test]
fn a_vertical_store_transposes_a_horizontal_load() {
    let body = "ldi vr_setup, 0x83001000 | ldi vr_addr, 0x10000 | mov -, vr_wait
        ldi vw_setup, 0x88100000 | ldi vw_setup, 0xc0000000 | ldi vw_addr, 0x20000 | mov -, vw_wait";
    assert_eq!(Launch::new(&[body]).output::<256>(), each(|at| 3 * (at % 16 * 16 + at / 16) + 1));
}

#[test]
fn strides_are_wider_than_the_guide_says() {
    let body = "ldi vr_setup, 0x90003000 | ldi vr_setup, 0x80121000 | ldi vr_addr, 0x10000 | mov -, vr_wait
        ldi vw_setup, 0x81014000 | ldi vw_setup, 0xc000fffc | ldi vw_addr, 0x10000 | mov -, vw_wait";
    assert_eq!(Launch::new(&[body]).output(), [3 * 0xc00 + 1, 0]);
}

#[test]
fn a_long_row_wraps_onto_the_same_sixteen_words() {
    let body = "ldi vw_setup, 0x1a00 | mov vpm, elem_num | ldi vw_setup, 0x80a04000 | ldi vw_addr, 0x20000 | mov -, vw_wait";
    assert_eq!(Launch::new(&[body]).output::<32>(), each(|at| at % 16));
}

#[test]
fn bytes_are_stored_without_touching_their_neighbours() {
    let body = "ldi vw_setup, 0x4800 | add vpm, elem_num, 1 | ldi vw_setup, 0x80854005 | ldi vw_addr, 0x20002 | mov -, vw_wait";
    let mut launch = Launch::new(&[body]);
    launch.write(super::OUTPUT, [!0; 2]);
    assert_eq!(launch.output(), [0x0302_ffff, 0xff06_0504]);
}

#[test]
fn a_load_of_halves_starts_at_any_half() {
    let body = format!(
        "ldi vw_setup, 0x1a00 | mov vpm, -1 | ldi vr_setup, 0xb3311000 | ldi vr_addr, 0x10004 | mov -, vr_wait | {STORE_ROW}"
    );
    assert_eq!(Launch::new(&[&body]).output(), [0x0004_ffff, 0x0007_0000, !0]);
}

#[test]
fn laned_halves_share_each_word() {
    let body = format!("ldi vw_setup, 0x1d00 | mov vpm, elem_num | mov vpm, 7 | {STORE_ROW}");
    assert_eq!(Launch::new(&[&body]).output::<16>(), each(|lane| 7 << 16 | lane));
}

#[test]
fn others_code_may_start_a_dma_before_the_last_has_ended() {
    let body = format!(
        "ldi vr_setup, 0x83011000 | ldi vr_addr, 0x10000 | ldi vr_addr, 0x10040 | mov -, vr_wait | {STORE_ROW}"
    );
    assert_eq!(Launch::new(&[&body]).lenient().output::<16>(), each(|lane| 3 * (16 + lane) + 1));
}

#[test]
fn twelve_programs_count_under_the_mutex_on_every_seed() {
    let worker = "mov r1, 10 | :again | mov -, mutex
        ldi vr_setup, 0x83011000 | ldi vr_addr, 0x20000 | mov -, vr_wait
        ldi vr_setup, 0x101a00 | ldi vw_setup, 0x1a00 | nop | nop | mov r0, vpm | add vpm, r0, 1";
    let worker = format!(
        "{worker} | {STORE_ROW} | mov mutex, 0 | sub.setf r1, r1, 1 | brr.anynz -, r:again | nop | nop | nop"
    );
    for seed in 0..4 {
        assert_eq!(Launch::new(&[&*worker; 12]).seeded(seed).output(), [120; 16]);
    }
}

#[test]
fn programs_beyond_the_twelfth_wait_for_a_qpu() {
    let mut bodies = vec!["mov -, sacq(0)"; 11];
    bodies.extend(["nop"; 3]);
    let last = ["mov -, srel(0)"; 11].join("|");
    bodies.push(&last);
    let modelled = Launch::new(&bodies).run().unwrap();
    assert_eq!(modelled.instructions, 14 * 4 + 14);
    assert!(modelled.stalls.synchronisation > 0);
}

#[test]
fn the_seed_changes_what_the_chip_leaves_open() {
    for body in [
        "mov r0, qpu_num",
        "ldi r0, 0x60000000 | ftoi r0, r0",
        "mov recip, 2.0 | nop | nop | mov r0, r4",
    ] {
        let run = |seed| Launch::storing_r0(body).seeded(seed).output::<1>();
        assert_eq!(run(1), run(1));
        assert!((1..8).any(|seed| run(seed) != run(0)), "{body}");
    }
}
