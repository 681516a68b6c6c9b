//! Lvalues: finding, reading and writing them.

use super::{Lowerer, Result, ir_type, number_of};
use crate::ir::{self, Access, ScalarOp, Value};
use crate::opencl::tree::{Expr, ExprKind};
use crate::opencl::types::{Number, Scalar, Type};

#[derive(Clone)]
pub enum Lvalue {
    Variable(ir::Variable),
    Memory(Addressed),
    /// A vector that is only read.
    Value(Value),
    /// Some components of a vector of this type.
    Components(Box<Lvalue>, Number, Vec<u8>),
    /// The component that a value chooses.
    Component(Box<Lvalue>, Number, Value),
}

#[derive(Clone, Copy)]
pub struct Addressed {
    pub pointer: Value,
    /// Within a packed struct, so that it may lie at any address.
    pub is_packed: bool,
}

impl Addressed {
    pub fn at(pointer: Value) -> Addressed {
        Addressed { pointer, is_packed: false }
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
    pub(super) fn place(&mut self, expression: &'a Expr) -> Result<Lvalue> {
        self.nested(|lowerer| match &expression.kind {
            ExprKind::Variable(id) => lowerer.variable(*id),
            ExprKind::Literal(id) => lowerer.declare(*id).and_then(|()| lowerer.variable(*id)),
            ExprKind::Dereference(pointer) => {
                Ok(Lvalue::Memory(Addressed::at(lowerer.value(pointer)?)))
            }
            ExprKind::Member(record, offset) => {
                let whole = lowerer.memory(record)?;
                let is_packed = whole.is_packed || lowerer.is_packed(record.ty);
                Ok(Lvalue::Memory(Addressed {
                    pointer: lowerer.advance(whole.pointer, *offset),
                    is_packed,
                }))
            }
            ExprKind::Element(base, index) => {
                let (whole, index) = (lowerer.place(base)?, lowerer.value(index)?);
                Ok(lowerer.element(whole, base.ty, expression.ty, index))
            }
            ExprKind::Swizzle(vector, components) => Ok(Lvalue::Components(
                Box::new(lowerer.place(vector)?),
                number_of(vector.ty),
                components.clone(),
            )),
            _ if expression.ty.is_aggregate() => {
                Ok(Lvalue::Memory(Addressed::at(lowerer.value(expression)?)))
            }
            _ => Ok(Lvalue::Value(lowerer.value(expression)?)),
        })
    }

    /// The place of an aggregate, or of anything whose address is taken.
    pub(super) fn memory(&mut self, expression: &'a Expr) -> Result<Addressed> {
        match self.place(expression)? {
            Lvalue::Memory(memory) => Ok(memory),
            _ => Err(self.text.error(expression.at, "this is not in memory")),
        }
    }

    pub(super) fn is_packed(&self, ty: Type) -> bool {
        matches!(ty, Type::Record(id) if self.program.types[id].layout.as_ref().is_some_and(|layout| layout.is_packed))
    }

    fn element(&mut self, whole: Lvalue, whole_type: Type, ty: Type, index: Value) -> Lvalue {
        match (whole, self.builder.function.constant(index)) {
            (Lvalue::Memory(memory), _) => {
                let pointer =
                    self.offset(memory.pointer, index, self.program.types.stride(ty) as i32);
                Lvalue::Memory(Addressed { pointer, ..memory })
            }
            (vector, Some(component)) => {
                Lvalue::Components(Box::new(vector), number_of(whole_type), vec![component as u8])
            }
            (vector, None) => Lvalue::Component(Box::new(vector), number_of(whole_type), index),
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

    pub(super) fn part(&mut self, whole: Addressed, offset: u32) -> Addressed {
        Addressed { pointer: self.advance(whole.pointer, offset), ..whole }
    }

    /// An aggregate's value is its address. `value` has already moved a packed one.
    pub(super) fn read(&mut self, place: &Lvalue, ty: Type) -> Value {
        match place {
            Lvalue::Variable(variable) => self.builder.get(*variable),
            Lvalue::Memory(memory) if ty.is_aggregate() => memory.pointer,
            Lvalue::Memory(memory) => self.load(*memory, ty),
            Lvalue::Value(value) => *value,
            Lvalue::Components(whole, vector, components) => {
                if let (Lvalue::Memory(memory), &[component]) = (&**whole, &components[..]) {
                    let component =
                        self.part(*memory, u32::from(component) * vector.scalar.bytes());
                    return self.load(component, ty);
                }
                let whole = self.read(whole, Type::Number(*vector));
                let component = |&component: &u8| match component < vector.components {
                    true => self.builder.extract(whole, component),
                    false => self.builder.undefined(ir_type(ty).component()),
                };
                let components: Vec<Value> = components.iter().map(component).collect();
                self.builder.collect(&components)
            }
            Lvalue::Component(whole, vector, index) => {
                let whole = self.read(whole, Type::Number(*vector));
                let components = self.components(whole);
                self.choose(components, *index)
            }
        }
    }

    pub(super) fn write(&mut self, place: &Lvalue, ty: Type, value: Value) -> Result<()> {
        match place {
            Lvalue::Variable(variable) => self.builder.set(*variable, value),
            Lvalue::Memory(memory) if ty.is_aggregate() => {
                self.copy(*memory, Some(Addressed::at(value)), ty)?
            }
            Lvalue::Memory(memory) => self.store(*memory, ty, value),
            Lvalue::Value(_) => {}
            Lvalue::Components(whole, vector, components) => {
                self.write_components(whole, *vector, components, value)?
            }
            Lvalue::Component(whole, vector, index) => {
                let old = self.read(whole, Type::Number(*vector));
                let mut components = self.components(old);
                for (component, number) in components.iter_mut().zip(0..) {
                    let is_chosen = self.builder.op_with(ScalarOp::Eq, *index, number);
                    *component = self.builder.select(is_chosen, value, *component);
                }
                let new = self.builder.collect(&components);
                self.write(whole, Type::Number(*vector), new)?;
            }
        }
        Ok(())
    }

    /// In memory, the other components are not touched: another item may be writing them.
    fn write_components(
        &mut self,
        whole: &Lvalue,
        vector: Number,
        components: &[u8],
        value: Value,
    ) -> Result<()> {
        if let Lvalue::Components(outer, outer_vector, outer_components) = whole {
            let components: Vec<u8> = components
                .iter()
                .map(|&component| *outer_components.get(usize::from(component)).unwrap_or(&u8::MAX))
                .collect();
            return self.write_components(outer, *outer_vector, &components, value);
        }
        let parts = components
            .iter()
            .copied()
            .zip(self.components(value))
            .filter(|&(component, _)| component < vector.components);
        if let Lvalue::Memory(memory) = whole {
            for (component, part) in parts {
                let place = self.part(*memory, u32::from(component) * vector.scalar.bytes());
                self.store(place, Type::scalar(vector.scalar), part);
            }
            return Ok(());
        }
        let old = self.read(whole, Type::Number(vector));
        let new = parts
            .fold(old, |vector, (component, part)| self.builder.insert(vector, component, part));
        self.write(whole, Type::Number(vector), new)
    }

    pub(super) fn load(&mut self, memory: Addressed, ty: Type) -> Value {
        let number = number_of(ty);
        if !memory.is_packed || number.scalar.bytes() == 1 {
            return self.builder.load(access(ty), ir_type(ty), memory.pointer);
        }
        let bytes = (0..number.scalar.bytes() * u32::from(number.components)).map(|offset| {
            let pointer = self.advance(memory.pointer, offset);
            self.builder.load(Access::U8, ir::Type::I32, pointer)
        });
        let bytes: Vec<Value> = bytes.collect();
        let words = self.pack_words(&bytes, Scalar::UChar);
        let value = self.unpack_words(&words, number);
        if ty.is_pointer() { self.convert(value, Type::SIZE_T, ty) } else { value }
    }

    pub(super) fn store(&mut self, memory: Addressed, ty: Type, value: Value) {
        let number = number_of(ty);
        if !memory.is_packed || number.scalar.bytes() == 1 {
            return self.builder.store(access(ty), memory.pointer, value);
        }
        let value = self.convert(value, ty, Type::Number(number));
        let components = self.components(value);
        let words = self.pack_words(&components, number.scalar);
        for offset in 0..number.scalar.bytes() * u32::from(number.components) {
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
