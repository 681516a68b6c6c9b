//! Pure operations on scalars, and their one definition.
//!
//! The IR, its constant folder, its interpreter and the runtime's launch-time expressions all
//! mean by an operation what [`ScalarOp::evaluate`] computes.

use crate::isa::{AddOp, alu};
use crate::named::named_enum;

named_enum! {
    /// The type of one component of a value. Its bits travel in a `u64`, zero-extended.
    pub enum Scalar {
        /// 0 or 1.
        Bool = "bool" => 0,
        /// Also holds 8- and 16-bit integers, which the front end keeps extended.
        I32 = "i32" => 1,
        I64 = "i64" => 2,
        F32 = "f32" => 3,
        /// A region and a byte offset into it, never an address. It takes 4 bytes in memory.
        Ptr = "ptr" => 4,
        /// The type of an instruction that has no result.
        Void = "void" => 5,
    }
}

impl Scalar {
    pub const fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::I32 | Self::F32 | Self::Ptr => 32,
            Self::I64 => 64,
        }
    }

    /// A value with all of this type's bits set.
    pub const fn mask(self) -> u64 {
        ((1u128 << self.bits()) - 1) as u64
    }

    /// Reads a value of this type as a signed number.
    pub const fn signed(self, bits: u64) -> i64 {
        if matches!(self, Self::I64) { bits as i64 } else { bits as i32 as i64 }
    }
}

named_enum! {
    /// Integer operations wrap and serve `i32` and `i64` unless they say otherwise. All operands
    /// have one type, but for the condition of `Select`.
    ///
    /// Float arithmetic is the QPU's: it rounds toward zero, takes denormals as zero and NaN as
    /// infinity, and gives neither NaN nor -0. The operations from `FDivOrNan` on say how they differ.
    pub enum ScalarOp {
        Add = "add" => 0,
        Sub = "sub" => 1,
        Mul = "mul" => 2,
        /// The low 32 bits of the product of the low 24 bits of each `i32`.
        Mul24 = "mul24" => 3,
        UMulHigh = "umulhi" => 4,
        SMulHigh = "smulhi" => 5,
        /// Dividing by zero gives an unspecified value, here and in the next three.
        UDiv = "udiv" => 6,
        SDiv = "sdiv" => 7,
        URem = "urem" => 8,
        SRem = "srem" => 9,
        /// This and the next three also serve `bool`.
        And = "and" => 10,
        Or = "or" => 11,
        Xor = "xor" => 12,
        Not = "not" => 13,
        /// The count is taken modulo the width, here and in the next three.
        Shl = "shl" => 14,
        UShr = "ushr" => 15,
        SShr = "sshr" => 16,
        RotateRight = "rotr" => 17,
        SMin = "smin" => 18,
        SMax = "smax" => 19,
        UMin = "umin" => 20,
        UMax = "umax" => 21,
        LeadingZeros = "clz" => 22,
        CountOnes = "popcount" => 23,
        /// This and the next three work on each unsigned byte of an `i32`, saturating.
        BytesAdd = "v8add" => 24,
        BytesSub = "v8sub" => 25,
        BytesMin = "v8min" => 26,
        BytesMax = "v8max" => 27,

        /// Integer comparisons, to `bool`.
        Eq = "eq" => 28,
        Ne = "ne" => 29,
        SLt = "slt" => 30,
        SLe = "sle" => 31,
        ULt = "ult" => 32,
        ULe = "ule" => 33,
        /// `select condition, if_true, if_false`, of any type.
        Select = "select" => 34,

        FAdd = "fadd" => 35,
        FSub = "fsub" => 36,
        FMul = "fmul" => 37,
        /// The exact quotient, rounded toward zero. Dividing by zero gives infinity, but 0 / 0 is 0.
        FDiv = "fdiv" => 38,
        /// The exact root, rounded toward zero; NaN for a negative operand.
        FSqrt = "fsqrt" => 39,
        /// Flips the sign bit.
        FNeg = "fneg" => 40,
        /// Clears the sign bit.
        FAbs = "fabs" => 41,
        /// IEEE `minNum` and `maxNum`: a NaN operand is ignored. A denormal may become zero.
        FMin = "fmin" => 42,
        FMax = "fmax" => 43,
        /// IEEE comparisons, false if either operand is NaN. Denormals count as zero.
        FEq = "feq" => 44,
        FLt = "flt" => 45,
        FLe = "fle" => 46,
        /// The QPU's own order of floats, in which NaN lies beyond infinity: one instruction each.
        RawMin = "rawmin" => 47,
        RawMax = "rawmax" => 48,
        RawAbove = "rawabove" => 49,

        /// The special function unit's 13-bit approximations; the low bits are unspecified.
        SfuRecip = "sfu_recip" => 50,
        SfuRsqrt = "sfu_rsqrt" => 51,
        SfuExp2 = "sfu_exp2" => 52,
        SfuLog2 = "sfu_log2" => 53,

        /// Between `i32` and `f32`; in the IR also between `i64` and `i32x2`, low half first.
        Bitcast = "bitcast" => 54,
        /// `i32` to `i64`.
        SignExtend = "sext" => 55,
        ZeroExtend = "zext" => 56,
        /// `i64` to `i32`.
        Truncate = "trunc" => 57,
        /// To `f32`, by signedness and rounding. The first, from `i32`, is one instruction.
        SToFTowardZero = "stof_rtz" => 58,
        SToFNearest = "stof_rte" => 59,
        SToFUp = "stof_rtp" => 60,
        SToFDown = "stof_rtn" => 61,
        UToFTowardZero = "utof_rtz" => 62,
        UToFNearest = "utof_rte" => 63,
        UToFUp = "utof_rtp" => 64,
        UToFDown = "utof_rtn" => 65,
        /// `f32` to `i32` toward zero, in one instruction; unspecified out of range.
        FToS = "ftos" => 66,
        /// `f32` to an integer as Rust's `as`: toward zero, saturating, NaN to 0.
        FToSSaturating = "ftos_sat" => 67,
        FToUSaturating = "ftou_sat" => 68,

        /// `FDiv`, but 0 / 0 is NaN.
        FDivOrNan = "fdiv_nan" => 69,
        /// This and the next four are IEEE 754's, to the nearest float and ties to even. A denormal
        /// operand or result is the zero of its sign, and every NaN that they give is `f32::NAN`.
        FAddNearest = "fadd_rte" => 70,
        FSubNearest = "fsub_rte" => 71,
        FMulNearest = "fmul_rte" => 72,
        FDivNearest = "fdiv_rte" => 73,
        FSqrtNearest = "fsqrt_rte" => 74,
    }
}

