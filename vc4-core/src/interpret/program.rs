//! Flattens a function into steps over numbered slots, so that an item can pause anywhere.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::UNDEFINED;
use crate::builtins;
use crate::interface::Evaluated;
use crate::ir::{Block, Builder, Function, Node, Op, Scalar, ScalarOp, Terminator, Type, Value};

/// Holds one component. A value's components have consecutive slots.
pub type Slot = usize;
pub type Label = usize;

pub enum FlatStep {
    Scalar {
        op: ScalarOp,
        operand: Scalar,
        result: Scalar,
        to: Slot,
        from: [Slot; 3],
    },
    /// `ty` is that of the result, or else of the value that is stored.
    Inst {
        op: Op,
        ty: Type,
        to: Slot,
        from: Vec<Slot>,
    },
    /// Pairs of destination and source. All are read before any is written.
    Copy(Vec<(Slot, Slot)>),
    Jump(Label),
    Branch {
        condition: Slot,
        then: Label,
        otherwise: Label,
    },
    End,
}

pub struct FlatFunction {
    pub steps: Vec<FlatStep>,
    /// The step at each label. A block's label is its number.
    pub labels: Vec<usize>,
    /// The slots of an item that has yet to run. Variables come first.
    pub slots: Vec<u64>,
    pub variable_slots: usize,
}

impl FlatFunction {
    pub fn new(function: &Function, launch: &Evaluated) -> Self {
        let (mut slots, mut variables) = (Vec::new(), Vec::new());
        for ty in function.variables.values() {
            variables.push(slots.len());
            slots.extend(std::iter::repeat_n(UNDEFINED & ty.scalar.mask(), ty.components.into()));
        }
        let (labels, variable_slots) = (vec![0; function.blocks.len()], slots.len());
        let mut flattener = Flattener {
            program: Self { steps: Vec::new(), labels, slots, variable_slots },
            builder: Builder::new(function.clone()),
            slots: SecondaryMap::new(),
            variables,
            launch,
        };
        let mut pending = vec![Block::ENTRY];
        let mut is_done: SecondaryMap<Block, bool> = SecondaryMap::new();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_done[block], true) {
                let data = &function.blocks[block];
                flattener.place(block.index());
                flattener.nodes(&data.nodes);
                flattener.terminator(data.terminator);
                pending.extend(data.terminator.successors());
            }
        }
        flattener.program
    }
}

struct Flattener<'a> {
    program: FlatFunction,
    /// A copy of the function, to which the expansions of `Math` are added.
    builder: Builder,
    slots: SecondaryMap<Value, Option<Slot>>,
    variables: Vec<Slot>,
    launch: &'a Evaluated,
}

impl Flattener<'_> {
    fn terminator(&mut self, terminator: Terminator) {
        match terminator {
            Terminator::Return => self.program.steps.push(FlatStep::End),
            Terminator::Jump(target) => self.program.steps.push(FlatStep::Jump(target.index())),
            Terminator::Branch { condition, then, otherwise, .. } => {
                self.branch(condition, then.index(), otherwise.index());
            }
        }
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Inst(value) => self.inst(*value),
                Node::If(branch) => {
                    let [then, otherwise, end] = self.labels();
                    self.branch(branch.condition, then, otherwise);
                    for (label, body) in [(then, &branch.then), (otherwise, &branch.otherwise)] {
                        self.place(label);
                        self.nodes(&body.nodes);
                        self.copy(&branch.results, &body.yields);
                        self.program.steps.push(FlatStep::Jump(end));
                    }
                    self.place(end);
                }
                Node::Loop(repeat) => {
                    let [start, again, end] = self.labels();
                    self.copy(&repeat.params, &repeat.inits);
                    self.place(start);
                    self.nodes(&repeat.body.nodes);
                    self.branch(repeat.again, again, end);
                    self.place(again);
                    self.copy(&repeat.params, &repeat.body.yields);
                    self.program.steps.push(FlatStep::Jump(start));
                    self.place(end);
                    self.copy(&repeat.results, &repeat.body.yields);
                }
            }
        }
    }

    fn inst(&mut self, value: Value) {
        let data = self.builder.function[value].clone();
        let (to, ty) = (self.slot(value), data.ty);
        let from: Vec<Slot> = data.args.iter().map(|&arg| self.slot(arg)).collect();
        let last = data.args.last().map_or(ty, |&arg| self.builder.ty(arg));
        let pairs = |to: Slot, from: Slot, ty: Type| (to..).zip(from..).take(ty.components.into());
        let step = match data.op {
            Op::Scalar(op) if ty.components == last.components => {
                for k in 0..ty.components {
                    let component = |(slot, &arg): (&Slot, &Value)| {
                        slot + usize::from(k % self.builder.ty(arg).components)
                    };
                    let mut operands = from.iter().zip(&data.args).map(component);
                    let from = std::array::from_fn(|_| operands.next().unwrap_or(to));
                    let (operand, result, to) = (last.scalar, ty.scalar, to + usize::from(k));
                    self.program.steps.push(FlatStep::Scalar { op, operand, result, to, from });
                }
                return;
            }
            Op::Math(math) => {
                let body = self.builder.body(|b| vec![builtins::emit_math(b, math, &data.args)]);
                self.nodes(&body.nodes);
                return self.copy(&[value], &body.yields);
            }
            Op::Collect => FlatStep::Copy((to..).zip(from).collect()),
            Op::Extract(index) => FlatStep::Copy(vec![(to, from[0] + usize::from(index))]),
            Op::Insert(index) => {
                let replaced = (to + usize::from(index), from[1]);
                FlatStep::Copy(pairs(to, from[0], ty).chain([replaced]).collect())
            }
            Op::Get(variable) => {
                FlatStep::Copy(pairs(to, self.variables[variable.index()], ty).collect())
            }
            Op::Set(variable) => {
                FlatStep::Copy(pairs(self.variables[variable.index()], from[0], last).collect())
            }
            op => FlatStep::Inst { op, ty: if ty == Type::VOID { last } else { ty }, to, from },
        };
        self.program.steps.push(step);
    }

    fn copy(&mut self, to: &[Value], from: &[Value]) {
        let mut pairs = Vec::new();
        for (&to, &from) in to.iter().zip(from) {
            let components = self.builder.ty(to).components.into();
            pairs.extend((self.slot(to)..).zip(self.slot(from)..).take(components));
        }
        self.program.steps.push(FlatStep::Copy(pairs));
    }

    fn branch(&mut self, condition: Value, then: Label, otherwise: Label) {
        let condition = self.slot(condition);
        self.program.steps.push(FlatStep::Branch { condition, then, otherwise });
    }

    fn slot(&mut self, value: Value) -> Slot {
        *self.slots[value].get_or_insert_with(|| {
            let data = &self.builder.function[value];
            let bits = match data.op {
                Op::Constant(bits) => bits,
                Op::Launch(expr) => self.launch.bits(expr),
                _ => UNDEFINED & data.ty.scalar.mask(),
            };
            let first = self.program.slots.len();
            self.program.slots.resize(first + usize::from(data.ty.components), bits);
            first
        })
    }

    fn labels(&mut self) -> [Label; 3] {
        let first = self.program.labels.len();
        self.program.labels.resize(first + 3, 0);
        [first, first + 1, first + 2]
    }

    fn place(&mut self, label: Label) {
        self.program.labels[label] = self.program.steps.len();
    }
}
