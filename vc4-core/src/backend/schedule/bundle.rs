//! Whether instructions can share one word, and with which classes for their open registers.

use super::graph::DagNode;
use super::registers::{FILES, Locals};
use crate::backend::machine::{Bundle, Class, Dest, Inst, Opcode, Operand, Queue, Reg, Role};
use crate::isa::{SmallImmediate, Space};

/// A value may hold an accumulator for its later uses if they end within this many operations, by
/// how many accumulators are free.
const SOON: [usize; 5] = [0, 0, 5, 10, 24];
/// How many of a value's later uses have a say in its file.
const LOOKAHEAD: usize = 6;

/// A bundle that is being filled, with nodes by index.
#[derive(Clone, Copy, Default)]
pub struct OpenBundle {
    add: Option<usize>,
    mul: Option<usize>,
    signal: Option<usize>,
}

fn uses_peripheral(inst: &Inst) -> bool {
    matches!(inst.dest, Dest::Sfu(..)) || inst.queue().is_some_and(|queue| queue != Queue::Stream)
}

fn runs_on_either(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Either(..)) && inst.sets.is_none()
}

impl OpenBundle {
    pub fn nodes(&self) -> impl Iterator<Item = usize> + use<> {
        [self.add, self.mul, self.signal].into_iter().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.add.is_none() && self.mul.is_none() && self.signal.is_none()
    }

    pub fn holds(&self, node: usize) -> bool {
        self.add == Some(node) || self.mul == Some(node) || self.signal == Some(node)
    }

    /// With one more node, if a unit is free for it.
    pub fn with(mut self, nodes: &[DagNode], node: usize) -> Option<Self> {
        let inst = &nodes[node].inst;
        let (wanted, other) = match inst.opcode {
            Opcode::Collect(_) => (&mut self.signal, &mut None),
            Opcode::Mul(_) | Opcode::Rotate(_) => (&mut self.mul, &mut self.add),
            Opcode::Either(..) if runs_on_either(inst) && self.mul.is_none() => {
                (&mut self.mul, &mut self.add)
            }
            _ => (&mut self.add, &mut self.mul),
        };
        if let Some(displaced) = wanted.replace(node) {
            let can_move = runs_on_either(&nodes[displaced].inst) && other.is_none();
            *other = Some(can_move.then_some(displaced)?);
        }
        let clashes = |other: usize| {
            let beside = &nodes[other].inst;
            other != node
                && (inst.opcode.is_exclusive()
                    || beside.opcode.is_exclusive()
                    || uses_peripheral(inst) && uses_peripheral(beside))
        };
        (!self.nodes().any(clashes)).then_some(self)
    }

    pub fn to_bundle(self, nodes: &[DagNode]) -> Bundle {
        let inst = |node: Option<usize>| node.map(|node| nodes[node].inst);
        Bundle { add: inst(self.add), mul: inst(self.mul), signal: inst(self.signal) }
    }
}

/// What is asked of the search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    FitsNow,
    /// Whether waiting would help.
    FitsLater,
    BestClasses,
}

/// A search for classes of the open registers that a draft reads.
pub struct Search<'a> {
    nodes: &'a [DagNode],
    registers: &'a mut Locals,
    draft: OpenBundle,
    question: Question,
    /// Each with whether it is rotated, and so needs an accumulator.
    open: Vec<(Reg, bool)>,
    /// Reads that either port can do.
    flexible: usize,
    best: Option<(u32, Vec<(Reg, Class)>)>,
}

/// The one port that an operand needs, if that is settled.
pub fn port(registers: &Locals, operand: Operand) -> Option<Space> {
    operand.port(|reg| registers[reg].class)
}

impl<'a> Search<'a> {
    /// The classes with which the draft is a legal instruction, if there are any.
    pub fn run(
        nodes: &'a [DagNode],
        registers: &'a mut Locals,
        draft: OpenBundle,
        question: Question,
    ) -> Option<Vec<(Reg, Class)>> {
        let mut search =
            Self { nodes, registers, draft, question, open: Vec::new(), flexible: 0, best: None };
        let ports = search.fixed_reads()?;
        search.choose(0, ports, 0);
        search.best.map(|(_, classes)| classes)
    }

    fn is_readable(&self, reg: Reg) -> bool {
        self.question == Question::FitsLater || self.registers.has_settled(reg)
    }

