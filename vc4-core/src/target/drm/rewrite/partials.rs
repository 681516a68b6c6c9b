//! `split-sums`: shares out a long fold along an item's own row, if its order makes no difference.
//!
//! ```text
//! for k in 0..n {                 for part in 0..16 { store part, sum of row[16 * j + part] }
//!     s += row[k]          =>     for part in 0..16 { s += load part }
//! }                               for k in what is left { s += row[k] }
//! ```
//!
//! Each part has a pixel. So neighbouring pixels load neighbouring words, where each would have held
//! a cache line of its own, and a few items are enough to keep all the QPUs busy.
//!
//! Needs: loads that see no store. It assumes that the loop is long.

use super::parking::{CountedBody, Parked, ParkedWords};
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::loops::{Counter, Fold, LoopId, counters, folds};
use crate::analysis::sites::{Site, sites};
use crate::analysis::uses::{contains, contains_loop, use_counts};
use crate::ir::ScalarOp::{Add, FAdd, Mul, SLe, SLt, SMax, UDiv};
use crate::ir::words::WORD_BYTES;
use crate::ir::{
    Axis, Builder, Expr, Function, Id, Loop, LoopKind, Op, Rewriter, Type, Unroll, Value,
};

const PARTS: u32 = 16;
/// A shorter loop does not repay the pass.
const LEAST_TRIPS: u32 = 256;
/// More items keep the QPUs busy as they are, and their parts would fill the scratch memory.
const MAX_ITEMS: u32 = 1 << 15;

struct Split<'a> {
    repeat: &'a Loop,
    counters: Vec<Counter>,
    folds: Vec<Fold>,
    trips: Expr,
    /// How many neighbouring iterations a part takes at a time, so that they load whole words.
    neighbours: u32,
}

pub fn split_a_sum(stage: &Function) -> Option<Parked> {
    let (sites, mut affines) = (sites(stage), Affines::new(stage));
    let (load, split, body) = sites.iter().filter(|site| site.is_load()).find_map(|load| {
        let split = Split::of(load, &mut affines)?;
        Some((load, split, CountedBody::around(load, load.path.len() - 1, &mut affines)?))
    })?;
    let place = load.path.last()?.place_among(body.nodes);
    Some(body.rewrite(stage, |rewriter, parking| {
        rewriter.nodes(&mut (), &body.nodes[..place]);
        let parked = parking.declare(&mut rewriter.new, "partial sums", split.words());
        let results = split.write(rewriter, parked);
        rewriter.bind_all(&split.repeat.results, &results);
        rewriter.nodes(&mut (), &body.nodes[place + 1..]);
    }))
}

impl<'a> Split<'a> {
    /// For a load that walks its item's row, in a loop that stands alone.
    fn of(load: &Site<'a>, affines: &mut Affines<'a>) -> Option<Self> {
        let (stage, e) = (affines.function, &affines.function.expressions);
        let repeat = load.path.last()?.as_loop().filter(|_| load.loops().count() == 1)?;
        let address = affines.of(load.address);
        let step = e.known(address.coefficient(Atom::Iteration(LoopId::of(repeat)))?)?;
        let pitch = address.coefficient(Atom::Id(Id::Global, Axis::X))?;
        let is_long = |count| e.known(count).is_none_or(|count| count >= LEAST_TRIPS as i32);
        let trips = affines.trips(repeat).filter(|trips| trips.exact && is_long(trips.count))?;
        let nodes = &repeat.body.nodes;
        let only_loads = !contains_loop(nodes) && !contains(stage, nodes, Op::has_effect);
        (step == load.bytes as i32 && is_long(pitch) && only_loads).then_some(())?;

        let counters = counters(stage, repeat);
        let folds = folds(stage, repeat, &use_counts(stage))?;
        let is_integer = |fold: &Fold| stage.ty(repeat.params[fold.index]) == Type::I32;
        let has_identity = |fold: &Fold| is_integer(fold) || fold.op == FAdd;
        (!folds.is_empty() && folds.iter().all(has_identity)).then_some(())?;
        let trips = e.pick(trips.valid, trips.count, 0);
        Some(Self { repeat, counters, folds, trips, neighbours: WORD_BYTES / load.bytes })
    }

