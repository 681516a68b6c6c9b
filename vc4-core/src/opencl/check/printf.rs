//! Calls of `printf` (OpenCL 1.2, section 6.12.13), whose format is read as the kernel is compiled.

use std::vec::IntoIter;

use super::Checker;
use super::convert::convert;
use crate::interface::{CStyle, Format, Piece, Shown};
use crate::opencl::token::TokenRange;
use crate::opencl::tree::{Expr, ExprKind};
use crate::opencl::types::{Number, Qualifiers, Scalar, Type};

const VECTOR_SIZES: [(&str, u8); 5] = [("v2", 2), ("v3", 3), ("v4", 4), ("v8", 8), ("v16", 16)];
/// Each with the bytes of its integers. OpenCL lacks `ll` and `z`, but C programmers write them.
const LENGTHS: [(&str, u32); 6] = [("hh", 1), ("hl", 4), ("h", 2), ("ll", 8), ("l", 8), ("z", 4)];

/// What follows a percent sign.
struct Conversion {
    style: CStyle,
    components: u8,
    bytes: Option<u32>,
}

struct PrintfCall {
    format: Format,
    /// The numbers that fill the format so far.
    operands: Vec<Expr>,
    arguments: IntoIter<Expr>,
    at: TokenRange,
}

impl Checker<'_> {
    pub(super) fn printf(&mut self, arguments: Vec<Expr>, at: TokenRange) -> Expr {
        let mut arguments = arguments.into_iter();
        let first = arguments.next();
        let Some(text) = first.as_ref().and_then(|first| self.known_string(first)) else {
            let at = first.map_or(at, |first| first.at);
            return self.error(at, "the format of `printf` must be a constant string");
        };
        let format_at = first.map_or(at, |first| first.at);
        let mut call =
            PrintfCall { format: Format::default(), operands: Vec::new(), arguments, at };
        let text = String::from_utf8_lossy(&text);
        let mut rest = &*text;
        while let Some((before, after)) = rest.split_once('%') {
            call.format.push_text(before);
            if let Some(after) = after.strip_prefix('%') {
                call.format.push_text("%");
                rest = after;
                continue;
            }
            let Some((conversion, after)) = Conversion::parse(after) else {
                let shown: String =
                    after.chars().take_while(char::is_ascii_graphic).take(12).collect();
                let help = "write flags, a width and a precision below 65536, a vector's size, a \
                            length, and one of `diouxXfFeEgGaAcsp`; `%%` is a percent sign";
                return self.error_with_help(
                    format_at,
                    format!("`%{shown}` is no conversion of `printf`"),
                    help,
                );
            };
            if let Err(error) = self.fill_conversion(&mut call, conversion) {
                return *error;
            }
            rest = after;
        }
        call.format.push_text(rest);
        let kind = ExprKind::Printf(call.format, call.operands, call.arguments.collect());
        Expr::new(kind, Type::scalar(Scalar::Int), at)
    }

    /// Gives a conversion the next argument.
    fn fill_conversion(
        &mut self,
        call: &mut PrintfCall,
        conversion: Conversion,
    ) -> Result<(), Box<Expr>> {
        let Conversion { style, components, bytes } = conversion;
        let Some(argument) = call.arguments.next() else {
            return Err(self.error(call.at, "`printf` has more conversions than arguments").into());
        };
        if style.conversion == 's' {
            let at = argument.at;
            let message = "`%s` takes a constant string, or `?:` between two";
            return self
                .fill_string(call, &style, argument)
                .ok_or_else(|| self.error(at, message).into());
        }
        let given = if argument.ty.is_pointer() {
            Some(Scalar::SIZE_T.into())
        } else {
            argument.ty.number()
        };
        let Some(given) = given.filter(|given| given.components == components) else {
            let wanted = if components == 1 {
                "a scalar".into()
            } else {
                format!("a vector of {components}")
            };
            let message =
                format!("this conversion takes {wanted}, not `{}`", self.show(argument.ty));
            let help =
                "a vector's conversion has its size and a length, as in `%v4hlf` or `%v2hhd`";
            return Err(self.error_with_help(argument.at, message, help).into());
        };
        let (scalar, shown) = if "fFeEgGaA".contains(style.conversion) {
            (Scalar::Float, Shown::F32)
        } else {
            let usual = if components == 1 { Scalar::Int } else { given.scalar };
            let scalar =
                Scalar::integer(bytes.unwrap_or(usual.bytes()), "di".contains(style.conversion));
            (scalar, Shown::integer(scalar.bits(), scalar.is_signed()))
        };
        if scalar.is_integer() != given.scalar.is_integer() {
            let message = format!(
                "`%{}` does not suit `{}`, so this is converted first",
                style.conversion,
                self.show(argument.ty)
            );
            self.report.add(self.text.warning(argument.at, message));
        }
        for component in 0..components {
            call.format.push_text(if component == 0 { "" } else { "," });
            call.format.push(Piece::C(shown, style.clone()));
        }
        call.operands.push(convert(argument, Type::Number(Number { scalar, components })));
        Ok(())
    }

    fn fill_string(&self, call: &mut PrintfCall, style: &CStyle, argument: Expr) -> Option<()> {
        let text = |string: &Expr| {
            let padded = style.pad(&self.known_string(string)?);
            Some(Piece::Text(String::from_utf8_lossy(&padded).into()))
        };
        let ExprKind::Conditional(operands) = argument.kind else {
            return text(&argument).map(|text| call.format.push(text));
        };
        let [condition, then, otherwise] = *operands;
        let pieces = [Piece::Choose, text(&otherwise)?, Piece::Or, text(&then)?, Piece::End];
        pieces.into_iter().for_each(|piece| call.format.push(piece));
        call.operands.push(convert(
            convert(condition, Type::scalar(Scalar::Bool)),
            Type::scalar(Scalar::Int),
        ));
        Some(())
    }

    /// The characters that a pointer surely points to, up to the first zero.
    fn known_string(&self, pointer: &Expr) -> Option<Vec<u8>> {
        let (id, is_array) = match &pointer.kind {
            ExprKind::Convert(inner) if inner.ty.is_pointer() => return self.known_string(inner),
            ExprKind::Address(array) if let ExprKind::Variable(id) = array.kind => (id, true),
            &ExprKind::Variable(id) => (id, false),
            _ => return None,
        };
        let variable = &self.program.variables[id];
        let is_fixed =
            variable.qualifiers.is_const || variable.qualifiers.space == Qualifiers::CONSTANT.space;
        let values = variable.initializer.as_ref().filter(|_| is_fixed)?;
        if !is_array {
            // It may be in its own initializer, so only one step is taken.
            let value = values
                .first()
                .filter(|it| !matches!(it.1.kind, ExprKind::Variable(_) | ExprKind::Convert(_)))?;
            return self.known_string(&value.1);
        }
        let character = |(place, (offset, value)): (u32, &(u32, Expr))| {
            let is_next = place == *offset && value.ty.number()?.bytes() == 1;
            Some(*value.constant().filter(|_| is_next)?.first()? as u8)
        };
        (0..).zip(values).map(character).take_while(|&byte| byte != Some(0)).collect()
    }
}

impl Conversion {
    /// The conversion that a text starts with, and what follows it.
    fn parse(text: &str) -> Option<(Self, &str)> {
        let (layout, mut rest) = text.split_at(text.find(|it: char| it.is_ascii_alphabetic())?);
        let components = take(&mut rest, &VECTOR_SIZES).unwrap_or(1);
        let bytes = take(&mut rest, &LENGTHS);
        let (letter, rest) = rest.split_at_checked(1)?;
        let style = CStyle::parse(&[layout, letter].concat())?.0;
        Some((Self { style, components, bytes }, rest))
    }
}

/// Takes the first of some prefixes that a text has off it.
fn take<T: Copy>(text: &mut &str, prefixes: &[(&str, T)]) -> Option<T> {
    let &(prefix, meaning) = prefixes.iter().find(|(prefix, _)| text.starts_with(prefix))?;
    *text = &text[prefix.len()..];
    Some(meaning)
}
