//! Runs passes by name and prints what they leave, for `vc4 opt` and the IR's file tests.
//!
//! The optimiser's passes run one by one. The back end's cannot, so the kernel is compiled with only
//! the named ones among them, and its first program is caught after the last of these.

use std::sync::Arc;

use crate::binary::{Choice, Target};
use crate::compile::{Options, Pass, compile};
use crate::diagnostic::Diagnostic;
use crate::ir::{Form, Function};
use crate::opt;
use crate::stages::{StageGraph, Together, lower_divergent_barriers, needs_groups};
use crate::watch::Watch;

/// The back end's stages in order, each with the optional passes that end there and, if it can be
/// asked for by its own name, what it is for.
const STEPS: [(&str, &[Pass], Option<&str>); 12] = {
    use Pass::*;
    [
        (
            "program",
            &[
                FastVariant,
                NarrowRange,
                FuseStores,
                Batches,
                Blocks,
                Interior,
                LagRows,
                LocalVersions,
                CombineAtomics,
            ],
            Some("writes the firmware target's program round the item, with masks and DMAs"),
        ),
        (
            "shader",
            &[ForwardLocal, MergeStages, FoldAtomics, Reroll, ShareClamps],
            Some("writes the drm target's first shader"),
        ),
        ("spill", &[], Some("on firmware, keeps values in the VPM when the registers run out")),
        ("prefetch", &[Prefetch], None),
        ("select", &[Packs, StreamLoads], Some("chooses QPU operations, which gives machine IR")),
        ("coalesce", &[], Some("removes copies from machine IR")),
        ("layout", &[Layout], None),
        ("chains", &[], Some("after `stream-loads`, steps from one row's address to the next")),
        ("constants", &[], Some("gives each constant a register, a uniform or a load immediate")),
        ("threads", &[Threads], None),
        ("schedule", &[Schedule], None),
        ("emit", &[DelaySlots], Some("encodes the program, which is printed as assembly")),
    ]
};
const DRM_STEPS: [&str; 2] = ["shader", "threads"];

/// What can be printed in place of the code.
const REPORTS: [(&str, &str); 2] = [
    ("stages", "outlines the stages that the kernel's barriers cut it into"),
    ("strategies", "says how each target compiles each variant, and why"),
];

/// Every name that [`print_after`] takes, with its purpose.
pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let passes = Pass::ALL.iter().map(|pass| (pass.name(), pass.purpose()));
    let stages = STEPS.into_iter().filter_map(|(name, _, purpose)| Some((name, purpose?)));
    passes.chain(opt::FIXED_PASSES).chain(stages).chain(REPORTS)
}

pub fn print_after(mut function: Function, names: &[String]) -> Result<String, Diagnostic> {
    match names {
        [name] if name == "stages" => return stages(function),
        [name] if name == "strategies" => return strategies(function),
        _ => {}
    }
    let optimiser = names.iter().take_while(|name| step_of(name).is_none()).count();
    let (optimiser, back_end) = names.split_at(optimiser);
    if back_end.is_empty() {
        for name in optimiser {
            function = opt::run_named(function, name)?;
        }
        return Ok(function.to_string());
    }
    if let Some(name) = names.iter().find(|name| step_of(name).is_none()) {
        opt::run_named(function, name)?;
        return Err(Diagnostic::error(format!("`{name}` cannot be run beside `{}`", back_end[0]))
            .help("the whole optimiser runs before a pass of the back end"));
    }
    if function.form == Form::Lanes {
        return Err(Diagnostic::error(format!("`{}` needs a function without masks", names[0])));
    }
    let stages: Vec<usize> = names.iter().filter_map(|name| step_of(name)).collect();
    let last = STEPS[stages.iter().copied().max().unwrap_or(0)].0;
    let on_drm = stages.iter().any(|&stage| DRM_STEPS.contains(&STEPS[stage].0));
    let passes = STEPS.iter().flat_map(|stage| stage.1).copied();
    let kept = Arc::default();
    let options = Options {
        targets: vec![if on_drm { Target::Drm } else { Target::Firmware }],
        disabled: passes.filter(|pass| names.iter().all(|name| name != pass.name())).collect(),
        verify_each: true,
        watch: Watch::Stage(last, Arc::clone(&kept)),
        ..Options::default()
    };
    let cpu_need = compile(function, &options, &|_| None)?.cpu_need;
    kept.get().cloned().ok_or_else(|| match cpu_need {
        Some(need) => Diagnostic { severity: crate::diagnostic::Severity::Error, ..need },
        None => Diagnostic::error(format!("this kernel does not go through `{last}`")),
    })
}

fn stages(function: Function) -> Result<String, Diagnostic> {
    let kernel = opt::run_named(function, "prepare")?;
    let together = if needs_groups(&kernel) { Together::Group } else { Together::Launch };
    let kernel = lower_divergent_barriers(&kernel, together).unwrap_or(kernel);
    Ok(StageGraph::cut(&kernel, together).to_string())
}

fn strategies(function: Function) -> Result<String, Diagnostic> {
    if function.form == Form::Lanes {
        return Err(Diagnostic::error("`strategies` needs a function without masks"));
    }
    let kernel = compile(function, &Options::default(), &|_| None)?.kernel;
    let drm = kernel.drm.variants().iter().map(|variant| (Target::Drm, &variant.choices));
    let firmware =
        kernel.firmware.variants().iter().map(|variant| (Target::Firmware, &variant.choices));
    let describe = |(target, choices): (Target, &Vec<Choice>)| {
        let lines: Vec<_> = choices.iter().map(Choice::to_string).collect();
        format!("{target}, {}\n", lines.join("\n    "))
    };
    Ok(drm.chain(firmware).map(describe).collect())
}

/// The index of the back end's stage that a name belongs to.
fn step_of(name: &str) -> Option<usize> {
    let is_named = |passes: &[Pass]| passes.iter().any(|pass| pass.name() == name);
    STEPS.iter().position(|&(stage, passes, _)| stage == name || is_named(passes))
}
