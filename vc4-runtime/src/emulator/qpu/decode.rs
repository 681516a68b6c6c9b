//! Turns each word into an [`DecodedOp`] once, so that running it decodes nothing.

use std::cell::Cell;
use std::collections::HashMap;

use vc4_core::isa::check::{ProgramKind, Rule, Strictness, alone};
use vc4_core::isa::{
    self, Access, AddOp, Alu, Condition, Effects, INSTRUCTION_BYTES, Instruction, LANES, MulOp,
    Mux, Pack, ReadAddress, Rotation, Signal, Space, Unit, Unpack, Write, WriteAddress,
};

use super::alu_fns::{self, AluFn};
use super::registers::{Lanes, Reg, RegSet, lanes};
use crate::emulator::fault::{Fallible, Fault, TrapKind};
use crate::emulator::memory::{BusMemory, LINE_BYTES};

pub(super) const LINE_OPS: usize = (LINE_BYTES / INSTRUCTION_BYTES) as usize;

/// What must happen in order of time on all QPUs. The VPM is not among it, because a race there is
/// found in either order.
const CONTENDED: Access = (Access::TMU_WRITE.union(Access::SFU))
    .union(Access::DMA_LOAD.union(Access::DMA_STORE).union(DMA_WAIT))
    .union(Access::MUTEX.union(Access::SEMAPHORE));
pub(super) const DMA_WAIT: Access = Access::DMA_LOAD_WAIT.union(Access::DMA_STORE_WAIT);

/// Every line of code seen so far, found by its words so that it outlives a launch.
pub(in crate::emulator) struct DecodedCode {
    strictness: Strictness,
    /// A `nop`, then whole lines.
    pub(super) ops: Vec<DecodedOp>,
    by_words: HashMap<[u64; LINE_OPS], usize>,
    by_address: Vec<Option<(u32, usize)>>,
}

impl DecodedCode {
    const RECENT_LINES: usize = 1024;
    const KEPT_OPS: usize = 1 << 16;
    /// A place in `ops` fits in this many bits.
    pub(super) const PLACE_BITS: usize = 20;

    pub fn new(strictness: Strictness) -> Self {
        let by_address = vec![None; Self::RECENT_LINES];
        Self {
            strictness,
            ops: vec![DecodedOp::new(Instruction::NOP.encode(), strictness)],
            by_words: HashMap::default(),
            by_address,
        }
    }

    /// The memory may have changed. No thread may be running.
    pub fn forget_addresses(&mut self) {
        self.by_address.fill(None);
        if self.ops.len() > Self::KEPT_OPS {
            *self = Self::new(self.strictness);
        }
    }

    /// The place in `ops` of the line that starts at `address`.
    #[inline]
    pub(super) fn find(&mut self, address: u32, memory: &mut BusMemory) -> Fallible<usize> {
        let recent = (address / LINE_BYTES) as usize % Self::RECENT_LINES;
        match self.by_address[recent] {
            Some((known, line)) if known == address => Ok(line),
            _ => {
                let line = self.read(address, memory)?;
                self.by_address[recent] = Some((address, line));
                Ok(line)
            }
        }
    }

    #[cold]
    fn read(&mut self, address: u32, memory: &mut BusMemory) -> Fallible<usize> {
        memory.word(address, "an instruction fetch")?;
        memory.note_fetch(address, false);
        if self.ops.len() + LINE_OPS > 1 << Self::PLACE_BITS {
            let message = "launches of more than a million different instructions are not emulated";
            return Err(Fault::new(TrapKind::Unsupported, message));
        }
        // Past the end of the buffer, a line holds zeros, which are breakpoints.
        let half =
            |at: usize| memory.read_cached(address + 4 * at as u32, "").map_or(0, |read| read.0);
        let words =
            std::array::from_fn(|op| u64::from(half(2 * op)) | u64::from(half(2 * op + 1)) << 32);
        Ok(*self.by_words.entry(words).or_insert_with(|| {
            self.ops.extend(words.map(|word| DecodedOp::new(word, self.strictness)));
            self.ops.len() - LINE_OPS
        }))
    }
}

