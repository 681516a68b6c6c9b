//! How many QPU instructions the emulator runs in a second, with every check and the timing model
//! on: `cargo bench -p vc4-runtime --bench emulator [NAME]`.

use std::time::Instant;

use vc4_core::isa::assemble;
use vc4_runtime::emulator::{Options, Start, run_image};

const QPUS: usize = 12;
const ROUNDS: u32 = 2000;
/// The best of many short runs is little disturbed by whatever else the machine does.
const RUNS: usize = 10;

/// Each QPU gets its own 128 KiB in ra2 (the same, plus 4 bytes a lane, in ra3), and its own VPM row.
const SETUP: &str = "
    mov r0, qpu_num
    ldi r1, 0x1a00
    add ra0, r0, r1
    shl r2, r0, 7
    ldi r1, 0x80904000
    add ra1, r2, r1
    add r0, r0, 1
    shl r0, r0, -15
    shl r1, elem_num, 2
    add ra3, r0, r1
    mov r2, 1.0
    mov ra2, r0
    ldi rb0, 64
    itof r0, elem_num; mov r1, r2";

/// Each loop's name, how often it is unrolled, and its body.
const LOOPS: [(&str, usize, &str); 3] = [
    (
        "floats, both ALUs",
        4,
        "fadd r0, r0, r1; fmul r2, r0, r1
         fsub r0, r0, r1; fmul r2, r2, r1
         fadd r0, r0, r2; fmul r2, r2, r1
         fsub r0, r0, r2; fmul r2, r0, r1",
    ),
    (
        "integers and conditions",
        4,
        "add r0, r0, elem_num; mul24 r1, r0, r2
         and.setf -, r0, 1
         shr.ifz r0, r0, 1
         xor r1, r1, r0; mov.ifnz r2, r1
         min r2, r2, r0",
    ),
    (
        "gather, VPM and DMA",
        1,
        "mov t0s, ra3
         add ra3, ra3, rb0
         mov vw_setup, ra0
         ldtmu0
         fadd vpm, r4, r2
         mov vw_setup, ra1
         mov vw_addr, ra2
         add ra2, ra2, rb0
         mov -, vw_wait",
    ),
];

fn main() {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    for (name, copies, body) in LOOPS.into_iter().filter(|(name, ..)| name.contains(&filter)) {
        let body = vec![body; copies].join("\n");
        let source = format!(
            "{SETUP}\n ldi r3, {ROUNDS}\n :again\n {body}\n sub.setf r3, r3, 1
             brr.anynz -, r:again\n nop\n nop\n nop\n nop; thrend\n nop\n nop"
        );
        let words = assemble(&source).expect("the benchmark assembles");
        let mut image: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        image.resize((QPUS + 1) << 17, 0);
        let rate = |_| {
            let began = Instant::now();
            let modelled =
                run_image(&mut image, &[Start { code: 0, uniforms: 0 }; QPUS], Options::default());
            modelled.expect("the benchmark breaks no rule").instructions as f64
                / began.elapsed().as_secs_f64()
        };
        let best = (0..RUNS).map(rate).fold(0.0, f64::max);
        println!("{name:24} {:5.1} million instructions a second", best / 1e6);
    }
}
