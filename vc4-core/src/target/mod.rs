//! What is particular to each way of running a kernel. These steps are all IR to IR: they write
//! the programs that the back end then compiles, and say how to launch them.

pub mod drm;
pub mod firmware;
