//! Runs the typed tree of a constant, as rustc does: floats round to nearest, not as on the QPU.
//!
//! `usize` has 32 bits here too. A constant that overflows it is refused, because it would differ
//! from the CPU's. References are taken to be what they refer to, so none may be mutable.

use std::rc::Rc;

use proc_macro2::Span;

use super::ModuleFacts;
use super::arithmetic::{binary, cast, compare, fit, float, method};
use crate::error::{Error, Result};
use crate::limits::PARTS_PER_STEP;
use crate::tree::{Constant, Expr, ExprKind, Label, Operator, Pat, PatKind, Stmt};
use crate::types::{Head, Ty};

pub(super) fn evaluate(program: &mut ModuleFacts, expr: &Expr) -> Result<Constant> {
    let mut evaluator = ConstEvaluator { program, locals: Vec::new() };
    evaluator.expr(expr).map_err(|stop| match stop {
        EvaluationStop::Error(error) => error,
        _ => Error::new(expr.span, "a constant cannot jump out of itself"),
    })
}

/// Casts a constant of a known type.
pub(super) fn fold_cast(value: &Expr, to: &Ty) -> Option<Constant> {
    match &value.kind {
        ExprKind::Constant(constant) if value.ty.head() == Head::F64 => cast(constant, to),
        _ => None,
    }
}

enum EvaluationStop {
    Break(Label, Constant),
    Continue(Label),
    Error(Error),
}

type Evaluated<T = Constant> = Result<T, EvaluationStop>;

struct ConstEvaluator<'p, 'a> {
    program: &'p mut ModuleFacts<'a>,
    locals: Vec<Constant>,
}

fn stop<T>(span: Span, message: impl std::fmt::Display) -> Evaluated<T> {
    Err(EvaluationStop::Error(Error::new(span, message)))
}

fn unsupported<T>(span: Span) -> Evaluated<T> {
    let advice = "use arithmetic, `if`, `match` and `while`, or pass the value as an argument";
    stop(span, format!("the GPU compiler cannot evaluate this in a constant; {advice}"))
}

fn parts(parts: Vec<Constant>) -> Constant {
    Constant::Parts(Rc::new(parts))
}

impl ConstEvaluator<'_, '_> {
    fn spend(&mut self, steps: usize, span: Span) -> Evaluated<()> {
        self.program.spend_on_evaluation(steps, span).map_err(EvaluationStop::Error)
    }

    fn expr(&mut self, expr: &Expr) -> Evaluated {
        self.spend(1, expr.span)?;
        self.program.descend(|| expr.span).map_err(EvaluationStop::Error)?;
        let value = self.data(expr).transpose().unwrap_or_else(|| self.control(expr));
        self.program.ascend();
        value
    }

    /// The value of an expression that makes no jump, or `None` if it is of another kind.
    fn data(&mut self, expr: &Expr) -> Evaluated<Option<Constant>> {
        let (ty, span) = (&expr.ty, expr.span);
        let value = match &expr.kind {
            // Literals, variables and references.
            ExprKind::Constant(Constant::Int(value)) => fit(*value, ty),
            ExprKind::Constant(Constant::Passed(_)) => {
                self.program.outside_uses += 1;
                return stop(span, super::outside::NEEDED_EARLY);
            }
            ExprKind::Constant(value) => Some(value.clone()),
            ExprKind::Float(single, _) if ty.head() == Head::F32 => {
                Some(float((*single).into(), ty))
            }
            ExprKind::Float(_, double) => Some(float(*double, ty)),
            ExprKind::Zero if ty.head() == Head::Option => Some(parts(vec![Constant::Int(0)])),
            ExprKind::Local(local) => self.locals.get(*local).cloned(),
            ExprKind::Borrow(_) if ty.head() == (Head::Ref { mutable: true }) => None,
            ExprKind::Borrow(inner) | ExprKind::Deref(inner) | ExprKind::Unsize(inner) => {
                Some(self.expr(inner)?)
            }
            // Aggregates and their parts.
            ExprKind::Aggregate(given, rest) => Some(self.aggregate(given, rest.as_deref())?),
            ExprKind::Repeat(element) => {
                let length = ty.length().unwrap_or(0);
                self.spend(length, span)?;
                Some(parts(vec![self.expr(element)?; length]))
            }
            ExprKind::Field(base, position) => part(&self.expr(base)?, *position),
            ExprKind::Index(base, index) => {
                let base = self.expr(base)?;
                part(&base, self.index(index)?)
            }
            // Operators and methods.
            ExprKind::Negate(operand) => match self.expr(operand)? {
                Constant::Int(value) => fit(-value, ty),
                Constant::Float(value) => Some(Constant::Float(-value)),
                Constant::Parts(_) | Constant::Passed(_) => None,
            },
            ExprKind::Not(operand) => match (self.expr(operand)?, ty.int()) {
                (Constant::Int(value), Some(int)) => Some(Constant::Int(int.wrap(!value))),
                (value, _) => Some(truth(value == truth(false))),
            },
            ExprKind::Binary(op, left, right) => {
                binary(*op, &self.expr(left)?, &self.expr(right)?, ty)
            }
            ExprKind::Compare(how, a, b) => {
                self.spend(elements(&a.ty), span)?;
                Some(truth(compare(*how, &self.expr(a)?, &self.expr(b)?)))
            }
            ExprKind::Cast(operand) => cast(&self.expr(operand)?, ty),
            ExprKind::Builtin(builtin, args) => {
                let receiver = args.first().map_or(ty, |receiver| &receiver.ty);
                let Some(value) = method(*builtin, &self.all(args)?, receiver, ty) else {
                    return unsupported(span);
                };
                Some(value)
            }
            _ => return Ok(None),
        };
        match value {
            Some(value) => Ok(Some(value)),
            None if ty.int().is_some() => stop(
                span,
                format!(
                    "this has no value as a `{ty}` on the GPU, where `usize` has 32 bits; use a wider type"
                ),
            ),
            None => unsupported(span),
        }
    }

