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

use super::super::emit::{LANES, WORD_BYTES};
use super::super::ports::{Home, MAX_GAP, Rectangle};
use super::survey::{Site, Survey};
use super::{Assumptions, Layout, Space};
use crate::analysis::affine::Atom;
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::for_each_inst;
use crate::ir::ScalarOp::{Sub, ULe};
use crate::ir::polynomial::{self, split_constant};
use crate::ir::{Expr, Expressions, Function, Id, Node, Op, Region, Value};

/// The most stores that are held at once for a region: each takes a register.
const MAX_HELD: usize = LANES as usize;

/// Stores of one size that lie side by side, or a `pitch` apart.
#[derive(Clone, Debug)]
pub(in super::super) struct Burst {
    pub region: Region,
    pub bytes: u32,
    /// In the order of their addresses or, with a pitch, of the program.
    pub stores: Vec<Value>,
    /// The bytes from one store to the next, where each is whole and its lanes are contiguous.
    pub pitch: Option<Expr>,
    /// How many loops it stands in.
    pub loops: usize,
    /// How the offset steps from lane to lane, as far as it is affine.
    pub stride: Option<Expr>,
    /// Set if every item makes it, in bounds, and the stride is exact and suits a DMA. It gives the
    /// step along the range's second axis as that from batch to batch.
    pub whole: Option<Rectangle>,
}

/// The bursts that take the place of each store: none, if it was held back.
#[derive(Default)]
pub(in super::super) struct Bursts {
    pub all: Vec<Burst>,
    at: FxHashMap<Value, std::ops::Range<usize>>,
}

impl Bursts {
    pub fn at(&self, store: Value) -> &[Burst] {
        self.at.get(&store).map_or(&[], |range| &self.all[range.clone()])
    }
}

pub(super) struct Fusion<'a> {
    pub space: &'a Space,
    pub layout: &'a Layout,
    pub fuses: bool,
    /// Whether stores that every item makes run with all lanes on.
    pub unmasked: bool,
}

struct Search<'a> {
    fusion: &'a Fusion<'a>,
    function: &'a Function,
    survey: &'a Survey,
    sites: FxHashMap<Value, &'a Site>,
    /// Takes as uniform what is the same in all lanes of a batch.
    lanes: Uniformity,
    e: &'a Expressions,
    assumptions: &'a mut Assumptions,
    bursts: Bursts,
}

impl Fusion<'_> {
    pub fn find(&self, function: &Function, assumptions: &mut Assumptions) -> Bursts {
        let e = &function.expressions;
        let survey = &Survey::of(function, e);
        let sites = survey.sites.iter().map(|site| (site.value, site)).collect();
        let lanes = Uniformity::with_sources(function, &|value| match function[value].op {
            Op::Id(Id::Group, _) => false,
            Op::Id(_, axis) => self.space.group.is_some() || axis == self.space.axes[0],
            op => op.region().is_some(),
        });
        let bursts = Bursts::default();
        let mut search =
            Search { fusion: self, function, survey, sites, lanes, e, assumptions, bursts };
        search.body(function.nodes());
        search.bursts
    }
}

