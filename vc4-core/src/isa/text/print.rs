//! The disassembler. Every line is assembled again before it is given out, so a listing is always exact.
//!
//! The syntax does not show every bit. Where the plain spelling would come back as another word, the
//! line names ports and spaces outright (`rb32` for `unif` through port B), and failing that it is a
//! `.long` with the plain spelling as its comment.

use std::fmt::{self, Write as _};

use super::expression::Definitions;
use super::parse;
use crate::isa::names::{
    self, ACCUMULATORS, BRANCH_CONDITIONS, CONDITIONS, PACKS, READS, SIGNALS, UNPACKS, WRITES,
};
use crate::isa::{
    Access, AddOp, Alu, Branch, Condition, INSTRUCTION_BYTES, Instruction, LANES, LoadImmediate,
    LoadMode, MulOp, Mux, Output, Pack, ReadAddress, Rotation, Semaphore, SmallImmediate, Space,
    Unit, Unpack, WriteAddress, decode,
};

/// A listing that assembles to the same words, with a label `L<index>` on each branch target.
pub fn disassemble(words: &[u64]) -> String {
    let mut listing = String::new();
    for (label, line) in disassemble_lines(words) {
        listing.extend(label.map(|label| format!(":{label}\n")));
        listing.extend(["    ", &line, "\n"]);
    }
    listing
}

/// The lines of [`disassemble`], one for each word, each with the label that precedes it.
pub fn disassemble_lines(words: &[u64]) -> Vec<(Option<String>, String)> {
    let target_of = |(index, &word): (usize, &u64)| match decode(word) {
        Ok(Instruction::Branch(branch)) => {
            branch.target(index).filter(|&target| target < words.len())
        }
        _ => None,
    };
    let targets: Vec<Option<usize>> = words.iter().enumerate().map(target_of).collect();
    let mut labels = vec![None; words.len()];
    for &target in targets.iter().flatten() {
        labels[target] = Some(format!("L{target}"));
    }
    let mut definitions = Definitions::default();
    for (index, label) in labels.iter().enumerate() {
        definitions.labels.extend(
            label.as_deref().map(|label| (label, index as i64 * i64::from(INSTRUCTION_BYTES))),
        );
    }
    let line = |(index, &word): (usize, &u64)| {
        let label = targets[index].and_then(|target| labels[target].as_deref());
        (labels[index].clone(), exact_line(word, index, label, &definitions))
    };
    words.iter().enumerate().map(line).collect()
}

fn exact_line(word: u64, index: usize, label: Option<&str>, definitions: &Definitions) -> String {
    let comment = match decode(word) {
        Ok(instruction) => {
            let styles = [(false, false), (true, false), (false, true), (true, true)];
            let exact = styles
                .into_iter()
                .map(|(name_ports, name_spaces)| {
                    Notation { name_ports, name_spaces, label }.line(&instruction)
                })
                .find(|line| {
                    parse::instruction(line, index, definitions).is_ok_and(|again| again == word)
                });
            match exact {
                Some(line) if vc4asm_agrees(&instruction) => return line,
                _ => Notation { label, ..Notation::default() }.line(&instruction),
            }
        }
        Err(reserved) => reserved.to_string(),
    };
    format!(".long {word:#018x}  # {comment}")
}

/// False for the lines that vc4asm refuses, or turns into an instruction that behaves otherwise.
fn vc4asm_agrees(instruction: &Instruction) -> bool {
    let output = instruction.output();
    let any_unit = |test: &dyn Fn(Unit) -> bool| test(Unit::Add) || test(Unit::Mul);
    // It gives this pack a reserved code.
    if output.pm && output.pack == Pack::AllBytes {
        return false;
    }
    let Instruction::Alu(alu) = instruction else {
        // It takes one suffix on a destination.
        let has_two = |unit| {
            output.write(unit).pack != Pack::None
                && output.write(unit).condition != Condition::Always
        };
        return output.waddr_mul == WriteAddress::NONE || !any_unit(&has_two);
    };
    // It makes the condition of such a move `never`.
    let discards_mutex = instruction.effects().access.intersects(Access::MUTEX_ACQUIRE)
        && any_unit(&|unit| alu.operands(unit).is_some() && !matters(alu, unit));
    // It refuses an unpack beside a `read`, and an integer unpack beside a float operation.
    let has_float_op = alu.op_add.info().float_in || alu.op_mul.info().float_in;
    let unpack_is_refused = alu.unpack != Unpack::None
        && (bare_reads(alu) != [false; 2] || (has_float_op && !alu.unpacks_to_float()));
    !(discards_mutex || unpack_is_refused || alu.rotation() == Some(Rotation::ByR5))
}

