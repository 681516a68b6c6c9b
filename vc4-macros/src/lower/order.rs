//! Orders values, and sorts by that order.

use vc4_core::builtins::Folding;
use vc4_core::ir::{Scalar, ScalarOp, Type, Value};

use super::call::MethodCall;
use super::layout::{self, is_slice_like, leaf_count};
use super::place::RustPlace;
use super::{Flow, Leaf, Leaves, Lowerer, val};
use crate::methods::{Order, OrderingMethod, SortKey};
use crate::tree::Comparison;
use crate::types::{Head, Int, Ty};

/// Numbers are sorted without a loop up to this many.
const NETWORK_LENGTH: usize = 32;
/// Other sorts take more comparisons, and so are written out only up to this length.
const INSERTION_LENGTH: usize = 10;

impl Lowerer<'_, '_> {
    /// Compares the numbers in two values in turn, as a derived `PartialOrd` does.
    pub(super) fn lexicographic(
        &mut self,
        how: Comparison,
        ty: &Ty,
        a: &[Leaf],
        b: &[Leaf],
    ) -> Flow<Value> {
        let (a, b) = (self.numbers_in(ty, a)?, self.numbers_in(ty, b)?);
        let mut pairs = a.iter().zip(&b).rev().map(|((ty, a), (_, b))| (ty, *a, *b));
        let Some((ty, last_a, last_b)) = pairs.next() else {
            let allows_equal = matches!(how, Comparison::LessEqual | Comparison::GreaterEqual);
            return Ok(self.b.bool(allows_equal));
        };
        let is_below = matches!(how, Comparison::Less | Comparison::LessEqual);
        let strict = if is_below { Comparison::Less } else { Comparison::Greater };
        let mut holds = self.compare(how, ty, last_a, last_b);
        for (ty, a, b) in pairs {
            let (decides, ties) =
                (self.compare(strict, ty, a, b), self.compare(Comparison::Equal, ty, a, b));
            let later = self.b.and(ties, holds);
            holds = self.b.or(decides, later);
        }
        Ok(holds)
    }

    fn numbers_in(&mut self, ty: &Ty, value: &[Leaf]) -> Flow<Vec<(Ty, Value)>> {
        self.spend_on_type(ty)?;
        match ty.head() {
            _ if ty.is_scalar() => Ok(vec![(ty.clone(), self.scalar(value)?)]),
            Head::Ref { .. } if !is_slice_like(ty.inner()) => {
                let referent = self.load(&self.dereference(value)?, ty.inner())?;
                self.numbers_in(ty.inner(), &referent)
            }
            Head::Array | Head::Tuple | Head::Struct(_) => {
                let mut numbers = Vec::new();
                for part in (0..).map_while(|position| layout::part(ty, position)) {
                    let leaves = &value[part.first_leaf..][..leaf_count(&part.ty)];
                    numbers.extend(self.numbers_in(&part.ty, leaves)?);
                }
                Ok(numbers)
            }
            _ => self.refuse(format!("kernels cannot order `{ty}`; compare its parts")),
        }
    }

    /// `cmp` and its relatives. An `Ordering` is -1, 0 or 1.
    pub(super) fn order(&mut self, order: Order, call: &MethodCall) -> Flow {
        let (mut ty, mut values) = (call.ty().clone(), call.args.clone());
        if order == Order::Total {
            ty = Int::I32.into();
            for value in &mut values {
                *value = val([self.total_order(self.scalar(value)?)]);
            }
        }
        let less = self.compare_values(Comparison::Less, &ty, &values[0], &values[1])?;
        let greater = self.compare_values(Comparison::Greater, &ty, &values[0], &values[1])?;
        let (otherwise, below) = (self.flag_as_int(greater, Type::I32), self.b.int(-1));
        let ordering = self.b.fold_select(less, below, otherwise);
        if order != Order::Partial {
            return Ok(val([ordering]));
        }
        let at_most = self.compare_values(Comparison::LessEqual, &ty, &values[0], &values[1])?;
        Ok(val([self.b.or(at_most, greater), ordering]))
    }

