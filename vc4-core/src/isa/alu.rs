//! What each operation computes, for one lane. The emulator and the constant folder both call this.
//!
//! Floats are bit patterns here, because the QPU's are not the host's: arithmetic rounds toward zero,
//! takes a denormal for zero and a NaN for an infinity, and gives neither a NaN nor `-0.0`.
//!
//! No operation branches on its operands, so a loop over 16 lanes vectorises once the operation is a
//! constant: match on it *outside* the loop. Where the chip's result is unknown the functions still
//! return something, and [`add_is_defined`] and [`pack_is_defined`] say not to rely on it. The C flag is
//! undefined after any mul operation and after a load immediate.
//!
//! The emulator vectorises these by inlining them. A debug build gains nothing by that, and would
//! compile the large ones dozens of times.

use super::{AddOp, MulOp, Pack, SfuOp, Unpack};

const SIGN: u32 = 0x8000_0000;
const INFINITY: u32 = 0x7f80_0000;
const SMALLEST_NORMAL: u32 = 0x0080_0000;
/// The bits of an `f64`'s mantissa that an `f32` lacks.
const EXTRA_MANTISSA: u64 = (1 << 29) - 1;

/// The add ALU's result. A unary operation should have its operand as both `a` and `b`.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn add(op: AddOp, a: u32, b: u32) -> u32 {
    match op {
        AddOp::Nop => 0,
        AddOp::FAdd => fadd(a, b),
        AddOp::FSub => fadd(a, b ^ SIGN),
        AddOp::FMin => select(float_rank(a) > float_rank(b), b, a),
        AddOp::FMax => select(float_rank(a) > float_rank(b), a, b),
        AddOp::FMinAbs => (a & !SIGN).min(b & !SIGN),
        AddOp::FMaxAbs => (a & !SIGN).max(b & !SIGN),
        AddOp::FToI => f32::from_bits(select(fits_i32(a), a, 0)) as i32 as u32,
        AddOp::IToF => truncate(f64::from(a as i32)),
        AddOp::Add => a.wrapping_add(b),
        AddOp::Sub => a.wrapping_sub(b),
        AddOp::Shr => a.wrapping_shr(b),
        AddOp::Asr => (a as i32).wrapping_shr(b) as u32,
        AddOp::Ror => a.rotate_right(b),
        AddOp::Shl => a.wrapping_shl(b),
        AddOp::Min => (a as i32).min(b as i32) as u32,
        AddOp::Max => (a as i32).max(b as i32) as u32,
        AddOp::And => a & b,
        AddOp::Or => a | b,
        AddOp::Xor => a ^ b,
        AddOp::Not => !a,
        AddOp::Clz => a.leading_zeros(),
        AddOp::V8Adds => per_byte(a, b, u8::saturating_add),
        AddOp::V8Subs => per_byte(a, b, u8::saturating_sub),
    }
}

/// Whether the chip's result is known. It is not for `nop`, nor for `ftoi` of a finite float beyond `i32`,
/// which is often 0, as here, but has been seen to be other things.
#[inline(always)]
pub fn add_is_defined(op: AddOp, a: u32) -> bool {
    match op {
        AddOp::Nop => false,
        AddOp::FToI => fits_i32(a) | !is_finite(a),
        _ => true,
    }
}

/// The C flag of an add operation. Z is "all 32 bits are zero" and N is bit 31, for floats too.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn add_carry(op: AddOp, a: u32, b: u32) -> bool {
    let count = b & 31;
    match op {
        AddOp::FAdd | AddOp::FSub | AddOp::IToF => add(op, a, b) as i32 > 0,
        AddOp::FMin | AddOp::FMax => float_rank(a) > float_rank(b),
        AddOp::FMinAbs | AddOp::FMaxAbs => a & !SIGN > b & !SIGN,
        AddOp::Add => a.wrapping_add(b) < a,
        AddOp::Sub => a < b,
        AddOp::Min | AddOp::Max => a as i32 > b as i32,
        // The last bit shifted out.
        AddOp::Shr | AddOp::Asr => a << 1 >> count & 1 != 0,
        AddOp::Shl => a >> 1 >> (31 - count) & 1 != 0,
        _ => false,
    }
}

/// The mul ALU's result, before any rotation.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn mul(op: MulOp, a: u32, b: u32) -> u32 {
    const LOW_24: u32 = 0x00ff_ffff;
    match op {
        MulOp::Nop => 0,
        MulOp::FMul => fmul(a, b),
        MulOp::Mul24 => (a & LOW_24).wrapping_mul(b & LOW_24),
        MulOp::V8Muld => per_byte(a, b, |a, b| ((u16::from(a) * u16::from(b) + 127) / 255) as u8),
        MulOp::V8Min => per_byte(a, b, u8::min),
        MulOp::V8Max => per_byte(a, b, u8::max),
        MulOp::V8Adds => per_byte(a, b, u8::saturating_add),
        MulOp::V8Subs => per_byte(a, b, u8::saturating_sub),
    }
}

