//! Replaces each load of local memory by what was stored there, computed again for the item that
//! stored it.
//!
//! ```text
//! store tile + l, a[g]; barrier; x = load tile + l + 1    =>    x = a[g + 1]
//! ```
//!
//! A staged tile then becomes plain loads. Rounds that update the memory, as a tree reduction or a
//! scan makes, fuse into one expression in the source's order. That doubles with each round, so
//! every few rounds the words that are still wanted are *saved*.
//!
//! Needs: one width for each region, and no barrier under a condition or in a short loop.

mod locate;
mod saves;
mod storer;
mod survey;

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use self::locate::{form_of, rejoin};
use self::saves::{Elements, Saved};
use self::storer::Storer;
use self::survey::{Survey, split_off_clears};
use super::Together;
use crate::analysis::affine::{Affine, Affines};
use crate::analysis::sites::sites;
use crate::ir::ScalarOp::{Add, SMax, SMin};
use crate::ir::words::as_loaded;
use crate::ir::{
    Access, Builder, Expr, Function, Memory, Op, Region, Rewrite, Rewriter, Type, Value,
};

/// The most values that one load, and all of them together, may come to before they are optimised.
const MAX_VALUES_OF_A_LOAD: usize = 6_000;
const MAX_VALUES: usize = 40_000;

/// Forwards all the local regions at once, or else each one that it can. `None` if there is none.
pub fn forward_local_stores(function: &Function, together: Together) -> Option<Function> {
    let mut regions = Vec::from_iter(function.used_regions());
    regions.retain(|&region| function.is_local(region));
    forward_regions(function, &regions, together).or_else(|| {
        let alone = |done: Option<Function>, &region| {
            forward_regions(done.as_ref().unwrap_or(function), &[region], together).or(done)
        };
        regions.iter().filter(|_| regions.len() > 1).fold(None, alone)
    })
}

fn forward_regions(
    function: &Function,
    regions: &[Region],
    together: Together,
) -> Option<Function> {
    let all = sites(function);
    let has_atomics =
        |region| all.iter().any(|site| site.region == region && matches!(site.op, Op::Atomic(..)));
    let own = all.iter().filter(|site| regions.contains(&site.region) && !has_atomics(site.region));
    let (clears, own) = split_off_clears(function, own.collect());
    let first_load = own.iter().position(|site| site.is_load())?;
    let survey = Survey::of(function, &own, clears, first_load)?;
    // If the first stores cannot be computed again, as when they follow a loop, they stay.
    let has_rounds = own[first_load..].iter().any(|site| !site.is_load());
    [0].into_iter().chain(has_rounds.then_some(first_load)).find_map(|kept| {
        let (whole, wanted) = forward(&survey, together, kept, BTreeMap::new())?;
        if wanted.is_empty() {
            Some(whole)
        } else {
            Some(forward(&survey, together, kept, wanted)?.0)
        }
    })
}

/// The bytes that later rounds want of a region as it is saved at a barrier, if the launch knows them.
type SaveSizes = BTreeMap<(Value, Region), Option<Expr>>;

/// Leaves the first `kept` sites as they are. Also gives what was wanted of each save.
fn forward(
    survey: &Survey,
    together: Together,
    kept: usize,
    sizes: SaveSizes,
) -> Option<(Function, SaveSizes)> {
    let mut pass = ForwardLocal {
        survey,
        together,
        kept,
        sizes,
        wanted: BTreeMap::new(),
        saved: BTreeMap::new(),
        affines: Affines::new(survey.function),
        words: FxHashMap::default(),
        values: FxHashMap::default(),
        live: survey.live(kept),
        limit: 0,
        has_failed: false,
    };
    let mut rewriter = Rewriter::new(survey.function);
    rewriter.nodes(&mut pass, survey.function.nodes());
    (!pass.has_failed).then(|| (rejoin(&rewriter.new.finish()), pass.wanted))
}

struct ForwardLocal<'a> {
    survey: &'a Survey<'a>,
    together: Together,
    kept: usize,
    sizes: SaveSizes,
    wanted: SaveSizes,
    saved: BTreeMap<(Value, Region), Saved>,
    affines: Affines<'a>,
    /// What has been computed for the load in hand.
    words: FxHashMap<(Region, usize, Affine), Value>,
    values: FxHashMap<(Value, Storer), Value>,
    live: EntitySet<Value>,
    /// The load in hand fails when the function has this many values.
    limit: usize,
    has_failed: bool,
}

impl Rewrite for ForwardLocal<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let survey = self.survey;
        let replaced =
            match (survey.places[value], survey.saves.iter().find(|save| save.0 == value)) {
                _ if self.has_failed => None,
                _ if self.kept == 0 && survey.clears.iter().any(|it| it.value == value) => {
                    Some(rewriter.new.int(0))
                }
                (Some(place), _) if place >= self.kept && self.live.contains(value) => {
                    let address = rewriter.value(survey.sites[place].address);
                    self.start(&rewriter.new);
                    self.load(rewriter, place, address)
                }
                (Some(place), _) if place >= self.kept => {
                    let is_load = survey.sites[place].is_load();
                    let ty = if is_load { survey.function.ty(value) } else { Type::I32 };
                    Some(rewriter.new.constant(ty, 0))
                }
                (_, Some(&(barrier, before))) => self.save(rewriter, barrier, before),
                _ => return rewriter.copy_inst(value),
            };
        self.has_failed |= replaced.is_none();
        replaced.unwrap_or_else(|| rewriter.copy_inst(value))
    }
}

