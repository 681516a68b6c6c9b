//! Enums with fields.

use vc4_tests::compare;
use vc4_tests::kernels::numbers;

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use vc4_runtime::{Item, qpu_kernel};

    #[derive(Clone, Copy, Default, PartialEq)]
    enum Shape {
        #[default]
        Point,
        Circle(f32),
        Box {
            width: u8,
            height: i64,
        },
        Path([u16; 2], Option<bool>),
    }

    const SHAPES: [Shape; 3] =
        [Shape::Box { height: -5, width: 2 }, Shape::Point, Shape::Circle(1.5)];
    const WIDTH: u8 = if let Shape::Box { width, .. } = SHAPES[0] { width } else { 0 };

    impl Shape {
        fn nth(n: u32) -> Self {
            match n % 5 {
                0 => Self::default(),
                1 => Self::Circle(n as f32 * 0.5),
                2 => Self::Box { width: n as u8, height: -i64::from(n) << 33 },
                3 => Self::Path([n as u16, 7], n.is_multiple_of(2).then_some(n > 10)),
                _ => SHAPES[n as usize % 3],
            }
        }

        fn grow(&mut self) {
            use Shape::*;
            match self {
                Point => *self = Circle(1.0),
                Circle(radius) => *radius += 2.0,
                Box { width, .. } => *width += WIDTH,
                Path([first, _], flag) => (*first, *flag) = (*first + 1, None),
            }
        }

        fn size(self) -> u32 {
            match self {
                Shape::Point => 0,
                Shape::Circle(radius) if radius > 4.0 => 1000,
                Shape::Circle(radius) => (radius * 2.0) as u32,
                Shape::Box { width: 0..=9, height } => (height >> 30) as u32,
                Shape::Path([n, _], Some(true)) | Shape::Path([_, n], Some(false)) => n.into(),
                Shape::Box { width, .. } => width.into(),
                Shape::Path(parts, None) => u32::from(parts[0]) * 3,
            }
        }
    }

    #[qpu_kernel]
    pub fn shapes(item: Item, out: &mut [u32; 4]) {
        let n = item.index() as u32;
        let mut shapes = [Shape::nth(n), Shape::nth(n / 2), SHAPES[2]];
        shapes[item.index() % 3].grow();
        let Shape::Circle(radius) = shapes[2] else { return };
        *out = [
            shapes[0].size(),
            shapes[1].size() ^ radius as u32,
            u32::from(shapes[0] == shapes[1]) + 2 * u32::from(shapes[0] != Shape::Circle(0.5)),
            u32::from(matches!(shapes[1], Shape::Path(..) | Shape::Point)),
        ];
    }

    #[derive(PartialEq)]
    enum Outcome<T, E> {
        Ok(T),
        Err(E),
        Unknown,
    }

    fn find(x: &[u32], at: usize) -> Outcome<&u32, u8> {
        match x.get(at) {
            Some(value) if value % 2 == 0 => Outcome::Ok(value),
            Some(&value) => Some(value as u8).map_or(Outcome::Unknown, Outcome::Err),
            None => Outcome::Unknown::<_, u8>,
        }
    }

    #[qpu_kernel]
    pub fn generic(item: Item, x: &[u32], out: &mut u32) {
        use Outcome::{Err, Ok};
        let found = find(x, item.index());
        *out = match found {
            Ok(value) => value * 2,
            Err(byte) => byte.into(),
            Outcome::Unknown => 99,
        } + 1000 * u32::from(found == find(x, item.index() + 1));
    }
}

#[test]
fn variants_are_made_matched_changed_and_compared() {
    compare!(shapes, [45]);
}

#[test]
fn an_enum_is_generic_and_holds_references() {
    let x = &numbers(30, 4)[..];
    compare!(generic, [34], x);
}
