//! Expressions (C99 6.5), with OpenCL's vector literals.

use super::{Parser, Result};
use crate::opencl::ast::{Expr, ExprKind, Name, Operand, Prefix, TypeQuery};
use crate::opencl::literal;
use crate::opencl::operator::{Infix, Operator};
use crate::opencl::token::{TokenKind, TokenRange};
use crate::opencl::types::Scalar;

impl Parser<'_> {
    fn node(&self, start: TokenRange, kind: ExprKind) -> Expr {
        Expr { kind, at: self.since(start) }
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        let mut left = self.assignment()?;
        while self.eat(",") {
            self.deepen()?;
            let (start, right) = (left.at, self.assignment()?);
            left = self.node(start, ExprKind::Comma(Box::new(left), Box::new(right)));
        }
        Ok(left)
    }

    pub(super) fn assignment(&mut self) -> Result<Expr> {
        self.nested(|parser| {
            let left = parser.infix(1)?;
            let start = left.at;
            let operator = match parser.peek().as_bytes() {
                b"?" => {
                    parser.advance();
                    let then = parser.expression()?;
                    parser.expect(":")?;
                    let operands = Box::new([left, then, parser.assignment()?]);
                    return Ok(parser.node(start, ExprKind::Conditional(operands)));
                }
                b"=" => None,
                [.., b'='] => match Infix::parse(parser.peek().trim_end_matches('=')) {
                    Some((Infix::Binary(operator), _)) => Some(operator),
                    _ => return Ok(left),
                },
                _ => return Ok(left),
            };
            parser.advance();
            let right = parser.assignment()?;
            Ok(parser.node(start, ExprKind::Assign(operator, Box::new(left), Box::new(right))))
        })
    }

    /// Operators that bind at least as tightly as `least`.
    fn infix(&mut self, least: u8) -> Result<Expr> {
        let mut left = self.unary()?;
        while let Some((operator, precedence)) = Infix::parse(self.peek())
            && precedence >= least
        {
            self.advance();
            self.deepen()?;
            let (start, right) = (left.at, self.nested(|parser| parser.infix(precedence + 1))?);
            left = self.node(start, ExprKind::Infix(operator, Box::new(left), Box::new(right)));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        let start = self.here();
        let make: fn(Box<Expr>) -> ExprKind = match self.peek().as_bytes() {
            b"+" => |operand| ExprKind::Prefix(Prefix::Plus, operand),
            b"-" => |operand| ExprKind::Prefix(Prefix::Minus, operand),
            b"~" => |operand| ExprKind::Prefix(Prefix::Complement, operand),
            b"!" => |operand| ExprKind::Prefix(Prefix::Not, operand),
            b"&" => |operand| ExprKind::Prefix(Prefix::Address, operand),
            b"*" => |operand| ExprKind::Prefix(Prefix::Dereference, operand),
            b"++" => |operand| ExprKind::Step(Operator::Add, operand, false),
            b"--" => |operand| ExprKind::Step(Operator::Subtract, operand, false),
            b"sizeof" => return self.measure(TypeQuery::Size),
            b"__alignof__" | b"__alignof" | b"_Alignof" => {
                return self.measure(TypeQuery::Alignment);
            }
            b"vec_step" if self.peek_ahead(1) == "(" => return self.measure(TypeQuery::VecStep),
            b"(" if self.starts_type(self.token_ahead(1)) => return self.cast(),
            _ => {
                let operand = self.primary()?;
                return self.postfix(operand);
            }
        };
        self.advance();
        let operand = Box::new(self.nested(Self::unary)?);
        Ok(self.node(start, make(operand)))
    }

    fn measure(&mut self, measure: TypeQuery) -> Result<Expr> {
        let start = self.advance();
        let operand = self.operand()?;
        Ok(self.node(start, ExprKind::Measure(measure, operand)))
    }

    /// What `sizeof` and its like apply to.
    pub(super) fn operand(&mut self) -> Result<Box<Operand>> {
        if self.peek() == "(" && self.starts_type(self.token_ahead(1)) {
            self.advance();
            return Ok(Box::new(Operand::Type(self.closed_type_name()?)));
        }
        Ok(Box::new(Operand::Value(self.nested(Self::unary)?)))
    }

    /// Anything that starts with a type in parentheses.
    fn cast(&mut self) -> Result<Expr> {
        let start = self.advance();
        let ty = Box::new(self.closed_type_name()?);
        let kind = match self.peek() {
            "{" => ExprKind::CompoundLiteral(ty, Box::new(self.initializer()?)),
            "(" if self.is_vector(&ty.specifiers, &ty.declarator)
                && !self.starts_type(self.token_ahead(1)) =>
            {
                self.advance();
                ExprKind::VectorLiteral(ty, self.list(Self::assignment)?)
            }
            _ => ExprKind::Cast(ty, Box::new(self.nested(Self::unary)?)),
        };
        self.postfix(self.node(start, kind))
    }

    fn postfix(&mut self, mut operand: Expr) -> Result<Expr> {
        loop {
            let (start, operator) = (operand.at, self.peek().as_bytes());
            if !matches!(operator, b"[" | b"(" | b"." | b"->" | b"++" | b"--") {
                return Ok(operand);
            }
            self.advance();
            self.deepen()?;
            let kind = match operator {
                b"[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    ExprKind::Index(Box::new(operand), Box::new(index))
                }
                b"(" => match operand.kind {
                    ExprKind::Name(symbol) => {
                        ExprKind::Call(Name { symbol, at: start }, self.list(Self::assignment)?)
                    }
                    _ => return Err(self.fail(start, "only a function's name can be called")),
                },
                b"." => ExprKind::Member(Box::new(operand), self.name()?),
                b"->" => {
                    let kind = ExprKind::Prefix(Prefix::Dereference, Box::new(operand));
                    ExprKind::Member(Box::new(Expr { kind, at: start }), self.name()?)
                }
                b"++" => ExprKind::Step(Operator::Add, Box::new(operand), true),
                _ => ExprKind::Step(Operator::Subtract, Box::new(operand), true),
            };
            operand = self.node(start, kind);
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        let (start, text) = (self.here(), self.peek());
        let kind = match self.token().kind {
            TokenKind::Number => literal::number(text).map(|(ty, bits)| ExprKind::Number(ty, bits)),
            TokenKind::Character => {
                literal::character(text).map(|value| ExprKind::Number(Scalar::Int, value as u64))
            }
            TokenKind::String => return self.string(),
            _ if text == "(" => {
                self.advance();
                let inner = match self.peek() {
                    "{" => ExprKind::Block(self.scoped(Self::block)?),
                    _ => self.expression()?.kind,
                };
                self.expect(")")?;
                return Ok(self.node(start, inner));
            }
            _ => {
                let name = if self.starts_type(self.token()) { None } else { self.optional_name() };
                let name = name.ok_or_else(|| self.expected("an expression"))?;
                return Ok(self.node(start, ExprKind::Name(name.symbol)));
            }
        };
        let kind = kind.map_err(|message| self.fail(start, message))?;
        self.advance();
        Ok(self.node(start, kind))
    }

    fn string(&mut self) -> Result<Expr> {
        let (start, mut bytes) = (self.here(), Vec::new());
        while self.token().kind == TokenKind::String {
            bytes.extend(
                literal::string(self.peek()).map_err(|message| self.fail(self.here(), message))?,
            );
            self.advance();
        }
        bytes.push(0);
        Ok(self.node(start, ExprKind::String(bytes)))
    }
}
