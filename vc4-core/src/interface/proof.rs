//! Range analysis that waits for the launch, when sizes and arguments are known.

use super::{Expr, Range, ScalarOp};

/// Gives a [`Range`]. Operands are the numbers of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProofStep {
    Exactly(Expr),
    Union([u32; 2]),
    /// The signed integers from the least of the first operand to the greatest of the second.
    Between([u32; 2]),
    /// Spare operands are ignored.
    Op {
        op: ScalarOp,
        is_bool: bool,
        args: [u32; 3],
    },
    /// What is left of one operand, given that a comparison of the two holds.
    Given {
        op: ScalarOp,
        args: [u32; 2],
        keeps_left: bool,
    },
}

impl ProofStep {
    pub fn operands_mut(&mut self) -> &mut [u32] {
        match self {
            Self::Exactly(_) => &mut [],
            Self::Union(args) | Self::Between(args) | Self::Given { args, .. } => args,
            Self::Op { args, .. } => args,
        }
    }

    /// Its range, from those of the steps before it and of a launch expression.
    pub fn range(self, earlier: &[Range], launch: impl FnOnce(Expr) -> Range) -> Range {
        let of = |step: u32| earlier.get(step as usize).copied().unwrap_or(Range::FULL);
        match self {
            Self::Exactly(expr) => launch(expr),
            Self::Union([a, b]) => of(a).union(of(b)),
            Self::Between([low, high]) if of(low).min <= of(high).max => {
                Range::between(of(low).min.into(), of(high).max.into())
            }
            Self::Between(_) => Range::FULL,
            Self::Op { op, is_bool, args } => Range::of(op, args.map(of), is_bool),
            Self::Given { op, args, keeps_left } => Range::given(op, args.map(of), keeps_left),
        }
    }
}

/// The range of each step.
pub fn ranges_of(steps: &[ProofStep], mut launch: impl FnMut(Expr) -> Range) -> Vec<Range> {
    let mut ranges = Vec::with_capacity(steps.len());
    for step in steps {
        ranges.push(step.range(&ranges, &mut launch));
    }
    ranges
}
