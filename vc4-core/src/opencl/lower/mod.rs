//! Lowers each kernel of a checked program to the IR's graph form, inlining every call.
//!
//! A scalar, vector or pointer is an IR value; 8- and 16-bit integers are kept extended in `i32`s.
//! The value of a struct or array is a pointer to it.
//!
//! This file holds kernels, calls and statements.

mod binding;
mod builtin;
mod convert;
mod expression;
mod float;
mod integer;
mod number;
mod object;
mod place;
mod printf;

use std::collections::HashMap;

use super::report::{Diagnostics, Preprocessed};
use super::token::TokenRange;
use super::tree::{Expr, FunctionId, Label, Loop, Statement, TranslationUnit, VariableId};
use super::types::{AddressSpace, Number, Scalar, Type};
use super::{Binding, Declared, Kernel, Options, Wanted, limits};
use crate::diagnostic::Diagnostic;
use crate::interface::{MAX_VALUE_BYTES, Param, ParamKind, Signature};
use crate::ir::{self, Access, Block, Builder, Input, Region, RegionKind, ScalarOp, Value};
use place::Lvalue;

pub fn lower(
    program: &TranslationUnit,
    text: &Preprocessed,
    options: &Options,
    wanted: Wanted,
    report: &mut Diagnostics,
) -> Vec<Kernel> {
    let functions = program.functions.iter().enumerate();
    let defined = functions.filter(|(_, function)| function.is_kernel && function.body.is_some());
    let (mut kernels, mut nodes) = (Vec::new(), 0);
    if let Some((_, extra)) = defined.clone().nth(limits::KERNELS) {
        let message = format!("the file has more kernels than the limit of {}", limits::KERNELS);
        report.add(text.error(extra.at, message).help("split the file"));
        return kernels;
    }
    for (id, function) in defined {
        let bindings = match wanted {
            Wanted::All => &[],
            Wanted::One(name, bindings) if name == text.name(function.name) => bindings,
            _ => continue,
        };
        let signature = Signature {
            name: text.name(function.name).into(),
            params: Vec::new(),
            group_size: function.group_size,
        };
        let mut lowerer = Lowerer {
            program,
            text,
            options,
            builder: Builder::new(ir::Function::new(signature, text.span(function.at))),
            frame: CallFrame::default(),
            callers: Vec::new(),
            regions: HashMap::new(),
            prologue: Block::ENTRY,
            update: None,
            private_bytes: 0,
            local_bytes: 0,
            nodes: 0,
            depth: 0,
        };
        let outcome = lowerer.kernel(id, bindings);
        let size = lowerer.size();
        match outcome {
            Ok(elements) => kernels.push(Kernel {
                function: lowerer.builder.finish(),
                elements,
                declared: (function.parameters.iter())
                    .map(|&parameter| Declared::of(&program.variables[parameter], &program.types))
                    .collect(),
                attributes: function.hints.iter().map(|&at| text.spelling(at)).collect(),
                local_bytes: lowerer.local_bytes,
                private_bytes: lowerer.private_bytes,
                cpu: function.cpu,
            }),
            Err(error) => report.add(error),
        }
        nodes += size;
        if size > limits::INLINED_NODES {
            break;
        } else if nodes > limits::PROGRAM_NODES {
            let limit = limits::PROGRAM_NODES;
            let message = format!(
                "with their calls inlined, the file's kernels pass the limit of {limit} operations"
            );
            report.add(text.error(function.at, message).help("split the file"));
            break;
        }
    }
    kernels
}

type Result<T> = std::result::Result<T, Diagnostic>;

struct Lowerer<'a> {
    program: &'a TranslationUnit,
    text: &'a Preprocessed,
    options: &'a Options,
    builder: Builder,
    frame: CallFrame,
    /// The functions being inlined, the kernel first.
    callers: Vec<FunctionId>,
    /// The variables that have one region for the whole kernel.
    regions: HashMap<VariableId, Region>,
    /// The last block that runs before the kernel's body.
    prologue: Block,
    /// The old value and the operand of the update being lowered.
    update: Option<(Value, Value)>,
    /// What has been counted against the limits on memory and on inlining.
    private_bytes: u32,
    local_bytes: u32,
    nodes: usize,
    depth: usize,
}

