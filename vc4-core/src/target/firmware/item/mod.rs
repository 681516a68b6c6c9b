//! What is worked out about one work-item, before there are lanes: which items need running,
//! which loads a TMU may serve, which stores leave together, and where each region lives.

mod axes;
mod bounds;
mod deferred;
mod entries;
mod freshness;
mod fusion;
mod ids;
mod in_range;
mod layout;
mod loads;
mod versions;

use cranelift_entity::EntitySet;

use self::bounds::BoundsProver;
pub use self::deferred::Deferred;
pub use self::fusion::{Burst, Bursts};
pub use self::layout::RegionLayout;
pub use self::versions::Versions;
use crate::analysis::atomics::used_atomics;
use crate::analysis::uniformity::written_regions;
use crate::analysis::uses::contains;
use crate::ir::Assumptions;
use crate::ir::{Axis, Function, Node, Op, Region, Value, for_each_node};
use crate::mapping::{Rows, opt_lag_rows};
use crate::opt;
use crate::options::{Options, Pass};
use crate::runner::Runner;
use crate::stages::{Domain, is_linear, needs_groups, opt_narrow_range};

/// One variant of a kernel, ready to be wrapped in a program.
pub struct Item {
    /// Its only loads are those that a TMU cannot serve.
    pub function: Function,
    pub domain: Domain,
    pub assumptions: Assumptions,
    pub layout: RegionLayout,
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
    /// `may_assume` says whether the variant is only for usual launches.
    pub fn new(kernel: &Function, may_assume: bool, options: &Options) -> Self {
        let fetching = |may_be_linear| fetching(kernel, may_assume, may_be_linear, options);
        // Tuning the loops may hide why a range can be taken as one line.
        let first = Some(fetching(true)).filter(|it| !it.1.linear || is_linear(&it.0));
        let (function, domain, mut layout, mut assumptions) =
            first.unwrap_or_else(|| fetching(false));

        let mut run = Runner::new(function, options);
        if may_assume
            && domain.group.is_none()
            && domain.axes[0] == Axis::X
            && options.runs(Pass::LagRows)
        {
            let rows = Rows { first_x: domain.low[0], is_linear: domain.linear };
            run.try_step(Pass::LagRows.name(), |f| opt_lag_rows(f, rows));
        }
        let function = run.finish();
        layout.place_the_rest(&function, &domain, options, &mut assumptions);

        let masks_idle_lanes = !used_atomics(&function).is_empty();
        let mut prover = BoundsProver::new(&function, &domain, &mut assumptions);
        let in_bounds = loads::find_in_bounds(&mut prover);
        let fusion = fusion::Fusion {
            layout: &layout,
            fuses: options.runs(Pass::FuseStores),
            unmasked: !masks_idle_lanes,
        };
        let bursts = fusion.find(prover);
        let deferred = match options.runs(Pass::CombineAtomics) {
            true => Deferred::find(&function, &mut layout, &mut assumptions),
            false => Deferred::default(),
        };
        let atomics = function.insts().into_iter().filter_map(|value| match function[value].op {
            Op::Atomic(_, region) => region.filter(|&region| !function.is_local(region)),
            _ => None,
        });
        let mut contended = EntitySet::new();
        contended.extend(atomics);
        Self {
            function,
            domain,
            assumptions,
            layout,
            in_bounds,
            bursts,
            deferred,
            contended,
            masks_idle_lanes,
        }
    }
}

/// Settles the domain and where buffers lie, and takes the kernel as far as its loads have become
/// fetches.
fn fetching(
    kernel: &Function,
    may_assume: bool,
    may_be_linear: bool,
    options: &Options,
) -> (Function, Domain, RegionLayout, Assumptions) {
    let (grouped, mut assumptions) = (needs_groups(kernel), Assumptions::of(kernel, may_assume));
    let mut run = Runner::new(kernel.clone(), options);
    if !grouped && run.try_step("group-ids", ids::lower_group_ids) {
        run = run.through(opt::optimise);
    }
    run.try_step("enter-loops", |f| entries::opt_enter_loops(f, &mut assumptions));
    let mut domain = Domain::of(run.function(), grouped, may_be_linear, &mut assumptions);
    if !grouped && options.runs(Pass::Blocks) {
        axes::choose_lanes(run.function(), &mut domain);
    }
    if may_assume && !grouped && options.runs(Pass::NarrowRange) {
        run.try_step(Pass::NarrowRange.name(), |f| {
            opt_narrow_range(f, &mut domain, &mut assumptions)
        });
    }
    if may_assume {
        run.try_step("stores-in-range", |f| {
            in_range::opt_stores_in_range(BoundsProver::new(f, &domain, &mut assumptions))
        });
    }
    let layout = RegionLayout::of_shared(run.function(), &domain);

    let tunes = options.is_first_variant(may_assume);
    // Tuning merges narrow loads, but hides how a loop's loads lie to its stores.
    let tunes_first = !updates_in_loops(run.function());
    if tunes && tunes_first {
        run = run.through(opt::tune_loops);
    }
    run.step("fetches", |f| {
        loads::lower_loads(BoundsProver::new(f, &domain, &mut assumptions), &layout)
    });
    if tunes && !tunes_first {
        run = run.through(opt::tune_loops);
    }
    (run.finish(), domain, layout, assumptions)
}

/// Whether some loop loads from a buffer that the kernel writes.
fn updates_in_loops(function: &Function) -> bool {
    let written = written_regions(function);
    let is_buffer = |region| function.param_kind(region).is_some() && !function.is_local(region);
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
