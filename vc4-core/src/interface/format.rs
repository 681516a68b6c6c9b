//! Messages with places for values that only a running item knows.

use std::fmt;
use std::str::FromStr;

/// It is shown and parsed as its text, with `{u32}` or the like for each place and braces doubled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Format(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    /// The next word, in decimal.
    Unsigned,
}

impl Format {
    /// A message with no places.
    pub fn text(text: impl Into<String>) -> Self {
        Self(vec![Piece::Text(text.into())])
    }

    /// How many words fill its places.
    pub fn words(&self) -> usize {
        self.0.iter().filter(|piece| !matches!(piece, Piece::Text(_))).count()
    }

    /// Words that are missing count as zero.
    pub fn render(&self, words: &[u32]) -> String {
        let mut words = words.iter().copied();
        let render = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Unsigned => words.next().unwrap_or(0).to_string(),
        };
        self.0.iter().map(render).collect()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(&text.replace('{', "{{").replace('}', "}}")),
            Piece::Unsigned => f.write_str("{u32}"),
        })
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(mut rest: &str) -> Result<Self, Self::Err> {
        let (mut pieces, mut text) = (Vec::new(), String::new());
        while let Some(at) = rest.find(['{', '}']) {
            text += &rest[..at];
            rest = &rest[at..];
            if let Some(after) = rest.strip_prefix("{u32}") {
                pieces.extend([Piece::Text(std::mem::take(&mut text)), Piece::Unsigned]);
                rest = after;
            } else if rest.starts_with("{{") || rest.starts_with("}}") {
                text += &rest[..1];
                rest = &rest[2..];
            } else {
                return Err("a brace must be doubled, or belong to a place such as `{u32}`");
            }
        }
        pieces.push(Piece::Text(text + rest));
        Ok(Self(pieces))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_text_stay_text() {
        let mut format = Format::text("{u32} {é} ");
        format.0.extend([Piece::Unsigned, Piece::Text("}".into())]);
        assert_eq!(format.to_string().parse(), Ok(format.clone()));
        assert_eq!(format.render(&[7]), "{u32} {é} 7}");
    }
}
