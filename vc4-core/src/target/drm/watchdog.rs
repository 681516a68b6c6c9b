//! Keeps every tile within the time that Linux allows.
//!
//! If the launch can work out a fair bound on a shader's time, the runtime sizes the frames by it,
//! and the code pays nothing. Otherwise the shader is [metered](crate::target::meter): a batch that
//! runs out of time stores [`Given::Sentinel`], and the runtime draws it again in a smaller frame.

use super::pixels;
use crate::analysis::loops::{counters, tests};
use crate::binary::drm::{
    BUSY_PROGRAMS, Given, LONGEST_BATCH, SHADER_MARGIN, TILE_BUDGET, UNBOUNDED,
};
use crate::cost::bound::{Clock, Loops, to_integer};
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{FAdd, FMul, Mul, UDiv, ULe, UMax, UMin};
use crate::ir::words::WORD_BYTES;
use crate::ir::{
    Builder, Expr, Function, Node, Op, Rewriter, Term, Value, WritePort, for_each_node,
};
use crate::target::meter::{Debt, Metered, Terms, meter};

/// The greatest cost at which tiles are whole: each QPU then shades 24 batches of one.
const WHOLE_TILES: u32 = TILE_BUDGET / 24;
/// The greatest at which frames keep their full height. Beyond it, most of the time goes on passes.
const TALL_FRAMES: u32 = TILE_BUDGET / 3;
const OVERDRAFT: u32 = WHOLE_TILES / 8;

/// What the plan says of a shader's time.
#[derive(Clone, Copy)]
pub struct ShaderTime {
    pub cost: Expr,
    pub metered: bool,
}

/// For a structured shader, and the same with its loops tuned, which is what will run. With
/// `may_assume`, that gets an assumption which turns away the launches that would need a meter.
pub fn time_shader(shader: &Function, tuned: &mut Function, may_assume: bool) -> ShaderTime {
    let e = &shader.expressions;
    // Tuning saves time, but may hide a loop's bound.
    let slots = |loops| {
        let bounds = [shader, &*tuned].into_iter().filter_map(|each| shader_slots(each, loops));
        bounds.reduce(|a, b| e.calc(UMin, a, b))
    };
    // The further a bound may be above the time that is taken, the less it may narrow the frames.
    let (cost, most, may_assume) = match slots(Loops::Bounded) {
        Some(cost) if may_leave_early(shader) => (cost, TALL_FRAMES, may_assume),
        Some(cost) => (cost, SHADER_MARGIN * LONGEST_BATCH, may_assume),
        None => (slots(Loops::Ranged).unwrap_or(UNBOUNDED.expr(e)), WHOLE_TILES, false),
    };
    let fits = e.calc(ULe, cost, most);
    let metered = !tuned.try_assume(may_assume, fits);
    ShaderTime { cost: if metered { e.pick(fits, cost, UNBOUNDED) } else { cost }, metered }
}

/// How many of these items one pixel may run in turn, and leave its tile whole. It may be zero.
pub fn affordable_rounds(item: &Function) -> Expr {
    let e = &item.expressions;
    let cost = shader_slots(item, Loops::Bounded).unwrap_or(UNBOUNDED.expr(e));
    e.calc(UDiv, WHOLE_TILES, e.calc(UMax, cost, 1))
}

/// The instruction times that one pixel of a structured shader takes at most.
fn shader_slots(shader: &Function, loops: Loops) -> Option<Expr> {
    let e = &shader.expressions;
    let time = Clock::for_shader(shader).nodes(shader.nodes(), false, loops, e)?;
    let busy = e.calc(FAdd, time.own, e.calc(FMul, time.shared, BUSY_PROGRAMS as f32));
    Some(to_integer(e, e.calc(FMul, busy, SHADER_MARGIN as f32)))
}

/// Whether some loop has a way out besides its counter's.
fn may_leave_early(shader: &Function) -> bool {
    let mut found = false;
    for_each_node(shader.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            let tests = tests(shader, repeat, &counters(shader, repeat));
            found |= tests.iter().all(|test| test.condition != repeat.again);
        }
    });
    found
}

/// For a shader in the lanes form, whose map has units of this many bytes.
pub fn meter_shader(shader: &Function, unit: u8) -> Function {
    let [budget, programs] =
        [Given::Budget, Given::Programs].map(|given| shader.expressions.input(given.input(0)));
    let terms = Terms { budget, programs, most_programs: BUSY_PROGRAMS, overdraft: OVERDRAFT };
    let mut sentinel = Sentinel { units_in_word: WORD_BYTES / u32::from(unit) };
    let b = Builder::new(shader.without_code());
    meter(Clock::for_shader(shader), b, terms, &mut Assumptions::of(shader, false), &mut sentinel)
}

/// Has a batch that ran out of time store the sentinel, in the words that hold a wanted unit.
struct Sentinel {
    units_in_word: u32,
}

impl Metered for Sentinel {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value, debt: Debt) -> Value {
        if rewriter.old[value].op != Op::Write(WritePort::TileColour) {
            return rewriter.copy_inst(value);
        }
        let (args, b) = (rewriter.args(value), &mut rewriter.new);
        let word = pixels::word(b);
        let first = b.op_with(Mul, word, self.units_in_word.into());
        let [_, is_wanted] = pixels::overlap(b, first, self.units_in_word);
        let in_time = debt.leaves(b, 0);
        let is_late = b.not(in_time);
        let (is_marked, sentinel) =
            (b.and(is_late, is_wanted), pixels::given(b, Given::Sentinel, 0));
        let args = [b.select(is_marked, sentinel, args[0]), b.or(is_marked, args[1])];
        b.inst(rewriter.old[value].op, rewriter.old[value].ty, &args)
    }
}
