//! C's operators, as every stage of the front end names them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infix {
    Binary(Binary),
    Compare(Comparison),
    And,
    Or,
}

impl Infix {
    /// The operator and its precedence, from 1; higher binds tighter.
    pub fn parse(text: &str) -> Option<(Infix, u8)> {
        Some(match text.as_bytes() {
            b"||" => (Infix::Or, 1),
            b"&&" => (Infix::And, 2),
            b"|" => (Infix::Binary(Binary::Or), 3),
            b"^" => (Infix::Binary(Binary::Xor), 4),
            b"&" => (Infix::Binary(Binary::And), 5),
            b"==" => (Infix::Compare(Comparison::Equal), 6),
            b"!=" => (Infix::Compare(Comparison::NotEqual), 6),
            b"<" => (Infix::Compare(Comparison::Less), 7),
            b"<=" => (Infix::Compare(Comparison::LessEqual), 7),
            b">" => (Infix::Compare(Comparison::Greater), 7),
            b">=" => (Infix::Compare(Comparison::GreaterEqual), 7),
            b"<<" => (Infix::Binary(Binary::ShiftLeft), 8),
            b">>" => (Infix::Binary(Binary::ShiftRight), 8),
            b"+" => (Infix::Binary(Binary::Add), 9),
            b"-" => (Infix::Binary(Binary::Subtract), 9),
            b"*" => (Infix::Binary(Binary::Multiply), 10),
            b"/" => (Infix::Binary(Binary::Divide), 10),
            b"%" => (Infix::Binary(Binary::Remainder), 10),
            _ => return None,
        })
    }
}
