//! Draws a shader whose time nothing bounds: hopefully first, and then again where it ran out.
//!
//! Each attempt has a budget that keeps a tile within Linux's limit, and a sentinel of its own,
//! which the batches that ran out store. Those words are put back as they were, and drawn in frames
//! whose tiles have fewer batches, and so more time for each. A true result that equals the sentinel
//! is only drawn once more.

use std::ops::Range;

use vc4_core::binary::drm::{BUSY_PROGRAMS, LONGEST_BATCH, SHADER_MARGIN, TILE_BUDGET};

use super::drawing::{Drawing, Placed};
use super::rectangle::{CACHE_LINE_WORDS, Rectangle};
use crate::gpu::{Allocation, Region};
use crate::transfer::{Payload, drm::transfer, search::search};
use crate::{Error, ErrorKind, Result, progress};

/// The words in the first frame that is drawn again, so that an endless loop is found soon, and by
/// what that grows with each frame that is finished.
const FIRST_REACH: u32 = 4 * CACHE_LINE_WORDS;
const REACH_GROWTH: u32 = 8;

/// What a metered shader is told about one attempt.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub budget: u32,
    pub programs: u32,
    pub sentinel: u32,
}

impl Attempt {
    /// For a launch that bounds the shader's time.
    pub const UNLIMITED: Self = Self { budget: i32::MAX as u32, programs: 0, sentinel: 0 };

    fn new(rectangle: Rectangle, number: u32) -> Self {
        let (budget, programs) = match (rectangle.rounds(), rectangle.batches()) {
            // So near the limit, allow a quarter more for the memory's row misses.
            (1, batches) => (LONGEST_BATCH, batches + batches / 4),
            (rounds, _) => (TILE_BUDGET / SHADER_MARGIN / rounds, BUSY_PROGRAMS),
        };
        Self { budget, programs, sentinel: sentinel(number) }
    }
}

/// A word that is rare in data, and differs for each attempt at a frame.
fn sentinel(attempt: u32) -> u32 {
    0xffa5_c3e1_u32.wrapping_add(attempt.wrapping_mul(0x9e37_79b9))
}

/// One frame's words, until they are all drawn.
struct Redrawing<'a> {
    drawing: &'a Drawing<'a>,
    /// The words as they were, from the first on, unless no attempt needs them.
    snapshot: Option<Allocation>,
    first_word: u32,
    attempts: u32,
    /// The most words in the next frame.
    reach: u32,
}

impl Drawing<'_> {
    /// Waits for the frame. Even if it fails, it leaves no sentinel.
    pub(super) fn metered_frame(&self, placed: &Placed) -> Result<()> {
        let words = placed.words();
        let has_whole_words = placed.bytes == (4 * words.start..4 * words.end);
        let needs_old_words = !placed.overwrites || !has_whole_words || self.reads_its_output()?;
        let mut frame = Redrawing {
            drawing: self,
            snapshot: needs_old_words.then(|| self.snapshot(&words)).transpose()?,
            first_word: words.start,
            attempts: 0,
            reach: FIRST_REACH,
        };
        frame.finish(placed).or_else(|error| {
            let _no_share = progress::part(1..1, 0..1);
            let cleaned = match frame.snapshot {
                Some(_) => frame.restore(&words),
                None => self.overwrite(Payload::Repeat(&[0]), &words),
            };
            cleaned.and(Err(error))
        })
    }

    fn reads_its_output(&self) -> Result<bool> {
        let (sources, output) = (self.run.loads(self.shader)?, self.canvas.output.allocation);
        Ok(sources.iter().any(|source| std::ptr::eq(source.allocation, output)))
    }

    fn snapshot(&self, words: &Range<u32>) -> Result<Allocation> {
        let _no_share = progress::part(0..0, 0..1);
        let (run, copy) = (self.run, self.run.gpu.allocate(4 * words.len())?);
        let source = Region::regardless(self.canvas.output.allocation, 4 * words.start);
        transfer(run.drm()?, run.launch.ledger, Payload::Buffer(source), copy.region(), false)?;
        Ok(copy)
    }

    /// Words that were spoilt stay so.
    fn overwrite(&self, source: Payload<'_>, words: &Range<u32>) -> Result<()> {
        let (allocation, bytes) = (self.canvas.output.allocation, 4 * words.len() as u32);
        let into = Region { allocation, offset: 4 * words.start, bytes };
        transfer(self.run.drm()?, self.run.launch.ledger, source, into, false)
    }
}

impl Redrawing<'_> {
    /// Draws a frame, and then, depth first, whatever it leaves unfinished.
    fn finish(&mut self, placed: &Placed) -> Result<()> {
        let marked = self.attempt(placed)?;
        let _no_share = progress::part(1..1, 0..1);
        let rectangle = placed.rectangle;
        if rectangle.is_narrowest() && !marked.is_empty() {
            // No true result equals two sentinels.
            self.restore(&placed.words())?;
            let is_stuck = self.attempt(placed)?.iter().any(|word| marked.contains(word));
            return if is_stuck { Err(out_of_time()) } else { Ok(()) };
        }
        let cost = 2 * (TILE_BUDGET / rectangle.rounds());
        // A batch spans rows, and the words of one tile take little time beside three more passes.
        let gap = if cost > TILE_BUDGET { CACHE_LINE_WORDS } else { rectangle.tile_words() };
        for near in marked.chunk_by(|a, b| b - a <= gap) {
            let words = near[0]..near[near.len() - 1] + 1;
            self.restore(&words)?;
            self.redraw(placed, words, cost)?;
        }
        Ok(())
    }

    /// Draws some words of `enclosing` in frames that allow a pixel at least `cost`, if any does.
    fn redraw(&mut self, enclosing: &Placed, words: Range<u32>, cost: u32) -> Result<()> {
        let unit = self.drawing.canvas.unit;
        let mut next = enclosing.bytes.start.max(4 * words.start);
        let end = enclosing.bytes.end.min(4 * words.end);
        while next < end {
            let line = next / 4 - next / 4 % CACHE_LINE_WORDS;
            let reach = if cost > TILE_BUDGET { CACHE_LINE_WORDS } else { self.reach };
            let stop = end.min(line.saturating_add(reach).saturating_mul(4));
            let placed = self.drawing.place(next / unit..stop / unit, cost);
            self.finish(&placed)?;
            self.reach = self.reach.saturating_mul(REACH_GROWTH);
            next = placed.bytes.end;
        }
        Ok(())
    }

    /// Gives the words that hold the sentinel afterwards.
    fn attempt(&mut self, placed: &Placed) -> Result<Vec<u32>> {
        let (drawing, attempt) = (self.drawing, Attempt::new(placed.rectangle, self.attempts));
        self.attempts += 1;
        drawing.frame(placed, attempt)?;
        let _no_share = progress::part(1..1, 0..1);
        let (run, output) = (drawing.run, drawing.canvas.output.allocation);
        search(run.drm()?, run.launch.ledger, output, placed.words(), attempt.sentinel)
    }

    fn restore(&self, words: &Range<u32>) -> Result<()> {
        let Some(allocation) = &self.snapshot else { return Ok(()) };
        let (offset, bytes) = (4 * (words.start - self.first_word), 4 * words.len() as u32);
        self.drawing.overwrite(Payload::Buffer(Region { allocation, offset, bytes }), words)
    }
}

fn out_of_time() -> Error {
    Error::new(
        ErrorKind::KernelFailed,
        "a loop ran for too long and was stopped, so the results are incomplete: it never ends, or \
         one item has more work than fits in the 200 ms that Linux allows; spread the work over more \
         items or launches",
    )
}
