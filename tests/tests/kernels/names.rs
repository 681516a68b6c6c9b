//! Names that could mean several things mean what rustc takes them to.

#![allow(non_snake_case, unused, clippy::all, clippy::pedantic, suspicious_double_ref_op)]

use vc4_tests::compare;

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use vc4_runtime::{Item, qpu_kernel};

    #[derive(Clone, Copy, Default, PartialEq)]
    struct Twin(u32);

    impl Twin {
        const K: u32 = 3;

        fn eq(&self, _: &Self) -> bool {
            true
        }
        fn default() -> Self {
            Self(7)
        }
        fn clone(&self) -> Self {
            Self(1)
        }
        fn add(self, other: Self) -> Self {
            Self(self.0 ^ other.0)
        }
        fn get(&self) -> u32 {
            self.0
        }
    }

    impl core::ops::Add for Twin {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self(Twin::add(self, other).0 + 100)
        }
    }

    const K: u32 = 1;

    trait Get {
        const K: u32 = K + 10;

        fn get(&self) -> u32 {
            K
        }
        fn again(&self) -> u32 {
            self.get() + Self::K
        }
    }

    impl Get for Twin {}

    fn bounded<T: Get + Clone + Default>(value: &T) -> (T, T, u32) {
        (value.clone(), T::default(), value.get() + T::K)
    }

    #[derive(Copy)]
    struct Odd(u32);

    impl Clone for Odd {
        fn clone(&self) -> Self {
            Self(self.0 ^ 1)
        }
    }

    impl PartialEq for Odd {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
        fn ne(&self, other: &Self) -> bool {
            self.0 > other.0
        }
    }

    #[qpu_kernel]
    pub fn members(item: Item, out: &mut [u32; 16]) {
        let n = item.index() as u32;
        let (a, b, odd) = (Twin(n), Twin(3), Odd(n));
        let (cloned, default, got) = bounded(&a);
        let zero: Twin = Default::default();
        *out = [
            (a == b).into(),
            a.eq(&b).into(),
            zero.0 + Twin::default().0,
            (a + b).0,
            a.add(b).0,
            a.clone().0,
            cloned.0 + default.0,
            got,
            a.get(),
            Get::get(&a),
            <Twin as Get>::get(&a) + <Twin as Get>::K + Twin::K,
            a.again(),
            (odd != Odd(3)).into(),
            (&&odd).clone().0,
            (&odd).clone().0,
            odd.clone().0,
        ];
    }

    enum Letter {
        A,
        B,
    }

    const A: Letter = Letter::B;
    const E: f32 = 1.0;

    fn hidden<T, K, const N: usize>(_: T, _: K) -> u32 {
        let outer = N as u32 + K;
        {
            const N: usize = 5;
            type T = u8;
            outer + N as u32 + [0u8; N].len() as u32 + 300u32 as T as u32
        }
    }

    #[qpu_kernel]
    pub fn scopes(item: Item, out: &mut [u32; 4]) {
        const K: u32 = 2;
        struct Local;
        impl Get for Local {}
        let N = item.index() as u32;
        let imported = {
            use Letter::*;
            use core::f32::consts::*;
            A as u32 + E as u32 * 10
        };
        *out = [hidden::<u32, u32, 1>(N, N), Local.again() + K, imported, A as u32 + N];
    }

    const FOLDED: [u32; 5] = [
        3u32.saturating_sub(4),
        u64::MAX.saturating_mul(u64::MAX) as u32,
        1.5f32.to_bits(),
        u32::from_le_bytes([1, 2, 3, 4]),
        i16::from_be_bytes([0xff, 2]) as u32,
    ];

    #[qpu_kernel]
    pub fn idioms(item: Item, out: &mut [u32; 3]) {
        let n = item.index() as u32;
        *out = [
            FOLDED[item.index() % 5],
            u8::try_from(n * 60).unwrap_or_else(|_| 9).into(),
            *core::cmp::max(&n, &3) + (&n).min(&2),
        ];
    }

    struct Row<'a, T, const N: usize>(&'a [T; N]);

    impl<'a, T: Copy, const N: usize> Row<'a, T, N> {
        fn values(&self) -> impl Iterator<Item = &'a T> + use<'a, T, N> {
            let first = 1usize;
            self.0.iter().skip(first)
        }
    }

    trait Ends<'a, T: 'a> {
        fn ends(&self) -> impl Iterator<Item = &'a T>;
    }

    impl<'a, T, const N: usize> Ends<'a, T> for Row<'a, T, N> {
        fn ends(&self) -> impl Iterator<Item = &'a T> {
            self.0.iter().step_by(N - 1)
        }
    }

    #[repr(C, packed)]
    struct Packed(u8, u32);

    trait Scale {
        type Factor;

        fn scale(&self, by: u32) -> impl Fn(u32) -> u32;
        fn twice(&self) -> impl Fn(u32) -> u32 {
            let by = 2;
            self.scale(by)
        }
    }

    impl Scale for Twin {
        type Factor = u32;

        fn scale(&self, by: Self::Factor) -> impl Fn(u32) -> u32 {
            move |x| x.pow(2) * by + self.get()
        }
    }

    fn evens(values: &[u32]) -> impl Iterator<Item = u32> {
        values.iter().map(|x| x.wrapping_mul(2))
    }

    // Beside a macro's items, those that are written out stay usable.
    macro_rules! default {
        () => {
            fn again(&self) -> u32 {
                0
            }
        };
    }

    impl Get for Odd {
        fn get(&self) -> u32 {
            self.0 + 1
        }
        default!();
    }

    #[qpu_kernel]
    pub fn opaque(item: Item, out: &mut [u32; 4]) {
        let n = item.index() as u32;
        let mut values = [n, 2, 3];
        (0..2).for_each(|i| values.swap(i, i + 1));
        *out = [
            Row(&values).values().sum::<u32>() + Row(&values).ends().sum::<u32>(),
            Twin(n).twice()(n),
            evens(&values).sum(),
            Odd(n).get() + Packed(1, n).1.count_ones(),
        ];
    }
}

#[test]
fn functions_and_methods_return_impl_trait() {
    compare!(opaque, [8]);
}

#[test]
fn inherent_items_and_those_of_traits_are_told_apart() {
    compare!(members, [8]);
}

#[test]
fn the_innermost_name_wins() {
    compare!(scopes, [4]);
}

#[test]
fn common_idioms_compile() {
    compare!(idioms, [10]);
}
