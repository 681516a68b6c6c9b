//! The pipeline: from a front end's IR to a stored kernel.

mod cpu_use;
mod drm;
mod firmware;
#[cfg(feature = "opencl")]
mod opencl;
mod shader;
mod strategy;

use std::collections::BTreeSet;

use crate::backend::Failure;
use crate::binary::wire::Wire;
use crate::binary::{Kernel, Location, Support, Target, Variant};
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::ir::Function;
use crate::opt;
pub use crate::options::{CpuUse, Level, Options, Pass};

pub struct Compiled {
    pub kernel: Kernel,
    /// Why the kernel will usually need the CPU on `drm`: a warning or an error, as [`CpuUse`] says.
    pub cpu_need: Option<Diagnostic>,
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
    let mut clues = cpu_use::Clues::default();
    let for_drm = |function: &_, options: &_| {
        drm::compile(function, options).map(|(variants, found)| {
            clues = found;
            variants
        })
    };
    let mut kernel = Kernel {
        drm: build(&function, options, Target::Drm, for_drm)?,
        firmware: build(&function, options, Target::Firmware, firmware::compile)?,
        checks: if function.checks.is_empty() { Vec::new() } else { checks },
        locations: Vec::new(),
        signature,
    };
    let mut cpu_need = match &kernel.drm {
        Support::Built { expressions, variants, .. } if options.cpu != CpuUse::Allow => {
            cpu_use::usual_need(&function, expressions, variants, clues)
        }
        _ => None,
    };
    if options.cpu == CpuUse::Deny {
        kernel.deny_cpu();
        cpu_need = cpu_need.map(|need| Diagnostic { severity: Severity::Error, ..need });
    }
    let codes = options.targets.iter().flat_map(|&target| kernel.codes(target));
    let spans: BTreeSet<u32> = (codes.flat_map(|code| code.spans.iter().copied()))
        .chain(kernel.checks.iter().map(|check| check.span))
        .chain(function.requirements.iter().map(|requirement| requirement.span))
        .filter(|&span| span != Span::NONE.0)
        .collect();
    kernel.locations =
        spans.into_iter().filter_map(|span| Some((span, locate(Span(span))?))).collect();
    Ok(Compiled { kernel, cpu_need })
}

fn build<Plan: Wire>(
    function: &Function,
    options: &Options,
    target: Target,
    compile_for_target: impl FnOnce(&Function, &Options) -> Result<Vec<Variant<Plan>>, Failure>,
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
        Err(Failure::Error(error) | Failure::Unsuited(error)) => Err(error),
        Err(Failure::OutOfRegisters(shortage)) => {
            Err(Diagnostic::internal(format!("the {target} target {shortage}"))
                .label(shortage.span, "here"))
        }
        Err(Failure::Inapplicable) => {
            Err(Diagnostic::internal(format!("the {target} target has no strategy")))
        }
    }
}
