//! Turns a stage's report of a failed check into a stage that looks for the first item to fail.
//!
//! ```text
//! if failed { report tag, fields }
//!   =>   for word, record { for round { the item `round * records + record`, keeping the first report }
//!                           verdicts[word * records + record] = that word of it }
//! ```
//!
//! Needs: loads that see no store.

use super::shares::Shares;
use super::watchdog::affordable_rounds;
use crate::analysis::uses::contains;
use crate::ir::ScalarOp::{Add, Eq, Mul, SMax, SMin, ULt};
use crate::ir::words::WORD_BYTES;
use crate::ir::{
    AsItem, Builder, Expr, Function, Memory, Op, Report, Rewrite, Rewriter, Type, Value, Variable,
    rewrite,
};
use crate::lower::variables::lower_variables;
use crate::opt::without_dead_code;

/// The search is spread over at least this many pixels, and each looks at no more than this many items.
const LEAST_PIXELS: u32 = 3072;
const MAX_ROUNDS: u32 = 1024;

pub struct Search {
    pub function: Function,
    /// See [`Verdicts::records`](crate::interface::Verdicts::records).
    pub records: Expr,
}

/// The stage without its report, and the search. `None` if it makes no report.
pub fn split_off_report(stage: &Function, may_assume: bool) -> Option<(Function, Search)> {
    contains(stage, stage.nodes(), Op::is_report).then_some(())?;
    let part = |keeps_report| without_dead_code(rewrite(stage, &mut SplitEffects { keeps_report }));
    Some((part(false), search(&part(true), may_assume)))
}

/// Keeps the report and no other effect, or the other way round.
struct SplitEffects {
    keeps_report: bool,
}

impl Rewrite for SplitEffects {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let op = rewriter.old[value].op;
        if op.has_effect() && op.is_report() != self.keeps_report {
            return rewriter.new.int(0);
        }
        rewriter.copy_inst(value)
    }
}

fn search(item: &Function, may_assume: bool) -> Search {
    let (report, verdicts) = Report::find(item).expect("the item has a report");
    let (e, mut b) = (&item.expressions, Builder::new(item.without_code()));
    // A record has the tag and the fields. Its place and its round tell the item.
    let (words, items) = (1 + report.fields().len() as u32, e.items());
    let rounds = e.calc(SMin, e.div_ceil(items, LEAST_PIXELS / words), MAX_ROUNDS);
    let rounds = e.calc(SMax, e.calc(SMin, rounds, affordable_rounds(item)), 1);
    let records = e.div_ceil(items, rounds);

    let (word, record) = (b.begin_counted(), b.begin_counted());
    let (found, zero) = ([(); 2].map(|()| b.variable(Type::I32)), b.int(0));
    found.iter().for_each(|&variable| b.set(variable, zero));
    let round = b.begin_counted();
    let turn = Shares::singly(item, &mut b.function, may_assume).round(
        &mut b,
        records,
        [record.index, round.index],
        false,
    )[0];
    let skipped = b.op_with(Mul, round.index, item.failures.len() as i64);
    let mut rewriter = Rewriter::onto(item, b);
    let rest = &mut SearchRound { exists: turn.exists, skipped, word: word.index, found };
    rewriter.nodes(&mut AsItem { ids: &|b, id, axis| turn.id(b, id, axis), rest }, item.nodes());
    let mut b = rewriter.new;
    b.end_counted(round, rounds);
    let step = b.launch(records);
    let place = b.scaled(word.index, step, record.index);
    let args = [b.op_with(Mul, place, WORD_BYTES.into()), b.get(found[1])];
    b.effect(Op::Store(Memory::words(verdicts)), &args);
    b.end_counted(record, records);
    b.end_counted(word, e.int(words as i32));
    Search { function: lower_variables(b.finish()), records }
}

/// Runs one item of a record's share.
struct SearchRound {
    /// Whether the share has an item in this round.
    exists: Value,
    /// What the round adds to a tag.
    skipped: Value,
    /// Which word of the record is wanted.
    word: Value,
    /// The tag of the first report, and the wanted word of it.
    found: [Variable; 2],
}

impl Rewrite for SearchRound {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        if !rewriter.old[value].op.is_report() {
            return rewriter.copy_inst(value);
        }
        let (args, b) = (rewriter.args(value), &mut rewriter.new);
        let report = Report::of(&args);
        let tag = b.op(Add, &[report.tag(), self.skipped]);
        let wanted = (1..).zip(report.fields()).fold(tag, |other, (number, &field)| {
            let is_wanted = b.op_with(Eq, self.word, number);
            b.select(is_wanted, field, other)
        });
        let earlier = self.found.map(|variable| b.get(variable));
        let is_first = b.op_with(Eq, earlier[0], 0);
        let is_kept = b.and(is_first, self.exists);
        for (k, new) in [tag, wanted].into_iter().enumerate() {
            let kept = b.select(is_kept, new, earlier[k]);
            b.set(self.found[k], kept);
        }
        tag
    }
}

/// For the CPU, which runs one item at a time: a report overwrites a record of its own, if it is earlier.
pub fn report_in_turn(kernel: &Function) -> Function {
    struct InTurn;
    impl Rewrite for InTurn {
        fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
            let op = rewriter.old[value].op;
            let Some(verdicts) = op.region().filter(|_| op.is_report()).map(Memory::words) else {
                return rewriter.copy_inst(value);
            };
            let (args, b) = (rewriter.args(value), &mut rewriter.new);
            let report = Report::of(&args);
            let places: Vec<_> =
                (0..report.words.len() as i32).map(|k| b.int(k * WORD_BYTES as i32)).collect();
            let known = b.inst(Op::Load(verdicts), Type::I32, &[Report { words: &places }.rank()]);
            let is_earlier = b.op(ULt, &[known, report.rank()]);
            let then = b.body(|b| {
                for (&place, &word) in places.iter().zip(report.words) {
                    b.effect(Op::Store(verdicts), &[place, word]);
                }
                Vec::new()
            });
            b.push_if(is_earlier, then, Default::default(), None);
            known
        }
    }
    rewrite(kernel, &mut InTurn)
}
