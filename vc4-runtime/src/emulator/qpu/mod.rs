//! One thread on a QPU: fetches each instruction, checks it against those before it, and runs it.

mod alu;
mod alu_fns;
mod decode;
mod effects;
mod fragment;
mod hazards;
mod loads;
mod poison;
mod registers;

use vc4_core::isa::check::Rule;
use vc4_core::isa::{INSTRUCTION_BYTES, Space};

use self::decode::{DMA_WAIT, DecodedOp, LINE_OPS};
use self::fragment::ShaderProgress;
use self::hazards::Pipeline;
use self::loads::{TmuQueue, UniformStream};
use self::registers::{Reg, RegisterValues, lanes};
use super::chip::SharedUnits;
use super::fault::{Fallible, Fault, TrapKind};
use super::memory::{ADDRESS_MASK, LINE_BYTES};
use super::random::Random;
use super::tile::Batch;
use super::timing::parameters::SLOT;
use super::timing::{CacheClient, Clock};
use super::vpm::{BlockPort, Direction, DmaPort};
use super::{QPUS_PER_SLICE, Start, Strictness};
use crate::stats::{InstructionCost, Stalls};

pub(super) use decode::DecodedCode;
pub(super) use registers::{Lanes, Poison};

/// How far a QPU may run ahead of the others while it touches nothing that they can see.
const RUN_AHEAD: Clock = 16 * SLOT;
/// An instruction further than this from its program's start is counted, but not listed.
const LONGEST_PROFILE: usize = 1 << 18;

/// Work for one thread.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub start: Start,
    pub kind: TaskKind,
    pub not_before: Clock,
}

#[derive(Clone, Copy)]
pub(super) enum TaskKind {
    User,
    /// A vertex or coordinate shader, which must read and write so many vectors of the VPM.
    Vertex {
        vectors: [usize; 2],
    },
    Fragment {
        batch: Batch,
        threaded: bool,
    },
}

impl Task {
    pub fn user(start: Start, not_before: Clock) -> Self {
        Self { start, kind: TaskKind::User, not_before }
    }

    pub fn is_threaded(&self) -> bool {
        matches!(self.kind, TaskKind::Fragment { threaded: true, .. })
    }
}

/// Why a thread stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    /// Another QPU's turn has come.
    Yield,
    /// Its next instruction waits for another thread.
    Blocked,
    Switch,
    End,
}

/// What is due at the end of an instruction. [`Thread::due`] has a byte of these for each of four.
mod due {
    pub const DELAY_SLOT: u32 = 1;
    pub const JUMP: u32 = 2;
    pub const SWITCH: u32 = 4;
    pub const END: u32 = 8;
}

pub(super) struct Thread {
    pub running: bool,
    registers: RegisterValues,
    task: Task,
    pc: u32,
    /// The address that the profile counts from.
    origin: u32,
    /// The address of the line being run, and its place in [`DecodedCode`].
    line: (u32, usize),
    issued: usize,
    due: u32,
    /// The targets of taken branches, by the low bits of `issued` at the branch.
    targets: [u32; 4],
    pipeline: Pipeline,
    uniforms: UniformStream,
    tmus: TmuQueue,
    block: BlockPort,
    /// The value of `issued` from which the VPM may be read.
    vpm_readable: usize,
    dma: [DmaPort; 2],
    progress: ShaderProgress,
}

/// No line starts here.
const NO_LINE: (u32, usize) = (1, 0);

impl Thread {
    pub fn new(random: &mut Random, seed: u64) -> Self {
        Self {
            running: false,
            registers: RegisterValues::new(random, seed),
            task: Task::user(Start { code: 0, uniforms: 0 }, 0),
            pc: 0,
            origin: 0,
            line: NO_LINE,
            issued: 0,
            due: 0,
            targets: [0; 4],
            pipeline: Pipeline::default(),
            uniforms: UniformStream::default(),
            tmus: TmuQueue::default(),
            block: BlockPort::default(),
            vpm_readable: 0,
            dma: [Direction::Load, Direction::Store].map(DmaPort::new),
            progress: ShaderProgress::default(),
        }
    }

