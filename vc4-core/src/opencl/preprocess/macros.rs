//! Defines and expands macros (C99 6.10.3).
//!
//! An expansion is pushed back in front of the input, followed by a marker. Its macro stays disabled
//! until the marker is read, and a disabled macro's name that is read meanwhile is painted for good.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Preprocessor, Result, error, lex};
use crate::diagnostic::Span;
use crate::opencl::token::{Symbol, Token, TokenKind};
use crate::opencl::{limits, report, source};

#[derive(Default)]
pub struct MacroTable {
    /// By symbol.
    entries: Vec<MacroSlot>,
    /// Input that comes before the files' next token, last first.
    pending: Vec<PendingToken>,
    /// How many `expand_all` calls are running.
    depth: usize,
    made_bytes: usize,
    counter: i64,
}

#[derive(Clone, Default)]
struct MacroSlot {
    definition: Option<Rc<Macro>>,
    is_disabled: bool,
}

struct Macro {
    name: Span,
    /// `None` for an object-like macro.
    parameters: Option<usize>,
    is_variadic: bool,
    /// Each token, and the parameter that it names.
    body: Vec<(Token, Option<usize>)>,
}

#[derive(Clone, Copy)]
enum PendingToken {
    Token(Token),
    EndOfMacro(Symbol),
    /// The end of a list that is expanded by itself.
    EndOfList,
}

impl MacroTable {
    pub fn is_defined(&self, name: Symbol) -> bool {
        self.entries.get(name.index()).is_some_and(|entry| entry.definition.is_some())
            || matches!(name, Symbol::LINE | Symbol::FILE | Symbol::COUNTER)
    }

    pub fn undefine(&mut self, name: Symbol) {
        self.entry(name).definition = None;
    }

    fn entry(&mut self, name: Symbol) -> &mut MacroSlot {
        if self.entries.len() <= name.index() {
            self.entries.resize(name.index() + 1, MacroSlot::default());
        }
        &mut self.entries[name.index()]
    }

    fn push_front(&mut self, tokens: &[Token], end: PendingToken) {
        self.pending.push(end);
        self.pending.extend(tokens.iter().rev().map(|&token| PendingToken::Token(token)));
    }
}

/// The macro name that follows a directive.
pub fn name_operand(directive: Token, operands: &[Token]) -> Result<Token> {
    match operands.first() {
        Some(&name) if name.kind == TokenKind::Word && name.symbol != Symbol::DEFINED => Ok(name),
        other => Err(error(other.unwrap_or(&directive).span, "expected the name of a macro")),
    }
}

impl Preprocessor<'_, '_> {
    /// A later definition replaces an earlier one, as in other compilers, which only warn.
    pub(super) fn define(&mut self, directive: Token, operands: &[Token]) -> Result<()> {
        let name = name_operand(directive, operands)?;
        let mut rest = &operands[1..];
        let mut parameters = HashMap::new();
        let mut is_variadic = false;
        let is_function =
            rest.first().is_some_and(|open| open.symbol == Symbol::OPEN && !open.after_space);
        if is_function {
            let close = rest.iter().position(|token| token.symbol == Symbol::CLOSE);
            let close = close
                .ok_or_else(|| error(rest[0].span, "the macro's parameter list is not closed"))?;
            for tokens in
                rest[1..close].split(|token| token.symbol == Symbol::COMMA).filter(|_| close > 1)
            {
                let span = tokens.first().unwrap_or(&rest[0]).span;
                let was_variadic = is_variadic;
                is_variadic = tokens.last().is_some_and(|last| last.symbol == Symbol::ELLIPSIS);
                let parameter = match tokens[..tokens.len() - usize::from(is_variadic)] {
                    _ if was_variadic => {
                        return Err(error(span, "`...` must be the macro's last parameter"));
                    }
                    [] if is_variadic => Symbol::VA_ARGS,
                    [word] if word.kind == TokenKind::Word => word.symbol,
                    _ => return Err(error(span, "expected the name of a macro parameter")),
                };
                if parameters.insert(parameter, parameters.len()).is_some() {
                    return Err(error(span, "the macro has two parameters of this name"));
                }
            }
            rest = &rest[close + 1..];
        }

        let body: Vec<_> =
            rest.iter().map(|&token| (token, parameters.get(&token.symbol).copied())).collect();
        for (i, (token, _)) in body.iter().enumerate() {
            if token.symbol == Symbol::PASTE && (i == 0 || i + 1 == body.len()) {
                return Err(error(token.span, "`##` needs a token on each side"));
            }
            if is_function
                && token.symbol == Symbol::HASH
                && !matches!(body.get(i + 1), Some((_, Some(_))))
            {
                return Err(error(token.span, "`#` must be followed by a macro parameter"));
            }
        }
        let parameters = is_function.then_some(parameters.len());
        self.macros.entry(name.symbol).definition =
            Some(Rc::new(Macro { name: name.span, parameters, is_variadic, body }));
        Ok(())
    }

