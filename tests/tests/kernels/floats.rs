//! `f32`: what is exact must be exact, and the rest close.

use vc4_tests::compare;

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use core::f32::consts::{self, PI};

    use vc4_runtime::{FastMath, Item, qpu_kernel};

    #[qpu_kernel]
    pub fn conversions(item: Item, x: &[f32], out: &mut u32) {
        let (a, b) = (x[item.x()], x[(item.x() * 7 + 3) % x.len()]);
        let flags = |flags: [bool; 6]| flags.iter().fold(0, |all, &flag| all * 2 + u32::from(flag));
        *out = match item.y() {
            0 => a as u8 as u32,
            1 => a as i8 as u32,
            2 => a as u16 as u32,
            3 => a as i16 as u32,
            4 => a as u32,
            5 => a as i32 as u32,
            6 => (a as u64 >> 20) as u32 ^ a as u64 as u32,
            7 => (a as i64 >> 32) as u32 ^ a as i64 as u32,
            8 => flags([a < b, a <= b, a == b, a != b, a > b, a >= b]),
            9 => flags([
                a.is_nan(),
                a.is_finite(),
                a.is_infinite(),
                a.is_normal(),
                a.is_sign_negative(),
                a.is_sign_positive(),
            ]),
            10 => (-a).to_bits() ^ b.abs().to_bits() >> 1,
            11 => f32::from_be_bytes(a.to_le_bytes()).to_bits(),
            12 => a.copysign(f32::from_bits(b.to_bits())).to_bits(),
            13 => a.signum().to_bits() & 0xff80_0000,
            14 => a.clamp(-2.0, 300.0).is_nan() as u32 + a.clamp(-2.0, 300.0) as i32 as u32 / 2,
            _ => (a.min(b) as i32 ^ a.max(b) as i32) as u32,
        };
    }

    #[qpu_kernel]
    pub fn exact(item: Item, out: &mut f32) {
        let a = (item.x() as f32 - 40.0) * 0.25;
        *out = match item.y() {
            0 => a * a - a + 3.5,
            1 => (a * 3.0) / 3.0 + (a * a).sqrt(),
            2 => a.floor() + a.ceil() * 32.0,
            3 => a.round() + a.round_ties_even() * 32.0,
            4 => a.trunc() * 32.0 + a.fract(),
            5 => a % 1.5 + a.rem_euclid(-2.0) * 32.0,
            6 => a.div_euclid(0.5) + a.div_euclid(-4.0) * 64.0,
            7 => a.mul_add(a, 1.0) + a.midpoint(2.0),
            8 => a.powi(3) + 2.0f32.powi(-2) + 4.0f32.recip(),
            9 => f32::from(item.x() as u8) + f32::from(a > 0.0),
            10 => PI,
            11 => consts::SQRT_2,
            12 => std::f32::consts::LN_10,
            _ => [f32::MAX, f32::MIN, f32::EPSILON, f32::INFINITY][item.x() % 4],
        };
    }

    #[qpu_kernel]
    pub fn powers(item: Item, out: &mut f32) {
        let a = item.x() as f32 * 0.173 + 0.05;
        *out = match item.y() {
            0 => a.exp(),
            1 => a.exp2(),
            2 => a.exp_m1(),
            3 => a.ln(),
            4 => a.log2(),
            5 => a.log10(),
            6 => a.ln_1p(),
            7 => a.log(3.0),
            8 => a.powf(1.7),
            9 => a.powi(item.x() as i32 - 10),
            10 => a.cbrt(),
            _ => a.hypot(2.0),
        };
    }

    #[qpu_kernel]
    pub fn angles(item: Item, out: &mut f32) {
        let a = item.x() as f32 * 0.061 - 0.95;
        *out = match item.y() {
            0 => a.sin(),
            1 => a.sin_cos().1 + a.cos(),
            2 => a.tan(),
            3 => a.asin(),
            4 => a.acos(),
            5 => a.atan(),
            6 => a.atan2(-0.5),
            7 => a.sinh(),
            8 => a.cosh(),
            9 => a.tanh(),
            10 => a.asinh(),
            11 => (a + 2.0).acosh(),
            12 => a.atanh(),
            _ => a.to_degrees() + a.to_radians(),
        };
    }

    #[qpu_kernel]
    pub fn fast(item: Item, out: &mut f32) {
        let a = item.x() as f32 * 0.37 + 2.5;
        *out = match item.y() {
            0 => a.fast_recip(),
            1 => a.fast_div(-3.0),
            2 => a.fast_sqrt(),
            3 => a.fast_rsqrt(),
            4 => a.fast_exp2(),
            _ => a.fast_log2(),
        };
    }
}

#[test]
fn casts_saturate_and_comparisons_know_nan() {
    let sizes = [
        0.0,
        0.99,
        1.5,
        127.5,
        128.0,
        255.9,
        256.0,
        32767.0,
        40000.0,
        65536.0,
        2147483520.0,
        2147483648.0,
    ];
    let large = [4294967296.0, 1e15, 9.223372e18, 1e19, 1e30, f32::INFINITY, f32::NAN];
    let x: Vec<f32> = sizes.iter().chain(&large).flat_map(|&size| [size, -size]).collect();
    let x = &x[..];
    compare!(conversions, [x.len(), 16], x);
}

#[test]
fn results_that_need_no_rounding_are_exact() {
    compare!(exact, [81, 14]; by |found, wanted| found == wanted);
}

#[test]
fn math_methods_are_close() {
    let close = |found: &f32, wanted: &f32| (found - wanted).abs() <= 2e-5 * wanted.abs().max(0.1);
    compare!(powers, [32, 12]; by close);
    compare!(angles, [32, 14]; by close);
}

#[test]
fn fast_methods_have_eleven_bits() {
    compare!(fast, [32, 6]; by |found, wanted| (found - wanted).abs() <= wanted.abs() / 2048.0);
}
