//! What a host program may ask about a kernel's parameters, and may say about its arguments.

use super::tree::Variable;
use super::types::{AddressSpace, Qualifiers, Type, Types};

/// The qualifiers of what a parameter points to. A value is `private`, and has no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declared {
    pub space: AddressSpace,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    pub is_sampler: bool,
}

impl Declared {
    pub(super) fn of(parameter: &Variable, types: &Types) -> Self {
        let Qualifiers { space, is_const, is_volatile } =
            types.pointee(parameter.ty).map_or(Qualifiers::PRIVATE, |target| target.qualifiers);
        let (is_restrict, is_sampler) = (parameter.is_restrict, parameter.ty == Type::Sampler);
        Self { space, is_const, is_volatile, is_restrict, is_sampler }
    }
}

/// What a parameter is given. With any but `Own`, a buffer parameter becomes a `uint` value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// An argument of its own. A buffer overlaps no other, unless both are only read.
    Own,
    /// The null pointer.
    Null,
    /// The start of the buffer that is given to this other parameter.
    Same(u16),
    /// A place in that buffer: the value, times [`Binding::OFFSET_UNIT`] bytes, from its start.
    Within(u16),
}

impl Binding {
    /// The size of the largest type, `long16`, so that a pointer to any type stays aligned.
    pub const OFFSET_UNIT: u32 = 128;
}
