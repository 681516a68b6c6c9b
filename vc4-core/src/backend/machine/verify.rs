//! Proves that a pass kept every implicit operand. It runs after each pass of the back end.
//!
//! - A write that keeps its register's other lanes has a guard, and a guarded write to a register keeps them.
//! - A guard, and a branch, see the flags that they name: no other instruction has set them since.
//! - A read of r4 sees the register that it names.
//! - Each queue takes its operations in the order in which they were selected.
//! - No register is needed before it is written.

use super::{Block, Bundle, Class, Dest, Exit, Flags, Inst, Liveness, Program, Queue, Reg};

pub fn verify(program: &Program, liveness: &Liveness) -> Result<(), String> {
    if let Some(reg) = liveness.live_in[0].first() {
        return Err(format!("{reg} is needed before it is written"));
    }
    program.blocks.iter().try_for_each(|block| {
        let mut state = State::default();
        for inst in &block.insts {
            state.check(program, inst)?;
            state.update(program, inst);
        }
        state.check_exit(block)
    })
}

/// The instructions of a bundle all see the state from before it.
pub fn verify_bundles(program: &Program, bundles: &[Vec<Bundle>]) -> Result<(), String> {
    program.blocks.iter().zip(bundles).try_for_each(|(block, bundles)| {
        let mut state = State::default();
        for bundle in bundles {
            bundle.insts().try_for_each(|inst| state.check(program, inst))?;
            bundle.insts().for_each(|inst| state.update(program, inst));
        }
        state.check_exit(block)
    })
}

#[derive(Default)]
struct State {
    flags: Option<Flags>,
    r4: Option<Reg>,
    /// The last ticket of the ports, then of each TMU's requests and results.
    tickets: [u32; 5],
}

fn index(queue: Queue) -> usize {
    match queue {
        Queue::Ports => 0,
        Queue::Requests(tmu) => 1 + tmu,
        Queue::Results(tmu) => 3 + tmu,
    }
}

impl State {
    fn check(&self, program: &Program, inst: &Inst) -> Result<(), String> {
        let stale_r4 =
            |reg: &Reg| program.classes[*reg] == Some(Class::R4) && self.r4 != Some(*reg);
        let fault = match (inst.dest, inst.guard) {
            (Dest::Merge(_), None) => "has lost its mask",
            (Dest::Reg(_), Some(_)) => "has lost the lanes that it does not write",
            (_, Some((flags, _))) if self.flags != Some(flags) => "has lost its flags",
            _ if inst.needs().iter().flatten().any(stale_r4) => "has lost r4",
            _ if inst.queue().is_some_and(|queue| inst.ticket <= self.tickets[index(queue)]) => {
                "has lost its turn"
            }
            _ => return Ok(()),
        };
        Err(format!("an instruction {fault}: {inst:?}"))
    }

    fn update(&mut self, program: &Program, inst: &Inst) {
        self.flags = inst.sets.or(self.flags);
        self.r4 =
            inst.dest.reg().filter(|&reg| program.classes[reg] == Some(Class::R4)).or(self.r4);
        if let Some(queue) = inst.queue() {
            self.tickets[index(queue)] = inst.ticket;
        }
    }

    fn check_exit(&self, block: &Block) -> Result<(), String> {
        match block.exit {
            Exit::Branch { flags, .. } if self.flags != Some(flags) => {
                Err("a branch has lost its flags".into())
            }
            _ => Ok(()),
        }
    }
}
