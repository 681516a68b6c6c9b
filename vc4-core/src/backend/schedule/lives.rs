//! Prepares a block for scheduling: its graph, over registers with a dense numbering of its own.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::graph::{self, DagNode, Order};
use super::registers::{Local, accessed};
use crate::backend::Flavour;
use crate::backend::machine::{Class, Dest, Liveness, MachineFunction, Opcode, Queue, Reg};

/// A shader's first instructions may not touch the tile buffer.
const TILE_BUFFER_DELAY: u32 = 2;

pub fn prepare(
    program: &MachineFunction,
    liveness: &Liveness,
    position: usize,
    order: Order,
) -> (Vec<DagNode>, Vec<Local>) {
    let block = &program.blocks[position];
    let (mut locals, mut numbers) = (Vec::new(), FxHashMap::default());
    let mut number = |reg: Reg| {
        *numbers.entry(reg).or_insert_with(|| {
            locals.push(Local::new(Some(reg), program.classes[reg]));
            Reg::new(locals.len() - 1)
        })
    };
    let mut insts: Vec<_> =
        block.insts.iter().copied().filter(|inst| inst.opcode != Opcode::Undefine).collect();
    for inst in &mut insts {
        inst.rename(&mut number);
    }
    let [live_in, live_out]: [Vec<_>; 2] = [&liveness.live_in, &liveness.live_out]
        .map(|sets| sets[position].iter().map(|&reg| number(reg)).collect());
    for reg in &live_in {
        locals[reg.index()].born = Some(0);
    }
    let mut nodes =
        graph::build(insts, locals.len(), block.exit, program.flavour.tmu_depth(), order);

    // A loop's variable is free from its last read until it is written again, so that starts a new life.
    let mut lives: Vec<_> = (0..locals.len()).map(Reg::new).collect();
    for (index, node) in nodes.iter_mut().enumerate() {
        let dest = node.inst.dest;
        node.inst.rename(|reg| lives[reg.index()]);
        if let Dest::Reg(reg) = dest
            && let Local { reg: original, class: class @ Some(Class::File(_)), .. } =
                locals[reg.index()]
        {
            locals.push(Local::new(original, class));
            lives[reg.index()] = Reg::new(locals.len() - 1);
            node.inst.dest = Dest::Reg(lives[reg.index()]);
        }
        for reg in accessed(&node.inst).into_iter().flatten() {
            locals[reg.index()].accesses.push(index);
            locals[reg.index()].last_position = index;
        }
        if position == 0
            && program.flavour != Flavour::User
            && node.inst.queue() == Some(Queue::Ports)
        {
            node.earliest = TILE_BUFFER_DELAY;
        }
    }
    for reg in &live_out {
        locals[lives[reg.index()].index()].is_live_out = true;
    }
    for local in &mut locals {
        local.accesses.reverse();
    }
    (nodes, locals)
}

/// How many values would be live before each of `count` instructions, and after the last, in the selected order.
pub fn live_in_order(locals: &[Local], count: usize) -> Vec<usize> {
    let mut changes = vec![0; count + 1];
    for local in locals {
        let Some(start) = local.born.map(|_| 0).or(local.accesses.last().map(|first| first + 1))
        else {
            continue;
        };
        changes[start] += 1;
        if !local.is_live_out && !local.accesses.is_empty() {
            changes[local.last_position + 1] -= 1;
        }
    }
    let accumulate = |live: &mut usize, change: isize| {
        *live = live.saturating_add_signed(change);
        Some(*live)
    };
    changes.into_iter().scan(0, accumulate).collect()
}
