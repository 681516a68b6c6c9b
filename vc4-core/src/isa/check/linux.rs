//! What Linux's vc4 driver demands of a shader, and what it derives from one.
//!
//! The driver reads a shader once, in program order, and looks at fields whether or not the operation
//! or the condition uses them. Whatever passes here it accepts, with the same [`ShaderLayout`].
//! We refuse a little more: reserved codes, texture-mode lookups, code after the end, a branch into the
//! end's delay slots, and a clamp or an offset that the driver would credit but the hardware not honour.

use super::{Rule, Violation, decode_all};
use crate::isa::{
    AddOp, Alu, BRANCH_DELAY_SLOTS, Condition, FILE_REGISTERS, Instruction, LoadMode, Mux, Pack,
    ReadAddress, Registers, Signal, SmallImmediate, Space, THREAD_DELAY_SLOTS, Unit, Unpack, Write,
    WriteAddress,
};

/// What the driver derives from a shader in order to relocate its uniforms.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShaderLayout {
    /// The words in the uniform stream, those of `address_uniforms` included.
    pub uniforms: usize,
    /// The load instructions, in program order. A job names one buffer for each, ahead of the uniforms.
    pub loads: Vec<ShaderLoad>,
    /// The uniforms that the driver overwrites with the stream's own address.
    pub address_uniforms: Vec<usize>,
    /// Whether the shader switches threads. The shader record must agree.
    pub threaded: bool,
}

/// One load instruction. The driver demands that `base + limit + 4` fit in its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShaderLoad {
    /// The index of the instruction.
    pub instruction: usize,
    /// The index of the uniform to which the driver adds the buffer's address.
    pub base: usize,
    /// The index of the uniform that holds the highest offset.
    pub limit: usize,
}

/// Holds a shader against Linux's rules alone.
///
/// # Errors
///
/// The first rule that it breaks.
pub fn linux_shader(words: &[u64]) -> Result<ShaderLayout, Violation> {
    layout(&decode_all(words)?)
}

pub(super) fn layout(code: &[Instruction]) -> Result<ShaderLayout, Violation> {
    let starts_block = find_blocks(code)?;
    let mut scan = DriverScan {
        layout: ShaderLayout::default(),
        facts: [Belief::Nothing; Registers::COUNT],
        stream_is_lost: false,
        loop_needs_slot: false,
        last_switch: None,
        upper_half_use: None,
    };
    for (index, instruction) in code.iter().enumerate() {
        if starts_block[index] {
            scan.facts.fill(Belief::Nothing);
            scan.stream_is_lost = true;
        }
        scan.step(index, instruction)
            .map_err(|(rule, detail)| Violation::new(rule, index).because(detail))?;
    }
    if let (true, Some(index)) = (scan.layout.threaded, scan.upper_half_use) {
        return Err(
            Violation::new(Rule::LinuxThreads, index).because("it names a register above 15")
        );
    }
    if scan.loop_needs_slot {
        // The reset at the head of the last loop reads one more word on the way back.
        scan.layout.address_uniforms.push(scan.layout.uniforms);
        scan.layout.uniforms += 1;
    }
    Ok(scan.layout)
}

/// Checks the end and the branches, and says of each instruction whether a block starts there.
fn find_blocks(code: &[Instruction]) -> Result<Vec<bool>, Violation> {
    let end = match code.iter().position(|instruction| instruction.signal() == Signal::ThreadEnd) {
        Some(end) if end + 1 + THREAD_DELAY_SLOTS == code.len() => end,
        end => {
            return Err(Violation::new(
                Rule::LinuxEnd,
                end.unwrap_or(code.len().saturating_sub(1)),
            ));
        }
    };
    let mut starts_block = vec![false; code.len()];
    // The driver counts as if a branch came just before the first two instructions.
    let mut first_allowed = 2;
    for (index, instruction) in code.iter().enumerate() {
        if index > end && instruction.signal() == Signal::ThreadEnd {
            return Err(Violation::new(Rule::LinuxEnd, index));
        }
        let Instruction::Branch(branch) = instruction else { continue };
        let refuse = |detail| Err(Violation::new(Rule::LinuxBranch, index).because(detail));
        let next = index + 1 + BRANCH_DELAY_SLOTS;
        if index < first_allowed {
            return refuse(
                "it is one of the first two instructions, or in another branch's delay slots",
            );
        }
        if branch.waddr_add != WriteAddress::NONE || branch.waddr_mul != WriteAddress::NONE {
            return refuse("it writes a link");
        }
        let Some(target) = branch.target(index).filter(|&target| target <= end) else {
            return refuse("its target is not a fixed instruction at or before the thread end");
        };
        if next > end {
            return refuse("its delay slots reach the thread end");
        }
        starts_block[target] = true;
        starts_block[next] = true;
        first_allowed = next;
    }
    Ok(starts_block)
}

