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

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::dependencies::Dependencies;
use crate::analysis::loops::{Counter, LoopId, Trips, counters};
use crate::analysis::sites::{Site, sites};
use crate::ir::ScalarOp::*;
use crate::ir::words::{WORD_BYTES, from_word, to_word};
use crate::ir::{
    Body, Expr, Function, Id, Loop, LoopKind, Memory, Op, Region, Rewrite, Rewriter, Scalar, Type,
    Value,
};
use crate::target::drm::scratch::Slices;

/// A shorter loop costs less than the pass that would save its states.
const LEAST_TRIPS: i32 = 48;
/// Each word of a state runs the loop again.
const MAX_STATE_WORDS: usize = 16;

/// Also gives each region of saved states, as it is stored and as it is then loaded.
pub fn save_recurrence_states(stage: &Function) -> Option<(Function, Vec<[Region; 2]>)> {
    let (sites, dependencies, mut affines) =
        (sites(stage), Dependencies::of(stage), Affines::new(stage));
    let mut recurrences: Vec<Recurrence> = Vec::new();
    let stores = || {
        sites
            .iter()
            .filter(|site| matches!(site.op, Op::Store(_)) && !stage.is_private(site.region))
    };
    for store in stores() {
        let Some((repeat, trips)) = long_row(store, &mut affines) else { continue };
        let id = LoopId::of(repeat);
        if !trips.exact || recurrences.iter().any(|each| each.id == id) {
            continue;
        }
        let inside = stores().filter(|other| other.shares_a_loop(store));
        let roots = inside.flat_map(|site| site.inputs(stage));
        let (needed, counters) = (dependencies.reach(roots, |_| false), counters(stage, repeat));
        let is_state = |&index: &usize| {
            needed.contains(repeat.params[index])
                && counters.iter().all(|counter| counter.index != index)
        };
        let state: Vec<_> = (0..repeat.params.len()).filter(is_state).collect();
        if (1..=MAX_STATE_WORDS).contains(&state.len()) {
            recurrences.push(Recurrence {
                id,
                trips: trips.count,
                valid: trips.valid,
                counters,
                state,
            });
        }
    }
    recurrences.first()?;
    let (mut rewriter, mut pass) =
        (Rewriter::new(stage), Restart { recurrences, regions: Vec::new() });
    rewriter.nodes(&mut pass, stage.nodes());
    Some((rewriter.new.finish(), pass.regions))
}

/// The outermost loop around a store, if it moves the store along and is counted, and may be long.
pub fn long_row<'a>(store: &Site<'a>, affines: &mut Affines) -> Option<(&'a Loop, Trips)> {
    let (repeat, e) = (store.loops().next()?, &affines.function.expressions);
    affines.of(store.address).coefficient(Atom::Iteration(LoopId::of(repeat)))?;
    let trips = affines.trips(repeat)?;
    e.known(trips.count).is_none_or(|count| count >= LEAST_TRIPS).then_some((repeat, trips))
}

struct Recurrence {
    id: LoopId,
    trips: Expr,
    valid: Expr,
    counters: Vec<Counter>,
    /// The places among the loop's parameters of those that are saved.
    state: Vec<usize>,
}

struct Restart {
    recurrences: Vec<Recurrence>,
    regions: Vec<[Region; 2]>,
}

impl Rewrite for Restart {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let Some(recurrence) = self.recurrences.iter().find(|each| each.id == LoopId::of(repeat))
        else {
            return rewriter.copy_loop(&mut (), repeat);
        };
        self.regions.push(recurrence.restart(rewriter, repeat));
        rewriter.copy_loop(&mut WithoutStores, repeat)
    }
}

