//! Keeps some values in rows of the VPM, or of memory, so that the rest fit the registers.
//!
//! A spilled value is written after its definition and read back before each use. The busiest
//! slots get VPM rows, for as long as that gains more than the programs that no longer fit.
//!
//! Needs: the lanes form, with ports. A sequence of ports that share a setup is never broken into.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::super::emit::Emit;
use super::super::item::RegionLayout;
use super::super::ports::{Home, Vpm};
use super::intervals::{self, SpillSlots};
use crate::analysis::uses::contains;
use crate::binary::firmware::vpm_areas;
use crate::ir::words::{from_word, to_word};
use crate::ir::{
    Body, Function, If, Loop, Node, Op, ReadPort, Rewrite, Rewriter, Value, WritePort, rewrite,
};

/// A value that was just written or read back is used from its register for this many operations.
const LINGER: u32 = 4;
/// The instruction times of a slot's access in the VPM, and those for which one in memory holds
/// the DMA engine that all programs share.
const VPM_ACCESS: f32 = 3.0;
const DMA_ACCESS: f32 = 20.0;

/// Leaves about `limit` values live at most.
pub fn spill(function: &mut Function, limit: usize, vpm: Vpm, layout: &mut RegionLayout) {
    let (mut nodes, mut sequences) = (std::mem::take(function.nodes_mut()), FxHashMap::default());
    gather_sequences(function, &mut nodes, &mut sequences);
    *function.nodes_mut() = nodes;
    let slots = intervals::choose(function, limit);

    let mut order: Vec<usize> = (0..slots.traffic.len()).collect();
    order.sort_by(|&a, &b| slots.traffic[b].total_cmp(&slots.traffic[a]));
    let in_vpm = rows_to_take(&slots, &order, vpm, layout);
    let e = &function.expressions;
    let mut homes = vec![Home::Vpm { row: vpm.first }; order.len()];
    for (rank, &slot) in order.iter().enumerate() {
        homes[slot] = match rank < in_vpm {
            true => Home::Vpm { row: layout.take_rows(e, 1, 1) },
            false => Home::Ram { address: layout.take_scratch(e, 1) },
        };
    }
    // The staging rows may hold a store that has yet to leave, so slots in memory get their own.
    let vpm = if in_vpm < order.len() {
        Vpm { first: layout.take_rows(e, 1, 1), staging: 1, ..vpm }
    } else {
        vpm
    };
    let mut pass =
        Spills { slots, homes, vpm, sequences, clock: 0, in_register_until: SecondaryMap::new() };
    *function = rewrite(function, &mut pass);
}

/// How many of the slots, busiest first, are best kept in the VPM.
fn rows_to_take(slots: &SpillSlots, order: &[usize], vpm: Vpm, layout: &RegionLayout) -> usize {
    let total: f32 = slots.traffic.iter().sum();
    let (mut best, mut in_memory) = ((0, f32::INFINITY), total);
    for taken in 0..=order.len() {
        let rows = (taken + usize::from(taken < order.len())) as u32;
        if vpm_areas(vpm.staging, layout.most_rows + rows).next().is_none() {
            break;
        }
        let programs = vpm_areas(vpm.staging, layout.typical_rows + rows).count().max(1) as f32;
        let time = (slots.operations + VPM_ACCESS * total) / programs + DMA_ACCESS * in_memory;
        if time <= best.1 {
            best = (taken, time);
        }
        in_memory -= order.get(taken).map_or(0.0, |&slot| slots.traffic[slot]);
    }
    best.0
}

/// Moves what has no effect out of each sequence of ports, and records for every port the operands to
/// read back before it: all of its sequence's for the first, and none for the others.
fn gather_sequences(
    function: &Function,
    nodes: &mut [Node],
    sequences: &mut FxHashMap<Value, Vec<Value>>,
) {
    let mut open: Vec<Value> = Vec::new();
    let mut last_port = 0;
    for at in 0..nodes.len() {
        for body in nodes[at].bodies_mut() {
            gather_sequences(function, &mut body.nodes, sequences);
        }
        if !contains(function, &nodes[at..=at], Op::has_effect) {
            continue;
        }
        let Node::Inst(value) = nodes[at] else {
            open.clear();
            continue;
        };
        let data = &function[value];
        if open.last().is_some_and(|&last| continues(function[last].op, data.op)) {
            nodes[last_port + 1 - open.len()..at].rotate_left(open.len());
        } else {
            open.clear();
        }
        open.push(value);
        last_port = at;
        sequences.insert(value, Vec::new());
        sequences.entry(open[0]).or_default().extend(&data.args);
    }
}

fn continues(last: Op, next: Op) -> bool {
    use WritePort::{LoadAddress, ReadSetup, StoreAddress, Vpm, WriteSetup};
    match last {
        Op::Write(WriteSetup) => matches!(next, Op::Write(WriteSetup | Vpm | StoreAddress)),
        Op::Write(Vpm) => next == last,
        _ => matches!(last, Op::Write(ReadSetup | LoadAddress)),
    }
}

struct Spills {
    slots: SpillSlots,
    homes: Vec<Home>,
    vpm: Vpm,
    sequences: FxHashMap<Value, Vec<Value>>,
    /// Counts operations, and leaps wherever control flow splits or meets.
    clock: u32,
    in_register_until: SecondaryMap<Value, u32>,
}

