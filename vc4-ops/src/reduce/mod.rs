//! Operations that combine the elements of a buffer.

mod sum;

pub use sum::sum;