/// An instruction, with its operands resolved to [`Reg`]s and its properties to masks.
pub(super) struct DecodedOp {
    pub word: u64,
    /// A word with a reserved code is a `nop` that breaks a rule.
    pub instruction: Instruction,
    pub effects: Effects,
    /// The rule that it breaks wherever it stands in a user program. No kind of program has more.
    pub breaks: Option<Rule>,
    /// The add and the mul ALU.
    pub halves: [Half; 2],
    pub constant: Option<Lanes>,
    /// The source, the mode, and whether it gives floats.
    pub unpack: Option<(Reg, Unpack, bool)>,
    /// The amount, and each operand with whether it turns as a whole or within quads.
    pub rotation: Option<(Rotation, [(Reg, bool); 2])>,
    /// The peripherals that ports A and B read.
    pub ports: [ReadAddress; 2],
    pub signal: Signal,
    /// The half that sets the flags.
    pub flags_from: Option<u8>,
    pub carry: AluFn,
    /// Whether C may not be read afterwards.
    pub spoils_carry: bool,
    /// Whether `steps` do all that the ALUs have to do, as long as no input is suspect.
    pub is_direct: bool,
    pub steps: [Option<DirectStep>; 2],
    /// The last history after which it was found to break no rule.
    pub cleared_after: Cell<u64>,
    /// The registers and flags whose values are used.
    pub reads: RegSet,
    /// Everything whose poison can reach a result.
    pub inputs: RegSet,
    /// Everything that gets a new value in some bit.
    pub outputs: RegSet,
    /// Whether it needs more than the ALUs and the registers.
    pub has_effects: bool,
    /// Whether other QPUs can tell when it runs.
    pub is_shared: bool,
    pub writes_peripheral: bool,
    pub uses_tile_buffer: bool,
    /// Whether it may have to wait for another thread.
    pub may_block: bool,
    pub is_nop: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Half {
    pub operation: AluWork,
    pub alu_fn: AluFn,
    pub operands: [Reg; 2],
    pub write: Write,
    pub destination: Destination,
    /// Where the value for the destination is, after any pack.
    pub result: Reg,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AluWork {
    None,
    /// A constant or link address passes through.
    Load,
    Add(AddOp),
    Mul(MulOp),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    None,
    /// Every bit of a register.
    Whole(Reg),
    /// Some lanes or bytes of one.
    Part(Reg),
    R5,
    Peripheral,
}

/// One ALU's work, straight into its destination.
#[derive(Clone, Copy)]
pub(super) struct DirectStep {
    pub alu_fn: AluFn,
    pub operands: [Reg; 2],
    pub out: Reg,
}

impl DecodedOp {
    fn new(word: u64, strictness: Strictness) -> Self {
        let decoded = isa::decode(word);
        let instruction = decoded.unwrap_or(Instruction::NOP);
        let half = |unit| Half::new(&instruction, unit);
        let effects = instruction.effects();
        let mut op = Self {
            word,
            instruction,
            effects,
            breaks: decoded.map_or(Some(Rule::Undefined), |_| {
                alone(&instruction, &effects, ProgramKind::User, strictness)
            }),
            halves: [half(Unit::Add), half(Unit::Mul)],
            constant: None,
            unpack: None,
            rotation: None,
            ports: [ReadAddress::NONE; 2],
            signal: instruction.signal(),
            flags_from: instruction.output().set_flags.then_some(0),
            carry: alu_fns::carry(half(Unit::Add).operation),
            spoils_carry: !effects.spoils.is_empty() && strictness == Strictness::All,
            is_direct: false,
            steps: [None; 2],
            cleared_after: Cell::new(u64::MAX),
            reads: 0,
            inputs: 0,
            outputs: 0,
            has_effects: false,
            is_shared: false,
            writes_peripheral: false,
            uses_tile_buffer: instruction.signal() == Signal::ScoreboardWait
                || effects.access.intersects(Access::TILE_BUFFER),
            may_block: false,
            is_nop: false,
        };
        match instruction {
            Instruction::Alu(alu) => op.resolve_operands(&alu),
            Instruction::LoadImmediate(load) => op.constant = Some(lanes(|lane| load.lane(lane))),
            Instruction::Semaphore(step) => op.constant = Some([step.immediate; LANES]),
            Instruction::Branch(branch) => {
                op.reads |= branch.condition.flag().map_or(0, |flag| Reg::flag(flag).bit());
                if branch.add_register {
                    op.reads |= Reg::file(Space::A, branch.raddr_a).bit();
                }
            }
        }
        op.summarise();
        op.plan_steps();
        op
    }

    fn resolve_operands(&mut self, alu: &Alu) {
        let port = |space| match alu.read(space).register() {
            Some(number) => Reg::file(space, number),
            None if space == Space::B && alu.small_immediate().is_some() => Reg::CONSTANT,
            None => Reg::PORTS[space as usize],
        };
        for space in [Space::A, Space::B] {
            if alu.read(space).register().is_none() {
                self.ports[space as usize] = alu.read(space);
            }
        }
        self.constant = alu.small_immediate().map(|immediate| [immediate.value(); LANES]);
        self.flags_from = self.flags_from.map(|_| alu.flags_unit() as u8);
        let unpacked = if alu.output.pm { Mux::R4 } else { Mux::A };
        for unit in [Unit::Add, Unit::Mul] {
            let Some(muxes) = alu.operands(unit) else { continue };
            let operands = muxes.map(|mux| {
                let reg = match mux {
                    Mux::A => port(Space::A),
                    Mux::B => port(Space::B),
                    _ => Reg::accumulator(mux.code()),
                };
                self.reads |= reg.bit();
                if mux != unpacked || alu.unpack == Unpack::None {
                    return reg;
                }
                self.unpack = Some((reg, alu.unpack, alu.unpacks_to_float()));
                Reg::UNPACKED
            });
            self.halves[unit as usize].operands = match (unit, alu.rotation()) {
                (Unit::Mul, Some(rotation)) => {
                    self.rotation =
                        Some((rotation, [0, 1].map(|at| (operands[at], muxes[at] <= Mux::R3))));
                    self.reads |= if rotation == Rotation::ByR5 { Reg::R5.bit() } else { 0 };
                    Reg::ROTATED
                }
                _ => operands,
            };
        }
    }

    fn summarise(&mut self) {
        let all_flags = Reg::FLAGS.iter().fold(0, |set, flag| set | flag.bit());
        let mut writes_peripheral = false;
        for (unit, half) in self.halves.iter_mut().enumerate() {
            // Drop work whose result goes nowhere.
            let sets_flags = self.flags_from == Some(unit as u8);
            if sets_flags
                && (half.operation == AluWork::None || half.write.condition == Condition::Never)
            {
                self.flags_from = None;
            }
            let sets_flags = self.flags_from == Some(unit as u8);
            if half.destination == Destination::None && !sets_flags {
                half.operation = AluWork::None;
            }
            if half.operation == AluWork::None {
                half.destination = Destination::None;
                continue;
            }

            // Note the registers that the rest reads and writes.
            let condition =
                half.write.condition.test().map_or(0, |(flag, _)| Reg::flag(flag).bit());
            self.reads |= condition;
            self.inputs |= condition | half.operands[0].bit() | half.operands[1].bit();
            self.outputs |= Reg::RESULTS[unit].bit() | half.result.bit();
            match half.destination {
                Destination::None => {}
                Destination::Whole(reg) => self.outputs |= reg.bit(),
                Destination::Part(reg) => {
                    self.inputs |= reg.bit();
                    self.outputs |= reg.bit();
                }
                Destination::R5 => {
                    self.inputs |= if condition != 0 { Reg::R5.bit() } else { 0 };
                    self.outputs |= Reg::R5.bit();
                }
                Destination::Peripheral => writes_peripheral = true,
            }
            if sets_flags {
                self.inputs |= if condition != 0 { all_flags } else { 0 };
                self.outputs |= all_flags;
            }
        }

        // Say which of the slower paths the instruction needs.
        let is_semaphore = matches!(self.instruction, Instruction::Semaphore(_));
        let is_branch = matches!(self.instruction, Instruction::Branch(_));
        let signals = !matches!(self.signal, Signal::None | Signal::SmallImmediate);
        let reads_peripheral = self.ports != [ReadAddress::NONE; 2];
        self.has_effects =
            writes_peripheral || reads_peripheral || signals || is_semaphore || is_branch;
        self.is_shared = self.effects.access.intersects(CONTENDED);
        self.writes_peripheral = writes_peripheral;
        self.may_block =
            is_semaphore || self.uses_tile_buffer || self.ports.contains(&ReadAddress::MUTEX);
        self.is_nop = !self.has_effects && self.outputs == 0;
    }

    fn plan_steps(&mut self) {
        self.is_direct =
            self.unpack.is_none() && self.rotation.is_none() && self.flags_from.is_none();
        for (half, step) in self.halves.iter_mut().zip(&mut self.steps) {
            half.alu_fn = alu_fns::result(half.operation, half.operands);
            let out = match half.destination {
                Destination::None => continue,
                Destination::Whole(reg) if half.write.pack == Pack::None => reg,
                Destination::Peripheral if half.write.pack == Pack::None => half.result,
                _ => {
                    self.is_direct = false;
                    continue;
                }
            };
            *step = Some(DirectStep { alu_fn: half.alu_fn, operands: half.operands, out });
        }
        if let [Some(add), Some(mul)] = self.steps
            && mul.operands.contains(&add.out)
        {
            self.steps.reverse();
            self.is_direct &= !add.operands.contains(&mul.out) && add.out != mul.out;
        }
    }
}

impl Half {
    fn new(instruction: &Instruction, unit: Unit) -> Self {
        let output = instruction.output();
        let mut write = output.write(unit);
        if !output.pm && write.address.register().is_none() {
            write.pack = Pack::None;
        }
        let operation = match (instruction, unit) {
            (Instruction::Alu(alu), _) if alu.operands(unit).is_none() => AluWork::None,
            (Instruction::Alu(alu), Unit::Add) => AluWork::Add(alu.op_add),
            (Instruction::Alu(alu), Unit::Mul) => AluWork::Mul(alu.op_mul),
            _ => AluWork::Load,
        };
        let file = write.address.register().map(|number| Reg::file(write.space, number));
        let whole = write.condition == Condition::Always && write.pack.mask() == u32::MAX;
        let destination = match file.or(write.address.accumulator().map(Reg::accumulator)) {
            _ if !write.happens() => Destination::None,
            _ if write.address == WriteAddress::R5 => Destination::R5,
            Some(reg) if whole => Destination::Whole(reg),
            Some(reg) => Destination::Part(reg),
            None => Destination::Peripheral,
        };
        let result =
            if write.pack == Pack::None { Reg::RESULTS[unit as usize] } else { Reg::PACKED };
        Self {
            operation,
            operands: [Reg::CONSTANT; 2],
            alu_fn: alu_fns::result(AluWork::None, [Reg::CONSTANT; 2]),
            write,
            destination,
            result,
        }
    }
}
