//! Reads neighbouring words at a uniform address through the uniform stream, not a TMU.
//!
//! ```text
//! a = fetch p                     unif_addr = p
//! b = fetch p + 4        =>       a = unif
//!                                 b = unif
//! ```
//!
//! A TMU spends as long on one word for all lanes as on 16 different ones, and is the bottleneck of
//! most loops. The stream costs three instructions to aim, and then gives an operand for nothing.
//! Each word is read as late as it can be, so that `forward` can fold the read into its user.

use std::collections::BTreeMap;

use super::{Selector, Template};
use crate::backend::machine::{Dest, Opcode, Operand, StreamWord};
use crate::ir::{Expr, ExprNode, Op, ScalarOp, Value};
use crate::isa::{AddOp, Space, WriteAddress};

const WORD_BYTES: i64 = 4;
/// Fewer words than this are as cheap through a TMU, which hides their latency too.
const FEWEST_WORDS: usize = 3;
/// Reading and dropping up to this many words is no dearer than aiming the stream again.
const LONGEST_GAP: i64 = 2;

/// The stretches of a run.
#[derive(Default)]
pub(super) struct Stretches {
    /// Each is its fetches by rising address, with their byte offsets.
    all: Vec<Vec<(i64, Value)>>,
    of_fetch: BTreeMap<Value, usize>,
    /// The one that the stream is in, and how many of its fetches are read.
    open: Option<(usize, usize)>,
}

impl Stretches {
    pub(super) fn contains(&self, fetch: Value) -> bool {
        self.of_fetch.contains_key(&fetch)
    }
}

impl Selector<'_> {
    pub(super) fn plan_stretches(&mut self, fetches: &[Value]) {
        let mut by_base: BTreeMap<_, Vec<(i64, Value)>> = BTreeMap::new();
        for &fetch in fetches {
            let is_used = self.uses.get(fetch).count > 0;
            if self.function[fetch].op == Op::Fetch && self.uniformity.is_uniform(fetch) && is_used
            {
                let (base, addend) = self.address_parts(fetch);
                let (launch, offset) = addend.map_or((None, 0), |addend| self.addend_parts(addend));
                by_base.entry((base, launch)).or_default().push((offset, fetch));
            }
        }
        let stretches = &mut self.run.stretches;
        for mut neighbours in by_base.into_values() {
            neighbours.sort();
            let follows = |(one, _): &(i64, Value), (next, _): &(i64, Value)| {
                (next - one) % WORD_BYTES == 0
                    && (1..=1 + LONGEST_GAP).contains(&((next - one) / WORD_BYTES))
            };
            for stretch in
                neighbours.chunk_by(follows).filter(|stretch| stretch.len() >= FEWEST_WORDS)
            {
                stretches
                    .of_fetch
                    .extend(stretch.iter().map(|&(_, fetch)| (fetch, stretches.all.len())));
                stretches.all.push(stretch.to_vec());
            }
        }
    }

    /// A fetch's address, as a value plus a floating one.
    fn address_parts(&self, fetch: Value) -> (Option<Value>, Option<Value>) {
        let address = self.arg(fetch, 0);
        match self.function[address].op {
            op if op.floats() => (None, Some(address)),
            Op::Scalar(ScalarOp::Add) if self.function[self.arg(address, 1)].op.floats() => {
                (Some(self.arg(address, 0)), Some(self.arg(address, 1)))
            }
            _ => (Some(address), None),
        }
    }

    /// A floating value, as multiples of launch expressions plus a constant.
    fn addend_parts(&self, addend: Value) -> (Option<BTreeMap<Expr, i32>>, i64) {
        const MOST_STEPS: usize = 64;
        let Op::Launch(sum) = self.function[addend].op else {
            return (None, self.word(addend).map_or(0, |word| (word as i32).into()));
        };
        let expressions = &self.function.expressions;
        let (mut terms, mut constant) = (BTreeMap::<Expr, i32>::new(), 0i32);
        let (mut pending, mut steps) = (vec![(sum, 1i32)], 0..MOST_STEPS);
        while let Some((expr, factor)) = pending.pop() {
            let operation = match &expressions[expr] {
                ExprNode::Constant { bits, .. } => {
                    constant = constant.wrapping_add(factor.wrapping_mul(*bits as i32));
                    continue;
                }
                ExprNode::Op { op, args, .. } if args.len() == 2 && steps.next().is_some() => {
                    Some((*op, args[0], args[1], expressions.constant(args[1])))
                }
                _ => None,
            };
            match operation {
                Some((ScalarOp::Add, a, b, _)) => pending.extend([(a, factor), (b, factor)]),
                Some((ScalarOp::Sub, a, b, _)) => {
                    pending.extend([(a, factor), (b, factor.wrapping_neg())])
                }
                Some((ScalarOp::Mul, a, _, Some(by))) => {
                    pending.push((a, factor.wrapping_mul(by as i32)))
                }
                Some((ScalarOp::Shl, a, _, Some(by))) => {
                    pending.push((a, factor.wrapping_shl(by as u32)))
                }
                _ => {
                    let term = terms.entry(expr).or_default();
                    *term = term.wrapping_add(factor);
                }
            }
        }
        (Some(terms), constant.into())
    }

    /// Reads the stream up to this fetch.
    pub(super) fn stream_up_to(&mut self, fetch: Value) -> Operand {
        let stretch = self.run.stretches.of_fetch[&fetch];
        if self.run.stretches.open.is_none_or(|(open, _)| open != stretch) {
            // The address may itself come from the stream, so it goes first.
            let (base, addend) = self.address_parts(self.run.stretches.all[stretch][0].1);
            let parts: Vec<_> =
                base.into_iter().chain(addend).map(|part| self.operand(part)).collect();
            let address = match parts[..] {
                [base, addend] => Template(Opcode::Add(AddOp::Add), [base, addend]),
                _ => Template::mov(parts[0]),
            };
            while self.read_next().is_some() {}
            self.emit(address, Dest::Port(Some(Space::A), WriteAddress::UNIFORMS_ADDRESS));
            self.run.stretches.open = Some((stretch, 0));
        }
        while self.read_next().is_some_and(|read| read != fetch) {}
        self.operands[fetch].unwrap_or(Operand::None)
    }

    /// Reads the open stretch's next fetch, if it has one.
    fn read_next(&mut self) -> Option<Value> {
        let (stretch, done) = self.run.stretches.open?;
        let members = &self.run.stretches.all[stretch];
        let (offset, fetch) = *members.get(done)?;
        let gap = done.checked_sub(1).map_or(0, |last| (offset - members[last].0) / WORD_BYTES - 1);
        let read = Template::mov(Operand::Uniform(StreamWord::Data));
        for _ in 0..gap {
            self.emit(read, Dest::None);
        }
        self.operands[fetch] = Some(self.emit_to_reg(read));
        self.run.stretches.open = Some((stretch, done + 1));
        Some(fetch)
    }
}
