//! Lvalues: finding, reading and writing them.

use super::{Lowerer, Result, ir_type, number_of};
use crate::ir::{self, Access, ScalarOp, Value};
use crate::opencl::tree::{Expr, ExprKind};
use crate::opencl::types::{Number, Scalar, Type};

#[derive(Clone)]
pub enum Place {
    Variable(ir::Variable),
    Memory(Memory),
    /// A vector that is only read.
    Value(Value),
    /// Some lanes of a vector of this type.
    Lanes(Box<Place>, Number, Vec<u8>),
    /// The lane that a value chooses.
    Lane(Box<Place>, Number, Value),
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub pointer: Value,
    /// Within a packed struct, so that it may lie at any address.
    pub is_packed: bool,
}

impl Memory {
    pub fn at(pointer: Value) -> Memory {
        Memory { pointer, is_packed: false }
    }
}

fn access(ty: Type) -> Access {
    match number_of(ty).scalar {
        Scalar::Bool | Scalar::UChar => Access::U8,
        Scalar::Char => Access::I8,
        Scalar::UShort | Scalar::Half => Access::U16,
        Scalar::Short => Access::I16,
        _ => Access::Full,
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn place(&mut self, expression: &'a Expr) -> Result<Place> {
        self.nested(|lowerer| match &expression.kind {
            ExprKind::Variable(id) => lowerer.variable(*id),
            ExprKind::Literal(id) => lowerer.declare(*id).and_then(|()| lowerer.variable(*id)),
            ExprKind::Dereference(pointer) => {
                Ok(Place::Memory(Memory::at(lowerer.value(pointer)?)))
            }
            ExprKind::Member(record, offset) => {
                let whole = lowerer.memory(record)?;
                let is_packed = whole.is_packed || lowerer.is_packed(record.ty);
                Ok(Place::Memory(Memory {
                    pointer: lowerer.advance(whole.pointer, *offset),
                    is_packed,
                }))
            }
            ExprKind::Element(base, index) => {
                let (whole, index) = (lowerer.place(base)?, lowerer.value(index)?);
                Ok(lowerer.element(whole, base.ty, expression.ty, index))
            }
            ExprKind::Swizzle(vector, lanes) => Ok(Place::Lanes(
                Box::new(lowerer.place(vector)?),
                number_of(vector.ty),
                lanes.clone(),
            )),
            _ if expression.ty.is_aggregate() => {
                Ok(Place::Memory(Memory::at(lowerer.value(expression)?)))
            }
            _ => Ok(Place::Value(lowerer.value(expression)?)),
        })
    }

    /// The place of an aggregate, or of anything whose address is taken.
    pub(super) fn memory(&mut self, expression: &'a Expr) -> Result<Memory> {
        match self.place(expression)? {
            Place::Memory(memory) => Ok(memory),
            _ => Err(self.text.error(expression.at, "this is not in memory")),
        }
    }

    pub(super) fn is_packed(&self, ty: Type) -> bool {
        matches!(ty, Type::Record(id) if self.program.types[id].layout.as_ref().is_some_and(|layout| layout.is_packed))
    }

    fn element(&mut self, whole: Place, whole_type: Type, ty: Type, index: Value) -> Place {
        match (whole, self.builder.function.constant(index)) {
            (Place::Memory(memory), _) => {
                let pointer =
                    self.offset(memory.pointer, index, self.program.types.stride(ty) as i32);
                Place::Memory(Memory { pointer, ..memory })
            }
            (vector, Some(lane)) => {
                Place::Lanes(Box::new(vector), number_of(whole_type), vec![lane as u8])
            }
            (vector, None) => Place::Lane(Box::new(vector), number_of(whole_type), index),
        }
    }

    pub(super) fn advance(&mut self, pointer: Value, bytes: u32) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.builder.int(bytes as i32);
        self.builder.pointer_add(pointer, bytes)
    }

    pub(super) fn offset(&mut self, pointer: Value, index: Value, stride: i32) -> Value {
        let bytes = match self.builder.function.constant(index) {
            Some(index) => {
                return self.advance(pointer, (index as i32).wrapping_mul(stride) as u32);
            }
            None if stride == 1 => index,
            None => self.builder.op_with(ScalarOp::Mul, index, stride.into()),
        };
        self.builder.pointer_add(pointer, bytes)
    }

    pub(super) fn part(&mut self, whole: Memory, offset: u32) -> Memory {
        Memory { pointer: self.advance(whole.pointer, offset), ..whole }
    }

    /// An aggregate's value is its address. `value` has already moved a packed one.
    pub(super) fn read(&mut self, place: &Place, ty: Type) -> Value {
        match place {
            Place::Variable(variable) => self.builder.get(*variable),
            Place::Memory(memory) if ty.is_aggregate() => memory.pointer,
            Place::Memory(memory) => self.load(*memory, ty),
            Place::Value(value) => *value,
            Place::Lanes(whole, vector, lanes) => {
                if let (Place::Memory(memory), &[lane]) = (&**whole, &lanes[..]) {
                    let lane = self.part(*memory, u32::from(lane) * vector.scalar.bytes());
                    return self.load(lane, ty);
                }
                let whole = self.read(whole, Type::Number(*vector));
                let lane = |&lane: &u8| match lane < vector.lanes {
                    true => self.builder.extract(whole, lane),
                    false => self.builder.undefined(ir_type(ty).component()),
                };
                let lanes: Vec<Value> = lanes.iter().map(lane).collect();
                self.builder.collect(&lanes)
            }
            Place::Lane(whole, vector, index) => {
                let whole = self.read(whole, Type::Number(*vector));
                let lanes = self.lanes(whole);
                self.choose(lanes, *index)
            }
        }
    }

    pub(super) fn write(&mut self, place: &Place, ty: Type, value: Value) -> Result<()> {
        match place {
            Place::Variable(variable) => self.builder.set(*variable, value),
            Place::Memory(memory) if ty.is_aggregate() => {
                self.copy(*memory, Some(Memory::at(value)), ty)?
            }
            Place::Memory(memory) => self.store(*memory, ty, value),
            Place::Value(_) => {}
            Place::Lanes(whole, vector, lanes) => self.write_lanes(whole, *vector, lanes, value)?,
            Place::Lane(whole, vector, index) => {
                let old = self.read(whole, Type::Number(*vector));
                let mut lanes = self.lanes(old);
                for (lane, number) in lanes.iter_mut().zip(0..) {
                    let is_chosen = self.builder.op_with(ScalarOp::Eq, *index, number);
                    *lane = self.builder.select(is_chosen, value, *lane);
                }
                let new = self.builder.collect(&lanes);
                self.write(whole, Type::Number(*vector), new)?;
            }
        }
        Ok(())
    }

    /// In memory, the other lanes are not touched: another item may be writing them.
    fn write_lanes(
        &mut self,
        whole: &Place,
        vector: Number,
        lanes: &[u8],
        value: Value,
    ) -> Result<()> {
        if let Place::Lanes(outer, outer_vector, outer_lanes) = whole {
            let lanes: Vec<u8> = lanes
                .iter()
                .map(|&lane| *outer_lanes.get(usize::from(lane)).unwrap_or(&u8::MAX))
                .collect();
            return self.write_lanes(outer, *outer_vector, &lanes, value);
        }
        let parts =
            lanes.iter().copied().zip(self.lanes(value)).filter(|&(lane, _)| lane < vector.lanes);
        if let Place::Memory(memory) = whole {
            for (lane, part) in parts {
                let place = self.part(*memory, u32::from(lane) * vector.scalar.bytes());
                self.store(place, Type::scalar(vector.scalar), part);
            }
            return Ok(());
        }
        let old = self.read(whole, Type::Number(vector));
        let new = parts.fold(old, |vector, (lane, part)| self.builder.insert(vector, lane, part));
        self.write(whole, Type::Number(vector), new)
    }

    pub(super) fn load(&mut self, memory: Memory, ty: Type) -> Value {
        let number = number_of(ty);
        if !memory.is_packed || number.scalar.bytes() == 1 {
            return self.builder.load(access(ty), ir_type(ty), memory.pointer);
        }
        let bytes = (0..number.scalar.bytes() * u32::from(number.lanes)).map(|offset| {
            let pointer = self.advance(memory.pointer, offset);
            self.builder.load(Access::U8, ir::Type::I32, pointer)
        });
        let bytes: Vec<Value> = bytes.collect();
        let words = self.pack_words(&bytes, Scalar::UChar);
        let value = self.unpack_words(&words, number);
        if ty.is_pointer() { self.convert(value, Type::SIZE_T, ty) } else { value }
    }

    pub(super) fn store(&mut self, memory: Memory, ty: Type, value: Value) {
        let number = number_of(ty);
        if !memory.is_packed || number.scalar.bytes() == 1 {
            return self.builder.store(access(ty), memory.pointer, value);
        }
        let value = self.convert(value, ty, Type::Number(number));
        let lanes = self.lanes(value);
        let words = self.pack_words(&lanes, number.scalar);
        for offset in 0..number.scalar.bytes() * u32::from(number.lanes) {
            let byte = self.builder.op_with(
                ScalarOp::UShr,
                words[offset as usize / 4],
                (offset % 4 * 8).into(),
            );
            let pointer = self.advance(memory.pointer, offset);
            self.builder.store(Access::U8, pointer, byte);
        }
    }
}
