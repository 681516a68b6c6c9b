//! Resizing and blurring, which differ only in their weights.

use std::f64::consts::PI;

use vc4_runtime::{BufferSlice, Device, Result};

use super::separable::{self, Taps};
use super::{Format, Layout};
use crate::shape::Operation;

/// No filter is stretched more than this, so that an item ends in the time that Linux allows.
const LARGEST_SCALE: usize = 1000;
/// Three times that on each side, as the widest [`Filter`] or [`gaussian`] has.
const MOST_WEIGHTS: usize = 6 * LARGEST_SCALE + 1;
/// Where a box filter goes first, it leaves this many pixels for each new one.
const OVERSAMPLING: usize = 32;

/// How [`resize`] weighs the pixels near each new one. In shrinking, each widens to avoid aliasing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The pixels that it covers, equally. In enlarging, that is the nearest one.
    Box,
    /// Linear interpolation.
    Bilinear,
    /// The Catmull-Rom spline.
    Bicubic,
    /// Three lobes of a windowed sinc.
    Lanczos,
}

impl Filter {
    fn radius(self) -> f64 {
        match self {
            Self::Box => 0.5,
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    fn weight(self, offset: f64) -> f64 {
        let (x, sinc) = (offset.abs(), |x: f64| (PI * x).sin() / (PI * x));
        match self {
            _ if offset <= -self.radius() || offset > self.radius() => 0.0,
            Self::Bilinear => 1.0 - x,
            Self::Bicubic if x < 1.0 => 1.0 - x * x * (2.5 - 1.5 * x),
            Self::Bicubic => 0.5 * (1.0 - x) * (2.0 - x) * (2.0 - x),
            Self::Lanczos if x > 0.0 => sinc(x) * sinc(x / 3.0),
            Self::Lanczos | Self::Box => 1.0,
        }
    }

    fn taps(self, from: usize, to: usize, place: usize) -> Taps {
        let scale = from as f64 / to as f64;
        let (centre, spread) = ((place as f64 + 0.5) * scale, scale.max(1.0));
        let [first, end] = [-spread, spread]
            .map(|side| ((centre + side * self.radius() + 0.5) as usize).min(from));
        let weight = |at: usize| self.weight((at as f64 - centre + 0.5) / spread);
        Taps { first, weights: (first..end).map(weight).collect() }
    }
}

/// Scales a picture to the size of `to`. Each channel is filtered by itself, alpha too. An axis
/// that shrinks more than 1,000 times goes most of the way by [`Filter::Box`].
///
/// # Errors
///
/// If the formats differ or are YUYV, only the input is empty, a pitch is shorter than a row, or a
/// buffer is too short.
pub fn resize(
    gpu: &Device,
    filter: Filter,
    from: Layout,
    input: &BufferSlice<u8>,
    to: Layout,
    output: &mut BufferSlice<u8>,
) -> Result<()> {
    check(Operation("resize"), (from, input), (to, output))?;
    let on_the_way = [(from.width, to.width), (from.height, to.height)].map(|(from, to)| {
        let parts = from.div_ceil(LARGEST_SCALE);
        if parts > to { parts.max(to * OVERSAMPLING) } else { from }
    });
    if !to.is_empty() && on_the_way != [from.width, from.height] {
        let between = Layout::new(from.format, on_the_way);
        let mut shrunk = gpu.zeros(between.bytes())?;
        resize(gpu, Filter::Box, from, input, between, &mut shrunk)?;
        return resize(gpu, filter, between, &shrunk, to, output);
    }
    filter_planes(gpu, (from, input), (to, output), &|from, to, place| filter.taps(from, to, place))
}

/// Blurs along the rows and then down the columns, by `weights` scaled to add up to 1. The middle
/// one is the pixel's own, and a pixel at the edge stands in for those beyond it. Each plane of a
/// YUV picture is blurred in its own pixels.
///
/// # Errors
///
/// If the number of weights is even or over 6,001, one is negative or all are 0; if the sizes
/// differ; and as [`resize`].
pub fn blur(
    gpu: &Device,
    weights: &[f32],
    from: Layout,
    input: &BufferSlice<u8>,
    to: Layout,
    output: &mut BufferSlice<u8>,
) -> Result<()> {
    let (op, count) = (Operation("blur"), weights.len());
    if count.is_multiple_of(2) || count > MOST_WEIGHTS {
        let wanted = format_args!("an odd number, up to {MOST_WEIGHTS}");
        return Err(
            op.error(format_args!("`weights` has {count} elements, but must have {wanted}"))
        );
    }
    if !weights.iter().all(|it| (0.0..f32::INFINITY).contains(it))
        || weights.iter().all(|&it| it == 0.0)
    {
        return Err(op.error("`weights` must be finite, not negative, and not all 0"));
    }
    to.check_same_size(op, from)?;
    check(op, (from, input), (to, output))?;
    let taps = |length: usize, _, place: usize| {
        let at = |tap: usize| (place + tap).saturating_sub(count / 2).min(length - 1);
        let (first, mut folded) = (at(0), vec![0.0; at(count - 1) - at(0) + 1]);
        for (tap, &weight) in weights.iter().enumerate() {
            folded[at(tap) - first] += f64::from(weight);
        }
        Taps { first, weights: folded }
    };
    filter_planes(gpu, (from, input), (to, output), &taps)
}

/// The weights for a Gaussian [`blur`] whose standard deviation is `sigma` pixels, out to three times that.
///
/// # Errors
///
/// Unless `sigma` is from 0 to 1,000.
pub fn gaussian(sigma: f32) -> Result<Vec<f32>> {
    if !(0.0..=LARGEST_SCALE as f32).contains(&sigma) {
        let problem = format_args!("`sigma` is {sigma}, but must be from 0 to {LARGEST_SCALE}");
        return Err(Operation("gaussian").error(problem));
    }
    let radius = (3.0 * sigma).ceil() as i32;
    let weight = |at| if at == 0 { 1.0 } else { (-0.5 * (at as f32 / sigma).powi(2)).exp() };
    Ok((-radius..=radius).map(weight).collect())
}

fn check(
    op: Operation,
    (from, input): (Layout, &BufferSlice<u8>),
    (to, output): (Layout, &BufferSlice<u8>),
) -> Result<()> {
    if from.format != to.format {
        let (from, to) = (from.format, to.format);
        return Err(op.error(format_args!("`input` is {from:?}, but `output` is {to:?}")));
    }
    if let Format::Yuyv(_) = from.format {
        return Err(op.error("YUYV has no planes to filter; convert it to another format first"));
    }
    from.check(op, "input", input)?;
    to.check(op, "output", output)?;
    if from.is_empty() && !to.is_empty() {
        return Err(op.error("`input` has no pixels"));
    }
    Ok(())
}

fn filter_planes(
    gpu: &Device,
    (from, input): (Layout, &BufferSlice<u8>),
    (to, output): (Layout, &mut BufferSlice<u8>),
    taps: &dyn Fn(usize, usize, usize) -> Taps,
) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let mut planes = from.planes().into_iter().zip(to.planes());
    planes.try_for_each(|(from, to)| separable::filter(gpu, (from, input), (to, output), taps))
}
