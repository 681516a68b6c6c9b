//! `once-a-group`: has a group's first item run a loop over local memory that all its items would repeat.
//!
//! ```text
//! total = loop over sums     =>    if local_id == 0 { store shared, loop over sums }
//! out[i] = x / total               barrier; out[i] = x / load shared
//! ```
//!
//! Needs: the structured form. It only looks at loops that every item gets to.

use super::guards;
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::conditions::facts_on;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::sites::{Site, sites};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{contains, contains_loop};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Function, Id, Memory, Node, Op, RegionKind, Rewriter, ScalarOp, Type};

/// `None` if there is no such loop.
pub fn opt_once_a_group(function: &Function) -> Option<Function> {
    let (same, mut affines) = (Uniformity::in_group(function), Affines::new(function));
    // Stores that only some of a group's items make already spare the others the loop.
    let is_for_all = |site: &Site| {
        let mut guards = guards::among(&facts_on(function, &site.path), &mut affines).into_iter();
        let is_local = |term: &(Atom, _)| matches!(term.0, Atom::Id(Id::Local, _));
        matches!(site.op, Op::Atomic(..)) || !guards.any(|it| it.moving.terms.iter().any(is_local))
    };
    let mut effects = sites(function);
    effects.retain(|site| !site.is_load());
    effects.retain(is_for_all);
    let inputs = effects.iter().flat_map(|site| site.inputs(function));
    let needed = Dependencies::of(function).reach(inputs, |_| false);
    let is_repeated = |node: &Node| {
        let (nodes, mut results) = (std::slice::from_ref(node), node.results().iter().copied());
        contains_loop(nodes)
            && contains(function, nodes, |op| op.region().is_some_and(|it| function.is_local(it)))
            && !contains(function, nodes, Op::has_effect)
            && results.clone().all(|it| same.is_uniform(it) && function.ty(it) != Type::BOOL)
            && results.any(|it| needed.contains(it))
    };
    function.nodes().iter().any(is_repeated).then_some(())?;

    let mut rewriter = Rewriter::new(function);
    for node in function.nodes() {
        if is_repeated(node) {
            share(&mut rewriter, node);
        } else {
            rewriter.nodes(&mut (), std::slice::from_ref(node));
        }
    }
    Some(rewriter.new.finish())
}

fn share(rewriter: &mut Rewriter, node: &Node) {
    let (b, results) = (&mut rewriter.new, node.results());
    let bytes = WORD_BYTES * results.len() as u32;
    let memory = Memory::words(b.region("a group's result", RegionKind::Local { bytes }));
    let places: Vec<_> =
        (0..bytes as i32).step_by(WORD_BYTES as usize).map(|at| b.int(at)).collect();
    let index = b.linear_id(Id::Local);
    let is_first = b.op_with(ScalarOp::Eq, index, 0);
    let open = b.begin_if(is_first, None);
    rewriter.nodes(&mut (), std::slice::from_ref(node));
    for (&result, &place) in results.iter().zip(&places) {
        let value = rewriter.value(result);
        rewriter.new.effect(Op::Store(memory), &[place, value]);
    }
    let b = &mut rewriter.new;
    b.end_if(open, Vec::new(), Vec::new());
    b.effect(Op::Barrier, &[]);
    for (&result, &place) in results.iter().zip(&places) {
        let value = rewriter.new.inst(Op::Load(memory), rewriter.old.ty(result), &[place]);
        rewriter.bind(result, value);
    }
}
