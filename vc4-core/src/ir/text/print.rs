//! Prints a function, even one that the verifier refuses.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::spelling::{
    PARAM_KINDS, constant_text, input_word, loop_kind_text, op_word, quoted, unroll_text,
};
use crate::diagnostic::Span;
use crate::ir::{
    Body, Expr, ExprNode, Form, Function, Node, Op, RegionKind, Terminator, Type, Unroll, Value,
    for_each_node,
};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let printer = Printer::new(self, f.alternate());
        writeln!(f, "kernel {}{} {{", quoted(&self.signature.name), at(self.span))?;
        printer.declarations(f)?;
        printer.blocks(f)?;
        writeln!(f, "}}")
    }
}

/// The first line that `Display` gives for a node.
pub(in crate::ir) fn describe(function: &Function, node: &Node) -> String {
    Printer::new(function, false).heading(node)
}

struct Printer<'a> {
    function: &'a Function,
    numbers: FxHashMap<Value, usize>,
    keeps_numbers: bool,
    /// The launch expressions that need a line of their own, and their numbers.
    expressions: BTreeMap<Expr, usize>,
}

impl<'a> Printer<'a> {
    fn new(function: &'a Function, keeps_numbers: bool) -> Self {
        let mut numbers = FxHashMap::default();
        let mut used = Vec::new();
        for block in function.blocks.values() {
            for_each_node(&block.nodes, &mut |node| {
                let mut params = &[][..];
                match node {
                    Node::Inst(value) => used.extend(&function[*value].args),
                    Node::If(branch) => used.push(branch.condition),
                    Node::Loop(repeat) => {
                        used.extend(repeat.inits.iter().chain([&repeat.again]));
                        params = &repeat.params;
                    }
                }
                for body in node.bodies() {
                    used.extend(&body.yields);
                }
                for &value in node.results().iter().chain(params) {
                    if function.ty(value) != Type::VOID {
                        let next = numbers.len();
                        numbers.entry(value).or_insert(next);
                    }
                }
            });
            if let Terminator::Branch { condition, .. } = block.terminator {
                used.push(condition);
            }
        }
        let launched = used.iter().filter_map(|&value| match function[value].op {
            Op::Launch(expr) => Some(expr),
            _ => None,
        });
        let required = function.requirements.iter().map(|requirement| requirement.condition);
        let e = &function.expressions;
        let sizes = function.regions.values().filter_map(|region| match region.kind {
            RegionKind::Scratch { bytes } => Some(bytes),
            _ => None,
        });
        let mut listed =
            e.parts(launched.chain(required).chain(sizes).chain(function.assumptions.clone()));
        listed.retain(|&expr| !matches!(e[expr], ExprNode::Constant { .. } | ExprNode::Input(_)));
        let mut expressions = BTreeMap::new();
        for (position, &expr) in listed.iter().enumerate() {
            expressions.insert(expr, if keeps_numbers { expr.0 as usize } else { position });
        }
        Self { function, numbers, keeps_numbers, expressions }
    }

    fn declarations(&self, f: &mut Formatter) -> fmt::Result {
        let function = self.function;
        if function.form != Form::Graph {
            writeln!(f, "    form {}", function.form.name())?;
        }
        if function.strict_barriers {
            writeln!(f, "    strict_barriers")?;
        }
        if let Some(reporting) = function.reporting {
            writeln!(f, "    reporting {}", reporting.name())?;
        }
        if function.relaxed_math {
            writeln!(f, "    relaxed_math")?;
        }
        if function.floats != crate::ir::Floats::Native {
            writeln!(f, "    floats {}", function.floats.name())?;
        }
        if let Some([x, y, z]) = function.signature.group_size {
            writeln!(f, "    group_size {x}, {y}, {z}")?;
        }
        for param in &function.signature.params {
            let kind = PARAM_KINDS.iter().find(|(kind, _)| *kind == param.kind);
            let (name, type_name) = (quoted(&param.name), quoted(&param.type_name));
            let kind = kind.map_or("", |(_, word)| word);
            writeln!(f, "    param {name} {kind} {type_name} {}", param.size)?;
        }
        for &expr in self.expressions.keys() {
            let node = &function.expressions[expr];
            let word = if let ExprNode::Op { op, .. } = node { op.name() } else { "within" };
            let operands = list(node.operands().into_iter().map(|operand| self.expr(operand)));
            let ty = function.expressions.ty(expr).name();
            writeln!(f, "    {}: {ty} = {word}{operands}", self.expr(expr))?;
        }
        for (region, data) in &function.regions {
            let kind = match &data.kind {
                RegionKind::Param(param) => format!("param {param}"),
                RegionKind::Local { bytes } => format!("local {bytes}"),
                RegionKind::Private { bytes } => format!("private {bytes}"),
                RegionKind::Scratch { bytes } => format!("scratch {}", self.expr(*bytes)),
                RegionKind::Log(prints) => prints.iter().fold("log".into(), |all, print| {
                    format!("{all} {} {}", print.stream.name(), quoted(&print.format.to_string()))
                }),
                RegionKind::Verdicts => "verdicts".into(),
                RegionKind::Constant(bytes) => {
                    let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                    format!("constant \"{digits}\"")
                }
            };
            writeln!(f, "    {region} {} {kind}{}", quoted(&data.name), at(data.span))?;
        }
        for (variable, ty) in &function.variables {
            writeln!(f, "    {variable} {ty}")?;
        }
        for check in &function.checks {
            writeln!(
                f,
                "    check {}{}",
                quoted(&check.message.to_string()),
                at(Span(check.span))
            )?;
        }
        for required in &function.requirements {
            let (condition, message) = (self.expr(required.condition), quoted(&required.message));
            writeln!(f, "    require {condition} {message}{}", at(Span(required.span)))?;
        }
        function.assumptions.iter().try_for_each(|&e| writeln!(f, "    assume {}", self.expr(e)))
    }

