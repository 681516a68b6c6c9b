//! What a kernel takes, and what it asks of a launch.

use super::Expr;

/// The most items that a work-group may have.
pub const MAX_GROUP_ITEMS: u32 = 256;
/// The most local memory that a work-group may have, in bytes.
pub const MAX_LOCAL_BYTES: u32 = 16 * 1024;
/// The largest argument that is passed by value, or element that is an item's own, in bytes.
pub const MAX_VALUE_BYTES: u32 = 4 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub params: Vec<Param>,
    /// The only group size that a launch may have.
    pub group_size: Option<[u32; 3]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    pub name: String,
    /// The type of the value or of one element, as the source spells it.
    pub type_name: String,
    /// The size in bytes of the value or of one element.
    pub size: u32,
    pub kind: ParamKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamKind {
    Value,
    /// A buffer that is only read. It may be another read-only argument too.
    Read,
    /// A buffer that may be written. It overlaps no other argument.
    Write,
    /// Like `Write`, but each item touches only the element at its own index, so the buffer has
    /// an element for every item.
    Element,
    /// Memory for each group, of a size that the launch gives.
    Local,
}

impl Param {
    /// What the start and the length of a buffer for it are multiples of.
    pub fn alignment(&self) -> u32 {
        1 << self.size.trailing_zeros().min(2)
    }
}

/// A launch for which the condition is false is an error, before anything runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub condition: Expr,
    pub message: String,
    pub span: u32,
}
