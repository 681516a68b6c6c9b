//! Where values live, and moving them in and out.

use std::rc::Rc;

use vc4_core::builtins::Folding;
use vc4_core::ir::{PRIVATE_BYTES, RegionKind, ScalarOp, Type, Value, Variable};

use super::layout::{self, LeafKind, leaf_count, size_of};
use super::{Flow, Leaf, Leaves, Lowerer, val};
use crate::limits::LEAVES;
use crate::types::{Head, Ty};

/// An array with more scalars than this will not be kept in registers, so loops may handle it.
pub const LARGE: usize = 128;

#[derive(Clone)]
pub enum RustPlace {
    /// Part of something that never changes.
    Values {
        leaves: Rc<[Leaf]>,
        start: usize,
        origin: usize,
    },
    Variables {
        variables: Rc<[Variable]>,
        start: usize,
        origin: usize,
    },
    Memory {
        pointer: Value,
        is_frozen: bool,
    },
    Slice {
        pointer: Value,
        length: Value,
    },
}

impl RustPlace {
    pub fn memory(pointer: Value) -> Self {
        Self::Memory { pointer, is_frozen: false }
    }

    pub fn is_frozen(&self) -> bool {
        matches!(self, Self::Values { .. } | Self::Memory { is_frozen: true, .. })
    }

