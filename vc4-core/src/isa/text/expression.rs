//! Operands: registers with their suffixes, numbers, labels, per-lane lists, and arithmetic on them.

use std::collections::HashMap;

use super::{Parsed, mistake};

use crate::isa::{LANES, Rotation, SEMAPHORES, Semaphore, names};

/// Brackets and signs nested deeper than this are refused, which bounds the recursion.
const MAX_DEPTH: usize = 64;
/// The binary operators, from the loosest binding to the tightest.
const OPERATORS: [&[&str]; 6] =
    [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AsmValue<'a> {
    Integer(i64),
    Float(f64),
    /// An offset in bytes from the start of the program.
    Label(i64),
    Lanes([i8; LANES]),
    Semaphore(Semaphore),
    Register(Register<'a>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Register<'a> {
    pub(super) name: &'a str,
    /// Such as `.8a.ifz`.
    pub(super) suffixes: &'a str,
    pub(super) rotation: Option<Rotation>,
}

/// A value, and the text that gave it.
#[derive(Clone, Copy)]
pub(super) struct AsmOperand<'a> {
    pub(super) value: AsmValue<'a>,
    pub(super) text: &'a str,
}

impl<'a> AsmOperand<'a> {
    /// The 32 bits of a number or a label.
    pub(super) fn word(&self) -> Parsed<'a, u32> {
        match self.value {
            AsmValue::Integer(n) | AsmValue::Label(n)
                if (i32::MIN.into()..=u32::MAX.into()).contains(&n) =>
            {
                Ok(n as u32)
            }
            AsmValue::Float(x) if (x as f32).is_finite() => Ok((x as f32).to_bits()),
            AsmValue::Integer(_) | AsmValue::Label(_) | AsmValue::Float(_) => {
                mistake(self.text, "this does not fit in 32 bits")
            }
            _ => mistake(self.text, "expected a number"),
        }
    }
}

/// The names that a program defines.
#[derive(Default)]
pub(super) struct Definitions<'a> {
    pub(super) labels: HashMap<&'a str, i64>,
    pub(super) values: HashMap<&'a str, AsmValue<'a>>,
}

/// Reads a list of operands, separated by commas.
pub(super) fn operands<'a>(
    text: &'a str,
    definitions: &Definitions<'a>,
) -> Parsed<'a, Vec<AsmOperand<'a>>> {
    let mut reader = ExpressionParser { rest: text.trim(), definitions, depth: 0 };
    if reader.rest.is_empty() {
        return Ok(Vec::new());
    }
    let list = reader.list()?;
    if reader.rest.is_empty() {
        Ok(list)
    } else {
        reader.expected("`,` or the end of the instruction")
    }
}

/// Splits off the letters, digits and underscores at the start.
pub(super) fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
}

/// Splits off a run such as `.setf.ifz`.
pub(super) fn split_suffixes(text: &str) -> (&str, &str) {
    let mut rest = text;
    while let Some(suffix) = rest.strip_prefix('.') {
        rest = split_name(suffix).1;
    }
    text.split_at(text.len() - rest.len())
}

/// The mistake of finding `rest` where `what` should be.
pub(super) fn expected<'a, T>(rest: &'a str, what: &str) -> Parsed<'a, T> {
    match rest.chars().next() {
        Some(found) => {
            mistake(&rest[..found.len_utf8()], format!("expected {what}, found {found:?}"))
        }
        None => mistake(rest, format!("expected {what}")),
    }
}

struct ExpressionParser<'a, 's> {
    rest: &'a str,
    definitions: &'s Definitions<'a>,
    depth: usize,
}

