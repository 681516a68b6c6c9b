//! Copies an item's code for several points, which share the control flow that they agree on.
//!
//! ```text
//! a = f(x); loop { s += g(a, k) }; store s   =>   a0 = f(x0); a1 = f(x1)
//!                                                 loop { s0 += g(a0, k); s1 += g(a1, k) }
//!                                                 store (s0, s1)
//! ```
//!
//! Equal loads then become one, the stores fuse, and the scheduler has independent work.

use crate::analysis::uniformity::Uniformity;
use crate::ir::{Builder, Carriers, Function, Node, Rewrite, Rewriter, Spread, Value};

/// What a target says about the points of one lane.
pub trait Points {
    fn builder(&mut self) -> &mut Builder;

    /// Appends some of the item's nodes for one point.
    fn copy(&mut self, point: usize, replica: &mut Replica, nodes: &[Node]);

    /// Whether the points make this instruction together. It then has no result.
    fn is_joint(&self, inst: Value) -> bool;

    fn joint(&mut self, inst: Value, replicas: &mut [Replica]);
}

/// What the item's values have become for one point.
pub struct Replica<'a>(Rewriter<'a>);

impl<'a> Replica<'a> {
    pub fn new(item: &'a Function) -> Self {
        // The builder that all points share is lent to it for each step, in place of this one.
        let spare = Builder::new(Function::new(Default::default(), item.span));
        Self(Rewriter::onto(item, spare))
    }

    pub fn bind(&mut self, old: Value, new: Value) {
        self.0.bind(old, new);
    }

    pub fn value(&mut self, b: &mut Builder, old: Value) -> Value {
        std::mem::swap(b, &mut self.0.new);
        let new = self.0.value(old);
        std::mem::swap(b, &mut self.0.new);
        new
    }

    /// Appends nodes to the builder that `pass` holds. Meanwhile it must use the rewriter's instead.
    pub fn copy<P: Rewrite>(
        &mut self,
        pass: &mut P,
        builder: fn(&mut P) -> &mut Builder,
        nodes: &[Node],
    ) {
        let span = builder(pass).span;
        std::mem::swap(builder(pass), &mut self.0.new);
        self.0.nodes(pass, nodes);
        self.0.new.span = span;
        std::mem::swap(builder(pass), &mut self.0.new);
    }
}

/// Appends the item's code for `count` points. `same` takes as uniform what they agree on.
pub fn side_by_side(item: &Function, count: u32, same: &Uniformity, points: &mut dyn Points) {
    let replicas = (0..count).map(|_| Replica::new(item)).collect();
    SideBySide { item, points, replicas, same }.nodes(item.nodes());
}

struct SideBySide<'a> {
    item: &'a Function,
    points: &'a mut dyn Points,
    replicas: Vec<Replica<'a>>,
    same: &'a Uniformity,
}

impl Spread for SideBySide<'_> {
    fn builder(&mut self) -> &mut Builder {
        self.points.builder()
    }

    /// Between the nodes that they share, the points follow one another, which keeps few values live.
    fn nodes(&mut self, nodes: &[Node]) {
        let mut done = 0;
        for (index, node) in nodes.iter().enumerate() {
            let is_shared = match *node {
                Node::Inst(value) => self.points.is_joint(value),
                _ => node.condition().is_some_and(|condition| self.same.is_uniform(condition)),
            };
            if is_shared {
                self.apart(&nodes[done..index]);
                done = index + 1;
                match node {
                    Node::Inst(value) => self.joint(*value),
                    Node::If(branch) => self.branch(branch),
                    Node::Loop(repeat) => self.repeat(repeat),
                }
            }
        }
        self.apart(&nodes[done..]);
    }

    fn condition(&mut self, old: Value) -> Value {
        self.replicas[0].value(self.points.builder(), old)
    }

    fn spread(&mut self, old: &[Value], [carriers, _]: Carriers) -> Vec<Value> {
        let mut new = Vec::new();
        for (&old, &carrier) in old.iter().zip(carriers) {
            let (copies, b) = (self.copies(carrier), self.points.builder());
            new.extend(self.replicas[..copies].iter_mut().map(|replica| replica.value(b, old)));
        }
        new
    }

    fn bind(&mut self, old: &[Value], [carriers, _]: Carriers, mut new: &[Value]) {
        for (&old, &carrier) in old.iter().zip(carriers) {
            let (own, rest) = new.split_at(self.copies(carrier));
            for (replica, &new) in self.replicas.iter_mut().zip(own.iter().cycle()) {
                replica.bind(old, new);
            }
            new = rest;
        }
    }
}

impl SideBySide<'_> {
    fn apart(&mut self, nodes: &[Node]) {
        for (point, replica) in self.replicas.iter_mut().enumerate() {
            self.points.copy(point, replica, nodes);
        }
    }

    fn joint(&mut self, inst: Value) {
        let span = std::mem::replace(&mut self.points.builder().span, self.item[inst].span);
        self.points.joint(inst, &mut self.replicas);
        self.points.builder().span = span;
    }

    /// How many values stand for one that a shared node carries.
    fn copies(&self, carrier: Value) -> usize {
        if self.same.is_uniform(carrier) { 1 } else { self.replicas.len() }
    }
}