/// Whether each port, A then B, holds something that no ALU uses.
fn bare_reads(alu: &Alu) -> [bool; 2] {
    let operands = [alu.operands(Unit::Add), alu.operands(Unit::Mul)];
    let is_unused = |mux| !operands.iter().flatten().any(|operands| operands.contains(&mux));
    let holds_b = alu
        .small_immediate()
        .map_or(alu.raddr_b != ReadAddress::NONE, |code| code.rotation().is_none());
    [alu.raddr_a != ReadAddress::NONE && is_unused(Mux::A), holds_b && is_unused(Mux::B)]
}

/// The plain spelling, for messages. It may not show every bit.
impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Notation::default().line(self))
    }
}

#[derive(Clone, Copy, Default)]
struct Notation<'a> {
    /// Writes `ra32` or `rb32`, not `unif`.
    name_ports: bool,
    /// Writes `ra32` or `rb32`, not `r0`.
    name_spaces: bool,
    /// The label on the branch's target.
    label: Option<&'a str>,
}

impl Notation<'_> {
    fn line(self, instruction: &Instruction) -> String {
        match instruction {
            Instruction::Alu(alu) => self.alu(alu),
            Instruction::LoadImmediate(load) => self.load_immediate(load),
            Instruction::Semaphore(semaphore) => {
                let mnemonic = if semaphore.acquires() { "sacq" } else { "srel" };
                let number = semaphore.immediate & !Semaphore::acquire(0).immediate;
                self.load(mnemonic, semaphore.output, &integer(number))
            }
            Instruction::Branch(branch) => self.branch(branch),
        }
    }

    fn alu(self, alu: &Alu) -> String {
        let mut parts = vec![self.operation(alu, Unit::Add).unwrap_or_else(|| "nop".into())];
        parts.extend(self.operation(alu, Unit::Mul));
        let [bare_a, bare_b] = bare_reads(alu);
        // vc4asm lets a second `read` that may take port A replace the first.
        let notation = Self { name_ports: self.name_ports || (bare_a && bare_b), ..self };
        for (mux, _) in [(Mux::A, bare_a), (Mux::B, bare_b)].into_iter().filter(|&(_, bare)| bare) {
            parts.push(format!("read {}", notation.operand(alu, mux)));
        }
        parts.extend(SIGNALS.name(alu.signal).map(String::from));
        parts.join("; ")
    }

    fn operation(self, alu: &Alu, unit: Unit) -> Option<String> {
        let [a, b] = alu.operands(unit)?;
        let (info, is_move) = match unit {
            Unit::Add => (alu.op_add.info(), alu.op_add == AddOp::Or),
            Unit::Mul => (alu.op_mul.info(), alu.op_mul == MulOp::V8Min),
        };
        // A `mov` of a constant would come back as a load immediate.
        let is_move = is_move && a == b && !(a == Mux::B && alu.small_immediate().is_some());
        let mut text = match (unit, info.mnemonic) {
            _ if is_move => "mov".into(),
            (Unit::Add, name @ ("v8adds" | "v8subs")) => format!("a{name}"),
            (_, name) => name.to_string(),
        };
        push_suffix(
            &mut text,
            CONDITIONS.name(alu.output.write(unit).condition).filter(|_| matters(alu, unit)),
        );
        push_suffix(
            &mut text,
            (alu.output.set_flags && alu.flags_unit() == unit).then_some("setf"),
        );
        text = format!("{text} {}", self.destination(alu.output, unit));
        for mux in if is_move || (info.unary && a == b) { vec![a] } else { vec![a, b] } {
            text = format!("{text}, {}", self.operand(alu, mux));
            let _ = match alu.rotation().filter(|_| unit == Unit::Mul && mux != Mux::B) {
                Some(Rotation::ByR5) => write!(text, " >> r5"),
                Some(Rotation::By(up @ ..=8)) => write!(text, " >> {up}"),
                Some(Rotation::By(up)) => write!(text, " << {}", LANES as u8 - up),
                None => Ok(()),
            };
        }
        Some(text)
    }

    fn operand(self, alu: &Alu, mux: Mux) -> String {
        let read = |port| match READS.name_in(port, alu.read(port)) {
            Some(name) if !self.name_ports || READS.name((alu.read(port), None)).is_none() => {
                name.into()
            }
            _ => names::numbered_name(port, alu.read(port).0),
        };
        let mut text = match (ACCUMULATORS.name(mux), mux, alu.small_immediate()) {
            (Some(name), ..) => name.into(),
            (_, Mux::A, _) => read(Space::A),
            (_, _, Some(immediate)) => small_immediate(immediate),
            _ => read(Space::B),
        };
        let is_unpacked = mux == if alu.output.pm { Mux::R4 } else { Mux::A };
        push_suffix(&mut text, UNPACKS.name(alu.unpack).filter(|_| is_unpacked));
        text
    }

    fn destination(self, output: Output, unit: Unit) -> String {
        let write = output.write(unit);
        let mut text = match WRITES.name_in(write.space, write.address) {
            Some(name) if !(self.name_spaces && write.address.is_same_in_both_spaces()) => {
                name.into()
            }
            _ => names::numbered_name(write.space, write.address.0),
        };
        if let Some(pack) = PACKS.name(write.pack) {
            text.extend([".", pack, if output.pm { "sf" } else { "" }]);
        }
        text
    }

    fn load_immediate(self, load: &LoadImmediate) -> String {
        let lanes = || {
            let lanes: Vec<_> =
                (0..LANES).map(|lane| (load.lane(lane) as i32).to_string()).collect();
            format!("[{}]", lanes.join(","))
        };
        match load.mode {
            LoadMode::Word => self.load("ldi", load.output, &integer(load.immediate)),
            LoadMode::PerLaneSigned => self.load("ldipes", load.output, &lanes()),
            LoadMode::PerLaneUnsigned => self.load("ldipeu", load.output, &lanes()),
        }
    }

    fn load(self, mnemonic: &str, output: Output, value: &str) -> String {
        let condition = |unit| CONDITIONS.name(output.write(unit).condition);
        let mut text = mnemonic.to_string();
        let mut destinations = self.destination(output, Unit::Add);
        let add_matters = output.waddr_add != WriteAddress::NONE || output.set_flags;
        if output.waddr_mul == WriteAddress::NONE {
            push_suffix(&mut text, condition(Unit::Add).filter(|_| add_matters));
        } else {
            push_suffix(&mut destinations, condition(Unit::Add).filter(|_| add_matters));
            destinations.extend([", ", &self.destination(output, Unit::Mul)]);
            push_suffix(&mut destinations, condition(Unit::Mul));
        }
        push_suffix(&mut text, output.set_flags.then_some("setf"));
        format!("{text} {destinations}, {value}")
    }

    fn branch(self, branch: &Branch) -> String {
        let mut text = String::from(if branch.relative { "brr" } else { "bra" });
        push_suffix(&mut text, BRANCH_CONDITIONS.name(branch.condition));
        let two_links = branch.waddr_mul != WriteAddress::NONE;
        let mut operands = vec![self.destination(branch.output(), Unit::Add)];
        operands.extend(two_links.then(|| self.destination(branch.output(), Unit::Mul)));
        if branch.add_register {
            operands.push(names::numbered_name(Space::A, branch.raddr_a));
        } else if two_links {
            operands.push("-".into());
        }
        if two_links || !branch.add_register || branch.offset != 0 {
            operands.push(
                self.label.map_or_else(|| branch.offset.to_string(), |label| format!("r:{label}")),
            );
        }
        format!("{text} {}", operands.join(", "))
    }
}

/// Whether a unit's condition has any effect.
fn matters(alu: &Alu, unit: Unit) -> bool {
    alu.output.write(unit).address != WriteAddress::NONE
        || (alu.output.set_flags && alu.flags_unit() == unit)
}

fn push_suffix(text: &mut String, suffix: Option<&str>) {
    text.extend(suffix.into_iter().flat_map(|suffix| [".", suffix]));
}

fn small_immediate(immediate: SmallImmediate) -> String {
    match immediate.value() as i32 {
        small @ -16..16 => small.to_string(),
        _ => format!("{:?}", f32::from_bits(immediate.value())),
    }
}

fn integer(word: u32) -> String {
    match word as i32 {
        small @ -256..=256 => small.to_string(),
        _ => format!("{word:#x}"),
    }
}