    /// An `i32` that orders floats as `total_cmp` does.
    fn total_order(&mut self, float: Value) -> Value {
        let bits = self.b.bitcast(Scalar::I32, float);
        let sign = self.b.fold_with(ScalarOp::SShr, bits, 31);
        let magnitude = self.b.fold_with(ScalarOp::UShr, sign, 1);
        self.b.fold(ScalarOp::Xor, bits, magnitude)
    }

    fn is_ordered(&mut self, how: Comparison, ordering: Value) -> Value {
        let equal = self.b.int(0);
        self.compare(how, &Int::I32.into(), ordering, equal)
    }

    pub(super) fn ordering_method(&mut self, method: OrderingMethod, call: &MethodCall) -> Flow {
        use OrderingMethod::*;
        let ordering = self.scalar(&call.args[0])?;
        let how = match method {
            Reverse => return Ok(val([Int::I32.ty().negate(&mut self.b, ordering)])),
            Then | ThenWith => {
                let (ties, next) = (self.is_ordered(Comparison::Equal, ordering), &call.args[1]);
                let next = |this: &mut Self| match method {
                    Then => Ok(next.clone()),
                    _ => this.call_closure(next, Vec::new()),
                };
                return self.choose(ties, next, |_| Ok(val([ordering])));
            }
            IsEq => Comparison::Equal,
            IsNe => Comparison::NotEqual,
            IsLt => Comparison::Less,
            IsLe => Comparison::LessEqual,
            IsGt => Comparison::Greater,
            IsGe => Comparison::GreaterEqual,
        };
        Ok(val([self.is_ordered(how, ordering)]))
    }

    /// Whether `compare(&a, &b)` gives an order that meets `how`.
    pub(super) fn compare_by(
        &mut self,
        how: Comparison,
        compare: &[Leaf],
        ty: &Ty,
        [a, b]: [&[Leaf]; 2],
    ) -> Flow<Value> {
        let ordering = self.call_by_reference(compare, ty, &[a, b])?;
        Ok(self.is_ordered(how, self.scalar(&ordering)?))
    }

    /// Elements that compare equal keep their order, as they do on the CPU in any short slice.
    pub(super) fn sort(&mut self, key: SortKey, slice: &RustPlace, call: &MethodCall) -> Flow<()> {
        if let [_, closure] = &call.args[..]
            && let [Leaf::Closure(captured)] = &closure[..]
            && captured.0.may_mutate
        {
            return self.refuse("in a kernel a sort's closure must not be able to change anything");
        }
        let (ty, element) = (call.ty().inner(), call.ty().inner().inner());
        let length = self.length(slice, ty);
        let is_plain = key == SortKey::Itself && element.int().is_some();
        let limit = if is_plain { NETWORK_LENGTH } else { INSERTION_LENGTH };
        let Some(length) = self.known(length).map(|it| it as usize).filter(|&it| it <= limit)
        else {
            return self.sort_in_loops(key, slice, length, call);
        };
        let (mut places, mut values) = (Vec::new(), Vec::new());
        for position in 0..length {
            let index = self.b.int(position as i32);
            places.push(self.element(slice, ty, index)?);
            values.push(self.load(&places[position], element)?);
        }
        if is_plain {
            for (low, high) in merge_exchanges(length) {
                let (a, b) = (self.scalar(&values[low])?, self.scalar(&values[high])?);
                values[low] = val([self.extreme(false, element, a, b)]);
                values[high] = val([self.extreme(true, element, a, b)]);
            }
        } else {
            self.insert_each(key, &mut values, call)?;
        }
        places.iter().zip(values).try_for_each(|(place, value)| self.store(place, element, value))
    }

