//! Moves values into and out of 32-bit words, which are all that the QPU loads and stores.

use crate::ir::ScalarOp::{And, Eq, Ne, SMax, SShr, Shl, Sub, UShr, Xor};
use crate::ir::{Access, Builder, Expr, Expressions, Scalar, Term, Type, Value, polynomial};

pub const WORD_BYTES: u32 = 4;

/// The same bits as an `i32`, for keeping in memory.
pub fn to_word(b: &mut Builder, value: Value) -> Value {
    if b.ty(value) != Type::BOOL {
        return b.bitcast(Scalar::I32, value);
    }
    let (one, zero) = (b.int(1), b.int(0));
    b.select(value, one, zero)
}

pub fn from_word(b: &mut Builder, word: Value, ty: Type) -> Value {
    if ty == Type::BOOL { b.op_with(Ne, word, 0) } else { b.bitcast(ty.scalar, word) }
}

/// The offset of the last whole element in a region of this length, or zero if there is none.
pub fn last_offset(e: &Expressions, length: Expr, bytes: u32) -> Expr {
    let last = e.calc(SMax, polynomial::add(e, length, -(bytes as i32)), 0);
    e.calc(And, last, bytes.wrapping_neg())
}

/// The least offset from which so many bytes no longer fit in a region of this length.
pub fn offset_limit(e: &Expressions, length: Expr, bytes: u32) -> Expr {
    e.calc(SMax, e.calc(Sub, length, bytes - 1), 0)
}

/// The bits of an element that starts a word.
pub fn element_mask(bytes: u32) -> u32 {
    u32::MAX >> spare_bits(bytes)
}

fn spare_bits(bytes: u32) -> u32 {
    u8::BITS * (WORD_BYTES - bytes)
}

/// Elements side by side in one word, the first lowest. What lies above the last is left as it is.
pub fn pack(b: &mut Builder, elements: &[Value], bytes: u32) -> Value {
    let (&last, others) = elements.split_last().expect("a word has an element");
    others.iter().rev().fold(last, |above, &element| {
        let above = b.op_with(Shl, above, (u8::BITS * bytes).into());
        let low = b.op_with(And, element, element_mask(bytes).into());
        b.or(above, low)
    })
}

/// What a load gives when its bytes are the low ones of the `i32` `word`.
pub fn as_loaded(b: &mut Builder, word: Value, access: Access, ty: Type) -> Value {
    let bytes = access.bytes(ty);
    match access {
        Access::Full => b.bitcast(ty.scalar, word),
        Access::U8 | Access::U16 => b.op_with(And, word, element_mask(bytes).into()),
        Access::I8 | Access::I16 => {
            let high = b.op_with(Shl, word, spare_bits(bytes).into());
            b.op_with(SShr, high, spare_bits(bytes).into())
        }
    }
}

/// The element at a byte address, given the word that holds it.
pub fn extract(b: &mut Builder, word: Value, address: Value, access: Access) -> Value {
    let bytes = access.bytes(Type::I32);
    match access {
        Access::Full => word,
        Access::U8 | Access::U16 => {
            let shift = bit_position(b, address);
            let low = b.op(UShr, &[word, shift]);
            as_loaded(b, low, access, Type::I32)
        }
        Access::I8 | Access::I16 => {
            let bytes_above = b.op_with(Xor, address, (WORD_BYTES - bytes).into());
            let shift = bit_position(b, bytes_above);
            let high = b.op(Shl, &[word, shift]);
            b.op_with(SShr, high, spare_bits(bytes).into())
        }
    }
}

/// Splits elements, sorted by their byte `offset`, into stretches of neighbours. Each comes with the
/// number of words that cover it wherever it starts, if those are fewer than its elements.
pub fn stretches<T>(
    sorted: &[T],
    offset: fn(&T) -> u32,
) -> impl Iterator<Item = (&[T], Option<u32>)> {
    let distance = move |from: &T, to: &T| offset(to).wrapping_sub(offset(from));
    sorted.chunk_by(move |a, b| distance(a, b) <= WORD_BYTES).map(move |close| {
        let words = distance(&close[0], &close[close.len() - 1]).div_ceil(WORD_BYTES) + 1;
        (close, ((words as usize) < close.len()).then_some(words))
    })
}

/// A narrow element moved to its place in a word, and a mask of that place.
pub fn insert(b: &mut Builder, element: Value, address: Value, bytes: u32) -> (Value, Value) {
    let (shift, mask) = (bit_position(b, address), b.int(element_mask(bytes) as i32));
    let field = b.op(Shl, &[mask, shift]);
    (b.op(Shl, &[element, shift]), field)
}

/// `new` in the bits of `field`, and `old` in the others.
pub fn merge(b: &mut Builder, field: Value, new: Value, old: Value) -> Value {
    let others = b.not(field);
    let (new, old) = (b.and(new, field), b.and(old, others));
    b.or(new, old)
}

/// Where a byte lies in its word, as a shift count: those are taken modulo 32.
fn bit_position(b: &mut Builder, address: Value) -> Value {
    b.op_with(Shl, address, u8::BITS.ilog2().into())
}

/// That some bytes, which start `skew` bytes past a word, start and end on words.
pub fn are_whole(e: &Expressions, skew: impl Term, length: impl Term) -> [Expr; 2] {
    let spare = e.calc(And, length, WORD_BYTES - 1);
    [e.calc(Eq, skew, 0), e.calc(Eq, spare, 0)]
}
