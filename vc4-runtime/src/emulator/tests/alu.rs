//! The vector code gives what [`vc4_core::isa::alu`] gives, which is checked against a real chip.

use vc4_core::isa::{AddOp, MulOp, Pack, SfuOp, Unpack, alu};

use super::{INPUT, Launch};

const OPERANDS: [u32; 16] = [
    0,
    1,
    31,
    33,
    0x00ff_ff80,
    0x3f80_0000,
    0x3f80_0001,
    0x4049_0fdb,
    0x4eff_ffff,
    0x7f7f_ffff,
    0x7f80_0000,
    0x7fff_ffff,
    0x8000_0000,
    0xb380_0000,
    0xc2c8_0000,
    0xffff_ffff,
];

/// Runs `body` on every pair of operands, in r1 and r2, and returns each r0.
fn on_all_pairs(body: &str) -> Vec<(u32, u32, u32)> {
    let program = format!(
        "shl r0, elem_num, 2 | ldi r1, {INPUT} | add t0s, r0, r1 | ldtmu0 | mov r1, r4; mov r3, r4
        mov rb0, 0 | ldi vw_setup, 0x1a00
        :again | mov r2, r3 | {body} | mov vpm, r0 | mov r3, r3 >> 15
        mov r0, rb0 | add rb0, r0, 1 | sub.setf -, r0, 15"
    );
    let store = "ldi vw_setup, 0x88104000 | ldi vw_setup, 0xc0000000 | ldi vw_addr, 0x20000 | mov -, vw_wait";
    let mut launch =
        Launch::new(&[&format!("{program} | brr.anynz -, r:again | nop | nop | nop | {store}")]);
    launch.write(INPUT, OPERANDS);
    let pair = |(at, result): (usize, u32)| {
        let (row, lane) = (at / 16, at % 16);
        (OPERANDS[lane], OPERANDS[(row + lane) % 16], result)
    };
    launch.output::<256>().into_iter().enumerate().map(pair).collect()
}

#[test]
fn every_add_operation_gives_its_result_and_flags() {
    for &op in &AddOp::ALL[1..] {
        let (name, unary) = (op.info().mnemonic, op.info().unary);
        let operands = if unary { "r1" } else { "r1, r2" };
        let flags = format!(
            "{name}.setf -, {operands}; mul24 r0, 0, 0 | or.ifz r0, r0, 1 | or.ifn r0, r0, 2 | or.ifc r0, r0, 4"
        );
        let results = on_all_pairs(&format!("{name} r0, {operands}"));
        for ((a, b, result), (.., flags)) in results.into_iter().zip(on_all_pairs(&flags)) {
            let b = if unary { a } else { b };
            assert!(
                !alu::add_is_defined(op, a) || result == alu::add(op, a, b),
                "{name} {a:#x} {b:#x}"
            );
            let expected = u32::from(result == 0)
                | result >> 31 << 1
                | u32::from(alu::add_carry(op, a, b)) << 2;
            assert_eq!(flags, expected, "flags of {name} {a:#x} {b:#x}");
        }
    }
}

#[test]
fn shifts_by_an_immediate_give_their_results() {
    for op in [AddOp::Shl, AddOp::Shr, AddOp::Asr, AddOp::Ror] {
        for (a, _, result) in on_all_pairs(&format!("{} r0, r1, -3", op.info().mnemonic)) {
            assert_eq!(result, alu::add(op, a, 29), "{op:?} {a:#x}");
        }
    }
}

#[test]
fn every_mul_operation_gives_its_result() {
    for &op in &MulOp::ALL[1..] {
        let name = op.info().mnemonic;
        for (a, b, result) in on_all_pairs(&format!("nop; {name} r0, r1, r2")) {
            assert_eq!(result, alu::mul(op, a, b), "{name} {a:#x} {b:#x}");
        }
    }
}

#[test]
fn packs_keep_the_other_bytes_and_unpacks_follow_their_consumer() {
    let check = |body, expected: fn(u32, u32) -> u32| {
        for (a, b, result) in on_all_pairs(body) {
            assert_eq!(result, expected(a, b), "{body}: {a:#x} {b:#x}");
        }
    };
    check("mov ra1, r1 | mov ra1.8b, r2 | nop | mov r0, ra1", |a, b| a & !0xff00 | (b & 0xff) << 8);
    check("add ra1.32s, r1, r2 | nop | mov r0, ra1", |a, b| {
        (a as i32).saturating_add(b as i32) as u32
    });
    check("mov ra1, 0 | fmax ra1.16b, r1, r1 | nop | mov r0, ra1", |a, _| {
        alu::pack(Pack::High16, a, true)
    });
    check("nop; fmul r0.8888s, r1, r2", |a, b| alu::pack_color(Pack::AllBytes, alu::fmul(a, b)));
    check("mov ra1, r1 | nop | or r0, ra1.16b, 0", |a, _| (a as i32 >> 16) as u32);
    check("mov ra1, r1 | nop | fmax r0, ra1.8c, ra1.8c", |a, _| {
        alu::unpack(Unpack::Byte2, a, true)
    });
}

#[test]
fn the_sfu_fills_its_error_band_and_stays_in_it() {
    let functions = [
        (SfuOp::Recip, "recip"),
        (SfuOp::Rsqrt, "recipsqrt"),
        (SfuOp::Exp2, "exp"),
        (SfuOp::Log2, "log"),
    ];
    for (op, name) in functions {
        let band = alu::sfu_error(op);
        let body = format!("add r0, elem_num, 2 | itof {name}, r0 | nop | nop | mov r0, r4");
        let results = (0..4)
            .flat_map(|seed| (2..).zip(Launch::storing_r0(&body).seeded(seed).output::<16>()));
        let shares: Vec<f32> = results
            .map(|(x, result)| {
                let ideal = f32::from_bits(alu::sfu(op, (x as f32).to_bits()));
                (f32::from_bits(result) - ideal) / (band.relative * ideal + band.absolute)
            })
            .collect();
        assert!(shares.iter().all(|share| share.abs() <= 1.0), "{name}");
        assert!(
            shares.iter().any(|share| *share > 0.9) && shares.iter().any(|share| *share < -0.9),
            "{name}"
        );
    }
}
