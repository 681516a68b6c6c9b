//! Prints the modelled time of operations on both targets, and checks a part of each result.
//!
//! An argument selects the rows whose names contain it.

#[path = "../examples/classify/resnet.rs"]
mod resnet;

use vc4_ops::{Complex, Fft, RealFft};
use vc4_runtime::{Device, Modelled, Result, Target};

const MILLION: usize = 1_000_000;

/// What a row's time is given as, beside milliseconds.
#[derive(Clone, Copy)]
enum Measure {
    Time,
    /// This many operations, per second.
    Flops(usize),
    /// The time over that of one launch, and of moving this many bytes at the memory's full speed.
    Roofline(usize),
}

struct Row {
    name: &'static str,
    measure: Measure,
    run: fn(&Device) -> Result<()>,
}

const ROWS: &[Row] = &[
    Row { name: "`matmul`, 512 cubed", measure: Measure::Flops(2 << 27), run: matmul },
    Row { name: "`matvec`, 1,024 squared", measure: Measure::Roofline(4 << 20), run: matvec },
    Row { name: "`transpose`, 1,024 squared", measure: Measure::Roofline(8 << 20), run: transpose },
    Row { name: "32 FFTs of 1,024 points", measure: Measure::Time, run: |gpu| fft(gpu, 32, 1024) },
    Row {
        name: "One FFT of 65,536 points",
        measure: Measure::Time,
        run: |gpu| fft(gpu, 1, 65_536),
    },
    Row { name: "32 real FFTs of 1,024 points", measure: Measure::Time, run: real_fft },
    Row { name: "`fir`, 64 taps, 65,536 outputs", measure: Measure::Flops(2 << 22), run: fir },
    Row { name: "`sum` of a million floats", measure: Measure::Roofline(4 * MILLION), run: sum },
    Row { name: "`argmax` of as many", measure: Measure::Roofline(4 * MILLION), run: argmax },
    Row {
        name: "`prefix_sum` of as many",
        measure: Measure::Roofline(8 * MILLION),
        run: prefix_sum,
    },
    Row { name: "`histogram` of 640 x 480 bytes", measure: Measure::Time, run: histogram },
    Row { name: "ResNet-18, one 224 x 224 image", measure: Measure::Time, run: resnet18 },
];

/// Small whole numbers with no pattern, so that sums are exact.
fn numbers(len: usize) -> Vec<f32> {
    (0..len as u32).map(|at| (at.wrapping_mul(0x9e37_79b9) >> 29) as f32).collect()
}

fn matmul(gpu: &Device) -> Result<()> {
    let (numbers, mut c) = (numbers(512 * 512), gpu.zeros(512 * 512)?);
    vc4_ops::matmul(gpu, [512; 3], &gpu.upload(&numbers)?, &gpu.upload(&numbers)?, &mut c)?;
    for (at, &got) in c.to_vec()?.iter().enumerate().step_by(509) {
        let terms = (0..512).map(|k| numbers[at / 512 * 512 + k] * numbers[k * 512 + at % 512]);
        assert_eq!(got, terms.sum::<f32>());
    }
    Ok(())
}

fn matvec(gpu: &Device) -> Result<()> {
    let (matrix, mut y) = (numbers(1 << 20), gpu.zeros(1024)?);
    vc4_ops::matvec(gpu, [1024; 2], &gpu.upload(&matrix)?, &gpu.upload(&[1.0; 1024])?, &mut y)?;
    assert!(y.to_vec()?.into_iter().eq(matrix.chunks(1024).map(|row| row.iter().sum::<f32>())));
    Ok(())
}

fn transpose(gpu: &Device) -> Result<()> {
    let (from, mut into) = (numbers(1 << 20), gpu.zeros(1 << 20)?);
    vc4_ops::transpose(gpu, [1024; 2], &gpu.upload(&from)?, &mut into)?;
    assert!(into.to_vec()?[..1024].iter().eq(from.iter().step_by(1024)));
    Ok(())
}

/// The middle bin of the last signal is the sum of its samples with alternate signs.
fn assert_middle_bin(got: Complex, samples: &[f32]) {
    let expected: f32 = samples.chunks(2).map(|pair| pair[0] - pair[1]).sum();
    assert!((got - Complex::new(expected, 0.0)).norm() < 0.1, "{got:?} is not {expected}");
}

fn fft(gpu: &Device, signals: usize, points: usize) -> Result<()> {
    let (samples, mut output) = (numbers(signals * points), gpu.zeros(signals * points)?);
    let input: Vec<_> = samples.iter().map(|&sample| Complex::new(sample, 0.0)).collect();
    Fft::forward(gpu, points)?.run(&gpu.upload(&input)?, &mut output)?;
    assert_middle_bin(output.to_vec()?[input.len() - points / 2], &samples[input.len() - points..]);
    Ok(())
}

