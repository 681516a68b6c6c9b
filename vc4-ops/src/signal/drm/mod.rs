//! The steps of a Fourier transform on `drm`, where passes and loads are the limit.
//!
//! Each step puts its digit of the frequency at the end of the index, as Pease's method does, and the
//! last ones bring the digits into order.
//!
//! A butterfly's inputs lie a power of two apart, so they would all fall in one set of the caches.
//! Each step therefore leaves padding between the next one's inputs. The caller's signal has none, so
//! a long transform starts with a butterfly that has no more inputs than a set has lines.

mod finish;
mod stage;
mod start;

use vc4_runtime::{Device, Result, qpu_module};

use self::small::SMALL_RADIX;
use self::stage::Butterflies;
use self::start::Start;
use super::fft::Step;
use super::{Direction, Stage, radices};

const MOST_RADIX_BITS: u32 = 6;
/// The points in a cache line.
const LINE: usize = 8;
/// Shorter rows than this are spread well enough over the caches.
const CROWDED_ROW: usize = 128;
/// Padding adds at most one part in this many.
const MOST_WASTE: usize = 8;

#[qpu_module]
mod small {
    /// That of the first and the last butterflies, of which a pixel computes one word.
    pub const SMALL_RADIX: usize = 4;

    pub fn negated_if(condition: bool, value: f32) -> f32 {
        if condition { -value } else { value }
    }
}

/// How a signal's points lie in memory between two steps.
#[derive(Clone, Copy)]
struct Rows {
    count: usize,
    len: usize,
    pitch: usize,
}

impl Rows {
    /// The padding must be whole butterflies of the step that fills them.
    fn padded(points: usize, count: usize, filled_by: Stage) -> Self {
        let (len, padding) = (points / count, filled_by.radix.max(LINE));
        let is_padded = len >= CROWDED_ROW.max(MOST_WASTE * padding);
        Self { count, len, pitch: if is_padded { len + padding } else { len } }
    }

    fn room(self) -> usize {
        self.count * self.pitch
    }
}

pub fn steps(gpu: &Device, points: usize, direction: Direction) -> Result<Vec<Box<dyn Step>>> {
    let mut all = Vec::from_iter((points > SMALL_RADIX << MOST_RADIX_BITS).then_some(SMALL_RADIX));
    let middle = points / SMALL_RADIX / all.iter().product::<usize>();
    all.extend(radices(middle.ilog2(), MOST_RADIX_BITS));
    let stages = Stage::all(direction, points, &all);

    let mut from = Rows { count: all[0], len: stages[0].rest, pitch: stages[0].rest };
    let mut steps: Vec<Box<dyn Step>> = Vec::new();
    for (nth, &stage) in stages.iter().enumerate() {
        // There is a row for each input of the next butterflies. Neighbours among the last ones
        // differ in the first digit, so that has rows too.
        let last = SMALL_RADIX * if nth == 0 { 1 } else { SMALL_RADIX };
        let into = Rows::padded(points, all.get(nth + 1).copied().unwrap_or(last), stage);
        steps.push(match stage.radix {
            SMALL_RADIX => Box::new(Start::new(gpu, stage, into)?),
            _ => Box::new(Butterflies::new(gpu, stage, from, into)?),
        });
        from = into;
    }
    steps.extend(finish::steps(gpu, &stages, from)?);
    Ok(steps)
}
