//! A function for each operation, over all 16 lanes. What each means is in [`vc4_core::isa::alu`];
//! these only make it fast, and fill in what the chip leaves open.

use vc4_core::isa::{AddOp, LANES, MulOp, SfuOp, alu};

use super::decode::AluWork;
use super::registers::{Lanes, Reg, RegisterValues, lanes, mask};
use crate::emulator::random::scramble;

/// Reads two operands and writes a third register.
pub(super) type AluFn = fn(&mut RegisterValues, Reg, Reg, Reg);

/// Makes an [`AluFn`] of an expression over two vectors.
macro_rules! alu_fn {
    (|$a:ident, $b:ident| $vector:expr) => {
        |registers, a, b, out| {
            let ($a, $b) = (&registers[a], &registers[b]);
            registers[out] = $vector;
        }
    };
}

/// Matches on an operation outside the loop over lanes, so that each loop is vectorised.
macro_rules! per_lane {
    ($function:expr, $op:expr, $kind:ident: $($name:ident)*) => {
        per_lane!($function, $op, |lane| lane, $kind: $($name)*)
    };
    ($function:expr, $op:expr, |$lane:ident| $lane_of_b:expr, $kind:ident: $($name:ident)*) => {
        match $op {
            $($kind::$name => alu_fn!(|a, b| lanes(|$lane| $function($kind::$name, a[$lane], b[$lane_of_b]))),)*
            _ => alu_fn!(|_a, _b| [0; LANES]),
        }
    };
}

/// The function for a result.
pub(super) fn result(operation: AluWork, [a, b]: [Reg; 2]) -> AluFn {
    let copy: AluFn = alu_fn!(|a, _b| *a);
    match operation {
        AluWork::None | AluWork::Load => copy,
        AluWork::Add(AddOp::Or) | AluWork::Mul(MulOp::V8Min) if a == b => copy,
        AluWork::Add(AddOp::FAdd) => alu_fn!(|a, b| fadd(a, b)),
        AluWork::Add(AddOp::FSub) => alu_fn!(|a, b| fadd(a, &lanes(|lane| b[lane] ^ SIGN))),
        AluWork::Mul(MulOp::FMul) => alu_fn!(|a, b| fmul(a, b)),
        // One count for all lanes is the only shift that every host has a vector form of.
        AluWork::Add(op @ (AddOp::Shl | AddOp::Shr | AddOp::Asr | AddOp::Ror))
            if b == Reg::CONSTANT =>
        {
            per_lane!(alu::add, op, |lane| 0, AddOp: Shl Shr Asr Ror)
        }
        AluWork::Add(AddOp::FToI) => |registers, a, _, out| {
            let (a, seed) = (&registers[a], registers.seed);
            registers[out] = lanes(|lane| match alu::add_is_defined(AddOp::FToI, a[lane]) {
                true => alu::add(AddOp::FToI, a[lane], a[lane]),
                false => scramble(seed ^ u64::from(a[lane])),
            });
        },
        AluWork::Add(op) => per_lane!(alu::add, op, AddOp:
            FMin FMax FMinAbs FMaxAbs IToF Add Sub Shl Shr Asr Ror Min Max And Or Xor Not Clz V8Adds V8Subs),
        AluWork::Mul(op) => {
            per_lane!(alu::mul, op, MulOp: Mul24 V8Muld V8Min V8Max V8Adds V8Subs)
        }
    }
}

/// The function for the C flag.
pub(super) fn carry(operation: AluWork) -> AluFn {
    #[inline(always)]
    fn flag(op: AddOp, a: u32, b: u32) -> u32 {
        mask(alu::add_carry(op, a, b))
    }
    let op = if let AluWork::Add(op) = operation { op } else { AddOp::Nop };
    per_lane!(flag, op, AddOp: FAdd FSub FMin FMax FMinAbs FMaxAbs IToF Add Sub Shr Asr Shl Min Max)
}

const SIGN: u32 = 1 << 31;

