//! Follows bits that cannot be trusted through an instruction, as Valgrind's Memcheck does.
//!
//! Compiled code computes in lanes that are logically off and then discards them, so using such a
//! bit is no fault. It stays poisoned until a mask, a shift or a conditional write drops it, and
//! traps only where it would decide something: a store, a branch, a setup word.

use vc4_core::isa::{AddOp, MulOp, Pack, Unpack, alu};

use super::alu::{select, spread};
use super::decode::{AluWork, DecodedOp, Destination, Half};
use super::registers::{Lanes, Poison, Reg, RegisterValues, lanes, mask};

/// Poisons the outputs of `op`. Its results are computed, but not yet written.
#[inline(never)]
pub(super) fn propagate(registers: &mut RegisterValues, op: &DecodedOp) {
    let active =
        || op.halves.iter().zip(Reg::RESULTS).filter(|(half, _)| half.operation != AluWork::None);
    for (half, result) in active() {
        let poison = operate(registers, half);
        registers.set_poison(result, &poison);
        if half.write.pack != Pack::None {
            let whole = op.instruction.output().pm || half.write.pack.saturates();
            let bits = poison.bits.map(|bits| match whole {
                true => mask(bits != 0),
                false => alu::pack(half.write.pack, bits, false),
            });
            registers.set_poison(Reg::PACKED, &Poison { bits, ..poison });
        }
    }
    let flags = op.flags_from.map(|unit| flags(registers, op, usize::from(unit)));
    for (half, _) in active() {
        let new = *registers.poison(half.result);
        match half.destination {
            Destination::None | Destination::Peripheral => {}
            Destination::Whole(reg) => registers.set_poison(reg, &new),
            Destination::Part(reg) => {
                let merged =
                    merge(registers, half, reg, &new, half.write.pack.mask(), |lanes| *lanes);
                registers.set_poison(reg, &merged);
            }
            Destination::R5 => {
                let merged = merge(registers, half, Reg::R5, &new, !0, |lanes| {
                    spread(lanes, half.write.space)
                });
                registers.set_poison(Reg::R5, &merged);
            }
        }
    }
    for (flag, poison) in Reg::FLAGS.into_iter().zip(flags.iter().flatten()) {
        registers.set_poison(flag, poison);
    }
}

pub(super) fn unpack(poison: &Poison, mode: Unpack, float: bool) -> Poison {
    let bits = poison.bits.map(|bits| alu::unpack(mode, bits, false));
    Poison { bits: if float { bits.map(|bits| mask(bits != 0)) } else { bits }, ..*poison }
}

fn operate(registers: &RegisterValues, half: &Half) -> Poison {
    const LOW_24: u32 = 0x00ff_ffff;
    let [a, b] = half.operands.map(|operand| &registers[operand]);
    let [poison_a, poison_b] = half.operands.map(|operand| registers.poison(operand));
    let (p, q) = (&poison_a.bits, &poison_b.bits);
    let same = half.operands[0] == half.operands[1];
    let and_above = |bits: u32| bits | bits.wrapping_neg();
    let is_zero = |value: u32, poison: u32| value | poison == 0;
    let bits = match half.operation {
        AluWork::Add(AddOp::Xor | AddOp::Sub | AddOp::V8Subs) | AluWork::Mul(MulOp::V8Subs)
            if same =>
        {
            Poison::NONE.bits
        }
        AluWork::Mul(MulOp::V8Min | MulOp::V8Max) if same => *p,
        AluWork::Add(AddOp::And) => lanes(|i| p[i] & (q[i] | b[i]) | q[i] & a[i]),
        AluWork::Add(AddOp::Or) => lanes(|i| p[i] & (q[i] | !b[i]) | q[i] & !a[i]),
        AluWork::Add(AddOp::Xor | AddOp::Not) => lanes(|i| p[i] | q[i]),
        AluWork::Add(AddOp::Add | AddOp::Sub) => lanes(|i| and_above(p[i] | q[i])),
        AluWork::Add(op @ (AddOp::Shl | AddOp::Shr | AddOp::Asr | AddOp::Ror)) => {
            lanes(|i| alu::add(op, p[i], b[i]) | mask(q[i] & 31 != 0))
        }
        AluWork::Mul(MulOp::Mul24 | MulOp::FMul) => lanes(|i| match half.operation {
            _ if is_zero(a[i], p[i]) || is_zero(b[i], q[i]) => 0,
            AluWork::Mul(MulOp::Mul24) => and_above((p[i] | q[i]) & LOW_24),
            _ => mask(p[i] | q[i] != 0),
        }),
        AluWork::Add(AddOp::V8Adds | AddOp::V8Subs) | AluWork::Mul(_) => lanes(|i| {
            // A byte that is 0 decides a minimum or a product, and one that is 255 a maximum or a sum.
            let deciding = |value: u32, poison: u32| match half.operation {
                AluWork::Mul(MulOp::V8Min | MulOp::V8Muld) => !whole_bytes(value | poison),
                AluWork::Add(AddOp::V8Subs) | AluWork::Mul(MulOp::V8Subs) => 0,
                _ => !whole_bytes(!value | poison),
            };
            whole_bytes(p[i] | q[i]) & !deciding(a[i], p[i]) & !deciding(b[i], q[i])
        }),
        _ => lanes(|i| mask(p[i] | q[i] != 0)),
    };
    Poison { bits, origin: poison_a.origin.max(poison_b.origin) }
}

/// All ones in each byte that is not zero.
fn whole_bytes(word: u32) -> u32 {
    u32::from_le_bytes(word.to_le_bytes().map(|byte| mask(byte != 0) as u8))
}

fn flags(registers: &RegisterValues, op: &DecodedOp, unit: usize) -> [Poison; 3] {
    let half = &op.halves[unit];
    let (value, poison) = (&registers[Reg::RESULTS[unit]], registers.poison(Reg::RESULTS[unit]));
    let [a, b] = half.operands.map(|operand| &registers.poison(operand).bits);
    let new = [
        // One bit that is surely set decides Z.
        lanes(|i| mask(poison.bits[i] != 0 && value[i] & !poison.bits[i] == 0)),
        lanes(|i| mask(poison.bits[i] >> 31 != 0)),
        lanes(|i| mask(a[i] | b[i] != 0)),
    ];
    [0, 1, 2].map(|flag| {
        let new = Poison { bits: new[flag], origin: poison.origin };
        merge(registers, half, Reg::FLAGS[flag], &new, !0, |lanes| *lanes)
    })
}

/// The poison of `reg` after `half` has written the bits `bytes` of some lanes.
fn merge(
    registers: &RegisterValues,
    half: &Half,
    reg: Reg,
    new: &Poison,
    bytes: u32,
    route: impl Fn(&Lanes) -> Lanes,
) -> Poison {
    let (old, unsure) = (registers.poison(reg), registers.condition_poison(half.write.condition));
    let on = route(&registers.lanes_where(half.write.condition)).map(|on| on & bytes);
    let (chosen, doubt) = (select(&on, &route(&new.bits), &old.bits), route(&unsure.bits));
    Poison {
        bits: lanes(|i| chosen[i] | doubt[i] & bytes),
        origin: new.origin.max(old.origin).max(unsure.origin),
    }
}
