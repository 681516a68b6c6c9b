//! Memory in which values wait from stage to stage, where all of a launch's items go together.

use crate::ir::ScalarOp::{And, Mul, ULt};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Axis, Builder, Expr, Id, Region, RegionKind, Value, polynomial};

/// A launch that needs more for one array is left to the CPU: the display shares the pool.
const MAX_SCRATCH_BYTES: u32 = 64 << 20;

pub fn declare(b: &mut Builder, name: &str, bytes: Expr) -> Region {
    b.function.assume(b.cpu().calc(ULt, bytes, MAX_SCRATCH_BYTES));
    b.region(name, RegionKind::Scratch { bytes })
}

/// Scratch memory with a slice for each group or for each item.
#[derive(Clone, Copy)]
pub struct Slices {
    pub region: Region,
    /// [`Id::Group`] or [`Id::Global`].
    pub owner: Id,
    /// Whole words.
    pub bytes: Expr,
    stride: Expr,
}

impl Slices {
    pub fn declare(b: &mut Builder, name: &str, owner: Id, bytes: Expr) -> Self {
        Self::with_gap(b, name, owner, bytes, b.cpu().int(0))
    }

    pub fn with_gap(b: &mut Builder, name: &str, owner: Id, bytes: Expr, gap: Expr) -> Self {
        let e = b.cpu();
        let is_whole = polynomial::exact_quotient(e, bytes, WORD_BYTES as i32).is_some();
        let rounded = e.calc(And, polynomial::add(e, bytes, WORD_BYTES - 1), -(WORD_BYTES as i32));
        let bytes = if is_whole { bytes } else { rounded };
        let stride = polynomial::add(e, bytes, gap);
        let counts = Axis::ALL.iter().map(|&axis| e.wide(b.function.id_count(owner, axis)));
        let total = e.narrow(counts.fold(e.wide(stride), |all, count| e.calc(Mul, all, count)));
        Self { region: declare(b, name, total), owner, bytes, stride }
    }

    /// Where a byte of the item's slice is.
    pub fn address(self, b: &mut Builder, offset: Value) -> Value {
        let (owner, stride) = (b.linear_id(self.owner), b.launch(self.stride));
        b.scaled(owner, stride, offset)
    }
}
