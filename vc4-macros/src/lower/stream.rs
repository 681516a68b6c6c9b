//! Runs code on each item of an iterator.
//!
//! Most iterators have an item for each position, and become one counted loop. After `filter` or
//! `flatten` an item's position is not known beforehand. Those *stream*: each adapter wraps the code
//! for the one before it, and counts the items itself if it must.

use vc4_core::builtins::Folding;
use vc4_core::ir::{ScalarOp, Value};

use super::control::Join;
use super::iterator::{ItemSource, Sequence};
use super::{Flow, Leaves, Lowerer, val};
use crate::types::Int;

/// Takes an item, and the join that goes on with the next.
type Body<'b, 'p, 'a> = Box<dyn FnOnce(&mut Lowerer<'p, 'a>, Leaves, Join) -> Flow<()> + 'b>;

/// What all the loops of one iterator share.
#[derive(Clone, Copy)]
struct Run {
    is_reversed: bool,
    leave: Join,
}

impl<'p, 'a> Lowerer<'p, 'a> {
    /// Runs `body` on each item. It is given the joins that leave the loop and that go on with it.
    pub(super) fn for_each(
        &mut self,
        items: &Sequence,
        body: impl FnOnce(&mut Self, Leaves, [Join; 2]) -> Flow<()>,
    ) -> Flow<()> {
        let done = self.join(|this, leave| {
            let body: Body = Box::new(|this, item, next| body(this, item, [leave, next]));
            this.stream(items, Run { is_reversed: false, leave }, body).map(|()| Vec::new())
        });
        done.map(drop)
    }

    fn stream(&mut self, items: &Sequence, run: Run, body: Body<'_, 'p, 'a>) -> Flow<()> {
        let streamed = |this: &mut Self| match &items.source {
            ItemSource::Single(payload) => {
                let is_some = this.b.fold_with(ScalarOp::Ne, items.extent.count, 0);
                this.when(is_some, |this| this.once(|this, next| body(this, payload.clone(), next)))
            }
            ItemSource::Mapped(..) if this.is_stepped(items) => this.adapted(items, run, body),
            _ if items.is_streamed => this.adapted(items, run, body),
            _ => this.counted(items, run, body),
        };
        self.nested(|this| streamed(this).map(|()| Vec::new())).map(drop)
    }

    fn once(&mut self, body: impl FnOnce(&mut Self, Join) -> Flow<()>) -> Flow<()> {
        self.join(|this, next| body(this, next).map(|()| Vec::new())).map(drop)
    }

    fn counted(&mut self, items: &Sequence, run: Run, body: Body<'_, 'p, 'a>) -> Flow<()> {
        if let ItemSource::Strided { ref inner, step, .. } = items.source
            && let ItemSource::Integers { int, start, end: Some(end) } = inner.source
            && !run.is_reversed
            && self.is_stepped(items)
        {
            return self.stepped([start, end], step, int, body);
        }
        let [zero, one] = [0, 1].map(|constant| self.b.like(items.extent.count, constant));
        // A plain range is its own counter.
        let (ends, below, is_plain) = match items.source {
            ItemSource::Integers { int, start, end: Some(end) } if !run.is_reversed => {
                ([start, end], int.ty().by_sign(ScalarOp::SLt, ScalarOp::ULt), true)
            }
            _ => ([zero, items.extent.count], ScalarOp::ULt, false),
        };
        self.count(ends, one, below, |this, mut counter| {
            if run.is_reversed {
                counter = this.b.fold(ScalarOp::Sub, items.extent.last, counter);
            }
            let item = if is_plain { val([counter]) } else { this.item(items, counter)? };
            this.once(|this, next| body(this, item, next))
        })
    }

    /// Whether it is `(start..end).step_by(step)` from an item's own start, or a map of that.
    fn is_stepped(&self, items: &Sequence) -> bool {
        let function = &self.b.function;
        match &items.source {
            ItemSource::Mapped(inner, _) => self.is_stepped(inner),
            ItemSource::Strided { inner, step, .. } if function.constant(*step) != Some(1) => {
                matches!(inner.source, ItemSource::Integers { start, end: Some(_), .. }
                    if function.expression(start).is_none())
            }
            _ => false,
        }
    }

