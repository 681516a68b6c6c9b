//! Where a function touches memory, and under which control flow.

use std::cell::OnceCell;
use std::rc::Rc;

use cranelift_entity::EntitySet;

use super::affine::Affines;
use super::loops::{LoopId, Trips};
use crate::ir::{Body, Expr, Function, If, Loop, Node, Op, Region, Value, for_each_node};

/// A load, a store or an atomic.
pub struct Site<'a> {
    pub value: Value,
    pub op: Op,
    pub region: Region,
    pub address: Value,
    pub bytes: u32,
    /// Its place among the function's sites, in program order.
    pub number: usize,
    /// What encloses it, outermost first.
    pub path: Vec<Scope<'a>>,
    /// What each of its loops defines, worked out once for all of a loop's sites.
    definitions: Vec<Rc<OnceCell<EntitySet<Value>>>>,
}

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// The arm that runs when the condition has this value.
    Arm(&'a If, bool),
    Loop(&'a Loop),
}

pub fn sites(function: &Function) -> Vec<Site<'_>> {
    let mut sites = Vec::new();
    collect(function, function.nodes(), &mut Vec::new(), &[], &mut sites);
    sites
}

fn collect<'a>(
    function: &Function,
    nodes: &'a [Node],
    path: &mut Vec<Scope<'a>>,
    definitions: &[Rc<OnceCell<EntitySet<Value>>>],
    sites: &mut Vec<Site<'a>>,
) {
    for node in nodes {
        if let Node::Inst(value) = *node {
            let data = &function[value];
            let Some(region) = data.op.region() else { continue };
            let (address, number) = (data.args[0], sites.len());
            sites.push(Site {
                value,
                op: data.op,
                region,
                address,
                bytes: data.op.access_bytes(),
                number,
                path: path.clone(),
                definitions: definitions.to_vec(),
            });
        }
        for (index, body) in node.bodies().enumerate() {
            path.extend(match node {
                Node::If(branch) => Some(Scope::Arm(branch, index == 0)),
                Node::Loop(repeat) => Some(Scope::Loop(repeat)),
                Node::Inst(_) => None,
            });
            let own = matches!(node, Node::Loop(_)).then(Rc::default);
            let definitions: Vec<_> = definitions.iter().cloned().chain(own).collect();
            collect(function, &body.nodes, path, &definitions, sites);
            path.pop();
        }
    }
}

impl<'a> Site<'a> {
    pub fn is_load(&self) -> bool {
        matches!(self.op, Op::Load(_))
    }

    pub fn loops(&self) -> impl Iterator<Item = &'a Loop> {
        self.path.iter().filter_map(|scope| scope.as_loop())
    }

    /// The values that decide whether, and how often, it runs.
    pub fn conditions(&self) -> impl Iterator<Item = Value> {
        self.path.iter().map(|scope| scope.condition())
    }

    /// Its operands and its [conditions](Self::conditions).
    pub fn inputs(&self, function: &Function) -> impl Iterator<Item = Value> {
        function[self.value].args.iter().copied().chain(self.conditions())
    }

    /// The values that each of its loops defines, outermost first.
    pub fn loop_values(&self) -> impl Iterator<Item = &EntitySet<Value>> {
        let loops = self.loops().zip(&self.definitions);
        loops.map(|(repeat, values)| values.get_or_init(|| defined_in(repeat)))
    }

    /// The loops around both, outermost first.
    pub fn shared_loops(&self, other: &Site) -> impl Iterator<Item = &'a Loop> {
        let pairs = self.loops().zip(other.loops());
        pairs.take_while(|(a, b)| std::ptr::eq(*a, *b)).map(|pair| pair.0)
    }

    pub fn shares_a_loop(&self, other: &Site) -> bool {
        self.shared_loops(other).next().is_some()
    }

    /// Whether one item can run this and then `other`, in one iteration of the loops around both.
    pub fn comes_before(&self, other: &Site) -> bool {
        let parting = self.path.iter().zip(&other.path).find(|(a, b)| a != b);
        let exclusive =
            matches!(parting, Some((Scope::Arm(a, _), Scope::Arm(b, _))) if std::ptr::eq(*a, *b));
        self.number < other.number && !exclusive
    }

    /// Whether one item can run this and then `other`.
    pub fn may_precede(&self, other: &Site) -> bool {
        self.shares_a_loop(other) || self.comes_before(other)
    }

    /// The trips of one of its loops.
    pub fn trips(&self, id: LoopId, affines: &mut Affines) -> Option<Trips> {
        affines.trips(self.loops().find(|repeat| LoopId::of(repeat) == id)?)
    }
}

/// The launches in which every item gets through these scopes, if in the others none does.
pub fn reached<'a>(function: &Function, path: impl IntoIterator<Item = Scope<'a>>) -> Option<Expr> {
    let e = &function.expressions;
    path.into_iter().try_fold(e.bool(true), |reached, scope| match scope {
        Scope::Arm(branch, holds) => {
            Some(e.all([reached, e.is(function.expression(branch.condition)?, holds)]))
        }
        Scope::Loop(_) => Some(reached),
    })
}

impl<'a> Scope<'a> {
    pub fn body(self) -> &'a Body {
        match self {
            Self::Arm(branch, holds) => {
                if holds {
                    &branch.then
                } else {
                    &branch.otherwise
                }
            }
            Self::Loop(repeat) => &repeat.body,
        }
    }

    pub fn as_loop(self) -> Option<&'a Loop> {
        if let Self::Loop(repeat) = self { Some(repeat) } else { None }
    }

    /// The place of its node among those of the body around it.
    pub fn place_among(self, nodes: &[Node]) -> usize {
        let holds = |node: &Node| node.bodies().any(|body| std::ptr::eq(body, self.body()));
        nodes.iter().position(holds).expect("a scope is in the body around it")
    }

    /// The value that decides whether, or how often, its body runs.
    pub fn condition(self) -> Value {
        match self {
            Self::Arm(branch, _) => branch.condition,
            Self::Loop(repeat) => repeat.again,
        }
    }
}

impl PartialEq for Scope<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Arm(a, x), Self::Arm(b, y)) => std::ptr::eq(a, b) && x == y,
            (Self::Loop(a), Self::Loop(b)) => std::ptr::eq(a, b),
            _ => false,
        }
    }
}

/// The values that a loop defines for its body.
pub fn defined_in(repeat: &Loop) -> EntitySet<Value> {
    let mut defined = EntitySet::new();
    defined.extend(repeat.params.iter().copied());
    for_each_node(&repeat.body.nodes, &mut |node| {
        defined.extend(node.defined());
    });
    defined
}
