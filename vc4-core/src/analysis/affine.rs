//! An `i32` of a structured function as `constant + sum(coefficient * atom)`, modulo 2^32.
//!
//! The constant and the coefficients are launch expressions.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::loops::{Counter, LoopId, Trips, counters, trips};
use crate::ir::{
    Axis, Builder, Expr, Expressions, Function, Id, Lane, Loop, Node, Op, ScalarOp, Sweep, Type,
    Value, for_each_node, polynomial,
};

/// A value with more terms than this is an atom itself.
const MAX_TERMS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    Id(Id, Axis),
    /// How many times a loop has run its body before: 0, 1, 2...
    Iteration(LoopId),
    /// A value that is not affine in anything else.
    Opaque(Value),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    pub constant: Expr,
    /// Sorted by atom. No coefficient is the constant zero.
    pub terms: Vec<(Atom, Expr)>,
}

/// The affine forms of one function's values, worked out on demand.
pub struct Affines<'a> {
    pub function: &'a Function,
    counters: SecondaryMap<Value, Option<(LoopId, Counter)>>,
    known: SecondaryMap<Value, Option<Affine>>,
    trips: FxHashMap<LoopId, Option<Trips>>,
}

impl<'a> Affines<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut all = SecondaryMap::new();
        for_each_node(function.nodes(), &mut |node| {
            if let Node::Loop(repeat) = node {
                for counter in counters(function, repeat) {
                    all[counter.param] = Some((LoopId::of(repeat), counter));
                }
            }
        });
        Self { function, counters: all, known: SecondaryMap::new(), trips: FxHashMap::default() }
    }

    pub fn of(&mut self, value: Value) -> Affine {
        let expressions = &self.function.expressions;
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            if self.known[next].is_some() {
                pending.pop();
                continue;
            }
            let operands = self.operands(next);
            let waiting = pending.len();
            pending.extend(operands.iter().flatten().filter(|&&arg| self.known[arg].is_none()));
            if pending.len() == waiting {
                let form = self.derive(next, operands, expressions);
                let form = form.filter(|form| form.terms.len() <= MAX_TERMS);
                let form = form.map(|form| self.rejoined(&form).unwrap_or(form));
                self.known[next] =
                    Some(form.unwrap_or_else(|| Affine::atom(Atom::Opaque(next), expressions)));
            }
        }
        self.known[value].clone().expect("the loop above ends once it is known")
    }

    /// See [`trips`].
    pub fn trips(&mut self, repeat: &Loop) -> Option<Trips> {
        let id = LoopId::of(repeat);
        self.trips.get(&id).copied().unwrap_or_else(|| {
            let found = trips(repeat, self);
            self.trips.insert(id, found);
            found
        })
    }

    /// Makes `i` of `i / n * n + i % n`, as in `tile[i / 10][i % 10]`.
    fn rejoined(&mut self, form: &Affine) -> Option<Affine> {
        use ScalarOp::*;
        let (function, e) = (self.function, &self.function.expressions);
        let piece = |&(atom, factor): &(Atom, Expr)| {
            let data = &function[atom.opaque()?];
            let (Op::Scalar(op), &[whole, by]) = (data.op, &data.args[..]) else { return None };
            let by = function.expression(by).filter(|_| data.ty == Type::I32)?;
            Some((atom, factor, op, whole, by))
        };
        let pieces: Vec<_> = form.terms.iter().filter_map(piece).collect();
        let mut pairs = pieces.iter().flat_map(|high| pieces.iter().map(move |low| (high, low)));
        let (high, low) = pairs.find(|(high, low)| {
            let numbers = e.known(high.4).zip(e.known(low.4));
            let divisor = match (high.2, low.2, numbers) {
                (UDiv, URem, Some((a, b))) | (SDiv, SRem, Some((a, b))) if a == b && a > 0 => a,
                (UShr | SShr, And, Some((shift @ 1..31, mask))) if mask == (1 << shift) - 1 => {
                    mask + 1
                }
                _ => return false,
            };
            high.3 == low.3 && high.1 == polynomial::mul(e, low.1, divisor)
        })?;
        Some(form.without(high.0).without(low.0).plus(&self.of(low.3).times(low.1, e), e))
    }

    fn operands(&self, value: Value) -> Option<[Value; 2]> {
        use ScalarOp::*;
        let data = &self.function[value];
        match data.op {
            _ if data.ty != Type::I32 => None,
            Op::Scalar(Add | Sub | Mul | Shl) => Some([data.args[0], data.args[1]]),
            Op::Scalar(Not) => Some([data.args[0]; 2]),
            _ => self.counters[value].map(|(_, counter)| [counter.init, counter.step]),
        }
    }

    fn derive(
        &self,
        value: Value,
        operands: Option<[Value; 2]>,
        expressions: &Expressions,
    ) -> Option<Affine> {
        let data = &self.function[value];
        let Some([a, b]) = operands else {
            return match data.op {
                _ if data.ty != Type::I32 => None,
                Op::Constant(bits) => Some(Affine::launch(expressions.int(bits as i32))),
                Op::Launch(expr) => Some(Affine::launch(polynomial::normal(expressions, expr))),
                Op::Id(id, axis) => Some(Affine::atom(Atom::Id(id, axis), expressions)),
                _ => None,
            };
        };
        let (a, b) = (self.known[a].as_ref()?, self.known[b].as_ref()?);
        Some(match data.op {
            Op::Scalar(ScalarOp::Add) => a.plus(b, expressions),
            Op::Scalar(ScalarOp::Sub) => a.minus(b, expressions),
            Op::Scalar(ScalarOp::Not) => Affine::launch(expressions.int(-1)).minus(a, expressions),
            Op::Scalar(ScalarOp::Mul) => match a.as_launch() {
                Some(factor) => b.times(factor, expressions),
                None => a.times(b.as_launch()?, expressions),
            },
            Op::Scalar(ScalarOp::Shl) => {
                let one = expressions.int(1);
                let factor = expressions.calc(ScalarOp::Shl, one, b.as_launch()?);
                a.times(factor, expressions)
            }
            _ => {
                let iteration = Affine::atom(Atom::Iteration(self.counters[value]?.0), expressions);
                a.plus(&iteration.times(b.as_launch()?, expressions), expressions)
            }
        })
    }
}

