//! Makes one coordinate of a group's id and a local id, where a guard limits the two together.
//!
//! ```text
//! x = 126 * group + local - 1                   x = coordinate 0..126 * groups
//! if local >= 1 && local < 127 && x < w   =>    group = x / 126; local = x % 126 + 1
//!     store row + x                             if x < w { store row + x }
//! ```
//!
//! The guard can then narrow the box. Without that the last group reaches into the next row.
//!
//! Leaves: a function that serves only for the passes of these stores, as `split_ids` does.

use super::item_if;
use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::conditions::common_facts;
use crate::analysis::sites::sites;
use crate::ir::ScalarOp::*;
use crate::ir::{AsItem, Axis, Builder, Function, Id, Lane, Rewriter, polynomial};
use crate::stages::guards::{self, Interval};

/// `stores` are numbers of sites. `None` if they have no such guard.
pub fn join_ids(function: &Function, stores: &[usize]) -> Option<Function> {
    let join = |joined: Option<Function>, &axis: &Axis| {
        join_along(joined.as_ref().unwrap_or(function), stores, axis).or(joined)
    };
    Axis::ALL.iter().fold(None, join)
}

fn join_along(function: &Function, stores: &[usize], axis: Axis) -> Option<Function> {
    let (e, sites, mut affines) = (&function.expressions, sites(function), Affines::new(function));
    let [local, group] = [Id::Local, Id::Group].map(|id| Atom::Id(id, axis));
    let items_per_group =
        |form: &Affine| polynomial::cofactor(e, form.coefficient(group)?, form.coefficient(local)?);
    let width = items_per_group(&affines.of(sites[stores[0]].address))?;
    let facts = common_facts(function, stores.iter().map(|&store| &sites[store]));
    let guards = guards::among(&facts, &mut affines);
    guards
        .iter()
        .find(|it| it.moving.terms.len() == 2 && items_per_group(&it.moving) == Some(width))?;

    // The items that store must be no more than the group's share of the coordinate.
    let mut rewriter = Rewriter::new(function);
    let (b, mut storing) =
        (&mut rewriter.new, Interval::whole(function.id_count(Id::Local, axis), e));
    for guard in &guards {
        if let [(atom, step)] = guard.moving.terms[..]
            && atom == local
            && let Some(narrowed) = e.known(step).and_then(|step| guard.narrow(step, storing, e))
        {
            b.function.assume(narrowed.valid);
            storing = narrowed.interval;
        }
    }
    let groups = function.id_count(Id::Group, axis);
    let fits = e.calc(SLe, e.calc(Mul, e.wide(width), e.wide(groups)), i32::MAX);
    b.function.assume_all([e.calc(SLt, 0, width), e.calc(SLe, storing.count(e), width), fits]);

    let (zero, last) =
        (b.int(0), b.launch(polynomial::sub(e, polynomial::mul(e, width, groups), 1)));
    let (joined, divisor) = (b.lane(Lane::Coordinate, &[zero, zero, last]), b.launch(width));
    let group = b.op(UDiv, &[joined, divisor]);
    // A remainder has a known range, but its sum with the quotient is affine only for a constant.
    let rest = if e.known(width).is_some() {
        b.op(URem, &[joined, divisor])
    } else {
        let before = b.mul(group, divisor);
        b.sub(joined, before)
    };
    let (first, last) = (b.launch(storing.first), b.launch(storing.last));
    let local = b.add(rest, first);
    let exists = b.op(SLe, &[local, last]);
    let ids = &|b: &mut Builder, id, along| match along == axis {
        true => b.id_from_parts(id, axis, |_, id| if id == Id::Group { group } else { local }),
        false => b.id(id, along),
    };
    Some(item_if(rewriter, exists, &mut AsItem { ids, rest: &mut () }))
}
