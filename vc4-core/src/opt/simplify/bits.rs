//! Rules for shifts and bitwise operations on `i32`.
//!
//! They lead to the forms that the unpack unit gives for nothing: `and(x, 255)`,
//! `and(ushr(x, 8k), 255)`, `ushr(x, 24)`, `sshr(x, 16)` and `sshr(shl(x, 16), 16)`.

use super::Simplifier;
use crate::ir::ScalarOp::{self, *};
use crate::ir::{Op, Value};

const ALL: u32 = u32::MAX;
const BYTE: u32 = 0xff;
/// How many operations are looked through for the bits that matter.
const MAX_LAYERS: u32 = 12;

impl Simplifier<'_> {
    pub(super) fn bit_rules(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<Value> {
        match (op, self.bits(y)) {
            (Shl | UShr | SShr | RotateRight, None) => {
                let count = self.source_of_bits(y, 31);
                (count != y).then(|| self.op(op, &[x, count]))
            }
            (Shl | UShr | SShr | RotateRight, Some(k @ 32..)) => Some(self.op_with(op, x, k % 32)),
            (Shl | UShr | SShr | RotateRight | Or | Xor | BytesAdd | BytesSub, Some(0)) => Some(x),
            (Shl, Some(k)) => self.left_shift_rules(x, k),
            (UShr, Some(k)) => self.right_shift_rules(x, k),
            (SShr, Some(k)) => self.signed_shift_rules(x, k),
            (And, Some(mask)) => self.mask_rules(x, mask),
            (Xor, Some(ALL)) => Some(self.op(Not, &[x])),
            (And | Or, _) if x == y => Some(x),
            (Xor, _) if x == y => Some(self.int(0)),
            (Or, _) => [(x, y), (y, x)]
                .into_iter()
                .find_map(|(a, b)| self.rotation(a, b).or_else(|| self.partial_update(a, b))),
            _ => None,
        }
    }

    /// An earlier value that agrees with this one in the bits of `mask`.
    pub(super) fn source_of_bits(&self, mut value: Value, mask: u32) -> Value {
        let carried = ALL.checked_shr(mask.leading_zeros()).unwrap_or(0);
        for _ in 0..MAX_LAYERS {
            let data = &self.new[value];
            let (Op::Scalar(op), &[a, b]) = (data.op, &data.args[..]) else { break };
            let is_neutral = |operand: Value| match op {
                And => self.ranges[operand].ones & mask == mask,
                Or | Xor => self.ranges[operand].zeros & mask == mask,
                Add => self.ranges[operand].zeros & carried == carried,
                _ => false,
            };
            value = match (op, self.bits(b)) {
                _ if is_neutral(b) => a,
                _ if is_neutral(a) => b,
                (UShr | SShr, Some(k @ ..32)) if mask <= ALL >> k => {
                    match self.with_constant(a, Shl) {
                        Some((inner, count)) if count == k => inner,
                        _ => break,
                    }
                }
                _ => break,
            };
        }
        value
    }

    /// The operands of a shift by a constant that has been reduced to the width.
    fn shift(&self, value: Value, op: ScalarOp) -> Option<(Value, u32)> {
        self.with_constant(value, op).filter(|&(_, count)| count < 32)
    }

    fn left_shift_rules(&mut self, x: Value, k: u32) -> Option<Value> {
        if let Some((inner, first)) = self.shift(x, Shl) {
            return Some(if first + k < 32 {
                self.op_with(Shl, inner, first + k)
            } else {
                self.int(0)
            });
        }
        if let Some((rest, addend)) = self.with_launch(x, Add).filter(|_| self.in_address) {
            let (rest, addend) = (self.op_with(Shl, rest, k), self.op_with(Mul, addend, 1 << k));
            return Some(self.op(Add, &[rest, addend]));
        }
        if let Some((inner, first)) = self.with_launch(x, Mul) {
            let factor = self.op_with(Mul, first, 1 << k);
            return self.with_factor(x, inner, first, factor);
        }
        if let Some((inner, _)) =
            self.shift(x, UShr).or(self.shift(x, SShr)).filter(|&(_, count)| count == k)
        {
            return Some(self.op_with(And, inner, ALL << k));
        }
        let source = self.source_of_bits(x, ALL >> k);
        (source != x).then(|| self.op_with(Shl, source, k))
    }

    fn right_shift_rules(&mut self, x: Value, k: u32) -> Option<Value> {
        if let Some((inner, first)) = self.shift(x, UShr) {
            return Some(if first + k < 32 {
                self.op_with(UShr, inner, first + k)
            } else {
                self.int(0)
            });
        }
        if let Some((inner, first)) = self.shift(x, Shl)
            && (first == k || k == 24 && first % 8 == 0)
        {
            let moved = self.op_with(UShr, inner, k - first);
            return Some(self.op_with(And, moved, ALL >> k));
        }
        if let Some((inner, first)) = self.shift(x, Shl)
            && first < k
            && self.ranges[inner].umax <= ALL >> first
        {
            return Some(self.op_with(UShr, inner, k - first));
        }
        if let Some((inner, mask)) = self.with_constant(x, And)
            && (mask >> k == BYTE || !self.shared[x])
        {
            let moved = self.op_with(UShr, inner, k);
            return Some(self.op_with(And, moved, mask >> k));
        }
        let source = self.source_of_bits(x, ALL << k);
        (source != x).then(|| self.op_with(UShr, source, k))
    }

    fn signed_shift_rules(&mut self, x: Value, k: u32) -> Option<Value> {
        if let Some((inner, count)) = self.shift(x, Shl)
            && count == k
            && self.ranges[inner].within(-(1 << (31 - k)), (1 << (31 - k)) - 1)
        {
            return Some(inner);
        }
        if let Some((lowered, _)) = self.shift(x, Shl).filter(|&(_, count)| count == k)
            && let Some((inner, first)) = self.shift(lowered, UShr).filter(|&(_, first)| first < k)
        {
            let raised = self.op_with(Shl, inner, k - first);
            return Some(self.op_with(SShr, raised, k));
        }
        let source = self.source_of_bits(x, ALL << k);
        if source != x {
            return Some(self.op_with(SShr, source, k));
        }
        if let Some((inner, first)) = self.shift(x, SShr) {
            return Some(self.op_with(SShr, inner, (first + k).min(31)));
        }
        (k != 16 && self.ranges[x].is_non_negative()).then(|| self.op_with(UShr, x, k))
    }

    fn mask_rules(&mut self, x: Value, mask: u32) -> Option<Value> {
        if self.ranges[x].zeros | mask == ALL {
            return Some(x);
        }
        if self.is_undefined(x) {
            return Some(self.int(0));
        }
        let mut source = self.source_of_bits(x, mask);
        if source == x
            && let Some((inner, k)) = self.shift(x, UShr).or(self.shift(x, SShr))
            && mask <= ALL >> k
        {
            let earlier = self.source_of_bits(inner, mask << k);
            let signed = self.operand_of(x, SShr).is_some();
            if earlier != inner || signed && (mask == BYTE || !self.shared[x]) {
                source = self.op_with(UShr, earlier, k);
            }
        }
        (source != x).then(|| self.op_with(And, source, mask))
    }

    /// Some bytes of `op(a, b)` with the others of `a`: the same as clearing those of `b`.
    fn partial_update(&mut self, updated: Value, kept: Value) -> Option<Value> {
        let ((result, mask), (a, others)) =
            (self.with_constant(updated, And)?, self.with_constant(kept, And)?);
        let is_bytes =
            others == !mask && mask.to_le_bytes().iter().all(|byte| matches!(*byte, 0 | u8::MAX));
        let (op, b) = match (self.new[result].op, &self.new[result].args[..]) {
            (Op::Scalar(op @ (BytesAdd | BytesSub | BytesMax | Xor)), &[x, b]) if x == a => (op, b),
            (Op::Scalar(op @ (BytesAdd | BytesMax | Xor)), &[b, x]) if x == a => (op, b),
            _ => return None,
        };
        is_bytes.then(|| {
            let cleared = self.op_with(And, b, mask);
            self.op(op, &[a, cleared])
        })
    }

    fn rotation(&mut self, left: Value, right: Value) -> Option<Value> {
        let ((x, up), (y, down)) = (self.shift(left, Shl)?, self.shift(right, UShr)?);
        (x == y && up + down == 32).then(|| self.op_with(RotateRight, x, down))
    }
}
