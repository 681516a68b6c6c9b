//! Draws the spectrogram of a WAV file. Two kernels of its own stand on either side of a `RealFft`.

use std::error::Error;
use std::f32::consts::PI;
use std::io::{Cursor, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use image::{GrayImage, ImageFormat};
use symphonia::core::errors::Error as WavError;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;
use symphonia::default::formats::WavReader;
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

struct Sound {
    /// The mean of the channels, from -1 to 1.
    samples: Vec<f32>,
    rate: u32,
    /// Whether its header promises more, as also that of a recording through a pipe does.
    ends_early: bool,
}

fn read_wav(bytes: Vec<u8>) -> Result<Sound, Box<dyn Error>> {
    let is_cut =
        |error: &_| matches!(error, WavError::IoError(it) if it.kind() == ErrorKind::UnexpectedEof);
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let mut reader =
        WavReader::try_new(stream, Default::default()).map_err(|error| match error {
            _ if is_cut(&error) => "it ends before its first sample".to_string(),
            _ => format!("its header is not that of a usual WAV file ({error})"),
        })?;
    let format = reader.tracks()[0].codec_params.as_ref().and_then(|it| it.audio());
    let format = format.ok_or("it holds no sound")?;
    let rate = format.sample_rate.filter(|&rate| rate > 0).ok_or("it has no sampling rate")?;
    let mut decoder = (symphonia::default::get_codecs()
        .make_audio_decoder(format, &Default::default()))
    .map_err(|_| "its samples are compressed")?;

    let (mut samples, mut parts) = (Vec::new(), Vec::<f32>::new());
    let ends_early = loop {
        let decoded = match reader.next_packet() {
            Ok(Some(packet)) => decoder.decode(&packet)?,
            Ok(None) => break false,
            Err(error) if is_cut(&error) => break true,
            Err(error) => return Err(error.into()),
        };
        decoded.copy_to_vec_interleaved(&mut parts);
        let mean = |channels: &[f32]| channels.iter().sum::<f32>() / channels.len() as f32;
        samples.extend(parts.chunks(decoded.spec().channels().count()).map(mean));
    };
    if samples.is_empty() {
        return Err("it holds no samples".into());
    }
    Ok(Sound { samples, rate, ends_early })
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
    let read = |path: &Path| read_wav(std::fs::read(path)?);
    let Sound { samples, rate, ends_early } =
        read(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    if output.is_file() && read(output).is_ok() {
        return Err(format!("{} is a sound; name another output", output.display()).into());
    }
    if ends_early {
        eprintln!("warning: {} is shorter than its header says", input.display());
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
    use hound::{SampleFormat, WavSpec, WavWriter};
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

    fn wav(sample_format: SampleFormat, bits_per_sample: u16, channels: u16) -> Vec<u8> {
        let spec = WavSpec { channels, sample_rate: 8000, bits_per_sample, sample_format };
        let (mut file, full_scale) =
            (Cursor::new(Vec::new()), (1u32 << (bits_per_sample - 1)) as f32);
        let mut writer = WavWriter::new(&mut file, spec).unwrap();
        for sample in (0..16).flat_map(|at| vec![tone(at); channels.into()]) {
            match sample_format {
                SampleFormat::Float => writer.write_sample(sample).unwrap(),
                SampleFormat::Int => writer.write_sample((sample * full_scale) as i32).unwrap(),
            }
        }
        writer.finalize().unwrap();
        file.into_inner()
    }

    #[track_caller]
    fn assert_reads(bytes: &[u8], len: usize, ends_early: bool) {
        let sound = read_wav(bytes.to_vec()).unwrap();
        assert_eq!((sound.samples.len(), sound.rate, sound.ends_early), (len, 8000, ends_early));
        assert!((0..len).all(|at| (sound.samples[at] - tone(at)).abs() < 0.01));
    }

    #[test]
    fn every_sample_format_reads_alike() {
        for (bits, channels) in [(8, 1), (16, 2), (24, 6), (32, 1)] {
            assert_reads(&wav(SampleFormat::Int, bits, channels), 16, false);
        }
        assert_reads(&wav(SampleFormat::Float, 32, 2), 16, false);
    }

    #[test]
    fn a_file_that_is_cut_short_gives_what_it_has() {
        let whole = wav(SampleFormat::Int, 16, 1);
        let header = whole.len() - 2 * 16;
        assert_reads(&whole[..header + 2 * 5 + 1], 5, true);
        for len in [0, 30] {
            let error = read_wav(whole[..len].to_vec()).err().unwrap();
            assert_eq!(error.to_string(), "it ends before its first sample");
        }
        assert_eq!(
            read_wav(whole[..header].to_vec()).err().unwrap().to_string(),
            "it holds no samples"
        );
    }
}
