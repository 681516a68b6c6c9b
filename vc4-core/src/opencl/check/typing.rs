//! Turns specifiers and declarators into types, and lays out structs and unions.

use super::{Checker, NameMeaning};
use crate::opencl::ast::{self, Attribute, BaseType, Derivation, Name, Operand};
use crate::opencl::token::TokenRange;
use crate::opencl::types::{AddressSpace, Field, Layout, Number, Qualifiers, Scalar, Type};
use crate::opencl::{fold, limits};

/// What `aligned` with no argument gives, as in clang.
const DEFAULT_ALIGNMENT: u32 = 16;
const MAX_ALIGNMENT: i128 = 1 << 16;

/// A type with the qualifiers that were written on it.
#[derive(Clone, Copy)]
pub struct DeclaredType {
    pub ty: Type,
    pub written: ast::Qualifiers,
    /// From an `aligned` attribute, or 1.
    alignment: u32,
}

impl DeclaredType {
    fn plain(ty: Type) -> DeclaredType {
        DeclaredType { ty, written: ast::Qualifiers::default(), alignment: 1 }
    }

    pub fn qualifiers(self) -> Qualifiers {
        let ast::Qualifiers { space, is_const, is_volatile, .. } = self.written;
        Qualifiers { space: space.unwrap_or(AddressSpace::Private), is_const, is_volatile }
    }
}

fn is_packed(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| matches!(attribute, Attribute::Packed))
}

