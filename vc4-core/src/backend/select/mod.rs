//! Chooses QPU operations for the lanes form, and turns its control flow into blocks.
//!
//! Needs: a legalised function in the lanes form.
//! Leaves: machine IR in the IR's order, with a copy wherever a value crosses an edge.
//!
//! A value is *deferred* when its user can do better than read it from a register: a comparison
//! then sets the flags just where they are tested, and a sum is computed straight into a TMU or
//! under a `select`'s condition.

mod arithmetic;
mod conditions;
mod ports;
mod stream;
mod uses;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Flavour;
use super::machine::{Block, Dest, Exit, Flags, Inst, MachineFunction, Opcode, Operand, Reg, Word};
use crate::analysis::ranges::Ranges;
use crate::analysis::uniformity::Uniformity;
use crate::cost::LOOP_WEIGHT;
use crate::diagnostic::Span;
use crate::ir::{Body, Function, If, Loop, Node, Op, Scalar, ScalarOp, Value};
use crate::isa::Condition;
use uses::Uses;

/// How much less often than its surroundings a body runs that is not expected.
const RARITY: u64 = 16;

/// The most copies of an empty body that go before its branch, where each needs a second register.
const EARLY_COPIES: usize = 6;

/// How far selection may stretch live ranges for better code.
#[derive(Clone, Copy)]
pub struct Style {
    /// The most instructions by which a value is deferred.
    pub reach: u32,
    pub packs: bool,
    pub stream_loads: bool,
    /// Whether loads at one offset share their clamp, which holds a register meanwhile.
    pub shares_clamps: bool,
}

pub fn select(
    function: &Function,
    flavour: Flavour,
    style: Style,
) -> Result<MachineFunction, String> {
    let mut selector = Selector {
        function,
        style,
        uses: Uses::of(function),
        ranges: Ranges::of(function),
        uniformity: Uniformity::of(function),
        program: MachineFunction::new(flavour),
        operands: SecondaryMap::with_capacity(function.values.len()),
        run: Run::default(),
        frequency: Block::ONCE,
        span: function.span,
        serial: 0,
        unsupported: None,
    };
    selector.nodes(function.nodes());
    selector.end_block(Exit::End);
    selector
        .unsupported
        .map_or(Ok(selector.program), |op| Err(format!("{op:?} has no QPU instruction")))
}

struct Selector<'a> {
    function: &'a Function,
    style: Style,
    uses: Uses,
    ranges: Ranges,
    uniformity: Uniformity,
    program: MachineFunction,
    /// Where each value is, unless it is deferred.
    operands: SecondaryMap<Value, Option<Operand>>,
    run: Run,
    frequency: u64,
    span: Span,
    /// Numbers flags and tickets.
    serial: u32,
    unsupported: Option<Op>,
}

/// What is known within the block that is being filled.
#[derive(Default)]
struct Run {
    insts: Vec<Inst>,
    /// The `bool` that the flags hold, and the condition under which it is true.
    flags: Option<(Value, Flags, Condition)>,
    /// Instructions from here on neither set nor test flags.
    flags_free_from: usize,
    fetches: ports::Fetches,
    stretches: stream::Stretches,
    /// The copy in file A of each word whose parts are unpacked.
    unpackable: FxHashMap<Value, Reg>,
}

/// An operation that has yet to be given a destination.
#[derive(Clone, Copy)]
struct Template(Opcode, [Operand; 2]);

impl Template {
    fn mov(source: Operand) -> Self {
        Self(Opcode::MOVE, [source, Operand::None])
    }
}