    fn words(&self) -> u32 {
        PARTS * self.folds.len() as u32
    }

    /// Gives the loop's results.
    fn write(&self, rewriter: &mut Rewriter, parked: ParkedWords) -> Vec<Value> {
        let e = &rewriter.new.cpu().clone();
        let suits = [e.calc(SLe, LEAST_TRIPS, self.trips), e.calc(SLe, e.items(), MAX_ITEMS)];
        rewriter.new.function.assume_all(suits);
        let rounds = e.calc(SMax, e.calc(UDiv, self.trips, PARTS * self.neighbours), 1);
        self.store_parts(rewriter, parked, rounds);

        let mut values = rewriter.values(&self.repeat.inits);
        let totals = self.fold_parts(&mut rewriter.new, parked, &values);
        for (fold, total) in self.folds.iter().zip(totals) {
            values[fold.index] = total;
        }
        let done = e.calc(Mul, rounds, PARTS * self.neighbours);
        let iteration = rewriter.new.launch(done);
        for counter in &self.counters {
            counter.bind_at(rewriter, iteration);
            values[counter.index] = rewriter.value(counter.param);
        }
        let has_rest = rewriter.new.launch(e.calc(SLt, done, self.trips));
        rewriter.rest_of_loop(self.repeat, has_rest, values)
    }

    fn store_parts(&self, rewriter: &mut Rewriter, parked: ParkedWords, rounds: Expr) {
        let (params, old, b) = (&self.repeat.params, rewriter.old, &mut rewriter.new);
        let part = b.begin_counted();
        let identity = |it: &Fold| {
            b.constant(old.ty(params[it.index]), u64::from(it.op.identity().cast_unsigned()))
        };
        let inits: Vec<_> = self.folds.iter().map(identity).collect();
        let mut round = b.begin_counted_with(&inits);
        round.kind = LoopKind::Plain(Unroll::Auto);
        let (mut totals, parts) = (round.carried.clone(), b.int(PARTS as i32));
        let run = b.scaled(round.index, parts, part.index);
        let first = b.op_with(Mul, run, self.neighbours.into());
        for nth in 0..self.neighbours {
            let iteration = rewriter.new.op_with(Add, first, nth.into());
            self.counters.iter().for_each(|counter| counter.bind_at(rewriter, iteration));
            for (fold, &total) in self.folds.iter().zip(&totals) {
                rewriter.bind(params[fold.index], total);
            }
            let yields = rewriter.inline(&mut (), &self.repeat.body);
            totals = self.folds.iter().map(|fold| yields[fold.index]).collect();
        }
        let b = &mut rewriter.new;
        for (nth, total) in b.end_counted_with(round, totals, rounds).into_iter().enumerate() {
            let word = self.word(b, part.index, nth);
            parked.store(b, word, total);
        }
        b.end_counted(part, PARTS);
    }

    /// Each fold's value after all its parts.
    fn fold_parts(&self, b: &mut Builder, parked: ParkedWords, inits: &[Value]) -> Vec<Value> {
        let inits: Vec<_> = self.folds.iter().map(|fold| inits[fold.index]).collect();
        let mut part = b.begin_counted_with(&inits);
        part.kind = LoopKind::Plain(Unroll::Auto);
        let add_part = |(nth, (fold, &total)): (usize, (&Fold, &Value))| {
            let word = self.word(b, part.index, nth);
            let own = parked.load(b, word, b.ty(total));
            b.op(fold.op, &[total, own])
        };
        let totals = self.folds.iter().zip(&part.carried).enumerate().map(add_part).collect();
        b.end_counted_with(part, totals, PARTS)
    }

    fn word(&self, b: &mut Builder, part: Value, fold: usize) -> Value {
        let (folds, fold) = (b.int(self.folds.len() as i32), b.int(fold as i32));
        b.scaled(part, folds, fold)
    }
}
