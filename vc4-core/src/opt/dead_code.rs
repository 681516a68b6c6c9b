//! Removes what no effect depends on, in place: instructions, results, parameters, ifs and loops.
//!
//! Nothing is live until an effect needs it, so values that only feed each other round a loop go
//! too. A store to private or local memory that nothing reads is no effect.
//!
//! Needs and leaves: the structured or lanes form.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::{Function, Node, Op, Region, RegionKind, Value};

/// Stores in `overwritten` are dropped as well.
pub fn remove_dead_code(function: &mut Function, overwritten: &[Value]) {
    let mut marker = Marker {
        function,
        places: vec![Enclosure::default(); function.values.len()],
        constructs: Vec::new(),
        live: vec![false; function.values.len()],
        pending: Vec::new(),
        unread_stores: SecondaryMap::new(),
    };
    marker.index(function.nodes(), None);
    if !overwritten.is_empty() {
        let mut overwritten = overwritten.to_vec();
        overwritten.sort();
        let is_kept = |store: &Value| overwritten.binary_search(store).is_err();
        marker.pending.retain(is_kept);
        for stores in marker.unread_stores.values_mut() {
            stores.retain(is_kept);
        }
    }
    marker.mark();
    let Marker { live, constructs, .. } = marker;
    let live_constructs: Vec<_> = constructs.iter().map(|construct| construct.live).collect();
    let mut nodes = std::mem::take(function.nodes_mut());
    sweep(function, &mut nodes, &live, &mut live_constructs.into_iter());
    *function.nodes_mut() = nodes;
}

/// For an instruction, the construct round it. For a parameter or result, its own, and its index.
#[derive(Clone, Copy, Default)]
struct Enclosure {
    construct: Option<usize>,
    index: usize,
}

/// An `If` or a `Loop`. They are numbered in the order in which they start.
struct Construct<'a> {
    node: &'a Node,
    enclosing: Option<usize>,
    live: bool,
}

struct Marker<'a> {
    function: &'a Function,
    places: Vec<Enclosure>,
    constructs: Vec<Construct<'a>>,
    live: Vec<bool>,
    pending: Vec<Value>,
    unread_stores: SecondaryMap<Region, Vec<Value>>,
}

impl<'a> Marker<'a> {
    fn index(&mut self, nodes: &'a [Node], enclosing: Option<usize>) {
        for node in nodes {
            if let Node::Inst(value) = *node {
                self.places[value.index()].construct = enclosing;
                match self.function[value].op {
                    op @ Op::Store(_) if let Some(region) = self.transient_region(op) => {
                        self.unread_stores[region].push(value);
                    }
                    op if op.has_effect() => self.pending.push(value),
                    _ => {}
                }
                continue;
            }
            let construct = Some(self.constructs.len());
            self.constructs.push(Construct { node, enclosing, live: false });

            for (value, index) in node.defined().zip((0..node.results().len()).cycle()) {
                self.places[value.index()] = Enclosure { construct, index };
            }
            for body in node.bodies() {
                self.index(&body.nodes, construct);
            }
        }
    }

    fn transient_region(&self, op: Op) -> Option<Region> {
        op.region().filter(|&region| {
            let kind = &self.function.regions[region].kind;
            matches!(kind, RegionKind::Private { .. } | RegionKind::Local { .. })
        })
    }

    fn mark(&mut self) {
        while let Some(value) = self.pending.pop() {
            if std::mem::replace(&mut self.live[value.index()], true) {
                continue;
            }
            let (data, place) = (&self.function[value], self.places[value.index()]);
            self.pending.extend_from_slice(&data.args);
            match (data.op, place.construct) {
                (Op::Param | Op::Result, Some(construct)) => {
                    let k = place.index;
                    match self.constructs[construct].node {
                        Node::If(branch) => {
                            self.pending
                                .extend([branch.then.yields[k], branch.otherwise.yields[k]]);
                        }
                        Node::Loop(repeat) => {
                            self.pending.push(repeat.body.yields[k]);
                            self.pending.extend((data.op == Op::Param).then_some(repeat.inits[k]));
                        }
                        Node::Inst(_) => {}
                    }
                }
                (Op::Address(region), _) => self.pending.append(&mut self.unread_stores[region]),
                (Op::Load(_) | Op::Atomic(..), _) if let Some(region) = data.op.region() => {
                    self.pending.append(&mut self.unread_stores[region]);
                }
                _ => {}
            }
            let mut around = place.construct;
            while let Some(construct) = around.map(|index| &mut self.constructs[index])
                && !construct.live
            {
                construct.live = true;
                around = construct.enclosing;
                match construct.node {
                    Node::If(branch) => self.pending.push(branch.condition),
                    Node::Loop(repeat) => self.pending.push(repeat.again),
                    Node::Inst(_) => {}
                }
            }
        }
    }
}

fn sweep(
    function: &mut Function,
    nodes: &mut Vec<Node>,
    live: &[bool],
    constructs: &mut impl Iterator<Item = bool>,
) {
    let is_live = |value: &Value| live[value.index()];
    nodes.retain_mut(|node| {
        let (kept, lists): (Vec<bool>, Vec<&mut Vec<Value>>) = match node {
            Node::Inst(value) => return is_live(value),
            Node::If(branch) => (
                branch.results.iter().map(is_live).collect(),
                vec![&mut branch.results, &mut branch.then.yields, &mut branch.otherwise.yields],
            ),
            Node::Loop(repeat) => {
                for (k, param) in repeat.params.iter().enumerate() {
                    // Only the result is used, so the first value need not be computed.
                    if !is_live(param) {
                        repeat.inits[k] = function.floating(Op::Undefined, function.ty(*param));
                    }
                }
                let pairs = repeat.params.iter().zip(&repeat.results);
                (
                    pairs.map(|(param, result)| is_live(param) || is_live(result)).collect(),
                    vec![
                        &mut repeat.params,
                        &mut repeat.inits,
                        &mut repeat.results,
                        &mut repeat.body.yields,
                    ],
                )
            }
        };
        for list in lists {
            let mut kept = kept.iter();
            list.retain(|_| kept.next() == Some(&true));
        }
        let is_needed = constructs.next() == Some(true);
        for body in node.bodies_mut() {
            sweep(function, &mut body.nodes, live, constructs);
        }
        is_needed
    });
}
