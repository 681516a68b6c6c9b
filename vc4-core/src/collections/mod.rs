//! Stand-ins for some of the standard library's containers and sorts.
//!
//! Every application builds this crate, unoptimised. The standard sorts and `BTreeMap` are compiled
//! anew for each key and closure, and made up a third of its code.

mod hash;
#[cfg(feature = "compiler")]
mod ordered;
#[cfg(feature = "compiler")]
mod sort;

pub(crate) use hash::FastMap;
#[cfg(feature = "compiler")]
pub(crate) use {
    ordered::{OrderedMap, OrderedSet},
    sort::Sort,
};
