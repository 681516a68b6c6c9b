//! Drops the checks that are proved, and has an item report the first of the others that it fails.
//!
//! An item goes on after a failure, since nothing in the IR traps. It notes the failure in
//! variables and reports it at its end, so a kernel has one report however many checks it makes.
//!
//! Needs: the structured form, with pointers resolved. Leaves: no `Check`.

use cranelift_entity::EntitySet;

use super::variables::lower_variables;
use crate::analysis::affine::Affines;
use crate::analysis::proofs::{Prover, StepId};
use crate::analysis::uses::{contains, contains_barrier};
use crate::interface::{FailedCheck, LOG_BYTES, RecordWord, Reporting};
use crate::ir::words::to_word;
use crate::ir::{
    AtomicOp, Builder, Expr, Function, Loop, Node, Op, RegionKind, Rewrite, Rewriter, ScalarOp,
    Type, Value, Variable,
};

/// Checks that cannot fail in the launches that meet a condition.
pub struct Proved {
    pub checks: EntitySet<Value>,
    pub condition: Expr,
}

/// Each of these includes the checks of the one before.
pub struct Proofs {
    pub always: Proved,
    /// Its condition is necessary: a launch that does not meet it surely fails.
    pub necessary: Option<Proved>,
    /// Its condition is only sufficient: a launch that does not meet it may be sound all the same.
    pub sufficient: Option<Proved>,
}

struct Claim {
    check: Value,
    step: StepId,
    is_exact: bool,
}

pub fn prove_checks(function: &Function) -> Proofs {
    let e = &function.expressions;
    let always = Proved { checks: EntitySet::new(), condition: e.bool(true) };
    let mut proofs = Proofs { always, necessary: None, sufficient: None };
    if !has_checks(function, function.nodes()) {
        return proofs;
    }
    let (mut prover, mut claims) = (Prover::new(function), Vec::new());
    let is_check = |value: Value| matches!(function[value].op, Op::Check(_));
    prover.visit(&is_check, &mut |prover, check, loops| {
        let holds = function[check].args[0];
        let (step, is_exact) = (prover.claim(holds), prover.is_exact(holds, loops));
        claims.push(Claim { check, step, is_exact });
    });
    let (certain, open): (Vec<_>, Vec<_>) =
        claims.into_iter().partition(|claim| prover.always_holds(claim.step));
    proofs.always.checks.extend(certain.iter().map(|claim| claim.check));
    let (exact, mut loose): (Vec<_>, Vec<_>) = open.into_iter().partition(|claim| claim.is_exact);
    if !loose.is_empty() {
        let is_likely = prover.holds_with_room_to_spare(0);
        loose.retain(|claim| is_likely(claim.step));
    }
    let mut extended = |base: &Proved, claims: &[Claim]| {
        let steps: Vec<_> = claims.iter().map(|claim| claim.step).collect();
        let mut checks = base.checks.clone();
        checks.extend(claims.iter().map(|claim| claim.check));
        let condition = e.all([base.condition, prover.condition(&steps)]);
        (!claims.is_empty()).then_some(Proved { checks, condition })
    };
    proofs.necessary = extended(&proofs.always, &exact);
    proofs.sufficient = extended(proofs.necessary.as_ref().unwrap_or(&proofs.always), &loose);
    proofs
}

fn has_checks(function: &Function, nodes: &[Node]) -> bool {
    contains(function, nodes, |op| matches!(op, Op::Check(_)))
}

/// `None` if there are no checks.
pub fn lower_checks(function: &Function, proved: &Proved) -> Option<Function> {
    has_checks(function, function.nodes()).then_some(())?;
    let mut rewriter = Rewriter::new(function);
    let b = &mut rewriter.new;
    let (tag, zero) = (b.variable(Type::I32), b.int(0));
    b.set(tag, zero);
    let affines = Affines::new(function);
    let mut pass = Noting { proved, affines, tag, fields: Vec::new() };
    rewriter.nodes(&mut pass, function.nodes());
    let mut b = rewriter.new;
    if !b.function.failures.is_empty() {
        b.span = function.span;
        pass.report(&mut b);
    }
    Some(lower_variables(b.finish()))
}

