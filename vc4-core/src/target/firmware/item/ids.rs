//! Gives group and local ids to a kernel whose groups share nothing.
//!
//! Such a kernel runs 16 items to a batch whatever its group size, so only global ids exist.
//! `group * size + local` is taken for one; other uses divide by the group size.

use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::uses::contains;
use crate::ir::ScalarOp::Add;
use crate::ir::{Axis, Expr, Function, Id, Op, Rewrite, Rewriter, Value, rewrite};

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
            Op::Scalar(Add) => match in_global_ids(old, &self.0.of(value)) {
                Some(form) => form.emit(b),
                None => rewriter.copy_inst(value),
            },
            _ => rewriter.copy_inst(value),
        }
    }
}

/// A form that has group and local ids, and only as parts of global ones, written with those.
fn in_global_ids(function: &Function, form: &Affine) -> Option<Affine> {
    let (e, mut form, mut changed) = (&function.expressions, form.clone(), false);
    for &axis in Axis::ALL {
        let Some(coefficient) = form.coefficient(Atom::Id(Id::Local, axis)) else { continue };
        let [global, group] = [Id::Global, Id::Group].map(|id| Affine::atom(Atom::Id(id, axis), e));
        let before = group.times(function.id_count(Id::Local, axis), e);
        let local = global.minus(&before, e).times(coefficient, e);
        form = form.without(Atom::Id(Id::Local, axis)).plus(&local, e);
        changed = true;
    }
    let is_global = |term: &(Atom, Expr)| matches!(term.0, Atom::Id(Id::Global, _));
    (changed && form.terms.iter().all(is_global)).then_some(form)
}
