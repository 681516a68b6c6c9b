//! Tells from a count of quads whether Linux reset the GPU during a job.
//!
//! Linux reports such a job as finished. How the chip counts is not documented, so the jobs that
//! were too quick to have been reset settle what to expect of the others.

use std::time::Duration;

use super::Window;

/// No version of Linux resets the GPU sooner than this.
pub(super) const EARLIEST_RESET: Duration = Duration::from_millis(200);

/// The quads of 2 × 2 pixels that a job draws.
#[derive(Clone, Copy)]
pub(super) struct Quads {
    touched: u64,
    /// Those with pixels on both sides of the frame's diagonal, which each triangle shades. Four samples
    /// around each centre split these too, and perhaps more.
    split: u64,
}

impl Quads {
    /// For a window that is not empty, in a frame of this size.
    pub fn of(window: Window, [width, height]: [u32; 2]) -> Self {
        let [columns, rows] = window.squares(2);
        let (right, bottom) = (window.x + window.width, window.y + window.height);
        // The pixels of row `y` whose centres are left of the diagonal or, with no `margin`, on it.
        let before =
            |y: u32, margin: u32| ((width * (2 * (height - y) - 1) - margin) / height).div_ceil(2);
        let mut split = 0;
        for row in rows[0]..rows[1] + 1 {
            let left_end = before(window.y.max(2 * row), 1).min(right);
            let right_start = before((bottom - 1).min(2 * row + 1), 0).max(window.x);
            if left_end > window.x && right_start < right {
                split += left_end.div_ceil(2).saturating_sub(right_start / 2);
            }
        }
        let touched = (columns[1] - columns[0] + 1) * (rows[1] - rows[0] + 1);
        Self { touched: touched.into(), split: split.into() }
    }
}

/// What is known of one of the chip's counters of quads.
#[derive(Clone, Copy, Default)]
pub(super) enum QuadCounter {
    /// It is taken to count each quad at least once.
    #[default]
    Untried,
    CountsSplitTwice,
    CountsSplitOnce,
    /// It has missed quads, so it proves nothing.
    Unreliable,
}

impl QuadCounter {
    /// Whether a job that ran to its end would have counted more.
    pub fn falls_short(self, counted: u64, quads: Quads) -> bool {
        match self {
            Self::Untried | Self::CountsSplitOnce => counted < quads.touched,
            Self::CountsSplitTwice => counted < quads.touched + quads.split,
            Self::Unreliable => false,
        }
    }

    /// Takes in the count of a job that cannot have been reset.
    pub fn learn(&mut self, counted: u64, Quads { touched, split }: Quads) {
        *self = match *self {
            Self::Unreliable => return,
            _ if counted < touched => {
                log::warn!("the GPU counted {counted} of {touched} quads; resets may go unnoticed");
                Self::Unreliable
            }
            _ if counted < touched + split => Self::CountsSplitOnce,
            Self::Untried if split > 0 => Self::CountsSplitTwice,
            known => known,
        };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn split_quads_have_a_pixel_on_each_side() {
        for [width, height] in [[4, 1], [64, 64], [12, 4], [1024, 3], [8, 101], [40, 11]] {
            for [x, y, cut] in
                [[0, 0, 0], [1, 0, 0], [2, height / 2, 1], [width / 2, height / 3, 0]]
            {
                let window = Window { x, y, width: width - x - cut, height: height - y };
                let mut sides = [(); 3].map(|()| BTreeSet::new());
                for (x, y) in (x..width - cut).flat_map(|x| (y..height).map(move |y| (x, y))) {
                    let side =
                        ((2 * x + 1) * height + (2 * y + 1) * width).cmp(&(2 * width * height));
                    sides[(side as i32 + 1) as usize].insert([x / 2, y / 2]);
                }
                let split = sides[0].intersection(&sides[2]).count() as u64;
                assert_eq!(Quads::of(window, [width, height]).split, split, "{window:?}");
            }
        }
    }

    #[test]
    fn quick_jobs_settle_what_slow_ones_must_count() {
        let tile = Quads::of(Window { x: 0, y: 0, width: 64, height: 64 }, [64, 64]);
        let least_after = |quick: &[u64]| {
            let mut counter = QuadCounter::default();
            for &counted in quick.iter() {
                counter.learn(counted, tile);
            }
            (0..).find(|&counted| !counter.falls_short(counted, tile)).unwrap()
        };
        assert_eq!(least_after(&[]), 1024);
        assert_eq!(least_after(&[1056]), 1056);
        assert_eq!(least_after(&[1056, 1024, 1056]), 1024);
        assert_eq!(least_after(&[1056, 256, 1056]), 0);
    }
}