impl ScalarOp {
    pub fn arity(self) -> usize {
        use ScalarOp::*;
        match self {
            Select => 3,
            Not | LeadingZeros | CountOnes | FSqrt | FSqrtNearest | FNeg | FAbs => 1,
            _ if (SfuRecip..=FToUSaturating).contains(&self) => 1,
            _ => 2,
        }
    }

    /// For what an atomic operation combines with: the `i32` operand that changes nothing.
    pub fn identity(self) -> i32 {
        match self {
            Self::And | Self::UMin => -1,
            Self::SMin => i32::MAX,
            Self::SMax => i32::MIN,
            _ => 0,
        }
    }

    pub fn is_comparison(self) -> bool {
        use ScalarOp::*;
        matches!(self, Eq | Ne | SLt | SLe | ULt | ULe | FEq | FLt | FLe | RawAbove)
    }

    /// For an integer comparison, the one that holds of the swapped operands where this one fails.
    pub fn opposite(self) -> Option<Self> {
        use ScalarOp::*;
        let pairs = [(Eq, Ne), (SLt, SLe), (ULt, ULe)].into_iter();
        pairs.flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == self).map(|pair| pair.1)
    }

    /// Whether the result's type is not its operand's, so that it has to be stated.
    pub fn is_conversion(self) -> bool {
        (Self::Bitcast..=Self::FToUSaturating).contains(&self)
    }

    /// `FAdd` is left out: in a sum of two infinities the second wins.
    pub fn is_commutative(self) -> bool {
        use ScalarOp::*;
        matches!(
            self,
            Add | Mul | Mul24 | UMulHigh | SMulHigh | And | Or | Xor | Eq | Ne | FEq | FMul
        ) || matches!(self, SMin | SMax | UMin | UMax | BytesAdd | BytesMin | BytesMax)
            || matches!(self, FAddNearest | FMulNearest)
    }

    /// The result, given the type of the last operand and of the result. Spare operands are ignored.
    pub fn evaluate(self, operand: Scalar, result: Scalar, [a, b, c]: [u64; 3]) -> u64 {
        use ScalarOp::*;
        let width = operand.bits().max(1);
        let (sa, sb) = (operand.signed(a), operand.signed(b));
        let count = (b % u64::from(width)) as u32;
        let (x, y) = (a as u32, b as u32);
        let bytewise = |op: fn(u8, u8) -> u8| {
            let (x, y) = (x.to_le_bytes(), y.to_le_bytes());
            u64::from(u32::from_le_bytes(std::array::from_fn(|k| op(x[k], y[k]))))
        };
        let bits = match self {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            Mul24 => (a & 0xff_ffff) * (b & 0xff_ffff),
            UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
            SMulHigh => ((i128::from(sa) * i128::from(sb)) >> width) as u64,
            UDiv => a.checked_div(b).unwrap_or(0),
            URem => a.checked_rem(b).unwrap_or(0),
            SDiv | SRem if sb == 0 => 0,
            SDiv => sa.wrapping_div(sb) as u64,
            SRem => sa.wrapping_rem(sb) as u64,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Not => !a,
            Shl => a << count,
            UShr => a >> count,
            SShr => (sa >> count) as u64,
            RotateRight => a >> count | a << ((width - count) % width),
            SMin => sa.min(sb) as u64,
            SMax => sa.max(sb) as u64,
            UMin => a.min(b),
            UMax => a.max(b),
            LeadingZeros => u64::from(a.leading_zeros().saturating_sub(64 - width)),
            CountOnes => u64::from(a.count_ones()),
            BytesAdd => bytewise(u8::saturating_add),
            BytesSub => bytewise(u8::saturating_sub),
            BytesMin => bytewise(u8::min),
            BytesMax => bytewise(u8::max),
            Eq => u64::from(a == b),
            Ne => u64::from(a != b),
            SLt => u64::from(sa < sb),
            SLe => u64::from(sa <= sb),
            ULt => u64::from(a < b),
            ULe => u64::from(a <= b),
            Select if a != 0 => b,
            Select => c,
            FAdd => alu::fadd(x, y).into(),
            FSub => alu::add(AddOp::FSub, x, y).into(),
            FMul => alu::fmul(x, y).into(),
            FDiv => divide(x, y).into(),
            FSqrt => square_root(x).into(),
            FDivOrNan if flushed(x) == 0.0 && flushed(y) == 0.0 => f32::NAN.to_bits().into(),
            FDivOrNan => divide(x, y).into(),
            FAddNearest => ieee(flushed(x) + flushed(y)).into(),
            FSubNearest => ieee(flushed(x) - flushed(y)).into(),
            FMulNearest => ieee(flushed(x) * flushed(y)).into(),
            FDivNearest => ieee(flushed(x) / flushed(y)).into(),
            FSqrtNearest => ieee(flushed(x).sqrt()).into(),
            FNeg => (x ^ SIGN).into(),
            FAbs => (x & !SIGN).into(),
            FMin | FMax => extreme(self == FMax, flushed(x), flushed(y)).into(),
            FEq => u64::from(flushed(x) == flushed(y)),
            FLt => u64::from(flushed(x) < flushed(y)),
            FLe => u64::from(flushed(x) <= flushed(y)),
            RawMin => {
                if alu::float_rank(x) > alu::float_rank(y) {
                    b
                } else {
                    a
                }
            }
            RawMax => {
                if alu::float_rank(x) > alu::float_rank(y) {
                    a
                } else {
                    b
                }
            }
            RawAbove => u64::from(alu::float_rank(x) > alu::float_rank(y)),
            SfuRecip => toward_zero(operand_of(x).recip()).into(),
            SfuRsqrt => toward_zero(operand_of(x).abs().sqrt().recip()).into(),
            SfuExp2 => toward_zero(operand_of(x).exp2()).into(),
            SfuLog2 => toward_zero(operand_of(x).abs().log2()).into(),
            Bitcast | ZeroExtend | Truncate => a,
            SignExtend => sa as u64,
            SToFTowardZero | SToFNearest | SToFUp | SToFDown => self.to_float(sa.into()).into(),
            UToFTowardZero | UToFNearest | UToFUp | UToFDown => self.to_float(a.into()).into(),
            FToS | FToSSaturating if result == Scalar::I32 => f32::from_bits(x) as i32 as u64,
            FToS | FToSSaturating => f32::from_bits(x) as i64 as u64,
            FToUSaturating => (f32::from_bits(x) as u64).min(result.mask()),
        };
        bits & result.mask()
    }

    fn to_float(self, integer: i128) -> u32 {
        use ScalarOp::*;
        let nearest = integer as f32;
        let below = if nearest as i128 > integer { nearest.next_down() } else { nearest };
        let above = if (nearest as i128) < integer { nearest.next_up() } else { nearest };
        let rounded = match self {
            SToFNearest | UToFNearest => nearest,
            SToFUp | UToFUp => above,
            SToFTowardZero if integer < 0 => above,
            _ => below,
        };
        rounded.to_bits()
    }
}

