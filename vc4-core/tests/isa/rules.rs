//! Each rule is broken and named, and its nearest legal neighbour passes. `|` separates instructions.

use vc4_core::isa::assemble;
use vc4_core::isa::check::{
    ProgramKind, Rule, ShaderLayout, ShaderLoad, Strictness, check, linux_shader,
};

const USER: ProgramKind = ProgramKind::User;
const FRAGMENT: ProgramKind = ProgramKind::Fragment { threaded: false };
const THREADED: ProgramKind = ProgramKind::Fragment { threaded: true };

/// Defines r0, r1 and the flags before the body, and ends the thread after it unless it does so itself.
fn words(body: &str) -> Vec<u64> {
    let start = if body.starts_with('^') { "" } else { "ldi r0, r1, 0 | sub.setf -, r0, r1 |" };
    let end = if body.contains("thrend") { "" } else { "| thrend | nop | nop" };
    let text = format!("{start}{}{end}", body.trim_start_matches('^'));
    let text = text
        .replace("SAMPLE", "mov tlbm, r0")
        .replace("SLOTS", "nop | nop | nop")
        .replace("LOAD", "max r2, r0, 0 | min r2, r2, unif | ADD");
    let text = text
        .replace("ADD", "add t0s, r2, unif")
        .replace("STORE", "ldi vw_setup, 0x80904000 | mov vw_addr, r0");
    assemble(&text.replace('|', "\n")).unwrap_or_else(|error| panic!("{body}: {error}"))
}

fn broken(body: &str, kind: ProgramKind, strictness: Strictness) -> Option<Rule> {
    check(&words(body), kind, strictness).err().map(|violation| violation.rule)
}

