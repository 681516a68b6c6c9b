//! Times kernels on the CPU device against plain loops on one core.
//!
//! To hold the device to one core too, run it under `taskset -c 0`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use vc4_runtime::{Atomics, Device, Group, GroupMemory, Item, Result, Scatter, qpu_kernel};

const SIZE: [usize; 2] = [640, 480];
const ITEMS: usize = 1 << 20;
const SIDE: usize = 96;
const GROUP_ITEMS: usize = 1 << 14;

#[qpu_kernel]
fn saxpy(item: Item, a: f32, x: &[f32], y: &mut f32) {
    *y += a * x[item.index()];
}

#[qpu_kernel]
fn blur(item: Item, image: &[u8], out: &mut u8) {
    let mut sum = 0u32;
    for dy in 0..3 {
        for dx in 0..3 {
            let x = (item.x() + dx).clamp(1, item.width()) - 1;
            let y = (item.y() + dy).clamp(1, item.height()) - 1;
            sum += image[y * item.width() + x] as u32;
        }
    }
    *out = (sum / 9) as u8;
}

fn plain_blur(image: &[u8], out: &mut [u8], [width, height]: [usize; 2]) {
    for (y, row) in out.chunks_exact_mut(width).enumerate() {
        for (x, out) in row.iter_mut().enumerate() {
            let mut sum = 0u32;
            for dy in 0..3 {
                for dx in 0..3 {
                    let at = ((y + dy).clamp(1, height) - 1) * width + (x + dx).clamp(1, width) - 1;
                    sum += u32::from(image[at]);
                }
            }
            *out = (sum / 9) as u8;
        }
    }
}

#[qpu_kernel]
fn product(item: Item, a: &[f32], b: &[f32], c: &mut f32) {
    let n = item.width();
    *c = (0..n).map(|k| a[item.y() * n + k] * b[k * n + item.x()]).sum();
}

fn plain_product(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    for (y, row) in c.chunks_exact_mut(n).enumerate() {
        for (x, c) in row.iter_mut().enumerate() {
            *c = (0..n).map(|k| a[y * n + k] * b[k * n + x]).sum();
        }
    }
}

#[qpu_kernel]
fn histogram(item: Item, bytes: &[u8], bins: &Atomics<u32>) {
    bins.fetch_add(bytes[item.index()] as usize, 1);
}

#[qpu_kernel(cpu(allow))]
fn permute(item: Item, order: &[u32], out: &Scatter<u32>) {
    out.store(order[item.index()] as usize, item.index() as u32);
}

#[qpu_kernel(group_size(64))]
fn mirror(item: Item, group: Group, x: &[u32], shared: &GroupMemory<u32, 64>, out: &mut u32) {
    shared.store(group.local_index(), x[item.index()]);
    group.barrier();
    *out = shared.load(63 - group.local_index());
}

/// Prints the best time of each, which take turns so that both meet the same disturbances.
fn compare<T>(
    name: &str,
    mut launch: impl FnMut() -> Result<T>,
    mut plain: impl FnMut(),
) -> Result<()> {
    const ROUNDS: usize = 100;
    let [mut device, mut by_hand] = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        let start = Instant::now();
        launch()?;
        device = device.min(start.elapsed());
        let start = Instant::now();
        plain();
        by_hand = by_hand.min(start.elapsed());
    }
    println!("{name:10}{device:>12.1?}{by_hand:>12.1?}{:>8.2}", device.div_duration_f64(by_hand));
    Ok(())
}

fn main() -> Result<()> {
    let cpu = Device::cpu();
    println!("{:10}{:>12}{:>12}{:>8}", "kernel", "device", "plain loop", "ratio");
    let words =
        Vec::from_iter((0..ITEMS as u32).map(|i| i.wrapping_mul(0x9e37_79b1) % ITEMS as u32));
    let floats = Vec::from_iter(words.iter().map(|&word| word as f32));
    let bytes = Vec::from_iter(words.iter().map(|&word| (word >> 8) as u8));
    let inputs = (cpu.upload(&words)?, cpu.upload(&floats)?, cpu.upload(&bytes)?);

    let (mut out, mut plain) = (cpu.zeros(ITEMS)?, vec![0.0; ITEMS]);
    compare(
        "saxpy",
        || saxpy::launch(&cpu, ITEMS, 2.0, &inputs.1, &mut out),
        || black_box(&mut plain).iter_mut().zip(&floats).for_each(|(y, x)| *y += 2.0 * x),
    )?;
    compare(
        "product",
        || product::launch(&cpu, [SIDE; 2], &inputs.1, &inputs.1, &mut out),
        || plain_product(&floats, &floats, black_box(&mut plain[..SIDE * SIDE]), black_box(SIDE)),
    )?;
    assert!(out.map()? == plain);

    let (mut out, mut plain) = (cpu.zeros(SIZE[0] * SIZE[1])?, vec![0; SIZE[0] * SIZE[1]]);
    compare(
        "blur",
        || blur::launch(&cpu, SIZE, &inputs.2, &mut out),
        || plain_blur(&bytes, black_box(&mut plain), black_box(SIZE)),
    )?;
    assert!(out.map()? == plain);

    let (mut out, mut plain) = (cpu.zeros(ITEMS)?, vec![0u32; ITEMS]);
    compare(
        "histogram",
        || histogram::launch(&cpu, ITEMS, &inputs.2, &mut out),
        || {
            let bins = black_box(&mut plain[..]);
            bytes.iter().for_each(|&byte| bins[usize::from(byte)] += 1);
        },
    )?;
    assert!(out.map()? == plain);
    compare(
        "permute",
        || permute::launch(&cpu, ITEMS, &inputs.0, &mut out),
        || {
            let out = black_box(&mut plain[..]);
            (0..).zip(&words).for_each(|(index, &place)| out[place as usize] = index);
        },
    )?;
    assert!(out.map()? == plain);
    compare(
        "barrier",
        || mirror::launch(&cpu, GROUP_ITEMS, &inputs.0, &mut out),
        || {
            for (out, group) in
                black_box(&mut plain).chunks_mut(64).zip(words[..GROUP_ITEMS].chunks(64))
            {
                out.iter_mut().zip(group.iter().rev()).for_each(|(out, word)| *out = *word);
            }
        },
    )?;
    assert!(out.map()? == plain);
    Ok(())
}
