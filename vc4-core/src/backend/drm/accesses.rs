//! Where a function touches memory, and what each of its values is computed from.

use std::cell::OnceCell;
use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Function, If, Loop, Node, Op, Region, Value, for_each_node};

/// A load, a store or an atomic.
pub(super) struct Site<'a> {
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
pub(super) enum Scope<'a> {
    /// The arm that runs when the condition has this value.
    Arm(&'a If, bool),
    Loop(&'a Loop),
}

pub(super) fn sites(function: &Function) -> Vec<Site<'_>> {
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
            let bytes = match data.op {
                Op::Load(memory) | Op::Store(memory) => memory.access.bytes(crate::ir::Type::I32),
                _ => 4,
            };
            let (address, number) = (data.args[0], sites.len());
            sites.push(Site {
                value,
                op: data.op,
                region,
                address,
                bytes,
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
        self.path.iter().filter_map(|scope| match *scope {
            Scope::Loop(repeat) => Some(repeat),
            Scope::Arm(..) => None,
        })
    }

    /// The values that each of its loops defines, outermost first.
    pub fn loop_values(&self) -> impl Iterator<Item = &EntitySet<Value>> {
        let loops = self.loops().zip(&self.definitions);
        loops.map(|(repeat, values)| values.get_or_init(|| defined_in(repeat)))
    }

    pub fn shares_a_loop(&self, other: &Site) -> bool {
        self.loops().next().zip(other.loops().next()).is_some_and(|(a, b)| std::ptr::eq(a, b))
    }

    /// Whether one item can run this and then `other`.
    pub fn may_precede(&self, other: &Site) -> bool {
        let parting = self.path.iter().zip(&other.path).find(|(a, b)| a != b);
        let exclusive =
            matches!(parting, Some((Scope::Arm(a, _), Scope::Arm(b, _))) if std::ptr::eq(*a, *b));
        self.shares_a_loop(other) || self.number < other.number && !exclusive
    }
}

impl Scope<'_> {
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

/// The operands of every value, results and loop parameters included. Memory is not followed.
pub(super) struct Dependencies<'a> {
    function: &'a Function,
    merged: SecondaryMap<Value, Vec<Value>>,
}

impl<'a> Dependencies<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut merged = SecondaryMap::new();
        for_each_node(function.nodes(), &mut |node| match node {
            Node::Inst(_) => {}
            Node::If(branch) => {
                for (k, &result) in branch.results.iter().enumerate() {
                    merged[result] =
                        vec![branch.condition, branch.then.yields[k], branch.otherwise.yields[k]];
                }
            }
            Node::Loop(repeat) => {
                for (k, &next) in repeat.body.yields.iter().enumerate() {
                    merged[repeat.params[k]] = vec![repeat.inits[k], next];
                    merged[repeat.results[k]] = vec![repeat.again, next];
                }
            }
        });
        Self { function, merged }
    }

    pub fn operands(&self, value: Value) -> &[Value] {
        match self.function[value].op {
            Op::Param | Op::Result => &self.merged[value],
            _ => &self.function[value].args,
        }
    }

    /// The roots and all that they need, but for the operands of values that are `given`.
    pub fn reach(
        &self,
        roots: impl IntoIterator<Item = Value>,
        mut given: impl FnMut(Value) -> bool,
    ) -> EntitySet<Value> {
        let mut reached = EntitySet::with_capacity(self.function.values.len());
        let mut pending: Vec<_> = roots.into_iter().collect();
        while let Some(value) = pending.pop() {
            if reached.insert(value) && !given(value) {
                pending.extend(self.operands(value));
            }
        }
        reached
    }
}

/// The values that a loop defines for its body.
pub(super) fn defined_in(repeat: &Loop) -> EntitySet<Value> {
    let mut defined = EntitySet::new();
    defined.extend(repeat.params.iter().copied());
    for_each_node(&repeat.body.nodes, &mut |node| {
        defined.extend(node.defined());
    });
    defined
}