/// A rule, a body that breaks it, and one that does not.
#[rustfmt::skip]
const CASES: &[(Rule, ProgramKind, &str, &str)] = &[
    (Rule::FileReadAfterWrite, USER, "mov ra1, r0 | mov r0, ra1", "mov ra1, r0 | nop | mov r0, ra1"),
    (Rule::FileReadAfterWrite, USER, "brr.allz -, r:a | nop | nop | mov rb1, r0 | nop | :a mov r0, rb1",
        "brr.allz -, r:a | nop | mov rb1, r0 | nop | nop | :a mov r0, rb1"),
    (Rule::FileReadAfterWrite, USER,
        "brr ra2, r:f | SLOTS | mov r0, rb1 | thrend | nop | nop | :f bra -, ra2 | nop | nop | mov rb1, r0",
        "brr ra2, r:f | SLOTS | mov r0, rb1 | thrend | nop | nop | :f bra -, ra2 | nop | mov rb1, r0 | nop"),
    (Rule::SameDestination, USER, "mov.ifz r2, r0; mov.ifnz r2, r1", "mov ra2, r0; mov rb2, r1"),
    (Rule::SfuLatency, USER, "mov recip, r0 | nop | mov r0, r4", "mov recip, r0 | nop | nop | mov r0, r4"),
    (Rule::TmuLatency, USER, "mov t0s, r0 | mov r0, r4; ldtmu0", "mov t0s, r0 | ldtmu0 | mov r0, r4"),
    (Rule::RotateAfterWrite, USER, "mov r1, r0 | mov r2, r1 >> 1", "mov r1, r0 | mov r2, r0 >> 1"),
    (Rule::RotateCountAfterWrite, USER, "mov r5rep, r0 | mov r2, r1 >> r5", "mov r5rep, r0 | mov r2, r5"),
    (Rule::RotateOperands, USER, "mov r2, elem_num >> 1", "mov r2, r0 >> 1; mov r3, elem_num"),
    (Rule::RotateOperands, FRAGMENT, "nop; mul24 r2, x_coord, r0 >> 1", "mov r2, x_coord >> 1"),
    (Rule::UniformsAddress, USER, "mov unif_addr, r0 | nop | read unif", "mov unif_addr, r0 | nop | nop | read unif"),
    (Rule::UniformsAddress, USER, "mov unif_addr_rel, r0", "mov unif_addr, r0"),
    (Rule::OneUniform, USER, "add r0, ra32, rb32", "add r0, unif, unif"),
    (Rule::OnePeripheral, USER, "mov t0s, r0; mov recip, r0 | ldtmu0", "mov t0s, r0 | ldtmu0 | mov recip, r0"),
    (Rule::OneVpmAccess, USER, "mov vpm, r0; read vw_wait", "mov vpm, r0 | read vw_wait"),
    (Rule::TmuQueueDepth, USER, ":a mov t1s, r0 | brr.allz -, r:a | SLOTS | ldtmu1",
        "mov t1s, r0 | :a mov t1s, r0 | brr.allz -, r:a | ldtmu1 | nop | nop | ldtmu1"),
    (Rule::TmuQueueDepth, THREADED, "LOAD | ADD | ADD | lthrsw | nop | nop | ldtmu0 | ldtmu0 | ldtmu0",
        "LOAD | ADD | lthrsw | nop | nop | ldtmu0 | ldtmu0"),
    (Rule::TmuBalance, USER, "mov t0s, r0 | ldtmu1", "mov t1s, r0 | ldtmu1"),
    // The routine is called with one lookup outstanding, then with none.
    (Rule::TmuBalance, USER,
        "mov t0s, r0 | brr ra2, r:f | SLOTS | brr ra2, r:f | SLOTS | thrend | nop | nop | :f bra -, ra2 | SLOTS",
        "mov t0s, r0 | brr ra2, r:f | SLOTS | ldtmu0 | brr ra2, r:f | SLOTS | thrend | nop | nop | :f bra -, ra2 | SLOTS"),
    (Rule::TmuNoSwap, USER, "ldi tmurs, 1 | nop | nop | mov t0s, r0 | ldtmu0", "ldi tmurs, 1 | SLOTS | mov t0s, r0 | ldtmu0"),
    (Rule::PeripheralWrite, USER, "mov.ifz vpm, r0", "mov.ifz interrupt, r0"),
    (Rule::MutexAcquire, USER, "read mutex | mov mutex, r0", "mov -, mutex | mov mutex, r0"),
    (Rule::BranchInDelaySlot, USER, "brr -, r:a | nop | nop | brr -, r:a | :a SLOTS", "brr -, r:a | SLOTS | :a nop"),
    (Rule::BranchRegister, USER, "ldi ra1, 0 | nop | brr -, ra1 | SLOTS", "ldi ra2, 0 | nop | brr -, ra2 | SLOTS"),
    (Rule::VpmReadLatency, USER, "ldi vr_setup, 0x101a00 | nop | nop | read vpm", "ldi vr_setup, 0x101a00 | SLOTS | read vpm"),
    (Rule::VpmReadCount, USER, "ldi r2, 0x201a00 | add vr_setup, r2, 1 | SLOTS | read vpm",
        "ldi vr_setup, 0x201a00 | SLOTS | :a brr.allz -, r:a | read vpm | nop | nop"),
    (Rule::DmaRows, USER, "STORE | ldi vw_setup, 0x1a00 | mov vpm, r0 | read vw_wait",
        "STORE | ldi vw_setup, 0x1a01 | mov vpm, r0 | read vw_wait"),
    (Rule::DmaOverlap, USER, ":a STORE | brr.allz -, r:a | SLOTS | read vw_wait",
        ":a read vw_wait | STORE | brr.allz -, r:a | SLOTS | read vw_wait"),
    (Rule::DmaWait, USER, "STORE | ldi irq, 1 | read vw_wait", "STORE | read vw_wait | ldi irq, 1"),
    (Rule::VpmHandOver, USER,
        "brr.allz -, r:a | SLOTS | mov vpm, r0 | srel -, 0 | thrend | nop | nop | :a sacq -, 0 | STORE | read vw_wait | thrend | nop | nop",
        "brr.allz -, r:a | SLOTS | mov vpm, r0 | srel -, 0 | thrend | nop | nop | :a sacq -, 0 | thrend | nop | nop"),
    (Rule::ThreadEndAccess, USER, "thrend | nop | mov rb14, r0", "thrend | nop | mov rb13, r0"),
    (Rule::ThreadEndWrite, USER, "mov ra0, r0; thrend | nop | nop", "mov r2, r0; thrend | nop | nop"),
    (Rule::SemaphoreWrite, USER, "srel recip, 0 | sacq -, 0", "srel r2, 0 | sacq -, 0"),
    (Rule::LocksLeft, USER, "mov -, mutex", "brr -, r:a | SLOTS | srel -, 1 | :a nop"),
    (Rule::LocksLeft, USER, "srel -, 1 | sacq -, 2", "srel -, 1 | sacq -, 1"),
    (Rule::Undefined, USER, "mov r0, r2", "mov.ifz r2, r0 | mov r0, r2"),
    (Rule::Undefined, USER, "mov r0, ra39", "mov r0, ra38"),
    (Rule::Undefined, USER, "nop; mul24.setf -, r0, r0 | mov.ifc r0, r1", "nop; mul24.setf -, r0, r0 | mov.ifz r0, r1"),
    (Rule::Undefined, THREADED, "lthrsw | nop | nop | mov ra0, r0", "lthrsw | nop | mov ra0, r0"),
    (Rule::EarlyTmuWrite, USER, "^nop | mov t1s, unif | ldtmu1", "^nop | nop | mov t1s, unif | ldtmu1"),
    (Rule::SwitchBeforeLoad, THREADED, "LOAD | ldtmu0 | lthrsw | nop | nop", "LOAD | lthrsw | nop | nop | ldtmu0"),
    // A switch acts only after its delay slots.
    (Rule::SwitchBeforeLoad, THREADED, "LOAD | lthrsw | nop | ldtmu0",
        "max r2, r0, 0 | min r2, r2, unif; lthrsw | nop | ADD | ldtmu0"),
    (Rule::StaysInProgram, USER, "thrend | nop", "thrend | nop | nop"),
    (Rule::StaysInProgram, USER, "brr -, 24 | SLOTS", "brr -, 0 | SLOTS"),
    (Rule::Unavailable, FRAGMENT, "mov vpm, r0", "mov tlbc, r0"),
    (Rule::Unavailable, ProgramKind::Vertex, "thrsw | nop | nop", "mov vpm, r0"),
    (Rule::EarlyTileAccess, FRAGMENT, "^nop | loadc", "^nop | nop | loadc"),
    (Rule::LoadsAcrossSwitch, THREADED, "LOAD | thrsw | nop | nop | lthrsw | nop | nop | ldtmu0",
        "LOAD | thrsw | nop | nop | ldtmu0 | lthrsw | nop | nop"),
    (Rule::LastThreadSwitch, THREADED, "loadc | lthrsw | nop | nop", "lthrsw | nop | nop | loadc"),
    (Rule::SampleWrites, FRAGMENT, "SAMPLE | SAMPLE | SAMPLE", "SAMPLE | SAMPLE | SAMPLE | mov.ifz tlbm, r1"),
    (Rule::SampleWrites, FRAGMENT, "SAMPLE | SAMPLE | SAMPLE | SAMPLE | SAMPLE", "SAMPLE | SAMPLE | nop; SAMPLE | SAMPLE"),
    (Rule::SampleWrites, FRAGMENT, "mov tlbc, r0 | SAMPLE | SAMPLE | SAMPLE | SAMPLE", "mov tlbc, r0"),
    (Rule::SampleWrites, FRAGMENT, "brr.allz -, r:a | SAMPLE | SAMPLE | nop | SAMPLE | :a SAMPLE",
        "brr.allz -, r:a | SAMPLE | SAMPLE | SAMPLE | nop | :a SAMPLE"),
    (Rule::LinuxWrite, FRAGMENT, "mov.never irq, r0", "mov.never r3, r0"),
    (Rule::LinuxSignal, FRAGMENT, "loadcv", "loadc"),
    (Rule::LinuxEnd, FRAGMENT, "thrend | SLOTS", "thrend | nop | sbdone"),
    (Rule::LinuxLoad, FRAGMENT, "max r2, r0, 0 | ADD | ldtmu0", "LOAD | ldtmu0"),
    (Rule::LinuxBranch, FRAGMENT, "brr ra0, 0 | SLOTS", "brr -, 0 | SLOTS"),
    (Rule::LinuxUniforms, FRAGMENT, "brr -, 0 | SLOTS | read unif",
        "brr -, 0 | SLOTS | ldi r2, 4 | add unif_addr, r2, unif | nop | nop | read unif"),
    (Rule::LinuxThreads, THREADED, "mov ra16, r0 | lthrsw | nop | nop", "mov ra15, r0 | lthrsw | nop | nop"),
];

