//! Turns loads into the clamped fetches that Linux accepts.
//!
//! A fetch is `max`, `min` and `add`, and fetches with one offset and one limit share the first
//! two. So launch-time addends go into the base wherever that cannot change what a load in range reads:
//!
//! ```text
//! a = load.x i - 4      a = fetch.x i - 4, limit, 0
//! b = load.y i + 4  =>  b = fetch.y i - 4, limit, 8       if the launch proves both in range
//! ```
//!
//! Needs: no stores. Leaves: no loads and no coordinates, but [`Op::Element`]. Source `k` is region `k`. A load out of
//! range still reads inside its own region, not just inside its buffer object.

mod shared;

use cranelift_entity::{EntityRef, SecondaryMap};

use self::shared::SharedClamp;
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::ranges::Ranges;
use crate::binary::drm::Given;
use crate::ir::words::{WORD_BYTES, are_whole, extract, last_offset};
use crate::ir::{
    Access, Builder, Expr, Function, Lane, Op, Region, RegionKind, Rewrite, Rewriter, Scalar,
    ScalarOp, Type, Value, polynomial,
};

/// What the lowering may add to the function's assumptions.
#[derive(Clone, Copy)]
pub struct LoadAssumptions {
    /// That narrow buffers start and end at word boundaries.
    pub whole_words: bool,
    /// That the rows of those do too.
    pub whole_rows: bool,
    /// That the loads which every item makes are in range.
    pub in_range: bool,
}

/// Says whether it assumed whole rows.
pub fn lower_loads(function: &mut Function, may_assume: LoadAssumptions) -> bool {
    let mut pass = Loads {
        may_assume,
        ranges: Ranges::of(function),
        affines: Affines::new(function),
        shared: SecondaryMap::new(),
        has_guessed: false,
    };
    let mut rewriter = Rewriter::new(function);
    if may_assume.in_range {
        pass.share_clamps(&mut rewriter.new.function);
    }
    rewriter.nodes(&mut pass, function.nodes());
    let has_guessed = pass.has_guessed;
    *function = rewriter.new.finish();
    has_guessed
}

struct Loads<'a> {
    may_assume: LoadAssumptions,
    ranges: Ranges,
    affines: Affines<'a>,
    shared: SecondaryMap<Value, Option<SharedClamp>>,
    has_guessed: bool,
}

impl Rewrite for Loads<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        let (region, access) = match data.op {
            Op::Lane(Lane::Coordinate) => return rewriter.value(data.args[0]),
            Op::Load(memory) => (memory.region.expect("pointers are resolved"), memory.access),
            _ => return rewriter.copy_inst(value),
        };
        if rewriter.old.is_private(region) {
            // Its stores have been forwarded, and it starts undefined.
            return rewriter.new.constant(data.ty, 0);
        }
        if access == Access::Full {
            let word = self.word(rewriter, value, region, 0);
            return rewriter.new.bitcast(data.ty.scalar, word);
        }
        let byte = self.byte_in_word(&mut rewriter.new.function, value, region);
        let Some(byte) = byte else {
            let (word, address) =
                self.word_of_any_byte(rewriter, value, region, access.bytes(Type::I32));
            return rewriter.new.inst(Op::Element(access), Type::I32, &[address, word]);
        };
        let (word, address) = (self.word(rewriter, value, region, byte), rewriter.new.int(byte));
        extract(&mut rewriter.new, word, address, access)
    }
}