/// What the driver believes of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Belief {
    Nothing,
    Immediate(u32),
    NotNegative,
    /// Between 0 and the uniform of this index.
    Clamped(usize),
}

struct DriverScan {
    layout: ShaderLayout,
    facts: [Belief; Registers::COUNT],
    /// This block has not reset the uniforms address yet.
    stream_is_lost: bool,
    /// No reset has followed the last backward branch.
    loop_needs_slot: bool,
    last_switch: Option<usize>,
    upper_half_use: Option<usize>,
}

type BrokenRule = (Rule, &'static str);

impl DriverScan {
    /// Follows thread switches, and refuses the signals that the driver does.
    fn check_signal(&mut self, index: usize, instruction: &Instruction) -> Result<(), BrokenRule> {
        let since_switch = self.last_switch.map_or(usize::MAX, |switch| index - switch);
        if since_switch == THREAD_DELAY_SLOTS + 1 {
            for register in Registers::ACCUMULATORS.indices() {
                self.facts[register] = Belief::Nothing;
            }
        }
        match instruction.signal() {
            Signal::Breakpoint
            | Signal::LoadCoverage
            | Signal::LoadColorAndEnd
            | Signal::LoadAlphaMask => {
                return Err((Rule::LinuxSignal, ""));
            }
            Signal::ThreadSwitch | Signal::LastThreadSwitch => {
                if since_switch <= THREAD_DELAY_SLOTS {
                    return Err((Rule::LinuxThreads, "it is in another switch's delay slots"));
                }
                self.layout.threaded = true;
                self.last_switch = Some(index);
            }
            _ => {}
        }
        if matches!(instruction, Instruction::Branch(_)) && since_switch <= THREAD_DELAY_SLOTS {
            return Err((Rule::LinuxBranch, "it is in a thread switch's delay slots"));
        }
        Ok(())
    }

    fn step(&mut self, index: usize, instruction: &Instruction) -> Result<(), BrokenRule> {
        self.check_signal(index, instruction)?;
        if let Instruction::Branch(branch) = instruction {
            self.loop_needs_slot |= branch.offset < 0;
            return Ok(());
        }

        let output = instruction.output();
        let (add, mul) = (output.write(Unit::Add), output.write(Unit::Mul));
        let add_fact = self.fact_after(instruction, add, Unit::Add);
        let mul_fact = self.fact_after(instruction, mul, Unit::Mul);
        self.check_write(index, instruction, add, Unit::Add)?;
        self.check_write(index, instruction, mul, Unit::Mul)?;
        let collide = add.address == mul.address && add.address.accumulator().is_some();
        self.learn(add, add_fact);
        self.learn(mul, if collide { Belief::Nothing } else { mul_fact });

        if let Instruction::Alu(alu) = instruction {
            let reads = [alu.read(Space::A), alu.read(Space::B)];
            for read in &reads {
                self.note_register(index, read.register());
            }
            if reads.contains(&ReadAddress::UNIFORM) {
                if self.stream_is_lost {
                    return Err((
                        Rule::LinuxUniforms,
                        "it reads a uniform before its block's reset",
                    ));
                }
                self.layout.uniforms += 1;
            }
        }
        Ok(())
    }

    fn check_write(
        &mut self,
        index: usize,
        instruction: &Instruction,
        write: Write,
        unit: Unit,
    ) -> Result<(), BrokenRule> {
        self.note_register(index, write.address.register());
        // The fact about `t`, if this is `add _, t, unif`.
        let added = || match instruction {
            Instruction::Alu(alu)
                if unit == Unit::Add && alu.op_add == AddOp::Add && is_plain(write) =>
            {
                self.fact_beside_uniform(alu)
            }
            _ => Belief::Nothing,
        };
        match (write.address, write.space) {
            (WriteAddress::UNIFORMS_ADDRESS, Space::A) => {
                self.reset_uniforms(instruction.signal(), added())?;
            }
            (WriteAddress::TMU0_S | WriteAddress::TMU1_S, _) => {
                let (Belief::Clamped(limit), false) =
                    (added(), instruction.signal() == Signal::SmallImmediate)
                else {
                    return Err((Rule::LinuxLoad, ""));
                };
                self.layout.loads.push(ShaderLoad {
                    instruction: index,
                    base: self.layout.uniforms,
                    limit,
                });
            }
            (address, _) if address.tmu().is_some() => {
                return Err((Rule::LinuxLoad, "texture-mode lookups are not supported"));
            }
            (
                WriteAddress::TMU_NOSWAP
                | WriteAddress::HOST_INTERRUPT
                | WriteAddress::UNIFORMS_ADDRESS
                | WriteAddress::TLB_ALPHA_MASK
                | WriteAddress::DMA_ADDRESS
                | WriteAddress::MUTEX,
                _,
            ) => return Err((Rule::LinuxWrite, "")),
            _ => {}
        }
        Ok(())
    }

    /// `added` is what is known of the offset that the reset adds to a uniform.
    fn reset_uniforms(&mut self, signal: Signal, added: Belief) -> Result<(), BrokenRule> {
        if !matches!(
            signal,
            Signal::None
                | Signal::ScoreboardUnlock
                | Signal::LoadColor
                | Signal::LoadTmu0
                | Signal::LoadTmu1
        ) {
            return Err((
                Rule::LinuxUniforms,
                "the reset carries a small immediate or a forbidden signal",
            ));
        }
        if added != Belief::Immediate(4 * (self.layout.uniforms as u32 + 1)) {
            return Err((
                Rule::LinuxUniforms,
                "the reset does not add the next uniform's offset to a uniform",
            ));
        }
        self.layout.address_uniforms.push(self.layout.uniforms);
        self.stream_is_lost = false;
        self.loop_needs_slot = false;
        Ok(())
    }

    /// What will be known of the register that one ALU writes.
    fn fact_after(&self, instruction: &Instruction, write: Write, unit: Unit) -> Belief {
        match instruction {
            _ if !is_plain(write) => Belief::Nothing,
            Instruction::LoadImmediate(load)
                if load.mode == LoadMode::Word && load.output.pack == Pack::None =>
            {
                Belief::Immediate(load.immediate)
            }
            Instruction::Alu(alu) if unit == Unit::Add => match alu.op_add {
                AddOp::Max
                    if alu.small_immediate() == Some(SmallImmediate(0))
                        && [alu.add_a, alu.add_b].contains(&Mux::B) =>
                {
                    Belief::NotNegative
                }
                AddOp::Min if self.fact_beside_uniform(alu) == Belief::NotNegative => {
                    Belief::Clamped(self.layout.uniforms)
                }
                _ => Belief::Nothing,
            },
            _ => Belief::Nothing,
        }
    }

    /// What is known of the add ALU's first operand, if its second is a uniform and neither is unpacked.
    fn fact_beside_uniform(&self, alu: &Alu) -> Belief {
        let port = match alu.add_b {
            Mux::A => Space::A,
            Mux::B => Space::B,
            _ => return Belief::Nothing,
        };
        let unpacked = alu.unpack != Unpack::None
            && !alu.output.pm
            && [alu.add_a, alu.add_b].contains(&Mux::A);
        match Registers::operand(alu, alu.add_a).first() {
            Some(register) if alu.read(port) == ReadAddress::UNIFORM && !unpacked => {
                self.facts[register]
            }
            _ => Belief::Nothing,
        }
    }

    fn learn(&mut self, write: Write, fact: Belief) {
        // The driver does not follow r5.
        if let Some(register) =
            (Registers::destination(write.space, write.address) - Registers::R5).first()
        {
            self.facts[register] = fact;
        }
    }

    fn note_register(&mut self, index: usize, register: Option<u8>) {
        if register.is_some_and(|number| number >= FILE_REGISTERS / 2) {
            self.upper_half_use.get_or_insert(index);
        }
    }
}

fn is_plain(write: Write) -> bool {
    write.condition == Condition::Always && write.pack == Pack::None
}