    fn insert_each(&mut self, key: SortKey, values: &mut [Leaves], call: &MethodCall) -> Flow<()> {
        for last in 1..values.len() {
            let (new, mut moves) = (values[last].clone(), self.b.bool(true));
            for at in (1..=last).rev() {
                let precedes = self.precedes(key, [&new, &values[at - 1]], call)?;
                moves = self.b.fold(ScalarOp::And, moves, precedes);
                let kept = values[at - 1..=at].concat();
                let swapped = [&new[..], &values[at - 1]].concat();
                let pair = self.choose(moves, |_| Ok(swapped), |_| Ok(kept))?;
                (values[at - 1], values[at]) =
                    (pair[..new.len()].to_vec(), pair[new.len()..].to_vec());
            }
        }
        Ok(())
    }

    fn sort_in_loops(
        &mut self,
        key: SortKey,
        slice: &RustPlace,
        length: Value,
        call: &MethodCall,
    ) -> Flow<()> {
        let (ty, element) = (call.ty().inner(), call.ty().inner().inner());
        self.count_to(length, |this, last| {
            let inserted = this.join(|this, done| {
                this.count_to(last, |this, moved| {
                    let at = this.b.fold(ScalarOp::Sub, last, moved);
                    let before = this.b.fold_with(ScalarOp::Sub, at, 1);
                    let places = [this.element(slice, ty, at)?, this.element(slice, ty, before)?];
                    let (new, old) =
                        (this.load(&places[0], element)?, this.load(&places[1], element)?);
                    let precedes = this.precedes(key, [&new, &old], call)?;
                    this.require(precedes, done, Vec::new());
                    this.store(&places[0], element, old)?;
                    this.store(&places[1], element, new)
                })?;
                Ok(Vec::new())
            });
            inserted.map(drop)
        })
    }

    fn precedes(&mut self, key: SortKey, [a, b]: [&[Leaf]; 2], call: &MethodCall) -> Flow<Value> {
        let (ty, closure) = (call.ty().inner().inner(), &call.args[call.args.len() - 1]);
        match key {
            SortKey::Itself => self.compare_values(Comparison::Less, ty, a, b),
            SortKey::Comparison => self.compare_by(Comparison::Less, closure, ty, [a, b]),
            SortKey::Function => {
                let (a, b) = (
                    self.call_by_reference(closure, ty, &[a])?,
                    self.call_by_reference(closure, ty, &[b])?,
                );
                self.compare_values(Comparison::Less, call.closure_result(), &a, &b)
            }
        }
    }
}

/// The pairs of positions that Batcher's merge exchange puts in order (Knuth, algorithm 5.2.2M).
fn merge_exchanges(length: usize) -> Vec<(usize, usize)> {
    let halves =
        |from: usize| std::iter::successors(Some(from), |n| Some(n / 2)).take_while(|&n| n > 0);
    let (top, mut pairs) = (length.next_power_of_two() / 2, Vec::new());
    for bit in halves(top) {
        let merges = halves(top).take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (distance, wanted) in [(bit, 0)].into_iter().chain(merges) {
            let lows = (0..length - distance).filter(|low| low & bit == wanted);
            pairs.extend(lows.map(|low| (low, low + distance)));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    /// A network that sorts every row of zeros and ones sorts anything.
    #[test]
    fn networks_sort() {
        for length in 0..=super::NETWORK_LENGTH {
            let pairs = super::merge_exchanges(length);
            for seed in 0..1u64 << length.min(12) {
                let mut row = if length <= 12 {
                    seed
                } else {
                    seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - length)
                };
                let ones = row.count_ones() as usize;
                for &(low, high) in &pairs {
                    if row >> low & 1 > row >> high & 1 {
                        row ^= 1 << low | 1 << high;
                    }
                }
                assert_eq!(row, ((1 << ones) - 1) << (length - ones), "{length}");
            }
        }
    }
}
