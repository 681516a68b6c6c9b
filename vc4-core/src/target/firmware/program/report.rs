//! Reports of failed checks. Each lane keeps that of its first item to fail, and stores it at the end.

use super::super::emit::{Emit, LANES, ROW_BYTES};
use super::super::ports::Vpm;
use crate::binary::firmware::{Given, MAX_PROGRAMS};
use crate::ir::ScalarOp::{Add, ULt};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Builder, Function, ReadPort, Report, Type, Variable};

/// One for each lane of each program.
pub const VERDICT_RECORDS: u32 = MAX_PROGRAMS * LANES;

/// The words of a lane's record. It is empty if the item makes no report.
pub struct Record(Vec<Variable>);

impl Record {
    pub fn start(b: &mut Builder, item: &Function) -> Self {
        let (words, zero) = (Report::find(item).map_or(0, |(it, _)| it.words.len()), b.int(0));
        let variables: Vec<_> = (0..words).map(|_| b.variable(Type::I32)).collect();
        variables.iter().for_each(|&variable| b.set(variable, zero));
        Self(variables)
    }

    pub fn offer(&self, b: &mut Builder, report: Report) {
        let old: Vec<_> = self.0.iter().map(|&variable| b.get(variable)).collect();
        let is_earlier = b.emit(ULt, Report { words: &old }.rank(), report.rank());
        for (k, &variable) in self.0.iter().enumerate() {
            let kept = b.select(is_earlier, report.words[k], old[k]);
            b.set(variable, kept);
        }
    }

    pub fn store(&self, b: &mut Builder, vpm: Vpm) {
        let Some(&tag) = self.0.first() else { return };
        let tag = b.get(tag);
        let has_failed = b.emit(ULt, 0, tag);
        let has_failed = b.any(has_failed);
        let words: Vec<_> = self.0.iter().map(|&variable| b.get(variable)).collect();
        let first = b.cpu().scale(Given::Program, ROW_BYTES, Given::Verdicts);
        let then = b.body(|b| {
            for (k, &word) in (0..).zip(&words) {
                let address = b.launch(b.cpu().calc(Add, first, k * VERDICT_RECORDS * WORD_BYTES));
                b.wait(ReadPort::StoreWait);
                vpm.store_words(b, address, LANES, word);
            }
            b.wait(ReadPort::StoreWait);
            Vec::new()
        });
        b.push_if(has_failed, then, Default::default(), Some(false));
    }
}