    fn blocks(&self, f: &mut Formatter) -> fmt::Result {
        for (block, data) in &self.function.blocks {
            let is_graph = self.function.blocks.len() > 1
                || (data.terminator, data.unroll) != (Terminator::Return, Unroll::Auto);
            if is_graph {
                writeln!(f, "{block}:{}", unroll_text(data.unroll))?;
            }
            self.nodes(f, &data.nodes, 1)?;
            match data.terminator {
                Terminator::Return if is_graph => writeln!(f, "    return")?,
                Terminator::Return => {}
                Terminator::Jump(target) => writeln!(f, "    jump {target}")?,
                Terminator::Branch { condition, then, otherwise, span } => {
                    let condition = self.value(condition);
                    writeln!(f, "    branch {condition}, {then}, {otherwise}{}", at(span))?;
                }
            }
        }
        Ok(())
    }

    fn nodes(&self, f: &mut Formatter, nodes: &[Node], depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        let print_body = |f: &mut Formatter, body: &Body| {
            self.nodes(f, &body.nodes, depth + 1)?;
            if body.yields.is_empty() {
                return Ok(());
            }
            writeln!(f, "{indent}    yield{}", self.values(&body.yields))
        };
        for node in nodes {
            let heading = self.heading(node);
            match node {
                Node::Inst(_) => writeln!(f, "{indent}{heading}")?,
                Node::If(branch) => {
                    writeln!(f, "{indent}{heading} {{")?;
                    print_body(f, &branch.then)?;
                    if branch.otherwise != Body::default() {
                        writeln!(f, "{indent}}} else {{")?;
                        print_body(f, &branch.otherwise)?;
                    }
                    writeln!(f, "{indent}}}")?;
                }
                Node::Loop(repeat) => {
                    writeln!(f, "{indent}{heading} {{")?;
                    print_body(f, &repeat.body)?;
                    writeln!(f, "{indent}}} while {}", self.value(repeat.again))?;
                }
            }
        }
        Ok(())
    }

    fn heading(&self, node: &Node) -> String {
        let declared = |value: Value| format!("{}: {}", self.value(value), self.function.ty(value));
        let (text, span) = match node {
            Node::Inst(value) => {
                let data = &self.function[*value];
                (op_word(data.op) + &self.values(&data.args), data.span)
            }
            Node::If(branch) => {
                let hint =
                    branch.expected.map_or("", |usual| if usual { " likely" } else { " unlikely" });
                (format!("if {}{hint}", self.value(branch.condition)), branch.span)
            }
            Node::Loop(repeat) => {
                let pairs = repeat.params.iter().zip(&repeat.inits);
                let pairs =
                    pairs.map(|(&p, &init)| format!("{} = {}", declared(p), self.value(init)));
                (format!("loop{}{}", loop_kind_text(repeat.kind), list(pairs)), repeat.span)
            }
        };
        let results = node.results().iter().filter(|&&value| self.function.ty(value) != Type::VOID);
        match list(results.map(|&value| declared(value))).trim_start() {
            "" => format!("{text}{}", at(span)),
            results => format!("{results} = {text}{}", at(span)),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.value(value)))
    }

    fn value(&self, value: Value) -> String {
        let data = &self.function[value];
        match (data.op, self.numbers.get(&value)) {
            (Op::Constant(bits), _) => constant_text(data.ty, bits),
            (Op::Undefined, _) => format!("undef:{}", data.ty),
            (Op::Launch(expr), _) => self.expr(expr),
            _ if self.keeps_numbers => value.to_string(),
            (_, Some(number)) => format!("v{number}"),
            (_, None) => format!("missing_{value}"),
        }
    }

    fn expr(&self, expr: Expr) -> String {
        match self.function.expressions[expr] {
            ExprNode::Constant { ty, bits } => constant_text(Type::of(ty), bits),
            ExprNode::Input(input) => input_word(input),
            _ => format!("${}", self.expressions.get(&expr).map_or(expr.0 as usize, |&n| n)),
        }
    }
}

/// A space and the items between commas, or nothing.
fn list(items: impl Iterator<Item = String>) -> String {
    items.enumerate().map(|(k, item)| format!("{} {item}", if k > 0 { "," } else { "" })).collect()
}

fn at(span: Span) -> String {
    if span == Span::NONE { String::new() } else { format!(" @{}", span.0) }
}