    /// The next token, unexpanded. `None` at the end of the input, or of the list being expanded.
    pub(super) fn next_raw(&mut self) -> Result<Option<Token>> {
        let mut token = loop {
            match self.macros.pending.pop() {
                Some(PendingToken::Token(token)) => break token,
                Some(PendingToken::EndOfMacro(name)) => self.macros.entry(name).is_disabled = false,
                Some(PendingToken::EndOfList) => {
                    self.macros.pending.push(PendingToken::EndOfList);
                    return Ok(None);
                }
                None => return self.next_from_files(),
            }
        };
        token.painted |=
            token.kind == TokenKind::Word && self.macros.entry(token.symbol).is_disabled;
        Ok(Some(token))
    }

    pub(super) fn next_expanded(&mut self) -> Result<Option<Token>> {
        while let Some(token) = self.next_raw()? {
            if token.kind != TokenKind::Word || token.painted {
                return Ok(Some(token));
            }
            let Some(definition) = self.macros.entry(token.symbol).definition.clone() else {
                return self.dynamic_macro(token).map(Some);
            };
            let (arguments, span) = match definition.parameters {
                None => (Vec::new(), token.span),
                Some(count) => match self.next_raw()? {
                    Some(open) if open.symbol == Symbol::OPEN => {
                        self.arguments(token, &definition, count)?
                    }
                    other => {
                        self.macros.pending.extend(other.map(PendingToken::Token));
                        return Ok(Some(token));
                    }
                },
            };
            let mut expansion = self.substitute(&definition, &arguments, span)?;
            if let Some(first) = expansion.first_mut() {
                first.after_space = token.after_space;
            }
            self.macros.entry(token.symbol).is_disabled = true;
            self.macros.push_front(&expansion, PendingToken::EndOfMacro(token.symbol));
        }
        Ok(None)
    }

    /// Expands a list of tokens as if nothing followed it.
    pub(super) fn expand_all(&mut self, tokens: &[Token], span: Span) -> Result<Vec<Token>> {
        self.expand_all_with(tokens, span, |_, token| Ok(token))
    }

    /// Each resulting token passes through `filter`, which may read more.
    pub(super) fn expand_all_with(
        &mut self,
        tokens: &[Token],
        span: Span,
        filter: fn(&mut Self, Token) -> Result<Token>,
    ) -> Result<Vec<Token>> {
        self.spend(tokens.len() + 1, span)?;
        self.macros.depth += 1;
        if self.macros.depth > limits::NESTING {
            return Err(error(
                span,
                format!("macro calls nest past the limit of {}", limits::NESTING),
            ));
        }
        self.macros.push_front(tokens, PendingToken::EndOfList);
        let mut expanded = Vec::with_capacity(tokens.len());
        while let Some(token) = self.next_expanded()? {
            expanded.push(filter(self, token)?);
        }
        self.macros.pending.pop();
        self.macros.depth -= 1;
        Ok(expanded)
    }

    fn dynamic_macro(&mut self, token: Token) -> Result<Token> {
        let number = match (token.symbol, self.open.last()) {
            (Symbol::LINE, _) => self.line_of(token.span),
            (Symbol::COUNTER, _) => {
                self.macros.counter += 1;
                self.macros.counter - 1
            }
            (Symbol::FILE, Some(open)) => {
                let symbol = open.renamed.unwrap_or(self.files[open.file].name);
                return Ok(Token { kind: TokenKind::String, symbol, ..token });
            }
            _ => return Ok(token),
        };
        self.spend(2 * limits::STEPS_PER_EXPANSION, token.span)?;
        Ok(Token {
            kind: TokenKind::Number,
            symbol: self.symbols.intern(&number.to_string()),
            ..token
        })
    }