/// Whether every operand is zero or has a biased exponent in `low..high`.
#[inline(always)]
fn are_ordinary(a: &Lanes, b: &Lanes, low: i32, high: i32) -> bool {
    let unusual = |x: u32| {
        let magnitude = (x & !SIGN) as i32;
        mask(magnitude != 0) & mask(magnitude < low << 23) | mask(magnitude >= high << 23)
    };
    lanes(|lane| unusual(a[lane]) | unusual(b[lane])).iter().fold(0, |any, lane| any | lane) == 0
}

/// Where nothing can overflow or be denormal, the host's sum is at most one step too far from zero,
/// and Knuth's two-sum says when.
#[inline(always)]
fn fadd(a: &Lanes, b: &Lanes) -> Lanes {
    if !are_ordinary(a, b, 25, 253) {
        return unusual_fadd(a, b);
    }
    lanes(|lane| {
        let (x, y) = (f32::from_bits(a[lane]), f32::from_bits(b[lane]));
        let sum = x + y;
        let y_kept = sum - x;
        let lost = (x - (sum - y_kept)) + (y - y_kept);
        let too_far = f32::from_bits(lost.to_bits() ^ sum.to_bits() & SIGN) < 0.0;
        (sum + 0.0).to_bits().wrapping_add(mask(too_far))
    })
}

#[inline(never)]
fn unusual_fadd(a: &Lanes, b: &Lanes) -> Lanes {
    lanes(|lane| alu::fadd(a[lane], b[lane]))
}

/// The product is exact in an `f64`, and here it is a normal `f32` or zero once it is cut short.
#[inline(always)]
fn fmul(a: &Lanes, b: &Lanes) -> Lanes {
    const EXTRA_MANTISSA: u64 = (1 << 29) - 1;
    if !are_ordinary(a, b, 64, 190) {
        return unusual_fmul(a, b);
    }
    lanes(|lane| {
        let product = f64::from(f32::from_bits(a[lane])) * f64::from(f32::from_bits(b[lane]));
        (f64::from_bits(product.to_bits() & !EXTRA_MANTISSA) as f32 + 0.0).to_bits()
    })
}

#[inline(never)]
fn unusual_fmul(a: &Lanes, b: &Lanes) -> Lanes {
    lanes(|lane| alu::fmul(a[lane], b[lane]))
}

/// A result anywhere in the SFU's error band, and often at its edge. Like the chip's, it depends
/// only on the operand.
pub(super) fn sfu(op: SfuOp, x: u32, seed: u64) -> u32 {
    let ideal = f32::from_bits(alu::sfu(op, x));
    if !ideal.is_normal() {
        return ideal.to_bits();
    }
    let band = alu::sfu_error(op);
    let draw = scramble(seed ^ u64::from(x) ^ u64::from(op.code()) << 32) as i32;
    // Just inside the band, to leave room for the rounding of the ideal and of the sum.
    let share = (f64::from(draw) / f64::from(1 << 30)).clamp(-1.0, 1.0) * 0.99;
    let error =
        share * (f64::from(band.relative) * f64::from(ideal.abs()) + f64::from(band.absolute));
    let result = (f64::from(ideal) + error) as f32;
    if result.is_normal() { result } else { ideal }.to_bits()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emulator::random::Random;

    #[test]
    fn fast_float_paths_agree_with_the_definition() {
        let mut random = Random::new(0);
        for round in 0..60_000 {
            // All lanes share their exponents, or one unusual lane would send all the slow way.
            let first = random.below(256) as u32;
            let near = (first + random.below(56) as u32).saturating_sub(28).min(255);
            let second = if round % 2 == 0 { near } else { random.below(256) as u32 };
            let [a, b] = [first, second].map(|exponent| {
                lanes(|_| match (random.word() & 0x807f_ffff | exponent << 23, random.below(8)) {
                    (word, 0) => word & SIGN,
                    (word, 1) => word & 0xff80_0001,
                    (word, 2) => word | 0x007f_fffe,
                    (word, _) => word,
                })
            });
            assert_eq!(fadd(&a, &b), unusual_fadd(&a, &b), "{a:x?} + {b:x?}");
            assert_eq!(fmul(&a, &b), unusual_fmul(&a, &b), "{a:x?} * {b:x?}");
        }
    }
}
