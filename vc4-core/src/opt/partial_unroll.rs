//! `unroll`, in part: runs several iterations of a small counted loop at a time.
//!
//! ```text
//! loop body   =>   if trips / 4 > 0 { loop { body; body; body; body } }
//!                  if trips % 4 > 0 { loop body }
//! ```
//!
//! Several loads are then in flight, and one test serves them all. After eight at a
//! time come four, for the sake of short loops. The conditions are launch
//! values. The first loop is also skipped where it would start in the middle of a word of narrow
//! elements, so that `merge-bytes` can load those four at a time.
//!
//! Needs and leaves: the structured form, simplified.

use super::bytes::{holds_words, narrow_region};
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::loops::{Counter, Trips, counters, trips};
use crate::analysis::place::Place;
use crate::analysis::ranges::Ranges;
use crate::analysis::uses::{contains, contains_barrier, contains_loop, for_each_inst};
use crate::cost::size::cost;
use crate::ir::ScalarOp::{Add, And, Eq, Ne, Or, SMax, SShr, Shl, UDiv, URem};
use crate::ir::{
    Expr, Expressions, Function, Loop, LoopKind, Op, Region, Rewrite, Rewriter, Unroll, Value,
    polynomial, rewrite,
};

/// The most that an unrolled body may cost, and the whole kernel: the cache holds 512 instructions.
const MAX_BODY: u32 = 128;
const MAX_KERNEL: u32 = 520;
/// What a body that stores may cost besides, since its copies' stores share a DMA.
const FOR_STORES: u32 = 192;
/// The same for one that loads narrow elements, since its copies share their words.
const FOR_NARROW_LOADS: u32 = 128;
/// The two TMUs' queues hold eight loads.
const MAX_FACTOR: u32 = 8;
/// The limits for a pragma.
const MAX_ASKED_FACTOR: u32 = 64;
const MAX_ASKED_BODY: u32 = 4096;
const MAX_ASKED_KERNEL: u32 = 24_000;

/// The factor is at most eight, unless one more divides a constant count.
pub fn opt_partial_unroll(function: &Function) -> Option<Function> {
    let total = cost(function, function.nodes());
    let mut pass =
        Unroller { affines: Affines::new(function), ranges: Ranges::of(function), total };
    Some(rewrite(function, &mut pass)).filter(|_| pass.total > total)
}

struct Unroller<'a> {
    affines: Affines<'a>,
    ranges: Ranges,
    total: u32,
}

impl Rewrite for Unroller<'_> {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let Some((factor, trips)) = self.plan(repeat, &rewriter.new.function.expressions) else {
            return rewriter.copy_loop(self, repeat);
        };
        let counters = counters(rewriter.old, repeat);
        let inits = rewriter.values(&repeat.inits);
        let (mut first, mut usable) = (inits.clone(), rewriter.new.launch(trips.valid));
        for counter in &counters {
            let expressions = &rewriter.new.function.expressions;
            if let Some(aligned) = self.alignment(repeat, counter, factor, expressions) {
                let aligned = rewriter.new.launch(aligned);
                usable = rewriter.new.and(usable, aligned);
                first[counter.index] = self.on_a_word(rewriter, counter.init);
            }
        }
        let b = &mut rewriter.new;
        let (count, zero) = (b.launch(trips.count), b.int(0));
        let unrolled = b.select(usable, count, zero);
        let (mut values, mut done, mut left) = (inits.clone(), zero, unrolled);
        let half = (factor == MAX_FACTOR && repeat.kind.unroll() != Unroll::By(factor))
            .then_some(factor / 2);
        for each in [factor].into_iter().chain(half) {
            let b = &mut rewriter.new;
            let rounds = b.op_with(UDiv, left, each.into());
            let has_rounds = b.op(Ne, &[rounds, zero]);
            let rounds = if each == factor { b.op_with(SMax, rounds, 1) } else { b.int(1) };
            let mut start = values.clone();
            advance(rewriter, &counters, &first, done, &mut start);
            start.push(rounds);
            let open = rewriter.new.begin_if(has_rounds, None);
            let mut results = copies(rewriter, repeat, start, each);
            results.pop();
            values = rewriter.new.end_if(open, results, values);
            left = rewriter.new.op_with(URem, left, each.into());
            done = rewriter.new.sub(unrolled, left);
        }
        advance(rewriter, &counters, &inits, done, &mut values);
        let b = &mut rewriter.new;
        let (has_spare, unusable) = (b.op(Ne, &[left, zero]), b.not(usable));
        let has_rest = b.or(has_spare, unusable);
        rewriter.rest_of_loop(repeat, has_rest, values)
    }
}

