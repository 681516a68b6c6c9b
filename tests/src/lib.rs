//! What the tests share.

mod random;

pub use random::{Random, seeds};
