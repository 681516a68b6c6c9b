//! Which components of each value are both used and defined.
//!
//! Each component is a vertex, with an edge to those that it is copied or computed from. Use flows
//! along the edges from the effects, and definition against them from whatever is not a copy. Both
//! start from nothing, so the answer is exact for a loop that rotates its components.

use cranelift_entity::EntityRef;

use super::uses::for_each_handover;
use crate::ir::{Function, Node, Op, Value, for_each_node};

pub struct Components {
    /// The vertex of each value's first component.
    first: Vec<usize>,
    used: Vec<bool>,
    defined: Vec<bool>,
}

#[derive(Default)]
struct Edges {
    first: Vec<usize>,
    /// From a component to one that it needs.
    needs: Vec<(usize, usize)>,
    /// From a component to a copy of it.
    copies: Vec<(usize, usize)>,
    roots: Vec<usize>,
    sources: Vec<usize>,
}

impl Components {
    pub fn of(function: &Function) -> Self {
        let (mut edges, mut count) = (Edges::default(), 0);
        for data in function.values.values() {
            edges.first.push(count);
            let end = count + usize::from(data.ty.components);
            use Op::*;
            if !matches!(data.op, Undefined | Param | Result | Collect | Extract(_) | Insert(_)) {
                edges.sources.extend(count..end);
            }
            count = end;
        }
        for_each_node(function.nodes(), &mut |node| edges.add_node(function, node));
        Self {
            used: reach(count, &edges.needs, edges.roots),
            defined: reach(count, &edges.copies, edges.sources),
            first: edges.first,
        }
    }

    /// Whether anything is lost if this component is left undefined.
    pub fn matters(&self, value: Value, component: u8) -> bool {
        let vertex = self.first[value.index()] + usize::from(component);
        self.used[vertex] && self.defined[vertex]
    }
}

impl Edges {
    fn add_node(&mut self, function: &Function, node: &Node) {
        if let Node::Inst(value) = node {
            return self.add_inst(function, *value);
        }
        self.roots.extend(node.condition().map(|condition| self.vertex(condition, 0)));
        for_each_handover(node, |to, from| {
            (0..function.ty(to).components).for_each(|k| self.copy(to, k, from, k));
        });
    }

    fn add_inst(&mut self, function: &Function, value: Value) {
        let (data, args) = (&function[value], &function[value].args);
        for k in 0..data.ty.components {
            match data.op {
                Op::Collect => self.copy(value, k, args[usize::from(k)], 0),
                Op::Extract(index) => self.copy(value, k, args[0], index),
                Op::Insert(index) if index == k => self.copy(value, k, args[1], 0),
                Op::Insert(_) => self.copy(value, k, args[0], k),
                op => {
                    let vertex = self.vertex(value, k);
                    self.roots.extend(op.has_effect().then_some(vertex));
                    for &arg in args {
                        let width = function.ty(arg).components;
                        let alike = width == data.ty.components && !op.has_effect();
                        for from in if alike { k..k + 1 } else { 0..width } {
                            self.needs.push((vertex, self.vertex(arg, from)));
                        }
                    }
                }
            }
        }
    }

    fn copy(&mut self, to: Value, to_component: u8, from: Value, from_component: u8) {
        let (to, from) = (self.vertex(to, to_component), self.vertex(from, from_component));
        self.needs.push((to, from));
        self.copies.push((from, to));
    }

    fn vertex(&self, value: Value, component: u8) -> usize {
        self.first[value.index()] + usize::from(component)
    }
}

/// The vertices that some path from `pending` reaches.
fn reach(count: usize, edges: &[(usize, usize)], mut pending: Vec<usize>) -> Vec<bool> {
    // Each vertex's edges form a chain through `earlier`.
    let mut last = vec![None; count];
    let earlier: Vec<Option<usize>> =
        edges.iter().enumerate().map(|(index, edge)| last[edge.0].replace(index)).collect();
    let mut reached = vec![false; count];
    while let Some(vertex) = pending.pop() {
        reached[vertex] = true;
        let mut edge = last[vertex].take();
        while let Some(index) = edge {
            pending.push(edges[index].1);
            edge = earlier[index];
        }
    }
    reached
}
