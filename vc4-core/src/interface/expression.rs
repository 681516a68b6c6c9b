//! Values that the runtime computes once for a launch.
//!
//! Whatever a kernel derives from its arguments and range alone is taken out of the QPU's code and
//! evaluated here, on the CPU. The same expressions are the uniforms, the conditions under which a
//! variant may run, and the coefficients of its stores.

use super::{ProofStep, Range, Scalar, ScalarOp, ranges_of};
use crate::named::named_enum;

named_enum! {
    /// A dimension of the range.
    pub enum Axis {
        X = "x" => 0,
        Y = "y" => 1,
        Z = "z" => 2,
    }
}

impl Axis {
    /// Something for each axis, in their order.
    pub fn each<T>(mut make: impl FnMut(Self) -> T) -> [T; 3] {
        std::array::from_fn(|index| make(Self::ALL[index]))
    }
}

/// An `i32` that the launch supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The `word`th four bytes of a value parameter, padded with zeros.
    Argument {
        param: u16,
        word: u16,
    },
    /// The length in bytes of a buffer or local-memory parameter; below 2^30.
    Length {
        param: u16,
    },
    /// Items along an axis: at least 1, and all three multiply to less than 2^31.
    GlobalSize(Axis),
    /// Items of a group along an axis. It divides the global size.
    GroupSize(Axis),
    GlobalOffset(Axis),
    /// How many axes the caller gave.
    Dimensions,
    /// A value whose meaning the target's plan defines, such as a buffer's address.
    Target {
        kind: u16,
        index: u16,
    },
    /// How many bytes past a word boundary a buffer parameter starts: 0 to 3.
    Misalignment {
        param: u16,
    },
    /// The bytes that accesses to a buffer may touch. That is its length, rounded up to whole words if
    /// it starts on one and only padding follows it.
    Room {
        param: u16,
    },
}

/// The number of a node, in the compiler's arena or in an [`ExprTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(pub u32);

/// `constant + sum(coefficient * k)`, where each term's `k` runs from 0 to its `count - 1`.
/// Every part is an `i32`, signed but for the counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sweep {
    pub constant: Expr,
    /// Pairs of coefficient and count.
    pub terms: Vec<(Expr, Expr)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprNode {
    Constant {
        ty: Scalar,
        bits: u64,
    },
    Input(Input),
    Op {
        op: ScalarOp,
        ty: Scalar,
        args: Vec<Expr>,
    },
    /// Whether every value of the sweep, computed without wrapping, lies in `low..=high` (signed).
    /// True if a count is zero.
    Within {
        sweep: Sweep,
        low: Expr,
        high: Expr,
    },
    /// Whether the last step can only be true.
    Surely(Vec<ProofStep>),
}

/// The expressions of a stored kernel. A node follows its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExprTable(Vec<ExprNode>);

/// The value of each node for one launch.
#[derive(Clone, Debug)]
pub struct Evaluated(Vec<u64>);

impl ExprTable {
    /// `None` if a node lacks an operand, or comes before one.
    pub fn new(nodes: Vec<ExprNode>) -> Option<Self> {
        let is_sound = |(index, node): (u32, &ExprNode)| {
            !matches!(node, ExprNode::Op { op, args, .. } if args.len() != op.arity())
                && node.operands().iter().all(|operand| operand.0 < index)
        };
        (0..).zip(&nodes).all(is_sound).then_some(Self(nodes))
    }

    pub fn nodes(&self) -> &[ExprNode] {
        &self.0
    }

    pub fn evaluate(&self, mut input: impl FnMut(Input) -> u32) -> Evaluated {
        let mut values = Evaluated(Vec::with_capacity(self.0.len()));
        for node in &self.0 {
            let bits = match node {
                ExprNode::Constant { bits, .. } => *bits,
                ExprNode::Input(which) => input(*which).into(),
                ExprNode::Op { op, ty, args } => {
                    let operands =
                        std::array::from_fn(|k| args.get(k).map_or(0, |&a| values.bits(a)));
                    op.evaluate(self.0[args[args.len() - 1].0 as usize].ty(), *ty, operands)
                }
                ExprNode::Within { sweep, low, high } => {
                    let allowed =
                        i128::from(values.signed(*low))..=i128::from(values.signed(*high));
                    let ends = values.extremes(sweep);
                    ends.is_none_or(|ends| ends.iter().all(|end| allowed.contains(end))).into()
                }
                ExprNode::Surely(steps) => {
                    let ranges = ranges_of(steps, |expr| Range::exactly(values.word(expr)));
                    ranges.last().is_some_and(|last| last.constant() == Some(1)).into()
                }
            };
            values.0.push(bits);
        }
        values
    }
}

impl ExprNode {
    pub fn ty(&self) -> Scalar {
        match *self {
            Self::Constant { ty, .. } | Self::Op { ty, .. } => ty,
            Self::Input(_) => Scalar::I32,
            Self::Within { .. } | Self::Surely(_) => Scalar::Bool,
        }
    }

    pub fn operands(&self) -> Vec<Expr> {
        let mut operands = Vec::new();
        self.clone().for_each_operand(|operand| operands.push(*operand));
        operands
    }

    pub fn for_each_operand(&mut self, mut visit: impl FnMut(&mut Expr)) {
        match self {
            Self::Constant { .. } | Self::Input(_) => {}
            Self::Op { args, .. } => args.iter_mut().for_each(visit),
            Self::Within { sweep, low, high } => {
                for operand in [low, high, &mut sweep.constant] {
                    visit(operand);
                }
                for (step, count) in &mut sweep.terms {
                    visit(step);
                    visit(count);
                }
            }
            Self::Surely(steps) => {
                for step in steps {
                    if let ProofStep::Exactly(operand) = step {
                        visit(operand);
                    }
                }
            }
        }
    }
}

impl Evaluated {
    /// A node that a damaged plan names, and that does not exist, is zero.
    pub fn bits(&self, expr: Expr) -> u64 {
        self.0.get(expr.0 as usize).copied().unwrap_or(0)
    }

    pub fn word(&self, expr: Expr) -> u32 {
        self.bits(expr) as u32
    }

    pub fn signed(&self, expr: Expr) -> i32 {
        self.bits(expr) as i32
    }

    pub fn holds(&self, expr: Expr) -> bool {
        self.bits(expr) != 0
    }

    /// The least and greatest value of a sweep, unless it is empty.
    fn extremes(&self, sweep: &Sweep) -> Option<[i128; 2]> {
        let mut ends = [i128::from(self.signed(sweep.constant)); 2];
        for &(coefficient, count) in &sweep.terms {
            let reach =
                i128::from(self.signed(coefficient)) * i128::from(self.word(count).checked_sub(1)?);
            ends[usize::from(reach > 0)] += reach;
        }
        Some(ends)
    }
}
