//! Fits the parts of a line into one instruction, choosing ALUs, ports and spaces as vc4asm does.
//!
//! What the text leaves open gets one fixed encoding: the add ALU before the mul ALU, port A before
//! port B, `ws` clear, and the condition `never` on a result that goes nowhere.

use super::expression::{Operand, Register, Value};
use super::names::{
    self, ACCUMULATORS, BRANCH_CONDITIONS, CONDITIONS, Located, Names, PACKS, SIGNALS, UNPACKS,
};
use super::parse::Part;
use super::{Parsed, mistake};
use crate::isa::{
    AddOp, Alu, Branch, BranchCondition, Condition, FILE_REGISTERS, INSTRUCTION_BYTES, Instruction,
    LoadImmediate, LoadMode, MulOp, Mux, Output, Pack, ReadAddress, Registers, Semaphore, Signal,
    SmallImmediate, Space, Unit, Unpack, WriteAddress,
};

/// Makes instruction number `index` of a line's parts, of which there is at least one.
pub(super) fn combine<'a>(parts: &[Part<'a>], index: usize) -> Parsed<'a, Instruction> {
    if let Some(part) = parts.iter().find(|part| matches!(part.mnemonic, "bra" | "brr")) {
        return if parts.len() == 1 {
            branch(part, index)
        } else {
            mistake(part.mnemonic, "a branch stands alone")
        };
    }
    let source = |part: &Part<'a>| part.operands.last().map(|operand| operand.value);
    let is_load = |part: &Part<'a>| match part.mnemonic {
        "mov" => {
            !matches!(source(part), None | Some(Value::Register(_)))
                && source(part) == source(&parts[0])
        }
        mnemonic => is_explicit_load(mnemonic),
    };
    if parts.iter().all(is_load) { load(parts) } else { alu(parts) }
}

fn is_explicit_load(mnemonic: &str) -> bool {
    matches!(mnemonic, "ldi" | "ldipes" | "ldipeu" | "sacq" | "srel")
}

fn branch<'a>(part: &Part<'a>, index: usize) -> Parsed<'a, Instruction> {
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
        if !matches!(link.value, Value::Register(Register { suffixes: "", .. })) {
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
    let mut has_offset = false;
    for target in targets {
        match target.value {
            Value::Register(Register { name: "-", .. }) => {}
            Value::Register(Register { name, suffixes: "", rotation: None })
                if !branch.add_register =>
            {
                let Some((number @ ..FILE_REGISTERS, Space::A)) = names::numbered(name) else {
                    return mistake(target.text, "a branch can only read ra0 to ra31");
                };
                (branch.add_register, branch.raddr_a) = (true, number);
            }
            Value::Label(_) | Value::Integer(_) if !has_offset => {
                let from_link = branch.relative && matches!(target.value, Value::Label(_));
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
    Ok(Instruction::Branch(branch))
}

fn load<'a>(parts: &[Part<'a>]) -> Parsed<'a, Instruction> {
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
fn constant<'a>(mnemonic: &str, source: &Operand<'a>) -> Parsed<'a, (Option<LoadMode>, u32)> {
    let decrement = Semaphore::acquire(0).immediate;
    Ok(match (mnemonic, source.value) {
        ("mov" | "ldi", Value::Semaphore(semaphore)) => (None, semaphore.immediate),
        ("sacq" | "srel", _) if source.word()? & decrement != 0 => {
            return mistake(source.text, "semaphores are numbered 0 to 15");
        }
        ("sacq", _) => (None, source.word()? | decrement),
        ("srel", _) => (None, source.word()?),
        (_, Value::Lanes(lanes)) => {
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

/// A part that needs an ALU, and what it would be on each.
#[derive(Clone, Copy)]
struct Operation<'p, 'a> {
    part: &'p Part<'a>,
    on_add: Option<AddOp>,
    on_mul: Option<MulOp>,
}

fn alu<'a>(parts: &[Part<'a>]) -> Parsed<'a, Instruction> {
    let mut alu = Alu::NOP;
    let mut operations = Vec::new();
    let mut sources: Vec<(Option<Unit>, Operand)> = Vec::new();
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

    let mut outputs = Outputs::NONE;
    for (unit, Operation { part, on_add, on_mul }) in assign_units(&operations)? {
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
    alu.output = outputs.output;
    connect(&mut alu, &sources)?;
    alu.output = Outputs { output: alu.output, ..outputs }.finish(alu.flags_unit());
    // A conditional read of the mutex is unreliable, even when its value goes nowhere.
    for (unit, condition) in
        [(Unit::Add, &mut alu.output.cond_add), (Unit::Mul, &mut alu.output.cond_mul)]
    {
        let reads_mutex = |(user, source): &(_, Operand)| *user == Some(unit) && is_mutex(source);
        if *condition == Condition::Never && sources.iter().any(reads_mutex) {
            *condition = Condition::Always;
        }
    }
    Ok(Instruction::Alu(alu))
}

fn is_mutex(source: &Operand) -> bool {
    port_read(source).is_some_and(|(address, _)| address == ReadAddress::MUTEX)
}

fn port_read(source: &Operand) -> Option<Located<ReadAddress>> {
    if let Value::Register(register) = source.value {
        names::read_address(register.name)
    } else {
        None
    }
}

fn operation<'p, 'a>(part: &'p Part<'a>) -> Parsed<'a, Operation<'p, 'a>> {
    let register = |operand: Option<&Operand<'a>>| match operand?.value {
        Value::Register(register) => Some(register),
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
    Ok(Operation { part, on_add, on_mul })
}

