//! The settings for floats: which operations round as the CPU does, and that those do.
//!
//! `VC4_OPERANDS=N` compares the exact arithmetic on N pairs of operands.

use vc4_core::compile::{Options, compile};
use vc4_core::ir::{Floats, parse};
use vc4_runtime::Device;
use vc4_tests::kernels::BOTH_TARGETS;
use vc4_tests::{Random, compare};

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
#[allow(clippy::eq_op, clippy::cast_nan_to_int)]
mod gpu {
    use vc4_runtime::{Group, GroupMemory, Item, qpu_kernel};

    #[qpu_kernel]
    pub fn gain(item: Item, g: f32, out: &mut u8) {
        *out = (item.x() as u8 as f32 / 255.0 * g * 255.0) as u8;
    }

    #[qpu_kernel]
    pub fn truncations(item: Item, nan: f32, out: &mut i32) {
        let n = item.x() as f32;
        let level = n / 255.0 * 255.0;
        *out = match item.y() {
            0 => i32::from((nan * 2.0) as u8) + i32::from((f32::NAN * 2.0) as u8),
            1 => (n * 10.0).log10() as i32 + 100f32.log10() as i32,
            2 => (n * 0.1).to_bits() as i32,
            3 => i32::from((n * f32::INFINITY).is_nan()),
            4 => (n * n * n).cbrt() as i32 + (n * 3.0).hypot(n * 4.0) as i32,
            5 => n.powf(2.0) as i32 + (n * n).powf(1.5) as i32,
            6 => 3f32.powi(item.x() as i32 % 16) as i32,
            7 => {
                let mut sum = 0.0;
                for _ in 0..item.x() {
                    sum += 0.1;
                }
                (sum * 10.0f32) as i32
            }
            8 => {
                let mut table = [0.0; 4];
                table[item.x() % 4] = level;
                table[item.x() * 5 % 4] as i32
            }
            9 => (if n / 7.0 * 7.0 < n { 1.5f32 } else { 2.5 }) as i32,
            _ => {
                let difference = (n + 1.0) * 3e38 - f32::INFINITY;
                i32::from(difference != difference)
            }
        };
    }

    #[qpu_kernel]
    pub fn steps(item: Item, out: &mut f32) {
        let n = item.x() as f32;
        *out = match item.y() {
            0 => (n / 255.0 * 255.0).floor(),
            1 => (n / -253.0 * 253.0).ceil(),
            2 => (n / 49.0 * 49.0).trunc(),
            3 => (n / 3.0 * 3.0) % 1.0,
            4 => (n / 5.0 * 5.0).fract(),
            _ => (n - n) / (n % 2.0),
        };
    }

    #[qpu_kernel(group_size(16))]
    pub fn reversed(item: Item, group: Group, levels: &GroupMemory<f32, 16>, out: &mut u8) {
        levels.store(group.local_index(), item.x() as f32 / 255.0 * 255.0);
        group.barrier();
        *out = levels.load(15 - group.local_index()) as u8;
    }

    #[qpu_kernel]
    pub fn untruncated(item: Item, a: f32, x: &[f32], out: &mut u8) {
        let level = (x[item.x()] * a + 0.1).sqrt() / 3.0;
        *out = (level.clamp(0.0, 1.0) * level.signum() * 255.0).round() as u8;
    }

    #[qpu_kernel(floats(native))]
    pub fn native(item: Item, out: &mut [f32; 2]) {
        let n = item.x() as f32;
        *out = [(n / 255.0 * 255.0).floor(), n / n];
    }

    #[qpu_kernel(floats(exact))]
    pub fn arithmetic(pair: &mut [f32; 8]) {
        let [a, b, ..] = *pair;
        let (signed, unsigned) = (a.to_bits() as i32 as f32, b.to_bits() as f32);
        let whole = f32::from_bits((a as i32 as u32 ^ b as u32) & 0x3fff_ffff | 1 << 23);
        *pair = [a + b, a - b, a * b, a / b, a.sqrt(), signed, unsigned, whole];
    }

    #[qpu_kernel(floats(exact))]
    pub fn methods(item: Item, k: f32, x: &[f32], out: &mut f32) {
        let (a, b) = (x[item.x()], x[(item.x() * 7 + 3) % x.len()]);
        *out = match item.y() {
            0 => k * a + b,
            1 => a.mul_add(b, k),
            2 => a.mul_add(b, -(a * b)),
            3 => a.to_degrees(),
            4 => a.to_radians(),
            5 => a.recip() / k,
            6 => a.rem_euclid(b),
            7 => a.clamp(0.0, 2.0),
            8 => a.min(1.0),
            _ => [a, b].iter().sum(),
        };
    }
}

fn is_same(found: &f32, wanted: &f32) -> bool {
    found.to_bits() == flushed(*wanted).to_bits() || found.is_nan() && wanted.is_nan()
}

fn flushed(x: f32) -> f32 {
    if x.is_subnormal() { 0f32.copysign(x) } else { x }
}