impl<'a> ExpressionParser<'a, '_> {
    fn list(&mut self) -> Parsed<'a, Vec<AsmOperand<'a>>> {
        let mut list = Vec::new();
        loop {
            let start = self.rest;
            let value = self.binary(0)?;
            list.push(AsmOperand { value, text: self.since(start) });
            if !self.eat(",") {
                return Ok(list);
            }
        }
    }

    fn binary(&mut self, level: usize) -> Parsed<'a, AsmValue<'a>> {
        let Some(operators) = OPERATORS.get(level) else { return self.nested() };
        let start = self.rest;
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            let right = self.binary(level + 1)?;
            left = match apply(operator, left, right) {
                Some(value) => value,
                None => {
                    return mistake(
                        self.since(start),
                        format!("`{operator}` has no result for these operands"),
                    );
                }
            };
        }
        Ok(left)
    }

    fn nested(&mut self) -> Parsed<'a, AsmValue<'a>> {
        if self.depth == MAX_DEPTH {
            return mistake(
                &self.rest[..0],
                format!("the expression is nested more than {MAX_DEPTH} deep"),
            );
        }
        self.depth += 1;
        let value = self.primary();
        self.depth -= 1;
        value
    }

    fn primary(&mut self) -> Parsed<'a, AsmValue<'a>> {
        let start = self.rest;
        if self.eat("-") {
            if self.rest.is_empty() || self.rest.starts_with(',') {
                return Ok(AsmValue::Register(Register {
                    name: &start[..1],
                    suffixes: "",
                    rotation: None,
                }));
            }
            return match self.nested()? {
                AsmValue::Integer(n) => Ok(AsmValue::Integer(n.wrapping_neg())),
                AsmValue::Float(x) => Ok(AsmValue::Float(-x)),
                _ => mistake(self.since(start), "only a number can be negated"),
            };
        }
        if self.eat("~") {
            let AsmValue::Integer(n) = self.nested()? else {
                return mistake(self.since(start), "`~` needs an integer");
            };
            return Ok(AsmValue::Integer(!n));
        }
        if self.eat("+") {
            return self.nested();
        }
        if self.eat("(") {
            let value = self.binary(0)?;
            return if self.eat(")") { Ok(value) } else { self.expected("`)`") };
        }
        if self.eat("[") {
            return self.lanes(start);
        }
        if self.eat("r:") || self.eat(":") {
            let name = self.take(split_name);
            return match self.definitions.labels.get(&name) {
                Some(&offset) => Ok(AsmValue::Label(offset)),
                None => mistake(self.since(start), format!("there is no label `{name}`")),
            };
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            return number(self.take(split_number));
        }
        self.named()
    }

    fn named(&mut self) -> Parsed<'a, AsmValue<'a>> {
        let start = self.rest;
        let name = self.take(split_name);
        if name.is_empty() {
            return self.expected("an operand");
        }
        let value = if let Some(&value) = self.definitions.values.get(&name) {
            value
        } else if names::is_register(name) {
            AsmValue::Register(Register { name, suffixes: "", rotation: None })
        } else if let Some((kind @ ("sacq" | "srel"), digits)) = name.split_at_checked(4) {
            let number = if digits.is_empty() { self.nested()? } else { number(digits)? };
            return match number {
                AsmValue::Integer(n) if (0..SEMAPHORES as i64).contains(&n) => {
                    Ok(AsmValue::Semaphore(if kind == "sacq" {
                        Semaphore::acquire
                    } else {
                        Semaphore::release
                    }(n as u8)))
                }
                _ => mistake(self.since(start), "semaphores are numbered 0 to 15"),
            };
        } else if self.definitions.labels.contains_key(&name) {
            return mistake(name, format!("to use the label, write `r:{name}`"));
        } else {
            return mistake(name, format!("`{name}` is not a register, and no `.set` defines it"));
        };
        match (value, self.take(split_suffixes)) {
            (value, "") => Ok(value),
            (AsmValue::Register(register @ Register { suffixes: "", .. }), suffixes) => {
                Ok(AsmValue::Register(Register { suffixes, ..register }))
            }
            (_, suffixes) => mistake(suffixes, format!("`{name}` cannot take a suffix")),
        }
    }

    fn lanes(&mut self, start: &'a str) -> Parsed<'a, AsmValue<'a>> {
        let list = self.list()?;
        if !self.eat("]") {
            return self.expected("`,` or `]`");
        }
        if list.len() != LANES {
            return mistake(
                self.since(start),
                format!("expected {LANES} lanes, found {}", list.len()),
            );
        }
        let mut lanes = [0; LANES];
        for (lane, operand) in lanes.iter_mut().zip(list) {
            let AsmValue::Integer(n @ -2..=3) = operand.value else {
                return mistake(operand.text, "a lane holds -2 to 1, or 0 to 3");
            };
            *lane = n as i8;
        }
        Ok(AsmValue::Lanes(lanes))
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn take(&mut self, split: fn(&str) -> (&str, &str)) -> &'a str {
        let (token, rest) = split(self.rest);
        self.rest = rest.trim_start();
        token
    }

    fn since(&self, start: &'a str) -> &'a str {
        start[..start.len() - self.rest.len()].trim_end()
    }

    fn expected<T>(&self, what: &str) -> Parsed<'a, T> {
        expected(self.rest, what)
    }
}

