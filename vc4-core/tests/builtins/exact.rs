//! The exact forms of functions give every true result that a float can hold.

use vc4_core::ir::Math::{self, *};

use crate::common::Random;
use crate::harness::{Row, effort, run};
use crate::math::{applying, compiled};

/// Each case is two operands' bits and the result. `second` is the second operand, if it is fixed.
fn expect(function: Math, second: Option<&str>, cases: &[(f32, u32, f32)]) {
    let code = compiled(&applying(function.exact(), "", second));
    let rows: Vec<Row> = cases.iter().map(|&(x, y, _)| [x.to_bits().into(), y.into(), 0]).collect();
    for seed in 0..effort() as u64 {
        for (&(x, y, expected), row) in cases.iter().zip(run(&code, &rows, 0, Some(seed))) {
            let (found, y) = (f32::from_bits(row[0] as u32), (y as i32, f32::from_bits(y)));
            assert_eq!(found, expected, "{function:?} {x:e}, {y:?}");
        }
    }
}

fn normal(number: f64) -> Option<f32> {
    Some(number as f32).filter(|&float| float.is_normal() && f64::from(float) == number)
}

#[test]
fn whole_logarithms_and_exponentials() {
    let twos = (-126..128).map(|n| (n as f32, 2f64.powi(n) as f32));
    expect(Log2, None, &twos.clone().map(|(n, power)| (power, 0, n)).collect::<Vec<_>>());
    expect(Exp2, None, &twos.map(|(n, power)| (n, 0, power)).collect::<Vec<_>>());
    // Most of these are not quite powers of ten, but the nearest logarithm is whole all the same.
    let tens = (-37..39).map(|n| (10f64.powi(n) as f32, 0, n as f32));
    expect(Log10, None, &tens.collect::<Vec<_>>());
}

#[test]
fn cube_roots() {
    let roots = (-255..256).flat_map(|n| [-49, -42, -1, 0, 35].map(|e| n as f64 * 2f64.powi(e)));
    let cases = roots.filter_map(|root| Some((normal(root.powi(3))?, 0, root as f32)));
    expect(Cbrt, None, &cases.collect::<Vec<_>>());
}

#[test]
fn pythagorean_triples() {
    let mut random = Random(0);
    let triple = |_| {
        let [m, n, k] = [12, 12, 8].map(|bits| 1.0 + (random.integer(bits) as f64));
        let scale = random.pick(&[1.0, k]) * 2f64.powi(random.below(270) as i32 - 145);
        let [a, b, c] = [m * m - n * n, 2.0 * m * n, m * m + n * n].map(|side| side * scale);
        Some((normal(a)?, normal(b)?.to_bits(), normal(c)?))
    };
    expect(Hypot, None, &(0..1000 * effort()).filter_map(triple).collect::<Vec<_>>());
}

#[test]
fn powers_of_exact_roots() {
    let mut random = Random(0);
    let case = |_| {
        let degree = 1 << random.below(4);
        let count = 1 + random.below(15) as i32;
        let odd = random.integer(24 / count.max(degree) as u32 + 1) | 1;
        let reach = 140 / count.max(degree);
        let root = odd as f64 * 2f64.powi(random.below(2 * reach as usize) as i32 - reach);
        let root = if degree == 1 { root * random.pick(&[1.0, -1.0]) } else { root };
        let y = count as f32 / degree as f32;
        Some((normal(root.powi(degree))?, y.to_bits(), normal(root.powi(count))?))
    };
    let mut cases: Vec<_> = (0..600 * effort()).filter_map(case).collect();
    for (exponent, power) in [(-64, 127), (-1, 127), (32, -126), (2, -5), (100, 25), (1, -126)] {
        let y = power as f32 / exponent as f32;
        cases.push((2f32.powi(exponent), y.to_bits(), 2f64.powi(power) as f32));
    }
    cases.extend([f32::MAX, f32::MIN_POSITIVE.next_up()].map(|x| (x, 1f32.to_bits(), x)));
    expect(Pow, None, &cases);
    for y in [0.5f32, 0.375, 1.5, 2.0, 3.0, 11.0].map(f32::to_bits) {
        let fixed: Vec<_> = cases.iter().copied().filter(|case| case.1 == y).collect();
        expect(Pow, Some(&format!("{y}:f32")), &fixed);
    }
    let whole = cases.iter().filter(|case| f32::from_bits(case.1).fract() == 0.0);
    let whole = whole.map(|&(x, y, power)| (x, f32::from_bits(y) as i32 as u32, power));
    expect(Pown, None, &whole.collect::<Vec<_>>());
}
