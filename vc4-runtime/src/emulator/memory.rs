//! Bus memory: the buffers that exist, and which of their bytes a cache may hold an old copy of.
//!
//! Stores bypass the caches, nothing snoops, and a QPU cannot flush. So a byte is *stale* once it
//! is stored after its 64-byte line was fetched, and stays so until the host clears the caches.
//! The memory itself always holds the newest data; readers learn which bytes not to trust.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::fault::{Fallible, Fault, TrapKind};
use crate::driver::{DriverResult, Errno, Mapping, PAGE_BYTES};

/// The size of a line in every cache.
pub(super) const LINE_BYTES: u32 = 64;
/// Bits 31:30 of a bus address pick a cache alias and not a place.
pub(super) const ADDRESS_MASK: u32 = 0x3fff_ffff;
const PAGE: u32 = PAGE_BYTES as u32;
const PAGES: u32 = ADDRESS_MASK / PAGE + 1;
/// Unmapped pages around each buffer, so that an overrun does not land in a neighbour.
const GUARD_PAGES: u32 = 16;

pub(super) struct BusMemory {
    /// For each page, its buffer's place in `buffers`, plus one.
    page_table: Vec<u32>,
    buffers: Vec<MappedPages>,
    /// The first page of each buffer, and the page after its last.
    extents: BTreeMap<u32, u32>,
    /// Where the search for free pages resumes, so that freed addresses stay unmapped for long.
    next_page: u32,
    /// Counts the times the caches were cleared.
    epoch: u64,
}

struct MappedPages {
    address: u32,
    bytes: u32,
    mapping: Mapping,
    /// A [`LineHistory`] for every 64 bytes, or nothing if the GPU does not both read and write here.
    lines: Vec<LineHistory>,
}

/// Plain numbers, indexed by the three constants below, so that untouched lines cost no memory.
type LineHistory = [u64; 3];
/// Twice the epoch that the line's masks belong to, plus 1 if it was fetched in that epoch.
const STATE: usize = 0;
/// A bit for each stale byte.
const STALE: usize = 1;
/// A bit for each byte of a DMA store that has not been waited for.
const STORING: usize = 2;

impl BusMemory {
    pub fn new() -> Self {
        Self {
            page_table: vec![0; PAGES as usize],
            buffers: Vec::new(),
            extents: BTreeMap::new(),
            next_page: GUARD_PAGES,
            epoch: 1,
        }
    }

    /// Makes a zeroed buffer of exactly `bytes`, and returns its address.
    pub fn allocate(&mut self, bytes: u32) -> DriverResult<(u32, Mapping)> {
        let pages = bytes.div_ceil(PAGE).max(1);
        let page = [self.next_page, GUARD_PAGES]
            .into_iter()
            .find_map(|from| self.free_pages(from, pages))
            .ok_or(Errno::NOMEM)?;
        self.next_page = page + pages + GUARD_PAGES;
        Ok((page * PAGE, self.allocate_at(page * PAGE, bytes)?))
    }

    fn free_pages(&self, mut from: u32, pages: u32) -> Option<u32> {
        for (&start, &end) in self.extents.iter() {
            if from + pages + GUARD_PAGES <= start {
                break;
            }
            from = from.max(end + GUARD_PAGES);
        }
        (from + pages <= PAGES).then_some(from)
    }

    /// Makes a zeroed buffer on pages that are free.
    pub fn allocate_at(&mut self, address: u32, bytes: u32) -> DriverResult<Mapping> {
        let mapping = Mapping::zeroed(bytes as usize)?;
        self.buffers.push(MappedPages {
            address,
            bytes,
            mapping: mapping.clone(),
            lines: Vec::new(),
        });
        self.extents.insert(address / PAGE, address / PAGE + bytes.div_ceil(PAGE).max(1));
        self.point_pages(address, self.buffers.len());
        Ok(mapping)
    }

    /// Unmaps the buffer that starts at `address`.
    pub fn free(&mut self, address: u32) {
        let slot = self.slot(address);
        self.point_pages(address, 0);
        self.extents.remove(&(address / PAGE));
        self.buffers.swap_remove(slot);
        if let Some(moved) = self.buffers.get(slot) {
            self.point_pages(moved.address, slot + 1);
        }
    }

    fn point_pages(&mut self, address: u32, entry: usize) {
        let first = address / PAGE;
        self.page_table[first as usize..self.extents[&first] as usize].fill(entry as u32);
    }

    /// From now on, keeps track of stale bytes in the buffer that holds `address`.
    pub fn watch(&mut self, address: u32) {
        let slot = self.slot(address);
        let buffer = &mut self.buffers[slot];
        if buffer.lines.is_empty() {
            buffer.lines = vec![[0; 3]; buffer.bytes.div_ceil(LINE_BYTES) as usize];
        }
    }

    /// The host has cleared the caches, so nothing is stale.
    pub fn clear_caches(&mut self) {
        self.epoch += 1;
    }