impl ForwardLocal<'_> {
    fn start(&mut self, b: &Builder) {
        self.limit = MAX_VALUES.min(b.function.values.len() + MAX_VALUES_OF_A_LOAD);
        self.words.clear();
        self.values.clear();
    }

    fn save(&mut self, rewriter: &mut Rewriter, barrier: Value, before: usize) -> Option<Value> {
        let (function, e) = (self.survey.function, &self.survey.function.expressions);
        let later = self.survey.sites[before..].iter().filter(|site| site.is_load());
        let widths: BTreeMap<_, _> = later.map(|site| (site.region, site.bytes)).collect();
        let mut saved = Vec::new();
        for (region, bytes) in widths {
            let (length, wanted) =
                (function.region_length(region), self.sizes.get(&(barrier, region)));
            let length = wanted.copied().flatten().map_or(length, |it| e.calc(SMin, it, length));
            let count = e.calc(SMax, e.div_ceil(length, bytes), 1);
            let elements = Elements { name: &function.regions[region].name, count, bytes };
            // The first time round only finds out how much is wanted.
            if !self.sizes.is_empty()
                && !elements.are_worth_saving(&mut rewriter.new, self.together)
            {
                return None;
            }
            let place = elements.save(rewriter, self.together, &mut |rewriter, offset| {
                self.start(&rewriter.new);
                self.word(rewriter, region, before, bytes, &form_of(&rewriter.new, offset))
            })?;
            saved.push(((barrier, region), place));
        }
        self.saved.extend(saved);
        Some(rewriter.copy_inst(barrier))
    }

    fn load(&mut self, rewriter: &mut Rewriter, place: usize, address: Value) -> Option<Value> {
        let site = self.survey.sites[place];
        let Op::Load(memory) = site.op else { return None };
        let word =
            self.word(rewriter, site.region, place, site.bytes, &form_of(&rewriter.new, address))?;
        Some(as_loaded(&mut rewriter.new, word, memory.access, self.survey.function.ty(site.value)))
    }

    /// The `i32` at an address, once the first `before` sites have run.
    fn word(
        &mut self,
        rewriter: &mut Rewriter,
        region: Region,
        before: usize,
        bytes: u32,
        address: &Affine,
    ) -> Option<Value> {
        let survey = self.survey;
        let save = survey
            .saves
            .iter()
            .rfind(|save| save.1 <= before && self.saved.contains_key(&(save.0, region)));
        let since = save.map_or(self.kept, |save| save.1);
        let is_store =
            |&place: &usize| survey.sites[place].region == region && !survey.sites[place].is_load();
        let latest = (since..before).rfind(is_store);
        let key = (region, latest.map_or(since, |place| place + 1), address.clone());
        if let Some(&known) = self.words.get(&key) {
            return Some(known);
        }
        let word = match latest {
            None => {
                self.loaded_word(&mut rewriter.new, region, save.map(|save| save.0), bytes, address)
            }
            Some(place) if survey.sites[place].bytes != bytes => return None,
            Some(place) => {
                // What no store has reached is undefined, so the first store need not ask.
                let is_first = !survey.is_cleared(region)
                    && (0..place).filter(is_store).all(|earlier| self.overwrites(place, earlier));
                match self.stored(rewriter, survey.sites[place], address, is_first)? {
                    Some([word, _]) if is_first => word,
                    Some([word, hit]) => {
                        let older = self.word(rewriter, region, place, bytes, address)?;
                        rewriter.new.select(hit, word, older)
                    }
                    None => self.word(rewriter, region, place, bytes, address)?,
                }
            }
        };
        self.words.insert(key, word);
        Some(word)
    }

    /// Whether every item makes a store, at the very place of an earlier one.
    fn overwrites(&mut self, later: usize, earlier: usize) -> bool {
        let [later, earlier] = [later, earlier].map(|place| self.survey.sites[place]);
        later.path.len() == self.survey.depth
            && later.bytes == earlier.bytes
            && self.affines.of(later.address) == self.affines.of(earlier.address)
    }

    /// A word that was saved at a barrier, or else that a kept store left.
    fn loaded_word(
        &mut self,
        b: &mut Builder,
        region: Region,
        save: Option<Value>,
        bytes: u32,
        address: &Affine,
    ) -> Value {
        let (e, mut at) = (&self.survey.function.expressions, address.emit(b));
        let mut memory = Memory { region: Some(region), access: Access::unsigned(bytes) };
        if let Some(barrier) = save {
            let end = address.as_launch().map(|start| e.calc(Add, start, bytes));
            let wanted = self.wanted.entry((barrier, region)).or_insert(end);
            *wanted = wanted.zip(end).map(|(a, b)| e.calc(SMax, a, b));
            (memory, at) = self.saved[&(barrier, region)].place(b, at, bytes);
        } else if self.kept == 0 {
            return if self.survey.is_cleared(region) { b.int(0) } else { b.undefined(Type::I32) };
        }
        b.inst(Op::Load(memory), Type::I32, &[at])
    }
}
