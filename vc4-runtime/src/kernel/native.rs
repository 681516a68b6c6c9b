//! A Rust kernel as the function that it is: what the macro's code for the CPU device calls.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicU8;

use bytemuck::Pod;

use super::cells::{Borrowed, Cells};
use super::group::run_group;
use super::support::Word;
use super::{Atomics, Group, Item, Scatter};

/// How to run a kernel on the CPU.
#[derive(Clone, Copy)]
pub struct Native {
    /// Runs the items of a share.
    pub run: fn(&mut Share<'_>),
    /// Whether a share must be whole groups.
    pub has_groups: bool,
    /// Whether items update memory that others update too.
    pub has_atomics: bool,
    /// Whether a failed check comes from the job and the outputs, and not from the launch.
    pub defers_failure: bool,
}

/// An argument, as a share has it.
pub(crate) enum Lent<'a> {
    /// A value, or a buffer to read.
    Bytes(&'a [u8]),
    /// The elements of the share's own items.
    Elements(&'a mut [u8]),
    /// A buffer that other shares may be writing.
    Common(&'a [AtomicU8]),
}

/// Some neighbouring items of a launch, which one thread runs. Each argument can be taken once.
pub struct Share<'a> {
    pub(crate) args: Vec<Option<Lent<'a>>>,
    pub(crate) items: Range<usize>,
    pub(crate) size: [usize; 3],
    pub(crate) offset: [usize; 3],
    pub(crate) group: [usize; 3],
    /// Whether no other share runs meanwhile.
    pub(crate) is_alone: bool,
    /// The index of the item that panicked, if one did.
    pub(crate) failed: Cell<Option<usize>>,
}

const MISMATCH: &str = "the launch has checked each argument against its parameter";

impl<'a> Share<'a> {
    /// A value.
    pub fn value<T: Pod>(&mut self, param: usize) -> T {
        bytemuck::pod_read_unaligned(self.slice(param))
    }

    /// A value that the launcher made 32 bits of.
    pub fn word<T: Word>(&mut self, param: usize) -> T {
        T::widen(self.value(param))
    }

    /// A buffer to read.
    pub fn slice<T: Pod>(&mut self, param: usize) -> &'a [T] {
        let Some(Lent::Bytes(bytes)) = self.args[param].take() else { panic!("{MISMATCH}") };
        bytemuck::cast_slice(bytes)
    }

    /// The element of each of its items.
    pub fn elements<T: Pod>(&mut self, param: usize) -> &'a mut [T] {
        let Some(Lent::Elements(bytes)) = self.args[param].take() else { panic!("{MISMATCH}") };
        bytemuck::cast_slice_mut(bytes)
    }

    /// The same for items that take turns, each of which works on a copy.
    pub fn element_cells<T: Pod>(&mut self, param: usize) -> &'a [Cell<T>] {
        Cell::from_mut(self.elements(param)).as_slice_of_cells()
    }

    /// A buffer to store anywhere in.
    pub fn scatter<T: Pod>(&mut self, param: usize) -> Borrowed<'a, Scatter<T>> {
        Cells::over(self.common(param), self.is_alone, Scatter)
    }

    /// A buffer to update.
    pub fn atomics<T: Pod>(&mut self, param: usize) -> Borrowed<'a, Atomics<T>> {
        Cells::over(self.common(param), self.is_alone, Atomics)
    }

    fn common(&mut self, param: usize) -> &'a [AtomicU8] {
        let Some(Lent::Common(bytes)) = self.args[param].take() else { panic!("{MISMATCH}") };
        bytes
    }

    /// Gives `kernel` each item, and its place among the share's.
    #[inline(always)]
    pub fn each_item(&self, kernel: impl FnMut(Item, usize)) {
        // With no offset, rustc can see that an item's position is below the range's size.
        match self.offset {
            [0, 0, 0] => self.each_item_from([0; 3], kernel),
            offset => self.each_item_from(offset, kernel),
        }
    }

    #[inline(always)]
    fn each_item_from(&self, offset: [usize; 3], mut kernel: impl FnMut(Item, usize)) {
        let Self { items: Range { start, end }, size: size @ [width, height, _], .. } = *self;
        for z in start / width / height..end.div_ceil(width * height) {
            for y in (start / width).saturating_sub(z * height)..height {
                let row = (z * height + y) * width;
                if row >= end {
                    return;
                }
                for x in start.saturating_sub(row)..width.min(end - row) {
                    let running = Running { index: row + x, failed: &self.failed };
                    kernel(Item::new([x, y, z], size).with_offset(offset), row + x - start);
                    std::mem::forget(running);
                }
            }
        }
    }

    /// The same, with each item's group and the group's memory.
    pub fn each_in_groups<M: Default>(&self, kernel: impl Fn(Item, usize, Group<'_>, &M)) {
        let counts @ [across, down, _] = std::array::from_fn(|it| self.size[it] / self.group[it]);
        let items: usize = self.group.iter().product();
        for group in self.items.start / items..self.items.end / items {
            let place = [group % across, group / across % down, group / across / down];
            let memory = M::default();
            run_group(Item::new(place, counts), self.group, &|item, group| {
                let running = Running { index: item.index(), failed: &self.failed };
                kernel(
                    item.with_offset(self.offset),
                    item.index() - self.items.start,
                    group,
                    &memory,
                );
                std::mem::forget(running);
            });
        }
    }
}

/// Notes which item is unwound first. Storing each index instead would keep loops from being vectorised.
struct Running<'a> {
    index: usize,
    failed: &'a Cell<Option<usize>>,
}

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.failed.set(self.failed.get().or(Some(self.index)));
    }
}
