//! What is worked out about one work-item, before there are lanes: which items need running,
//! which loads a TMU may serve, which stores leave together, and where each region lives.

mod deferred;
mod entries;
mod freshness;
mod fusion;
mod guards;
mod ids;
mod in_range;
mod layout;
mod loads;
mod space;
mod survey;
mod versions;

use cranelift_entity::EntitySet;

pub(super) use self::deferred::Deferred;
pub(super) use self::fusion::{Burst, Bursts};
pub(super) use self::layout::Layout;
pub(super) use self::space::Space;
pub(super) use self::versions::Versions;
use crate::analysis::uniformity::written_regions;
use crate::analysis::uses::{contains, use_counts};
use crate::interface::ParamKind;
use crate::ir::{Expr, Expressions, Function, Node, Op, Region, RegionKind, Value, for_each_node};
use crate::opt;
use crate::options::{Options, Pass};

/// The conditions on a launch that a variant relies on.
#[derive(Clone, Debug)]
pub(super) struct Assumptions {
    /// The general variant may make none.
    pub allowed: bool,
    pub made: Vec<Expr>,
}

impl Assumptions {
    /// Whether the code may rely on a condition from now on.
    pub fn assume(&mut self, expressions: &Expressions, condition: Expr) -> bool {
        if let Some(holds) = expressions.known(condition) {
            return holds != 0;
        }
        if self.allowed && !self.made.contains(&condition) {
            self.made.push(condition);
        }
        self.allowed
    }
}

/// One variant of a kernel, ready to be wrapped in a program.
pub(super) struct Item {
    /// Its only loads are those that a TMU cannot serve.
    pub function: Function,
    pub space: Space,
    pub layout: Layout,
    /// The loads that need no clamp.
    pub in_bounds: EntitySet<Value>,
    pub bursts: Bursts,
    pub deferred: Deferred,
    /// The buffers that atomics update.
    pub contended: EntitySet<Region>,
    /// Whether an idle lane must be masked off throughout. Otherwise it runs a copy of the last
    /// item, whose stores are dropped.
    pub masks_idle_lanes: bool,
}

impl Item {
    pub fn new(kernel: &Function, options: &Options, assumptions: &mut Assumptions) -> Self {
        let before = assumptions.clone();
        Self::build(kernel, options, assumptions, true).unwrap_or_else(|| {
            *assumptions = before;
            Self::build(kernel, options, assumptions, false).expect("only a linear range can fail")
        })
    }

    /// Fails if the range was taken as one line, and tuning the loops has hidden why it may be.
    fn build(
        kernel: &Function,
        options: &Options,
        assumptions: &mut Assumptions,
        may_be_linear: bool,
    ) -> Option<Self> {
        let grouped = needs_groups(kernel);
        let mut function =
            if grouped { kernel.clone() } else { ids::lower_group_ids(kernel, options) };
        if assumptions.allowed {
            function = entries::opt_enter_loops(function, assumptions);
        }
        let mut space = Space::of(&function, grouped, may_be_linear, assumptions);
        if !grouped && assumptions.allowed && options.runs(Pass::NarrowRange) {
            function = guards::opt_narrow_range(function, &mut space, assumptions);
        }
        if assumptions.allowed {
            function = in_range::opt_stores_in_range(function, &space, assumptions);
        }
        let mut layout = Layout::of(&function, &space, options, assumptions);
        // The general variant is seldom run, unless it is the only one.
        let tunes = assumptions.allowed || !options.runs(Pass::FastVariant);
        // Rows of a range can run side by side and share their loads, which is a better use of code.
        let unrolled = if space.axes.len() > 1 { opt::MAX_UNROLLED / 2 } else { opt::MAX_UNROLLED };
        // Tuning merges narrow loads, but hides how a loop's loads lie to its stores.
        let tunes_first = !updates_in_loops(&function);
        if tunes && tunes_first {
            function = opt::tune_loops(function, unrolled, options);
        }
        function = loads::lower_loads(function, &space, &layout, assumptions);
        if tunes && !tunes_first {
            function = opt::tune_loops(function, unrolled, options);
        }
        if space.linear && !space::is_linear(&function) {
            return None;
        }
        let in_bounds = loads::find_in_bounds(&function, &space, &layout, assumptions);
        let masks_idle_lanes = uses_atomic_results(&function);
        let fusion = fusion::Fusion {
            space: &space,
            layout: &layout,
            fuses: options.runs(Pass::FuseStores),
            unmasked: !masks_idle_lanes,
        };
        let bursts = fusion.find(&function, assumptions);
        let deferred = match options.runs(Pass::CombineAtomics) {
            true => Deferred::find(&function, &mut layout),
            false => Deferred::default(),
        };
        let mut contended = EntitySet::new();
        contended.extend(function.insts().into_iter().filter_map(
            |value| match function[value].op {
                Op::Atomic(_, region) => region.filter(|&region| !is_local(&function, region)),
                _ => None,
            },
        ));
        Some(Self {
            function,
            space,
            layout,
            in_bounds,
            bursts,
            deferred,
            contended,
            masks_idle_lanes,
        })
    }
}

/// Whether the items of a group must run on one QPU.
fn needs_groups(function: &Function) -> bool {
    contains(function, function.nodes(), |op| {
        op == Op::Barrier || op.region().is_some_and(|region| is_local(function, region))
    })
}

fn is_local(function: &Function, region: Region) -> bool {
    matches!(function.regions[region].kind, RegionKind::Local { .. })
        || function.param_kind(region) == Some(ParamKind::Local)
}

/// Whether some loop loads from a buffer that the kernel writes.
fn updates_in_loops(function: &Function) -> bool {
    let written = written_regions(function);
    let is_buffer = |region| function.param_kind(region).is_some() && !is_local(function, region);
    let is_update = |op: Op| {
        matches!(op, Op::Load(_))
            && op.region().is_some_and(|region| written.contains(region) && is_buffer(region))
    };
    let mut found = false;
    for_each_node(function.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            found = found || contains(function, &repeat.body.nodes, is_update);
        }
    });
    found
}

/// Whether items may learn of one another through atomics.
fn uses_atomic_results(function: &Function) -> bool {
    let uses = use_counts(function);
    let is_used_atomic =
        |&value: &_| matches!(function[value].op, Op::Atomic(..)) && uses[value] > 0;
    function.insts().iter().any(is_used_atomic)
}
