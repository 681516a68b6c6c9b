//! Takes one draw of the `drm` target to machine code.

use std::fmt;

use super::strategy::{Latest, first_that_fits};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{contains, contains_loop};
use crate::backend::{Failure, Flavour, Generator, Tactic, lower_masks};
use crate::binary::{Choice, Code};
use crate::cost::shader::{batch_time, typically};
use crate::ir::{Expr, Lane, Op};
use crate::mapping::{Rows, opt_interior, opt_lag_rows, opt_share_in_quads};
use crate::opt;
use crate::options::{Options, Pass};
use crate::runner::Runner;
use crate::target::drm::{
    Assumes, LoadAssumptions, ShaderTime, Sink, Wired, lower_loads, meter_shader, time_shader,
};
use crate::target::elements::lower_elements;

#[derive(Clone, Copy)]
struct ShaderStrategy {
    /// Whether its loops are unrolled and their addresses stepped.
    tuned: bool,
    /// Two threads hide one another's loads, but have half the registers each.
    threaded: bool,
    tactic: Tactic,
}

/// Whether it is tuned, whether it is threaded, and the tactic: the fastest first.
const STRATEGIES: [(bool, bool, Tactic); 12] = [
    (true, true, Tactic::Plain),
    (true, true, Tactic::Reordered),
    (true, true, Tactic::Careful),
    (true, false, Tactic::Plain),
    (true, false, Tactic::Reordered),
    (false, true, Tactic::Plain),
    (false, true, Tactic::Reordered),
    (false, true, Tactic::Careful),
    (false, false, Tactic::Plain),
    (false, false, Tactic::Reordered),
    (false, false, Tactic::Careful),
    (false, false, Tactic::Bare),
];

pub struct CompiledShader {
    pub code: Code,
    pub timing: ShaderTime,
    /// What it assumes of a launch.
    pub assumptions: Vec<Expr>,
    pub uses_quads: bool,
    /// Whether an ordinary launch may well break those.
    pub is_a_guess: bool,
}

/// The most of a shader's time that may be left, for sharing in quads to be worth a variant.
const QUADS_WORTHWHILE: f32 = 0.85;

/// Compiles an optimised shader.
pub fn compile(
    Wired { function: shader, subject, destination, .. }: &Wired,
    assumes: Assumes,
    options: &Options,
) -> Result<(CompiledShader, Choice), Failure> {
    let is_usual = assumes.is_usual();
    let loads = LoadAssumptions {
        whole_words: is_usual,
        whole_rows: assumes == Assumes::Most,
        in_range: is_usual && options.runs(Pass::ShareClamps),
    };
    let is_first = assumes != Assumes::Nothing && options.is_first_variant(is_usual);
    let may_tune = is_first && contains_loop(shader.nodes());
    let may_thread = assumes != Assumes::Nothing
        && options.runs(Pass::Threads)
        && contains(shader, shader.nodes(), |op| {
            op.region().is_some_and(|it| !shader.is_private(it))
        });
    let strategies = (STRATEGIES.into_iter())
        .map(|(tuned, threaded, tactic)| ShaderStrategy { tuned, threaded, tactic })
        .filter(|each| (may_tune || !each.tuned) && (may_thread || !each.threaded));

    let may_share = assumes == Assumes::Most && options.runs(Pass::ShareInQuads) && {
        let time = |in_quads| typically(&shader.expressions, batch_time(shader, in_quads));
        // Four words a pixel have that variant anyway.
        let most = if matches!(destination, Sink::Wide { .. }) { 1.0 } else { QUADS_WORTHWHILE };
        time(Some(&Uniformity::in_quads(shader))) < most * time(None)
    };

    let mut lowered = Latest::new();
    first_that_fits(subject.clone(), strategies, |&ShaderStrategy { tuned, threaded, tactic }| {
        let (timing, assumptions, [uses_quads, is_a_guess], generator) = lowered.get(tuned, || {
            let mut run = Runner::new(shader.clone(), options);
            let mut lags = false;
            if tuned {
                run = run.through(opt::tune_loops);
                let ids = Rows { first_x: shader.expressions.int(0), is_linear: false };
                lags = options.runs(Pass::LagRows)
                    && run.try_step(Pass::LagRows.name(), |f| opt_lag_rows(f, ids));
            }
            // Lagging adds iterations, which the loops as they were written do not show.
            let written = if lags { &run.function().clone() } else { shader };
            let timing = run.edit("watchdog", |f| time_shader(written, f, is_usual));
            if is_usual
                && options.runs(Pass::Interior)
                && run.try_step(Pass::Interior.name(), opt_interior)
            {
                run = run.through(opt::optimise);
            }
            if may_share {
                run.try_step(Pass::ShareInQuads.name(), opt_share_in_quads);
            }
            let uses_quads = contains(run.function(), run.function().nodes(), |op| {
                op == Op::Lane(Lane::FromQuad)
            });
            let is_a_guess = run.edit("fetches", |f| lower_loads(f, loads));
            run.try_step("elements", |f| lower_elements(f, options.runs(Pass::MergeBytes)));
            run.step("shader", lower_masks);
            if timing.metered {
                run.step("meter", |f| meter_shader(f, destination.unit()));
            }
            (
                timing,
                run.function().assumptions.clone(),
                [uses_quads, is_a_guess],
                Generator::new(run.finish(), options),
            )
        });
        if timing.metered && matches!(destination, Sink::Wide { .. }) {
            return Err(Failure::Inapplicable);
        }
        let code = generator.generate(Flavour::Fragment { threaded }, tactic)?;
        Ok(CompiledShader {
            code,
            timing: *timing,
            assumptions: assumptions.clone(),
            uses_quads: *uses_quads,
            is_a_guess: *is_a_guess,
        })
    })
}

impl fmt::Display for ShaderStrategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let loops = if self.tuned { "tuned loops, " } else { "" };
        let threads = if self.threaded { "two threads" } else { "one thread" };
        write!(f, "{loops}{threads}, {}", self.tactic)
    }
}
