//! The `firmware` target against the IR's interpreter, under several emulator seeds.

mod atomics;
mod blocks;
mod groups;
mod harness;
mod memory;
mod stores;
mod time;