/// `a + b`, rounded toward zero. Of two infinities the second wins.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn fadd(a: u32, b: u32) -> u32 {
    let (x, y) = (widen(a), widen(b));
    let sum = x + y;
    // Even an `f64` drops an operand that is far smaller than the other. Knuth's two-sum recovers what
    // was lost; if the sum was rounded away from zero, the `f64` before it truncates as the exact sum does.
    let y_kept = sum - x;
    let lost = (x - (sum - y_kept)) + (y - y_kept);
    let toward_zero = f64::from_bits(sum.to_bits().wrapping_sub(u64::from(lost * sum < 0.0)));
    select(is_finite(b), truncate(toward_zero), b & (SIGN | INFINITY))
}

/// `a * b`, rounded toward zero. Zero times infinity is zero.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn fmul(a: u32, b: u32) -> u32 {
    // The product of two 24-bit mantissas is exact in an `f64`.
    truncate(widen(a) * widen(b))
}

/// A key that orders floats as `fmin` and `fmax` do: by sign and magnitude, with every zero exponent positive.
#[inline(always)]
pub fn float_rank(x: u32) -> i32 {
    let magnitude = (x & !SIGN) as i32;
    if x >= SIGN | SMALLEST_NORMAL { -magnitude } else { magnitude }
}

/// An operand after an unpack. For `float`, see [`Alu::unpacks_to_float`](super::Alu::unpacks_to_float).
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn unpack(mode: Unpack, word: u32, float: bool) -> u32 {
    let half = |half: u16| if float { half_to_float(half) } else { half as i16 as u32 };
    let byte = |byte: u8| if float { truncate(f64::from(byte) / 255.0) } else { u32::from(byte) };
    match mode {
        Unpack::None => word,
        Unpack::Low16 => half(word as u16),
        Unpack::High16 => half((word >> 16) as u16),
        Unpack::ReplicateByte3 => in_all_bytes((word >> 24) as u8),
        Unpack::Byte0 => byte(word as u8),
        Unpack::Byte1 => byte((word >> 8) as u8),
        Unpack::Byte2 => byte((word >> 16) as u8),
        Unpack::Byte3 => byte((word >> 24) as u8),
    }
}

/// Whether this is an `add` or a `sub` whose signed result wrapped. The saturating packs see that.
#[inline(always)]
pub fn overflows(op: AddOp, a: u32, b: u32) -> bool {
    match op {
        AddOp::Add => (a as i32).overflowing_add(b as i32).1,
        AddOp::Sub => (a as i32).overflowing_sub(b as i32).1,
        _ => false,
    }
}

/// Whether the chip's packed result is known. After an overflow the narrow packs are erratic.
#[inline(always)]
pub fn pack_is_defined(mode: Pack, op: AddOp, a: u32, b: u32) -> bool {
    matches!(mode, Pack::None | Pack::Saturate32) || !overflows(op, a, b)
}

/// The add ALU's result under a file A pack. Bits outside [`Pack::mask`] are zero.
///
/// [`Pack::Saturate32`] is right after `add`, but after `sub` the chip saturates to the *wrong* end.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn add_packed(mode: Pack, op: AddOp, a: u32, b: u32) -> u32 {
    let result = add(op, a, b);
    if mode == Pack::Saturate32 {
        select(overflows(op, a, b), select(add_carry(op, a, b), SIGN, !SIGN), result)
    } else {
        pack(mode, result, op.info().float_out)
    }
}

/// A result that did not overflow under a file A pack; `float` is its operation's `float_out`.
/// Bits outside [`Pack::mask`] are zero.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn pack(mode: Pack, result: u32, float: bool) -> u32 {
    let in_both_halves = |half: u16| u32::from(half) * 0x0001_0001;
    let signed = result as i32;
    let everywhere = match mode {
        Pack::None | Pack::Saturate32 => result,
        Pack::Low16 | Pack::High16 | Pack::Low16Saturate | Pack::High16Saturate if float => {
            in_both_halves(float_to_half(result))
        }
        Pack::Low16 | Pack::High16 => in_both_halves(result as u16),
        Pack::Low16Saturate | Pack::High16Saturate => {
            in_both_halves(signed.clamp(i16::MIN.into(), i16::MAX.into()) as u16)
        }
        _ if mode.saturates() => in_all_bytes(signed.clamp(0, u8::MAX.into()) as u8),
        _ => in_all_bytes(result as u8),
    };
    everywhere & mode.mask()
}

