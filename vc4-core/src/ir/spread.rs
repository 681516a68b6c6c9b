//! Copies control flow for a pass that makes several values, or none, of an old one.

use super::{Body, Builder, If, Loop, Node, Value};

/// The values that a node carries: a loop's parameters and its results, or an `If`'s results twice.
/// They decide how many new values stand at each place in its lists.
pub type Carriers<'a> = [&'a [Value]; 2];

pub trait Spread {
    fn builder(&mut self) -> &mut Builder;

    fn nodes(&mut self, nodes: &[Node]);

    fn condition(&mut self, old: Value) -> Value;

    /// The new values for a list of old ones.
    fn spread(&mut self, old: &[Value], carriers: Carriers) -> Vec<Value>;

    /// The reverse: gives each old value its share of the new ones.
    fn bind(&mut self, old: &[Value], carriers: Carriers, new: &[Value]);

    fn branch(&mut self, branch: &If) {
        let (carriers, condition) = ([&branch.results[..]; 2], self.condition(branch.condition));
        let [then, otherwise] = [&branch.then, &branch.otherwise].map(|it| self.body(it, carriers));
        self.builder().span = branch.span;
        let results = self.builder().push_if(condition, then, otherwise, branch.expected);
        self.bind(&branch.results, carriers, &results);
    }

    fn repeat(&mut self, repeat: &Loop) {
        let carriers = [&repeat.params[..], &repeat.results];
        let inits = self.spread(&repeat.inits, carriers);
        let params = self.builder().loop_params(&inits);
        self.bind(&repeat.params, carriers, &params);
        let (body, again) = (self.body(&repeat.body, carriers), self.condition(repeat.again));
        self.builder().span = repeat.span;
        let results = self.builder().push_loop(params, inits, body, again, repeat.kind);
        self.bind(&repeat.results, carriers, &results);
    }

    fn body(&mut self, body: &Body, carriers: Carriers) -> Body {
        let enclosing = self.builder().begin_body();
        self.nodes(&body.nodes);
        let yields = self.spread(&body.yields, carriers);
        self.builder().end_body(enclosing, yields)
    }
}
