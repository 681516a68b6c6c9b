//! Hands an item's stores to its own later loads as values, since a shader cannot read them back.
//!
//! ```text
//! store p, x           store p, x
//! y = load q     =>    y = select p == q, x, (load q)
//! ```
//!
//! Needs: one width for each region, and [`Hazards::conditions`] true.
//! Leaves: every load reads its region as it was before the launch, so only stores join one
//! output to another. The stores stay where they were.
//!
//! What a loop of moving stores leaves is too much for registers. A load after such a loop starts a
//! new *epoch*: from there on the buffer goes by a new region, which the plan fills by running the
//! passes of the old one first.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::hazards::Hazards;
use crate::analysis::affine::{Affine, Affines};
use crate::analysis::overlap::distance;
use crate::analysis::sites::{Scope, Site};
use crate::ir::words::as_loaded;
use crate::ir::{
    Access, Function, If, Loop, Memory, Op, Region, Rewrite, Rewriter, Scalar, ScalarOp, Type,
    Value,
};

/// Also returns each region that it adds, after the one that it succeeds.
pub fn lower_own_stores(
    sites: &[Site],
    hazards: &Hazards,
    affines: &mut Affines,
) -> (Function, Vec<[Region; 2]>) {
    let old = affines.function;
    let mut rewriter = Rewriter::new(old);
    let mut pass = ForwardOwn {
        sites,
        hazards,
        affines,
        places: Vec::new(),
        depth: 0,
        littered: EntitySet::new(),
        current: SecondaryMap::new(),
        epochs: Vec::new(),
    };
    rewriter.nodes(&mut pass, old.nodes());
    (rewriter.new.finish(), pass.epochs)
}

struct ForwardOwn<'a, 'f> {
    sites: &'a [Site<'a>],
    hazards: &'a Hazards,
    affines: &'a mut Affines<'f>,
    /// Those that are `known` agree wherever their addresses do, so their order does not matter.
    places: Vec<Stored>,
    /// How many loops enclose the code at hand.
    depth: usize,
    /// The buffers that a finished loop of moving stores has written in the current epoch.
    littered: EntitySet<Region>,
    current: SecondaryMap<Region, Option<Region>>,
    epochs: Vec<[Region; 2]>,
}

/// A place that the item may have stored to.
#[derive(Clone)]
struct Stored {
    /// Of the epoch.
    region: Region,
    key: Affine,
    /// Its address, the `i32` that it holds, and whether that is known.
    state: [Value; 3],
}

const ADDRESS: usize = 0;
const CONTENTS: usize = 1;
const KNOWN: usize = 2;

impl Stored {
    fn is(&self, other: &Self) -> bool {
        self.region == other.region && self.key == other.key
    }
}

impl Rewrite for ForwardOwn<'_, '_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        let (Op::Load(memory) | Op::Store(memory)) = data.op else {
            return rewriter.copy_inst(value);
        };
        let Some(buffer) = memory.region else {
            return rewriter.copy_inst(value);
        };
        let args = rewriter.args(value);
        if data.ty != Type::VOID {
            self.tidy(rewriter, buffer);
            return self.load(rewriter, value, args[0], memory);
        }
        let region = self.epoch(buffer);
        if self.hazards.seen.contains(value) {
            let key = self.affines.of(data.args[0]);
            let contents = rewriter.new.bitcast(Scalar::I32, args[1]);
            let state = [args[0], contents, rewriter.new.bool(true)];
            self.store(rewriter, Stored { region, key, state });
        }
        rewriter.new.inst(Op::Store(Memory { region: Some(region), ..memory }), data.ty, &args)
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let condition = rewriter.value(branch.condition);
        let before = self.places.clone();
        let mut then = rewriter.body(self, &branch.then);
        let after_then = std::mem::replace(&mut self.places, before);
        let mut otherwise = rewriter.body(self, &branch.otherwise);
        let after_otherwise = self.places.clone();
        let added = after_then.iter().filter(|place| !after_otherwise.iter().any(|p| p.is(place)));
        self.places.extend(added.cloned());

        let (unknown, mut merged) = (unknown(rewriter), Vec::new());
        for (index, place) in self.places.iter().enumerate() {
            let [a, b] = [&after_then, &after_otherwise]
                .map(|arm| arm.iter().find(|p| p.is(place)).map_or(unknown, |p| p.state));
            for part in (0..3).filter(|&part| a[part] != b[part]) {
                merged.push((index, part));
                then.yields.push(a[part]);
                otherwise.yields.push(b[part]);
            }
        }
        let mut results = rewriter.new.push_if(condition, then, otherwise, branch.expected);
        for ((index, part), result) in
            merged.into_iter().zip(results.split_off(branch.results.len()))
        {
            self.places[index].state[part] = result;
        }
        results
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let inside = self.sites.iter().filter(|site| site.path.contains(&Scope::Loop(repeat)));
        let (loads, stores): (Vec<&Site>, Vec<&Site>) = inside.partition(|site| site.is_load());
        for load in &loads {
            self.tidy(rewriter, load.region);
        }
        let (mut changed, mut littered) = (EntitySet::new(), Vec::new());
        for store in stores {
            let mut depths = self.hazards.moving_depths.iter();
            let Some(&(_, depth)) = depths.find(|each| each.0 == store.value) else { continue };
            changed.insert(self.epoch(store.region));
            if depth > self.depth {
                littered.push(store.region);
            } else {
                self.reserve(rewriter, store);
            }
        }
        let count = self.places.len();
        let carried: Vec<usize> =
            (0..count).filter(|&k| changed.contains(self.places[k].region)).collect();
        let states = |pass: &Self| -> Vec<Value> {
            carried.iter().flat_map(|&k| pass.places[k].state).collect()
        };
        let adopt = |pass: &mut Self, values: &[Value]| {
            for (&k, state) in carried.iter().zip(values[repeat.params.len()..].chunks(3)) {
                pass.places[k].state.copy_from_slice(state);
            }
        };

        let open = rewriter.open_loop(repeat, &states(self));
        let before = self.places.clone();
        adopt(self, &open.params);
        self.depth += 1;
        let yields = rewriter.inline(self, &repeat.body);
        self.depth -= 1;
        let mut results = rewriter.close_loop(repeat, open, [yields, states(self)].concat());
        self.places = before;
        adopt(self, &results);
        if self.depth == 0 {
            self.littered.extend(littered);
        }
        results.truncate(repeat.results.len());
        results
    }
}

