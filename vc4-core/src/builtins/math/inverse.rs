//! Inverse sines, cosines and tangents, as a number of quarter turns plus or minus a small angle.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2};

use super::algebraic::reciprocal;
use super::coefficients::{ASIN, ATAN};
use super::division::divide_approximately;
use super::wide::split;
use super::{nan_where, polynomial};
use crate::builtins::emit::{Float, SIGN};

#[derive(Clone, Copy)]
pub enum AngleUnit {
    Radians,
    HalfTurns,
}

/// `quarter_turns * pi / 2 + head + tail`, summed so that only the last step loses much.
fn angle<'a>(
    unit: AngleUnit,
    quarter_turns: Float<'a>,
    head: Float<'a>,
    tail: Float<'a>,
) -> Float<'a> {
    match unit {
        AngleUnit::Radians => {
            let [high, low] = split(FRAC_PI_2, 24);
            quarter_turns * high + (head + (tail + quarter_turns * low))
        }
        // The factor is rounded up, as the sum and product are rounded down.
        AngleUnit::HalfTurns => quarter_turns * 0.5 + (head + tail) * (FRAC_1_PI as f32).next_up(),
    }
}

/// `asin |x|` up to 1/2, and beyond that `acos |x|`, which is twice the arcsine of `sqrt((1 - |x|) / 2)`.
fn small_arcsine(size: Float) -> (Float, Float) {
    let is_far = size.above(0.5);
    let square = is_far.select(0.5 - size * 0.5, size * size);
    let inverse = square.sfu_rsqrt();
    let estimate = square * inverse;
    let correction = (square - estimate * estimate) * inverse;
    let head = is_far.select(estimate + estimate, size);
    let correction = is_far.select(correction, 0.0);
    (head, polynomial(square, &ASIN) * (square * (head + correction)) + correction)
}

pub fn asin(x: Float, unit: AngleUnit) -> Float {
    let size = x.abs();
    let (is_far, (head, tail)) = (size.above(0.5), small_arcsine(size));
    let sign = is_far.select(SIGN, 0);
    let result = angle(unit, is_far.select(1.0, 0.0), head.flipped_by(sign), tail.flipped_by(sign));
    nan_where(result.flipped_by(x.sign()), size.above(1.0))
}

pub fn acos(x: Float, unit: AngleUnit) -> Float {
    let size = x.abs();
    let (is_far, (head, tail)) = (size.above(0.5), small_arcsine(size));
    let quarter_turns = is_far.select(x.below(0.0).select(2.0, 0.0), 1.0);
    let sign = x.sign() ^ is_far.select(0, SIGN);
    nan_where(
        angle(unit, quarter_turns, head.flipped_by(sign), tail.flipped_by(sign)),
        size.above(1.0),
    )
}

/// For a ratio of at most 1 in size.
fn arctangent<'a>(unit: AngleUnit, quarter_turns: Float<'a>, ratio: Float<'a>) -> Float<'a> {
    let square = ratio * ratio;
    angle(unit, quarter_turns, ratio, polynomial(square, &ATAN) * (square * ratio))
}

pub fn atan(x: Float, unit: AngleUnit) -> Float {
    let size = x.abs();
    let is_steep = size.above(1.0);
    let ratio = size.unless(is_steep, 0.0 - reciprocal(size));
    arctangent(unit, is_steep.select(1.0, 0.0), ratio).flipped_by(x.sign()).or_nan(x)
}

pub fn atan2<'a>(y: Float<'a>, x: Float<'a>, unit: AngleUnit) -> Float<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let (smaller, larger) = (rise.min(run), rise.max(run));
    let ratio = divide_approximately(smaller, larger).unless(smaller.above(f32::MAX), 1.0);
    let is_steep = rise.above(run) & !larger.is_zero();
    let quarter_turns = is_steep.select(1.0, x.bits().lt(0).select(2.0, 0.0));
    let ratio = ratio.flipped_by(x.sign() ^ is_steep.select(SIGN, 0));
    arctangent(unit, quarter_turns, ratio).flipped_by(y.sign()).or_nan(larger)
}
