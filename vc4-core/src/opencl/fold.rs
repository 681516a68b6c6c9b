//! Arithmetic on constants, for constant expressions and `#if`.
//!
//! An integer is held sign- or zero-extended to 64 bits, as its type says, and a float as its bits.
//! Floats round to nearest here, so that `1.0f / 3.0f` is the number that its author expects.

use super::operator::{Comparison, Operator};
use super::types::Scalar;

pub fn float(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn float_bits(value: f32) -> u64 {
    value.to_bits().into()
}

/// Reduces `bits` to the range of `ty`.
pub fn wrap(ty: Scalar, bits: u64) -> u64 {
    let unused = 64 - ty.bits();
    if ty.is_signed() {
        ((bits << unused) as i64 >> unused) as u64
    } else {
        bits << unused >> unused
    }
}

pub fn is_true(ty: Scalar, bits: u64) -> bool {
    if ty == Scalar::Float { float(bits) != 0.0 } else { bits != 0 }
}

pub fn convert(from: Scalar, to: Scalar, bits: u64) -> u64 {
    match (from, to) {
        (_, Scalar::Bool) => is_true(from, bits).into(),
        (Scalar::Float, Scalar::Float) => bits,
        (Scalar::Float, Scalar::ULong) if float(bits) >= 0.0 => float(bits) as u64,
        (Scalar::Float, _) => wrap(to, float(bits) as i64 as u64),
        (Scalar::ULong, Scalar::Float) => float_bits(bits as f32),
        (_, Scalar::Float) => float_bits(bits as i64 as f32),
        _ => wrap(to, bits),
    }
}

pub fn negate(ty: Scalar, bits: u64) -> u64 {
    if ty == Scalar::Float { float_bits(-float(bits)) } else { wrap(ty, bits.wrapping_neg()) }
}

/// `None` for an integer division by zero.
pub fn binary(operator: Operator, ty: Scalar, a: u64, b: u64) -> Option<u64> {
    if ty == Scalar::Float {
        let value = match operator {
            Operator::Add => float(a) + float(b),
            Operator::Subtract => float(a) - float(b),
            Operator::Multiply => float(a) * float(b),
            Operator::Divide => float(a) / float(b),
            _ => return None,
        };
        // The bits of a computed NaN depend on the host.
        return Some(float_bits(if value.is_nan() { f32::from_bits(0x7fff_ffff) } else { value }));
    }
    let count = b as u32 % ty.bits();
    let bits = match operator {
        Operator::Add => a.wrapping_add(b),
        Operator::Subtract => a.wrapping_sub(b),
        Operator::Multiply => a.wrapping_mul(b),
        Operator::Divide | Operator::Remainder if b == 0 => return None,
        Operator::Divide if ty.is_signed() => (a as i64).wrapping_div(b as i64) as u64,
        Operator::Divide => a / b,
        Operator::Remainder if ty.is_signed() => (a as i64).wrapping_rem(b as i64) as u64,
        Operator::Remainder => a % b,
        Operator::ShiftLeft => a << count,
        Operator::ShiftRight if ty.is_signed() => (a as i64 >> count) as u64,
        Operator::ShiftRight => a >> count,
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
    };
    Some(wrap(ty, bits))
}

pub fn compare(comparison: Comparison, ty: Scalar, a: u64, b: u64) -> bool {
    let order = match ty {
        Scalar::Float => float(a).partial_cmp(&float(b)),
        _ if ty.is_signed() => Some((a as i64).cmp(&(b as i64))),
        _ => Some(a.cmp(&b)),
    };
    order.map_or(comparison == Comparison::NotEqual, |order| match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterEqual => order.is_ge(),
    })
}
