//! Compute on the VideoCore IV GPU.

#![deny(unsafe_code)]
