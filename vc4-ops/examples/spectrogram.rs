//! Draws the spectrogram of a WAV file. Two kernels of its own stand on either side of a `RealFft`.

use std::error::Error;
use std::f32::consts::PI;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use hound::{SampleFormat, WavReader};
use image::{GrayImage, ImageFormat};
use vc4_ops::{Complex, RealFft};
use vc4_runtime::{Device, FastMath, Item, qpu_kernel};

/// So many samples of frames are on the GPU at a time.
const BATCH: usize = 1 << 19;
/// From white, which is a sine at full scale, down to black.
const DECIBELS: f32 = 96.0;

/// Cuts frame `y` out of the samples. Frames overlap by half.
#[qpu_kernel]
fn frame(item: Item, window: &[f32], samples: &[f32], windowed: &mut f32) {
    *windowed = window[item.x()] * samples[item.y() * (item.width() / 2) + item.x()];
}

#[qpu_kernel]
fn shade(item: Item, bins: &[Complex], grey: &mut u8) {
    let decibels =
        10.0 * core::f32::consts::LOG10_2 * (bins[item.index()].norm_sqr() + 1e-20).fast_log2();
    *grey = (255.0 + decibels * (255.0 / DECIBELS)).round() as u8;
}

/// A column for each frame, with the lowest frequency at the bottom.
fn spectrogram(
    gpu: &Device,
    mut samples: Vec<f32>,
    points: usize,
) -> vc4_runtime::Result<GrayImage> {
    let mut fft = RealFft::new(gpu, points)?;
    let (hop, bins) = (points / 2, points / 2 + 1);
    let frames = samples.len().div_ceil(hop).max(2) - 1;
    samples.resize((frames + 1) * hop, 0.0);
    // A Hann window, scaled so that a sine's bin has its amplitude.
    let hann = |at| (PI * at as f32 / points as f32).sin().powi(2) * 4.0 / points as f32;
    let window = gpu.upload(&Vec::from_iter((0..points).map(hann)))?;

    let (batch, mut greys) = (BATCH.div_ceil(points), Vec::new());
    for first in (0..frames).step_by(batch) {
        let count = batch.min(frames - first);
        let samples = gpu.upload(&samples[first * hop..(first + count + 1) * hop])?;
        let (mut windowed, mut spectra) = (gpu.zeros(count * points)?, gpu.zeros(count * bins)?);
        let mut shaded = gpu.zeros(count * bins)?;
        frame::launch(gpu, [points, count], &window, &samples, &mut windowed)?;
        fft.run(&windowed, &mut spectra)?;
        shade::launch(gpu, count * bins, &spectra, &mut shaded)?;
        greys.extend(shaded.to_vec()?);
    }
    let grey = |x, y| [greys[x as usize * bins + hop - y as usize]].into();
    Ok(GrayImage::from_fn(frames as u32, bins as u32, grey))
}

/// The mean of the channels, from -1 to 1, and the sampling rate.
fn read_wav(file: impl Read) -> hound::Result<(Vec<f32>, u32)> {
    let reader = WavReader::new(file)?;
    let spec = reader.spec();
    let samples: hound::Result<Vec<f32>> = match spec.sample_format {
        SampleFormat::Float => reader.into_samples().collect(),
        SampleFormat::Int => {
            let full_scale = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
            reader.into_samples::<i32>().map(|sample| Ok(sample? as f32 / full_scale)).collect()
        }
    };
    let mean = |channels: &[f32]| channels.iter().sum::<f32>() / f32::from(spec.channels);
    Ok((samples?.chunks(spec.channels.into()).map(mean).collect(), spec.sample_rate))
}

/// Draws the spectrogram of a sound on the GPU.
#[derive(Parser)]
struct Arguments {
    /// A WAV file of integer or float samples
    input: PathBuf,
    /// Where to write the picture, as a PNG
    #[arg(default_value = "spectrogram.png")]
    output: PathBuf,
    /// The samples in a frame: a power of two
    #[arg(long, default_value_t = 1024)]
    points: usize,
}

fn run(Arguments { input, output, points }: &Arguments) -> Result<(), Box<dyn Error>> {
    let read = |path: &Path| read_wav(BufReader::new(std::fs::File::open(path)?));
    let (samples, rate) =
        read(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    if read(output).is_ok() {
        return Err(format!("{} is a sound; name another output", output.display()).into());
    }

    let gpu = Device::open_or_cpu()?;
    let seconds = samples.len() as f32 / rate as f32;
    let picture = spectrogram(&gpu, samples, *points)?;
    (picture.save_with_format(output, ImageFormat::Png))
        .map_err(|error| format!("cannot write {}: {error}", output.display()))?;

    let ((width, height), highest) = (picture.dimensions(), rate / 2);
    println!("device: {gpu}");
    println!("launches: {}", gpu.stats()?);
    println!(
        "wrote {} ({width}x{height}): {seconds:.2} s across, {highest} Hz up",
        output.display()
    );
    Ok(())
}

fn main() -> ExitCode {
    let outcome = run(&Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use hound::{WavSpec, WavWriter};
    use vc4_runtime::Target;

    use super::*;

    /// A sine of half the full scale, in bin 8 of 64 points.
    fn tone(at: usize) -> f32 {
        0.5 * (PI * (at % 8) as f32 / 4.0).sin()
    }

    #[test]
    fn a_tone_is_a_line() -> vc4_runtime::Result<()> {
        let emulators = [Target::Drm, Target::Firmware].map(|it| (Device::emulator(it), 5));
        for (gpu, frames) in emulators.into_iter().chain([(Device::cpu(), BATCH / 64 + 1)]) {
            let picture = spectrogram(&gpu, (0..(frames + 1) * 32).map(tone).collect(), 64)?;
            assert_eq!(picture.dimensions(), (frames as u32, 33));
            for (_, y, grey) in picture.enumerate_pixels() {
                // 6 dB below white, and as much again on either side.
                let expected = [239, 223].get(y.abs_diff(32 - 8) as usize).unwrap_or(&0);
                assert_eq!(grey.0[0], *expected, "row {y} on {gpu}");
            }
            assert_eq!(spectrogram(&gpu, Vec::new(), 64)?.into_raw(), [0; 33]);
        }
        Ok(())
    }

    #[test]
    fn every_sample_format_reads_alike() -> hound::Result<()> {
        use SampleFormat::{Float, Int};
        for (sample_format, bits_per_sample, channels) in
            [(Int, 8, 1), (Int, 16, 2), (Int, 24, 6), (Int, 32, 1), (Float, 32, 2)]
        {
            let spec = WavSpec { channels, sample_rate: 8000, bits_per_sample, sample_format };
            let mut file = Cursor::new(Vec::new());
            let mut writer = WavWriter::new(&mut file, spec)?;
            for sample in (0..16 * usize::from(channels)).map(|at| tone(at / usize::from(channels)))
            {
                match sample_format {
                    Float => writer.write_sample(sample)?,
                    Int => writer
                        .write_sample((sample * (1u32 << (bits_per_sample - 1)) as f32) as i32)?,
                }
            }
            writer.finalize()?;
            let (samples, rate) = read_wav(&file.get_ref()[..])?;
            assert_eq!((samples.len(), rate), (16, 8000));
            assert!((0..16).all(|at| (samples[at] - tone(at)).abs() < 0.01), "{spec:?}");
        }
        Ok(())
    }
}
