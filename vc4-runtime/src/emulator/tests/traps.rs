//! Each rule and other trap of user programs, broken and named.

use std::time::Duration;

use vc4_core::isa::check::Rule;

use super::{Launch, STORE_ROW, trap};

const FILL: &str = "ldi vw_setup, 0x1a00 | mov vpm, 1";
const START_STORE: &str = "ldi vw_setup, 0x80904000 | ldi vw_addr, 0x20000";
const READ_ROW: &str = "ldi vr_setup, 0x101a00 | nop | nop | nop | mov r0, vpm";
const TWO_ROWS: &str = "ldi vw_setup, 0x81104000 | ldi vw_addr, 0x20000 | mov -, vw_wait";

#[test]
fn each_rule_is_named_and_only_starred_ones_are_waived() {
    let five_requests = format!("nop | nop | {}", ["ldi t0s, 0"; 5].join("|"));
    let cases = [
        (Rule::FileReadAfterWrite, "mov ra1, 0 | mov r0, ra1"),
        (
            Rule::FileReadAfterWrite,
            "brr -, r:on | nop | nop | mov ra1, 0 | nop | :on | mov r0, ra1",
        ),
        (Rule::SameDestination, "mov r1, 1 | add r0, r1, r1; mul24 r0, r1, r1"),
        (Rule::SfuLatency, "mov recip, 1.0 | nop | mov r0, r4"),
        (Rule::RotateAfterWrite, "mov r1, 0 | mov r0, r1 >> 1"),
        (Rule::RotateCountAfterWrite, "mov r1, 0 | mov r5rep, 1 | mov r0, r1 >> r5"),
        (Rule::RotateOperands, "mov ra1, 0 | nop | mov r0, ra1 >> 1"),
        (Rule::UniformsAddress, "mov unif_addr, 0 | nop | mov r0, unif"),
        (Rule::OneUniform, ".long 0x100208270c820dc0"),
        (Rule::OnePeripheral, "nop | nop | mov t0s, 0 | mov r0, 0 | mov t0s, r0; ldtmu0"),
        (
            Rule::OneVpmAccess,
            "ldi vr_setup, 0x101a00 | ldi vw_setup, 0x1a01 | nop | nop | mov vpm, vpm",
        ),
        (Rule::TmuQueueDepth, &five_requests),
        (Rule::TmuBalance, "ldtmu1"),
        (Rule::TmuBalance, "nop | nop | mov t1s, 0"),
        (Rule::TmuNoSwap, "mov tmu_noswap, 1 | nop | nop | mov t0s, 0 | ldtmu0"),
        (Rule::TmuNoSwap, "nop | nop | mov t0s, 0 | ldtmu0 | mov tmu_noswap, 1"),
        (Rule::PeripheralWrite, "mov.setf -, 0 | mov.ifz t0s, 0"),
        (Rule::MutexAcquire, "add r0, mutex, 1 | mov mutex, 0"),
        (
            Rule::BranchInDelaySlot,
            "brr -, r:a | nop | nop | brr -, r:b | :a | nop | nop | nop | :b",
        ),
        (
            Rule::BranchRegister,
            "sub r0, elem_num, 15 | mov ra0, r0 | nop | brr -, ra0 | nop | nop | nop",
        ),
        (Rule::VpmReadLatency, "ldi vr_setup, 0x101a00 | nop | nop | mov r0, vpm"),
        (Rule::VpmReadCount, "ldi vr_setup, 0x201a00 | nop | nop | nop | mov r0, vpm"),
        (Rule::DmaRows, &format!("{FILL} | {START_STORE} | {FILL}")),
        (Rule::DmaRows, &format!("ldi vr_setup, 0x83011000 | mov vr_addr, 0 | {READ_ROW}")),
        (Rule::DmaOverlap, &format!("{FILL} | {START_STORE} | {STORE_ROW}")),
        (Rule::DmaWait, &format!("{FILL} | {START_STORE}")),
        (Rule::DmaWait, &format!("{FILL} | {START_STORE} | mov -, srel(0) | mov -, vw_wait")),
        (Rule::DmaWait, &format!("{FILL} | {START_STORE} | mov irq, 1 | mov -, vw_wait")),
        (Rule::ThreadEndAccess, "nop; thrend | nop | mov r0, unif"),
        (Rule::ThreadEndWrite, "mov r0, 0 | mov ra0, r0; thrend"),
        (Rule::SemaphoreWrite, "srel t0s, 0"),
        (Rule::LocksLeft, "mov -, mutex"),
        (Rule::LocksLeft, "mov -, srel(3)"),
        (Rule::Undefined, "mov r0, rb7"),
        (Rule::Undefined, "mov.ifz r0, 1"),
        (Rule::Undefined, "mov r0, 1 | nop; mul24.setf -, r0, r0 | mov.ifc r0, 1"),
        (Rule::EarlyTmuWrite, "nop | mov t0s, 0 | ldtmu0"),
        (Rule::StaysInProgram, "mov ra0, 4 | nop | brr -, ra0"),
        (Rule::Unavailable, "mov r0, x_coord"),
        (Rule::Unavailable, "nop; thrsw"),
    ];
    for (rule, body) in cases {
        assert_eq!(trap(Launch::new(&[body]).run()).rule, rule.name(), "{body}");
        let lenient = Launch::new(&[body]).lenient().run();
        assert_eq!(lenient.is_ok(), rule.is_starred(), "{body}: {lenient:?}");
    }
    assert_eq!(
        trap(Launch::new(&["nop | nop | mov t0s, 0 | mov r0, r4; ldtmu0"]).run()).rule,
        Rule::TmuLatency.name()
    );
}

