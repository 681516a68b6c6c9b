//! Slices and iterators. A kernel's row picks the expression, and its column the lengths.

use vc4_tests::compare;
use vc4_tests::kernels::numbers;

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use vc4_runtime::{Item, qpu_kernel};

    /// Depends on the items and on their order.
    fn hash(items: impl Iterator<Item = u32>) -> u32 {
        items.fold(1, |hash, item| hash.wrapping_mul(31).wrapping_add(item))
    }

    #[qpu_kernel]
    pub fn ranges(item: Item, out: &mut u32) {
        let n = item.x() as i32 - 3;
        *out = match item.y() {
            0 => hash((-2..n).map(|i| i as u32)),
            1 => hash((-2..=n).rev().map(i32::cast_unsigned)),
            2 => hash((1..n).step_by(3).rev().map(|i| i as u32)),
            3 => hash((0..=n).rev().step_by(item.x() % 4 + 1).map(|i| i as u32)),
            4 => hash((250..=u8::MAX).skip(item.x()).map(u32::from)),
            5 => hash((0..=u32::MAX).step_by(1 << 29).take(item.x())),
            6 => hash(
                (u64::MAX - item.x() as u64..u64::MAX)
                    .zip(5u8..)
                    .map(|(a, b)| a as u32 ^ u32::from(b)),
            ),
            7 => hash((0..n).enumerate().rev().map(|(i, v)| i as u32 * v as u32)),
            _ => u32::from((2..5).contains(&n)) + 2 * u32::from((0.0..=3.0).contains(&(n as f32))),
        };
    }

    #[qpu_kernel]
    pub fn slices(item: Item, x: &[u32], out: &mut u32) {
        let n = item.x();
        let part = &x[2..2 + n];
        *out = match item.y() {
            0 => hash(part.iter().rev().copied()),
            1 => part.iter().zip(&x[5..=9]).map(|(a, b)| a * b).sum(),
            2 => hash(part.windows(3).map(|w| w[0] + w[2])),
            3 => hash(part.chunks(4).map(|chunk| chunk.iter().sum())),
            4 => hash(part.chunks_exact(3).map(|chunk| chunk[1])),
            5 => part.first().unwrap_or(&77) + part.last().map_or(0, |last| last * 100),
            6 => x.get(n..n * 3).map_or(1, |some| some.len() as u32) + u32::from(part.is_empty()),
            7 => {
                let (front, back) = part.split_at(n / 3);
                hash(front.iter().cloned()) ^ u32::from(back.contains(&x[8]))
            }
            _ => {
                let mut total = 0;
                for (i, &value) in part.iter().enumerate().skip(1).step_by(2) {
                    total += i as u32 * value;
                }
                let mut scaled = [total, 2, 3];
                for (slot, factor) in scaled.iter_mut().zip([4, 5, 6]) {
                    *slot *= factor;
                }
                hash(scaled.into_iter())
            }
        };
    }

    #[qpu_kernel]
    pub fn consumers(item: Item, x: &[u32], out: &mut u32) {
        let part = &x[..item.x()];
        let limit = x[item.x()];
        *out = match item.y() {
            0 => part.iter().take(3).product(),
            1 => part.iter().filter(|&&value| value > limit).count() as u32,
            2 => *part.iter().min().unwrap_or(&99) + 100 * part.iter().copied().max().unwrap_or(0),
            3 => {
                u32::from(part.iter().any(|&v| v > limit))
                    + 2 * u32::from(part.iter().all(|&v| v > 3))
            }
            4 => part.iter().position(|&v| v > limit).map_or(99, |at| at as u32),
            5 => part.iter().copied().find(|v| v % 5 == 1).unwrap_or(99),
            6 => part.iter().copied().reduce(|a, b| a * 2 + b).unwrap_or(99),
            7 => part.iter().map(|&v| v as f32).fold(0.0, f32::max) as u32,
            _ => {
                let mut total = 0;
                part.iter().for_each(|value| total = total * 3 + value);
                total
            }
        };
    }
}

#[test]
fn ranges_reverse_and_step_to_the_ends_of_their_types() {
    compare!(ranges, [14, 9]);
}

#[test]
fn slices_are_cut_and_iterated() {
    let x = &numbers(20, 50)[..];
    compare!(slices, [14, 9], x);
}

#[test]
fn iterators_are_consumed() {
    let x = &numbers(20, 50)[..];
    compare!(consumers, [14, 9], x);
}