    /// The value of a condition, a statement, a branch, a loop, a jump or a call.
    fn control(&mut self, expr: &Expr) -> Evaluated {
        let unit = || parts(Vec::new());
        Ok(match &expr.kind {
            ExprKind::And(a, b) => truth(self.holds(a)? && self.holds(b)?),
            ExprKind::Or(a, b) => truth(self.holds(a)? || self.holds(b)?),
            ExprKind::Matches(pat, value) => {
                let value = self.expr(value)?;
                truth(self.bind(pat, &value)?)
            }
            ExprKind::Assign(op, place, value) => {
                self.assign(*op, place, value).map(|()| unit())?
            }
            ExprKind::Block(stmts, tail) => {
                stmts.iter().try_for_each(|stmt| self.statement(stmt))?;
                tail.as_ref().map_or(Ok(unit()), |tail| self.expr(tail))?
            }
            ExprKind::If(condition, then, _) if self.holds(condition)? => self.expr(then)?,
            ExprKind::If(_, _, Some(otherwise)) => self.expr(otherwise)?,
            // rustc reports the assertions of a constant.
            ExprKind::If(..) | ExprKind::Assert { .. } => unit(),
            ExprKind::Match(value, arms) => {
                let value = self.expr(value)?;
                for arm in arms {
                    if self.bind(&arm.pat, &value)?
                        && arm.guard.as_ref().map_or(Ok(true), |guard| self.holds(guard))?
                    {
                        return self.expr(&arm.body);
                    }
                }
                return unsupported(expr.span);
            }
            ExprKind::Labelled(label, body) => match self.expr(body) {
                Err(EvaluationStop::Break(target, value)) if target == *label => value,
                other => other?,
            },
            ExprKind::Loop(label, body) => loop {
                match self.expr(body) {
                    Err(EvaluationStop::Break(target, value)) if target == *label => break value,
                    Err(EvaluationStop::Continue(target)) if target == *label => {}
                    other => _ = other?,
                }
            },
            ExprKind::Break(label, value) => {
                return Err(EvaluationStop::Break(*label, self.expr(value)?));
            }
            ExprKind::Continue(label) => return Err(EvaluationStop::Continue(*label)),
            ExprKind::Call(instance, args) => {
                let (body, args) =
                    (self.program.body(instance).map_err(EvaluationStop::Error)?, self.all(args)?);
                let caller = std::mem::take(&mut self.locals);
                for (param, arg) in body.params.iter().zip(&args) {
                    self.bind(param, arg)?;
                }
                let result = self.expr(&body.value)?;
                self.locals = caller;
                result
            }
            _ => return unsupported(expr.span),
        })
    }

    fn all(&mut self, exprs: &[Expr]) -> Evaluated<Vec<Constant>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn holds(&mut self, condition: &Expr) -> Evaluated<bool> {
        Ok(self.expr(condition)? == truth(true))
    }

    fn index(&mut self, index: &Expr) -> Evaluated<usize> {
        match self.expr(index)? {
            Constant::Int(index) => Ok(index as usize),
            _ => unsupported(index.span),
        }
    }

