//! Write-back fusion: finds the stores that leave the VPM together.
//!
//! ```text
//! store a[i], x; y = load b[j]; store a[i + 4], y    =>    y = load b[j]; store a[i], (x, y)
//! ```
//!
//! Stores to one region whose offsets differ by launch values are held back until the last of them,
//! and those that lie side by side become one [`Burst`]. So do those that step evenly down a column,
//! as unrolled iterations of `a[k * n + i]` do. Nothing is held past an access that may
//! touch the same bytes, a barrier or an atomic, so such stores keep their order.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::super::emit::LANES;
use super::super::ports::{Home, MAX_GAP, Rectangle};
use super::RegionLayout;
use super::bounds::BoundsProver;
use crate::analysis::affine::{Affine, Atom};
use crate::analysis::sites::{Site, sites};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{contains_loop, for_each_inst};
use crate::ir::ScalarOp::{Sub, ULe};
use crate::ir::polynomial::{self, split_constant};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Expr, Expressions, Function, Id, Node, Op, Region, Value};

/// The most stores that are held at once for a region: each takes a register.
const MAX_HELD: usize = LANES as usize;

/// Stores of one size that lie side by side, or a `pitch` apart.
#[derive(Clone, Debug)]
pub struct Burst {
    pub region: Region,
    pub bytes: u32,
    /// In the order of their addresses or, with a pitch, of the program.
    pub stores: Vec<Value>,
    /// The bytes from one store to the next, where each is whole and its lanes are contiguous.
    pub pitch: Option<Expr>,
    /// How the offset steps from lane to lane, as far as it is affine.
    pub stride: Option<Expr>,
    /// Set if every item makes it, in bounds, and the stride is exact and suits a DMA. It gives the
    /// step along the range's second axis as that from batch to batch.
    pub whole: Option<Rectangle>,
    /// The step along the range's third axis, if it is whole.
    pub plane_stride: Expr,
}

/// The bursts that take the place of each store: none, if it was held back.
#[derive(Default)]
pub struct Bursts {
    pub all: Vec<Burst>,
    at: FxHashMap<Value, std::ops::Range<usize>>,
}

impl Bursts {
    pub fn at(&self, store: Value) -> &[Burst] {
        self.at.get(&store).map_or(&[], |range| &self.all[range.clone()])
    }
}

pub struct Fusion<'a> {
    pub layout: &'a RegionLayout,
    pub fuses: bool,
    /// Whether stores that every item makes run with all lanes on.
    pub unmasked: bool,
}

struct BurstSearch<'a> {
    fusion: &'a Fusion<'a>,
    function: &'a Function,
    prover: BoundsProver<'a>,
    sites: FxHashMap<Value, &'a Site<'a>>,
    /// Takes as uniform what is the same in all lanes of a batch.
    lanes: Uniformity,
    e: &'a Expressions,
    bursts: Bursts,
}

impl Fusion<'_> {
    pub fn find(&self, prover: BoundsProver) -> Bursts {
        let BoundsProver { affines, domain, assumptions } = prover;
        let (function, all) = (affines.function, sites(affines.function));
        let lanes = Uniformity::with_sources(function, &|value| match function[value].op {
            Op::Id(Id::Group, _) => false,
            Op::Id(_, axis) => domain.group.is_some() || axis == domain.axes[0],
            op => op.region().is_some(),
        });
        let mut search = BurstSearch {
            fusion: self,
            function,
            prover: BoundsProver { affines, domain, assumptions },
            sites: all.iter().map(|site| (site.value, site)).collect(),
            lanes,
            e: &function.expressions,
            bursts: Bursts::default(),
        };
        search.body(function.nodes());
        search.bursts
    }
}

/// A store that is held back.
struct Held<'a> {
    site: &'a Site<'a>,
    offset: Affine,
}

impl<'a> BurstSearch<'a> {
    fn body(&mut self, nodes: &[Node]) {
        let mut held: BTreeMap<Region, Vec<Held>> = BTreeMap::new();
        for node in nodes {
            match node {
                Node::Inst(value) if matches!(self.function[*value].op, Op::Store(_)) => {
                    let site = self.sites[value];
                    let store = Held { site, offset: self.prover.affines.of(site.address) };
                    let earlier = held.entry(store.site.region).or_default();
                    if !self.may_join(earlier, &store) {
                        self.release(std::mem::take(earlier));
                    }
                    earlier.push(store);
                }
                _ => {
                    for_each_inst(std::slice::from_ref(node), |value| {
                        let op = self.function[value].op;
                        if matches!(op, Op::Barrier | Op::Atomic(..)) {
                            for all in std::mem::take(&mut held).into_values() {
                                self.release(all);
                            }
                        } else if let Some(all) =
                            op.region().and_then(|region| held.remove(&region))
                        {
                            self.release(all);
                        }
                    });
                    for body in node.bodies() {
                        self.body(&body.nodes);
                    }
                }
            }
        }
        for all in held.into_values() {
            self.release(all);
        }
    }

    fn may_join(&self, held: &[Held], store: &Held) -> bool {
        let place = self.fusion.layout.place(store.site.region);
        let alike = |first: &Held| {
            first.site.bytes == store.site.bytes && first.offset.terms == store.offset.terms
        };
        let by_dma = matches!(place.home, Home::Ram { .. }) && !place.is_private();
        self.fusion.fuses && by_dma && held.len() < MAX_HELD && held.first().is_none_or(alike)
    }

