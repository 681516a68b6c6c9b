//! `reorder`: computes each value just before it is needed, where that keeps fewer alive.
//!
//! ```text
//! a0 = f x0; a1 = f x1                 a0 = f x0; b0 = g a0; store b0
//! b0 = g a0; b1 = g a1        =>       a1 = f x1; b1 = g a1; store b1
//! store b0;  store b1
//! ```
//!
//! Split vectors come one operation at a time, and a hash fills its whole table before it reads it.
//! Here each node with an effect keeps its place and pulls in its operands, the deepest first, as in
//! Sethi and Ullman's order for trees. That is no sure gain on a graph, so each body keeps the
//! best of the orders. It costs the scheduler its independent work, and so waits until the
//! registers have run out.
//!
//! Needs and leaves: the structured or lanes form.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;

use crate::analysis::uniformity::written_regions;
use crate::analysis::uses::{contains, for_each_operand};
use crate::ir::{Function, Node, Op, ReadPort, Region, Value, for_each_node};

/// `None` if no body gains.
pub fn opt_reorder(function: &Function) -> Option<Function> {
    let written = written_regions(function);
    let mut pass = Reorder { function, written, places: SecondaryMap::new(), has_gained: false };
    let mut result = function.clone();
    pass.body(result.nodes_mut(), &[], &[]);
    pass.has_gained.then_some(result)
}

struct Reorder<'a> {
    function: &'a Function,
    written: EntitySet<Region>,
    /// For the results of the body in hand, the index of their node.
    places: SecondaryMap<Value, Option<usize>>,
    has_gained: bool,
}

/// A node of a body. The last stands for the body's end.
struct Vertex {
    /// The vertices whose results it uses.
    operands: Vec<usize>,
    /// The places of the loop's parameters that it uses.
    params: Vec<usize>,
    results: usize,
    may_move: bool,
    /// Whether all that was before it must stay so.
    is_fence: bool,
}

impl Reorder<'_> {
    /// `params` are defined at the body's start, and `outputs` are used at its end.
    fn body(&mut self, nodes: &mut Vec<Node>, params: &[Value], outputs: &[Value]) {
        for node in nodes.iter_mut() {
            let (params, again) = match node {
                Node::Loop(repeat) => (repeat.params.clone(), Some(repeat.again)),
                _ => (Vec::new(), None),
            };
            for body in node.bodies_mut() {
                let outputs: Vec<_> = body.yields.iter().copied().chain(again).collect();
                self.body(&mut body.nodes, &params, &outputs);
            }
        }
        let graph = self.graph(nodes, params, outputs);
        let old = Vec::from_iter(0..graph.len());
        let orders = [First::Deepest, First::Latest].map(|first| depth_first(&graph, first));
        let new =
            orders.into_iter().min_by_key(|order| peak(&graph, order)).expect("there are two");
        if peak(&graph, &new) < peak(&graph, &old) {
            let mut unplaced: Vec<_> = nodes.drain(..).map(Some).collect();
            nodes.extend(new.into_iter().filter_map(|index| unplaced.get_mut(index)?.take()));
            self.has_gained = true;
        }
    }

    fn graph(&mut self, nodes: &[Node], params: &[Value], outputs: &[Value]) -> Vec<Vertex> {
        let function = self.function;
        let param = |value: Value| params.iter().position(|&param| param == value);
        let is_fixed = |op: Op| match (op, op.region()) {
            (Op::Load(_), Some(region)) => self.written.contains(region),
            _ => !op.is_pure(),
        };
        let mut graph = Vec::with_capacity(nodes.len() + 1);
        for (index, node) in nodes.iter().enumerate() {
            let (whole, mut operands, mut params) =
                (std::slice::from_ref(node), Vec::new(), Vec::new());
            for_each_node(whole, &mut |inner| {
                for_each_operand(function, inner, |value| {
                    operands.extend(self.places[value]);
                    params.extend(param(value));
                });
            });
            let (results, may_move) = (node.results(), !contains(function, whole, is_fixed));
            for &result in results {
                self.places[result] = Some(index);
            }
            // A shader that has read the tile buffer may no longer switch threads for a load.
            let is_fence = contains(function, whole, |op| op == Op::Read(ReadPort::TileColour));
            graph.push(Vertex { operands, params, results: results.len(), may_move, is_fence });
        }
        let operands: Vec<_> = outputs.iter().filter_map(|&value| self.places[value]).collect();
        let params = outputs.iter().copied().filter_map(param).collect();
        graph.push(Vertex { operands, params, results: 0, may_move: false, is_fence: false });
        for &result in nodes.iter().flat_map(Node::results) {
            self.places[result] = None;
        }
        graph
    }
}

/// Which operand a node pulls in first.
#[derive(Clone, Copy)]
enum First {
    Deepest,
    /// The last made of those at least half as deep as the node. A chain that gathers the steps of
    /// another chain, such as the sum of a sequence, then keeps up with it.
    Latest,
}

/// Leaves out what nothing uses.
fn depth_first(graph: &[Vertex], preferred: First) -> Vec<usize> {
    let mut depths = vec![0; graph.len()];
    for (index, vertex) in graph.iter().enumerate().filter(|(_, vertex)| vertex.may_move) {
        depths[index] = 1 + vertex.operands.iter().map(|&from| depths[from]).max().unwrap_or(0);
    }
    let (mut order, mut is_seen) = (Vec::with_capacity(graph.len()), vec![false; graph.len()]);
    // Each with whether its operands have been placed.
    let mut pending: Vec<(usize, bool)> = (0..graph.len())
        .rev()
        .filter(|&index| !graph[index].may_move)
        .map(|at| (at, false))
        .collect();
    while let Some((index, is_ready)) = pending.pop() {
        if is_ready {
            order.push(index);
        } else if !std::mem::replace(&mut is_seen[index], true) {
            pending.push((index, true));
            let first = pending.len();
            pending.extend(graph[index].operands.iter().map(|&operand| (operand, false)));
            if graph[index].is_fence {
                pending.extend((0..index).map(|earlier| (earlier, false)));
            }
            pending[first..].sort_by_key(|&(operand, _)| match preferred {
                First::Deepest => (depths[operand], !operand),
                First::Latest => (depths[operand].min(depths[index] / 2), operand),
            });
        }
    }
    order
}

/// The most results and parameters that are live at once.
fn peak(graph: &[Vertex], order: &[usize]) -> usize {
    let (mut is_live, mut live, mut peak) = (vec![false; graph.len()], 0, 0);
    let mut params = FxHashSet::<usize>::default();
    for &index in order.iter().rev() {
        params.extend(&graph[index].params);
        if is_live[index] {
            live -= graph[index].results;
        }
        for &operand in &graph[index].operands {
            if !std::mem::replace(&mut is_live[operand], true) {
                live += graph[operand].results;
            }
        }
        peak = peak.max(live + params.len());
    }
    peak
}
