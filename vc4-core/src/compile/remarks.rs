//! Notes what makes a kernel's variants slow, at the lines that cause it, for a profile to show.

use super::cpu_use::blame_stores;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::loops::carried;
use crate::analysis::sites::{Site, sites};
use crate::binary::drm::{Backing, DrawnPass, MemoryId, Plan, Step};
use crate::binary::{Remark, Variant, Verdicts};
use crate::diagnostic::Diagnostic;
use crate::ir::words::WORD_BYTES;
use crate::ir::{Floats, Function, Op, RegionKind, ScalarOp, Value};

/// Tracing a store takes a walk over the kernel, so a long kernel has only its first few traced.
const MOST_STORES_TRACED: usize = 8;

impl From<Diagnostic> for Remark {
    fn from(diagnostic: Diagnostic) -> Self {
        let spans = vec![diagnostic.span().0];
        let label = diagnostic.labels.into_iter().next().map(|(_, label)| format!(": {label}"));
        let cause = diagnostic.message + &label.unwrap_or_default();
        Self { spans, cause, cure: diagnostic.help }
    }
}

fn remark(
    kernel: &Function,
    values: impl IntoIterator<Item = Value>,
    cause: impl Into<String>,
    cure: Option<&str>,
) -> Option<Remark> {
    let mut spans: Vec<_> = values.into_iter().map(|value| kernel[value].span.0).collect();
    spans.sort();
    spans.dedup();
    spans.first()?;
    Some(Remark { spans, cause: cause.into(), cure: cure.map(Into::into) })
}

/// For a prepared kernel whose source asked for `floats`.
pub fn on_floats(kernel: &Function, floats: Floats) -> Option<Remark> {
    use ScalarOp::*;
    let is_exact = |&value: &Value| {
        matches!(
            kernel[value].op,
            Op::Scalar(FAddNearest | FSubNearest | FMulNearest | FDivNearest | FSqrtNearest)
        )
    };
    let (why, cure) = match floats {
        Floats::Native => return None,
        Floats::Exact => {
            ("the kernel asks for exact floats", "do without, if the last bit does not matter")
        }
        Floats::Truncated => (
            "its result reaches a cast to an integer, or another truncation",
            "write `.round()` before the cast, or give the kernel `floats(native)`",
        ),
    };
    let cause =
        format!("this arithmetic rounds as the CPU does, at many times the cost, because {why}");
    remark(kernel, kernel.insts().into_iter().filter(is_exact), cause, Some(cure))
}

/// Adds to the choices of a prepared kernel's variants for `drm`.
pub fn on_drm(kernel: &Function, variants: &mut [Variant<Plan>]) {
    let sites = sites(kernel);
    let stores: Vec<_> = sites.iter().filter(|site| !site.is_load()).collect();
    let shapes =
        Vec::from_iter([recurrences(kernel, &stores), barriers(kernel)].into_iter().flatten());
    for Variant { plan, verdicts, choices, .. } in variants {
        let [whole, programs @ ..] = &mut choices[..] else { continue };
        let drawn = || plan.steps.iter().filter(|step| step.shader().is_some());
        if drawn().next().is_some() {
            whole.remarks.extend(shapes.iter().cloned());
        }
        for (step, choice) in drawn().zip(programs) {
            match step {
                Step::Pass(pass) if *backing(plan, pass.output) == Backing::Verdicts => {
                    choice.remarks.extend(verdicts.as_ref().map(|it| on_checks(kernel, it)));
                }
                Step::Pass(pass) => choice.remarks.extend(on_pass(kernel, &stores, plan, pass)),
                Step::Scatter(_) => {
                    let outputs: Vec<_> =
                        step.outputs().iter().map(|&it| backing(plan, it)).collect();
                    let blamed = blame_stores(kernel, &outputs).map(Remark::from);
                    choice.remarks.extend(blamed.map(|it| Remark {
                        cause: format!("these stores go through the CPU, because {}", it.cause),
                        ..it
                    }));
                }
                _ => {}
            }
        }
    }
}

fn backing(plan: &Plan, memory: MemoryId) -> &Backing {
    &plan.memories[usize::from(memory.0)]
}

fn on_checks(kernel: &Function, verdicts: &Verdicts) -> Remark {
    Remark {
        spans: verdicts.failures.iter().map(|it| kernel.checks[it.check as usize].span).collect(),
        cause: "a pass of its own makes these checks, because the sizes and arguments do not prove them".into(),
        cure: Some("limit an index with `.min(slice.len() - 1)`, or use `get`".into()),
    }
}

fn on_pass(kernel: &Function, stores: &[&Site], plan: &Plan, pass: &DrawnPass) -> Vec<Remark> {
    let &Backing::Param(param) = backing(plan, pass.output) else {
        let cause = "it fills scratch memory, for a later step to read".into();
        return vec![Remark { spans: Vec::new(), cause, cure: None }];
    };
    let is_own = |site: &&&Site| kernel.regions[site.region].kind == RegionKind::Param(param);
    let own = || stores.iter().filter(is_own).map(|site| site.value);
    let mut remarks = Vec::from_iter(remark(kernel, own(), "it makes these stores", None));

    let words = pass.map.cell * u32::from(pass.map.unit) / WORD_BYTES;
    let only_copies = plan.steps.iter().any(|step| matches!(step, Step::Wide { .. }));
    if words > 1 && !only_copies {
        let computed = own().filter_map(|store| kernel[store].args.get(1).copied());
        let computed = computed.filter(|&value| kernel.expression(value).is_none());
        let cause = format!(
            "an item stores {words} words here and a shader stores one, so the whole item runs {words} times"
        );
        remarks.extend(remark(
            kernel,
            own().chain(computed),
            cause,
            Some("give each word an item of its own"),
        ));
    }
    remarks
}

/// The stores of a loop that depend on what it carries from one iteration to the next.
fn recurrences(kernel: &Function, stores: &[&Site]) -> Option<Remark> {
    let mut in_loops = stores
        .iter()
        .filter(|site| matches!(site.op, Op::Store(_)) && site.loops().next().is_some())
        .peekable();
    in_loops.peek()?;
    let (dependencies, mut culprits) = (Dependencies::of(kernel), Vec::new());
    for store in in_loops.filter(|site| !kernel.is_local(site.region)).take(MOST_STORES_TRACED) {
        let needed = dependencies.reach([kernel[store.value].args[1]], |_| false);
        for repeat in store.loops() {
            let state = carried(kernel, repeat)
                .into_iter()
                .filter(|&it| needed.contains(repeat.params[it]));
            culprits.extend(state.flat_map(|index| [repeat.body.yields[index], store.value]));
        }
    }
    let cause = "this loop carries a value from one store to the next, as a running sum does; a shader \
                 stores one word, so each word runs earlier iterations again";
    let cure = "compute each word from the inputs alone, or scan in a group's memory with an item for each word";
    remark(kernel, culprits, cause, Some(cure))
}

fn barriers(kernel: &Function) -> Option<Remark> {
    let barriers = kernel.insts().into_iter().filter(|&value| kernel[value].op == Op::Barrier);
    remark(
        kernel,
        barriers,
        "a barrier can end a pass, and what crosses it then waits in scratch memory",
        None,
    )
}
