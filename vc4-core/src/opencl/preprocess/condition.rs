//! Evaluates the condition of `#if` and `#elif` in 64-bit arithmetic (C99 6.10.1).

use super::{Preprocessor, Result, error, macros};
use crate::diagnostic::Span;
use crate::opencl::operator::{Infix, Operator};
use crate::opencl::token::{Symbol, Symbols, Token, TokenKind};
use crate::opencl::types::Scalar;
use crate::opencl::{fold, limits, literal};

impl Preprocessor<'_, '_> {
    pub(super) fn condition(&mut self, directive: Token, operands: &[Token]) -> Result<bool> {
        let tokens = self.expand_all_with(operands, directive.span, Self::resolve_defined)?;
        self.spend(limits::STEPS_PER_TERM * tokens.len(), directive.span)?;
        self.spend_on_text(&tokens, directive.span)?;
        let end = operands.last().unwrap_or(&directive).span;
        let mut evaluator =
            ConditionEvaluator { rest: &tokens, symbols: &self.symbols, end, depth: 0 };
        let value = evaluator.expression(0, true)?;
        match evaluator.rest.first() {
            None => Ok(value.bits != 0),
            Some(&extra) => Err(error(
                extra.span,
                format!("unexpected `{}` in the condition", self.text(extra)),
            )),
        }
    }

    fn resolve_defined(&mut self, token: Token) -> Result<Token> {
        if token.symbol != Symbol::DEFINED {
            return Ok(token);
        }
        let mut name = self.next_raw()?;
        if name.is_some_and(|open| open.symbol == Symbol::OPEN) {
            name = self.next_raw()?;
            if self.next_raw()?.is_none_or(|close| close.symbol != Symbol::CLOSE) {
                return Err(error(token.span, "expected `)` after `defined(NAME`"));
            }
        }
        let is_defined =
            self.macros.is_defined(macros::name_operand(token, name.as_slice())?.symbol);
        Ok(Token {
            kind: TokenKind::Number,
            symbol: if is_defined { Symbol::ONE } else { Symbol::ZERO },
            ..token
        })
    }
}

#[derive(Clone, Copy)]
struct ConditionValue {
    bits: u64,
    is_unsigned: bool,
}

fn signed(value: impl Into<i64>) -> ConditionValue {
    ConditionValue { bits: value.into() as u64, is_unsigned: false }
}

struct ConditionEvaluator<'a> {
    rest: &'a [Token],
    symbols: &'a Symbols,
    end: Span,
    depth: usize,
}

impl<'a> ConditionEvaluator<'a> {
    fn peek(&self) -> (&'a str, Span) {
        self.rest
            .first()
            .map_or(("", self.end), |token| (self.symbols.text(token.symbol), token.span))
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        let (text, span) = self.peek();
        if text != wanted {
            return Err(error(span, format!("expected `{wanted}` in the condition")));
        }
        self.rest = &self.rest[1..];
        Ok(())
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(error(
                self.peek().1,
                format!("the condition nests past the limit of {}", limits::NESTING),
            ));
        }
        Ok(())
    }

    /// Operators that bind at least as tightly as `least`. Only a `live` operand may fail by its value.
    fn expression(&mut self, least: u8, live: bool) -> Result<ConditionValue> {
        let mut left = self.operand(live)?;
        while let Some((operator, precedence)) =
            Infix::parse(self.peek().0).filter(|&(_, binds)| binds >= least)
        {
            let span = self.peek().1;
            self.rest = &self.rest[1..];
            let is_decided =
                matches!((operator, left.bits != 0), (Infix::And, false) | (Infix::Or, true));
            let right = self.expression(precedence + 1, live && !is_decided)?;
            let is_shift =
                matches!(operator, Infix::Binary(Operator::ShiftLeft | Operator::ShiftRight));
            let is_unsigned = left.is_unsigned || (right.is_unsigned && !is_shift);
            let ty = if is_unsigned { Scalar::ULong } else { Scalar::Long };
            left = match operator {
                Infix::And => signed(left.bits != 0 && right.bits != 0),
                Infix::Or => signed(left.bits != 0 || right.bits != 0),
                Infix::Compare(comparison) => {
                    signed(fold::compare(comparison, ty, left.bits, right.bits))
                }
                Infix::Binary(operator) => {
                    match fold::binary(operator, ty, left.bits, right.bits) {
                        None if live => return Err(error(span, "the condition divides by zero")),
                        bits => ConditionValue { bits: bits.unwrap_or(0), is_unsigned },
                    }
                }
            };
        }
        if least > 0 || self.peek().0 != "?" {
            return Ok(left);
        }
        self.rest = &self.rest[1..];
        self.descend()?;
        let then = self.expression(0, live && left.bits != 0)?;
        self.expect(":")?;
        let otherwise = self.expression(0, live && left.bits == 0)?;
        self.depth -= 1;
        let bits = if left.bits != 0 { then.bits } else { otherwise.bits };
        Ok(ConditionValue { bits, is_unsigned: then.is_unsigned || otherwise.is_unsigned })
    }

    fn operand(&mut self, live: bool) -> Result<ConditionValue> {
        let (text, span) = self.peek();
        let Some(token) = self.rest.split_off_first() else {
            return Err(error(span, "expected a value in the condition"));
        };
        self.descend()?;
        let value = match (token.kind, text) {
            (TokenKind::Word, _) if self.peek().0 == "(" => {
                return Err(error(
                    span,
                    format!("the function-like macro `{text}` is not defined"),
                ));
            }
            (TokenKind::Word, _) => signed(0),
            (TokenKind::Character, _) => {
                signed(literal::character(text).map_err(|message| error(span, message))?)
            }
            (TokenKind::Number, _) => {
                match literal::number(text).map_err(|message| error(span, message))? {
                    (Scalar::Float, _) => {
                        return Err(error(span, "a condition cannot hold a floating-point number"));
                    }
                    (ty, bits) => ConditionValue {
                        bits,
                        is_unsigned: ty == Scalar::ULong || text.contains(['u', 'U']),
                    },
                }
            }
            (_, "(") => {
                let inner = self.expression(0, live)?;
                self.expect(")")?;
                inner
            }
            (_, "+") => self.operand(live)?,
            (_, "-") => self
                .operand(live)
                .map(|value| ConditionValue { bits: value.bits.wrapping_neg(), ..value })?,
            (_, "~") => {
                self.operand(live).map(|value| ConditionValue { bits: !value.bits, ..value })?
            }
            (_, "!") => signed(self.operand(live)?.bits == 0),
            _ => {
                return Err(error(
                    span,
                    format!("expected a value in the condition, found `{text}`"),
                ));
            }
        };
        self.depth -= 1;
        Ok(value)
    }
}
