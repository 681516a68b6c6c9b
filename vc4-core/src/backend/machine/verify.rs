//! Proves that a pass kept every implicit operand. It runs after each pass of the back end in tests
//! and with `--verify`, and otherwise before and after placing constants and after scheduling.
//!
//! - A write that keeps its register's other lanes has a guard, and a guarded write to a register keeps them.
//! - A guard, and a branch, see the flags that they name: no other instruction has set them since.
//! - A read of r4 sees the register that it names.
//! - Each queue takes its operations in the order in which they were selected.
//! - No register is needed before it is written.

use super::{Block, Bundle, Class, Dest, Exit, Flags, Inst, Liveness, MachineFunction, Queue, Reg};

pub fn verify(program: &MachineFunction, liveness: &Liveness) -> Result<(), String> {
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
pub fn verify_bundles(program: &MachineFunction, bundles: &[Vec<Bundle>]) -> Result<(), String> {
    program.blocks.iter().zip(bundles).try_for_each(|(block, bundles)| {
        let mut state = State::default();
        for bundle in bundles {
            bundle.insts().try_for_each(|inst| state.check(program, inst))?;
            for inst in bundle.insts() {
                state.update(program, inst);
            }
        }
        state.check_exit(block)
    })
}

#[derive(Default)]
struct State {
    flags: Option<Flags>,
    r4: Option<Reg>,
    /// The last ticket of each queue.
    tickets: [u32; 6],
}

fn index(queue: Queue) -> usize {
    match queue {
        Queue::Ports => 0,
        Queue::Stream => 5,
        Queue::Requests(tmu) => 1 + tmu,
        Queue::Results(tmu) => 3 + tmu,
    }
}

impl State {
    fn check(&self, program: &MachineFunction, inst: &Inst) -> Result<(), String> {
        let stale_r4 = |reg: &Reg| {
            !program.shares_r4 && program.classes[*reg] == Some(Class::R4) && self.r4 != Some(*reg)
        };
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

    fn update(&mut self, program: &MachineFunction, inst: &Inst) {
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

#[cfg(all(test, feature = "tools"))]
mod tests {
    use super::*;
    use crate::backend::Flavour;
    use crate::backend::select::{Style, select};

    /// Two loads and two selects, each on flags of its own.
    fn program() -> MachineFunction {
        let text = "kernel k {
            lane = lane_index
            a = fetch lane
            b = fetch a
            p = ult a, b
            q = eq a, lane
            x = select p, a, b
            y = select q, x, lane
            write.vpm y
        }";
        let style = Style { reach: 16, packs: true, stream_loads: true, shares_clamps: true };
        select(&crate::ir::parse(text).unwrap(), Flavour::User, style).unwrap()
    }

    /// What the verifier says once a pass has done this to the instructions that match.
    fn verdict(matches: fn(&Inst) -> bool, damage: fn(&mut Vec<Inst>, Vec<usize>)) -> String {
        let mut program = program();
        assert_eq!(verify(&program, &Liveness::of(&program)), Ok(()));
        let insts = &mut program.blocks[0].insts;
        let found = (0..insts.len()).filter(|&index| matches(&insts[index])).collect();
        damage(insts, found);
        verify(&program, &Liveness::of(&program)).unwrap_err()
    }

    #[test]
    fn a_dropped_mask_is_caught() {
        let said =
            verdict(|inst| inst.guard.is_some(), |insts, found| insts[found[0]].guard = None);
        assert!(said.contains("lost its mask"), "{said}");
    }

    #[test]
    fn a_merge_taken_for_a_plain_write_is_caught() {
        let said = verdict(
            |inst| inst.guard.is_some(),
            |insts, found| insts[found[0]].dest = Dest::Reg(insts[found[0]].dest.reg().unwrap()),
        );
        assert!(said.contains("lost the lanes"), "{said}");
    }

    #[test]
    fn dropped_or_reordered_flags_are_caught() {
        let is_setter = |inst: &Inst| inst.sets.is_some();
        for said in [
            verdict(is_setter, |insts, found| _ = insts.remove(found[1])),
            verdict(is_setter, |insts, found| insts.swap(found[0], found[1])),
        ] {
            assert!(said.contains("lost its flags"), "{said}");
        }
    }

    #[test]
    fn a_reordered_queue_is_caught() {
        let is_request = |inst: &Inst| inst.queue() == Some(Queue::Requests(0));
        let said = verdict(is_request, |insts, found| insts[found[1]].ticket = 0);
        assert!(said.contains("lost its turn"), "{said}");
    }

    #[test]
    fn an_overwritten_r4_is_caught() {
        let is_result = |inst: &Inst| inst.queue() == Some(Queue::Results(0));
        let said =
            verdict(is_result, |insts, found| insts.insert(found[1] + 1, insts[found[0] + 1]));
        assert!(said.contains("lost r4"), "{said}");
    }
}