impl Recurrence {
    fn restart(&self, rewriter: &mut Rewriter, repeat: &Loop) -> [Region; 2] {
        let e = &rewriter.old.expressions;

        // The stride is a power of two near the root of the trips. A short loop is one stretch.
        let bits = e.calc(Sub, u32::BITS, e.op(LeadingZeros, Scalar::I32, &[self.trips]));
        let is_long = e.calc(SLe, LEAST_TRIPS, self.trips);
        let shift = e.pick(is_long, e.calc(UShr, bits, 1), bits);
        let (stride, saves) =
            (e.calc(Shl, 1, shift), e.calc(UShr, e.calc(Sub, self.trips, 1), shift));
        let cell = self.state.len() as u32 * WORD_BYTES;

        let (inits, b) = (rewriter.values(&repeat.inits), &mut rewriter.new);
        b.function.assumptions.push(self.valid);
        let saved = Slices::declare(b, "saved states", Id::Global, e.calc(Mul, saves, cell));
        let loaded_as = b.function.regions.push(b.function.regions[saved.region].clone());
        let (zero, shift, stride_value) = (b.int(0), b.launch(shift), b.launch(stride));
        let address = |rewriter: &mut Rewriter, save: Value, word: u32| {
            let b = &mut rewriter.new;
            let start = b.op_with(Mul, save, cell.into());
            let offset = b.op_with(Add, start, (word * WORD_BYTES).into());
            saved.address(b, offset)
        };

        // The first loop saves the state at the start of each stretch but the first.
        let (enclosing, is_long) = (b.begin_body(), b.launch(is_long));
        let saving = b.begin_counted();
        let (after, most) = (b.op_with(Add, saving.index, 1), b.launch(self.trips));
        let iterations = b.mul(after, stride_value);
        let state = self.advance(rewriter, repeat, &inits, zero, [iterations, most]);
        for (word, &index) in (0..).zip(&self.state) {
            let at = address(rewriter, saving.index, word);
            let value = to_word(&mut rewriter.new, state[index]);
            rewriter.new.effect(Op::Store(Memory::words(saved.region)), &[at, value]);
        }
        let b = &mut rewriter.new;
        b.end_counted(saving, saves);
        let all_saves = b.end_body(enclosing, Vec::new());
        b.push_if(is_long, all_saves, Body::default(), None);

        // The second starts from its stretch's state, catches up, and runs one iteration with its stores.
        let storing = b.begin_counted();
        let stretch = b.op(UShr, &[storing.index, shift]);
        let (first, save) = (b.op(Shl, &[stretch, shift]), b.op_with(Sub, stretch, 1));
        let (is_first, behind) = (b.op_with(Eq, stretch, 0), b.sub(storing.index, first));
        let mut state = inits;
        for (word, &index) in (0..).zip(&self.state) {
            let (at, b) = (address(rewriter, save, word), &mut rewriter.new);
            let word = b.inst(Op::Load(Memory::words(loaded_as)), Type::I32, &[at]);
            let value = from_word(b, word, b.ty(state[index]));
            state[index] = b.select(is_first, state[index], value);
        }
        let state = self.advance(rewriter, repeat, &state, first, [behind, stride_value]);
        self.enter(rewriter, repeat, &state, storing.index);
        rewriter.inline(&mut (), &repeat.body);
        rewriter.new.end_counted(storing, self.trips);
        [saved.region, loaded_as]
    }

    /// The parameters after `count` more iterations from iteration `first` on. `most` is a launch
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
        let (zero, count) = (b.int(0), b.op(SMin, &[count, most]));
        let (any, outside) = (b.op(SLt, &[zero, count]), b.begin_body());
        let inits = [state, &[zero]].concat();
        let (params, enclosing) = (b.loop_params(&inits), b.begin_body());
        let done = params[state.len()];
        let iteration = b.add(first, done);
        self.enter(rewriter, repeat, &params, iteration);
        let (mut yields, b) =
            (rewriter.inline(&mut WithoutStores, &repeat.body), &mut rewriter.new);
        let done = b.op_with(Add, done, 1);
        yields.push(done);
        let again = b.op(SLt, &[done, count]);
        let body = b.end_body(enclosing, yields);
        let mut results = b.push_loop(params, inits, body, again, LoopKind::ROLLED);
        results.pop();
        let advanced = b.end_body(outside, results);
        b.push_if(any, advanced, Body { nodes: Vec::new(), yields: state.to_vec() }, Some(true))
    }

    /// Binds the loop's parameters for an iteration.
    fn enter(&self, rewriter: &mut Rewriter, repeat: &Loop, state: &[Value], iteration: Value) {
        rewriter.bind_all(&repeat.params, state);
        self.counters.iter().for_each(|counter| counter.bind_at(rewriter, iteration));
    }
}

struct WithoutStores;

impl Rewrite for WithoutStores {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        if rewriter.old[value].op.has_effect() {
            rewriter.new.int(0)
        } else {
            rewriter.copy_inst(value)
        }
    }
}
