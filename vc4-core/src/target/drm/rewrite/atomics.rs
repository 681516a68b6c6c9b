//! Turns atomics whose results are unused into folds: each bin looks for the items that update it.
//!
//! ```text
//! atomic.add bins + k(i), v(i)
//!   =>   for c, bin { partial[c][bin] = sum of v(i), for chunk c's items with k(i) == bin }
//!        for bin { bins[bin] += sum of partial[c][bin] }
//! ```
//!
//! The work is that of the items times the bins, so it suits a fixed place or a few hundred bins.
//! Local memory takes one step, in which each group is a chunk.

use std::collections::BTreeMap;

use crate::analysis::atomics::{Updates, updated_regions, used_atomics};
use crate::analysis::ranges::Ranges;
use crate::analysis::sites::{Site, sites};
use crate::cost::PARKING;
use crate::cost::size::cost;
use crate::ir::ScalarOp::*;
use crate::ir::words::{WORD_BYTES, extract};
use crate::ir::{
    Access, AsItem, AtomicOp, Builder, Expr, Function, Id, Ids, LoopKind, Memory, Op, Region,
    Rewrite, Rewriter, ScalarOp, Type, Unroll, Value, Variable, WithoutEffects, rewrite,
};
use crate::lower::variables::lower_variables;
use crate::opt::without_dead_code;
use crate::stages::scratch::{self, Slices};
use crate::target::drm::shares::Shares;
use crate::target::drm::watchdog::affordable_rounds;

const MAX_BINS: u32 = 1024;
/// Each fixed place takes two passes.
const MAX_FOLDS: usize = 8;
/// The first step is spread over at least this many pixels, and a pixel folds at most this many items.
const LEAST_PIXELS: u32 = 768;
const MAX_CHUNK_ITEMS: u32 = 2048;
/// Long items make shorter chunks, but no more than this many, for one pixel folds them all.
const MAX_CHUNKS: u32 = 8192;

/// Atomics that fold together.
struct AtomicFold {
    region: Region,
    op: ScalarOp,
    atomics: Vec<Value>,
    bins: Bins,
    /// The most that one item can add to a bin, if the atomics only count.
    most_counted: Option<u32>,
}

#[derive(Clone, Copy)]
enum Bins {
    /// One, at this address.
    Fixed(Expr),
    /// This many, from the region's start.
    Table(Expr),
    /// The words of each group's slice.
    OfGroup(Slices),
}

/// The stages that take this one's place, in order. `None` if it has no atomics that fold.
pub fn fold_atomics(stage: &Function, moved: &[Slices], may_assume: bool) -> Option<Vec<Function>> {
    let folds = find(stage, moved)?;
    let (mut frame, mut stages) = (stage.without_code(), Vec::new());
    for fold in &folds {
        let item = Updater::of(stage, fold, &mut frame, &mut stages);
        let (first, bins) = match fold.bins {
            Bins::OfGroup(slices) => {
                stages.push(fold.in_groups(&item, slices, &frame));
                continue;
            }
            Bins::Fixed(address) => (address, frame.expressions.int(1)),
            Bins::Table(bins) => (frame.expressions.int(0), bins),
        };
        let shares = Shares::of(&item.function, &mut frame, may_assume);
        stages.extend(fold.in_two_steps(&item, shares, [first, bins], &mut frame));
    }
    let folded: Vec<_> = folds.into_iter().flat_map(|fold| fold.atomics).collect();
    stages.push(rewrite(
        stage,
        &mut ReplaceAtomics { atomics: &folded, rest: &mut (), each: &mut |_, _, _| {} },
    ));
    Some(stages)
}