    #[inline]
    fn slot(&self, address: u32) -> usize {
        (self.page_table[((address & ADDRESS_MASK) / PAGE) as usize] as usize).wrapping_sub(1)
    }

    /// The buffer that holds `address`, and the offset in it.
    #[inline]
    fn find(&self, address: u32) -> Option<(&MappedPages, u32)> {
        let buffer = self.buffers.get(self.slot(address))?;
        let offset = (address & ADDRESS_MASK) - buffer.address;
        (offset < buffer.bytes).then_some((buffer, offset))
    }

    #[inline]
    fn line(&mut self, address: u32) -> Option<&mut LineHistory> {
        let slot = self.slot(address);
        let buffer = self.buffers.get_mut(slot)?;
        let offset = (address & ADDRESS_MASK) - buffer.address;
        let line = buffer.lines.get_mut((offset / LINE_BYTES) as usize)?;
        if line[STATE] / 2 != self.epoch {
            *line = [self.epoch * 2, 0, 0];
        }
        Some(line)
    }

    /// The word that holds `address`. `access` names the reader or writer in the fault.
    #[inline]
    pub fn word(&self, address: u32, access: &str) -> Fallible<&AtomicU32> {
        match self.find(address) {
            Some((buffer, offset)) => Ok(&buffer.mapping.words()[offset as usize / 4]),
            None => Err(outside(address, access)),
        }
    }

    /// The words that hold `bytes` from `address` on, which must all be in one buffer.
    #[inline]
    pub fn words(&self, address: u32, bytes: u32, access: &str) -> Fallible<&[AtomicU32]> {
        match self.find(address) {
            Some((buffer, offset)) if bytes <= buffer.bytes - offset => {
                Ok(&buffer.mapping.words()
                    [offset as usize / 4..(offset + bytes).div_ceil(4) as usize])
            }
            Some(_) => Err(outside(address.wrapping_add(bytes - 1), access)),
            None => Err(outside(address, access)),
        }
    }

    /// Reads a word through the caches. Returns it, and a mask of its bits that may be stale.
    #[inline]
    pub fn read_cached(&self, address: u32, access: &str) -> Fallible<(u32, u32)> {
        self.read(address, STALE, access)
    }

    /// Reads a word by DMA. Returns it, and a mask of its bits that a store may not have reached.
    #[inline]
    pub fn read_direct(&self, address: u32) -> Fallible<(u32, u32)> {
        self.read(address, STORING, "a DMA load")
    }

    #[inline(always)]
    fn read(&self, address: u32, mask: usize, access: &str) -> Fallible<(u32, u32)> {
        let Some((buffer, offset)) = self.find(address) else {
            return Err(outside(address, access));
        };
        let word = buffer.mapping.words()[offset as usize / 4].load(Relaxed);
        let bytes = match buffer.lines.get((offset / LINE_BYTES) as usize) {
            Some(line) if line[mask] != 0 && line[STATE] / 2 == self.epoch => {
                line[mask] >> ((offset % LINE_BYTES) & !3)
            }
            _ => return Ok((word, 0)),
        };
        Ok((word, u32::from_le_bytes([0, 1, 2, 3].map(|at| 0xff * (bytes >> at & 1) as u8))))
    }

    /// A cache holds the line of `address` from now on. With `replaces`, no older copy survives.
    #[inline]
    pub fn note_fetch(&mut self, address: u32, replaces: bool) {
        if let Some(line) = self.line(address) {
            line[STATE] |= 1;
            line[STALE] = line[STORING] | if replaces { 0 } else { line[STALE] };
        }
    }

    /// A DMA store of `bytes` at `address` has started, or has been waited for.
    pub fn note_store(&mut self, address: u32, bytes: u32, in_flight: bool) {
        for (address, mask) in line_masks(address, bytes) {
            let Some(line) = self.line(address) else { continue };
            if !in_flight {
                line[STORING] &= !mask;
                continue;
            }
            line[STORING] |= mask;
            if line[STATE] & 1 != 0 {
                line[STALE] |= mask;
            }
        }
    }

    /// Bytes have changed at a moment that no reader can know, as in a tile store.
    pub fn note_unordered_store(&mut self, address: u32, bytes: u32) {
        for (address, mask) in line_masks(address, bytes) {
            if let Some(line) = self.line(address) {
                line[STALE] |= mask;
            }
        }
    }
}

/// An address in each line that a range touches, with a bit for each of its bytes there.
pub(super) fn line_masks(mut address: u32, mut bytes: u32) -> impl Iterator<Item = (u32, u64)> {
    std::iter::from_fn(move || {
        let here = bytes.min(LINE_BYTES - address % LINE_BYTES);
        let item =
            (here > 0).then(|| (address, u64::MAX >> (64 - here) << (address % LINE_BYTES)))?;
        address = address.wrapping_add(here);
        bytes -= here;
        Some(item)
    })
}

#[cold]
fn outside(address: u32, access: &str) -> Fault {
    Fault::new(TrapKind::OutsideBuffer, format!("{access} at {address:#010x} is in no buffer"))
}
