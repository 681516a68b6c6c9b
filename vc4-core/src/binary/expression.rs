//! Values that the runtime computes once for a launch.
//!
//! Whatever a kernel derives from its arguments and range alone is taken out of the QPU's code and
//! evaluated here, on the CPU. The same expressions are the uniforms, the conditions under which a
//! variant may run, and the coefficients of its stores.

use rustc_hash::FxHashMap;

use super::scalar::{Scalar, ScalarOp};
use super::wire::{Malformed, Wire, wire_enum, wire_named, wire_struct};
use crate::named::named_enum;

named_enum! {
    /// A dimension of the range.
    pub enum Axis {
        X = "x",
        Y = "y",
        Z = "z",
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
}

/// A node of [`Expressions`].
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
}

/// A graph of expressions. A node follows its operands, and equal nodes are one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expressions {
    nodes: Vec<ExprNode>,
    interned: FxHashMap<ExprNode, Expr>,
}

/// The copies that have been made of one graph's nodes in another.
#[derive(Default)]
pub struct Imported(FxHashMap<Expr, Expr>);

/// The value of each node for one launch.
#[derive(Clone, Debug)]
pub struct Evaluated(Vec<u64>);

impl Expressions {
    pub fn evaluate(&self, mut input: impl FnMut(Input) -> u32) -> Evaluated {
        let mut values = Evaluated(Vec::with_capacity(self.nodes.len()));
        for node in &self.nodes {
            let bits = match node {
                ExprNode::Constant { bits, .. } => *bits,
                ExprNode::Input(which) => input(*which).into(),
                ExprNode::Op { op, ty, args } => {
                    let operands =
                        std::array::from_fn(|k| args.get(k).map_or(0, |&a| values.bits(a)));
                    op.evaluate(self.ty(args[args.len() - 1]), *ty, operands)
                }
                ExprNode::Within { sweep, low, high } => {
                    let allowed =
                        i128::from(values.signed(*low))..=i128::from(values.signed(*high));
                    let ends = values.extremes(sweep);
                    ends.is_none_or(|ends| ends.iter().all(|end| allowed.contains(end))).into()
                }
            };
            values.0.push(bits);
        }
        values
    }

    /// Adds a node as it is, unless it is there already.
    pub fn intern(&mut self, node: ExprNode) -> Expr {
        if let Some(&known) = self.interned.get(&node) {
            return known;
        }
        let expr = Expr(self.nodes.len() as u32);
        self.nodes.push(node.clone());
        self.interned.insert(node, expr);
        expr
    }

    pub fn int(&mut self, value: i32) -> Expr {
        self.intern(ExprNode::Constant { ty: Scalar::I32, bits: u64::from(value as u32) })
    }

    pub fn bool(&mut self, value: bool) -> Expr {
        self.intern(ExprNode::Constant { ty: Scalar::Bool, bits: value.into() })
    }

    pub fn input(&mut self, input: Input) -> Expr {
        self.intern(ExprNode::Input(input))
    }

    /// An operation with a result of type `ty`. Constants and the plainest identities are folded.
    pub fn op(&mut self, op: ScalarOp, ty: Scalar, args: &[Expr]) -> Expr {
        use ScalarOp::*;
        let mut args = args.to_vec();
        let rank = |arg: Expr| (self.constant(arg).is_some(), arg);
        if op.is_commutative() && matches!(args[..], [a, b] if rank(a) > rank(b)) {
            args.reverse();
        }
        let known: [Option<u64>; 3] =
            std::array::from_fn(|k| args.get(k).and_then(|&a| self.constant(a)));
        if known[..args.len()].iter().all(Option::is_some) {
            let operands = known.map(Option::unwrap_or_default);
            let bits = op.evaluate(self.ty(args[args.len() - 1]), ty, operands);
            return self.intern(ExprNode::Constant { ty, bits });
        }
        match (op, known[0], known[1]) {
            (Add | Sub | Or | Xor | Shl | UShr | SShr, _, Some(0)) => args[0],
            (Mul | UDiv | SDiv, _, Some(1)) => args[0],
            (Mul | And, _, Some(0)) => args[1],
            (And, _, Some(bits)) if bits == ty.mask() => args[0],
            (And | Or | SMin | SMax | UMin | UMax, ..) if args[0] == args[1] => args[0],
            (Sub | Xor, ..) if args[0] == args[1] => {
                self.intern(ExprNode::Constant { ty, bits: 0 })
            }
            (Select, Some(condition), _) => args[if condition != 0 { 1 } else { 2 }],
            _ => self.intern(ExprNode::Op { op, ty, args }),
        }
    }