    fn aggregate(&mut self, given: &[(usize, Expr)], rest: Option<&Expr>) -> Evaluated {
        let mut values = match rest.map(|rest| self.expr(rest)).transpose()? {
            Some(Constant::Parts(rest)) => rest.to_vec(),
            _ => vec![truth(false); given.iter().map(|(at, _)| at + 1).max().unwrap_or(0)],
        };
        for (position, part) in given {
            let Some(slot) = values.get_mut(*position) else { return unsupported(part.span) };
            *slot = self.expr(part)?;
        }
        Ok(parts(values))
    }

    fn statement(&mut self, stmt: &Stmt) -> Evaluated<()> {
        match stmt {
            Stmt::Expr(expr) => _ = self.expr(expr)?,
            Stmt::Let { pat, value, otherwise } => {
                let value = value.as_ref().map_or(Ok(truth(false)), |value| self.expr(value))?;
                if let (false, Some(otherwise)) = (self.bind(pat, &value)?, otherwise) {
                    self.expr(otherwise)?;
                }
            }
        }
        Ok(())
    }

    fn assign(&mut self, op: Option<Operator>, place: &Expr, value: &Expr) -> Evaluated<()> {
        let (value, mut path, mut base) = (self.expr(value)?, Vec::new(), place);
        let local = loop {
            let (inner, position) = match &base.kind {
                ExprKind::Local(local) => break *local,
                ExprKind::Field(inner, position) => (inner, *position),
                ExprKind::Index(inner, index) => (inner, self.index(index)?),
                _ => return unsupported(base.span),
            };
            path.push(position);
            base = inner;
        };
        let mut copied = 0;
        let slot =
            path.iter().rev().fold(self.locals.get_mut(local), |slot, &position| match slot? {
                Constant::Parts(parts) => {
                    copied += if Rc::strong_count(parts) > 1 { parts.len() } else { 0 };
                    Rc::make_mut(parts).get_mut(position)
                }
                _ => None,
            });
        let Some(slot) = slot else { return unsupported(place.span) };
        let Some(value) = op.map_or(Some(value.clone()), |op| binary(op, slot, &value, &place.ty))
        else {
            return stop(place.span, format!("this overflows `{}` on the GPU", place.ty));
        };
        *slot = value;
        self.spend(copied, place.span)
    }

    fn bind(&mut self, pat: &Pat, value: &Constant) -> Evaluated<bool> {
        let bind_part = |this: &mut Self, position: usize, pat: &Pat| match part(value, position) {
            Some(part) => this.bind(pat, &part),
            None => unsupported(pat.span),
        };
        let mut outcomes = Vec::new();
        match &pat.kind {
            PatKind::Wild => {}
            PatKind::Bind { local, inner, .. } => {
                self.spend(local.saturating_sub(self.locals.len()) / PARTS_PER_STEP, pat.span)?;
                self.locals.resize(self.locals.len().max(local + 1), truth(false));
                self.locals[*local] = value.clone();
                return inner.as_ref().map_or(Ok(true), |inner| self.bind(inner, value));
            }
            PatKind::Deref(inner) => return self.bind(inner, value),
            PatKind::Parts(pats) => {
                for (position, pat) in pats {
                    if !bind_part(self, *position, pat)? {
                        return Ok(false);
                    }
                }
            }
            PatKind::Slice { front, exact: true, .. } if pat.ty.head() == Head::Array => {
                for (position, pat) in front.iter().enumerate() {
                    outcomes.push(bind_part(self, position, pat)?);
                }
            }
            PatKind::Slice { .. } => return unsupported(pat.span),
            PatKind::Tests(tests) => {
                for (how, bound) in tests {
                    self.spend(elements(&pat.ty), pat.span)?;
                    outcomes.push(compare(*how, value, &self.expr(bound)?));
                }
            }
            PatKind::Or(cases) => {
                let cases = cases.iter().map(|case| self.bind(case, value));
                return Ok(cases.collect::<Result<Vec<_>, _>>()?.contains(&true));
            }
        }
        Ok(!outcomes.contains(&false))
    }
}

fn truth(value: bool) -> Constant {
    Constant::Int(value.into())
}

/// How many array elements a value of this type holds, at every depth.
fn elements(ty: &Ty) -> usize {
    match ty.peeled().head() {
        Head::Array => {
            let array = ty.peeled();
            elements(array.inner()).saturating_add(1).saturating_mul(array.length().unwrap_or(0))
        }
        _ if ty.is_scalar() => 0,
        _ => ty.peeled().fields().iter().map(elements).fold(0, usize::saturating_add),
    }
}

fn part(value: &Constant, position: usize) -> Option<Constant> {
    if let Constant::Parts(parts) = value { parts.get(position).cloned() } else { None }
}
