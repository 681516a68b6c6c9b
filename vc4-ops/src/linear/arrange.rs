//! Matrices as they are stored, and copies of them in the layouts that the products want.

use std::ops::Range;

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use self::kernels::{Source, strips, turned_strips};
use crate::fold::Lines;
use crate::shape::Operation;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, Scatter, qpu_kernel};

    /// A stored matrix, with zeros beyond its size.
    #[repr(C)]
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub struct Source {
        pub rows: u32,
        pub columns: u32,
        pub pitch: u32,
    }

    impl Source {
        fn at(self, words: &[u32], row: usize, column: usize) -> u32 {
            let (rows, columns) = (self.rows as usize, self.columns as usize);
            let word = words[row.min(rows - 1) * self.pitch as usize + column.min(columns - 1)];
            if row < rows && column < columns { word } else { 0 }
        }
    }

    /// `y` is a strip of the columns. `x` counts all its words, so that narrow strips fill the lanes.
    #[qpu_kernel]
    pub fn strips(item: Item, source: Source, width: usize, from: &[u32], into: &mut u32) {
        *into = source.at(from, item.x() / width, item.y() * width + item.x() % width);
    }

    /// The same for the transpose, whose strip is `z`. The items follow the source, so that they load whole lines.
    #[qpu_kernel]
    pub fn turned_strips(item: Item, source: Source, from: &[u32], into: &Scatter<u32>) {
        let word = source.at(from, item.z() * item.height() + item.y(), item.x());
        into.store((item.z() * item.width() + item.x()) * item.height() + item.y(), word);
    }
}

/// A part of a stored matrix, or of its transpose.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub elements: &'a BufferSlice<f32>,
    start: usize,
    pub size: [usize; 2],
    /// From one stored row to the next.
    pitch: usize,
    is_transposed: bool,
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
        Ok(Self { elements, start: 0, size: [rows, columns], pitch: size[1], is_transposed })
    }

    pub fn transposed(self) -> Self {
        Self { size: [self.size[1], self.size[0]], is_transposed: !self.is_transposed, ..self }
    }

    pub fn rows(self, range: Range<usize>) -> Self {
        let start = self.start + range.start * if self.is_transposed { 1 } else { self.pitch };
        Self { start, size: [range.len(), self.size[1]], ..self }
    }

    /// Calls `work` with this matrix row by row, and padded to `size`. It is copied only if need be.
    pub fn with_size(
        self,
        gpu: &Device,
        size: [usize; 2],
        work: impl FnOnce(&BufferSlice<f32>) -> Result<()>,
    ) -> Result<()> {
        if self.size == size && self.pitch == size[1] && !self.is_transposed {
            return work(&self.elements.view(self.start..self.start + size[0] * size[1])?);
        }
        work(&self.in_strips(gpu, size)?)
    }

    /// For a whole matrix.
    pub fn times_vector(
        self,
        gpu: &Device,
        x: &BufferSlice<f32>,
        y: &mut BufferSlice<f32>,
    ) -> Result<()> {
        let [count, len] = self.size;
        Lines { count, len, are_columns: self.is_transposed }.products(gpu, [self.elements, x], y)
    }

    /// A copy that is cut into strips of columns, each of this size and padded with zeros.
    pub fn in_strips(self, gpu: &Device, [rows, columns]: [usize; 2]) -> Result<Buffer<f32>> {
        let mut copy = gpu.zeros(rows.saturating_mul(self.size[1].next_multiple_of(columns)))?;
        self.copy_in_strips(gpu, [rows, columns], &mut copy)?;
        Ok(copy)
    }

    pub fn copy_in_strips(
        self,
        gpu: &Device,
        [rows, columns]: [usize; 2],
        into: &mut BufferSlice<f32>,
    ) -> Result<()> {
        if into.is_empty() {
            return Ok(());
        }
        let (stored, count) = (
            if self.is_transposed { self.transposed() } else { self },
            into.len() / (rows * columns),
        );
        let [height, width] = stored.size.map(|size| size as u32);
        let source = Source { rows: height, columns: width, pitch: self.pitch as u32 };
        let from = self.elements.view(self.start..)?;
        let (from, mut into) = (from.cast::<u32>()?, into.cast_mut::<u32>()?);
        if self.is_transposed {
            turned_strips::launch(gpu, [rows, columns, count], source, &from, &mut into)?;
        } else {
            strips::launch(gpu, [rows * columns, count], source, columns, &from, &mut into)?;
        }
        Ok(())
    }
}
