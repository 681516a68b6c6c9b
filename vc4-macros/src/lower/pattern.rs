//! Tests patterns and binds their variables.

use vc4_core::builtins::Folding;
use vc4_core::ir::{ScalarOp, Value};

use super::control::Join;
use super::place::RustPlace;
use super::{Flow, Leaves, Lowerer};
use crate::tree::{Expr, Local, Pat, PatKind};
use crate::types::Head;

impl Lowerer<'_, '_> {
    pub(super) fn bind_expr(&mut self, pat: &Pat, value: &Expr) -> Flow<()> {
        if let PatKind::Bind { by_ref: false, inner: None, .. } = pat.kind {
            let value = self.expr(value)?;
            return self.bind_value(pat, value);
        }
        let place = self.place(value, borrows_mutably(pat))?;
        self.bind(pat, &place, None)
    }

    pub(super) fn bind_value(&mut self, pat: &Pat, value: Leaves) -> Flow<()> {
        self.at(pat.span);
        if let PatKind::Bind { local, mutable, by_ref: false, inner: None } = pat.kind {
            let place = self.allocate(&pat.ty, value, mutable)?;
            self.define(local, place);
            return Ok(());
        }
        let place = self.allocate(&pat.ty, value, borrows_mutably(pat))?;
        self.bind(pat, &place, None)
    }

    /// Makes the variables of a `let` that has no value yet.
    pub(super) fn declare(&mut self, pat: &Pat) -> Flow<()> {
        self.at(pat.span);
        match &pat.kind {
            PatKind::Bind { local, .. } => {
                let zero = self.zero(&pat.ty)?;
                let place = self.allocate(&pat.ty, zero, true)?;
                self.define(*local, place);
                Ok(())
            }
            PatKind::Parts(parts) => parts.iter().try_for_each(|(_, part)| self.declare(part)),
            PatKind::Slice { front, .. } => front.iter().try_for_each(|part| self.declare(part)),
            _ => Ok(()),
        }
    }

    pub(super) fn define(&mut self, local: Local, place: RustPlace) {
        let locals = &mut self.frame.locals;
        locals.resize(locals.len().max(local + 1), None);
        locals[local] = Some(place);
    }

    /// Goes on where `pat` matches, and elsewhere arrives at `fail`. With no `fail`, it must match.
    pub(super) fn bind(&mut self, pat: &Pat, place: &RustPlace, fail: Option<Join>) -> Flow<()> {
        self.at(pat.span);
        match &pat.kind {
            PatKind::Wild => {}
            PatKind::Bind { local, mutable, by_ref, inner } => {
                inner.iter().try_for_each(|inner| self.bind(inner, place, fail))?;
                let bound = if *by_ref {
                    self.allocate(&pat.ty.reference(false), place.clone().borrow(), false)?
                } else {
                    let value = self.load(place, &pat.ty)?;
                    self.allocate(&pat.ty, value, *mutable)?
                };
                self.define(*local, bound);
            }
            PatKind::Parts(parts) => {
                for (position, part) in parts {
                    let place = self.part(place, &pat.ty, *position)?;
                    self.bind(part, &place, fail)?;
                }
            }
            PatKind::Slice { front, back, exact } => {
                self.bind_elements(pat, [front, back], *exact, place, fail)?;
            }
            PatKind::Deref(inner) => {
                let reference = self.load(place, &pat.ty)?;
                self.bind(inner, &self.dereference(&reference)?, fail)?;
            }
            PatKind::Tests(_) | PatKind::Or(_) => {
                if let Some(fail) = fail {
                    let matches = self.matches(pat, place)?;
                    self.require(matches, fail, Vec::new());
                }
            }
        }
        Ok(())
    }

    /// Whether a pattern that binds nothing matches.
    fn matches(&mut self, pat: &Pat, place: &RustPlace) -> Flow<Value> {
        let (mut outcome, combine) = match pat.kind {
            PatKind::Or(_) => (self.b.bool(false), ScalarOp::Or),
            _ => (self.b.bool(true), ScalarOp::And),
        };
        match &pat.kind {
            PatKind::Tests(tests) => {
                let value = self.load(place, &pat.ty)?;
                for (how, bound) in tests {
                    let bound = self.expr(bound)?;
                    let holds = self.compare_values(*how, &pat.ty, &value, &bound)?;
                    outcome = self.b.fold(combine, outcome, holds);
                }
            }
            PatKind::Or(cases) => {
                for case in cases {
                    let holds = self.matches(case, place)?;
                    outcome = self.b.fold(combine, outcome, holds);
                }
            }
            _ => {
                let no = super::val([self.b.bool(false)]);
                let result = self.join(|this, done| {
                    this.join(|this, fail| {
                        this.bind(pat, place, Some(fail))?;
                        this.arrive(done, super::val([outcome]))
                    })?;
                    Ok(no)
                })?;
                outcome = self.scalar(&result)?;
            }
        }
        Ok(outcome)
    }

    fn bind_elements(
        &mut self,
        whole: &Pat,
        [front, back]: [&[Pat]; 2],
        exact: bool,
        place: &RustPlace,
        fail: Option<Join>,
    ) -> Flow<()> {
        let length = self.length(place, &whole.ty);
        if let (Head::Slice, Some(fail)) = (whole.ty.head(), fail) {
            let needed = self.b.int((front.len() + back.len()) as i32);
            let fits =
                self.b.fold(if exact { ScalarOp::Eq } else { ScalarOp::ULe }, needed, length);
            self.require(fits, fail, Vec::new());
        }
        let back_start = self.b.fold_with(ScalarOp::Sub, length, back.len() as i128);
        for (pats, start) in [(front, self.b.int(0)), (back, back_start)] {
            for (position, pat) in pats.iter().enumerate() {
                let index = self.b.fold_with(ScalarOp::Add, start, position as i128);
                let element = self.element(place, &whole.ty, index)?;
                self.bind(pat, &element, fail)?;
            }
        }
        Ok(())
    }
}

/// Whether a binding may borrow from the matched value itself, so that it may change it.
pub(super) fn borrows_mutably(pat: &Pat) -> bool {
    match &pat.kind {
        PatKind::Bind { by_ref, inner, .. } => {
            *by_ref || inner.as_deref().is_some_and(borrows_mutably)
        }
        PatKind::Parts(parts) => parts.iter().any(|(_, part)| borrows_mutably(part)),
        PatKind::Slice { front, back, .. } => front.iter().chain(back).any(borrows_mutably),
        _ => false,
    }
}
