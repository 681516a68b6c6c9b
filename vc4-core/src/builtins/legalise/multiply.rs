//! Integer products from `mul24`, which multiplies the low 24 bits of two unsigned numbers.

use crate::analysis::ranges::{MUL24_MAX, Range};
use crate::builtins::emit::Int;

/// The low 32 bits: one to eight operations.
pub fn low<'a>(a: Int<'a>, b: Int<'a>) -> Int<'a> {
    let (a, b) = if a.is_known() { (b, a) } else { (a, b) };
    match b.constant() {
        Some(factor) if factor.is_power_of_two() => return a << factor.ilog2() as i32,
        _ if a.range.fits_mul24() && b.range.fits_mul24() => return a.mul24(b),
        _ => {}
    }
    if let Some(product) = b.constant().and_then(|factor| by_constant(a, factor as i32)) {
        return product;
    }
    // What lifts a small signed operand into the range of `mul24`.
    let bias = |x: Int| {
        let spread = i64::from(x.range.max.max(0)) - i64::from(x.range.min.min(0));
        (spread <= MUL24_MAX.into()).then(|| -x.range.min.min(0))
    };
    match (bias(a), bias(b)) {
        (Some(bias), Some(0)) if b.is_known() => (a + bias).mul24(b) - b.mul24(bias),
        _ if fits_signed_24(a.range.times(b.range)) => sign_extend_24(a.mul24(b)),
        (Some(bias), Some(0)) => (a + bias).mul24(b) - b.mul24(bias),
        (Some(0), Some(bias)) => a.mul24(b + bias) - a.mul24(bias),
        (Some(a_bias), Some(b_bias))
            if a_bias.max(b_bias) <= 1 << 22 && fits_signed_24(a.range.union(b.range)) =>
        {
            // (a + k)(b + k) = ab + k(a + k + b)
            let shift = (a_bias.max(b_bias) as u32).next_power_of_two().ilog2() as i32;
            let lifted = a + (1 << shift);
            lifted.mul24(b + (1 << shift)) - ((lifted + b) << shift)
        }
        _ if a.value == b.value => a.mul24(a) + ((a >> 24).mul24(a) << 25),
        _ => a.mul24(b) + (((a >> 24).mul24(b) + a.mul24(b >> 24)) << 24),
    }
}

/// A product in at most three operations, if there is one.
fn by_constant(a: Int, factor: i32) -> Option<Int> {
    let zeros = factor.trailing_zeros() as i32;
    if factor == 0 {
        return Some(a.with(0));
    }
    let fits = |factor: i32| factor as u32 <= MUL24_MAX;
    if a.range.fits_mul24() && fits(factor.wrapping_neg()) {
        return Some(0 - a.mul24(-factor));
    }
    // Shifting left by 8 drops all that the operands' top bytes would add.
    let odd = (factor as u32 >> zeros) as i32;
    if zeros >= 8 && fits(factor) {
        return Some(a.mul24(factor));
    } else if zeros >= 8 || (a.range.fits_mul24() && fits(odd)) {
        return Some(a.mul24(odd) << zeros);
    }
    let shifted =
        |power: i32| (power.count_ones() == 1).then(|| a << power.trailing_zeros() as i32);
    let lowest = 1 << zeros;
    if factor == -lowest {
        return Some(0 - (a << zeros));
    }
    (shifted(factor.wrapping_sub(lowest)).map(|high| high + (a << zeros)))
        .or_else(|| Some(shifted(factor.wrapping_add(lowest))? - (a << zeros)))
        .or_else(|| Some((a << zeros) - shifted(lowest.wrapping_sub(factor))?))
}

fn fits_signed_24(range: Range) -> bool {
    range.within(-(1 << 23), (1 << 23) - 1)
}

pub fn sign_extend_24(x: Int) -> Int {
    (x << 8).sshr(8)
}

/// The high 32 bits, from the products of 16-bit halves.
pub fn unsigned_high<'a>(a: Int<'a>, b: Int<'a>) -> Int<'a> {
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| (x >> 16, x & 0xffff));
    let first = a_high.mul24(b_low) + (a_low.mul24(b_low) >> 16);
    let second = a_low.mul24(b_high) + (first & 0xffff);
    a_high.mul24(b_high) + (first >> 16) + (second >> 16)
}

pub fn signed_high<'a>(a: Int<'a>, b: Int<'a>) -> Int<'a> {
    unsigned_high(a, b) - (a.sign_mask() & b) - (b.sign_mask() & a)
}
