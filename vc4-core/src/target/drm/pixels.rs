//! The code by which a pixel finds its place in a [`StoreMap`].
//!
//! ```text
//! unit     = y * width + x + start          wanted if below the frame's count
//! rest     = unit + phase
//! quotient = rest / pitch                   for each level, outermost first
//! rest    -= quotient * pitch
//! ```
//!
//! The runtime keeps `rest` below 2^22, so a division is one float multiplication. The optimiser
//! drops the levels that nothing asks for.

use crate::analysis::conditions::conjuncts;
use crate::binary::drm::{Given, MapLevel, StoreMap};
use crate::ir::{
    Builder, Function, Lane, Node, Op, OpenIf, ReadPort, Scalar, ScalarOp, Type, Value, WritePort,
    polynomial,
};

pub struct PixelPlace {
    /// For each level, how many steps from its first.
    pub steps: Vec<Value>,
    /// Which unit of its cell it is.
    pub in_cell: Value,
    /// Which unit of the output it is.
    pub position: Value,
    /// Whether it is in a cell that this frame is to store. If not, the rest means nothing.
    pub wanted: Value,
}

pub fn given(b: &mut Builder, what: Given, index: usize) -> Value {
    b.input(what.input(index))
}

/// The pixel's word, counted from the frame's first.
pub fn word(b: &mut Builder) -> Value {
    let (x, y) = (b.lane(Lane::PixelX, &[]), b.lane(Lane::PixelY, &[]));
    let width = given(b, Given::Width, 0);
    let row = b.op(ScalarOp::Mul24, &[y, width]);
    b.add(row, x)
}

/// Starts code for the lanes that have a pixel and want its result. Only there does a loop have a
/// reason to end.
pub fn begin_if_live(b: &mut Builder, wanted: Value) -> OpenIf {
    let coverage = b.lane(Lane::Coverage, &[]);
    let covered = b.op_with(ScalarOp::Ne, coverage, 0);
    let is_live = b.and(covered, wanted);
    b.begin_if(is_live, Some(true))
}

/// What the pixel's word holds so far.
pub fn old_word(b: &mut Builder) -> Value {
    b.inst(Op::Read(ReadPort::TileColour), Type::I32, &[])
}

/// Ends a shader. With `always`, a pixel that stores nothing writes its old word back.
pub fn write(b: &mut Builder, mut value: Value, mut stored: Value, always: bool) {
    if always && b.function.constant(stored) != Some(1) {
        let old = old_word(b);
        (value, stored) = (b.select(stored, value, old), b.bool(true));
    }
    b.effect(Op::Write(WritePort::TileColour), &[value, stored]);
}

/// The place of a unit that is counted from the frame's first.
pub fn locate(b: &mut Builder, map: &StoreMap, unit: Value) -> PixelPlace {
    let [start, count, position, phase] =
        [Given::Start, Given::Wanted, Given::Position, Given::Phase].map(|what| given(b, what, 0));
    let unit = b.add(unit, start);
    let position = b.add(unit, position);
    let mut wanted = b.op(ScalarOp::ULt, &[unit, count]);
    let mut rest = b.add(unit, phase);

    // The divisions, by rank. A unit in a gap between steps, or between cells, is not wanted.
    let mut steps = vec![rest; map.levels.len()];
    for (rank, level) in map.levels.iter().enumerate().rev() {
        let quotient;
        (quotient, rest) = divide(b, rest, level, rank);
        let outer = map.levels.get(rank + 1);
        if outer.is_some_and(|outer| map.sorted_at_launch || !is_filled_by(b, outer, level)) {
            let count = given(b, Given::Count, rank);
            let exists = b.op(ScalarOp::SLt, &[quotient, count]);
            wanted = b.and(wanted, exists);
        }
        let first = given(b, Given::Step, rank);
        steps[rank] = b.add(quotient, first);
    }
    let pitch = |level: &MapLevel| b.cpu().known(level.pitch).map(i32::unsigned_abs);
    if map
        .levels
        .first()
        .is_some_and(|level| map.sorted_at_launch || pitch(level) != Some(map.cell))
    {
        let exists = b.op_with(ScalarOp::SLt, rest, map.cell.into());
        wanted = b.and(wanted, exists);
    }

    // From ranks to levels, each counted in its own direction.
    let steps = map.levels.iter().enumerate().map(|(index, level)| {
        let e = &b.function.expressions;
        let last = polynomial::add(e, level.count, -1);
        let backwards = if map.sorted_at_launch {
            e.calc(ScalarOp::SLt, level.pitch, 0)
        } else {
            e.bool(level.backwards)
        };
        let step = if map.sorted_at_launch { by_rank(b, &steps, index) } else { steps[index] };
        if !map.sorted_at_launch && !level.backwards {
            return step;
        }
        let (last, backwards) = (b.launch(last), b.launch(backwards));
        let reversed = b.sub(last, step);
        b.select(backwards, reversed, step)
    });
    PixelPlace { steps: steps.collect(), in_cell: rest, position, wanted }
}

