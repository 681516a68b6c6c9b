//! Stand-ins for the parts of the standard library that cost most to compile.
//!
//! Every application builds the compiler and the runtime, unoptimised. The standard sorts,
//! `BTreeMap` and `collect` are compiled anew for each type and closure, and would be most of the code.

mod hash;
mod loops;
mod ordered;
mod sort;

pub use hash::FastMap;
pub use loops::{CollectVec, MapEach, PushAll, present};
pub use ordered::{OrderedMap, OrderedSet};
pub use sort::Sort;
