//! Counts the depth and the amount of inference and evaluation against the [limits](crate::limits).

use proc_macro2::Span;

use super::ModuleFacts;
use crate::error::{Error, Result, refuse};
use crate::limits::{DEPTH, EVALUATED, INFERRED, PARTS_PER_STEP, TYPE_DEPTH, TYPE_PARTS};
use crate::types::Ty;

#[derive(Default)]
pub struct WorkDone {
    depth: usize,
    inferred: usize,
    evaluated: usize,
}

impl WorkDone {
    pub(super) fn is_outermost(&self) -> bool {
        self.depth == 0
    }
}

impl ModuleFacts<'_> {
    /// Starts the count for another kernel.
    pub fn renew_limits(&mut self) {
        if self.overrun.is_none() {
            self.spent = WorkDone::default();
        }
    }

    /// Notes that a limit on work is passed. Inference goes on after errors, and would meet this one
    /// at every step, so it is reported once, at the end.
    pub fn give_up<T>(&mut self, span: Span, message: String) -> Result<T> {
        self.overrun.get_or_insert_with(|| Error::new(span, message));
        Err(Error::default())
    }

    pub(super) fn spend_on_inference(&mut self, steps: usize, span: Span) -> Result<()> {
        self.spent.inferred += steps;
        if self.spent.inferred <= INFERRED {
            return Ok(());
        }
        let limit = format!("over {INFERRED} expressions and types");
        self.give_up(span, format!("this kernel has {limit}; use loops, or split it in two"))
    }

    pub(super) fn spend_on_evaluation(&mut self, steps: usize, span: Span) -> Result<()> {
        self.spent.evaluated = self.spent.evaluated.saturating_add(steps);
        if self.spent.evaluated <= EVALUATED {
            return Ok(());
        }
        let advice = "compute them on the CPU and pass them as a buffer";
        self.give_up(span, format!("this kernel's constants take over {EVALUATED} steps; {advice}"))
    }

    /// Counts an expression or a path that has this type.
    pub(super) fn spend_on_type(&mut self, ty: &Ty, span: Span) -> Result<()> {
        let Some(parts) = ty.parts_within(TYPE_PARTS, TYPE_DEPTH) else {
            let limit = format!("has over {TYPE_PARTS} parts or {TYPE_DEPTH} levels");
            return refuse(span, format!("this type {limit}, too many for a kernel; use arrays"));
        };
        self.spend_on_inference(1 + parts / PARTS_PER_STEP, span)
    }

    /// Counts one level of nesting around `work`.
    pub(super) fn nested<T>(
        &mut self,
        span: Span,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.descend(|| span)?;
        let result = work(self);
        self.ascend();
        result
    }

    pub(super) fn descend(&mut self, span: impl FnOnce() -> Span) -> Result<()> {
        if self.spent.depth == DEPTH {
            let advice = "split it up with `let`, and check that it does not refer to itself";
            return refuse(span(), format!("this is nested more than {DEPTH} deep; {advice}"));
        }
        self.spent.depth += 1;
        Ok(())
    }

    pub(super) fn ascend(&mut self) {
        self.spent.depth -= 1;
    }
}
