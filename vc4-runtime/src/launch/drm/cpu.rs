//! Runs a whole launch on the CPU, as a [`Routine`].
//!
//! Items run one after another. Those of a group take turns, each as far as its next barrier.

use vc4_core::binary::cpu::{Element, ID_REGISTERS, Operation, Routine, Space};
use vc4_core::binary::{MAX_GROUP_ITEMS, MAX_LOCAL_BYTES};

use super::host::{Update, word};
use super::{Run, damaged};
use crate::{Error, ErrorKind, Result, progress};

/// The items that run together may go round their loops this often. More is taken never to end.
const MAX_ROUNDS: u64 = 1 << 25;
/// Far more than any compiled kernel has, so that a damaged plan cannot exhaust memory.
const MAX_ITEM_BYTES: u32 = 4 << 20;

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
    rounds_left: u64,
}

impl Run<'_> {
    pub(super) fn on_the_cpu(&self, routine: &Routine) -> Result<()> {
        let (mut machine, first) = self.machine(routine)?;
        let shares = routine.operations.contains(&Operation::Barrier)
            || routine.spaces.iter().any(|space| matches!(space, Space::Local { .. }));
        // Items that share nothing run in the order of their indices, as if each were a group.
        let (size, group) = (self.launch.grid.size, self.launch.group);
        let together = if shares { group } else { [1; 3] };
        let mut items = vec![first; together.iter().product::<u32>().min(MAX_GROUP_ITEMS) as usize];
        let counts: [u32; 3] = std::array::from_fn(|axis| size[axis] / together[axis]);
        let total: u32 = counts.iter().product();
        for index in 0..total {
            let _part = progress::part(index.into()..i64::from(index) + 1, 0..total.into());
            for (number, item) in (0..).zip(&mut items) {
                let (outer, inner) = (position(index, counts), position(number, together));
                for axis in 0..3 {
                    let global = outer[axis] * together[axis] + inner[axis];
                    let ids = [global, global % group[axis], global / group[axis]];
                    ids.into_iter()
                        .enumerate()
                        .for_each(|(id, value)| item.registers[3 * id + axis] = value);
                }
                item.next = 0;
            }
            machine.run_together(&mut items)?;
        }

        for (number, (space, copy)) in (0..).zip(routine.spaces.iter().zip(&machine.shared)) {
            let writes = |operation: &_| matches!(operation, Operation::Update { at, .. } if at.space == number);
            if let Space::Global(memory) = *space
                && routine.operations.iter().any(writes)
            {
                self.copy_back(memory, copy)?;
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
        for &space in &routine.spaces {
            let (all, own) = match space {
                Space::Global(memory) => (
                    self.copy_out([memory])?.into_values().collect::<Vec<_>>().concat(),
                    Vec::new(),
                ),
                Space::Local { bytes } => (zeros(bytes, MAX_LOCAL_BYTES), Vec::new()),
                Space::Private { bytes } => (Vec::new(), zeros(bytes, MAX_ITEM_BYTES)),
            };
            shared.push(all);
            private.push(own);
        }
        let mut registers =
            vec![0; routine.registers.clamp(ID_REGISTERS, MAX_ITEM_BYTES / 4) as usize];
        for &(register, value) in &routine.inputs {
            *registers.get_mut(register as usize).ok_or_else(lacks_a_part)? = values.word(value);
        }
        Ok((Machine { routine, shared, rounds_left: 0 }, Item { next: 0, registers, private }))
    }
}

fn lacks_a_part() -> Error {
    damaged("has a routine that names what it lacks")
}

/// Where the point with an index lies in a box, along each axis.
fn position(index: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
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
                    (to, update.apply(self.memory(&mut item.private, at)?).unwrap_or(0))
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
        let is_private = matches!(self.routine.spaces.get(space)?, Space::Private { .. });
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
