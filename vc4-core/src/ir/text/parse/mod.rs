//! Reads a function from text. It checks syntax and names; the verifier checks the rest.

mod tokens;
mod words;

use std::collections::HashMap;

use cranelift_entity::EntityRef;

use self::tokens::{LINE_END, ParseResult, Tokens};
use super::spelling;
use crate::diagnostic::Span;
use crate::interface::{Check, Param, Print, Reporting, Requirement, Signature, Stream};
use crate::ir::{
    Block, BlockData, Body, Expr, ExprNode, Floats, Form, Function, If, Loop, LoopKind, Node, Op,
    Region, RegionData, RegionKind, Scalar, ScalarOp, Sweep, Terminator, Type, Unroll, Value,
    ValueData, Variable, verify,
};

/// Passes recurse through nested bodies.
const MAX_DEPTH: usize = 200;
/// Passes keep facts for each word of a region.
const MAX_REGION_BYTES: u32 = 1 << 20;

/// Reads one kernel.
pub fn parse(text: &str) -> Result<Function, ParseError> {
    let mut parser = IrParser {
        tokens: Tokens::new(text)?,
        function: Function::new(Signature::default(), Span::NONE),
        values: HashMap::new(),
        expressions: HashMap::new(),
    };
    parser.kernel()?;
    let undefined = parser.values.iter().filter_map(|(name, named)| Some((named.awaited?, name)));
    match undefined.min() {
        Some((line, name)) => Err(ParseError { line, message: format!("`{name}` is not defined") }),
        None => Ok(parser.function),
    }
}

struct IrParser<'a> {
    tokens: Tokens<'a>,
    function: Function,
    values: HashMap<&'a str, Named>,
    expressions: HashMap<&'a str, Expr>,
}

struct Named {
    value: Value,
    /// The line that first used it, while it has no definition: blocks come in any order.
    awaited: Option<usize>,
}

/// A name that is being defined, with its type if that is stated.
type Declared<'a> = (&'a str, Option<Type>);

impl<'a> IrParser<'a> {
    fn kernel(&mut self) -> ParseResult<()> {
        self.tokens.expect("kernel")?;
        self.function.signature.name = self.tokens.string()?;
        self.function.span = self.open()?;
        while self.declaration()? {
            self.tokens.expect(LINE_END)?;
        }
        self.function.blocks.clear();
        while self.function.blocks.is_empty() || !self.tokens.eat("}") {
            self.block()?;
        }
        self.tokens.expect(LINE_END)?;
        self.tokens.expect("")
    }