    /// Makes bursts of some held stores, where the last of them stands.
    fn release(&mut self, held: Vec<Held<'a>>) {
        let Some(last) = held.last() else { return };
        let first = self.bursts.all.len();
        if let Some(column) = self.column(&held) {
            self.bursts.all.push(column);
        } else {
            let base = |store: &Held| split_constant(self.e, store.offset.constant).0;
            let families: Vec<_> = held.chunk_by(|a, b| base(a) == base(b)).collect();
            for family in families {
                self.side_by_side(family);
            }
        }
        self.bursts.at.insert(last.site.value, first..self.bursts.all.len());
    }

    /// Without a loop, the rows of a DMA are better spent on several batches.
    fn column(&mut self, held: &[Held]) -> Option<Burst> {
        let step = |pair: &[Held]| {
            polynomial::sub(self.e, pair[1].offset.constant, pair[0].offset.constant)
        };
        let steps: Vec<_> = held.windows(2).map(step).collect();
        let (store, &pitch) = (&held[0], steps.first()?);
        let is_even = steps.iter().all(|&step| step == pitch)
            && self.e.known(pitch).is_none_or(|pitch| pitch >= (LANES * store.site.bytes) as i32);
        let stride = self
            .step(store, 0)
            .filter(|&stride| self.e.known(stride) == Some(store.site.bytes as i32));
        if !is_even || stride.is_none() || !contains_loop(self.function.nodes()) {
            return None;
        }
        let wholes: Vec<Rectangle> =
            held.iter().map(|store| self.rectangle(store, 1)).collect::<Option<Vec<_>>>()?;
        Some(Burst {
            region: store.site.region,
            bytes: store.site.bytes,
            stores: held.iter().map(|store| store.site.value).collect(),
            pitch: Some(pitch),
            stride,
            whole: Some(wholes[0]),
            plane_stride: self.step_or_zero(store, 2),
        })
    }

    /// Makes bursts of stores whose offsets differ by constants.
    fn side_by_side(&mut self, held: &[Held<'a>]) {
        // Of two stores to one place, only the later is kept.
        let by_offset: BTreeMap<i32, &Held> = held
            .iter()
            .map(|store| (split_constant(self.e, store.offset.constant).1, store))
            .collect();
        let sorted: Vec<(i32, &Held)> = by_offset.into_iter().collect();
        let (region, bytes) = (held[0].site.region, held[0].site.bytes);
        for run in sorted.chunk_by(|a, b| a.0.wrapping_add(bytes as i32) == b.0) {
            let stores: Vec<_> = run.iter().map(|(_, store)| store.site.value).collect();
            let (stride, whole) =
                (self.step(run[0].1, 0), self.rectangle(run[0].1, stores.len() as u32));
            let plane_stride = self.step_or_zero(run[0].1, 2);
            // Under a mask, only words are fused.
            let together = if whole.is_some() || bytes == WORD_BYTES { stores.len() } else { 1 };
            for stores in stores.chunks(together).map(<[Value]>::to_vec) {
                self.bursts.all.push(Burst {
                    region,
                    bytes,
                    stores,
                    pitch: None,
                    stride,
                    whole,
                    plane_stride,
                });
            }
        }
    }

    /// How an offset steps along one of the range's axes, unless it has parts that jump about.
    fn step(&mut self, store: &Held, axis: usize) -> Option<Expr> {
        let domain = self.prover.domain;
        let form = domain.restrict(&store.offset, self.e);
        let known = form.coefficient(domain.inner_id(*domain.axes.get(axis)?));
        let differs = |atom| matches!(atom, Atom::Opaque(value) if !self.lanes.is_uniform(value));
        (!form.terms.iter().any(|term| differs(term.0)))
            .then(|| known.unwrap_or_else(|| self.e.int(0)))
    }

    fn step_or_zero(&mut self, store: &Held, axis: usize) -> Expr {
        self.step(store, axis).unwrap_or_else(|| self.e.int(0))
    }

    fn rectangle(&mut self, store: &Held, depth: u32) -> Option<Rectangle> {
        let (&Fusion { layout, unmasked, .. }, domain) = (self.fusion, self.prover.domain);
        let place = layout.place(store.site.region);
        let lanes_in_line = domain.group.is_none_or(|size| {
            let width = self.e.known(size[domain.axes[0] as usize]);
            domain.axes.len() == 1 || width.is_some_and(|width| width % LANES as i32 == 0)
        });
        let Home::Ram { address } = place.home else { return None };
        if !unmasked || !lanes_in_line || place.is_private() {
            return None;
        }
        // A clamped place may be in bounds, but does not step evenly.
        if store.offset.terms.iter().any(|term| term.0.opaque().is_some()) {
            return None;
        }
        let (lane_stride, length) = (self.step(store, 0)?, depth * store.site.bytes);
        let gap = self.e.calc(Sub, lane_stride, length);
        let fits = self.e.calc(ULe, gap, MAX_GAP - length);
        let is_single = self.e.known(lane_stride) == Some(0);
        if !(is_single || self.e.known(fits) != Some(0))
            || !self.prover.is_inside(store.site, length)
            || !(is_single || self.prover.assumptions.assume(fits))
        {
            return None;
        }
        let (bytes, batch_stride) = (store.site.bytes, self.step_or_zero(store, 1));
        Some(Rectangle {
            address,
            bytes,
            depth,
            lane_stride,
            batch_stride,
            width: LANES,
            fits: None,
        })
    }
}
