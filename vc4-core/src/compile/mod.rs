//! The pipeline: from a front end's IR to a stored kernel.

mod cpu_use;
mod drm;
mod firmware;
mod groups;
#[cfg(feature = "opencl")]
mod opencl;

mod remarks;
mod shader;
mod specialised;
mod strategy;

use std::collections::BTreeSet;

use self::specialised::{Specialised, Wanted, specialise};
use crate::analysis::sites::{Site, sites};
use crate::backend::Failure;
use crate::binary::wire::Wire;
use crate::binary::{Kernel, Location, Param, ParamKind, Print, Support, Target, Variant};
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::ir::{Function, RegionKind};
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
    let (signature, floats) = (function.signature.clone(), function.floats);
    let kernels = specialise(&opt::lower_whole(function, options)?, options);
    let function = &kernels.iter().find(|it| it.wanted == Wanted::All).expect("one is").function;
    let mut clues = cpu_use::Clues::default();
    let for_drm = |function: &_, wanted, options: &_| {
        let (mut variants, found) = drm::compile(function, wanted, options)?;
        remarks::on_drm(function, &mut variants);
        if wanted == Wanted::All {
            clues = found;
        }
        Ok(variants)
    };
    let for_cpu =
        |function: &_, _, options: &_| Ok(drm::compile(function, Wanted::LastResort, options)?.0);
    let wanted = |target| Some(target).filter(|target| options.targets.contains(target));
    let mut kernel = Kernel {
        drm: build(&kernels, options, wanted(Target::Drm), for_drm)?,
        firmware: build(&kernels, options, wanted(Target::Firmware), firmware::compile)?,
        cpu: build(&kernels, options, options.cpu_routine.then_some(Target::Drm), for_cpu)?,
        checks: function.checks.clone(),
        prints: prints(&kernels),
        overwrites: overwritten_elements(function),
        locations: Vec::new(),
        signature,
    };
    let mut cpu_need = match &kernel.drm {
        Support::Built { expressions, variants, .. } if options.cpu != CpuUse::Allow => {
            cpu_use::usual_need(function, expressions, variants, clues)
        }
        _ => None,
    };
    if options.cpu == CpuUse::Deny {
        kernel.deny_cpu();
        cpu_need = cpu_need.map(|need| Diagnostic { severity: Severity::Error, ..need });
    }
    let (on_floats, mut remarked) = (remarks::on_floats(function, floats), Vec::new());
    for choices in kernel.drm.choices_mut().chain(kernel.firmware.choices_mut()) {
        choices.iter_mut().take(1).for_each(|whole| whole.remarks.extend(on_floats.clone()));
        remarked.extend(choices.iter().flat_map(|it| &it.remarks).flat_map(|it| it.spans.clone()));
    }
    let codes = options.targets.iter().flat_map(|&target| kernel.codes(target));
    let spans: BTreeSet<u32> = (codes.flat_map(|code| code.spans.iter().copied()))
        .chain(remarked)
        .chain(kernel.checks.iter().map(|check| check.span))
        .chain(function.requirements.iter().map(|requirement| requirement.span))
        .filter(|&span| span != Span::NONE.0)
        .collect();
    kernel.locations =
        spans.into_iter().filter_map(|span| Some((span, locate(Span(span))?))).collect();
    Ok(Compiled { kernel, cpu_need })
}

/// None, if no code that prints is left.
fn prints(kernels: &[Specialised]) -> Vec<Print> {
    let logs = kernels.iter().filter_map(|Specialised { function, .. }| {
        function.log().filter(|(region, _)| function.used_regions().contains(region))
    });
    logs.map(|(_, prints)| prints.to_vec()).next().unwrap_or_default()
}

/// See [`Kernel::overwrites`].
fn overwritten_elements(function: &Function) -> Vec<u16> {
    let sites = sites(function);
    let is_overwritten = |&param: &u16| {
        let is_its = |site: &&Site| function.regions[site.region].kind == RegionKind::Param(param);
        let stored = |site: &Site| (!site.is_load() && site.path.is_empty()).then_some(site.bytes);
        let Param { kind, size, .. } = function.signature.params[usize::from(param)];
        kind == ParamKind::Element
            && sites.iter().filter(is_its).map(stored).sum::<Option<u32>>() == Some(size)
    };
    (0..function.signature.params.len() as u16).filter(is_overwritten).collect()
}

fn build<Plan: Wire>(
    kernels: &[Specialised],
    options: &Options,
    target: Option<Target>,
    mut compile_for_target: impl FnMut(
        &Function,
        Wanted,
        &Options,
    ) -> Result<Vec<Variant<Plan>>, Failure>,
) -> Result<Support<Plan>, Diagnostic> {
    let Some(target) = target else { return Ok(Support::NotBuilt) };
    let (function, mut variants) = (&kernels[0].function, Vec::new());
    let built = kernels.iter().try_for_each(|kernel| {
        for mut variant in compile_for_target(&kernel.function, kernel.wanted, options)? {
            variant.condition = function.expressions.all([kernel.condition, variant.condition]);
            variants.push(variant);
        }
        Ok(())
    });
    match built {
        Ok(()) => {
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
