//! The register-to-register part of an instruction: constants, unpack, rotation, both ALUs, pack,
//! conditional writes and flags. What each operation means is in [`vc4_core::isa::alu`].

use vc4_core::isa::{AddOp, Condition, LANES, MulOp, Pack, Rotation, SfuOp, Space, alu};

use super::decode::{Constant, Destination, Half, Op, Operation};
use super::poison;
use super::registers::{Lanes, Reg, Registers, lanes, mask};
use crate::emulator::random::scramble;

/// Runs `op` once its ports have been read. `seed` picks the results that the chip leaves open.
#[inline]
pub(super) fn execute(registers: &mut Registers, op: &Op, seed: u64) {
    match op.constant {
        Some(Constant::Word(word)) => registers.set(Reg::PORTS[1], [word; LANES]),
        Some(Constant::PerLane(load)) => {
            registers.set(Reg::PORTS[1], lanes(|lane| load.lane(lane)))
        }
        None => {}
    }
    if op.unpack.is_some() || op.rotation.is_some() {
        prepare_operands(registers, op);
    }
    let [add, mul] = &op.halves;
    compute(registers, op, add, Reg::RESULTS[0], seed);
    compute(registers, op, mul, Reg::RESULTS[1], seed);
    if let Some(unit) = op.flags_from {
        registers[Reg::NEXT_CARRY] = carry(registers, &op.halves[usize::from(unit)]);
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
    }
}

fn prepare_operands(registers: &mut Registers, op: &Op) {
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
        let moving = if whole { LANES - 1 } else { 3 };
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

/// Matches on an operation outside the loop over lanes, so that each loop is vectorised.
macro_rules! per_lane {
    ($function:path, $op:expr, $a:expr, $b:expr, $kind:ident: $($name:ident)*) => {
        match $op {
            $($kind::$name => lanes(|lane| u32::from($function($kind::$name, $a[lane], $b[lane]))),)*
            other => lanes(|lane| u32::from($function(other, $a[lane], $b[lane]))),
        }
    };
}

#[inline(always)]
fn compute(registers: &mut Registers, op: &Op, half: &Half, result: Reg, seed: u64) {
    if half.operation == Operation::None {
        return;
    }
    let (a, b) = (&registers[half.operands[0]], &registers[half.operands[1]]);
    registers[result] = match half.operation {
        Operation::Add(AddOp::FToI) => a.map(|x| match alu::add_is_defined(AddOp::FToI, x) {
            true => alu::add(AddOp::FToI, x, x),
            false => scramble(seed ^ u64::from(x)),
        }),
        Operation::Add(op @ (AddOp::Shl | AddOp::Shr | AddOp::Asr)) if *b == [b[0]; LANES] => {
            // One count for all lanes is the only shift that every host has a vector form of.
            let count = [b[0]; LANES];
            per_lane!(alu::add, op, a, count, AddOp: Shl Shr Asr)
        }
        Operation::Add(op) => per_lane!(alu::add, op, a, b, AddOp: FAdd FSub FMin FMax FMinAbs
            FMaxAbs IToF Add Sub Shr Asr Ror Shl Min Max And Or Xor Not Clz),
        Operation::Mul(MulOp::V8Min) if half.operands[0] == half.operands[1] => *a,
        Operation::Mul(op) => {
            per_lane!(alu::mul, op, a, b, MulOp: FMul Mul24 V8Min V8Max V8Adds V8Subs)
        }
        Operation::Load | Operation::None => *a,
    };
    if half.write.pack != Pack::None {
        registers[Reg::PACKED] = pack(registers, half, result, op.instruction.output().pm, seed);
    }
}

fn pack(registers: &Registers, half: &Half, result: Reg, color: bool, seed: u64) -> Lanes {
    let [a, b] = half.operands.map(|operand| &registers[operand]);
    let (mode, result) = (half.write.pack, &registers[result]);
    lanes(|lane| match half.operation {
        _ if color => alu::pack_color(mode, result[lane]),
        Operation::Add(op) if !alu::pack_is_defined(mode, op, a[lane], b[lane]) => {
            scramble(seed ^ u64::from(result[lane]))
        }
        Operation::Add(op @ (AddOp::Add | AddOp::Sub)) => {
            alu::add_packed(mode, op, a[lane], b[lane])
        }
        Operation::Add(op) => alu::pack(mode, result[lane], op.info().float_out),
        Operation::Mul(op) => alu::pack(mode, result[lane], op.info().float_out),
        Operation::Load | Operation::None => alu::pack(mode, result[lane], false),
    })
}

fn carry(registers: &Registers, half: &Half) -> Lanes {
    let Operation::Add(op) = half.operation else { return [0; LANES] };
    let (a, b) = (&registers[half.operands[0]], &registers[half.operands[1]]);
    let carry =
        per_lane!(alu::add_carry, op, a, b, AddOp: FSub FMin FMax Add Sub Min Max And Or Xor);
    lanes(|lane| carry[lane].wrapping_neg())
}

#[inline(always)]
fn write(registers: &mut Registers, half: &Half) {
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

fn set_flags(registers: &mut Registers, unit: usize, condition: Condition) {
    let result = &registers[Reg::RESULTS[unit]];
    let zero = lanes(|lane| mask(result[lane] == 0));
    let negative = lanes(|lane| (result[lane] as i32 >> 31) as u32);
    let on = registers.lanes_where(condition);
    for (flag, new) in Reg::FLAGS.into_iter().zip([zero, negative, registers[Reg::NEXT_CARRY]]) {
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

/// A result anywhere in the SFU's error band, and often at its edge. Like the chip's, it depends
/// only on the operand.
pub(super) fn sfu(op: SfuOp, x: u32, seed: u64) -> u32 {
    let ideal = f32::from_bits(alu::sfu(op, x));
    if !ideal.is_normal() {
        return ideal.to_bits();
    }
    let band = alu::sfu_error(op);
    let draw = scramble(seed ^ u64::from(x) ^ u64::from(op.code()) << 32) as i32;
    // Just inside the band, to leave room for the rounding of the ideal and of the sum.
    let share = (f64::from(draw) / f64::from(1 << 30)).clamp(-1.0, 1.0) * 0.99;
    let error =
        share * (f64::from(band.relative) * f64::from(ideal.abs()) + f64::from(band.absolute));
    let result = (f64::from(ideal) + error) as f32;
    if result.is_normal() { result } else { ideal }.to_bits()
}
