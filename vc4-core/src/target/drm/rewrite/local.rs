//! Replaces each load of local memory by what was stored there, computed again for the item that
//! stored it.
//!
//! ```text
//! store tile + l, a[g]; barrier; x = load tile + l + 1    =>    x = a[g + 1]
//! ```
//!
//! A staged tile then becomes plain loads. Rounds that update the memory, as a tree reduction or a
//! scan makes, fuse into one expression in the source's order. That doubles with each round, so
//! every few rounds the words that are still wanted are *saved* to scratch memory.
//!
//! Needs: one width for each region, and no barrier under a condition or in a short loop.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::locate::{self, AddressTerm, emit, form_of};
use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::conditions::facts_on;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::loops::{LoopId, counters};
use crate::analysis::overlap::{distance, moves};
use crate::analysis::sites::{Scope, Site, sites};
use crate::analysis::uniformity::{Uniformity, written_regions};
use crate::analysis::uses::{can_repeat, for_each_inst};
use crate::ir::ScalarOp::{Add, Eq, Mul, Ne, SMax, SMin, ULt};
use crate::ir::words::as_loaded;
use crate::ir::{
    Access, Axis, Builder, Expr, Function, Id, Memory, Node, Op, Region, Rewrite, Rewriter, Scalar,
    Type, Value, for_each_node, polynomial,
};
use crate::stages::guards::compared;
use crate::target::drm::scratch::Slices;

/// The rounds that fuse: sixteen words of a tree.
const FUSED_ROUNDS: u32 = 4;
/// The most values that one load, and all of them together, may come to before they are optimised.
const MAX_VALUES_OF_A_LOAD: usize = 6_000;
const MAX_VALUES: usize = 40_000;

/// `None` if there is no local memory, or some of it cannot be forwarded.
pub fn forward_local_stores(function: &Function) -> Option<Function> {
    let all = sites(function);
    let has_atomics =
        |region| all.iter().any(|site| site.region == region && matches!(site.op, Op::Atomic(..)));
    let own: Vec<_> = all
        .iter()
        .filter(|site| function.is_local(site.region) && !has_atomics(site.region))
        .collect();
    let first_load = own.iter().position(|site| site.is_load())?;
    let survey = Survey::of(function, &own, first_load)?;
    // If the first stores cannot be computed again, as when they follow a loop, they stay.
    let has_rounds = own[first_load..].iter().any(|site| !site.is_load());
    [0].into_iter().chain(has_rounds.then_some(first_load)).find_map(|kept| {
        let (whole, wanted) = survey.forward(kept, BTreeMap::new())?;
        if wanted.is_empty() { Some(whole) } else { Some(survey.forward(kept, wanted)?.0) }
    })
}

/// The bytes that later rounds want of a region as it is saved at a barrier, if the launch knows them.
type Wanted = BTreeMap<(Value, Region), Option<Expr>>;

struct Survey<'a> {
    function: &'a Function,
    /// The accesses to the regions that are forwarded.
    sites: &'a [&'a Site<'a>],
    places: SecondaryMap<Value, Option<usize>>,
    /// How many scopes enclose them all. The innermost of those is their *home*.
    depth: usize,
    /// The barriers at which the memory is saved, each with how many of the sites come before it.
    saves: Vec<(Value, usize)>,
    /// What the group shares, and is defined where all of the home can use it.
    at_hand: EntitySet<Value>,
    written: EntitySet<Region>,
    dependencies: Dependencies<'a>,
}

