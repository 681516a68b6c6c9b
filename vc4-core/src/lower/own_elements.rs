//! Has an item fill its large element in place, where the front end gave it a private copy.
//!
//! ```text
//! copy = element
//! for k in 0..64 { copy[k] = f(k) }    =>    for k in 0..64 { element[k] = f(k) }
//! element = copy
//! ```
//!
//! A copy suits an element that is indexed by data, or whose words feed one another. Any other would
//! have its loops all unrolled, and would then crowd the registers.
//!
//! Needs: the structured form with regions, simplified but not unrolled. All that touches the
//! region of a [`ParamKind::Element`] that has a copy is the two copyings of the whole.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::ranges::Ranges;
use crate::analysis::sites::{Site, sites};
use crate::analysis::uses::use_counts;
use crate::interface::ParamKind;
use crate::ir::ScalarOp::Mul;
use crate::ir::{Function, Id, Memory, Op, Region, RegionKind, Rewrite, Rewriter, Value, rewrite};

/// A smaller element is at home in registers.
const LEAST_BYTES: u32 = 68;
/// One that is read back stays there for as long as it fits.
const LEAST_BYTES_READ_BACK: u32 = 164;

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
        let loads = sites.iter().filter(|it| it.is_load() && [element, copy].contains(&it.region));
        let reads: Vec<_> = loads.filter(|load| !is_copied(load)).collect();
        let moved = [&fills[..], &reads].concat();
        let addresses: Vec<_> = moved.iter().map(|site| affines.of(site.address)).collect();
        let is_plain = |(site, address): (&&Site, &Affine)| {
            let mut fills = fills.iter().zip(&addresses);
            site.region == copy
                && address.terms.iter().all(|term| matches!(term.0, Atom::Iteration(_)))
                && ranges[site.address].within(0, (bytes - site.bytes).into())
                && (!site.is_load() || fills.all(|it| !it.0.shares_a_loop(site) || it.1 == address))
        };
        if function.regions[copy].kind == (RegionKind::Private { bytes })
            && (reads.is_empty() || bytes >= LEAST_BYTES_READ_BACK)
            && copied_out.iter().all(|store| source(store) == Some(copy))
            && fills.iter().any(|store| store.loops().next().is_some())
            && moved.iter().zip(&addresses).all(is_plain)
        {
            pass.dropped.extend(copied_in.iter().chain(&copied_out).map(|store| store.value));
            moved.iter().for_each(|site| pass.moved[site.value] = Some((element, bytes)));
        }
    }
    (!pass.dropped.is_empty()).then(|| rewrite(function, &mut pass))
}

#[derive(Default)]
struct InPlace {
    dropped: EntitySet<Value>,
    /// For an access to a copy, the element's region and size.
    moved: SecondaryMap<Value, Option<(Region, u32)>>,
}

impl Rewrite for InPlace {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match (rewriter.old[value].op, self.moved[value]) {
            _ if self.dropped.contains(value) => rewriter.new.int(0),
            (op @ (Op::Load(memory) | Op::Store(memory)), Some((element, bytes))) => {
                let (mut args, b) = (rewriter.args(value), &mut rewriter.new);
                let item = b.linear_id(Id::Global);
                let start = b.op_with(Mul, item, bytes.into());
                args[0] = b.add(start, args[0]);
                let memory = Memory { region: Some(element), ..memory };
                let op = if op.has_effect() { Op::Store(memory) } else { Op::Load(memory) };
                b.inst(op, rewriter.old.ty(value), &args)
            }
            _ => rewriter.copy_inst(value),
        }
    }
}
