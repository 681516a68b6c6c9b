//! Gives each operation of a line an ALU.

use super::outputs::{Outputs, is_color};
use super::ports::{connect, port_read};
use super::{is_explicit_load, suffixes, typed};
use crate::isa::names::{PACKS, SIGNALS};
use crate::isa::text::expression::{AsmOperand, AsmValue};
use crate::isa::text::parse::LinePart;
use crate::isa::text::{Parsed, mistake};
use crate::isa::{AddOp, Alu, Condition, Instruction, MulOp, ReadAddress, Signal, Unit};

/// A part that needs an ALU, and what it would be on each.
#[derive(Clone, Copy)]
struct AluCandidate<'p, 'a> {
    part: &'p LinePart<'a>,
    on_add: Option<AddOp>,
    on_mul: Option<MulOp>,
}

pub fn alu<'a>(parts: &[LinePart<'a>]) -> Parsed<'a, Instruction> {
    // Sort the parts into a signal, bare reads and operations.
    let mut alu = Alu::NOP;
    let mut operations = Vec::new();
    let mut sources: Vec<(Option<Unit>, AsmOperand)> = Vec::new();
    for part in parts {
        match (part.mnemonic, SIGNALS.find(part.mnemonic), &part.operands[..], part.suffixes) {
            (_, Some(signal), [], "") if alu.signal == Signal::None => alu.signal = signal,
            (_, Some(_), [], "") => {
                return mistake(part.mnemonic, "an instruction has only one signal");
            }
            (_, Some(_), ..) => {
                return mistake(part.mnemonic, "a signal takes no operand or suffix");
            }
            ("read", _, [source], "") => sources.push((None, *source)),
            ("read", ..) => {
                return mistake(part.mnemonic, "`read` takes one operand and no suffix");
            }
            _ => operations.push(operation(part)?),
        }
    }

    // Give each operation an ALU and a destination, and gather its operands.
    let mut outputs = Outputs::NONE;
    for (unit, AluCandidate { part, on_add, on_mul }) in assign_units(&operations)? {
        let info = match (unit, on_add, on_mul) {
            (Unit::Add, Some(op), _) => {
                alu.op_add = op;
                op.info()
            }
            (_, _, op) => {
                alu.op_mul = op.unwrap_or(MulOp::Nop);
                alu.op_mul.info()
            }
        };
        let one_source = info.unary || part.mnemonic.ends_with("mov");
        let (destination, a, b) = match (&part.operands[..], info.mnemonic) {
            ([], "nop") if part.suffixes.is_empty() => continue,
            (_, "nop") => return mistake(part.mnemonic, "a `nop` takes no operand or suffix"),
            ([destination, a], _) if one_source => (destination, a, a),
            ([destination, a, b], _) if !one_source => (destination, a, b),
            _ if one_source => {
                return mistake(part.mnemonic, "expected a destination and one operand");
            }
            _ => return mistake(part.mnemonic, "expected a destination and two operands"),
        };
        let had_flags = std::mem::take(&mut outputs.output.set_flags);
        outputs.add(unit, part.suffixes, destination)?;
        if outputs.output.set_flags && unit != alu.flags_unit() {
            return mistake(
                part.mnemonic,
                "the mul ALU can set flags only while the add ALU is idle",
            );
        }
        outputs.output.set_flags |= had_flags;
        let b = if unit == Unit::Add { fit_immediate(&mut alu.op_add, *b) } else { *b };
        sources.extend([(Some(unit), *a), (Some(unit), b)]);
    }

    // Find a port for each operand, which may change the output's `pm` bit.
    alu.output = outputs.output;
    connect(&mut alu, &sources)?;
    outputs.output = alu.output;
    alu.output = outputs.finish(alu.flags_unit());
    // A conditional read of the mutex is unreliable, even when its value goes nowhere.
    for (unit, condition) in
        [(Unit::Add, &mut alu.output.cond_add), (Unit::Mul, &mut alu.output.cond_mul)]
    {
        let reads_mutex =
            |(user, source): &(_, AsmOperand)| *user == Some(unit) && is_mutex(source);
        if *condition == Condition::Never && sources.iter().any(reads_mutex) {
            *condition = Condition::Always;
        }
    }
    Ok(Instruction::Alu(alu))
}

