//! The assembler's outer layer: lines, labels, directives, and the parts between semicolons.

use super::combine::combine;
use super::expression::{
    AsmOperand, AsmValue, Definitions, expected, operands, split_name, split_suffixes,
};
use super::{AssemblyError, Mistake, Parsed, mistake};
use crate::isa::{INSTRUCTION_BYTES, names};

const MAX_BYTES: usize = 16 << 20;
const MAX_LINE_BYTES: usize = 64 << 10;

/// Assembles a program. It takes vc4asm's instructions, labels, `.set` and `.long`, but not its macros.
///
/// # Errors
///
/// The first mistake in the text.
pub fn assemble(source: &str) -> Result<Vec<u64>, AssemblyError> {
    let text = source.strip_prefix('\u{feff}').unwrap_or(source);
    program(text).map_err(|Mistake { at, message }| {
        let offset = |within: &str| at.as_ptr() as usize - within.as_ptr() as usize;
        let before = text[..offset(text)].replace("\r\n", "\n");
        let lines = || before.split(['\n', '\r']);
        let column = lines().next_back().unwrap_or_default().chars().count() + 1;
        AssemblyError {
            line: lines().count(),
            column,
            span: offset(source)..offset(source) + at.len(),
            message,
        }
    })
}

/// One operation of a line, such as `add.setf r0, r1, 4`.
pub(super) struct LinePart<'a> {
    pub(super) mnemonic: &'a str,
    pub(super) suffixes: &'a str,
    pub(super) operands: Vec<AsmOperand<'a>>,
}

fn program(text: &str) -> Parsed<'_, Vec<u64>> {
    if text.len() > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return mistake(&text[..0], format!("the text is longer than the limit of {limit} MiB"));
    }
    if let Some(at) = text.find('\0') {
        return mistake(
            &text[at..=at],
            "found a NUL: this is a binary file, or UTF-16 text that should be UTF-8",
        );
    }

    // The first pass finds the labels, so that a branch can name a later one.
    let mut definitions = Definitions::default();
    let mut statements = Vec::new();
    let mut offset = 0;
    for line in text.split(['\n', '\r']) {
        let mut rest = line.split('#').next().unwrap_or(line).trim();
        if rest.len() > MAX_LINE_BYTES {
            let limit = MAX_LINE_BYTES >> 10;
            return mistake(
                &rest[..0],
                format!("the line is longer than the limit of {limit} KiB"),
            );
        }
        while let Some((label, after)) = split_label(rest) {
            if definitions.labels.insert(label, offset).is_some() {
                return mistake(label, format!("the label `{label}` is defined twice"));
            }
            rest = after.trim_start();
        }
        let words = match rest.strip_prefix('.').map(split_name) {
            _ if rest.is_empty() => continue,
            Some(("long", values)) => values.split(',').count(),
            Some(_) => 0,
            None => 1,
        };
        offset += words as i64 * i64::from(INSTRUCTION_BYTES);
        statements.push(rest);
    }

    // The second pass encodes each statement.
    let mut words = Vec::new();
    for statement in statements {
        match statement.strip_prefix('.').map(split_name) {
            None => words.push(instruction(statement, words.len(), &definitions)?),
            Some(("long", values)) => raw_words(values, &definitions, &mut words)?,
            Some(("set" | "const", definition)) => {
                define(definition.trim_start(), &mut definitions)?
            }
            Some((name, _)) => {
                return mistake(
                    &statement[..=name.len()],
                    "the only directives are `.set`, `.const` and `.long`",
                );
            }
        }
    }
    Ok(words)
}

/// Splits off `:name` or `name:`.
fn split_label(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = match line.strip_prefix(':') {
        Some(rest) => split_name(rest),
        None => (split_name(line).0, split_name(line).1.strip_prefix(':')?),
    };
    (!name.is_empty()).then_some((name, rest))
}

/// The word for a line that is instruction number `index`.
pub(super) fn instruction<'a>(
    line: &'a str,
    index: usize,
    definitions: &Definitions<'a>,
) -> Parsed<'a, u64> {
    let mut parts = Vec::new();
    for text in line.strip_suffix(';').unwrap_or(line).split(';') {
        let (mnemonic, rest) = split_name(text.trim());
        if mnemonic.is_empty() {
            return expected(rest, "an operation");
        }
        let (suffixes, rest) = split_suffixes(rest);
        parts.push(LinePart { mnemonic, suffixes, operands: operands(rest, definitions)? });
    }
    Ok(combine(&parts, index)?.encode())
}

fn raw_words<'a>(
    text: &'a str,
    definitions: &Definitions<'a>,
    words: &mut Vec<u64>,
) -> Parsed<'a, ()> {
    let values = operands(text, definitions)?;
    if values.is_empty() {
        return expected(text, "a 64-bit word");
    }
    for operand in values {
        let AsmValue::Integer(word) = operand.value else {
            return mistake(operand.text, "expected a 64-bit word");
        };
        words.push(word as u64);
    }
    Ok(())
}

fn define<'a>(text: &'a str, definitions: &mut Definitions<'a>) -> Parsed<'a, ()> {
    let (name, rest) = split_name(text);
    if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
        return expected(text, "a name");
    }
    if names::is_register(name) {
        return mistake(name, format!("`{name}` is already a register"));
    }
    let Some(rest) = rest.trim_start().strip_prefix(',') else {
        return expected(rest.trim_start(), "`,`");
    };
    let [operand] = operands(rest, definitions)?[..] else {
        return mistake(text, "expected a name and one value");
    };
    definitions.values.insert(name, operand.value);
    Ok(())
}
