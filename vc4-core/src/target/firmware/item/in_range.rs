//! Drops the tests that keep a store inside its buffer, where the launch can make them instead.
//!
//! ```text
//! if y * w + x < out.len() { store out[y * w + x] }    =>    store out[y * w + x]
//! ```
//!
//! Rust's stores come with such a test. Without it they are made by every item, and so can fuse.

use super::bounds::BoundsProver;
use crate::analysis::sites::{Scope, Site, sites};
use crate::ir::ScalarOp::{Sub, UDiv, ULt, UShr};
use crate::ir::{ExprNode, Function, If, Input, Op, RegionKind, Rewrite, Rewriter, Value, rewrite};

pub fn opt_stores_in_range(mut prover: BoundsProver) -> Option<Function> {
    let sites = sites(prover.affines.function);
    let passing: Vec<_> = sites.iter().filter_map(|site| passing_test(site, &mut prover)).collect();
    (!passing.is_empty()).then(|| rewrite(prover.affines.function, &mut Untested(passing)))
}

/// The `If` just around a store, if it tests an index against the buffer's length and surely passes.
fn passing_test<'a>(store: &Site<'a>, prover: &mut BoundsProver) -> Option<&'a If> {
    let (function, e) = (prover.affines.function, &prover.affines.function.expressions);
    let (Op::Store(_), [outer @ .., Scope::Arm(branch, true)]) = (store.op, &store.path[..]) else {
        return None;
    };
    let test = &function[branch.condition];
    let (Op::Scalar(ULt), &[index, bound]) = (test.op, &test.args[..]) else { return None };
    let elements = function.expression(bound)?;
    let bytes = match &e[elements] {
        ExprNode::Op { op: UShr | UDiv, args, .. } => args[0],
        _ => elements,
    };
    let ExprNode::Input(Input::Length { param }) = e[bytes] else { return None };
    (function.regions[store.region].kind == RegionKind::Param(param)).then_some(())?;
    let index = prover.affines.of(index);
    prover.stays_within(outer, &index, e.calc(Sub, elements, 1)).map(|()| *branch)
}

/// Inlines the first bodies of these branches.
struct Untested<'a>(Vec<&'a If>);

impl Rewrite for Untested<'_> {
    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        match self.0.iter().any(|&passing| std::ptr::eq(passing, branch)) {
            true => rewriter.inline(self, &branch.then),
            false => rewriter.copy_if(self, branch),
        }
    }
}
