//! Elements that several threads may load and store at once.
//!
//! Every access is atomic, in pieces of the widest size up to a word that divides an element. So racing
//! stores leave each piece with one of their values, as on the GPU.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, Ordering::Relaxed};

use bytemuck::Pod;

use super::AtomicInteger;

pub(super) struct Cells<T> {
    /// Aligned for the pieces, and valid for `len` elements while `self` can be reached.
    start: NonNull<u8>,
    len: usize,
    /// Whether one thread has them, so that an update need not lock the bus.
    is_exclusive: bool,
    /// The memory, unless it is borrowed.
    _owned: Vec<AtomicU32>,
    element: PhantomData<T>,
}

// SAFETY: the memory belongs to no thread, and is reached only atomically.
unsafe impl<T: Send> Send for Cells<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Cells<T> {}

/// Something that holds [`Cells`] over borrowed memory. It gives them up only by reference.
pub struct Borrowed<'a, Holder>(Holder, PhantomData<&'a [AtomicU8]>);

impl<Holder> Deref for Borrowed<'_, Holder> {
    type Target = Holder;

    fn deref(&self) -> &Holder {
        &self.0
    }
}

/// Evaluates `$body` for each atomic piece of an element, with the same bytes of `$value`.
macro_rules! in_pieces {
    ($cells:ident[$index:ident], $value:ident, |$piece:ident, $plain:ident| $body:expr) => {
        match Self::PIECE_BYTES {
            4 => in_pieces!(@ AtomicU32, $cells[$index], $value, |$piece, $plain| $body),
            2 => in_pieces!(@ AtomicU16, $cells[$index], $value, |$piece, $plain| $body),
            _ => in_pieces!(@ AtomicU8, $cells[$index], $value, |$piece, $plain| $body),
        }
    };
    (@ $atomic:ty, $cells:ident[$index:ident], $value:ident, |$piece:ident, $plain:ident| $body:expr) => {{
        let first = $cells.element($index).cast::<$atomic>();
        let bytes = bytemuck::bytes_of_mut(&mut $value);
        let (plain, _) = bytes.as_chunks_mut::<{ size_of::<$atomic>() }>();
        for (number, $plain) in plain.iter_mut().enumerate() {
            // SAFETY: the piece is aligned and within the element, and no access has another size.
            let $piece = unsafe { first.add(number).as_ref() };
            $body;
        }
    }};
}

impl<T: Pod> Cells<T> {
    const PIECE_BYTES: usize = 1 << (size_of::<T>() | 4).trailing_zeros();

    pub fn zeroed(len: usize) -> Self {
        let words = (len * size_of::<T>()).div_ceil(size_of::<u32>());
        let owned: Vec<_> = (0..words).map(|_| AtomicU32::new(0)).collect();
        let start = NonNull::from(&owned[..]).cast();
        Self { start, len, is_exclusive: false, _owned: owned, element: PhantomData }
    }

    /// Cells over `bytes`, in what `hold` makes of them. It must keep them nowhere else.
    pub fn over<Holder>(
        bytes: &[AtomicU8],
        is_exclusive: bool,
        hold: fn(Self) -> Holder,
    ) -> Borrowed<'_, Holder> {
        let (start, len) = (NonNull::from(bytes).cast::<u8>(), bytes.len() / size_of::<T>());
        assert!(start.addr().get().is_multiple_of(Self::PIECE_BYTES), "a buffer is not aligned");
        let cells = Self { start, len, is_exclusive, _owned: Vec::new(), element: PhantomData };
        Borrowed(hold(cells), PhantomData)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    #[track_caller]
    fn element(&self, index: usize) -> NonNull<u8> {
        if index >= self.len {
            out_of_bounds(index, self.len);
        }
        // SAFETY: the element is in bounds.
        unsafe { self.start.add(index * size_of::<T>()) }
    }

    #[inline]
    #[track_caller]
    pub fn load(&self, index: usize) -> T {
        let mut value = T::zeroed();
        in_pieces!(self[index], value, |piece, plain| *plain = piece.load(Relaxed).to_ne_bytes());
        value
    }

    #[inline]
    #[track_caller]
    pub fn store(&self, index: usize, mut value: T) {
        in_pieces!(self[index], value, |piece, plain| piece.store(bytemuck::cast(*plain), Relaxed));
    }
}

impl<T: AtomicInteger> Cells<T> {
    /// Gives the old value.
    #[inline]
    #[track_caller]
    pub fn update(&self, index: usize, change: impl Fn(T) -> T) -> T {
        // SAFETY: each `AtomicInteger` is one piece, of a word.
        let word = unsafe { self.element(index).cast::<AtomicU32>().as_ref() };
        let change = |old| bytemuck::cast(change(bytemuck::cast(old)));
        if !self.is_exclusive {
            return bytemuck::cast(word.update(Relaxed, Relaxed, change));
        }
        let old = word.load(Relaxed);
        word.store(change(old), Relaxed);
        bytemuck::cast(old)
    }
}

#[cold]
#[track_caller]
fn out_of_bounds(index: usize, len: usize) -> ! {
    panic!("index out of bounds: the len is {len} but the index is {index}")
}

impl<T> fmt::Debug for Cells<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}]", std::any::type_name::<T>(), self.len)
    }
}
