//! The list scheduler: fills one bundle after another with the most urgent nodes that fit.

use cranelift_entity::EntityRef;

use super::bundle::{self, OpenBundle, Question, Search};
use super::graph::{self, DagNode, Order, SFU_LATENCY};
use super::registers::{Local, Locals, accessed};
use super::{Freedom, lives};
use crate::backend::machine::{
    Bundle, Class, Dest, Exit, Inst, Liveness, MachineFunction, Opcode, Operand, Reg, Role,
};
use crate::isa::{AddOp, BRANCH_DELAY_SLOTS, Space};

/// How many ready nodes are tried for a bundle.
const WINDOW: usize = 32;
/// Registers that running ahead leaves alone, since the two files never fill evenly.
const HEADROOM: usize = 8;
/// No hazard lasts this long: after so many empty bundles, nothing ever will fit.
const PATIENCE: u32 = 16;

/// One way to schedule a block. Its registers have their own, dense numbering.
pub struct Attempt {
    nodes: Vec<DagNode>,
    registers: Locals,
    /// Nodes whose predecessors are all placed, most urgent first.
    ready: Vec<usize>,
    /// The first selected instruction that is not placed. Nodes from `selected` on are added copies.
    oldest: usize,
    selected: usize,
    /// How many values would be live before each instruction in the selected order.
    live_in_order: Vec<usize>,
    freedom: Freedom,
    r4: Option<Reg>,
    bundles: Vec<Bundle>,
    /// Bundles and expected stalls so far.
    clock: u32,
    /// The fewest bundles that the block may have.
    length: u32,
}

/// What a look through the ready nodes came to.
enum Pick {
    DagNode(usize, OpenBundle),
    /// A copy was added, so look again.
    Changed,
    /// `stalls_until` is set if nothing will fit but a result that has not arrived.
    Nothing {
        is_hopeful: bool,
        stalls_until: Option<u32>,
    },
}

impl Attempt {
    pub fn run(
        program: &MachineFunction,
        liveness: &Liveness,
        position: usize,
        order: Order,
        freedom: Freedom,
    ) -> Option<Self> {
        let mut attempt = Self::new(program, liveness, position, order, freedom);
        let mut idle = 0;
        while attempt.oldest < attempt.selected || attempt.registers.now() < attempt.length {
            let draft = attempt.fill()?;
            idle = if draft.is_empty() { idle + 1 } else { 0 };
            (idle < PATIENCE).then_some(())?;
            bundle::commit(&attempt.nodes, &mut attempt.registers, draft)?;
            attempt.bundles.push(draft.to_bundle(&attempt.nodes));
            attempt.clock += 1;
        }
        Some(attempt)
    }

    pub fn duration(&self) -> u32 {
        self.clock
    }

    /// Writes the classes to the program, and gives the bundles in the program's registers.
    pub fn accept(mut self, program: &mut MachineFunction) -> Vec<Bundle> {
        let export = |local: &Local| {
            let reg = local.reg.unwrap_or_else(|| program.classes.push(None));
            program.classes[reg] = local.class;
            reg
        };
        let regs: Vec<_> = self.registers.locals.iter().map(export).collect();
        for inst in self.bundles.iter_mut().flat_map(Bundle::insts_mut) {
            inst.rename(|reg| regs[reg.index()]);
        }
        self.bundles
    }

    fn new(
        program: &MachineFunction,
        liveness: &Liveness,
        position: usize,
        order: Order,
        freedom: Freedom,
    ) -> Self {
        let block = &program.blocks[position];
        let (nodes, locals) = lives::prepare(program, liveness, position, order);
        let live_in_order = lives::live_in_order(&locals, nodes.len());
        let spare = program
            .flavour
            .registers()
            .saturating_sub(HEADROOM + live_in_order.iter().max().unwrap_or(&0));
        let mut ready: Vec<usize> =
            (0..nodes.len()).filter(|&node| nodes[node].waiting == 0).collect();
        ready.sort_by_key(|&node| (nodes[node].priority, node));
        Self {
            selected: nodes.len(),
            nodes,
            registers: Locals::new(locals, program.flavour.file_size()),
            ready,
            oldest: 0,
            live_in_order,
            freedom: if let Freedom::Ahead(most) = freedom {
                Freedom::Ahead(most.min(spare))
            } else {
                freedom
            },
            r4: None,
            bundles: Vec::new(),
            clock: 0,
            length: if matches!(block.exit, Exit::Jump(_)) { BRANCH_DELAY_SLOTS as u32 } else { 0 },
        }
    }

