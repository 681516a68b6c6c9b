//! Obeys directives: conditionals, pragmas and `#line` here, the others by handing them on.

use super::{Preprocessor, Result, error, macros, predefined, too_many_tokens};
use crate::diagnostic::{Diagnostic, Span};
use crate::opencl::limits;
use crate::opencl::token::{Symbol, Token, TokenKind};

pub struct Conditional {
    pub span: Span,
    /// The `NAME` of an `#ifndef NAME` that begins its file and has no other branch.
    guard: Option<Symbol>,
    is_active: bool,
    /// No later branch may be taken.
    is_decided: bool,
    has_else: bool,
}

impl Preprocessor<'_, '_> {
    pub(super) fn is_active(&self) -> bool {
        self.conditionals.last().is_none_or(|conditional| conditional.is_active)
    }

    pub(super) fn directive(
        &mut self,
        name: Token,
        operands: &[Token],
        begins_file: bool,
        ends_file: bool,
    ) -> Result<()> {
        match self.text(name) {
            "if" | "ifdef" | "ifndef" => {
                let is_guard = begins_file && self.text(name) == "ifndef";
                let guard = operands.first().filter(|_| is_guard).map(|name| name.symbol);
                let is_skipped = !self.is_active();
                let is_active = !is_skipped && self.test(name, operands)?;
                let is_decided = is_active || is_skipped;
                self.conditionals.push(Conditional {
                    span: name.span,
                    guard,
                    is_active,
                    is_decided,
                    has_else: false,
                });
                Ok(())
            }
            "elif" | "else" | "endif" => self.continue_conditional(name, operands, ends_file),
            _ if !self.is_active() => Ok(()),
            "define" => self.define(name, operands).or_else(|fault| self.report(fault)),
            "undef" => match macros::name_operand(name, operands) {
                Ok(name) => {
                    self.macros.undefine(name.symbol);
                    Ok(())
                }
                Err(fault) => self.report(fault),
            },
            "include" => self.include(name, operands),
            "pragma" => self.pragma(operands),
            "line" => {
                let operands = self.expand_operands(operands, name.span)?;
                self.renumber(name, &operands)
            }
            _ if name.kind == TokenKind::Number => {
                self.renumber(name, &[&[name], operands].concat())
            }
            "error" => self.report(error(name.span, format!("#error {}", self.spell(operands)))),
            "warning" => {
                let warning = Diagnostic::warning(format!("#warning {}", self.spell(operands)));
                self.report.add(warning.label(name.span, ""));
                Ok(())
            }
            other => self.report(error(name.span, format!("unknown directive `#{other}`"))),
        }
    }

    fn test(&mut self, directive: Token, operands: &[Token]) -> Result<bool> {
        match self.text(directive) {
            "if" | "elif" => self.condition(directive, operands),
            other => {
                let name = macros::name_operand(directive, operands)?;
                Ok(self.macros.is_defined(name.symbol) == (other == "ifdef"))
            }
        }
    }

    fn continue_conditional(
        &mut self,
        name: Token,
        operands: &[Token],
        ends_file: bool,
    ) -> Result<()> {
        let (file, outer) =
            self.open.last().map_or((0, 0), |open| (open.file, open.outer_conditionals));
        let is_in_file = self.conditionals.len() > outer;
        let Some(mut conditional) = self.conditionals.pop_if(|_| is_in_file) else {
            return self.report(error(name.span, format!("`#{}` without `#if`", self.text(name))));
        };
        if self.text(name) == "endif" {
            if ends_file {
                self.files[file].guard = conditional.guard;
            }
            return Ok(());
        }
        if conditional.has_else {
            self.report(error(name.span, format!("`#{}` after `#else`", self.text(name))))?;
        }
        conditional.guard = None;
        conditional.has_else = self.text(name) == "else";
        conditional.is_active =
            !conditional.is_decided && (conditional.has_else || self.test(name, operands)?);
        conditional.is_decided |= conditional.is_active;
        self.conditionals.push(conditional);
        Ok(())
    }

    pub(super) fn expand_operands(&mut self, operands: &[Token], span: Span) -> Result<Vec<Token>> {
        let expanded = self.expand_all(operands, span)?;
        self.spend_on_text(&expanded, span)?;
        Ok(expanded)
    }

    /// Pragmas other than these are ignored, as C allows. The extensions that we have are always on.
    fn pragma(&mut self, operands: &[Token]) -> Result<()> {
        let Some((&name, rest)) = operands.split_first() else { return Ok(()) };
        match self.text(name) {
            "once" => {
                if let Some(open) = self.open.last() {
                    self.files[open.file].once = true;
                }
            }
            "OPENCL" => {
                if let [kind, extension, _, action] = *rest
                    && self.text(kind) == "EXTENSION"
                    && self.text(action) != "disable"
                    && !predefined::EXTENSIONS.contains(&self.text(extension))
                {
                    let message =
                        format!("the extension `{}` is not supported", self.text(extension));
                    self.report.add(Diagnostic::warning(message).label(extension.span, ""));
                }
            }
            // To ignore this one would lay structs out otherwise than the host does.
            "pack" => {
                let message = "`#pragma pack` is not supported; \
                    put `__attribute__((packed))` on the struct";
                return self.report(error(name.span, message));
            }
            "unroll" | "nounroll" => {
                let count = self.expand_operands(rest, name.span)?;
                self.output.push(Token { kind: TokenKind::Unroll, ..name });
                self.output.extend(count);
                if self.output.len() > limits::TOKENS {
                    return Err(too_many_tokens(name.span));
                }
                self.output.push(Token::new(TokenKind::PragmaEnd, Symbol::EMPTY, name.span));
            }
            _ => {}
        }
        Ok(())
    }

    /// `_Pragma("...")`
    pub(super) fn pragma_operator(&mut self, keyword: Token) -> Result<()> {
        let operands = [self.next_expanded()?, self.next_expanded()?, self.next_expanded()?];
        let text = match operands {
            [Some(open), Some(text), Some(close)]
                if (open.symbol, text.kind, close.symbol)
                    == (Symbol::OPEN, TokenKind::String, Symbol::CLOSE) =>
            {
                self.text(text)
            }
            _ => return Err(error(keyword.span, "`_Pragma` needs a string in parentheses")),
        };
        let text = text[1..text.len() - 1].to_owned();
        let tokens = self.lex_made_text(&text, keyword)?;
        self.pragma(&tokens)
    }

    /// `#line` changes `__LINE__` and `__FILE__`. Errors still show the real place, with its text.
    fn renumber(&mut self, directive: Token, operands: &[Token]) -> Result<()> {
        let Some(line) = operands.first().and_then(|&line| self.text(line).parse::<u32>().ok())
        else {
            return self.report(error(directive.span, "`#line` needs a line number"));
        };
        let next_line = self.line_of(directive.span) + 1;
        if let Some(open) = self.open.last_mut() {
            open.line_shift += i64::from(line) - next_line;
            let name = operands.get(1).filter(|name| name.kind == TokenKind::String);
            open.renamed = name.map(|name| name.symbol).or(open.renamed);
        }
        Ok(())
    }

    pub(super) fn line_of(&self, span: Span) -> i64 {
        self.sources.line(span) as i64 + self.open.last().map_or(0, |open| open.line_shift)
    }
}