    /// As its own counter, such a range shows the checks that it stays below its end.
    fn stepped(
        &mut self,
        ends: [Value; 2],
        step: Value,
        int: Int,
        body: Body<'_, 'p, 'a>,
    ) -> Flow<()> {
        let below = int.ty().by_sign(ScalarOp::SLt, ScalarOp::ULt);
        self.once(|this, leave| {
            this.count(ends, step, below, |this, counter| {
                this.once(|this, next| body(this, val([counter]), next))?;
                let next = this.b.fold(ScalarOp::Add, counter, step);
                let has_not_wrapped = this.b.fold(below, counter, next);
                this.require(has_not_wrapped, leave, Vec::new());
                Ok(())
            })
        })
    }

    /// Rust lets no adapter that counts run backward over a stream.
    fn adapted(&mut self, items: &Sequence, run: Run, body: Body<'_, 'p, 'a>) -> Flow<()> {
        let (inner, body): (_, Body) = match &items.source {
            ItemSource::Reversed(inner) => {
                return self.stream(inner, Run { is_reversed: !run.is_reversed, ..run }, body);
            }
            ItemSource::Mapped(inner, _) | ItemSource::Copied(inner, _) => (
                inner,
                Box::new(|this, item, next| {
                    let item = this.converted(&items.source, item)?;
                    body(this, item, next)
                }),
            ),
            ItemSource::Filtered(inner, ty, closure) => (
                inner,
                Box::new(|this, item, next| {
                    let is_kept = this.call_by_reference(closure, ty, &[&item])?;
                    this.require(this.scalar(&is_kept)?, next, Vec::new());
                    body(this, item, next)
                }),
            ),
            ItemSource::Flattened(inner) => (
                inner,
                Box::new(move |this, item, _| {
                    let part = this.as_sequence(&item)?;
                    this.stream(&part, run, body)
                }),
            ),
            ItemSource::Enumerated(inner) => {
                return self.numbered(inner, run, None, |this, item, position, next| {
                    body(this, [val([position]), item].concat(), next)
                });
            }
            &ItemSource::Taken(ref inner, count) => {
                return self.numbered(inner, run, Some(count), |this, item, _, next| {
                    body(this, item, next)
                });
            }
            &ItemSource::Strided { ref inner, start, step } => {
                return self.numbered(inner, run, None, |this, item, position, next| {
                    let offset = this.b.fold(ScalarOp::URem, position, step);
                    let (is_reached, is_on_step) = (
                        this.b.fold(ScalarOp::ULe, start, position),
                        this.b.fold_with(ScalarOp::Eq, offset, 0),
                    );
                    let is_kept = this.b.fold(ScalarOp::And, is_reached, is_on_step);
                    this.require(is_kept, next, Vec::new());
                    body(this, item, next)
                });
            }
            ItemSource::Zipped(first, second) => {
                let (streamed, other) =
                    if first.is_streamed { (first, second) } else { (second, first) };
                return self.numbered(
                    streamed,
                    run,
                    Some(other.extent.count),
                    |this, item, position, next| {
                        let mut pair = [item, this.item(other, position)?];
                        pair.rotate_left(second.is_streamed.into());
                        body(this, pair.concat(), next)
                    },
                );
            }
            _ => return self.ill_typed(),
        };
        self.stream(inner, run, body)
    }

    /// Gives `body` each item's position too, and makes no item past the first `limit`.
    fn numbered(
        &mut self,
        items: &Sequence,
        run: Run,
        limit: Option<Value>,
        body: impl FnOnce(&mut Self, Leaves, Value, Join) -> Flow<()>,
    ) -> Flow<()> {
        let go_on_below = |this: &mut Self, count: Value| {
            if let Some(limit) = limit {
                let count = this.widen_like(limit, count);
                let has_room = this.b.fold(ScalarOp::ULt, count, limit);
                this.require(has_room, run.leave, Vec::new());
            }
        };
        let zero = self.b.int(0);
        let counter = self.variable(zero);
        go_on_below(self, zero);
        self.stream(
            items,
            run,
            Box::new(|this, item, _| {
                let position = this.b.get(counter);
                let count = this.b.fold_with(ScalarOp::Add, position, 1);
                this.b.set(counter, count);
                this.once(|this, next| body(this, item, position, next))?;
                go_on_below(this, count);
                Ok(())
            }),
        )
    }
}
