//! An item's position, its group, and the memory that it shares with other items.

use vc4_core::binary::MAX_GROUP_ITEMS;
use vc4_core::collections::{CollectVec, MapEach};
use vc4_core::ir::{AtomicOp, Axis, Id, Input, Op, RegionKind, ScalarOp, Value};
use vc4_core::isa::LANES;

use super::call::Call;
use super::place::Place;
use super::{Flow, Lowering, val};
use crate::methods::{AtomicMethod, GroupMethod, ItemMethod, SharedMethod};
use crate::tree::Operator;
use crate::types::{Int, Ty};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

impl Lowering<'_, '_> {
    pub(super) fn item_method(&mut self, method: ItemMethod) -> Value {
        let axis = match method {
            ItemMethod::Index => return self.b.item_index(),
            ItemMethod::Width => return self.b.input(Input::GlobalSize(Axis::X)),
            ItemMethod::Height => return self.b.input(Input::GlobalSize(Axis::Y)),
            ItemMethod::Depth => return self.b.input(Input::GlobalSize(Axis::Z)),
            ItemMethod::X => Axis::X,
            ItemMethod::Y => Axis::Y,
            ItemMethod::Z => Axis::Z,
        };
        let (position, offset) =
            (self.b.id(Id::Global, axis), self.b.input(Input::GlobalOffset(axis)));
        self.b.add(position, offset)
    }

    /// `(z * height + y) * width + x`.
    fn linear_index(&mut self, id: Id, sizes: [Value; 3]) -> Value {
        let [x, y, z] = AXES.map_each(|axis| self.b.id(id, axis));
        let plane = self.b.mul(z, sizes[1]);
        let row = self.b.add(plane, y);
        let before = self.b.mul(row, sizes[0]);
        self.b.add(before, x)
    }

    fn group_sizes(&mut self) -> [Value; 3] {
        match self.b.function.signature.group_size {
            Some(sizes) => sizes.map_each(|size| self.b.int(size as i32)),
            None => AXES.map_each(|axis| self.b.input(Input::GroupSize(axis))),
        }
    }

    /// The item's index in its group, and the group's size.
    fn local_place(&mut self) -> (Value, Value) {
        let sizes = self.group_sizes();
        let area = self.op(ScalarOp::Mul, sizes[0], sizes[1]);
        (self.linear_index(Id::Local, sizes), self.op(ScalarOp::Mul, area, sizes[2]))
    }

    pub(super) fn group_method(&mut self, method: GroupMethod, call: &Call) -> Flow {
        use GroupMethod::*;
        let sizes = self.group_sizes();
        Ok(val([match method {
            X => self.b.id(Id::Group, Axis::X),
            Y => self.b.id(Id::Group, Axis::Y),
            Z => self.b.id(Id::Group, Axis::Z),
            LocalX => self.b.id(Id::Local, Axis::X),
            LocalY => self.b.id(Id::Local, Axis::Y),
            LocalZ => self.b.id(Id::Local, Axis::Z),
            Width => sizes[0],
            Height => sizes[1],
            Depth => sizes[2],
            LocalIndex => self.local_place().0,
            Size => self.local_place().1,
            Index => {
                let counts = AXES.map_each(|axis| {
                    let items = self.b.input(Input::GlobalSize(axis));
                    self.op(ScalarOp::UDiv, items, sizes[axis as usize])
                });
                self.linear_index(Id::Group, counts)
            }
            Barrier => {
                self.b.effect(Op::Barrier, &[]);
                return Ok(Vec::new());
            }
            Sum | Min | Max => return self.reduce(method, call),
        }]))
    }

