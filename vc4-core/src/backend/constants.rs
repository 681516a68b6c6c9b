//! Finds each constant and launch value a place: a register, the uniform stream or a load immediate.
//!
//! Reading the stream costs only a read port. It is free in the entry block, and in a shader's
//! blocks that load, since those restart the stream anyway. Elsewhere a restart costs two
//! instructions, so the values that loops use most are read once, at the entry, into spare registers.

use std::collections::BTreeMap;

use super::Flavour;
use super::machine::{
    Block, Dest, Inst, MachineFunction, Opcode, Operand, Reg, Role, StreamWord, Word,
};
use crate::diagnostic::Span;
use crate::isa::{AddOp, Space, WriteAddress};

/// Up to this many load immediates are no dearer than a restart of the stream.
const IMMEDIATES_PER_RESTART: usize = 2;

/// Takes at most `spare` more registers.
pub fn place_constants(program: &mut MachineFunction, spare: usize) {
    hoist(program, spare);
    let mut stream_address = None;
    for position in 0..program.blocks.len() {
        if program.blocks[position].insts.iter().any(Inst::restarts_stream) {
            read_before_aiming(program, position, &mut stream_address);
            continue;
        }
        let block = &program.blocks[position];
        let words: Vec<_> = constants(block).collect();
        let streams = position == 0
            || reads_stream(block)
            || words.len() > IMMEDIATES_PER_RESTART
            || words.iter().any(|word| !matches!(word, Word::Bits(_)));
        if !streams {
            load_immediates(program, position);
            continue;
        }
        replace_constants(&mut program.blocks[position], |word| {
            Some(Operand::Uniform(StreamWord::Value(word)))
        });
        if position > 0 {
            restart_stream(program, position, &mut stream_address);
        }
    }
}

fn constants(block: &Block) -> impl Iterator<Item = Word> {
    let args = block.insts.iter().flat_map(|inst| inst.args);
    args.filter_map(|arg| if let Operand::Constant(word) = arg { Some(word) } else { None })
}

fn reads_stream(block: &Block) -> bool {
    block.insts.iter().any(|inst| inst.uniform().is_some_and(|word| word != StreamWord::Data))
}

fn replace_constants(block: &mut Block, place: impl Fn(Word) -> Option<Operand>) {
    for arg in block.insts.iter_mut().flat_map(|inst| &mut inst.args) {
        if let Operand::Constant(word) = *arg {
            *arg = place(word).unwrap_or(*arg);
        }
    }
}

fn hoist(program: &mut MachineFunction, spare: usize) {
    let mut gains: BTreeMap<Word, u64> = BTreeMap::new();
    for block in program.blocks.iter().skip(1).filter(|block| !reads_stream(block)) {
        let count = constants(block).count();
        // What such a block needs once it has aimed the stream takes a register in any case.
        let aimed_at = block.insts.iter().position(Inst::restarts_stream);
        for inst in &block.insts[aimed_at.unwrap_or(block.insts.len())..] {
            for arg in inst.args {
                if let Operand::Constant(word) = arg {
                    *gains.entry(word).or_default() += block.frequency;
                }
            }
        }
        if block.frequency > Block::ONCE || count <= IMMEDIATES_PER_RESTART {
            // Only a block that loses all its constants is spared the restart, so few are worth more each.
            let gain = block.frequency
                + block.frequency * IMMEDIATES_PER_RESTART as u64 / count.max(1) as u64;
            let worthwhile =
                |word: &Word| block.frequency > Block::ONCE || !matches!(word, Word::Bits(_));
            for word in constants(block).filter(worthwhile) {
                *gains.entry(word).or_default() += gain;
            }
        }
    }
    let mut best: Vec<(Word, u64)> =
        gains.into_iter().filter(|&(_, gain)| gain >= Block::ONCE).collect();
    best.sort_by_key(|&(_, gain)| std::cmp::Reverse(gain));
    let homes: BTreeMap<Word, Reg> =
        best.iter().take(spare).map(|&(word, _)| (word, program.classes.push(None))).collect();
    for block in program.blocks.iter_mut().skip(1).filter(|block| !reads_stream(block)) {
        replace_constants(block, |word| homes.get(&word).map(|&reg| Operand::Reg(reg)));
    }
    let loads = homes
        .iter()
        .map(|(&word, &reg)| Inst::mov(Dest::Reg(reg), Operand::Constant(word), Span::NONE));
    program.blocks[0].insts.extend(loads);
}