#[test]
fn each_rule_is_named_when_broken() {
    for &(rule, kind, bad, _) in CASES {
        assert_eq!(broken(bad, kind, Strictness::All), Some(rule), "{bad}");
        assert_eq!(
            broken(bad, kind, Strictness::Unstarred),
            Some(rule).filter(|rule| !rule.is_starred()),
            "{bad}"
        );
    }
    assert!(Rule::ALL.iter().all(|rule| CASES.iter().any(|case| case.0 == *rule)));
}

#[test]
fn legal_neighbours_pass() {
    for &(_, kind, _, good) in CASES {
        assert_eq!(check(&words(good), kind, Strictness::All), Ok(()), "{good}");
    }
}

#[test]
fn layout_counts_loads_resets_and_the_loops_extra_slot() {
    let body = "read unif | :a ldi r2, 8 | add unif_addr, r2, unif | nop | LOAD | ADD | brr.allz -, r:a | SLOTS";
    let load = |instruction, base| ShaderLoad { instruction, base, limit: 2 };
    let layout = ShaderLayout {
        uniforms: 6,
        loads: vec![load(8, 3), load(9, 4)],
        address_uniforms: vec![1, 5],
        threaded: false,
    };
    assert_eq!(linux_shader(&words(body)), Ok(layout));
}
