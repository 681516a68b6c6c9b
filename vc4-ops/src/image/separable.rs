//! Filters a plane along its rows, and then down its columns, by tables of weights.
//!
//! The arithmetic is Pillow's, which prepared the pictures that most networks were trained on:
//! weights have 22 binary places, and the first pass rounds to bytes.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use self::kernels::{PLACES, Pass};
use super::layout::Plane;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, Scatter, qpu_kernel};

    pub const PLACES: u32 = 22;

    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Pass {
        pub input_pitch: u32,
        pub output_pitch: u32,
        /// The bytes of a pixel.
        pub cell: u32,
        /// The table's columns, and its rows of weights.
        pub places: u32,
        pub taps: u32,
    }

    impl Pass {
        /// `byte(n)` is the input's at place `n` of the axis.
        fn apply(self, table: &[i32], place: usize, byte: impl Fn(usize) -> u8) -> u8 {
            let (first, mut sum) = (table[place] as usize, 1i32 << (PLACES - 1));
            for tap in 0..self.taps as usize {
                sum +=
                    table[(tap + 1) * self.places as usize + place] * i32::from(byte(first + tap));
            }
            (sum >> PLACES).clamp(0, 255) as u8
        }
    }

    #[qpu_kernel]
    pub fn across(item: Item, pass: Pass, table: &[i32], input: &[u8], output: &Scatter<u8>) {
        let cell = pass.cell as usize;
        let start = item.y() * pass.input_pitch as usize + item.x() % cell;
        let level = pass.apply(table, item.x() / cell, |x| input[start + x * cell]);
        output.store(item.y() * pass.output_pitch as usize + item.x(), level);
    }

    #[qpu_kernel]
    pub fn down(item: Item, pass: Pass, table: &[i32], input: &[u8], output: &Scatter<u8>) {
        let level =
            pass.apply(table, item.y(), |y| input[y * pass.input_pitch as usize + item.x()]);
        output.store(item.y() * pass.output_pitch as usize + item.x(), level);
    }
}

/// What one place of the output takes from the places of the input that start at `first`.
pub struct Taps {
    pub first: usize,
    /// They are scaled to add up to 1.
    pub weights: Vec<f64>,
}

/// Filters one plane. `taps(from, to, place)` gives the weights along an axis of those two lengths.
pub fn filter(
    gpu: &Device,
    (from, input): (Plane, &BufferSlice<u8>),
    (to, output): (Plane, &mut BufferSlice<u8>),
    taps: &dyn Fn(usize, usize, usize) -> Taps,
) -> Result<()> {
    let pass = |[before, after]: [Plane; 2], length, places| -> Result<(Pass, Buffer<i32>)> {
        let all: Vec<_> = (0..places).map(|place| taps(length, places, place)).collect();
        let table = table(&all, length);
        let [input_pitch, output_pitch, cell, places, taps] =
            [before.pitch, after.pitch, to.cell, places, table.len() / places - 1]
                .map(|it| it as u32);
        Ok((Pass { input_pitch, output_pitch, cell, places, taps }, gpu.upload(&table)?))
    };
    // Rows of whole words are the cheapest to store.
    let between = Plane { pitch: to.row().next_multiple_of(4), height: from.height, ..to };
    let mut rows = gpu.zeros(between.pitch.saturating_mul(between.height))?;

    let (across, table) = pass([from, between], from.width, to.width)?;
    let (range, input) = ([to.row(), from.height], input.view(from.start..)?);
    kernels::across::launch(gpu, range, across, &table, &input, &mut rows)?;

    let (down, table) = pass([between, to], from.height, to.height)?;
    let (range, mut output) = ([to.row(), to.height], output.view_mut(to.start..)?);
    kernels::down::launch(gpu, range, down, &table, &rows, &mut output)?;
    Ok(())
}

/// A column for each place: its first input, and then equally many weights, all within `length`.
fn table(all: &[Taps], length: usize) -> Vec<i32> {
    let most = all.iter().map(|taps| taps.weights.len()).max().unwrap_or(0);
    let mut table = vec![0; (1 + most) * all.len()];
    for (place, Taps { first, weights }) in all.iter().enumerate() {
        let (start, total) = ((*first).min(length - most), weights.iter().sum::<f64>());
        table[place] = start as i32;
        for (row, weight) in (1 + first - start..).zip(weights) {
            table[row * all.len() + place] =
                (weight / total * f64::from(1 << PLACES)).round() as i32;
        }
    }
    table
}
