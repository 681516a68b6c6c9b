//! Shares out all of a launch's items among pixels, each of which runs its share in turn.
//!
//! Neighbouring shares take neighbouring items in each round, so that their loads share cache lines.

use crate::analysis::uses::contains;
use crate::ir::ScalarOp::{Add, Eq, Mul, SLe, Sub, UDiv, UMin};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Access, Axis, Builder, Expr, Function, Id, Input, Memory, Op, Value};
use crate::stages::is_linear;

/// Two words of bytes, whose loads are in flight together.
const NARROW_NEIGHBOURS: u32 = 2 * WORD_BYTES;

/// How a pixel finds the items of a round.
#[derive(Clone, Copy)]
pub struct Shares {
    /// Whether the item's index can stand for `x`, with the other ids zero.
    is_line: bool,
    /// How many neighbouring items a round takes. Several share their loads of bytes.
    pub neighbours: u32,
    /// How many such runs of neighbours there are, not counting the items that are left over.
    pub runs: Expr,
}

/// One item of a share.
#[derive(Clone, Copy)]
pub struct Turn {
    index: Value,
    is_line: bool,
    /// If not, it is the last one again.
    pub exists: Value,
}

impl Shares {
    /// One item in each round. With `may_assume`, it adds to the assumptions of `frame`.
    pub fn singly(item: &Function, frame: &mut Function, may_assume: bool) -> Self {
        let (e, reads) =
            (&item.expressions, |test: fn(Op) -> bool| contains(item, item.nodes(), test));
        let is_flat = [Axis::Y, Axis::Z].map(|axis| e.calc(Eq, Input::GlobalSize(axis), 1));
        let is_line = if reads(|op| matches!(op, Op::Id(_, Axis::Y | Axis::Z))) {
            !reads(|op| matches!(op, Op::Id(Id::Local | Id::Group, _))) && is_linear(item)
        } else {
            !reads(|op| matches!(op, Op::Id(..))) || frame.try_assume(may_assume, e.all(is_flat))
        };
        Self { is_line, neighbours: 1, runs: e.items() }
    }

    /// As many in each round as it is worth.
    pub fn of(item: &Function, frame: &mut Function, may_assume: bool) -> Self {
        let (e, singly) = (&item.expressions, Self::singly(item, frame, may_assume));
        let is_narrow =
            |op| matches!(op, Op::Load(Memory { access, .. }) if access != Access::Full);
        let takes_words = singly.is_line
            && contains(item, item.nodes(), is_narrow)
            && frame.try_assume(may_assume, e.calc(SLe, NARROW_NEIGHBOURS, singly.runs));
        let neighbours = if takes_words { NARROW_NEIGHBOURS } else { 1 };
        Self { neighbours, runs: e.calc(UDiv, singly.runs, neighbours), ..singly }
    }

    /// The items of a round. With `is_whole`, every share has all its neighbours in it.
    pub fn round(
        self,
        b: &mut Builder,
        shares: Expr,
        [share, round]: [Value; 2],
        is_whole: bool,
    ) -> Vec<Turn> {
        let (step, last) = (b.launch(shares), b.launch(b.cpu().calc(Sub, b.cpu().items(), 1)));
        let number = b.scaled(round, step, share);
        let first = b.op_with(Mul, number, self.neighbours.into());
        let turn = |nth: u32| {
            let index = b.op_with(Add, first, nth.into());
            let (exists, index) = match is_whole {
                true => (b.bool(true), index),
                false => (b.op(SLe, &[index, last]), b.op(UMin, &[index, last])),
            };
            Turn { index, is_line: self.is_line, exists }
        };
        (0..self.neighbours).map(turn).collect()
    }
}

impl Turn {
    pub fn id(&self, b: &mut Builder, id: Id, axis: Axis) -> Value {
        let global = match (self.is_line, axis) {
            (true, Axis::X) => self.index,
            (true, _) => b.int(0),
            (false, _) => b.position(self.index, Id::Global, axis),
        };
        b.id_from_global(id, axis, global)
    }
}