    fn fill(&mut self) -> Option<OpenBundle> {
        let (mut draft, mut must_free_r4) = (OpenBundle::default(), false);
        loop {
            match self.pick(draft, must_free_r4)? {
                Pick::DagNode(node, fuller) => {
                    draft = fuller;
                    self.place(node);
                    if self.freedom == Freedom::InOrder {
                        return Some(draft);
                    }
                }
                Pick::Changed => {}
                Pick::Nothing { is_hopeful, .. } if is_hopeful || !draft.is_empty() => {
                    return Some(draft);
                }
                Pick::Nothing { stalls_until: Some(clock), .. } => self.clock = clock,
                Pick::Nothing { .. } if must_free_r4 => return Some(draft),
                Pick::Nothing { .. } => must_free_r4 = true,
            }
        }
    }

    fn pick(&mut self, draft: OpenBundle, must_free_r4: bool) -> Option<Pick> {
        let (mut is_hopeful, mut stalls_until) = (false, None::<u32>);
        for rank in 0..self.ready.len() {
            let node = self.ready[rank];
            // The oldest node is always ready, and with its copies it guarantees progress.
            let is_due = node == self.oldest || node >= self.selected;
            if !is_due && (rank >= WINDOW || !self.may_run_ahead(node)) {
                continue;
            }
            let DagNode { earliest, expected, inst, .. } = self.nodes[node];
            if earliest > self.registers.now() {
                is_hopeful |= expected <= self.clock + earliest - self.registers.now();
                continue;
            }
            if expected > self.clock {
                stalls_until = Some(stalls_until.map_or(expected, |clock| clock.min(expected)));
                continue;
            }
            let Some(fuller) = draft.with(&self.nodes, node) else { continue };
            if let Some(held) = self.r4.filter(|&held| {
                self.loads_r4(&inst) && self.remaining(held, fuller).next().is_some()
            }) {
                let is_blocked =
                    |user: &DagNode| user.waiting > 0 && user.priority >= self.nodes[node].priority;
                if must_free_r4
                    || self.remaining(held, fuller).all(|user| is_blocked(&self.nodes[user]))
                {
                    self.move_out_of_r4(held, node);
                    return Some(Pick::Changed);
                }
                continue;
            }
            if Search::run(&self.nodes, &mut self.registers, fuller, Question::FitsNow).is_some() {
                return Some(Pick::DagNode(node, fuller));
            }
            if draft.is_empty() {
                let awaits_accumulator = node >= self.selected;
                if !awaits_accumulator
                    && Search::run(&self.nodes, &mut self.registers, fuller, Question::FitsLater)
                        .is_none()
                {
                    self.copy_an_operand(node)?;
                    return Some(Pick::Changed);
                }
                is_hopeful = true;
            }
        }
        Some(Pick::Nothing { is_hopeful, stalls_until })
    }

    fn loads_r4(&self, inst: &Inst) -> bool {
        inst.dest.reg().is_some_and(|reg| self.registers[reg].class == Some(Class::R4))
    }

    /// The accesses of a register that are neither placed nor in the draft.
    fn remaining(&self, reg: Reg, draft: OpenBundle) -> impl Iterator<Item = usize> {
        self.registers[reg]
            .accesses
            .iter()
            .copied()
            .filter(move |&node| !self.nodes[node].is_placed && !draft.holds(node))
    }

    fn may_run_ahead(&self, node: usize) -> bool {
        let Freedom::Ahead(most) = self.freedom else { return false };
        if self.registers.live < self.live_in_order[self.oldest] + most {
            return true;
        }
        let inst = &self.nodes[node].inst;
        let dies =
            |reg: Reg| self.registers[reg].accesses.len() == 1 && !self.registers[reg].is_live_out;
        inst.dest.reg().is_none_or(|reg| self.registers[reg].born.is_some())
            || inst.args.iter().filter_map(|arg| arg.reg()).any(dies)
    }

    fn place(&mut self, node: usize) {
        let now = self.registers.now();
        self.ready.retain(|&other| other != node);
        self.nodes[node].is_placed = true;
        self.length = self.length.max(now + self.nodes[node].tail);
        if self.loads_r4(&self.nodes[node].inst) {
            self.r4 = self.nodes[node].inst.dest.reg();
        }
        for edge in std::mem::take(&mut self.nodes[node].successors) {
            let next = &mut self.nodes[edge.to];
            next.earliest = next.earliest.max(now + edge.latency);
            if edge.expected > edge.latency {
                next.expected = next.expected.max(self.clock + edge.expected);
            }
            next.waiting -= 1;
            if next.waiting == 0 {
                self.make_ready(edge.to);
            }
        }
        while self.oldest < self.selected && self.nodes[self.oldest].is_placed {
            self.oldest += 1;
        }
    }

