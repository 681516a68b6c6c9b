//! What an instruction does beyond its registers: peripherals, signals, semaphores and branches.

use vc4_core::isa::check::Rule;
use vc4_core::isa::{
    BRANCH_DELAY_SLOTS, Branch, INSTRUCTION_BYTES, Instruction, LANES, ReadAddress, Semaphore,
    SfuOp, Signal, Space, THREAD_DELAY_SLOTS, WriteAddress,
};

use super::decode::{DecodedOp, Destination, Half};
use super::registers::{Poison, Reg, lanes, mask, nonzero_lanes};
use super::{ActiveThread, alu, alu_fns, due};
use crate::emulator::fault::{Fallible, Fault, PoisonOrigin, TrapKind};
use crate::emulator::timing::parameters::{SFU_OCCUPANCY, SLOT};
use crate::emulator::vpm::Direction;
use crate::emulator::{QPUS_PER_SLICE, Strictness};

/// The instructions from a VPM read setup to the first read.
const VPM_READ_DISTANCE: usize = 4;

impl ActiveThread<'_> {
    /// Whether `op` has to wait for another thread. It has done nothing yet.
    #[inline]
    pub(super) fn must_block(&mut self, op: &DecodedOp) -> bool {
        match op.instruction {
            Instruction::Semaphore(step) => {
                !self.shared.sync.can_count(step.number(), step.acquires())
            }
            _ if op.ports.contains(&ReadAddress::MUTEX) => !self.shared.sync.mutex_is_free(),
            _ => self.must_wait_for_scoreboard(),
        }
    }

    #[inline(never)]
    pub(super) fn execute_with_effects(&mut self, op: &DecodedOp) -> Fallible {
        match op.instruction {
            Instruction::Branch(branch) if !self.branch(branch)? => return Ok(()),
            Instruction::Semaphore(step) => self.step_semaphore(step)?,
            _ => {}
        }
        if op.uses_tile_buffer {
            self.enter_tile_buffer()?;
        }
        match op.ports {
            // Both ports see the same word of a stream.
            [a, b]
                if a == b
                    && matches!(
                        a,
                        ReadAddress::UNIFORM | ReadAddress::VPM | ReadAddress::MUTEX
                    ) =>
            {
                self.read_port(Space::A, a)?;
                let registers = &mut self.thread.registers;
                let poison = *registers.poison(Reg::PORTS[0]);
                registers[Reg::PORTS[1]] = registers[Reg::PORTS[0]];
                registers.set_poison(Reg::PORTS[1], &poison);
            }
            [a, b] => {
                self.read_port(Space::A, a)?;
                self.read_port(Space::B, b)?;
            }
        }
        if op.writes_peripheral {
            // Conditions see the flags from before the instruction.
            let enabled = [self.enabled_lanes(&op.halves[0]), self.enabled_lanes(&op.halves[1])];
            alu::execute(&mut self.thread.registers, op);
            for (half, enabled) in op.halves.iter().zip(enabled) {
                if half.destination == Destination::Peripheral {
                    self.write_peripheral(half, enabled)?;
                }
            }
        } else {
            alu::execute(&mut self.thread.registers, op);
        }
        self.signal(op.signal)
    }

    #[inline(always)]
    fn enabled_lanes(&self, half: &Half) -> Enabled {
        if half.destination != Destination::Peripheral || half.write.condition.test().is_none() {
            return Enabled { lanes: u16::MAX, unsure: 0, origin: PoisonOrigin::Register };
        }
        let registers = &self.thread.registers;
        let poison = registers.condition_poison(half.write.condition);
        let lanes = nonzero_lanes(&registers.lanes_where(half.write.condition));
        Enabled { lanes, unsure: nonzero_lanes(&poison.bits), origin: poison.origin }
    }

    /// Decides a branch. If it is taken, its link address is ready to be written.
    fn branch(&mut self, branch: Branch) -> Fallible<bool> {
        let thread = &mut *self.thread;
        thread.due |= due::DELAY_SLOT * 0x0101_0100;
        if let Some(flag) = branch.condition.flag().map(Reg::flag) {
            let set = nonzero_lanes(&thread.registers[flag]);
            if thread.registers.is_suspect(flag) {
                let poison = thread.registers.poison(flag);
                let unsure = nonzero_lanes(&poison.bits);
                if branch.condition.holds(set | unsure) != branch.condition.holds(set & !unsure) {
                    return Err(poison.origin.reaches("this branch"));
                }
            }
            if !branch.condition.holds(set) {
                return Ok(false);
            }
        }
        let link = thread.pc.wrapping_add(Branch::LINK_BYTES);
        let mut target =
            (branch.offset as u32).wrapping_add(if branch.relative { link } else { 0 });
        if branch.add_register {
            let reg = Reg::file(Space::A, branch.raddr_a);
            let (value, poison) = (&thread.registers[reg], thread.registers.poison(reg));
            if !poison.is_none() {
                return Err(poison.origin.reaches("this branch's target"));
            } else if self.shared.strictness == Strictness::All && *value != [value[0]; LANES] {
                return Err(Fault::rule(
                    Rule::BranchRegister,
                    "the branch's register differs between lanes",
                ));
            }
            target = target.wrapping_add(value[LANES - 1]);
        }
        if !target.is_multiple_of(INSTRUCTION_BYTES) {
            let message = format!("the branch's target {target:#010x} is not an instruction");
            return Err(Fault::rule(Rule::StaysInProgram, message));
        }
        thread.targets[thread.issued % 4] = target;
        thread.due |= due::JUMP << (8 * BRANCH_DELAY_SLOTS);
        thread.registers[Reg::CONSTANT] = [link; LANES];
        Ok(true)
    }

    fn step_semaphore(&mut self, step: Semaphore) -> Fallible {
        let storing = self.thread.dma[Direction::Store as usize].pending_until().is_some();
        if storing && self.shared.strictness == Strictness::All {
            return Err(Fault::rule(
                Rule::DmaWait,
                "a semaphore is used with a DMA store in flight",
            ));
        }
        self.shared.sync.count(self.qpu, step.number(), step.acquires());
        self.shared.signalled = true;
        Ok(())
    }

    #[inline(always)]
    fn read_port(&mut self, space: Space, address: ReadAddress) -> Fallible {
        let port = Reg::PORTS[space as usize];
        let value = match (address, space) {
            (ReadAddress::NONE, _) => return Ok(()),
            (ReadAddress::UNIFORM, _) => return self.read_uniform(port),
            (ReadAddress::ELEMENT_NUMBER, Space::A) => lanes(|lane| lane as u32),
            (ReadAddress::QPU_NUMBER, Space::B) => [self.qpu as u32; LANES],
            (ReadAddress::PIXEL_COORD | ReadAddress::PIXEL_FLAGS, _) => {
                self.read_pixel(address, space)
            }
            _ => return self.read_shared(space, address),
        };
        self.thread.registers.set(port, value);
        Ok(())
    }

    #[inline(never)]
    fn read_shared(&mut self, space: Space, address: ReadAddress) -> Fallible {
        let port = Reg::PORTS[space as usize];
        match address {
            ReadAddress::VPM if self.thread.issued < self.thread.vpm_readable => {
                return Err(Fault::broken(Rule::VpmReadLatency));
            }
            ReadAddress::VPM => {
                self.stall(self.thread.block.read_ready, |stalls| &mut stalls.vpm);
                let (value, poison) = self.thread.block.read(self.shared, self.qpu)?;
                self.thread.registers[port] = value;
                self.thread.registers.set_poison(port, &poison);
                return Ok(());
            }
            ReadAddress::DMA_BUSY => {
                let busy = self.thread.dma[space as usize].pending_until() > Some(self.clock);
                if !busy && self.shared.strictness == Strictness::Unstarred {
                    self.thread.dma[space as usize].wait(self.shared, self.qpu);
                }
                self.thread.registers[port] = [u32::from(busy); LANES];
            }
            ReadAddress::DMA_WAIT => {
                self.thread.dma[space as usize].wait(self.shared, self.qpu);
            }
            ReadAddress::MUTEX => self.shared.sync.acquire(self.qpu),
            _ => return Err(unsupported("varyings and reserved read addresses")),
        }
        // Sources disagree on what these three return.
        let bits = [mask(self.shared.strictness == Strictness::All); LANES];
        self.thread.registers.set_poison(port, &Poison { bits, origin: PoisonOrigin::Unspecified });
        Ok(())
    }

    /// Stalls before a wait takes effect, so that other QPUs find the transfer in flight meanwhile.
    pub(super) fn sit_out_dma(&mut self, op: &DecodedOp) {
        for space in [Space::A, Space::B] {
            let done = self.thread.dma[space as usize].pending_until();
            if let (ReadAddress::DMA_WAIT, Some(done)) = (op.ports[space as usize], done) {
                self.stall_for_dma(space, done);
            }
        }
    }

    fn stall_for_dma(&mut self, space: Space, until: u64) {
        self.stall(until, |stalls| match space {
            Space::A => &mut stalls.dma_load,
            Space::B => &mut stalls.dma_store,
        });
    }

    /// Hands a result to the unit at its write address.
    #[inline(never)]
    fn write_peripheral(&mut self, half: &Half, enabled: Enabled) -> Fallible {
        let (address, space, source) = (half.write.address, half.write.space, half.result);
        match address {
            WriteAddress::TMU0_S => self.request(0, source),
            WriteAddress::TMU1_S => self.request(1, source),
            WriteAddress::TLB_COLOR_ALL => self.write_color(source, enabled),
            WriteAddress::TLB_COLOR_MS => self.write_sample(source, enabled),
            WriteAddress::PIXEL_FLAGS if space == Space::A && self.shared.tile.multisampled => {
                self.drop_samples(source, enabled)
            }
            WriteAddress::VPM => {
                let registers = &self.thread.registers;
                self.thread.block.write(
                    &registers[source],
                    registers.poison(source),
                    self.shared,
                    self.qpu,
                )
            }
            WriteAddress::VPM_SETUP => {
                let word = self.first_lane(source, "this setup word")?;
                self.set_up_vpm(space, word)
            }
            WriteAddress::DMA_ADDRESS => {
                let address = self.first_lane(source, "this DMA's address")?;
                let queued = self.thread.dma[space as usize].start(
                    address,
                    self.shared,
                    self.qpu,
                    self.clock,
                )?;
                self.stall_for_dma(space, queued);
                Ok(())
            }
            WriteAddress::MUTEX => {
                self.shared.signalled = true;
                self.shared.sync.release(self.qpu)
            }
            WriteAddress::UNIFORMS_ADDRESS if enabled.lanes != u16::MAX || enabled.unsure != 0 => {
                Err(unsupported("conditional writes of the uniforms address"))
            }
            WriteAddress::UNIFORMS_ADDRESS => {
                let address = self.first_lane(source, "the uniforms address")?;
                self.thread.uniforms.restart(address, self.shared, self.qpu, self.clock + SLOT);
                Ok(())
            }
            WriteAddress::TMU_NOSWAP => {
                let word = self.first_lane(source, "TMU_NOSWAP")?;
                self.thread.tmus.set_noswap(word != 0, self.shared.strictness)
            }
            WriteAddress::HOST_INTERRUPT => self.interrupt(source, enabled),
            _ => {
                let op = address.sfu().ok_or_else(|| unsupported("textures, depth and stencil"))?;
                self.start_sfu(op, source);
                Ok(())
            }
        }
    }

    /// Lane 0 of a word that controls a peripheral.
    fn first_lane(&self, source: Reg, sink: &str) -> Fallible<u32> {
        match self.thread.registers.poison(source) {
            poison if poison.bits[0] != 0 => Err(poison.origin.reaches(sink)),
            _ => Ok(self.thread.registers[source][0]),
        }
    }

    fn set_up_vpm(&mut self, space: Space, word: u32) -> Fallible {
        match (word >> 30, space) {
            (0, Space::A) => {
                if self.shared.strictness.enforces(Rule::VpmReadLatency) {
                    self.thread.vpm_readable = self.thread.issued + VPM_READ_DISTANCE;
                }
                self.thread.block.set_up_reads(word, self.shared, self.qpu, self.clock)
            }
            (0, Space::B) => self.thread.block.set_up_writes(word),
            (1, _) => Err(unsupported("setup words whose top bits are 01")),
            _ => self.thread.dma[space as usize].set_up(word, self.shared, self.qpu),
        }
    }

    fn interrupt(&mut self, source: Reg, enabled: Enabled) -> Fallible {
        if enabled.unsure & 1 != 0 {
            return Err(enabled.origin.reaches("the host interrupt"));
        }
        if enabled.lanes & 1 != 0 && self.first_lane(source, "the host interrupt")? != 0 {
            self.finish_dma("interrupts the host")?;
            self.shared.interrupt.get_or_insert(self.shared.sync.known[self.qpu]);
        }
        Ok(())
    }

    /// The result goes to r4 at once: the rules keep anything from seeing it early.
    fn start_sfu(&mut self, op: SfuOp, source: Reg) {
        let slice = self.qpu / QPUS_PER_SLICE;
        self.stall(self.shared.sfu_free[slice], |stalls| &mut stalls.sfu);
        self.shared.sfu_free[slice] = self.clock + SFU_OCCUPANCY;
        let registers = &mut self.thread.registers;
        let mut poison = *registers.poison(source);
        poison.bits = poison.bits.map(|bits| mask(bits != 0));
        registers[Reg::R4] = registers[source].map(|x| alu_fns::sfu(op, x, registers.seed));
        registers.set_poison(Reg::R4, &poison);
    }

    #[inline]
    fn signal(&mut self, signal: Signal) -> Fallible {
        match signal {
            Signal::None | Signal::SmallImmediate | Signal::ScoreboardWait => {}
            Signal::LoadTmu0 => self.collect(0)?,
            Signal::LoadTmu1 => self.collect(1)?,
            Signal::ThreadEnd => self.thread.due |= due::END << (8 * THREAD_DELAY_SLOTS),
            Signal::ThreadSwitch | Signal::LastThreadSwitch => {
                self.announce_switch(signal == Signal::LastThreadSwitch)?;
                self.thread.due |= due::SWITCH << (8 * THREAD_DELAY_SLOTS);
            }
            Signal::ScoreboardUnlock => self.unlock_scoreboard(),
            Signal::LoadColor => self.load_color()?,
            Signal::Breakpoint => {
                let message = "a breakpoint, which is also what zeroed memory decodes to";
                return Err(Fault::new(TrapKind::Unsupported, message));
            }
            Signal::LoadCoverage | Signal::LoadColorAndEnd | Signal::LoadAlphaMask => {
                return Err(unsupported("signals that Linux rejects"));
            }
        }
        Ok(())
    }
}

/// The lanes in which a write's condition holds, and those in which that is unknown.
#[derive(Clone, Copy)]
pub(super) struct Enabled {
    pub lanes: u16,
    pub unsure: u16,
    pub origin: PoisonOrigin,
}

fn unsupported(what: &str) -> Fault {
    Fault::new(TrapKind::Unsupported, format!("{what} are not emulated"))
}
