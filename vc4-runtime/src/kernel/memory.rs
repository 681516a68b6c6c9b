//! Memory that several items may touch. On the CPU each is a vector behind a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

use super::AtomicInteger;

/// A buffer in which any item may store anywhere. A kernel takes `&Scatter<T>`, and `launch` takes
/// `&mut Buffer<T>`.
///
/// If two items store to one element, it gets one of the values (for a `T` wider than 32 bits, each
/// word of it does). A load sees the item's own stores, and its group's from before a barrier.
#[derive(Debug)]
pub struct Scatter<T>(Mutex<Vec<T>>);

/// A buffer of `u32` or `i32` that all items update atomically. A kernel takes `&Atomics<T>`, and
/// `launch` takes `&mut Buffer<T>`. On `drm`, a kernel that uses an update's result runs on the CPU.
#[derive(Debug)]
pub struct Atomics<T>(Mutex<Vec<T>>);

/// `N` elements that the items of a group share, which start as zero. A kernel takes
/// `&GroupMemory<T, N>`, and `launch` takes nothing for it.
///
/// A load sees other items' stores once a [barrier](super::Group::barrier) lies between them.
#[derive(Debug)]
pub struct GroupMemory<T, const N: usize>(Mutex<Vec<T>>);

impl<T: Pod, const N: usize> Default for GroupMemory<T, N> {
    fn default() -> Self {
        Self(vec![T::zeroed(); N].into())
    }
}

macro_rules! constructors {
    () => {
        /// Wraps `elements`, to call a kernel on the CPU.
        pub fn new(elements: Vec<T>) -> Self {
            Self(elements.into())
        }

        /// The elements, after a kernel has run on the CPU.
        pub fn into_vec(self) -> Vec<T> {
            self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
        }
    };
}

macro_rules! accessors {
    () => {
        fn elements(&self) -> MutexGuard<'_, Vec<T>> {
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        }

        /// How many elements there are.
        pub fn len(&self) -> usize {
            self.elements().len()
        }

        /// Whether there are no elements.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The element at `index`, which is checked as a slice's index is.
        pub fn load(&self, index: usize) -> T {
            self.elements()[index]
        }

        /// Sets the element at `index`, which is checked as a slice's index is.
        pub fn store(&self, index: usize, value: T) {
            self.elements()[index] = value;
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
        pub fn compare_and_swap(&self, index: usize, current: T, new: T) -> T {
            self.update(index, new, |old, new| if old == current { new } else { old })
        }

        fn update(&self, index: usize, value: T, combine: impl FnOnce(T, T) -> T) -> T {
            let element = &mut self.elements()[index];
            std::mem::replace(element, combine(*element, value))
        }
    };
    ($($(#[$doc:meta])* $name:ident = $combine:expr;)+) => {$(
        $(#[$doc])*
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
