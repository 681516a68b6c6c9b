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

use super::super::emit::Emit;
use crate::analysis::affine::Affines;
use crate::analysis::uses::contains;
use crate::ir::ScalarOp::{Add, And, BytesMin, Or, RotateRight, Shl};
use crate::ir::polynomial::split_constant;
use crate::ir::words::{WORD_BYTES, extract};
use crate::ir::{Builder, Function, Node, Op, Rewrite, Rewriter, Type, Value, rewrite};

/// `None` if there are no elements.
pub fn lower_elements(function: &Function, merges: bool) -> Option<Function> {
    contains(function, function.nodes(), |op| matches!(op, Op::Element(_))).then_some(())?;
    let mut pass = Elements { spans: Vec::new(), places: SecondaryMap::new() };
    if merges {
        pass.survey(&mut Affines::new(function), function.nodes());
    }
    Some(rewrite(function, &mut pass))
}

struct Elements {
    spans: Vec<Span>,
    /// For the fetch of an element that shares: its span, and how many bytes into that it lies.
    places: SecondaryMap<Value, Option<(usize, u32)>>,
}

/// Elements that lie close together, and what has been computed for them so far.
struct Span {
    fetch: Op,
    /// Where the last element starts.
    last: u32,
    /// Its address, the place of that in a word, and masks of the bytes from there on and before.
    start: Option<[Value; 4]>,
    fetched: BTreeMap<u32, Value>,
    joined: BTreeMap<u32, Value>,
}

impl Elements {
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
                Op::Fetch => _ = epochs.insert(value, (run, None)),
                Op::OrderedFetch => _ = epochs.insert(value, (run, Some(effects))),
                Op::Element(access) => {
                    let (address, fetch) = (function[value].args[0], function[value].args[1]);
                    let Some(&epoch) = epochs.get(&fetch) else { continue };
                    let form = affines.of(address);
                    let (addend, offset) = split_constant(&function.expressions, form.constant);
                    let family = (epoch, access.bytes(Type::I32), form.terms, addend);
                    families.entry(family).or_default().push((offset, fetch));
                }
                op => effects += u32::from(op.has_effect()),
            }
        }
        for mut members in families.into_values() {
            members.sort();
            for close in members.chunk_by(|a, b| b.0.abs_diff(a.0) <= WORD_BYTES) {
                let (first, last) = (close[0].0, close[close.len() - 1].0.abs_diff(close[0].0));
                if (last.div_ceil(WORD_BYTES) as usize + 1) < close.len() {
                    for &(offset, fetch) in close {
                        self.places[fetch] = Some((self.spans.len(), offset.abs_diff(first)));
                    }
                    let fetch = function[close[0].1].op;
                    let (fetched, joined) = Default::default();
                    self.spans.push(Span { fetch, last, start: None, fetched, joined });
                }
            }
        }
    }
}

impl Rewrite for Elements {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (data, args, b) = (&rewriter.old[value], rewriter.args(value), &mut rewriter.new);
        match (data.op, self.places[value]) {
            (_, Some((span, offset))) => self.spans[span].word(b, args[0], offset),
            (Op::Element(access), _) => {
                let place = self.places[data.args[1]].map(|place| b.int(place.1 as i32));
                extract(b, args[1], place.unwrap_or(args[0]), access)
            }
            _ => b.inst(data.op, data.ty, &args),
        }
    }
}

impl Span {
    /// The word that would hold the element at `address` if the span started on a word.
    fn word(&mut self, b: &mut Builder, address: Value, offset: u32) -> Value {
        let [start, shift, upper, lower] = *self.start.get_or_insert_with(|| {
            let start = b.emit(Add, address, offset.wrapping_neg());
            let shift = b.emit(Shl, start, u8::BITS.ilog2());
            let upper = b.emit(Shl, -1, shift);
            [start, shift, upper, b.not(upper)]
        });
        let first = offset - offset % WORD_BYTES;
        if let Some(&known) = self.joined.get(&first) {
            return known;
        }
        let [mut word, next] = [first, self.last.min(first + WORD_BYTES)].map(|offset| {
            *self.fetched.entry(offset).or_insert_with(|| {
                let address = b.emit(Add, start, offset);
                b.inst(self.fetch, Type::I32, &[address])
            })
        });
        if first < self.last {
            // The mul ALU can mask whole bytes, and is the less busy.
            let mask = if self.fetch == Op::Fetch { BytesMin } else { And };
            let (own, spilled) = (b.emit(mask, word, upper), b.emit(mask, next, lower));
            word = b.emit(Or, own, spilled);
        }
        *self.joined.entry(first).or_insert(b.emit(RotateRight, word, shift))
    }
}
