//! The types of values.

use std::fmt;

use super::Scalar;

/// A scalar, or a vector of up to 16 of them. A vector belongs to one work-item: it has nothing to
/// do with the QPU's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub components: u8,
}

impl Type {
    pub const VOID: Self = Self::of(Scalar::Void);
    pub const BOOL: Self = Self::of(Scalar::Bool);
    pub const I32: Self = Self::of(Scalar::I32);
    pub const I64: Self = Self::of(Scalar::I64);
    pub const F32: Self = Self::of(Scalar::F32);
    pub const PTR: Self = Self::of(Scalar::Ptr);
    pub const MAX_COMPONENTS: u8 = 16;

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, components: 1 }
    }

    pub const fn vector(scalar: Scalar, components: u8) -> Self {
        Self { scalar, components }
    }

    pub const fn is_vector(self) -> bool {
        self.components > 1
    }

    pub const fn component(self) -> Self {
        Self::of(self.scalar)
    }

    /// As many components, of another type.
    pub const fn with_scalar(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.scalar.name())?;
        if self.is_vector() { write!(f, "x{}", self.components) } else { Ok(()) }
    }
}
