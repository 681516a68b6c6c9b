//! Moves local memory from version to version, so that a TMU never reads a line that it may have
//! cached before a store. `item::versions` says which regions have them.

use std::collections::{BTreeMap, BTreeSet};

use super::super::emit::{Emit, IntoValue, LANES, ROW_BYTES};
use super::super::item::Versions;
use super::super::ports::Home;
use super::Writer;
use crate::binary::firmware::Given;
use crate::ir::ScalarOp::{Add, And, Ne, SLt, Shl};
use crate::ir::{Builder, LoopKind, ReadPort, Region, Type, Variable};

/// Offsets into the program's fresh memory.
pub struct Cursors {
    /// Where no version has been yet.
    unused: Variable,
    regions: BTreeMap<Region, VersionCursor>,
}

#[derive(Clone, Copy)]
struct VersionCursor {
    versions: Versions,
    current: Variable,
    /// 1 once a TMU has read the current version.
    was_read: Variable,
}

impl Cursors {
    pub fn new(writer: &mut Writer) -> Self {
        let b = &mut writer.b;
        let (unused, zero) = (b.variable(Type::I32), b.int(0));
        b.set(unused, zero);
        let cursor = |(&region, &versions): (&Region, &Versions)| {
            (
                region,
                VersionCursor {
                    versions,
                    current: b.variable(Type::I32),
                    was_read: b.variable(Type::I32),
                },
            )
        };
        Self { unused, regions: writer.layout.versions.iter().map(cursor).collect() }
    }

    pub fn start_group(&self, b: &mut Builder) {
        for &cursor in self.regions.values() {
            self.advance(b, cursor);
        }
    }

    /// Gets the regions that a stage uses ready, and tells the writer where they are.
    pub fn start_stage(&self, writer: &mut Writer, accesses: BTreeSet<(Region, bool)>) {
        for (region, writes) in accesses {
            let Some(&cursor) = self.regions.get(&region) else { continue };
            let offset = if writes {
                self.start_writing(writer, cursor);
                writer.b.get(cursor.current)
            } else {
                // The offset goes through the VPM, so that no fetch can move above the wait.
                let (b, vpm) = (&mut writer.b, writer.vpm);
                let (current, one, staging) =
                    (b.get(cursor.current), b.int(1), Home::Vpm { row: vpm.first });
                b.set(cursor.was_read, one);
                b.wait(ReadPort::StoreWait);
                vpm.write_row(b, staging, 0, current);
                let again = vpm.read_row(b, staging, 0);
                b.first(again)
            };
            writer.version_offsets.insert(region, offset);
        }
    }

    fn start_writing(&self, writer: &mut Writer, cursor: VersionCursor) {
        let (b, vpm) = (&mut writer.b, writer.vpm);
        let was_read = b.get(cursor.was_read);
        let was_read = b.emit(Ne, was_read, 0);
        b.when(was_read, None, |b| {
            let old = b.get(cursor.current);
            self.advance(b, cursor);
            let (new, zero) = (b.get(cursor.current), b.int(0));
            let (partial, some) =
                (b.cpu().not(cursor.versions.refilled), b.cpu().calc(SLt, 0, cursor.versions.rows));
            let copies = b.emit(And, partial, some);
            b.when(copies, Some(false), |b| {
                b.repeat(LoopKind::ROLLED, &[zero], |b, row| {
                    let offset = b.emit(Shl, row[0], ROW_BYTES.ilog2());
                    let base = b.emit(Add, offset, Given::Fresh);
                    let (from, to) = (b.add(base, old), b.add(base, new));
                    let words = vpm.load_words(b, from, LANES);
                    vpm.store_words(b, to, LANES, words);
                    let next = b.emit(Add, row[0], 1);
                    (vec![next], b.emit(SLt, next, cursor.versions.rows))
                });
            });
        });
    }

    fn advance(&self, b: &mut Builder, cursor: VersionCursor) {
        let (unused, zero) = (b.get(self.unused), 0.value(b));
        let after = b.emit(Add, unused, cursor.versions.stride);
        b.set(cursor.current, unused);
        b.set(self.unused, after);
        b.set(cursor.was_read, zero);
    }
}