    /// Begins a program. The registers keep what the last one left, but it may not be read.
    pub fn start(&mut self, task: Task, shared: &mut SharedUnits, qpu: usize, now: Clock) {
        (self.running, self.task) = (true, task);
        (self.pc, self.line, self.issued, self.due) = (task.start.code, NO_LINE, 0, 0);
        // The profile is the fragment shader's, so the other shaders count from far away.
        let is_listed = !matches!(task.kind, TaskKind::Vertex { .. });
        self.origin = task.start.code ^ if is_listed { 0 } else { ADDRESS_MASK.div_ceil(2) };
        self.pipeline = Pipeline::new(&task.kind, shared.strictness);
        self.uniforms.restart(task.start.uniforms, shared, qpu, now);
        self.tmus.reset();
        (self.block, self.vpm_readable) = (BlockPort::default(), 0);
        self.dma = [Direction::Load, Direction::Store].map(DmaPort::new);
        self.progress = ShaderProgress::default();
        self.registers.turns_whole =
            shared.shaders_turn_whole && matches!(task.kind, TaskKind::Fragment { .. });
        self.registers.trust(!0);
        if shared.strictness == Strictness::All {
            self.registers.forget(Reg::FILES | Reg::VOLATILE);
        }
        if let TaskKind::Fragment { batch, .. } = &task.kind {
            self.registers.set(Reg::file(Space::A, 15), lanes(|lane| batch.w(lane).to_bits()));
            self.registers.set(Reg::file(Space::B, 15), lanes(|lane| batch.z(lane)));
        }
    }

    /// Runs until it must pause, at the latest soon after `clock` passes `horizon`.
    pub fn run(
        &mut self,
        code: &mut DecodedCode,
        shared: &mut SharedUnits,
        qpu: usize,
        clock: &mut Clock,
        horizon: Clock,
    ) -> Fallible<Pause> {
        let mut active = ActiveThread { thread: self, shared, qpu, clock: *clock };
        let result = active.run(code, horizon);
        let began = std::mem::replace(clock, active.clock);
        if let TaskKind::Fragment { .. } = self.task.kind {
            shared.counters.fragment_cycles += *clock - began;
        }
        result.map_err(|fault| self.locate(fault, code, qpu))
    }

    /// Books the time for which the thread was blocked.
    pub fn waited(&self, shared: &mut SharedUnits, from: Clock, until: Clock) {
        let stalls = &mut self.cost(shared).stalls;
        *match self.task.kind {
            TaskKind::Fragment { .. } => &mut stalls.tile_buffer,
            _ => &mut stalls.synchronisation,
        } += until - from;
    }

    /// Adds the QPU, the address and the instruction to a fault.
    pub fn locate(&self, fault: Fault, code: &DecodedCode, qpu: usize) -> Fault {
        let kind = match self.task.kind {
            TaskKind::Vertex { .. } => "a vertex or coordinate shader on ",
            _ => "",
        };
        let mut place = format!("{kind}QPU {qpu}, address {:#010x}", self.pc);
        if self.line.0 == self.pc - self.pc % LINE_BYTES {
            place = format!("{place}: `{}`", disassemble(code.ops[self.place()].word));
        }
        fault.at(Some(self.index()).filter(|index| *index < LONGEST_PROFILE), &place)
    }

    #[inline]
    fn place(&self) -> usize {
        self.line.1 + (self.pc / INSTRUCTION_BYTES) as usize % LINE_OPS
    }

    /// The place of the current instruction in the fragment shader or user program.
    #[inline]
    fn index(&self) -> usize {
        ((self.pc.wrapping_sub(self.origin) & ADDRESS_MASK) / INSTRUCTION_BYTES) as usize
    }

    #[inline]
    fn cost<'a>(&self, shared: &'a mut SharedUnits) -> &'a mut InstructionCost {
        shared.stats.profile.get_mut(self.index()).unwrap_or(&mut shared.unlisted)
    }
}

fn disassemble(word: u64) -> String {
    vc4_core::isa::decode(word)
        .map_or(format!("{word:#018x}"), |instruction| instruction.to_string())
}

/// A thread while it has a QPU.
struct ActiveThread<'a> {
    thread: &'a mut Thread,
    shared: &'a mut SharedUnits,
    qpu: usize,
    clock: Clock,
}

