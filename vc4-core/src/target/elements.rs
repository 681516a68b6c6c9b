//! Takes narrow elements out of the words that hold them, and lets neighbours share their fetches.
//!
//! ```text
//! a = element p, fetch p                  w = the four bytes from p on, out of fetch p and fetch p + 3
//! ...                               =>    a = and w, 255
//! d = element p + 3, fetch p + 3          d = ushr w, 24
//! ```
//!
//! That asks nothing of `p`, so rows of any width and pixels of three bytes gain alike. Every word
//! that is fetched holds one of the elements, so it is as valid as theirs.
//!
//! Needs: the structured form. Leaves: no [`Op::Element`].

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use crate::analysis::affine::Affines;
use crate::analysis::uses::contains;
use crate::ir::ScalarOp::{Add, And, BytesMin, Or, RotateRight, Shl};
use crate::ir::polynomial::split_constant;
use crate::ir::words::{WORD_BYTES, extract, stretches};
use crate::ir::{Builder, Function, Node, Op, Rewrite, Rewriter, Type, Value, rewrite};

/// `None` if there are no elements.
pub fn lower_elements(function: &Function, merges: bool) -> Option<Function> {
    contains(function, function.nodes(), |op| matches!(op, Op::Element(_))).then_some(())?;
    let mut pass = ElementLowering { stretches: Vec::new(), places: SecondaryMap::new() };
    if merges {
        pass.survey(&mut Affines::new(function), function.nodes());
    }
    Some(rewrite(function, &mut pass))
}

struct ElementLowering {
    stretches: Vec<Stretch>,
    /// For the fetch of an element that shares: its stretch, and how many bytes into that it lies.
    places: SecondaryMap<Value, Option<(usize, u32)>>,
}

/// Elements that lie close together, and what has been computed for them so far.
struct Stretch {
    /// Where the last element starts.
    last: u32,
    /// Its address, the place of that in a word, and masks of the bytes from there on and before.
    start: Option<[Value; 4]>,
    fetched: BTreeMap<u32, Value>,
    joined: BTreeMap<u32, Value>,
}

impl ElementLowering {
    fn survey(&mut self, affines: &mut Affines, nodes: &[Node]) {
        let function = affines.function;
        let mut families: BTreeMap<_, Vec<(i32, Value)>> = BTreeMap::new();
        // A fetch is never moved past control flow, nor an ordered one past an effect.
        let (mut run, mut effects, mut epochs) = (0, 0, BTreeMap::new());
        for node in nodes {
            node.bodies().for_each(|body| self.survey(affines, &body.nodes));
            let &Node::Inst(value) = node else {
                run += 1;
                continue;
            };
            match function[value].op {
                Op::Fetch | Op::ClampedFetch(_) => _ = epochs.insert(value, (run, None)),
                Op::OrderedFetch => _ = epochs.insert(value, (run, Some(effects))),
                Op::Element(access) => {
                    let (address, fetch) = (function[value].args[0], function[value].args[1]);
                    let Some(&epoch) = epochs.get(&fetch) else { continue };
                    let form = affines.of(address);
                    let (addend, offset) = split_constant(&function.expressions, form.constant);
                    let bounds =
                        function[fetch].args[1..].iter().map(|&it| function.expression(it));
                    let source = match function[fetch].op {
                        Op::ClampedFetch(source) => Some((source, bounds.collect::<Vec<_>>())),
                        _ => None,
                    };
                    let family = (epoch, source, access.bytes(Type::I32), form.terms, addend);
                    families.entry(family).or_default().push((offset, fetch));
                }
                op => effects += u32::from(op.has_effect()),
            }
        }
        for mut members in families.into_values() {
            members.sort();
            for (close, words) in stretches(&members, |member| member.0.cast_unsigned()) {
                let (first, last) = (close[0].0, close[close.len() - 1].0.abs_diff(close[0].0));
                if words.is_some() {
                    for &(offset, fetch) in close {
                        self.places[fetch] = Some((self.stretches.len(), offset.abs_diff(first)));
                    }
                    let (fetched, joined) = Default::default();
                    self.stretches.push(Stretch { last, start: None, fetched, joined });
                }
            }
        }
    }
}

impl Rewrite for ElementLowering {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (data, args) = (&rewriter.old[value], rewriter.args(value));
        let b = &mut rewriter.new;
        match (data.op, self.places[value]) {
            (_, Some((stretch, offset))) => self.stretches[stretch].word(b, data.op, &args, offset),
            (Op::Element(access), _) => {
                let place = self.places[data.args[1]].map(|place| b.int(place.1 as i32));
                extract(b, args[1], place.unwrap_or(args[0]), access)
            }
            _ => b.inst(data.op, data.ty, &args),
        }
    }
}

impl Stretch {
    /// The word that would hold the element of this fetch if the stretch started on a word.
    fn word(&mut self, b: &mut Builder, fetch: Op, args: &[Value], offset: u32) -> Value {
        let [start, shift, upper, lower] = *self.start.get_or_insert_with(|| {
            let start = b.op_with(Add, args[0], -i64::from(offset));
            let shift = b.op_with(Shl, start, u8::BITS.ilog2().into());
            let ones = b.int(-1);
            let upper = b.op(Shl, &[ones, shift]);
            [start, shift, upper, b.not(upper)]
        });
        let first = offset - offset % WORD_BYTES;
        if let Some(&known) = self.joined.get(&first) {
            return known;
        }
        let [mut word, next] = [first, self.last.min(first + WORD_BYTES)].map(|offset| {
            *self.fetched.entry(offset).or_insert_with(|| {
                let address = b.op_with(Add, start, offset.into());
                b.inst(fetch, Type::I32, &[&[address], &args[1..]].concat())
            })
        });
        if first < self.last {
            // The mul ALU can mask whole bytes, and is the less busy.
            let mask = if fetch == Op::OrderedFetch { And } else { BytesMin };
            let (own, spilled) = (b.op(mask, &[word, upper]), b.op(mask, &[next, lower]));
            word = b.op(Or, &[own, spilled]);
        }
        *self.joined.entry(first).or_insert(b.op(RotateRight, &[word, shift]))
    }
}
