//! Makes a launch an error if an access that every item surely makes would be out of range,
//! or if a buffer is not aligned for the accesses to it.
//!
//! An access is sure if only launch conditions guard it, and the loops round it have exact trip
//! counts. Its offset must be affine in the ids and those loops' iterations.
//!
//! Needs: the structured form, with pointers resolved and no load speculated yet.

use std::collections::BTreeMap;

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::sites::{reached, sites};
use crate::diagnostic::Span;
use crate::interface::{ParamKind, Requirement};
use crate::ir::polynomial::{self, split_constant};
use crate::ir::{Expr, ExprNode, Function, Id, Input, Region, RegionKind, Scalar, ScalarOp, Sweep};

pub fn add_requirements(function: &mut Function) {
    require_alignment(function);
    // A check says more: which item fails, and with what index.
    if function.reporting.is_some() {
        return;
    }
    for (pattern, reach) in reaches(function) {
        let e = &function.expressions;
        let length = match function.regions[pattern.region].kind {
            RegionKind::Param(param) => e.input(Input::Length { param }),
            _ => function.region_length(pattern.region),
        };
        // The sweep is that of the first byte, and the last one is this much further.
        let (first, size) = (
            e.int(reach.start as i32),
            e.int((reach.end - reach.start).min(i32::MAX.into()) as i32),
        );
        let constant = pattern.launch.map_or(first, |launch| polynomial::add(e, launch, first));
        let (low, high) = (e.int(0), e.calc(ScalarOp::Sub, length, size));
        let fits = e.intern(ExprNode::Within {
            sweep: Sweep { constant, terms: pattern.terms },
            low,
            high,
        });
        let skipped = e.op(ScalarOp::Not, Scalar::Bool, &[pattern.guard]);
        let name = &function.regions[pattern.region].name;
        function.requirements.push(Requirement {
            condition: e.calc(ScalarOp::Or, fits, skipped),
            message: format!("an index into `{name}` is out of range"),
            span: reach.span.0,
        });
    }
}

/// A view of bytes may start anywhere, but a cast pointer may access it as words.
fn require_alignment(function: &mut Function) {
    let mut widest: BTreeMap<Region, (u32, Span)> = BTreeMap::new();
    for value in function.insts() {
        let data = &function[value];
        if let Some(region) = data.op.region() {
            let known = widest.entry(region).or_insert((1, data.span));
            *known = std::cmp::max_by_key(*known, (data.op.access_bytes(), data.span), |access| {
                access.0
            });
        }
    }
    for (region, (width, span)) in widest {
        let RegionKind::Param(index) = function.regions[region].kind else { continue };
        let param = &function.signature.params[usize::from(index)];
        if param.kind == ParamKind::Local || width <= param.alignment() {
            continue;
        }
        let e = &function.expressions;
        let (skew, low_bits) =
            (e.input(Input::Misalignment { param: index }), e.int(width as i32 - 1));
        let (stray, zero) = (e.calc(ScalarOp::And, skew, low_bits), e.int(0));
        function.requirements.push(Requirement {
            condition: e.calc(ScalarOp::Eq, stray, zero),
            message: format!(
                "`{}` is accessed {width} bytes at a time, so it must start at a multiple of that",
                param.name
            ),
            span: span.0,
        });
    }
}

/// Accesses that differ only by a constant.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    region: Region,
    guard: Expr,
    launch: Option<Expr>,
    terms: Vec<(Expr, Expr)>,
}

/// The constant offsets that they cover.
struct Reach {
    start: i64,
    end: i64,
    span: Span,
}

/// What the accesses that every item makes are sure to touch.
fn reaches(function: &Function) -> BTreeMap<Pattern, Reach> {
    let (e, mut affines, mut reaches) =
        (&function.expressions, Affines::new(function), BTreeMap::new());
    for site in sites(function) {
        // The runtime checks the length of an `Element` buffer by itself.
        let is_checked =
            !matches!(function.param_kind(site.region), None | Some(ParamKind::Element));
        let Some(guard) = reached(function, site.path.iter().copied()).filter(|_| is_checked)
        else {
            continue;
        };
        let offset = affines.of(site.address);
        // A global id is not independent of the other two.
        let is_dependent = |&(atom, _): &(Atom, Expr)| {
            let Atom::Id(Id::Local | Id::Group, axis) = atom else { return false };
            offset.coefficient(Atom::Id(Id::Global, axis)).is_some()
        };
        let sure_trips = |id| match site.trips(id, &mut affines) {
            Some(trips) if trips.exact => Some(e.pick(trips.valid, trips.count, 1)),
            _ => Some(e.int(1)),
        };
        let sweep = offset.sweep(function, sure_trips);
        let Some(Sweep { constant, terms }) =
            sweep.filter(|_| !offset.terms.iter().any(is_dependent))
        else {
            continue;
        };
        let (launch, start) = split_constant(e, constant);
        let (start, end) = (i64::from(start), i64::from(start) + i64::from(site.bytes));
        let reach = (reaches.entry(Pattern { region: site.region, guard, launch, terms }))
            .or_insert(Reach { start, end, span: function[site.value].span });
        (reach.start, reach.end) = (reach.start.min(start), reach.end.max(end));
    }
    reaches
}
