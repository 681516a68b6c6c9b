//! The bytes that one item's access touches, in a form that shows when two accesses are apart.

use super::ranges::Ranges;
use crate::ir::polynomial::split_constant;
use crate::ir::{Access, Expr, Function, Op, Region, ScalarOp, Type, Value};

/// `bytes` bytes at `offset`, which is `base + launch + constant`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub region: Region,
    pub offset: Value,
    pub base: Option<Value>,
    pub launch: Option<Expr>,
    pub constant: i32,
    pub bytes: u32,
}

impl Place {
    /// For a load or store that has a region.
    pub fn of(function: &Function, access: Value) -> Option<Self> {
        let data = &function[access];
        let (memory, ty) = match data.op {
            Op::Load(memory) => (memory, data.ty),
            Op::Store(memory) => (memory, function.ty(data.args[1])),
            _ => return None,
        };
        Some(Self::new(function, memory.region?, memory.access, ty, data.args[0]))
    }

    pub fn new(
        function: &Function,
        region: Region,
        access: Access,
        ty: Type,
        offset: Value,
    ) -> Self {
        let parts = |addend: Value| match function[addend].op {
            Op::Constant(bits) => Some((None, bits as i32)),
            Op::Launch(expr) => Some(split_constant(&function.expressions, expr)),
            _ => None,
        };
        let data = &function[offset];
        let (base, (launch, constant)) = match data.op {
            Op::Scalar(ScalarOp::Add) if let Some(parts) = parts(data.args[1]) => {
                (Some(data.args[0]), parts)
            }
            _ => parts(offset).map_or((Some(offset), (None, 0)), |parts| (None, parts)),
        };
        let bytes = access.bytes(ty) * u32::from(ty.components);
        Self { region, offset, base, launch, constant, bytes }
    }

    /// How many bytes further on another place starts, if that is constant.
    pub fn distance_to(self, other: Self) -> Option<i32> {
        ((self.region, self.base, self.launch) == (other.region, other.base, other.launch))
            .then(|| other.constant.wrapping_sub(self.constant))
    }

    pub fn may_overlap(self, other: Self, ranges: &Ranges) -> bool {
        if self.region != other.region {
            return false;
        }
        let (own_bytes, other_bytes) = (i64::from(self.bytes), i64::from(other.bytes));
        if let Some(distance) = self.distance_to(other) {
            return (1 - other_bytes..own_bytes).contains(&distance.into());
        }
        let (x, y) = (ranges[self.offset], ranges[other.offset]);
        i64::from(x.max) + own_bytes > y.min.into() && i64::from(y.max) + other_bytes > x.min.into()
    }
}
