//! Comparing, searching for the least and greatest, and sorting. The inputs are full of ties.

use vc4_tests::compare;
use vc4_tests::kernels::numbers;

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use core::cmp::Ordering;

    use vc4_runtime::{Item, Number, qpu_kernel};

    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    struct Rank {
        major: i8,
        minor: u64,
    }

    /// Its position tells one of several equal values from another.
    fn at<T>(found: Option<(usize, T)>) -> u32 {
        found.map_or(99, |(position, _)| position as u32)
    }

    fn float(n: u32) -> f32 {
        [f32::NAN, -0.0, 0.0, -1.5, f32::INFINITY][n as usize % 5]
    }

    #[qpu_kernel]
    pub fn searches(item: Item, x: &[u32], out: &mut u32) {
        let part = &x[item.x()..][..item.x() % 7];
        let floats = part.iter().map(|&n| float(n)).enumerate();
        *out = match item.y() {
            0 => at(part.iter().enumerate().max_by_key(|&(_, value)| value)),
            1 => {
                at(part.iter().enumerate().min_by_key(|(_, value)| (*value % 2, -(**value as i32))))
            }
            2 => at(part.iter().enumerate().max_by(|a, b| b.1.cmp(a.1))),
            3 => at(floats.min_by(|a, b| a.1.total_cmp(&b.1))),
            4 => at(floats.max_by(|a, b| a.1.partial_cmp(&b.1).unwrap_or(Ordering::Less))),
            5 => at(floats.min_by(|a, b| a.1.partial_cmp(&b.1).unwrap_or(Ordering::Equal))),
            6 => part
                .iter()
                .map(|&n| float(n))
                .max_by(f32::total_cmp)
                .map_or(1, |it| u32::from(it > 0.0)),
            _ => part.iter().copied().zip(0..).min().map_or(0, |(value, at)| value * 10 + at),
        };
    }

    #[qpu_kernel]
    pub fn orderings(item: Item, x: &[u32], out: &mut [i32; 5]) {
        use core::cmp::Ordering::*;
        let [a, b, c, d] = [0, 1, 2, 3].map(|k| x[item.index() + k]);
        let rank =
            |major: u32, minor: u32| Rank { major: major as i8 - 2, minor: u64::from(minor) << 40 };
        let order = a.cmp(&b);
        *out = [
            order.reverse().then(c.cmp(&d)) as i32,
            rank(a, c).cmp(&rank(b, d)).then_with(|| true.cmp(&(c > 1))) as i32,
            match (float(a), c).partial_cmp(&(float(b), d)) {
                Some(Less) => 1,
                Some(Equal | Greater) => 2,
                None => 3,
            },
            i32::from(order.is_le())
                + 2 * i32::from(order.is_ne())
                + 4 * i32::from(order == Greater),
            i32::from([a, c] <= [b, d]) + 2 * i32::from((float(a), c) > (float(b), d)),
        ];
    }

    fn digest(values: impl Iterator<Item = u32>) -> u32 {
        values.fold(0, |all, value| all.wrapping_mul(31).wrapping_add(value))
    }

    #[qpu_kernel]
    pub fn sorts(item: Item, x: &[u32], out: &mut u32) {
        let mut values: [i8; 9] = core::array::from_fn(|k| x[item.x() + k] as i8 - 2);
        let mut pairs: [(u32, u32); 4] = core::array::from_fn(|k| (x[item.x() + k], k as u32));
        match item.y() {
            0 => values.sort_unstable(),
            1 => pairs.sort_unstable_by_key(|pair| pair.0 / 2),
            2 => pairs.sort_unstable_by(|a, b| float(b.0).total_cmp(&float(a.0))),
            _ => pairs.sort_unstable(),
        }
        *out = digest(values.iter().map(|&v| v as u32)) ^ digest(pairs.iter().map(|pair| pair.1));
    }

    #[qpu_kernel(cpu(allow))]
    pub fn sorts_a_part(item: Item, x: &[u32], out: &mut u32) {
        let mut pairs: [(u32, u32); 6] = core::array::from_fn(|k| (x[item.x() + k], k as u32));
        pairs[..item.x() % 7].sort_by_key(|pair| pair.0);
        *out = digest(pairs.iter().map(|pair| pair.1));
    }

    /// `Ord` must still come first where it is a bound too.
    fn least<T: Number + Ord>(a: T, b: T) -> T {
        a.min(b)
    }

    #[qpu_kernel(instances(<f32>, <i16>))]
    pub fn limits<T: Number>(item: Item, x: &[T], out: &mut [T; 4]) {
        let (part, mut most) = (&x[item.index()..][..3], T::MIN);
        for value in part {
            most = most.max(*value);
        }
        let low = part.iter().fold(T::MAX, |low, value| value.min(low));
        *out = [most, low, part[0].clamp(T::ZERO, T::ONE + T::ONE), least(item.index(), 4).cast()];
    }
}

#[test]
fn searches_keep_the_same_one_of_equal_items() {
    let x = &numbers(40, 5)[..];
    compare!(searches, [28, 8], x);
}

#[test]
fn values_are_ordered_part_by_part() {
    let x = &numbers(104, 5)[..];
    compare!(orderings, [100], x);
}

#[test]
fn small_arrays_are_sorted() {
    let x = &numbers(40, 5)[..];
    compare!(sorts, [30, 4], x);
    compare!(sorts_a_part, [21], x);
}

#[test]
fn any_number_has_min_max_and_clamp() {
    let x = &[3.5, f32::NAN, -1.0, 0.5, 7.0, 1.5][..];
    let same: fn(&[f32; 4], &[f32; 4]) -> bool =
        |a, b| a.iter().zip(b).all(|(a, b)| a == b || (a.is_nan() && b.is_nan()));
    compare!(limits::<f32>[0], [4], x; by same);
    let x = &[3i16, -300, 1, 0, 900, 2, 2, -1][..];
    compare!(limits::<i16>[1], [6], x);
}
