//! Memory that several items may touch.

use bytemuck::Pod;

use super::AtomicInteger;
use super::cells::Cells;

/// A buffer in which any item may store anywhere. A kernel takes `&Scatter<T>`, and `launch` takes
/// `&mut Buffer<T>`.
///
/// If two items store to one element, it gets one of the values (for a `T` wider than 32 bits, each
/// word of it does). A load sees the item's own stores, and its group's from before a barrier.
#[derive(Debug)]
pub struct Scatter<T>(pub(super) Cells<T>);

/// A buffer of `u32` or `i32` that all items update atomically. A kernel takes `&Atomics<T>`, and
/// `launch` takes `&mut Buffer<T>`. On `drm`, a kernel that uses an update's result runs on the CPU.
#[derive(Debug)]
pub struct Atomics<T>(pub(super) Cells<T>);

/// `N` elements that the items of a group share, which start as zero. A kernel takes
/// `&GroupMemory<T, N>`, and `launch` takes nothing for it.
///
/// A load sees other items' stores once a [barrier](super::Group::barrier) lies between them.
#[derive(Debug)]
pub struct GroupMemory<T, const N: usize>(Cells<T>);

impl<T: Pod, const N: usize> Default for GroupMemory<T, N> {
    fn default() -> Self {
        Self(Cells::zeroed(N))
    }
}

macro_rules! constructors {
    () => {
        /// Wraps `elements`, to call a kernel on the CPU.
        pub fn new(elements: Vec<T>) -> Self {
            let cells = Cells::zeroed(elements.len());
            (0..).zip(elements).for_each(|(index, element)| cells.store(index, element));
            Self(cells)
        }

        /// The elements, after a kernel has run on the CPU.
        pub fn into_vec(self) -> Vec<T> {
            (0..self.len()).map(|index| self.load(index)).collect()
        }
    };
}

macro_rules! accessors {
    () => {
        /// How many elements there are.
        pub fn len(&self) -> usize {
            self.0.len()
        }

        /// Whether there are no elements.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The element at `index`, which is checked as a slice's index is.
        #[track_caller]
        pub fn load(&self, index: usize) -> T {
            self.0.load(index)
        }

        /// Sets the element at `index`, which is checked as a slice's index is.
        #[track_caller]
        pub fn store(&self, index: usize, value: T) {
            self.0.store(index, value);
        }
    };
}

macro_rules! atomic_updates {
    () => {
        atomic_updates! {
            /// Adds to the element at `index`, wrapping, and returns what it held.
            fetch_add = T::__wrapping_sum;
            /// Subtracts from the element at `index`, wrapping, and returns what it held.
            fetch_sub = T::__wrapping_difference;
            /// Lowers the element at `index` to at most `value`, and returns what it held.
            fetch_min = T::__lesser;
            /// Raises the element at `index` to at least `value`, and returns what it held.
            fetch_max = T::__greater;
            /// Applies `&` to the element at `index`, and returns what it held.
            fetch_and = T::bitand;
            /// Applies `|` to the element at `index`, and returns what it held.
            fetch_or = T::bitor;
            /// Applies `^` to the element at `index`, and returns what it held.
            fetch_xor = T::bitxor;
            /// Sets the element at `index`, and returns what it held.
            swap = |_, value| value;
        }

        /// Sets the element at `index` to `new` if it holds `current`, and returns what it held.
        #[track_caller]
        pub fn compare_and_swap(&self, index: usize, current: T, new: T) -> T {
            self.update(index, new, |old, new| if old == current { new } else { old })
        }

        #[track_caller]
        fn update(&self, index: usize, value: T, combine: impl Fn(T, T) -> T) -> T {
            self.0.update(index, |old| combine(old, value))
        }
    };
    ($($(#[$doc:meta])* $name:ident = $combine:expr;)+) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, index: usize, value: T) -> T {
            self.update(index, value, $combine)
        }
    )+};
}

impl<T: Pod> Scatter<T> {
    constructors!();
    accessors!();
}

impl<T: AtomicInteger> Atomics<T> {
    constructors!();
    accessors!();
    atomic_updates!();
}

impl<T: Pod, const N: usize> GroupMemory<T, N> {
    accessors!();
}

impl<T: AtomicInteger, const N: usize> GroupMemory<T, N> {
    atomic_updates!();
}
