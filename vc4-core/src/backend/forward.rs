//! Has users read r4, r5 and the uniform stream themselves, where selection copied a word out of them.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::machine::{
    Class, Dest, Inst, Liveness, MachineFunction, Opcode, Operand, Queue, Reg, StreamWord,
};

/// The scheduler copies a value out of r4 again if it must.
pub fn forward_r4(program: &mut MachineFunction, liveness: &Liveness) {
    program.shares_r4 = true;
    let mut kept: EntitySet<Reg> = EntitySet::new();
    kept.extend(liveness.live_out.iter().flatten().copied());
    let mut written = EntitySet::new();
    for reg in
        program.blocks.iter().flat_map(|block| &block.insts).filter_map(|inst| inst.dest.reg())
    {
        if !written.insert(reg) {
            kept.insert(reg);
        }
    }
    let mut sources: SecondaryMap<Reg, Option<Reg>> = SecondaryMap::new();
    for block in &mut program.blocks {
        block.insts.retain_mut(|inst| {
            let forwarded = inst.as_copy().filter(|&(to, from)| {
                program.classes[from] == Some(Class::R4)
                    && program.classes[to].is_none()
                    && !kept.contains(to)
            });
            match forwarded {
                Some((to, from)) => sources[to] = Some(from),
                None => inst.rename(|reg| sources[reg].unwrap_or(reg)),
            }
            forwarded.is_none()
        });
    }
}

/// A word that was passed round the quads stays in r5, if it is used up before r5 is written again.
pub fn forward_r5(program: &mut MachineFunction, liveness: &Liveness) {
    let r5 = program.r5;
    for (block, live_out) in program.blocks.iter_mut().zip(&liveness.live_out) {
        let insts = &mut block.insts;
        for at in (1..insts.len()).rev() {
            let is_passed = |&(to, from): &(Reg, Reg)| {
                from == r5 && insts[at - 1].dest == Dest::Quads(r5) && program.classes[to].is_none()
            };
            let Some((copy, _)) = insts[at].as_copy().filter(is_passed) else { continue };
            let later = &insts[at + 1..];
            let end =
                later.iter().position(|inst| inst.dest.reg() == Some(r5)).unwrap_or(later.len());
            let needs_a_register = |(index, inst): (usize, &Inst)| {
                let is_bound = index >= end || matches!(inst.opcode, Opcode::Rotate(_));
                inst.dest.reg() == Some(copy) || is_bound && inst.needs().contains(&Some(copy))
            };
            if !live_out.contains(&copy) && !later.iter().enumerate().any(needs_a_register) {
                insts.remove(at);
                insts[at..]
                    .iter_mut()
                    .for_each(|inst| inst.rename(|reg| if reg == copy { r5 } else { reg }));
            }
        }
    }
}

/// A word that has one user, with no other use of the stream in between, is read by that user.
/// But the words after it must wait for that user, so it may not be much later than they could be.
pub fn forward_stream(program: &mut MachineFunction, liveness: &Liveness) {
    const DATA: Operand = Operand::Uniform(StreamWord::Data);
    for (block, live_out) in program.blocks.iter_mut().zip(&liveness.live_out) {
        let insts = &mut block.insts;
        if !insts.iter().any(|inst| inst.args[0] == DATA) {
            continue;
        }
        let mut accesses: FxHashMap<Reg, usize> = live_out.iter().map(|&reg| (reg, 1)).collect();
        for reg in insts
            .iter()
            .flat_map(|inst| [inst.args[0].reg(), inst.args[1].reg(), inst.dest.reg()])
            .flatten()
        {
            *accesses.entry(reg).or_default() += 1;
        }
        let holds_up = holds_up_the_stream(insts);
        let (mut kept, mut last_read) = (Vec::with_capacity(insts.len()), None::<(usize, Reg)>);
        for (mut inst, holds_up) in insts.drain(..).zip(holds_up) {
            let takes = |&(_, reg): &(usize, Reg)| inst.args.contains(&Operand::Reg(reg));
            let is_plain = inst.queue().is_none()
                && !inst.restarts_stream()
                && !matches!(inst.opcode, Opcode::Rotate(_));
            if let Some((index, reg)) =
                last_read.filter(|read| is_plain && !holds_up && takes(read))
            {
                inst.args = inst.args.map(|arg| if arg == Operand::Reg(reg) { DATA } else { arg });
                let read: Inst = kept.remove(index);
                inst.ticket = read.ticket;
            }
            if inst.queue() == Some(Queue::Stream) {
                last_read = match (inst.opcode, inst.dest, inst.sets) {
                    (Opcode::MOVE, Dest::Reg(reg), None) if accesses[&reg] == 2 => {
                        Some((kept.len(), reg))
                    }
                    _ => None,
                };
            }
            kept.push(inst);
        }
        *insts = kept;
    }
}

/// For each instruction, whether its operands come much later than those of the next one to use the stream.
fn holds_up_the_stream(insts: &[Inst]) -> Vec<bool> {
    /// A move costs half an instruction, so it pays only to be rid of a longer wait.
    const TOLERABLE_WAIT: u32 = 6;
    let mut writers: FxHashMap<Reg, (u32, bool)> = FxHashMap::default();
    let measure = |inst: &Inst| {
        let operands = inst
            .needs()
            .map(|reg| reg.and_then(|reg| writers.get(&reg).copied()).unwrap_or_default());
        let depth = operands.iter().map(|&(depth, _)| depth).max().unwrap_or(0);
        writers.extend(
            inst.dest.reg().map(|reg| (reg, (depth + 1, inst.queue() == Some(Queue::Stream)))),
        );
        (depth, operands.iter().any(|&(_, is_word)| is_word))
    };
    let mut holds_up = Vec::with_capacity(insts.len());
    let mut next = u32::MAX;
    for (depth, uses_word) in insts.iter().map(measure).collect::<Vec<_>>().into_iter().rev() {
        holds_up.push(depth > next.saturating_add(TOLERABLE_WAIT));
        next = if uses_word { depth } else { next };
    }
    holds_up.reverse();
    holds_up
}