/// Gives each operation an ALU, those with no choice first. The add ALU's comes first in the result.
fn assign_units<'p, 'a>(
    operations: &[Operation<'p, 'a>],
) -> Parsed<'a, Vec<(Unit, Operation<'p, 'a>)>> {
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
fn fit_immediate<'a>(op: &mut AddOp, operand: Operand<'a>) -> Operand<'a> {
    let (fitted_op, value) = match (*op, operand.value) {
        (AddOp::Add, Value::Integer(16)) => (AddOp::Sub, -16),
        (AddOp::Sub, Value::Integer(16)) => (AddOp::Add, -16),
        (AddOp::Shl | AddOp::Shr | AddOp::Asr | AddOp::Ror, Value::Integer(count @ 16..32)) => {
            (*op, count - 32)
        }
        _ => return operand,
    };
    *op = fitted_op;
    Operand { value: Value::Integer(value), ..operand }
}

/// Routes the operands (two for each ALU in use, and those of `read`) through the ports.
fn connect<'a>(alu: &mut Alu, sources: &[(Option<Unit>, Operand<'a>)]) -> Parsed<'a, ()> {
    // The claims on the ports, from the least choice to the most: a rotation fixes the small immediate's
    // code, a constant only its value, and `unif` or `vpm` can take either port.
    for (unit, source) in sources {
        if let Value::Register(Register { rotation: Some(rotation), .. }) = source.value {
            if *unit != Some(Unit::Mul) {
                return mistake(source.text, "only the mul ALU can rotate");
            }
            claim_immediate(alu, SmallImmediate::from_rotation(rotation), source)?;
        }
    }
    for (_, source) in
        sources.iter().filter(|(_, source)| !matches!(source.value, Value::Register(_)))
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
    source: &Operand<'a>,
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
    source: &Operand<'a>,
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

fn mux<'a>(alu: &Alu, source: &Operand<'a>) -> Parsed<'a, Mux> {
    let Value::Register(register) = source.value else { return Ok(Mux::B) };
    match (ACCUMULATORS.find(register.name), port_read(source)) {
        (Some(accumulator), _) => Ok(accumulator),
        (_, Some((address, space))) if space != Some(Space::B) && alu.raddr_a == address => {
            Ok(Mux::A)
        }
        (_, Some(_)) => Ok(Mux::B),
        _ => mistake(source.text, format!("`{}` cannot be read", register.name)),
    }
}