fn split_number(text: &str) -> (&str, &str) {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let ends_here = |&(at, c): &(usize, char)| {
        let is_exponent_sign =
            matches!(c, '+' | '-') && !is_hex && text[..at].ends_with(['e', 'E']);
        !(c.is_ascii_alphanumeric() || c == '.' || is_exponent_sign)
    };
    text.split_at(text.char_indices().find(ends_here).map_or(text.len(), |(at, _)| at))
}

fn number(text: &str) -> Parsed<'_, AsmValue<'_>> {
    let integer = |digits, radix| {
        u64::from_str_radix(digits, radix).ok().map(|n| AsmValue::Integer(n as i64))
    };
    let value = match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => integer(digits, 16),
        Some(("0b" | "0B", digits)) => integer(digits, 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(AsmValue::Float),
        _ if text.starts_with('0') => integer(text, 8),
        _ => integer(text, 10),
    };
    value.map_or_else(|| mistake(text, "this is not a number of at most 64 bits"), Ok)
}

fn apply<'a>(operator: &str, left: AsmValue<'a>, right: AsmValue<'a>) -> Option<AsmValue<'a>> {
    use AsmValue::{Float, Integer, Label};
    let float = |value| match value {
        Integer(n) => Some(n as f64),
        Float(x) => Some(x),
        _ => None,
    };
    Some(match (left, operator, right) {
        (Integer(a), _, Integer(b)) => Integer(match operator {
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "<<" => a.checked_shl(b.try_into().ok()?)?,
            ">>" => a.checked_shr(b.try_into().ok()?)?,
            "+" => a.checked_add(b)?,
            "-" => a.checked_sub(b)?,
            "*" => a.checked_mul(b)?,
            "/" => a.checked_div(b)?,
            _ => a.checked_rem(b)?,
        }),
        (Label(a), "+", Integer(b)) | (Integer(a), "+", Label(b)) => Label(a.checked_add(b)?),
        (Label(a), "-", Integer(b)) => Label(a.checked_sub(b)?),
        (Label(a), "-", Label(b)) => Integer(a.checked_sub(b)?),
        (AsmValue::Register(register @ Register { rotation: None, .. }), "<<" | ">>", count) => {
            let rotation = match count {
                // vc4asm writes the one rotation by r5, toward higher lanes, as `<< r5`.
                AsmValue::Register(Register { name: "r5", suffixes: "", rotation: None }) => {
                    Some(Rotation::ByR5)
                }
                Integer(lanes) => {
                    let up = if operator == ">>" { lanes } else { lanes.wrapping_neg() }
                        .rem_euclid(LANES as i64);
                    (up != 0).then_some(Rotation::By(up as u8))
                }
                _ => return None,
            };
            AsmValue::Register(Register { rotation, ..register })
        }
        (_, "+", _) => Float(float(left)? + float(right)?),
        (_, "-", _) => Float(float(left)? - float(right)?),
        (_, "*", _) => Float(float(left)? * float(right)?),
        (_, "/", _) => Float(float(left)? / float(right)?),
        _ => return None,
    })
}
