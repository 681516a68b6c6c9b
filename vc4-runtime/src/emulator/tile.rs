//! The tile buffer, and the scoreboard that lets batches at the same pixels into it in order.

use vc4_core::isa::SAMPLES;

use super::random::Random;
use super::timing::Clock;

/// The width and height of a tile, in pixels.
pub(super) const TILE: usize = 64;
const QUADS_ACROSS: usize = TILE / 2;
/// The same for a multisampled tile, whose samples fill the same buffer.
pub(super) const MULTISAMPLED_TILE: usize = TILE / 2;

pub(super) fn tile_side(multisampled: bool) -> usize {
    if multisampled { MULTISAMPLED_TILE } else { TILE }
}

/// Where a sample of a pixel is in a multisampled tile, and in its dump.
#[inline]
pub(super) fn sample_place([x, y]: [usize; 2], sample: usize) -> usize {
    let quad = y % MULTISAMPLED_TILE / 2 * (MULTISAMPLED_TILE / 2) + x % MULTISAMPLED_TILE / 2;
    4 * (SAMPLES * quad + sample) + 2 * (y % 2) + x % 2
}

/// Up to four 2 × 2 quads, which one thread shades together.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    /// The top left pixel of each quad, in the frame.
    pub quads: [[u16; 2]; 4],
    /// What the shader can learn of their triangle.
    pub facet: Facet,
    /// The lanes whose colour reaches the tile buffer.
    pub covered: u16,
    /// For each multisample flag, the lanes that have it. An absent quad may claim to be there.
    pub flagged: [u16; SAMPLES],
    /// Its place among the tile's batches, from 1, and the last earlier batch at each quad, or 0.
    pub number: u32,
    pub after: [u32; 4],
}

#[derive(Clone, Copy)]
pub(super) struct Facet {
    pub faces_back: bool,
    pub z: Plane,
    pub inverse_w: Plane,
}

/// A value that changes linearly over the frame.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    /// At the centre of pixel (0, 0).
    pub first: f32,
    /// From one pixel to the next, across and down.
    pub steps: [f32; 2],
}

impl Plane {
    const ZERO: Self = Self { first: 0.0, steps: [0.0; 2] };

    #[inline]
    fn at(self, x: u32, y: u32) -> f32 {
        self.first + self.steps[0] * x as f32 + self.steps[1] * y as f32
    }
}

impl Batch {
    pub const EMPTY: Self = Self {
        quads: [[0; 2]; 4],
        facet: Facet { faces_back: false, z: Plane::ZERO, inverse_w: Plane::ZERO },
        covered: 0,
        flagged: [0; SAMPLES],
        number: 0,
        after: [0; 4],
    };

    #[inline]
    pub fn x(&self, lane: usize) -> u32 {
        u32::from(self.quads[lane / 4][0]) + (lane as u32 & 1)
    }

    #[inline]
    pub fn y(&self, lane: usize) -> u32 {
        u32::from(self.quads[lane / 4][1]) + (lane as u32 >> 1 & 1)
    }

    /// A lane's depth, as 24 bits.
    #[inline]
    pub fn z(&self, lane: usize) -> u32 {
        const FARTHEST: f32 = 0xff_ffff as f32;
        (self.facet.z.at(self.x(lane), self.y(lane)).clamp(0.0, 1.0) * FARTHEST) as u32
    }

    #[inline]
    pub fn w(&self, lane: usize) -> f32 {
        self.facet.inverse_w.at(self.x(lane), self.y(lane)).recip()
    }

    #[inline]
    pub fn sample_flags(&self, lane: usize) -> u32 {
        (0..SAMPLES).map(|sample| u32::from(self.flagged[sample] >> lane & 1) << sample).sum()
    }
}

pub(super) struct TileBuffer {
    pub colors: Box<[u32; TILE * TILE]>,
    pub multisampled: bool,
    /// Whether a shader reads and writes a pixel's samples from the last to the first.
    reverses_samples: bool,
    /// When the last tile has been stored and this one loaded.
    pub ready: Clock,
    /// For each batch number, whether it has left, and whether any other comes after it.
    batches: Vec<(bool, bool)>,
}

impl TileBuffer {
    pub fn new(random: &mut Random, reverses_samples: bool) -> Self {
        let colors = Box::new(random.words());
        Self { colors, multisampled: false, reverses_samples, ready: 0, batches: Vec::new() }
    }

    /// The sample that a shader reaches after so many others.
    pub fn sample_after(&self, earlier: usize) -> usize {
        if self.reverses_samples { SAMPLES - 1 - earlier } else { earlier }
    }

    /// The colour of a lane's pixel or, in a multisampled tile, of one of its samples.
    #[inline]
    pub fn color(&mut self, batch: &Batch, lane: usize, sample: usize) -> &mut u32 {
        let [x, y] = [batch.x(lane) as usize, batch.y(lane) as usize];
        let place = match self.multisampled {
            true => sample_place([x, y], sample),
            false => y % TILE * TILE + x % TILE,
        };
        &mut self.colors[place]
    }

    /// Numbers a tile's batches, and finds those that each must let go first.
    pub fn order<'a>(&mut self, batches: impl Iterator<Item = &'a mut Batch>) {
        let mut last = [0; QUADS_ACROSS * QUADS_ACROSS];
        self.batches.clear();
        self.batches.push((true, false));
        for batch in batches {
            batch.number = self.batches.len() as u32;
            self.batches.push((false, false));
            for quad in (0..4).filter(|quad| batch.covered >> (4 * quad) & 0xf != 0) {
                let [x, y] = batch.quads[quad].map(|at| usize::from(at) % TILE / 2);
                batch.after[quad] =
                    std::mem::replace(&mut last[y * QUADS_ACROSS + x], batch.number);
                self.batches[batch.after[quad] as usize].1 = true;
            }
        }
    }

    #[inline]
    pub fn may_enter(&self, batch: &Batch) -> bool {
        batch.after.iter().all(|earlier| self.batches[*earlier as usize].0)
    }

    /// Returns whether another batch may be waiting for this.
    pub fn leave(&mut self, batch: &Batch) -> bool {
        let (left, awaited) = &mut self.batches[batch.number as usize];
        *left = true;
        *awaited
    }
}