/// The mul ALU's result under a colour pack (`pm` set): `round(255 x)`, clamped. Bits outside [`Pack::mask`] are zero.
#[inline(always)]
pub fn pack_color(mode: Pack, result: u32) -> u32 {
    match mode {
        Pack::None => result,
        _ => in_all_bytes((widen(result) * 255.0 + 0.5) as u8) & mode.mask(),
    }
}

/// What a perfect SFU would give. The chip's result lies within [`sfu_error`] of it, even for powers of two.
#[inline]
pub fn sfu(op: SfuOp, x: u32) -> u32 {
    let x = widen(x);
    truncate(match op {
        SfuOp::Recip => 1.0 / x,
        SfuOp::Rsqrt => 1.0 / x.abs().sqrt(),
        SfuOp::Exp2 => x.exp2(),
        SfuOp::Log2 => x.abs().log2(),
    })
}

/// How far the SFU strays from [`sfu`]: up to `relative * |ideal| + absolute`. Infinities are exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorBand {
    /// The part that scales with the result.
    pub relative: f32,
    /// The part that does not.
    pub absolute: f32,
}

/// The widest error that VC4C, py-videocore or PIton measured for a function. No bit-exact model is known.
#[inline]
pub const fn sfu_error(op: SfuOp) -> ErrorBand {
    const BITS_13: f32 = 1.0 / 8192.0;
    const BITS_13_8: f32 = 7.1e-5;
    const BITS_12_8: f32 = 1.41e-4;
    match op {
        SfuOp::Recip => ErrorBand { relative: BITS_13, absolute: 0.0 },
        SfuOp::Rsqrt => ErrorBand { relative: 1e-4, absolute: 0.0 },
        SfuOp::Exp2 => ErrorBand { relative: BITS_13_8, absolute: 0.0 },
        SfuOp::Log2 => ErrorBand { relative: 0.0, absolute: BITS_12_8 },
    }
}

/// An operand as the arithmetic units see it: a denormal is zero, and a NaN the infinity of its sign.
#[inline(always)]
fn widen(x: u32) -> f64 {
    let exponent = x & INFINITY;
    let is_normal = (exponent != 0) & (exponent != INFINITY);
    f64::from(f32::from_bits(select(is_normal, x, x & (SIGN | INFINITY))))
}

/// Rounds toward zero. What is too small (or a NaN) becomes `+0.0`, and what is too large an infinity.
#[inline(always)]
fn truncate(x: f64) -> u32 {
    let keep = if x.abs() >= f64::from(f32::MIN_POSITIVE) { !EXTRA_MANTISSA } else { 0 };
    (f64::from_bits(x.to_bits() & keep) as f32).to_bits()
}

const HALF_INFINITY: u32 = 0x7c00;
/// The mantissa bits that an `f16` lacks.
const HALF_SHIFT: u32 = 13;
/// The difference between the two exponent biases, in place in an `f32`.
const HALF_REBIAS: u32 = (127 - 15) << 23;

/// The chip moves the mantissa as it is, so a denormal half becomes a denormal float of another value.
#[inline(always)]
fn half_to_float(half: u16) -> u32 {
    let half = u32::from(half);
    let magnitude = (half & 0x7fff) << HALF_SHIFT;
    let exponent = half & HALF_INFINITY;
    let rebiased = select(exponent == HALF_INFINITY, magnitude | INFINITY, magnitude + HALF_REBIAS);
    (half << 16 & SIGN) | select(exponent == 0, magnitude, rebiased)
}

/// Rounds away from zero. Only VC4C reports that direction, so rely on no more than one `f16` ulp.
#[inline(always)]
fn float_to_half(x: u32) -> u16 {
    let rebiased = (x & !SIGN).saturating_sub(HALF_REBIAS);
    let magnitude = rebiased.div_ceil(1 << HALF_SHIFT).min(HALF_INFINITY);
    select(rebiased < SMALLEST_NORMAL, 0, (x & SIGN) >> 16 | magnitude) as u16
}

#[inline(always)]
fn fits_i32(x: u32) -> bool {
    const TWO_TO_31: u32 = 0x4f00_0000;
    (x & !SIGN < TWO_TO_31) | (x == SIGN | TWO_TO_31)
}

#[inline(always)]
fn is_finite(x: u32) -> bool {
    x & INFINITY != INFINITY
}

#[inline(always)]
fn select(condition: bool, then: u32, otherwise: u32) -> u32 {
    if condition { then } else { otherwise }
}

#[inline(always)]
fn in_all_bytes(byte: u8) -> u32 {
    u32::from_le_bytes([byte; 4])
}

#[inline(always)]
fn per_byte(a: u32, b: u32, op: impl Fn(u8, u8) -> u8) -> u32 {
    let (a, b) = (a.to_le_bytes(), b.to_le_bytes());
    u32::from_le_bytes([op(a[0], b[0]), op(a[1], b[1]), op(a[2], b[2]), op(a[3], b[3])])
}
