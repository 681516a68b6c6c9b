//! An item's position, its group, and reductions over that.

use vc4_core::binary::MAX_GROUP_ITEMS;
use vc4_core::builtins::Folding;
use vc4_core::ir::{Axis, Id, Input, Op, RegionKind, ScalarOp, Value};
use vc4_core::isa::LANES;

use super::call::MethodCall;
use super::place::RustPlace;
use super::{Flow, Lowerer, val};
use crate::methods::{GroupMethod, ItemMethod};
use crate::tree::Operator;
use crate::types::Int;

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

impl Lowerer<'_, '_> {
    pub(super) fn item_method(&mut self, method: ItemMethod) -> Value {
        let axis = match method {
            ItemMethod::Index => return self.b.linear_id(Id::Global),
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
        let [x, y, z] = AXES.map(|axis| self.b.id(id, axis));
        let plane = self.b.mul(z, sizes[1]);
        let row = self.b.add(plane, y);
        let before = self.b.mul(row, sizes[0]);
        self.b.add(before, x)
    }

    fn group_sizes(&mut self) -> [Value; 3] {
        match self.b.function.signature.group_size {
            Some(sizes) => sizes.map(|size| self.b.int(size as i32)),
            None => AXES.map(|axis| self.b.input(Input::GroupSize(axis))),
        }
    }

    /// The item's index in its group, and the group's size.
    pub(super) fn local_place(&mut self) -> (Value, Value) {
        let sizes = self.group_sizes();
        let area = self.b.fold(ScalarOp::Mul, sizes[0], sizes[1]);
        (self.linear_index(Id::Local, sizes), self.b.fold(ScalarOp::Mul, area, sizes[2]))
    }

    pub(super) fn group_method(&mut self, method: GroupMethod, call: &MethodCall) -> Flow {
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
                let counts = AXES.map(|axis| {
                    let items = self.b.input(Input::GlobalSize(axis));
                    self.b.fold(ScalarOp::UDiv, items, sizes[axis as usize])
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
    fn reduce(&mut self, method: GroupMethod, call: &MethodCall) -> Flow {
        let (value, ty) = (&call.args[1], call.result);
        if !ty.is_number() {
            return self.ill_typed();
        }
        // Narrow numbers get a word each, so that one region serves every type.
        let stored =
            ty.int().map_or(ty.clone(), |int| Int::new(int.bits.max(32), int.signed).into());
        let bytes = (MAX_GROUP_ITEMS + 1) * super::size_of(&stored);
        let new_region = || self.b.region("reduction", RegionKind::Local { bytes });
        let region = *self.scratch.entry(bytes).or_insert_with(new_region);
        let first = self.b.address(region);
        let slot =
            |this: &mut Self, index| RustPlace::memory(this.element_pointer(first, &stored, index));
        let ((local, size), lanes) = (self.local_place(), self.b.int(LANES as i32));
        let own = slot(self, local);
        self.store(&own, &stored, value.clone())?;
        // The result has a slot of its own, which the next reduction writes only after a barrier.
        let (one, used_lanes) = (self.b.int(1), self.b.fold(ScalarOp::UMin, size, lanes));
        let last = self.b.int(MAX_GROUP_ITEMS as i32);
        for (step, end, destination) in [(lanes, size, local), (one, used_lanes, last)] {
            self.b.effect(Op::Barrier, &[]);
            let takes_part = self.b.fold(ScalarOp::ULt, local, step);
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
}
