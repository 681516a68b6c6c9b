//! `lag-rows`: keeps items that each walk a row of their own out of one another's cache sets.
//!
//! ```text
//! loop p = row * pitch {              loop p = row * pitch - lag, t = -lag {
//!     s += load p             =>          on = 0 <= t < trips
//!     yield p + 4                         s += on ? load p : nothing
//! }                                   }   // trips + the longest lag
//! ```
//!
//! Where the pitch is a multiple of a large power of two, the same column of every row falls into
//! one set of each cache, and every word then costs a line from memory. So each row starts some
//! cache lines later than the one before. Its sums keep their order, and a lane that has not begun
//! or has ended loads a word that all such lanes share. If the order makes no difference, as in a sum
//! of integers, each row starts at another line and wraps round, which takes no more iterations.
//!
//! The launch decides by the pitch, so the loop stays as it was too.
//!
//! Needs and leaves: the structured form, with its loops tuned.

use cranelift_entity::SecondaryMap;

use crate::analysis::affine::{Affines, Atom, coordinate_ends};
use crate::analysis::loops::{Counter, counters, folds};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{contains_loop, use_counts};
use crate::cost::{LINE_BYTES, crowds_the_caches};
use crate::ir::ScalarOp::*;

use crate::ir::{
    Axis, Body, Expr, Function, Id, Loop, LoopKind, Node, Op, Rewrite, Rewriter, Value, try_rewrite,
};

/// Addresses this far apart share a set of a TMU's cache.
const WAY_BYTES: u32 = 4096;
/// Waiting pays while it takes at most this many times a row's own iterations.
const LONGEST_WAIT: u32 = 4;

/// What the global ids are, in a function that has them.
#[derive(Clone, Copy)]
pub struct Rows {
    pub first_x: Expr,
    /// Whether `x` stands for the linear index, and the others are zero.
    pub is_linear: bool,
}

/// `None` if no loop walks rows.
pub fn opt_lag_rows(function: &Function, ids: Rows) -> Option<Function> {
    if !contains_loop(function.nodes()) {
        return None;
    }
    let mut pass = Lagger {
        affines: Affines::new(function),
        uniformity: Uniformity::of(function),
        uses: use_counts(function),
        ids,
    };
    try_rewrite(function, &mut pass)
}

struct Lagger<'a> {
    affines: Affines<'a>,
    uniformity: Uniformity,
    uses: SecondaryMap<Value, u32>,
    ids: Rows,
}

/// A loop in which each item walks along its own row.
struct RowWalk {
    counters: Vec<Counter>,
    /// For each counter that is an address in the item's row, the bytes from one row to the next.
    pitches: Vec<Option<Expr>>,
    /// What numbers the rows, and the least that it is.
    row: Atom,
    first_row: Expr,
    /// The launches in which the rows crowd the caches.
    is_crowded: Expr,
    trips: Expr,
    /// A row's lag, in iterations, is `(row >> shift & mask) * iterations_per_line`.
    shift: Expr,
    mask: Expr,
    iterations_per_line: u32,
    keeps_order: bool,
}

impl Rewrite for Lagger<'_> {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let Some(walk) = self.walk(repeat) else { return rewriter.copy_loop(self, repeat) };
        rewriter.has_changed = true;
        let [lagging, plain] = [true, false].map(|lags| {
            let enclosing = rewriter.new.begin_body();
            let results = if lags {
                walk.lagging(rewriter, repeat)
            } else {
                rewriter.copy_loop(&mut (), repeat)
            };
            rewriter.new.end_body(enclosing, results)
        });
        let is_crowded = rewriter.new.launch(walk.is_crowded);
        rewriter.new.push_if(is_crowded, lagging, plain, None)
    }
}

