//! Iterators, which exist only at compile time.
//!
//! Each is a count and a rule that gives its `k`th item, so any chain of adapters becomes one
//! counted loop, which the optimiser knows how to unroll.

use std::rc::Rc;

use vc4_core::builtins::Folding;
use vc4_core::ir::ScalarOp::{self, Add, Mul, Sub, UMin};
use vc4_core::ir::{Scalar, Value};

use super::call::MethodCall;
use super::control::Join;
use super::place::RustPlace;
use super::{Flow, Leaf, Leaves, Lowerer, val};
use crate::limits::ADAPTERS;
use crate::methods::Adapter;
use crate::tree::{Comparison, Expr};
use crate::types::{Head, Int, Ty};

pub struct Sequence {
    extent: ItemCount,
    source: ItemSource,
    /// Whether some positions give no item.
    has_gaps: bool,
    /// Whether making an item may change something, so that none may be skipped.
    has_effects: bool,
    /// How many sequences it is made of.
    links: usize,
}

/// Unsigned numbers, which have 64 bits only for a range of such integers.
#[derive(Clone, Copy)]
pub struct ItemCount {
    /// It saturates for `MIN..=MAX`, to the end of which no kernel would live.
    count: Value,
    /// The last position, exactly, unless there is none.
    last: Value,
}

pub enum ItemSource {
    /// A range. `end` is there if it is exclusive.
    Integers {
        int: Int,
        start: Value,
        end: Option<Value>,
    },
    Elements {
        first: Value,
        element: Ty,
    },
    /// Subslices. `limit` is the whole's length, if the last one may be short.
    Pieces {
        first: Value,
        element: Ty,
        stride: Value,
        size: Value,
        limit: Option<Value>,
    },
    Reversed(Rc<Sequence>),
    Strided {
        inner: Rc<Sequence>,
        start: Value,
        step: Value,
    },
    Enumerated(Rc<Sequence>),
    Zipped(Rc<Sequence>, Rc<Sequence>),
    Mapped(Rc<Sequence>, Leaves),
    Filtered(Rc<Sequence>, Ty, Leaves),
    Copied(Rc<Sequence>, Ty),
}

impl Sequence {
    pub fn of(extent: ItemCount, source: ItemSource) -> Self {
        Self { extent, source, has_gaps: false, has_effects: false, links: 1 }
    }

