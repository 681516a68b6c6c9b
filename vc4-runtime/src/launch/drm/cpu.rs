//! Runs a whole launch on the CPU, as a [`Routine`].
//!
//! Items run one after another. Those of a group take turns, each as far as its next barrier.

use rangemap::RangeSet;
use vc4_core::binary::cpu::{CpuSpace, Element, ID_REGISTERS, Operation, Routine};
use vc4_core::binary::{MAX_GROUP_ITEMS, MAX_LOCAL_BYTES};

use super::host::{Update, word};
use super::{Run, damaged};
use crate::{Error, ErrorKind, Result, progress};

/// The items that run together may go round their loops this often. More is taken never to end.
const MAX_ROUNDS: u64 = 1 << 25;
/// Far more than any compiled kernel has, so that a damaged plan cannot exhaust memory.
const MAX_ITEM_BYTES: u32 = 4 << 20;
/// About how many items run between two reports of progress. No group has more.
const REPORT_EVERY: u32 = 4 * MAX_GROUP_ITEMS;

#[derive(Clone)]
struct Item {
    next: usize,
    registers: Vec<u32>,
    /// By space. Empty but for the private ones.
    private: Vec<Vec<u8>>,
}

struct Machine<'a> {
    routine: &'a Routine,
    /// By space. Empty for the private ones.
    shared: Vec<Vec<u8>>,
    /// By space: the bytes that were stored, if it is a spoilt output. Only those are mended.
    stored: Vec<Option<RangeSet<usize>>>,
    rounds_left: u64,
}

impl Run<'_> {
    pub(super) fn on_the_cpu(&self, routine: &Routine) -> Result<()> {
        let (mut machine, first) = self.machine(routine)?;
        let shares = routine.operations.contains(&Operation::Barrier)
            || routine.spaces.iter().any(|space| matches!(space, CpuSpace::Local { .. }));
        // Items that share nothing run in the order of their indices, as if each were a group.
        let (size, group) = (self.launch.grid.size, self.launch.group);
        let together = if shares { group } else { [1; 3] };
        let mut items = vec![first; together.iter().product::<u32>().min(MAX_GROUP_ITEMS) as usize];
        let counts: [u32; 3] = std::array::from_fn(|axis| size[axis] / together[axis]);
        let total: u32 = counts.iter().product();
        let mut corner = Ids::default();
        for start in (0..total).step_by(REPORT_EVERY as usize / items.len()) {
            let end = total.min(start + REPORT_EVERY / items.len() as u32);
            let _part = progress::part(start.into()..end.into(), 0..total.into());
            for _ in start..end {
                let mut ids = corner;
                for item in &mut items {
                    item.registers[..ID_REGISTERS as usize].copy_from_slice(ids.0.as_flattened());
                    item.next = 0;
                    ids.step_in_group(group);
                }
                if let Err(endless) = machine.run_together(&mut items) {
                    // What it printed is the best clue to why it would not end.
                    for (space, log) in routine.outputs().filter(|it| self.is_log(it.1)) {
                        self.copy_back(log, &machine.shared[space])?;
                    }
                    return Err(endless);
                }
                corner.step(together, group, size);
            }
        }

        for (space, memory) in routine.outputs() {
            let copy = &machine.shared[space];
            let Some(stored) = &machine.stored[space] else {
                self.copy_back(memory, copy)?;
                continue;
            };
            let region = self.memory(memory)?;
            for bytes in stored.iter() {
                region
                    .allocation
                    .write(region.offset + bytes.start as u32, &copy[bytes.clone()])?;
            }
        }
        self.launch.ledger.update(|stats| stats.host_items += u64::from(self.launch.grid.items()));
        Ok(())
    }

    /// Also gives an item as each starts, but for its ids.
    fn machine<'r>(&self, routine: &'r Routine) -> Result<(Machine<'r>, Item)> {
        let values = &self.cursor.values;
        let zeros = |bytes, most: u32| vec![0; values.word(bytes).min(most) as usize];
        let (mut shared, mut private) = (Vec::new(), Vec::new());
        let mut stored = vec![None; routine.spaces.len()];
        for (number, &space) in routine.spaces.iter().enumerate() {
            let (all, own) = match space {
                CpuSpace::Global(memory) => match self.copy_out([memory]) {
                    Err(error) if error.spoilage().is_some() && !reads(routine, number) => {
                        stored[number] = Some(RangeSet::new());
                        (vec![0; self.memory(memory)?.bytes as usize], Vec::new())
                    }
                    copies => (copies?.remove(&memory).unwrap_or_default(), Vec::new()),
                },
                CpuSpace::Local { bytes } => (zeros(bytes, MAX_LOCAL_BYTES), Vec::new()),
                CpuSpace::Private { bytes } => (Vec::new(), zeros(bytes, MAX_ITEM_BYTES)),
            };
            shared.push(all);
            private.push(own);
        }
        let mut registers =
            vec![0; routine.registers.clamp(ID_REGISTERS, MAX_ITEM_BYTES / 4) as usize];
        for &(register, value) in &routine.inputs {
            *registers.get_mut(register as usize).ok_or_else(lacks_a_part)? = values.word(value);
        }
        Ok((
            Machine { routine, shared, stored, rounds_left: 0 },
            Item { next: 0, registers, private },
        ))
    }
}

fn lacks_a_part() -> Error {
    damaged("has a routine that names what it lacks")
}

