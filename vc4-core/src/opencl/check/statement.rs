//! Checks statements, and turns `break`, `continue` and `case` into labels.

use std::collections::{HashMap, HashSet};

use super::Checker;
use super::convert::{constant, convert};
use crate::ir::Unroll;
use crate::opencl::ast::{self, Name};
use crate::opencl::fold;
use crate::opencl::token::{Symbol, TokenRange};
use crate::opencl::tree::{Expr, ExprKind, FunctionId, Label, Loop, Statement};
use crate::opencl::types::{Scalar, Type};

/// The state of the function being checked.
#[derive(Default)]
pub struct FunctionState {
    function: FunctionId,
    /// For each label, whether it has been placed and whether anything jumps to it.
    labels: Vec<(bool, bool)>,
    named_labels: HashMap<Symbol, Label>,
    gotos: Vec<(Name, Label)>,
    break_label: Option<Label>,
    continue_label: Option<Label>,
    switch: Option<Switch>,
    is_in_expression: bool,
}

struct Switch {
    scalar: Scalar,
    cases: Vec<(Vec<u64>, Label)>,
    values: HashSet<u64>,
    default: Option<Label>,
}

impl FunctionState {
    fn new_label(&mut self) -> Label {
        self.labels.push((false, false));
        self.labels.len() - 1
    }

    fn named_label(&mut self, name: Symbol) -> Label {
        let label = self.named_labels.get(&name).copied().unwrap_or_else(|| self.new_label());
        self.named_labels.insert(name, label);
        label
    }

    /// The label as a statement, if it is needed.
    fn place_if_used(&self, label: Label) -> Option<Statement> {
        self.labels[label].1.then_some(Statement::Label(label))
    }
}