const SIGN: u32 = 1 << 31;
const EXPONENT: u32 = 0xff << 23;

fn flushed(bits: u32) -> f32 {
    f32::from_bits(if bits & EXPONENT == 0 { bits & SIGN } else { bits })
}

/// The host's result, without what differs between hosts or is too small for the QPU.
fn ieee(result: f32) -> u32 {
    if result.is_nan() { f32::NAN } else { flushed(result.to_bits()) }.to_bits()
}

/// With the QPU's one zero.
fn unsigned_zero(value: f32) -> f32 {
    if value == 0.0 { 0.0 } else { value }
}

/// Of two zeros, `FMin` gives the first and `FMax` the second, as the QPU's do.
fn extreme(is_max: bool, x: f32, y: f32) -> u32 {
    let takes_first = y.is_nan() || if is_max { x > y } else { x <= y };
    if takes_first { x } else { y }.to_bits()
}

/// A float as the QPU's arithmetic sees it.
fn operand_of(bits: u32) -> f64 {
    let value = unsigned_zero(flushed(bits));
    if value.is_nan() { f32::from_bits(bits & (SIGN | EXPONENT)).into() } else { value.into() }
}

fn toward_zero(value: f64) -> u32 {
    const DROPPED_BITS: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let truncated = f64::from_bits(value.to_bits() & !DROPPED_BITS) as f32;
    unsigned_zero(flushed(truncated.to_bits())).to_bits()
}