impl Lagger<'_> {
    fn walk(&mut self, repeat: &Loop) -> Option<RowWalk> {
        let (function, e) = (self.affines.function, &self.affines.function.expressions);
        let counters = counters(function, repeat);
        let (mut pitches, mut rows) = (vec![None; counters.len()], Vec::new());
        let loads = loads(function, &repeat.body)?;
        for &load in &loads {
            let mut base = function[load].args[0];
            while function[base].op == Add.into() && function[function[base].args[1]].op.floats() {
                base = function[base].args[0];
            }
            let index = counters.iter().position(|counter| counter.param == base)?;
            let start = self.affines.of(counters[index].init);
            for &(atom, pitch) in start.terms.iter().filter(|term| self.varies(term.0)) {
                pitches[index] = Some(pitch);
                rows.push((atom, pitch, counters[index].step));
            }
        }
        // A word that the lanes share costs nothing now, but as much as any other once they lag.
        let &(row, pitch, step) = rows.first().filter(|_| 2 * rows.len() >= loads.len())?;
        let step = (function.constant(step)? as i32).unsigned_abs();

        let first_row = match row {
            _ if repeat.kind == LoopKind::Rest || rows.iter().any(|each| each.0 != row) => {
                return None;
            }
            Atom::Id(Id::Global, Axis::X) => self.ids.first_x,
            Atom::Opaque(value) => coordinate_ends(function, value)?[0],
            _ => return None,
        };
        let iterations_per_line = LINE_BYTES.checked_div(step).filter(|&count| count > 0)?;
        let trips = self.affines.trips(repeat).filter(|trips| trips.exact)?;
        let keeps_order = folds(function, repeat, &self.uses).is_none();

        // Rows this far apart, in a cache, lag one another by a line.
        let period = e.calc(Or, pitch, WAY_BYTES);
        let period = e.calc(And, period, e.calc(Sub, 0, period));
        let zeros = |value| e.op(LeadingZeros, e.ty(value), &[value]);
        let shift = e.calc(Sub, zeros(period), WAY_BYTES.leading_zeros());
        let mut mask = e.calc(Sub, e.calc(UDiv, period, LINE_BYTES / 2), 1);
        let lines = e.calc(UDiv, trips.count, iterations_per_line);
        if !keeps_order {
            mask = e.calc(And, mask, e.calc(UShr, i32::MAX, zeros(e.calc(Or, lines, 1))));
        }
        let is_crowded = e.all([
            trips.valid,
            crowds_the_caches(e, pitch),
            e.calc(ULt, e.calc(UDiv, mask, LONGEST_WAIT), lines),
            e.calc(ULt, trips.count, 1 << 30),
        ]);
        (e.constant(is_crowded) != Some(0)).then_some(RowWalk {
            counters,
            pitches,
            row,
            first_row,
            is_crowded,
            trips: trips.count,
            shift,
            mask,
            iterations_per_line,
            keeps_order,
        })
    }

    fn varies(&self, atom: Atom) -> bool {
        match atom {
            Atom::Id(_, axis) => axis == Axis::X || !self.ids.is_linear,
            Atom::Iteration(_) => false,
            Atom::Opaque(value) => !self.uniformity.is_uniform(value),
        }
    }
}

/// The loads of a body that does nothing but load what no one writes, and compute.
fn loads(function: &Function, body: &Body) -> Option<Vec<Value>> {
    let mut loads = Vec::new();
    for node in &body.nodes {
        let &Node::Inst(value) = node else { return None };
        let op = function[value].op;
        if op == Op::Fetch || op.region().is_some_and(|region| function.is_read_only(region)) {
            loads.push(value);
        } else if !op.is_pure() {
            return None;
        }
    }
    Some(loads)
}

impl RowWalk {
    fn lagging(&self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let starts = rewriter.values(&repeat.inits);
        let steps: Vec<_> = self.counters.iter().map(|it| rewriter.value(it.step)).collect();
        let row = match self.row.opaque() {
            Some(value) => rewriter.value(value),
            None => rewriter.new.id(Id::Global, Axis::X),
        };
        let b = &mut rewriter.new;
        let [shift, mask, trips, first_row] =
            [self.shift, self.mask, self.trips, self.first_row].map(|expr| b.launch(expr));
        let lines = b.op(UShr, &[row, shift]);
        let lines = b.and(lines, mask);
        let (mut first, mut rounds) =
            (b.op_with(Mul, lines, self.iterations_per_line.into()), self.trips);
        if self.keeps_order {
            first = b.op_with(Mul, first, -1);
            rounds = b.cpu().scale(self.mask, self.iterations_per_line, rounds);
        }
        let (mut inits, mut resting, later_rows) =
            (starts.clone(), starts.clone(), b.sub(row, first_row));
        for ((counter, &step), pitch) in self.counters.iter().zip(&steps).zip(&self.pitches) {
            inits[counter.index] = b.scaled(first, step, starts[counter.index]);
            if let Some(pitch) = pitch.map(|pitch| b.launch(pitch)) {
                let distance = b.mul(later_rows, pitch);
                resting[counter.index] = b.sub(starts[counter.index], distance);
            }
        }
        inits.extend([first, b.launch(rounds)]);

        let open = b.begin_loop(inits);
        let [ref carried @ .., iteration, left] = open.params[..] else {
            unreachable!("two were added");
        };
        let (on, mut seen) = (b.op(ULt, &[iteration, trips]), carried.to_vec());
        for counter in self.counters.iter().filter(|_| self.keeps_order) {
            seen[counter.index] = b.select(on, carried[counter.index], resting[counter.index]);
        }
        rewriter.bind_all(&repeat.params, &seen);
        let (mut yields, b) = (rewriter.inline(&mut (), &repeat.body), &mut rewriter.new);
        let (mut next, left) = (b.op_with(Add, iteration, 1), b.op_with(Add, left, -1));
        if self.keeps_order {
            for (new, &old) in yields.iter_mut().zip(carried) {
                *new = b.select(on, *new, old);
            }
            for (counter, &step) in self.counters.iter().zip(&steps) {
                yields[counter.index] = b.add(carried[counter.index], step);
            }
        } else {
            let (wraps, zero) = (b.op(Eq, &[next, trips]), b.int(0));
            next = b.select(wraps, zero, next);
            for Counter { index, .. } in &self.counters {
                yields[*index] = b.select(wraps, starts[*index], yields[*index]);
            }
        }
        yields.extend([next, left]);
        let again = b.op_with(Ne, left, 0);
        let mut results = b.end_loop(open, yields, again, LoopKind::ROLLED);
        results.truncate(starts.len());
        for (counter, &step) in self.counters.iter().zip(&steps) {
            results[counter.index] = b.scaled(trips, step, starts[counter.index]);
        }
        results
    }
}
