//! What must come before what in a block, and how urgent each instruction is.

use cranelift_entity::EntityRef;

use crate::backend::machine::{Dest, Exit, Inst, Opcode, Operand, Queue, Role};
use crate::isa::{BRANCH_DELAY_SLOTS, ReadAddress, Space, WriteAddress};

/// Instructions from a write to the special function unit until r4 may be read.
pub const SFU_LATENCY: u32 = 3;
/// From a restart of the uniform stream to its first read.
const STREAM_LATENCY: u32 = 3;
/// From a VPM read setup to the first read.
const VPM_READ_LATENCY: u32 = 4;
/// What a fetch takes from the level-2 cache. Collecting it sooner stalls, but is right.
const EXPECTED_TMU_LATENCY: u32 = 12;
/// What it takes from busy memory, and so what is allowed where only a later block needs the result.
const UNHURRIED_TMU_LATENCY: u32 = 32;
/// It may take much longer, so a block that is long enough asks this far ahead.
const UNHURRIED_TMU_LEAD: u32 = 64;

#[derive(Clone, Copy)]
pub enum Order {
    /// As selected, but for fetches and the branch's condition, which go early. Values die young.
    Source,
    /// The longest chain first.
    CriticalPath,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: usize,
    /// The fewest instructions between the two. At 0 they may share one.
    pub latency: u32,
    /// The distance at which nothing stalls.
    pub expected: u32,
    /// The distance to aim for.
    pub lead: u32,
}

pub struct DagNode {
    pub inst: Inst,
    /// Its place in the selected order.
    pub position: usize,
    /// Lower goes first.
    pub priority: i64,
    pub successors: Vec<Edge>,
    /// Predecessors that are not yet placed.
    pub waiting: u32,
    /// The first bundle that may hold it, and the first clock at which it would not stall.
    pub earliest: u32,
    pub expected: u32,
    /// How many bundles the block needs from its own on.
    pub tail: u32,
    pub is_placed: bool,
}

impl DagNode {
    pub fn new(inst: Inst, position: usize) -> Self {
        let successors = Vec::new();
        Self {
            inst,
            position,
            priority: 0,
            successors,
            waiting: 0,
            earliest: 0,
            expected: 0,
            tail: 1,
            is_placed: false,
        }
    }
}

pub fn link(nodes: &mut [DagNode], from: usize, to: usize, latency: u32) {
    nodes[from].successors.push(Edge { to, latency, expected: latency, lead: latency });
    nodes[to].waiting += 1;
}

/// `insts` name registers below `regs`.
pub fn build(
    insts: Vec<Inst>,
    regs: usize,
    exit: Exit,
    tmu_depth: usize,
    order: Order,
) -> Vec<DagNode> {
    let needed = needed_results(&insts, regs);
    let mut nodes: Vec<_> = insts
        .into_iter()
        .enumerate()
        .map(|(position, inst)| DagNode::new(inst, position))
        .collect();
    let mut regs: Vec<Resource> = (0..regs).map(|_| Resource::default()).collect();
    let (mut flags, mut queues) = (Resource::default(), Queues::default());
    // Every other QPU may be waiting for the mutex. So it is taken only when all that is done under
    // it can begin, and that comes before any other work.
    let (mut lock, mut under_lock) = (None, Vec::new());
    for node in 0..nodes.len() {
        let inst = nodes[node].inst;
        for reg in inst.args.into_iter().filter_map(Operand::reg) {
            let resource = &mut regs[reg.index()];
            resource.read(&mut nodes, node);
            if let Some((writer, lock)) = resource.writer.zip(lock).filter(|(it, lock)| it < lock) {
                link(&mut nodes, writer, lock, 1);
            }
        }
        under_lock.extend(lock.map(|_| node));
        match (inst.args[0], inst.dest) {
            (Operand::Port(_, ReadAddress::MUTEX), _) => lock = Some(node),
            (_, Dest::Port(_, WriteAddress::MUTEX)) => lock = None,
            _ => {}
        }
        if let Some(reg) = inst.dest.reg() {
            regs[reg.index()].write(&mut nodes, node);
        }
        if inst.guard.is_some() {
            flags.read(&mut nodes, node);
        }
        if inst.sets.is_some() {
            flags.write(&mut nodes, node);
        }
        queues.add(&mut nodes, node, tmu_depth, needed[node]);
    }
    if let (Exit::Branch { .. }, Some(setter)) = (exit, flags.writer) {
        nodes[setter].tail = nodes[setter].tail.max(1 + BRANCH_DELAY_SLOTS as u32);
    }
    prioritise(&mut nodes, order);
    under_lock.into_iter().for_each(|node| nodes[node].priority = i64::MIN);
    nodes
}

/// For each instruction, whether the block does more with its result than copy it.
fn needed_results(insts: &[Inst], regs: usize) -> Vec<bool> {
    let (mut is_read, mut needed) = (vec![false; regs], vec![false; insts.len()]);
    for (index, inst) in insts.iter().enumerate().rev() {
        needed[index] =
            inst.dest.reg().is_some_and(|reg| std::mem::take(&mut is_read[reg.index()]));
        if needed[index] || inst.as_copy().is_none() {
            for reg in inst.needs().into_iter().flatten() {
                is_read[reg.index()] = true;
            }
        }
    }
    needed
}

