//! Operations that combine the elements of a buffer.

mod extremes;
mod histogram;
mod scan;
mod sum;

pub use extremes::{argmax, argmin, max, min};
pub use histogram::{histogram, histogram_in};
pub use scan::prefix_sum;
pub use sum::{dot, sum};

/// The CPU combines this many partial results sooner than another launch would.
const READ_BACK: usize = 2048;
