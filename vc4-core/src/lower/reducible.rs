//! Gives every loop of a graph one entry.
//!
//! Each edge to one of a cycle's entries instead sets a variable and goes to a new header, which
//! dispatches on it (Bahmann et al., "Perfect Reconstructability of Control Flow from Demand
//! Dependence Graphs", 2015). No code is copied.

use crate::analysis::graph::{Graph, MAX_LOOP_DEPTH, Nest, Tangle};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Builder, Function, ScalarOp, Type};

/// How many cycles with several entries a kernel may have.
const MAX_TANGLES: u32 = 256;

pub fn lower_irreducible(mut function: Function) -> Result<(Function, Graph, Nest), Diagnostic> {
    let refuse = |message: String, function: &Function| {
        Err(Diagnostic::error(message).label(function.span, "in this kernel"))
    };
    for _ in 0..=MAX_TANGLES {
        let graph = Graph::of(&function);
        match graph.nest(&function) {
            Ok(nest) => return Ok((function, graph, nest)),
            Err(Tangle::Irreducible(cycle)) => function = add_header(function, &graph, cycle),
            Err(Tangle::TooDeep) => {
                return refuse(format!("loops nest more than {MAX_LOOP_DEPTH} deep"), &function);
            }
        }
    }
    refuse(format!("more than {MAX_TANGLES} loops are entered in the middle"), &function)
}

fn add_header(function: Function, graph: &Graph, mut cycle: Vec<Block>) -> Function {
    cycle.sort();
    let is_entry = |&block: &Block| {
        graph.predecessors[block].iter().any(|from| cycle.binary_search(from).is_err())
    };
    let entries: Vec<_> = cycle.iter().copied().filter(is_entry).collect();
    let mut b = Builder::new(function);
    let (choice, header) = (b.variable(Type::I32), b.new_block());
    let mut test = header;
    for (number, &entry) in (0..).zip(&entries) {
        let number = b.int(number);
        for &from in &graph.predecessors[entry] {
            let setter = b.new_block();
            let exit = &mut b.function.blocks[from].terminator;
            exit.retarget(|target| if target == entry { setter } else { target });
            b.switch_to(setter);
            b.set(choice, number);
            b.jump(header);
        }
        b.switch_to(test);
        if Some(&entry) == entries.last() {
            b.jump(entry);
        } else {
            let chosen = b.get(choice);
            let chosen = b.op(ScalarOp::Eq, &[chosen, number]);
            test = b.new_block();
            b.branch(chosen, entry, test);
        }
    }
    b.finish()
}