/// A block that aims the stream at a buffer has its own uniforms only until then. So just before, it
/// reads the launch values that it still needs; later constants are load immediates.
fn read_before_aiming(
    program: &mut MachineFunction,
    position: usize,
    stream_address: &mut Option<Reg>,
) {
    let block = &mut program.blocks[position];
    let aimed_at = block.insts.iter().position(Inst::restarts_stream).unwrap_or(0);
    let mut homes = BTreeMap::new();
    for (index, inst) in block.insts.iter_mut().enumerate() {
        for arg in &mut inst.args {
            match *arg {
                Operand::Constant(Word::Bits(_)) => {}
                Operand::Constant(word) if index < aimed_at => {
                    *arg = Operand::Uniform(StreamWord::Value(word))
                }
                Operand::Constant(word) => {
                    *arg = Operand::Reg(
                        *homes.entry(word).or_insert_with(|| program.classes.push(None)),
                    )
                }
                _ => {}
            }
        }
    }
    let read = |(&word, &reg)| {
        Inst::mov(Dest::Reg(reg), Operand::Uniform(StreamWord::Value(word)), Span::NONE)
    };
    block.insts.splice(aimed_at..aimed_at, homes.iter().map(read));
    load_immediates(program, position);
    if position > 0 && reads_stream(&program.blocks[position]) {
        restart_stream(program, position, stream_address);
    }
}

fn load_immediates(program: &mut MachineFunction, position: usize) {
    for mut inst in std::mem::take(&mut program.blocks[position].insts) {
        for index in 0..inst.args.len() {
            let Operand::Constant(Word::Bits(bits)) = inst.args[index] else { continue };
            let (load, no_args) = (Opcode::LoadImmediate(bits), [Operand::None; 2]);
            if inst.opcode == Opcode::MOVE && inst.sets.is_none() {
                (inst.opcode, inst.args) = (load, no_args);
            } else {
                let reg = program.classes.push(None);
                program.blocks[position].insts.push(Inst::new(
                    load,
                    Dest::Reg(reg),
                    no_args,
                    inst.span,
                ));
                inst.args[index] = Operand::Reg(reg);
            }
        }
        program.blocks[position].insts.push(inst);
    }
}

/// Linux gives a shader the stream's address in the stream itself, wherever a restart reads it. A
/// user program reads it once, into `address`.
fn restart_stream(program: &mut MachineFunction, position: usize, address: &mut Option<Reg>) {
    let from_stream = Operand::Uniform(StreamWord::StreamAddress);
    let base = match program.flavour {
        Flavour::Fragment { .. } => from_stream,
        Flavour::User => Operand::Reg(*address.get_or_insert_with(|| {
            let reg = program.classes.push(None);
            program.blocks[0].insts.insert(0, Inst::mov(Dest::Reg(reg), from_stream, Span::NONE));
            reg
        })),
    };
    let (offset, insts) = (program.classes.push(None), &mut program.blocks[position].insts);
    let port = Dest::Port(Some(Space::A), WriteAddress::UNIFORMS_ADDRESS);
    let restart = [
        Inst::new(Opcode::LoadStreamOffset, Dest::Reg(offset), [Operand::None; 2], insts[0].span),
        Inst::new(Opcode::Add(AddOp::Add), port, [Operand::Reg(offset), base], insts[0].span),
    ];
    insts.splice(0..0, restart.map(|inst| Inst { role: Role::Validated, ..inst }));
}
