//! Adds barriers to a kernel that has too many live values, so that it is cut into more stages.
//!
//! A value from an earlier stage takes a register only from its first use in this one.
//!
//! Needs: the structured form. A loop is never cut.

use cranelift_entity::SecondaryMap;

use crate::analysis::uses::{all_operands, synchronises};
use crate::diagnostic::Span;
use crate::ir::{Function, Node, Op, Type, Value, ValueData, for_each_node};

/// `None` if no stretch of the kernel keeps more than `budget` values live.
pub fn cut_where_crowded(function: &Function, budget: u32) -> Option<Function> {
    let mut cut = function.clone();
    let mut nodes = std::mem::take(cut.nodes_mut());
    let mut scan = CrowdScan {
        function: &mut cut,
        budget,
        live: Vec::new(),
        start: 0,
        touched: SecondaryMap::new(),
    };
    scan.nodes(&mut nodes, &[]);
    *cut.nodes_mut() = nodes;
    (cut.values.len() > function.values.len()).then_some(cut)
}

/// A *moment* is a node outside every loop without a barrier, or the end of a body.
struct CrowdScan<'a> {
    function: &'a mut Function,
    budget: u32,
    /// For each moment, how many values are live just before it.
    live: Vec<u32>,
    /// The first moment of the current stage.
    start: usize,
    /// The last moment that made or used each value, unless it floats or is inside a loop.
    touched: SecondaryMap<Value, Option<usize>>,
}

impl CrowdScan<'_> {
    fn nodes(&mut self, nodes: &mut Vec<Node>, yields: &[Value]) {
        for mut node in std::mem::take(nodes) {
            let has_barrier = synchronises(self.function, &node);
            let is_whole = !has_barrier && !matches!(node, Node::If(_));
            let uses = if is_whole { all_operands(self.function, &node) } else { Vec::new() };
            nodes.extend(self.moment(&uses));
            if has_barrier {
                self.start = self.live.len();
            }
            if is_whole {
                *self.live.last_mut().expect("a moment was added") += own_values(&node);
            } else {
                node.bodies_mut().for_each(|body| self.nodes(&mut body.nodes, &body.yields));
            }
            for &result in node.results() {
                self.touched[result] = Some(self.live.len() - 1);
            }
            nodes.push(node);
        }
        nodes.extend(self.moment(yields));
    }

    /// Gives the barrier that must come first, if these uses are too many.
    fn moment(&mut self, uses: &[Value]) -> Option<Node> {
        let (now, mut is_crowded) = (self.live.len(), false);
        self.live.push(0);
        for &value in uses {
            let Some(touched) = &mut self.touched[value] else { continue };
            let since = std::mem::replace(touched, now);
            for live in if since >= self.start { &mut self.live[since + 1..] } else { &mut [] } {
                *live += 1;
                is_crowded |= *live > self.budget;
            }
        }
        is_crowded.then(|| {
            self.start = now;
            let (op, span) = (Op::Barrier, Span::NONE);
            Node::Inst(self.function.values.push(ValueData {
                op,
                ty: Type::VOID,
                args: Vec::new(),
                span,
            }))
        })
    }
}

/// What a loop keeps live beside the values that pass it by: its parameters, and their held results.
fn own_values(node: &Node) -> u32 {
    let mut count = 0;
    for_each_node(std::slice::from_ref(node), &mut |node| {
        if let Node::Loop(repeat) = node {
            count += 2 * repeat.params.len() as u32;
        }
    });
    count
}