    fn make_ready(&mut self, node: usize) {
        let key = |node: usize| (self.nodes[node].priority, self.nodes[node].position);
        let rank = self.ready.partition_point(|&other| key(other) < key(node));
        self.ready.insert(rank, node);
    }

    /// Adds `copy = mov source` ahead of `users`, which read the copy from then on.
    fn add_copy(&mut self, source: Operand, copy: Local, users: &[usize], like: usize) -> usize {
        let (node, copy) = (self.nodes.len(), self.registers.add(copy));
        let DagNode { position, priority, inst, .. } = self.nodes[like];
        self.nodes.push(DagNode {
            priority,
            ..DagNode::new(Inst::mov(Dest::Reg(copy), source, inst.span), position)
        });
        for &user in users {
            let inst = &mut self.nodes[user].inst;
            for arg in inst.args.iter_mut().filter(|arg| **arg == source) {
                *arg = Operand::Reg(copy);
            }
            if let Some(reg) = source.reg().filter(|&reg| !accessed(inst).contains(&Some(reg))) {
                self.registers[reg].accesses.retain(|&access| access != user);
            }
            self.registers[copy].last_position =
                self.registers[copy].last_position.max(self.nodes[user].position);
            self.hold_back(user, node, 1);
        }
        self.registers[copy].accesses = [users, &[node]].concat();
        if let Some(reg) = source.reg() {
            self.registers[reg].accesses.push(node);
        }
        self.make_ready(node);
        node
    }

    fn hold_back(&mut self, node: usize, until: usize, latency: u32) {
        if self.nodes[node].waiting == 0 {
            self.ready.retain(|&other| other != node);
        }
        graph::link(&mut self.nodes, until, node, latency);
    }

    fn move_out_of_r4(&mut self, held: Reg, loader: usize) {
        let users: Vec<usize> =
            self.remaining(held, OpenBundle::default()).filter(|&user| user != loader).collect();
        let arrives = self.registers[held].last_written.map_or(0, |written| {
            let from_sfu = self.bundles[written as usize]
                .insts()
                .any(|inst| matches!(inst.dest, Dest::Sfu(..)));
            written + if from_sfu { SFU_LATENCY } else { 1 }
        });
        // In file B, it would be copied again for each rotation.
        let is_rotated = users.iter().any(|&user| self.nodes[user].inst.quad_rotation().is_some());
        let copy = Local { files: [true, !is_rotated], ..Local::new(None, None) };
        let copy = self.add_copy(Operand::Reg(held), copy, &users, loader);
        self.nodes[copy].earliest = arrives;
        self.hold_back(loader, copy, 0);
    }

    /// Frees a node whose operands need the same port. It fails if copies have not helped.
    fn copy_an_operand(&mut self, node: usize) -> Option<()> {
        let inst = self.nodes[node].inst;
        let is_copy = |arg: Operand| arg.reg().is_some_and(|reg| self.registers[reg].reg.is_none());
        let is_rotation = matches!(inst.opcode, Opcode::Rotate(_));
        let index = match inst.args {
            _ if inst.role == Role::Validated => {
                (inst.opcode == Opcode::Add(AddOp::Max)).then_some(0)?
            }
            _ if is_rotation => 0,
            [_, Operand::None] => return None,
            [Operand::Unpacked(..), _] => 1,
            [_, Operand::Unpacked(..)] => 0,
            // The operand that was written longer ago can be copied sooner.
            args => {
                let age = |arg: Operand| {
                    (is_copy(arg), arg.reg().and_then(|reg| self.registers[reg].last_written))
                };
                usize::from(age(args[1]) <= age(args[0]))
            }
        };
        (self.nodes.len() < 4 * self.selected).then_some(())?;
        let mut copy =
            Local::new(None, (is_rotation && !inst.stays_in_quads()).then_some(Class::Accumulator));
        // A rotation takes port B for its count.
        copy.files[Space::B as usize] &= !is_rotation;
        if let Some(taken) = bundle::port(&self.registers, inst.args[1 - index]) {
            copy.files[taken as usize] = false;
        }
        self.add_copy(inst.args[index], copy, &[node], node);
        Some(())
    }
}
