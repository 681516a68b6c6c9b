//! Branches, loops, jumps and checks.

use std::rc::Rc;

use vc4_core::binary::{Format, Reporting};
use vc4_core::builtins::Folding;
use vc4_core::ir::{Block, ScalarOp, Value};

use super::{Flow, Leaf, Leaves, Lowerer, LoweringStop};
use crate::tree::{Arm, Expr, ExprKind, Label, Stmt};

/// A path that has reached a join: the block that it ends in, still open, and its value.
pub struct Arrival(Block, Leaves);

/// A point where paths meet.
#[derive(Clone, Copy)]
pub struct Join(usize);

/// Where a label's `break` and `continue` go.
#[derive(Clone)]
pub struct JumpTarget {
    label: Label,
    leave: Join,
    next: Join,
}

impl Lowerer<'_, '_> {
    /// Runs `paths`, each of which arrives at the join or diverges, and goes on from the join.
    pub(super) fn join(&mut self, paths: impl FnOnce(&mut Self, Join) -> Flow) -> Flow {
        let (join, span) = (Join(self.joins.len()), self.b.span);
        self.joins.push(Vec::new());
        let end = paths(self, join);
        self.close_join(join, end, span)
    }

    fn close_join(&mut self, join: Join, end: Flow, span: vc4_core::diagnostic::Span) -> Flow {
        self.end_path(join, end)?;
        self.b.span = span;
        let mut arrivals = self.joins.pop().unwrap_or_default();
        if arrivals.len() < 2 {
            let Arrival(block, value) = arrivals.pop().ok_or(LoweringStop::Diverged)?;
            self.b.switch_to(block);
            return Ok(value);
        }
        let mut merged = arrivals[0].1.clone();
        if arrivals.iter().any(|Arrival(_, value)| value.len() != merged.len()) {
            return self.ill_typed();
        }
        let differs =
            |&at: &usize| arrivals.iter().any(|Arrival(_, v)| !is_same(&v[at], &merged[at]));
        let mut variables: Vec<_> =
            (0..merged.len()).filter(differs).map(|at| (at, None)).collect();
        let meeting = self.b.new_block();
        for Arrival(block, value) in &arrivals {
            self.b.switch_to(*block);
            for (at, variable) in &mut variables {
                let leaf = self.materialise(&value[*at])?;
                let variable = *variable.get_or_insert_with(|| self.b.variable(self.b.ty(leaf)));
                self.b.set(variable, leaf);
            }
            self.b.jump(meeting);
        }
        self.b.switch_to(meeting);
        for (at, variable) in variables {
            merged[at] = variable.map_or(merged[at].clone(), |each| Leaf::Ir(self.b.get(each)));
        }
        Ok(merged)
    }

    /// Runs `path` and, unless it diverges, takes its value to `join`.
    pub(super) fn path_to(&mut self, join: Join, path: impl FnOnce(&mut Self) -> Flow) -> Flow<()> {
        let end = path(self);
        self.end_path(join, end)
    }

    fn end_path(&mut self, join: Join, end: Flow) -> Flow<()> {
        match end.and_then(|value| self.arrive::<()>(join, value)) {
            Err(LoweringStop::Error(error)) => Err(LoweringStop::Error(error)),
            _ => Ok(()),
        }
    }

    pub(super) fn arrive<T>(&mut self, join: Join, value: Leaves) -> Flow<T> {
        self.joins[join.0].push(Arrival(self.b.current_block(), value));
        Err(LoweringStop::Diverged)
    }

    /// Goes on where `condition` holds, and gives the block where it does not.
    pub(super) fn fork(&mut self, condition: Value) -> Block {
        let (then, otherwise) = (self.b.new_block(), self.b.new_block());
        self.b.branch(condition, then, otherwise);
        self.b.switch_to(then);
        otherwise
    }

    /// Goes on where `condition` holds; elsewhere arrives at `otherwise` with `value`.
    pub(super) fn require(&mut self, condition: Value, otherwise: Join, value: Leaves) {
        let block = self.fork(condition);
        self.joins[otherwise.0].push(Arrival(block, value));
    }

