//! The work of a block of points that a lane runs side by side, once they share all that they can.
//!
//! Each point's code is run once on made-up numbers. Sums and products by launch values are exact,
//! a clamp changes nothing, and any other result is a hash of its operands. So two values get one
//! number if the optimiser would make them one, and neighbouring addresses get neighbouring numbers.

use std::hash::BuildHasher;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{PAIRED, TYPICAL_TRIPS, Work, guessed_trips, typical_cost};
use crate::analysis::affine::Affines;
use crate::analysis::uses::use_counts;
use crate::ir::ScalarOp::*;
use crate::ir::words::{WORD_BYTES, stretches};
use crate::ir::{Function, Node, Op, Value};

/// How far a point is from the block's first, along each axis.
pub type Offset = [u32; 3];

/// The instructions that a fetch takes with its address, that one element takes out of its word,
/// that join two words for several elements, and that aim the uniform stream.
const FETCH: f32 = 1.5;
const ELEMENT: f32 = 2.0;
const JOIN: f32 = 4.0;
const AIM: f32 = 3.0;
/// Those that put a narrow element in its word.
const PACK: f32 = 2.5;
/// The same for a load whose coordinates are clamped.
const CLAMPED: f32 = 5.0;

const BORDER_CLAMPS: u32 = 6;

pub struct Blocks<'a> {
    function: &'a Function,
    lanes: usize,
    /// The numbers of the floating values.
    fixed: SecondaryMap<Value, u32>,
    /// What is worth counting, each with how often it runs.
    counted: Vec<(Value, f32)>,
    /// The size of each narrow fetch.
    narrow: SecondaryMap<Value, Option<u32>>,
    /// The numbers in another lane.
    elsewhere: SecondaryMap<Value, u32>,
    points: FxHashMap<Offset, SecondaryMap<Value, u32>>,
    /// How many clamps its addresses have. A test of a position counts as two.
    clamps: u32,
}

impl<'a> Blocks<'a> {
    /// Lanes run along the axis `lanes`.
    pub fn of(function: &'a Function, lanes: usize) -> Self {
        let launch = |(value, _)| Some((value, function.expression(value)?));
        let floating: Vec<_> = function.values.iter().filter_map(launch).collect();
        let (table, renumber) = function.expressions.prune(floating.iter().map(|each| each.1));
        let evaluated = table.evaluate(|input| (hash(input) >> 12) & !(WORD_BYTES - 1));
        let mut blocks = Self {
            function,
            lanes,
            fixed: SecondaryMap::with_capacity(function.values.len()),
            counted: Vec::new(),
            narrow: SecondaryMap::new(),
            elsewhere: SecondaryMap::new(),
            points: FxHashMap::default(),
            clamps: 0,
        };
        for &(value, expr) in &floating {
            blocks.fixed[value] = evaluated.word(renumber(expr));
        }
        blocks.weigh(function.nodes(), 1.0, &mut Affines::new(function));
        blocks.drop_addresses();
        let far = std::array::from_fn(|axis| if axis == lanes { 1 << 12 } else { 0 });
        blocks.elsewhere = blocks.run(far);
        blocks
    }

    /// The work of these points. Its code is that of the part that runs most often.
    pub fn work(&mut self, points: &[Offset]) -> Work {
        for &point in points {
            if !self.points.contains_key(&point) {
                self.points.insert(point, self.run(point));
            }
        }
        let packs = points.iter().any(|point| point[self.lanes] == 1);
        let points: Vec<_> = points.iter().map(|point| &self.points[point]).collect();
        let mut work = Work::default();
        let hottest = self.counted.iter().map(|each| each.1).fold(1.0, f32::max);
        for part in self.counted.chunk_by(|a, b| a.1 == b.1) {
            let once = self.once(part, &points, packs);
            work.instructions += once.instructions * part[0].1;
            work.fetches += once.fetches * part[0].1;
            if part[0].1 == hottest {
                work.code = work.code.max(once.code);
            }
        }
        work
    }

    /// How often a store is taken to run.
    pub fn weight(&self, store: Value) -> f32 {
        self.counted.iter().find(|each| each.0 == store).map_or(1.0, |each| each.1)
    }

    /// Whether it clamps so many addresses that it is likely to get a twin without the clamps.
    pub fn has_borders(&self) -> bool {
        self.clamps >= BORDER_CLAMPS
    }

    /// One pass through some code. Its length is that at a border, where no fetches merge.
    fn once(
        &self,
        part: &[(Value, f32)],
        points: &[&SecondaryMap<Value, u32>],
        packs: bool,
    ) -> Work {
        let (mut results, mut kinds) = (FxHashMap::default(), FxHashMap::<_, Vec<u32>>::default());
        for &(value, _) in part {
            let data = &self.function[value];
            if matches!(data.op, Op::Fetch | Op::OrderedFetch) {
                let address = data.args[0];
                let is_uniform = points[0][address] == self.elsewhere[address];
                let kind = kinds.entry((self.narrow[value], is_uniform)).or_default();
                kind.extend(points.iter().map(|point| point[address]));
                continue;
            }
            let cost = match data.op {
                // In a block nearly every product comes to one `mul24`.
                Op::Scalar(Mul) => PAIRED,
                Op::Store(_) if data.op.access_bytes() < WORD_BYTES && packs => PACK,
                Op::Store(_) => 1.0,
                op => typical_cost(op),
            };
            results.extend(points.iter().map(|point| (point[value], cost)));
        }
        let instructions = results.values().sum();
        let mut work = Work { instructions, fetches: 0.0, code: instructions };
        for ((narrow, is_uniform), mut addresses) in kinds {
            addresses.sort();
            addresses.dedup();
            for (close, words) in stretches(&addresses, |&address| address) {
                let count = close.len() as f32;
                let (requests, rest) = match (narrow, words) {
                    (Some(_), Some(words)) => (words as f32, words as f32 * JOIN),
                    (Some(_), None) => (count, count * ELEMENT),
                    (None, _) if is_uniform && count > 2.0 => (0.0, AIM),
                    (None, _) => (count, 0.0),
                };
                let instructions = requests * FETCH + rest;
                work.instructions += instructions;
                work.fetches += requests;
                work.code += if self.has_borders() { count * CLAMPED } else { instructions };
            }
        }
        work
    }

