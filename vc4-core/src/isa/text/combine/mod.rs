//! Fits the parts of a line into one instruction, choosing ALUs, ports and spaces as vc4asm does.
//!
//! What the text leaves open gets one fixed encoding: the add ALU before the mul ALU, port A before
//! port B, `ws` clear, and the condition `never` on a result that goes nowhere.

mod alu;
mod outputs;
mod ports;

use super::expression::{AsmOperand, AsmValue, Register};
use super::parse::LinePart;
use super::{Parsed, mistake};
use crate::isa::names::{self, BRANCH_CONDITIONS, Names};
use crate::isa::{
    Branch, BranchCondition, FILE_REGISTERS, INSTRUCTION_BYTES, Instruction, LoadImmediate,
    LoadMode, Output, Semaphore, Space, Unit,
};
use alu::alu;
use outputs::Outputs;

/// Makes instruction number `index` of a line's parts, of which there is at least one.
pub(super) fn combine<'a>(parts: &[LinePart<'a>], index: usize) -> Parsed<'a, Instruction> {
    if let Some(part) = parts.iter().find(|part| matches!(part.mnemonic, "bra" | "brr")) {
        return if parts.len() == 1 {
            branch(part, index)
        } else {
            mistake(part.mnemonic, "a branch stands alone")
        };
    }
    let source = |part: &LinePart<'a>| part.operands.last().map(|operand| operand.value);
    let is_load = |part: &LinePart<'a>| match part.mnemonic {
        "mov" => {
            !matches!(source(part), None | Some(AsmValue::Register(_)))
                && source(part) == source(&parts[0])
        }
        mnemonic => is_explicit_load(mnemonic),
    };
    if parts.iter().all(is_load) { load(parts) } else { alu(parts) }
}

fn is_explicit_load(mnemonic: &str) -> bool {
    matches!(mnemonic, "ldi" | "ldipes" | "ldipeu" | "sacq" | "srel")
}

fn branch<'a>(part: &LinePart<'a>, index: usize) -> Parsed<'a, Instruction> {
    let mut branch = Branch::between(BranchCondition::Always, 0, 0);
    (branch.relative, branch.offset) = (part.mnemonic == "brr", 0);
    for suffix in suffixes(part.suffixes) {
        branch.condition = match BRANCH_CONDITIONS.find(suffix) {
            Some(condition) if branch.condition == BranchCondition::Always => condition,
            _ => {
                return mistake(
                    suffix,
                    "a branch takes one condition, such as `.allz` or `.anynn`",
                );
            }
        };
    }
    let (links, targets) = match part.operands.len() {
        2 | 3 => part.operands.split_at(1),
        4 => part.operands.split_at(2),
        _ => {
            return mistake(
                part.mnemonic,
                "expected a link (or `-`) and a target, as in `brr -, r:loop`",
            );
        }
    };
    let mut outputs = Outputs::NONE;
    for (unit, link) in [Unit::Add, Unit::Mul].into_iter().zip(links) {
        if !matches!(link.value, AsmValue::Register(Register { suffixes: "", .. })) {
            return mistake(link.text, "a link is a register or `-`, with no suffix");
        }
        outputs.add(unit, "", link)?;
    }
    Output {
        write_swap: branch.write_swap,
        waddr_add: branch.waddr_add,
        waddr_mul: branch.waddr_mul,
        ..
    } = outputs.output;
    aim(&mut branch, targets, index)?;
    Ok(Instruction::Branch(branch))
}

/// Sets the offset and the register whose sum is the target of the branch at `index`.
fn aim<'a>(branch: &mut Branch, targets: &[AsmOperand<'a>], index: usize) -> Parsed<'a, ()> {
    let mut has_offset = false;
    for target in targets {
        match target.value {
            AsmValue::Register(Register { name: "-", .. }) => {}
            AsmValue::Register(Register { name, suffixes: "", rotation: None })
                if !branch.add_register =>
            {
                let Some((number @ ..FILE_REGISTERS, Space::A)) = names::numbered(name) else {
                    return mistake(target.text, "a branch can only read ra0 to ra31");
                };
                (branch.add_register, branch.raddr_a) = (true, number);
            }
            AsmValue::Label(_) | AsmValue::Integer(_) if !has_offset => {
                let from_link = branch.relative && matches!(target.value, AsmValue::Label(_));
                let base = if from_link {
                    index as u32 * INSTRUCTION_BYTES + Branch::LINK_BYTES
                } else {
                    0
                };
                (branch.offset, has_offset) = (target.word()?.wrapping_sub(base) as i32, true);
            }
            _ => {
                return mistake(
                    target.text,
                    "a target is a label or an integer, a register of file A, or one of each",
                );
            }
        }
    }
    Ok(())
}