fn find(stage: &Function, moved: &[Slices]) -> Option<Vec<AtomicFold>> {
    let sites = sites(stage);
    let mut by_region: BTreeMap<Region, Vec<&Site>> = BTreeMap::new();
    sites.iter().for_each(|site| by_region.entry(site.region).or_default().push(site));
    by_region.values().flatten().find(|site| matches!(site.op, Op::Atomic(..)))?;
    // A fold runs the item without its stores.
    let reads_back = |own: &Vec<&Site>| {
        own.iter().any(|load| {
            load.is_load() && own.iter().any(|it| !it.is_load() && it.may_precede(load))
        })
    };
    if by_region.values().any(reads_back) || !used_atomics(stage).is_empty() {
        return None;
    }

    let ranges = Ranges::of(stage);
    let folds_of = |(region, updates): (Region, Updates)| {
        let own = &by_region[&region];
        let fold = |sites: &[&Site], op, bins| {
            let counted = |site: &&Site| {
                let step = stage.constant(stage[site.value].args[1])?;
                (op == Add && site.loops().next().is_none()).then_some(step)
            };
            let most_counted = sites.iter().map(counted).sum::<Option<u64>>();
            let most_counted =
                most_counted.filter(|most| (1..=16).contains(most)).map(|most| most as u32);
            AtomicFold {
                region,
                op,
                atomics: sites.iter().map(|site| site.value).collect(),
                bins,
                most_counted,
            }
        };

        // A few places that the launch knows get a fold each.
        if updates.has_fixed_places {
            let mut places = BTreeMap::new();
            for (&site, &(_, op)) in own.iter().zip(&updates.atomics) {
                places
                    .entry(stage.expression(site.address)?)
                    .or_insert((op, Vec::new()))
                    .1
                    .push(site);
            }
            if places.len() <= MAX_FOLDS {
                return Some(
                    places
                        .iter()
                        .map(|(&at, (op, sites))| fold(sites, *op, Bins::Fixed(at)))
                        .collect(),
                );
            }
        }

        // Otherwise one fold has a bin for each word that they may reach.
        let bins = match moved.iter().find(|slices| slices.region == region) {
            Some(&slices) => Bins::OfGroup(slices),
            None => {
                let (e, last) =
                    (&stage.expressions, own.iter().map(|site| ranges[site.address].max).max()?);
                let words = e.calc(UDiv, stage.region_length(region), WORD_BYTES);
                Bins::Table(e.calc(SMax, e.calc(SMin, words, last / WORD_BYTES as i32 + 1), 1))
            }
        };
        Some(vec![fold(own, updates.only_op?, bins)])
    };
    let folds: Vec<AtomicFold> =
        updated_regions(stage).into_iter().filter_map(folds_of).flatten().collect();
    (!folds.is_empty()).then_some(folds)
}

/// Code that makes a fold's atomics, and nothing else.
struct Updater {
    function: Function,
    atomics: Vec<Value>,
}

impl Updater {
    /// If each of many bins would run a long item, a stage before notes what the item's atomics do.
    fn of(
        stage: &Function,
        fold: &AtomicFold,
        frame: &mut Function,
        stages: &mut Vec<Function>,
    ) -> Self {
        let mut kept = Vec::new();
        let mut keep = |b: &mut Builder, _, args: [Value; 2]| {
            kept.push(b.inst(Op::Atomic(AtomicOp::Add, Some(fold.region)), Type::I32, &args));
        };
        let only = rewrite(
            stage,
            &mut ReplaceAtomics {
                atomics: &fold.atomics,
                rest: &mut WithoutEffects,
                each: &mut keep,
            },
        );
        let item = Self { function: without_dead_code(only), atomics: kept };
        let is_long =
            cost(&item.function, item.function.nodes()) > PARKING * (1 + item.atomics.len() as u32);
        let in_loops = sites(&item.function)
            .iter()
            .any(|site| !site.is_load() && site.loops().next().is_some());
        if matches!(fold.bins, Bins::Fixed(_)) || !is_long || in_loops {
            return item;
        }
        let (noting, noted) = item.noted(fold.region, frame);
        stages.push(noting);
        noted
    }

    /// The stage that stores each atomic's address and operand, and an item that loads them.
    fn noted(&self, region: Region, frame: &mut Function) -> (Function, Self) {
        let mut b = Builder::new(frame.without_code());
        let bytes = b.cpu().int((2 * self.atomics.len() as u32 * WORD_BYTES) as i32);
        let notes = Slices::declare(&mut b, "operands of atomics", Id::Global, bytes);
        *frame = b.function.without_code();
        // An atomic that the item skips goes nowhere.
        let nowhere = b.int(-1);
        let variables: Vec<[Variable; 2]> =
            self.atomics.iter().map(|_| [(); 2].map(|()| b.variable(Type::I32))).collect();
        variables.iter().flatten().for_each(|&variable| b.set(variable, nowhere));
        let mut note = |b: &mut Builder, index: usize, args: [Value; 2]| {
            variables[index].into_iter().zip(args).for_each(|(variable, arg)| b.set(variable, arg));
        };
        b = self.run(b, &Builder::id, &mut note);
        let mut reader = Builder::new(frame.without_code());
        let word = |b: &mut Builder, index: usize| {
            let offset = b.int((index as u32 * WORD_BYTES) as i32);
            notes.address(b, offset)
        };
        let mut atomics = Vec::new();
        for (index, pair) in variables.iter().enumerate() {
            let args = [0, 1].map(|part| {
                let args = [word(&mut b, 2 * index + part), b.get(pair[part])];
                b.effect(Op::Store(Memory::words(notes.region)), &args);
                let at = word(&mut reader, 2 * index + part);
                reader.inst(Op::Load(Memory::words(notes.region)), Type::I32, &[at])
            });
            atomics.push(reader.inst(Op::Atomic(AtomicOp::Add, Some(region)), Type::I32, &args));
        }
        (lower_variables(b.finish()), Self { function: reader.finish(), atomics })
    }

