//! Copies the item's code for one batch of 16 items.

use super::super::emit::Emit;
use super::super::item::Burst;
use super::super::ports::{Destination, Extent, Request};
use super::Writer;
use crate::ir::ScalarOp::{Add, Mul24};
use crate::ir::words::{WORD_BYTES, from_word, to_word};
use crate::ir::{
    AtomicOp, Builder, Memory, Node, Op, Region, Report, Rewrite, Rewriter, Type, Value,
};
use crate::mapping::Replica;

/// Which items a batch's lanes hold. An idle lane holds the last item again.
#[derive(Clone)]
pub struct Batch {
    /// The value of each `Op::Id`. One that is not listed is 0.
    pub ids: Vec<(Op, Value)>,
    /// The lanes that are not idle.
    pub active: Value,
    /// Its place in its group.
    pub index: Value,
    pub extent: Extent,
}

impl Batch {
    /// Appends some of the item's nodes to the program.
    pub fn copy(&self, writer: &mut Writer, replica: &mut Replica, nodes: &[Node]) {
        replica.copy(&mut InBatch { writer, batch: self }, |pass| &mut pass.writer.b, nodes);
    }
}

/// While this runs, the rewriter has the writer's builder.
struct InBatch<'w, 'a> {
    writer: &'w mut Writer<'a>,
    batch: &'w Batch,
}

impl Rewrite for InBatch<'_, '_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (item, data) = (self.writer.item, &rewriter.old[value]);
        match data.op {
            Op::Id(..) => {
                let id = self.batch.ids.iter().find(|id| id.0 == data.op);
                id.map_or_else(|| rewriter.new.int(0), |id| id.1)
            }
            Op::Store(_) => {
                for burst in item.bursts.at(value) {
                    self.store(rewriter, burst);
                }
                rewriter.new.undefined(Type::I32)
            }
            Op::Load(Memory { region: Some(region), access }) => {
                let (mut offset, b) = (rewriter.value(data.args[0]), &mut rewriter.new);
                let place = self.writer.layout.place(region);
                if !item.in_bounds.contains(value) {
                    offset = place.clamp(b, offset, access.bytes(Type::I32));
                }
                let word = if self.writer.version_offsets.contains_key(&region) {
                    let offset = self.in_version(b, region, offset);
                    place.fetch(b, Op::Fetch, offset, access)
                } else {
                    let locked = item.contended.contains(region);
                    self.request(b, Request::Load { access, locked }, region, offset, &[])
                };
                from_word(b, word, data.ty)
            }
            Op::Atomic(AtomicOp::Report, _) => {
                let args = rewriter.args(value);
                self.writer.record.offer(&mut rewriter.new, Report::of(&args));
                rewriter.new.int(0)
            }
            Op::Atomic(op, Some(region)) => {
                let (args, b) = (rewriter.args(value), &mut rewriter.new);
                if let Some((sum, op)) = item.deferred.sum(&item.function, value).zip(op.combiner())
                {
                    let variable = self.writer.sums[sum];
                    let (before, operand) =
                        (b.get(variable), b.choose(self.batch.active, args[1], op.identity()));
                    let after = b.emit(op, before, operand);
                    b.set(variable, after);
                    return after;
                }
                if item.deferred.tally == Some(region) {
                    return self.request(b, Request::Tally, region, args[0], &[]);
                }
                let request = Request::Atomic {
                    op,
                    combine: self.writer.combines_atomics,
                    result_used: self.writer.uses[value] > 0,
                    table: item.deferred.tables.get(&region).copied(),
                };
                self.request(b, request, region, args[0], &args[1..])
            }
            _ => rewriter.copy_inst(value),
        }
    }
}

impl InBatch<'_, '_> {
    fn store(&mut self, rewriter: &mut Rewriter, burst: &Burst) {
        let (item, old) = (self.writer.item, rewriter.old);
        let offset = rewriter.value(old[burst.stores[0]].args[0]);
        let elements: Vec<_> =
            burst.stores.iter().map(|&store| rewriter.value(old[store].args[1])).collect();
        let b = &mut rewriter.new;
        if let Some(rectangle) = burst.whole {
            let offset = self.in_version(b, burst.region, offset);
            let (vpm, extent) = (self.writer.vpm, self.batch.extent);
            match burst.pitch {
                Some(pitch) => rectangle
                    .in_rows_of(b.cpu(), pitch)
                    .emit_column(b, vpm, offset, &elements, extent),
                None => rectangle.emit(b, vpm, offset, &[elements], extent),
            }
        } else if item.masks_idle_lanes
            && item.contended.contains(burst.region)
            && burst.bytes == WORD_BYTES
        {
            // It may release a lock, and an atomic under way must not write the old word back.
            let request = Request::Atomic {
                op: AtomicOp::Exchange,
                combine: false,
                result_used: false,
                table: None,
            };
            for (index, element) in (0..).zip(elements) {
                let (offset, word) = (b.emit(Add, offset, index * WORD_BYTES), to_word(b, element));
                self.request(b, request, burst.region, offset, &[word]);
            }
        } else {
            let request = Request::Store { bytes: burst.bytes, stride: burst.stride };
            self.request(b, request, burst.region, offset, &elements);
        }
    }

    /// An offset in a region, counted from where its first version starts.
    fn in_version(&self, b: &mut Builder, region: Region, offset: Value) -> Value {
        let Some(&version) = self.writer.version_offsets.get(&region) else { return offset };
        // A constant part stays outermost, where neighbouring accesses can share the rest.
        match b.function[offset].args[..] {
            [rest, part] if b.function[offset].op == Add.into() && b.function[part].op.floats() => {
                let rest = b.add(rest, version);
                b.add(rest, part)
            }
            _ => b.add(version, offset),
        }
    }

    fn request(
        &mut self,
        b: &mut Builder,
        request: Request,
        region: Region,
        offset: Value,
        operands: &[Value],
    ) -> Value {
        let place = self.writer.layout.place(region);
        let base = self.writer.version_offsets.get(&region).copied().unwrap_or(b.int(0));
        let mut target = Destination { place, offset, mask: b.bool(true), base };
        // To stay like the last item, an idle lane must load, and use its own private memory.
        if let Some(rows) = place.batch_rows {
            target.base = b.emit(Mul24, self.batch.index, rows);
        } else if !matches!(request, Request::Load { .. }) {
            target.mask = self.batch.active;
        }
        self.writer.requests.add(b, request, target, operands)
    }
}
