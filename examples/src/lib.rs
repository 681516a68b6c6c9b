//! What the examples' kernels share. Any crate can hold such code.

use vc4_runtime::{Number, qpu_fn, qpu_module};

/// The sum of `a(k) * b(k)` for each `k` below `length`.
#[qpu_fn]
pub fn dot<T: Number>(length: usize, a: impl Fn(usize) -> T, b: impl Fn(usize) -> T) -> T {
    (0..length).map(|k| a(k) * b(k)).sum()
}

/// Helpers for 8-bit pictures.
#[qpu_module]
pub mod pixels {
    use vc4_runtime::Item;

    /// The nearest level that a byte can hold.
    pub fn saturate(level: i32) -> u8 {
        level.clamp(0, 255) as u8
    }

    /// A colour's brightness, by the weights of ITU-R BT.601 in 256ths.
    pub fn luma([red, green, blue, _]: [u8; 4]) -> u8 {
        ((77 * u32::from(red) + 150 * u32::from(green) + 29 * u32::from(blue)) >> 8) as u8
    }

    /// The 3 x 3 pixels around an item. At the border, a pixel stands in for its missing neighbour.
    pub struct Neighbours<'a> {
        item: Item,
        picture: &'a [u8],
        pub left: usize,
        pub right: usize,
        pub above: usize,
        pub below: usize,
    }

    impl<'a> Neighbours<'a> {
        /// `picture` has the size of the item's range.
        pub fn of(item: Item, picture: &'a [u8]) -> Self {
            let (left, right) = (item.x().saturating_sub(1), (item.x() + 1).min(item.width() - 1));
            let (above, below) =
                (item.y().saturating_sub(1), (item.y() + 1).min(item.height() - 1));
            Self { item, picture, left, right, above, below }
        }

        /// The three pixels in row `y`, weighted 1, 2, 1.
        pub fn row(&self, y: usize) -> i32 {
            self.at(self.left, y) + 2 * self.at(self.item.x(), y) + self.at(self.right, y)
        }

        /// The three pixels in column `x`, weighted 1, 2, 1.
        pub fn column(&self, x: usize) -> i32 {
            self.at(x, self.above) + 2 * self.at(x, self.item.y()) + self.at(x, self.below)
        }

        fn at(&self, x: usize, y: usize) -> i32 {
            self.picture[y * self.item.width() + x].into()
        }
    }
}
