//! Helpers, methods, traits, constants and generic kernels.

use vc4_tests::compare;
use vc4_tests::kernels::numbers;

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use core::ops::{Add, AddAssign, Mul, Neg};

    use vc4_runtime::{Item, Number, qpu_kernel};

    const POLYNOMIAL: u32 = 0xedb8_8320;
    const BYTES: usize = 1 << u8::BITS;

    const fn crc_step(mut crc: u32) -> u32 {
        let mut bit = 0;
        while bit < 8 {
            crc = if crc & 1 == 1 { POLYNOMIAL ^ (crc >> 1) } else { crc >> 1 };
            bit += 1;
        }
        crc
    }

    static CRC_TABLE: [u32; BYTES] = {
        let mut table = [0; BYTES];
        let mut i = 0;
        while i < table.len() {
            table[i] = crc_step(i as u32);
            i += 1;
        }
        table
    };

    const TAPS: &[(i8, f32)] = &[(-1, 0.25), (0, (1.0 / 2.0f64) as f32), (1, 0.25)];
    const THIRD: f64 = 1.0 / 3.0;

    #[qpu_kernel]
    pub fn tables(item: Item, x: &[u32], out: &mut u32) {
        const SALT: [u8; 3] = *b"vc4";
        let mut crc = !0;
        for byte in x[item.index()].to_le_bytes().iter().zip(SALT).map(|(a, b)| a ^ b) {
            crc = CRC_TABLE[usize::from(crc as u8 ^ byte)] ^ (crc >> 8);
        }
        let blurred: f32 = TAPS
            .iter()
            .map(|&(at, weight)| weight * (item.x() as i32 * 4 + i32::from(at)) as f32)
            .sum();
        *out = crc ^ crc_step(blurred as u32) ^ (THIRD as f32).to_bits() ^ const { BYTES.ilog2() };
    }

    #[derive(Clone, Copy)]
    struct Complex<T> {
        re: T,
        im: T,
    }

    type Gaussian = Complex<i32>;

    impl<T: Number> Complex<T> {
        const ONE: Self = Self { re: T::ONE, im: T::ZERO };

        fn new(re: T, im: T) -> Self {
            Self { re, im }
        }

        fn norm(&self) -> T {
            self.re * self.re + self.im * self.im
        }

        fn scale(&mut self, by: T) {
            *self = Self::new(self.re * by, self.im * by);
        }
    }

    impl<T: Number> Add for Complex<T> {
        type Output = Self;

        fn add(self, other: Self) -> Self::Output {
            Complex::new(self.re + other.re, self.im + other.im)
        }
    }

    impl Mul for Gaussian {
        type Output = Self;

        fn mul(self, Self { re, im }: Self) -> Self {
            Self::new(self.re * re - self.im * im, self.re * im + self.im * re)
        }
    }

    impl Mul<Gaussian> for i32 {
        type Output = Gaussian;

        fn mul(self, mut other: Gaussian) -> Gaussian {
            other.scale(self);
            other
        }
    }

    impl AddAssign<i32> for Gaussian {
        fn add_assign(&mut self, real: i32) {
            self.re += real;
        }
    }

    impl Neg for Gaussian {
        type Output = Self;

        fn neg(self) -> Self {
            Self::new(-self.re, -self.im)
        }
    }

    struct Metres(i32);

    impl From<Gaussian> for Metres {
        fn from(value: Gaussian) -> Self {
            Self(value.norm())
        }
    }

    trait Double: Sized {
        fn double(self) -> Self;

        fn quadruple(self) -> Self {
            self.double().double()
        }
    }

    impl Double for i32 {
        fn double(self) -> Self {
            self * 2
        }
    }

    fn twice<F: Fn(i32) -> i32>(step: F, value: i32) -> i32 {
        step(step(value))
    }

    fn accumulate(total: &mut i32, values: &[i32]) {
        for value in values {
            *total += value;
        }
    }

    /// The CPU alone uses this, so it may be any Rust.
    pub fn describe(value: i32) -> String {
        format!("{value:?}")
    }

    #[qpu_kernel]
    pub fn methods(item: Item, out: &mut i32) {
        let n = item.index() as i32;
        let mut z = Gaussian::new(n, 2) * Complex { re: 3, im: -n } + Gaussian::ONE;
        z += 5;
        let Metres(length): Metres = (2 * -z).into();
        *out = length.quadruple();
        accumulate(out, &[z.re, z.im]);
        accumulate(out, &[twice(|value| twice(|inner| inner + n, value), 1)]);
    }

    #[qpu_kernel(instances(<f32, 3>, <u8, 2>, <i32, { 2 + 2 }>))]
    pub fn window<T: Number, const N: usize>(item: Item, x: &[T], out: &mut T) {
        let mut values = [T::ZERO; N];
        for (i, value) in values.iter_mut().enumerate() {
            *value = x[item.index() + i] * (i as u32 + 1).cast();
        }
        *out = values.into_iter().sum::<T>() + Complex::new(T::ONE, N.cast()).norm();
    }
}

#[test]
fn constants_and_tables_are_evaluated() {
    let x = &numbers(40, 1 << 30)[..];
    compare!(tables, [40], x);
}

#[test]
fn methods_operators_and_closures_are_inlined() {
    compare!(methods, [20]);
    assert_eq!(describe(1), "1");
}

#[test]
fn a_generic_kernel_runs_as_each_listed_instance() {
    let numbers = numbers(24, 30);
    let x = &numbers.iter().map(|&n| n as f32).collect::<Vec<_>>()[..];
    compare!(window::<f32, 3>[0], [20], x);
    let x = &numbers.iter().map(|&n| n as u8).collect::<Vec<_>>()[..];
    compare!(window::<u8, 2>[1], [20], x);
    let x = &numbers.iter().map(|&n| -(n as i32)).collect::<Vec<_>>()[..];
    compare!(window::<i32, 4>[2], [20], x);
}
