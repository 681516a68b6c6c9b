//! Where the words of local memory wait that are saved between rounds, and who computes them.

use crate::analysis::sample::SampleLaunch;
use crate::interface::MAX_GROUP_ITEMS;
use crate::ir::ScalarOp::{Eq, Mul, ULe, ULt, UMin};
use crate::ir::{Access, Axis, Builder, Expr, Id, Memory, Op, Region, RegionKind, Rewriter, Value};
use crate::stages::Together;
use crate::stages::scratch::Slices;

/// The most elements that a group saves if one QPU runs it: those of one batch.
const MOST_IN_A_GROUP: u32 = crate::isa::LANES as u32;

#[derive(Clone, Copy)]
pub enum Saved {
    /// A loop that every item runs alike fills scratch memory.
    InScratch(Slices),
    /// The group's first items fill a small local array.
    InGroup(Region),
}

/// Some elements of a region.
pub struct Elements<'a> {
    pub name: &'a str,
    pub count: Expr,
    pub bytes: u32,
}

impl Elements<'_> {
    /// Whether it pays to save them. If one QPU runs the group, that is only so for a tree's last few.
    pub fn are_worth_saving(&self, b: &mut Builder, together: Together) -> bool {
        if together == Together::Launch {
            return true;
        }
        let (width, e) = (b.function.id_count(Id::Local, Axis::X), b.cpu());
        let is_line = e.calc(Eq, width, b.function.group_items());
        let fits = e.all([is_line, e.calc(ULe, self.count, e.calc(UMin, width, MOST_IN_A_GROUP))]);
        let widest = SampleLaunch::with_all(MAX_GROUP_ITEMS * self.bytes).in_longest_group(Axis::X);
        let is_likely = e.evaluate(fits, widest.inputs()) != 0;
        b.function.assume(fits);
        is_likely
    }

    /// Stores each, as `word` computes it from its offset.
    pub fn save(
        &self,
        rewriter: &mut Rewriter,
        together: Together,
        word: &mut dyn FnMut(&mut Rewriter, Value) -> Option<Value>,
    ) -> Option<Saved> {
        let b = &mut rewriter.new;
        let saved = match together {
            Together::Launch => {
                let length = b.cpu().calc(Mul, self.count, self.bytes);
                Saved::InScratch(Slices::declare(b, self.name, Id::Group, length))
            }
            Together::Group => {
                let bytes = MOST_IN_A_GROUP * self.bytes;
                Saved::InGroup(b.region(self.name, RegionKind::Local { bytes }))
            }
        };
        let mut store = |rewriter: &mut Rewriter, index| {
            let offset = rewriter.new.op_with(Mul, index, self.bytes.into());
            let (word, b) = (word(rewriter, offset)?, &mut rewriter.new);
            let (memory, at) = saved.place(b, offset, self.bytes);
            b.effect(Op::Store(memory), &[at, word]);
            Some(())
        };
        if together == Together::Launch {
            let element = b.begin_counted();
            store(rewriter, element.index)?;
            rewriter.new.end_counted(element, self.count);
        } else {
            let (index, count) = (b.id(Id::Local, Axis::X), b.launch(self.count));
            let has_one = b.op(ULt, &[index, count]);
            let open = b.begin_if(has_one, None);
            store(rewriter, index)?;
            rewriter.new.end_if(open, Vec::new(), Vec::new());
        }
        Some(saved)
    }
}

impl Saved {
    /// Where the element is that had this offset.
    pub fn place(self, b: &mut Builder, offset: Value, bytes: u32) -> (Memory, Value) {
        let (region, at) = match self {
            Self::InScratch(slices) => (slices.region, slices.address(b, offset)),
            Self::InGroup(region) => (region, offset),
        };
        (Memory { region: Some(region), access: Access::unsigned(bytes) }, at)
    }
}
