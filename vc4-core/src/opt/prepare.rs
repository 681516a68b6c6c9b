//! Takes a front end's graph through the steps of `lower`, with the optimiser's passes between them.

use super::{
    Goals, blocks, conditions, dead_code, goals, improve, long_counters, rotate, settle, simplify,
    without_dead_code,
};
use crate::analysis::uses::contains_barrier;
use crate::builtins;
use crate::diagnostic::Diagnostic;
use crate::ir::{Expr, Floats, Form, Function, Op, Scalar, Type, verify};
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

/// From a graph to scalar structured code that makes just the accesses that the source does.
pub(super) fn lower(function: Function, options: &Options) -> Result<Function, Diagnostic> {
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