impl Checker<'_> {
    pub(super) fn type_name(&mut self, name: &ast::TypeName) -> DeclaredType {
        let base = self.base_type(&name.specifiers, false);
        self.declared(base, &name.declarator)
    }

    /// An array parameter is a pointer, whatever its length.
    pub(super) fn parameter_type(&mut self, parameter: &ast::TypeName) -> DeclaredType {
        let base = self.base_type(&parameter.specifiers, false);
        let element = match &parameter.declarator.derivations[..] {
            [inner @ .., Derivation::Array(_)] => self.derive(base, inner, parameter.declarator.at),
            _ => match self.declared(base, &parameter.declarator) {
                array @ DeclaredType { ty: Type::Array(id), .. } => {
                    DeclaredType { ty: self.program.types[id].of, ..array }
                }
                other => return other,
            },
        };
        self.derive(
            element,
            &[Derivation::Pointer(ast::Qualifiers::default())],
            parameter.declarator.at,
        )
    }

    /// `stands_alone` is for `struct tag;`, which declares a new tag.
    pub(super) fn base_type(
        &mut self,
        specifiers: &ast::Specifiers,
        stands_alone: bool,
    ) -> DeclaredType {
        let mut base = match &specifiers.base {
            BaseType::Known(ty) => DeclaredType::plain(*ty),
            BaseType::Typedef(name) => match self.names.get(name.symbol) {
                Some(NameMeaning::Typedef(declared)) => declared,
                _ => DeclaredType::plain(self.undeclared(*name, "type").ty),
            },
            BaseType::Record(record) => {
                DeclaredType::plain(self.record(record, stands_alone, specifiers.at))
            }
            BaseType::Enum(tag, constants) => {
                DeclaredType::plain(self.enumeration(*tag, constants.as_deref()))
            }
            BaseType::TypeOf(operand) => DeclaredType::plain(self.operand_type(operand)),
        };
        let (own, added) = (&mut base.written, specifiers.qualifiers);
        own.is_const |= added.is_const;
        own.is_volatile |= added.is_volatile;
        if let Some(space) = added.space
            && own.space.replace(space).is_some_and(|other| other != space)
        {
            self.error(specifiers.at, "a type can be in only one address space");
        }
        self.with_attributes(base, &specifiers.attributes)
    }

    pub(super) fn operand_type(&mut self, operand: &Operand) -> Type {
        match operand {
            Operand::Type(name) => self.type_name(name).ty,
            Operand::Value(value) => self.expression(value).ty,
        }
    }

    pub(super) fn declared(
        &mut self,
        base: DeclaredType,
        declarator: &ast::Declarator,
    ) -> DeclaredType {
        let derived = self.derive(base, &declarator.derivations, declarator.at);
        self.with_attributes(derived, &declarator.attributes)
    }

    fn with_attributes(
        &mut self,
        mut declared: DeclaredType,
        attributes: &[Attribute],
    ) -> DeclaredType {
        for attribute in attributes {
            match attribute {
                Attribute::Aligned(None) => {
                    declared.alignment = declared.alignment.max(DEFAULT_ALIGNMENT)
                }
                Attribute::Aligned(Some(bytes)) => match self.integer_constant(bytes) {
                    Some(bytes @ 1..=MAX_ALIGNMENT) if bytes.count_ones() == 1 => {
                        declared.alignment = declared.alignment.max(bytes as u32);
                    }
                    Some(_) => drop(self.error(
                        bytes.at,
                        format!("an alignment is a power of two up to {MAX_ALIGNMENT}"),
                    )),
                    None => {}
                },
                Attribute::VectorOf(count) => {
                    declared.ty = match (declared.ty, self.integer_constant(count)) {
                        (
                            Type::Number(Number { scalar, components: 1 }),
                            Some(components @ (2 | 3 | 4 | 8 | 16)),
                        ) if scalar != Scalar::Bool => {
                            Type::Number(Number { scalar, components: components as u8 })
                        }
                        _ => self.error(count.at, "a vector is 2, 3, 4, 8 or 16 numbers").ty,
                    };
                }
                _ => {}
            }
        }
        declared
    }

    pub(super) fn derive(
        &mut self,
        mut declared: DeclaredType,
        derivations: &[Derivation],
        at: TokenRange,
    ) -> DeclaredType {
        for derivation in derivations {
            declared = match derivation {
                _ if declared.ty == Type::Error => break,
                Derivation::Pointer(written) => {
                    let ty = self.program.types.pointer(declared.ty, declared.qualifiers());
                    DeclaredType { ty, written: *written, alignment: 1 }
                }
                Derivation::Array(None) => {
                    DeclaredType { ty: self.array_type(declared.ty, None, at), ..declared }
                }
                Derivation::Array(Some(length)) => match self.integer_constant(length) {
                    Some(count) => DeclaredType {
                        ty: self.array_type(declared.ty, Some(count), length.at),
                        ..declared
                    },
                    None => DeclaredType { ty: Type::Error, ..declared },
                },
                Derivation::Function(_) => {
                    DeclaredType::plain(self.error(at, "OpenCL C has no function pointers").ty)
                }
            };
            if self.program.types.depth(declared.ty) > limits::TYPE_DEPTH {
                declared.ty = self.too_deep(at);
            }
        }
        declared
    }

    fn too_deep(&mut self, at: TokenRange) -> Type {
        self.error(at, format!("this type nests past the limit of {} levels", limits::TYPE_DEPTH))
            .ty
    }

    pub(super) fn too_large(&mut self, at: TokenRange) -> Type {
        self.error(
            at,
            format!("this is larger than the limit of {} MiB", limits::OBJECT_BYTES >> 20),
        )
        .ty
    }

    pub(super) fn array_type(
        &mut self,
        element: Type,
        length: Option<i128>,
        at: TokenRange,
    ) -> Type {
        if self.complete(element, at) == Type::Error {
            return Type::Error;
        }
        match length {
            Some(..0) => self.error(at, "an array's length cannot be negative").ty,
            Some(length)
                if length * i128::from(self.program.types.stride(element).max(1))
                    > limits::OBJECT_BYTES.into() =>
            {
                self.too_large(at)
            }
            _ => self.program.types.array(element, length.map(|length| length as u32)),
        }
    }

    /// The type, if its size is known.
    pub(super) fn complete(&mut self, ty: Type, at: TokenRange) -> Type {
        match self.program.types.size(ty) {
            Some(_) => ty,
            None => self.error(at, format!("the size of `{}` is not known", self.show(ty))).ty,
        }
    }

    pub(super) fn integer_constant(&mut self, expression: &ast::Expr) -> Option<i128> {
        let value = self.value(expression);
        match (value.ty.number(), value.constant()) {
            _ if !value.ty.is_integer() => self.wrong_type(&value, "this must be an integer"),
            (Some(number), Some(&[bits])) => {
                return Some(if number.scalar.is_signed() {
                    (bits as i64).into()
                } else {
                    bits.into()
                });
            }
            _ => self.error(value.at, "this must be a constant, known when the kernel is compiled"),
        };
        None
    }

    fn record(&mut self, record: &ast::Record, stands_alone: bool, at: TokenRange) -> Type {
        let keyword = if record.is_union { "union" } else { "struct" };
        let known = record.tag.and_then(|tag| match record.members.is_some() || stands_alone {
            true => self.tags.get_in_innermost(tag.symbol),
            false => self.tags.get(tag.symbol),
        });
        let id = match known {
            Some(Type::Record(id)) if self.program.types[id].is_union == record.is_union => id,
            Some(_) => return self.error(at, format!("this tag is not a `{keyword}`'s")).ty,
            None => {
                let name = record.tag.map(|tag| format!("{keyword} {}", self.name(tag.symbol)));
                let id = self.program.types.record(name, record.is_union);
                if let Some(tag) = record.tag {
                    self.tags.declare(tag.symbol, Type::Record(id));
                }
                id
            }
        };
        if let Some(members) = &record.members {
            let layout = self.layout(record, members, at);
            if self.program.types[id].layout.is_some() {
                let at = record.tag.map_or(at, |tag| tag.at);
                return self
                    .error(at, format!("`{}` is defined twice", self.show(Type::Record(id))))
                    .ty;
            }
            self.program.types[id].layout = Some(layout);
        }
        Type::Record(id)
    }

    fn layout(
        &mut self,
        record: &ast::Record,
        members: &[ast::Declaration],
        at: TokenRange,
    ) -> Layout {
        let alignment =
            self.with_attributes(DeclaredType::plain(Type::Void), &record.attributes).alignment;
        let mut layout = Layout { alignment, ..Layout::default() };
        for member in members {
            let base = self.base_type(&member.specifiers, false);
            let packs = is_packed(&record.attributes) || is_packed(&member.specifiers.attributes);
            let is_anonymous =
                matches!(&member.specifiers.base, BaseType::Record(inner) if inner.tag.is_none());
            if member.declarators.is_empty() && is_anonymous {
                self.add_field(&mut layout, record, None, base, packs, member.specifiers.at);
            }
            for (declarator, initializer) in &member.declarators {
                if initializer.is_some() {
                    self.error(declarator.at, "a member cannot have an initialiser");
                }
                let (declared, packs) =
                    (self.declared(base, declarator), packs || is_packed(&declarator.attributes));
                self.add_field(
                    &mut layout,
                    record,
                    declarator.name,
                    declared,
                    packs,
                    declarator.at,
                );
            }
        }
        layout.bytes = layout.bytes.next_multiple_of(layout.alignment);
        if layout.bytes > limits::OBJECT_BYTES {
            self.too_large(at);
        }
        layout
    }

    fn add_field(
        &mut self,
        layout: &mut Layout,
        record: &ast::Record,
        name: Option<Name>,
        declared: DeclaredType,
        packs: bool,
        at: TokenRange,
    ) {
        let mut ty = match declared.ty {
            // A flexible array member.
            Type::Array(id) if self.program.types[id].length.is_none() => {
                self.program.types.array(self.program.types[id].of, Some(0))
            }
            other => self.complete(other, at),
        };
        if self.program.types.depth(ty) >= limits::TYPE_DEPTH {
            ty = self.too_deep(at);
        }
        if declared.qualifiers().space != AddressSpace::Private {
            self.error(at, "a member cannot have an address space of its own");
        }
        let types = &self.program.types;
        let alignment = declared.alignment.max(if packs { 1 } else { types.alignment(ty) });
        let offset = if record.is_union { 0 } else { layout.bytes.next_multiple_of(alignment) };
        layout.bytes = layout.bytes.max(offset + types.stride(ty)).min(limits::OBJECT_BYTES + 1);
        layout.alignment = layout.alignment.max(alignment);
        layout.depth = layout.depth.max(types.depth(ty) + 1);
        layout.holds_pointer |= types.holds_pointer(ty);
        layout.is_packed |= packs;

        let inner = match ty {
            Type::Record(id) if name.is_none() => types[id].layout.as_ref(),
            _ => None,
        };
        let names = inner.iter().flat_map(|inner| inner.field_by_name.keys().copied());
        let repeats = (names.chain(name.map(|name| name.symbol)))
            .filter(|&name| layout.field_by_name.insert(name, layout.fields.len()).is_some())
            .count();
        if repeats > 0 {
            self.error(at, "this repeats the name of another member");
        }
        layout.fields.push(Field {
            name: name.map(|name| name.symbol),
            ty,
            is_const: declared.written.is_const,
            offset,
        });
    }

    /// As in clang, the type is unsigned unless a constant is negative.
    fn enumeration(
        &mut self,
        tag: Option<Name>,
        constants: Option<&[(Name, Option<ast::Expr>)]>,
    ) -> Type {
        let Some(constants) = constants else {
            let known = tag.and_then(|tag| self.tags.get(tag.symbol)).filter(|ty| ty.is_integer());
            return known
                .or_else(|| tag.map(|tag| self.undeclared(tag, "enum").ty))
                .unwrap_or(Type::Error);
        };
        let (mut next, mut least, mut greatest) = (0, 0, 0);
        let holding = |candidates: &[Scalar], least, greatest| {
            let holds = |scalar: &&Scalar| {
                scalar.integer_type().least() <= least
                    && greatest <= scalar.integer_type().greatest()
            };
            *candidates.iter().find(holds).unwrap_or(&Scalar::ULong)
        };
        for (name, written) in constants {
            let value =
                written.as_ref().and_then(|written| self.integer_constant(written)).unwrap_or(next);
            let scalar = holding(&[Scalar::Int, Scalar::UInt, Scalar::Long], value, value);
            self.declare(*name, NameMeaning::Enumerator(scalar, fold::wrap(scalar, value as u64)));
            (next, least, greatest) = (value + 1, value.min(least), value.max(greatest));
        }
        let ty = Type::scalar(holding(
            &[Scalar::UInt, Scalar::Int, Scalar::ULong, Scalar::Long],
            least,
            greatest,
        ));
        if let Some(tag) = tag {
            self.tags.declare(tag.symbol, ty);
        }
        ty
    }
}
