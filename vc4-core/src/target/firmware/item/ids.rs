//! Gives group and local ids to a kernel whose groups share nothing.
//!
//! Such a kernel runs 16 items to a batch whatever its group size, so only global ids exist.
//! `group * size + local` is taken for one; other uses divide by the group size.

use super::super::emit::{Emit, IntoValue};
use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::uses::contains;
use crate::ir::ScalarOp::{Add, Mul};
use crate::ir::{Axis, Expr, Expressions, Function, Id, Op, Rewrite, Rewriter, Value, rewrite};

/// `None` if the kernel has none.
pub fn lower_group_ids(function: &Function) -> Option<Function> {
    contains(function, function.nodes(), |op| matches!(op, Op::Id(Id::Local | Id::Group, _)))
        .then(|| rewrite(function, &mut GroupIds(Affines::new(function))))
}

struct GroupIds<'a>(Affines<'a>);

impl Rewrite for GroupIds<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (old, b) = (rewriter.old, &mut rewriter.new);
        match old[value].op {
            Op::Id(id @ (Id::Local | Id::Group), axis) => {
                let global = b.id(Id::Global, axis);
                b.id_from_global(id, axis, global)
            }
            Op::Scalar(Add) => {
                let form = self.0.of(value);
                let Some(terms) = in_global_ids(old, &form, &b.function.expressions) else {
                    return rewriter.copy_inst(value);
                };
                terms.into_iter().fold(form.constant.value(b), |sum, (axis, coefficient)| {
                    let id = b.id(Id::Global, axis);
                    let term = b.emit(Mul, id, coefficient);
                    b.add(term, sum)
                })
            }
            _ => rewriter.copy_inst(value),
        }
    }
}

/// The terms of a form that has group and local ids, and only as parts of global ones.
fn in_global_ids(function: &Function, form: &Affine, e: &Expressions) -> Option<Vec<(Axis, Expr)>> {
    let (mut form, mut changed) = (form.clone(), false);
    for &axis in Axis::ALL {
        let Some(coefficient) = form.coefficient(Atom::Id(Id::Local, axis)) else { continue };
        let [global, group] = [Id::Global, Id::Group].map(|id| Affine::atom(Atom::Id(id, axis), e));
        let before = group.times(function.id_count(Id::Local, axis), e);
        let local = global.minus(&before, e).times(coefficient, e);
        form = form.without(Atom::Id(Id::Local, axis)).plus(&local, e);
        changed = true;
    }
    let global = |&(atom, coefficient): &(Atom, Expr)| match atom {
        Atom::Id(Id::Global, axis) => Some((axis, coefficient)),
        _ => None,
    };
    form.terms.iter().map(global).collect::<Option<Vec<_>>>().filter(|_| changed)
}
