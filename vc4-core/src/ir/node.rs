//! Structured control flow.

use super::Value;
use crate::diagnostic::Span;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// Computes a value, or has an effect.
    Inst(Value),
    If(Box<If>),
    Loop(Box<Loop>),
}

/// Nodes that run in order, and the values that they hand to the enclosing `If` or `Loop`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    pub nodes: Vec<Node>,
    pub yields: Vec<Value>,
}

/// Runs one of two bodies. Its results are what that body yields.
#[derive(Clone, Debug, PartialEq)]
pub struct If {
    pub condition: Value,
    pub then: Body,
    pub otherwise: Body,
    pub results: Vec<Value>,
    /// The condition's usual value, if it has one: the other body is laid out of the way.
    pub expected: Option<bool>,
    pub span: Span,
}

/// Runs its body once, and again for as long as `again`, which the body computes, is true.
///
/// `params` start as `inits`, then take what the body last yielded. `results` are its final yields.
/// All four lists have one length.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub params: Vec<Value>,
    pub inits: Vec<Value>,
    pub body: Body,
    pub again: Value,
    pub results: Vec<Value>,
    pub kind: LoopKind,
    pub span: Span,
}

/// What a loop is for. Only a plain one is ever unrolled, and only that or a rest is cut short when
/// time runs out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    Plain(Unroll),
    /// Makes the few iterations that are left when a plain loop has run several at a time.
    Rest,
    /// Over the chunks of the range that a program runs.
    Chunks,
    /// Over the batches of a group: at most 16.
    Batches,
    /// Over at most 16 lanes or rows. All its rounds together move at most 16 rows of memory.
    Short,
}

impl LoopKind {
    /// A plain loop that stays as it is.
    pub const ROLLED: Self = Self::Plain(Unroll::Never);

    pub fn unroll(self) -> Unroll {
        if let Self::Plain(unroll) = self { unroll } else { Unroll::Never }
    }
}

/// What the author, or an earlier pass, asks of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Auto,
    Never,
    Full,
    By(u32),
}

impl Node {
    /// The values that it defines for the nodes after it.
    pub fn results(&self) -> &[Value] {
        match self {
            Self::Inst(value) => std::slice::from_ref(value),
            Self::If(branch) => &branch.results,
            Self::Loop(repeat) => &repeat.results,
        }
    }

    /// Its results and, for a loop, its parameters.
    pub fn defined(&self) -> impl Iterator<Item = Value> {
        let params = if let Self::Loop(repeat) = self { &repeat.params[..] } else { &[] };
        self.results().iter().chain(params).copied()
    }

    /// What decides whether, or how often, its bodies run.
    pub fn condition(&self) -> Option<Value> {
        match self {
            Self::Inst(_) => None,
            Self::If(branch) => Some(branch.condition),
            Self::Loop(repeat) => Some(repeat.again),
        }
    }

    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        let slots = match self {
            Self::Inst(_) => [None, None],
            Self::If(branch) => [Some(&branch.then), Some(&branch.otherwise)],
            Self::Loop(repeat) => [Some(&repeat.body), None],
        };
        slots.into_iter().flatten()
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Body> {
        let slots = match self {
            Self::Inst(_) => [None, None],
            Self::If(branch) => [Some(&mut branch.then), Some(&mut branch.otherwise)],
            Self::Loop(repeat) => [Some(&mut repeat.body), None],
        };
        slots.into_iter().flatten()
    }
}

/// Visits nodes in program order, each before those nested in it.
pub fn for_each_node<'a>(nodes: &'a [Node], visit: &mut dyn FnMut(&'a Node)) {
    for node in nodes {
        visit(node);
        match node {
            Node::Inst(_) => {}
            Node::If(branch) => {
                for_each_node(&branch.then.nodes, visit);
                for_each_node(&branch.otherwise.nodes, visit);
            }
            Node::Loop(repeat) => for_each_node(&repeat.body.nodes, visit),
        }
    }
}

/// Removes the nodes, at any depth, that fail a test.
pub fn retain_nodes(nodes: &mut Vec<Node>, keep: &dyn Fn(&Node) -> bool) {
    nodes.retain(keep);
    for body in nodes.iter_mut().flat_map(Node::bodies_mut) {
        retain_nodes(&mut body.nodes, keep);
    }
}
