//! Lets each word of a recurrence start from a saved state, instead of from the loop's beginning.
//!
//! ```text
//! for i in 0..n { s = f(s, i); store i, s }
//!   =>   for c in 0..n / S { store saved + c, s after c * S iterations }
//!        for i in 0..n { s = load saved + i / S; catch up with i; store i, f(s, i) }
//! ```
//!
//! Neither new loop carries anything but its counter, so a pixel runs one iteration of it. With `S`
//! near the root of `n`, an item's work falls from `n * n` to `n * S`.
//!
//! Needs: loads that see no store.

use super::parking::{CountedBody, Parked, Parking, repeatedly};
use super::rows::{LEAST_TRIPS, drawn_stores, long_row};
use crate::analysis::affine::Affines;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::loops::{Counter, carried, counters};
use crate::analysis::uses::contains_loop;
use crate::cost::size::cost;
use crate::ir::ScalarOp::*;
use crate::ir::{
    Builder, Expr, Function, Loop, Rewriter, Scalar, Value, WithoutEffects, polynomial,
};

/// Each word of a state runs the loop again.
const MAX_STATE_WORDS: usize = 16;
/// A short body is run this many times in each round, so that its loads are in flight together.
const UNROLLED: u32 = 4;
const MAX_UNROLLED_COST: u32 = 40;

pub fn save_recurrence_states(stage: &Function) -> Option<Parked> {
    repeatedly(stage, restart_a_recurrence)
}

fn restart_a_recurrence(stage: &Function) -> Option<Parked> {
    let (stores, dependencies) = (drawn_stores(stage), Dependencies::of(stage));
    let (mut affines, mut seen) = (Affines::new(stage), Vec::new());
    for store in &stores {
        for (depth, &scope) in store.path.iter().enumerate() {
            let Some((repeat, trips)) = long_row(store, depth, &mut affines) else { continue };
            if !trips.exact || seen.contains(&scope) {
                continue;
            }
            seen.push(scope);
            let inside = stores.iter().filter(|other| other.path.contains(&scope));
            let roots = inside.flat_map(|site| site.inputs(stage));
            let (needed, counters) =
                (dependencies.reach(roots, |_| false), counters(stage, repeat));
            let mut state = carried(stage, repeat);
            state.retain(|&index| needed.contains(repeat.params[index]));
            let fits = (1..=MAX_STATE_WORDS).contains(&state.len());
            let Some(body) = CountedBody::around(store, depth, &mut affines).filter(|_| fits)
            else {
                continue;
            };
            let is_short = !contains_loop(&repeat.body.nodes)
                && cost(stage, &repeat.body.nodes) <= MAX_UNROLLED_COST;
            let at_once = if is_short { UNROLLED } else { 1 };
            let recurrence =
                Recurrence { trips: trips.count, valid: trips.valid, counters, state, at_once };
            let place = scope.place_among(body.nodes);
            return Some(body.rewrite(stage, |rewriter, parking| {
                rewriter.nodes(&mut (), &body.nodes[..place]);
                rewriter.new.span = repeat.span;
                recurrence.restart(rewriter, repeat, parking);
                rewriter.nodes(&mut WithoutEffects, &body.nodes[place..=place]);
                rewriter.nodes(&mut (), &body.nodes[place + 1..]);
            }));
        }
    }
    None
}

struct Recurrence {
    trips: Expr,
    valid: Expr,
    counters: Vec<Counter>,
    /// The places among the loop's parameters of those that are saved.
    state: Vec<usize>,
    /// The iterations in each round of catching up. It divides the stride.
    at_once: u32,
}