/// A value on its way to a parameter's or a result's slot.
struct Move {
    slot: usize,
    source: Value,
    fetched: Option<Value>,
}

impl Spills {
    fn leap(&mut self) {
        self.clock += LINGER + 1;
    }

    /// A value in a register, read back if need be.
    fn fetch(&mut self, rewriter: &mut Rewriter, old: Value) -> Value {
        if let Some(slot) = self.slots.of[old] {
            if self.in_register_until[old] <= self.clock {
                let word = self.vpm.read_row(&mut rewriter.new, self.homes[slot], 0);
                let new = from_word(&mut rewriter.new, word, rewriter.old.ty(old));
                rewriter.bind(old, new);
            }
            self.in_register_until[old] = self.clock + LINGER;
        }
        rewriter.value(old)
    }

    fn keep(&mut self, rewriter: &mut Rewriter, slot: usize, new: Value) {
        let (b, home) = (&mut rewriter.new, self.homes[slot]);
        let word = to_word(b, new);
        self.vpm.write_row(b, home, 0, word);
        // The code around it may count on no store being under way.
        if matches!(home, Home::Ram { .. }) {
            b.wait(ReadPort::StoreWait);
        }
    }

    /// Hands values to the parameters or results that take them, as if all at once. Returns the
    /// values for those that stay in registers.
    fn pass_on(
        &mut self,
        rewriter: &mut Rewriter,
        sources: &[Value],
        takers: &[Value],
    ) -> Vec<Value> {
        let (mut in_registers, mut moves) = (Vec::new(), Vec::new());
        for (&source, &taker) in sources.iter().zip(takers) {
            match self.slots.of[taker] {
                None => in_registers.push(self.fetch(rewriter, source)),
                Some(slot) if self.slots.of[source] == Some(slot) => {}

                Some(slot) => moves.push(Move { slot, source, fetched: None }),
            }
        }
        // A slot is overwritten only once no move reads it. A cycle is broken through a register.
        while !moves.is_empty() {
            let reader_of = |slot| {
                moves.iter().position(|each| {
                    each.fetched.is_none() && self.slots.of[each.source] == Some(slot)
                })
            };
            match moves.iter().position(|each| reader_of(each.slot).is_none()) {
                Some(free) => {
                    let Move { slot, source, fetched } = moves.remove(free);
                    let value = fetched.unwrap_or_else(|| self.fetch(rewriter, source));
                    self.keep(rewriter, slot, value);
                }
                None => {
                    let blocker = reader_of(moves[0].slot).expect("no slot is free");
                    moves[blocker].fetched = Some(self.fetch(rewriter, moves[blocker].source));
                }
            }
        }
        self.leap();
        in_registers
    }

    fn bind_unspilled(&self, rewriter: &mut Rewriter, old: &[Value], new: &[Value]) -> Vec<Value> {
        let mut new = new.iter();
        let bind = |&old: &Value| {
            let own = self.slots.of[old].is_none().then(|| new.next()).flatten().copied();
            let value = own.unwrap_or_else(|| rewriter.new.undefined(rewriter.old.ty(old)));
            rewriter.bind(old, value);
            value
        };
        old.iter().map(bind).collect()
    }

    /// `again` is read before the loop's parameters change.
    fn body(
        &mut self,
        rewriter: &mut Rewriter,
        body: &Body,
        takers: &[Value],
        again: Option<Value>,
    ) -> (Body, Option<Value>) {
        let (enclosing, span) = (rewriter.new.begin_body(), rewriter.new.span);
        self.leap();
        rewriter.nodes(self, &body.nodes);
        let again = again.map(|again| self.fetch(rewriter, again));
        let yields = self.pass_on(rewriter, &body.yields, takers);
        rewriter.new.span = span;
        (rewriter.new.end_body(enclosing, yields), again)
    }
}

impl Rewrite for Spills {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let operands = self.sequences.get(&value).unwrap_or(&rewriter.old[value].args).clone();
        for operand in operands {
            self.fetch(rewriter, operand);
        }
        let new = rewriter.copy_inst(value);
        self.clock += 1;
        if let Some(slot) = self.slots.of[value] {
            self.keep(rewriter, slot, new);
            self.in_register_until[value] = self.clock + LINGER;
        }
        new
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let condition = self.fetch(rewriter, branch.condition);
        let then = self.body(rewriter, &branch.then, &branch.results, None).0;
        let otherwise = self.body(rewriter, &branch.otherwise, &branch.results, None).0;
        let results = rewriter.new.push_if(condition, then, otherwise, branch.expected);
        self.bind_unspilled(rewriter, &branch.results, &results)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let inits = self.pass_on(rewriter, &repeat.inits, &repeat.params);
        let params = rewriter.new.loop_params(&inits);
        self.bind_unspilled(rewriter, &repeat.params, &params);
        let (body, again) = self.body(rewriter, &repeat.body, &repeat.params, Some(repeat.again));
        let again = again.expect("it was asked for");
        let results = rewriter.new.push_loop(params, inits, body, again, repeat.kind);
        self.bind_unspilled(rewriter, &repeat.results, &results)
    }
}
