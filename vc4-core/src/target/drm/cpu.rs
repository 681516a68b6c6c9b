//! Flattens a prepared kernel into a [`Routine`], which the CPU can run in time proportional to its work.

use cranelift_entity::SecondaryMap;

use super::Memories;
use crate::binary::cpu::{CpuRegister, CpuSpace, Element, ID_REGISTERS, Operation, Routine};
use crate::ir::{Access, Body, Function, Node, Op, Region, Value};

pub fn flatten(function: &Function, memories: &mut Memories) -> Routine {
    let regions = function.used_regions();
    let space = |&region: &Region| match function.region_length(region) {
        bytes if function.is_private(region) => CpuSpace::Private { bytes },
        bytes if function.is_local(region) => CpuSpace::Local { bytes },
        _ => CpuSpace::Global(memories.home(function, region)),
    };
    let spaces = regions.iter().map(space).collect();
    let routine =
        Routine { registers: ID_REGISTERS, inputs: Vec::new(), spaces, operations: Vec::new() };
    let mut flattener =
        RoutineWriter { function, regions, routine, registers: SecondaryMap::new() };
    flattener.nodes(function.nodes());
    flattener.routine
}

struct RoutineWriter<'a> {
    function: &'a Function,
    /// In the order of their spaces.
    regions: Vec<Region>,
    routine: Routine,
    registers: SecondaryMap<Value, Option<CpuRegister>>,
}

impl RoutineWriter<'_> {
    fn fresh(&mut self) -> CpuRegister {
        self.routine.registers += 1;
        self.routine.registers - 1
    }

    fn register(&mut self, value: Value) -> CpuRegister {
        if let Op::Id(id, axis) = self.function[value].op {
            return 3 * id as CpuRegister + axis as CpuRegister;
        }
        self.registers[value].unwrap_or_else(|| {
            let register = self.fresh();
            self.routine
                .inputs
                .extend(self.function.expression(value).map(|expr| (register, expr)));
            *self.registers[value].insert(register)
        })
    }

    fn push(&mut self, operation: Operation) -> usize {
        self.routine.operations.push(operation);
        self.routine.operations.len() - 1
    }

    fn here(&self) -> u32 {
        self.routine.operations.len() as u32
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Inst(value) => self.inst(*value),
                Node::If(branch) => {
                    self.only_when(branch.condition, true, &branch.then, &branch.results);
                    self.only_when(branch.condition, false, &branch.otherwise, &branch.results);
                }
                Node::Loop(repeat) => {
                    self.assign(&repeat.params, &repeat.inits);
                    let to = self.here();
                    self.nodes(&repeat.body.nodes);
                    // The test may be a parameter, which is about to change.
                    let (condition, from) = (self.fresh(), self.register(repeat.again));
                    self.push(Operation::Copy { to: condition, from });
                    self.assign(&repeat.results, &repeat.body.yields);
                    self.assign(&repeat.params, &repeat.results);
                    self.push(Operation::Jump { condition, when: true, to });
                }
            }
        }
    }

    fn only_when(&mut self, condition: Value, holds: bool, body: &Body, results: &[Value]) {
        let condition = self.register(condition);
        let skip = self.push(Operation::Barrier);
        self.nodes(&body.nodes);
        self.assign(results, &body.yields);
        self.routine.operations[skip] =
            Operation::Jump { condition, when: !holds, to: self.here() };
    }

    /// No taker is among the sources.
    fn assign(&mut self, takers: &[Value], sources: &[Value]) {
        for (&taker, &source) in takers.iter().zip(sources) {
            let (to, from) = (self.register(taker), self.register(source));
            self.push(Operation::Copy { to, from });
        }
    }

    fn inst(&mut self, value: Value) {
        let (data, to) = (&self.function[value], self.register(value));
        let args: Vec<_> = data.args.iter().map(|&arg| self.register(arg)).collect();
        let at = || {
            let space = self.regions.partition_point(|&region| Some(region) < data.op.region());
            Element { space: space as u16, offset: args[0], bytes: data.op.access_bytes() as u8 }
        };
        let operation = match data.op {
            Op::Id(..) => return,
            Op::Barrier => Operation::Barrier,
            Op::Scalar(op) => Operation::Compute {
                to,
                op,
                operands: self.function.ty(data.args[args.len() - 1]).scalar,
                ty: data.ty.scalar,
                args: std::array::from_fn(|index| args[index % args.len()]),
            },
            Op::Load(memory) => {
                let signed = matches!(memory.access, Access::I8 | Access::I16);
                Operation::Load { to, at: at(), signed }
            }
            Op::Store(_) => {
                Operation::Update { to, at: at(), value: args[1], combiner: None, expected: None }
            }
            Op::Atomic(op, _) => {
                let (value, expected) = (args[args.len() - 1], (args.len() > 2).then(|| args[1]));
                Operation::Update { to, at: at(), value, combiner: op.combiner(), expected }
            }
            op => unreachable!("a prepared kernel has no {op:?}"),
        };
        self.push(operation);
    }
}