impl ActiveThread<'_> {
    #[inline]
    fn run(&mut self, code: &mut DecodedCode, horizon: Clock) -> Fallible<Pause> {
        loop {
            if self.thread.pc & !(LINE_BYTES - 1) != self.thread.line.0 {
                self.fetch(code)?;
            }
            let place = self.thread.place();
            let op = &code.ops[place];
            if op.effects.access.intersects(DMA_WAIT) {
                self.sit_out_dma(op);
            }
            if self.clock > horizon && (op.is_shared || self.clock > horizon + RUN_AHEAD) {
                return Ok(Pause::Yield);
            }
            self.thread.pipeline.check(op, code)?;
            let unwritten = op.reads & self.thread.registers.unwritten;
            if unwritten != 0 {
                return Err(read_too_early(op, unwritten));
            }
            if op.has_effects {
                if op.may_block && self.must_block(op) {
                    return Ok(Pause::Blocked);
                }
                self.execute_with_effects(op)?;
            } else {
                alu::execute(&mut self.thread.registers, op);
            }
            self.thread.pipeline.advance(place);
            self.thread.cost(self.shared).issued += 1;
            self.clock += SLOT;
            self.thread.issued += 1;
            let due = self.thread.due & 0xff;
            self.thread.due >>= 8;
            if due == 0 {
                self.thread.pc = self.thread.pc.wrapping_add(INSTRUCTION_BYTES);
            } else if let Some(pause) = self.retire(op, due)? {
                return Ok(pause);
            }
            if op.is_shared && self.shared.signalled {
                return Ok(Pause::Yield);
            }
        }
    }

    #[inline(never)]
    fn fetch(&mut self, code: &mut DecodedCode) -> Fallible {
        let address = self.thread.pc & !(LINE_BYTES - 1);
        self.thread.line = (address, code.find(address, &mut self.shared.memory)?);
        let (index, profile) = (self.thread.index(), &mut self.shared.stats.profile);
        if profile.len() < index + LINE_OPS && index + LINE_OPS < LONGEST_PROFILE {
            profile.resize(index + LINE_OPS, InstructionCost::default());
        }
        let slice = self.qpu / QPUS_PER_SLICE;
        let ready =
            self.shared.caches.read(slice, CacheClient::Instructions, address, self.clock).ready;
        self.stall(ready, |stalls| &mut stalls.instruction_cache);
        Ok(())
    }

    /// Ends an instruction that is in a delay slot.
    #[inline]
    fn retire(&mut self, op: &DecodedOp, due: u32) -> Fallible<Option<Pause>> {
        if due & due::DELAY_SLOT != 0 {
            self.shared.stats.delay_slots += 1;
            self.shared.stats.delay_slots_filled += u64::from(!op.is_nop);
        }
        if due & due::END != 0 {
            self.end()?;
            return Ok(Some(Pause::End));
        } else if due & due::SWITCH != 0 {
            self.switch()?;
        }
        let thread = &mut *self.thread;
        thread.pc = match due & due::JUMP {
            0 => thread.pc.wrapping_add(INSTRUCTION_BYTES),
            _ => thread.targets[thread.issued % 4],
        };
        Ok((due & due::SWITCH != 0).then_some(Pause::Switch))
    }

    #[inline(never)]
    fn end(&mut self) -> Fallible {
        self.thread.tmus.check_empty()?;
        self.thread.block.check_all_read(self.shared.strictness)?;
        self.finish_dma("ends")?;
        match self.thread.task.kind {
            TaskKind::User => {}
            TaskKind::Fragment { .. } => self.end_fragment()?,
            TaskKind::Vertex { vectors } if vectors == self.thread.block.moved => {}
            TaskKind::Vertex { vectors: [reads, writes] } => {
                let [read, written] = self.thread.block.moved;
                let message = format!(
                    "the shader must read {reads} vectors and write {writes}, not {read} and {written}"
                );
                return Err(Fault::new(TrapKind::VertexData, message));
            }
        }
        self.thread.running = false;
        Ok(())
    }

    /// The host may look at memory from now on, so no transfer may be in flight.
    fn finish_dma(&mut self, action: &str) -> Fallible {
        for port in &mut self.thread.dma {
            if port.pending_until().is_some() && self.shared.strictness == Strictness::All {
                return Err(Fault::rule(
                    Rule::DmaWait,
                    format!("the program {action} with a DMA in flight"),
                ));
            }
            self.clock = self.clock.max(port.wait(self.shared, self.qpu));
        }
        Ok(())
    }

    #[inline]
    fn stall(&mut self, until: Clock, cause: impl FnOnce(&mut Stalls) -> &mut Clock) {
        if until > self.clock {
            *cause(&mut self.thread.cost(self.shared).stalls) += until - self.clock;
            self.clock = until;
        }
    }
}

#[cold]
fn read_too_early(op: &DecodedOp, registers: registers::RegSet) -> Fault {
    let own_load = registers == Reg::R4.bit() && op.signal.loads_r4();
    let rule = if own_load { Rule::TmuLatency } else { Rule::Undefined };
    Fault::rule(rule, format!("{} is read, but holds no defined value", Reg::first_name(registers)))
}
