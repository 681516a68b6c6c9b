//! Every integer operation on every pair of edge values. A kernel's row picks the operation.

use vc4_runtime::{Item, qpu_kernel};
use vc4_tests::compare;

/// All pairs of the values at which integer operations change their behaviour.
fn pairs(bits: u32) -> Vec<[u64; 2]> {
    let top = 1u64 << (bits - 1);
    let edges = [
        0,
        1,
        2,
        7,
        top - 1,
        top,
        top + 1,
        u64::MAX,
        u64::MAX - 2,
        0x9e37_79b9_7f4a_7c15,
        1 << (bits / 2),
    ];
    edges.iter().flat_map(|&a| edges.map(|b| [a, b])).collect()
}

macro_rules! kernel {
    ($name:ident, $ty:ident, $out:ident, |$a:ident, $b:ident, $n:ident| $($row:literal => $value:expr,)*) => {
        #[test]
        fn $name() {
            #[qpu_kernel(checks = false, emit_ir)]
            #[allow(clippy::unnecessary_cast, reason = "each cast is needed for some of the types")]
            fn kernel(item: Item, pairs: &[[$ty; 2]], out: &mut $out) {
                let [$a, $b] = pairs[item.x()];
                let $n = $b as u32 % 67;
                *out = match item.y() {
                    $($row => $value as $out,)*
                    _ => $n as $out,
                };
            }
            let pairs: Vec<_> = pairs($ty::BITS).iter().map(|pair| pair.map(|x| x as $ty)).collect();
            let pairs = &pairs[..];
            compare!(kernel, [pairs.len(), [$($row),*].len()], pairs);
        }
    };
}

macro_rules! integers {
    ($($ty:ident as $out:ident, $kind:ident;)*) => {$(
        mod $ty {
            use super::*;

            kernel! { arithmetic, $ty, $out, |a, b, n|
                0 => a.wrapping_add(b),
                1 => a.wrapping_sub(b) ^ a.wrapping_neg(),
                2 => a.wrapping_mul(b),
                3 => a.saturating_add(b),
                4 => a.saturating_sub(b),
                5 => a.saturating_mul(b),
                6 => a.checked_add(b).unwrap_or(42),
                7 => a.checked_sub(b).or(a.checked_neg()).unwrap_or(42),
                8 => a.checked_mul(b).unwrap_or(42),
                9 => a.wrapping_pow(3),
                10 => a.abs_diff(b),
                11 => a.min(b) ^ a.max(b).clamp(3, 100),
                12 => a.midpoint(b),
                13 => a.overflowing_add(b).1 as u8 + 2 * a.overflowing_mul(b).1 as u8,
                14 => (a < b) as u8 + 2 * (a >= b) as u8 + 4 * (a == b) as u8 + 8 * (a > 5) as u8,
            }

            kernel! { division, $ty, $out, |a, b, n|
                0 => a.checked_div(b).unwrap_or(42) ^ a.checked_rem(b).unwrap_or(9),
                1 => a.checked_rem_euclid(b).map_or(42, |rest| rest ^ a.div_euclid(b)),
            }

            kernel! { roots_and_constant_divisors, $ty, $out, |a, b, n|
                0 => (a & $ty::MAX).isqrt(),
                1 => (a / 7) ^ (a % 10),
            }

            kernel! { bits, $ty, $out, |a, b, n|
                0 => (a & b) ^ (!a | 9),
                1 => a << (n % $ty::BITS),
                2 => a >> (n % $ty::BITS) as u8,
                3 => a.wrapping_shl(n) ^ a.wrapping_shr(n),
                4 => a.checked_shl(n).unwrap_or(42),
                5 => a.rotate_left(n),
                6 => a.rotate_right(n),
                7 => a.leading_zeros() ^ a.leading_ones() << 1,
                8 => a.trailing_zeros() ^ a.trailing_ones() << 1,
                9 => a.count_ones() ^ a.count_zeros() << 1,
                10 => a.reverse_bits(),
                11 => $ty::from_be_bytes(a.to_le_bytes()) ^ b.swap_bytes(),
                12 => $ty::from_le_bytes(a.to_be_bytes()),
                13 => (a & $ty::MAX | 1).ilog2(),
                14 => (a as u8 as i32 + a as i8 as i32) ^ (a as u16 as i32 + a as i16 as i32),
                15 => (a as i64 >> 20) ^ (a as u32 as i64),
                16 => (a as f32).to_bits(),
                17 => i8::try_from(a).map_or(99, i32::from) + u16::try_from(b).map_or(7, i32::from),
            }

            $kind!($ty, $out);
        }
    )*};
}

macro_rules! signed {
    ($ty:ident, $out:ident) => {
        kernel! { signs, $ty, $out, |a, b, n|
            0 => a.wrapping_abs() ^ a.saturating_neg(),
            1 => a.unsigned_abs(),
            2 => a.saturating_abs() ^ a.checked_abs().unwrap_or(5),
            3 => -(a / 2).abs() + a.signum(),
            4 => a.is_negative() as u8 + 2 * b.is_positive() as u8,
            5 => a.cast_unsigned(),
            6 => a.saturating_pow(n),
            7 => a.wrapping_div(b | 1),
        }
    };
}

macro_rules! unsigned {
    ($ty:ident, $out:ident) => {
        kernel! { signs, $ty, $out, |a, b, n|
            0 => a.div_ceil(b | 1),
            1 => (a / 2).next_multiple_of(6),
            2 => (a / 2).next_power_of_two(),
            3 => a.is_power_of_two() as u8 + 2 * a.is_multiple_of(b) as u8,
            4 => a.saturating_add_signed(b.cast_signed()),
            5 => a.checked_add_signed(b.cast_signed()).unwrap_or(42),
            6 => a.checked_pow(n).unwrap_or(42),
        }
    };
}

integers! {
    u8 as u32, unsigned;
    i16 as u32, signed;
    u32 as u32, unsigned;
    i32 as u32, signed;
    u64 as u64, unsigned;
    i64 as u64, signed;
}

// The other two narrow types differ from those above only in a constant or two.
kernel! { i8_wraps_and_saturates, i8, u32, |a, b, n|
    0 => a.wrapping_mul(b) ^ a.wrapping_shr(n),
    1 => a.saturating_sub(b),
    2 => a.rotate_left(n),
    3 => a.checked_div(b).unwrap_or(42),
}

kernel! { u16_wraps_and_saturates, u16, u32, |a, b, n|
    0 => a.wrapping_add(b) ^ !a.wrapping_shl(n),
    1 => a.saturating_mul(b),
    2 => a.swap_bytes(),
    3 => a.leading_zeros(),
}

#[qpu_kernel(checks = false)]
fn overflow(item: Item, x: &[u8], out: &mut u32) {
    let byte = x[item.index()];
    *out = u32::from(byte + 200) + u32::from(byte << byte) * 256 + (usize::MAX >> 31 << 16) as u32;
}

#[test]
fn operators_wrap_and_usize_has_32_bits() -> vc4_runtime::Result<()> {
    for (place, gpu) in vc4_tests::kernels::devices(vc4_tests::kernels::BOTH_TARGETS) {
        let mut out = gpu.zeros(2)?;
        overflow::launch(&gpu, 2, &gpu.upload(&[1, 97])?, &mut out)?;
        assert_eq!(out.to_vec()?, [0x1_02c9, 0x1_c229], "{place}");
    }
    Ok(())
}
