//! `promote`: keeps private memory in SSA values, one for each word.
//!
//! ```text
//! store region0[4], x
//! y = load.u8 region0[5]   =>   y = and (ushr x, 8), 255
//! ```
//!
//! At an offset that is not constant, a load is a chain of `select`s over the words that it may
//! read, and a store is a `select` for each word that it may write.
//!
//! Needs and leaves: the structured form, without vectors or `i64`. A region whose address is still
//! taken stays in memory.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::sink_stores::sink_indexed_stores;
use crate::analysis::ranges::Ranges;
use crate::analysis::uses::for_each_inst;
use crate::ir::ScalarOp::{And, Eq};
use crate::ir::words::{extract, insert, merge};
use crate::ir::{
    Access, Body, Builder, Carry, Function, If, Loop, Memory, Op, Region, RegionKind, Rewrite,
    Rewriter, Type, Value, rewrite,
};

/// The most words that an array may have for `select`s to index it.
const MAX_INDEXED_WORDS: usize = 64;

/// Promotes the `wanted` regions that can be, unless there is none.
pub fn promote(
    function: &Function,
    allow_indexing: bool,
    wanted: impl Fn(Region) -> bool,
) -> Option<Function> {
    let words_of = |region: Region| match function.regions[region].kind {
        RegionKind::Private { bytes } if wanted(region) => Some(bytes.div_ceil(4) as usize),
        _ => None,
    };
    function.regions.keys().find_map(words_of)?;
    let insts = function.insts();
    let mut pinned = SecondaryMap::<Region, bool>::new();
    for &value in &insts {
        let data = &function[value];
        match (data.op, data.op.region()) {
            (Op::Address(region), _) | (Op::Atomic(..), Some(region)) => pinned[region] = true,
            (_, Some(region)) if function.constant(data.args[0]).is_none() => {
                pinned[region] |= !allow_indexing || words_of(region) > Some(MAX_INDEXED_WORDS);
            }
            _ => {}
        }
    }
    let is_promoted = |region| !pinned[region] && words_of(region).is_some();
    let sunk = allow_indexing.then(|| sink_indexed_stores(function, is_promoted));
    let function = sunk.as_ref().unwrap_or(function);
    let mut pass = Promoter {
        ranges: if allow_indexing { Ranges::of(function) } else { Ranges::default() },
        words: SecondaryMap::new(),
        types: Vec::new(),
        current: Vec::new(),
    };
    for &value in &insts {
        let data = &function[value];
        let Some(region) = data.op.region().filter(|&region| !pinned[region]) else { continue };
        let Some(count) = words_of(region) else { continue };
        if pass.words[region].is_none() {
            pass.words[region] = Some(pass.types.len()..pass.types.len() + count);
            pass.types.resize(pass.types.len() + count, None);
        }
        let ty = data.args.get(1).map_or(data.ty, |&stored| function.ty(stored));
        for word in pass.touched(function, value) {
            let known = &mut pass.types[word];
            *known = Some(if known.is_none_or(|known| known == ty) { ty } else { Type::I32 });
        }
    }
    pass.current = vec![None; pass.types.len()];
    pass.words.values().any(Option::is_some).then(|| rewrite(function, &mut pass))
}

struct Promoter {
    ranges: Ranges,
    /// The indices of a promoted region's words.
    words: SecondaryMap<Region, Option<Range<usize>>>,
    /// The type of every access to a word if they agree, or else `i32`.
    types: Vec<Option<Type>>,
    current: Vec<Option<Value>>,
}

impl Rewrite for Promoter {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        let (Op::Load(Memory { region: Some(region), access })
        | Op::Store(Memory { region: Some(region), access })) = data.op
        else {
            return rewriter.copy_inst(value);
        };
        let Some(Range { start, .. }) = self.words[region] else {
            return rewriter.copy_inst(value);
        };
        let (args, touched) = (rewriter.args(value), self.touched(rewriter.old, value));
        let b = &mut rewriter.new;
        let is_fixed = b.function.constant(args[0]).is_some();
        let is_at = |b: &mut Builder, word: usize| {
            let aligned =
                if access == Access::Full { args[0] } else { b.op_with(And, args[0], !3) };
            b.op_with(Eq, aligned, 4 * (word - start) as i64)
        };
        let Some(&stored) = args.get(1) else {
            let mut loaded = None;
            for word in touched {
                let own = self.word(b, word);
                let own = convert(b, own, data.ty);
                loaded = Some(loaded.map_or(own, |other| {
                    let is_here = is_at(b, word);
                    b.select(is_here, own, other)
                }));
            }
            let loaded = loaded.unwrap_or_else(|| b.constant(data.ty, 0));
            return extract(b, loaded, args[0], access);
        };
        for word in touched {
            let old = self.word(b, word);
            let mut new = stored_in(b, old, stored, args[0], access);
            if !is_fixed {
                let is_here = is_at(b, word);
                new = b.select(is_here, new, old);
            }
            self.current[word] = Some(new);
        }
        stored
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        self.carry_through_if(rewriter, branch)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        self.carry_through_loop(rewriter, repeat)
    }
}

impl Promoter {
    /// The promoted words that an access may touch.
    fn touched(&self, function: &Function, access: Value) -> Range<usize> {
        let data = &function[access];
        let Some(words) = data.op.region().and_then(|region| self.words[region].clone()) else {
            return 0..0;
        };
        let (low, high) = match function.constant(data.args[0]) {
            Some(bits) => (bits as i32, bits as i32),
            None => (self.ranges[data.args[0]].min, self.ranges[data.args[0]].max),
        };
        let clamped = |word: i32| (words.start + word.max(0) as usize).min(words.end);
        clamped(low >> 2)..clamped((high >> 2) + 1)
    }

    fn word(&self, b: &mut Builder, word: usize) -> Value {
        self.current[word].unwrap_or_else(|| b.undefined(self.types[word].unwrap_or(Type::I32)))
    }
}

impl Carry for Promoter {
    type Slot = usize;

    fn read(&self, rewriter: &mut Rewriter, word: usize) -> Value {
        self.word(&mut rewriter.new, word)
    }

    fn write(&mut self, word: usize, value: Value) {
        self.current[word] = Some(value);
    }

    fn written_in(&self, function: &Function, bodies: &[&Body]) -> Vec<usize> {
        let mut words = Vec::new();
        for body in bodies {
            for_each_inst(&body.nodes, |value| {
                if matches!(function[value].op, Op::Store(_)) {
                    words.extend(self.touched(function, value));
                }
            });
        }
        words.sort();
        words.dedup();
        words
    }
}

/// The word `old` after a store to it.
fn stored_in(b: &mut Builder, old: Value, value: Value, offset: Value, access: Access) -> Value {
    if access == Access::Full {
        return convert(b, value, b.ty(old));
    }
    let (bits, field) = insert(b, value, offset, access.bytes(Type::I32));
    merge(b, field, bits, old)
}

/// The same word as another type.
fn convert(b: &mut Builder, value: Value, to: Type) -> Value {
    match (b.ty(value), to) {
        (from, to) if from == to => value,
        (Type::PTR, _) => {
            let word = b.inst(Op::PointerToInt, Type::I32, &[value]);
            b.bitcast(to.scalar, word)
        }
        (_, Type::PTR) => {
            let word = b.bitcast(Type::I32.scalar, value);
            b.inst(Op::IntToPointer, to, &[word])
        }
        _ => b.bitcast(to.scalar, value),
    }
}
