//! `share-in-quads`: where a quad's lanes all want the same four words, each lane loads one of them.
//!
//! ```text
//! a = load p; b = load p + n; ...    =>    w = load p + n * (lane % 4)
//!                                          a = from_quad w, 0; b = from_quad w, 1; ...
//! ```
//!
//! A load takes a TMU for as long as eight instructions, and passing a word round takes one.
//!
//! Needs: a structured shader, with its loops unrolled.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::affine::Affines;
use crate::analysis::sites::{Site, sites};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::all_operands;
use crate::cost::shader::QUAD;
use crate::ir::words::{WORD_BYTES, from_word};
use crate::ir::{
    Expr, Function, Lane, Node, Op, Rewrite, Rewriter, ScalarOp, Type, Value, polynomial,
};

/// Beyond this many loads from one row, only those of neighbouring words are grouped.
const MAX_SEARCHED: usize = 48;

/// One of four loads whose addresses step evenly.
#[derive(Clone, Copy)]
struct QuadLoad {
    /// The load that comes first in the code.
    leader: Value,
    lane: u32,
    step: Expr,
}

/// `None` if no loads can be shared.
pub fn opt_share_in_quads(shader: &Function) -> Option<Function> {
    let members = find(shader);
    members.values().flatten().next()?;
    let mut rewriter = Rewriter::new(shader);
    let b = &mut rewriter.new;
    let (index, ends) = (b.lane(Lane::Index, &[]), [0, QUAD as i32 - 1].map(|end| b.int(end)));
    let lane = b.and(index, ends[1]);
    let lane = b.lane(Lane::Coordinate, &[lane, ends[0], ends[1]]);
    rewriter.nodes(&mut Sharing { members, lane, words: SecondaryMap::new() }, shader.nodes());
    let mut shared = rewriter.new.finish();
    let mut nodes = std::mem::take(shared.nodes_mut());
    pass_round_late(&shared, &mut nodes);
    *shared.nodes_mut() = nodes;
    Some(shared)
}

fn find(shader: &Function) -> SecondaryMap<Value, Option<QuadLoad>> {
    let (sites, mut affines) = (sites(shader), Affines::new(shader));
    let (in_batches, in_quads) = (Uniformity::of(shader), Uniformity::in_quads(shader));
    // A lane that is masked off may have stale values, unless they are the same throughout the batch.
    let can_share = |site: &&Site| {
        site.bytes == WORD_BYTES
            && !shader.is_private(site.region)
            && (in_batches.is_uniform(site.address)
                || site.conditions().chain([site.address]).all(|it| in_quads.is_uniform(it)))
    };
    let mut rows: Vec<(&Site, _, BTreeMap<Expr, &Site>)> = Vec::new();
    for site in sites.iter().filter(can_share) {
        let form = affines.of(site.address);
        let is_its = |(first, terms, _): &(&Site, _, _)| {
            first.region == site.region && first.path == site.path && *terms == form.terms
        };
        let at = rows.iter().position(is_its).unwrap_or_else(|| {
            rows.push((site, form.terms.clone(), BTreeMap::new()));
            rows.len() - 1
        });
        rows[at].2.entry(form.constant).or_insert(site);
    }

    // Neighbouring words come first, since they lie in one cache line.
    let (e, mut members) = (&shader.expressions, SecondaryMap::new());
    for (_, _, mut row) in rows {
        let mut starts: Vec<_> = row.iter().map(|(&start, site)| (site.number, start)).collect();
        starts.sort();
        let starts: Vec<_> = starts.into_iter().map(|(_, start)| start).collect();
        let mut take = |row: &mut BTreeMap<Expr, &Site>, start: Expr, step: Expr| {
            let place = |lane| polynomial::add(e, start, polynomial::mul(e, step, lane));
            let four: Vec<_> = (0..QUAD).map(place).take_while(|it| row.contains_key(it)).collect();
            if four.len() == QUAD as usize {
                let sites: Vec<_> = four.iter().filter_map(|place| row.remove(place)).collect();
                let leader = sites.iter().min_by_key(|site| site.number).expect("four").value;
                for (lane, site) in (0..).zip(sites) {
                    members[site.value] = Some(QuadLoad { leader, lane, step });
                }
            }
        };
        starts.iter().for_each(|&start| take(&mut row, start, e.int(WORD_BYTES as i32)));
        let left: Vec<_> = starts.into_iter().filter(|start| row.contains_key(start)).collect();
        for (at, &start) in left.iter().enumerate().filter(|_| left.len() <= MAX_SEARCHED) {
            for &next in &left[at + 1..] {
                if row.contains_key(&start) && row.contains_key(&next) {
                    take(&mut row, start, polynomial::sub(e, next, start));
                }
            }
        }
    }
    members
}

struct Sharing {
    members: SecondaryMap<Value, Option<QuadLoad>>,
    /// A lane's place in its quad.
    lane: Value,
    /// What each leader has loaded.
    words: SecondaryMap<Value, Option<Value>>,
}

impl Rewrite for Sharing {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let Some(QuadLoad { leader, lane, step }) = self.members[value] else {
            return rewriter.copy_inst(value);
        };
        let (data, own) = (&rewriter.old[value], rewriter.args(value)[0]);
        let b = &mut rewriter.new;
        let word = *self.words[leader].get_or_insert_with(|| {
            let back = b.launch(polynomial::mul(b.cpu(), step, -(lane as i32)));
            let (first, step) = (b.op(ScalarOp::Add, &[own, back]), b.launch(step));
            let address = b.scaled(self.lane, step, first);
            b.inst(data.op, Type::I32, &[address])
        });
        let lane = b.int(lane as i32);
        let passed = b.lane(Lane::FromQuad, &[word, lane]);
        from_word(b, passed, data.ty)
    }
}

/// Puts off passing a word round until it is used, because only one register can receive it.
fn pass_round_late(function: &Function, nodes: &mut Vec<Node>) {
    fn release(
        function: &Function,
        value: Value,
        waiting: &mut EntitySet<Value>,
        to: &mut Vec<Node>,
    ) {
        if waiting.remove(value) {
            release(function, function[value].args[0], waiting, to);
            to.push(Node::Inst(value));
        }
    }
    let (mut waiting, mut all) = (EntitySet::new(), Vec::new());
    for mut node in std::mem::take(nodes) {
        if let Node::Inst(value) = node {
            let (op, source) = (function[value].op, function[value].args.first());
            let is_cast = op == Op::Scalar(ScalarOp::Bitcast);
            if op == Op::Lane(Lane::FromQuad) || is_cast && waiting.contains(*source.expect("one"))
            {
                waiting.insert(value);
                all.push(value);
                continue;
            }
        }
        node.bodies_mut().for_each(|body| pass_round_late(function, &mut body.nodes));
        for operand in all_operands(function, &node) {
            release(function, operand, &mut waiting, nodes);
        }
        nodes.push(node);
    }
    all.into_iter().for_each(|value| release(function, value, &mut waiting, nodes));
}
