//! Complex Fourier transforms.

use std::fmt;
use std::ops::RangeInclusive;

use vc4_runtime::{Buffer, BufferSlice, Device, Result, Target};

use super::{Direction, drm, firmware};
use crate::Complex;
use crate::shape::Operation;

const POINTS: RangeInclusive<usize> = 1 << 6..=1 << 20;

/// One launch of a transform, for any number of signals.
pub(super) trait Step: Send + Sync {
    /// The points that it writes for each signal, padding included.
    fn room(&self) -> usize;

    fn launch(
        &self,
        gpu: &Device,
        signals: usize,
        from: &BufferSlice<Complex>,
        into: &mut BufferSlice<Complex>,
    ) -> Result<()>;
}

/// A complex Fourier transform of one length, with its tables. Make it once, and run it often.
///
/// ```
/// use vc4_ops::{Complex, Fft};
///
/// let gpu = vc4_runtime::Device::open_or_emulate()?;
/// let (signals, mut spectra) = (gpu.upload(&[Complex::ONE; 3 * 64])?, gpu.zeros(3 * 64)?);
/// Fft::forward(&gpu, 64)?.run(&signals, &mut spectra)?;
/// assert_eq!(spectra.to_vec()?[64], Complex::new(64.0, 0.0));
/// # Ok::<(), vc4_runtime::Error>(())
/// ```
pub struct Fft {
    pub(super) gpu: Device,
    pub(super) points: usize,
    steps: Vec<Box<dyn Step>>,
    scratch: [Scratch; 2],
}

impl Fft {
    /// The transform from signals to spectra, which does not scale them.
    ///
    /// # Errors
    ///
    /// Unless `points` is a power of two from 64 to 1,048,576.
    pub fn forward(gpu: &Device, points: usize) -> Result<Self> {
        check_points(Operation("Fft::forward"), points)?;
        Self::new(gpu, points, Direction::Forward)
    }

    /// The transform that undoes [`forward`](Self::forward), and so divides by `points`.
    ///
    /// # Errors
    ///
    /// Unless `points` is a power of two from 64 to 1,048,576.
    pub fn inverse(gpu: &Device, points: usize) -> Result<Self> {
        check_points(Operation("Fft::inverse"), points)?;
        Self::new(gpu, points, Direction::Inverse)
    }

    pub(super) fn new(gpu: &Device, points: usize, direction: Direction) -> Result<Self> {
        let steps = match gpu.target() {
            Target::Firmware => firmware::steps(gpu, points, direction)?,
            _ => drm::steps(gpu, points, direction)?,
        };
        Ok(Self { gpu: gpu.clone(), points, steps, scratch: Default::default() })
    }

    /// Transforms each of the signals that lie one after another in `input`.
    ///
    /// # Errors
    ///
    /// Unless `input` holds whole signals, and `output` is as long.
    pub fn run(
        &mut self,
        input: &BufferSlice<Complex>,
        output: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let operation = Operation("Fft::run");
        let signals = whole_signals(operation, input, self.points)?;
        operation.check("output", output, &[signals, self.points])?;
        let Self { gpu, steps, scratch: [one, other], .. } = self;
        let (last, earlier) = steps.split_last().expect("a transform has steps");
        let room = |skipped| {
            let own = earlier.iter().skip(skipped).step_by(2);
            signals * own.map(|step| step.room()).max().unwrap_or(0)
        };
        // The earlier steps write to these in turn.
        let (mut into, mut from) = (one.with_len(gpu, room(0))?, other.with_len(gpu, room(1))?);
        for (nth, step) in earlier.iter().enumerate() {
            step.launch(gpu, signals, if nth == 0 { input } else { from }, into)?;
            std::mem::swap(&mut from, &mut into);
        }
        last.launch(gpu, signals, if earlier.is_empty() { input } else { from }, output)
    }
}

impl fmt::Debug for Fft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fft").field("points", &self.points).finish_non_exhaustive()
    }
}

/// A buffer that is kept from one run to the next, since allocating is slow.
#[derive(Debug, Default)]
pub(super) struct Scratch(Option<Buffer<Complex>>);

impl Scratch {
    pub fn with_len(&mut self, gpu: &Device, len: usize) -> Result<&mut BufferSlice<Complex>> {
        let kept = self.0.take().filter(|buffer| buffer.len() == len);
        Ok(self.0.insert(kept.map_or_else(|| gpu.zeros(len), Ok)?))
    }
}

pub(super) fn check_points(operation: Operation, points: usize) -> Result<()> {
    if points.is_power_of_two() && POINTS.contains(&points) {
        return Ok(());
    }
    let (least, most) = POINTS.into_inner();
    let problem =
        format!("`points` is {points}, but must be a power of two from {least} to {most}");
    Err(operation.error(problem))
}

/// How many signals of `len` elements the argument `input` holds.
pub(super) fn whole_signals<T>(
    operation: Operation,
    input: &BufferSlice<T>,
    len: usize,
) -> Result<usize> {
    let has = input.len();
    if has.is_multiple_of(len) {
        return Ok(has / len);
    }
    Err(operation.error(format!("`input` has {has} elements, but must have a multiple of {len}")))
}
