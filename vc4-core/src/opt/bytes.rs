//! `merge-bytes`: makes word accesses of narrow ones whose place in their word is known.
//!
//! ```text
//! a = load.u8 p; b = load.u8 p + 1     =>   w = load p; a = and w, 255; b = and (ushr w, 8), 255
//! store.u8 q + k, smin (add ak, bk), 255    =>   store q, v8add wa, wb
//! ```
//!
//! Loads go first, and the simplifier shares them. Then stores that fill a word become one, and
//! like operations on its bytes become a `v8` operation.
//!
//! Needs and leaves: the structured form, simplified. A buffer must be known to hold whole words.

use cranelift_entity::SecondaryMap;

use crate::analysis::place::Place;
use crate::analysis::ranges::Ranges;
use crate::ir::ScalarOp::{self, *};
use crate::ir::words::extract;
use crate::ir::{
    Access, Function, Input, Memory, Node, Op, Region, RegionKind, Rewrite, Rewriter, Type, Value,
    rewrite,
};

const BYTE: u64 = 0xff;
/// How many operations deep bytes are packed.
const MAX_DEPTH: u32 = 6;
/// How many words may await their last byte.
const MAX_OPEN_WORDS: usize = 16;

pub fn opt_merge_loads(function: &Function) -> Option<Function> {
    let plan = WordPlan::of(function)?;
    let is_merged = |&value: &Value| plan.merged_load(value).is_some();
    function.insts().iter().any(is_merged).then(|| rewrite(function, &mut MergeLoads(&plan)))
}

pub fn opt_merge_stores(function: &Function) -> Option<Function> {
    let plan = WordPlan::of(function)?;
    (!plan.words.is_empty()).then(|| rewrite(function, &mut MergeStores(&plan)))
}

/// Whether a region starts and ends on a word boundary.
pub fn holds_words(function: &Function, ranges: &Ranges, region: Region) -> bool {
    match &function.regions[region].kind {
        &RegionKind::Param(param) => [Input::Misalignment { param }, function.room(param)]
            .iter()
            .all(|&input| ranges.input(function, input).low_zeros() >= 2),
        RegionKind::Constant(bytes) => bytes.len() % 4 == 0,
        RegionKind::Scratch { .. } | RegionKind::Verdicts | RegionKind::Log(_) => true,
        RegionKind::Local { bytes } | RegionKind::Private { bytes } => bytes % 4 == 0,
    }
}

/// The region of a narrow load or store.
pub fn narrow_region(op: Op) -> Option<Region> {
    match op {
        Op::Load(memory) | Op::Store(memory) if memory.access != Access::Full => memory.region,
        _ => None,
    }
}

struct WordPlan<'a> {
    function: &'a Function,
    ranges: Ranges,
    /// The stores that fill each word, in order, with the byte at which each starts.
    words: Vec<Vec<(u32, Value)>>,
    word_of: SecondaryMap<Value, Option<usize>>,
    /// Whether a narrow store remains, which narrow loads had better go on matching.
    stays_narrow: SecondaryMap<Region, bool>,
}

impl<'a> WordPlan<'a> {
    fn of(function: &'a Function) -> Option<Self> {
        function.values.values().find_map(|data| narrow_region(data.op))?;
        let mut plan = Self {
            function,
            ranges: Ranges::of(function),
            words: Vec::new(),
            word_of: SecondaryMap::new(),
            stays_narrow: SecondaryMap::new(),
        };
        plan.group_stores(function.nodes());
        for value in function.insts() {
            if let Some(region) = narrow_region(function[value].op) {
                plan.stays_narrow[region] |=
                    function[value].op.has_effect() && plan.word_of[value].is_none();
            }
        }
        Some(plan)
    }

    /// Where in its word an unmasked narrow access starts.
    fn byte_in_word(&self, access: Value) -> Option<u32> {
        let data = &self.function[access];
        let region = narrow_region(data.op)?;
        let byte = self.ranges[data.args[0]].byte_in_word()?;
        let bytes = Place::of(self.function, access)?.bytes;
        (byte.is_multiple_of(bytes)
            && data.args.len() == 1 + usize::from(data.op.has_effect())
            && holds_words(self.function, &self.ranges, region))
        .then_some(byte)
    }