    /// Combines the items that share a lane, then the lanes, as `Group` does on the CPU.
    fn reduce(&mut self, method: GroupMethod, call: &Call) -> Flow {
        let (value, ty) = (&call.args[1], call.result);
        if !ty.is_number() {
            return self.ill_typed();
        }
        // Narrow numbers get a word each, so that one region serves every type.
        let stored =
            ty.int().map_or(ty.clone(), |int| Int::new(int.bits.max(32), int.signed).into());
        let bytes = (MAX_GROUP_ITEMS + 1) * super::size_of(&stored);
        let new_region = || self.b.region("reduction", RegionKind::Local { bytes });
        let region = *self.scratch.get_or_insert_with(bytes, new_region);
        let first = self.b.address(region);
        let slot =
            |this: &mut Self, index| Place::memory(this.element_pointer(first, &stored, index));
        let ((local, size), lanes) = (self.local_place(), self.b.int(LANES as i32));
        let own = slot(self, local);
        self.store(&own, &stored, value.clone())?;
        // The result has a slot of its own, which the next reduction writes only after a barrier.
        let (one, used_lanes) = (self.b.int(1), self.op(ScalarOp::UMin, size, lanes));
        let last = self.b.int(MAX_GROUP_ITEMS as i32);
        for (step, end, destination) in [(lanes, size, local), (one, used_lanes, last)] {
            self.b.effect(Op::Barrier, &[]);
            let takes_part = self.op(ScalarOp::ULt, local, step);
            self.when(takes_part, |this| {
                let (start, initial) = (this.b.add(local, step), this.load_scalar(&own, &stored)?);
                let total = this.variable(initial);
                this.count([start, end], step, ScalarOp::ULt, |this, index| {
                    let other = slot(this, index);
                    let (so_far, other) = (this.b.get(total), this.load_scalar(&other, &stored)?);
                    let next = match method {
                        GroupMethod::Sum => this.binary(Operator::Add, ty, so_far, other)?,
                        _ => this.extreme(method == GroupMethod::Max, ty, so_far, other),
                    };
                    this.b.set(total, next);
                    Ok(())
                })?;
                let (destination, total) = (slot(this, destination), this.b.get(total));
                this.store(&destination, &stored, val([total]))
            })?;
        }
        self.b.effect(Op::Barrier, &[]);
        let result = slot(self, last);
        self.load(&result, &stored)
    }

    /// Has the group zero its memory, an element to an item at a time.
    pub(super) fn clear_group_memory(&mut self, memory: &Place, ty: &Ty) -> Flow<()> {
        let ((local, size), length) = (self.local_place(), self.length(memory, ty));
        self.count([local, length], size, ScalarOp::ULt, |this, index| {
            let (element, zero) = (this.element(memory, ty, index)?, this.zero(ty.inner())?);
            this.store(&element, ty.inner(), zero)
        })
    }

    /// Runs `change` on an element if there is one. Without the test, an index so large that its
    /// byte offset wraps would change another element.
    fn change_element(
        &mut self,
        call: &Call,
        change: impl FnOnce(&mut Self, Place) -> Flow,
    ) -> Flow {
        let (memory, ty) = (self.dereference(&call.args[0])?, call.ty().inner());
        let (index, length) = (self.scalar(&call.args[1])?, self.length(&memory, ty));
        let element = self.checked_element(&memory, ty, index)?;
        let is_inside = self.op(ScalarOp::ULt, index, length);
        self.choose(is_inside, |this| change(this, element), |this| this.zero(call.result))
    }

    pub(super) fn shared_method(&mut self, method: SharedMethod, call: &Call) -> Flow {
        let (memory, ty) = (self.dereference(&call.args[0])?, call.ty().inner());
        let length = self.length(&memory, ty);
        match method {
            SharedMethod::Len => Ok(val([length])),
            SharedMethod::IsEmpty => Ok(val([self.with(ScalarOp::Eq, length, 0)])),
            SharedMethod::Load => {
                let element = self.checked_element(&memory, ty, self.scalar(&call.args[1])?)?;
                self.load(&element, ty.inner())
            }
            SharedMethod::Store => self.change_element(call, |this, element| {
                this.store(&element, ty.inner(), call.args[2].clone()).map(|()| Vec::new())
            }),
        }
    }

    pub(super) fn atomic_method(&mut self, method: AtomicMethod, call: &Call) -> Flow {
        let Some(int @ Int { bits: 32, .. }) = call.result.int() else { return self.ill_typed() };
        let mut args = call.args[1..].iter().map(|arg| self.scalar(arg)).try_collect_vec()?;
        let op = match (method, int.signed) {
            (AtomicMethod::Add | AtomicMethod::Sub, _) => AtomicOp::Add,
            (AtomicMethod::Min, true) => AtomicOp::SMin,
            (AtomicMethod::Min, false) => AtomicOp::UMin,
            (AtomicMethod::Max, true) => AtomicOp::SMax,
            (AtomicMethod::Max, false) => AtomicOp::UMax,
            (AtomicMethod::And, _) => AtomicOp::And,
            (AtomicMethod::Or, _) => AtomicOp::Or,
            (AtomicMethod::Xor, _) => AtomicOp::Xor,
            (AtomicMethod::Swap, _) => AtomicOp::Exchange,
            (AtomicMethod::CompareAndSwap, _) => AtomicOp::CompareExchange,
        };
        if method == AtomicMethod::Sub {
            args[1] = self.negate(int, args[1]);
        }
        self.change_element(call, |this, element| {
            args[0] = this.address(&element);
            Ok(val([this.b.atomic(op, &args)]))
        })
    }
}
