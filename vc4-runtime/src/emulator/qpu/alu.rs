//! The register-to-register part of an instruction: constants, unpack, rotation, both ALUs, pack,
//! conditional writes and flags.

use vc4_core::isa::{AddOp, Condition, LANES, Pack, Rotation, Space, alu};

use super::decode::{AluWork, DecodedOp, Destination, Half};
use super::poison;
use super::registers::{Lanes, Reg, RegisterValues, lanes, mask};
use crate::emulator::random::scramble;

/// Runs `op` once its ports have been read.
#[inline(always)]
pub(super) fn execute(registers: &mut RegisterValues, op: &DecodedOp) {
    if let Some(constant) = &op.constant {
        registers[Reg::CONSTANT] = *constant;
    }
    if !op.is_direct || op.inputs & registers.suspect != 0 {
        return execute_in_stages(registers, op);
    }
    if op.outputs & registers.suspect != 0 {
        registers.trust(op.outputs);
    }
    for step in op.steps.iter().flatten() {
        (step.alu_fn)(registers, step.operands[0], step.operands[1], step.out);
    }
}

/// The general case, which has all the results at hand before it writes any.
#[inline(never)]
fn execute_in_stages(registers: &mut RegisterValues, op: &DecodedOp) {
    if op.unpack.is_some() || op.rotation.is_some() {
        prepare_operands(registers, op);
    }
    let [add, mul] = &op.halves;
    compute(registers, op, add, Reg::RESULTS[0]);
    compute(registers, op, mul, Reg::RESULTS[1]);
    if let Some(unit) = op.flags_from {
        let [a, b] = op.halves[usize::from(unit)].operands;
        (op.carry)(registers, a, b, Reg::NEXT_CARRY);
    }
    if op.inputs & registers.suspect == 0 {
        registers.trust(op.outputs);
    } else {
        poison::propagate(registers, op);
    }
    write(registers, add);
    write(registers, mul);
    if let Some(unit) = op.flags_from {
        set_flags(registers, usize::from(unit), op.halves[usize::from(unit)].write.condition);
        if op.spoils_carry {
            registers.forget(Reg::FLAGS[2].bit());
        }
    }
}

#[inline(never)]
fn prepare_operands(registers: &mut RegisterValues, op: &DecodedOp) {
    if let Some((source, mode, float)) = op.unpack {
        let value = registers[source].map(|word| alu::unpack(mode, word, float));
        registers.set(Reg::UNPACKED, value);
        if registers.is_suspect(source) {
            let poison = poison::unpack(registers.poison(source), mode, float);
            registers.set_poison(Reg::UNPACKED, &poison);
        }
    }
    let Some((rotation, operands)) = op.rotation else { return };
    let by = match rotation {
        Rotation::By(lanes) => usize::from(lanes),
        Rotation::ByR5 => registers[Reg::R5][0] as usize % LANES,
    };
    for ((source, whole), rotated) in operands.into_iter().zip(Reg::ROTATED) {
        let moving = if whole || registers.turns_whole { LANES - 1 } else { 3 };
        let turn = |from: &Lanes| {
            lanes(|lane| from[(lane & !moving | lane.wrapping_sub(by) & moving) % LANES])
        };
        registers.set(rotated, turn(&registers[source]));
        if rotation == Rotation::ByR5 && registers.poison(Reg::R5).bits[0] != 0 {
            let origin = registers.poison(Reg::R5).origin;
            registers.set_poison(rotated, &super::Poison { bits: [!0; LANES], origin });
        } else if registers.is_suspect(source) {
            let mut poison = *registers.poison(source);
            poison.bits = turn(&poison.bits);
            registers.set_poison(rotated, &poison);
        }
    }
}

#[inline(always)]
fn compute(registers: &mut RegisterValues, op: &DecodedOp, half: &Half, result: Reg) {
    if half.operation == AluWork::None {
        return;
    }
    (half.alu_fn)(registers, half.operands[0], half.operands[1], result);
    if half.write.pack != Pack::None {
        registers[Reg::PACKED] = pack(registers, half, result, op.instruction.output().pm);
    }
}

#[inline(never)]
fn pack(registers: &RegisterValues, half: &Half, result: Reg, color: bool) -> Lanes {
    let [a, b] = half.operands.map(|operand| &registers[operand]);
    let (mode, result) = (half.write.pack, &registers[result]);
    lanes(|lane| match half.operation {
        _ if color => alu::pack_color(mode, result[lane]),
        AluWork::Add(op) if !alu::pack_is_defined(mode, op, a[lane], b[lane]) => {
            scramble(registers.seed ^ u64::from(result[lane]))
        }
        AluWork::Add(op @ (AddOp::Add | AddOp::Sub)) => alu::add_packed(mode, op, a[lane], b[lane]),
        AluWork::Add(op) => alu::pack(mode, result[lane], op.info().float_out),
        AluWork::Mul(op) => alu::pack(mode, result[lane], op.info().float_out),
        AluWork::Load | AluWork::None => alu::pack(mode, result[lane], false),
    })
}

#[inline(always)]
fn write(registers: &mut RegisterValues, half: &Half) {
    match half.destination {
        Destination::None | Destination::Peripheral => {}
        Destination::Whole(reg) => registers[reg] = registers[half.result],
        Destination::Part(reg) => {
            let (on, bytes) = (registers.lanes_where(half.write.condition), half.write.pack.mask());
            registers[reg] =
                select(&lanes(|lane| on[lane] & bytes), &registers[half.result], &registers[reg]);
        }
        Destination::R5 => {
            let on = spread(&registers.lanes_where(half.write.condition), half.write.space);
            let value = spread(&registers[half.result], half.write.space);
            registers[Reg::R5] = select(&on, &value, &registers[Reg::R5]);
        }
    }
}

fn set_flags(registers: &mut RegisterValues, unit: usize, condition: Condition) {
    let result = &registers[Reg::RESULTS[unit]];
    let zero = lanes(|lane| mask(result[lane] == 0));
    let negative = lanes(|lane| (result[lane] as i32 >> 31) as u32);
    let [z, n, c] = Reg::FLAGS;
    if condition == Condition::Always {
        (registers[z], registers[n], registers[c]) = (zero, negative, registers[Reg::NEXT_CARRY]);
        return;
    }
    let on = registers.lanes_where(condition);
    for (flag, new) in [(z, zero), (n, negative), (c, registers[Reg::NEXT_CARRY])] {
        registers[flag] = select(&on, &new, &registers[flag]);
    }
}

#[inline(always)]
pub(super) fn select(bits: &Lanes, then: &Lanes, otherwise: &Lanes) -> Lanes {
    lanes(|lane| bits[lane] & then[lane] | !bits[lane] & otherwise[lane])
}

/// What a write to r5 makes of a vector: each quad's first lane in space A, lane 0 in space B.
pub(super) fn spread(vector: &Lanes, space: Space) -> Lanes {
    match space {
        Space::A => lanes(|lane| vector[lane & !3]),
        Space::B => [vector[0]; LANES],
    }
}
