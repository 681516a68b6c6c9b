//! Iterators, which exist only at compile time.
//!
//! Most are a count and a rule that gives the `k`th item, so that a chain of adapters becomes one
//! counted loop, which the optimiser knows how to unroll. The others [stream](super::stream).

use std::rc::Rc;

use vc4_core::builtins::Folding;
use vc4_core::ir::ScalarOp::{self, Add, Mul, Sub, UMin};
use vc4_core::ir::{Scalar, Type, Value};

use super::call::MethodCall;
use super::place::RustPlace;
use super::{Flow, Leaf, Leaves, Lowerer, val};
use crate::limits::ADAPTERS;
use crate::methods::Adapter;
use crate::tree::{Comparison, Expr};
use crate::types::{Head, Int, Ty};

pub struct Sequence {
    /// It means nothing in a stream.
    pub extent: ItemCount,
    pub source: ItemSource,
    /// Whether its items cannot be found by their positions.
    pub is_streamed: bool,
    /// Whether making an item may change something, so that none may be skipped.
    has_effects: bool,
    /// How many sequences it is made of.
    links: usize,
}

/// Unsigned numbers, which have 64 bits only for a range of such integers.
#[derive(Clone, Copy)]
pub struct ItemCount {
    /// It saturates for `MIN..=MAX`, to the end of which no kernel would live.
    pub count: Value,
    /// The last position, exactly, unless there is none.
    pub last: Value,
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
    /// The payload of an `Option`.
    Single(Leaves),
    Reversed(Rc<Sequence>),
    /// The start of a stream.
    Taken(Rc<Sequence>, Value),
    Flattened(Rc<Sequence>),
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
        Self { extent, source, is_streamed: false, has_effects: false, links: 1 }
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
    pub(super) fn widen_like(&mut self, model: Value, value: Value) -> Value {
        self.b.resize(value, self.b.ty(model).scalar, false)
    }

    pub(super) fn iterate(&mut self, call: &MethodCall) -> Flow {
        let (ty, value) = (call.ty(), &call.args[0]);
        if let Head::Range { inclusive } = ty.head() {
            let (start, end) = value.split_at(value.len() / 2);
            return self.integers(ty.inner(), self.scalar(start)?, self.scalar(end)?, inclusive);
        }
        if ty.peeled().head() == Head::Option {
            return self.iterate_option(ty, value);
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

    fn iterate_option(&mut self, ty: &Ty, value: &[Leaf]) -> Flow {
        let (is_some, payload) = if ty.is_ref() {
            let option = self.dereference(value)?;
            let flag = self.part(&option, ty.inner(), 0)?;
            (
                self.load_scalar(&flag, &Head::Bool.into())?,
                self.part(&option, ty.inner(), 1)?.borrow(),
            )
        } else {
            (self.scalar(&value[..1])?, value[1..].to_vec())
        };
        let count = self.flag_as_int(is_some, Type::I32);
        Ok(Sequence::of(self.extent(count), ItemSource::Single(payload)).into_value())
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
        let is_streamed =
            inner.is_streamed || other.is_streamed || matches!(adapter, Filter | Flatten);
        let mut has_effects = inner.has_effects || other.has_effects;
        let links = 1 + inner.links + if adapter == Zip { other.links } else { 0 };
        if links > ADAPTERS {
            return self.refuse(format!("this iterator has over {ADAPTERS} parts; write a loop"));
        }
        if adapter == Zip && inner.is_streamed && other.is_streamed {
            let advice = "write the items of one into an array first";
            return self.refuse(format!(
                "kernels cannot zip two iterators that both filter or flatten; {advice}"
            ));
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
        let none = self.b.int(0);
        let mut extent = if is_streamed { self.extent(none) } else { inner.extent };
        let source = match adapter {
            Rev => ItemSource::Reversed(inner),
            Enumerate => ItemSource::Enumerated(inner),
            Map => ItemSource::Mapped(inner, operand.clone()),
            Copied => ItemSource::Copied(inner, call.result.inner().clone()),
            Filter => ItemSource::Filtered(inner, call.ty().inner().clone(), operand.clone()),
            Flatten => ItemSource::Flattened(inner),
            Take if is_streamed => ItemSource::Taken(inner, self.scalar(operand)?),
            Zip if is_streamed => ItemSource::Zipped(inner, other),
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
        Ok(Sequence { extent, source, is_streamed, has_effects, links }.into_value())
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

    /// The item at a position of a sequence that does not stream.
    pub(super) fn item(&mut self, items: &Sequence, position: Value) -> Flow {
        self.nested(|this| this.source_item(items, position))
    }

    fn source_item(&mut self, items: &Sequence, position: Value) -> Flow {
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
                self.item(inner, mirrored)?
            }
            ItemSource::Strided { inner, start, step } => {
                let distance = self.b.fold(Mul, position, *step);
                let position = self.b.fold(Add, *start, distance);
                self.item(inner, position)?
            }
            ItemSource::Enumerated(inner) => {
                let index = self.b.resize(position, Scalar::I32, false);
                [val([index]), self.item(inner, position)?].concat()
            }
            ItemSource::Zipped(a, b) => [self.item(a, position)?, self.item(b, position)?].concat(),
            ItemSource::Mapped(inner, _) | ItemSource::Copied(inner, _) => {
                let item = self.item(inner, position)?;
                self.converted(&items.source, item)?
            }
            ItemSource::Single(payload) => payload.clone(),
            ItemSource::Filtered(..) | ItemSource::Flattened(_) | ItemSource::Taken(..) => {
                return self.ill_typed();
            }
        })
    }

    /// What `map` or `copied` makes of an item.
    pub(super) fn converted(&mut self, adapter: &ItemSource, item: Leaves) -> Flow {
        match adapter {
            ItemSource::Mapped(_, closure) => self.call_closure(closure, vec![item]),
            ItemSource::Copied(_, ty) => self.load(&self.dereference(&item)?, ty),
            _ => Ok(item),
        }
    }
}
