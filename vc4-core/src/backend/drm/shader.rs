//! Takes a shader from the structured form to machine code.

use super::Style;
use super::loads::{Hopes, lower_loads};
use crate::backend::{Failure, Flavour, generate, lower_masks};
use crate::binary::Code;
use crate::ir::{Expr, Expressions, Function, Op, Region};
use crate::opt;
use crate::options::{Options, Pass};

/// Also returns what the code assumes. Both are in terms of `expressions`.
pub(super) fn finish(
    function: Function,
    style: Style,
    length: &dyn Fn(Region, &Expressions) -> Expr,
    options: &Options,
) -> Result<(Code, Vec<Expr>), Failure> {
    let is_fast = style == Style::Fast;
    let hopes =
        Hopes { whole_words: is_fast, in_range: is_fast && options.runs(Pass::ShareClamps) };
    let plain = opt::optimise(function, options);
    let has_loops = crate::analysis::uses::contains_loop(plain.nodes());
    let is_usual = is_fast || style == Style::General && !options.runs(Pass::FastVariant);
    let tuned =
        (is_usual && has_loops).then(|| opt::tune_loops(plain.clone(), opt::MAX_UNROLLED, options));
    let mut failure = None;
    // Unrolling takes registers, so the plain loops are tried next.
    for function in tuned.iter().chain([&plain]) {
        let lanes = lower_masks(&lower_loads(function, hopes, length));
        options.watch.after("shader", &lanes);
        let fetches = lanes.values.values().any(|data| matches!(data.op, Op::ClampedFetch(_)));
        let threads = style != Style::Safe && fetches && options.runs(Pass::Threads);
        for threaded in threads.then_some(true).into_iter().chain([false]) {
            match generate(lanes.clone(), Flavour::Fragment { threaded }, options) {
                Ok(code) => {
                    return Ok((code, lanes.assumptions));
                }
                Err(Failure::OutOfRegisters(span)) => failure = Some(span),
                Err(other) => return Err(other),
            }
        }
    }
    Err(Failure::OutOfRegisters(failure.unwrap_or(plain.span)))
}
