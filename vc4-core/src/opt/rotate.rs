//! `rotate-loops`: turns a loop that tests first into a guard and a loop that tests last.
//!
//! ```text
//! while (test) body   =>   if (test) do body while (test)
//! ```
//!
//! Needs: a reducible graph. Leaves: one whose copied tests list the *same* values as the
//! originals, which only structuring accepts.

use crate::analysis::graph::{Graph, Nest};
use crate::analysis::uses::contains_barrier;
use crate::cost::size::cost;
use crate::ir::{Block, BlockData, Function, Terminator};

const MAX_TEST_COST: u32 = 64;

/// Says whether any loop was rotated.
pub fn opt_rotate_loops(function: &mut Function, graph: &Graph, nest: &Nest) -> bool {
    let chosen: Vec<_> = (graph.order.iter())
        .filter_map(|&header| Some((header, stays_if(function, graph, nest, header)?)))
        .collect();
    // Later loops go first: then no new block leads to a header that is still to be rotated.
    for &(header, stays_if) in chosen.iter().rev() {
        // The body may start with a loop of its own, so the new header is a new block.
        let top = function.blocks.next_key();
        let test = &mut function.blocks[header];
        let Terminator::Branch { then, otherwise, .. } = &mut test.terminator else { continue };
        let first = std::mem::replace(if stays_if { then } else { otherwise }, top);
        let unroll = std::mem::take(&mut test.unroll);
        let guard = test.clone();
        function.blocks.push(BlockData {
            nodes: Vec::new(),
            terminator: Terminator::Jump(first),
            unroll,
        });
        let guard = function.blocks.push(guard);
        for &from in &graph.predecessors[header] {
            if !graph.is_back_edge(from, header) {
                let exit = &mut function.blocks[from].terminator;
                exit.retarget(|target| if target == header { guard } else { target });
            }
        }
    }
    !chosen.is_empty()
}

/// For the header of a loop that is worth rotating, the outcome of its test that stays in the loop.
fn stays_if(function: &Function, graph: &Graph, nest: &Nest, header: Block) -> Option<bool> {
    let (members, test) = (&nest.members[header], &function.blocks[header]);
    let Terminator::Branch { then, otherwise, .. } = test.terminator else { return None };
    let tests_last = |&from: &Block| {
        graph.is_back_edge(from, header)
            && function.blocks[from].terminator.successors().any(|next| !members.contains(&next))
    };
    let worthwhile = members.contains(&then) != members.contains(&otherwise)
        && !graph.predecessors[header].iter().any(tests_last)
        && cost(function, &test.nodes) <= MAX_TEST_COST
        && !contains_barrier(function, &test.nodes);
    worthwhile.then(|| members.contains(&then))
}
