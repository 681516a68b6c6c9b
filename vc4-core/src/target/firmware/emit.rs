//! Shorthand for writing a QPU's code in IR.

use crate::binary::firmware::Given;
use crate::diagnostic::Span;
pub use crate::ir::IntoValue;
use crate::ir::ScalarOp::Sub;
use crate::ir::words::WORD_BYTES;
use crate::ir::{
    Builder, Expr, Expressions, Lane, LoopKind, Op, ReadPort, Scalar, ScalarOp, Term, Value,
    WritePort,
};

pub const LANES: u32 = crate::isa::LANES as u32;
/// A word for each lane: one row of the VPM.
pub const ROW_BYTES: u32 = LANES * WORD_BYTES;

/// Code that the QPU runs.
pub trait Emit: Sized {
    fn builder(&mut self) -> &mut Builder;

    /// A binary operation, left to the CPU if its operands allow.
    fn emit(&mut self, op: ScalarOp, a: impl IntoValue, b: impl IntoValue) -> Value {
        let builder = self.builder();
        let (a, b) = (a.value(builder), b.value(builder));
        match (builder.function.expression(a), builder.function.expression(b)) {
            (Some(a), Some(b)) => builder.cpu().calc(op, a, b).value(builder),
            _ => builder.op(op, &[a, b]),
        }
    }

    fn choose(&mut self, condition: Value, a: impl IntoValue, b: impl IntoValue) -> Value {
        let builder = self.builder();
        let (a, b) = (a.value(builder), b.value(builder));
        match builder.function.constant(condition) {
            Some(0) => b,
            Some(_) => a,
            None => builder.select(condition, a, b),
        }
    }

    fn lane_index(&mut self) -> Value {
        self.builder().lane(Lane::Index, &[])
    }

    fn any(&mut self, condition: Value) -> Value {
        self.builder().lane(Lane::Any, &[condition])
    }

    fn first(&mut self, value: Value) -> Value {
        self.builder().lane(Lane::First, &[value])
    }

    /// Moves each lane's value up by `count` lanes.
    fn rotate(&mut self, value: Value, count: impl IntoValue) -> Value {
        let builder = self.builder();
        let count = count.value(builder);
        match builder.function.constant(count) {
            Some(0) => value,
            _ => builder.lane(Lane::Rotate, &[value, count]),
        }
    }

    /// What one lane holds, in every lane.
    fn broadcast(&mut self, value: Value, lane: impl IntoValue) -> Value {
        let down = self.emit(Sub, 0, lane);
        let moved = self.rotate(value, down);
        self.first(moved)
    }

    /// All lanes' values combined, in every lane.
    fn reduce(&mut self, op: ScalarOp, mut value: Value) -> Value {
        for distance in [8, 4, 2, 1] {
            let other = self.rotate(value, distance);
            value = self.emit(op, value, other);
        }
        value
    }

    fn write(&mut self, port: WritePort, value: impl IntoValue) {
        let builder = self.builder();
        let value = value.value(builder);
        builder.effect(Op::Write(port), &[value]);
    }

    fn wait(&mut self, port: ReadPort) {
        self.builder().effect(Op::Read(port), &[]);
    }

    /// An `if` with two bodies, built by a caller that holds more than the builder.
    fn either(
        &mut self,
        condition: Value,
        expected: Option<bool>,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(holds) = self.builder().function.constant(condition) {
            return arm(self, holds != 0);
        }
        let [then, otherwise] = [true, false].map(|holds| {
            let enclosing = self.builder().begin_body();
            let yields = arm(self, holds);
            self.builder().end_body(enclosing, yields)
        });
        self.builder().push_if(condition, then, otherwise, expected)
    }

    fn when(&mut self, condition: Value, expected: Option<bool>, mut body: impl FnMut(&mut Self)) {
        self.either(condition, expected, |this, holds| {
            if holds {
                body(this);
            }
            Vec::new()
        });
    }

    /// A loop that is never unrolled. `body` takes the parameters, and returns their next values
    /// and whether to go on.
    fn repeat(
        &mut self,
        kind: LoopKind,
        inits: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Vec<Value>, Value),
    ) -> Vec<Value> {
        let open = self.builder().begin_loop(inits.to_vec());
        let (yields, again) = body(self, &open.params);
        on_no_line(self.builder(), |b| b.end_loop(open, yields, again, kind))
    }

    /// Runs `body` for each index below `count`, which is 1 to 16.
    fn count_to(
        &mut self,
        kind: LoopKind,
        count: impl IntoValue,
        body: impl FnOnce(&mut Self, Value),
    ) {
        let (zero, count) = (0.value(self.builder()), count.value(self.builder()));
        if self.builder().function.constant(count) == Some(1) {
            return body(self, zero);
        }
        let mut counted = self.builder().begin_counted();
        counted.kind = kind;
        body(self, counted.index);
        on_no_line(self.builder(), |b| b.end_counted(counted, count));
    }
}

/// The target's own loops belong to no line of the source.
fn on_no_line<T>(builder: &mut Builder, build: impl FnOnce(&mut Builder) -> T) -> T {
    let span = std::mem::replace(&mut builder.span, Span::NONE);
    let built = build(builder);
    builder.span = span;
    built
}

impl Term for Given {
    fn expr_of(self, e: &Expressions, _: Scalar) -> Expr {
        e.input(self.input(0))
    }
}

impl Emit for Builder {
    fn builder(&mut self) -> &mut Builder {
        self
    }
}