#[test]
fn each_other_trap_is_named() {
    let cases = [
        ("outside-buffer", "nop | nop | ldi t0s, 0x30000"),
        ("outside-buffer", "ldi unif_addr, 0x2fffc | nop | nop | mov -, unif | mov -, unif"),
        ("outside-buffer", "ldi vr_setup, 0x83011000 | ldi vr_addr, 0x2ffc4"),
        ("outside-buffer", &format!("{FILL} | ldi vw_setup, 0x80904000 | ldi vw_addr, 0x2ffc4")),
        ("outside-buffer", "ldi ra0, 0x40000 | nop | bra -, ra0 | nop | nop | nop"),
        ("undefined-value", "mov vpm, 0"),
        ("undefined-value", "mov vw_addr, 0"),
        ("vpm-race", &format!("ldi vr_setup, 0x101a00 | {FILL} | nop | mov r0, vpm")),
        ("shared-stride", &format!("{FILL} | mov vpm, 2 | {TWO_ROWS}")),
        ("deadlock", "mov -, sacq(1)"),
        ("deadlock", "mov -, mutex | mov -, mutex"),
        ("mutex-not-held", "mov mutex, 0"),
        ("unsupported", "nop; bkpt"),
        ("unsupported", "mov t0t, 0"),
        ("unsupported", "ldi vr_setup, 0x90004000"),
        ("unsupported", "ldi vw_setup, 0xc0010000"),
        ("unsupported", "ldi vw_setup, 0x80906000 | mov vw_addr, 0"),
        ("unsupported", &format!("{FILL} | ldi vw_setup, 0x80904000 | mov vw_addr, 2")),
    ];
    for (name, body) in cases {
        assert_eq!(trap(Launch::new(&[body]).run()).rule, name, "{body}");
    }
}

#[test]
fn a_trap_says_where_it_happened() {
    let mut launch = Launch::new(&["nop", "nop | mov ra1, 0 | add r0, ra1, 2"]);
    let before = launch.image.clone();
    let trap = trap(launch.run());
    assert_eq!(trap.instruction, Some(2));
    assert!(trap.message.contains("QPU 11, address 0x00000030: `add r0, ra1, 2`"), "{trap}");
    assert!(launch.image == before);
}

#[test]
fn a_program_that_never_ends_is_stopped() {
    let mut launch = Launch::new(&[":spin | brr -, r:spin | nop | nop | nop"]);
    launch.options.time_limit = Some(Duration::from_millis(1));
    assert_eq!(trap(launch.run()).rule, "never-ends");
}

/// The trap of two programs, which must be the same on every seed.
fn trap_of_pair(first: &str, second: &str) -> Option<&'static str> {
    let run = |seed| {
        let result = Launch::new(&[first, second]).seeded(seed).run();
        result.is_err().then(|| trap(result).rule)
    };
    assert!((1..4).all(|seed| run(seed) == run(0)));
    run(0)
}