impl<'a> Survey<'a> {
    fn of(function: &'a Function, sites: &'a [&'a Site<'a>], first_load: usize) -> Option<Self> {
        // The whole group must enter the home together, or some storer might never get there.
        let same = Uniformity::in_group(function);
        let shared = |site: &&Site| {
            let pairs = site.path.iter().zip(&sites[0].path);
            pairs.take_while(|(a, b)| a == b && same.is_uniform(a.condition())).count()
        };
        let depth = sites.iter().map(shared).min()?;
        let path = &sites[0].path[..depth];
        let outer_loops = path.iter().filter_map(|scope| scope.as_loop()).count();
        let feeds_back = |load: &&Site| {
            load.is_load()
                && sites
                    .iter()
                    .any(|it| !it.is_load() && it.shared_loops(load).count() > outer_loops)
        };
        if sites.iter().any(feeds_back) || stores_may_overtake(function, sites, outer_loops) {
            return None;
        }
        let mut bodies = vec![function.nodes()];
        bodies.extend(path.iter().map(|scope| &scope.body().nodes[..]));
        let (mut at_hand, mut places) = (EntitySet::new(), SecondaryMap::new());
        let params = sites[0].loops().take(outer_loops).flat_map(|it| &it.params);
        let defined =
            bodies.iter().flat_map(|nodes| nodes.iter().flat_map(Node::results)).chain(params);
        at_hand.extend(defined.copied().filter(|&value| same.is_uniform(value)));
        sites.iter().enumerate().for_each(|(place, site)| places[site.value] = Some(place));

        // A round ends at the first barrier after a store that follows a load.
        let (mut saves, mut seen, mut rounds, mut has_stored) = (Vec::new(), 0, 0, false);
        for node in bodies[depth] {
            for_each_node(std::slice::from_ref(node), &mut |node| {
                if let Some(place) = node.results().first().and_then(|&value| places[value]) {
                    (seen, has_stored) =
                        (place + 1, has_stored || place > first_load && !sites[place].is_load());
                }
            });
            if let Node::Inst(barrier) = *node
                && function[barrier].op == Op::Barrier
                && std::mem::take(&mut has_stored)
            {
                rounds += 1;
                let has_more = sites[seen..].iter().any(|site| !site.is_load());
                saves.extend((rounds % FUSED_ROUNDS == 0 && has_more).then_some((barrier, seen)));
            }
        }
        let (written, dependencies) = (written_regions(function), Dependencies::of(function));
        let survey = Self { function, sites, places, depth, saves, at_hand, written, dependencies };
        survey.leaves_nothing_stale(first_load).then_some(survey)
    }

    /// In a loop, whether each iteration's first stores cover all that an earlier iteration stored.
    fn leaves_nothing_stale(&self, first_load: usize) -> bool {
        let home_loops: Vec<_> =
            self.sites[0].path[..self.depth].iter().filter_map(|scope| scope.as_loop()).collect();
        let Some(changing) = self.sites[0].loop_values().next().filter(|_| !home_loops.is_empty())
        else {
            return true;
        };
        let (function, mut affines) = (self.function, Affines::new(self.function));
        let (first, later) = self.sites.split_at(first_load);
        let is_steady = |site: &&Site| {
            let deciding =
                site.path[self.depth..].iter().map(|scope| scope.condition()).chain([site.address]);
            !self.dependencies.reach(deciding, |_| false).iter().any(|value| {
                home_loops.iter().any(|repeat| repeat.params.contains(&value))
                    || function[value].op.region().is_some() && changing.contains(value)
            })
        };
        let mut is_covered = |site: &&Site| {
            let mut covering =
                first.iter().filter(|it| it.region == site.region && it.path.len() == self.depth);
            let address = affines.of(site.address);
            !moves(&address, changing) && covering.any(|it| affines.of(it.address) == address)
        };
        first.iter().all(is_steady)
            && later.iter().filter(|site| !site.is_load()).all(&mut is_covered)
    }

    /// What the kernel still needs once the stores after the first `kept` sites are gone.
    fn live(&self, kept: usize) -> EntitySet<Value> {
        let function = self.function;
        let stays = |value: Value| {
            function[value].op.has_effect() && self.places[value].is_none_or(|place| place < kept)
        };
        let mut roots: Vec<_> = self.at_hand.iter().collect();
        for_each_node(function.nodes(), &mut |node| {
            let mut has_effect = matches!(node, Node::Loop(_));
            for_each_inst(std::slice::from_ref(node), |value| has_effect |= stays(value));
            match node {
                Node::Inst(value) if has_effect => roots.extend(&function[*value].args),
                _ if has_effect => roots.extend(node.condition()),
                _ => {}
            }
        });
        self.dependencies.reach(roots, |_| false)
    }

