//! C's operators, as every stage of the front end names them.

pub use crate::builtins::{Comparison, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infix {
    Binary(Operator),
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
            b"|" => (Infix::Binary(Operator::Or), 3),
            b"^" => (Infix::Binary(Operator::Xor), 4),
            b"&" => (Infix::Binary(Operator::And), 5),
            b"==" => (Infix::Compare(Comparison::Equal), 6),
            b"!=" => (Infix::Compare(Comparison::NotEqual), 6),
            b"<" => (Infix::Compare(Comparison::Less), 7),
            b"<=" => (Infix::Compare(Comparison::LessEqual), 7),
            b">" => (Infix::Compare(Comparison::Greater), 7),
            b">=" => (Infix::Compare(Comparison::GreaterEqual), 7),
            b"<<" => (Infix::Binary(Operator::ShiftLeft), 8),
            b">>" => (Infix::Binary(Operator::ShiftRight), 8),
            b"+" => (Infix::Binary(Operator::Add), 9),
            b"-" => (Infix::Binary(Operator::Subtract), 9),
            b"*" => (Infix::Binary(Operator::Multiply), 10),
            b"/" => (Infix::Binary(Operator::Divide), 10),
            b"%" => (Infix::Binary(Operator::Remainder), 10),
            _ => return None,
        })
    }
}
