//! The passes that both targets share, and the order in which they run.

mod accumulate;
mod assume;
mod blocks;
mod bytes;
mod conditions;
mod counters;
mod dead_code;
mod jam;
mod long_counters;
mod partial_unroll;
mod prepare;
mod promote;
mod reorder;
mod rotate;
mod simplify;
#[cfg(feature = "tools")]
mod single;
mod sink_stores;
mod strength;

use crate::analysis::uses::contains_loop;
use crate::ir::{Function, RegionKind};
use crate::options::{Options, Pass};
use crate::runner::Runner;
pub use counters::opt_merge_counters;
#[cfg(any(feature = "tools", feature = "opencl"))]
pub(crate) use prepare::structure;
pub use prepare::{lower_whole, prepare, with_checks, with_plain_loop_ends};

use simplify::Goals;
#[cfg(feature = "tools")]
pub use single::{FIXED_PASSES, run_named};

/// How often the simplifier may run in a row. Each round unrolls one more level of a nest.
const MAX_ROUNDS: u32 = 8;

/// Cleans up a structured or lanes function: the passes that are worth running after any lowering.
///
/// It reasons about one item's accesses, so barriers must stay for as long as those do.
pub fn optimise(function: Function, options: &Options) -> Function {
    let mut run = Runner::new(function, options);
    converge(&mut run);
    run.finish()
}

/// A prepared function for the launches that meet its new `assumptions`, which nearly all do.
///
/// If it has no new assumption, nothing was to be gained.
pub fn speculate(function: &Function, options: &Options) -> Function {
    let mut run = Runner::new(with_usual_loops(function, options), options);
    let has_offset = options.runs(Pass::Speculate)
        && run.try_step(Pass::Speculate.name(), assume::assume_no_offset);
    if has_offset {
        simplify(&mut run, goals(options));
    }
    let settled = run.function().assumptions.len();
    run.optional(Pass::Speculate, assume::assume_small);
    if options.runs(Pass::MergeBytes) {
        run.optional(Pass::Speculate, assume::assume_whole_words);
    }
    if run.function().assumptions.len() > settled {
        improve(&mut run);
    } else if has_offset {
        merge_bytes(&mut run);
    }
    run.finish()
}

/// A prepared function for the launches that take the usual copy of each loop that has two.
pub fn with_usual_loops(function: &Function, options: &Options) -> Function {
    let mut run = Runner::new(function.clone(), options);
    if options.runs(Pass::Speculate) && run.try_step("usual-loops", assume::assume_usual_loops) {
        improve(&mut run);
    }
    run.finish()
}

/// Makes loops faster in ways that hide their plain shape, so a target calls it after its own
/// analysis. It needs the structured form, with the loads and stores still in it.
pub fn tune_loops(function: Function, options: &Options) -> Function {
    let mut run = Runner::new(function, options);
    if contains_loop(run.function().nodes()) {
        if options.runs(Pass::Jam) && run.try_step(Pass::Jam.name(), jam::opt_jam) {
            run.try_step("counters", opt_merge_counters);
            simplify(&mut run, goals(options));
        }
        if options.runs(Pass::StrengthReduce) {
            run.step(Pass::StrengthReduce.name(), strength::opt_strength_reduce);
            simplify(&mut run, goals(options));
        }
        if options.runs(Pass::Unroll)
            && run.try_step(Pass::Unroll.name(), partial_unroll::opt_partial_unroll)
        {
            converge(&mut run);
            merge_bytes(&mut run);
        }
    }
    run.finish()
}

/// Keeps private arrays in registers even where they are indexed at run time, for a target with
/// nowhere else to put them. Those of more than `promote::MAX_INDEXED_WORDS` words that are indexed stay.
pub fn promote_all_private(function: Function, options: &Options) -> Function {
    let mut run = Runner::new(function, options);
    let promoted = run.try_step("promote-all", |f| promote::promote(f, true, |_| true));
    if promoted { optimise(run.finish(), options) } else { run.finish() }
}

/// The same for arrays so short that choosing among their words is cheaper than any memory.
pub fn promote_short_private(function: Function, options: &Options) -> Function {
    const MOST_BYTES: u32 = 16;
    let mut run = Runner::new(function, options);
    let promoted = options.runs(Pass::Promote)
        && run.try_step(Pass::Promote.name(), |f| {
            let is_short =
                |it| matches!(f.regions[it].kind, RegionKind::Private { bytes: ..=MOST_BYTES });
            promote::promote(f, true, is_short)
        });
    if promoted { optimise(run.finish(), options) } else { run.finish() }
}

/// The function in an order that needs fewer registers, if there is one.
pub fn reorder(function: &Function, options: &Options) -> Option<Function> {
    let reordered = options.runs(Pass::Reorder).then(|| reorder::opt_reorder(function))??;
    Some(Runner::after(Pass::Reorder.name(), reordered, options).finish())
}

pub fn without_dead_code(mut function: Function) -> Function {
    dead_code::remove_dead_code(&mut function, &[]);
    function
}

/// Everything optional, on scalar structured code.
fn improve(run: &mut Runner) {
    let goals = goals(run.options);
    settle(run, goals);
    if run.options.runs(Pass::Accumulate)
        && run.options.runs(Pass::Promote)
        && run.try_step(Pass::Accumulate.name(), accumulate::opt_accumulate)
    {
        settle(run, goals);
    }
    merge_bytes(run);
}

fn merge_bytes(run: &mut Runner) {
    for pass in [bytes::opt_merge_loads, bytes::opt_merge_stores] {
        if run.options.runs(Pass::MergeBytes) && run.try_step(Pass::MergeBytes.name(), pass) {
            simplify(run, goals(run.options));
        }
    }
}

fn converge(run: &mut Runner) {
    let goals = goals(run.options);
    for _ in 0..MAX_ROUNDS {
        if !simplify(run, goals) {
            break;
        }
    }
}

/// Simplifies and promotes in turn, since each makes work for the other.
fn settle(run: &mut Runner, goals: Goals) {
    for _ in 0..MAX_ROUNDS {
        let reshaped = simplify(run, goals);
        let promoted = run.options.runs(Pass::Promote)
            && run.try_step(Pass::Promote.name(), |f| promote::promote(f, false, |_| true));
        if !reshaped && !promoted {
            return;
        }
    }
    simplify(run, goals);
}

/// Says whether another round may find more.
fn simplify(run: &mut Runner, goals: Goals) -> bool {
    run.edit(Pass::Simplify.name(), |function| {
        let reshaped;
        (*function, reshaped) = simplify::simplify(function, goals);
        reshaped
    })
}

fn goals(options: &Options) -> Goals {
    Goals {
        algebra: options.runs(Pass::Simplify),
        share: options.runs(Pass::Cse),
        flatten: options.runs(Pass::IfConvert),
        hoist: options.runs(Pass::Hoist),
        unroll: options.runs(Pass::Unroll),
    }
}
