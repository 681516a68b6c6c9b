//! Rust kernels against the same functions as rustc compiles them.

#![deny(warnings)]

mod checks;
mod control;
mod data;
mod enums;
mod floats;
mod guards;
mod integers;
mod iterators;
mod launches;
mod modules;
mod names;
mod orders;
mod printing;
mod rounding;
mod shapes;
mod sharing;
mod units;
