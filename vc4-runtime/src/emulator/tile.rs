//! The tile buffer, and the scoreboard that lets batches at the same pixels into it in order.

use super::random::Random;
use super::timing::Clock;

/// The width and height of a tile, in pixels.
pub(super) const TILE: usize = 64;
const QUADS_ACROSS: usize = TILE / 2;

/// Up to four 2 × 2 quads, which one thread shades together.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    /// The top left pixel of each quad, in the frame.
    pub quads: [[u16; 2]; 4],
    /// What the shader can learn of their triangle.
    pub facet: Facet,
    /// The lanes whose colour reaches the tile buffer.
    pub covered: u16,
    /// The lanes whose multisample flags are not zero. An absent quad may claim to be there.
    pub flagged: u16,
    /// What those flags are.
    pub sample_flags: u32,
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
        flagged: 0,
        sample_flags: 0,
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

    /// A lane's place in the tile buffer.
    #[inline]
    pub fn pixel(&self, lane: usize) -> usize {
        self.y(lane) as usize % TILE * TILE + self.x(lane) as usize % TILE
    }
}

pub(super) struct TileBuffer {
    pub colors: Box<[u32; TILE * TILE]>,
    /// When the last tile has been stored and this one loaded.
    pub ready: Clock,
    /// For each batch number, whether it has left, and whether any other comes after it.
    batches: Vec<(bool, bool)>,
}

impl TileBuffer {
    pub fn new(random: &mut Random) -> Self {
        Self { colors: Box::new(random.words()), ready: 0, batches: Vec::new() }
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
