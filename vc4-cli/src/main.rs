//! The `vc4` command.

#![forbid(unsafe_code)]

fn main() {}