    /// Leaves the first `kept` sites as they are. Also gives what was wanted of each save.
    fn forward(&self, kept: usize, sizes: Wanted) -> Option<(Function, Wanted)> {
        let mut pass = ForwardLocal {
            survey: self,
            kept,
            sizes,
            wanted: BTreeMap::new(),
            saved: BTreeMap::new(),
            affines: Affines::new(self.function),
            words: FxHashMap::default(),
            values: FxHashMap::default(),
            live: self.live(kept),
            limit: 0,
            has_failed: false,
        };
        let mut rewriter = Rewriter::new(self.function);
        rewriter.nodes(&mut pass, self.function.nodes());
        (!pass.has_failed).then(|| (rewriter.new.finish(), pass.wanted))
    }
}

/// Whether a store may overwrite what a later one in the source stored in an earlier iteration.
/// Those that lie in one cell, as a vector's components do, cannot.
fn stores_may_overtake(function: &Function, sites: &[&Site], outer_loops: usize) -> bool {
    let (e, mut affines) = (&function.expressions, Affines::new(function));
    let stores = || sites.iter().filter(|site| !site.is_load());
    let mut pairs = stores().flat_map(|a| stores().map(move |b| (a, b))).filter(|(a, b)| {
        a.number < b.number && a.region == b.region && a.shared_loops(b).count() > outer_loops
    });
    pairs.any(|(a, b)| {
        let [first, second] = [a, b].map(|site| affines.of(site.address));
        let pitches = first.terms.iter().filter_map(|term| e.known(term.1));
        let cell = pitches.map(i32::unsigned_abs).min().unwrap_or(a.bytes);
        distance(e, &first, &second).is_none_or(|apart| apart.unsigned_abs() >= cell)
    })
}

/// An item of the group, by its local ids, and an iteration of the loop around its store, if there is one.
type Storer = Vec<(Atom, Affine)>;