struct Noting<'a> {
    proved: &'a Proved,
    affines: Affines<'a>,
    /// Zero, or the number of the item's failure plus one.
    tag: Variable,
    /// The operands of that failure, but for those that the launch knows.
    fields: Vec<Variable>,
}

impl Noting<'_> {
    fn is_sound(&self, b: &mut Builder) -> Value {
        let tag = b.get(self.tag);
        b.op_with(ScalarOp::Eq, tag, 0)
    }

    fn note(&mut self, b: &mut Builder, check: u32, holds: Value, operands: &[Value]) {
        let (is_first, mut fields) = (self.is_sound(b), 0);
        let mut word = |&operand: &Value| {
            if let Some(expr) = b.function.expression(operand) {
                return RecordWord::Launch(expr);
            }
            if self.fields.len() == fields {
                self.fields.push(b.variable(Type::I32));
            }
            let (earlier, operand) = (b.get(self.fields[fields]), to_word(b, operand));
            let kept = b.select(is_first, operand, earlier);
            b.set(self.fields[fields], kept);
            fields += 1;
            RecordWord::Field(fields as u8)
        };
        let failure = FailedCheck { check, operands: operands.iter().map(&mut word).collect() };
        let failures = &mut b.function.failures;
        let number = failures.iter().position(|known| *known == failure).unwrap_or_else(|| {
            failures.push(failure);
            failures.len() - 1
        });
        let (earlier, none, own) = (b.get(self.tag), b.int(0), b.int(number as i32 + 1));
        let own = b.select(holds, none, own);
        let tag = b.select(is_first, own, earlier);
        b.set(self.tag, tag);
    }

    fn report(&self, b: &mut Builder) {
        let verdicts = b.region("verdicts", RegionKind::Verdicts);
        let tag = b.get(self.tag);
        let fields: Vec<_> = self.fields.iter().map(|&field| b.get(field)).collect();
        let has_failed = b.op_with(ScalarOp::Ne, tag, 0);
        let then = b.body(|b| {
            b.report(verdicts, tag, &fields);
            Vec::new()
        });
        b.push_if(has_failed, then, Default::default(), Some(false));
    }

    /// An item that has failed prints no more: it asks the log for nothing, and finds it full.
    fn reserve_if_sound(&self, rewriter: &mut Rewriter, atomic: Value) -> Value {
        let (mut args, b) = (rewriter.args(atomic), &mut rewriter.new);
        let (is_sound, nothing, full) = (self.is_sound(b), b.int(0), b.int(LOG_BYTES as i32));
        args[1] = b.select(is_sound, args[1], nothing);
        let start = b.inst(rewriter.old[atomic].op, Type::I32, &args);
        b.select(is_sound, start, full)
    }

    /// Whether a loop might not end once a check has failed. One that holds a barrier must stay in
    /// step with its group, and one that stores must keep the shape that a shader can turn round.
    fn may_run_away(&mut self, repeat: &Loop) -> bool {
        let (function, nodes) = (self.affines.function, &repeat.body.nodes);
        !contains_barrier(function, nodes)
            && self.affines.trips(repeat).is_none_or(|trips| {
                // Where a check on launch values fails, a count that they give may be vast.
                function.reporting == Some(Reporting::Foreseen)
                    && function.expressions.constant(trips.valid) != Some(1)
                    && !contains(function, nodes, |op| matches!(op, Op::Store(_)))
            })
    }
}

impl Rewrite for Noting<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let check = match rewriter.old[value].op {
            Op::Check(check) => check,
            Op::Atomic(AtomicOp::Add, Some(region)) if rewriter.old.is_log(region) => {
                return self.reserve_if_sound(rewriter, value);
            }
            _ => return rewriter.copy_inst(value),
        };
        if !self.proved.checks.contains(value) {
            let args = rewriter.args(value);
            self.note(&mut rewriter.new, check, args[0], &args[1..]);
        }
        rewriter.new.int(0)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let open = rewriter.open_loop(repeat, &[]);
        let yields = rewriter.inline(self, &repeat.body);
        let (mut again, b) = (rewriter.value(repeat.again), &mut rewriter.new);
        if !b.function.failures.is_empty() && self.may_run_away(repeat) {
            let is_sound = self.is_sound(b);
            again = b.and(again, is_sound);
        }
        b.end_loop(open, yields, again, repeat.kind)
    }
}
