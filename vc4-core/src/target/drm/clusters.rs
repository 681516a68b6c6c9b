//! Groups a region's stores into those that one pass can make.
//!
//! A cluster's stores lie in one *cell* of neighbouring units, whose address is affine in the ids
//! and in the iterations of counted loops. A store may lie anywhere in the cell, even at a place
//! that depends on data, so long as its range is known.

use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::loops::LoopId;
use crate::analysis::overlap::{distance, never_meet};
use crate::analysis::ranges::Ranges;
use crate::analysis::sites::Site;
use crate::ir::{Expr, Expressions, Function, Op, polynomial};

/// Every unit of a cell runs the item, so a larger one would cost too much.
const MAX_CELL_BYTES: i64 = 4096;
/// A store joins a cell across a gap of at most this many bytes, where cells repeat.
const MAX_GAP_BYTES: i64 = 64;

pub struct Cluster<'a> {
    /// The cell's first byte.
    pub start: Affine,
    pub bytes: u32,
    pub unit: u32,
    /// In program order.
    pub stores: Vec<Member<'a>>,
}

pub struct Member<'a> {
    pub site: &'a Site<'a>,
    /// Its byte offset in the cell, unless that depends on data.
    pub offset: Option<u32>,
}

/// The clusters, and what a launch must satisfy for their passes to run in the order of their last
/// stores. `None` if some store is not affine, or is an atomic.
pub fn group<'a>(
    stores: &[&'a Site<'a>],
    ranges: &Ranges,
    affines: &mut Affines,
) -> Option<(Vec<Cluster<'a>>, Vec<Expr>)> {
    let e = &affines.function.expressions;
    let mut clusters: Vec<Cluster> = Vec::new();
    for &site in stores {
        let mut alone = Some(Cluster::of(site, ranges, affines, e)?);
        for cluster in &mut clusters {
            alone = alone.and_then(|alone| cluster.absorb(alone, e));
        }
        clusters.extend(alone);
    }
    let mut conditions = Vec::new();
    for (index, a) in clusters.iter().enumerate() {
        for b in clusters[index + 1..].iter().filter(|b| a.interleaves(b)) {
            let offset = polynomial::sub(e, b.start.constant, a.start.constant);
            if a.start.terms != b.start.terms || e.constant(offset) == Some(0) {
                return None;
            }
            let moves = |id| a.start.coefficient(Atom::Iteration(id)).is_some();
            let loops = a.first().loops().filter(|repeat| moves(LoopId::of(repeat)));
            let loops: Vec<_> = loops.collect();
            conditions.push(never_meet(&a.start, offset, &loops, a.bytes.max(b.bytes), affines)?);
        }
    }
    Some((clusters, conditions))
}

/// Whether a pixel can be told its value, as the pass's lattice has it for a level.
fn is_axis(function: &Function, atom: Atom) -> bool {
    matches!(atom, Atom::Iteration(_)) || atom.axis_size(function).is_some()
}

impl<'a> Cluster<'a> {
    fn of(
        site: &'a Site<'a>,
        ranges: &Ranges,
        affines: &mut Affines,
        e: &Expressions,
    ) -> Option<Self> {
        let Op::Store(_) = site.op else { return None };
        let mut start = affines.of(site.address);
        let (axes, wandering): (Vec<_>, Vec<_>) =
            start.terms.iter().partition(|term| is_axis(affines.function, term.0));
        let (mut low, mut high) = (0, 0);
        for &(atom, coefficient) in &wandering {
            let Atom::Opaque(value) = atom else { continue };
            let factor = i64::from(e.known(coefficient)?);
            let ends = [ranges[value].min, ranges[value].max].map(|end| factor * i64::from(end));
            (low, high) = (low + ends[0].min(ends[1]), high + ends[0].max(ends[1]));
            if high - low > MAX_CELL_BYTES {
                return None;
            }
        }
        start = Affine { constant: polynomial::add(e, start.constant, low as i32), terms: axes };
        let bytes = high - low + i64::from(site.bytes);
        let stores = vec![Member { site, offset: wandering.is_empty().then_some(0) }];
        let cluster = Self { start, bytes: bytes as u32, unit: site.bytes, stores };
        (bytes <= cluster.room(e) && cluster.bytes.is_multiple_of(site.bytes)).then_some(cluster)
    }

    /// Takes in a cluster of one store, or gives it back.
    fn absorb(&mut self, mut other: Self, e: &Expressions) -> Option<Self> {
        let Some(from) = distance(e, &self.start, &other.start).map(i64::from) else {
            return Some(other);
        };
        let (low, high) = (from.min(0), (from + i64::from(other.bytes)).max(self.bytes.into()));
        let gap = high - low - i64::from(self.bytes + other.bytes);
        let is_near = gap <= MAX_GAP_BYTES || self.start.terms.is_empty();
        if !is_near || high - low > self.room(e) || from % i64::from(self.unit) != 0 {
            return Some(other);
        }
        for (cluster, shift) in [(&mut *self, -low), (&mut other, from - low)] {
            for at in cluster.stores.iter_mut().flat_map(|member| &mut member.offset) {
                *at += shift as u32;
            }
        }
        self.start.constant = polynomial::add(e, self.start.constant, low as i32);
        self.bytes = (high - low) as u32;
        self.stores.append(&mut other.stores);
        None
    }

    /// The most bytes that the cell can have without reaching the next.
    fn room(&self, e: &Expressions) -> i64 {
        let pitches = self.start.terms.iter().filter_map(|term| e.known(term.1));
        pitches.map(|pitch| i64::from(pitch).abs()).fold(MAX_CELL_BYTES, i64::min)
    }

    /// How many of its stores have places that do not depend on data.
    pub fn fixed_stores(&self) -> u32 {
        self.stores.iter().filter(|member| member.offset.is_some()).count() as u32
    }

    pub fn first(&self) -> &'a Site<'a> {
        self.stores[0].site
    }

    pub fn last(&self) -> &'a Site<'a> {
        self.stores[self.stores.len() - 1].site
    }

    /// Whether the cluster whose pass runs later may store before the other one does.
    fn interleaves(&self, other: &Self) -> bool {
        let (earlier, later) =
            if self.last().number < other.last().number { (self, other) } else { (other, self) };
        later.stores.iter().any(|a| earlier.stores.iter().any(|b| a.site.may_precede(b.site)))
    }
}
