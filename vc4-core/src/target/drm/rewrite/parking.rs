//! Hands values from one pass of a stage to a later one, through scratch memory.
//!
//! Inside loops, a value has a place for each iteration. That makes those loops axes of both passes.

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::loops::{LoopId, Trips};
use crate::analysis::sites::{Scope, Site};
use crate::ir::ScalarOp::{Add, Mul, SLt};
use crate::ir::words::{WORD_BYTES, from_word, to_word};
use crate::ir::{
    Body, Builder, Function, Id, If, Loop, Memory, Node, Op, Region, Rewrite, Rewriter, Term, Type,
    Value, polynomial,
};
use crate::stages::scratch::Slices;

/// Each place where values are parked takes a pass, and a copy of the stage to compile.
const MAX_PARKINGS: usize = 32;

/// A stage that parks values.
pub struct Parked {
    pub stage: Function,
    /// Each region that it has gained, as it is stored and as it is then loaded.
    pub regions: Vec<[Region; 2]>,
}

/// Applies a rewrite for as long as it finds something to do.
pub fn repeatedly(stage: &Function, step: impl Fn(&Function) -> Option<Parked>) -> Option<Parked> {
    let mut all = step(stage)?;
    for _ in 1..MAX_PARKINGS {
        let Some(Parked { stage, regions }) = step(&all.stage) else { break };
        all.stage = stage;
        all.regions.extend(regions);
    }
    Some(all)
}

/// A body in which values can be parked.
pub struct CountedBody<'a> {
    pub nodes: &'a [Node],
    path: Vec<Scope<'a>>,
    /// Of the loops on the path.
    trips: Vec<Trips>,
}

impl<'a> CountedBody<'a> {
    /// The body inside the first `depth` scopes around a store, if its loops are counted.
    pub fn around(store: &Site<'a>, depth: usize, affines: &mut Affines<'a>) -> Option<Self> {
        let (path, address) = (store.path[..depth].to_vec(), affines.of(store.address));
        // A mere bound may be vast, unless the store's buffer has room for that many iterations.
        let trips = path.iter().filter_map(|scope| scope.as_loop()).map(|repeat| {
            let moves = address.coefficient(Atom::Iteration(LoopId::of(repeat))).is_some();
            affines.trips(repeat).filter(|trips| trips.exact || moves)
        });
        let trips = trips.collect::<Option<_>>()?;
        let nodes = path.last().map_or(affines.function.nodes(), |scope| &scope.body().nodes);
        Some(Self { nodes, path, trips })
    }

    pub fn is_in_a_loop(&self) -> bool {
        !self.trips.is_empty()
    }

    /// Copies the stage, with what `build` appends in the place of this body's nodes.
    pub fn rewrite(
        &self,
        stage: &Function,
        mut build: impl FnMut(&mut Rewriter, &mut Parking),
    ) -> Parked {
        let parking = Parking { trips: &self.trips, iterations: Vec::new(), regions: Vec::new() };
        let mut descent = Descent { path: &self.path, parking, build: &mut build };
        let mut rewriter = Rewriter::new(stage);
        descent.nodes(&mut rewriter, stage.nodes());
        Parked { stage: rewriter.new.finish(), regions: descent.parking.regions }
    }
}

/// Gives out scratch memory at one place in the code.
pub struct Parking<'a> {
    trips: &'a [Trips],
    /// Of the loops around that place.
    iterations: Vec<Value>,
    regions: Vec<[Region; 2]>,
}

impl Parking<'_> {
    /// Room for some words, for each item and iteration.
    pub fn declare(&mut self, b: &mut Builder, name: &str, words: impl Term) -> ParkedWords {
        let e = &b.cpu().clone();
        let mut bytes = polynomial::mul(e, words.expr(e), WORD_BYTES);
        let mut start = b.int(0);
        for (trips, &iteration) in self.trips.iter().zip(&self.iterations).rev() {
            let pitch = b.launch(bytes);
            start = b.scaled(iteration, pitch, start);
            let fits = e.calc(SLt, e.calc(Mul, e.wide(bytes), e.wide(trips.count)), i32::MAX);
            b.function.assume_all([trips.valid, fits]);
            bytes = polynomial::mul(e, bytes, trips.count);
        }
        let slices = Slices::declare(b, name, Id::Global, bytes);
        let loaded_as = b.function.regions.push(b.function.regions[slices.region].clone());
        self.regions.push([slices.region, loaded_as]);
        ParkedWords { slices, loaded_as, start }
    }
}

/// The words of the item and the iterations in hand.
#[derive(Clone, Copy)]
pub struct ParkedWords {
    slices: Slices,
    loaded_as: Region,
    start: Value,
}

impl ParkedWords {
    pub fn store(self, b: &mut Builder, word: Value, value: Value) {
        let args = [self.address(b, word), to_word(b, value)];
        b.effect(Op::Store(Memory::words(self.slices.region)), &args);
    }

    pub fn load(self, b: &mut Builder, word: Value, ty: Type) -> Value {
        let address = self.address(b, word);
        let loaded = b.inst(Op::Load(Memory::words(self.loaded_as)), Type::I32, &[address]);
        from_word(b, loaded, ty)
    }

    fn address(self, b: &mut Builder, word: Value) -> Value {
        let bytes = b.int(WORD_BYTES as i32);
        let offset = b.scaled(word, bytes, self.start);
        self.slices.address(b, offset)
    }
}

/// Follows a path down, and numbers the iterations of its loops.
struct Descent<'a> {
    /// What is left of it.
    path: &'a [Scope<'a>],
    parking: Parking<'a>,
    build: &'a mut dyn FnMut(&mut Rewriter, &mut Parking),
}

impl Descent<'_> {
    fn nodes(&mut self, rewriter: &mut Rewriter, nodes: &[Node]) {
        match self.path {
            [] => (self.build)(rewriter, &mut self.parking),
            _ => rewriter.nodes(self, nodes),
        }
    }

    /// Goes down one scope, and gives what its body yields.
    fn enter(&mut self, rewriter: &mut Rewriter) -> Vec<Value> {
        let (path, span) = (self.path, rewriter.new.span);
        self.path = &path[1..];
        self.nodes(rewriter, &path[0].body().nodes);
        (self.path, rewriter.new.span) = (path, span);
        rewriter.values(&path[0].body().yields)
    }
}

impl Rewrite for Descent<'_> {
    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let condition = rewriter.value(branch.condition);
        let [then, otherwise]: [Body; 2] = [true, false].map(|holds| {
            let arm = Scope::Arm(branch, holds);
            if self.path[0] != arm {
                return rewriter.body(&mut (), arm.body());
            }
            let enclosing = rewriter.new.begin_body();
            let yields = self.enter(rewriter);
            rewriter.new.end_body(enclosing, yields)
        });
        rewriter.new.push_if(condition, then, otherwise, branch.expected)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if self.path[0] != Scope::Loop(repeat) {
            return rewriter.copy_loop(&mut (), repeat);
        }
        let zero = rewriter.new.int(0);
        let open = rewriter.open_loop(repeat, &[zero]);
        let iteration = open.params[repeat.params.len()];

        self.parking.iterations.push(iteration);
        let mut yields = self.enter(rewriter);
        yields.push(rewriter.new.op_with(Add, iteration, 1));
        rewriter.close_loop(repeat, open, yields)
    }
}
