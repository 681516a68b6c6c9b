//! The rules that one instruction, or two at a known distance, can break.
//!
//! These need no knowledge of paths or values, so the scheduler asks them what it may pair and how far
//! apart to keep things, and the emulator asks them about the instructions that it has just run.

use super::{ProgramKind, Rule, Strictness};
use crate::isa::{
    Access, AddOp, Alu, Condition, Effects, Instruction, MulOp, Mux, Pack, ReadAddress, Registers,
    Space, Unit, WriteAddress,
};

/// The longest distance at which [`between`] can find a rule broken.
pub const LONGEST_HAZARD: usize = 3;

/// The units that share one path out of the QPU (the guide's "Summary of Instruction Restrictions").
const CLOSELY_COUPLED: Access = (Access::TMU_WRITE.union(Access::R4_LOAD).union(Access::SFU))
    .union(Access::MUTEX_ACQUIRE.union(Access::SEMAPHORE).union(Access::TILE_WRITE));
/// The writes that a condition does not mask.
const UNMASKED: Access =
    Access::TMU_WRITE.union(Access::SFU).union(Access::VPM).union(Access::MUTEX_RELEASE);

/// The first rule that an instruction breaks by itself. `effects` is its [`Instruction::effects`].
pub fn alone(
    instruction: &Instruction,
    effects: &Effects,
    kind: ProgramKind,
    strictness: Strictness,
) -> Option<Rule> {
    let mut found = None;
    let mut rule = |rule: Rule, broken: bool| {
        if broken && found.is_none() && strictness.enforces(rule) {
            found = Some(rule);
        }
    };

    // Where the two results go.
    let output = instruction.output();
    let (add, mul) = (output.write(Unit::Add), output.write(Unit::Mul));
    if add.address == mul.address && add.happens() && mul.happens() {
        rule(
            Rule::SameDestination,
            add.address.is_same_in_both_spaces() || add.address == WriteAddress::R5,
        );
    }
    for write in [add, mul] {
        if write.address.register().is_some() || write.address == WriteAddress::NONE {
            continue;
        }
        let access = Access::of_write(write.space, write.address);
        let packed = write.pack != Pack::None;
        rule(
            Rule::PeripheralWrite,
            access.intersects(UNMASKED) && (packed || write.condition != Condition::Always),
        );
        rule(Rule::UniformsAddress, access == Access::UNIFORMS_ADDRESS && write.space == Space::B);
        // Only the register file itself has file A's packer.
        rule(Rule::Undefined, packed && !output.pm && write.happens());
    }

    // The fields that only one kind of instruction has.
    match instruction {
        Instruction::Alu(alu) => {
            // Other operands turn within each four lanes, which mean something only as a quad.
            let has_quads = matches!(kind, ProgramKind::Fragment { .. });
            let may_turn = |operands: [Mux; 2]| {
                operands.iter().all(|&mux| mux <= Mux::R3)
                    || has_quads && operands.iter().all(|mux| matches!(mux, Mux::A | Mux::R4))
            };
            rule(
                Rule::RotateOperands,
                alu.rotation().is_some() && !alu.operands(Unit::Mul).is_none_or(may_turn),
            );
            rule(
                Rule::OneUniform,
                alu.raddr_a == ReadAddress::UNIFORM && alu.read(Space::B) == ReadAddress::UNIFORM,
            );
            rule(
                Rule::MutexAcquire,
                effects.access.intersects(Access::MUTEX_ACQUIRE) && !moves_mutex(alu),
            );
            rule(Rule::Undefined, uses_undefined_field(alu));
        }
        Instruction::Semaphore(_) => {
            rule(
                Rule::SemaphoreWrite,
                effects.access.intersects(Access::TMU_WRITE | Access::SFU | Access::TILE_WRITE),
            );
        }
        Instruction::Branch(branch) => {
            rule(
                Rule::BranchRegister,
                branch.raddr_a % 2 != 0 || (!branch.add_register && branch.raddr_a != 0),
            );
        }
        Instruction::LoadImmediate(_) => {}
    }

    // What may not share one instruction.
    if effects.access.intersects(CLOSELY_COUPLED.union(Access::VPM)) {
        let accesses = separate_accesses(instruction, effects);
        let count = |kind: Access| accesses.iter().filter(|access| access.intersects(kind)).count();
        let (coupled, vpm) = (count(CLOSELY_COUPLED), count(Access::VPM));
        rule(Rule::OnePeripheral, coupled > 1);
        rule(Rule::OneVpmAccess, vpm > 0 && vpm + coupled > 1);
    }
    if effects.access.intersects(Access::THREAD_END) {
        rule(Rule::ThreadEndAccess, outlives_thread(effects));
        rule(Rule::ThreadEndWrite, effects.writes.intersects(Registers::FILES));
    }
    found
}

