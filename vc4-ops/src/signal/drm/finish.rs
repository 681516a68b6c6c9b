//! The small butterflies with which a transform ends, and which bring the digits into order.
//!
//! A cache line of their inputs holds several values of the last stage's digit. So those make the
//! rows of the frame, and a batch of pixels uses much of each line that it loads. In a long transform
//! such rows would be wider than any frame. There the butterflies make shorter rows in an order that
//! suits their loads, and one more pass sorts the rows.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use super::stage::Butterflies;
use super::{LINE, Rows, SMALL_RADIX};
use crate::Complex;
use crate::signal::fft::Step;
use crate::signal::{Direction, Stage};

/// The most words across a frame, and the most rows.
const FRAME_SIDE: usize = 1024;

#[qpu_module(checks = false, cpu(deny), targets(drm))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::signal::drm::small::{SMALL_RADIX, negated_if};

    /// An item computes one word. Its column and its row each have an entry. Their sum is four times
    /// the place of the first input, plus the clockwise quarter turns from each input to the next.
    #[qpu_kernel]
    pub fn finish(
        item: Item,
        row_bits: u32,
        stride: usize,
        entries: &[u32],
        from: &[f32],
        into: &mut f32,
    ) {
        let (signal, row) = (item.y() >> row_bits, item.y() & ((1 << row_bits) - 1));
        let entry = (entries[item.x()] + entries[item.width() + row]) as usize;
        let (first, part) = (signal * (SMALL_RADIX * stride) + entry / 4, item.x() % 2);
        let pair = |at: usize| from[at] + negated_if(entry % 2 == 1, from[at + 2 * stride]);
        // Each quarter turn brings the next of re, im, -re and -im to the place of re.
        let turns = entry + part;
        *into = pair(first + part) + negated_if(turns & 2 != 0, pair(first + stride + turns % 2));
    }

    /// `sources` says which row each of a signal's rows comes from.
    #[qpu_kernel]
    pub fn sort_rows(item: Item, sources: &[u32], from: &[f32], into: &mut f32) {
        let row = item.y() & (sources.len() - 1);
        *into = from[(item.y() - row + sources[row] as usize) * item.width() + item.x()];
    }
}

/// The steps that follow `stages`, which have left their outputs as `from` says.
pub fn steps(gpu: &Device, stages: &[Stage], from: Rows) -> Result<Vec<Box<dyn Step>>> {
    let (points, last) = (from.count * from.len, stages[stages.len() - 1]);
    let butterflies = points / SMALL_RADIX;
    let place = |frequency| first_input(stages, from, frequency);
    let turn = if last.direction == Direction::Forward { 1 } else { 3 };
    let entry = |frequency| (4 * 2 * place(frequency) + frequency / butterflies * turn % 4) as u32;

    let natural = butterflies / last.radix;
    let is_long = 2 * natural > FRAME_SIDE;
    let columns = if is_long { (points / FRAME_SIDE).min(FRAME_SIDE / 2) } else { natural };
    let mut starts = Vec::from_iter((0..points).step_by(columns));
    if is_long {
        starts.sort_by_key(|&start| (place(start) / LINE, start));
    }
    let by_column = (0..2 * columns).map(|word| entry(word / 2));
    let entries = Vec::from_iter(by_column.chain(starts.iter().map(|&start| entry(start))));
    let (size, stride) = ([2 * columns, starts.len()], 2 * from.room() / SMALL_RADIX);
    let mut steps: Vec<Box<dyn Step>> =
        vec![Box::new(Finish { size, stride, entries: gpu.upload(&entries)? })];
    if is_long {
        let mut sources = Vec::from_iter(0..starts.len() as u32);
        sources.sort_by_key(|&row| starts[row as usize]);
        steps.push(Box::new(SortRows { columns, sources: gpu.upload(&sources)? }));
    }
    Ok(steps)
}

/// Where the stages have left the first input of the butterfly that gives a frequency.
fn first_input(stages: &[Stage], rows: Rows, mut frequency: usize) -> usize {
    let add_digit = |place, &Stage { radix, .. }: &Stage| {
        let k = frequency % radix;
        frequency /= radix;
        place * radix + if radix == SMALL_RADIX { k } else { Butterflies::place(radix, k) }
    };
    let place = stages.iter().fold(0, add_digit);
    place / rows.len * rows.pitch + place % rows.len
}

struct Finish {
    /// A signal's words as a rectangle.
    size: [usize; 2],
    /// The words from one input of a butterfly to the next.
    stride: usize,
    entries: Buffer<u32>,
}

impl Step for Finish {
    fn room(&self) -> usize {
        self.size[0] / 2 * self.size[1]
    }

    fn launch(
        &self,
        gpu: &Device,
        signals: usize,
        from: &BufferSlice<Complex>,
        into: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let Self { size: [width, height], stride, ref entries } = *self;
        let (range, from, into) = ([width, height * signals], &from.cast()?, &mut into.cast_mut()?);
        kernels::finish::launch(gpu, range, height.ilog2(), stride, entries, from, into)?;
        Ok(())
    }
}

struct SortRows {
    columns: usize,
    sources: Buffer<u32>,
}

impl Step for SortRows {
    fn room(&self) -> usize {
        self.columns * self.sources.len()
    }

    fn launch(
        &self,
        gpu: &Device,
        signals: usize,
        from: &BufferSlice<Complex>,
        into: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let (range, from) = ([2 * self.columns, self.sources.len() * signals], from.cast()?);
        kernels::sort_rows::launch(gpu, range, &self.sources, &from, &mut into.cast_mut()?)?;
        Ok(())
    }
}
