//! `accumulate`: gives an element that is updated in loops or branches one load and one store.
//!
//! ```text
//! c[i] = 0                       t = 0
//! loop { c[i] += x }      =>     loop { t += x }
//!                                c[i] = t
//! ```
//!
//! A run of nodes qualifies if its accesses to a region are all at constant distances from one
//! offset that it does not compute, and it is sure to store to each place that it may store to. The
//! places move to a private region, for `promote` to take from there.
//!
//! Needs and leaves: the structured form, simplified.

use crate::analysis::place::Place;
use crate::analysis::uses::{contains, for_each_inst};
use crate::ir::{
    Access, Builder, Function, Memory, Node, Op, Region, RegionKind, ScalarOp, Type, Value,
    for_each_node,
};

/// How many elements of one region are kept in registers.
const MAX_PLACES: usize = 16;

pub fn opt_accumulate(function: &Function) -> Option<Function> {
    let is_store = |op| matches!(op, Op::Store(_));
    let mut nested = function.nodes().iter().flat_map(Node::bodies);
    nested.find(|body| contains(function, &body.nodes, is_store))?;
    let mut copy = function.clone();
    let mut nodes = std::mem::take(copy.nodes_mut());
    let mut b = Builder::new(copy);
    for region in function.regions.keys() {
        if matches!(function.regions[region].kind, RegionKind::Param(_))
            && !function.is_read_only(region)
        {
            visit(&mut b, &mut nodes, region);
        }
    }
    for node in nodes {
        b.push(node);
    }
    Some(b.finish()).filter(|new| new.regions.len() > function.regions.len())
}

/// A place, an access to it, and a store to it if there is one.
struct Accumulator {
    place: Place,
    access: Value,
    store: Option<Value>,
}

fn visit(b: &mut Builder, nodes: &mut Vec<Node>, region: Region) {
    let touches = |node: &Node| {
        contains(&b.function, std::slice::from_ref(node), |op| op.region() == Some(region))
    };
    let (Some(first), Some(last)) =
        (nodes.iter().position(touches), nodes.iter().rposition(touches))
    else {
        return;
    };
    if !replace(b, nodes, first..last + 1, region) {
        for index in (first..=last).rev() {
            if !replace(b, nodes, index..index + 1, region) {
                for body in nodes[index].bodies_mut() {
                    visit(b, &mut body.nodes, region);
                }
            }
        }
    }
}

fn replace(
    b: &mut Builder,
    nodes: &mut Vec<Node>,
    run: std::ops::Range<usize>,
    region: Region,
) -> bool {
    let Some(elements) = elements(&b.function, &nodes[run.clone()], region) else { return false };
    let name = b.function.regions[region].name.clone();
    let private = b.region(name, RegionKind::Private { bytes: 4 * elements.len() as u32 });
    let [loads, stores] = [false, true].map(|is_store| {
        b.body(|b| {
            for (index, element) in (0..).zip(&elements) {
                if let Some(access) = if is_store { element.store } else { Some(element.access) } {
                    let own = b.int(4 * index);
                    transfer(b, element.place, access, (private, own), is_store);
                }
            }
            Vec::new()
        })
    });
    for_each_inst(&nodes[run.clone()], |value| {
        let place = Place::of(&b.function, value);
        let is_here = |element: &Accumulator| {
            place.and_then(|place| element.place.distance_to(place)) == Some(0)
        };
        if let Some(index) = elements.iter().position(is_here) {
            let offset = b.int(4 * index as i32);
            let data = &mut b.function.values[value];
            (data.op, data.args[0]) = (data.op.in_region(private), offset);
        }
    });
    nodes.splice(run.end..run.end, stores.nodes);
    nodes.splice(run.start..run.start, loads.nodes);
    true
}

/// Copies an element into its private word, or back, in the manner of one of its accesses.
fn transfer(
    b: &mut Builder,
    place: Place,
    model: Value,
    (private, own): (Region, Value),
    back: bool,
) {
    let data = &b.function[model];
    let ty = data.args.get(1).map_or(data.ty, |&stored| b.ty(stored));
    b.span = data.span;
    let access = Access::unsigned(place.bytes);
    let mut offset = b.int(place.constant);
    for part in place.launch.map(|launch| b.launch(launch)).into_iter().chain(place.base) {
        offset = b.op(ScalarOp::Add, &[part, offset]);
    }
    let mut ends = [(place.region, offset), (private, own)]
        .map(|(region, offset)| (Memory { region: Some(region), access }, offset));
    ends.rotate_left(back.into());
    let value = b.inst(Op::Load(ends[0].0), ty, &[ends[0].1]);
    b.inst(Op::Store(ends[1].0), Type::VOID, &[ends[1].1, value]);
}

/// The elements that some nodes access, if they qualify and a store is nested in them.
fn elements(function: &Function, nodes: &[Node], region: Region) -> Option<Vec<Accumulator>> {
    let stores_here = |op: Op| matches!(op, Op::Store(_)) && op.region() == Some(region);
    nodes
        .iter()
        .flat_map(Node::bodies)
        .find(|body| contains(function, &body.nodes, stores_here))?;
    let mut insts = Vec::new();
    for_each_inst(nodes, |value| insts.push(value));
    let mut elements: Vec<Accumulator> = Vec::new();
    for value in insts {
        let op = function[value].op;
        if op.has_effect() && !matches!(op, Op::Store(_)) {
            return None;
        }
        let Some(place) = Place::of(function, value).filter(|place| place.region == region) else {
            continue;
        };
        let mut same = None;
        for (index, element) in elements.iter().enumerate() {
            let distance = i64::from(element.place.distance_to(place)?);
            if distance == 0 && element.place.bytes == place.bytes {
                same = Some(index);
            } else if (1 - i64::from(place.bytes)..element.place.bytes.into()).contains(&distance) {
                return None;
            }
        }
        let store = op.has_effect().then_some(value);
        match same {
            Some(index) => elements[index].store = store.or(elements[index].store),
            None if elements.len() < MAX_PLACES => {
                elements.push(Accumulator { place, access: value, store })
            }
            None => return None,
        }
    }
    let mut is_computed_here = false;
    for_each_node(nodes, &mut |node| {
        is_computed_here |= node.defined().any(|value| Some(value) == elements[0].place.base);
    });
    let is_sure = |element: &Accumulator| {
        element.store.is_none() || surely_stores(function, nodes, element.place)
    };
    (!is_computed_here && elements.iter().all(is_sure)).then_some(elements)
}

/// Writing an element back is safe only if the item writes it anyway: else it may be another's.
fn surely_stores(function: &Function, nodes: &[Node], place: Place) -> bool {
    nodes.iter().any(|node| match *node {
        Node::Inst(value) => {
            function[value].op.has_effect()
                && Place::of(function, value).and_then(|own| own.distance_to(place)) == Some(0)
        }
        _ => node.bodies().all(|body| surely_stores(function, &body.nodes, place)),
    })
}