fn real_fft(gpu: &Device) -> Result<()> {
    let (samples, mut output) = (numbers(32 * 1024), gpu.zeros(32 * 513)?);
    RealFft::new(gpu, 1024)?.run(&gpu.upload(&samples)?, &mut output)?;
    assert_middle_bin(output.to_vec()?[32 * 513 - 1], &samples[31 * 1024..]);
    Ok(())
}

fn fir(gpu: &Device) -> Result<()> {
    let (signal, mut filtered) = (numbers(65_536 + 63), gpu.zeros(65_536)?);
    vc4_ops::fir(gpu, &gpu.upload(&[1.0; 64])?, &gpu.upload(&signal)?, &mut filtered)?;
    assert!(filtered.to_vec()?.into_iter().eq(signal.windows(64).map(|it| it.iter().sum::<f32>())));
    Ok(())
}

fn sum(gpu: &Device) -> Result<()> {
    let values = numbers(MILLION);
    assert_eq!(vc4_ops::sum(gpu, &gpu.upload(&values)?)?, values.iter().sum::<f32>());
    Ok(())
}

fn argmax(gpu: &Device) -> Result<()> {
    let mut values = numbers(MILLION);
    values[765_432] = 8.0;
    assert_eq!(vc4_ops::argmax(gpu, &gpu.upload(&values)?)?, Some(765_432));
    Ok(())
}

fn prefix_sum(gpu: &Device) -> Result<()> {
    let (values, mut sums) = (numbers(MILLION), gpu.zeros(MILLION)?);
    vc4_ops::prefix_sum(gpu, &gpu.upload(&values)?, &mut sums)?;
    assert_eq!(sums.to_vec()?[MILLION - 1], values.iter().sum::<f32>());
    Ok(())
}

fn histogram(gpu: &Device) -> Result<()> {
    let (bytes, mut counts) = (Vec::from_iter((0..640 * 480).map(|at| at as u8)), gpu.zeros(256)?);
    vc4_ops::histogram(gpu, &gpu.upload(&bytes)?, &mut counts)?;
    assert_eq!(counts.to_vec()?, [1200; 256]);
    Ok(())
}

/// The time does not depend on the weights. These make every layer take the mean of its input's
/// channels, so each of the eight blocks doubles its input.
fn resnet18(gpu: &Device) -> Result<()> {
    let mut tensors = |name: &str, shape: &[usize]| {
        let (len, area) = (shape.iter().product(), shape.iter().skip(2).product::<usize>());
        let value = |at| match shape {
            [_, inputs, ..] if at % area == area / 2 => 1.0 / *inputs as f32,
            [_] if name.ends_with("weight") || name.ends_with("var") => 1.0,
            _ => 0.0,
        };
        Ok((0..len).map(value).collect())
    };
    let network = resnet::ResNet18::new(gpu, &mut tensors).unwrap();
    let picture = gpu.upload(&vec![1.0; resnet::INPUT.elements()])?;
    let logits = network.run(gpu, picture, &mut |_| Ok(())).unwrap().to_vec()?;
    assert!(logits.iter().all(|logit| (logit - 256.0).abs() < 0.1), "{}", logits[0]);
    Ok(())
}

impl Row {
    fn figure(&self, target: Target) -> Result<String> {
        const BYTES_PER_SECOND: f64 = 2.3e9;
        let gpu = Device::emulator_with_seed(target, 0);
        (self.run)(&gpu)?;
        let stats = gpu.stats()?;
        assert!(!stats.used_cpu(), "{}: {stats}", self.name);
        let modelled = stats.modelled.expect("an emulator models its time");
        let seconds = modelled.time().as_secs_f64();
        let launch = modelled.launch_cycles as f64 / (Modelled::CLOCK_HZ * stats.passes) as f64;
        let rate = match self.measure {
            Measure::Time => String::new(),
            Measure::Flops(flops) => format!(", {:.1} GFLOPS", flops as f64 / seconds / 1e9),
            Measure::Roofline(bytes) => {
                let roofline = launch + bytes as f64 / BYTES_PER_SECOND;
                format!(", {:.2} times the roofline", seconds / roofline)
            }
        };
        Ok(format!("{:.2} ms{rate}", seconds * 1e3))
    }
}

fn main() -> Result<()> {
    let wanted = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    println!("| Modelled | `firmware` | `drm` |\n|---|---|---|");
    for row in ROWS.iter().filter(|row| row.name.contains(&wanted)) {
        let (firmware, drm) = (row.figure(Target::Firmware)?, row.figure(Target::Drm)?);
        println!("| {} | {firmware} | {drm} |", row.name);
    }
    Ok(())
}
