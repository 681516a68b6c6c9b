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
mod promote;
mod reorder;
mod rotate;
mod simplify;
#[cfg(feature = "tools")]
mod single;
mod sink_stores;
mod strength;

use crate::analysis::uses::{contains_barrier, contains_loop};
use crate::builtins;
use crate::diagnostic::Diagnostic;
use crate::ir::{Expr, Floats, Form, Function, Op, RegionKind, Scalar, Type, verify};
use crate::lower::barriers::{check_barriers, without_failures};
use crate::lower::checks::{Proved, lower_checks, prove_checks};
use crate::lower::endless::keep_idle_loops;
use crate::lower::floats::lower_floats;
use crate::lower::loop_ends::{cancel_differences, guess_loop_ends};
use crate::lower::own_elements::{fill_in_place, large_elements};
use crate::lower::pointers::{check_stores, lower_pointers};
use crate::lower::reducible::lower_irreducible;
use crate::lower::requirements::add_requirements;
use crate::lower::structure::lower_structure;
use crate::lower::vectors::{lower_vectors, opt_dead_components};
use crate::options::{Options, Pass};
use crate::runner::Runner;
pub use counters::opt_merge_counters;

use simplify::Goals;
#[cfg(feature = "tools")]
pub use single::{FIXED_PASSES, run_named};

/// How often the simplifier may run in a row. Each round unrolls one more level of a nest.
const MAX_ROUNDS: u32 = 8;

/// Takes a front end's graph to what the targets start from: structured and optimised, with only
/// scalar `bool`, `i32` and `f32` values, a region on every access, and no `Math` or `Check`.
pub fn prepare(function: Function, options: &Options) -> Result<Function, Diagnostic> {
    let lowered = lower_whole(function, options)?;
    Ok(with_checks(&lowered, &prove_checks(&lowered).always, options))
}

/// The first half of [`prepare`], which leaves the checks in.
pub fn lower_whole(function: Function, options: &Options) -> Result<Function, Diagnostic> {
    crate::limits::check_size(&function)?;
    let has_barrier = |function: &Function| {
        function.blocks.values().any(|block| contains_barrier(function, &block.nodes))
    };
    if function.strict_barriers && has_barrier(&function) {
        // Whether a kernel compiles does not depend on the options.
        check_barriers(&lower(without_failures(&function), &Options::default())?)?;
    }
    let mut run = Runner::new(lower(function, options)?, options);
    run.edit("requirements", add_requirements);
    Ok(run.finish())
}

/// What [`lower_whole`] gave, for the launches that prove its loops plainer, and their condition.
pub fn with_plain_loop_ends(lowered: &Function, options: &Options) -> Option<(Function, Expr)> {
    let is_allowed = [Pass::Speculate, Pass::FastVariant].into_iter().all(|it| options.runs(it));
    let (function, condition) = is_allowed.then(|| guess_loop_ends(lowered))??;
    let mut run = Runner::after("loop-ends", function, options);
    settle_in_place(&mut run);
    Some((run.finish(), condition))
}

/// The second half, for the launches in which some checks are proved.
pub fn with_checks(lowered: &Function, proved: &Proved, options: &Options) -> Function {
    let mut run = Runner::new(lowered.clone(), options);
    run.try_step("checks", |f| lower_checks(f, proved).map(without_dead_code));
    improve(&mut run);
    run.finish()
}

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

/// From a graph to scalar structured code that makes just the accesses that the source does.
fn lower(function: Function, options: &Options) -> Result<Function, Diagnostic> {
    let mut run = Runner::new(structure(function, options)?, options);
    let has = |function: &Function, test: fn(Op, Type) -> bool| {
        function.values.values().any(|data| test(data.op, data.ty))
    };
    if options.runs(Pass::DeadComponents) && has(run.function(), |_, ty| ty.is_vector()) {
        run.step(Pass::DeadComponents.name(), opt_dead_components);
    } else if has(run.function(), |_, ty| ty.is_vector()) {
        run.step("vectors", lower_vectors);
    }
    let exact = goals_in_place(options);
    let has_long = has(run.function(), |_, ty| ty.scalar == Scalar::I64);
    if has_long && options.runs(Pass::Speculate) {
        run.try_step("long-counters", long_counters::opt_narrow_counters);
    }
    if has_long || has(run.function(), |op, _| matches!(op, Op::Math(_))) {
        // An expansion is shorter where an operand has turned out to be a constant or launch value.
        if !has_long {
            simplify(&mut run, exact);
        }
        run.step("expand", builtins::expand);
    }
    if has(run.function(), |_, ty| ty.is_vector()) {
        run.step("vectors", lower_vectors);
    }
    // Pointers that leave private memory now need not be packed.
    if has(run.function(), |op, ty| matches!(op, Op::Load(_) | Op::IntToPointer) && ty == Type::PTR)
    {
        settle(&mut run, exact);
    }
    check_stores(run.function())?;
    run.step("pointers", lower_pointers);
    if exact.algebra && large_elements(run.function()).next().is_some() {
        simplify(&mut run, Goals { unroll: false, share: false, ..exact });
        run.try_step("fill-in-place", |f| fill_in_place(f).map(without_dead_code));
    }
    settle_in_place(&mut run);
    Ok(run.finish())
}

/// Settles without moving an access out of its branch or loop.
fn settle_in_place(run: &mut Runner) {
    let goals = goals_in_place(run.options);
    settle(run, goals);
    if goals.algebra && run.try_step("differences", cancel_differences) {
        settle(run, goals);
    }
}

fn goals_in_place(options: &Options) -> Goals {
    Goals { flatten: false, hoist: false, ..goals(options) }
}

/// Nests a graph, and settles what each float operation means.
pub(crate) fn structure(mut function: Function, options: &Options) -> Result<Function, Diagnostic> {
    // A structured function is a graph too, of one block.
    function.form = Form::Graph;
    options.watch.after("the front end", &function);
    if options.verify_each {
        verify(&function).map_err(Diagnostic::internal)?;
    }
    let mut run = Runner::new(function, options);
    run.optional(Pass::MergeBlocks, blocks::opt_merge_blocks);
    run.optional(Pass::ShortCircuits, conditions::opt_short_circuits);
    let (mut function, mut graph, mut nest) = lower_irreducible(run.finish())?;
    if options.runs(Pass::RotateLoops) && rotate::opt_rotate_loops(&mut function, &graph, &nest) {
        (function, graph, nest) = lower_irreducible(function)?;
    }
    let mut run = Runner::new(function, options);
    run.step("structure", |function| lower_structure(function, &graph, &nest));
    if run.function().reporting.is_some() {
        run.try_step("idle-loops", |f| keep_idle_loops(f, without_dead_code));
    }
    run.edit("dead-code", |function| dead_code::remove_dead_code(function, &[]));
    if run.function().floats != Floats::Native {
        run.edit("floats", lower_floats);
    }
    Ok(run.finish())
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
