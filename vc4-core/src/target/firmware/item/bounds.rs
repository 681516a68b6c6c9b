//! Proves accesses in bounds, by conditions that the launch checks.

use crate::analysis::affine::{Affine, Affines, Atom, AtomValues};
use crate::analysis::loops::LoopId;
use crate::analysis::sites::{Scope, Site, reached};
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Add, Or, SLe, SMax, SMin, Sub};
use crate::ir::{Expr, Function, Id, Op, Value};
use crate::stages::Domain;

pub struct BoundsProver<'a> {
    pub affines: Affines<'a>,
    pub domain: &'a Domain,
    pub assumptions: &'a mut Assumptions,
}

impl<'a> BoundsProver<'a> {
    pub fn new(
        function: &'a Function,
        domain: &'a Domain,
        assumptions: &'a mut Assumptions,
    ) -> Self {
        Self { affines: Affines::new(function), domain, assumptions }
    }

    /// Whether the code may rely on every item making this access, and on `bytes` from its address
    /// on lying inside its region.
    pub fn is_inside(&mut self, site: &Site, bytes: u32) -> bool {
        let function = self.affines.function;
        let last = function.expressions.calc(Sub, function.region_length(site.region), bytes);
        let offset = self.affines.of(site.address);
        self.stays_within(&site.path, &offset, last).is_some()
    }

    /// Assumes that every item goes down a path in every iteration, with `value` in `0..=last`.
    pub fn stays_within(&mut self, path: &[Scope], value: &Affine, last: Expr) -> Option<()> {
        let (function, e) = (self.affines.function, &self.affines.function.expressions);
        let reached =
            reached(function, path.iter().copied()).filter(|_| self.assumptions.allowed)?;
        let mut loops = Vec::new();
        for scope in path {
            if let Scope::Loop(repeat) = *scope {
                let trips = self.affines.trips(repeat).filter(|trips| trips.exact)?;
                loops.push((LoopId::of(repeat), trips));
            }
        }
        let sweep = self.domain.sweep(value, e, |atom| match atom {
            Atom::Iteration(id) => {
                Some(AtomValues::below(loops.iter().find(|each| each.0 == id)?.1.count))
            }
            _ => {
                let [first, last] = self.ends(atom.opaque()?)?;
                let count = e.calc(Add, e.calc(Sub, last, first), 1);
                Some(AtomValues { first: Some(first), count })
            }
        })?;
        let within = e.within(sweep, 0, last);
        let safe = e.all(loops.iter().map(|each| each.1.valid).chain([within]));
        self.assumptions.assume(e.calc(Or, safe, e.not(reached))).then_some(())
    }

    /// The least and the greatest value of an id that is shifted and clamped, as at an image's border.
    fn ends(&mut self, value: Value) -> Option<[Expr; 2]> {
        let (function, e) = (self.affines.function, &self.affines.function.expressions);
        let data = &function[value];
        let op = match data.op {
            Op::Id(Id::Global, axis) if self.domain.axes.contains(&axis) => {
                let [first, count] =
                    [self.domain.low, self.domain.extent].map(|it| it[axis as usize]);
                return Some([first, e.calc(Add, first, e.calc(Sub, count, 1))]);
            }
            Op::Scalar(op @ (Add | SMin | SMax)) if !self.domain.linear => op,
            _ => return None,
        };
        let operand = function.expression(data.args[1])?;
        let ends = self.ends(data.args[0])?.map(|end| e.calc(op, end, operand));
        // They are in order unless a sum has wrapped.
        (op != Add || self.assumptions.assume(e.calc(SLe, ends[0], ends[1]))).then_some(ends)
    }
}
