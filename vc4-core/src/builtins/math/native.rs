//! The fastest forms: the SFU as it is, and a short polynomial for sines.

use std::f32::consts::FRAC_1_PI;

use super::coefficients::NATIVE_SIN;
use super::{SmallInteger, polynomial};
use crate::builtins::emit::Float;
use crate::ir::Math;
use crate::ir::ScalarOp::FDiv;

/// What a function becomes under `relaxed_math`.
pub fn stand_in(function: Math) -> Math {
    use Math::*;
    match function {
        Cos => NativeCos,
        Exp => NativeExp,
        Exp10 => NativeExp10,
        Exp2 => NativeExp2,
        Log => NativeLog,
        Log10 => NativeLog10,
        Log2 => NativeLog2,
        Powr => NativePowr,
        Sin => NativeSin,
        Tan => NativeTan,
        _ => function,
    }
}

pub fn reciprocal(x: Float) -> Float {
    if x.is_known() { x.with(1.0).binary(FDiv, x) } else { x.sfu_recip() }
}

/// It ignores the sign of `x`.
pub fn powr<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    (x.sfu_log2() * y).sfu_exp2()
}

pub fn sin(x: Float) -> Float {
    sinpi(x * FRAC_1_PI)
}

pub fn cos(x: Float) -> Float {
    sinpi(x * FRAC_1_PI + 0.5)
}

fn sinpi(x: Float) -> Float {
    let n = SmallInteger::floor(x);
    let f = x - n.float;
    let arch = f - f * f;
    (polynomial(arch, &NATIVE_SIN) * arch).flipped_by(n.parity())
}