impl Recurrence {
    fn restart(&self, rewriter: &mut Rewriter, repeat: &Loop, parking: &mut Parking) {
        let e = &rewriter.old.expressions;

        // The stride is a power of two near the root of the trips. A short loop is one stretch.
        let bits = e.calc(Sub, u32::BITS, e.op(LeadingZeros, Scalar::I32, &[self.trips]));
        let is_long = e.calc(SLe, LEAST_TRIPS, self.trips);
        let shift = e.pick(is_long, e.calc(UShr, bits, 1), bits);
        let (stride, saves) =
            (e.calc(Shl, 1, shift), e.calc(UShr, e.calc(Sub, self.trips, 1), shift));
        let cell = self.state.len() as u32;

        let (inits, b) = (rewriter.values(&repeat.inits), &mut rewriter.new);
        b.function.assume(self.valid);
        let saved = parking.declare(b, "saved states", polynomial::mul(e, saves, cell));
        let (zero, shift, stride_value) = (b.int(0), b.launch(shift), b.launch(stride));
        let place = |b: &mut Builder, save: Value, word: i32| {
            let (cell, word) = (b.int(cell as i32), b.int(word));
            b.scaled(save, cell, word)
        };

        // The first loop saves the state at the start of each stretch but the first.
        let is_long = b.launch(is_long);
        let all_saves = b.begin_if(is_long, None);
        let saving = b.begin_counted();
        let (after, most) = (b.op_with(Add, saving.index, 1), b.launch(self.trips));
        let iterations = b.mul(after, stride_value);
        let state = self.advance(rewriter, repeat, &inits, zero, [iterations, most]);
        for (word, &index) in (0..).zip(&self.state) {
            let at = place(&mut rewriter.new, saving.index, word);
            saved.store(&mut rewriter.new, at, state[index]);
        }
        let b = &mut rewriter.new;
        b.end_counted(saving, saves);
        b.end_if(all_saves, Vec::new(), Vec::new());

        // The second starts from its stretch's state, catches up, and runs one iteration with its stores.
        let storing = b.begin_counted();
        let stretch = b.op(UShr, &[storing.index, shift]);
        let (first, save) = (b.op(Shl, &[stretch, shift]), b.op_with(Sub, stretch, 1));
        let (is_first, behind) = (b.op_with(Eq, stretch, 0), b.sub(storing.index, first));
        let mut state = inits;
        for (word, &index) in (0..).zip(&self.state) {
            let at = place(b, save, word);
            let value = saved.load(b, at, b.ty(state[index]));
            state[index] = b.select(is_first, state[index], value);
        }
        let spare = b.op_with(And, behind, (self.at_once - 1).into());
        let (whole, reached) = (b.sub(behind, spare), b.sub(storing.index, spare));
        let mut state = self.advance(rewriter, repeat, &state, first, [whole, stride_value]);
        for nth in 0..i64::from(self.at_once) - 1 {
            let next = self.step(rewriter, repeat, &state, reached, nth);
            let b = &mut rewriter.new;
            let is_past = b.op_with(SLe, spare, nth);
            state = state.iter().zip(next).map(|(&old, new)| b.select(is_past, old, new)).collect();
        }
        self.enter(rewriter, repeat, &state, storing.index);
        rewriter.inline(&mut (), &repeat.body);
        rewriter.new.end_counted(storing, self.trips);
    }

    /// The parameters after `count` more iterations from iteration `first` on, in whole rounds.
    /// `most` is a launch
    /// value that `count` never exceeds, which bounds the time.
    fn advance(
        &self,
        rewriter: &mut Rewriter,
        repeat: &Loop,
        state: &[Value],
        first: Value,
        [count, most]: [Value; 2],
    ) -> Vec<Value> {
        let b = &mut rewriter.new;
        let rounds = [count, most].map(|it| b.op_with(UDiv, it, self.at_once.into()));
        let (zero, count) = (b.int(0), b.op(SMin, &rounds));
        let any = b.op(SLt, &[zero, count]);
        let advancing = b.begin_if(any, Some(true));
        let (round, at_once) = (b.begin_counted_with(state), b.int(self.at_once as i32));
        let iteration = b.scaled(round.index, at_once, first);
        let mut yields = round.carried.clone();
        for nth in 0..self.at_once {
            yields = self.step(rewriter, repeat, &yields, iteration, nth.into());
        }
        let b = &mut rewriter.new;
        let results = b.end_counted_with(round, yields, count);
        b.end_if(advancing, results, state.to_vec())
    }

    /// The parameters after iteration `first + nth`.
    fn step(
        &self,
        rewriter: &mut Rewriter,
        repeat: &Loop,
        state: &[Value],
        first: Value,
        nth: i64,
    ) -> Vec<Value> {
        let iteration = rewriter.new.op_with(Add, first, nth);
        self.enter(rewriter, repeat, state, iteration);
        rewriter.inline(&mut WithoutEffects, &repeat.body)
    }

    /// Binds the loop's parameters for an iteration.
    fn enter(&self, rewriter: &mut Rewriter, repeat: &Loop, state: &[Value], iteration: Value) {
        rewriter.bind_all(&repeat.params, state);
        self.counters.iter().for_each(|counter| counter.bind_at(rewriter, iteration));
    }
}
