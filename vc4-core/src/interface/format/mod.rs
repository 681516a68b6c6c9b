//! Messages with places for values that only a running item knows.
//!
//! The item gives words, and the CPU makes the text. A format is shown, stored and parsed like this:
//!
//! | Text | Stands for |
//! |---|---|
//! | `{u32}`, `{i8}`, `{f32}`, `{bool}` and so on | A value of that type. A 64-bit one takes two words, the low one first |
//! | `{f32:>8.2}` | The same in one of Rust's styles. A width or precision of `*` is one more word, before the value |
//! | `{f32%8.2f}` | The same in one of C's |
//! | `{choose}a{or}b{end}` | The alternative that a word numbers. The others take their words too |
//! | `{{`, `}}` | A brace |

mod c;
mod rust;

use std::fmt;
use std::str::FromStr;

pub use self::c::CStyle;
pub use self::rust::RustStyle;
use crate::named::named_enum;

/// No text in it is empty, or follows another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Format(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Rust(Shown, RustStyle),
    C(Shown, CStyle),
    Choose,
    Or,
    End,
}

named_enum! {
    /// The type of a value in a message.
    pub enum Shown {
        Bool = "bool",
        F32 = "f32",
        U8 = "u8",
        U16 = "u16",
        U32 = "u32",
        U64 = "u64",
        I8 = "i8",
        I16 = "i16",
        I32 = "i32",
        I64 = "i64",
    }
}

enum Operand {
    Bool(bool),
    Float(f32),
    /// Its value, and its bits as an unsigned number.
    Integer(i128, u64),
}

impl Shown {
    pub fn integer(bits: u32, is_signed: bool) -> Self {
        let [unsigned, signed] = match bits {
            8 => [Self::U8, Self::I8],
            16 => [Self::U16, Self::I16],
            32 => [Self::U32, Self::I32],
            _ => [Self::U64, Self::I64],
        };
        if is_signed { signed } else { unsigned }
    }

    fn bits(self) -> u32 {
        match self {
            Self::U8 | Self::I8 => 8,
            Self::U16 | Self::I16 => 16,
            Self::U64 | Self::I64 => 64,
            _ => u32::BITS,
        }
    }

    fn words(self) -> usize {
        self.bits().div_ceil(u32::BITS) as usize
    }

    fn read(self, next: &mut dyn FnMut() -> u32) -> Operand {
        let (low, spare) = (next(), u64::BITS - self.bits());
        let high = if self.words() == 2 { next() } else { 0 };
        let at_top = (u64::from(high) << u32::BITS | u64::from(low)) << spare;
        match self {
            Self::Bool => Operand::Bool(low != 0),
            Self::F32 => Operand::Float(f32::from_bits(low)),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Operand::Integer((at_top as i64 >> spare).into(), at_top >> spare)
            }
            _ => Operand::Integer((at_top >> spare).into(), at_top >> spare),
        }
    }
}