fn load<'a>(parts: &[LinePart<'a>]) -> Parsed<'a, Instruction> {
    let mut outputs = Outputs::NONE;
    let mut units = [Unit::Add, Unit::Mul].into_iter();
    let mut loaded = None;
    for part in parts {
        let [destinations @ .., _, _] = &part.operands[..] else {
            return mistake(part.mnemonic, "expected a destination and a value");
        };
        let (destinations, source) = part.operands.split_at(destinations.len() + 1);
        let constant = constant(part.mnemonic, &source[0])?;
        if loaded.replace(constant).is_some_and(|other| other != constant) {
            return mistake(source[0].text, "an instruction can load only one value");
        }
        for destination in destinations {
            let Some(unit) = units.next() else {
                return mistake(destination.text, "a load has two destinations at most");
            };
            outputs.add(unit, part.suffixes, destination)?;
        }
    }
    let output = outputs.finish(Unit::Add);
    Ok(match loaded.expect("a line has a part") {
        (Some(mode), immediate) => {
            Instruction::LoadImmediate(LoadImmediate { mode, output, immediate })
        }
        (None, immediate) => Instruction::Semaphore(Semaphore { output, immediate }),
    })
}

/// The mode (none for a semaphore) and the bits of a load.
fn constant<'a>(mnemonic: &str, source: &AsmOperand<'a>) -> Parsed<'a, (Option<LoadMode>, u32)> {
    let decrement = Semaphore::acquire(0).immediate;
    Ok(match (mnemonic, source.value) {
        ("mov" | "ldi", AsmValue::Semaphore(semaphore)) => (None, semaphore.immediate),
        ("sacq" | "srel", _) if source.word()? & decrement != 0 => {
            return mistake(source.text, "semaphores are numbered 0 to 15");
        }
        ("sacq", _) => (None, source.word()? | decrement),
        ("srel", _) => (None, source.word()?),
        (_, AsmValue::Lanes(lanes)) => {
            let unsigned = mnemonic == "ldipeu"
                || (mnemonic != "ldipes" && lanes.iter().any(|&lane| lane > 1));
            let (mode, range) = if unsigned {
                (LoadMode::PerLaneUnsigned, 0..=3)
            } else {
                (LoadMode::PerLaneSigned, -2..=1)
            };
            if !lanes.iter().all(|lane| range.contains(lane)) {
                return mistake(
                    source.text,
                    format!("these lanes must all be {} to {}", range.start(), range.end()),
                );
            }
            let bits = |(index, &lane): (usize, &i8)| {
                ((lane as u32 & 1) | (lane as u32 & 2) << 15) << index
            };
            (Some(mode), lanes.iter().enumerate().map(bits).sum())
        }
        ("ldipes", _) => (Some(LoadMode::PerLaneSigned), source.word()?),
        ("ldipeu", _) => (Some(LoadMode::PerLaneUnsigned), source.word()?),
        _ => (Some(LoadMode::Word), source.word()?),
    })
}

/// Looks up a pack or an unpack, and whether a final `f` or `i` says that it is for floats.
fn typed<T: Copy + PartialEq>(names: &Names<T>, suffix: &str) -> Option<(T, Option<bool>)> {
    match suffix.strip_suffix(['f', 'i']) {
        Some(stem) => Some((names.find(stem)?, Some(suffix.ends_with('f')))),
        None => Some((names.find(suffix)?, None)),
    }
}

fn suffixes(text: &str) -> impl Iterator<Item = &str> {
    text.split('.').skip(1)
}
