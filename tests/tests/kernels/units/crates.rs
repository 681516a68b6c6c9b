//! The functions, types, traits and constants of a library.

use vc4_runtime::{Device, Item, qpu_fn, qpu_kernel, qpu_module};
use vc4_tests::library::geometry::{self, Gaussian};
use vc4_tests::library::{self, Vector, hash as scramble};

use super::compare_launches;

/// The library has a private function of this name too.
#[qpu_fn]
fn mix(value: u32) -> u32 {
    value.rotate_left(3)
}

#[qpu_kernel]
fn functions(item: Item, out: &mut [u32; 4]) {
    let n = item.index() as u32;
    let scramble = scramble(n);
    *out = [
        scramble ^ mix(n),
        library::total([n, 2, 3], mix),
        library::total::<f32, 2>([0.5, n as f32], |value| value * 4.0) as u32,
        library::longer(&[n], &[5, 6], &(item.index() % 3))[0],
    ];
}

#[test]
fn functions_keep_their_private_helpers_and_constants() {
    compare_launches!(functions, 20);
}

#[qpu_module]
mod gpu {
    use vc4_runtime::{Item, qpu_kernel};
    use vc4_tests::library::geometry::{Double as _, Turn::*, WEIGHTS, fence};
    use vc4_tests::library::{Complex, Shape};

    use super::*;

    struct Square(u32);

    impl Shape for Square {
        const SIDES: u32 = 4;

        fn side(&self) -> u32 {
            self.0.double()
        }
    }

    #[qpu_kernel]
    pub fn items(item: Item, out: &mut [i32; geometry::AXES + 2]) {
        let n = item.index() as i32;
        let unit: Gaussian = Complex::I;
        let mut z = Gaussian { re: n, im: 2 } * unit;
        z += 3;
        let turn = if n % 2 == 0 { Left } else { geometry::Turn::Right };
        let (count, weight) = WEIGHTS[item.index() % geometry::AXES];
        *out = [
            z.norm(),
            match turn {
                Left => 10,
                Right => turn as i32,
            },
            (f32::from(count) * weight * 4.0) as i32,
            (fence(&[Square(n as u32), Square(1)]) + Square(2).perimeter() + Square::SIDES) as i32,
            geometry::TWICE_THE_ROUNDS as i32,
        ];
    }
}

#[test]
fn types_traits_operators_and_tables_come_whole() {
    compare_launches!(gpu::items, 20);
}

#[allow(clippy::unwrap_or_default)]
#[qpu_kernel(instances(<{ geometry::AXES }>, <1>))]
fn lift<const N: usize>(
    item: Item,
    by: Vector,
    points: &[library::Vector],
    out: &mut self::Vector,
) {
    let point = points.get(item.index()).copied().unwrap_or(Vector::default());
    *out = (point.dot(Vector::UP) * N as f32) * by + &point;
}

#[test]
fn a_launch_takes_the_types_of_a_library() -> vc4_runtime::Result<()> {
    let (by, points) = (Vector::new(1.0, 2.0, 0.5), [Vector::UP, Vector::new(3.0, 4.0, 5.0)]);
    for target in vc4_tests::kernels::BOTH_TARGETS {
        let gpu = Device::emulator(*target);
        let mut out = gpu.zeros(2)?;
        lift::launch::<3>(&gpu, 2, by, &gpu.upload(&points)?, &mut out)?;
        assert_eq!(out.to_vec()?, [Vector::new(3.0, 7.0, 1.5), Vector::new(15.0, 28.0, 11.0)]);
    }
    assert_eq!(by.describe(), "[1.0, 2.0, 0.5]");
    Ok(())
}
