//! Statements (C99 6.8).

use super::{Parser, Reported, Result};
use crate::opencl::ast::{Attribute, Expr, Loop, Statement, Unroll};
use crate::opencl::token::TokenKind;

impl Parser<'_> {
    /// `{ ... }`, in the caller's scope.
    pub(super) fn block(&mut self) -> Result<Vec<Statement>> {
        let open = self.here();
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            if self.is_finished() {
                if !self.is_too_deep {
                    self.fail(open, "this `{` is never closed");
                }
                break;
            }
            let start = self.next;
            match self.nested(|parser| parser.statement(None)) {
                Ok(statement) => statements.push(statement),
                Err(Reported) => self.recover(start),
            }
        }
        Ok(statements)
    }

    /// The body of an `if`, `switch` or loop: one statement, and any labels before it.
    fn body(&mut self) -> Result<Statement> {
        let mut statements = Vec::new();
        loop {
            let statement = self.nested(|parser| parser.scoped(|parser| parser.statement(None)))?;
            let is_label = matches!(statement, Statement::Label(_) | Statement::Case(..));
            if statements.is_empty() && !is_label && !matches!(statement, Statement::Declaration(_))
            {
                return Ok(statement);
            }
            statements.push(statement);
            if !is_label {
                return Ok(Statement::Block(statements));
            }
        }
    }

    fn statement(&mut self, unroll: Option<Unroll>) -> Result<Statement> {
        if self.token().kind == TokenKind::Unroll {
            let unroll = self.unroll_pragma()?;
            if self.peek() == "}" {
                return Ok(Statement::Block(Vec::new()));
            }
            return self.nested(|parser| parser.statement(Some(unroll)));
        }
        let (at, word) = (self.here(), self.peek());
        match word.as_bytes() {
            b"{" => self.scoped(Self::block).map(Statement::Block),
            b";" => self.expect(";").map(|()| Statement::Block(Vec::new())),
            b"if" => self.if_statement(),
            b"for" | b"while" | b"do" => self.scoped(|parser| parser.loop_statement(unroll)),
            b"switch" => {
                self.advance();
                Ok(Statement::Switch(self.parenthesized()?, Box::new(self.body()?)))
            }
            b"case" | b"default" => {
                self.advance();
                let value = if word == "case" { Some(self.assignment()?) } else { None };
                self.expect(":")?;
                Ok(Statement::Case(value, at))
            }
            b"goto" | b"break" | b"continue" | b"return" => self.jump(),
            b"__attribute__" => self.attributed(),
            b"asm" | b"__asm" | b"__asm__" if self.names.get(self.token().symbol).is_none() => {
                Err(self.fail(at, "inline assembly is not supported"))
            }
            _ if self.token().kind == TokenKind::Word && self.peek_ahead(1) == ":" => {
                let name = self.name()?;
                self.advance();
                Ok(Statement::Label(name))
            }
            _ => self.simple_statement(),
        }
    }

    fn simple_statement(&mut self) -> Result<Statement> {
        if self.starts_type(self.token()) || self.is_at_unknown_type() {
            return Ok(Statement::Declaration(Box::new(self.declaration(false)?)));
        }
        let expression = self.expression()?;
        self.expect_semicolon()?;
        Ok(Statement::Expression(expression))
    }

    /// A loop, an empty statement or a declaration that starts with attributes.
    fn attributed(&mut self) -> Result<Statement> {
        let start = self.next;
        let attributes = self.attributes()?;
        if !matches!(self.peek(), "for" | "while" | "do" | ";") {
            self.next = start;
            return self.simple_statement();
        }
        self.statement(attributes.into_iter().find_map(|attribute| match attribute {
            Attribute::Unroll(unroll) => Some(unroll),
            _ => None,
        }))
    }

    fn unroll_pragma(&mut self) -> Result<Unroll> {
        let never = self.peek() == "nounroll";
        self.advance();
        let unroll = match self.token().kind {
            TokenKind::PragmaEnd if never => Unroll::Never,
            TokenKind::PragmaEnd => Unroll::Full,
            _ => Unroll::By(self.assignment()?),
        };
        self.eat(";");
        if self.token().kind != TokenKind::PragmaEnd {
            return Err(self.expected("the end of the `#pragma`"));
        }
        self.advance();
        Ok(unroll)
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let expression = self.expression()?;
        self.expect(")")?;
        Ok(expression)
    }

    fn if_statement(&mut self) -> Result<Statement> {
        self.advance();
        let (condition, then) = (self.parenthesized()?, Box::new(self.body()?));
        let otherwise = if self.eat("else") { Some(Box::new(self.body()?)) } else { None };
        Ok(Statement::If(condition, then, otherwise))
    }

    fn loop_statement(&mut self, unroll: Option<Unroll>) -> Result<Statement> {
        let keyword = self.peek();
        self.advance();
        let (mut start, mut condition, mut step) = (None, None, None);
        if keyword == "for" {
            self.expect("(")?;
            if !self.eat(";") {
                start = Some(self.simple_statement()?);
            }
            condition = self.optional_expression(";")?;
            step = self.optional_expression(")")?;
        } else if keyword == "while" {
            condition = Some(self.parenthesized()?);
        }
        let body = self.body()?;
        if keyword == "do" {
            self.expect("while")?;
            condition = Some(self.parenthesized()?);
            self.expect_semicolon()?;
        }
        let tests_first = keyword != "do";
        Ok(Statement::Loop(Box::new(Loop { start, condition, step, body, tests_first, unroll })))
    }

    fn optional_expression(&mut self, end: &str) -> Result<Option<Expr>> {
        let expression = if self.peek() == end { None } else { Some(self.expression()?) };
        self.expect(end)?;
        Ok(expression)
    }

    fn jump(&mut self) -> Result<Statement> {
        let (keyword, at) = (self.peek(), self.advance());
        let statement = match keyword {
            "goto" => Statement::Goto(self.name()?),
            "break" => Statement::Break(at),
            "continue" => Statement::Continue(at),
            _ if matches!(self.peek(), ";" | "}") => Statement::Return(None, at),
            _ => Statement::Return(Some(self.expression()?), at),
        };
        self.expect_semicolon()?;
        Ok(statement)
    }
}
