//! How a lane's work is laid over the points of a domain, on both targets.
//!
//! | Step | Does |
//! |---|---|
//! | `side_by_side` | Runs several points in a lane, so that they share loads and control flow, and so that their narrow results make whole words |
//! | `interior` | Spares the batches that touch no border its tests |
//! | `lag` | Staggers the lanes that walk rows of their own |
//! | `quads` | Has the four lanes of a quad share the loads that they all make |

mod interior;
mod lag;
mod quads;
mod side_by_side;

pub use interior::opt_interior;
pub use lag::{Rows, opt_lag_rows};
pub use quads::opt_share_in_quads;
pub use side_by_side::{Points, Replica, side_by_side};
