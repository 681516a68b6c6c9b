//! What is particular to each way of running a kernel. These steps are all IR to IR: they write
//! the programs that the back end then compiles, and say how to launch them. Both use `elements`,
//! which takes narrow elements out of fetched words, and `meter`, which has a program stop itself.

pub mod drm;
pub mod elements;
pub mod firmware;
mod meter;
