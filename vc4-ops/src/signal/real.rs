//! Fourier transforms of real signals, as complex ones of half the length.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use super::Direction;
use super::fft::{Fft, Scratch, check_points, whole_signals};
use crate::Complex;
use crate::shape::Operation;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::Complex;

    /// Turns the spectrum of a signal's pairs of samples into its own, or back. A row of `from` has
    /// `half` bins, or one more.
    #[qpu_kernel]
    pub fn unpair(
        item: Item,
        half: usize,
        pitch: usize,
        twiddles: &[Complex],
        from: &[Complex],
        into: &mut Complex,
    ) {
        let bin = |k: usize| from[item.y() * pitch + if k == pitch { 0 } else { k }];
        let (mut own, mut mirrored) = (bin(item.x()), bin(half - item.x()).conj());
        // A real signal's first and last bins are real.
        if pitch > half && item.x() == 0 {
            (own.im, mirrored.im) = (0.0, 0.0);
        }
        *into = (own + mirrored) * 0.5f32 + (own - mirrored) * twiddles[item.x()];
    }
}

/// The Fourier transform of real signals of one length.
///
/// A signal of `points` samples gives `points / 2 + 1` bins, from 0 to half the sampling rate. They
/// are not scaled.
#[derive(Debug)]
pub struct RealFft(Halved);

/// The transform that undoes a [`RealFft`]. It ignores the imaginary parts of the first and last bins.
#[derive(Debug)]
pub struct InverseRealFft(Halved);

#[derive(Debug)]
struct Halved {
    fft: Fft,
    twiddles: Buffer<Complex>,
    paired: Scratch,
}

impl Halved {
    fn new(gpu: &Device, points: usize, direction: Direction) -> Result<Self> {
        let twiddle = |k| direction.root(k + points / 4, points) * 0.5;
        let twiddles = gpu.upload(&Vec::from_iter((0..=points / 2).map(twiddle)))?;
        let fft = Fft::new(gpu, points / 2, direction)?;
        Ok(Self { fft, twiddles, paired: Scratch::default() })
    }
}

impl RealFft {
    /// Makes its tables.
    ///
    /// # Errors
    ///
    /// Unless `points` is a power of two from 64 to 1,048,576.
    pub fn new(gpu: &Device, points: usize) -> Result<Self> {
        check_points(Operation("RealFft::new"), points)?;
        Halved::new(gpu, points, Direction::Forward).map(Self)
    }

    /// Transforms each of the signals that lie one after another in `input`.
    ///
    /// # Errors
    ///
    /// Unless `input` holds whole signals, and `output` has the bins of as many.
    pub fn run(
        &mut self,
        input: &BufferSlice<f32>,
        output: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let Halved { fft, twiddles, paired } = &mut self.0;
        let (operation, half) = (Operation("RealFft::run"), fft.points);
        let signals = whole_signals(operation, input, 2 * half)?;
        operation.check("output", output, &[signals, half + 1])?;
        let paired = paired.with_len(&fft.gpu, signals * half)?;
        fft.run(&input.cast()?, paired)?;
        kernels::unpair::launch(
            &fft.gpu,
            [half + 1, signals],
            half,
            half,
            twiddles,
            paired,
            output,
        )?;
        Ok(())
    }
}

impl InverseRealFft {
    /// Makes its tables, for signals of `points` samples.
    ///
    /// # Errors
    ///
    /// Unless `points` is a power of two from 64 to 1,048,576.
    pub fn new(gpu: &Device, points: usize) -> Result<Self> {
        check_points(Operation("InverseRealFft::new"), points)?;
        Halved::new(gpu, points, Direction::Inverse).map(Self)
    }

    /// Transforms each of the spectra that lie one after another in `input`.
    ///
    /// # Errors
    ///
    /// Unless `input` holds whole spectra, and `output` has the samples of as many.
    pub fn run(
        &mut self,
        input: &BufferSlice<Complex>,
        output: &mut BufferSlice<f32>,
    ) -> Result<()> {
        let Halved { fft, twiddles, paired } = &mut self.0;
        let (operation, half) = (Operation("InverseRealFft::run"), fft.points);
        let signals = whole_signals(operation, input, half + 1)?;
        operation.check("output", output, &[signals, 2 * half])?;
        let paired = paired.with_len(&fft.gpu, signals * half)?;
        kernels::unpair::launch(
            &fft.gpu,
            [half, signals],
            half,
            half + 1,
            twiddles,
            input,
            paired,
        )?;
        fft.run(paired, &mut output.cast_mut()?)
    }
}
