//! Where variables live, how they are initialised, and how aggregates are copied.
//!
//! A scalar or vector whose address is never taken is an IR variable. Constant data, including a
//! private array that nothing changes, is a table that the kernel brings along. The rest are regions.

use super::place::{Addressed, Lvalue};
use super::{Lowerer, Result, ir_type, number_of};
use crate::diagnostic::{Diagnostic, Span};
use crate::interface::MAX_LOCAL_BYTES;
use crate::ir::{self, Region, RegionKind};
use crate::opencl::tree::{Initializer, Variable, VariableId};
use crate::opencl::types::{AddressSpace, Scalar, Type};

/// The most that could live in registers. A larger object is copied by a loop, and shares its region
/// among all inlined copies of its function.
const SMALL_BYTES: u32 = 256;
/// How many bytes of a table count as one operation against the limits on inlining.
const TABLE_BYTES_PER_NODE: usize = 64;

#[derive(Clone, Copy)]
pub enum VariableStorage {
    Variable(ir::Variable),
    Region(Region),
}

impl<'a> Lowerer<'a> {
    pub(super) fn variable(&mut self, id: VariableId) -> Result<Lvalue> {
        let home = self.home(id)?;
        Ok(self.place_of(home))
    }

    fn place_of(&mut self, home: VariableStorage) -> Lvalue {
        match home {
            VariableStorage::Variable(variable) => Lvalue::Variable(variable),
            VariableStorage::Region(region) => {
                Lvalue::Memory(Addressed::at(self.builder.address(region)))
            }
        }
    }

    pub(super) fn temporary(&mut self, ty: Type) -> Result<Lvalue> {
        if !ty.is_aggregate() {
            return Ok(Lvalue::Variable(self.builder.variable(ir_type(ty))));
        }
        let kind = RegionKind::Private { bytes: self.program.types.stride(ty) };
        let region = self.region("a temporary", kind, self.builder.span)?;
        Ok(self.place_of(VariableStorage::Region(region)))
    }

    /// A new region, if the kernel's memory has room for it.
    fn region(&mut self, name: &str, kind: RegionKind, span: Span) -> Result<Region> {
        match kind {
            RegionKind::Private { bytes } if bytes > SMALL_BYTES => self.private_bytes += bytes,
            RegionKind::Local { bytes } => self.local_bytes += bytes,
            _ => {}
        }
        for (space, bytes, limit) in [
            ("private", self.private_bytes, crate::ir::PRIVATE_BYTES),
            ("local", self.local_bytes, MAX_LOCAL_BYTES),
        ] {
            if bytes > limit {
                let message = format!(
                    "this kernel needs {bytes} bytes of {space} memory, past the limit of {} KiB",
                    limit >> 10
                );
                return Err(Diagnostic::error(message)
                    .label(span, "the limit is passed here")
                    .help("keep the data in a `global` buffer"));
            }
        }
        Ok(self.builder.region(name, kind))
    }

    fn home(&mut self, id: VariableId) -> Result<VariableStorage> {
        if let Some(home) = self.frame.variables.get(&id).copied().or(self
            .regions
            .get(&id)
            .copied()
            .map(VariableStorage::Region))
        {
            return Ok(home);
        }
        let variable = &self.program.variables[id];
        let space = variable.qualifiers.space;
        if space == AddressSpace::Private
            && !variable.ty.is_aggregate()
            && !variable.is_address_taken
        {
            let home = VariableStorage::Variable(self.builder.variable(ir_type(variable.ty)));
            self.frame.variables.insert(id, home);
            return Ok(home);
        }
        let (name, bytes) = (self.text.name(variable.name), self.program.types.stride(variable.ty));
        let kind = match self.table(variable)? {
            Some(table) => RegionKind::Constant(table),
            None if space == AddressSpace::Local => RegionKind::Local { bytes },
            None => RegionKind::Private { bytes },
        };
        let is_private = matches!(kind, RegionKind::Private { .. });
        let span = self.text.span(variable.at);
        let region = self.region(if name.is_empty() { "a literal" } else { name }, kind, span)?;
        self.builder.function.regions[region].span = span;
        if is_private && space == AddressSpace::Private && bytes <= SMALL_BYTES {
            self.frame.variables.insert(id, VariableStorage::Region(region));
        } else {
            self.regions.insert(id, region);
        }
        if is_private && space == AddressSpace::Constant {
            self.initialize_at_entry(variable, region)?;
        }
        Ok(VariableStorage::Region(region))
    }

    /// The variable's bytes, if they are known now and never change.
    fn table(&mut self, variable: &Variable) -> Result<Option<Vec<u8>>> {
        let never_changes = variable.qualifiers.is_read_only()
            || !(variable.is_assigned || variable.is_address_taken);
        let Some(values) = variable.initializer.as_ref().filter(|_| never_changes) else {
            return Ok(None);
        };
        let types = &self.program.types;
        if types.holds_pointer(variable.ty)
            || values.iter().any(|(_, value)| value.constant().is_none())
        {
            return Ok(None);
        }
        let length = types.stride(variable.ty) as usize;
        self.spend(values.len() / 4 + length / TABLE_BYTES_PER_NODE)?;
        let mut table = vec![0; length];
        for (offset, value) in values {
            let width = number_of(value.ty).scalar.bytes() as usize;
            for (room, bits) in table[*offset as usize..]
                .chunks_exact_mut(width)
                .zip(value.constant().unwrap_or(&[]))
            {
                room.copy_from_slice(&bits.to_le_bytes()[..width]);
            }
        }
        Ok(Some(table))
    }