    /// Appends the item that has these ids, with what `each` makes of each atomic.
    fn run(&self, b: Builder, ids: &Ids, each: &mut EachAtomic) -> Builder {
        let mut rewriter = Rewriter::onto(&self.function, b);
        let rest = &mut ReplaceAtomics { atomics: &self.atomics, rest: &mut WithoutEffects, each };
        rewriter.nodes(&mut AsItem { ids, rest }, self.function.nodes());
        rewriter.new
    }
}

/// Takes an atomic's place in its fold, and its address and operand.
type EachAtomic<'a> = dyn FnMut(&mut Builder, usize, [Value; 2]) + 'a;

struct ReplaceAtomics<'a, 'e> {
    atomics: &'a [Value],
    /// Rewrites the other instructions.
    rest: &'a mut dyn Rewrite,

    each: &'a mut EachAtomic<'e>,
}

impl Rewrite for ReplaceAtomics<'_, '_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let Some(index) = self.atomics.iter().position(|&atomic| atomic == value) else {
            return self.rest.inst(rewriter, value);
        };
        let args = rewriter.args(value);
        (self.each)(&mut rewriter.new, index, [args[0], args[1]]);
        rewriter.new.int(0)
    }
}

fn add_if(b: &mut Builder, op: ScalarOp, total: Variable, hit: Value, operand: Value) {
    let before = b.get(total);
    let after = b.op(op, &[before, operand]);
    let after = b.select(hit, after, before);
    b.set(total, after);
}

impl AtomicFold {
    /// What `round` adds over `count` rounds.
    fn total(
        &self,
        mut b: Builder,
        count: Expr,
        round: impl FnOnce(Builder, Value, Variable) -> Builder,
    ) -> (Builder, Variable) {
        let (total, neutral) = (b.variable(Type::I32), b.int(self.op.identity()));
        b.set(total, neutral);
        let mut rounds = b.begin_counted();
        rounds.kind = LoopKind::Plain(Unroll::Auto);
        b = round(b, rounds.index, total);
        b.end_counted(rounds, count);
        (b, total)
    }

    fn update(&self, b: &mut Builder, address: Value, total: Variable) {
        let total = b.get(total);
        let old = b.inst(Op::Load(Memory::words(self.region)), Type::I32, &[address]);
        let new = b.op(self.op, &[old, total]);
        b.effect(Op::Store(Memory::words(self.region)), &[address, new]);
    }

    fn in_groups(&self, item: &Updater, slices: Slices, frame: &Function) -> Function {
        let (e, mut b) = (&frame.expressions, Builder::new(frame.without_code()));
        let items = frame.group_items();
        let bins = e.calc(SMax, e.calc(UDiv, slices.bytes, WORD_BYTES), 1);
        b.function.assume(e.calc(ULe, bins, MAX_BINS));
        let bin = b.begin_counted();
        let offset = b.op_with(Mul, bin.index, WORD_BYTES.into());
        let address = slices.address(&mut b, offset);
        let (mut b, total) = self.total(b, items, |b, index, total| {
            let id = |b: &mut Builder, id, axis| {
                b.id_from_parts(id, axis, |b, id| match id {
                    Id::Local => b.position(index, id, axis),
                    _ => b.id(id, axis),
                })
            };
            item.run(b, &id, &mut |b, _, [at, operand]| {
                let hit = b.op(Eq, &[at, address]);
                add_if(b, self.op, total, hit, operand);
            })
        });
        self.update(&mut b, address, total);
        b.end_counted(bin, bins);
        lower_variables(b.finish())
    }

