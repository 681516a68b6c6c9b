//! Copies a structured function, changing what a pass wants changed.
//!
//! A pass implements [`Rewrite`] and overrides only the nodes that it cares for. It may copy a body
//! any number of times (to unroll it), or with its values bound differently (to run another item).

use cranelift_entity::SecondaryMap;

use super::builder::OpenLoop;
use super::{Axis, Body, Builder, Function, Id, If, Loop, Node, Op, Value};

/// The new function, with every node of `old` passed through `pass`.
pub fn rewrite(old: &Function, pass: &mut dyn Rewrite) -> Function {
    let mut rewriter = Rewriter::new(old);
    rewriter.nodes(pass, old.nodes());
    rewriter.new.finish()
}

/// The same, or `None` if the pass never sets [`Rewriter::has_changed`].
pub fn try_rewrite(old: &Function, pass: &mut dyn Rewrite) -> Option<Function> {
    let mut rewriter = Rewriter::new(old);
    rewriter.nodes(pass, old.nodes());
    rewriter.has_changed.then(|| rewriter.new.finish())
}

/// Each method appends the replacement for an old node, and returns the new values for its results.
pub trait Rewrite: AsDyn {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        rewriter.copy_inst(value)
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        rewriter.copy_if(self.as_dyn(), branch)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        rewriter.copy_loop(self.as_dyn(), repeat)
    }
}

/// Lets the default methods hand on their pass, so that all passes share one [`Rewriter`]'s code.
pub trait AsDyn {
    fn as_dyn(&mut self) -> &mut dyn Rewrite;
}

impl<T: Rewrite> AsDyn for T {
    fn as_dyn(&mut self) -> &mut dyn Rewrite {
        self
    }
}

/// The pass that changes nothing.
impl Rewrite for () {}

/// The pass that leaves out every effect. An atomic's result must be unused.
pub struct WithoutEffects;

impl Rewrite for WithoutEffects {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        if rewriter.old[value].op.has_effect() {
            rewriter.new.int(0)
        } else {
            rewriter.copy_inst(value)
        }
    }
}

/// Gives the ids of some item.
pub type Ids<'a> = dyn Fn(&mut Builder, Id, Axis) -> Value + 'a;

/// The pass that runs another item: it takes that one's ids, and leaves the other instructions to `rest`.
pub struct AsItem<'a> {
    pub ids: &'a Ids<'a>,
    pub rest: &'a mut dyn Rewrite,
}

impl Rewrite for AsItem<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match rewriter.old[value].op {
            Op::Id(id, axis) => (self.ids)(&mut rewriter.new, id, axis),
            _ => self.rest.inst(rewriter, value),
        }
    }
}

pub struct Rewriter<'a> {
    pub old: &'a Function,
    pub new: Builder,
    /// For a pass to tell [`try_rewrite`] that it has found something to do.
    pub has_changed: bool,
    bindings: SecondaryMap<Value, Option<Value>>,
}

impl<'a> Rewriter<'a> {
    pub fn new(old: &'a Function) -> Self {
        Self::onto(old, Builder::new(old.without_code()))
    }

    /// Copies into a function under construction, which has the regions of `old`.
    pub fn onto(old: &'a Function, new: Builder) -> Self {
        Self {
            old,
            new,
            has_changed: false,
            bindings: SecondaryMap::with_capacity(old.values.len()),
        }
    }

    /// What an old value has become. A floating one that was never bound is itself.
    pub fn value(&mut self, old: Value) -> Value {
        if let Some(new) = self.bindings[old] {
            return new;
        }
        let data = &self.old[old];
        assert!(data.op.floats(), "{old} is used before it is defined");
        let new = self.new.function.floating(data.op, data.ty);
        self.bind(old, new);
        new
    }

    pub fn values(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.value(value)).collect()
    }

    /// The new operands of an old instruction.
    pub fn args(&mut self, old: Value) -> Vec<Value> {
        self.values(&self.old[old].args)
    }

    pub fn bind(&mut self, old: Value, new: Value) {
        self.bindings[old] = Some(new);
    }

    pub fn bind_all(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            self.bind(old, new);
        }
    }

    /// Rewrites nodes at the current place.
    pub fn nodes(&mut self, pass: &mut dyn Rewrite, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Inst(value) => {
                    self.new.span = self.old[*value].span;
                    let new = pass.inst(self, *value);
                    self.bind(*value, new);
                }
                Node::If(branch) => {
                    self.new.span = branch.span;
                    let results = pass.branch(self, branch);
                    self.bind_all(&branch.results, &results);
                }
                Node::Loop(repeat) => {
                    self.new.span = repeat.span;
                    let results = pass.repeat(self, repeat);
                    self.bind_all(&repeat.results, &results);
                }
            }
        }
    }

    /// Rewrites a body at the current place, and returns what it yields.
    pub fn inline(&mut self, pass: &mut dyn Rewrite, body: &Body) -> Vec<Value> {
        let span = self.new.span;
        self.nodes(pass, &body.nodes);
        self.new.span = span;
        self.values(&body.yields)
    }

    /// Rewrites a body into a new one.
    pub fn body(&mut self, pass: &mut dyn Rewrite, body: &Body) -> Body {
        let enclosing = self.new.begin_body();
        let yields = self.inline(pass, body);
        self.new.end_body(enclosing, yields)
    }

    pub fn copy_inst(&mut self, value: Value) -> Value {
        let args = self.args(value);
        self.new.inst(self.old[value].op, self.old[value].ty, &args)
    }

    pub fn copy_if(&mut self, pass: &mut dyn Rewrite, branch: &If) -> Vec<Value> {
        let condition = self.value(branch.condition);
        let (then, otherwise) = (self.body(pass, &branch.then), self.body(pass, &branch.otherwise));
        self.new.push_if(condition, then, otherwise, branch.expected)
    }

    pub fn copy_loop(&mut self, pass: &mut dyn Rewrite, repeat: &Loop) -> Vec<Value> {
        let open = self.open_loop(repeat, &[]);
        let yields = self.inline(pass, &repeat.body);
        self.close_loop(repeat, open, yields)
    }

    /// Starts a copy of a loop, whose own parameters are followed by some that start from `extra`.
    pub fn open_loop(&mut self, repeat: &Loop, extra: &[Value]) -> OpenLoop {
        let inits = [&self.values(&repeat.inits), extra].concat();
        let open = self.new.begin_loop(inits);
        self.bind_all(&repeat.params, &open.params);
        open
    }

    /// Runs what a faster loop has left of an old one, from `values` on, if it `has_rest`.
    pub fn rest_of_loop(
        &mut self,
        repeat: &Loop,
        has_rest: Value,
        values: Vec<Value>,
    ) -> Vec<Value> {
        let (rest, open) = (self.new.begin_if(has_rest, None), self.new.begin_loop(values.clone()));
        self.bind_all(&repeat.params, &open.params);
        let (yields, again) = (self.inline(&mut (), &repeat.body), self.value(repeat.again));
        let results = self.new.end_loop(open, yields, again, super::LoopKind::Rest);
        self.new.end_if(rest, results, values)
    }

    /// Ends an [opened](Self::open_loop) copy with the old loop's test, and gives the results of all its parameters.
    pub fn close_loop(&mut self, repeat: &Loop, open: OpenLoop, yields: Vec<Value>) -> Vec<Value> {
        let again = self.value(repeat.again);
        self.new.end_loop(open, yields, again, repeat.kind)
    }
}