impl Checker<'_> {
    pub(super) fn is_in_kernel(&self) -> bool {
        self.body.as_ref().is_some_and(|body| self.program.functions[body.function].is_kernel)
    }

    pub(super) fn current_function(&self) -> Option<Symbol> {
        self.body.as_ref().map(|body| self.program.functions[body.function].name)
    }

    fn state(&mut self) -> &mut FunctionState {
        self.body.get_or_insert_default()
    }

    pub(super) fn function_body(
        &mut self,
        function: FunctionId,
        written: &[ast::Statement],
    ) -> Vec<Statement> {
        self.body = Some(FunctionState { function, ..FunctionState::default() });
        let mut statements = Vec::new();
        written.iter().for_each(|statement| self.statement(statement, &mut statements));
        let body = self.body.take().unwrap_or_default();
        for (name, label) in body.gotos {
            if !body.labels[label].0 {
                self.undeclared(name, "label");
            }
        }
        statements
    }

    /// Nothing may jump into one, as values of the enclosing expression would then be missing.
    pub(super) fn block_expression(&mut self, written: &[ast::Statement], at: TokenRange) -> Expr {
        let Some(body) = &mut self.body else {
            return self.error(at, "statements must be inside a function");
        };
        let first_label = body.labels.len();
        let outer = (body.switch.take(), std::mem::replace(&mut body.is_in_expression, true));
        let mut statements = Vec::new();
        self.scoped(|checker| {
            written.iter().for_each(|statement| checker.statement(statement, &mut statements))
        });
        let body = self.state();
        (body.switch, body.is_in_expression) = outer;
        let has_value = matches!(written.last(), Some(ast::Statement::Expression(_)));
        let value = match statements.pop_if(|_| has_value) {
            Some(Statement::Evaluate(value)) => value,
            _ => convert(constant(Scalar::Int.into(), 0, at), Type::Void),
        };
        let (ty, labels) = (value.ty, first_label..body.labels.len());
        Expr::new(ExprKind::Block(statements, labels, Box::new(value)), ty, at)
    }

    fn branch(&mut self, written: &ast::Statement) -> Vec<Statement> {
        let mut statements = Vec::new();
        self.statement(written, &mut statements);
        statements
    }

    fn statement(&mut self, written: &ast::Statement, out: &mut Vec<Statement>) {
        match written {
            _ if self.report.is_full() => {}
            ast::Statement::Declaration(declaration) => self.declaration(declaration, out),
            ast::Statement::Expression(value) => out.push(Statement::Evaluate(self.value(value))),
            ast::Statement::Block(statements) => {
                self.scoped(|checker| {
                    statements.iter().for_each(|statement| checker.statement(statement, out))
                });
            }
            ast::Statement::If(condition, then, otherwise) => {
                let (condition, then) = (self.condition(condition), self.branch(then));
                let otherwise = otherwise.as_ref().map(|otherwise| self.branch(otherwise));
                out.push(Statement::If(condition, then, otherwise.unwrap_or_default()));
            }
            ast::Statement::Loop(repeat) => self.scoped(|checker| checker.repeat(repeat, out)),
            ast::Statement::Switch(value, body) => self.switch(value, body, out),
            ast::Statement::Case(value, at) => self.case(value.as_ref(), *at, out),
            ast::Statement::Label(name) | ast::Statement::Goto(name)
                if self.state().is_in_expression =>
            {
                self.error(name.at, "`goto` and its labels cannot be inside an expression");
            }
            ast::Statement::Label(name) => {
                let label = self.state().named_label(name.symbol);
                if std::mem::replace(&mut self.state().labels[label].0, true) {
                    self.error(
                        name.at,
                        format!("the label `{}` is declared twice", self.name(name.symbol)),
                    );
                }
                out.push(Statement::Label(label));
            }
            ast::Statement::Goto(name) => {
                let label = self.state().named_label(name.symbol);
                self.state().gotos.push((*name, label));
                out.push(Statement::Goto(label));
            }
            ast::Statement::Break(at) => {
                let label = self.state().break_label;
                self.jump(label, *at, "`break` is outside any loop or `switch`", out);
            }
            ast::Statement::Continue(at) => {
                let label = self.state().continue_label;
                self.jump(label, *at, "`continue` is outside any loop", out);
            }
            ast::Statement::Return(value, at) => {
                out.push(self.return_statement(value.as_ref(), *at))
            }
        }
    }

    fn jump(
        &mut self,
        label: Option<Label>,
        at: TokenRange,
        otherwise: &str,
        out: &mut Vec<Statement>,
    ) {
        let Some(label) = label else { return drop(self.error(at, otherwise)) };
        self.state().labels[label].1 = true;
        out.push(Statement::Goto(label));
    }

    fn return_statement(&mut self, value: Option<&ast::Expr>, at: TokenRange) -> Statement {
        let function = self.state().function;
        let result = self.program.functions[function].result;
        Statement::Return(match (value.map(|value| self.value(value)), result) {
            (None, Type::Void | Type::Error) => None,
            (None, _) => {
                Some(self.error(at, format!("this function must return `{}`", self.show(result))))
            }
            (Some(value), Type::Void) if value.ty != Type::Void => {
                Some(self.wrong_type(&value, "this function returns `void`"))
            }
            (Some(value), _) => Some(self.coerce(value, result)),
        })
    }

    fn repeat(&mut self, written: &ast::Loop, out: &mut Vec<Statement>) {
        if let Some(start) = &written.start {
            self.statement(start, out);
        }
        let unroll = match &written.unroll {
            None => Unroll::Auto,
            Some(ast::Unroll::Never) => Unroll::Never,
            Some(ast::Unroll::Full) => Unroll::Full,
            Some(ast::Unroll::By(count)) => match self.integer_constant(count) {
                Some(..=1) | None => Unroll::Never,
                Some(count) => Unroll::By(count.try_into().unwrap_or(u32::MAX)),
            },
        };
        let condition = written.condition.as_ref().map(|condition| self.condition(condition));
        let step = written.step.as_ref().map(|step| Statement::Evaluate(self.value(step)));
        let state = self.state();
        let (end, next) = (state.new_label(), state.new_label());
        let outer = (state.break_label.replace(end), state.continue_label.replace(next));
        let mut body = self.branch(&written.body);
        let state = self.state();
        (state.break_label, state.continue_label) = outer;
        body.extend(state.place_if_used(next).into_iter().chain(step));
        out.push(Statement::Loop(Box::new(Loop {
            condition,
            body,
            tests_first: written.tests_first,
            unroll,
        })));
        out.extend(state.place_if_used(end));
    }

    fn switch(&mut self, value: &ast::Expr, body: &ast::Statement, out: &mut Vec<Statement>) {
        let value = self.value(value);
        let (value, scalar) = match value.ty.number().filter(|_| value.ty.is_integer()) {
            Some(number) => (
                self.coerce(value, Type::scalar(number.scalar.promoted())),
                number.scalar.promoted(),
            ),
            None => (self.wrong_type(&value, "`switch` needs an integer"), Scalar::Long),
        };
        let state = self.state();
        let end = state.new_label();
        let switch = Switch { scalar, cases: Vec::new(), values: HashSet::new(), default: None };
        let outer = (state.break_label.replace(end), state.switch.replace(switch));
        let body = self.branch(body);
        let state = self.state();
        state.break_label = outer.0;
        if let Some(Switch { mut cases, default, .. }) =
            std::mem::replace(&mut state.switch, outer.1)
        {
            cases.retain(|&(_, label)| Some(label) != default);
            out.push(Statement::Switch(value, cases, default.unwrap_or(end)));
        }
        out.extend(body);
        out.push(Statement::Label(end));
    }

    fn case(&mut self, value: Option<&ast::Expr>, at: TokenRange, out: &mut Vec<Statement>) {
        let number = value.map(|value| self.integer_constant(value));
        let fresh = self.state().new_label();
        let Some(switch) = &mut self.state().switch else {
            return drop(self.error(at, "this label is outside any `switch`"));
        };
        // Neighbouring cases share a label.
        let label = match (out.last(), switch.cases.last()) {
            (Some(&Statement::Label(last)), Some(&(_, label))) if last == label => label,
            _ => {
                out.push(Statement::Label(fresh));
                switch.cases.push((Vec::new(), fresh));
                fresh
            }
        };
        let is_new = match (number, switch.cases.last_mut()) {
            (Some(Some(number)), Some((values, _))) => {
                values.push(fold::wrap(switch.scalar, number as u64));
                switch.values.insert(fold::wrap(switch.scalar, number as u64))
            }
            (None, _) => switch.default.replace(label).is_none(),
            _ => true,
        };
        if !is_new {
            self.error(value.map_or(at, |value| value.at), "the `switch` already has this case");
        }
    }
}
