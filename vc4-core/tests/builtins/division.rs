//! OpenCL's `/` gives the CPU's quotient wherever a float holds that exactly.

use vc4_core::ir::{Function, Math};

use crate::common::Random;
use crate::harness::{Row, effort, kernel, run};
use crate::math::{applying, compiled};

#[test]
fn exact_quotients_are_exact() {
    let (code, mut random) = (compiled(&applying(Math::Divide, "", None)), Random(0));
    for seed in 0..20 * effort() as u64 {
        let pair = |_| {
            let y = divisor(&mut random);
            [dividend(&mut random, y), y]
        };
        expect_exact(&code, &(0..500).map(pair).collect::<Vec<_>>(), seed);
    }
    let whole: Vec<_> = (1..2000).map(|y| [2.0 * y as f32, y as f32]).collect();
    expect_exact(&code, &whole, 0);
    let (least, greatest) = (f32::MIN_POSITIVE, f32::MAX);
    let ends = [[3.0 * least, 3.0], [1.5 * least, 1.5], [greatest, 1.0], [greatest, greatest]];
    expect_exact(&code, &ends, 0);
}

#[test]
fn exact_quotients_by_constants_and_arguments_are_exact() {
    let mut random = Random(0);
    let by_argument = compiled(&applying(Math::Divide, "$y: f32 = bitcast $arg.1", Some("$y")));
    for round in 0..300 * effort() {
        let y = if round < 100 { (round + 1) as f32 } else { divisor(&mut random) };
        let pairs: Vec<_> = (0..30).map(|_| [dividend(&mut random, y), y]).collect();
        // The one exception, which docs/math.md states.
        let is_flushed = |&[x, y]: &[f32; 2]| y.abs() < 2.0 && (x / y).abs() == f32::MIN_POSITIVE;
        let pairs: Vec<_> = pairs.into_iter().filter(|pair| !is_flushed(pair)).collect();
        let constant = format!("{}:f32", y.to_bits());
        expect_exact(&compiled(&applying(Math::Divide, "", Some(&constant))), &pairs, 0);
        expect_exact(&by_argument, &pairs, 0);
    }
}

#[test]
fn exact_quotients_of_constants_are_exact() {
    for x in [1.0f32, -0.25, 6.0, 1e10] {
        let divide = format!("q = math.divide {}:f32, y", x.to_bits());
        let text = format!("y: f32 = load.region0 at1\n{divide}\nstore.region0 at0, q");
        let code = compiled(&kernel("", &text));
        let powers = (-126..128).map(|exponent| 2f64.powi(exponent) as f32);
        let divisors = powers.flat_map(|power| [power, -power, 3.0 * power, 5.0 * power]);
        let pairs: Vec<_> = divisors.map(|y| [x, y]).filter(|&[x, y]| is_exact(x, y)).collect();
        (0..4 * effort() as u64).for_each(|seed| expect_exact(&code, &pairs, seed));
    }
}

fn expect_exact(code: &Function, pairs: &[[f32; 2]], sfu_seed: u64) {
    let rows: Vec<Row> =
        pairs.iter().map(|[x, y]| [x.to_bits().into(), y.to_bits().into(), 0]).collect();
    for (&[x, y], result) in pairs.iter().zip(run(code, &rows, rows[0][1], Some(sfu_seed))) {
        assert!(is_exact(x, y));
        assert_eq!(f32::from_bits(result[0] as u32), x / y, "{x:e} / {y:e}");
    }
}

fn is_exact(x: f32, y: f32) -> bool {
    [x, y, x / y].iter().all(|number| number.is_normal())
        && f64::from(x / y) * f64::from(y) == f64::from(x)
}

/// A normal float of any size, with at most `bits` significant bits.
fn short_float(random: &mut Random, bits: usize) -> f32 {
    let (any, few) = (random.word() as u32, random.below(16) as u32);
    let mantissa = random.pick(&[any, any, few, !few]) << (24 - bits) & 0x7f_ffff;
    let (any, moderate) = (1 + random.below(254), 110 + random.below(40));
    let exponent = random.pick(&[any, any, any, moderate, moderate, 1, 254]) as u32;
    f32::from_bits(exponent << 23 | mantissa) * random.pick(&[1.0, -1.0])
}

fn divisor(random: &mut Random) -> f32 {
    let bits = 1 + random.below(24);
    short_float(random, bits)
}

/// A multiple of `y`, by a number that is often as long as it can be.
fn dividend(random: &mut Random, y: f32) -> f32 {
    let room = (y.to_bits() | 1 << 23).trailing_zeros() as usize + 1;
    loop {
        let any = 1 + random.below(room);
        let bits = random.pick(&[room, any]);
        let x = short_float(random, bits) * y;
        if is_exact(x, y) {
            return x;
        }
    }
}