    /// Which ports the settled operands take. The rest go to `open` and `flexible`.
    fn fixed_reads(&mut self) -> Option<[bool; 2]> {
        let (mut reads, mut count) = ([Operand::None; 5], 0);
        let mut read = |operand: Operand| {
            if operand != Operand::None && !reads[..count].contains(&operand) {
                reads[count] = operand;
                count += 1;
            }
        };
        // A small immediate takes the signal's field, and Linux allows none beside a load or a restart.
        let mut allows_small = self.draft.signal.is_none();
        for node in [self.draft.add, self.draft.mul].into_iter().flatten() {
            let inst = &self.nodes[node].inst;
            allows_small &= !(inst.role == Role::Validated && matches!(inst.dest, Dest::Port(..)));
            if let Opcode::Rotate(rotation) = inst.opcode {
                read(Operand::Small(SmallImmediate::from_rotation(rotation)));
                let Operand::Reg(rotated) = inst.args[0] else { return None };
                match self.registers[rotated].class {
                    _ if inst.stays_in_quads() => {}
                    None => self.open.push((rotated, true)),
                    class => (class == Some(Class::Accumulator)).then_some(())?,
                }
                inst.args
                    .iter()
                    .filter_map(|arg| arg.reg())
                    .all(|reg| self.is_readable(reg))
                    .then_some(())?;
            }
            inst.args.into_iter().for_each(&mut read);
        }

        let (mut ports, mut uniforms) = ([false; 2], 0);
        for &operand in &reads[..count] {
            if let Some(space) = port(self.registers, operand) {
                let usable = operand
                    .reg()
                    .map_or(allows_small || !matches!(operand, Operand::Small(_)), |reg| {
                        self.is_readable(reg)
                    });
                (usable && !std::mem::replace(&mut ports[space as usize], true)).then_some(())?;
            } else if let Some(reg) = operand.reg() {
                if self.registers[reg].class.is_none() && !self.open.contains(&(reg, true)) {
                    self.open.push((reg, false));
                }
            } else {
                self.flexible += 1;
                uniforms += usize::from(matches!(operand, Operand::Uniform(_)));
            }
        }
        (uniforms <= 1).then_some(ports)
    }

    /// Tries each class for `open[index]`, setting it in place so that mates see it.
    fn choose(&mut self, index: usize, ports: [bool; 2], cost: u32) {
        let is_beaten =
            |(best, _): &(u32, _)| self.question != Question::BestClasses || *best <= cost;
        if ports.iter().filter(|&&taken| !taken).count() < self.flexible
            || self.best.as_ref().is_some_and(is_beaten)
        {
            return;
        }
        let Some(&(reg, is_rotated)) = self.open.get(index) else {
            if self.writes_fit() && self.accumulators_fit() {
                let classes = self
                    .open
                    .iter()
                    .filter_map(|&(reg, _)| Some((reg, self.registers[reg].class?)));
                self.best = Some((cost, classes.collect()));
            }
            return;
        };
        for file in FILES {
            let is_free = !is_rotated && !ports[file as usize] && self.is_readable(reg);
            if is_free
                && self.registers.may_take(reg, file)
                && self.registers.file_has_room(reg, file)
            {
                let (mut ports, cost) = (ports, cost + self.file_cost(reg, file));
                ports[file as usize] = true;
                self.registers[reg].class = Some(Class::File(file));
                self.choose(index + 1, ports, cost);
                self.registers[reg].class = None;
            }
        }
        if let Some(own) = self.accumulator_cost(reg) {
            self.registers[reg].class = Some(Class::Accumulator);
            self.choose(index + 1, ports, cost + own);
            self.registers[reg].class = None;
        }
    }

    /// The accesses of a register that this bundle leaves, soonest first.
    fn later(&self, reg: Reg) -> impl Iterator<Item = &DagNode> {
        let accesses = self.registers[reg].accesses.iter().rev();
        accesses.filter(|&&node| !self.draft.holds(node)).map(|&node| &self.nodes[node])
    }

    fn file_cost(&self, reg: Reg, file: Space) -> u32 {
        if self.question != Question::BestClasses {
            return 0;
        }
        let clashes = |node: &&DagNode| {
            let reads = node.inst.args.iter().any(|arg| arg.reg() == Some(reg));
            reads && node.inst.args.iter().any(|&arg| port(self.registers, arg) == Some(file))
        };
        let lives_on = self.later(reg).next().is_some();
        let is_fuller = self.registers.in_file(file) > self.registers.in_file(file.other());
        16 * self.later(reg).take(LOOKAHEAD).filter(clashes).count() as u32
            + 8 * u32::from(lives_on)
            + 4 * u32::from(self.registers[reg].mate.is_some())
            + u32::from(is_fuller)
    }

