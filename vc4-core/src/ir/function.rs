//! A kernel's values, blocks and memory.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::words::WORD_BYTES;
use super::{
    Axis, Expr, Expressions, Id, Input, Node, Op, ScalarOp, Type, Unroll, for_each_node, polynomial,
};
use crate::diagnostic::Span;
use crate::interface::{
    Check, FailedCheck, LOG_BYTES, ParamKind, Print, Reporting, Requirement, Signature, Verdicts,
};
use crate::named::named_enum;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// An instruction, and its result.
    Value = "v";
    Block = "block";
    /// A piece of memory that no access leaves. Regions that are written never overlap.
    Region = "region";
    Variable = "var";
}

named_enum! {
    /// The three shapes of a function; see [the module](super).
    pub enum Form {
        Graph = "graph",
        Structured = "structured",
        Lanes = "lanes",
    }
}

named_enum! {
    /// Which of a front end's float operations are to give the CPU's results, and not the QPU's.
    #[derive(Default)]
    pub enum Floats {
        #[default]
        Native = "native",
        /// Those whose result reaches a truncation, or has its bits looked at. And 0 / 0 is NaN.
        Truncated = "truncated",
        Exact = "exact",
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub form: Form,
    pub signature: Signature,
    /// Where the kernel's name is.
    pub span: Span,
    /// Whether the author traded accuracy, infinities and NaN for speed.
    pub relaxed_math: bool,
    pub floats: Floats,
    /// Whether a barrier under a condition that may differ within a group is an error, as in Rust.
    pub strict_barriers: bool,
    pub regions: PrimaryMap<Region, RegionData>,
    pub variables: PrimaryMap<Variable, Type>,
    /// How a failed check is reported, if the language has checks and they are on.
    pub reporting: Option<Reporting>,
    /// What each [`Op::Check`] reports.
    pub checks: Vec<Check>,
    /// Once those are lowered, what each tag of a report means, from 1 on.
    pub failures: Vec<FailedCheck>,
    /// The arena behind each [`Op::Launch`].
    pub expressions: Expressions,
    /// What a launch must satisfy to be valid at all.
    pub requirements: Vec<Requirement>,
    /// Conditions on the launch that this code relies on. Other launches need another variant.
    pub assumptions: Vec<Expr>,
    /// Values that no node lists any longer may stay here.
    pub values: PrimaryMap<Value, ValueData>,
    pub blocks: PrimaryMap<Block, BlockData>,
    floating: FxHashMap<(Op, Type), Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ValueData {
    pub op: Op,
    pub ty: Type,
    pub args: Vec<Value>,
    pub span: Span,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BlockData {
    pub nodes: Vec<Node>,
    pub terminator: Terminator,
    /// For the loop that this block heads, if it heads one.
    pub unroll: Unroll,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Terminator {
    /// Ends the item.
    #[default]
    Return,
    Jump(Block),
    Branch {
        condition: Value,
        then: Block,
        otherwise: Block,
        span: Span,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct RegionData {
    /// What the source calls it, for messages.
    pub name: String,
    pub kind: RegionKind,
    pub span: Span,
}

/// Local, private and scratch memory start undefined.
#[derive(Clone, Debug, PartialEq)]
pub enum RegionKind {
    /// The buffer, or the local memory, that this parameter gives. [`Function::room`] is its size.
    Param(u16),
    /// Data that the kernel brings along.
    Constant(Vec<u8>),
    /// Memory that the items of a group share.
    Local { bytes: u32 },
    /// Memory of each item's own.
    Private { bytes: u32 },
    /// Memory that all items share, for this launch alone.
    Scratch { bytes: Expr },
    /// Where items report failed checks. It starts as zeros, and the target decides its layout.
    Verdicts,
    /// Where items leave the records of these prints. It starts as zeros.
    Log(Vec<Print>),
}

impl Block {
    /// Where an item starts. No jump leads here.
    pub const ENTRY: Self = Self(0);
}

impl Terminator {
    pub fn successors(self) -> impl Iterator<Item = Block> {
        let slots = match self {
            Self::Return => [None, None],
            Self::Jump(target) => [Some(target), None],
            Self::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
        };
        slots.into_iter().flatten()
    }

    /// Replaces each successor.
    pub fn retarget(&mut self, mut replace: impl FnMut(Block) -> Block) {
        match self {
            Self::Return => {}
            Self::Jump(target) => *target = replace(*target),
            Self::Branch { then, otherwise, .. } => {
                (*then, *otherwise) = (replace(*then), replace(*otherwise));
            }
        }
    }
}

impl Function {
    /// A kernel that does nothing.
    pub fn new(signature: Signature, span: Span) -> Self {
        Self {
            form: Form::Graph,
            signature,
            span,
            relaxed_math: false,
            floats: Floats::Native,
            strict_barriers: false,
            regions: PrimaryMap::new(),
            variables: PrimaryMap::new(),
            reporting: None,
            checks: Vec::new(),
            failures: Vec::new(),
            expressions: Expressions::default(),
            requirements: Vec::new(),
            assumptions: Vec::new(),
            values: PrimaryMap::new(),
            blocks: [BlockData::default()].into_iter().collect(),
            floating: FxHashMap::default(),
        }
    }

    /// Everything but the code: regions, expressions and checks keep their numbers.
    pub fn without_code(&self) -> Self {
        Self {
            form: self.form,
            relaxed_math: self.relaxed_math,
            floats: self.floats,
            strict_barriers: self.strict_barriers,
            regions: self.regions.clone(),
            reporting: self.reporting,
            checks: self.checks.clone(),
            failures: self.failures.clone(),
            expressions: self.expressions.clone(),
            requirements: self.requirements.clone(),
            assumptions: self.assumptions.clone(),
            ..Self::new(self.signature.clone(), self.span)
        }
    }

    /// The whole code of a structured function.
    pub fn nodes(&self) -> &[Node] {
        &self.blocks[Block::ENTRY].nodes
    }

    pub fn nodes_mut(&mut self) -> &mut Vec<Node> {
        &mut self.blocks[Block::ENTRY].nodes
    }

    /// Every instruction of every block, nested ones included, in program order.
    pub fn insts(&self) -> Vec<Value> {
        let mut insts = Vec::with_capacity(self.values.len());
        for block in self.blocks.values() {
            for_each_node(&block.nodes, &mut |node| {
                if let Node::Inst(value) = node {
                    insts.push(*value);
                }
            });
        }
        insts
    }

    /// The one value for a floating operation. A launch expression that is constant gives the constant.
    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        let op = match op {
            Op::Launch(expr) => self.expressions.constant(expr).map_or(op, Op::Constant),
            Op::Constant(bits) => Op::Constant(bits & ty.scalar.mask()),
            _ => op,
        };
        let data = || ValueData { op, ty, args: Vec::new(), span: Span::NONE };
        *self.floating.entry((op, ty)).or_insert_with(|| self.values.push(data()))
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Constant(bits) = self.values[value].op { Some(bits) } else { None }
    }

    /// A scalar constant or launch value, as an expression.
    pub fn expression(&self, value: Value) -> Option<Expr> {
        let ValueData { op, ty, .. } = self.values[value];
        match op {
            Op::Launch(expr) => Some(expr),
            Op::Constant(bits) if !ty.is_vector() => {
                Some(self.expressions.intern(crate::ir::ExprNode::Constant { ty: ty.scalar, bits }))
            }
            _ => None,
        }
    }

    /// How many values an id takes.
    pub fn id_count(&self, id: Id, axis: Axis) -> Expr {
        let e = &self.expressions;
        match (id, self.signature.group_size) {
            (Id::Global, _) => e.input(Input::GlobalSize(axis)),
            (Id::Local, Some(size)) => e.int(size[axis as usize] as i32),
            (Id::Local, None) => e.input(Input::GroupSize(axis)),
            (Id::Group, _) => {
                e.calc(ScalarOp::UDiv, Input::GlobalSize(axis), self.id_count(Id::Local, axis))
            }
        }
    }

    /// How many items a group has.
    pub fn group_items(&self) -> Expr {
        let (e, sides) =
            (&self.expressions, Axis::ALL.iter().map(|&axis| self.id_count(Id::Local, axis)));
        sides.fold(e.int(1), |all, side| polynomial::mul(e, all, side))
    }

    /// What gives the size of a parameter's region. Only narrow elements can leave a word unfinished.
    pub fn room(&self, param: u16) -> Input {
        let declared = &self.signature.params[usize::from(param)];
        let is_narrow = declared.kind != ParamKind::Local && declared.alignment() < WORD_BYTES;
        if is_narrow { Input::Room { param } } else { Input::Length { param } }
    }

    /// The size of a region in bytes.
    pub fn region_length(&self, region: Region) -> Expr {
        match &self.regions[region].kind {
            &RegionKind::Param(param) => self.expressions.input(self.room(param)),
            &RegionKind::Scratch { bytes } => bytes,
            RegionKind::Log(_) => self.expressions.int(LOG_BYTES as i32),
            RegionKind::Verdicts => self.expressions.int(1 << 30),
            RegionKind::Constant(bytes) => self.expressions.int(bytes.len() as i32),
            &(RegionKind::Local { bytes } | RegionKind::Private { bytes }) => {
                self.expressions.int(bytes as i32)
            }
        }
    }

    /// Whether nothing may store to a region.
    pub fn is_read_only(&self, region: Region) -> bool {
        matches!(self.regions[region].kind, RegionKind::Constant(_))
            || self.param_kind(region) == Some(ParamKind::Read)
    }

    /// The kind of the parameter that gives this region, if one does.
    pub fn param_kind(&self, region: Region) -> Option<ParamKind> {
        match self.regions[region].kind {
            RegionKind::Param(param) => Some(self.signature.params[usize::from(param)].kind),
            _ => None,
        }
    }

    /// How many bytes past a word boundary a region starts.
    pub fn region_misalignment(&self, region: Region) -> Expr {
        match self.regions[region].kind {
            RegionKind::Param(param) => self.expressions.input(Input::Misalignment { param }),
            _ => self.expressions.int(0),
        }
    }

    /// Whether each group has a copy of its own.
    pub fn is_local(&self, region: Region) -> bool {
        matches!(self.regions[region].kind, RegionKind::Local { .. })
            || self.param_kind(region) == Some(ParamKind::Local)
    }

    pub fn is_private(&self, region: Region) -> bool {
        matches!(self.regions[region].kind, RegionKind::Private { .. })
    }

    /// The verdicts for a target that keeps so many records, if the function can fail.
    pub fn verdicts(&self, records: Expr, names_items: bool) -> Option<Verdicts> {
        let (failures, reporting) = (self.failures.clone(), self.reporting?);
        (!failures.is_empty()).then_some(Verdicts { records, names_items, failures, reporting })
    }

    /// The regions that some instruction accesses, in order. The rest can be ignored.
    pub fn used_regions(&self) -> Vec<Region> {
        let mut regions: Vec<_> =
            self.insts().into_iter().filter_map(|value| self[value].op.region()).collect();
        regions.sort();
        regions.dedup();
        regions
    }
}

impl std::ops::Index<Value> for Function {
    type Output = ValueData;

    fn index(&self, value: Value) -> &ValueData {
        &self.values[value]
    }
}
