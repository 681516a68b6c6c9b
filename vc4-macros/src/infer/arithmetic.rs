//! Operators, casts and methods on constants. `None` is an overflow, or what the subset lacks.

use crate::methods::{Arithmetic, ArrayMethod, Builtin, FloatMethod, IntMethod, NumberMethod};
use crate::methods::{Overflow, SliceMethod};
use crate::tree::{Comparison, Constant, Operator};
use crate::types::{Head, Int, Ty};

/// The bit that makes an `f32` NaN a quiet one.
const QUIET: i128 = 1 << 22;

/// The value, unless it overflows the type.
pub fn fit(value: i128, ty: &Ty) -> Option<Constant> {
    ty.int().is_none_or(|int| int.wrap(value) == value).then_some(Constant::Int(value))
}

/// An `f64` has enough bits that rounding twice gives each basic `f32` operation's own result.
pub fn float(value: f64, ty: &Ty) -> Constant {
    Constant::Float(if ty.head() == Head::F32 { (value as f32).into() } else { value })
}

pub fn compare(how: Comparison, a: &Constant, b: &Constant) -> bool {
    match how {
        Comparison::Equal => a == b,
        Comparison::NotEqual => a != b,
        Comparison::Less => a < b,
        Comparison::LessEqual => a <= b,
        Comparison::Greater => a > b,
        Comparison::GreaterEqual => a >= b,
    }
}

pub fn binary(op: Operator, a: &Constant, b: &Constant, ty: &Ty) -> Option<Constant> {
    match (a, b) {
        (&Constant::Int(a), &Constant::Int(b)) => fit(exact(op, a, b, ty.int())?, ty),
        (&Constant::Float(a), &Constant::Float(b)) => {
            let value = match op {
                Operator::Add => a + b,
                Operator::Subtract => a - b,
                Operator::Multiply => a * b,
                Operator::Divide => a / b,
                Operator::Remainder => a % b,
                _ => return None,
            };
            Some(float(value, ty))
        }
        _ => None,
    }
}

/// The result before it is made to fit. Only its low bits are right if a product overflows.
fn exact(op: Operator, a: i128, b: i128, int: Option<Int>) -> Option<i128> {
    let count = || int.filter(|int| (0..int.bits.into()).contains(&b)).map(|_| b);
    Some(match op {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a.wrapping_mul(b),
        Operator::Divide => a.checked_div(b)?,
        Operator::Remainder => a.checked_rem(b)?,
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        // The bits that leave a 32-bit `usize` would stay in the CPU's.
        Operator::ShiftLeft if int?.is_size => a << count()?,
        Operator::ShiftLeft => int?.wrap(a << count()?),
        Operator::ShiftRight => a >> count()?,
    })
}

pub fn cast(value: &Constant, to: &Ty) -> Option<Constant> {
    Some(match (value, to.head()) {
        (&Constant::Int(value), Head::Int(int)) => Constant::Int(int.wrap(value)),
        (&Constant::Int(value), Head::F32) => Constant::Float((value as f32).into()),
        (&Constant::Int(value), Head::F64) => Constant::Float(value as f64),
        (&Constant::Float(value), Head::Int(int)) => {
            Constant::Int((value as i128).clamp(int.min(), int.max()))
        }
        (&Constant::Float(value), Head::F32 | Head::F64) => float(value, to),
        _ => return None,
    })
}

