//! Makes a launch an error if an access that every item surely makes would be out of range,
//! or if a buffer is not aligned for the accesses to it.
//!
//! An access is sure if only launch conditions guard it, and the loops round it have exact trip
//! counts. Its offset must be affine in the ids and those loops' iterations.
//!
//! Needs: the structured form, with pointers resolved and no load speculated yet.

use std::collections::BTreeMap;

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::loops::{LoopId, trips};
use crate::diagnostic::Span;
use crate::interface::{ParamKind, Requirement};
use crate::ir::polynomial::{self, split_constant};
use crate::ir::{
    Expr, ExprNode, Expressions, Function, Id, Input, Node, Op, Region, RegionKind, Scalar,
    ScalarOp, Sweep, Type, Value,
};

pub fn add_requirements(function: &mut Function) {
    require_alignment(function);
    let expressions = &function.expressions;
    let always = expressions.bool(true);
    let mut finder = Finder {
        affines: Affines::new(function),
        expressions,
        loops: Vec::new(),
        extents: BTreeMap::new(),
    };
    finder.visit(function.nodes(), always);
    let extents = finder.extents;
    for (pattern, extent) in extents {
        let length = function.region_length(pattern.region);
        let e = &function.expressions;
        // The sweep is that of the first byte, and the last one is this much further.
        let (first, size) = (
            e.int(extent.start as i32),
            e.int((extent.end - extent.start).min(i32::MAX.into()) as i32),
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
            span: extent.span.0,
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
            *known = std::cmp::max_by_key(*known, (width(data.op), data.span), |access| access.0);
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

/// The bytes of an access.
fn width(op: Op) -> u32 {
    match op {
        Op::Load(memory) | Op::Store(memory) => memory.access.bytes(Type::I32),
        _ => 4,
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
struct Extent {
    start: i64,
    end: i64,
    span: Span,
}

struct Finder<'a> {
    affines: Affines<'a>,
    expressions: &'a Expressions,
    /// How many iterations each enclosing loop is sure to make.
    loops: Vec<(LoopId, Expr)>,
    extents: BTreeMap<Pattern, Extent>,
}

impl Finder<'_> {
    fn visit(&mut self, nodes: &[Node], guard: Expr) {
        for node in nodes {
            match node {
                Node::Inst(value) => self.access(*value, guard),
                Node::If(branch) => {
                    let Op::Launch(holds) = self.affines.function[branch.condition].op else {
                        continue;
                    };
                    let fails = self.expressions.op(ScalarOp::Not, Scalar::Bool, &[holds]);
                    for (body, condition) in [(&branch.then, holds), (&branch.otherwise, fails)] {
                        let guard = self.expressions.calc(ScalarOp::And, guard, condition);
                        self.visit(&body.nodes, guard);
                    }
                }
                Node::Loop(repeat) => {
                    let once = self.expressions.int(1);
                    let count = match trips(repeat, &mut self.affines) {
                        Some(trips) if trips.exact => self.expressions.op(
                            ScalarOp::Select,
                            Scalar::I32,
                            &[trips.valid, trips.count, once],
                        ),
                        _ => once,
                    };
                    self.loops.push((LoopId::of(repeat), count));
                    self.visit(&repeat.body.nodes, guard);
                    self.loops.pop();
                }
            }
        }
    }

    fn access(&mut self, value: Value, guard: Expr) {
        let function = self.affines.function;
        let data = &function[value];
        // The runtime checks the length of an `Element` buffer by itself.
        let is_checked = |&region: &Region| {
            !matches!(function.param_kind(region), None | Some(ParamKind::Element))
        };
        let Some(region) = data.op.region().filter(is_checked) else { return };
        let offset = self.affines.of(data.args[0]);
        // A global id is not independent of the other two.
        let is_dependent = |&(atom, _): &(Atom, Expr)| matches!(atom, Atom::Id(Id::Local | Id::Group, axis) if offset.coefficient(Atom::Id(Id::Global, axis)).is_some());
        let count = |id: LoopId| self.loops.iter().find(|each| each.0 == id).map(|each| each.1);
        let sweep = offset.sweep(self.expressions, count);
        let Some(Sweep { constant, terms }) =
            sweep.filter(|_| !offset.terms.iter().any(is_dependent))
        else {
            return;
        };

        let (launch, start) = split_constant(self.expressions, constant);
        let (start, end) = (i64::from(start), i64::from(start) + i64::from(width(data.op)));
        let extent = self
            .extents
            .entry(Pattern { region, guard, launch, terms })
            .or_insert_with(|| Extent { start, end, span: data.span });
        (extent.start, extent.end) = (extent.start.min(start), extent.end.max(end));
    }
}
