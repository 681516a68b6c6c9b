//! From scheduled bundles to checked words: encoding, branches, the uniform stream and the program's end.

mod delay_slots;
mod encode;

use super::Flavour;
use super::allocate::Numbers;
use super::machine::{Bundle, Exit, MachineFunction, Opcode, StreamWord, Word};
use crate::binary::{Code, Uniform};
use crate::diagnostic::Span;
use crate::ir::{Expr, Expressions};
use crate::isa::check::{self, ProgramKind, Strictness};
use crate::isa::{
    Alu, BRANCH_DELAY_SLOTS, Branch, BranchCondition, Instruction, Signal, THREAD_DELAY_SLOTS,
};

/// Linux allows no branch among a shader's first instructions.
const FIRST_BRANCH: usize = 2;
const UNIFORM_BYTES: usize = 4;

/// An instruction, with what only the layout can settle.
#[derive(Clone, Copy)]
struct Line {
    instruction: Instruction,
    uniform: Option<StreamWord>,
    /// Its immediate is to be the offset of the block's uniforms.
    loads_stream_offset: bool,
    /// Linux's validator must find it in its own block.
    is_anchored: bool,
    span: Span,
}

impl Line {
    const NOP: Self = Self::of(Instruction::NOP, Span::NONE);

    const fn of(instruction: Instruction, span: Span) -> Self {
        Self { instruction, uniform: None, loads_stream_offset: false, is_anchored: false, span }
    }

    fn signal(signal: Signal) -> Self {
        Self::of(Instruction::Alu(Alu { signal, ..Alu::NOP }), Span::NONE)
    }
}

/// A block's lines, without its branch, which goes before the last three.
struct Section {
    lines: Vec<Line>,
    exit: Exit,
    /// How many of its target's lines the delay slots have already run.
    skip: usize,
}

pub fn emit(
    program: &MachineFunction,
    blocks: &[Vec<Bundle>],
    numbers: &Numbers,
    fill_slots: bool,
    e: &Expressions,
) -> Result<Code, String> {
    let encoder = encode::Encoder { program, numbers };
    let section = |(block, bundles): (&super::machine::Block, &Vec<Bundle>)| {
        let lines: Vec<_> = bundles.iter().map(|bundle| encoder.line(bundle)).collect();
        Section { lines, exit: block.exit, skip: 0 }
    };
    let mut sections: Vec<_> = program.blocks.iter().zip(blocks).map(section).collect();
    // The lanes of a register that no path writes are never used, but reading them is not allowed.
    let undefined = program
        .blocks
        .iter()
        .flat_map(|block| &block.insts)
        .filter(|inst| inst.opcode == Opcode::Undefine);
    sections[0].lines.splice(0..0, encoder.clear(undefined.filter_map(|inst| inst.dest.reg())));
    for section in &mut sections {
        close(section, program.flavour);
    }
    delay_slots::settle_edges(&mut sections, fill_slots);

    let mut code = lay_out(&sections, program.flavour, e);
    code.delay_first_tmu_write();
    let kind = match program.flavour {
        Flavour::User => ProgramKind::User,
        Flavour::Fragment { threaded } => ProgramKind::Fragment { threaded },
    };
    check::check(&code.words, kind, Strictness::All)
        .map_err(|violation| format!("the generated code is illegal: {violation}"))?;
    Ok(code)
}

/// Adds the signals that end a section.
fn close(section: &mut Section, flavour: Flavour) {
    let lines = &mut section.lines;
    match section.exit {
        Exit::End => {
            let last =
                if flavour == Flavour::User { Signal::None } else { Signal::ScoreboardUnlock };
            lines.extend([Signal::ThreadEnd, Signal::None, last].map(Line::signal));
        }
        Exit::SwitchThreads { last } => {
            // The switch acts two instructions later, so it rides on an earlier one where it can.
            let signal = if last { Signal::LastThreadSwitch } else { Signal::ThreadSwitch };
            let is_free = |line: &Line| {
                line.uniform != Some(StreamWord::StreamAddress)
                    && matches!(line.instruction, Instruction::Alu(alu) if alu.signal == Signal::None)
            };
            while lines.len() <= THREAD_DELAY_SLOTS
                || !is_free(&lines[lines.len() - 1 - THREAD_DELAY_SLOTS])
            {
                lines.push(Line::NOP);
            }
            let carrier = lines.len() - 1 - THREAD_DELAY_SLOTS;
            if let Instruction::Alu(alu) = &mut lines[carrier].instruction {
                alu.signal = signal;
            }
        }
        Exit::Next | Exit::Jump(_) | Exit::Branch { .. } => {}
    }
}

fn lay_out(sections: &[Section], flavour: Flavour, e: &Expressions) -> Code {
    let mut lines: Vec<Line> = Vec::new();
    let (mut starts, mut branches) = (Vec::new(), Vec::new());
    for section in sections {
        let (condition, target, span) = match section.exit {
            Exit::Jump(target) => (BranchCondition::Always, target, Span::NONE),
            Exit::Branch { condition, target, span, .. } => (condition, target, span),
            _ => {
                starts.push(lines.len());
                lines.extend(&section.lines);
                continue;
            }
        };
        let (before, slots) = section.lines.split_at(section.lines.len() - BRANCH_DELAY_SLOTS);
        if flavour != Flavour::User {
            lines.resize(lines.len().max(FIRST_BRANCH.saturating_sub(before.len())), Line::NOP);
        }
        starts.push(lines.len());
        lines.extend(before);
        branches.push((lines.len(), condition, target, section.skip));
        lines.push(Line::of(Instruction::NOP, span));
        lines.extend(slots);
    }
    for &(at, condition, target, skip) in &branches {
        lines[at].instruction =
            Instruction::Branch(Branch::between(condition, at, starts[target] + skip));
    }

    let mut code = Code::default();
    let (mut awaits_restart, mut span) = (false, Span::NONE);
    for mut line in lines {
        match &mut line.instruction {
            // A shader's restart reads one uniform itself. No other comes between the two.
            Instruction::LoadImmediate(load) if line.loads_stream_offset => {
                load.immediate = ((code.uniforms.len() + usize::from(flavour != Flavour::User))
                    * UNIFORM_BYTES) as u32;
            }
            Instruction::Branch(branch) => awaits_restart |= branch.offset < 0,
            _ => {}
        }
        code.uniforms.extend(line.uniform.and_then(|word| {
            Some(match word {
                StreamWord::Data => return None,
                StreamWord::Value(word) => Uniform::Value(expression(word, e)),
                StreamWord::LoadBase(source, word) => {
                    code.loads.push(source);
                    Uniform::Value(expression(word, e))
                }
                StreamWord::StreamAddress => {
                    awaits_restart = false;
                    Uniform::StreamAddress
                }
            })
        }));
        code.words.push(line.instruction.encode());
        span = if line.span == Span::NONE { span } else { line.span };
        code.spans.push(span.0);
    }
    // Linux keeps a slot for a loop's restart to read on the way back.
    code.uniforms
        .extend((awaits_restart && flavour != Flavour::User).then_some(Uniform::StreamAddress));
    code
}

fn expression(word: Word, e: &Expressions) -> Expr {
    match word {
        Word::Bits(bits) => e.int(bits as i32),
        Word::Launch(expr) => expr,
        Word::Truth(expr) => e.pick(expr, -1, 0),
    }
}
