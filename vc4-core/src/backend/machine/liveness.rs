//! Which registers hold a value that is still needed.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Inst, MachineFunction, Reg};
use crate::diagnostic::Span;

pub struct Liveness {
    /// For each block.
    pub live_in: Vec<Vec<Reg>>,
    pub live_out: Vec<Vec<Reg>>,
}

impl Liveness {
    /// Walks back from each register's uses to its writes, so the cost is the size of the answer.
    pub fn of(program: &MachineFunction) -> Self {
        const NOWHERE: usize = usize::MAX;
        let blocks = program.blocks.len();
        let (mut exposed, mut writes) = (Vec::new(), Vec::new());
        let mut touched_in = vec![NOWHERE; program.classes.len()];
        let mut written_in = touched_in.clone();
        for (position, block) in program.blocks.iter().enumerate() {
            for inst in &block.insts {
                for reg in inst.needs().into_iter().flatten() {
                    if std::mem::replace(&mut touched_in[reg.index()], position) != position {
                        exposed.push((reg, position));
                    }
                }
                if let Some(reg) = inst.dest.reg() {
                    touched_in[reg.index()] = position;
                    if std::mem::replace(&mut written_in[reg.index()], position) != position {
                        writes.push((reg, position));
                    }
                }
            }
        }
        exposed.sort();
        writes.sort();

        let predecessors = program.predecessors();
        let mut result =
            Self { live_in: vec![Vec::new(); blocks], live_out: vec![Vec::new(); blocks] };
        let mut pending = Vec::new();
        for &(reg, first) in &exposed {
            pending.push(first);
            while let Some(position) = pending.pop() {
                if result.live_in[position].last() == Some(&reg) {
                    continue;
                }
                result.live_in[position].push(reg);
                for &before in &predecessors[position] {
                    if result.live_out[before].last() != Some(&reg) {
                        result.live_out[before].push(reg);
                        if writes.binary_search(&(reg, before)).is_err() {
                            pending.push(before);
                        }
                    }
                }
            }
        }
        result
    }

    /// The most registers that are live at once, and where.
    pub fn peak(&self, program: &MachineFunction) -> (usize, Span) {
        let mut peak = (0, Span::NONE);
        let mut live = RegSet::default();
        for (block, live_out) in program.blocks.iter().zip(&self.live_out) {
            live.reset(live_out);
            for inst in block.insts.iter().rev() {
                if live.members().len() > peak.0 {
                    peak = (live.members().len(), inst.span);
                }
                live.step_back(inst);
            }
        }
        peak
    }
}

/// A set that lists its members without scanning for them.
#[derive(Default)]
pub struct RegSet {
    members: Vec<Reg>,
    /// One more than the member's position, or zero.
    places: SecondaryMap<Reg, u32>,
}

impl RegSet {
    pub fn members(&self) -> &[Reg] {
        &self.members
    }

    pub fn contains(&self, reg: Reg) -> bool {
        self.places[reg] != 0
    }

    pub fn reset(&mut self, to: &[Reg]) {
        for reg in self.members.drain(..) {
            self.places[reg] = 0;
        }
        for &reg in to {
            self.insert(reg);
        }
    }

    pub fn insert(&mut self, reg: Reg) {
        if !self.contains(reg) {
            self.members.push(reg);
            self.places[reg] = self.members.len() as u32;
        }
    }

    pub fn remove(&mut self, reg: Reg) {
        let place = std::mem::take(&mut self.places[reg]);
        if place != 0 {
            self.members.swap_remove(place as usize - 1);
            if let Some(&moved) = self.members.get(place as usize - 1) {
                self.places[moved] = place;
            }
        }
    }

    /// From what is live after an instruction to what is live before it.
    pub fn step_back(&mut self, inst: &Inst) {
        if let Some(reg) = inst.dest.reg() {
            self.remove(reg);
        }
        for reg in inst.needs().into_iter().flatten() {
            self.insert(reg);
        }
    }
}
