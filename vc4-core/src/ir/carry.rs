//! Threads a pass's mutable state through `If`s and `Loop`s, as more results and parameters.

use super::{Body, Function, If, Loop, Rewrite, Rewriter, Value};

/// A pass that keeps a current value in each of its slots.
pub trait Carry: Rewrite + Sized {
    type Slot: Copy;

    fn read(&self, rewriter: &mut Rewriter, slot: Self::Slot) -> Value;

    fn write(&mut self, slot: Self::Slot, value: Value);

    /// The slots that these bodies may write, each once.
    fn written_in(&self, function: &Function, bodies: &[&Body]) -> Vec<Self::Slot>;

    /// For [`Rewrite::branch`].
    fn carry_through_if(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let slots = self.written_in(rewriter.old, &[&branch.then, &branch.otherwise]);
        let mut before = Vec::new();
        append_values(self, rewriter, &slots, &mut before);
        let condition = rewriter.value(branch.condition);
        let then = body(self, rewriter, &branch.then, &slots, &before);
        let otherwise = body(self, rewriter, &branch.otherwise, &slots, &before);
        let mut results = rewriter.new.push_if(condition, then, otherwise, branch.expected);
        write_all(self, &slots, &results.split_off(branch.results.len()));
        results
    }

    /// For [`Rewrite::repeat`].
    fn carry_through_loop(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let (slots, own) = (self.written_in(rewriter.old, &[&repeat.body]), repeat.params.len());
        let mut inits = rewriter.values(&repeat.inits);
        append_values(self, rewriter, &slots, &mut inits);
        let params = rewriter.new.loop_params(&inits);
        rewriter.bind_all(&repeat.params, &params);
        let body = body(self, rewriter, &repeat.body, &slots, &params[own..]);
        let again = rewriter.value(repeat.again);
        let mut results = rewriter.new.push_loop(params, inits, body, again, repeat.kind);
        write_all(self, &slots, &results.split_off(own));
        results
    }
}

/// A body that starts with `first` in the slots, and also yields what it leaves in them.
fn body<P: Carry>(
    pass: &mut P,
    rewriter: &mut Rewriter,
    old: &Body,
    slots: &[P::Slot],
    first: &[Value],
) -> Body {
    write_all(pass, slots, first);
    let mut body = rewriter.body(pass, old);
    append_values(pass, rewriter, slots, &mut body.yields);
    body
}

fn append_values<P: Carry>(
    pass: &P,
    rewriter: &mut Rewriter,
    slots: &[P::Slot],
    to: &mut Vec<Value>,
) {
    for &slot in slots {
        to.push(pass.read(rewriter, slot));
    }
}

fn write_all<P: Carry>(pass: &mut P, slots: &[P::Slot], values: &[Value]) {
    for (&slot, &value) in slots.iter().zip(values) {
        pass.write(slot, value);
    }
}