    /// Reads up to the closing parenthesis. Also returns the span of the whole call.
    fn arguments(
        &mut self,
        name: Token,
        definition: &Macro,
        count: usize,
    ) -> Result<(Vec<Vec<Token>>, Span)> {
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        let close = loop {
            let Some(token) = self.next_raw()? else {
                return Err(error(
                    name.span,
                    format!("the call of macro `{}` is never closed", self.text(name)),
                ));
            };
            match token.symbol {
                Symbol::CLOSE if depth == 0 => break token,
                Symbol::COMMA
                    if depth == 0 && !(definition.is_variadic && arguments.len() + 1 == count) =>
                {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                Symbol::OPEN => depth += 1,
                Symbol::CLOSE => depth -= 1,
                _ => {}
            }
            current.push(token);
        };
        if count > 0 || !arguments.is_empty() || !current.is_empty() {
            arguments.push(current);
        }
        if definition.is_variadic && arguments.len() + 1 == count {
            arguments.push(Vec::new());
        }
        let span = source::join(name.span, close.span);
        if arguments.len() != count {
            let (name, given) = (self.text(name), arguments.len());
            let fault = error(span, report::wrong_count(&format!("macro `{name}`"), count, given));
            return Err(fault.label(definition.name, "defined here"));
        }
        Ok((arguments, span))
    }

    /// A macro's body with its arguments put in, and `#` and `##` applied.
    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[Vec<Token>],
        span: Span,
    ) -> Result<Vec<Token>> {
        self.spend(definition.body.len() + arguments.len() + limits::STEPS_PER_EXPANSION, span)?;
        let body = &definition.body[..];
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; arguments.len()];
        let mut result: Vec<Token> = Vec::with_capacity(body.len());
        // Where the left operand of a `##` starts; it is empty if that is the end of `result`.
        let mut operand_start = 0;
        let (mut next, mut pastes) = (0, false);
        while let Some(&(written, parameter)) = body.get(next) {
            next += 1;
            if written.symbol == Symbol::PASTE {
                pastes = true;
                continue;
            }
            // What the token stands for. An argument is expanded first, unless `#` or `##` takes it.
            let token = Token { span, ..written };
            let single;
            let tokens: &[Token] = match (parameter, body.get(next)) {
                (None, Some(&(_, Some(quoted)))) if token.symbol == Symbol::HASH => {
                    next += 1;
                    single = [self.stringize(&arguments[quoted], token)?];
                    &single
                }
                (None, _) => std::slice::from_ref(&token),
                (Some(i), following)
                    if pastes
                        || following.is_some_and(|(next, _)| next.symbol == Symbol::PASTE) =>
                {
                    &arguments[i]
                }
                (Some(i), _) => match &mut expanded[i] {
                    Some(tokens) => tokens,
                    slot => slot.insert(self.expand_all(&arguments[i], span)?),
                },
            };
            if parameter.is_some() {
                self.spend(tokens.len(), span)?;
            }
            // Append that, pasting its first token to the operand before it if there is one.
            if !std::mem::take(&mut pastes) {
                operand_start = result.len();
            }
            let start = result.len();
            let is_variadic =
                definition.is_variadic && parameter.is_some_and(|i| i + 1 == arguments.len());
            match (result[operand_start..].last().copied(), tokens) {
                // GNU's `, ## __VA_ARGS__` pastes nothing, and drops the comma before an empty list.
                (Some(left), []) if is_variadic && left.symbol == Symbol::COMMA => {
                    result.truncate(start - 1)
                }
                (Some(left), [right, rest @ ..])
                    if !(is_variadic && left.symbol == Symbol::COMMA) =>
                {
                    result[start - 1] = self.paste(left, *right, span)?;
                    result.extend_from_slice(rest);
                }
                _ => {
                    result.extend_from_slice(tokens);
                    if let Some(first) = result.get_mut(start) {
                        first.after_space = token.after_space;
                    }
                }
            }
        }
        Ok(result)
    }

    fn stringize(&mut self, tokens: &[Token], hash: Token) -> Result<Token> {
        self.spend(tokens.len(), hash.span)?;
        let text = quoted(&self.spell(tokens));
        self.count_made_text(&text, hash.span)?;
        Ok(Token { kind: TokenKind::String, symbol: self.symbols.intern(&text), ..hash })
    }

    fn paste(&mut self, left: Token, right: Token, span: Span) -> Result<Token> {
        let text = [self.text(left), self.text(right)].concat();
        match self.lex_made_text(&text, Token { span, ..left })?[..] {
            [token] => Ok(token),
            _ => {
                let (left, right) = (self.text(left), self.text(right));
                Err(error(span, format!("pasting `{left}` and `{right}` does not give one token")))
            }
        }
    }

    /// Tokens of text that is in no file. They take the place of `origin`.
    pub(super) fn lex_made_text(&mut self, text: &str, origin: Token) -> Result<Vec<Token>> {
        self.count_made_text(text, origin.span)?;
        let tokens = lex::lex(text, 0, &mut self.symbols, limits::TOKENS).unwrap_or_default();
        self.spend(limits::STEPS_PER_EXPANSION * tokens.len(), origin.span)?;
        Ok(tokens
            .iter()
            .map(|made| Token { kind: made.kind, symbol: made.symbol, painted: false, ..origin })
            .collect())
    }

    fn count_made_text(&mut self, text: &str, span: Span) -> Result<()> {
        self.macros.made_bytes += text.len();
        if self.macros.made_bytes > limits::MADE_TEXT_BYTES {
            let limit = limits::MADE_TEXT_BYTES >> 20;
            return Err(error(
                span,
                format!("`#` and `##` make more text than the limit of {limit} MiB"),
            ));
        }
        Ok(())
    }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