    /// Reads a declaration, if one is next.
    fn declaration(&mut self) -> ParseResult<bool> {
        let (tokens, function) = (&mut self.tokens, &mut self.function);
        if tokens.eat("form") {
            function.form = tokens.take("a form", Form::from_name)?;
        } else if tokens.eat("relaxed_math") {
            function.relaxed_math = true;
        } else if tokens.eat("floats") {
            function.floats = tokens.take("a setting for floats", Floats::from_name)?;
        } else if tokens.eat("strict_barriers") {
            function.strict_barriers = true;
        } else if tokens.eat("group_size") {
            let x = tokens.number()?;
            let mut next = || tokens.expect(",").and_then(|()| tokens.number());
            function.signature.group_size = Some([x, next()?, next()?]);
        } else if tokens.eat("param") {
            let name = tokens.string()?;
            let kind = tokens.take("a parameter's kind", |word| {
                spelling::PARAM_KINDS.iter().find(|kind| kind.1 == word).map(|kind| kind.0)
            })?;
            let param = Param { name, kind, type_name: tokens.string()?, size: tokens.number()? };
            function.signature.params.push(param);
        } else if words::entity::<Region>(tokens.peek(), "region").is_some() {
            tokens.expect(&function.regions.next_key().to_string())?;
            let (name, kind, span) = (tokens.string()?, self.region_kind()?, self.span()?);
            self.function.regions.push(RegionData { name, kind, span });
        } else if words::entity::<Variable>(tokens.peek(), "var").is_some() {
            tokens.expect(&function.variables.next_key().to_string())?;
            function.variables.push(tokens.take("a type", words::ty)?);
        } else if tokens.eat("reporting") {
            function.reporting = Some(tokens.take("a way of reporting", Reporting::from_name)?);
        } else if tokens.eat("check") {
            let message = tokens.string()?.parse().or_else(|why| tokens.error(why))?;
            let check = Check { message, span: self.span()?.0 };
            self.function.checks.push(check);
        } else if tokens.eat("require") {
            let (condition, message) = (self.expr()?, self.tokens.string()?);
            let requirement = Requirement { condition, message, span: self.span()?.0 };
            self.function.requirements.push(requirement);
        } else if tokens.eat("assume") {
            let condition = self.expr()?;
            self.function.assumptions.push(condition);
        } else if tokens.peek().starts_with('$') {
            self.expression_line()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn region_kind(&mut self) -> ParseResult<RegionKind> {
        let tokens = &mut self.tokens;
        let size = |tokens: &mut Tokens| {
            let wanted = format!("a size of at most {MAX_REGION_BYTES} bytes");
            tokens.take(&wanted, |word| word.parse().ok().filter(|&n| n <= MAX_REGION_BYTES))
        };
        Ok(match tokens.word("a region's kind")? {
            "param" => RegionKind::Param(tokens.number()?),
            "local" => RegionKind::Local { bytes: size(tokens)? },
            "private" => RegionKind::Private { bytes: size(tokens)? },
            "scratch" => RegionKind::Scratch { bytes: self.expr()? },
            "verdicts" => RegionKind::Verdicts,
            "log" => {
                let mut prints = Vec::new();
                while let Some(stream) = tokens.optional(Stream::from_name) {
                    let format = tokens.string()?.parse().or_else(|why| tokens.error(why))?;
                    prints.push(Print { stream, format });
                }
                RegionKind::Log(prints)
            }
            "constant" => {
                let digits = tokens.string()?;
                let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
                match (0..digits.len()).step_by(2).map(byte).collect() {
                    Some(bytes) => RegionKind::Constant(bytes),
                    None => return tokens.error("expected pairs of hexadecimal digits"),
                }
            }
            other => return tokens.error(format!("`{other}` is no kind of region")),
        })
    }

    fn expression_line(&mut self) -> ParseResult<()> {
        let name = self.tokens.word("a name")?;
        self.tokens.expect(":")?;
        let ty = self.tokens.take("a scalar type", Scalar::from_name)?;
        self.tokens.expect("=")?;
        let word = self.tokens.word("an operation")?;
        let args = self.list(Self::expr)?;
        let node = match (ScalarOp::from_name(word), &args[..]) {
            (Some(op), _) if args.len() == op.arity() => ExprNode::Op { op, ty, args },
            (None, &[low, high, constant, ref terms @ ..])
                if word == "within" && terms.len() % 2 == 0 =>
            {
                let terms: Vec<_> = terms.chunks(2).map(|term| (term[0], term[1])).collect();
                ExprNode::Within { sweep: Sweep { constant, terms }, low, high }
            }
            _ => return self.tokens.error(format!("no `{word}` takes {} operands", args.len())),
        };
        let expr = self.function.expressions.intern(node);
        if words::input(name).is_some() || self.expressions.insert(name, expr).is_some() {
            return self.tokens.error(format!("`{name}` is defined twice"));
        }
        Ok(())
    }

    fn block(&mut self) -> ParseResult<()> {
        let mut data = BlockData::default();
        let block = self.function.blocks.next_key();
        if block.index() > 0 || self.tokens.peek() == "block0" {
            self.tokens.expect(&block.to_string())?;
            self.tokens.expect(":")?;
            data.unroll = self.tokens.optional(words::unroll).unwrap_or_default();
            self.tokens.expect(LINE_END)?;
        }
        data.nodes = self.nodes(0)?;
        if self.tokens.peek() != "}" {
            if self.tokens.eat("jump") {
                data.terminator = Terminator::Jump(self.target()?);
            } else if self.tokens.eat("branch") {
                let condition = self.value()?;
                let mut next = || self.tokens.expect(",").and_then(|()| self.target());
                let (then, otherwise, span) = (next()?, next()?, self.span()?);
                data.terminator = Terminator::Branch { condition, then, otherwise, span };
            } else {
                self.tokens.expect("return")?;
            }
            self.tokens.expect(LINE_END)?;
        }
        self.function.blocks.push(data);
        Ok(())
    }

    fn target(&mut self) -> ParseResult<Block> {
        self.tokens.take("a block", |word| words::entity(word, "block"))
    }

    fn nodes(&mut self, depth: usize) -> ParseResult<Vec<Node>> {
        if depth > MAX_DEPTH {
            return self.tokens.error(format!("bodies nest more than {MAX_DEPTH} deep"));
        }
        let mut nodes = Vec::new();
        while !matches!(self.tokens.peek(), "}" | "yield" | "jump" | "branch" | "return") {
            let mut names = Vec::new();
            let (first, second) = (self.tokens.peek(), self.tokens.peek_past(1));
            if words::entity::<Block>(first, "block").is_some() {
                return self.tokens.error("a block must end with `jump`, `branch` or `return`");
            } else if matches!(second, ":" | "," | "=") {
                names = self.list(Self::declared)?;
                self.tokens.expect("=")?;
            }
            nodes.push(if self.tokens.eat("if") {
                self.branch(&names, depth)?
            } else if self.tokens.eat("loop") {
                self.repeat(&names, depth)?
            } else {
                self.inst(&names)?
            });
            self.tokens.expect(LINE_END)?;
        }
        Ok(nodes)
    }

    fn inst(&mut self, names: &[Declared<'a>]) -> ParseResult<Node> {
        let op = self.tokens.take("an operation", words::op)?;
        let (args, span) = (self.list(Self::value)?, self.span()?);
        let mut data = ValueData { op, ty: Type::VOID, args, span };
        Ok(Node::Inst(match *names {
            [] => self.function.values.push(data),
            [declared] => {
                let types: Vec<_> = data.args.iter().map(|&arg| self.function.ty(arg)).collect();
                data.ty = verify::implied_type(&self.function, op, &types).unwrap_or(data.ty);
                self.define(declared, data)?
            }
            _ => return self.tokens.error("an instruction has at most one result"),
        }))
    }

    fn branch(&mut self, names: &[Declared<'a>], depth: usize) -> ParseResult<Node> {
        let condition = self.value()?;
        let hint = |word| matches!(word, "likely" | "unlikely").then_some(word == "likely");
        let (expected, span) = (self.tokens.optional(hint), self.open()?);
        let (then, mut otherwise) = (self.body(depth)?, Body::default());
        if self.tokens.eat("else") {
            self.open()?;
            otherwise = self.body(depth)?;
        }
        let results = self.placeholders(Op::Result, names, &then.yields, span)?;
        Ok(Node::If(Box::new(If { condition, then, otherwise, results, expected, span })))
    }

    fn repeat(&mut self, names: &[Declared<'a>], depth: usize) -> ParseResult<Node> {
        let kind = self.tokens.optional(words::loop_kind).unwrap_or(LoopKind::Plain(Unroll::Auto));
        let carried = self.list(|parser| {
            let declared = parser.declared()?;
            parser.tokens.expect("=")?;
            Ok((declared, parser.value()?))
        })?;
        let (param_names, inits): (Vec<_>, Vec<_>) = carried.into_iter().unzip();
        let span = self.open()?;
        let params = self.placeholders(Op::Param, &param_names, &inits, span)?;
        let body = self.body(depth)?;
        self.tokens.expect("while")?;
        let again = self.value()?;
        let results = self.placeholders(Op::Result, names, &inits, span)?;
        Ok(Node::Loop(Box::new(Loop { params, inits, body, again, results, kind, span })))
    }

    /// Reads the end of a line that opens a body.
    fn open(&mut self) -> ParseResult<Span> {
        let span = self.span()?;
        self.tokens.expect("{")?;
        self.tokens.expect(LINE_END)?;
        Ok(span)
    }

    fn body(&mut self, depth: usize) -> ParseResult<Body> {
        let mut body = Body { nodes: self.nodes(depth + 1)?, yields: Vec::new() };
        if self.tokens.eat("yield") {
            body.yields = self.list(Self::value)?;
            self.tokens.expect(LINE_END)?;
        }
        self.tokens.expect("}")?;
        Ok(body)
    }

    fn placeholders(
        &mut self,
        op: Op,
        names: &[Declared<'a>],
        like: &[Value],
        span: Span,
    ) -> ParseResult<Vec<Value>> {
        if names.len() != like.len() {
            return self.tokens.error(format!("{} names for {} values", names.len(), like.len()));
        }
        let define = |(&name, &model)| {
            self.define(name, ValueData { op, ty: self.function.ty(model), args: Vec::new(), span })
        };
        names.iter().zip(like).map(define).collect()
    }

    /// `data` has the implied type, or `void` if there is none.
    fn define(&mut self, (name, stated): Declared<'a>, mut data: ValueData) -> ParseResult<Value> {
        data.ty = stated.unwrap_or(data.ty);
        if data.ty.scalar == Scalar::Void {
            return self.tokens.error(format!("`{name}` needs a type, as in `{name}: i32`"));
        }
        let named = self.named(name);
        let (value, awaited) = (named.value, named.awaited.take());
        if awaited.is_none() {
            return self.tokens.error(format!("`{name}` is defined twice"));
        }
        self.function.values[value] = data;
        Ok(value)
    }

    fn named(&mut self, name: &'a str) -> &mut Named {
        self.values.entry(name).or_insert_with(|| {
            let blank =
                ValueData { op: Op::Result, ty: Type::VOID, args: Vec::new(), span: Span::NONE };
            Named { value: self.function.values.push(blank), awaited: Some(self.tokens.line()) }
        })
    }

    /// A word, and perhaps a colon and a type.
    fn declared(&mut self) -> ParseResult<Declared<'a>> {
        let word = self.tokens.word("a value")?;
        let ty = self.tokens.eat(":").then(|| self.tokens.take("a type", words::ty));
        Ok((word, ty.transpose()?))
    }

    fn value(&mut self) -> ParseResult<Value> {
        let (word, stated) = self.declared()?;
        let (op, ty) = if word.starts_with('$') {
            let expr = match (self.expressions.get(word), words::input(word)) {
                (Some(&expr), _) => expr,
                (_, Some(input)) => self.function.expressions.input(input),
                _ => return self.tokens.error(format!("`{word}` is not defined")),
            };
            (Op::Launch(expr), Type::of(self.function.expressions.ty(expr)))
        } else if word == "undef" {
            (Op::Undefined, stated.unwrap_or(Type::I32))
        } else if words::is_constant(word) {
            let Some((ty, bits)) = words::constant(word, stated) else {
                return self.tokens.error(format!("`{word}` is no constant of its type"));
            };
            (Op::Constant(bits), ty)
        } else {
            return Ok(self.named(word).value);
        };
        Ok(self.function.floating(op, ty))
    }

    fn expr(&mut self) -> ParseResult<Expr> {
        let value = self.value()?;
        match self.function.expression(value) {
            Some(expr) => Ok(expr),
            None => self.tokens.error("expected a scalar constant or a launch value"),
        }
    }

    fn span(&mut self) -> ParseResult<Span> {
        if self.tokens.eat("@") { self.tokens.number().map(Span) } else { Ok(Span::NONE) }
    }

    /// Items between commas; perhaps none.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> ParseResult<T>) -> ParseResult<Vec<T>> {
        let mut items = Vec::new();
        let mut more = !matches!(self.tokens.peek(), LINE_END | "@" | "{");
        while more {
            items.push(item(self)?);
            more = self.tokens.eat(",");
        }
        Ok(items)
    }
}

/// Why a text is not IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

impl std::fmt::Display for ParseError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}
