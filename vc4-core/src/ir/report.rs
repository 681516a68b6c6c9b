//! The operands of an [`AtomicOp::Report`].

use super::{AtomicOp, Builder, Function, Id, Op, Region, Type, Value};

/// What an item says of its first failed check.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    /// The tag, the fields and the rank, in the order of a record that names its item.
    pub words: &'a [Value],
}

impl<'a> Report<'a> {
    /// From the instruction's operands, which start with a place, as every atomic's do.
    pub fn of(args: &'a [Value]) -> Self {
        Self { words: &args[1..] }
    }

    /// A function's report, and its verdicts. It has at most one.
    pub fn find(function: &'a Function) -> Option<(Self, Region)> {
        let value = function.insts().into_iter().find(|&it| function[it].op.is_report())?;
        Some((Self::of(&function[value].args), function[value].op.region()?))
    }

    /// The number of the failure, plus one.
    pub fn tag(self) -> Value {
        self.words[0]
    }

    /// The words of its message that the launch does not know.
    pub fn fields(self) -> &'a [Value] {
        &self.words[1..self.words.len() - 1]
    }

    /// The complement of the item's index, so that the earliest item has the greatest.
    pub fn rank(self) -> Value {
        self.words[self.words.len() - 1]
    }
}

impl Builder {
    pub fn report(&mut self, verdicts: Region, tag: Value, fields: &[Value]) {
        let (place, index) = (self.int(0), self.linear_id(Id::Global));
        let args = [&[place, tag], fields, &[self.not(index)]].concat();
        self.inst(Op::Atomic(AtomicOp::Report, Some(verdicts)), Type::I32, &args);
    }
}
