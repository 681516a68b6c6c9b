//! An item's position, its group, and reductions over that.

use vc4_core::binary::MAX_GROUP_ITEMS;
use vc4_core::builtins::Folding;
use vc4_core::ir::{Axis, Id, Input, Op, RegionKind, ScalarOp, Value, Variable};
use vc4_core::isa::LANES;

use super::call::MethodCall;
use super::place::RustPlace;
use super::{Flow, Lowerer, val};
use crate::methods::{GroupMethod, ItemMethod};
use crate::tree::Operator;
use crate::types::{Int, Ty};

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
        let word = super::size_of(&stored);
        let [offers, totals] =
            [("offers", MAX_GROUP_ITEMS), ("lanes' totals", LANES as u32)].map(|(name, count)| {
                let bytes = count * word;
                let new_region = || self.b.region(name, RegionKind::Local { bytes });
                let region = *self.scratch.entry(bytes).or_insert_with(new_region);
                self.b.address(region)
            });
        let reduction = Reduction { method, ty, stored: &stored };
        let ((local, size), lanes) = (self.local_place(), self.b.int(LANES as i32));
        let own = reduction.slot(self, offers, local);
        self.store(&own, &stored, value.clone())?;
        self.b.effect(Op::Barrier, &[]);

        let takes_part = self.b.fold(ScalarOp::ULt, local, lanes);
        self.when(takes_part, |this| {
            // Whole batches come first, so that all the lanes loop alike.
            let column = this.element_pointer(offers, &stored, local);
            let spare = this.b.fold(ScalarOp::URem, size, lanes);
            let whole = this.b.fold(ScalarOp::Sub, size, spare);
            let total = reduction.over(this, column, whole, LANES)?;
            let has_spare = this.b.fold_with(ScalarOp::Ne, spare, 0);
            this.when(has_spare, |this| {
                let has_one = this.b.fold(ScalarOp::ULt, local, spare);
                this.when(has_one, |this| reduction.take(this, total, column, whole))
            })?;
            let (own, total) = (reduction.slot(this, totals, local), this.b.get(total));
            this.store(&own, &stored, val([total]))
        })?;
        self.b.effect(Op::Barrier, &[]);

        let used_lanes = self.b.fold(ScalarOp::UMin, size, lanes);
        let total = reduction.over(self, totals, used_lanes, 1)?;
        Ok(val([self.b.get(total)]))
    }
}

struct Reduction<'t> {
    method: GroupMethod,
    ty: &'t Ty,
    /// The type that its numbers have in memory.
    stored: &'t Ty,
}

impl Reduction<'_> {
    fn slot(&self, this: &mut Lowerer, first: Value, index: Value) -> RustPlace {
        RustPlace::memory(this.element_pointer(first, self.stored, index))
    }

    /// Combines every `step`th slot before `end`.
    fn over(&self, this: &mut Lowerer, first: Value, end: Value, step: usize) -> Flow<Variable> {
        let initial = match self.method {
            GroupMethod::Sum if self.ty.int().is_none() => this.b.float(-0.0),
            GroupMethod::Sum => this.zero(self.stored).and_then(|zero| this.scalar(&zero))?,
            _ => this.load_scalar(&RustPlace::memory(first), self.stored)?,
        };
        let (total, zero, step) = (this.variable(initial), this.b.int(0), this.b.int(step as i32));
        this.count([zero, end], step, ScalarOp::ULt, |this, at| self.take(this, total, first, at))?;
        Ok(total)
    }

    fn take(&self, this: &mut Lowerer, total: Variable, first: Value, index: Value) -> Flow<()> {
        let slot = self.slot(this, first, index);
        let (so_far, other) = (this.b.get(total), this.load_scalar(&slot, self.stored)?);
        let next = match self.method {
            GroupMethod::Sum => this.binary(Operator::Add, self.ty, so_far, other)?,
            _ => this.extreme(self.method == GroupMethod::Max, self.ty, so_far, other),
        };
        this.b.set(total, next);
        Ok(())
    }
}