/// One inlined call.
#[derive(Default)]
struct CallFrame {
    variables: HashMap<VariableId, object::VariableStorage>,
    labels: HashMap<Label, Block>,
    result: Option<Lvalue>,
    /// Where `return` goes, once one needs to jump.
    exit: Option<Block>,
}

impl<'a> Lowerer<'a> {
    fn kernel(&mut self, id: FunctionId, bindings: &[Binding]) -> Result<Vec<Type>> {
        let (program, function) = (self.program, &self.program.functions[id]);
        if function.parameters.len() > limits::KERNEL_PARAMETERS {
            let message =
                format!("a kernel can have at most {} parameters", limits::KERNEL_PARAMETERS);
            return Err(self.text.error(function.at, message));
        }
        self.builder.function.relaxed_math = self.options.fast_relaxed_math;
        if self.options.exact_floats {
            self.builder.function.floats = ir::Floats::Exact;
        }
        let (mut arguments, mut elements) = (Vec::new(), Vec::new());
        for (&parameter, index) in function.parameters.iter().zip(0..) {
            let variable = &program.variables[parameter];
            let (element, kind) = match program.types.pointee(variable.ty) {
                None => (variable.ty, ParamKind::Value),
                Some(target) if target.qualifiers.space == AddressSpace::Local => {
                    (target.of, ParamKind::Local)
                }
                Some(target) if target.qualifiers.is_read_only() => (target.of, ParamKind::Read),
                Some(target) => (target.of, ParamKind::Write),
            };
            let (name, type_name) = (self.text.name(variable.name), program.types.name(element));
            let size = program.types.stride(element).max(1);
            self.builder.function.signature.params.push(Param {
                name: name.into(),
                type_name,
                size,
                kind,
            });
            self.builder.span = self.text.span(variable.at);
            arguments.push(match variable.ty {
                Type::Pointer(_) => {
                    let region = self.builder.region(name, RegionKind::Param(index));
                    self.builder.address(region)
                }
                Type::Number(number) => self.number_argument(index, number),
                Type::Sampler => self.nothing(),
                _ => self.record_argument(index, name, size, variable.at)?,
            });
            elements.push(element);
        }
        self.bind(bindings, &mut arguments)?;
        let body = self.builder.new_block();
        self.continue_at(body);
        self.inline(id, &arguments, function.at)?;
        Ok(elements)
    }

    fn argument_words(&mut self, param: u16, bytes: u32) -> Vec<Value> {
        (0..bytes.div_ceil(4) as u16)
            .map(|word| self.builder.input(Input::Argument { param, word }))
            .collect()
    }

    fn number_argument(&mut self, param: u16, number: Number) -> Value {
        let words = self.argument_words(param, number.bytes());
        self.unpack_words(&words, number)
    }

    fn record_argument(
        &mut self,
        param: u16,
        name: &str,
        bytes: u32,
        at: TokenRange,
    ) -> Result<Value> {
        if bytes > MAX_VALUE_BYTES {
            let error = self
                .text
                .error(at, format!("a kernel's argument can have at most {MAX_VALUE_BYTES} bytes"));
            return Err(error.help("pass a `constant` pointer to it"));
        }
        let region =
            self.builder.region(name, RegionKind::Private { bytes: bytes.next_multiple_of(4) });
        let pointer = self.builder.address(region);
        for (word, offset) in self.argument_words(param, bytes).into_iter().zip((0..).step_by(4)) {
            let place = self.advance(pointer, offset);
            self.builder.store(Access::Full, place, word);
        }
        Ok(pointer)
    }

    fn size(&self) -> usize {
        self.nodes.max(self.builder.function.values.len())
    }