impl Unroller<'_> {
    fn plan(&mut self, repeat: &Loop, expressions: &Expressions) -> Option<(u32, Trips)> {
        let (function, nodes) = (self.affines.function, &repeat.body.nodes);
        let each = cost(function, nodes).max(1);
        let most = match repeat.kind.unroll() {
            _ if contains_loop(nodes) || contains_barrier(function, nodes) => {
                return None;
            }
            Unroll::Never => return None,
            Unroll::By(factor) => {
                let room = MAX_ASKED_BODY.min(MAX_ASKED_KERNEL.saturating_sub(self.total));
                factor.min(MAX_ASKED_FACTOR).min(room / each)
            }
            _ => {
                let stores = contains(function, nodes, |op| matches!(op, Op::Store(_)));
                let extra = match stores {
                    true => FOR_STORES,
                    false if walks_narrow_elements(function, repeat) => FOR_NARROW_LOADS,
                    false => 0,
                };
                let room = MAX_BODY.min(MAX_KERNEL.saturating_sub(self.total)) + extra;
                1 << (room / each).clamp(1, MAX_FACTOR).ilog2()
            }
        };
        let trips = trips(repeat, &mut self.affines).filter(|trips| trips.exact && most > 1)?;
        // A constant count may have a factor that leaves no rest.
        let divides = |factor: &u32| {
            expressions.constant(trips.count).is_some_and(|count| count % u64::from(*factor) == 0)
        };
        let factor =
            [most, most + 1, most - 1].into_iter().filter(|&factor| factor > 1).find(divides);
        let factor =
            factor.filter(|_| !matches!(repeat.kind.unroll(), Unroll::By(_))).unwrap_or(most);
        self.total += factor * each;
        Some((factor, trips))
    }

    /// A value that is a multiple of 4, written so that this shows, and so that it stays affine.
    fn on_a_word(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (form, e) = (self.affines.of(value), &self.affines.function.expressions);
        let mut sum = rewriter.new.launch(e.calc(SShr, form.constant, 2));
        let mut whole_axis = None::<[Expr; 2]>;
        for (atom, factor) in form.terms {
            // A linear index must stay one.
            let words = match whole_axis.take() {
                Some([bytes, words]) if bytes == factor => words,
                _ => e.calc(SShr, factor, 2),
            };
            let atom = match atom {
                Atom::Id(id, axis) => {
                    let count = self.affines.function.id_count(id, axis);
                    whole_axis = Some([factor, words].map(|step| polynomial::mul(e, step, count)));
                    rewriter.new.id(id, axis)
                }
                Atom::Opaque(value) => rewriter.value(value),
                Atom::Iteration(_) => {
                    let whole = rewriter.value(value);
                    return rewriter.new.op_with(And, whole, !3);
                }
            };
            let factor = rewriter.new.launch(words);
            sum = rewriter.new.scaled(atom, factor, sum);
        }
        rewriter.new.op_with(Shl, sum, 2)
    }

    /// For a counter that walks over narrow elements, the launches in which it starts on a word.
    fn alignment(
        &mut self,
        repeat: &Loop,
        counter: &Counter,
        factor: u32,
        e: &Expressions,
    ) -> Option<Expr> {
        let function = self.affines.function;
        let step = function.constant(counter.step)? as u32;
        let walks = narrow_places(function, repeat, counter).iter().any(|(region, place)| {
            holds_words(function, &self.ranges, *region) && place.launch.is_none()
        });
        if !walks
            || !step.wrapping_mul(factor).is_multiple_of(4)
            || self.ranges[counter.init].low_zeros() >= 2
        {
            return None;
        }
        let start = self.affines.of(counter.init);
        let (zero, low_bits) = (e.int(0), e.int(3));
        let mut stray = zero;
        for part in start.terms.iter().map(|term| term.1).chain([start.constant]) {
            let bits = e.calc(And, part, low_bits);
            if e.constant(bits).is_some_and(|bits| bits != 0) {
                return None;
            }
            stray = e.calc(Or, stray, bits);
        }
        Some(e.calc(Eq, stray, zero))
    }
}

/// Whether a loop loads narrow elements one after another.
fn walks_narrow_elements(function: &Function, repeat: &Loop) -> bool {
    counters(function, repeat).iter().any(|counter| {
        let step = function.constant(counter.step).map(|step| (step as i32).unsigned_abs());
        narrow_places(function, repeat, counter).iter().any(|(_, place)| step == Some(place.bytes))
    })
}

/// Where a loop accesses narrow elements at a fixed distance from a counter.
fn narrow_places(function: &Function, repeat: &Loop, counter: &Counter) -> Vec<(Region, Place)> {
    let mut places = Vec::new();
    for_each_inst(&repeat.body.nodes, |value| {
        let Some(region) = narrow_region(function[value].op) else { return };
        let place = Place::of(function, value).filter(|place| place.base == Some(counter.param));
        places.extend(place.map(|place| (region, place)));
    });
    places
}

/// Sets the counters among `values` to what they are `trips` iterations after `start`.
fn advance(
    rewriter: &mut Rewriter,
    counters: &[Counter],
    start: &[Value],
    trips: Value,
    values: &mut [Value],
) {
    for counter in counters {
        let step = rewriter.value(counter.step);
        let distance = rewriter.new.mul(step, trips);
        values[counter.index] = rewriter.new.add(start[counter.index], distance);
    }
}

/// A loop of `factor` copies of a body. Its last value is its trip count.
fn copies(rewriter: &mut Rewriter, repeat: &Loop, inits: Vec<Value>, factor: u32) -> Vec<Value> {
    let open = rewriter.new.begin_loop(inits);
    let mut values = open.params.clone();
    for _ in 0..factor {
        rewriter.bind_all(&repeat.params, &values);
        values = rewriter.inline(&mut (), &repeat.body);
    }
    let left = rewriter.new.op_with(Add, open.params[repeat.params.len()], -1);
    values.push(left);
    let again = rewriter.new.op_with(Ne, left, 0);
    rewriter.new.end_loop(open, values, again, LoopKind::ROLLED)
}