    pub fn into_value(self) -> Leaves {
        vec![Leaf::Iterator(Rc::new(self))]
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn sequence(&mut self, expr: &Expr) -> Flow<Rc<Sequence>> {
        let value = self.expr(expr)?;
        self.as_sequence(&value)
    }

    pub(super) fn as_sequence(&self, value: &[Leaf]) -> Flow<Rc<Sequence>> {
        if let [Leaf::Iterator(items)] = value { Ok(items.clone()) } else { self.ill_typed() }
    }

    pub(super) fn extent(&mut self, count: Value) -> ItemCount {
        ItemCount { count, last: self.b.fold_with(Sub, count, 1) }
    }

    fn extent_through(&mut self, last: Value, is_occupied: Value) -> ItemCount {
        let (capped, zero) = (self.b.fold_with(UMin, last, -2), self.b.like(last, 0));
        let count = self.b.fold_with(Add, capped, 1);
        ItemCount { count: self.b.fold_select(is_occupied, count, zero), last }
    }

    /// An unsigned number in the width of `model`.
    fn widen_like(&mut self, model: Value, value: Value) -> Value {
        self.b.resize(value, self.b.ty(model).scalar, false)
    }

    pub(super) fn iterate(&mut self, call: &MethodCall) -> Flow {
        let (ty, value) = (call.ty(), &call.args[0]);
        if let Head::Range { inclusive } = ty.head() {
            let (start, end) = value.split_at(value.len() / 2);
            return self.integers(ty.inner(), self.scalar(start)?, self.scalar(end)?, inclusive);
        }
        let (mut place, whole) = (self.dereference(value)?, ty.peeled());
        if ty.head() == Head::Array {
            // The loop may change the variable, but not the copy that it runs over.
            let (origins, is_frozen) = (self.origins, place.is_frozen());
            if !is_frozen {
                let copy = self.load(&place, ty)?;
                place = self.allocate(ty, copy, false)?;
            }
            self.origins = origins + 1;
        }
        let (first, length) = (self.address(&place), self.length(&place, whole));
        let (extent, element) = (self.extent(length), whole.inner().clone());
        let mut items =
            Sequence::of(extent, ItemSource::Elements { first, element: element.clone() });
        if ty.head() == Head::Array {
            items = Sequence::of(extent, ItemSource::Copied(items.into(), element));
        }
        Ok(items.into_value())
    }

    pub(super) fn count_from(&mut self, call: &MethodCall) -> Flow {
        let start = self.scalar(&call.args[0])?;
        let end = self.b.like(start, call.ty().int().map_or(0, Int::max));
        self.integers(call.ty(), start, end, true)
    }

    fn integers(&mut self, ty: &Ty, start: Value, end: Value, inclusive: bool) -> Flow {
        let Some(int) = ty.int() else { return self.ill_typed() };
        let extent = if inclusive {
            let (last, is_occupied) =
                (self.b.fold(Sub, end, start), self.compare(Comparison::LessEqual, ty, start, end));
            self.extent_through(last, is_occupied)
        } else {
            let end = self.extreme(true, ty, start, end);
            let count = self.b.fold(Sub, end, start);
            self.extent(count)
        };
        let source = ItemSource::Integers { int, start, end: (!inclusive).then_some(end) };
        Ok(Sequence::of(extent, source).into_value())
    }

    pub(super) fn adapt(&mut self, adapter: Adapter, call: &MethodCall) -> Flow {
        use Adapter::*;
        let inner = self.as_sequence(&call.args[0])?;
        let operand = &call.args[call.args.len() - 1];
        let other = if adapter == Zip { self.as_sequence(operand)? } else { inner.clone() };
        let (mut has_gaps, mut has_effects) =
            (inner.has_gaps || other.has_gaps, inner.has_effects || other.has_effects);
        let links = 1 + inner.links + if adapter == Zip { other.links } else { 0 };
        if links > ADAPTERS {
            return self.refuse(format!("this iterator has over {ADAPTERS} parts; write a loop"));
        }
        if has_gaps && matches!(adapter, StepBy | Take | Skip | Enumerate | Zip) {
            return self
                .refuse("in a kernel this cannot follow `filter`; put the `filter` after it");
        }
        if has_effects && matches!(adapter, StepBy | Take | Skip | Zip) {
            let advice = "put that closure after it, or write a `for` loop";
            return self.refuse(format!(
                "in a kernel this cannot follow a closure that may change things; {advice}"
            ));
        }
        if let [Leaf::Closure(captured)] = operand.as_slice() {
            has_effects |= captured.0.may_mutate;
        }
        let mut extent = inner.extent;
        let source = match adapter {
            Rev => ItemSource::Reversed(inner),
            Enumerate => ItemSource::Enumerated(inner),
            Map => ItemSource::Mapped(inner, operand.clone()),
            Copied => ItemSource::Copied(inner, call.result.inner().clone()),
            Filter => {
                has_gaps = true;
                ItemSource::Filtered(inner, call.ty().inner().clone(), operand.clone())
            }
            Zip => {
                let counts = [extent.count, other.extent.count];
                let widest = counts.into_iter().max_by_key(|&count| self.b.ty(count).scalar.bits());
                let [a, b] = counts.map(|count| self.widen_like(widest.unwrap_or(count), count));
                let count = self.b.fold(UMin, a, b);
                extent = self.extent(count);
                ItemSource::Zipped(inner, other)
            }
            StepBy | Take | Skip => {
                let amount = self.widen_like(extent.count, self.scalar(operand)?);
                let [start, step];
                (extent, start, step) = self.stride(adapter, extent, amount);
                ItemSource::Strided { inner, start, step }
            }
        };
        Ok(Sequence { extent, source, has_gaps, has_effects, links }.into_value())
    }

    /// The positions that `step_by`, `take` or `skip` keeps: their extent, start and step.
    fn stride(
        &mut self,
        adapter: Adapter,
        whole: ItemCount,
        amount: Value,
    ) -> (ItemCount, Value, Value) {
        let [zero, one] = [0, 1].map(|constant| self.b.like(amount, constant));
        let is_occupied = self.b.fold(ScalarOp::Ne, whole.count, zero);
        match adapter {
            Adapter::StepBy => {
                self.check("the step must not be zero", |this| {
                    this.b.fold(ScalarOp::Ne, amount, zero)
                });
                let last = self.b.fold(ScalarOp::UDiv, whole.last, amount);
                (self.extent_through(last, is_occupied), zero, amount)
            }
            Adapter::Skip => {
                let (last, reaches) = (
                    self.b.fold(Sub, whole.last, amount),
                    self.b.fold(ScalarOp::ULe, amount, whole.last),
                );
                let is_occupied = self.b.fold(ScalarOp::And, is_occupied, reaches);
                (self.extent_through(last, is_occupied), amount, one)
            }
            _ => {
                let count = self.b.fold(UMin, whole.count, amount);
                (self.extent(count), zero, one)
            }
        }
    }

    /// The item at a position. Where there is a gap, arrives at `skip`.
    fn item(&mut self, items: &Sequence, position: Value, skip: Join) -> Flow {
        self.nested(|this| this.source_item(items, position, skip))
    }

    fn source_item(&mut self, items: &Sequence, position: Value, skip: Join) -> Flow {
        let position = self.widen_like(items.extent.count, position);
        Ok(match &items.source {
            ItemSource::Integers { start, .. } => val([self.b.fold(Add, *start, position)]),
            ItemSource::Elements { first, element } => {
                RustPlace::memory(self.element_pointer(*first, element, position)).borrow()
            }
            ItemSource::Pieces { first, element, stride, size, limit } => {
                let start = self.b.fold(Mul, position, *stride);
                let rest = limit.map(|limit| self.b.fold(Sub, limit, start));
                let length = rest.map_or(*size, |rest| self.b.fold(UMin, rest, *size));
                val([self.element_pointer(*first, element, start), length])
            }
            ItemSource::Reversed(inner) => {
                let mirrored = self.b.fold(Sub, inner.extent.last, position);
                self.item(inner, mirrored, skip)?
            }
            ItemSource::Strided { inner, start, step } => {
                let distance = self.b.fold(Mul, position, *step);
                let position = self.b.fold(Add, *start, distance);
                self.item(inner, position, skip)?
            }
            ItemSource::Enumerated(inner) => {
                let index = self.b.resize(position, Scalar::I32, false);
                [val([index]), self.item(inner, position, skip)?].concat()
            }
            ItemSource::Zipped(a, b) => {
                [self.item(a, position, skip)?, self.item(b, position, skip)?].concat()
            }
            ItemSource::Mapped(inner, closure) => {
                let item = self.item(inner, position, skip)?;
                self.call_closure(closure, vec![item])?
            }
            ItemSource::Filtered(inner, ty, closure) => {
                let item = self.item(inner, position, skip)?;
                let is_kept = self.test_by_reference(closure, ty, &item)?;
                self.require(is_kept, skip, Vec::new());
                item
            }
            ItemSource::Copied(inner, ty) => {
                let reference = self.item(inner, position, skip)?;
                self.load(&self.dereference(&reference)?, ty)?
            }
        })
    }

    pub(super) fn test_by_reference(
        &mut self,
        closure: &[Leaf],
        ty: &Ty,
        item: &[Leaf],
    ) -> Flow<Value> {
        let reference = self.allocate(ty, item.to_vec(), false)?.borrow();
        let holds = self.call_closure(closure, vec![reference])?;
        self.scalar(&holds)
    }

    /// Runs `body` on each item. It is given the joins that leave the loop and that go on with it.
    pub(super) fn for_each(
        &mut self,
        items: &Sequence,
        body: impl FnOnce(&mut Self, Leaves, [Join; 2]) -> Flow<()>,
    ) -> Flow<()> {
        let [zero, one] = [0, 1].map(|constant| self.b.like(items.extent.count, constant));
        // A plain range is its own counter.
        let (ends, below, is_plain) = match items.source {
            ItemSource::Integers { int, start, end: Some(end) } => {
                ([start, end], int.ty().by_sign(ScalarOp::SLt, ScalarOp::ULt), true)
            }
            _ => ([zero, items.extent.count], ScalarOp::ULt, false),
        };
        let done = self.join(|this, leave| {
            this.count(ends, one, below, |this, counter| {
                let once = this.join(|this, next| {
                    let item =
                        if is_plain { val([counter]) } else { this.item(items, counter, next)? };
                    body(this, item, [leave, next]).map(|()| Vec::new())
                });
                once.map(drop)
            })?;
            Ok(Vec::new())
        });
        done.map(drop)
    }
}
