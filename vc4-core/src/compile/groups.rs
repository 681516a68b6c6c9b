//! What both targets do first to a kernel with barriers or local memory.

use crate::opt;
use crate::options::Pass;
use crate::runner::Runner;
use crate::stages::{
    Together, assume_groups_are_rows, flatten_barriers, forward_local_stores, lower_mixed_widths,
    merge_stages, needs_groups, opt_once_a_group, unroll_barrier_loops,
};

/// Forwards local memory where it can, if the variant `may_assume`, and drops the barriers that then
/// order nothing.
pub fn with_fewer_stages(mut run: Runner<'_>, together: Together, may_assume: bool) -> Runner<'_> {
    let options = run.options;
    if !needs_groups(run.function()) {
        return run;
    }
    if may_assume && options.runs(Pass::ForwardLocal) {
        let mut flat = Runner::new(run.function().clone(), options);
        let is_reshaped = flat.try_step("rows", assume_groups_are_rows)
            | flat.try_step("unroll-barriers", unroll_barrier_loops)
            | flat.try_step("flatten-barriers", flatten_barriers);
        if is_reshaped {
            flat = flat.through(opt::optimise);
        }
        flat.try_step("widths", lower_mixed_widths);
        if flat.try_step(Pass::ForwardLocal.name(), |f| forward_local_stores(f, together)) {
            run = flat.through(opt::optimise);
        }
    }
    if options.runs(Pass::OnceAGroup) && run.try_step(Pass::OnceAGroup.name(), opt_once_a_group) {
        run = run.through(opt::optimise);
    }
    run.optional(Pass::MergeStages, merge_stages);
    run
}
