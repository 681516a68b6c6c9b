//! A kernel as a graph of *stages*, which both targets start from.
//!
//! A stage is code that every item runs to its end before any item starts the next one. The
//! firmware target makes a loop over a group's batches of each, and the drm target a few passes.
//!
//! | Step | Does |
//! |---|---|
//! | `domain`, `narrow`, `guards` | Find the items that need running |
//! | `widths` | Gives the accesses to a region one width, so that its stores can be forwarded |
//! | `local` | Computes again what local memory holds, in place of loading it |
//! | `once` | Has one item of a group run a loop that all would repeat |
//! | `merge` | Drops the barriers that order nothing |
//! | `crowding` | Adds barriers where the registers would run out |
//! | `divergence`, `rounds` | Take barriers out of control flow on which items differ, and unroll a tree's loop |
//! | `cut` | Cuts at the barriers, and finds the values that cross them |

mod crowding;
mod cut;
mod divergence;
mod domain;
pub mod guards;
mod local;
mod merge;
mod narrow;
mod once;
mod rounds;
pub mod scratch;
mod text;
mod widths;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntitySet;

pub use self::crowding::cut_where_crowded;
pub use self::divergence::{flatten_barriers, lower_divergent_barriers, unroll_barrier_loops};
pub use self::domain::{Domain, assume_groups_are_rows, is_linear, named_axes, needs_groups};
pub use self::local::forward_local_stores;
pub use self::merge::merge_stages;
pub use self::narrow::opt_narrow_range;
pub use self::once::opt_once_a_group;
pub use self::widths::lower_mixed_widths;
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{for_each_inst, synchronises};
use crate::ir::{Function, If, Loop, Node, Op, Region, Value, for_each_node};

/// The items that go from stage to stage together, and so share the control flow between stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Together {
    /// One QPU runs a group, and that control flow with it.
    Group,
    /// The CPU follows that control flow, so it may depend on no id and no memory.
    Launch,
}

pub struct StageGraph<'a> {
    /// It holds the values and the regions that the steps name.
    pub function: &'a Function,
    pub steps: Vec<Flow<'a>>,
    /// Takes as uniform what is the same for the items that go together.
    pub same: Uniformity,
    /// The values that are computed outside the stages.
    pub shared: EntitySet<Value>,
    /// Where each value that crosses from stage to stage waits meanwhile.
    pub parked: BTreeMap<Value, Spot>,
}

/// Room for a word for each item. A loop's parameter, next value and result may share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot(pub Value);

pub enum Flow<'a> {
    /// An instruction that runs once for the items that go together.
    Shared(Value),
    Stage(Stage),
    If(&'a If, [Vec<Flow<'a>>; 2]),
    Loop(&'a Loop, Vec<Flow<'a>>),
}

#[derive(Default)]
pub struct Stage {
    /// The values from other stages that it takes from their spots.
    pub imports: BTreeSet<Value>,
    /// Those that it computes again, operands first.
    pub recomputed: Vec<Node>,
    pub nodes: Vec<Node>,
    /// Parameters and results of the control flow around it, and the values that it gives them.
    pub assigns: Vec<(Value, Value)>,
    /// The [`Op::Vote`] that ends it, if one does.
    pub vote: Option<Value>,
}

impl Together {
    fn uniformity(self, function: &Function) -> Uniformity {
        if self == Self::Group {
            return Uniformity::in_group(function);
        }
        // Control flow without a barrier is part of a stage, so the CPU never learns its results.
        let mut inner_results = EntitySet::new();
        for_each_node(function.nodes(), &mut |node| {
            if node.condition().is_some() && !synchronises(function, node) {
                inner_results.extend(node.results().iter().copied());
            }
        });
        Uniformity::with_sources(function, &|value| {
            let op = function[value].op;
            matches!(op, Op::Id(..)) || op.region().is_some() || inner_results.contains(value)
        })
    }
}

impl StageGraph<'_> {
    /// In program order.
    pub fn stages(&self) -> Vec<&Stage> {
        fn collect<'s>(steps: &'s [Flow], stages: &mut Vec<&'s Stage>) {
            for step in steps {
                match step {
                    Flow::Shared(_) => {}
                    Flow::Stage(stage) => stages.push(stage),
                    Flow::If(_, arms) => arms.iter().for_each(|arm| collect(arm, stages)),
                    Flow::Loop(_, body) => collect(body, stages),
                }
            }
        }
        let mut stages = Vec::new();
        collect(&self.steps, &mut stages);
        stages
    }

    pub fn spots(&self) -> BTreeSet<Spot> {
        self.parked.values().copied().collect()
    }

    /// The spots that a stage fills, each with the value that it gets.
    pub fn exports(&self, stage: &Stage) -> Vec<(Spot, Value)> {
        let results = stage.nodes.iter().flat_map(Node::results).map(|&value| (value, value));
        let all = results.chain(stage.assigns.iter().copied());
        all.filter_map(|(taker, source)| Some((*self.parked.get(&taker)?, source))).collect()
    }

    pub fn accesses(&self, stage: &Stage) -> Accesses {
        &accesses(self.function, &stage.recomputed) | &accesses(self.function, &stage.nodes)
    }
}

/// Regions, each with whether an access to it writes.
type Accesses = BTreeSet<(Region, bool)>;

fn accesses(function: &Function, nodes: &[Node]) -> Accesses {
    let mut accesses = Accesses::new();
    for_each_inst(nodes, |value| {
        let op = function[value].op;
        accesses.extend(op.region().map(|region| (region, op.has_effect())));
    });
    accesses
}
