//! Flattens initialisers, with their designators and elided braces (C99 6.7.8).

use std::collections::BTreeMap;
use std::ops::Range;

use super::Checker;
use crate::opencl::ast::{self, Designator};
use crate::opencl::builtin::Builtin;
use crate::opencl::limits;
use crate::opencl::token::TokenRange;
use crate::opencl::tree::{Expr, ExprKind, Initializer, VariableId};
use crate::opencl::types::{AddressSpace, Scalar, Type};

/// An aggregate that is being filled, and which of its parts comes next.
#[derive(Clone, Copy)]
struct OpenAggregate {
    ty: Type,
    offset: u32,
    next: u32,
}

/// What one list has given values so far.
#[derive(Default)]
struct InitializedParts {
    /// The starts and ends of runs of bytes, none of which overlap.
    bytes: BTreeMap<u32, u32>,
    /// The member of each union, by its offset and its depth in the list.
    members: BTreeMap<(u32, usize), u32>,
}

impl InitializedParts {
    /// Says whether any of the bytes had a value already.
    fn add(&mut self, Range { mut start, mut end }: Range<u32>) -> bool {
        let mut overlaps = false;
        while let Some((&first, &last)) = self.bytes.range(..end).next_back()
            && last > start
        {
            self.bytes.remove(&first);
            (start, end, overlaps) = (start.min(first), end.max(last), true);
        }
        if start < end {
            self.bytes.insert(start, end);
        }
        overlaps
    }
}

