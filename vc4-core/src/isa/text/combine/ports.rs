//! Routes an instruction's operands through its ports, small immediate and unpack.

use super::typed;
use crate::isa::names::{self, ACCUMULATORS, Located, UNPACKS};
use crate::isa::text::expression::{AsmOperand, AsmValue, Register};
use crate::isa::text::{Parsed, mistake};
use crate::isa::{
    Alu, Mux, Pack, ReadAddress, Registers, Signal, SmallImmediate, Space, Unit, Unpack,
};

/// `sources` has two operands for each ALU in use, and those of `read`.
pub fn connect<'a>(alu: &mut Alu, sources: &[(Option<Unit>, AsmOperand<'a>)]) -> Parsed<'a, ()> {
    // The claims on the ports, from the least choice to the most: a rotation fixes the small immediate's
    // code, a constant only its value, and `unif` or `vpm` can take either port.
    for (unit, source) in sources {
        if let AsmValue::Register(Register { rotation: Some(rotation), .. }) = source.value {
            if *unit != Some(Unit::Mul) {
                return mistake(source.text, "only the mul ALU can rotate");
            }
            claim_immediate(alu, SmallImmediate::from_rotation(rotation), source)?;
        }
    }
    for (_, source) in
        sources.iter().filter(|(_, source)| !matches!(source.value, AsmValue::Register(_)))
    {
        let word = source.word()?;
        if alu.small_immediate().is_none_or(|immediate| immediate.value() != word) {
            let Some(immediate) = SmallImmediate::from_value(word) else {
                return mistake(
                    source.text,
                    "this is not a small immediate: load it with an `ldi` of its own",
                );
            };
            claim_immediate(alu, immediate, source)?;
        }
    }
    for has_choice in [false, true] {
        for (_, source) in sources {
            if let Some((address, space)) =
                port_read(source).filter(|(_, space)| space.is_none() == has_choice)
            {
                claim_port(alu, address, space, source)?;
            }
        }
    }

    // With the ports settled, each operand has its mux.
    let mut muxes = [Vec::new(), Vec::new()];
    for (unit, source) in sources {
        let mux = mux(alu, source)?;
        match unit {
            Some(unit) => muxes[*unit as usize].push(mux),
            None if mux < Mux::A => {
                return mistake(source.text, "`read` is for ports, and an accumulator needs none");
            }
            None => {}
        }
    }
    if let [a, b] = muxes[Unit::Add as usize][..] {
        (alu.add_a, alu.add_b) = (a, b);
    }
    if let [a, b] = muxes[Unit::Mul as usize][..] {
        (alu.mul_a, alu.mul_b) = (a, b);
    }
    unpack(alu, sources)
}

fn claim_immediate<'a>(
    alu: &mut Alu,
    immediate: SmallImmediate,
    source: &AsmOperand<'a>,
) -> Parsed<'a, ()> {
    match alu.small_immediate() {
        Some(other) if other != immediate => {
            mistake(source.text, "an instruction has one small immediate or rotation")
        }
        None if alu.signal != Signal::None => mistake(
            source.text,
            "a small immediate or a rotation cannot share an instruction with a signal",
        ),
        _ => {
            alu.set_small_immediate(immediate);
            Ok(())
        }
    }
}

fn claim_port<'a>(
    alu: &mut Alu,
    address: ReadAddress,
    space: Option<Space>,
    source: &AsmOperand<'a>,
) -> Parsed<'a, ()> {
    let usable = |port| {
        space.is_none_or(|space| space == port)
            && (port == Space::A || alu.small_immediate().is_none())
    };
    let holding = |held| {
        [Space::A, Space::B].into_iter().find(|&port| usable(port) && alu.read(port) == held)
    };
    match holding(address).or(holding(ReadAddress::NONE)) {
        Some(Space::A) => alu.raddr_a = address,
        Some(Space::B) => alu.raddr_b = address,
        None => {
            return mistake(
                source.text,
                "no port is free: each file has one, and a small immediate takes file B's",
            );
        }
    }
    Ok(())
}

fn mux<'a>(alu: &Alu, source: &AsmOperand<'a>) -> Parsed<'a, Mux> {
    let AsmValue::Register(register) = source.value else { return Ok(Mux::B) };
    match (ACCUMULATORS.find(register.name), port_read(source)) {
        (Some(accumulator), _) => Ok(accumulator),
        (_, Some((address, space))) if space != Some(Space::B) && alu.raddr_a == address => {
            Ok(Mux::A)
        }
        (_, Some(_)) => Ok(Mux::B),
        _ => mistake(source.text, format!("`{}` cannot be read", register.name)),
    }
}

fn unpack<'a>(alu: &mut Alu, sources: &[(Option<Unit>, AsmOperand<'a>)]) -> Parsed<'a, ()> {
    let mut plain = Vec::new();
    for (_, source) in sources {
        let AsmValue::Register(register) = source.value else { continue };
        let mux = mux(alu, source)?;
        let Some(suffix) = register.suffixes.strip_prefix('.') else {
            plain.push((mux, source.text));
            continue;
        };
        let Some((mode, float)) = typed(&UNPACKS, suffix.strip_prefix("unpack").unwrap_or(suffix))
        else {
            return mistake(suffix, "expected an unpack, such as `.16a`, `.8b` or `.8dr`");
        };
        if mux != Mux::R4 && (mux != Mux::A || Registers::operand(alu, mux).is_empty()) {
            return mistake(source.text, "only ra0 to ra31 and r4 can be unpacked");
        }
        let pm = mux == Mux::R4;
        let pm_is_fixed = alu.output.pack != Pack::None || alu.unpack != Unpack::None;
        if (pm_is_fixed && alu.output.pm != pm) || ![Unpack::None, mode].contains(&alu.unpack) {
            return mistake(
                source.text,
                "this unpack conflicts with the instruction's other unpack or its pack",
            );
        }
        (alu.unpack, alu.output.pm) = (mode, pm);
        if float.is_some_and(|float| float != alu.unpacks_to_float()) {
            return mistake(
                suffix,
                "an unpack gives floats for r4 or if any float operation uses it, else integers",
            );
        }
    }
    let unpacked = if alu.output.pm { Mux::R4 } else { Mux::A };
    match plain.into_iter().find(|&(mux, _)| alu.unpack != Unpack::None && mux == unpacked) {
        Some((_, text)) => {
            mistake(text, "the instruction unpacks this register, so every use needs the suffix")
        }
        None => Ok(()),
    }
}

pub fn port_read(source: &AsmOperand) -> Option<Located<ReadAddress>> {
    if let AsmValue::Register(register) = source.value {
        names::read_address(register.name)
    } else {
        None
    }
}