/// Keeps the first program on its QPU until the second has started on another.
const MEET: [&str; 2] = ["mov -, sacq(15)", "mov -, srel(15)"];

#[test]
fn rows_change_hands_only_by_a_signal_after_a_read_back() {
    let reader = format!("{} | mov -, sacq(0) | {READ_ROW}", MEET[1]);
    let writer = |then: &str| format!("{} | {then}", MEET[0]);
    assert_eq!(
        trap_of_pair(&writer(&format!("{FILL} | {READ_ROW} | mov -, srel(0)")), &reader),
        None
    );
    assert_eq!(
        trap_of_pair(&writer(&format!("{FILL} | mov -, srel(0)")), &reader),
        Some("vpm-hand-over")
    );
    assert_eq!(
        trap_of_pair(&writer(&format!("mov -, srel(0) | {FILL}")), &reader),
        Some("vpm-race")
    );
}

#[test]
fn different_strides_need_the_mutex() {
    let store = |qpu: usize, gap: usize, [lock, unlock]: [&str; 2]| {
        format!(
            "{} | ldi vw_setup, {} | mov vpm, 1 | mov vpm, 2 | {lock} | ldi vw_setup, {} | ldi vw_setup, {}
            ldi vw_addr, {} | {unlock} | mov -, vw_wait",
            MEET[qpu],
            0x1a00 + 2 * qpu,
            0x8110_4000 + 0x100 * qpu,
            0xc000_0000 + gap,
            0x2_0000 + 0x1000 * qpu
        )
    };
    let (free, locked) = (["nop"; 2], ["mov -, mutex", "mov mutex, 0"]);
    assert_eq!(trap_of_pair(&store(0, 64, free), &store(1, 64, free)), None);
    assert_eq!(trap_of_pair(&store(0, 64, locked), &store(1, 128, locked)), None);
    assert_eq!(trap_of_pair(&store(0, 64, free), &store(1, 128, free)), Some("shared-stride"));
}

#[test]
fn a_store_is_in_flight_while_its_qpu_waits() {
    let sixteen_rows = ["mov vpm, 1"; 16].join("|");
    let storer = format!(
        "ldi vw_setup, 0x1a00 | {sixteen_rows} | ldi vw_setup, 0xc0000000 | ldi vw_setup, 0x88104000
        {} | ldi vw_addr, 0x20000 | mov -, vw_wait",
        MEET[0]
    );
    let delay = ["nop"; 8].join("|");
    let reader = format!(
        "{} | {delay} | ldi t0s, 0x20000 | ldtmu0 | mov.setf -, r4 | brr.anyz -, r:on | nop | nop | nop | :on",
        MEET[1]
    );
    assert_eq!(trap_of_pair(&storer, &reader), Some("stale-read"));
}

#[test]
fn the_interrupt_must_follow_every_store() {
    let first = "mov -, sacq(0) | mov irq, 1";
    assert_eq!(trap_of_pair(first, &format!("{FILL} | {STORE_ROW} | mov -, srel(0)")), None);
    assert_eq!(
        trap_of_pair(first, &format!("mov -, srel(0) | {FILL} | {STORE_ROW}")),
        Some("completion")
    );
}

#[test]
fn random_words_never_cause_a_panic() {
    let mut random = crate::emulator::random::Random::new(1);
    let template = Launch::new(&["nop"]);
    let mut trapped = 0;
    for round in 0..300 {
        let mut launch =
            Launch { image: vec![0; 0x9000], starts: template.starts.clone(), ..template }
                .lenient();
        launch.options.time_limit = Some(Duration::from_micros(20));
        // Loads into the setup and address registers reach further than arbitrary words do.
        let words = (0..32).flat_map(|_| match round % 2 {
            0 => random.words(),
            _ => {
                let (address, space) = (48 + random.below(3) as u32, random.word() & 1);
                let mask = if address == 50 { 0x7ffc } else { !0 };
                [random.word() & mask, 0xe002_0027 | address << 6 | space << 12]
            }
        });
        launch.write(0, words.collect::<Vec<_>>());
        trapped += usize::from(launch.run().is_err());
    }
    assert_eq!(trapped, 300, "none of them ends");
}
