//! How a type is split into leaves, and where they lie in memory.
//!
//! Every type is laid out as `#[repr(C)]` would be. That matters only for buffers' elements and
//! arguments, which must have that `repr`; other memory is the kernel's own.

use vc4_core::ir::{Access, Type};

use crate::types::{Head, Int, Ty};

const WORD: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum LeafKind {
    Bool,
    Int(Int),
    Float,
    Pointer,
    /// A closure or an iterator.
    Static,
}

impl LeafKind {
    pub fn ir_type(self) -> Type {
        match self {
            Self::Bool => Type::BOOL,
            Self::Int(Int { bits: 64, .. }) => Type::I64,
            Self::Int(_) | Self::Static => Type::I32,
            Self::Float => Type::F32,
            Self::Pointer => Type::PTR,
        }
    }

    pub fn access(self) -> Access {
        match self {
            Self::Bool | Self::Int(Int { bits: 8, signed: false, .. }) => Access::U8,
            Self::Int(Int { bits: 8, .. }) => Access::I8,
            Self::Int(Int { bits: 16, signed: false, .. }) => Access::U16,
            Self::Int(Int { bits: 16, .. }) => Access::I16,
            _ => Access::Full,
        }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(int) => int.bits / 8,
            _ => WORD,
        }
    }
}

/// Whether a reference to it also holds a length.
pub fn is_slice_like(ty: &Ty) -> bool {
    matches!(ty.head(), Head::Slice | Head::Scatter | Head::Atomics | Head::GroupMemory)
}

/// The leaves of a type that has no parts.
fn simple(ty: &Ty) -> Option<&'static [LeafKind]> {
    macro_rules! ints {
        ($int:expr; $($bits:literal)*) => {
            match ($int.bits, $int.signed) {
                $(($bits, false) => &const { [LeafKind::Int(Int::new($bits, false))] },)*
                $(($bits, true) => &const { [LeafKind::Int(Int::new($bits, true))] },)*
                _ => return None,
            }
        };
    }
    Some(match ty.head() {
        Head::Bool => &[LeafKind::Bool],
        Head::Int(int) | Head::Enum(_, int) => ints!(int; 8 16 32 64),
        Head::Ordering => &[LeafKind::Int(Int::I32)],
        Head::F32 | Head::F64 => &[LeafKind::Float],
        Head::Ref { .. } if is_slice_like(ty.inner()) => {
            &[LeafKind::Pointer, LeafKind::Int(Int::U32)]
        }
        Head::Ref { .. } => &[LeafKind::Pointer],
        Head::Closure | Head::Iterator => &[LeafKind::Static],
        _ => return None,
    })
}

fn length(array: &Ty) -> usize {
    array.length().unwrap_or(0)
}

/// The number of leaves. Like sizes, it saturates.
pub fn leaf_count(ty: &Ty) -> usize {
    match simple(ty) {
        Some(kinds) => kinds.len(),
        None if ty.head() == Head::Array => leaf_count(ty.inner()).saturating_mul(length(ty)),
        None => ty.fields().iter().map(leaf_count).fold(0, usize::saturating_add),
    }
}

pub fn align_of(ty: &Ty) -> u32 {
    match simple(ty) {
        Some(kinds) => kinds[0].bytes(),
        None if ty.head() == Head::Array => align_of(ty.inner()),
        None => ty.fields().iter().map(align_of).max().unwrap_or(1),
    }
}

pub fn size_of(ty: &Ty) -> u32 {
    match simple(ty) {
        Some(kinds) => kinds.iter().map(|kind| kind.bytes()).sum(),
        None if ty.head() == Head::Array => {
            size_of(ty.inner()).saturating_mul(length(ty).try_into().unwrap_or(u32::MAX))
        }
        None => aligned(parts(ty).1, align_of(ty)),
    }
}

fn aligned(offset: u32, alignment: u32) -> u32 {
    offset.checked_next_multiple_of(alignment).unwrap_or(u32::MAX)
}

/// A field or an element.
pub struct FieldLayout {
    pub ty: Ty,
    pub first_leaf: usize,
    pub offset: u32,
}

/// The fields, and where the last one ends.
fn parts(ty: &Ty) -> (Vec<FieldLayout>, u32) {
    let (mut leaves, mut end) = (0usize, 0u32);
    let place = |ty: Ty| {
        let (first_leaf, offset) = (leaves, aligned(end, align_of(&ty)));
        (leaves, end) =
            (leaves.saturating_add(leaf_count(&ty)), offset.saturating_add(size_of(&ty)));
        FieldLayout { ty, first_leaf, offset }
    };
    (ty.fields().into_iter().map(place).collect(), end)
}

pub fn part(ty: &Ty, position: usize) -> Option<FieldLayout> {
    if ty.head() != Head::Array {
        return parts(ty).0.into_iter().nth(position);
    }
    let element = ty.inner();
    (position < length(ty)).then(|| FieldLayout {
        ty: element.clone(),
        first_leaf: position.saturating_mul(leaf_count(element)),
        offset: (position as u32).saturating_mul(size_of(element)),
    })
}

/// Each leaf and its offset. The caller has made sure that they are not too many.
pub fn leaves(ty: &Ty) -> Vec<(LeafKind, u32)> {
    let moved = |leaves: &[(LeafKind, u32)], by: u32| {
        leaves.iter().map(|&(kind, offset)| (kind, offset + by)).collect::<Vec<_>>()
    };
    match simple(ty) {
        Some(kinds) => kinds.iter().copied().zip([0, WORD]).collect(),
        None if leaf_count(ty) == 0 => Vec::new(),
        None if ty.head() == Head::Array => {
            let (element, size) = (leaves(ty.inner()), size_of(ty.inner()));
            let mut all = Vec::with_capacity(leaf_count(ty));
            for index in 0..length(ty) as u32 {
                for &(kind, offset) in &element {
                    all.push((kind, offset + index * size));
                }
            }
            all
        }
        None => parts(ty).0.iter().flat_map(|part| moved(&leaves(&part.ty), part.offset)).collect(),
    }
}
