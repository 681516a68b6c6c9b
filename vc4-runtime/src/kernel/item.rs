//! A work-item's position.

/// Where a work-item stands in its launch's range.
///
/// ```
/// # use vc4_runtime::Item;
/// let item = Item::new([3, 2, 0], [10, 5, 1]);
/// assert_eq!((item.x(), item.y(), item.index()), (3, 2, 23));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    position: [usize; 3],
    size: [usize; 3],
    offset: [usize; 3],
}

impl Item {
    /// The item at `[x, y, z]` of a range of `[width, height, depth]`, to call a kernel on the CPU.
    pub const fn new(position: [usize; 3], size: [usize; 3]) -> Self {
        Self { position, size, offset: [0; 3] }
    }

    /// Every item of a range of `[width, height, depth]`, in the order of their indices.
    pub fn all(size: [usize; 3]) -> impl Iterator<Item = Self> {
        let [width, height, depth] = size;
        let position = move |index| [index % width, index / width % height, index / width / height];
        (0..width * height * depth).map(move |index| Self::new(position(index), size))
    }

    /// The same item in a launch whose [`Range`](crate::Range) has this offset, which moves
    /// [`x`](Self::x), [`y`](Self::y) and [`z`](Self::z) but not [`index`](Self::index).
    #[must_use]
    pub const fn with_offset(self, offset: [usize; 3]) -> Self {
        Self { offset, ..self }
    }

    /// `(z * height + y) * width + x`, counted from the range's first item.
    pub const fn index(self) -> usize {
        let [x, y, z] = self.position;
        (z * self.height() + y) * self.width() + x
    }

    /// The position along the first axis.
    pub const fn x(self) -> usize {
        self.offset[0] + self.position[0]
    }

    /// The position along the second axis.
    pub const fn y(self) -> usize {
        self.offset[1] + self.position[1]
    }

    /// The position along the third axis.
    pub const fn z(self) -> usize {
        self.offset[2] + self.position[2]
    }

    /// The range's size along the first axis.
    pub const fn width(self) -> usize {
        self.size[0]
    }

    /// The range's size along the second axis; 1 if it has none.
    pub const fn height(self) -> usize {
        self.size[1]
    }

    /// The range's size along the third axis; 1 if it has none.
    pub const fn depth(self) -> usize {
        self.size[2]
    }
}