    /// A comparison, or an operation whose result has its operands' type.
    pub fn binary(&mut self, op: ScalarOp, a: Expr, b: Expr) -> Expr {
        self.op(op, if op.is_comparison() { Scalar::Bool } else { self.ty(a) }, &[a, b])
    }

    /// Copies an expression of another graph into this one, with only the nodes that it needs.
    pub fn import(&mut self, from: &Expressions, root: Expr) -> Expr {
        self.import_more(from, root, &mut Imported::default())
    }

    /// Like [`Self::import`], for many expressions of one graph: what they share is walked once.
    pub fn import_more(
        &mut self,
        from: &Expressions,
        root: Expr,
        Imported(copies): &mut Imported,
    ) -> Expr {
        let mut pending = vec![root];
        while let Some(&expr) = pending.last() {
            let mut node = from[expr].clone();
            let waiting = pending.len();
            node.for_each_operand(|operand| match copies.get(operand) {
                Some(copy) => *operand = *copy,
                None => pending.push(*operand),
            });
            if pending.len() == waiting {
                copies.insert(expr, self.intern(node));
                pending.pop();
            }
        }
        copies[&root]
    }

    pub fn ty(&self, expr: Expr) -> Scalar {
        match self[expr] {
            ExprNode::Constant { ty, .. } | ExprNode::Op { ty, .. } => ty,
            ExprNode::Input(_) => Scalar::I32,
            ExprNode::Within { .. } => Scalar::Bool,
        }
    }

    pub fn constant(&self, expr: Expr) -> Option<u64> {
        match self[expr] {
            ExprNode::Constant { bits, .. } => Some(bits),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Expr, &ExprNode)> {
        self.nodes.iter().enumerate().map(|(index, node)| (Expr(index as u32), node))
    }
}

impl std::ops::Index<Expr> for Expressions {
    type Output = ExprNode;

    fn index(&self, expr: Expr) -> &ExprNode {
        &self.nodes[expr.0 as usize]
    }
}

impl ExprNode {
    pub fn for_each_operand(&mut self, mut visit: impl FnMut(&mut Expr)) {
        match self {
            Self::Constant { .. } | Self::Input(_) => {}
            Self::Op { args, .. } => args.iter_mut().for_each(visit),
            Self::Within { sweep, low, high } => {
                for operand in [&mut sweep.constant, low, high] {
                    visit(operand);
                }
                for (step, count) in &mut sweep.terms {
                    visit(step);
                    visit(count);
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

wire_named!(Axis);
wire_struct!(Expr { 0 });
wire_struct!(Sweep { constant, terms });
wire_enum!(Input {
    0 => Argument { param, word },
    1 => Length { param },
    2 => GlobalSize(axis),
    3 => GroupSize(axis),
    4 => GlobalOffset(axis),
    5 => Dimensions,
    6 => Target { kind, index },
    7 => Misalignment { param },
});
wire_enum!(ExprNode {
    0 => Constant { ty, bits },
    1 => Input(input),
    2 => Op { op, ty, args },
    3 => Within { sweep, low, high },
});

impl Wire for Expressions {
    fn write(&self, out: &mut Vec<u8>) {
        self.nodes.write(out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        let mut graph = Self::default();
        for (index, mut node) in (0..).zip(Vec::<ExprNode>::read(input)?) {
            let mut sound =
                !matches!(&node, ExprNode::Op { op, args, .. } if args.len() != op.arity());
            node.for_each_operand(|operand| sound &= operand.0 < index);
            if !sound || graph.intern(node) != Expr(index) {
                return Err(Malformed);
            }
        }
        Ok(graph)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_is_judged_without_wrapping() {
        let mut graph = Expressions::default();
        let [constant, low, high, count] = [8, 0, 100, 5].map(|value| graph.int(value));
        let sweep = Sweep { constant, terms: vec![(graph.input(Input::Dimensions), count)] };
        let within = graph.intern(ExprNode::Within { sweep, low, high });
        for (step, fits) in [(23, true), (24, false), (-2, true), (-3, false), (1 << 30, false)] {
            assert_eq!(graph.evaluate(|_| step as u32).holds(within), fits, "step {step}");
        }
    }

    #[test]
    fn importing_leaves_unused_nodes_behind() {
        let (mut from, mut to) = (Expressions::default(), Expressions::default());
        let [_, seven] = [1, 7].map(|value| from.int(value));
        let input = from.input(Input::Dimensions);
        let product = from.binary(ScalarOp::Mul, input, seven);
        let copy = to.import(&from, product);
        assert_eq!((to.iter().len(), to.evaluate(|_| 3).word(copy)), (3, 21));
    }
}