/// An `f64` quotient or root of `f32`s is never close enough to an `f32` to be rounded onto it.
fn divide(dividend: u32, divisor: u32) -> u32 {
    let quotient = operand_of(dividend) / operand_of(divisor);
    // 0 / 0 and infinity / infinity are 0 times infinity.
    if quotient.is_nan() { 0 } else { toward_zero(quotient) }
}

fn square_root(bits: u32) -> u32 {
    let value = operand_of(bits);
    if value < 0.0 { f32::NAN.to_bits() } else { toward_zero(value.sqrt()) }
}

#[cfg(test)]
mod tests {
    use super::Scalar::{F32, I32, I64};
    use super::ScalarOp::*;

    #[test]
    fn integers_wrap_at_their_own_width() {
        assert_eq!(Add.evaluate(I32, I32, [0xffff_ffff, 2, 0]), 1);
        assert_eq!(Add.evaluate(I64, I64, [0xffff_ffff, 2, 0]), 0x1_0000_0001);
        assert_eq!(SShr.evaluate(I32, I32, [0x8000_0000, 33, 0]), 0xc000_0000);
        assert_eq!(RotateRight.evaluate(I32, I32, [3, 1, 0]), 0x8000_0001);
        assert_eq!(SDiv.evaluate(I32, I32, [0x8000_0000, 0xffff_ffff, 0]), 0x8000_0000);
        assert_eq!(LeadingZeros.evaluate(I32, I32, [0; 3]), 32);
    }

    #[test]
    fn division_and_conversion_round_as_named() {
        let bits = |value: f32| u64::from(value.to_bits());
        assert_eq!(FDiv.evaluate(F32, F32, [bits(6.0), bits(3.0), 0]), bits(2.0));
        assert_eq!(FDiv.evaluate(F32, F32, [bits(1.0), bits(3.0), 0]), bits(1.0 / 3.0) - 1);
        assert_eq!(SToFTowardZero.evaluate(I32, F32, [16_777_219, 0, 0]), bits(16_777_218.0));
        assert_eq!(SToFNearest.evaluate(I32, F32, [16_777_219, 0, 0]), bits(16_777_220.0));
        assert_eq!(FToUSaturating.evaluate(F32, I32, [bits(1e20), 0, 0]), 0xffff_ffff);
    }
}
