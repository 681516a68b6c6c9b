//! Appends instructions: folds them, shares equal ones (`cse`) and hoists invariant ones (`hoist`).
//!
//! Two instructions are equal if operation, type and operands are. Rounding, access width and
//! region are part of the operation, and a mask is an operand.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Simplifier;
use super::usage::Writes;
use crate::analysis::ranges::Range;
use crate::ir::{Body, Lane, Node, Op, Scalar, ScalarOp, Type, Value, ValueData, polynomial};

/// Rules shrink or reorder what they match; this bounds them whatever they do together.
const MAX_RULE_DEPTH: u32 = 12;

/// A body under construction.
pub struct Frame {
    pub nodes: Vec<Node>,
    pub serial: u32,
    pub kind: FrameKind,
}

pub enum FrameKind {
    Function,
    Arm {
        condition: Value,
        holds: bool,
        rare: bool,
    },
    /// `room` is how many more registers hoisting may take.
    Loop {
        writes: Writes,
        room: u32,
    },
}

/// The frame that defines a value. Floating values are the function's.
#[derive(Clone, Copy, Default)]
pub struct FrameId {
    depth: u32,
    serial: u32,
}

/// The pure instructions so far, chained by hash, newest first.
pub struct PureTable {
    buckets: Vec<Option<Value>>,
    older: SecondaryMap<Value, Option<Value>>,
}

impl PureTable {
    pub fn new(values: usize) -> Self {
        Self {
            buckets: vec![None; (4 * values + 1024).next_power_of_two()],
            older: SecondaryMap::new(),
        }
    }

    fn bucket(&self, op: Op, args: &[Value]) -> usize {
        let mut hash = if let Op::Scalar(op) = op { op as usize } else { 0 };
        for arg in args {
            hash = hash.wrapping_mul(40503).wrapping_add(arg.index());
        }
        hash & (self.buckets.len() - 1)
    }
}

