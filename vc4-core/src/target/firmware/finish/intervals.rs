//! Chooses the values to spill, and a slot for each.
//!
//! A linear scan over live intervals in program order. A loop's parameter, its result and, where
//! their lives do not overlap, its first and next values form one *web* that shares a slot, so a
//! spilled accumulator is updated in place.

use cranelift_entity::SecondaryMap;

use crate::cost::LOOP_WEIGHT;
use crate::ir::{Body, Function, Node, Op, Type, Value};

/// Spilling a value that lives no longer than this frees nothing.
const SHORT_LIFE: u32 = 3;

/// Where the spilled values go.
pub struct SpillSlots {
    pub of: SecondaryMap<Value, Option<usize>>,
    /// How often each slot is accessed, and how many operations the function has, both weighted.
    pub traffic: Vec<f32>,
    pub operations: f32,
}

#[derive(Clone, Copy, Default)]
struct Life {
    start: u32,
    end: u32,
    /// Its weighted definitions and uses.
    traffic: f32,
}

struct LifeScan<'a> {
    function: &'a Function,
    lives: SecondaryMap<Value, Life>,
    /// The value that names each one's web, if it is not itself.
    webs: SecondaryMap<Value, Option<Value>>,
    /// Where each open loop starts, and the values from outside it that it uses.
    open: Vec<(u32, Vec<Value>)>,
    /// Pairs of a value and a web that it might join, if it is not live where the web is.
    joins: Vec<Join>,
    position: u32,
    operations: f32,
}

enum Join {
    /// A loop's first value, which must die at this position.
    Init(Value, Value, u32),
    /// A loop's next value, which must be defined once the parameter is dead.
    Next(Value, Value),
    Always(Value, Value),
}

/// Leaves at most `limit` values in registers at once, besides short-lived ones.
pub fn choose(function: &Function, limit: usize) -> SpillSlots {
    let mut scan = LifeScan {
        function,
        lives: SecondaryMap::new(),
        webs: SecondaryMap::new(),
        open: Vec::new(),
        joins: Vec::new(),
        position: 0,
        operations: 0.0,
    };
    scan.nodes(function.nodes(), 1.0);
    let mut webs = scan.join();
    webs.sort_by_key(|(_, life)| life.start);

    let (mut active, mut spilled) = (Vec::<(Value, Life)>::new(), Vec::new());
    for (web, life) in webs {
        active.retain(|(_, other)| other.end > life.start);
        active.push((web, life));
        let worth = |&(_, other): &(Value, Life)| (other.end - life.start) as f32 / other.traffic;
        // Any number of results can start and end at one place, as when one `if` hands them to the next.
        let frees_a_register = |&(web, life): &(Value, Life)| {
            life.end - life.start > SHORT_LIFE || matches!(function[web].op, Op::Result | Op::Param)
        };
        let candidates = (0..active.len()).filter(|&at| frees_a_register(&active[at]));
        if active.len() > limit
            && let Some(victim) =
                candidates.max_by(|&a, &b| worth(&active[a]).total_cmp(&worth(&active[b])))
        {
            spilled.push(active.swap_remove(victim));
        }
    }

    spilled.sort_by_key(|(_, life)| life.start);
    let mut slots =
        SpillSlots { of: SecondaryMap::new(), traffic: Vec::new(), operations: scan.operations };
    let mut busy_until: Vec<u32> = Vec::new();
    for (web, life) in spilled {
        let slot = busy_until.iter().position(|&end| end < life.start).unwrap_or_else(|| {
            busy_until.push(0);
            slots.traffic.push(0.0);
            busy_until.len() - 1
        });
        (busy_until[slot], slots.of[web]) = (life.end, Some(slot));
        slots.traffic[slot] += life.traffic;
    }
    for (value, web) in scan.webs.iter() {
        slots.of[value] = slots.of[web.unwrap_or(value)];
    }
    slots
}

