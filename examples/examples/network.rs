//! A small quantised network: two dense layers of 8-bit weights, then the best class of each sample.
//!
//! It tells which of the digits of a seven-segment display a noisy reading shows. The weights are
//! set by hand, so that the example needs no training: the first layer measures how far each
//! segment is on and off, and the second matches that against each digit.

use vc4_runtime::{Device, Result, qpu_module};

/// Bit `s` says whether segment `s` is lit.
const DIGITS: [u8; 10] = [0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f];
const SEGMENTS: usize = 7;
const HIDDEN: usize = 2 * SEGMENTS;

#[qpu_module]
mod layers {
    use vc4_examples::dot;
    use vc4_runtime::{Item, qpu_kernel};

    /// `x` is the neuron and `y` the sample. Sums have 32 bits, and `shift` scales them back to 8.
    #[qpu_kernel]
    pub fn dense_relu(
        item: Item,
        inputs: usize,
        shift: u32,
        weights: &[i8],
        samples: &[i8],
        out: &mut i8,
    ) {
        let weight = |k| i32::from(weights[item.x() * inputs + k]);
        let sum = dot(inputs, weight, |k| i32::from(samples[item.y() * inputs + k]));
        *out = (sum >> shift).clamp(0, 127) as i8;
    }

    #[qpu_kernel]
    pub fn best_class(item: Item, classes: usize, scores: &[i8], out: &mut u8) {
        let mut best = (0, i8::MIN);
        for class in 0..classes {
            let score = scores[item.index() * classes + class];
            if score > best.1 {
                best = (class as u8, score);
            }
        }
        *out = best.0;
    }
}

fn is_lit(digit: usize, segment: usize) -> bool {
    DIGITS[digit] >> segment & 1 != 0
}

/// `readings` holds seven values for each sample: positive for a lit segment, negative for a dark one.
fn classify(gpu: &Device, readings: &[i8]) -> Result<Vec<u8>> {
    // Hidden neuron 2s answers to segment s being on, and 2s + 1 to its being off.
    let first =
        |neuron: usize, segment| if neuron / 2 == segment { [64, -64][neuron % 2] } else { 0 };
    let second = |digit, neuron: usize| {
        if is_lit(digit, neuron / 2) == neuron.is_multiple_of(2) { 16 } else { -16 }
    };
    let matrix = |rows: usize, columns: usize, weight: &dyn Fn(usize, usize) -> i8| {
        gpu.upload(
            &(0..rows * columns).map(|at| weight(at / columns, at % columns)).collect::<Vec<_>>(),
        )
    };
    let (first, second) =
        (matrix(HIDDEN, SEGMENTS, &first)?, matrix(DIGITS.len(), HIDDEN, &second)?);

    let (count, readings) = (readings.len() / SEGMENTS, gpu.upload(readings)?);
    let (mut hidden, mut scores) = (gpu.zeros(count * HIDDEN)?, gpu.zeros(count * DIGITS.len())?);
    let mut classes = gpu.zeros(count)?;
    layers::dense_relu::launch(gpu, [HIDDEN, count], SEGMENTS, 6, &first, &readings, &mut hidden)?;
    layers::dense_relu::launch(
        gpu,
        [DIGITS.len(), count],
        HIDDEN,
        7,
        &second,
        &hidden,
        &mut scores,
    )?;
    layers::best_class::launch(gpu, count, DIGITS.len(), &scores, &mut classes)?;
    classes.to_vec()
}

fn noisy_readings(digits: &[u8]) -> Vec<i8> {
    let reading = |at: usize| {
        let noise = (at * 37 % 81) as i8 - 40;
        noise + if is_lit(digits[at / SEGMENTS].into(), at % SEGMENTS) { 60 } else { -60 }
    };
    (0..digits.len() * SEGMENTS).map(reading).collect()
}

fn main() -> Result<()> {
    let (gpu, shown) =
        (Device::open_or_emulate()?, [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 0]);
    println!(
        "The display shows {shown:?}.\nOn {gpu}\nthe network reads {:?}.",
        classify(&gpu, &noisy_readings(&shown))?
    );
    Ok(())
}

#[test]
fn every_digit_is_recognised() -> Result<()> {
    use vc4_runtime::Target;
    let shown: Vec<u8> = (0..50).map(|n| n % 10).collect();
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        assert_eq!(classify(&gpu, &noisy_readings(&shown))?, shown, "{gpu}");
    }
    Ok(())
}