/// The first rule broken when `later` runs `distance` instructions after `earlier` (1 is straight after).
///
/// Rule 19 is not among them, because only its word tells a VPM read setup from a DMA's.
#[inline]
pub fn between(
    earlier: &Effects,
    later: &Effects,
    distance: usize,
    strictness: Strictness,
) -> Option<Rule> {
    let strict = matches!(strictness, Strictness::All);
    if distance == 1 {
        if (earlier.writes & later.reads).intersects(Registers::FILES) {
            return Some(Rule::FileReadAfterWrite);
        }
        if strict && earlier.writes.intersects(later.rotates) {
            return Some(Rule::RotateAfterWrite);
        }
        if later.access.intersects(Access::ROTATE_BY_R5) && earlier.writes.intersects(Registers::R5)
        {
            return Some(Rule::RotateCountAfterWrite);
        }
    }
    if earlier.access.is_empty() {
        return None;
    }
    let follows =
        |cause: Access, within: usize| distance <= within && earlier.access.intersects(cause);
    if follows(Access::SFU, 2) && (later.reads | later.writes).intersects(Registers::R4) {
        Some(Rule::SfuLatency)
    } else if follows(Access::UNIFORMS_ADDRESS, 2) && later.access.intersects(Access::UNIFORM) {
        Some(Rule::UniformsAddress)
    } else if follows(Access::THREAD_END, 2) && outlives_thread(later) {
        Some(Rule::ThreadEndAccess)
    } else if strict && follows(Access::TMU_NOSWAP, 3) && later.access.intersects(Access::TMU_WRITE)
    {
        Some(Rule::TmuNoSwap)
    } else if strict && follows(Access::BRANCH, 3) && later.access.intersects(Access::BRANCH) {
        Some(Rule::BranchInDelaySlot)
    } else {
        None
    }
}

/// Whether an instruction touches what the hardware is already setting up for the next thread.
fn outlives_thread(effects: &Effects) -> bool {
    const REGISTER_14: Registers =
        Registers::file(Space::A, 14).union(Registers::file(Space::B, 14));
    effects.access.intersects(Access::UNIFORM | Access::VARYING | Access::VPM)
        || (effects.reads | effects.writes).intersects(REGISTER_14)
}

/// What each ALU, each port and the signal access, kept apart so that they can be counted.
fn separate_accesses(instruction: &Instruction, effects: &Effects) -> [Access; 5] {
    let write = |unit| match instruction.output().write(unit) {
        write if write.happens() => Access::of_write(write.space, write.address),
        _ => Access::NONE,
    };
    let read = |port| match instruction {
        Instruction::Alu(alu) => Access::of_read(port, alu.read(port)),
        _ => Access::NONE,
    };
    let signal = effects.access & (Access::R4_LOAD | Access::SEMAPHORE);
    [write(Unit::Add), write(Unit::Mul), read(Space::A), read(Space::B), signal]
}

fn moves_mutex(alu: &Alu) -> bool {
    let port = if alu.raddr_a == ReadAddress::MUTEX { Mux::A } else { Mux::B };
    let moves = |unit| {
        alu.operands(unit) == Some([port; 2])
            && alu.output.write(unit).condition == Condition::Always
    };
    (alu.op_add == AddOp::Or && moves(Unit::Add))
        || (alu.op_mul == MulOp::V8Min && moves(Unit::Mul))
}

fn uses_undefined_field(alu: &Alu) -> bool {
    let is_idle = |mux| match mux {
        Mux::A => alu.raddr_a == ReadAddress::NONE,
        Mux::B => alu.small_immediate().is_none() && alu.raddr_b == ReadAddress::NONE,
        _ => false,
    };
    let is_undefined = |unit| match alu.operands(unit) {
        Some([a, b]) => is_idle(a) || is_idle(b),
        None => {
            alu.output.write(unit).happens() || (alu.output.set_flags && alu.flags_unit() == unit)
        }
    };
    alu.raddr_a.is_reserved()
        || alu.read(Space::B).is_reserved()
        || is_undefined(Unit::Add)
        || is_undefined(Unit::Mul)
}