impl Format {
    /// A message with no places.
    pub fn text(text: impl AsRef<str>) -> Self {
        let mut format = Self::default();
        format.push_text(text.as_ref());
        format
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.extend((!text.is_empty()).then(|| Piece::Text(text.into()))),
        }
    }

    pub fn push(&mut self, piece: Piece) {
        match piece {
            Piece::Text(text) => self.push_text(&text),
            place => self.0.push(place),
        }
    }

    /// How many words fill its places.
    pub fn words(&self) -> usize {
        let words = |piece: &Piece| match piece {
            Piece::Rust(shown, style) => style.words() + shown.words(),
            Piece::C(shown, _) => shown.words(),
            Piece::Choose => 1,
            Piece::Text(_) | Piece::Or | Piece::End => 0,
        };
        self.0.iter().map(words).sum()
    }

    /// Words that are missing count as zero.
    pub fn render(&self, words: &[u32]) -> String {
        let mut words = words.iter().copied();
        let next = &mut || words.next().unwrap_or(0);
        // For each open choice, how many alternatives are still to come before the chosen one.
        let (mut bytes, mut choices) = (Vec::new(), Vec::<u32>::new());
        for piece in &self.0 {
            let (start, is_chosen) = (bytes.len(), choices.iter().all(|&left| left == 0));
            match piece {
                Piece::Text(text) => bytes.extend(text.bytes()),
                Piece::Rust(shown, style) => bytes.extend(style.render(*shown, next).bytes()),
                Piece::C(shown, style) => bytes.extend(style.render(shown.read(next))),
                Piece::Choose => choices.push(next()),
                Piece::Or => choices.last_mut().into_iter().for_each(|it| *it = it.wrapping_sub(1)),
                Piece::End => drop(choices.pop()),
            }
            if !is_chosen {
                bytes.truncate(start);
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(&text.replace('{', "{{").replace('}', "}}")),
            Piece::Rust(shown, style) if style.text().is_empty() => {
                write!(f, "{{{}}}", shown.name())
            }
            Piece::Rust(shown, style) => write!(f, "{{{}:{}}}", shown.name(), style.text()),
            Piece::C(shown, style) => write!(f, "{{{}%{}}}", shown.name(), style.text()),
            Piece::Choose => f.write_str("{choose}"),
            Piece::Or => f.write_str("{or}"),
            Piece::End => f.write_str("{end}"),
        })
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(mut rest: &str) -> Result<Self, Self::Err> {
        let mut format = Self::default();
        while let Some(at) = rest.find(['{', '}']) {
            format.push_text(&rest[..at]);
            rest = &rest[at..];
            let (piece, after) = match rest.get(..2) {
                Some("{{" | "}}") => (Piece::Text(rest[..1].into()), &rest[2..]),
                _ => place(rest)
                    .ok_or("a brace must be doubled, or belong to a place such as `{u32}`")?,
            };
            format.push(piece);
            rest = after;
        }
        format.push_text(rest);
        Ok(format)
    }
}

/// The place that a text starts with, and what follows it.
fn place(text: &str) -> Option<(Piece, &str)> {
    let text = text.strip_prefix('{')?;
    let (name, rest) = text.split_at(text.find([':', '%', '}'])?);
    let (piece, rest) = match (name, rest.split_at(1)) {
        ("choose", _) => (Piece::Choose, rest),
        ("or", _) => (Piece::Or, rest),
        ("end", _) => (Piece::End, rest),
        (_, ("%", style)) => {
            let (style, rest) = CStyle::parse(style)?;
            (Piece::C(Shown::from_name(name)?, style), rest)
        }
        (_, (":", style)) => {
            let (style, rest) = RustStyle::parse(style)?;
            (Piece::Rust(Shown::from_name(name)?, style), rest)
        }
        _ => (Piece::Rust(Shown::from_name(name)?, RustStyle::default()), rest),
    };
    Some((piece, rest.strip_prefix('}')?))
}

/// Takes a prefix off a text, and says whether it was there.
fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

/// Takes off the digits that a text starts with, if any. Fails if they are too many for a width.
fn count(text: &mut &str) -> Result<Option<u16>, std::num::ParseIntError> {
    let digits;
    (digits, *text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| digits.parse()).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_text_stay_text() {
        let mut format = Format::text("{u32} {é} ");
        format.push(Piece::Rust(Shown::U32, RustStyle::default()));
        format.push_text("}");
        assert_eq!(format.to_string().parse(), Ok(format.clone()));
        assert_eq!(format.render(&[7]), "{u32} {é} 7}");
    }

    #[test]
    fn every_alternative_takes_its_words() {
        let text = "{choose}None{or}Some({choose}{i8:}<3}{or}{u64%#x}{end}){end} {f32:.*}";
        let format: Format = text.parse().unwrap();
        assert_eq!((format.to_string().as_str(), format.words()), (text, 7));
        let render = |outer, inner| format.render(&[outer, inner, 255, 1, 2, 1, 0.75f32.to_bits()]);
        assert_eq!(render(0, 0), "None 0.8");
        assert_eq!(render(1, 0), "Some(-1}) 0.8");
        assert_eq!(render(1, 1), "Some(0x200000001) 0.8");
    }

    #[test]
    fn a_damaged_format_is_refused_or_still_renders() {
        for text in ["{", "}", "{é", "{u32", "{u31}", "{u32:99999}", "{u32%n}", "{u32%}", "{or:}"]
        {
            assert!(text.parse::<Format>().is_err(), "{text}");
        }
        let odd: Format = "{end}{or}{f32%d}{bool%f}{f32:x}{u8%s}{u8:.65535e}".parse().unwrap();
        assert!(odd.render(&[]).starts_with('0'));
    }
}
