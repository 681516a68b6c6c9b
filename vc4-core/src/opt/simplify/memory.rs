//! Accesses: what an item is known to have in memory, and where its pointers point.
//!
//! A load repeats an earlier load or store of the same place unless something that may alias lies
//! between them, and a store that is overwritten unread is dropped. Other items' stores show only
//! after a barrier or an atomic.

use super::Simplifier;
use super::usage::Writes;
use crate::analysis::place::Place;
use crate::ir::{Access, Memory, Op, Region, RegionKind, ScalarOp, Type, Value};

/// How many places are remembered. This keeps the walk linear.
const MAX_ENTRIES: usize = 48;

#[derive(Clone, Default)]
pub struct Contents(Vec<Entry>);

#[derive(Clone, Copy)]
struct Entry {
    place: Place,
    mask: Option<Value>,
    /// Its low bytes are what the place holds.
    value: Value,
    /// The store that put it there, while nothing can have read it.
    unread_store: Option<Value>,
}

impl Simplifier<'_> {
    pub(super) fn access(&mut self, mut op: Op, ty: Type, mut args: Vec<Value>) -> Value {
        if op.region().is_none()
            && let Some((region, offset)) = self.resolve(args[0])
        {
            (op, args[0]) = (op.in_region(region), offset);
        }
        match op {
            Op::Load(Memory { region: Some(region), access }) => {
                self.load(op, region, access, ty, &args)
            }
            Op::Store(Memory { region: Some(region), access }) => {
                self.store(op, region, access, &mut args)
            }
            _ => {
                self.forget(op);
                self.append(self.frames.len() - 1, op, ty, &args)
            }
        }
    }

    /// Whether a region holds the same throughout the launch.
    pub(super) fn is_stable(&self, region: Region) -> bool {
        self.new.is_read_only(region) || !self.usage.writes.stores_to(region)
    }

    fn load(&mut self, op: Op, region: Region, access: Access, ty: Type, args: &[Value]) -> Value {
        if let Some(bits) = self.constant_data(region, access, ty, args[0]) {
            let word = self.floating(Op::Constant(bits.into()), ty);
            return self.extend(word, access);
        }
        if self.is_stable(region) {
            return self.pure(op, ty, args);
        }
        let (place, mask) =
            (Place::new(&self.new, region, access, ty, args[0]), args.get(1).copied());
        let known = self.contents.0.iter().find(|entry| {
            entry.place == place
                && (entry.mask == mask || entry.mask.is_none_or(|mask| self.bits(mask) == Some(1)))
        });
        if let Some(&Entry { value, .. }) = known {
            self.shared[value] = true;
            match (self.new.ty(value), ty) {
                (from, to) if from == to => return self.extend(value, access),
                (Type::I32, Type::F32) | (Type::F32, Type::I32) => {
                    return self.scalar(ScalarOp::Bitcast, ty, &[value]);
                }
                _ => {}
            }
        }
        for entry in &mut self.contents.0 {
            if entry.place.may_overlap(place, &self.ranges) {
                entry.unread_store = None;
            }
        }
        let depth = self.depth_for(op, args, false);
        let value = self.append(depth, op, ty, args);
        self.remember(Entry { place, mask, value, unread_store: None });
        value
    }

    fn store(&mut self, op: Op, region: Region, access: Access, args: &mut [Value]) -> Value {
        let (value, mask) = (args[1], args.get(2).copied());
        if mask.is_some_and(|mask| self.bits(mask) == Some(0)) {
            return value;
        }
        let place = Place::new(&self.new, region, access, self.new.ty(value), args[0]);
        if access != Access::Full && self.goals.algebra && !self.new.ty(value).is_vector() {
            args[1] = self.source_of_bits(value, (1 << (8 * place.bytes)) - 1);
        }
        let entries = &mut self.contents.0;
        let same = entries.iter().filter(|entry| entry.place == place && entry.mask == mask);
        self.overwritten.extend(same.filter_map(|entry| entry.unread_store));
        entries.retain(|entry| !entry.place.may_overlap(place, &self.ranges));
        let store = self.append(self.frames.len() - 1, op, Type::VOID, args);
        self.remember(Entry { place, mask, value, unread_store: Some(store) });
        store
    }

    fn constant_data(
        &self,
        region: Region,
        access: Access,
        ty: Type,
        offset: Value,
    ) -> Option<u32> {
        let RegionKind::Constant(data) = &self.new.regions[region].kind else { return None };
        let (offset, size) = (self.bits(offset)? as usize, access.bytes(ty) as usize);
        let bytes = data.get(offset..)?.get(..size)?;
        (matches!(ty, Type::I32 | Type::F32) && offset % size == 0)
            .then(|| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)))
    }

    /// A value as a load of its low bytes gives it.
    fn extend(&mut self, value: Value, access: Access) -> Value {
        let spare_bits = 32 - 8 * access.bytes(Type::I32);
        match access {
            Access::Full => value,
            Access::U8 | Access::U16 => self.op_with(ScalarOp::And, value, u32::MAX >> spare_bits),
            Access::I8 | Access::I16 => {
                let raised = self.op_with(ScalarOp::Shl, value, spare_bits);
                self.op_with(ScalarOp::SShr, raised, spare_bits)
            }
        }
    }

    fn remember(&mut self, entry: Entry) {
        if self.goals.share && !self.new.ty(entry.value).is_vector() {
            if self.contents.0.len() == MAX_ENTRIES {
                self.contents.0.remove(0);
            }
            self.contents.0.push(entry);
        }
    }

    /// Allows for an instruction that may read anything, and writes what its operation says.
    pub(super) fn forget(&mut self, op: Op) {
        let mut writes = Writes::default();
        writes.add(op);
        self.forget_all(&writes);
    }

    /// Allows for code that may read anything.
    pub(super) fn forget_all(&mut self, writes: &Writes) {
        self.contents.0.retain_mut(|entry| {
            entry.unread_store = None;
            !writes.may_change(&self.new, entry.place.region)
        });
    }

    /// Folds pointers whose region is plain, so that those kept in private memory can be promoted.
    pub(super) fn pointer_rules(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::PointerAdd, &[pointer, bytes]) if self.new[pointer].op == Op::PointerAdd => {
                let (base, first) = (self.new[pointer].args[0], self.new[pointer].args[1]);
                let both = self.op(ScalarOp::Add, &[first, bytes]);
                Some(self.pure(op, Type::PTR, &[base, both]))
            }
            (Op::PointerOffset, &[pointer]) => Some(self.resolve(pointer)?.1),
            (Op::PointerEq, &[a, b]) => {
                let ((first, a), (second, b)) = (self.resolve(a)?, self.resolve(b)?);
                Some(if first == second {
                    self.op(ScalarOp::Eq, &[a, b])
                } else {
                    self.bool(false)
                })
            }
            (Op::IntToPointer, &[word]) if self.new[word].op == Op::PointerToInt => {
                Some(self.new[word].args[0])
            }
            _ => None,
        }
    }

    fn resolve(&mut self, pointer: Value) -> Option<(Region, Value)> {
        let data = &self.new[pointer];

        match (data.op, data.args.first().map(|&base| self.new[base].op)) {
            (Op::Address(region), _) => Some((region, self.int(0))),
            (Op::PointerAdd, Some(Op::Address(region))) => Some((region, data.args[1])),
            _ => None,
        }
    }
}
