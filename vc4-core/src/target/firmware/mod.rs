//! The `firmware` target: a kernel as a user program that up to twelve QPUs run at once.
//!
//! | Step | Does |
//! |---|---|
//! | `item` | Studies one work-item: its range, its loads, the stores that fuse, its memory |
//! | `program` | Wraps its stages in the loops over chunks and batches |
//! | `ports` | Expands the remaining accesses into VPM and DMA traffic, once they have masks |
//! | `finish` | Spills, limits the running time and ends the program |

mod emit;
mod finish;
mod item;
mod ports;
mod program;

pub use self::finish::{ProgramTime, add_completion, limit_time, opt_shared_gap, spill};
pub use self::item::Item;
pub use self::ports::lower_requests;
pub use self::program::{Allowance, Chunking, Groups, UserProgram, VERDICT_RECORDS, write};