impl Simplifier<'_> {
    /// An operation that is not a conversion.
    pub(super) fn op(&mut self, op: ScalarOp, args: &[Value]) -> Value {
        let ty = if op.is_comparison() { Type::BOOL } else { self.new.ty(args[args.len() - 1]) };
        self.scalar(op, ty, args)
    }

    pub(super) fn op_with(&mut self, op: ScalarOp, value: Value, constant: u32) -> Value {
        let constant = self.int(constant);
        self.op(op, &[value, constant])
    }

    pub(super) fn scalar(&mut self, op: ScalarOp, ty: Type, args: &[Value]) -> Value {
        let swapped;
        let mut args = args;
        if op.is_commutative() && self.rank(args[0]) > self.rank(args[1]) {
            swapped = [args[1], args[0]];
            args = &swapped;
        }
        let operand = self.new.ty(args[args.len() - 1]);
        if op == ScalarOp::Select
            && let Some(condition) = self.new.constant(args[0])
        {
            return args[if condition != 0 { 1 } else { 2 }];
        }
        if ty.components == 1 && operand.components == 1 {
            if let Some(folded) = self.fold(op, ty, args) {
                return folded;
            }
            if self.goals.algebra && self.rules_open < MAX_RULE_DEPTH {
                self.rules_open += 1;
                let simpler = self.apply_rules(op, operand.scalar, ty, args);
                self.rules_open -= 1;
                if let Some(simpler) = simpler {
                    return simpler;
                }
            }
        }
        self.pure(op.into(), ty, args)
    }

    fn apply_rules(
        &mut self,
        op: ScalarOp,
        operand: Scalar,
        ty: Type,
        args: &[Value],
    ) -> Option<Value> {
        match (op, operand, args) {
            (ScalarOp::Select, _, &[condition, a, b]) => self.select_rules(condition, a, b),
            (ScalarOp::Bitcast, _, &[x]) if self.is_undefined(x) => {
                Some(self.floating(Op::Undefined, ty))
            }
            (ScalarOp::Bitcast, _, &[x]) => {
                self.operand_of(x, op).filter(|&x| self.new.ty(x) == ty)
            }
            (ScalarOp::Not, _, &[x]) => self.not_rules(x),
            (_, Scalar::Bool, &[x, y]) => self.bool_rules(op, x, y),
            (_, Scalar::I32, &[x, y]) => self.integer_rules(op, x, y),
            (_, Scalar::F32, _) => self.float_rules(op, args),
            _ => None,
        }
    }

    /// An operation on constants is a constant, and one on launch values is a launch value.
    fn fold(&mut self, op: ScalarOp, ty: Type, args: &[Value]) -> Option<Value> {
        let (mut bits, mut is_constant) = ([0; 3], true);
        let mut fits = !matches!(ty.scalar, Scalar::I64 | Scalar::Ptr);
        for (k, &arg) in args.iter().enumerate() {
            let data = &self.new[arg];
            match data.op {
                Op::Constant(constant) => bits[k] = constant,
                Op::Launch(_) => is_constant = false,
                _ => return None,
            }
            fits &= !matches!(data.ty.scalar, Scalar::I64);
        }
        if is_constant {
            let operand = self.new.ty(args[args.len() - 1]).scalar;
            return Some(self.floating(Op::Constant(op.evaluate(operand, ty.scalar, bits)), ty));
        }
        if !fits {
            return None;
        }
        let args: Vec<_> = args.iter().filter_map(|&arg| self.new.expression(arg)).collect();
        let expressions = &self.new.expressions;
        let expr = match op {
            ScalarOp::Add => polynomial::add(expressions, args[0], args[1]),
            ScalarOp::Sub => polynomial::sub(expressions, args[0], args[1]),
            ScalarOp::Mul => polynomial::mul(expressions, args[0], args[1]),
            _ => expressions.op(op, ty.scalar, &args),
        };
        Some(self.floating(Op::Launch(expr), ty))
    }

    /// Anything but arithmetic and accesses.
    pub(super) fn other(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let first = args.first().map(|&first| &self.new[first]);
        match (op, first) {
            (Op::Lane(Lane::Any | Lane::First | Lane::Rotate | Lane::FromQuad), Some(first))
                if first.op.floats() =>
            {
                return args[0];
            }
            (Op::Check(_), Some(holds)) if holds.op == Op::Constant(1) => return args[0],
            (Op::Extract(k), Some(vector)) if vector.op == Op::Collect => {
                return vector.args[usize::from(k)];
            }
            _ => {}
        }
        if let Some(simpler) = self.pointer_rules(op, args) {
            return simpler;
        }
        if op.is_pure() {
            return self.pure(op, ty, args);
        }
        self.forget(op);
        self.append(self.frames.len() - 1, op, ty, args)
    }

    /// Finds or appends an instruction whose operands decide its result.
    pub(super) fn pure(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Some(known) = self.find(op, ty, args) {
            self.shared[known] = true;
            return known;
        }
        let range = self.ranges.result(&self.new, op, ty, args);
        if let Some(bits) = range.constant().filter(|_| self.goals.algebra) {
            return self.floating(Op::Constant(bits.into()), ty);
        }
        let depth = self.depth_for(op, args, op != Op::Fetch);
        let value = self.define(depth, op, ty, args, range);
        self.frames[depth].nodes.push(Node::Inst(value));
        let bucket = self.table.bucket(op, args);
        self.table.older[value] = self.table.buckets[bucket].replace(value);
        value
    }

    pub(super) fn find(&self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let mut known =
            self.table.buckets[self.table.bucket(op, args)].filter(|_| self.goals.share)?;
        loop {
            let data = &self.new[known];
            if data.args == args && data.op == op && data.ty == ty {
                return self.is_visible(known).then_some(known);
            }
            known = self.table.older[known]?;
        }
    }

    pub(super) fn append(&mut self, depth: usize, op: Op, ty: Type, args: &[Value]) -> Value {
        let range = self.ranges.result(&self.new, op, ty, args);
        let value = self.define(depth, op, ty, args, range);
        self.frames[depth].nodes.push(Node::Inst(value));
        value
    }

    /// A parameter or result, of the innermost frame.
    pub(super) fn placeholder(&mut self, op: Op, ty: Type, range: Range) -> Value {
        let range = if ty == Type::BOOL && range.umax > 1 { Range::BOOL } else { range };
        self.define(self.frames.len() - 1, op, ty, &[], range)
    }

    fn define(&mut self, depth: usize, op: Op, ty: Type, args: &[Value], range: Range) -> Value {
        let value =
            self.new.values.push(ValueData { op, ty, args: args.to_vec(), span: self.span });
        self.homes[value] = FrameId { depth: depth as u32, serial: self.frames[depth].serial };
        self.ranges.set(value, range);
        value
    }

    /// The frame to append to: just outside the outermost loop that an instruction can leave.
    pub(super) fn depth_for(&mut self, op: Op, args: &[Value], may_speculate: bool) -> usize {
        let mut chosen = self.frames.len() - 1;
        if matches!(op, Op::Id(..) | Op::Address(_)) && self.goals.share {
            return 0;
        }
        if !self.goals.hoist || chosen == 0 {
            return chosen;
        }
        let (mut floor, mut takes_register) = (0, true);
        for &arg in args {
            floor = floor.max(self.homes[arg].depth as usize);
            takes_register &= self.shared[arg] || self.new[arg].op.floats();
        }
        for depth in (floor + 1..self.frames.len()).rev() {
            match &mut self.frames[depth].kind {
                FrameKind::Arm { rare: false, .. } if may_speculate => {}
                FrameKind::Loop { writes, room } if *room >= u32::from(takes_register) => {
                    if op.region().is_some_and(|region| {
                        !may_speculate && writes.may_change(&self.new, region)
                    }) {
                        break;
                    }
                    *room -= u32::from(takes_register);
                    chosen = depth - 1;
                }
                _ => break,
            }
        }
        chosen
    }

    pub(super) fn open(&mut self, kind: FrameKind) {
        self.frames_opened += 1;
        self.frames.push(Frame { nodes: Vec::new(), serial: self.frames_opened, kind });
    }

    pub(super) fn close(&mut self, yields: Vec<Value>) -> Body {
        Body { nodes: self.frames.pop().expect("a frame was opened").nodes, yields }
    }

    pub(super) fn push(&mut self, node: Node) {
        self.frames.last_mut().expect("the function's frame stays open").nodes.push(node);
    }

    pub(super) fn is_visible(&self, value: Value) -> bool {
        let FrameId { depth, serial } = self.homes[value];
        self.frames.get(depth as usize).is_some_and(|frame| frame.serial == serial)
    }

    pub(super) fn floating(&mut self, op: Op, ty: Type) -> Value {
        let known = self.new.values.len();
        let value = self.new.floating(op, ty);
        let range = if value.index() < known {
            self.ranges[value]
        } else {
            self.ranges.define(&self.new, value)
        };
        match (op, range.constant()) {
            (Op::Launch(_), Some(bits)) => self.floating(Op::Constant(bits.into()), ty),
            _ => value,
        }
    }

    pub(super) fn int(&mut self, bits: u32) -> Value {
        self.floating(Op::Constant(bits.into()), Type::I32)
    }

    pub(super) fn bool(&mut self, value: bool) -> Value {
        self.floating(Op::Constant(value.into()), Type::BOOL)
    }

    /// A constant of at most 32 bits.
    pub(super) fn bits(&self, value: Value) -> Option<u32> {
        if let Op::Constant(bits) = self.new[value].op { Some(bits as u32) } else { None }
    }

    /// Whether it is a constant or a launch value.
    pub(super) fn is_launch(&self, value: Value) -> bool {
        matches!(self.new[value].op, Op::Constant(_) | Op::Launch(_))
    }

    pub(super) fn is_undefined(&self, value: Value) -> bool {
        matches!(self.new[value].op, Op::Undefined)
    }

    pub(super) fn operand_of(&self, value: Value, op: ScalarOp) -> Option<Value> {
        let data = &self.new[value];
        if matches!(data.op, Op::Scalar(found) if found == op) { Some(data.args[0]) } else { None }
    }

    pub(super) fn operands_of(&self, value: Value, op: ScalarOp) -> Option<(Value, Value)> {
        Some((self.operand_of(value, op)?, self.new[value].args[1]))
    }

    /// The operands, if the second is constant.
    pub(super) fn with_constant(&self, value: Value, op: ScalarOp) -> Option<(Value, u32)> {
        let (x, y) = self.operands_of(value, op)?;
        Some((x, self.bits(y)?))
    }

    /// The operands, if the second is a constant or a launch value.
    pub(super) fn with_launch(&self, value: Value, op: ScalarOp) -> Option<(Value, Value)> {
        self.operands_of(value, op).filter(|&(_, y)| self.is_launch(y))
    }

    /// Orders the operands of a commutative operation: launch values come last, then constants.
    fn rank(&self, value: Value) -> usize {
        match self.new[value].op {
            Op::Constant(_) => usize::MAX,
            Op::Launch(_) => usize::MAX - 1,
            _ => value.index(),
        }
    }
}
