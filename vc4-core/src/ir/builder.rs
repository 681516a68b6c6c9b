//! Appends code to a function. It neither folds nor checks: the optimiser and the verifier do.

use super::{
    Access, AtomicOp, Axis, Block, BlockData, Body, Expr, Expressions, Function, Id, If, Input,
    Lane, Loop, LoopKind, Math, Memory, Node, Op, Region, RegionData, RegionKind, Scalar, ScalarOp,
    Term, Terminator, Type, Value, ValueData, Variable,
};
use crate::diagnostic::Span;
use crate::interface::{Check, Format};

pub struct Builder {
    pub function: Function,
    /// Given to everything that is appended.
    pub span: Span,
    block: Block,
    /// The innermost body that is being built, or else the current block's nodes.
    nodes: Vec<Node>,
}

/// An `if` whose only body is being built.
pub struct OpenIf {
    condition: Value,
    expected: Option<bool>,
    enclosing: Vec<Node>,
}

/// A loop whose body is being built.
pub struct OpenLoop {
    pub params: Vec<Value>,
    inits: Vec<Value>,
    enclosing: Vec<Node>,
}

/// One that carries only its index, from zero.
pub struct Counted {
    pub index: Value,
    /// Its other parameters.
    pub carried: Vec<Value>,
    pub kind: LoopKind,
    open: OpenLoop,
}

/// A value, or anything that can become one.
pub trait IntoValue: Copy {
    fn value(self, builder: &mut Builder) -> Value;
}

impl IntoValue for Value {
    fn value(self, _: &mut Builder) -> Value {
        self
    }
}

impl<T: Term> IntoValue for T {
    fn value(self, builder: &mut Builder) -> Value {
        let expr = self.expr(&builder.function.expressions);
        builder.launch(expr)
    }
}

macro_rules! binary_methods {
    ($($method:ident => $op:ident),* $(,)?) => {$(
        pub fn $method(&mut self, a: Value, b: Value) -> Value {
            self.op(ScalarOp::$op, &[a, b])
        }
    )*};
}

impl Builder {
    /// Starts at the end of the entry block.
    pub fn new(mut function: Function) -> Self {
        let nodes = std::mem::take(function.nodes_mut());
        Self { span: function.span, function, block: Block::ENTRY, nodes }
    }

    /// A block that was never terminated returns.
    pub fn finish(mut self) -> Function {
        self.function.blocks[self.block].nodes = self.nodes;
        self.function
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// For the arithmetic that is left to the CPU.
    pub fn cpu(&self) -> &Expressions {
        &self.function.expressions
    }

    /// Appends any instruction.
    pub fn inst(&mut self, op: impl Into<Op>, ty: Type, args: &[Value]) -> Value {
        let op = op.into();
        if op.floats() {
            return self.function.floating(op, ty);
        }
        let value =
            self.function.values.push(ValueData { op, ty, args: args.to_vec(), span: self.span });
        self.nodes.push(Node::Inst(value));
        value
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, Type::VOID, args);
    }

    pub fn push(&mut self, node: Node) {
        self.nodes.push(node);
    }