#[test]
fn floats_that_are_truncated_are_the_cpus() {
    use gpu::{gain, steps, truncations};
    for g in [1.0f32, 0.6] {
        compare!(gain, [256], g);
    }
    let nan = f32::NAN;
    compare!(truncations, [101, 11], nan);
    compare!(steps, [256, 6]; by is_same);
}

#[test]
fn a_float_may_reach_its_truncation_through_group_memory() {
    for &target in BOTH_TARGETS {
        let device = Device::emulator_with_seed(target, 1);
        let mut out = device.zeros(256).unwrap();
        gpu::reversed::launch(&device, 256, &mut out).unwrap();
        assert_eq!(out.to_vec().unwrap(), (0..=255).map(|level| level ^ 15).collect::<Vec<u8>>());
    }
}

#[test]
fn floats_that_are_not_truncated_cost_nothing() {
    let code = |floats| {
        let mut function = parse(gpu::untruncated::IR[0]).unwrap();
        function.floats = floats;
        let kernel = compile(function, &Options::default(), &|_| None).unwrap().kernel;
        let codes = BOTH_TARGETS.iter().flat_map(|&target| kernel.codes(target));
        codes.map(|code| code.words.clone()).collect::<Vec<_>>()
    };
    assert_eq!(code(Floats::Truncated), code(Floats::Native));
    assert_ne!(code(Floats::Truncated), code(Floats::Exact));
}

#[test]
fn native_floats_are_the_chips() {
    for &target in BOTH_TARGETS {
        let device = Device::emulator_with_seed(target, 1);
        let mut out = device.zeros(3).unwrap();
        gpu::native::launch(&device, 3, &mut out).unwrap();
        assert_eq!(out.to_vec().unwrap(), [[0.0, 0.0], [0.0, 1.0], [1.0, 1.0]]);
    }
}

#[test]
fn exact_methods_are_the_cpus() {
    use gpu::methods;
    let sizes = [0.0, 0.0, 0.1, 1.0, 1.7, 3.3, 1e-9, 77777.7, 1e30, f32::INFINITY, f32::NAN];
    let x: Vec<f32> = sizes.iter().flat_map(|&size| [size, -size]).chain([-0.0]).collect();
    let x = &x[..];
    for k in [0.3f32, -0.0, f32::INFINITY] {
        compare!(methods, [x.len(), 10], k, x; by is_same);
    }
}

#[test]
fn exact_arithmetic_has_the_cpus_bits() {
    const BATCH: usize = 20_000;
    let count = std::env::var("VC4_OPERANDS").map_or(2 * BATCH, |count| count.parse().unwrap());
    // Each seed gives the SFU other errors.
    for seed in 0..count.div_ceil(BATCH) {
        let mut random = Random::new(seed as u64);
        let pairs: Vec<[f32; 8]> = (0..BATCH).map(|_| operands(&mut random)).collect();
        let device = Device::emulator_with_seed(BOTH_TARGETS[seed % 2], seed as u64 + 1);
        let mut buffer = device.upload(&pairs).unwrap();
        gpu::arithmetic::launch(&device, BATCH, &mut buffer).unwrap();
        for (pair, found) in pairs.iter().zip(buffer.to_vec().unwrap()) {
            let mut wanted = *pair;
            gpu::arithmetic(&mut wanted);
            let are_same = found.iter().zip(&wanted).all(|(found, wanted)| is_same(found, wanted));
            assert!(are_same, "{:?} gives {found:?}, not {wanted:?}", &pair[..2]);
        }
    }
}

/// Two floats that are not denormal, whose results are often ties, or at an end of the range.
fn operands(random: &mut Random) -> [f32; 8] {
    let a = operand(random);
    let end = [f32::MAX, f32::MIN_POSITIVE][random.below(2)];
    let b = match random.below(8) {
        0 | 1 => operand(random),
        2 => end / a,
        3 => a / end,
        4 => end - a,
        5 => a,
        _ => {
            let exponent = (a.to_bits() >> 23).wrapping_sub(random.below(27) as u32);
            f32::from_bits(exponent << 23 | mantissa(random))
        }
    };
    let nudge = [0, 0, 0, 1, u32::MAX][random.below(5)];
    let b = f32::from_bits(b.to_bits().wrapping_add(nudge) ^ (random.below(2) as u32) << 31);
    let [a, b] = if random.below(2) == 0 { [a, b] } else { [b, a] };
    [a, b, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0].map(flushed)
}

fn operand(random: &mut Random) -> f32 {
    let exponent = match random.below(8) {
        0 => [0, 1, 2, 24, 25, 253, 254, 255][random.below(8)],
        1..4 => 100 + random.below(60),
        _ => random.below(256),
    };
    f32::from_bits(((random.below(2) << 8 | exponent) as u32) << 23 | mantissa(random))
}

/// Often short, or nearly all zeros or ones.
fn mantissa(random: &mut Random) -> u32 {
    let (word, shift) = (random.word() as u32, random.below(24));
    [word, word, word << shift, word << 11, 0, !0, word % 4, !(word % 4)][random.below(8)]
        & 0x7f_ffff
}
