//! Floats against LLVM's software floats, and the cases in which the QPU departs from IEEE 754.

use rustc_apfloat::ieee::Single;
use rustc_apfloat::{Float, Round, Status, StatusAnd};
use vc4_core::isa::{AddOp, MulOp, Pack, SfuOp, SmallImmediate, Unpack, alu};

use crate::common::Random;

const INFINITY: u32 = f32::INFINITY.to_bits();
const SIGN: u32 = 1 << 31;

fn oracle(result: StatusAnd<Single>) -> u32 {
    let bits = result.value.to_bits() as u32;
    match result.value {
        _ if result.status.contains(Status::OVERFLOW) => bits & SIGN | INFINITY,
        value if value.is_zero() || value.is_denormal() => 0,
        _ => bits,
    }
}

#[test]
fn arithmetic_rounds_toward_zero() {
    let mut random = Random(1);
    let mut normal = || {
        let any = random.word() as u32;
        let exponent =
            random.pick(&[1, 2, 64, 97, 103, 126, 127, 128, 190, 253, 254, any % 254 + 1]);
        any & SIGN
            | exponent << 23
            | random.pick(&[0, 1, 0x7f_ffff, any >> 8, any >> 8]) & 0x7f_ffff
    };
    for _ in 0..40_000 {
        let (a, b) = (normal(), normal());
        let (x, y) = (Single::from_bits(a.into()), Single::from_bits(b.into()));
        // LLVM reports no overflow when it rounds down to the largest float; the QPU gives infinity from 2^128.
        let (wide_x, wide_y) = (f64::from(f32::from_bits(a)), f64::from(f32::from_bits(b)));
        let expect = |result, wide: f64| match oracle(result) {
            bits if wide.abs() >= 2f64.powi(128) => bits & SIGN | INFINITY,
            bits => bits,
        };
        let zero = Round::TowardZero;
        assert_eq!(
            alu::add(AddOp::FAdd, a, b),
            expect(x.add_r(y, zero), wide_x + wide_y),
            "{a:x} + {b:x}"
        );
        assert_eq!(
            alu::add(AddOp::FSub, a, b),
            expect(x.sub_r(y, zero), wide_x - wide_y),
            "{a:x} - {b:x}"
        );
        assert_eq!(
            alu::mul(MulOp::FMul, a, b),
            expect(x.mul_r(y, zero), wide_x * wide_y),
            "{a:x} * {b:x}"
        );
        assert_eq!(
            alu::add(AddOp::IToF, a, a),
            oracle(Single::from_i128_r((a as i32).into(), zero)),
            "{a:x}"
        );
    }
}

#[test]
fn arithmetic_gives_no_nan_denormal_or_negative_zero() {
    let (one, nan) = (1f32.to_bits(), f32::NAN.to_bits());
    assert_eq!(alu::fadd(INFINITY, SIGN | INFINITY), SIGN | INFINITY);
    assert_eq!(alu::fadd(SIGN | nan, one), SIGN | INFINITY);
    assert_eq!(alu::fadd(one, SIGN | 1), one);
    assert_eq!(alu::fadd(SIGN, SIGN), 0);
    assert_eq!(alu::fmul(SIGN, INFINITY), 0);
    assert_eq!(alu::fmul(1, nan), 0);
}

#[test]
fn ftoi_is_undefined_beyond_i32() {
    let defined = |x: f32| alu::add_is_defined(AddOp::FToI, x.to_bits());
    assert_eq!(
        [-2147483648.0, 2147483520.0, f32::NAN, 2147483648.0, -3e9].map(defined),
        [true, true, true, false, false]
    );
}

#[test]
fn normal_halves_and_all_colours_survive_unpack_and_pack() {
    for half in (0..=u16::MAX).map(half::f16::from_bits).filter(|half| half.is_normal()) {
        let float = alu::unpack(Unpack::Low16, half.to_bits().into(), true);
        assert_eq!(float, half.to_f32().to_bits());
        assert_eq!(alu::pack(Pack::Low16, float, true), half.to_bits().into());
    }
    for byte in 0..256 {
        assert_eq!(alu::pack_color(Pack::Byte1, alu::unpack(Unpack::Byte0, byte, true)), byte << 8);
    }
}

#[test]
fn sfu_has_the_chips_special_cases() {
    let sfu = |op, x: f32| f32::from_bits(alu::sfu(op, x.to_bits()));
    assert_eq!(
        [sfu(SfuOp::Recip, 0.0), sfu(SfuOp::Rsqrt, 0.0), sfu(SfuOp::Exp2, 200.0)],
        [f32::INFINITY; 3]
    );
    assert_eq!(
        [sfu(SfuOp::Rsqrt, -4.0), sfu(SfuOp::Log2, -8.0), sfu(SfuOp::Exp2, -200.0)],
        [0.5, 3.0, 0.0]
    );
    assert_eq!(sfu(SfuOp::Log2, 0.0), f32::NEG_INFINITY);
}

#[test]
fn small_immediates_are_found_from_their_values() {
    for code in (0..48).map(SmallImmediate) {
        assert_eq!(SmallImmediate::from_value(code.value()), Some(code));
    }
    assert_eq!(
        [40, 48, 63].map(|code| SmallImmediate(code).value()),
        [(1f32 / 256.0).to_bits(), -16i32 as u32, !0]
    );
    assert_eq!(
        [16, 256f32.to_bits(), (-1f32).to_bits(), 3f32.to_bits()].map(SmallImmediate::from_value),
        [None; 4]
    );
}
