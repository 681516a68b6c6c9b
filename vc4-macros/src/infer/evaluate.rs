//! Runs the typed tree of a constant, as rustc does: floats round to nearest, not as on the QPU.
//!
//! `usize` has 32 bits here too. A constant that overflows it is refused, because it would differ
//! from the CPU's. References are taken to be what they refer to, so none may be mutable.

use std::rc::Rc;

use proc_macro2::Span;

use super::Program;
use crate::error::{Error, Result};
use crate::methods::{Arithmetic, ArrayMethod, Builtin, FloatMethod, IntMethod, NumberMethod};
use crate::methods::{Overflow, SliceMethod};
use crate::tree::{Comparison, Constant, Expr, ExprKind, Label, Operator, Pat, PatKind, Stmt};
use crate::types::{Head, Int, Ty};

/// How many expressions and array elements one constant may take.
const MAX_STEPS: usize = 2_000_000;

pub(super) fn evaluate(program: &mut Program, expr: &Expr) -> Result<Constant> {
    let mut evaluator = Evaluator { program, locals: Vec::new(), steps: 0 };
    evaluator.expr(expr).map_err(|stop| match stop {
        Stop::Error(error) => error,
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

enum Stop {
    Break(Label, Constant),
    Continue(Label),
    Error(Error),
}

type Flow<T = Constant> = Result<T, Stop>;

struct Evaluator<'p, 'a> {
    program: &'p mut Program<'a>,
    locals: Vec<Constant>,
    steps: usize,
}

fn stop<T>(span: Span, message: impl std::fmt::Display) -> Flow<T> {
    Err(Stop::Error(Error::new(span, message)))
}

fn unsupported<T>(span: Span) -> Flow<T> {
    let advice = "use arithmetic, `if`, `match` and `while`, or pass the value as an argument";
    stop(span, format!("the GPU compiler cannot evaluate this in a constant; {advice}"))
}

fn parts(parts: Vec<Constant>) -> Constant {
    Constant::Parts(Rc::new(parts))
}

impl Evaluator<'_, '_> {
    fn spend(&mut self, steps: usize, span: Span) -> Flow<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            let advice = "compute it on the CPU and pass it as a buffer";
            return stop(span, format!("this constant takes over {MAX_STEPS} steps; {advice}"));
        }
        Ok(())
    }

    fn expr(&mut self, expr: &Expr) -> Flow {
        self.spend(1, expr.span)?;
        self.program.descend(|| expr.span).map_err(Stop::Error)?;
        let value = self.data(expr).transpose().unwrap_or_else(|| self.control(expr));
        self.program.depth -= 1;
        value
    }

    fn data(&mut self, expr: &Expr) -> Flow<Option<Constant>> {
        let (ty, span) = (&expr.ty, expr.span);
        let value = match &expr.kind {
            ExprKind::Constant(Constant::Int(value)) => fit(*value, ty),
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
            ExprKind::Aggregate(given, rest) => Some(self.aggregate(given, rest.as_deref())?),
            ExprKind::Repeat(element) => {
                let (before, length) = (self.steps, ty.length().unwrap_or(0));
                let element = self.expr(element)?;
                self.spend(length.saturating_mul(self.steps - before), span)?;
                Some(parts(vec![element; length]))
            }
            ExprKind::Field(base, position) => part(&self.expr(base)?, *position),
            ExprKind::Index(base, index) => {
                let base = self.expr(base)?;
                part(&base, self.index(index)?)
            }
            ExprKind::Negate(operand) => match self.expr(operand)? {
                Constant::Int(value) => fit(-value, ty),
                Constant::Float(value) => Some(Constant::Float(-value)),
                Constant::Parts(_) => None,
            },
            ExprKind::Not(operand) => match (self.expr(operand)?, ty.int()) {
                (Constant::Int(value), Some(int)) => Some(Constant::Int(int.wrap(!value))),
                (value, _) => Some(truth(value == truth(false))),
            },
            ExprKind::Binary(op, left, right) => {
                binary(*op, &self.expr(left)?, &self.expr(right)?, ty)
            }
            ExprKind::Compare(how, a, b) => {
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

    fn control(&mut self, expr: &Expr) -> Flow {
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
                Err(Stop::Break(target, value)) if target == *label => value,
                other => other?,
            },
            ExprKind::Loop(label, body) => loop {
                match self.expr(body) {
                    Err(Stop::Break(target, value)) if target == *label => break value,
                    Err(Stop::Continue(target)) if target == *label => {}
                    other => _ = other?,
                }
            },
            ExprKind::Break(label, value) => return Err(Stop::Break(*label, self.expr(value)?)),
            ExprKind::Continue(label) => return Err(Stop::Continue(*label)),
            ExprKind::Call(instance, args) => {
                let (body, args) =
                    (self.program.body(instance).map_err(Stop::Error)?, self.all(args)?);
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

    fn all(&mut self, exprs: &[Expr]) -> Flow<Vec<Constant>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn holds(&mut self, condition: &Expr) -> Flow<bool> {
        Ok(self.expr(condition)? == truth(true))
    }

    fn index(&mut self, index: &Expr) -> Flow<usize> {
        match self.expr(index)? {
            Constant::Int(index) => Ok(index as usize),
            _ => unsupported(index.span),
        }
    }

    fn aggregate(&mut self, given: &[(usize, Expr)], rest: Option<&Expr>) -> Flow {
        let mut values = match rest.map(|rest| self.expr(rest)).transpose()? {
            Some(Constant::Parts(rest)) => rest.to_vec(),
            _ => vec![truth(false); given.len()],
        };
        for (position, part) in given {
            let Some(slot) = values.get_mut(*position) else { return unsupported(part.span) };
            *slot = self.expr(part)?;
        }
        Ok(parts(values))
    }

    fn statement(&mut self, stmt: &Stmt) -> Flow<()> {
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

    fn assign(&mut self, op: Option<Operator>, place: &Expr, value: &Expr) -> Flow<()> {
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
        let slot =
            path.iter().rev().fold(self.locals.get_mut(local), |slot, &position| match slot? {
                Constant::Parts(parts) => Rc::make_mut(parts).get_mut(position),
                _ => None,
            });
        let Some(slot) = slot else { return unsupported(place.span) };
        let Some(value) = op.map_or(Some(value.clone()), |op| binary(op, slot, &value, &place.ty))
        else {
            return stop(place.span, format!("this overflows `{}` on the GPU", place.ty));
        };
        *slot = value;
        Ok(())
    }

    fn bind(&mut self, pat: &Pat, value: &Constant) -> Flow<bool> {
        let bind_part = |this: &mut Self, position: usize, pat: &Pat| match part(value, position) {
            Some(part) => this.bind(pat, &part),
            None => unsupported(pat.span),
        };
        let mut outcomes = Vec::new();
        match &pat.kind {
            PatKind::Wild => {}
            PatKind::Bind { local, inner, .. } => {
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
                    outcomes.push(compare(*how, value, &self.expr(bound)?));
                }
            }
            PatKind::Or(cases) => {
                let cases = cases.iter().map(|case| self.bind(case, value));
                return Ok(cases.collect::<Flow<Vec<_>>>()?.contains(&true));
            }
        }
        Ok(!outcomes.contains(&false))
    }
}

fn truth(value: bool) -> Constant {
    Constant::Int(value.into())
}

fn part(value: &Constant, position: usize) -> Option<Constant> {
    if let Constant::Parts(parts) = value { parts.get(position).cloned() } else { None }
}

/// The value, unless it overflows the type.
fn fit(value: i128, ty: &Ty) -> Option<Constant> {
    ty.int().is_none_or(|int| int.wrap(value) == value).then_some(Constant::Int(value))
}

/// An `f64` has enough bits that rounding twice gives each basic `f32` operation's own result.
fn float(value: f64, ty: &Ty) -> Constant {
    Constant::Float(if ty.head() == Head::F32 { (value as f32).into() } else { value })
}

fn compare(how: Comparison, a: &Constant, b: &Constant) -> bool {
    match how {
        Comparison::Eq => a == b,
        Comparison::Ne => a != b,
        Comparison::Lt => a < b,
        Comparison::Le => a <= b,
        Comparison::Gt => a > b,
        Comparison::Ge => a >= b,
    }
}

fn binary(op: Operator, a: &Constant, b: &Constant, ty: &Ty) -> Option<Constant> {
    match (a, b) {
        (&Constant::Int(a), &Constant::Int(b)) => fit(exact(op, a, b, ty.int())?, ty),
        (&Constant::Float(a), &Constant::Float(b)) => {
            let value = match op {
                Operator::Add => a + b,
                Operator::Sub => a - b,
                Operator::Mul => a * b,
                Operator::Div => a / b,
                Operator::Rem => a % b,
                _ => return None,
            };
            Some(float(value, ty))
        }
        _ => None,
    }
}

/// The result before it is made to fit. Only its low bits are right if a product overflows.
fn exact(op: Operator, a: i128, b: i128, int: Option<Int>) -> Option<i128> {
    let count = || int.filter(|int| (0..int.bits.into()).contains(&b)).map(|_| b);
    Some(match op {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mul => a.wrapping_mul(b),
        Operator::Div => a.checked_div(b)?,
        Operator::Rem => a.checked_rem(b)?,
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        Operator::Shl => int?.wrap(a << count()?),
        Operator::Shr => a >> count()?,
    })
}

fn cast(value: &Constant, to: &Ty) -> Option<Constant> {
    Some(match (value, to.head()) {
        (&Constant::Int(value), Head::Int(int)) => Constant::Int(int.wrap(value)),
        (&Constant::Int(value), Head::F32) => Constant::Float((value as f32).into()),
        (&Constant::Int(value), Head::F64) => Constant::Float(value as f64),
        (&Constant::Float(value), Head::Int(int)) => {
            Constant::Int((value as i128).clamp(int.min(), int.max()))
        }
        (&Constant::Float(value), Head::F32 | Head::F64) => float(value, to),
        _ => return None,
    })
}

/// The methods that tables and sizes are commonly computed with.
fn method(builtin: Builtin, args: &[Constant], receiver: &Ty, ty: &Ty) -> Option<Constant> {
    use Constant::{Float, Int, Parts};
    Some(match (builtin, args) {
        (Builtin::Array(ArrayMethod::Len) | Builtin::Slice(SliceMethod::Len), [Parts(parts)]) => {
            Int(parts.len() as i128)
        }
        (Builtin::FromBits, &[Int(bits)]) if ty.head() == Head::F32 => {
            Float(f32::from_bits(bits as u32).into())
        }
        (Builtin::Arithmetic(Overflow::Wrapping, Arithmetic::Binary(op)), &[Int(a), Int(b)]) => {
            Int(ty.int()?.wrap(exact(op, a, b, ty.int())?))
        }
        (Builtin::Number(NumberMethod::Min), &[Float(a), Float(b)]) => Float(a.min(b)),
        (Builtin::Number(NumberMethod::Max), &[Float(a), Float(b)]) => Float(a.max(b)),
        (Builtin::Float(FloatMethod::Abs), &[Float(a)]) => Float(a.abs()),
        (Builtin::Float(FloatMethod::Recip), &[Float(a)]) => float(a.recip(), ty),
        (Builtin::Float(FloatMethod::Floor), &[Float(a)]) => Float(a.floor()),
        (Builtin::Float(FloatMethod::Round), &[Float(a)]) => Float(a.round()),
        (Builtin::Float(FloatMethod::ToRadians), &[Float(a)]) if ty.head() == Head::F32 => {
            Float((a as f32).to_radians().into())
        }
        (Builtin::Int(method), &[Int(a), ref rest @ ..]) => {
            let b = if let &[Int(b)] = rest { b } else { 0 };
            fit(int_method(method, receiver.int()?, a, b)?, ty)?
        }
        _ => return None,
    })
}

fn int_method(method: IntMethod, int: Int, a: i128, b: i128) -> Option<i128> {
    let bits = int.with_sign(false).wrap(a) as u64;
    let rotated = |count: i128| {
        let (wide, count) = (u128::from(bits), count.rem_euclid(int.bits.into()));
        int.wrap((wide << count | wide >> (i128::from(int.bits) - count)) as i128)
    };
    Some(match method {
        IntMethod::Abs | IntMethod::UnsignedAbs => a.abs(),
        IntMethod::AbsDiff => (a - b).abs(),
        IntMethod::Pow => a.checked_pow(b as u32)?,
        IntMethod::Isqrt => a.checked_isqrt()?,
        IntMethod::Ilog2 => a.checked_ilog2()?.into(),
        IntMethod::RemEuclid => a.checked_rem_euclid(b)?,
        IntMethod::DivCeil => (a + b - 1).checked_div(b)?,
        IntMethod::NextMultipleOf => (a + b - 1).checked_div(b)? * b,
        IntMethod::IsMultipleOf => bits.is_multiple_of(b as u64).into(),
        IntMethod::IsPowerOfTwo => bits.is_power_of_two().into(),
        IntMethod::NextPowerOfTwo => bits.checked_next_power_of_two()?.into(),
        IntMethod::CountOnes => bits.count_ones().into(),
        IntMethod::TrailingZeros => bits.trailing_zeros().min(int.bits).into(),
        IntMethod::LeadingZeros => (bits.leading_zeros() + int.bits - u64::BITS).into(),
        IntMethod::ReverseBits => int.wrap((bits.reverse_bits() >> (u64::BITS - int.bits)).into()),
        IntMethod::RotateLeft => rotated(b),
        IntMethod::RotateRight => rotated(-b),
        _ => return None,
    })
}