    /// For `bins` words from the address `first` on.
    fn in_two_steps(
        &self,
        item: &Updater,
        shares: Shares,
        [first, bins]: [Expr; 2],
        frame: &mut Function,
    ) -> [Function; 2] {
        let (e, is_fixed) = (&frame.expressions.clone(), matches!(self.bins, Bins::Fixed(_)));
        // Counts that stay below 256 take a byte each, so a pixel serves four bins.
        let most_counted = self.most_counted.filter(|_| !is_fixed);
        let per_word = if most_counted.is_some() { WORD_BYTES } else { 1 };
        let (Shares { neighbours, runs, .. }, words) = (shares, e.div_ceil(bins, per_word));
        let affordable =
            e.calc(UMax, affordable_rounds(&item.function), e.div_ceil(e.items(), MAX_CHUNKS));
        let most_items = most_counted.map_or(MAX_CHUNK_ITEMS, |most| u32::from(u8::MAX) / most);
        let most_rounds =
            e.div_ceil(e.calc(UMin, affordable, most_items / neighbours * neighbours), neighbours);
        let chunks = e.calc(
            SMax,
            e.div_ceil(LEAST_PIXELS, words),
            e.div_ceil(e.div_ceil(e.items(), neighbours), most_rounds),
        );
        let chunks = e.calc(SMin, chunks, runs);
        let row_bytes = e.calc(Mul, words, WORD_BYTES);
        let mut b = Builder::new(frame.without_code());
        let bytes = e.narrow(e.calc(Mul, e.wide(chunks), e.wide(row_bytes)));
        let partials = scratch::declare(&mut b, "partial results", bytes);
        *frame = b.function.without_code();
        b.function.assume(e.calc(ULe, bins, MAX_BINS));
        let partial = |b: &mut Builder, chunk: Value, word: Value| {
            let (row_bytes, offset) =
                (b.launch(row_bytes), b.op_with(Mul, word, WORD_BYTES.into()));
            b.scaled(chunk, row_bytes, offset)
        };

        // The first step: each word of each chunk's row folds that chunk's items.
        let (chunk, word) = (b.begin_counted(), b.begin_counted());
        let fold_round = |mut b: Builder, round, is_whole, total| {
            for turn in shares.round(&mut b, chunks, [chunk.index, round], is_whole) {
                let id = |b: &mut Builder, id, axis| turn.id(b, id, axis);
                b = item.run(b, &id, &mut |b, _, [at, mut operand]| {
                    let its_word = b.op_with(UShr, at, (per_word * WORD_BYTES).ilog2().into());
                    let is_here =
                        if is_fixed { b.bool(true) } else { b.op(Eq, &[its_word, word.index]) };
                    if per_word > 1 {
                        let shift = b.op_with(Mul, at, (u8::BITS / WORD_BYTES).into());
                        operand = b.op(Shl, &[operand, shift]);
                    }
                    // Either ALU can add bytes.
                    let (op, hit) = (
                        if per_word > 1 { BytesAdd } else { self.op },
                        b.and(is_here, turn.exists),
                    );
                    add_if(b, op, total, hit, operand);
                });
            }
            b
        };
        let whole_rounds = e.calc(UDiv, runs, chunks);
        let (mut b, total) =
            self.total(b, whole_rounds, |b, round, total| fold_round(b, round, true, total));
        let last_round = b.launch(whole_rounds);
        let mut b = fold_round(b, last_round, false, total);
        let total = b.get(total);
        let at = partial(&mut b, chunk.index, word.index);
        b.effect(Op::Store(Memory::words(partials)), &[at, total]);
        b.end_counted(word, words);
        b.end_counted(chunk, chunks);
        let first_step = lower_variables(b.finish());

        // The second: each bin folds its column into what the memory holds.
        let mut b = Builder::new(frame.without_code());
        let bin = b.begin_counted();
        let (mut b, total) = self.total(b, chunks, |mut b, chunk, total| {
            let word = b.op_with(UDiv, bin.index, per_word.into());
            let at = partial(&mut b, chunk, word);
            let mut part = b.inst(Op::Load(Memory::words(partials)), Type::I32, &[at]);
            if per_word > 1 {
                part = extract(&mut b, part, bin.index, Access::U8);
            }
            let always = b.bool(true);
            add_if(&mut b, self.op, total, always, part);
            b
        });
        let (first, offset) = (b.launch(first), b.op_with(Mul, bin.index, WORD_BYTES.into()));
        let address = b.add(offset, first);
        self.update(&mut b, address, total);
        b.end_counted(bin, bins);
        [first_step, lower_variables(b.finish())]
    }
}
