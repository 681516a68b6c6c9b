//! Drops the tests that keep a store inside its buffer, where the launch can make them instead.
//!
//! ```text
//! if y * w + x < out.len() { store out[y * w + x] }    =>    store out[y * w + x]
//! ```
//!
//! Rust's stores come with such a test. Without it they are made by every item, and so can fuse.

use cranelift_entity::EntitySet;

use super::survey::Survey;
use super::{Assumptions, Space};
use crate::ir::{Function, If, Node, Rewrite, Rewriter, Value, rewrite};

pub(super) fn opt_stores_in_range(
    function: Function,
    space: &Space,
    assumptions: &mut Assumptions,
) -> Function {
    let e = &function.expressions;
    let (survey, mut stores) = (Survey::of(&function, e), EntitySet::new());
    for (site, elements) in &survey.tested_indices {
        if survey.assume_in_bounds(site, (1, *elements), space, e, assumptions) {
            stores.insert(site.value);
        }
    }
    if stores.is_empty() { function } else { rewrite(&function, &mut Untested(stores)) }
}

/// Inlines the bodies that hold these stores.
struct Untested(EntitySet<Value>);

impl Rewrite for Untested {
    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let is_in_range =
            |node: &Node| matches!(*node, Node::Inst(value) if self.0.contains(value));
        if branch.then.nodes.iter().any(is_in_range) {
            rewriter.inline(self, &branch.then)
        } else {
            rewriter.copy_if(self, branch)
        }
    }
}