    fn accumulator_cost(&self, reg: Reg) -> Option<u32> {
        if self.later(reg).next().is_none() {
            return Some(2 + (self.registers.now() - self.registers[reg].born?));
        }
        let here = self.draft.nodes().map(|node| self.nodes[node].position).max()?;
        // The fewer accumulators are left, the sooner it must give its own back.
        let free = usize::from(self.registers.free_accumulators());
        let is_brief = self.registers[reg].last_position <= here + SOON[free];
        is_brief.then_some(if free <= 2 { 20 } else { 6 })
    }

    fn accumulators_fit(&self) -> bool {
        let chosen = self
            .open
            .iter()
            .map(|&(reg, _)| reg)
            .filter(|&reg| self.registers[reg].class == Some(Class::Accumulator));
        let chosen: Vec<_> = chosen.collect();
        let lasting = chosen.iter().filter(|&&reg| self.later(reg).next().is_some()).count() as u8;
        let is_born = |reg: Reg| {
            self.registers[reg].born.is_none()
                && self.registers[reg].class == Some(Class::Accumulator)
        };
        let births = self
            .draft
            .nodes()
            .filter_map(|node| self.nodes[node].inst.dest.reg())
            .filter(|&reg| is_born(reg));
        births.count() as u8 + lasting <= self.registers.free_accumulators()
            && (chosen.is_empty() || self.registers.accumulators_have_room(&chosen, lasting))
    }

    fn writes_fit(&self) -> bool {
        let registers = &*self.registers;
        match writes(self.nodes, registers, self.draft) {
            [WriteSpace::Anywhere, _] | [_, WriteSpace::Anywhere] => true,
            [WriteSpace::To(one), WriteSpace::To(other)] => one != other,
            [WriteSpace::To(taken), WriteSpace::Open(reg)]
            | [WriteSpace::Open(reg), WriteSpace::To(taken)] => {
                registers.may_take(reg, taken.other())
            }
            [WriteSpace::Open(one), WriteSpace::Open(other)] => {
                let are_free = registers[one].mate.is_none_or(|mate| mate == other)
                    && registers[other].mate.is_none_or(|mate| mate == one);
                are_free
                    && FILES.iter().any(|&file| {
                        registers[one].files[file as usize]
                            && registers[other].files[file.other() as usize]
                    })
            }
        }
    }
}

/// Which space an ALU's result needs.
#[derive(Clone, Copy)]
enum WriteSpace {
    Anywhere,
    To(Space),
    Open(Reg),
}

fn writes(nodes: &[DagNode], registers: &Locals, draft: OpenBundle) -> [WriteSpace; 2] {
    [draft.add, draft.mul].map(|node| match node.map(|node| nodes[node].inst.dest) {
        Some(Dest::Port(Some(space), _)) => WriteSpace::To(space),
        Some(Dest::Quads(_)) => WriteSpace::To(Space::A),
        Some(Dest::Reg(reg) | Dest::Merge(reg)) => match registers[reg].class {
            None => WriteSpace::Open(reg),
            Some(Class::File(space)) => WriteSpace::To(space),
            Some(Class::R5) => WriteSpace::To(Space::B),
            Some(_) => WriteSpace::Anywhere,
        },
        _ => WriteSpace::Anywhere,
    })
}

/// Gives a finished draft's registers their classes, and records what its writes rule out.
pub fn commit(nodes: &[DagNode], registers: &mut Locals, draft: OpenBundle) -> Option<()> {
    for (reg, class) in Search::run(nodes, registers, draft, Question::BestClasses)? {
        registers.decide(reg, class);
    }
    match writes(nodes, registers, draft) {
        [WriteSpace::To(taken), WriteSpace::Open(reg)]
        | [WriteSpace::Open(reg), WriteSpace::To(taken)] => {
            registers[reg].files[taken as usize] = false;
        }
        [WriteSpace::Open(one), WriteSpace::Open(other)] => {
            (registers[one].mate, registers[other].mate) = (Some(other), Some(one))
        }
        _ => {}
    }
    for node in draft.nodes() {
        registers.retire(node, &nodes[node].inst);
    }
    registers.close_bundle();
    Some(())
}