impl Selector<'_> {
    fn nodes(&mut self, nodes: &[Node]) {
        self.plan_fetches(nodes);
        for (index, node) in nodes.iter().enumerate() {
            match node {
                Node::Inst(value) => {
                    self.span = self.function[*value].span;
                    self.inst(*value);
                    continue;
                }
                Node::If(branch) => self.branch(branch),
                Node::Loop(repeat) => self.repeat(repeat),
            }
            self.plan_fetches(&nodes[index + 1..]);
        }
    }

    fn inst(&mut self, value: Value) {
        let op = self.function[value].op;
        let is_wanted = self.uses.get(value).count > 0 && self.is_pending(value);
        if op.has_effect() || is_wanted && !self.is_deferred(value) {
            self.compute(value);
        }
    }

    fn is_deferred(&self, value: Value) -> bool {
        let (data, used) = (&self.function[value], self.uses.get(value));
        if self.run.stretches.contains(value) {
            return !used.escapes;
        }
        if used.escapes || used.last_used_at - used.defined_at > self.style.reach {
            return false;
        }
        match data.op {
            Op::Lane(crate::ir::Lane::Any) => true,
            Op::Scalar(op) if op.is_comparison() => true,
            // A deferred chain must be short, because it is selected by recursion.
            Op::Scalar(op @ (ScalarOp::Not | ScalarOp::And | ScalarOp::Or))
                if data.ty.scalar == Scalar::Bool =>
            {
                let repeats = data.args.iter().any(|&arg| self.function[arg].op == data.op);
                if op == ScalarOp::Not { !repeats } else { used.count == 1 && !used.is_read }
            }
            Op::Scalar(op) if used.count == 1 && arithmetic::is_one_instruction(op) => {
                !used.is_read || self.sinks_for_free(value)
            }
            _ => false,
        }
    }

    /// Whether computing a value just before its user keeps no more values live. Split vectors come
    /// one operation at a time, and this lets each component's result pass through an accumulator.
    fn sinks_for_free(&self, value: Value) -> bool {
        let until = self.uses.get(value).last_used_at;
        let args = || self.function[value].args.iter().map(|&arg| self.uses.source(arg));
        let would_die = |&arg: &Value| {
            !self.function[arg].op.floats()
                && !self.uses.get(arg).escapes
                && self.uses.get(arg).last_used_at < until
        };
        !args().any(|arg| self.is_pending(arg)) && args().filter(would_die).count() <= 1
    }

    /// Where a value is, computing it now if it was deferred.
    fn operand(&mut self, value: Value) -> Operand {
        let value = self.uses.source(value);
        let is_bool = self.function.ty(value).scalar == Scalar::Bool;
        match self.function[value].op {
            Op::Constant(bits) if is_bool => Operand::bits((bits as u32).wrapping_neg()),
            Op::Constant(bits) => Operand::bits(bits as u32),
            Op::Undefined => Operand::bits(0),
            Op::Launch(expr) => {
                Operand::Constant(if is_bool { Word::Truth(expr) } else { Word::Launch(expr) })
            }
            _ => self.operands[value].unwrap_or_else(|| self.compute(value)),
        }
    }

    fn is_pending(&self, value: Value) -> bool {
        self.operands[value].is_none() && !self.function[value].op.floats()
    }

    /// The operands of an instruction, under any bitcasts.
    fn arg(&self, value: Value, index: usize) -> Value {
        self.uses.source(self.function[value].args[index])
    }

    fn compute(&mut self, value: Value) -> Operand {
        let outer_span = std::mem::replace(&mut self.span, self.function[value].span);
        let operand = match self.function[value].op {
            Op::Scalar(op) => self.scalar(value, op),
            op => self.lane_or_port(value, op),
        };
        self.span = outer_span;
        self.operands[value] = Some(operand);
        operand
    }

    fn new_reg(&mut self) -> Reg {
        self.program.classes.push(None)
    }

    fn emit(&mut self, Template(opcode, args): Template, dest: Dest) -> &mut Inst {
        self.serial += 1;
        self.run
            .insts
            .push_mut(Inst { ticket: self.serial, ..Inst::new(opcode, dest, args, self.span) })
    }

    fn emit_to_reg(&mut self, template: Template) -> Operand {
        let reg = self.new_reg();
        self.emit(template, Dest::Reg(reg));
        Operand::Reg(reg)
    }

    /// Ends the current block, and gives its position.
    fn end_block(&mut self, exit: Exit) -> usize {
        let insts = std::mem::take(&mut self.run).insts;
        self.program.blocks.push(Block { insts, exit, frequency: self.frequency });
        self.program.blocks.len() - 1
    }

    fn aim_at_current_block(&mut self, from: usize) {
        let here = self.program.blocks.len();
        if let Some(target) = self.program.blocks[from].exit.target_mut() {
            *target = here;
        }
    }

    /// The instruction that puts a value in a register on an edge.
    fn edge_copy(&mut self, value: Value) -> Template {
        match self.function[self.uses.source(value)].op {
            Op::Undefined => Template(Opcode::Undefine, [Operand::None; 2]),
            _ => Template::mov(self.operand(value)),
        }
    }

    /// A register for each of these values that is used.
    fn regs_for(&mut self, values: &[Value]) -> Vec<Option<Reg>> {
        let mut bind = |&value: &Value| {
            let reg = (self.uses.get(value).count > 0).then(|| self.new_reg());
            self.operands[value] = reg.map(Operand::Reg);
            reg
        };
        values.iter().map(&mut bind).collect()
    }

    fn copy_all(&mut self, regs: &[Option<Reg>], values: &[Value]) {
        for (reg, &value) in regs.iter().zip(values) {
            if let Some(reg) = *reg {
                let copy = self.edge_copy(value);
                self.emit(copy, Dest::Reg(reg));
            }
        }
    }

    /// The body that is jumped to runs into what follows, so it is the usual one. An empty body is
    /// no block if its copies can come before the branch.
    fn branch(&mut self, branch: &If) {
        self.span = branch.span;
        let results = self.regs_for(&branch.results);
        let jumps_when = match (branch.then.nodes.is_empty(), branch.otherwise.nodes.is_empty()) {
            (_, true) => false,
            (true, _) => true,
            _ => branch.expected == Some(true),
        };
        let (near, far) = if jumps_when {
            (&branch.otherwise, &branch.then)
        } else {
            (&branch.then, &branch.otherwise)
        };
        let far_is_block = !far.nodes.is_empty() || results.iter().flatten().count() > EARLY_COPIES;
        if !far_is_block {
            self.copy_all(&results, &far.yields);
        }
        let usually_taken = branch.expected == Some(jumps_when);
        let exit = self.branch_on(branch.condition, jumps_when, usually_taken);
        let mut open = self.end_block(exit);

        self.arm(
            near,
            &results,
            usually_taken,
            if far_is_block { Exit::Jump(0) } else { Exit::Next },
        );
        if far_is_block {
            self.aim_at_current_block(open);
            open = self.program.blocks.len() - 1;
            self.arm(far, &results, branch.expected == Some(!jumps_when), Exit::Next);
        }
        self.aim_at_current_block(open);
    }

    fn arm(&mut self, body: &Body, results: &[Option<Reg>], is_rare: bool, exit: Exit) {
        let outer = self.frequency;
        self.frequency = if is_rare { outer / RARITY } else { outer }.max(1);
        self.nodes(&body.nodes);
        self.copy_all(results, &body.yields);
        self.end_block(exit);
        self.frequency = outer;
    }

    /// The copies of the back edge come before the branch, so they run on the way out too, and a
    /// result is in its parameter's register.
    fn repeat(&mut self, repeat: &Loop) {
        self.span = repeat.span;
        let mut regs = self.regs_for(&repeat.params);
        self.copy_all(&regs, &repeat.inits);
        for (reg, &result) in regs.iter_mut().zip(&repeat.results) {
            if self.uses.get(result).count > 0 {
                self.operands[result] =
                    Some(Operand::Reg(*reg.get_or_insert_with(|| self.new_reg())));
            }
        }
        let head = self.end_block(Exit::Next) + 1;
        let outer = self.frequency;
        self.frequency = outer.saturating_mul(LOOP_WEIGHT.into()).min(u32::MAX.into());
        self.nodes(&repeat.body.nodes);

        self.span = repeat.span;
        let carried =
            regs.iter().zip(&repeat.body.yields).filter_map(|(reg, &next)| Some(((*reg)?, next)));
        let mut copies: Vec<_> = carried.map(|(reg, next)| (reg, self.edge_copy(next))).collect();
        let exit = self.branch_on(repeat.again, true, true);
        // The copies happen at once: a parameter that feeds another is saved first.
        for (reg, copy) in &mut copies {
            if copy.1[0].reg().is_some_and(|source| source != *reg && regs.contains(&Some(source)))
            {
                *copy = Template::mov(self.emit_to_reg(*copy));
            }
        }
        for (reg, copy) in copies {
            self.emit(copy, Dest::Reg(reg));
        }
        let latch = self.end_block(exit);
        if let Some(target) = self.program.blocks[latch].exit.target_mut() {
            *target = head;
        }
        self.frequency = outer;
    }
}