fn unpack<'a>(alu: &mut Alu, sources: &[(Option<Unit>, Operand<'a>)]) -> Parsed<'a, ()> {
    let mut plain = Vec::new();
    for (_, source) in sources {
        let Value::Register(register) = source.value else { continue };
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

/// An [`Output`] being put together.
#[derive(Clone, Copy)]
struct Outputs {
    output: Output,
    swap_is_fixed: bool,
}

impl Outputs {
    const NONE: Self = Self { output: Output::NONE, swap_is_fixed: false };

    /// Sends a unit's result to `destination`. `extra` holds the suffixes of the mnemonic.
    fn add<'a>(&mut self, unit: Unit, extra: &'a str, destination: &Operand<'a>) -> Parsed<'a, ()> {
        let Value::Register(register @ Register { rotation: None, .. }) = destination.value else {
            return mistake(destination.text, "expected a register to write, or `-`");
        };
        let Some((address, space)) = names::write_address(register.name) else {
            let hint = if register.name == "r5" { ": choose `r5quad` or `r5rep`" } else { "" };
            return mistake(
                destination.text,
                format!("`{}` cannot be written{hint}", register.name),
            );
        };
        let output = &mut self.output;
        if let Some(space) = space {
            let swap = (space == Space::A) == (unit == Unit::Mul);
            if self.swap_is_fixed && output.write_swap != swap {
                return mistake(
                    destination.text,
                    "both results would go to the same register file",
                );
            }
            (output.write_swap, self.swap_is_fixed) = (swap, true);
        }
        let mut condition = Condition::Always;
        for suffix in suffixes(extra).chain(suffixes(register.suffixes)) {
            if let (Some(named), Condition::Always) = (CONDITIONS.find(suffix), condition) {
                condition = named;
            } else if matches!(suffix, "setf" | "sf") {
                output.set_flags = true;
            } else if let (Some(pack), Pack::None) =
                (typed(&PACKS, suffix.strip_prefix("pack").unwrap_or(suffix)), output.pack)
            {
                output.pm = is_color(pack, register);
                // A colour always saturates, but has the code of the pack that does not.
                output.pack = if output.pm { Pack::ALL[pack.0 as usize % 8] } else { pack.0 };
                if output.pm && (unit != Unit::Mul || !is_byte(pack.0) || pack.1 == Some(false)) {
                    return mistake(
                        suffix,
                        "a pack needs a register of file A, unless the mul ALU packs a colour",
                    );
                }
            } else {
                return mistake(
                    suffix,
                    "expected at most one condition, such as `.ifz`, one pack, and `.setf`",
                );
            }
        }
        match unit {
            Unit::Add => (output.waddr_add, output.cond_add) = (address, condition),
            Unit::Mul => (output.waddr_mul, output.cond_mul) = (address, condition),
        }
        Ok(())
    }

    fn finish(self, flags_unit: Unit) -> Output {
        let mut output = self.output;
        let is_unused = |unit| {
            self.output.write(unit).address == WriteAddress::NONE
                && !(self.output.set_flags && unit == flags_unit)
        };
        for (unit, condition) in
            [(Unit::Add, &mut output.cond_add), (Unit::Mul, &mut output.cond_mul)]
        {
            if is_unused(unit) {
                *condition = Condition::Never;
            }
        }
        output
    }
}

/// Whether a pack can only be the mul ALU's colour pack: it says "float to byte", or misses file A.
fn is_color((pack, float): (Pack, Option<bool>), destination: Register) -> bool {
    (is_byte(pack) && float == Some(true))
        || !matches!(names::numbered(destination.name), Some((..FILE_REGISTERS, Space::A)))
}

fn is_byte(pack: Pack) -> bool {
    pack.code() % 8 >= Pack::AllBytes.code()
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
