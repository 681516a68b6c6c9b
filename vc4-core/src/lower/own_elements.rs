//! Has an item fill its large element in place, where the front end gave it a private copy.
//!
//! ```text
//! copy = element
//! for k in 0..64 { copy[k] = f(k) }    =>    for k in 0..64 { element[k] = f(k) }
//! element = copy
//! ```
//!
//! A copy suits an element that is read back or indexed by data. One that loops only fill would
//! have them all unrolled, and would then crowd the registers.
//!
//! Needs: the structured form with regions, simplified but not unrolled. All that touches the
//! region of a [`ParamKind::Element`] that has a copy is the two copyings of the whole.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::ranges::Ranges;
use crate::analysis::sites::{Site, sites};
use crate::analysis::uses::use_counts;
use crate::interface::ParamKind;
use crate::ir::ScalarOp::Mul;
use crate::ir::{Function, Id, Memory, Op, Region, RegionKind, Rewrite, Rewriter, Value, rewrite};

/// A smaller element is at home in registers.
const LEAST_BYTES: u32 = 68;

/// The regions of large elements, each with its element's size.
pub fn large_elements(function: &Function) -> impl Iterator<Item = (Region, u32)> {
    function.regions.iter().filter_map(|(region, data)| {
        let RegionKind::Param(index) = data.kind else { return None };
        let param = &function.signature.params[usize::from(index)];
        (param.kind == ParamKind::Element && param.size >= LEAST_BYTES)
            .then_some((region, param.size))
    })
}

/// `None` if no element qualifies.
pub fn fill_in_place(function: &Function) -> Option<Function> {
    let (sites, uses, ranges) = (sites(function), use_counts(function), Ranges::of(function));
    let (mut affines, mut pass) = (Affines::new(function), InPlace::default());
    let source = |store: &Site| function[*function[store.value].args.get(1)?].op.region();
    let stores_to = |to| sites.iter().filter(move |site| site.region == to && !site.is_load());
    for (element, bytes) in large_elements(function) {
        let Some(copy) = stores_to(element).find_map(source) else { continue };
        let (copied_in, fills): (Vec<_>, Vec<_>) =
            stores_to(copy).partition(|store| source(store) == Some(element));
        let copied_out: Vec<_> = stores_to(element).collect();
        let is_copied = |load: &Site| {
            let mut stores = copied_in.iter().chain(&copied_out);
            uses[load.value] == 1 && stores.any(|it| function[it.value].args[1] == load.value)
        };
        let is_plain = |store: &&Site| {
            affines.of(store.address).terms.iter().all(|it| matches!(it.0, Atom::Iteration(_)))
                && ranges[store.address].within(0, (bytes - store.bytes).into())
        };
        let mut loads =
            sites.iter().filter(|it| it.is_load() && [element, copy].contains(&it.region));
        if function.regions[copy].kind == (RegionKind::Private { bytes })
            && loads.all(is_copied)
            && copied_out.iter().all(|store| source(store) == Some(copy))
            && fills.iter().any(|store| store.loops().next().is_some())
            && fills.iter().all(is_plain)
        {
            pass.dropped.extend(copied_in.iter().chain(&copied_out).map(|store| store.value));
            fills.iter().for_each(|store| pass.moved[store.value] = Some((element, bytes)));
        }
    }
    (!pass.dropped.is_empty()).then(|| rewrite(function, &mut pass))
}

#[derive(Default)]
struct InPlace {
    dropped: EntitySet<Value>,
    /// For a store to a copy, the element's region and size.
    moved: SecondaryMap<Value, Option<(Region, u32)>>,
}

impl Rewrite for InPlace {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match (rewriter.old[value].op, self.moved[value]) {
            _ if self.dropped.contains(value) => rewriter.new.int(0),
            (Op::Store(memory), Some((element, bytes))) => {
                let (args, b) = (rewriter.args(value), &mut rewriter.new);
                let item = b.linear_id(Id::Global);
                let start = b.op_with(Mul, item, bytes.into());
                let (address, region) = (b.add(start, args[0]), Some(element));
                b.inst(
                    Op::Store(Memory { region, ..memory }),
                    rewriter.old.ty(value),
                    &[address, args[1]],
                )
            }
            _ => rewriter.copy_inst(value),
        }
    }
}
