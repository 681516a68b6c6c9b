//! Has each word of a group's memory look for the item that stores to it, where the index cannot
//! be worked out backward.
//!
//! ```text
//! store tile + f(l), v(l)
//!   =>   for word { for each item l of the group { if f(l) == word { storer = l } }
//!                   if there is one { store tile + word, v(storer) } }
//! ```
//!
//! A group has at most 256 items, so the time stays linear in the launch. If several items store to
//! one word they race, and the last is taken to win.
//!
//! Needs: loads that see no store. Leaves: a function that serves only for the pass of these stores.

use crate::analysis::affine::Atom;
use crate::analysis::conditions::facts_on;
use crate::analysis::sites::Site;
use crate::interface::MAX_GROUP_ITEMS;
use crate::ir::ScalarOp::*;
use crate::ir::{
    Access, AsItem, Axis, Builder, Function, Id, Memory, Op, Rewrite, Rewriter, Scalar, Type,
    Value, Variable, WithoutEffects,
};
use crate::lower::variables::lower_variables;
use crate::opt::without_dead_code;
use crate::stages::scratch::Slices;
use crate::target::drm::inversion::Analyses;

/// The work of a group is its items times its words, so a larger array is left to the CPU.
const MAX_WORDS: u32 = 2048;
/// A storer's local ids share a word.
const ID_BITS: u32 = MAX_GROUP_ITEMS.ilog2();
const NOBODY: i32 = -1;

/// Whether the place of a store differs along a row of the group, but not by even steps. A plain pass
/// then serves only groups that are one item wide.
pub fn is_scattered(store: &Site, analyses: &mut Analyses) -> bool {
    let (function, address) = (analyses.affines.function, analyses.affines.of(store.address));
    let is_x = |value: Value| matches!(function[value].op, Op::Id(Id::Local | Id::Global, Axis::X));
    let steps = [Id::Local, Id::Global].map(|id| address.coefficient(Atom::Id(id, Axis::X)));
    let picks_one = |&(condition, holds): &(Value, bool)| {
        function[condition].op == Op::Scalar(if holds { Eq } else { Ne })
            && is_x(function[condition].args[0])
    };
    steps == [None; 2]
        && analyses.dependencies.reach([store.address], |_| false).iter().any(is_x)
        && !facts_on(function, &store.path).iter().any(picks_one)
}

/// A function with one store, which leaves in `slices` what all of `stores` do.
pub fn search_for_storers(stage: &Function, stores: &[&Site], slices: Slices) -> Option<Function> {
    let (region, bytes) = (stores[0].region, stores[0].bytes);
    let is_alike =
        |it: &&Site| matches!(it.op, Op::Store(_)) && (it.region, it.bytes) == (region, bytes);
    if !stores.iter().all(is_alike) {
        return None;
    }
    let (e, mut b) = (&stage.expressions, Builder::new(stage.without_code()));
    let words = e.calc(SMax, e.calc(UDiv, slices.bytes, bytes), 1);
    b.function.assume(e.calc(ULe, words, MAX_WORDS));
    let word = b.begin_counted();
    let offset = b.op_with(Mul, word.index, bytes.into());
    let address = slices.address(&mut b, offset);
    let run = |b, local: [Value; 3], kept, instead| {
        let ids = &|b: &mut Builder, id, axis| {
            b.id_from_parts(id, axis, |b, id| match id {
                Id::Local => local[axis as usize],
                _ => b.id(id, axis),
            })
        };
        let (mut rewriter, rest) =
            (Rewriter::onto(stage, b), &mut NoteStores { stores, address, kept, instead });
        rewriter.nodes(&mut AsItem { ids, rest }, stage.nodes());
        rewriter.new
    };

    let (storer, nobody) = (b.variable(Type::I32), b.int(NOBODY));
    b.set(storer, nobody);
    let [z, y, x] = [(); 3].map(|()| b.begin_counted());
    let ids = [x.index, y.index, z.index];
    let shift = b.int(1 << ID_BITS);
    let row = b.scaled(z.index, shift, y.index);
    let packed = b.scaled(row, shift, x.index);
    b = run(b, ids, storer, Some(packed));
    for (items, &axis) in [x, y, z].into_iter().zip(Axis::ALL) {
        b.end_counted(items, stage.id_count(Id::Local, axis));
    }

    let storer = b.get(storer);
    let is_stored = b.op(Ne, &[storer, nobody]);
    let storing = b.begin_if(is_stored, Some(true));
    let ids = [0, 1, 2].map(|axis| {
        let shifted = b.op_with(UShr, storer, (axis * ID_BITS).into());
        b.op_with(And, shifted, (MAX_GROUP_ITEMS - 1).into())
    });
    let value = b.variable(Type::I32);
    b.set(value, nobody);
    b = run(b, ids, value, None);
    let (value, access) = (b.get(value), Access::unsigned(bytes));
    b.effect(Op::Store(Memory { region: Some(region), access }), &[address, value]);
    b.end_if(storing, Vec::new(), Vec::new());
    b.end_counted(word, words);
    Some(without_dead_code(lower_variables(b.finish())))
}

/// In place of a store to `address`, it sets a variable.
struct NoteStores<'a> {
    stores: &'a [&'a Site<'a>],
    address: Value,
    kept: Variable,
    /// What it keeps, if not the value that is stored.
    instead: Option<Value>,
}

impl Rewrite for NoteStores<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match rewriter.old[value].op {
            Op::Store(_) if self.stores.iter().any(|store| store.value == value) => {
                let (args, b) = (rewriter.args(value), &mut rewriter.new);
                let new = self.instead.unwrap_or_else(|| b.bitcast(Scalar::I32, args[1]));
                let (is_hit, old) = (b.op(Eq, &[args[0], self.address]), b.get(self.kept));
                let kept = b.select(is_hit, new, old);
                b.set(self.kept, kept);
                kept
            }
            _ => WithoutEffects.inst(rewriter, value),
        }
    }
}