/// Whether the frame is to store all of some units, and whether any. The first is counted from the frame's.
pub fn overlap(b: &mut Builder, first: Value, count: u32) -> [Value; 2] {
    let [start, wanted] = [Given::Start, Given::Wanted].map(|what| given(b, what, 0));
    let first = b.add(first, start);
    let (last, beyond) = (
        b.op_with(ScalarOp::Add, first, (count - 1).into()),
        b.op_with(ScalarOp::Add, wanted, (count - 1).into()),
    );
    let ends = [first, last].map(|end| b.op(ScalarOp::ULt, &[end, wanted]));
    [b.and(ends[0], ends[1]), b.op(ScalarOp::ULt, &[last, beyond])]
}

fn divide(b: &mut Builder, dividend: Value, level: &MapLevel, rank: usize) -> (Value, Value) {
    if let Some(pitch) = b.cpu().known(level.pitch).filter(|_| level.shifts) {
        let pitch = pitch.unsigned_abs();
        let quotient = b.op_with(ScalarOp::UShr, dividend, pitch.ilog2().into());
        return (quotient, b.op_with(ScalarOp::And, dividend, i64::from(pitch) - 1));
    }
    let reciprocal = b.function.expressions.input(Given::Reciprocal.input(rank));
    let reciprocal = b.function.expressions.op(ScalarOp::Bitcast, Scalar::F32, &[reciprocal]);
    let (reciprocal, pitch) = (b.launch(reciprocal), given(b, Given::Pitch, rank));
    let float = b.convert(ScalarOp::SToFTowardZero, Scalar::F32, dividend);
    let scaled = b.fmul(float, reciprocal);
    let quotient = b.convert(ScalarOp::FToS, Scalar::I32, scaled);
    let taken = b.op(ScalarOp::Mul24, &[quotient, pitch]);
    (quotient, b.sub(dividend, taken))
}

/// Whether the steps of `inner` leave no gap in a step of `outer`, whatever the launch.
fn is_filled_by(b: &mut Builder, outer: &MapLevel, inner: &MapLevel) -> bool {
    let e = &b.function.expressions;
    let span = polynomial::mul(e, inner.pitch, inner.count);
    outer.pitch == span || outer.pitch == polynomial::sub(e, 0, span)
}

fn by_rank(b: &mut Builder, steps: &[Value], level: usize) -> Value {
    let e = &b.function.expressions;
    let rank = e.input(Given::Rank.input(level));
    (1..steps.len()).fold(steps[0], |step, candidate| {
        let is_it = b.function.expressions.calc(ScalarOp::Eq, rank, candidate as i64);
        let is_it = b.launch(is_it);
        b.select(is_it, steps[candidate], step)
    })
}

/// Whether a node is a `select` of the kernel's, and not one that keeps the old word or picks the
/// pixel's component.
pub fn is_kernels_choice(function: &Function, node: &Node) -> bool {
    let Node::Inst(value) = *node else { return false };
    let (Op::Scalar(ScalarOp::Select), operands) = (function[value].op, &function[value].args)
    else {
        return false;
    };
    let test = &function[operands[0]];
    let picks_a_component =
        test.op == Op::Scalar(ScalarOp::Eq) && is_from_the_pixel(function, test.args[0]);
    !picks_a_component && !operands.iter().any(|&arm| matches!(function[arm].op, Op::Read(_)))
}

/// Whether a condition is one that [`begin_if_live`] wrote.
pub fn is_live_test(function: &Function, condition: Value) -> bool {
    let tests_coverage = |(part, _): (Value, bool)| {
        function[part].args.iter().any(|&arg| function[arg].op == Op::Lane(Lane::Coverage))
    };
    conjuncts(function, condition, true).into_iter().any(tests_coverage)
}

/// Whether a value is the pixel's place in its cell: made of nothing that the kernel can name.
fn is_from_the_pixel(function: &Function, mut value: Value) -> bool {
    loop {
        match (function[value].op, function[value].args.first()) {
            (Op::Lane(lane), _) => return matches!(lane, Lane::PixelX | Lane::PixelY),
            (Op::Scalar(_), Some(&first)) => value = first,
            _ => return false,
        }
    }
}