    pub fn borrow(self) -> Leaves {
        match self {
            Self::Slice { pointer, length } => val([pointer, length]),
            place => vec![Leaf::Ref(Rc::new(place))],
        }
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn leaves(&self, ty: &Ty) -> Flow<Vec<(LeafKind, u32)>> {
        if leaf_count(ty) > LEAVES {
            let advice = "index it or borrow it, or use a buffer";
            return self.refuse(format!("`{ty}` is too large for an item to hold; {advice}"));
        }
        Ok(layout::leaves(ty))
    }

    pub(super) fn zero(&mut self, ty: &Ty) -> Flow {
        let leaves = self.leaves(ty)?;
        Ok(val(leaves.iter().map(|(kind, _)| self.b.constant(kind.ir_type(), 0))))
    }

    /// Numbers a new variable or temporary, and says whether it must live in memory.
    pub(super) fn new_origin(&mut self) -> (usize, bool) {
        self.origins += 1;
        (self.origins, self.addressed.contains(&self.origins))
    }

    pub(super) fn private_memory(&mut self, ty: &Ty) -> Flow<Value> {
        let bytes = size_of(ty);
        self.private_bytes += if leaf_count(ty) > LARGE { bytes } else { 0 };
        if self.private_bytes > PRIVATE_BYTES {
            let limit = format!("over {} KiB", PRIVATE_BYTES >> 10);
            return self.refuse(format!("an item's arrays take {limit} in all; use a buffer"));
        }
        let region = self.b.region(ty.to_string(), RegionKind::Private { bytes });
        Ok(self.b.address(region))
    }

    /// A new variable or temporary that holds `value`.
    pub(super) fn allocate(&mut self, ty: &Ty, value: Leaves, mutable: bool) -> Flow<RustPlace> {
        if value.len() != leaf_count(ty) {
            return self.ill_typed();
        }
        let (origin, is_addressed) = self.new_origin();
        if is_addressed {
            let known = |leaf: &Leaf| if let Leaf::Ir(v) = leaf { self.known(*v) } else { None };
            if let (false, Some(bits)) =
                (mutable, value.iter().map(known).collect::<Option<Vec<_>>>())
            {
                let region = self.table(ty, &bits);
                return Ok(self.table_place(region));
            }
            let pointer = self.private_memory(ty)?;
            self.store(&RustPlace::memory(pointer), ty, value)?;
            return Ok(RustPlace::Memory { pointer, is_frozen: !mutable });
        }
        // A closure is declared `mut` to change what it captures, not to be replaced.
        if !mutable || matches!(ty.head(), Head::Closure | Head::Iterator) {
            return Ok(RustPlace::Values { leaves: value.into(), start: 0, origin });
        }
        Ok(RustPlace::Variables { variables: self.variables(&value)?.into(), start: 0, origin })
    }

    pub(super) fn variables(&mut self, initial: &[Leaf]) -> Flow<Vec<Variable>> {
        initial
            .iter()
            .map(|leaf| self.materialise(leaf).map(|value| self.variable(value)))
            .collect()
    }

    pub(super) fn variable(&mut self, initial: Value) -> Variable {
        let variable = self.b.variable(self.b.ty(initial));
        self.b.set(variable, initial);
        variable
    }

    pub(super) fn materialise(&mut self, leaf: &Leaf) -> Flow<Value> {
        match leaf {
            Leaf::Ir(value) => Ok(*value),
            Leaf::Ref(place) => Ok(self.address(place)),
            Leaf::Closure(_) | Leaf::Iterator(_) => self.refuse(
                "a kernel cannot store a closure or an iterator, or choose one at run time; \
                 bind it with a plain `let`, or move the choice inside it",
            ),
        }
    }

    pub(super) fn address(&mut self, place: &RustPlace) -> Value {
        match *place {
            RustPlace::Memory { pointer, .. } | RustPlace::Slice { pointer, .. } => pointer,
            RustPlace::Values { origin, .. } | RustPlace::Variables { origin, .. } => {
                self.addressed.insert(origin);
                self.b.undefined(Type::PTR)
            }
        }
    }

    pub(super) fn dereference(&self, reference: &[Leaf]) -> Flow<RustPlace> {
        match *reference {
            [Leaf::Ref(ref place)] => Ok((**place).clone()),
            [Leaf::Ir(pointer)] => Ok(RustPlace::memory(pointer)),
            [Leaf::Ir(pointer), Leaf::Ir(length)] => Ok(RustPlace::Slice { pointer, length }),
            _ => self.ill_typed(),
        }
    }

    pub(super) fn offset(&mut self, pointer: Value, bytes: u32) -> Value {
        let offset = self.b.int(bytes as i32);
        if bytes == 0 { pointer } else { self.b.pointer_add(pointer, offset) }
    }

    pub(super) fn element_pointer(&mut self, first: Value, element: &Ty, index: Value) -> Value {
        let bytes = self.b.fold_with(ScalarOp::Mul, index, size_of(element).into());
        self.b.pointer_add(first, bytes)
    }

    /// A field, or an element whose index is known.
    pub(super) fn part(&mut self, whole: &RustPlace, ty: &Ty, position: usize) -> Flow<RustPlace> {
        self.spend_on_type(ty)?;
        let Some(part) = layout::part(ty, position) else { return self.ill_typed() };
        let mut place = whole.clone();
        match &mut place {
            RustPlace::Values { start, .. } | RustPlace::Variables { start, .. } => {
                *start += part.first_leaf
            }
            RustPlace::Memory { pointer, .. } => *pointer = self.offset(*pointer, part.offset),
            RustPlace::Slice { .. } => return self.ill_typed(),
        }
        Ok(place)
    }

    pub(super) fn load(&mut self, place: &RustPlace, ty: &Ty) -> Flow {
        let count = leaf_count(ty);
        let value = match place {
            RustPlace::Values { leaves, start, .. } => {
                leaves.get(*start..start + count).map(Vec::from)
            }
            RustPlace::Variables { variables, start, .. } => {
                let variables = variables.get(*start..start + count);
                variables.map(|variables| val(variables.iter().map(|&each| self.b.get(each))))
            }
            &RustPlace::Memory { pointer, .. } => {
                let leaves = self.leaves(ty)?.into_iter();
                Some(val(leaves.map(|(kind, offset)| self.load_leaf(kind, pointer, offset))))
            }
            RustPlace::Slice { .. } => None,
        };
        value.map_or_else(|| self.ill_typed(), Ok)
    }

    pub(super) fn load_scalar(&mut self, place: &RustPlace, ty: &Ty) -> Flow<Value> {
        let value = self.load(place, ty)?;
        self.scalar(&value)
    }

    fn load_leaf(&mut self, kind: LeafKind, base: Value, offset: u32) -> Value {
        let pointer = self.offset(base, offset);
        if kind == LeafKind::Bool {
            let byte = self.b.load(kind.access(), Type::I32, pointer);
            return self.b.fold_with(ScalarOp::Ne, byte, 0);
        }
        self.b.load(kind.access(), kind.ir_type(), pointer)
    }

    pub(super) fn store(&mut self, place: &RustPlace, ty: &Ty, value: Leaves) -> Flow<()> {
        match place {
            RustPlace::Variables { variables, start, .. } => {
                for (&variable, leaf) in variables.iter().skip(*start).zip(&value) {
                    let value = self.materialise(leaf)?;
                    self.b.set(variable, value);
                    self.assigned.insert(variable);
                }
            }
            &RustPlace::Memory { pointer, is_frozen: false } => {
                let leaves = self.leaves(ty)?;
                let value = value.iter().map(|leaf| self.materialise(leaf));
                let value = value.collect::<Result<Vec<_>, _>>()?;
                let is_alike = |(&(kind, _), &leaf)| (kind, leaf) == (leaves[0].0, value[0]);
                if value.len() > LARGE && leaves.iter().zip(&value).all(is_alike) {
                    return self.fill(pointer, leaves[0].0, value[0], value.len());
                }
                for ((kind, offset), leaf) in leaves.into_iter().zip(value) {
                    let pointer = self.offset(pointer, offset);
                    self.store_leaf(kind, pointer, leaf);
                }
            }
            _ => {
                return self
                    .refuse("a kernel cannot assign to this; declare a `let mut` of plain data");
            }
        }
        Ok(())
    }

    pub(super) fn store_leaf(&mut self, kind: LeafKind, pointer: Value, value: Value) {
        let value = if kind == LeafKind::Bool { self.flag_as_int(value, Type::I32) } else { value };
        self.b.store(kind.access(), pointer, value);
    }

    fn fill(&mut self, first: Value, kind: LeafKind, value: Value, count: usize) -> Flow<()> {
        let count = self.b.int(count as i32);
        self.count_to(count, |this, index| {
            let bytes = this.b.fold_with(ScalarOp::Mul, index, kind.bytes().into());
            let pointer = this.b.pointer_add(first, bytes);
            this.store_leaf(kind, pointer, value);
            Ok(())
        })
    }

    /// Copies from memory to memory, with a loop if there is much to copy.
    pub(super) fn copy(&mut self, to: Value, from: Value, ty: &Ty) -> Flow<()> {
        if leaf_count(ty) > LARGE && ty.head() == Head::Array {
            let count = self.b.int(ty.length().unwrap_or(0) as i32);
            return self.copy_elements(to, from, ty.inner(), count);
        }
        let value = self.load(&RustPlace::memory(from), ty)?;
        self.store(&RustPlace::memory(to), ty, value)
    }

    pub(super) fn copy_elements(
        &mut self,
        to: Value,
        from: Value,
        ty: &Ty,
        count: Value,
    ) -> Flow<()> {
        self.count_to(count, |this, index| {
            let [to, from] = [to, from].map(|first| this.element_pointer(first, ty, index));
            this.copy(to, from, ty)
        })
    }
}