    fn merged_load(&self, value: Value) -> Option<(Memory, u32)> {
        let Op::Load(memory) = self.function[value].op else { return None };
        Some((memory, self.byte_in_word(value)?))
            .filter(|_| memory.region.is_some_and(|region| !self.stays_narrow[region]))
    }

    fn group_stores(&mut self, nodes: &[Node]) {
        let function = self.function;
        let mut open: Vec<Vec<(u32, Value, Place)>> = Vec::new();
        for node in nodes {
            for body in node.bodies() {
                self.group_stores(&body.nodes);
            }
            let (value, place) = match *node {
                Node::Inst(value) if function[value].op.is_pure() => continue,
                Node::Inst(value) if let Some(place) = Place::of(function, value) => (value, place),
                _ => {
                    open.clear();
                    continue;
                }
            };
            open.retain(|word| !word.iter().any(|store| store.2.may_overlap(place, &self.ranges)));
            let Some(byte) = self.byte_in_word(value).filter(|_| function[value].op.has_effect())
            else {
                continue;
            };
            let is_same_word = |word: &Vec<(u32, Value, Place)>| {
                word[0].2.distance_to(place) == Some(byte as i32 - word[0].0 as i32)
            };
            let mut word =
                open.iter().position(is_same_word).map_or(Vec::new(), |at| open.remove(at));
            word.push((byte, value, place));
            if word.iter().map(|store| store.2.bytes).sum::<u32>() == 4 {
                for store in &word {
                    self.word_of[store.1] = Some(self.words.len());
                }
                self.words.push(word.iter().map(|store| (store.0, store.1)).collect());
            } else if open.len() < MAX_OPEN_WORDS {
                open.push(word);
            }
        }
    }
}

struct MergeLoads<'a>(&'a WordPlan<'a>);

impl Rewrite for MergeLoads<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let Some((memory, byte)) = self.0.merged_load(value) else {
            return rewriter.copy_inst(value);
        };
        let offset = rewriter.args(value)[0];
        let b = &mut rewriter.new;
        let (offset, within) = (b.op_with(Add, offset, -i64::from(byte)), b.int(byte as i32));
        let word =
            b.inst(Op::Load(Memory { access: Access::Full, ..memory }), Type::I32, &[offset]);
        extract(b, word, within, memory.access)
    }
}

struct MergeStores<'a>(&'a WordPlan<'a>);

/// A byte's place in a word, and an old value whose low byte belongs there.
type BytePart = (u32, Value);

impl Rewrite for MergeStores<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let function = self.0.function;
        let Some(stores) = self.0.word_of[value].map(|word| &self.0.words[word]) else {
            return rewriter.copy_inst(value);
        };
        let offset = rewriter.args(value)[0];
        let Some(&(byte, _)) = stores.last().filter(|last| last.1 == value) else { return offset };
        let mut lanes: Vec<_> =
            stores.iter().map(|&(byte, store)| (byte, function[store].args[1])).collect();
        lanes.sort();
        let word = if lanes.len() == 4 {
            self.pack(rewriter, &lanes)
        } else {
            assemble(rewriter, &lanes, None)
        };
        let offset = rewriter.new.op_with(Add, offset, -i64::from(byte));
        let memory = Memory { region: function[value].op.region(), access: Access::Full };
        rewriter.new.inst(Op::Store(memory), Type::VOID, &[offset, word])
    }
}

