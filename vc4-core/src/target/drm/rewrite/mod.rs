//! Rewrites that give a kernel fewer stages, or stores that a pass can make in about linear time.
//!
//! Some of them write loops that every item runs alike. A pass takes such a loop for an axis, so
//! it runs once, over a domain that is the loop's own.

mod arithmetic;
mod atomics;
mod join_ids;
mod nest;
mod parking;
mod partials;
mod recurrence;
mod rows;
mod segments;
mod split_ids;
mod storers;
mod strides;

pub use self::atomics::fold_atomics;
pub use self::join_ids::join_ids;
pub use self::nest::nest_repeated_guards;
pub use self::parking::Parked;
pub use self::partials::split_a_sum;
pub use self::recurrence::save_recurrence_states;
pub use self::rows::park_before_rows;
pub use self::segments::{divide_into_segments, is_segment, lies_within};
pub use self::split_ids::split_ids;
pub use self::storers::{is_scattered, search_for_storers};
pub use self::strides::loop_over_clusters;
use crate::ir::{Body, Function, Rewrite, Rewriter, Value};

/// Ends a function with all the old code, run only for the coordinates at which an item `exists`.
fn item_if(mut rewriter: Rewriter, exists: Value, pass: &mut dyn Rewrite) -> Function {
    let item = Body { nodes: rewriter.old.nodes().to_vec(), yields: Vec::new() };
    let item = rewriter.body(pass, &item);
    rewriter.new.push_if(exists, item, Body::default(), Some(true));
    rewriter.new.finish()
}
