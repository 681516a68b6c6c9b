//! What a fragment shader cannot do, and what to tell the author.

use super::accesses::sites;
use crate::analysis::uses::use_counts;
use crate::backend::Failure;
use crate::diagnostic::{Diagnostic, Span};
use crate::interface::ParamKind;
use crate::ir::{Function, Op, RegionKind};

pub(super) fn check(function: &Function) -> Result<(), Failure> {
    if let Some(&barrier) = function.insts().iter().find(|&&v| function[v].op == Op::Barrier) {
        return Err(refusal(
            "work-items cannot wait for one another on the drm target",
            function[barrier].span,
            "this barrier needs the firmware target",
            "split the kernel into two launches at the barrier",
        ));
    }
    let (sites, uses) = (sites(function), use_counts(function));
    for site in &sites {
        let (span, region) = (function[site.value].span, &function.regions[site.region]);
        let name = &region.name;
        if matches!(region.kind, RegionKind::Local { .. })
            || function.param_kind(site.region) == Some(ParamKind::Local)
        {
            return Err(refusal(
                "the drm target has no memory that a work-group shares",
                span,
                &format!("`{name}` is shared by the group"),
                "read the values from a buffer instead",
            ));
        }
        if !matches!(site.op, Op::Atomic(..)) {
            continue;
        }
        if uses[site.value] > 0 {
            return Err(refusal(
                "an atomic operation cannot give its result on the drm target",
                span,
                "the old value is used",
                "leave the result unused",
            ));
        }
        let mut loads = sites.iter().filter(|load| load.is_load() && load.region == site.region);
        if let Some(load) = loads.find(|load| site.may_precede(load)) {
            return Err(refusal(
                "a kernel cannot see the effect of its atomic operations on the drm target",
                function[load.value].span,
                &format!("this reads `{name}` after an atomic operation on it"),
                "read the buffer in a later launch",
            ));
        }
    }
    Ok(())
}

pub(super) fn too_many_values(span: Span) -> Failure {
    refusal(
        "the kernel needs more registers than a shader has, and the drm target cannot spill them",
        span,
        "too many values are live here",
        "carry fewer values around this loop, as by giving each work-item less to do",
    )
}

fn refusal(message: &str, span: Span, label: &str, cure: &str) -> Failure {
    let help = format!("{cure}, or use the firmware target");
    Failure::Refused(Diagnostic::error(message).label(span, label).help(help))
}
