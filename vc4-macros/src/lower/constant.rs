//! Constants as values or, if they are large, as tables in memory.

use std::rc::Rc;

use vc4_core::binary::{Param, ParamKind};
use vc4_core::ir::{Region, RegionKind};

use super::layout::{self, leaf_count, size_of};
use super::place::{LARGE, RustPlace};
use super::{Flow, Lowerer, val};
use crate::limits::TABLE_BYTES;
use crate::parse::unit::Key;
use crate::tree::Constant;
use crate::types::{Head, Ty};

impl Lowerer<'_, '_> {
    pub(super) fn constant_value(&mut self, constant: &Constant, ty: &Ty) -> Flow {
        if let &Constant::Passed(key) = constant {
            return self.passed_constant(key, ty);
        }
        let leaves = self.leaves(ty)?;
        let bits = constant_bits(constant, ty);
        Ok(val(leaves
            .iter()
            .zip(bits)
            .map(|((kind, _), bits)| self.b.constant(kind.ir_type(), bits))))
    }

    /// Such constants are arguments, after the kernel's own.
    fn passed_constant(&mut self, key: Key, ty: &Ty) -> Flow {
        let params = &mut self.b.function.signature.params;
        let known = self.passed.iter().position(|(other, of)| *other == key && of.fits(ty));
        let position = known.unwrap_or_else(|| {
            let (name, size) =
                (format!("constant_{}", self.passed.len()), size_of_val(&0u64) as u32);
            params.push(Param { name, type_name: ty.to_string(), size, kind: ParamKind::Value });
            self.passed.push((key, ty.clone()));
            self.passed.len() - 1
        });
        let param = params.len() - self.passed.len() + position;
        self.argument(ty, param as u16)
    }

    pub(super) fn constant_place(&mut self, constant: &Constant, ty: &Ty) -> Flow<RustPlace> {
        if leaf_count(ty) <= LARGE {
            let value = self.constant_value(constant, ty)?;
            return self.allocate(ty, value, false);
        }
        let Constant::Parts(parts) = constant else { return self.ill_typed() };
        let known = self.tabled.iter().find(|(other, _)| Rc::ptr_eq(parts, other));
        if let Some(&(_, region)) = known {
            return Ok(self.table_place(region));
        }
        self.table_bytes = self.table_bytes.saturating_add(size_of(ty));
        if self.table_bytes > TABLE_BYTES {
            let limit = format!("over {} MiB", TABLE_BYTES >> 20);
            return self.refuse(format!("this kernel's tables take {limit}; use a buffer"));
        }
        let region = self.table(ty, &constant_bits(constant, ty));
        self.tabled.push((parts.clone(), region));
        Ok(self.table_place(region))
    }

    pub(super) fn table_place(&mut self, region: Region) -> RustPlace {
        RustPlace::Memory { pointer: self.b.address(region), is_frozen: true }
    }

    pub(super) fn table(&mut self, ty: &Ty, bits: &[u64]) -> Region {
        let mut bytes = vec![0; size_of(ty) as usize];
        for ((kind, offset), bits) in layout::leaves(ty).into_iter().zip(bits) {
            let size = kind.bytes() as usize;
            bytes[offset as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        let constant = RegionKind::Constant(bytes.clone());
        *self.tables.entry(bytes).or_insert_with(|| self.b.region("table", constant))
    }
}

/// The bits of each leaf, with narrow integers extended.
fn constant_bits(constant: &Constant, ty: &Ty) -> Vec<u64> {
    let mut bits = Vec::new();
    push_bits(constant, ty, leaf_count(ty), &mut bits);
    bits
}

/// Adds exactly `count` leaves: a `None` holds fewer than its type has.
fn push_bits(constant: &Constant, ty: &Ty, count: usize, bits: &mut Vec<u64>) {
    let end = bits.len() + count;
    match constant {
        _ if count == 0 => {}
        Constant::Passed(_) => {}
        &Constant::Int(value) => bits.push(ty.int().map_or(value, |int| int.wrap(value)) as u64),
        &Constant::Float(value) => bits.push((value as f32).to_bits().into()),
        Constant::Parts(parts) if ty.head() == Head::Array => {
            let (element, count) = (ty.inner(), leaf_count(ty.inner()));
            for part in parts.iter() {
                push_bits(part, element, count, bits);
            }
        }
        Constant::Parts(parts) => {
            for (part, ty) in parts.iter().zip(&ty.fields()) {
                push_bits(part, ty, leaf_count(ty), bits);
            }
        }
    }
    bits.resize(end, 0);
}
