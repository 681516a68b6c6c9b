//! Gives a pixel all the narrow units of its word, as neighbouring points that run side by side.
//!
//! Needs: the shader of one unit, in which [`Lane::Unit`] says which unit of the word it is, and
//! which ends by writing the unit as the tile colour. Leaves: the shader of the word.

use cranelift_entity::EntitySet;

use super::pixels;
use crate::analysis::uniformity::Uniformity;
use crate::ir::words::{WORD_BYTES, merge, pack};
use crate::ir::{
    Builder, Function, Lane, Node, Op, Rewrite, Rewriter, Value, WritePort, for_each_node,
};
use crate::mapping::{Points, Replica, side_by_side};

/// `is_whole` says that a word's units are stored all together or not at all.
pub fn pack_units(
    unit: &Function,
    bytes: u32,
    is_whole: bool,
    writes_every_pixel: bool,
) -> Function {
    // Each unit keeps its own loops, which stay small enough to be unrolled until their bytes merge.
    let mut loop_tests = EntitySet::new();
    for_each_node(unit.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            loop_tests.insert(repeat.again);
        }
    });
    let differs = |value| unit[value].op == Op::Lane(Lane::Unit) || loop_tests.contains(value);
    let same = Uniformity::with_sources(unit, &differs);
    in_one_pixel(unit, WORD_BYTES / bytes, &same, &|b, values, stored| {
        let word = pack(b, values, bytes);
        if is_whole {
            return pixels::write(b, word, stored[0], writes_every_pixel);
        }
        let (mask, old, always) = (pack_mask(b, stored, bytes), pixels::old_word(b), b.bool(true));
        let word = merge(b, mask, word, old);
        pixels::write(b, word, always, false);
    })
}

/// The bits of a word whose units are stored.
pub fn pack_mask(b: &mut Builder, stored: &[Value], bytes: u32) -> Value {
    let (ones, zero) = (b.int(-1), b.int(0));
    if stored.iter().all(|&each| each == stored[0]) {
        return b.select(stored[0], ones, zero);
    }
    let masks: Vec<_> = stored.iter().map(|&stored| b.select(stored, ones, zero)).collect();
    pack(b, &masks, bytes)
}

/// Ends a shader, given each unit's value and whether it is stored.
type Ending<'a> = &'a dyn Fn(&mut Builder, &[Value], &[Value]);

/// Runs so many units side by side. `same` takes as uniform what they agree on.
pub fn in_one_pixel(unit: &Function, count: u32, same: &Uniformity, ending: Ending) -> Function {
    let mut units = Units { unit, b: Builder::new(unit.without_code()), ending, current: 0 };
    side_by_side(unit, count, same, &mut units);
    units.b.finish()
}

struct Units<'a> {
    unit: &'a Function,
    b: Builder,
    ending: Ending<'a>,
    current: usize,
}

impl Rewrite for Units<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match rewriter.old[value].op {
            Op::Lane(Lane::Unit) => rewriter.new.int(self.current as i32),
            _ => rewriter.copy_inst(value),
        }
    }
}

impl Points for Units<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn copy(&mut self, point: usize, replica: &mut Replica, nodes: &[Node]) {
        self.current = point;
        replica.copy(self, |this| &mut this.b, nodes);
    }

    fn is_joint(&self, inst: Value) -> bool {
        self.unit[inst].op == Op::Write(WritePort::TileColour)
    }

    fn joint(&mut self, write: Value, replicas: &mut [Replica]) {
        let b = &mut self.b;
        let [values, stored]: [Vec<_>; 2] = std::array::from_fn(|operand| {
            let old = self.unit[write].args[operand];
            replicas.iter_mut().map(|replica| replica.value(b, old)).collect()
        });
        (self.ending)(b, &values, &stored);
    }
}
