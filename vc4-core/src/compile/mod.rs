//! The pipeline: from a front end's IR to a stored kernel.

mod drm;
mod firmware;
mod shader;
mod strategy;

use std::collections::BTreeSet;

use crate::backend::Failure;
use crate::binary::wire::Wire;
use crate::binary::{Kernel, Location, Support, Target, Variant};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Function;
use crate::opt;
pub use crate::options::{Level, Options, Pass};

pub struct Compiled {
    pub kernel: Kernel,
    /// The targets that were asked for and cannot run this kernel, and why.
    pub refusals: Vec<(Target, Diagnostic)>,
}

/// Compiles a function in graph form for each target that the options name.
///
/// `locate` says where a span is, so that listings and run-time errors can.
pub fn compile(
    mut function: Function,
    options: &Options,
    locate: &dyn Fn(Span) -> Option<Location>,
) -> Result<Compiled, Diagnostic> {
    function.expressions = function.expressions.fork();
    let (signature, checks) = (function.signature.clone(), function.checks.clone());
    let function = opt::prepare(function, options)?;
    let mut refusals = Vec::new();
    let mut kernel = Kernel {
        drm: build(&function, options, Target::Drm, drm::compile, &mut refusals)?,
        firmware: build(&function, options, Target::Firmware, firmware::compile, &mut refusals)?,
        checks: if function.checks.is_empty() { Vec::new() } else { checks },
        locations: Vec::new(),
        signature,
    };
    let codes = options.targets.iter().flat_map(|&target| kernel.codes(target));
    let spans: BTreeSet<u32> = (codes.flat_map(|code| code.spans.iter().copied()))
        .chain(kernel.checks.iter().map(|check| check.span))
        .chain(function.requirements.iter().map(|requirement| requirement.span))
        .chain(refusals.iter().map(|(_, refusal)| refusal.span().0))
        .filter(|&span| span != Span::NONE.0)
        .collect();
    kernel.locations =
        spans.into_iter().filter_map(|span| Some((span, locate(Span(span))?))).collect();
    Ok(Compiled { kernel, refusals })
}

type TargetCompiler<Plan> = fn(&Function, &Options) -> Result<Vec<Variant<Plan>>, Failure>;

fn build<Plan: Wire>(
    function: &Function,
    options: &Options,
    target: Target,
    compile_for_target: TargetCompiler<Plan>,
    refusals: &mut Vec<(Target, Diagnostic)>,
) -> Result<Support<Plan>, Diagnostic> {
    if !options.targets.contains(&target) {
        return Ok(Support::NotBuilt);
    }
    match compile_for_target(function, options) {
        Ok(variants) => {
            let (mut parts, mut used) = ((function.requirements.clone(), variants), Vec::new());
            parts.for_each_expr(&mut |expr| used.push(*expr));
            let (expressions, renumber) = function.expressions.prune(used);
            parts.for_each_expr(&mut |expr| *expr = renumber(*expr));
            Ok(Support::Built { expressions, requirements: parts.0, variants: parts.1 })
        }
        Err(Failure::Unsuited(refusal)) => {
            let help = refusal.help.iter().map(|help| format!("; {help}"));
            let reason = [refusal.message.clone()].into_iter().chain(help).collect();
            let span = refusal.span().0;
            refusals.push((target, refusal));
            Ok(Support::Refused { reason, span })
        }
        Err(Failure::Error(error)) => Err(error),
        Err(Failure::OutOfRegisters(shortage)) => {
            Err(Diagnostic::internal(format!("the {target} target {shortage}"))
                .label(shortage.span, "here"))
        }
        Err(Failure::Inapplicable) => {
            Err(Diagnostic::internal(format!("the {target} target has no strategy")))
        }
    }
}
