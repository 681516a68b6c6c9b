//! Lowers calls of built-ins. Those that touch the work-item or memory are here; `integer` and
//! `float` have the arithmetic ones.

use super::place::Addressed;
use super::{Lowerer, Result, number_of};
use crate::ir::{self, AtomicOp, Axis, Id, Input, Math, Op, ScalarOp, Value};
use crate::opencl::builtin::{Builtin, WorkItem};
use crate::opencl::tree::Expr;
use crate::opencl::types::{AddressSpace, Number, Scalar, Type};

impl<'a> Lowerer<'a> {
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        arguments: &'a [Expr],
        ty: Type,
    ) -> Result<Value> {
        let values = self.values(arguments)?;
        let [first, last] = [arguments.first(), arguments.last()]
            .map(|argument| number_of(argument.map_or(ty, |argument| argument.ty)));
        let result = number_of(ty);
        Ok(match builtin {
            // Values computed from values.
            Builtin::WorkItem(query) => self.work_item(query, values.first().copied()),
            Builtin::Math(function) => self.math(function, &values),
            Builtin::MathAndStore(returned, stored) => {
                let (operands, pointer) = (&values[..values.len() - 1], values[values.len() - 1]);
                let stored = self.math(stored, operands);
                self.builder.store(ir::Access::Full, pointer, stored);
                self.math(returned, operands)
            }
            Builtin::Integer(function) => self.integer(function, first.scalar, &values),
            Builtin::Common(function) => self.common(function, first.scalar, &values),
            Builtin::Geometric(function) => self.geometric(function, &values),
            Builtin::Relational(function) => {
                self.relational(function, [first, last], &values, result)
            }
            Builtin::Convert { saturates: true, rounding } => {
                self.saturate(values[0], first.scalar, result.scalar, rounding)
            }
            Builtin::Convert { rounding, .. } => {
                self.convert_components(values[0], first.scalar, result.scalar, rounding)
            }
            Builtin::Reinterpret => self.reinterpret(values[0], first, result),
            Builtin::Shuffle => self.shuffle(&values, arguments[arguments.len() - 1].constant()),
            // Memory.
            Builtin::Load { stride, is_half } => {
                let stored = if is_half { result.with(Scalar::Half) } else { result };
                let place = self.vector_place(values[1], values[0], stored, stride);
                let loaded = self.load(place, Type::Number(stored));
                if is_half { self.builder.math(Math::FromHalf, &[loaded]) } else { loaded }
            }
            Builtin::Store { stride, half } => {
                let stored = if half.is_some() { first.with(Scalar::Half) } else { first };
                let place = self.vector_place(values[2], values[1], stored, stride);
                let value = half
                    .map_or(values[0], |conversion| self.builder.math(conversion, &values[..1]));
                self.store(place, Type::Number(stored), value);
                self.nothing()
            }
            Builtin::Atomic(op) => {
                let mut operands = values;
                operands[1] = self.builder.bitcast(ir::Scalar::I32, operands[1]);
                let old = self.builder.atomic(op, &operands);
                self.reinterpret(old, Scalar::Int.into(), result)
            }
            Builtin::AtomicStep(step) => {
                let step = self.builder.int(step);
                self.builder.atomic(AtomicOp::Add, &[values[0], step])
            }
            Builtin::AtomicSub => {
                let negated = self.negate(values[1], Scalar::Int);
                self.builder.atomic(AtomicOp::Add, &[values[0], negated])
            }
            // The work of a whole group.
            Builtin::Barrier => {
                self.builder.effect(Op::Barrier, &[]);
                self.nothing()
            }
            Builtin::AsyncCopy => {
                self.group_copy(arguments[0].ty, &values)?;
                self.nothing()
            }
            Builtin::Nothing => self.nothing(),
        })
    }

    fn vector_place(
        &mut self,
        pointer: Value,
        index: Value,
        vector: Number,
        stride: u8,
    ) -> Addressed {
        Addressed::at(self.offset(pointer, index, i32::from(stride) * vector.scalar.bytes() as i32))
    }

    fn work_item(&mut self, query: WorkItem, dimension: Option<Value>) -> Value {
        let Some(dimension) = dimension else { return self.along(query, Axis::X) };
        let is_count =
            matches!(query, WorkItem::GlobalSize | WorkItem::LocalSize | WorkItem::Groups);
        let beyond = self.builder.int(is_count.into());
        if let Some(dimension) = self.builder.function.constant(dimension) {
            return Axis::ALL
                .get(dimension as usize)
                .map_or(beyond, |&axis| self.along(query, axis));
        }
        Axis::ALL.iter().fold(beyond, |otherwise, &axis| {
            let (is_axis, value) = (
                self.builder.op_with(ScalarOp::Eq, dimension, axis as i64),
                self.along(query, axis),
            );
            self.builder.select(is_axis, value, otherwise)
        })
    }

    fn along(&mut self, query: WorkItem, axis: Axis) -> Value {
        match query {
            WorkItem::Dimensions => self.builder.input(Input::Dimensions),
            WorkItem::GlobalSize => self.builder.input(Input::GlobalSize(axis)),
            WorkItem::GlobalOffset => self.builder.input(Input::GlobalOffset(axis)),
            WorkItem::LocalId => self.builder.id(Id::Local, axis),
            WorkItem::GroupId => self.builder.id(Id::Group, axis),
            WorkItem::LocalSize => match self.builder.function.signature.group_size {
                Some(required) => self.builder.int(required[axis as usize] as i32),
                None => self.builder.input(Input::GroupSize(axis)),
            },
            WorkItem::GlobalId => {
                let (id, offset) =
                    (self.builder.id(Id::Global, axis), self.along(WorkItem::GlobalOffset, axis));
                self.builder.add(id, offset)
            }
            WorkItem::Groups => {
                let sizes =
                    [WorkItem::GlobalSize, WorkItem::LocalSize].map(|size| self.along(size, axis));
                self.builder.op(ScalarOp::UDiv, &sizes)
            }
        }
    }

    /// The last value is the mask.
    fn shuffle(&mut self, values: &[Value], known_mask: Option<&[u64]>) -> Value {
        let (sources, mask) = (&values[..values.len() - 1], values[values.len() - 1]);
        let components: Vec<Value> =
            sources.iter().flat_map(|&source| self.components(source)).collect();
        // One component at a time, which keeps few values live.
        let picked: Vec<Value> = match known_mask {
            Some(mask) => {
                mask.iter().map(|&index| components[index as usize % components.len()]).collect()
            }
            None => {
                let indices = self.components(mask).into_iter();
                indices.map(|index| self.choose(components.clone(), index)).collect()
            }
        };
        self.builder.collect(&picked)
    }

    /// Each item copies its share at once; `wait_group_events` is then a barrier.
    /// The values are the two pointers, the count, perhaps a stride, and the event.
    fn group_copy(&mut self, destination: Type, values: &[Value]) -> Result<()> {
        let Some(target) = self.program.types.pointee(destination) else { return Ok(()) };
        let (mut rank, mut items) = (self.builder.int(0), self.builder.int(1));
        for &axis in Axis::ALL {
            let (id, size) =
                (self.along(WorkItem::LocalId, axis), self.along(WorkItem::LocalSize, axis));
            let before = self.builder.mul(id, items);
            (rank, items) = (self.builder.add(rank, before), self.builder.mul(items, size));
        }
        let bytes = self.program.types.stride(target.of) as i32;
        self.counted_loop([rank, values[2], items], |lowerer, index| {
            let in_global = if let [_, _, _, stride, _] = *values {
                lowerer.builder.mul(index, stride)
            } else {
                index
            };
            let (to, from) = if target.qualifiers.space == AddressSpace::Local {
                (index, in_global)
            } else {
                (in_global, index)
            };
            let (to, from) =
                (lowerer.offset(values[0], to, bytes), lowerer.offset(values[1], from, bytes));
            lowerer.copy(Addressed::at(to), Some(Addressed::at(from)), target.of)
        })
    }
}