fn is_mutex(source: &AsmOperand) -> bool {
    port_read(source).is_some_and(|(address, _)| address == ReadAddress::MUTEX)
}

fn operation<'p, 'a>(part: &'p LinePart<'a>) -> Parsed<'a, AluCandidate<'p, 'a>> {
    let register = |operand: Option<&AsmOperand<'a>>| match operand?.value {
        AsmValue::Register(register) => Some(register),
        _ => None,
    };
    let source = register(part.operands.last());
    // Port A unpacks to a float only for a float operation, so such a move is an `fmin`.
    let to_float =
        source.is_some_and(|source| source.name != "r4" && source.suffixes.ends_with('f'));
    let find = |name: &str| match name {
        "mov" if to_float => (Some(AddOp::FMin), None),
        "mov" => (Some(AddOp::Or), Some(MulOp::V8Min)),
        _ => (
            AddOp::ALL.iter().copied().find(|op| op.info().mnemonic == name),
            MulOp::ALL.iter().copied().find(|op| op.info().mnemonic == name),
        ),
    };
    let (mut on_add, on_mul) = match part.mnemonic {
        "amov" | "anop" | "av8adds" | "av8subs" => (find(&part.mnemonic[1..]).0, None),
        "mmov" | "mnop" | "mv8adds" | "mv8subs" => (None, find(&part.mnemonic[1..]).1),
        name if is_explicit_load(name) => {
            return mistake(name, "a load cannot share its instruction with other work");
        }
        name => find(name),
    };
    if on_add.is_none() && on_mul.is_none() {
        return mistake(part.mnemonic, format!("`{}` is not an operation", part.mnemonic));
    }
    let rotates = part
        .operands
        .iter()
        .any(|operand| register(Some(operand)).is_some_and(|r| r.rotation.is_some()));
    let packs_color = register(part.operands.first()).is_some_and(|destination| {
        suffixes(destination.suffixes)
            .any(|suffix| typed(&PACKS, suffix).is_some_and(|pack| is_color(pack, destination)))
    });
    if on_mul.is_some() && (rotates || packs_color) {
        on_add = None;
    }
    Ok(AluCandidate { part, on_add, on_mul })
}

/// Gives each operation an ALU, those with no choice first. The add ALU's comes first in the result.
fn assign_units<'p, 'a>(
    operations: &[AluCandidate<'p, 'a>],
) -> Parsed<'a, Vec<(Unit, AluCandidate<'p, 'a>)>> {
    let mut taken = [None, None];
    for has_choice in [false, true] {
        for &operation in operations
            .iter()
            .filter(|op| (op.on_add.is_some() && op.on_mul.is_some()) == has_choice)
        {
            let free = [
                operation.on_add.is_some() && taken[0].is_none(),
                operation.on_mul.is_some() && taken[1].is_none(),
            ];
            let prefers_mul = operation.part.mnemonic.starts_with("v8");
            match free {
                [true, mul] if !(mul && prefers_mul) => taken[0] = Some((Unit::Add, operation)),
                [_, true] => taken[1] = Some((Unit::Mul, operation)),
                _ => return mistake(operation.part.mnemonic, "no ALU that can do this is free"),
            }
        }
    }
    Ok(taken.into_iter().flatten().collect())
}

/// Brings a second operand of 16, or a shift count above 15, into the range of the small immediates.
fn fit_immediate<'a>(op: &mut AddOp, operand: AsmOperand<'a>) -> AsmOperand<'a> {
    let (fitted_op, value) = match (*op, operand.value) {
        (AddOp::Add, AsmValue::Integer(16)) => (AddOp::Sub, -16),
        (AddOp::Sub, AsmValue::Integer(16)) => (AddOp::Add, -16),
        (AddOp::Shl | AddOp::Shr | AddOp::Asr | AddOp::Ror, AsmValue::Integer(count @ 16..32)) => {
            (*op, count - 32)
        }
        _ => return operand,
    };
    *op = fitted_op;
    AsmOperand { value: AsmValue::Integer(value), ..operand }
}
