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
    pub fn streams(item: Item, x: &[u32], out: &mut u32) {
        let (n, part) = (item.x() as u32, &x[..item.x()]);
        let triangle = (0..n % 5).flat_map(|row| (0..row).map(move |column| row * 10 + column));
        let odd = part.iter().copied().filter(|value| value % 2 == 1);
        *out = match item.y() {
            0 => hash(triangle),
            1 => hash(triangle.rev().skip(1).step_by(2)),
            2 => hash(part.chunks(3).rev().flatten().copied().take(item.x() / 2)),
            3 => hash([[n, 1], [2, n * n]].iter().flatten().zip(part).map(|(a, b)| a + b)),
            4 => hash((1..4).zip(odd).map(|(a, b)| a * b)),
            5 => hash(odd.rev().enumerate().map(|(at, value)| at as u32 * value)),
            6 => hash([n.checked_sub(4), None, Some(n)].iter().flatten().copied()),
            7 => hash(part.iter().filter_map(|value| value.checked_sub(20))),
            8 => hash(part.iter().flat_map(|value| value.to_le_bytes()).map(u32::from)),
            _ => {
                let mut total = 0;
                for value in (0..3).flat_map(|a| (a..3).flat_map(move |b| [a, b + n])) {
                    match value % 7 {
                        0 => continue,
                        6 => break,
                        _ => total = total * 5 + value,
                    }
                }
                total
            }
        };
    }

    #[qpu_kernel]
    pub fn pieces(item: Item, x: &[u32], out: &mut [u32; 7]) {
        let (n, part) = (item.index(), &x[item.index()..]);
        *out = part[..7].try_into().unwrap();
        for (at, pair) in out.chunks_exact_mut(2).enumerate() {
            pair.swap(0, at % 2);
        }
        out.chunks_mut(3).for_each(|piece| piece[0] += piece.len() as u32);
        let (front, back) = out.split_at_mut(2);
        let front: &mut [_; 2] = front.try_into().unwrap();
        front[0] += u32::from_be_bytes((n as u64).to_le_bytes()[..4].try_into().unwrap());
        front[1] += <[u32; 3]>::try_from(&part[..n % 5]).map_or(100, |[a, _, c]| a * c);
        if let Ok(&[a, b]) = <&[u32; 2]>::try_from(&part[..n % 3]) {
            back[0] += a + b;
        }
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
fn any_adapter_follows_filter_and_flatten() {
    let x = &numbers(20, 50)[..];
    compare!(streams, [14, 10], x);
}

#[test]
fn slices_are_changed_in_pieces_and_become_arrays() {
    let x = &numbers(30, 50)[..];
    compare!(pieces, [20], x);
}

#[test]
fn iterators_are_consumed() {
    let x = &numbers(20, 50)[..];
    compare!(consumers, [14, 9], x);
}
