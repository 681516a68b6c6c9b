//! Turns control flow that differs between lanes into masks.
//!
//! ```text
//! r = if c { store p, x; yield x }    =>    store p, x, c
//!     else { yield y }                      r = select c, x, y
//! ```
//!
//! Needs: a structured function with scalar values and resolved regions. An `If` that differs
//! between lanes holds no port but the tile colour.
//! Leaves: the lanes form. Uniform conditions are still branches. A flattened body that is long,
//! loops or has effects is skipped when no lane wants it, so some lane is on wherever a mask is used.
//!
//! All lanes run every pure instruction, which is safe because none traps. A loop runs until its
//! last lane is done; a lane that left earlier keeps computing, and its results are held.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::uniformity::{Uniformity, written_regions};
use crate::analysis::uses::{contains, contains_loop, use_counts};
use crate::cost::size::cost;
use crate::ir::{
    Body, Form, Function, If, Lane, Loop, Op, ReadPort, Region, Rewrite, Rewriter, Value,
    WritePort, rewrite,
};

/// A body of at most this cost is cheaper to run than to test for and jump over.
const CHEAPER_THAN_A_SKIP: u32 = 40;

/// Takes a structured function to the lanes form.
pub fn lower_masks(function: &Function) -> Function {
    let (uniformity, written) = (Uniformity::of(function), written_regions(function));
    let (uses, kept) = (use_counts(function), SecondaryMap::new());
    let mut pass = Masks { uniformity, written, uses, mask: None, kept };
    let mut lanes = rewrite(function, &mut pass);
    lanes.form = Form::Lanes;
    lanes
}

struct Masks {
    uniformity: Uniformity,
    written: EntitySet<Region>,
    uses: SecondaryMap<Value, u32>,
    /// The lanes that are on, unless all are.
    mask: Option<Value>,
    /// For the new results of a loop: a mask, and the value that they have wherever it is off.
    kept: SecondaryMap<Value, Option<[Value; 2]>>,
}

impl Rewrite for Masks {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        let mut args = rewriter.args(value);
        let masked = match data.op {
            Op::Store(_) | Op::Atomic(..) | Op::Request(_) | Op::Write(WritePort::TileColour) => {
                true
            }
            Op::Load(memory) => memory.region.is_some_and(|region| self.written.contains(region)),
            _ => false,
        };
        if masked {
            let mask = self.mask.unwrap_or_else(|| rewriter.new.bool(true));
            match &mut args[..] {
                [_, own] if matches!(data.op, Op::Write(_)) => *own = self.narrowed(rewriter, *own),
                _ => args.push(mask),
            }
        }
        rewriter.new.inst(data.op, data.ty, &args)
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        if self.uniformity.is_uniform(branch.condition) {
            return rewriter.copy_if(self, branch);
        }
        let condition = rewriter.value(branch.condition);
        let negated = rewriter.new.not(condition);
        let mut arms = [(condition, &branch.then, true), (negated, &branch.otherwise, false)].map(
            |(on, body, when)| {
                let expected = branch.expected.map(|usual| usual == when);
                let rare = expected == Some(false) && !body.nodes.is_empty();
                Arm { on, body, expected, skippable: rare || is_worth_skipping(rewriter.old, body) }
            },
        );
        // The second arm merges its values into the first one's, so that skipping it moves nothing.
        arms.sort_by_key(|arm| arm.skippable);
        let first = self.arm(rewriter, &arms[0], None);
        self.arm(rewriter, &arms[1], Some(first))
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if self.uniformity.is_uniform(repeat.again) {
            return rewriter.copy_loop(self, repeat);
        }
        // A result that is used must be held in the lanes that have left. Its own parameter can hold
        // it, unless that would stop the parameter being uniform. The mask is the last parameter.
        let mut inits = rewriter.values(&repeat.inits);
        let mut holders = Vec::new();
        for (index, (&param, &result)) in repeat.params.iter().zip(&repeat.results).enumerate() {
            let is_separate = self.uses[result] > 0 && self.uniformity.is_uniform(param);
            holders.push(if is_separate { inits.len() } else { index });
            inits.extend(is_separate.then(|| rewriter.new.undefined(rewriter.old.ty(result))));
        }
        inits.push(self.mask.unwrap_or_else(|| rewriter.new.bool(true)));
        let open = rewriter.open_loop(repeat, &inits[repeat.params.len()..]);
        let params = &open.params;
        let active = params[params.len() - 1];

        let outer_mask = self.mask.replace(active);
        let mut yields = rewriter.inline(self, &repeat.body);
        self.mask = outer_mask;
        yields.resize(params.len(), active);
        for (index, &holder) in holders.iter().enumerate() {
            if self.uses[repeat.results[index]] > 0 {
                yields[holder] = rewriter.new.select(active, yields[index], params[holder]);
            }
        }
        let again = rewriter.value(repeat.again);
        let still_active = rewriter.new.and(active, again);
        yields[params.len() - 1] = still_active;
        let any_active = rewriter.new.lane(Lane::Any, &[still_active]);
        let results = rewriter.new.end_loop(open, yields, any_active, repeat.kind);
        for (&holder, &result) in holders.iter().zip(&repeat.results) {
            let mask = self.mask.filter(|_| self.uses[result] > 0);
            self.kept[results[holder]] = mask.map(|mask| [mask, inits[holder]]);
        }
        holders.iter().map(|&holder| results[holder]).collect()
    }
}

/// One side of an `If` that differs between lanes.
struct Arm<'a> {
    on: Value,
    body: &'a Body,
    expected: Option<bool>,
    skippable: bool,
}

impl Masks {
    fn narrowed(&self, rewriter: &mut Rewriter, condition: Value) -> Value {
        self.mask.map_or(condition, |mask| rewriter.new.and(mask, condition))
    }

    /// The arm's yields in its own lanes, and `others` in the rest.
    fn arm(
        &mut self,
        rewriter: &mut Rewriter,
        arm: &Arm,
        others: Option<Vec<Value>>,
    ) -> Vec<Value> {
        let mask = self.narrowed(rewriter, arm.on);
        let open = arm.skippable.then(|| {
            let wanted = rewriter.new.lane(Lane::Any, &[mask]);
            rewriter.new.begin_if(wanted, arm.expected.or(Some(true)))
        });
        let outer_mask = self.mask.replace(mask);
        let mut yields = rewriter.inline(self, arm.body);
        self.mask = outer_mask;
        for (own, &other) in yields.iter_mut().zip(others.iter().flatten()) {
            // Choosing again would keep a loop's first values live throughout it.
            if self.kept[*own] != Some([mask, other]) {
                *own = rewriter.new.select(arm.on, *own, other);
            }
        }
        let Some(open) = open else { return yields };

        let builder = &mut rewriter.new;
        let skipped = others.unwrap_or_else(|| {
            yields.iter().map(|&own| builder.undefined(builder.ty(own))).collect()
        });
        builder.end_if(open, yields, skipped)
    }
}

fn is_worth_skipping(function: &Function, Body { nodes, .. }: &Body) -> bool {
    // The tile buffer must be reached on every path.
    let ends_shader = contains(function, nodes, |op| {
        matches!(op, Op::Write(WritePort::TileColour) | Op::Read(ReadPort::TileColour))
    });
    let must_skip = contains_loop(nodes) || contains(function, nodes, Op::has_effect);
    !ends_shader && (must_skip || cost(function, nodes) > CHEAPER_THAN_A_SKIP)
}
