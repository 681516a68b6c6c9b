//! Draws the records of a [`Scatter`], and applies them on the CPU.
//!
//! The shader must see its buffers as they were, so stores go to copies on the host, which are
//! written back at the end.

use std::ops::Range;

use vc4_core::binary::Evaluated;
use vc4_core::binary::drm::{Backing, HostStore, MemoryId, NO_STORE, RecordWord, Scatter};
use vc4_core::binary::lattice::Lattice;

use super::host::{Copies, Update};
use super::{Canvas, Run, damaged};
use crate::gpu::Allocation;
use crate::{Result, progress};

/// The most records that are drawn before the CPU takes them.
const CHUNK_RECORDS: i64 = 1 << 18;
/// How many rounds are drawn first, where the kernel does not bound them. Each go doubles it.
const FIRST_ROUNDS: i64 = 4;

impl Run<'_> {
    pub(super) fn scatter(&mut self, scatter: &Scatter) -> Result<()> {
        let copies = self.copy_out(scatter.channels.iter().flatten().map(|store| store.memory))?;
        let mut host = Host { scatter, values: self.cursor.values.clone(), copies, stores: 0 };
        let lattice = self.lattice(&scatter.map)?;
        match self.plan.memories.iter().position(|memory| *memory == Backing::Records) {
            Some(log) => self.round_by_round(&lattice, log, &mut host)?,
            None => self.in_chunks(&lattice, &mut host)?,
        }
        host.copies.iter().try_for_each(|(&memory, copy)| self.copy_back(memory, copy))?;
        self.launch.ledger.update(|stats| stats.host_stores += host.stores);
        Ok(())
    }

    /// For a shader that needs no earlier record.
    fn in_chunks(&self, lattice: &Lattice, host: &mut Host) -> Result<()> {
        let (items, cell) = (i64::from(self.launch.grid.items()), i64::from(host.scatter.map.cell));
        let bound = host.scatter.rounds.map(i64::from);
        let mut rounds = 0..bound.unwrap_or(FIRST_ROUNDS);
        loop {
            let records = rounds.start * items..rounds.end * items;
            let mut last_used = None;
            for first in records.clone().step_by(CHUNK_RECORDS as usize) {
                let end = (first + CHUNK_RECORDS).min(records.end);
                let _chunk = progress::part(first..end, records.clone());
                let words = first * cell..end * cell;
                let chunk = self.gpu.allocate(4 * (words.end - words.start) as usize)?;
                let drawn = self.records(host.scatter, lattice, &chunk, 0, words)?;
                last_used = host.apply(&drawn)?.map(|record| first + record).or(last_used);
            }
            if bound.is_some() || last_used.is_none_or(|record| record < records.end - items) {
                return Ok(());
            }
            rounds = rounds.end..2 * rounds.end;
        }
    }

    /// For a shader from format 1 that looks its item's earlier stores up in the memory `log`.
    fn round_by_round(&mut self, lattice: &Lattice, log: usize, host: &mut Host) -> Result<()> {
        let round_words = i64::from(self.launch.grid.items()) * i64::from(host.scatter.map.cell);
        let bytes = |rounds: i64| usize::try_from(4 * round_words * rounds).unwrap_or(usize::MAX);
        let (mut history, mut room) = (Vec::new(), 0);
        for round in 0.. {
            if round == room {
                room = FIRST_ROUNDS.max(2 * room);
                let larger = self.gpu.allocate(bytes(room))?;
                larger.write(0, bytemuck::cast_slice(&history))?;
                self.own[log] = Some(larger);
            }
            let words = round * round_words..(round + 1) * round_words;
            let memory = self.memory(MemoryId(log as u16))?.allocation;
            let drawn = self.records(host.scatter, lattice, memory, bytes(round) as u32, words)?;
            if host.apply(&drawn)?.is_none() {
                break;
            }
            history.extend(drawn);
        }
        Ok(())
    }

    /// Draws some of the records' words at byte `offset` of `memory`, and waits for them.
    fn records(
        &self,
        scatter: &Scatter,
        lattice: &Lattice,
        memory: &Allocation,
        offset: u32,
        words: Range<i64>,
    ) -> Result<Vec<u32>> {
        let mut drawn = vec![0; (words.end - words.start) as usize];
        let output =
            crate::gpu::Region { allocation: memory, offset, bytes: 4 * drawn.len() as u32 };
        let canvas = Canvas { output, unit: 4, units: words, disposable: true };
        self.draw(&scatter.shader, lattice, &canvas)?;
        memory.read(offset, bytemuck::cast_slice_mut(&mut drawn))?;
        Ok(drawn)
    }
}

struct Host<'a> {
    scatter: &'a Scatter,
    values: Evaluated,
    copies: Copies,
    stores: u64,
}

impl Host<'_> {
    /// Applies records in order, and returns the number of the last one that was not empty.
    fn apply(&mut self, words: &[u32]) -> Result<Option<i64>> {
        let Scatter { map, channels, tagged, .. } = self.scatter;
        let mut last_used = None;
        for (number, record) in (0..).zip(words.chunks_exact(map.cell as usize)) {
            let (channel, offset) = match (tagged, record) {
                (true, [0, ..]) => continue,
                (true, &[tag, offset, ..]) => (tag as usize - 1, offset),
                (_, &[offset, ..]) if offset as i32 != NO_STORE => (0, offset),
                _ => continue,
            };
            for store in channels.get(channel).ok_or_else(|| damaged("lacks a channel"))? {
                self.store(store, offset, record);
            }
            last_used = Some(number);
        }
        Ok(last_used)
    }

    /// A store outside its buffer does nothing.
    fn store(&mut self, store: &HostStore, offset: u32, record: &[u32]) -> Option<()> {
        let operand = |operand| match operand {
            RecordWord::Field(field) => record.get(usize::from(field)).copied(),
            RecordWord::Launch(expr) => Some(self.values.word(expr)),
        };
        let (value, expected) = (operand(store.value)?, store.expected.and_then(operand));
        let offset = offset.wrapping_add(self.values.word(store.offset));
        let update =
            Update { offset, bytes: store.bytes, value, combiner: store.combiner, expected };
        update.apply(self.copies.get_mut(&store.memory)?)?;
        self.stores += 1;
        Some(())
    }
}
