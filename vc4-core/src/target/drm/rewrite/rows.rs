//! Ends a stage before a loop of stores that use the result of an earlier loop.
//!
//! ```text
//! sum = for k { ... }; for k { store k, x[k] / sum }   =>   sum = for k { ... }; barrier; for k { ... }
//! ```
//!
//! Each of those stores has a pixel, which would otherwise run the earlier loop again.

use super::recurrence::long_row;
use crate::analysis::affine::Affines;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::loops::LoopId;
use crate::analysis::sites::sites;
use crate::analysis::uses::synchronises;
use crate::ir::{Function, Loop, Node, Op, Rewrite, Rewriter, Value, for_each_node};

pub fn cut_before_rows(function: &Function) -> Option<Function> {
    let (sites, dependencies, mut affines) =
        (sites(function), Dependencies::of(function), Affines::new(function));
    let mut loops = Vec::new();
    for_each_node(function.nodes(), &mut |node| match node {
        Node::Loop(repeat) if !synchronises(function, node) => loops.push(&**repeat),
        _ => {}
    });
    let mut rows = Vec::new();
    for store in sites.iter().filter(|site| matches!(site.op, Op::Store(_))) {
        let Some((row, _)) = long_row(store, &mut affines) else { continue };
        let id = LoopId::of(row);
        let Some(place) = loops.iter().position(|&each| LoopId::of(each) == id) else { continue };
        let needed = dependencies.reach(store.inputs(function), |_| false);
        if loops[..place].iter().flat_map(|each| &each.results).any(|&it| needed.contains(it)) {
            rows.push(id);
        }
    }
    rows.first()?;
    let mut rewriter = Rewriter::new(function);
    rewriter.nodes(&mut Cut(rows), function.nodes());
    Some(rewriter.new.finish())
}

struct Cut(Vec<LoopId>);

impl Rewrite for Cut {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if self.0.contains(&LoopId::of(repeat)) {
            rewriter.new.effect(Op::Barrier, &[]);
        }
        rewriter.copy_loop(&mut (), repeat)
    }
}