impl Checker<'_> {
    /// Also gives an array of unknown length its length.
    pub(super) fn initialize(
        &mut self,
        id: VariableId,
        ty: Type,
        written: &ast::Initializer,
        is_static: bool,
    ) {
        let mut values = Vec::new();
        let length = self.fill(ty, 0, written, &mut values);
        self.program.variables[id].ty = match ty {
            Type::Array(array) if self.program.types[array].length.is_none() => self.array_type(
                self.program.types[array].of,
                Some(length.into()),
                self.program.variables[id].at,
            ),
            _ => ty,
        };
        if is_static
            && let Some((_, value)) = values.iter().find(|(_, value)| !self.is_static(value))
        {
            self.error(value.at, "a `constant` variable's initialiser must be a constant");
        }
        self.program.variables[id].initializer = Some(values);
    }

    /// Returns how many of an array's elements the initialiser reaches.
    fn fill(
        &mut self,
        ty: Type,
        offset: u32,
        written: &ast::Initializer,
        out: &mut Initializer,
    ) -> u32 {
        let (items, at) = match written {
            ast::Initializer::Single(value) => {
                return self.fill_with_string(ty, offset, value, out).unwrap_or_else(|| {
                    let value = self.value(value);
                    out.push((offset, self.coerce(value, ty)));
                    1
                });
            }
            ast::Initializer::List(items, at) => (&items[..], *at),
        };
        match (ty, items) {
            (Type::Error, _) => 1,
            (Type::Number(number), [_, ..]) if number.components > 1 => {
                let part = |(designators, item): &(Vec<Designator>, ast::Initializer)| match item {
                    ast::Initializer::Single(part) if designators.is_empty() => self.value(part),
                    _ => self.error(at, "a vector's initialiser is a plain list of numbers"),
                };
                let parts = items.iter().map(part).collect();
                out.push((offset, self.vector(number, parts, at)));
                1
            }
            (_, [(designators, ast::Initializer::Single(value))])
                if designators.is_empty()
                    && let Some(length) = self.fill_with_string(ty, offset, value, out) =>
            {
                length
            }
            _ if ty.is_aggregate() => self
                .fill_aggregate(OpenAggregate { ty, offset, next: 0 }, items, at, out)
                .unwrap_or(1),
            (_, []) => 1,
            (_, [(designators, only)]) if designators.is_empty() => {
                self.fill(ty, offset, only, out)
            }
            _ => {
                self.error(at, format!("`{}` takes a single value", self.show(ty)));
                1
            }
        }
    }

    /// `None` unless this is a string for an array of characters.
    fn fill_with_string(
        &mut self,
        ty: Type,
        offset: u32,
        value: &ast::Expr,
        out: &mut Initializer,
    ) -> Option<u32> {
        let (Type::Array(id), ast::ExprKind::String(bytes)) = (ty, &value.kind) else {
            return None;
        };
        let array = self.program.types[id];
        let number = array
            .of
            .number()
            .filter(|number| number.bytes() == 1 && number.scalar != Scalar::Bool)?;
        let room = array.length.map_or(bytes.len(), |length| length as usize);
        if bytes.len() - 1 > room {
            self.error(value.at, format!("the string does not fit in `{}`", self.show(ty)));
        }
        for (&byte, offset) in bytes.iter().take(room).zip(offset..) {
            out.push((offset, super::convert::constant(number, byte.into(), value.at)));
        }
        Some(bytes.len() as u32)
    }

    /// Gives each item of a braced list to its part, and returns how many elements the list reaches.
    fn fill_aggregate(
        &mut self,
        whole: OpenAggregate,
        items: &[(Vec<Designator>, ast::Initializer)],
        at: TokenRange,
        out: &mut Initializer,
    ) -> Option<u32> {
        // The whole, and the aggregates within it that have no braces of their own.
        let mut levels = vec![whole];
        let (mut length, mut given) = (0, InitializedParts::default());
        for (designators, item) in items {
            let at = if let ast::Initializer::Single(value) = item { value.at } else { at };
            // Find the next part: the one after the last, or the one that is named.
            if designators.is_empty() {
                while levels.len() > 1 && self.part(levels[levels.len() - 1]).is_none() {
                    levels.pop();
                    self.step(&mut levels);
                }
            } else {
                levels = self.designate(whole, designators, at)?;
            }
            length = length.max(levels[0].next + 1);
            // Go down into that part until the item fits.
            let mut checked: Option<Expr> = None;
            let (part, is_whole) = loop {
                let Some(part) = self.part(levels[levels.len() - 1]) else {
                    self.error(at, format!("too many values for `{}`", self.show(whole.ty)));
                    return None;
                };
                let ast::Initializer::Single(written) = item else {
                    self.fill(part.ty, part.offset, item, out);
                    break (part, false);
                };
                if self.fill_with_string(part.ty, part.offset, written, out).is_some() {
                    break (part, false);
                }
                let value = checked.take().unwrap_or_else(|| self.value(written));
                if !part.ty.is_aggregate() || value.ty == part.ty || value.ty == Type::Error {
                    out.push((part.offset, self.coerce(value, part.ty)));
                    break (part, true);
                }
                checked = Some(value);
                levels.push(part);
            };
            // A list, a string or another member of a union would have to erase the earlier values.
            let size = self.program.types.stride(part.ty);
            let overlaps = given.add(part.offset..part.offset.saturating_add(size));
            let is_union = |level: &OpenAggregate| matches!(level.ty, Type::Record(id) if self.program.types[id].is_union);
            let mut unions = levels.iter().enumerate().filter(|(_, level)| is_union(level));
            let changes_member = unions.any(|(depth, level)| {
                *given.members.entry((level.offset, depth)).or_insert(level.next) != level.next
            });
            if changes_member || (overlaps && !is_whole) {
                self.error(at, "this replaces an earlier initialiser; remove that one");
                return None;
            }
            self.step(&mut levels);
        }
        Some(length)
    }

    /// The level's next part, if it has one.
    fn part(&self, level: OpenAggregate) -> Option<OpenAggregate> {
        let types = &self.program.types;
        let (ty, offset) = match level.ty {
            Type::Array(id) => {
                let stride = types.stride(types[id].of);
                let length = types[id].length.unwrap_or(limits::OBJECT_BYTES / stride.max(1) + 1);
                (level.next < length).then(|| (types[id].of, level.next * stride))?
            }
            Type::Record(id) => {
                types.fields(id).get(level.next as usize).map(|field| (field.ty, field.offset))?
            }
            _ => return None,
        };
        Some(OpenAggregate { ty, offset: level.offset + offset, next: 0 })
    }

    fn step(&self, levels: &mut [OpenAggregate]) {
        if let Some(level) = levels.last_mut() {
            level.next = match level.ty {
                Type::Record(id) if self.program.types[id].is_union => {
                    self.program.types.fields(id).len() as u32
                }
                _ => level.next + 1,
            };
        }
    }

    /// The levels down to the part that the designators name.
    fn designate(
        &mut self,
        whole: OpenAggregate,
        designators: &[Designator],
        at: TokenRange,
    ) -> Option<Vec<OpenAggregate>> {
        let (mut levels, mut level) = (Vec::new(), whole);
        for designator in designators {
            let path = match (designator, level.ty) {
                (Designator::Index(index), Type::Array(_)) => {
                    vec![u32::try_from(self.integer_constant(index)?).unwrap_or(u32::MAX)]
                }
                (Designator::Member(name), Type::Record(id)) => self.member_path(id, *name)?,
                _ => vec![u32::MAX],
            };
            for next in path {
                let Some(part) = self.part(OpenAggregate { next, ..level }) else {
                    self.error(
                        at,
                        format!("the designator names no part of `{}`", self.show(level.ty)),
                    );
                    return None;
                };
                levels.push(OpenAggregate { next, ..level });
                level = part;
            }
        }
        Some(levels)
    }

    /// Whether an expression is the same wherever and whenever it is evaluated.
    fn is_static(&self, value: &Expr) -> bool {
        use ExprKind::*;
        match &value.kind {
            Error | Constant(_) => true,
            Variable(id) => self.program.variables[*id].qualifiers.space == AddressSpace::Constant,
            Literal(id) => self.program.variables[*id]
                .initializer
                .iter()
                .flatten()
                .all(|(_, part)| self.is_static(part)),
            Member(a, _) | Swizzle(a, _) | Address(a) | Convert(a) | Negate(a) => self.is_static(a),
            Element(a, b) | Offset(a, b, _) | Difference(a, b, _) | Binary(_, a, b) => {
                self.is_static(a) && self.is_static(b)
            }
            Collect(parts) => parts.iter().all(|part| self.is_static(part)),
            Builtin(builtin, parts) => {
                is_arithmetic(*builtin) && parts.iter().all(|part| self.is_static(part))
            }
            _ => false,
        }
    }
}

fn is_arithmetic(builtin: Builtin) -> bool {
    use Builtin::*;
    matches!(builtin, Math(_) | Integer(_) | Common(_) | Convert { .. } | Reinterpret)
}