impl Loads<'_> {
    /// A constant table is padded to whole words.
    fn length(&self, region: Region) -> Expr {
        let function = self.affines.function;
        match &function.regions[region].kind {
            RegionKind::Constant(bytes) => {
                function.expressions.int(bytes.len().next_multiple_of(4) as i32)
            }
            _ => function.region_length(region),
        }
    }

    /// The word that starts `back` bytes before a load's address.
    fn word(&mut self, rewriter: &mut Rewriter, load: Value, region: Region, back: i32) -> Value {
        let old = rewriter.old;
        if let Some(SharedClamp { leader, shift, limit, base }) = self.shared[load] {
            let (leader, shift) = (rewriter.value(leader), rewriter.new.launch(shift));
            let offset = rewriter.new.add(leader, shift);
            return fetch(&mut rewriter.new, region, offset, limit, base);
        }
        let address = old[load].args[0];
        let (moving, addend) = match (old[address].op, &old[address].args[..]) {
            (Op::Scalar(ScalarOp::Add), &[a, b]) => {
                old.constant(b).map_or((address, 0), |bits| (a, bits as i32))
            }
            _ => (address, 0),
        };
        let (addend, range) = (addend.wrapping_sub(back), self.ranges[moving]);
        let (mut offset, b) = (rewriter.value(moving), &mut rewriter.new);
        let e = &b.function.expressions;
        // If the sum is in range, so is the part that moves: it is not negative, or is too coarse.
        let is_coarse = i64::from(addend) < 1 << range.low_zeros().min(30);
        let folded = if addend > 0 && (range.is_non_negative() || is_coarse) { addend } else { 0 };
        let last = last_offset(e, self.length(region), WORD_BYTES);
        let base = e.calc(ScalarOp::SMin, last, folded);
        let base = if folded == 0 { e.int(0) } else { base };
        let limit = e.calc(ScalarOp::Sub, last, base);
        if addend != folded {
            offset = b.op_with(ScalarOp::Add, offset, addend.into());
        }
        fetch(b, region, offset, limit, base)
    }

    /// Which byte of its word a narrow load starts at, if all items agree on that.
    fn byte_in_word(&mut self, new: &mut Function, load: Value, region: Region) -> Option<i32> {
        if !self.may_assume.whole_words {
            return None;
        }
        self.assume_whole_words(new, region);
        let address = self.affines.function[load].args[0];
        if let Some(byte) = self.ranges[address].byte_in_word() {
            return Some(byte as i32);
        }
        let e = &new.expressions;
        let form = self.affines.of(address);
        let (launch, constant) = polynomial::split_constant(e, form.constant);
        let moving = form
            .terms
            .iter()
            .filter(|term| !matches!(term.0, Atom::Opaque(v) if self.ranges[v].low_zeros() >= 2));
        let parts: Vec<_> = moving.map(|term| term.1).chain(launch).collect();
        // A row's pitch is worth assuming only beside a step that is surely whole words.
        let constants: Vec<u64> = form.terms.iter().filter_map(|term| e.constant(term.1)).collect();
        let is_aligned = e.all(parts.into_iter().map(|part| polynomial::is_multiple(e, part, 4)));
        match e.constant(is_aligned) {
            Some(0) => return None,
            Some(_) => {}
            None if constants.is_empty() || !self.may_assume.whole_rows => return None,
            None => {
                self.has_guessed = true;
                new.assume(is_aligned);
            }
        }
        Some(constant & 3)
    }

    fn assume_whole_words(&self, new: &mut Function, region: Region) {
        let skew = self.affines.function.region_misalignment(region);
        new.assume_all(are_whole(&new.expressions, skew, self.length(region)));
    }

    /// The word that holds a narrow load's bytes, and an address that says where in it they are.
    fn word_of_any_byte(
        &mut self,
        rewriter: &mut Rewriter,
        load: Value,
        region: Region,
        bytes: u32,
    ) -> (Value, Value) {
        let address = rewriter.value(rewriter.old[load].args[0]);
        let b = &mut rewriter.new;
        let e = &b.function.expressions;
        let (mut last, zero) = (last_offset(e, self.length(region), bytes), e.int(0));
        let mut address = address;
        if !self.may_assume.whole_words {
            // The fetch's own clamp would let it pick a byte of a neighbouring view.
            let skew = rewriter.old.region_misalignment(region);
            let (end, start) = (b.launch(last), b.launch(skew));
            address = b.op_with(ScalarOp::SMax, address, 0);
            address = b.op(ScalarOp::SMin, &[address, end]);
            address = b.add(address, start);
            last = b.function.expressions.calc(ScalarOp::Add, last, skew);
        }
        let limit = b.function.expressions.calc(ScalarOp::And, last, -4);
        (fetch(b, region, address, limit, zero), address)
    }
}

fn fetch(b: &mut Builder, region: Region, offset: Value, limit: Expr, base: Expr) -> Value {
    let e = &b.function.expressions;
    let start = e.input(Given::SourceOffset.input(region.index()));
    let base = e.calc(ScalarOp::Add, start, base);
    let (limit, base) = (b.launch(limit), b.launch(base));
    b.inst(Op::ClampedFetch(region.index() as u16), Type::of(Scalar::I32), &[offset, limit, base])
}
