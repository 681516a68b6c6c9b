//! Checks expressions: names, literals and the ways to designate an object.

use super::convert::{constant, convert};
use super::{Checker, NameMeaning};
use crate::diagnostic::Diagnostic;
use crate::opencl::ast::{self, Name, Prefix, TypeQuery};
use crate::opencl::builtin;
use crate::opencl::token::{Symbol, TokenRange};
use crate::opencl::tree::{Expr, ExprKind, VariableId};
use crate::opencl::types::{AddressSpace, Number, Qualifiers, RecordId, Scalar, Type};

impl Checker<'_> {
    /// An expression whose value is used: an array becomes a pointer, and a named constant its value.
    pub(super) fn value(&mut self, written: &ast::Expr) -> Expr {
        let expression = self.expression(written);
        self.read(expression)
    }

    pub(super) fn read(&mut self, expression: Expr) -> Expr {
        match expression.ty {
            Type::Array(id) => {
                let (element, qualifiers) = (self.program.types[id].of, expression.object);
                let pointer =
                    self.program.types.pointer(element, qualifiers.unwrap_or(Qualifiers::PRIVATE));
                self.address(expression, pointer)
            }
            Type::Number(number) if number.scalar == Scalar::Half => {
                self.half_is_unsupported(expression.at)
            }
            _ => match self.known_components(&expression) {
                Some(components) => {
                    Expr::new(ExprKind::Constant(components), expression.ty, expression.at)
                }
                None => Expr { object: None, ..expression },
            },
        }
    }

    fn known_components(&self, expression: &Expr) -> Option<Vec<u64>> {
        match &expression.kind {
            ExprKind::Constant(components) => Some(components.clone()),
            ExprKind::Swizzle(vector, picked) => {
                let components = self.known_components(vector)?;
                picked
                    .iter()
                    .map(|&component| components.get(usize::from(component)).copied())
                    .collect()
            }
            ExprKind::Variable(id) | ExprKind::Literal(id) if expression.ty.number().is_some() => {
                let variable = &self.program.variables[*id];
                match variable.initializer.as_deref()? {
                    [(_, value)]
                        if variable.qualifiers.is_read_only() || variable.name == Symbol::EMPTY =>
                    {
                        value.constant().map(<[u64]>::to_vec)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// A value that is tested against zero.
    pub(super) fn condition(&mut self, written: &ast::Expr) -> Expr {
        let value = self.value(written);
        self.testable(value)
    }

    pub(super) fn testable(&mut self, value: Expr) -> Expr {
        match value.ty {
            Type::Number(Number { components: 1, .. }) | Type::Pointer(_) => value,
            Type::Number(vector) => {
                let message = format!("a condition must be a scalar, not `{vector}`");
                self.error_with_help(value.at, message, "reduce it with `any` or `all`")
            }
            _ => self.wrong_type(&value, "a condition must be a scalar"),
        }
    }

    pub(super) fn expression(&mut self, written: &ast::Expr) -> Expr {
        use ast::ExprKind as Written;
        let at = written.at;
        match &written.kind {
            Written::Name(symbol) => self.named(Name { symbol: *symbol, at }),
            Written::Number(scalar, bits) => constant((*scalar).into(), *bits, at),
            Written::String(bytes) => self.string(bytes, at),
            Written::Prefix(Prefix::Address, operand) => self.address_of(operand, at),
            Written::Prefix(operator, operand) => self.prefix(*operator, operand, at),
            Written::Step(operator, target, is_postfix) => {
                self.step_by_one(*operator, target, *is_postfix, at)
            }
            Written::Infix(operator, left, right) => self.infix(*operator, left, right, at),
            Written::Assign(operator, target, value) => self.assign(*operator, target, value, at),
            Written::Conditional(operands) => self.conditional(operands, at),
            Written::Comma(first, second) => self.comma(first, second, at),
            Written::Call(name, arguments) => self.call(*name, arguments, at),
            Written::Index(base, index) => self.index(base, index, at),
            Written::Member(base, name) => self.member(base, *name, at),
            Written::Cast(ty, value) => self.written_cast(ty, std::slice::from_ref(value), at),
            Written::VectorLiteral(ty, parts) => self.written_cast(ty, parts, at),
            Written::CompoundLiteral(ty, initializer) => self.compound_literal(ty, initializer, at),
            Written::Block(statements) => self.block_expression(statements, at),
            Written::Measure(measure, operand) => self.measure(*measure, operand, at),
        }
    }

    fn variable_use(
        &self,
        kind: fn(VariableId) -> ExprKind,
        id: VariableId,
        at: TokenRange,
    ) -> Expr {
        let variable = &self.program.variables[id];
        Expr { kind: kind(id), ty: variable.ty, object: Some(variable.qualifiers), at }
    }

    fn named(&mut self, name: Name) -> Expr {
        let spelled = self.name(name.symbol);
        match self.names.get(name.symbol) {
            Some(NameMeaning::Variable(id)) => self.variable_use(ExprKind::Variable, id, name.at),
            Some(NameMeaning::Enumerator(scalar, bits)) => constant(scalar.into(), bits, name.at),
            Some(NameMeaning::Function) => {
                self.error(name.at, format!("the function `{spelled}` can only be called"))
            }
            Some(NameMeaning::Typedef(_)) => {
                self.error(name.at, format!("`{spelled}` is a type, not a value"))
            }
            None if spelled == "__func__" => {
                let function = self.current_function().map_or("", |name| self.name(name));
                self.string(&[function.as_bytes(), &[0]].concat(), name.at)
            }
            None => self.undeclared(name, "name"),
        }
    }

    pub(super) fn undeclared(&mut self, name: Name, what: &str) -> Expr {
        let spelled = self.name(name.symbol);
        if self.doubtful.contains(&name.symbol)
            || self.report.is_full()
            || !self.undeclared.insert(name.symbol)
        {
            return Expr::error(name.at);
        }
        if let Some(help) = builtin::unsupported(spelled) {
            return self.error_with_help(name.at, format!("`{spelled}` is not supported"), help);
        }
        let mut known = self.names.names().map(|known| self.name(known));
        let help = known
            .find(|known| is_one_slip_apart(known, spelled))
            .map(|near| format!("did you mean `{near}`?"));
        self.report.add(Diagnostic {
            help,
            ..self.text.error(name.at, format!("unknown {what} `{spelled}`"))
        });
        Expr::error(name.at)
    }

    fn string(&mut self, bytes: &[u8], at: TokenRange) -> Expr {
        let ty = self.array_type(Type::scalar(Scalar::Char), Some(bytes.len() as i128), at);
        let id = self.new_variable(Symbol::EMPTY, ty, Qualifiers::CONSTANT, at);
        let characters = bytes.iter().map(|&byte| constant(Scalar::Char.into(), byte.into(), at));
        self.program.variables[id].initializer = Some((0..).zip(characters).collect());
        self.variable_use(ExprKind::Variable, id, at)
    }

    fn compound_literal(
        &mut self,
        ty: &ast::TypeName,
        initializer: &ast::Initializer,
        at: TokenRange,
    ) -> Expr {
        let declared = self.type_name(ty);
        let id = self.new_variable(Symbol::EMPTY, declared.ty, declared.qualifiers(), at);
        self.initialize(
            id,
            declared.ty,
            initializer,
            declared.qualifiers().space == AddressSpace::Constant,
        );
        let ty = self.object_type(self.program.variables[id].ty, at);
        Expr { ty, ..self.variable_use(ExprKind::Literal, id, at) }
    }

    fn written_cast(&mut self, ty: &ast::TypeName, parts: &[ast::Expr], at: TokenRange) -> Expr {
        let ty = self.type_name(ty).ty;
        let mut parts: Vec<Expr> = parts.iter().map(|part| self.value(part)).collect();
        match ty {
            Type::Number(number) => self.vector(number, parts, at),
            _ if parts.len() == 1 => self.cast(parts.remove(0), ty, at),
            Type::Error => Expr::error(at),
            _ => self.error(at, format!("`{}` is not a vector", self.show(ty))),
        }
    }

    fn comma(&mut self, first: &ast::Expr, second: &ast::Expr, at: TokenRange) -> Expr {
        let (first, second) = (self.value(first), self.value(second));
        let ty = second.ty;
        Expr::new(ExprKind::Comma(Box::new(first), Box::new(second)), ty, at)
    }

    fn measure(&mut self, measure: TypeQuery, operand: &ast::Operand, at: TokenRange) -> Expr {
        let ty = self.operand_type(operand);
        match (measure, self.complete(ty, at)) {
            (_, Type::Error) => Expr::error(at),
            (TypeQuery::Size, _) => {
                constant(Scalar::SIZE_T.into(), self.program.types.stride(ty).into(), at)
            }
            (TypeQuery::Alignment, _) => {
                constant(Scalar::SIZE_T.into(), self.program.types.alignment(ty).into(), at)
            }
            (_, Type::Number(number)) => {
                constant(Scalar::Int.into(), number.components.next_power_of_two().into(), at)
            }
            _ => self.error(at, "`vec_step` needs a scalar or a vector"),
        }
    }

    /// The variable that an lvalue is part of, if it is not reached through a pointer.
    pub(super) fn root(mut place: &Expr) -> Option<VariableId> {
        loop {
            match &place.kind {
                ExprKind::Variable(id) | ExprKind::Literal(id) => return Some(*id),
                ExprKind::Member(base, _)
                | ExprKind::Element(base, _)
                | ExprKind::Swizzle(base, _) => place = base,
                _ => return None,
            }
        }
    }

    fn address_of(&mut self, operand: &ast::Expr, at: TokenRange) -> Expr {
        let place = Expr { at, ..self.expression(operand) };
        match (&place.kind, place.object) {
            _ if place.ty == Type::Error => place,
            (ExprKind::Swizzle(vector, _) | ExprKind::Element(vector, _), _)
                if !vector.ty.is_aggregate() =>
            {
                self.error(at, "a vector's components have no address")
            }
            (_, None) => self.error(at, "this value is not in memory, so it has no address"),
            (_, Some(qualifiers)) => {
                let pointer = self.program.types.pointer(place.ty, qualifiers);
                self.address(place, pointer)
            }
        }
    }

    fn address(&mut self, place: Expr, pointer: Type) -> Expr {
        if let Some(id) = Self::root(&place) {
            self.program.variables[id].is_address_taken = true;
        }
        let at = place.at;
        let kind = match offset_from_null(&place) {
            Some(offset) => ExprKind::Constant(vec![offset.into()]),
            None => ExprKind::Address(Box::new(place)),
        };
        Expr::new(kind, pointer, at)
    }

    pub(super) fn dereference(&mut self, pointer: Expr, at: TokenRange) -> Expr {
        let Some(target) = self.program.types.pointee(pointer.ty) else {
            return self.wrong_type(&pointer, "`*` and `->` need a pointer");
        };
        let ty = if matches!(target.of, Type::Array(_)) {
            target.of
        } else {
            self.complete(target.of, at)
        };
        Expr {
            kind: ExprKind::Dereference(Box::new(pointer)),
            ty,
            object: Some(target.qualifiers),
            at,
        }
    }

    fn index(&mut self, base: &ast::Expr, index: &ast::Expr, at: TokenRange) -> Expr {
        let (mut base, mut index) = (self.expression(base), self.value(index));
        if base.ty.is_integer() && index.ty.is_pointer() {
            (base, index) = (index, self.read(base));
        }
        if !index.ty.is_integer() {
            return self.wrong_type(&index, "an index must be an integer");
        }
        let ty = match base.ty {
            Type::Array(id) => self.program.types[id].of,
            Type::Number(vector) if vector.components > 1 => Type::scalar(vector.scalar),
            Type::Pointer(_) => {
                let pointer = self.read(base);
                let element = self.offset(pointer, index, 1, at);
                return self.dereference(element, at);
            }
            _ => return self.wrong_type(&base, "`[]` needs an array or a pointer"),
        };
        let object = base.object;
        Expr {
            kind: ExprKind::Element(Box::new(base), Box::new(convert(index, Type::INT))),
            ty,
            object,
            at,
        }
    }

    fn member(&mut self, base: &ast::Expr, name: Name, at: TokenRange) -> Expr {
        let mut place = self.expression(base);
        match place.ty {
            Type::Number(vector) if vector.components > 1 => self.swizzle(place, vector, name, at),
            Type::Record(id) => {
                let Some(path) = self.member_path(id, name) else { return Expr::error(at) };
                for index in path {
                    let Type::Record(id) = place.ty else { break };
                    let field = self.program.types.fields(id)[index as usize];
                    let object = place.object.map(|whole| Qualifiers {
                        is_const: whole.is_const || field.is_const,
                        ..whole
                    });
                    place = Expr {
                        kind: ExprKind::Member(Box::new(place), field.offset),
                        ty: field.ty,
                        object,
                        at,
                    };
                }
                place
            }
            Type::Pointer(_) => {
                let message =
                    format!("`{}` is a pointer, which has no members", self.show(place.ty));
                self.error_with_help(at, message, "use `->`")
            }
            _ => self.wrong_type(&place, "a member needs a struct, a union or a vector"),
        }
    }

    /// The indices of the fields that lead to a member; several if it is in an anonymous one.
    pub(super) fn member_path(&mut self, record: RecordId, name: Name) -> Option<Vec<u32>> {
        let (mut path, mut ty) = (Vec::new(), Type::Record(record));
        while let Type::Record(id) = ty
            && let Some(layout) = &self.program.types[id].layout
            && let Some(&index) = layout.field_by_name.get(&name.symbol)
        {
            path.push(index as u32);
            if layout.fields[index].name.is_some() {
                return Some(path);
            }
            ty = layout.fields[index].ty;
        }
        self.error(
            name.at,
            format!("`{}` has no member `{}`", self.show(ty), self.name(name.symbol)),
        );
        None
    }

    fn swizzle(&mut self, base: Expr, vector: Number, name: Name, at: TokenRange) -> Expr {
        let spelled = self.name(name.symbol);
        let Some(components) = swizzle_components(spelled, vector.components) else {
            return self.error(name.at, format!("`{vector}` has no component `{spelled}`"));
        };
        let (ty, object) =
            (Type::Number(Number { components: components.len() as u8, ..vector }), base.object);
        Expr { kind: ExprKind::Swizzle(Box::new(base), components), ty, object, at }
    }
}

fn swizzle_components(name: &str, components: u8) -> Option<Vec<u8>> {
    let half = components.div_ceil(2);
    let letters = |alphabet: &str, letters: &str| -> Option<Vec<u8>> {
        let component = |letter| {
            alphabet
                .find(letter)
                .map(|component| component as u8)
                .filter(|&component| component < components)
        };
        letters.chars().map(component).collect()
    };
    let picked = match name {
        "lo" => (0..half).collect(),
        "hi" => (half..2 * half).collect(),
        "even" => (0..half).map(|i| 2 * i).collect(),
        "odd" => (0..half).map(|i| 2 * i + 1).collect(),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => letters("0123456789abcdef", &digits.to_ascii_lowercase())?,
            None => letters("xyzw", name).or_else(|| letters("rgba", name))?,
        },
    };
    matches!(picked.len(), 1 | 2 | 3 | 4 | 8 | 16).then_some(picked)
}

/// The address of `((T *)0)->member`, which is how `offsetof` is written.
fn offset_from_null(place: &Expr) -> Option<u32> {
    match &place.kind {
        ExprKind::Dereference(pointer) => Some(pointer.constant()?[0] as u32),
        ExprKind::Member(base, offset) => offset_from_null(base)?.checked_add(*offset),
        _ => None,
    }
}

/// Whether two names differ by case, or by one character added, changed or moved.
fn is_one_slip_apart(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let prefix = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let suffix =
        a[prefix..].iter().rev().zip(b[prefix..].iter().rev()).take_while(|(a, b)| a == b).count();
    let is_slip = match (&a[prefix..a.len() - suffix], &b[prefix..b.len() - suffix]) {
        ([], [_]) | ([_], [] | [_]) => true,
        ([w, x], [y, z]) => (w, x) == (z, y),
        _ => false,
    };
    a != b && (a.eq_ignore_ascii_case(b) || is_slip && a.len() > 2 && b.len() > 2)
}
