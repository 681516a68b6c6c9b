//! Removes copies by giving their two sides one register, and removes what nothing needs.
//!
//! ```text
//! %2 = add %1, 1              %1 = add %1, 1
//! %1 = mov %2         =>
//! ```
//!
//! Two registers merge unless one is written while the other is live (Chaitin's rule, by which a
//! copy's own source does not count). Copies in the hottest blocks go first. A conditional write
//! needs its register, so it keeps the other lanes' value alive like any use.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::machine::{Class, Dest, Inst, Liveness, MachineFunction, Opcode, Reg, RegSet, Role};

/// How many instructions a loop counter's update may sink to get past its old value's last use.
const SINK_REACH: usize = 512;

pub fn coalesce(program: &mut MachineFunction) {
    let liveness = Liveness::of(program);
    remove_dead(program, &liveness);
    for block in &mut program.blocks {
        sink_updates(&mut block.insts);
    }

    let mut copies: Vec<(u64, Reg, Reg)> = Vec::new();
    for block in &program.blocks {
        let is_movable = |reg| matches!(program.classes[reg], None | Some(Class::File(_)));
        let in_block = block
            .insts
            .iter()
            .filter_map(Inst::as_copy)
            .filter(|&(to, from)| is_movable(to) && is_movable(from));
        copies.extend(in_block.map(|(to, from)| (block.frequency, to, from)));
    }
    copies.sort_by_key(|&(frequency, ..)| std::cmp::Reverse(frequency));

    let mut sets =
        Sets { leaders: SecondaryMap::new(), conflicts: conflicts(program, &liveness, &copies) };
    for (_, to, from) in copies {
        let (to, from) = (sets.leader(to), sets.leader(from));
        let class = program.classes[to].or(program.classes[from]);
        if let Some(leader) = sets.unite(to, from) {
            program.classes[leader] = class;
        }
    }
    for block in &mut program.blocks {
        for inst in &mut block.insts {
            inst.rename(|reg| sets.leader(reg));
        }
        block.insts.retain(|inst| inst.as_copy().is_none_or(|(to, from)| to != from));
    }
}

fn remove_dead(program: &mut MachineFunction, liveness: &Liveness) {
    let mut live = RegSet::default();
    for (block, live_out) in program.blocks.iter_mut().zip(&liveness.live_out) {
        live.reset(live_out);
        block.insts.reverse();
        block.insts.retain_mut(|inst| {
            let is_dead = inst.dest.reg().is_some_and(|reg| !live.contains(reg));
            if is_dead && inst.sets.is_none() && inst.queue().is_none() {
                return false;
            }
            if is_dead && !matches!(inst.opcode, Opcode::Collect(_)) {
                inst.dest = Dest::None;
            }
            live.step_back(inst);
            true
        });
        block.insts.reverse();
    }
}

/// Moves `next = op old` below the last use of `old`, so that the copy `old = next` can go.
fn sink_updates(insts: &mut [Inst]) {
    let closing = insts
        .iter()
        .rev()
        .take_while(|inst| inst.opcode == Opcode::MOVE && inst.guard.is_none())
        .count();
    let body = insts.len() - closing;
    for copy in body..insts.len() {
        let Some((old, next)) = insts[copy].as_copy() else { continue };
        let uses = |inst: &Inst, reg| inst.needs().contains(&Some(reg));
        let earliest = body.saturating_sub(SINK_REACH);
        let Some(from) = (earliest..body).rfind(|&index| insts[index].dest.reg() == Some(next))
        else {
            continue;
        };
        let Some(to) = (from + 1..body).rfind(|&index| uses(&insts[index], old)) else { continue };
        let update = insts[from];
        let is_free =
            update.guard.is_none() && update.queue().is_none() && update.role == Role::Plain;
        let blocks = |inst: &Inst| {
            uses(inst, next)
                || inst.dest.reg().is_some_and(|reg| uses(&update, reg))
                || matches!(inst.opcode, Opcode::Collect(_)) && update.as_copy().is_some()
                || matches!(inst.dest, Dest::Sfu(..)) && update.as_copy().is_some()
                || update.sets.is_some() && (inst.sets.is_some() || inst.guard.is_some())
        };
        if is_free && !insts[from + 1..=to].iter().any(blocks) {
            insts[from..=to].rotate_left(1);
        }
    }
}

/// For each register that is copied, the others such that cannot share with it.
fn conflicts(
    program: &MachineFunction,
    liveness: &Liveness,
    copies: &[(u64, Reg, Reg)],
) -> SecondaryMap<Reg, BTreeSet<Reg>> {
    // Only registers that copies connect could ever merge.
    let mut families = Sets::default();
    for &(_, to, from) in copies {
        let (to, from) = (families.leader(to), families.leader(from));
        families.unite(to, from);
    }
    let mut family: SecondaryMap<Reg, Option<Reg>> = SecondaryMap::new();
    for reg in copies.iter().flat_map(|&(_, to, from)| [to, from]) {
        family[reg] = Some(families.leader(reg));
    }

    let mut conflicts: SecondaryMap<Reg, BTreeSet<Reg>> = SecondaryMap::new();
    let mut live = RegSet::default();
    for (block, live_out) in program.blocks.iter().zip(&liveness.live_out) {
        live.reset(live_out);
        for inst in block.insts.iter().rev() {
            if let Some(written) = inst.dest.reg().filter(|&reg| family[reg].is_some()) {
                let source = inst.as_copy().map(|(_, from)| from);
                for &other in live.members() {
                    if family[other] == family[written] && other != written && Some(other) != source
                    {
                        conflicts[written].insert(other);
                        conflicts[other].insert(written);
                    }
                }
            }
            live.step_back(inst);
        }
    }
    conflicts
}

/// Union-find over registers. A leader's conflicts name leaders.
#[derive(Default)]
struct Sets {
    leaders: SecondaryMap<Reg, Option<Reg>>,
    conflicts: SecondaryMap<Reg, BTreeSet<Reg>>,
}

impl Sets {
    fn leader(&mut self, mut reg: Reg) -> Reg {
        while let Some(parent) = self.leaders[reg] {
            self.leaders[reg] = self.leaders[parent].or(Some(parent));
            reg = parent;
        }
        reg
    }

    /// Merges two leaders unless they conflict, and gives the new leader.
    fn unite(&mut self, a: Reg, b: Reg) -> Option<Reg> {
        if a == b || self.conflicts[a].contains(&b) {
            return None;
        }
        let (leader, follower) =
            if self.conflicts[a].len() > self.conflicts[b].len() { (a, b) } else { (b, a) };
        self.leaders[follower] = Some(leader);
        for other in std::mem::take(&mut self.conflicts[follower]) {
            self.conflicts[other].remove(&follower);
            self.conflicts[other].insert(leader);
            self.conflicts[leader].insert(other);
        }
        Some(leader)
    }
}
