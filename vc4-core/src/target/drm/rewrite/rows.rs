//! Parks what a loop of stores needs of other loops: the results of earlier ones, and the values
//! that enclosing ones carry.
//!
//! ```text
//! sum = for k { ... }                   sum = for k { ... }; store parked, sum
//! for k { store k, x[k] / sum }    =>   for k { store k, x[k] / load parked }
//! ```
//!
//! Each of those stores has a pixel, which would otherwise run the other loops again.
//!
//! Needs: loads that see no store.

use std::slice::from_ref;

use cranelift_entity::EntitySet;

use super::parking::{CountedBody, Parked, repeatedly};
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::dependencies::Dependencies;
use crate::analysis::loops::{LoopId, Trips, carried};
use crate::analysis::sites::{Scope, Site, sites};
use crate::analysis::uses::all_operands;
use crate::ir::{Function, Loop, Node, Op, Value, WithoutEffects, for_each_node};

/// A shorter loop costs less than the pass that would spare it work.
pub const LEAST_TRIPS: i32 = 48;

pub fn park_before_rows(stage: &Function) -> Option<Parked> {
    repeatedly(stage, park_before_a_row)
}

/// The loop that is this scope of a store, if it moves the store along, is counted, and may be long.
pub fn long_row<'a>(
    store: &Site<'a>,
    depth: usize,
    affines: &mut Affines,
) -> Option<(&'a Loop, Trips)> {
    let (repeat, e) = (store.path[depth].as_loop()?, &affines.function.expressions);
    affines.of(store.address).coefficient(Atom::Iteration(LoopId::of(repeat)))?;
    let trips = affines.trips(repeat)?;
    e.known(trips.count).is_none_or(|count| count >= LEAST_TRIPS).then_some((repeat, trips))
}

/// The stores that passes make. Those to private memory have been forwarded to their loads.
pub fn drawn_stores(stage: &Function) -> Vec<Site<'_>> {
    let mut stores = sites(stage);
    stores.retain(|site| matches!(site.op, Op::Store(_)) && !stage.is_private(site.region));
    stores
}

/// Values are parked as far out as they are defined, so that all the loops inside share them.
fn park_before_a_row(stage: &Function) -> Option<Parked> {
    let (stores, mut affines) = (drawn_stores(stage), Affines::new(stage));
    let mut rows = Vec::new();
    for store in &stores {
        let is_row = |&depth: &usize| long_row(store, depth, &mut affines).is_some();
        rows.extend((0..store.path.len()).rfind(is_row).map(|depth| (store, depth)));
    }
    rows.first()?;

    // What places a store must stay as it is, or it could not be worked out backward.
    let (dependencies, looped) = (Dependencies::of(stage), made_by_loops(stage));
    let placing = rows
        .iter()
        .flat_map(|(store, _)| store.loops().map(|repeat| repeat.again).chain([store.address]));
    let placing = dependencies.reach(placing, |_| false);
    let takes_a_loop = |value: Value| {
        dependencies.reach([value], |_| false).iter().any(|source| looped.contains(source))
    };
    let mut seen: Vec<Scope> = Vec::new();
    for &(store, innermost) in &rows {
        for (depth, &scope) in store.path[..=innermost].iter().enumerate() {
            if seen.contains(&scope) {
                continue;
            }
            seen.push(scope);
            let Some(body) = CountedBody::around(store, depth, &mut affines) else { break };
            let inside = rows.iter().filter(|row| row.0.path[..=row.1].contains(&scope));
            let needed = dependencies.reach(inside.flat_map(|row| row.0.inputs(stage)), |_| false);
            let place = scope.place_among(body.nodes);
            let mut values = outside_operands(stage, &body.nodes[place]);
            values.retain(|&it| needed.contains(it) && !placing.contains(it) && takes_a_loop(it));
            if !values.is_empty() {
                return Some(park(stage, &body, place, &values));
            }
        }
    }
    None
}

/// The loops' results, and their parameters that are no counters.
fn made_by_loops(stage: &Function) -> EntitySet<Value> {
    let mut made = EntitySet::new();
    for_each_node(stage.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            made.extend(repeat.results.iter().copied());
            made.extend(carried(stage, repeat).into_iter().map(|index| repeat.params[index]));
        }
    });
    made
}

fn outside_operands(stage: &Function, node: &Node) -> Vec<Value> {
    let (mut operands, mut inside) = (all_operands(stage, node), EntitySet::new());
    for_each_node(from_ref(node), &mut |node| inside.extend(node.defined()));
    operands.retain(|&value| !inside.contains(value));
    operands
}

/// Has the node at `place` load these values.
fn park(stage: &Function, body: &CountedBody, place: usize, values: &[Value]) -> Parked {
    let (node, after) = (from_ref(&body.nodes[place]), &body.nodes[place + 1..]);
    body.rewrite(stage, |rewriter, parking| {
        rewriter.nodes(&mut (), &body.nodes[..place]);
        let (computed, b) = (rewriter.values(values), &mut rewriter.new);
        let parked = parking.declare(b, "parked values", values.len() as u32);
        let park = |(word, &value): (i32, &Value)| {
            let word = b.int(word);
            parked.store(b, word, value);
            parked.load(b, word, b.ty(value))
        };
        let loaded: Vec<_> = (0..).zip(&computed).map(park).collect();
        rewriter.bind_all(values, &loaded);
        rewriter.nodes(&mut (), node);
        // The next iteration's values may need this node's results, but their pass cannot load its own.
        if body.is_in_a_loop() {
            rewriter.bind_all(values, &computed);
            rewriter.nodes(&mut WithoutEffects, node);
        }
        rewriter.nodes(&mut (), after);
        rewriter.bind_all(values, &computed);
    })
}
