//! Rewrites that give a kernel fewer stages, or stores that a pass can make in about linear time.
//!
//! Some of them write loops that every item runs alike. A pass takes such a loop for an axis, so
//! it runs once, over a domain that is the loop's own.

mod arithmetic;
mod atomics;
mod local;
mod locate;
mod nest;
mod recurrence;
mod rows;
mod split_ids;

pub use self::nest::nest_repeated_guards;
pub use self::rows::cut_before_rows;
pub use atomics::fold_atomics;
pub use local::forward_local_stores;
pub use recurrence::save_recurrence_states;
pub use split_ids::split_ids;
