//! Makes one of counters that stay a launch value apart, as those of points side by side do.
//!
//! ```text
//! loop p = a, q = a + n { ...; yield p + 4, q + 4 }    =>    loop p = a { q = p + n; ...; yield p + 4 }
//! ```
//!
//! Needs and leaves: the structured form, simplified.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::affine::Affines;
use crate::analysis::loops::counters;
use crate::ir::{
    Expr, Function, Loop, Node, Rewrite, Rewriter, Value, for_each_node, polynomial, rewrite,
};

/// `None` if there are no such counters.
pub fn opt_merge_counters(function: &Function) -> Option<Function> {
    let (mut affines, mut followers, mut found) =
        (Affines::new(function), SecondaryMap::new(), false);
    for_each_node(function.nodes(), &mut |node| {
        let Node::Loop(repeat) = node else { return };
        let mut leaders = FxHashMap::default();
        for counter in counters(function, repeat) {
            let init = affines.of(counter.init);
            let (leader, start) = *leaders
                .entry((counter.step, init.terms))
                .or_insert((counter.index, init.constant));
            if leader != counter.index {
                let distance = polynomial::sub(&function.expressions, init.constant, start);
                (followers[counter.param], found) = (Some((leader, distance)), true);
            }
        }
    });
    found.then(|| super::without_dead_code(rewrite(function, &mut Followers(followers))))
}

/// For a parameter, the index of the one that it follows, and by how much.
struct Followers(SecondaryMap<Value, Option<(usize, Expr)>>);

impl Followers {
    fn follow(&self, rewriter: &mut Rewriter, repeat: &Loop, mut values: Vec<Value>) -> Vec<Value> {
        for (index, &param) in repeat.params.iter().enumerate() {
            if let Some((leader, distance)) = self.0[param] {
                let distance = rewriter.new.launch(distance);
                values[index] = rewriter.new.add(values[leader], distance);
            }
        }
        values
    }
}

impl Rewrite for Followers {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let open = rewriter.open_loop(repeat, &[]);
        let seen = self.follow(rewriter, repeat, open.params.clone());
        rewriter.bind_all(&repeat.params, &seen);
        let yields = rewriter.inline(self, &repeat.body);
        let results = rewriter.close_loop(repeat, open, yields);
        self.follow(rewriter, repeat, results)
    }
}
