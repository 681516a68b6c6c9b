//! Lists a function's accesses with the control flow around each, and proves them in bounds.

use cranelift_entity::SecondaryMap;

use super::super::emit::WORD_BYTES;
use super::{Assumptions, Space};
use crate::analysis::affine::{Affine, Affines};
use crate::analysis::loops::{LoopId, Trips, trips};
use crate::ir::ScalarOp::{And, Or, Sub, UDiv, ULt, UShr};
use crate::ir::{
    Expr, ExprNode, Expressions, Function, If, Input, Memory, Node, Op, Region, RegionKind, Type,
    Value,
};

#[derive(Default)]
pub(super) struct Survey {
    /// In program order.
    pub sites: Vec<Site>,
    /// Each store that stands under a test of an index against its buffer's length, with that length.
    /// The site's offset is the index, and its context that of the test.
    pub tested_indices: Vec<(Site, Expr)>,
    pub loops: Vec<Repeat>,
    /// For each value, how many nodes come before its definition.
    pub positions: SecondaryMap<Value, u32>,
}

/// A load, store or atomic.
pub(super) struct Site {
    pub value: Value,
    pub region: Region,
    pub bytes: u32,
    pub writes: bool,
    pub offset: Affine,
    pub context: Context,
}

#[derive(Clone, Default)]
pub(super) struct Context {
    /// Indices into [`Survey::loops`], outermost first.
    pub loops: Vec<usize>,
    /// The position of each enclosing `If`, and which of its bodies this is.
    pub arms: Vec<(u32, bool)>,
    /// The launches in which every item gets here in every iteration, if in the others none does.
    pub reached: Option<Expr>,
}

pub(super) struct Repeat {
    pub id: LoopId,
    pub position: u32,
    pub trips: Option<Trips>,
}

struct Walk<'a> {
    affines: Affines<'a>,
    e: &'a Expressions,
    survey: Survey,
    position: u32,
}

impl Survey {
    pub fn of(function: &Function, e: &Expressions) -> Self {
        let context = Context { reached: Some(e.bool(true)), ..Context::default() };
        let survey = Self::default();
        let mut walk = Walk { affines: Affines::new(function), e, survey, position: 0 };
        walk.nodes(function.nodes(), &context);
        walk.survey
    }

    /// Whether the code may rely on every item making this access, and on `bytes` from its offset
    /// on lying inside a region of this length.
    pub fn assume_in_bounds(
        &self,
        site: &Site,
        (bytes, length): (u32, Expr),
        space: &Space,
        e: &Expressions,
        assumptions: &mut Assumptions,
    ) -> bool {
        let loops = || site.context.loops.iter().map(|&index| &self.loops[index]);
        let count = |id| Some(loops().find(|repeat| repeat.id == id)?.trips?.count);
        let Some(reached) = site.context.reached.filter(|_| assumptions.allowed) else {
            return false;
        };
        let Some(sweep) = space.sweep(&site.offset, e, count) else { return false };
        let within = ExprNode::Within { sweep, low: e.int(0), high: e.calc(Sub, length, bytes) };
        let within = e.intern(within);
        let valid = loops().filter_map(|repeat| repeat.trips).map(|trips| trips.valid);
        let safe = valid.fold(within, |safe, valid| e.calc(And, safe, valid));
        let skipped = e.not(reached);
        let condition = e.calc(Or, safe, skipped);
        assumptions.assume(e, condition)
    }
}

impl Walk<'_> {
    fn nodes(&mut self, nodes: &[Node], context: &Context) {
        let function = self.affines.function;
        for node in nodes {
            self.position += 1;
            let position = self.position;
            for &result in node.results() {
                self.survey.positions[result] = position;
            }
            match node {
                Node::Inst(value) => self.inst(*value, context),
                Node::If(branch) => {
                    self.length_test(branch, context);
                    let condition = match function[branch.condition].op {
                        Op::Launch(expr) => Some(expr),
                        _ => None,
                    };
                    for (body, outcome) in [(&branch.then, true), (&branch.otherwise, false)] {
                        let mut inner = context.clone();
                        inner.arms.push((position, outcome));
                        inner.reached = context.reached.zip(condition).map(|(reached, holds)| {
                            let taken = if outcome { holds } else { self.e.not(holds) };
                            self.e.calc(And, reached, taken)
                        });
                        self.nodes(&body.nodes, &inner);
                    }
                }
                Node::Loop(repeat) => {
                    let trips = trips(repeat, &mut self.affines);
                    for &param in &repeat.params {
                        self.survey.positions[param] = position;
                    }
                    let mut inner = context.clone();
                    inner.loops.push(self.survey.loops.len());
                    inner.reached =
                        context.reached.filter(|_| trips.is_some_and(|trips| trips.exact));
                    self.survey.loops.push(Repeat { id: LoopId::of(repeat), position, trips });
                    self.nodes(&repeat.body.nodes, &inner);
                }
            }
        }
    }

    fn length_test(&mut self, branch: &If, context: &Context) -> Option<()> {
        let function = self.affines.function;
        let test = &function[branch.condition];
        let (Op::Scalar(ULt), &[index, bound]) = (test.op, &test.args[..]) else { return None };
        let Op::Launch(elements) = function[bound].op else { return None };
        let bytes = match &self.e[elements] {
            ExprNode::Op { op: UShr | UDiv, args, .. } => args[0],
            _ => elements,
        };
        let ExprNode::Input(Input::Length { param }) = self.e[bytes] else { return None };
        let (value, region) = branch.then.nodes.iter().find_map(|node| {
            let Node::Inst(value) = *node else { return None };
            let Op::Store(Memory { region: Some(region), .. }) = function[value].op else {
                return None;
            };
            (function.regions[region].kind == RegionKind::Param(param)).then_some((value, region))
        })?;
        let (offset, context) = (self.affines.of(index), context.clone());
        let site = Site { value, region, bytes: 1, writes: true, offset, context };
        self.survey.tested_indices.push((site, elements));
        Some(())
    }

    fn inst(&mut self, value: Value, context: &Context) {
        let data = &self.affines.function[value];
        let Some(region) = data.op.region() else { return };
        let bytes = match data.op {
            Op::Load(memory) | Op::Store(memory) => memory.access.bytes(Type::I32),
            _ => WORD_BYTES,
        };
        let (writes, offset) = (data.op.has_effect(), self.affines.of(data.args[0]));
        self.survey.sites.push(Site {
            value,
            region,
            bytes,
            writes,
            offset,
            context: context.clone(),
        });
    }
}