    // Floating values.

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.floating(Op::Constant(bits), ty)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Type::I32, value as u64)
    }

    pub fn float(&mut self, value: f32) -> Value {
        self.constant(Type::F32, value.to_bits().into())
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::BOOL, value.into())
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.function.floating(Op::Undefined, ty)
    }

    pub fn launch(&mut self, expr: Expr) -> Value {
        let ty = Type::of(self.function.expressions.ty(expr));
        self.function.floating(Op::Launch(expr), ty)
    }

    /// An `i32` from the launch. A float argument is a `bitcast` of one.
    pub fn input(&mut self, input: Input) -> Value {
        let expr = self.function.expressions.input(input);
        self.launch(expr)
    }

    // Arithmetic.

    /// Any operation but a conversion.
    pub fn op(&mut self, op: ScalarOp, args: &[Value]) -> Value {
        let operand = self.ty(args[args.len() - 1]);
        self.inst(
            op,
            if op.is_comparison() { operand.with_scalar(Scalar::Bool) } else { operand },
            args,
        )
    }

    /// Converts each component.
    pub fn convert(&mut self, op: ScalarOp, to: Scalar, value: Value) -> Value {
        self.inst(op, self.ty(value).with_scalar(to), &[value])
    }

    /// An operation whose second operand is a constant of the first one's type.
    pub fn op_with(&mut self, op: ScalarOp, value: Value, constant: i64) -> Value {
        let constant = self.constant(self.ty(value), constant as u64);
        self.op(op, &[value, constant])
    }

    binary_methods! {
        add => Add, sub => Sub, mul => Mul, and => And, or => Or, xor => Xor,
        fadd => FAdd, fsub => FSub, fmul => FMul,
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.op(ScalarOp::Not, &[value])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(ScalarOp::Select, &[condition, if_true, if_false])
    }

    /// The same bits as `i32` or `f32`.
    pub fn bitcast(&mut self, to: Scalar, value: Value) -> Value {
        if self.ty(value).scalar == to { value } else { self.convert(ScalarOp::Bitcast, to, value) }
    }

    pub fn math(&mut self, function: Math, args: &[Value]) -> Value {
        self.inst(Op::Math(function), self.ty(args[0]).with_scalar(function.result()), args)
    }

    pub fn id(&mut self, id: Id, axis: Axis) -> Value {
        self.inst(Op::Id(id, axis), Type::I32, &[])
    }

    /// `(z * height + y) * width + x`.
    pub fn linear_id(&mut self, id: Id) -> Value {
        let mut index = self.id(id, Axis::Z);
        for axis in [Axis::Y, Axis::X] {
            let (size, position) =
                (self.launch(self.function.id_count(id, axis)), self.id(id, axis));
            index = self.scaled(index, size, position);
        }
        index
    }

    pub fn global_id(&mut self, axis: Axis, group: Value, local: Value) -> Value {
        let size = self.launch(self.function.id_count(Id::Local, axis));
        self.scaled(group, size, local)
    }

    /// An item's id of any kind, where `part` gives its group's id and its local one.
    pub fn id_from_parts(
        &mut self,
        id: Id,
        axis: Axis,
        part: impl Fn(&mut Self, Id) -> Value,
    ) -> Value {
        if id != Id::Global {
            return part(self, id);
        }
        let [group, local] = [Id::Group, Id::Local].map(|id| part(self, id));
        self.global_id(axis, group, local)
    }

    /// An item's id of any kind, from its global one.
    pub fn id_from_global(&mut self, id: Id, axis: Axis, global: Value) -> Value {
        let size = self.launch(self.function.id_count(Id::Local, axis));
        match id {
            Id::Global => global,
            Id::Local => self.op(ScalarOp::URem, &[global, size]),
            Id::Group => self.op(ScalarOp::UDiv, &[global, size]),
        }
    }

    /// The position along an axis of the `index`th of the items that an id counts.
    pub fn position(&mut self, index: Value, id: Id, axis: Axis) -> Value {
        use ScalarOp::{Eq, Mul, UDiv, URem};
        let sizes: Vec<_> =
            Axis::ALL.iter().map(|&axis| self.function.id_count(id, axis)).collect();
        let e = self.cpu();
        let below =
            sizes[..axis as usize].iter().fold(e.int(1), |all, &size| e.calc(Mul, all, size));
        let is_last = e.all(sizes[axis as usize + 1..].iter().map(|&size| e.calc(Eq, size, 1)));
        let [below, size, is_last] =
            [below, sizes[axis as usize], is_last].map(|it| self.launch(it));
        let quotient = self.op(UDiv, &[index, below]);
        self.if_else(is_last, |_| vec![quotient], |b| vec![b.op(URem, &[quotient, size])])[0]
    }

    /// `high * factor + low`.
    pub fn scaled(&mut self, high: Value, factor: Value, low: Value) -> Value {
        let product = self.mul(high, factor);
        self.add(product, low)
    }

    pub fn lane(&mut self, op: Lane, args: &[Value]) -> Value {
        self.inst(Op::Lane(op), args.first().map_or(Type::I32, |&value| self.ty(value)), args)
    }

    // Vectors. A vector of one component is that component.

    pub fn collect(&mut self, components: &[Value]) -> Value {
        match components {
            [only] => *only,
            _ => self.inst(
                Op::Collect,
                Type::vector(self.ty(components[0]).scalar, components.len() as u8),
                components,
            ),
        }
    }

    pub fn splat(&mut self, value: Value, components: u8) -> Value {
        self.collect(&vec![value; components.into()])
    }

    pub fn extract(&mut self, vector: Value, index: u8) -> Value {
        let ty = self.ty(vector);
        if ty.is_vector() {
            self.inst(Op::Extract(index), ty.component(), &[vector])
        } else {
            vector
        }
    }

    pub fn insert(&mut self, vector: Value, index: u8, component: Value) -> Value {
        let ty = self.ty(vector);
        if ty.is_vector() {
            self.inst(Op::Insert(index), ty, &[vector, component])
        } else {
            component
        }
    }

    // Memory.

    pub fn region(&mut self, name: impl Into<String>, kind: RegionKind) -> Region {
        self.function.regions.push(RegionData { name: name.into(), kind, span: self.span })
    }

    pub fn address(&mut self, region: Region) -> Value {
        self.inst(Op::Address(region), Type::PTR, &[])
    }

    pub fn pointer_add(&mut self, pointer: Value, bytes: Value) -> Value {
        self.inst(Op::PointerAdd, Type::PTR, &[pointer, bytes])
    }

    pub fn load(&mut self, access: Access, ty: Type, pointer: Value) -> Value {
        self.inst(Op::Load(Memory { region: None, access }), ty, &[pointer])
    }

    pub fn store(&mut self, access: Access, pointer: Value, value: Value) {
        self.effect(Op::Store(Memory { region: None, access }), &[pointer, value]);
    }

    /// `args` starts with the pointer.
    pub fn atomic(&mut self, op: AtomicOp, args: &[Value]) -> Value {
        self.inst(Op::Atomic(op, None), Type::I32, args)
    }

    /// Makes a check at the current span.
    pub fn check(&mut self, message: Format, holds: Value, words: &[Value]) {
        let index = self.function.checks.len() as u32;
        self.function.checks.push(Check { message, span: self.span.0 });
        self.effect(Op::Check(index), &[&[holds], words].concat());
    }

    // The graph form. None of this may be used inside a nested body.

    pub fn variable(&mut self, ty: Type) -> Variable {
        self.function.variables.push(ty)
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.inst(Op::Get(variable), self.function.variables[variable], &[])
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.effect(Op::Set(variable), &[value]);
    }

    pub fn new_block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    pub fn current_block(&self) -> Block {
        self.block
    }

    /// Goes on at the end of another block, before its terminator.
    pub fn switch_to(&mut self, block: Block) {
        self.function.blocks[self.block].nodes = std::mem::take(&mut self.nodes);
        self.nodes = std::mem::take(&mut self.function.blocks[block].nodes);
        self.block = block;
    }

    /// Ends the current block. Until the next `switch_to`, code goes where nothing reaches it, so
    /// a front end need not know whether it is lowering dead code.
    pub fn terminate(&mut self, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
        let unreachable = self.new_block();
        self.switch_to(unreachable);
    }

    pub fn jump(&mut self, target: Block) {
        self.terminate(Terminator::Jump(target));
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.terminate(Terminator::Branch { condition, then, otherwise, span: self.span });
    }

    // The structured form.

    /// Starts a nested body. Hand what it returns to `end_body`.
    pub fn begin_body(&mut self) -> Vec<Node> {
        std::mem::take(&mut self.nodes)
    }

    pub fn end_body(&mut self, enclosing: Vec<Node>, yields: Vec<Value>) -> Body {
        Body { nodes: std::mem::replace(&mut self.nodes, enclosing), yields }
    }

    /// Parameters for a loop that starts from `inits`, for a pass that makes whole bodies and so
    /// needs `push_loop` in the place of `begin_loop` and `end_loop`.
    pub fn loop_params(&mut self, inits: &[Value]) -> Vec<Value> {
        self.placeholders(Op::Param, inits)
    }

    pub fn push_if(
        &mut self,
        condition: Value,
        then: Body,
        otherwise: Body,
        expected: Option<bool>,
    ) -> Vec<Value> {
        let results = self.placeholders(Op::Result, &then.yields);
        let branch =
            If { condition, then, otherwise, results: results.clone(), expected, span: self.span };
        self.nodes.push(Node::If(Box::new(branch)));
        results
    }

    pub fn push_loop(
        &mut self,
        params: Vec<Value>,
        inits: Vec<Value>,
        body: Body,
        again: Value,
        kind: LoopKind,
    ) -> Vec<Value> {
        let results = self.placeholders(Op::Result, &inits);
        let repeat =
            Loop { params, inits, body, again, results: results.clone(), kind, span: self.span };
        self.nodes.push(Node::Loop(Box::new(repeat)));
        results
    }

    /// Starts code that runs only if a condition holds. Hand what it returns to `end_if`.
    pub fn begin_if(&mut self, condition: Value, expected: Option<bool>) -> OpenIf {
        OpenIf { condition, expected, enclosing: self.begin_body() }
    }

    /// Gives `yields` where the condition holds, and `skipped` elsewhere.
    pub fn end_if(&mut self, open: OpenIf, yields: Vec<Value>, skipped: Vec<Value>) -> Vec<Value> {
        let then = self.end_body(open.enclosing, yields);
        let otherwise = Body { nodes: Vec::new(), yields: skipped };
        self.push_if(open.condition, then, otherwise, open.expected)
    }

    /// Starts a loop's body. Hand what it returns to `end_loop`.
    pub fn begin_loop(&mut self, inits: Vec<Value>) -> OpenLoop {
        OpenLoop { params: self.loop_params(&inits), inits, enclosing: self.begin_body() }
    }

    /// Takes the parameters' next values and whether to go on, and gives the results.
    pub fn end_loop(
        &mut self,
        OpenLoop { params, inits, enclosing }: OpenLoop,
        yields: Vec<Value>,
        again: Value,
        kind: LoopKind,
    ) -> Vec<Value> {
        let body = self.end_body(enclosing, yields);
        self.push_loop(params, inits, body, again, kind)
    }

    pub fn begin_counted(&mut self) -> Counted {
        self.begin_counted_with(&[])
    }

    /// The same for a loop that also carries values.
    pub fn begin_counted_with(&mut self, inits: &[Value]) -> Counted {
        let zero = self.int(0);
        let open = self.begin_loop([inits, &[zero]].concat());
        let (index, carried) = (open.params[inits.len()], open.params[..inits.len()].to_vec());
        Counted { index, carried, kind: LoopKind::ROLLED, open }
    }

    /// `count` is at least 1.
    pub fn end_counted(&mut self, counted: Counted, count: impl IntoValue) {
        self.end_counted_with(counted, Vec::new(), count);
    }

    /// Gives the last of the carried values.
    pub fn end_counted_with(
        &mut self,
        counted: Counted,
        mut yields: Vec<Value>,
        count: impl IntoValue,
    ) -> Vec<Value> {
        let (count, next) = (count.value(self), self.op_with(ScalarOp::Add, counted.index, 1));
        let again = self.op(ScalarOp::SLt, &[next, count]);
        yields.push(next);
        let mut results = self.end_loop(counted.open, yields, again, counted.kind);
        results.pop();
        results
    }

    /// A body from a closure that returns its yields.
    pub fn body(&mut self, build: impl FnOnce(&mut Self) -> Vec<Value>) -> Body {
        let enclosing = self.begin_body();
        let yields = build(self);
        self.end_body(enclosing, yields)
    }

    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let (then, otherwise) = (self.body(then), self.body(otherwise));
        self.push_if(condition, then, otherwise, None)
    }

    pub fn placeholders(&mut self, op: Op, like: &[Value]) -> Vec<Value> {
        let mut placeholder = |&model: &Value| {
            let data = ValueData { op, ty: self.ty(model), args: Vec::new(), span: self.span };
            self.function.values.push(data)
        };
        like.iter().map(&mut placeholder).collect()
    }
}