/// The methods that tables and sizes are commonly computed with.
pub fn method(builtin: Builtin, args: &[Constant], receiver: &Ty, ty: &Ty) -> Option<Constant> {
    use Constant::{Float, Int, Parts};
    Some(match (builtin, args) {
        (Builtin::Array(ArrayMethod::Len) | Builtin::Slice(SliceMethod::Len), [Parts(parts)]) => {
            Int(parts.len() as i128)
        }
        (Builtin::FromBits, &[Int(bits)]) if ty.head() == Head::F32 => {
            // An `f64` cannot hold a signalling NaN.
            let value = f32::from_bits(bits as u32);
            (!value.is_nan() || bits & QUIET != 0).then_some(Float(value.into()))?
        }
        (Builtin::Float(FloatMethod::ToBits), &[Float(a)]) if receiver.head() == Head::F32 => {
            Int((a as f32).to_bits().into())
        }
        (Builtin::FromBytes { big_endian }, [Parts(bytes)]) => {
            let mut bytes = bytes.to_vec();
            if !big_endian {
                bytes.reverse();
            }
            let join = |high: i128, byte: &Constant| match byte {
                Int(byte) => Some(high << u8::BITS | byte),
                _ => None,
            };
            Int(ty.int()?.wrap(bytes.iter().try_fold(0, join)?))
        }
        (Builtin::Arithmetic(Overflow::Saturating, Arithmetic::Binary(op)), &[Int(a), Int(b)]) => {
            let int = ty.int()?;
            let value = if op == Operator::Multiply {
                a.saturating_mul(b)
            } else {
                exact(op, a, b, Some(int))?
            };
            Int(value.clamp(int.min(), int.max()))
        }
        (Builtin::Arithmetic(Overflow::Wrapping, Arithmetic::Binary(op)), &[Int(a), Int(b)]) => {
            Int(ty.int()?.wrap(exact(op, a, b, ty.int())?))
        }
        (Builtin::Number(NumberMethod::Min), &[Float(a), Float(b)]) => Float(a.min(b)),
        (Builtin::Number(NumberMethod::Max), &[Float(a), Float(b)]) => Float(a.max(b)),
        (Builtin::Float(FloatMethod::Abs), &[Float(a)]) => Float(a.abs()),
        (Builtin::Float(FloatMethod::Recip), &[Float(a)]) => float(a.recip(), ty),
        (Builtin::Float(FloatMethod::Floor), &[Float(a)]) => Float(a.floor()),
        (Builtin::Float(FloatMethod::Round), &[Float(a)]) => Float(a.round()),
        (Builtin::Float(FloatMethod::ToRadians), &[Float(a)]) if ty.head() == Head::F32 => {
            Float((a as f32).to_radians().into())
        }
        (Builtin::Int(method), &[Int(a), ref rest @ ..]) => {
            let b = if let &[Int(b)] = rest { b } else { 0 };
            fit(int_method(method, receiver.int()?, a, b)?, ty)?
        }
        _ => return None,
    })
}

fn int_method(method: IntMethod, int: Int, a: i128, b: i128) -> Option<i128> {
    let bits = int.with_sign(false).wrap(a) as u64;
    let rotated = |count: i128| {
        let (wide, count) = (u128::from(bits), count.rem_euclid(int.bits.into()));
        int.wrap((wide << count | wide >> (i128::from(int.bits) - count)) as i128)
    };
    Some(match method {
        IntMethod::Abs | IntMethod::UnsignedAbs => a.abs(),
        IntMethod::AbsDiff => (a - b).abs(),
        IntMethod::Pow => a.checked_pow(b as u32)?,
        IntMethod::Isqrt => a.checked_isqrt()?,
        IntMethod::Ilog2 => a.checked_ilog2()?.into(),
        IntMethod::RemEuclid => a.checked_rem_euclid(b)?,
        IntMethod::DivCeil => (a + b - 1).checked_div(b)?,
        IntMethod::NextMultipleOf => (a + b - 1).checked_div(b)? * b,
        IntMethod::IsMultipleOf => bits.is_multiple_of(b as u64).into(),
        IntMethod::IsPowerOfTwo => bits.is_power_of_two().into(),
        IntMethod::NextPowerOfTwo => bits.checked_next_power_of_two()?.into(),
        IntMethod::CountOnes => bits.count_ones().into(),
        IntMethod::TrailingZeros => bits.trailing_zeros().min(int.bits).into(),
        IntMethod::LeadingZeros => (bits.leading_zeros() + int.bits - u64::BITS).into(),
        IntMethod::ReverseBits => int.wrap((bits.reverse_bits() >> (u64::BITS - int.bits)).into()),
        IntMethod::RotateLeft => rotated(b),
        IntMethod::RotateRight => rotated(-b),
        _ => return None,
    })
}
