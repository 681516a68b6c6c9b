//! The attributes that compile Rust functions for the VideoCore IV GPU.

#![forbid(unsafe_code)]
