//! The order, predecessors and loops of a function in graph form.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Function};

/// How deeply loops may nest.
pub const MAX_LOOP_DEPTH: u32 = 64;

/// Covers only the blocks that the entry reaches.
pub struct Graph {
    /// In reverse postorder.
    pub order: Vec<Block>,
    pub position: SecondaryMap<Block, u32>,
    /// One for each edge.
    pub predecessors: SecondaryMap<Block, Vec<Block>>,
}

/// The natural loops, each named by its header.
#[derive(Default)]
pub struct Nest {
    /// For a header, its loop's blocks, itself first.
    pub members: SecondaryMap<Block, Vec<Block>>,
    /// The innermost loop round a block, not counting one that it heads.
    pub enclosing: SecondaryMap<Block, Option<Block>>,
}

/// Why a graph has no [`Nest`].
pub enum Tangle {
    /// A strongly connected set of blocks with several ways in.
    Irreducible(Vec<Block>),
    TooDeep,
}

impl Graph {
    pub fn of(function: &Function) -> Self {
        let mut predecessors = SecondaryMap::<Block, Vec<Block>>::new();
        let mut order = Vec::new();
        let mut stack = vec![(Block::ENTRY, 0)];
        while let Some((block, visited)) = stack.pop() {
            let Some(next) = function.blocks[block].terminator.successors().nth(visited) else {
                order.push(block);
                continue;
            };
            stack.push((block, visited + 1));
            if predecessors[next].is_empty() {
                stack.push((next, 0));
            }
            predecessors[next].push(block);
        }
        order.reverse();
        let mut position = SecondaryMap::new();
        for (index, &block) in (0..).zip(&order) {
            position[block] = index;
        }
        Self { order, position, predecessors }
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position[from] >= self.position[to]
    }

    pub fn nest(&self, function: &Function) -> Result<Nest, Tangle> {
        let mut nest = Nest::default();
        let mut depth = SecondaryMap::<Block, u32>::new();
        let mut found_from = SecondaryMap::<Block, Option<Block>>::new();
        for &header in &self.order {
            if !self.predecessors[header].iter().any(|&from| self.is_back_edge(from, header)) {
                continue;
            }
            let (mut members, mut next, mut side_entry) = (vec![header], 0, false);
            found_from[header] = Some(header);
            while let Some(&block) = members.get(next) {
                next += 1;
                for &from in &self.predecessors[block] {
                    if !self.is_back_edge(from, header) {
                        side_entry |= block != header;
                    } else if found_from[from].replace(header) != Some(header) {
                        members.push(from);
                    }
                }
            }
            if side_entry {
                let mut cycle = Vec::new();
                let mut pending = vec![header];
                while let Some(block) = pending.pop() {
                    if found_from[block].take() == Some(header) {
                        cycle.push(block);
                        pending.extend(function.blocks[block].terminator.successors());
                    }
                }
                return Err(Tangle::Irreducible(cycle));
            }
            for &block in &members {
                depth[block] += 1;
            }
            if depth[header] > MAX_LOOP_DEPTH {
                return Err(Tangle::TooDeep);
            }
            for &block in &members[1..] {
                nest.enclosing[block] = Some(header);
            }
            nest.members[header] = members;
        }
        Ok(nest)
    }
}
