//! How a lane's work is laid over the points of a domain, on both targets.
//!
//! A lane may run several points side by side, so that they share loads and control flow, and so
//! that their narrow results make whole words.

mod side_by_side;

pub use side_by_side::{Points, Replica, side_by_side};