impl LifeScan<'_> {
    fn nodes(&mut self, nodes: &[Node], weight: f32) {
        let first = self.position;
        for node in nodes {
            self.position += 1;
            self.operations += weight;
            match node {
                Node::Inst(value) => {
                    for &arg in &self.function[*value].args {
                        self.touch(arg, weight);
                    }
                    self.define(*value, self.position, weight);
                }
                Node::If(branch) => {
                    self.touch(branch.condition, weight);
                    // What only the second body uses counts as live in the first, so the shorter goes first.
                    let mut bodies = [&branch.then, &branch.otherwise];
                    bodies.sort_by_key(|body| body.nodes.len());
                    for body in bodies {
                        let start = self.body(body, weight);

                        for (&own, &result) in body.yields.iter().zip(&branch.results) {
                            if self.is_inst_after(own, start) {
                                self.joins.push(Join::Always(own, result));
                            }
                        }
                    }
                    for &result in &branch.results {
                        self.define(result, self.position, weight);
                    }
                }
                Node::Loop(repeat) => {
                    let (entry, inner) =
                        (self.position, (weight * LOOP_WEIGHT as f32).min(f32::from(u16::MAX)));
                    for &init in &repeat.inits {
                        self.touch(init, weight);
                    }
                    for &param in &repeat.params {
                        self.define(param, entry, 0.0);
                    }

                    // What the body uses from outside lives until the loop ends.
                    self.open.push((entry, Vec::new()));
                    self.body(&repeat.body, inner);
                    self.touch(repeat.again, inner);
                    for outer in self.open.pop().map_or(Vec::new(), |(_, outer)| outer) {
                        self.lives[outer].end = self.position;
                    }

                    // A parameter shares a slot with its result, and may with its first and next values.
                    for (index, &param) in repeat.params.iter().enumerate() {
                        let (init, next, result) =
                            (repeat.inits[index], repeat.body.yields[index], repeat.results[index]);
                        self.define(result, self.position, weight);
                        self.joins.push(Join::Always(result, param));
                        if self.is_inst_after(next, entry) {
                            self.joins.push(Join::Next(next, param));
                        }
                        if self.is_inst_after(init, first) {
                            self.joins.push(Join::Init(init, param, entry));
                        }
                    }
                }
            }
        }
    }

    /// Returns where it starts.
    fn body(&mut self, body: &Body, weight: f32) -> u32 {
        let start = self.position;
        self.nodes(&body.nodes, weight);
        self.position += 1;
        for &value in &body.yields {
            self.touch(value, weight);
        }
        start
    }

    fn is_inst_after(&self, value: Value, position: u32) -> bool {
        !matches!(self.function[value].op, Op::Param | Op::Result)
            && self.lives[value].start > position
    }

    fn define(&mut self, value: Value, position: u32, weight: f32) {
        if self.function.ty(value) != Type::VOID {
            self.lives[value] = Life { start: position, end: position, traffic: weight };
        }
    }

    fn touch(&mut self, value: Value, weight: f32) {
        if self.function[value].op.floats() {
            return;
        }
        let life = &mut self.lives[value];
        (life.end, life.traffic) = (self.position, life.traffic + weight);
        if let Some((_, outer)) = self.open.iter_mut().find(|(entry, _)| *entry > life.start) {
            outer.push(value);
        }
    }

    /// Forms the webs, and returns each one's name and life.
    fn join(&mut self) -> Vec<(Value, Life)> {
        let mut lives = self.lives.clone();
        for join in std::mem::take(&mut self.joins) {
            let (value, web) = match join {
                Join::Init(init, param, entry) if self.lives[init].end == entry => (init, param),
                Join::Next(next, param) if self.lives[param].end <= self.lives[next].start => {
                    (next, param)
                }
                Join::Always(value, web) => (value, web),
                _ => continue,
            };
            if self.webs[value].is_none() {
                self.webs[value] = Some(web);
                let (own, whole) = (std::mem::take(&mut lives[value]), &mut lives[web]);
                (whole.start, whole.end) = (whole.start.min(own.start), whole.end.max(own.end));
                whole.traffic += own.traffic;
            }
        }
        lives.iter().filter(|(_, life)| life.start > 0).map(|(web, &life)| (web, life)).collect()
    }
}
