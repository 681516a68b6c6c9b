//! Drops the barriers that order nothing, so that the stages around them become one.

use super::{Accesses, accesses};
use crate::analysis::uses::synchronises;
use crate::ir::{Function, Node, Op, Region, retain_nodes};

pub fn merge_stages(function: &mut Function) {
    let mut nodes = std::mem::take(function.nodes_mut());
    let is_barrier =
        |node: &Node| matches!(*node, Node::Inst(value) if function[value].op == Op::Barrier);
    for at in 0..nodes.len() {
        let (before, after) = (&nodes[..=at], &nodes[at..]);
        if !is_barrier(&nodes[at])
            && synchronises(function, &nodes[at])
            && !conflict(&shared_accesses(function, before), &shared_accesses(function, after))
        {
            nodes[at]
                .bodies_mut()
                .for_each(|body| retain_nodes(&mut body.nodes, &|it| !is_barrier(it)));
        }
    }
    // A barrier is needed only where the stretch after it meets one since the last barrier that stays.
    let (mut merged, mut since, mut barrier) = (Vec::new(), Accesses::new(), None);
    for stretch in nodes.split_inclusive(is_barrier) {
        let own = shared_accesses(function, stretch);
        if conflict(&since, &own) {
            merged.extend(barrier);
            since.clear();
        }
        since.extend(own);
        barrier = stretch.last().filter(|node| is_barrier(node)).cloned();
        merged.extend_from_slice(&stretch[..stretch.len() - usize::from(barrier.is_some())]);
    }
    *function.nodes_mut() = merged;
}

/// Those that several items can reach.
fn shared_accesses(function: &Function, nodes: &[Node]) -> Accesses {
    let mut shared = accesses(function, nodes);
    shared.retain(|&(region, _)| !function.is_private(region));
    shared
}

fn conflict(earlier: &Accesses, later: &Accesses) -> bool {
    let meets = |&(region, writes): &(Region, bool)| {
        later.contains(&(region, true)) || writes && later.contains(&(region, false))
    };
    earlier.iter().any(meets)
}
