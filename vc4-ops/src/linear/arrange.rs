//! Matrices as they are stored, and copies of them in the layouts that the products want.

use std::ops::Range;

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use crate::fold::Lines;
use crate::shape::Operation;

#[qpu_module(checks = false, cpu(deny))]
pub mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    /// A product takes its terms this many at a time.
    pub const STEP: usize = 8;

    /// Copies a matrix, with zeros beyond its size. With `pairs` 1 and not 0, each row of the copy
    /// takes a step from each of two rows in turn.
    #[qpu_kernel]
    pub fn arrange(
        item: Item,
        size: [u32; 2],
        strides: [u32; 2],
        pairs: usize,
        from: &[u32],
        into: &mut u32,
    ) {
        let step = item.x() / STEP;
        let row = (item.y() << pairs) + (step & pairs);
        let column = (step >> pairs) * STEP + item.x() % STEP;
        let is_inside = row < size[0] as usize && column < size[1] as usize;
        *into = if is_inside {
            from[row * strides[0] as usize + column * strides[1] as usize]
        } else {
            0
        };
    }
}

/// A part of a stored matrix, or of its transpose.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub elements: &'a BufferSlice<f32>,
    start: usize,
    pub size: [usize; 2],
    /// From one row to the next, and from one column to the next.
    strides: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// The argument `name`, as a matrix of this size.
    pub fn checked(
        operation: Operation,
        name: &str,
        elements: &'a BufferSlice<f32>,
        [rows, columns]: [usize; 2],
        is_transposed: bool,
    ) -> Result<Self> {
        let size = if is_transposed { [columns, rows] } else { [rows, columns] };
        operation.check(name, elements, &size)?;
        let stored = Self { elements, start: 0, size, strides: [size[1], 1] };
        Ok(if is_transposed { stored.transposed() } else { stored })
    }

    pub fn transposed(mut self) -> Self {
        self.size.reverse();
        self.strides.reverse();
        self
    }

    pub fn rows(self, range: Range<usize>) -> Self {
        let start = self.start + range.start * self.strides[0];
        Self { start, size: [range.len(), self.size[1]], ..self }
    }

    /// Calls `work` with this matrix row by row, and padded to `size`. It is copied only if need be.
    pub fn with_size(
        self,
        gpu: &Device,
        size: [usize; 2],
        work: impl FnOnce(&BufferSlice<f32>) -> Result<()>,
    ) -> Result<()> {
        if self.size == size && self.strides == [size[1], 1] {
            return work(&self.elements.view(self.start..self.start + size[0] * size[1])?);
        }
        work(&self.arranged(gpu, size, false)?)
    }

    /// For a whole matrix.
    pub fn times_vector(
        self,
        gpu: &Device,
        x: &BufferSlice<f32>,
        y: &mut BufferSlice<f32>,
    ) -> Result<()> {
        let [count, len] = self.size;
        Lines { count, len, are_columns: self.strides[1] != 1 }.products(gpu, [self.elements, x], y)
    }

    /// A copy of this size. See the kernel for `in_pairs`.
    pub fn arranged(self, gpu: &Device, size: [usize; 2], in_pairs: bool) -> Result<Buffer<f32>> {
        let mut copy = gpu.zeros(size[0].saturating_mul(size[1]))?;
        self.arrange_into(gpu, size, in_pairs, &mut copy)?;
        Ok(copy)
    }

    pub fn arrange_into(
        self,
        gpu: &Device,
        [rows, columns]: [usize; 2],
        in_pairs: bool,
        into: &mut BufferSlice<f32>,
    ) -> Result<()> {
        if into.is_empty() {
            return Ok(());
        }
        let [size, strides] = [self.size, self.strides].map(|pair| pair.map(|each| each as u32));
        let from = self.elements.view(self.start..)?;
        let (from, mut into) = (from.cast::<u32>()?, into.cast_mut::<u32>()?);
        let range = [columns, rows];
        kernels::arrange::launch(gpu, range, size, strides, in_pairs.into(), &from, &mut into)?;
        Ok(())
    }
}
