//! Implicit conversions, casts and vector literals (OpenCL 1.2, sections 6.1.6 and 6.2).

use super::Checker;
use crate::diagnostic::Diagnostic;
use crate::opencl::fold;
use crate::opencl::token::TokenRange;
use crate::opencl::tree::{Expr, ExprKind};
use crate::opencl::types::{Number, Scalar, Type};

/// The same bits in every component.
pub fn constant(number: Number, bits: u64, at: TokenRange) -> Expr {
    let bits = if number.scalar.is_integer() { fold::wrap(number.scalar, bits) } else { bits };
    Expr::new(ExprKind::Constant(vec![bits; number.components.into()]), Type::Number(number), at)
}

/// A conversion that is known to be allowed.
pub fn convert(value: Expr, to: Type) -> Expr {
    if value.ty == to {
        return value;
    }
    let at = value.at;
    let as_number =
        |ty: Type| if ty.is_pointer() { Some(Scalar::SIZE_T.into()) } else { ty.number() };
    let kind = match (value.constant(), as_number(value.ty), as_number(to)) {
        (Some(components), Some(from), Some(to)) => {
            let components = components.iter().cycle().take(to.components.into());
            ExprKind::Constant(
                components.map(|&bits| fold::convert(from.scalar, to.scalar, bits)).collect(),
            )
        }
        _ => ExprKind::Convert(Box::new(value)),
    };
    Expr::new(kind, to, at)
}

pub fn is_null(value: &Expr) -> bool {
    (value.ty.is_integer() || value.ty.is_pointer()) && value.constant() == Some(&[0])
}

impl Checker<'_> {
    /// Whether assignment would convert the value, perhaps with a warning.
    pub(super) fn can_coerce(&self, value: &Expr, to: Type) -> bool {
        let types = &self.program.types;
        match (value.ty, to) {
            (Type::Number(from), Type::Number(to)) => from.components == 1 || from == to,
            (_, Type::Pointer(_) | Type::Event) if is_null(value) => true,
            (Type::Pointer(from), Type::Pointer(to)) => {
                types[from].qualifiers.space == types[to].qualifiers.space
            }
            (Type::Pointer(_), _) => to == Type::scalar(Scalar::Bool),
            (from, _) => from == to,
        }
    }

    /// Converts as assignment does.
    pub(super) fn coerce(&mut self, value: Expr, to: Type) -> Expr {
        if !self.can_coerce(&value, to) {
            return self.mismatch(&value, to);
        }
        let types = &self.program.types;
        if let (Some(from), Some(target)) = (types.pointee(value.ty), types.pointee(to)) {
            let differs = from.of != target.of && from.of != Type::Void && target.of != Type::Void;
            if differs || from.qualifiers.is_const && !target.qualifiers.is_read_only() {
                let message =
                    format!("`{}` becomes `{}` without a cast", self.show(value.ty), self.show(to));
                self.report.add(self.text.warning(value.at, message));
            }
        }
        self.checked_convert(value, to)
    }

    fn checked_convert(&mut self, value: Expr, to: Type) -> Expr {
        match to {
            Type::Number(number) if number.scalar == Scalar::Half => {
                self.half_is_unsupported(value.at)
            }
            _ => convert(value, to),
        }
    }

    fn mismatch(&mut self, value: &Expr, to: Type) -> Expr {
        if value.ty != Type::Error && to != Type::Error {
            let message =
                format!("cannot convert `{}` to `{}`", self.show(value.ty), self.show(to));
            let help = match (value.ty, to) {
                (Type::Number(from), Type::Number(to)) if from.components == to.components => {
                    Some(format!("vectors convert only through a function: `convert_{to}`"))
                }
                (Type::Pointer(_), Type::Pointer(_)) => {
                    Some("a pointer cannot change its address space".into())
                }
                _ => None,
            };
            self.report.add(Diagnostic { help, ..self.text.error(value.at, message) });
        }
        Expr::error(value.at)
    }

    pub(super) fn cast(&mut self, value: Expr, to: Type, at: TokenRange) -> Expr {
        let value = Expr { at, ..value };
        let is_allowed = match (value.ty, to) {
            (_, Type::Void) => true,
            (Type::Pointer(_), other) | (other, Type::Pointer(_)) if other.is_integer() => true,
            _ => self.can_coerce(&value, to),
        };
        if is_allowed { self.checked_convert(value, to) } else { self.mismatch(&value, to) }
    }

    /// A vector of one scalar repeated, or of the components of all the parts.
    pub(super) fn vector(&mut self, vector: Number, mut parts: Vec<Expr>, at: TokenRange) -> Expr {
        if let [_] = parts[..] {
            return self.cast(parts.remove(0), Type::Number(vector), at);
        }
        let mut components = 0;
        let mut convert_part = |part: Expr| {
            let number = part.ty.number().unwrap_or(Scalar::Int.into());
            components += usize::from(number.components);
            self.coerce(part, Type::Number(number.with(vector.scalar)))
        };
        let parts: Vec<Expr> = parts.into_iter().map(&mut convert_part).collect();
        if parts.iter().any(|part| part.ty == Type::Error) {
            return Expr::error(at);
        }
        if components != vector.components.into() {
            return self.error(
                at,
                format!(
                    "`{vector}` has {} components, and this gives {components}",
                    vector.components
                ),
            );
        }
        let kind = match parts.iter().map(Expr::constant).collect::<Option<Vec<_>>>() {
            Some(constants) => ExprKind::Constant(constants.concat()),
            None => ExprKind::Collect(parts),
        };
        Expr::new(kind, Type::Number(vector), at)
    }
}