    /// Counts work against the limits, before it is done.
    fn spend(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        let problem = if self.size() > limits::INLINED_NODES {
            format!("passes the limit of {} operations", limits::INLINED_NODES)
        } else if self.depth > limits::INLINED_NESTING {
            format!("nests past the limit of {} levels", limits::INLINED_NESTING)
        } else {
            return Ok(());
        };
        let error = Diagnostic::error(format!("with its calls inlined, this kernel {problem}"));
        Err(error
            .label(self.builder.function.span, "")
            .label(self.builder.span, "the limit is reached here"))
    }

    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        self.spend(1)?;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    fn inline(&mut self, id: FunctionId, arguments: &[Value], at: TokenRange) -> Result<Value> {
        let function = &self.program.functions[id];
        let name = self.text.name(function.name);
        let Some(body) = &function.body else {
            let error = self.text.error(at, format!("`{name}` is declared but never defined"));
            return Err(error.help("each file is compiled by itself; `#include` the definition"));
        };
        if self.callers.contains(&id) {
            return Err(self
                .text
                .error(at, format!("`{name}` calls itself, and OpenCL C has no recursion")));
        }
        if self.callers.len() >= limits::CALL_DEPTH {
            return Err(self
                .text
                .error(at, format!("calls nest past the limit of {}", limits::CALL_DEPTH)));
        }
        let result = (function.result != Type::Void).then(|| self.temporary(function.result));
        let result = result.transpose()?;
        let caller = std::mem::replace(
            &mut self.frame,
            CallFrame { result: result.clone(), ..CallFrame::default() },
        );
        let span = self.builder.span;
        self.callers.push(id);
        for (&parameter, &argument) in function.parameters.iter().zip(arguments) {
            let place = self.variable(parameter)?;
            self.write(&place, self.program.variables[parameter].ty, argument)?;
        }
        match &body[..] {
            [before @ .., Statement::Return(value)] => {
                self.statements(before)?;
                self.set_result(value.as_ref())?;
            }
            _ => self.statements(body)?,
        }
        self.callers.pop();
        if let Some(exit) = std::mem::replace(&mut self.frame, caller).exit {
            self.continue_at(exit);
        }
        self.builder.span = span;
        Ok(match result {
            Some(place) => self.read(&place, function.result),
            None => self.nothing(),
        })
    }

    /// The value of a `void` expression.
    fn nothing(&mut self) -> Value {
        self.builder.undefined(ir::Type::I32)
    }

    fn continue_at(&mut self, block: Block) {
        self.builder.jump(block);
        self.builder.switch_to(block);
    }

    fn label(&mut self, label: Label) -> Block {
        *self.frame.labels.entry(label).or_insert_with(|| self.builder.new_block())
    }

    fn statements(&mut self, statements: &'a [Statement]) -> Result<()> {
        statements
            .iter()
            .try_for_each(|statement| self.nested(|lowerer| lowerer.statement(statement)))
    }

    fn statement(&mut self, statement: &'a Statement) -> Result<()> {
        match statement {
            Statement::Declare(variable) => self.declare(*variable)?,
            Statement::Evaluate(expression) => drop(self.value(expression)?),
            Statement::If(condition, then, otherwise) => {
                let condition = self.condition(condition)?;
                self.if_else(
                    condition,
                    |lowerer| lowerer.statements(then),
                    |lowerer| lowerer.statements(otherwise),
                )?;
            }
            Statement::Loop(repeat) => self.repeat(repeat)?,
            Statement::Switch(value, cases, default) => self.switch(value, cases, *default)?,
            Statement::Label(label) => {
                let block = self.label(*label);
                self.continue_at(block);
            }
            Statement::Goto(label) => {
                let block = self.label(*label);
                self.builder.jump(block);
            }
            Statement::Return(value) => {
                self.set_result(value.as_ref())?;
                let exit = *self.frame.exit.get_or_insert_with(|| self.builder.new_block());
                self.builder.jump(exit);
            }
        }
        Ok(())
    }

    fn set_result(&mut self, result: Option<&'a Expr>) -> Result<()> {
        let Some(result) = result else { return Ok(()) };
        let value = self.value(result)?;
        self.frame.result.clone().map_or(Ok(()), |place| self.write(&place, result.ty, value))
    }

    fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Result<()>,
        otherwise: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let [then_block, otherwise_block, end] = [(); 3].map(|()| self.builder.new_block());
        self.builder.branch(condition, then_block, otherwise_block);
        self.builder.switch_to(then_block);
        then(self)?;
        self.builder.jump(end);
        self.builder.switch_to(otherwise_block);
        otherwise(self)?;
        self.continue_at(end);
        Ok(())
    }

    /// `while (c) body` becomes `if (c) do body while (c)`, which is the shape of the IR's loops.
    fn repeat(&mut self, repeat: &'a Loop) -> Result<()> {
        let (head, end) = (self.builder.new_block(), self.builder.new_block());
        self.builder.function.blocks[head].unroll = repeat.unroll;
        self.jump_if(repeat.condition.as_ref().filter(|_| repeat.tests_first), head, end)?;
        self.builder.switch_to(head);
        self.statements(&repeat.body)?;
        self.jump_if(repeat.condition.as_ref(), head, end)?;
        self.builder.switch_to(end);
        Ok(())
    }

    fn jump_if(
        &mut self,
        condition: Option<&'a Expr>,
        then: Block,
        otherwise: Block,
    ) -> Result<()> {
        let condition = condition.map(|condition| self.condition(condition)).transpose()?;
        match condition.map(|condition| (condition, self.builder.function.constant(condition))) {
            Some((condition, None)) => self.builder.branch(condition, then, otherwise),
            Some((_, Some(0))) => self.builder.jump(otherwise),
            _ => self.builder.jump(then),
        }
        Ok(())
    }

    /// Runs `body` with an index from `start`, by `step`, while it is below `end`.
    fn counted_loop(
        &mut self,
        [start, end, step]: [Value; 3],
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let (head, exit, counter) = (
            self.builder.new_block(),
            self.builder.new_block(),
            self.builder.variable(ir::Type::I32),
        );
        let go_on_from = |builder: &mut Builder, index| {
            builder.set(counter, index);
            let is_inside = builder.op(ScalarOp::ULt, &[index, end]);
            builder.branch(is_inside, head, exit);
        };
        go_on_from(&mut self.builder, start);
        self.builder.switch_to(head);
        let index = self.builder.get(counter);
        body(self, index)?;
        let next = self.builder.add(index, step);
        go_on_from(&mut self.builder, next);
        self.builder.switch_to(exit);
        Ok(())
    }

    fn switch(
        &mut self,
        value: &'a Expr,
        cases: &[(Vec<u64>, Label)],
        default: Label,
    ) -> Result<()> {
        let (span, value) = (self.text.span(value.at), self.value(value)?);
        self.builder.span = span;
        for (numbers, label) in cases {
            self.spend(numbers.len())?;
            let tests: Vec<Value> = numbers
                .iter()
                .map(|&number| self.builder.op_with(ScalarOp::Eq, value, number as i64))
                .collect();
            if let Some(matches) = tests.into_iter().reduce(|a, b| self.builder.or(a, b)) {
                let (case, next) = (self.label(*label), self.builder.new_block());
                self.builder.branch(matches, case, next);
                self.builder.switch_to(next);
            }
        }
        let default = self.label(default);
        self.builder.jump(default);
        Ok(())
    }
}

/// How a value of this type is held. An aggregate is held by its address.
fn ir_type(ty: Type) -> ir::Type {
    match ty {
        Type::Number(Number { scalar, components }) => {
            ir::Type::vector(ir_scalar(scalar), components)
        }
        Type::Pointer(_) | Type::Array(_) | Type::Record(_) => ir::Type::PTR,
        Type::Error | Type::Void | Type::Event | Type::Sampler => ir::Type::I32,
    }
}

fn ir_scalar(scalar: Scalar) -> ir::Scalar {
    match scalar {
        Scalar::Float => ir::Scalar::F32,
        Scalar::Long | Scalar::ULong => ir::Scalar::I64,
        _ => ir::Scalar::I32,
    }
}

/// The numbers that a type that is not an aggregate is made of.
fn number_of(ty: Type) -> Number {
    ty.number().unwrap_or(Scalar::SIZE_T.into())
}