    fn weigh(&mut self, nodes: &[Node], weight: f32, affines: &mut Affines) {
        for node in nodes {
            let trips = match node {
                Node::Inst(value) => {
                    match self.function[*value].op {
                        Op::Element(access) => {
                            let fetch = self.function[*value].args[1];
                            self.narrow[fetch] = Some(access.bytes(self.function.ty(*value)));
                        }
                        _ => self.counted.push((*value, weight)),
                    }
                    continue;
                }
                Node::If(_) => 1.0,
                Node::Loop(repeat) => {
                    let e = &self.function.expressions;
                    match affines.trips(repeat).and_then(|trips| e.known(trips.count)) {
                        Some(trips) => (trips as f32).clamp(1.0, TYPICAL_TRIPS),
                        None => guessed_trips(repeat),
                    }
                }
            };
            for body in node.bodies() {
                self.weigh(&body.nodes, (weight * trips).min(u16::MAX.into()), affines);
            }
        }
    }

    /// The sums and clamps that only make addresses come to about one addition for each access.
    fn drop_addresses(&mut self) {
        let (function, mut uses) = (self.function, use_counts(self.function));
        let mut is_dropped = SecondaryMap::<Value, bool>::new();
        for value in function.insts().into_iter().rev() {
            let data = &function[value];
            let addressing = match data.op {
                Op::Fetch | Op::OrderedFetch | Op::Element(_) | Op::Store(_) => &data.args[..1],
                Op::Scalar(Add | Sub | Mul | Shl | SMin | SMax | UMin | UMax) => {
                    let steps = function[data.args[0]].op == Op::Param;
                    is_dropped[value] =
                        uses[value] == 0 || steps && function[data.args[1]].op.floats();
                    let is_clamp = matches!(data.op, Op::Scalar(SMin | SMax | UMin | UMax));
                    self.clamps += u32::from(is_clamp && is_dropped[value]);
                    if uses[value] == 0 { &data.args[..] } else { &[] }
                }
                Op::Scalar(op) if op.is_comparison() => {
                    let is_of_id = |&arg: &Value| is_position(function, arg);
                    self.clamps += 2 * u32::from(data.args.iter().any(is_of_id));
                    &[]
                }
                _ => &[],
            };
            addressing.iter().for_each(|&arg| uses[arg] -= 1);
        }
        self.counted.retain(|each| !is_dropped[each.0]);
    }

    fn run(&self, point: Offset) -> SecondaryMap<Value, u32> {
        let mut numbers = self.fixed.clone();
        self.number(self.function.nodes(), point, &mut numbers);
        numbers
    }

    fn number(&self, nodes: &[Node], point: Offset, numbers: &mut SecondaryMap<Value, u32>) {
        for node in nodes {
            let &Node::Inst(value) = node else {
                if let Node::Loop(repeat) = node {
                    for (&param, &init) in repeat.params.iter().zip(&repeat.inits) {
                        numbers[param] = numbers[init].wrapping_add(hash(param));
                    }
                }
                node.bodies().for_each(|body| self.number(&body.nodes, point, numbers));
                for (index, &result) in node.results().iter().enumerate() {
                    let yields = node.bodies().map(|body| numbers[body.yields[index]]);
                    numbers[result] = yields.fold(0, |all, each| hash((all, each)));
                }
                continue;
            };
            let data = &self.function[value];
            let args: [u32; 3] =
                std::array::from_fn(|index| data.args.get(index).map_or(0, |&arg| numbers[arg]));
            let by_launch = data.args.last().is_some_and(|&arg| self.function[arg].op.floats());
            numbers[value] = match data.op {
                Op::Id(_, axis) => hash(data.op).wrapping_add(point[axis as usize]),
                Op::Scalar(Add) => args[0].wrapping_add(args[1]),
                Op::Scalar(Sub) => args[0].wrapping_sub(args[1]),
                Op::Scalar(Mul) if by_launch => args[0].wrapping_mul(args[1]),
                Op::Scalar(Shl) if by_launch => args[0].wrapping_shl(args[1]),
                Op::Scalar(SMin | SMax | UMin | UMax) if by_launch => args[0],
                op => hash((op, args)),
            };
        }
    }
}

/// Whether a value is an id, or one plus a launch value.
fn is_position(function: &Function, value: Value) -> bool {
    let data = &function[value];
    let is_shifted = data.op == Add.into() && function[data.args[1]].op.floats();
    matches!(function[if is_shifted { data.args[0] } else { value }].op, Op::Id(..))
}

fn hash(value: impl std::hash::Hash) -> u32 {
    let bits = FxBuildHasher.hash_one((1, value));
    (bits ^ bits >> u32::BITS).wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes() as u32
}