impl Atom {
    pub fn opaque(self) -> Option<Value> {
        if let Self::Opaque(value) = self { Some(value) } else { None }
    }

    /// For an id or a coordinate, one more than its last value.
    pub fn axis_size(self, function: &Function) -> Option<Expr> {
        match self {
            Self::Id(id, axis) => Some(function.id_count(id, axis)),
            Self::Iteration(_) => None,
            Self::Opaque(value) => {
                let [_, last] = coordinate_ends(function, value)?;
                Some(polynomial::add(&function.expressions, last, 1))
            }
        }
    }
}

impl Affine {
    pub fn launch(constant: Expr) -> Self {
        Self { constant, terms: Vec::new() }
    }

    pub fn atom(atom: Atom, expressions: &Expressions) -> Self {
        Self { constant: expressions.int(0), terms: vec![(atom, expressions.int(1))] }
    }

    /// Its value, if that is the same throughout a launch.
    pub fn as_launch(&self) -> Option<Expr> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, atom: Atom) -> Option<Expr> {
        self.terms.iter().find(|term| term.0 == atom).map(|term| term.1)
    }

    /// Its value where an atom is zero.
    #[must_use]
    pub fn without(&self, atom: Atom) -> Self {
        let terms: Vec<_> = self.terms.iter().copied().filter(|term| term.0 != atom).collect();
        Self { constant: self.constant, terms }
    }

    /// With the global id along an axis written as `group * size + local`.
    #[must_use]
    pub fn in_groups(&self, axis: Axis, size: Expr, e: &Expressions) -> Self {
        let [global, local, group] =
            [Id::Global, Id::Local, Id::Group].map(|id| Atom::Id(id, axis));
        let Some(factor) = self.coefficient(global) else { return self.clone() };
        let id = Self::atom(group, e).times(size, e).plus(&Self::atom(local, e), e);
        self.without(global).plus(&id.times(factor, e), e)
    }

    #[must_use]
    pub fn plus(&self, other: &Self, expressions: &Expressions) -> Self {
        let mut terms = self.terms.clone();
        for &(atom, coefficient) in &other.terms {
            match terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) => terms[at].1 = polynomial::add(expressions, terms[at].1, coefficient),
                Err(at) => terms.insert(at, (atom, coefficient)),
            }
        }
        terms.retain(|term| expressions.constant(term.1) != Some(0));
        Self { constant: polynomial::add(expressions, self.constant, other.constant), terms }
    }

    #[must_use]
    pub fn minus(&self, other: &Self, expressions: &Expressions) -> Self {
        let negated = other.times(expressions.int(-1), expressions);
        self.plus(&negated, expressions)
    }

    #[must_use]
    pub fn times(&self, factor: Expr, expressions: &Expressions) -> Self {
        let mut terms = self.terms.clone();
        for term in &mut terms {
            term.1 = polynomial::mul(expressions, term.1, factor);
        }
        terms.retain(|term| expressions.constant(term.1) != Some(0));
        Self { constant: polynomial::mul(expressions, self.constant, factor), terms }
    }

    /// Every value that it takes, if it has only ids, coordinates, and loops that `trips` can count.
    pub fn sweep(
        &self,
        function: &Function,
        mut trips: impl FnMut(LoopId) -> Option<Expr>,
    ) -> Option<Sweep> {
        let e = &function.expressions;
        self.sweep_over(e, &mut |atom| match atom {
            Atom::Id(id, axis) => Some(AtomValues::below(function.id_count(id, axis))),
            Atom::Iteration(repeat) => trips(repeat).map(AtomValues::below),
            Atom::Opaque(value) => {
                let [first, last] = coordinate_ends(function, value)?;
                let count = polynomial::add(e, polynomial::sub(e, last, first), 1);
                Some(AtomValues { first: Some(first), count: e.calc(ScalarOp::SMax, count, 0) })
            }
        })
    }

    /// Every value that it takes, if `values` knows those of each atom.
    pub fn sweep_over(
        &self,
        e: &Expressions,
        values: &mut dyn FnMut(Atom) -> Option<AtomValues>,
    ) -> Option<Sweep> {
        let mut sweep = Sweep { constant: self.constant, terms: Vec::new() };
        for &(atom, coefficient) in &self.terms {
            let AtomValues { first, count } = values(atom)?;
            if let Some(first) = first {
                let skipped = polynomial::mul(e, first, coefficient);
                sweep.constant = polynomial::add(e, sweep.constant, skipped);
            }
            sweep.terms.push((coefficient, count));
        }
        Some(sweep)
    }

    /// Computes it. Its atoms must be ids, or values of the function under construction.
    pub fn emit(&self, b: &mut Builder) -> Value {
        let terms = self.terms.iter().map(|&(atom, factor)| {
            let value = match atom {
                Atom::Id(id, axis) => b.id(id, axis),
                other => other.opaque().expect("a function under construction shows no loops"),
            };
            let factor = b.launch(factor);
            b.mul(value, factor)
        });
        let terms: Vec<_> = terms.collect();
        let constant = b.launch(self.constant);
        terms
            .into_iter()
            .chain([constant])
            .reduce(|sum, term| b.add(sum, term))
            .expect("it has a constant")
    }
}

/// The consecutive values that an atom takes.
pub struct AtomValues {
    /// `None` if they start at zero.
    pub first: Option<Expr>,
    pub count: Expr,
}

impl AtomValues {
    pub fn below(count: Expr) -> Self {
        Self { first: None, count }
    }
}

/// The first and the last value of a [`Lane::Coordinate`].
pub fn coordinate_ends(function: &Function, value: Value) -> Option<[Expr; 2]> {
    let (Op::Lane(Lane::Coordinate), &[_, first, last]) =
        (function[value].op, &function[value].args[..])
    else {
        return None;
    };
    Some([function.expression(first)?, function.expression(last)?])
}