impl ForwardOwn<'_, '_> {
    fn epoch(&self, buffer: Region) -> Region {
        self.current[buffer].unwrap_or(buffer)
    }

    /// Starts a new epoch of a buffer that is about to be loaded, if the places do not tell all.
    fn tidy(&mut self, rewriter: &mut Rewriter, buffer: Region) {
        if self.littered.remove(buffer) && self.hazards.reread.contains(buffer) {
            let regions = &mut rewriter.new.function.regions;
            let next = regions.push(regions[buffer].clone());
            self.epochs.push([self.epoch(buffer), next]);
            self.current[buffer] = Some(next);
        }
    }

    /// The load `value`, from the new `address`.
    fn load(
        &mut self,
        rewriter: &mut Rewriter,
        value: Value,
        address: Value,
        memory: Memory,
    ) -> Value {
        let data = &rewriter.old[value];
        let region = memory.region.map(|buffer| self.epoch(buffer));
        let original =
            rewriter.new.inst(Op::Load(Memory { region, ..memory }), data.ty, &[address]);
        if !self.places.iter().any(|place| Some(place.region) == region) {
            return original;
        }
        let key = self.affines.of(data.args[0]);
        let word = rewriter.new.bitcast(Scalar::I32, original);
        let found = self.lookup(rewriter, region, &key, address, word);
        if found == word {
            original
        } else {
            as_loaded(&mut rewriter.new, found, memory.access, data.ty)
        }
    }

    fn lookup(
        &self,
        rewriter: &mut Rewriter,
        region: Option<Region>,
        key: &Affine,
        address: Value,
        mut word: Value,
    ) -> Value {
        let b = &mut rewriter.new;
        for place in self.places.iter().filter(|place| Some(place.region) == region) {
            let [at, contents, known] = place.state;
            let hit = match distance(&b.function.expressions, key, &place.key) {
                Some(0) if b.function.constant(known) == Some(1) => return contents,
                Some(0) => known,
                Some(_) => continue,
                None => {
                    let same = b.op(ScalarOp::Eq, &[address, at]);
                    b.and(known, same)
                }
            };
            word = b.select(hit, contents, word);
        }
        word
    }

    fn store(&mut self, rewriter: &mut Rewriter, new: Stored) {
        let b = &mut rewriter.new;
        for place in self.places.iter_mut().filter(|place| place.region == new.region) {
            if distance(&b.function.expressions, &new.key, &place.key).is_none() {
                let same = b.op(ScalarOp::Eq, &[new.state[ADDRESS], place.state[ADDRESS]]);
                place.state[CONTENTS] = b.select(same, new.state[CONTENTS], place.state[CONTENTS]);
            }
        }
        match self.places.iter_mut().find(|place| place.is(&new)) {
            Some(place) => place.state = new.state,
            None => self.places.push(new),
        }
    }

    /// Makes a place, ahead of a loop, for a store in it. Where the address is at hand, the place
    /// starts from a load, so that the loop need not ask whether it is known.
    fn reserve(&mut self, rewriter: &mut Rewriter, store: &Site) {
        let (region, key) = (self.epoch(store.region), self.affines.of(store.address));
        let mut place = Stored { region, key, state: unknown(rewriter) };
        if store
            .loop_values()
            .nth(self.depth)
            .is_some_and(|defined| !defined.contains(store.address))
        {
            let access = Access::unsigned(store.bytes);
            let address = rewriter.value(store.address);
            let memory = Memory { region: Some(region), access };
            let original = rewriter.new.inst(Op::Load(memory), Type::I32, &[address]);
            place.state[ADDRESS] = address;
            place.state[CONTENTS] =
                self.lookup(rewriter, Some(region), &place.key, address, original);
            place.state[KNOWN] = rewriter.new.bool(true);
            self.places.retain(|other| self.depth > 0 || !other.is(&place));
        }
        if !self.places.iter().any(|other| other.is(&place)) {
            self.places.push(place);
        }
    }
}

fn unknown(rewriter: &mut Rewriter) -> [Value; 3] {
    let zero = rewriter.new.int(0);
    [zero, zero, rewriter.new.bool(false)]
}
