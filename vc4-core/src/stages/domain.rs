//! The items that a launch has to run.
//!
//! An axis whose ids the kernel never reads only repeats items, so it is left out. A kernel that
//! uses its ids only as `(z * height + y) * width + x` runs over one long line.

use rustc_hash::FxHashSet;

use crate::analysis::affine::{Affine, Affines, Atom, AtomValues};
use crate::analysis::uses::{contains, for_each_operand};
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Eq, Mul, UDiv, ULe};
use crate::ir::{
    Axis, Expr, Expressions, Function, Id, Input, Node, Op, Sweep, for_each_node, polynomial,
};

pub struct Domain {
    /// The axes to run along, at least one. Lanes run along the first.
    pub axes: Vec<Axis>,
    /// For each [`Axis`], the first global id and how many there are.
    pub low: [Expr; 3],
    pub extent: [Expr; 3],
    /// The size of a group along each, if groups must stay together.
    pub group: Option<[Expr; 3]>,
    /// Whether `x` stands for the linear index.
    pub linear: bool,
}

/// Whether the items of a group must run together.
pub fn needs_groups(function: &Function) -> bool {
    contains(function, function.nodes(), |op| {
        matches!(op, Op::Barrier | Op::Vote)
            || op.region().is_some_and(|region| function.is_local(region))
    })
}

impl Domain {
    pub fn of(
        function: &Function,
        grouped: bool,
        may_be_linear: bool,
        assumptions: &mut Assumptions,
    ) -> Self {
        let has = |test: &dyn Fn(Op) -> bool| contains(function, function.nodes(), test);
        let reads = Axis::each(|axis| has(&|op| matches!(op, Op::Id(_, along) if along == axis)));
        // Only an atomic can tell how often an item is repeated.
        let counts_items = has(&|op| matches!(op, Op::Atomic(..)));
        let linear = may_be_linear && !grouped && reads[1] && is_linear(function);
        let e = &function.expressions;
        let (zero, one) = (e.int(0), e.int(1));
        let mut extent = Axis::each(|axis| e.input(Input::GlobalSize(axis)));
        let mut group = Axis::each(|axis| function.id_count(Id::Local, axis));
        let mut axes = Vec::new();
        for (index, &axis) in Axis::ALL.iter().enumerate() {
            let flat = e.calc(Eq, extent[index], 1);
            if linear && index > 0 {
                extent[0] = e.calc(Mul, extent[0], extent[index]);
            } else if reads[index] || counts_items && (index == 0 || !assumptions.assume(flat)) {
                axes.push(axis);
                continue;
            }
            (extent[index], group[index]) = (one, one);
        }
        if axes.is_empty() {
            axes.push(Axis::X);
        }
        Self { axes, low: [zero; 3], extent, group: grouped.then_some(group), linear }
    }

    /// A form in the ids that vary independently here, each counted from 0: group and local ids if
    /// there are groups, and global ones otherwise.
    pub fn restrict(&self, form: &Affine, e: &Expressions) -> Affine {
        let mut restricted = form.clone();
        for &(atom, coefficient) in &form.terms {
            let Atom::Id(id, axis) = atom else { continue };
            if !self.axes.contains(&axis) {
                restricted = restricted.without(atom);
            } else if let (Id::Global, Some(size)) = (id, self.group) {
                restricted = restricted.in_groups(axis, size[axis as usize], e);
            } else {
                restricted.constant =
                    e.scale(coefficient, self.low[axis as usize], restricted.constant);
            }
        }
        restricted
    }

    /// The id that counts along an axis within a chunk.
    pub fn inner_id(&self, axis: Axis) -> Atom {
        Atom::Id(if self.group.is_some() { Id::Local } else { Id::Global }, axis)
    }

    /// Every value that a form takes, if `others` knows the values of its atoms that are not ids.
    pub fn sweep(
        &self,
        form: &Affine,
        e: &Expressions,
        mut others: impl FnMut(Atom) -> Option<AtomValues>,
    ) -> Option<Sweep> {
        self.restrict(form, e).sweep_over(e, &mut |atom| {
            let Atom::Id(id, axis) = atom else { return others(atom) };
            let extent = self.extent[axis as usize];
            Some(AtomValues::below(match (id, self.group.map(|size| size[axis as usize])) {
                (Id::Global, None) => extent,
                (Id::Local, Some(size)) => size,
                (Id::Group, Some(size)) => e.calc(UDiv, extent, size),
                _ => return None,
            }))
        })
    }
}

/// Whether every value that depends on an id does so through the linear index alone.
pub fn is_linear(function: &Function) -> bool {
    let (id, uses) = (Id::Global, id_steps(function, Id::Global));
    uses.iter().all(|steps| Axis::ALL[1..].iter().all(|&axis| continues(function, id, steps, axis)))
}

/// Whether the kernel has a use for each axis besides the linear index. One that has none along `y`
/// or `z` is most likely launched with one row or plane.
pub fn named_axes(function: &Function, id: Id) -> [bool; 3] {
    let (e, uses) = (&function.expressions, id_steps(function, id));
    let names = |steps: &[Expr; 3], axis: Axis| {
        e.known(steps[axis as usize]) != Some(0)
            && (axis == Axis::X || !continues(function, id, steps, axis))
    };
    Axis::each(|axis| uses.iter().any(|steps| names(steps, axis)))
}

/// Whether a step along an axis is the whole length of the axis before.
fn continues(function: &Function, id: Id, steps: &[Expr; 3], axis: Axis) -> bool {
    let before = axis as usize - 1;
    let length = function.id_count(id, Axis::ALL[before]);
    polynomial::mul(&function.expressions, steps[before], length) == steps[axis as usize]
}

/// Assumes that groups are single rows, if the kernel takes their items in order and names no other axis.
pub fn assume_groups_are_rows(function: &Function) -> Option<Function> {
    let reads_rows = contains(function, function.nodes(), |op| op == Op::Id(Id::Local, Axis::Y));
    let names_only_x = |id| named_axes(function, id)[1..] == [false; 2];
    let is_open = function.signature.group_size.is_none();
    (is_open && reads_rows && [Id::Local, Id::Global].into_iter().all(names_only_x)).then(|| {
        let (e, mut function) = (&function.expressions, function.clone());
        function.assume_all([Axis::Y, Axis::Z].map(|axis| e.calc(ULe, Input::GroupSize(axis), 1)));
        function
    })
}

/// For each operand of what is not affine itself, how it steps with one kind of id.
fn id_steps(function: &Function, id: Id) -> FxHashSet<[Expr; 3]> {
    let (mut affines, mut steps) = (Affines::new(function), FxHashSet::default());
    let zero = function.expressions.int(0);
    for_each_node(function.nodes(), &mut |node| {
        if let Node::Inst(value) = node
            && affines.of(*value).coefficient(Atom::Opaque(*value)).is_none()
        {
            return;
        }
        for_each_operand(function, node, |operand| {
            let form = affines.of(operand);
            steps.insert(Axis::each(|axis| form.coefficient(Atom::Id(id, axis)).unwrap_or(zero)));
        });
    });
    steps
}