struct ForwardLocal<'a> {
    survey: &'a Survey<'a>,
    kept: usize,
    sizes: Wanted,
    wanted: Wanted,
    saved: BTreeMap<(Value, Region), Slices>,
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
            let (length, b) = (function.region_length(region), &mut rewriter.new);
            let wanted = self.sizes.get(&(barrier, region)).copied().flatten();
            let count =
                e.div_ceil(wanted.map_or(length, |wanted| e.calc(SMin, wanted, length)), bytes);
            let count = e.calc(SMax, count, 1);
            let slices = Slices::declare(
                b,
                &function.regions[region].name,
                Id::Group,
                e.calc(Mul, count, bytes),
            );
            let element = b.begin_counted();
            let offset = b.op_with(Mul, element.index, bytes.into());
            self.start(b);
            let word =
                self.word(rewriter, region, before, bytes, &form_of(&rewriter.new, offset))?;
            let b = &mut rewriter.new;
            let at = slices.address(b, offset);
            b.effect(
                Op::Store(Memory { region: Some(slices.region), access: Access::unsigned(bytes) }),
                &[at, word],
            );
            b.end_counted(element, count);
            saved.push(((barrier, region), slices));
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
                let is_first = !(0..place).any(|earlier| is_store(&earlier));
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

    /// A word that was saved at a barrier, or else that a kept store left.
    fn loaded_word(
        &mut self,
        b: &mut Builder,
        region: Region,
        save: Option<Value>,
        bytes: u32,
        address: &Affine,
    ) -> Value {
        let (e, mut at, mut from) = (&self.survey.function.expressions, emit(b, address), region);
        if let Some(barrier) = save {
            let end = address.as_launch().map(|start| e.calc(Add, start, bytes));
            let wanted = self.wanted.entry((barrier, region)).or_insert(end);
            *wanted = wanted.zip(end).map(|(a, b)| e.calc(SMax, a, b));
            let slices = self.saved[&(barrier, region)];
            (at, from) = (slices.address(b, at), slices.region);
        } else if self.kept == 0 {
            return b.int(0);
        }
        b.inst(
            Op::Load(Memory { region: Some(from), access: Access::unsigned(bytes) }),
            Type::I32,
            &[at],
        )
    }

    /// What a store puts at an address and whether it does, unless it plainly does not.
    fn stored(
        &mut self,
        rewriter: &mut Rewriter,
        store: &Site,
        address: &Affine,
        is_first: bool,
    ) -> Option<Option<[Value; 2]>> {
        let (function, e, inner) = (
            self.survey.function,
            &self.survey.function.expressions,
            &store.path[self.survey.depth..],
        );
        let terms = self.terms(store, is_first)?;
        let (mut storer, pinned) = self.pinned(store, &terms)?;
        storer.extend(terms.iter().map(|term| (term.atom, Affine::launch(e.int(0)))));
        storer.sort_by_key(|each| each.0);
        let start = self.value(rewriter, store.address, &storer)?;
        let b = &mut rewriter.new;
        let rest = address.minus(&form_of(b, start), e);
        let Some((solution, mut hit)) = locate::solve(b, &terms, rest, store.bytes) else {
            return Some(None);
        };
        for (atom, form) in solution {
            storer.iter_mut().filter(|each| each.0 == atom).for_each(|each| each.1 = form.clone());
        }
        let exists = b.launch(pinned);
        hit = b.and(hit, exists);
        for scope in inner.iter().filter(|_| !is_first) {
            if let Scope::Arm(branch, holds) = *scope {
                let (condition, b) =
                    (self.value(rewriter, branch.condition, &storer)?, &mut rewriter.new);
                let taken = if holds { condition } else { b.not(condition) };
                hit = b.and(hit, taken);
            }
        }
        let word = self.value(rewriter, function[store.value].args[1], &storer)?;
        Some(Some([rewriter.new.bitcast(Scalar::I32, word), hit]))
    }

    /// How a store's address depends on the local ids, and on the one loop that it may be in.
    fn terms(&mut self, store: &Site, is_first: bool) -> Option<Vec<AddressTerm>> {
        let function = self.survey.function;
        let (e, address, mut terms) =
            (&function.expressions, self.affines.of(store.address), Vec::new());
        for &axis in Axis::ALL {
            let parts = [Id::Local, Id::Global].map(|id| address.coefficient(Atom::Id(id, axis)));
            let pitch = parts.into_iter().flatten().reduce(|a, b| polynomial::add(e, a, b));
            let count = function.id_count(Id::Local, axis);
            terms.extend(pitch.filter(|&it| e.known(it) != Some(0)).map(|pitch| AddressTerm {
                atom: Atom::Id(Id::Local, axis),
                pitch,
                count,
            }));
        }
        let mut loops = store.path[self.survey.depth..].iter().filter_map(|scope| scope.as_loop());
        if let Some(repeat) = loops.next() {
            // Only the first store may leave open whether an item gets to an iteration.
            let trips = self
                .affines
                .trips(repeat)
                .filter(|trips| (trips.exact || is_first) && loops.next().is_none())?;
            let atom = Atom::Iteration(LoopId::of(repeat));
            terms.push(AddressTerm {
                atom,
                pitch: address.coefficient(atom)?,
                count: e.pick(trips.valid, trips.count, i32::MAX),
            });
        }
        let is_known = |atom: Atom| match atom {
            Atom::Opaque(value) => self.survey.at_hand.contains(value),
            _ => true,
        };
        address.terms.iter().all(|term| is_known(term.0)).then_some(terms)
    }

    /// The local ids that the address lacks. Each is the one that a guard asks for, or else zero,
    /// if no guard cares. Also gives whether a group has such an item.
    fn pinned(&mut self, store: &Site, terms: &[AddressTerm]) -> Option<(Storer, Expr)> {
        let (function, e) = (self.survey.function, &self.survey.function.expressions);
        let (facts, mut storer, mut exist) =
            (facts_on(function, &store.path[self.survey.depth..]), Vec::new(), Vec::new());
        for &axis in Axis::ALL {
            let atom = Atom::Id(Id::Local, axis);
            if terms.iter().any(|term| term.atom == atom) {
                continue;
            }
            let asked = facts.iter().find_map(|&(condition, holds)| {
                let (op, [id, value]) = compared(function, condition)?;
                let is_equal = op == if holds { Eq } else { Ne };
                function
                    .expression(value)
                    .filter(|_| is_equal && function[id].op == Op::Id(Id::Local, axis))
            });
            let deciding =
                self.survey.dependencies.reach(facts.iter().map(|fact| fact.0), |_| false);
            let cares = deciding.iter().any(|it| matches!(function[it].op, Op::Id(Id::Local | Id::Global, along) if along == axis));
            let position = asked.or((!cares).then(|| e.int(0)))?;
            exist.push(e.calc(ULt, position, function.id_count(Id::Local, axis)));
            storer.push((atom, Affine::launch(position)));
        }
        Some((storer, e.all(exist)))
    }

    /// One of the kernel's values, as another item computes it.
    fn value(&mut self, rewriter: &mut Rewriter, old: Value, storer: &Storer) -> Option<Value> {
        let (survey, key) = (self.survey, (old, storer.clone()));
        let (data, e) = (&survey.function[old], &survey.function.expressions);
        if data.op.floats() || survey.at_hand.contains(old) {
            return Some(rewriter.value(old));
        }
        if let Some(&known) = self.values.get(&key) {
            return Some(known);
        }
        (rewriter.new.function.values.len() < self.limit).then_some(())?;
        let form = |atom| storer.iter().find(|each| each.0 == atom).map(|each| each.1.clone());
        let mut operands = |rewriter: &mut Rewriter| -> Option<Vec<Value>> {
            survey
                .dependencies
                .operands(old)
                .iter()
                .map(|&operand| self.value(rewriter, operand, storer))
                .collect()
        };
        let new = match (data.op, survey.places[old]) {
            (Op::Id(Id::Local, axis), _) => {
                emit(&mut rewriter.new, &form(Atom::Id(Id::Local, axis))?)
            }
            (Op::Id(Id::Global, axis), _) => {
                let (local, own) = (form(Atom::Id(Id::Local, axis))?, Atom::Id(Id::Local, axis));
                // A neighbour is counted from this item, which keeps the global id in the address.
                let first = match local.coefficient(own) {
                    Some(_) => {
                        Affine::atom(Atom::Id(Id::Global, axis), e).minus(&Affine::atom(own, e), e)
                    }
                    None => Affine::atom(Atom::Id(Id::Group, axis), e)
                        .times(survey.function.id_count(Id::Local, axis), e),
                };
                emit(&mut rewriter.new, &first.plus(&local, e))
            }
            (_, Some(place)) => {
                let address = operands(rewriter)?[0];
                self.load(rewriter, place, address)?
            }
            (Op::Param, _) => self.counter(rewriter, old, storer)?,
            (Op::Result, _) if survey.dependencies.operands(old).len() == 3 => {
                let args = operands(rewriter)?;
                rewriter.new.select(args[0], args[1], args[2])
            }
            (op, _) if can_repeat(op, &survey.written) => {
                let args = operands(rewriter)?;
                rewriter.new.inst(op, data.ty, &args)
            }
            _ => return None,
        };
        self.values.insert(key, new);
        Some(new)
    }

    /// A counter of the loop around the store.
    fn counter(&mut self, rewriter: &mut Rewriter, param: Value, storer: &Storer) -> Option<Value> {
        let mut loops = self.survey.sites.iter().flat_map(|site| site.loops());
        let repeat = loops.find(|repeat| repeat.params.contains(&param))?;
        let iteration =
            &storer.iter().find(|each| each.0 == Atom::Iteration(LoopId::of(repeat)))?.1;
        let counter =
            counters(self.survey.function, repeat).into_iter().find(|each| each.param == param)?;
        let (init, step) =
            (self.value(rewriter, counter.init, storer)?, rewriter.value(counter.step));
        let b = &mut rewriter.new;
        let iteration = emit(b, iteration);
        Some(b.scaled(iteration, step, init))
    }
}