impl<'a> Search<'a> {
    fn body(&mut self, nodes: &[Node]) {
        let mut held: BTreeMap<Region, Vec<&Site>> = BTreeMap::new();
        for node in nodes {
            match node {
                Node::Inst(value) if matches!(self.function[*value].op, Op::Store(_)) => {
                    let site = self.sites[value];
                    let earlier = held.entry(site.region).or_default();
                    if !self.may_join(earlier, site) {
                        self.release(std::mem::take(earlier));
                    }
                    earlier.push(site);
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

    fn may_join(&self, held: &[&Site], site: &Site) -> bool {
        let place = self.fusion.layout.place(site.region);
        let alike =
            |first: &&Site| first.bytes == site.bytes && first.offset.terms == site.offset.terms;
        let by_dma = matches!(place.home, Home::Ram { .. }) && !place.private;
        self.fusion.fuses && by_dma && held.len() < MAX_HELD && held.first().is_none_or(alike)
    }

    /// Makes bursts of some held stores, where the last of them stands.
    fn release(&mut self, held: Vec<&'a Site>) {
        let Some(last) = held.last() else { return };
        let first = self.bursts.all.len();
        if let Some(column) = self.column(&held) {
            self.bursts.all.push(column);
        } else {
            let base = |site: &Site| split_constant(self.e, site.offset.constant).0;
            let families: Vec<_> = held.chunk_by(|a, b| base(a) == base(b)).collect();
            for family in families {
                self.side_by_side(family);
            }
        }
        self.bursts.at.insert(last.value, first..self.bursts.all.len());
    }

    /// Without a loop, the rows of a DMA are better spent on several batches.
    fn column(&mut self, held: &[&Site]) -> Option<Burst> {
        let step = |pair: &[&Site]| {
            polynomial::sub(self.e, pair[1].offset.constant, pair[0].offset.constant)
        };
        let steps: Vec<_> = held.windows(2).map(step).collect();
        let (site, &pitch) = (held[0], steps.first()?);
        let is_even = steps.iter().all(|&step| step == pitch)
            && self.e.known(pitch).is_none_or(|pitch| pitch >= (LANES * site.bytes) as i32);
        let stride =
            self.step(site, 0).filter(|&stride| self.e.known(stride) == Some(site.bytes as i32));
        if !is_even || stride.is_none() || self.survey.loops.is_empty() {
            return None;
        }
        let wholes: Vec<Rectangle> =
            held.iter().map(|site| self.rectangle(site, 1)).collect::<Option<Vec<_>>>()?;
        Some(Burst {
            region: site.region,
            bytes: site.bytes,
            stores: held.iter().map(|site| site.value).collect(),
            pitch: Some(pitch),
            loops: site.context.loops.len(),
            stride,
            whole: Some(wholes[0]),
        })
    }

    /// Makes bursts of stores whose offsets differ by constants.
    fn side_by_side(&mut self, held: &[&'a Site]) {
        // Of two stores to one place, only the later is kept.
        let by_offset: BTreeMap<i32, &Site> = held
            .iter()
            .map(|&site| (split_constant(self.e, site.offset.constant).1, site))
            .collect();
        let sorted: Vec<(i32, &Site)> = by_offset.into_iter().collect();
        let (region, bytes, loops) = (held[0].region, held[0].bytes, held[0].context.loops.len());
        for run in sorted.chunk_by(|a, b| a.0.wrapping_add(bytes as i32) == b.0) {
            let stores: Vec<_> = run.iter().map(|(_, site)| site.value).collect();
            let (stride, whole) =
                (self.step(run[0].1, 0), self.rectangle(run[0].1, stores.len() as u32));
            // Under a mask, only words are fused.
            let together = if whole.is_some() || bytes == WORD_BYTES { stores.len() } else { 1 };
            for stores in stores.chunks(together).map(<[Value]>::to_vec) {
                self.bursts.all.push(Burst {
                    region,
                    bytes,
                    stores,
                    pitch: None,
                    loops,
                    stride,
                    whole,
                });
            }
        }
    }

    /// How an offset steps along one of the range's axes, unless it has parts that jump about.
    fn step(&mut self, site: &Site, axis: usize) -> Option<Expr> {
        let space = self.fusion.space;
        let form = space.restrict(&site.offset, self.e);
        let known = form.coefficient(space.inner_id(*space.axes.get(axis)?));
        let differs = |atom| matches!(atom, Atom::Opaque(value) if !self.lanes.is_uniform(value));
        (!form.terms.iter().any(|term| differs(term.0)))
            .then(|| known.unwrap_or_else(|| self.e.int(0)))
    }

    fn rectangle(&mut self, site: &Site, depth: u32) -> Option<Rectangle> {
        let Fusion { space, layout, unmasked, .. } = *self.fusion;
        let place = layout.place(site.region);
        let lanes_in_line = space.group.is_none_or(|size| {
            let width = self.e.known(size[space.axes[0] as usize]);
            space.axes.len() == 1 || width.is_some_and(|width| width % LANES as i32 == 0)
        });
        let Home::Ram { address } = place.home else { return None };
        if !unmasked || !lanes_in_line || place.private {
            return None;
        }
        let (lane_stride, length) = (self.step(site, 0)?, depth * site.bytes);
        let gap = self.e.calc(Sub, lane_stride, length);
        let fits = self.e.calc(ULe, gap, MAX_GAP - length);
        let made = self.assumptions.made.len();
        if !(self.e.known(lane_stride) == Some(0) || self.assumptions.assume(self.e, fits))
            || !self.survey.assume_in_bounds(
                site,
                (length, place.length),
                space,
                self.e,
                self.assumptions,
            )
        {
            self.assumptions.made.truncate(made);
            return None;
        }
        let batch_stride = self.step(site, 1).unwrap_or_else(|| self.e.int(0));
        Some(Rectangle { address, bytes: site.bytes, depth, lane_stride, batch_stride })
    }
}
