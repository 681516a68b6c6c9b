//! Lowers a kernel's typed tree to the IR's graph form, inlining every function and closure.
//!
//! A value is a flat list of [`Leaf`]s. Variables live in IR variables, and a reference to one, a
//! closure or an iterator exists only at compile time. When something needs a true address (an index
//! that is not constant, a slice, a reference that control flow chooses), its variable is noted and
//! the kernel is lowered again with that variable in memory.

mod call;
mod constant;
mod consumer;
mod control;
mod expr;
mod float;
mod group;
mod integer;
mod iterator;
mod kernel;
mod layout;
mod message;
mod number;
mod option;
mod order;
mod pattern;
mod place;
mod shared;
mod sizes;
mod slice;
mod stream;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use proc_macro2::Span;
use vc4_core::ir::{Block, Builder, Function, Region, Value, Variable};

pub use kernel::{KernelDeclaration, KernelParam, ParamRole};
pub use layout::size_of;

use self::control::{Arrival, JumpTarget};
use self::iterator::Sequence;
use self::place::RustPlace;
use crate::error::{Error, Result};
use crate::infer::ModuleFacts;
use crate::limits::{DEPTH, OPERATIONS, PARTS_PER_STEP, TYPE_DEPTH, TYPE_PARTS};
use crate::parse::unit::Key;
use crate::tree::{Closure, Constant};
use crate::types::Ty;

pub struct Lowered {
    pub function: Function,
    /// What each of the IR's spans stands for.
    pub spans: Vec<Span>,
    /// The constants that its launcher is to pass.
    pub passed: Vec<(Key, Ty)>,
}

pub fn lower(program: &mut ModuleFacts, kernel: &KernelDeclaration) -> Result<Lowered> {
    let mut addressed = BTreeSet::new();
    loop {
        let known = addressed.len();
        let mut lowering = Lowerer::new(program, kernel, addressed);
        if let Err(LoweringStop::Error(error)) = lowering.kernel(kernel) {
            return Err(error);
        }
        if lowering.addressed.len() == known {
            let Lowerer { b, spans, passed, .. } = lowering;
            return Ok(Lowered { function: b.finish(), spans, passed });
        }
        addressed = lowering.addressed;
    }
}

/// One scalar of a value. A reference to a slice is two: a pointer and a length.
#[derive(Clone)]
enum Leaf {
    Ir(Value),
    Ref(Rc<RustPlace>),
    Closure(Rc<(Rc<Closure>, CallFrame)>),
    Iterator(Rc<Sequence>),
}

type Leaves = Vec<Leaf>;

enum LoweringStop {
    /// Control does not get past this. Whoever goes on must first switch to another block.
    Diverged,
    Error(Error),
}

type Flow<T = Leaves> = Result<T, LoweringStop>;

impl From<Error> for LoweringStop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// One inlined call.
#[derive(Clone, Default)]
struct CallFrame {
    locals: Vec<Option<RustPlace>>,
    targets: Vec<JumpTarget>,
    /// The instances whose code leads here, outermost first.
    callers: Vec<String>,
}

struct Lowerer<'p, 'a> {
    program: &'p mut ModuleFacts<'a>,
    b: Builder,
    spans: Vec<Span>,
    frame: CallFrame,
    depth: usize,
    steps: usize,
    /// For each point where paths will meet, the paths that have reached it.
    joins: Vec<Vec<Arrival>>,
    /// How many variables and temporaries there have been. Each lowering numbers them alike.
    origins: usize,
    /// Those that must live in memory.
    addressed: BTreeSet<usize>,
    assigned: BTreeSet<Variable>,
    tables: BTreeMap<Vec<u8>, Region>,
    /// The constants that have a table, so that a second use costs nothing.
    tabled: Vec<(Rc<Vec<Constant>>, Region)>,
    table_bytes: u32,
    passed: Vec<(Key, Ty)>,
    private_bytes: u32,
    /// Where an item goes when it ends.
    exit: Block,
    /// The group memory that reductions work in, by its size.
    scratch: BTreeMap<u32, Region>,
}

impl Lowerer<'_, '_> {
    /// Attributes what is built next to `span`.
    fn at(&mut self, span: Span) {
        self.b.span = vc4_core::diagnostic::Span(self.spans.len() as u32);
        self.spans.push(span);
    }

    /// Counts work against the limit on a kernel's size.
    fn spend(&mut self, steps: usize) -> Flow<()> {
        self.steps += steps;
        if self.steps.max(self.b.function.values.len()) <= OPERATIONS {
            return Ok(());
        }
        let limit = format!("has over {OPERATIONS} operations; use loops, or split it in two");
        let message = format!("with its calls inlined, this kernel {limit}");
        Ok(self.program.give_up(self.spans[self.b.span.0 as usize], message)?)
    }

    /// Counts one operation, or more if its type takes long to lay out.
    fn spend_on_type(&mut self, ty: &Ty) -> Flow<()> {
        let parts = ty.parts_within(TYPE_PARTS, TYPE_DEPTH).unwrap_or(TYPE_PARTS);
        self.spend(1 + parts / PARTS_PER_STEP)
    }

    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Flow) -> Flow {
        if self.depth == DEPTH {
            let limit = format!("nests more than {DEPTH} deep; split it up with `let`");
            return self.refuse(format!("with its calls inlined, this kernel {limit}"));
        }
        self.depth += 1;
        let value = work(self);
        self.depth -= 1;
        value
    }

    /// An error on the code that is being lowered.
    fn refuse<T>(&self, message: impl std::fmt::Display) -> Flow<T> {
        Err(Error::new(self.spans[self.b.span.0 as usize], message).into())
    }

    /// For trees that inference lets through but rustc rejects.
    fn ill_typed<T>(&self) -> Flow<T> {
        self.refuse("a kernel cannot do this with values of these types")
    }

    fn scalar(&self, value: &[Leaf]) -> Flow<Value> {
        if let [Leaf::Ir(value)] = value { Ok(*value) } else { self.ill_typed() }
    }
}

fn val(values: impl IntoIterator<Item = Value>) -> Leaves {
    values.into_iter().map(Leaf::Ir).collect()
}