    pub(super) fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow,
        otherwise: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.join(|this, join| {
            let block = this.fork(condition);
            this.path_to(join, then)?;
            this.b.switch_to(block);
            otherwise(this)
        })
    }

    pub(super) fn when(
        &mut self,
        holds: Value,
        then: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        self.choose(holds, |this| then(this).map(|()| Vec::new()), |_| Ok(Vec::new())).map(drop)
    }

    /// Repeats `body` until it arrives at the join that it is given.
    pub(super) fn repeat(&mut self, body: impl FnOnce(&mut Self, Join) -> Flow<()>) -> Flow {
        self.join(|this, leave| {
            let header = this.b.new_block();
            this.b.jump(header);
            this.b.switch_to(header);
            body(this, leave)?;
            this.b.jump(header);
            Err(LoweringStop::Diverged)
        })
    }

    /// Runs `body` for `start`, `start + step` and so on, while that compares `below` `end`.
    pub(super) fn count(
        &mut self,
        [start, end]: [Value; 2],
        step: Value,
        below: ScalarOp,
        body: impl FnOnce(&mut Self, Value) -> Flow<()>,
    ) -> Flow<()> {
        let (counter, span) = (self.variable(start), self.b.span);
        let result = self.repeat(|this, leave| {
            let index = this.b.get(counter);
            let more = this.b.fold(below, index, end);
            this.require(more, leave, Vec::new());
            body(this, index)?;
            this.b.span = span;
            let next = this.b.fold(ScalarOp::Add, index, step);
            this.b.set(counter, next);
            Ok(())
        });
        result.map(drop)
    }

    pub(super) fn count_to(
        &mut self,
        end: Value,
        body: impl FnOnce(&mut Self, Value) -> Flow<()>,
    ) -> Flow<()> {
        let [zero, one] = [0, 1].map(|value| self.b.like(end, value));
        self.count([zero, end], one, ScalarOp::ULt, body)
    }

    /// Lowers `body` with `label` standing for these joins.
    pub(super) fn labelled(
        &mut self,
        label: Label,
        [leave, next]: [Join; 2],
        body: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.frame.targets.push(JumpTarget { label, leave, next });
        let value = body(self);
        self.frame.targets.pop();
        value
    }

    fn target(&self, label: Label) -> Flow<JumpTarget> {
        let found = self.frame.targets.iter().rfind(|target| target.label == label);
        found.cloned().map_or_else(|| self.ill_typed(), Ok)
    }

    pub(super) fn control(&mut self, expr: &Expr) -> Flow {
        match &expr.kind {
            ExprKind::Block(stmts, tail) => {
                stmts.iter().try_for_each(|stmt| self.statement(stmt))?;
                tail.as_ref().map_or(Ok(Vec::new()), |tail| self.expr(tail))
            }
            ExprKind::Labelled(label, body) => {
                self.join(|this, leave| this.labelled(*label, [leave; 2], |this| this.expr(body)))
            }
            ExprKind::If(condition, then, otherwise) => self.join(|this, done| {
                this.attempt(done, |this, fail| {
                    this.condition(condition, fail)?;
                    this.expr(then)
                })?;
                otherwise.as_ref().map_or(Ok(Vec::new()), |otherwise| this.expr(otherwise))
            }),
            ExprKind::Match(value, arms) => self.match_arms(value, arms),
            ExprKind::Loop(label, body) => self.repeat(|this, leave| {
                let once =
                    |this: &mut Self, next| this.labelled(*label, [leave, next], |t| t.expr(body));
                this.join(once).map(drop)
            }),
            ExprKind::For(label, pat, items, body) => {
                let items = self.sequence(items)?;
                self.at(expr.span);
                self.for_each(&items, |this, item, joins| {
                    this.bind_value(pat, item)?;
                    this.labelled(*label, joins, |this| this.expr(body)).map(drop)
                })?;
                Ok(Vec::new())
            }
            ExprKind::Break(label, value) => {
                let value = self.expr(value)?;
                self.arrive(self.target(*label)?.leave, value)
            }
            ExprKind::Continue(label) => self.arrive(self.target(*label)?.next, Vec::new()),
            ExprKind::Assert { debug_only: true, .. }
                if self.b.function.reporting != Some(Reporting::Immediate) =>
            {
                Ok(Vec::new())
            }
            ExprKind::Assert { condition, message, .. } => {
                let holds = self.scalar_expr(condition)?;
                self.at(expr.span);
                self.check_with_message(holds, message).map(|()| Vec::new())
            }
            ExprKind::Print(stream, message) => self.print(*stream, message).map(|()| Vec::new()),
            ExprKind::Panic(message) => {
                let never = self.b.bool(false);
                self.check_with_message(never, message)?;
                self.b.jump(self.exit);
                Err(LoweringStop::Diverged)
            }
            _ => self.ill_typed(),
        }
    }

    /// Takes the value of `path` to `done`, and goes on from wherever `path` gave up.
    fn attempt(&mut self, done: Join, path: impl FnOnce(&mut Self, Join) -> Flow) -> Flow<()> {
        let failed = self.join(|this, fail| {
            let value = path(this, fail)?;
            this.arrive(done, value)
        });
        failed.map(drop)
    }

    /// Goes on where `condition` holds, with its variables bound, and elsewhere arrives at `fail`.
    fn condition(&mut self, condition: &Expr, fail: Join) -> Flow<()> {
        match &condition.kind {
            ExprKind::And(left, right) if has_let(condition) => {
                self.condition(left, fail)?;
                self.condition(right, fail)
            }
            ExprKind::Matches(pat, value) => {
                let place = self.place(value, super::pattern::borrows_mutably(pat))?;
                self.bind(pat, &place, Some(fail))
            }
            _ => {
                let holds = self.scalar_expr(condition)?;
                self.at(condition.span);
                self.require(holds, fail, Vec::new());
                Ok(())
            }
        }
    }

    fn match_arms(&mut self, value: &Expr, arms: &[Arm]) -> Flow {
        let mutable = arms.iter().any(|arm| super::pattern::borrows_mutably(&arm.pat));
        let place = self.place(value, mutable)?;
        self.join(|this, done| {
            for (position, arm) in arms.iter().enumerate() {
                // rustc has checked that the arms cover every value.
                let is_sure = position + 1 == arms.len() && arm.guard.is_none();
                this.attempt(done, |this, fail| {
                    this.bind(&arm.pat, &place, (!is_sure).then_some(fail))?;
                    arm.guard.iter().try_for_each(|guard| this.condition(guard, fail))?;
                    this.expr(&arm.body)
                })?;
            }
            this.b.jump(this.exit);
            Err(LoweringStop::Diverged)
        })
    }

    fn statement(&mut self, stmt: &Stmt) -> Flow<()> {
        match stmt {
            Stmt::Expr(expr) => self.expr(expr).map(drop),
            Stmt::Let { pat, value: None, .. } => self.declare(pat),
            Stmt::Let { pat, value: Some(value), otherwise: None } => self.bind_expr(pat, value),
            Stmt::Let { pat, value: Some(value), otherwise: Some(otherwise) } => {
                let place = self.place(value, super::pattern::borrows_mutably(pat))?;
                let bound = self.join(|this, done| {
                    this.attempt(done, |this, fail| {
                        this.bind(pat, &place, Some(fail)).map(|()| vec![])
                    })?;
                    this.expr(otherwise)
                });
                bound.map(drop)
            }
        }
    }

    /// If checks are on, reports `message` for an item where the condition is false.
    pub(super) fn check(&mut self, message: &str, condition: impl FnOnce(&mut Self) -> Value) {
        self.check_with(|| Format::text(message), &[], condition);
    }

    /// The same for a message with places, which `words` fill.
    pub(super) fn check_with(
        &mut self,
        message: impl FnOnce() -> Format,
        words: &[Value],
        condition: impl FnOnce(&mut Self) -> Value,
    ) {
        if self.b.function.reporting.is_some() {
            let holds = condition(self);
            if self.known(holds) != Some(1) {
                self.b.check(message(), holds, words);
            }
        }
    }
}

fn has_let(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::And(left, right) => has_let(right) || has_let(left),
        kind => matches!(kind, ExprKind::Matches(..)),
    }
}

fn is_same(a: &Leaf, b: &Leaf) -> bool {
    match (a, b) {
        (Leaf::Ir(a), Leaf::Ir(b)) => a == b,
        (Leaf::Ref(a), Leaf::Ref(b)) => Rc::ptr_eq(a, b),
        (Leaf::Closure(a), Leaf::Closure(b)) => Rc::ptr_eq(a, b),
        (Leaf::Iterator(a), Leaf::Iterator(b)) => Rc::ptr_eq(a, b),
        _ => false,
    }
}
