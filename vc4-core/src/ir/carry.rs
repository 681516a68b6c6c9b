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
        let condition = rewriter.value(branch.condition);
        self.carry_through_arms(rewriter, branch, condition)
    }

    /// The same, with a new value in the place of its condition.
    fn carry_through_arms(
        &mut self,
        rewriter: &mut Rewriter,
        branch: &If,
        condition: Value,
    ) -> Vec<Value> {
        let slots = self.written_in(rewriter.old, &[&branch.then, &branch.otherwise]);
        self.carrying_if(rewriter, &slots, condition, branch.expected, |pass, rewriter, holds| {
            rewriter.inline(pass, if holds { &branch.then } else { &branch.otherwise })
        })
    }

    /// An `If` whose arms may write `slots`. `arm` builds each, and returns its own yields.
    fn carrying_if(
        &mut self,
        rewriter: &mut Rewriter,
        slots: &[Self::Slot],
        condition: Value,
        expected: Option<bool>,
        mut arm: impl FnMut(&mut Self, &mut Rewriter, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        let mut before = Vec::new();
        append_values(self, rewriter, slots, &mut before);
        let [then, otherwise] = [true, false].map(|holds| {
            write_all(self, slots, &before);
            let enclosing = rewriter.new.begin_body();
            let mut yields = arm(self, rewriter, holds);
            append_values(self, rewriter, slots, &mut yields);
            rewriter.new.end_body(enclosing, yields)
        });
        let mut results = rewriter.new.push_if(condition, then, otherwise, expected);
        write_all(self, slots, &results.split_off(results.len() - slots.len()));
        results
    }

    /// For [`Rewrite::repeat`].
    fn carry_through_loop(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let slots = self.written_in(rewriter.old, &[&repeat.body]);
        self.carrying_loop(rewriter, &slots, repeat, |pass, rewriter| {
            rewriter.inline(pass, &repeat.body)
        })
    }

    /// A copy of a loop that may write `slots`. `body` builds its body, and returns its own yields.
    fn carrying_loop(
        &mut self,
        rewriter: &mut Rewriter,
        slots: &[Self::Slot],
        repeat: &Loop,
        body: impl FnOnce(&mut Self, &mut Rewriter) -> Vec<Value>,
    ) -> Vec<Value> {
        let (mut before, own) = (Vec::new(), repeat.params.len());
        append_values(self, rewriter, slots, &mut before);
        let open = rewriter.open_loop(repeat, &before);
        write_all(self, slots, &open.params[own..]);
        let mut yields = body(self, rewriter);
        append_values(self, rewriter, slots, &mut yields);
        let mut results = rewriter.close_loop(repeat, open, yields);
        write_all(self, slots, &results.split_off(own));
        results
    }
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