    /// For `constant` data that holds pointers or calls a built-in: each item makes its own copy.
    fn initialize_at_entry(&mut self, variable: &'a Variable, region: Region) -> Result<()> {
        let Some(values) = &variable.initializer else {
            let name = self.text.name(variable.name);
            return Err(self
                .text
                .error(variable.at, format!("`{name}` is declared but never defined")));
        };
        // The code may branch, so it gets blocks of its own between the entry block and the body.
        let (resume, start) = (self.builder.current_block(), self.builder.new_block());
        self.builder.switch_to(start);
        let place = self.place_of(VariableStorage::Region(region));
        self.initialize(&place, variable.ty, values)?;
        let after = std::mem::replace(
            &mut self.builder.function.blocks[self.prologue].terminator,
            ir::Terminator::Jump(start),
        );
        self.prologue = self.builder.current_block();
        self.builder.terminate(after);
        self.builder.switch_to(resume);
        Ok(())
    }

    pub(super) fn declare(&mut self, id: VariableId) -> Result<()> {
        let variable = &self.program.variables[id];
        if variable.qualifiers.space != AddressSpace::Private {
            return Ok(());
        }
        let home = self.home(id)?;
        match (home, &variable.initializer) {
            (VariableStorage::Region(region), _)
                if matches!(
                    self.builder.function.regions[region].kind,
                    RegionKind::Constant(_)
                ) => {}
            (VariableStorage::Region(_), None) => {}
            // So that no value seems to live on from a loop's last iteration.
            (VariableStorage::Variable(held), None) => {
                let undefined = self.builder.undefined(ir_type(variable.ty));
                self.builder.set(held, undefined);
            }
            (_, Some(values)) => {
                self.builder.span = self.text.span(variable.at);
                let place = self.place_of(home);
                self.initialize(&place, variable.ty, values)?;
            }
        }
        Ok(())
    }

    fn initialize(&mut self, place: &Lvalue, ty: Type, values: &'a Initializer) -> Result<()> {
        let types = &self.program.types;
        // How far the values reach without a gap.
        let covered =
            values.iter().fold(
                0,
                |end, (offset, value)| {
                    if *offset == end { end + types.stride(value.ty) } else { end }
                },
            );
        if covered < types.stride(ty) {
            match place {
                Lvalue::Memory(memory) => self.copy(*memory, None, ty)?,
                _ => {
                    let zero = self.builder.constant(ir_type(ty), 0);
                    self.write(place, ty, zero)?;
                }
            }
        }
        for (offset, expression) in values {
            let value = self.value(expression)?;
            let part = match place {
                Lvalue::Memory(memory) => {
                    let alignment = types.alignment(expression.ty);
                    let is_packed = offset % alignment != 0 || types.alignment(ty) < alignment;
                    Lvalue::Memory(Addressed { is_packed, ..self.part(*memory, *offset) })
                }
                whole => whole.clone(),
            };
            self.write(&part, expression.ty, value)?;
        }
        Ok(())
    }

    /// Copies an object, or with no source zeroes it. A small one goes member by member, each in its
    /// own type, so that it can live in registers and its pointers stay pointers.
    pub(super) fn copy(&mut self, to: Addressed, from: Option<Addressed>, ty: Type) -> Result<()> {
        let types = &self.program.types;
        let bytes = types.stride(ty);
        self.spend(1)?;
        match ty {
            _ if bytes == 0 => Ok(()),
            Type::Array(_) | Type::Record(_) if bytes > SMALL_BYTES && !types.holds_pointer(ty) => {
                self.copy_bytes(to, from, ty)
            }
            Type::Array(id) => {
                let offsets = (0..bytes).step_by(types.stride(types[id].of) as usize);
                offsets
                    .into_iter()
                    .try_for_each(|offset| self.copy_part(to, from, offset, types[id].of))
            }
            Type::Record(id) => {
                if types[id].is_union {
                    self.copy_bytes(to, from, ty)?;
                }
                let within = |whole: Addressed| Addressed {
                    is_packed: whole.is_packed || self.is_packed(ty),
                    ..whole
                };
                let (to, from) = (within(to), from.map(within));
                self.spend(types.fields(id).len())?;
                let mut fields = types
                    .fields(id)
                    .iter()
                    .filter(|field| !types[id].is_union || types.holds_pointer(field.ty));
                fields.try_for_each(|field| self.copy_part(to, from, field.offset, field.ty))
            }
            _ => {
                let value = match from {
                    Some(from) => self.load(from, ty),
                    None => self.builder.constant(ir_type(ty), 0),
                };
                self.store(to, ty, value);
                Ok(())
            }
        }
    }

    fn copy_part(
        &mut self,
        to: Addressed,
        from: Option<Addressed>,
        offset: u32,
        ty: Type,
    ) -> Result<()> {
        let (to, from) = (self.part(to, offset), from.map(|from| self.part(from, offset)));
        self.copy(to, from, ty)
    }

    /// In the widest integers that the type's alignment allows.
    fn copy_bytes(&mut self, to: Addressed, from: Option<Addressed>, ty: Type) -> Result<()> {
        let (bytes, width) =
            (self.program.types.stride(ty), self.program.types.alignment(ty).min(4));
        let unit = Type::scalar(Scalar::integer(width, false));
        if bytes <= SMALL_BYTES {
            return (0..bytes)
                .step_by(width as usize)
                .try_for_each(|offset| self.copy_part(to, from, offset, unit));
        }
        let bounds = [0, bytes, width].map(|bound| self.builder.int(bound as i32));
        self.counted_loop(bounds, |lowerer, offset| {
            let mut part = |whole: Addressed| Addressed {
                pointer: lowerer.builder.pointer_add(whole.pointer, offset),
                ..whole
            };
            let (to, from) = (part(to), from.map(part));
            lowerer.copy(to, from, unit)
        })
    }
}
