//! The styles of `std::fmt`, for a program that learns them only as it runs.

use std::fmt::{Debug, Display, LowerExp};

use super::{Operand, Shown, count, eat};

/// The standard library's own limit for the exponential notation.
const MAX_PRECISION: usize = u16::MAX as usize - 1;

/// What follows the colon in `{:>+8.2e}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RustStyle {
    text: String,
    fill: Option<char>,
    align: Option<char>,
    plus: bool,
    pub is_alternate: bool,
    zeros: bool,
    width: Option<Count>,
    precision: Option<Count>,
    /// One of `x`, `X`, `o`, `b`, `e` and `E`.
    notation: Option<char>,
    pub is_debug: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Count {
    Fixed(u16),
    Word,
}

impl RustStyle {
    /// The style that a text starts with, and what follows it.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let is_align = |it: &char| "<^>".contains(*it);
        let (fill, align) = match text.chars().nth(1).filter(is_align) {
            Some(align) => (text.chars().next(), Some(align)),
            None => (None, text.chars().next().filter(is_align)),
        };
        let rest = &mut &text[fill.into_iter().chain(align).map(char::len_utf8).sum()..];
        let read = |rest: &mut &str| match eat(rest, "*") {
            true => Some(Some(Count::Word)),
            false => Some(count(rest).ok()?.map(Count::Fixed)),
        };
        let plus = eat(rest, "+");
        eat(rest, "-");
        let (is_alternate, zeros, width) = (eat(rest, "#"), eat(rest, "0"), read(rest)?);
        let precision = if eat(rest, ".") { read(rest)? } else { None };
        let notation = rest.chars().next().filter(|&it| "xXobeE".contains(it));
        *rest = &rest[notation.map_or(0, char::len_utf8)..];
        let (is_debug, text) = (eat(rest, "?"), text[..text.len() - rest.len()].into());
        let style = Self {
            text,
            fill,
            align,
            plus,
            is_alternate,
            zeros,
            width,
            precision,
            notation,
            is_debug,
        };
        Some((style, rest))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// How many of the width and the precision are words.
    pub fn words(&self) -> usize {
        [self.width, self.precision].iter().filter(|&&it| it == Some(Count::Word)).count()
    }

    /// A string in this style, if that takes no word.
    pub fn pad(&self, text: &str) -> Option<String> {
        (self.words() == 0).then(|| self.padded_text(text, self.counts(&mut || 0)))
    }

    pub(super) fn render(&self, shown: Shown, next: &mut dyn FnMut() -> u32) -> String {
        let counts @ [width, precision] = self.counts(next);
        let (is_negative, prefix, digits) = match (shown.read(next), self.notation) {
            (Operand::Bool(value), _) => return self.padded_text(&value.to_string(), counts),
            (Operand::Float(value), _) if value.is_nan() => return self.number("", "NaN", width),
            (Operand::Float(value), _) => {
                (value.is_sign_negative(), "", self.decimal(value.abs(), precision))
            }
            (Operand::Integer(_, bits), Some('x')) => (false, "0x", format!("{bits:x}")),
            (Operand::Integer(_, bits), Some('X')) => (false, "0x", format!("{bits:X}")),
            (Operand::Integer(_, bits), Some('o')) => (false, "0o", format!("{bits:o}")),
            (Operand::Integer(_, bits), Some('b')) => (false, "0b", format!("{bits:b}")),
            (Operand::Integer(value, _), _) => {
                (value < 0, "", self.decimal(value.abs(), precision))
            }
        };
        let sign = match (is_negative, self.plus) {
            (true, _) => "-",
            (_, true) => "+",
            _ => "",
        };
        self.number(&[sign, if self.is_alternate { prefix } else { "" }].concat(), &digits, width)
    }

    fn counts(&self, next: &mut dyn FnMut() -> u32) -> [Option<usize>; 2] {
        [self.width, self.precision].map(|count| match count? {
            Count::Fixed(count) => Some(count.into()),
            Count::Word => Some(next().min(u16::MAX.into()) as usize),
        })
    }

    fn decimal(&self, value: impl Display + Debug + LowerExp, precision: Option<usize>) -> String {
        let digits = match (self.notation, precision.map(|it| it.min(MAX_PRECISION))) {
            (Some('e' | 'E'), Some(precision)) => format!("{value:.precision$e}"),
            (Some('e' | 'E'), None) => format!("{value:e}"),
            (_, Some(precision)) => format!("{value:.precision$}"),
            _ if self.is_debug => format!("{value:?}"),
            _ => value.to_string(),
        };
        if self.notation == Some('E') { digits.replace('e', "E") } else { digits }
    }

    fn number(&self, prefix: &str, digits: &str, width: Option<usize>) -> String {
        let zeros = width.filter(|_| self.zeros).unwrap_or(0).saturating_sub(prefix.len());
        self.padded(&format!("{prefix}{digits:0>zeros$}"), width, '>')
    }

    fn padded_text(&self, text: &str, [width, precision]: [Option<usize>; 2]) -> String {
        let kept: String = text.chars().take(precision.unwrap_or(usize::MAX)).collect();
        self.padded(&kept, width, '<')
    }

    fn padded(&self, text: &str, width: Option<usize>, usual_align: char) -> String {
        let spare = width.unwrap_or(0).saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(usual_align) {
            '<' => 0,
            '^' => spare / 2,
            _ => spare,
        };
        let fill = self.fill.unwrap_or(' ').to_string();
        [&fill.repeat(before), text, &fill.repeat(spare - before)].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Holds each style against the standard library, for each value.
    macro_rules! compare {
        ($shown:ident, $values:expr, $bits:expr, $($style:literal)*) => {
            for value in $values {$(
                let bits: u64 = $bits(value);
                let mut words = [bits as u32, (bits >> 32) as u32].into_iter();
                let (style, rest) = RustStyle::parse($style).unwrap();
                let ours = style.render(Shown::$shown, &mut || words.next().unwrap());
                assert_eq!((ours, rest), (format!(concat!("{:", $style, "}"), value), ""), "{}", $style);
            )*}
        };
    }

    #[test]
    fn styles_give_what_the_standard_library_does() {
        macro_rules! integers {
            ($($shown:ident $ty:ty),*) => {$(
                compare!($shown, [0, 1, 125, <$ty>::MIN, <$ty>::MAX], |it| it as u64,
                    "" "?" "#?" "5" "<5" "^6" "é>7" "+" "+08" "<08" "-3" ".2" "x" "#X" "#010b" "+#o"
                    "x?" "#06X?" "e" "E" ".1e" "+012.4E" "0" "0<4");
            )*};
        }
        integers!(U8 u8, I8 i8, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64);
        let floats =
            [0.0, -0.0, 0.1, -2.5, 1e-7, 3e38, 16777216.0, f32::NAN, -f32::NAN, f32::NEG_INFINITY];
        compare!(F32, floats, |it: f32| it.to_bits().into(),
            "" "?" "#?" "x?" "8" "*<8" "+" "+?" "08" "+09.2" ".0" ".3?" "e" "E" "^12.2e" "010E");
        compare!(Bool, [true, false], u64::from, "" "?" "7" ">7" "07" "-^8.2" ".3?");
    }
}