/// An item's global id, local id and group id, along each axis. Stepping saves dividing, which the
/// first Pis do in software.
#[derive(Clone, Copy, Default)]
struct Ids([[u32; 3]; 3]);

impl Ids {
    fn step_in_group(&mut self, group: [u32; 3]) {
        let [global, local, _] = &mut self.0;
        for axis in 0..3 {
            (global[axis], local[axis]) = (global[axis] + 1, local[axis] + 1);
            if local[axis] < group[axis] {
                return;
            }
            (global[axis], local[axis]) = (global[axis] - group[axis], 0);
        }
    }

    /// Goes on through the range, by single items or by whole groups.
    fn step(&mut self, by: [u32; 3], group: [u32; 3], size: [u32; 3]) {
        let [global, local, group_id] = &mut self.0;
        for axis in 0..3 {
            (global[axis], local[axis]) = (global[axis] + by[axis], local[axis] + by[axis]);
            if local[axis] == group[axis] {
                (local[axis], group_id[axis]) = (0, group_id[axis] + 1);
            }
            if global[axis] < size[axis] {
                return;
            }
            (global[axis], group_id[axis]) = (0, 0);
        }
    }
}

/// Whether a routine's results can depend on what a space held.
fn reads(routine: &Routine, space: usize) -> bool {
    routine.operations.iter().any(|operation| match *operation {
        Operation::Load { at, .. } => usize::from(at.space) == space,
        Operation::Update { to, at, combiner, expected, .. } => {
            usize::from(at.space) == space
                && (combiner.is_some() || expected.is_some() || is_operand(routine, to))
        }
        _ => false,
    })
}

fn is_operand(routine: &Routine, register: u32) -> bool {
    routine.operations.iter().any(|operation| match *operation {
        Operation::Compute { args, .. } => args.contains(&register),
        Operation::Copy { from, .. } => from == register,
        Operation::Load { at, .. } => at.offset == register,
        Operation::Update { at, value, expected, .. } => {
            [Some(at.offset), Some(value), expected].contains(&Some(register))
        }
        Operation::Jump { condition, .. } => condition == register,
        Operation::Barrier => false,
    })
}

impl Machine<'_> {
    fn run_together(&mut self, items: &mut [Item]) -> Result<()> {
        self.rounds_left = MAX_ROUNDS;
        while items.iter().any(|item| item.next < self.routine.operations.len()) {
            for item in &mut *items {
                self.run_to_barrier(item).ok_or_else(lacks_a_part)?;
                if self.rounds_left == 0 {
                    return Err(Error::new(
                        ErrorKind::KernelFailed,
                        "a loop ran for too long and was stopped, so there are no results: it never \
                         ends, or one item has too much work; spread the work over more items or launches",
                    ));
                }
            }
        }
        Ok(())
    }

    /// Also stops when the item ends, or the rounds run out.
    fn run_to_barrier(&mut self, item: &mut Item) -> Option<()> {
        while let Some(&operation) = self.routine.operations.get(item.next) {
            item.next += 1;
            let read = |register: u32| item.registers.get(register as usize).copied();
            let (to, result) = match operation {
                Operation::Compute { to, op, operands, ty, args: [a, b, c] } => {
                    let args = [read(a)?.into(), read(b)?.into(), read(c)?.into()];
                    (to, op.evaluate(operands, ty, args) as u32)
                }
                Operation::Copy { to, from } => (to, read(from)?),
                Operation::Load { to, at, signed } => {
                    let offset = read(at.offset)?;
                    (to, load(self.memory(&mut item.private, at)?, offset, at.bytes, signed))
                }
                Operation::Update { to, at, value, combiner, expected } => {
                    let (offset, value, expected) =
                        (read(at.offset)?, read(value)?, expected.and_then(read));
                    let update = Update { offset, bytes: at.bytes, value, combiner, expected };
                    let old = update.apply(self.memory(&mut item.private, at)?);
                    if let (Some(stored), Some(_)) = (&mut self.stored[usize::from(at.space)], old)
                        && at.bytes > 0
                    {
                        let start = offset as usize;
                        stored.insert(start..start + usize::from(at.bytes).min(4));
                    }
                    (to, old.unwrap_or(0))
                }
                Operation::Barrier => break,
                Operation::Jump { condition, when, to } => {
                    if (read(condition)? != 0) == when {
                        self.rounds_left -= u64::from((to as usize) < item.next);
                        item.next = to as usize;
                    }
                    if self.rounds_left == 0 {
                        break;
                    }
                    continue;
                }
            };
            *item.registers.get_mut(to as usize)? = result;
        }
        Some(())
    }

    fn memory<'m>(&'m mut self, private: &'m mut [Vec<u8>], at: Element) -> Option<&'m mut [u8]> {
        let space = usize::from(at.space);
        let is_private = matches!(self.routine.spaces.get(space)?, CpuSpace::Private { .. });
        Some(if is_private { &mut private[space] } else { &mut self.shared[space] })
    }
}

/// The element nearest to an offset, or zero if there is none.
fn load(memory: &[u8], offset: u32, bytes: u8, signed: bool) -> u32 {
    let bytes = usize::from(bytes).clamp(1, 4);
    let Some(last) = memory.len().checked_sub(bytes) else { return 0 };
    let start = ((offset as i32).max(0) as usize).min(last - last % bytes);
    let (element, spare_bits) = (word(&memory[start..start + bytes]), 32 - 8 * bytes);
    if signed { ((element << spare_bits) as i32 >> spare_bits) as u32 } else { element }
}