/// A register, or the flags.
#[derive(Default)]
struct Resource {
    writer: Option<usize>,
    readers: Vec<usize>,
}

impl Resource {
    /// The extra instruction that a file register needs is for `registers` to see to.
    fn read(&mut self, nodes: &mut [DagNode], node: usize) {
        if let Some(writer) = self.writer {
            let latency =
                if matches!(nodes[writer].inst.dest, Dest::Sfu(..)) { SFU_LATENCY } else { 1 };
            link(nodes, writer, node, latency);
        }
        self.readers.push(node);
    }

    fn write(&mut self, nodes: &mut [DagNode], node: usize) {
        for reader in self.readers.drain(..).filter(|&reader| reader != node) {
            link(nodes, reader, node, 0);
        }
        if let Some(writer) = self.writer.replace(node) {
            link(nodes, writer, node, 1);
        }
    }
}

#[derive(Default)]
struct Queues {
    port: Option<usize>,
    read_setup: Option<usize>,
    restart: Option<usize>,
    /// The reads of the uniform stream since then.
    uniforms: Vec<usize>,
    requests: [Vec<usize>; 2],
    results: [Vec<usize>; 2],
    /// Results that must arrive before the next use of a port.
    fenced: Vec<usize>,
}

impl Queues {
    fn add(&mut self, nodes: &mut [DagNode], node: usize, tmu_depth: usize, is_needed: bool) {
        let inst = nodes[node].inst;
        let mut after = |earlier: Option<usize>, latency| {
            if let Some(earlier) = earlier {
                link(nodes, earlier, node, latency);
            }
        };
        if inst.uniform().is_some() {
            after(self.restart, STREAM_LATENCY);
            after(self.uniforms.last().copied().filter(|_| inst.queue() == Some(Queue::Stream)), 1);
        }
        if inst.restarts_stream() {
            // An instruction reads before it writes, so a buffer's last word may share this one.
            let may_share = inst.queue() == Some(Queue::Stream) && inst.uniform().is_none();
            for read in self.uniforms.drain(..) {
                after(Some(read), u32::from(!may_share));
            }
            after(self.restart, 1);
        } else if inst.uniform().is_some() {
            self.uniforms.push(node);
        }
        match inst.queue() {
            _ if inst.restarts_stream() => {
                self.restart = Some(node);
                nodes[node].tail = STREAM_LATENCY;
            }
            None | Some(Queue::Stream) => {}
            Some(Queue::Ports) => {
                after(self.port.replace(node), 1);
                for result in self.fenced.drain(..) {
                    after(Some(result), 1);
                }
                if matches!(inst.args[0], Operand::Port(_, ReadAddress::VPM)) {
                    after(self.read_setup.take(), VPM_READ_LATENCY);
                }
                if inst.dest == Dest::Port(Some(Space::A), WriteAddress::VPM_SETUP) {
                    self.read_setup = Some(node);
                    nodes[node].tail = VPM_READ_LATENCY;
                }
            }
            Some(Queue::Requests(tmu)) => {
                after(self.requests[tmu].last().copied(), 1);
                after(
                    self.requests[tmu]
                        .len()
                        .checked_sub(tmu_depth)
                        .and_then(|old| self.results[tmu].get(old).copied()),
                    1,
                );
                after(self.port.filter(|_| inst.role == Role::Fenced), 1);
                self.requests[tmu].push(node);
            }
            Some(Queue::Results(tmu)) => {
                after(self.results[tmu].last().copied(), 1);
                if let Some(&request) = self.requests[tmu].get(self.results[tmu].len()) {
                    let (expected, lead) = match is_needed {
                        true => (EXPECTED_TMU_LATENCY, EXPECTED_TMU_LATENCY),
                        false => (UNHURRIED_TMU_LATENCY, UNHURRIED_TMU_LEAD),
                    };
                    nodes[request].successors.push(Edge { to: node, latency: 1, expected, lead });
                    nodes[node].waiting += 1;
                } else {
                    // It was requested before a thread switch, and holds its place in the queue until now.
                    self.requests[tmu].push(node);
                }
                self.results[tmu].push(node);
                self.fenced.extend((inst.role == Role::Fenced).then_some(node));
            }
        }
    }
}

fn prioritise(nodes: &mut [DagNode], order: Order) {
    /// An instruction holds about two operations, and a fetch may take far longer than expected.
    const OPERATIONS_PER_SLOT: i64 = 4;
    let end = nodes.len() as i64;
    for index in (0..nodes.len()).rev() {
        let node = &nodes[index];
        let tail = i64::from(node.tail);
        let successors = node.successors.iter().map(|edge| (nodes[edge.to].priority, edge));
        nodes[index].priority = match order {
            Order::CriticalPath => {
                successors.map(|(next, edge)| next - i64::from(edge.expected)).fold(-tail, i64::min)
            }
            Order::Source => {
                // A result is as urgent as its users: until then it waits in the TMU for nothing.
                let own =
                    if matches!(node.inst.opcode, Opcode::Collect(_)) { end } else { index as i64 };
                let lead = |wait: i64| (wait - 1).max(0) * OPERATIONS_PER_SLOT;
                successors
                    .map(|(next, edge)| next - lead(edge.lead.into()))
                    .fold(own.min(end - lead(tail)), i64::min)
            }
        };
    }
}