impl MergeStores<'_> {
    /// Takes the largest set of bytes that are computed together, and inserts the rest.
    fn pack(&self, rewriter: &mut Rewriter, lanes: &[BytePart]) -> Value {
        const SUBSETS: [u32; 11] = [15, 7, 14, 13, 11, 3, 12, 5, 10, 6, 9];
        for subset in SUBSETS {
            let (alike, rest): (Vec<BytePart>, Vec<BytePart>) =
                lanes.iter().partition(|lane| subset >> lane.0 & 1 != 0);
            if let Some(word) = self.together(rewriter, &alike, MAX_DEPTH) {
                let mask = alike.iter().fold(0, |mask, lane| mask | BYTE << (8 * lane.0));
                let kept = rewriter.new.op_with(And, word, mask as i64);
                let rest = assemble(rewriter, &rest, Some(1));
                return rewriter.new.or(kept, rest);
            }
        }
        assemble(rewriter, lanes, Some(1))
    }

    /// A word that has these bytes, and anything in its others, if few operations give one.
    fn together(&self, rewriter: &mut Rewriter, lanes: &[BytePart], depth: u32) -> Option<Value> {
        let function = self.0.function;
        if lanes.iter().all(|lane| function[lane.1].op.floats()) {
            return Some(assemble(rewriter, lanes, Some(1)));
        }
        let word = self.source(lanes[0].1).0;
        if lanes.iter().all(|&(byte, value)| self.source(value) == (word, byte)) {
            return Some(rewriter.value(word));
        }
        let shapes = lanes.iter().map(|lane| self.shape(lane.1)).collect::<Option<Vec<_>>>()?;
        let (op, depth) = (shapes[0].0, depth.checked_sub(1)?);
        let mut operands = Vec::new();
        for k in 0..op.arity() {
            let each = lanes
                .iter()
                .zip(&shapes)
                .map(|(lane, shape)| (shape.0 == op).then_some((lane.0, shape.1[k])));
            operands.push(self.together(rewriter, &each.collect::<Option<Vec<_>>>()?, depth)?);
        }
        Some(rewriter.new.op(op, &operands))
    }

    /// The word, and the byte of it, that a value's low byte is.
    fn source(&self, value: Value) -> (Value, u32) {
        let value = self
            .binary(value, And)
            .filter(|&[_, mask]| self.is(mask, BYTE))
            .map_or(value, |[x, _]| x);
        let shift = self.binary(value, UShr).or(self.binary(value, SShr));
        match shift.and_then(|[word, count]| Some((word, self.0.function.constant(count)?))) {
            Some((word, count @ (8 | 16 | 24))) => (word, count as u32 / 8),
            _ => (value, 0),
        }
    }

    /// The operation on words that does to each byte what gives this value's low byte.
    fn shape(&self, value: Value) -> Option<(ScalarOp, [Value; 2])> {
        let data = &self.0.function[value];
        let Op::Scalar(op) = data.op else { return None };
        let (x, y) = (data.args[0], data.args[data.args.len() - 1]);
        let (op, operands) = match op {
            And | Or | Xor | Not | BytesAdd | BytesSub | BytesMin | BytesMax => {
                return Some((op, [x, y]));
            }
            SMin if self.is(y, BYTE) => (BytesAdd, self.binary(x, Add)?),
            SMax if self.is(y, 0) => (BytesSub, self.binary(x, Sub)?),
            SMin => (BytesMin, [x, y]),
            SMax => (BytesMax, [x, y]),
            Add if self.0.ranges[value].umax <= BYTE as u32 => (BytesAdd, [x, y]),
            Sub if self.binary(x, SMax).is_some_and(|pair| self.binary(y, SMin) == Some(pair)) => {
                (BytesSub, [x, y])
            }
            _ => return None,
        };
        operands
            .iter()
            .all(|&operand| self.0.ranges[operand].umax <= BYTE as u32)
            .then_some((op, operands))
    }

    fn binary(&self, value: Value, op: ScalarOp) -> Option<[Value; 2]> {
        let data = &self.0.function[value];
        (data.op == op.into()).then(|| [data.args[0], data.args[1]])
    }

    fn is(&self, value: Value, constant: u64) -> bool {
        self.0.function.constant(value) == Some(constant)
    }
}

/// Shifts values into place. Each is `width` bytes wide, or else reaches to the next.
fn assemble(rewriter: &mut Rewriter, lanes: &[BytePart], width: Option<u32>) -> Value {
    let mut word = rewriter.new.int(0);
    for (index, &(byte, value)) in lanes.iter().enumerate() {
        let bytes = width.unwrap_or(lanes.get(index + 1).map_or(4, |next| next.0) - byte);
        let value = rewriter.value(value);
        let bits = rewriter.new.op_with(And, value, (1 << (8 * bytes)) - 1);
        let placed = rewriter.new.op_with(Shl, bits, (8 * byte).into());
        word = rewriter.new.or(word, placed);
    }
    word
}
