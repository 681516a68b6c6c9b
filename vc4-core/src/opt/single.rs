//! Runs one of the optimiser's passes by name.

use super::simplify::{Goals, simplify};
use super::{accumulate, blocks, conditions, jam, merge_bytes, partial_unroll, promote, strength};
use crate::diagnostic::Diagnostic;
use crate::ir::{Form, Function};
use crate::lower::vectors::opt_dead_components;
use crate::options::{Level, Options, Pass};
use crate::runner::Runner;

/// What can be run besides the optional passes, and what each is for.
pub const FIXED_PASSES: [(&str, &str); 6] = [
    ("structure", "turns a graph into nested ifs and loops, and variables into values"),
    ("fold", "folds constants and launch values and removes dead code, as every level does"),
    ("prepare", "does all that comes before the targets"),
    ("optimise", "runs the simplifier with all its goals"),
    ("promote-all", "on drm, also keeps in registers the private arrays that are indexed"),
    ("tune-loops", "reduces strength and unrolls in part"),
];

/// A pass that needs a later form of the IR than it is given brings the function to that form first.
pub fn run_named(mut function: Function, name: &str) -> Result<Function, Diagnostic> {
    let all = &Options { verify_each: true, ..Options::default() };
    let bare = &Options { level: Level::O0, ..all.clone() };
    let is_graph = function.form != Form::Lanes;
    let structured =
        |function| if is_graph { super::structure(function, bare) } else { Ok(function) };
    let need_graph = || match is_graph {
        true => Ok(()),
        false => Err(Diagnostic::error(format!("`{name}` needs a function without masks"))),
    };
    let simplified = |function, set: fn(&mut Goals)| {
        let mut goals = Goals::default();
        set(&mut goals);
        Ok(simplify(&structured(function)?, goals).0)
    };
    let lowered = |function| need_graph().and_then(|()| super::prepare::lower(function, bare));
    let Some(pass) = Pass::from_name(name) else {
        return match name {
            "structure" => structured(function),
            "fold" => simplified(function, |_| {}),
            "optimise" => Ok(super::optimise(structured(function)?, all)),
            "prepare" => need_graph().and_then(|()| super::prepare(function, all)),
            "promote-all" => Ok(super::promote_all_private(lowered(function)?, all)),
            "tune-loops" => Ok(super::tune_loops(lowered(function)?, all)),
            _ => Err(Diagnostic::error(format!("there is no pass called `{name}`"))
                .help("`--list` names them")),
        };
    };
    match pass {
        Pass::MergeBlocks => blocks::opt_merge_blocks(&mut function),
        Pass::ShortCircuits => conditions::opt_short_circuits(&mut function),
        Pass::RotateLoops => {
            need_graph()?;
            let disabled = vec![Pass::MergeBlocks, Pass::ShortCircuits];
            return super::structure(function, &Options { disabled, ..all.clone() });
        }
        Pass::DeadComponents => function = opt_dead_components(&structured(function)?),
        Pass::Speculate => function = super::speculate(&run_named(function, "prepare")?, all),
        Pass::Reorder => {
            function = lowered(function)?;
            function = super::reorder(&function, all).unwrap_or(function);
        }
        Pass::Jam => {
            function = lowered(function)?;
            function = jam::opt_jam(&function).unwrap_or(function);
        }
        Pass::Simplify => return simplified(function, |goals| goals.algebra = true),
        Pass::Cse => return simplified(function, |goals| goals.share = true),
        Pass::IfConvert => return simplified(function, |goals| goals.flatten = true),
        Pass::Hoist => return simplified(function, |goals| goals.hoist = true),
        Pass::Unroll => {
            let unrolled = simplified(lowered(function)?, |goals| goals.unroll = true)?;
            let unrolled = partial_unroll::opt_partial_unroll(&unrolled).unwrap_or(unrolled);
            function = simplify(&unrolled, Goals::default()).0;
        }
        Pass::Promote | Pass::Accumulate | Pass::MergeBytes | Pass::StrengthReduce => {
            let mut run = Runner::new(lowered(function)?, all);
            match pass {
                Pass::Promote => _ = run.try_step(name, |f| promote::promote(f, false, |_| true)),
                Pass::Accumulate => _ = run.try_step(name, accumulate::opt_accumulate),
                Pass::MergeBytes => merge_bytes(&mut run),
                _ => run.step(name, strength::opt_strength_reduce),
            }
            super::simplify(&mut run, Goals::default());
            function = run.finish();
        }
        _ => return Err(Diagnostic::error(format!("`{name}` belongs to the back end"))),
    }
    Ok(function)
}
