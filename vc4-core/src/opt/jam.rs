//! `jam`: makes one of neighbouring short loops that run equally often and do not depend on one another.
//!
//! ```text
//! a = loop k { s += w[k] * x[k] }           a, b = loop k { s += w[k] * x[k]; t += w[k] * y[k] }
//! b = loop k { t += w[k] * y[k] }     =>
//! ```
//!
//! Unrolling an outer loop leaves such copies of an inner one. Together they share their loads.
//!
//! Needs and leaves: the structured form, simplified. Only loops without effects are jammed.

use cranelift_entity::EntitySet;

use crate::analysis::affine::Affines;
use crate::analysis::loops::carried;
use crate::analysis::uniformity::written_regions;
use crate::analysis::uses::{can_repeat, contains, contains_loop, for_each_operand};
use crate::cost::size::cost;
use crate::ir::{Function, Loop, Node, Region, for_each_node};

/// The most that a jammed body may cost, and carry besides its counters.
const MAX_BODY: u32 = 160;
const MAX_CARRIED: usize = 16;
/// Longer loops would walk more rows at once than the caches hold.
const MAX_TRIPS: u64 = 32;

/// `None` if there are no such loops.
pub fn opt_jam(function: &Function) -> Option<Function> {
    if !contains_loop(function.nodes()) {
        return None;
    }
    let mut pass =
        Jammer { affines: Affines::new(function), written: written_regions(function), jams: 0 };
    let nodes = pass.nodes(function.nodes());
    (pass.jams > 0).then(|| {
        let mut jammed = function.clone();
        *jammed.nodes_mut() = nodes;
        jammed
    })
}

struct Jammer<'a> {
    affines: Affines<'a>,
    written: EntitySet<Region>,
    jams: u32,
}

/// A loop that is held back for others to join.
struct Open {
    repeat: Box<Loop>,
    trips: u64,
    carried: usize,
}

impl Jammer<'_> {
    fn nodes(&mut self, nodes: &[Node]) -> Vec<Node> {
        let function = self.affines.function;
        let (mut done, mut open) = (Vec::with_capacity(nodes.len()), None::<Open>);
        for node in nodes {
            let next = self.open(node);
            let is_free = open.as_ref().is_some_and(|open| self.may_pass(node, &open.repeat));
            match (&mut open, next) {
                (Some(open), Some(next)) if is_free && open.has_room(function, &next) => {
                    open.take(next);
                    self.jams += 1;
                }
                (_, None) if is_free && matches!(node, Node::Inst(_)) => done.push(node.clone()),
                (_, next) => {
                    let is_held = next.is_some();
                    done.extend(std::mem::replace(&mut open, next).map(|it| Node::Loop(it.repeat)));
                    if !is_held {
                        let mut node = node.clone();
                        node.bodies_mut().for_each(|body| body.nodes = self.nodes(&body.nodes));
                        done.push(node);
                    }
                }
            }
        }
        done.extend(open.map(|it| Node::Loop(it.repeat)));
        done
    }

    fn open(&mut self, node: &Node) -> Option<Open> {
        let (function, Node::Loop(repeat)) = (self.affines.function, node) else { return None };
        (!contains_loop(&repeat.body.nodes) && self.only_computes(node)).then_some(())?;
        let (e, trips) = (&function.expressions, self.affines.trips(repeat)?);
        let is_sure = trips.exact && e.constant(trips.valid) == Some(1);
        let trips = e.constant(trips.count).filter(|&count| is_sure && count <= MAX_TRIPS)?;
        let carried = carried(function, repeat).len();
        Some(Open { repeat: repeat.clone(), trips, carried })
    }

    fn only_computes(&self, node: &Node) -> bool {
        let is_fixed = |op| !can_repeat(op, &self.written);
        !contains(self.affines.function, std::slice::from_ref(node), is_fixed)
    }

    /// Whether a node may run before a loop that it follows.
    fn may_pass(&self, node: &Node, repeat: &Loop) -> bool {
        let mut depends = false;
        for_each_node(std::slice::from_ref(node), &mut |node| {
            for_each_operand(self.affines.function, node, |operand| {
                depends |= repeat.results.contains(&operand);
            });
        });
        !depends && self.only_computes(node)
    }
}

impl Open {
    fn has_room(&self, function: &Function, other: &Self) -> bool {
        let size = |open: &Self| cost(function, &open.repeat.body.nodes);
        (self.trips, self.repeat.kind) == (other.trips, other.repeat.kind)
            && self.carried + other.carried <= MAX_CARRIED
            && size(self) + size(other) <= MAX_BODY
    }

    fn take(&mut self, Self { repeat: other, carried, .. }: Self) {
        let Loop { params, inits, body, results, .. } = *other;
        self.repeat.params.extend(params);
        self.repeat.inits.extend(inits);
        self.repeat.body.nodes.extend(body.nodes);
        self.repeat.body.yields.extend(body.yields);
        self.repeat.results.extend(results);
        self.carried += carried;
    }
}
